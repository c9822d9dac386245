//! The names that a question can use, with values from real runs.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::check::Walker;
use crate::check::question::{path, unquoted};
use crate::check::schedule::{after, enabled};
use crate::define::{Column, Datum, Definition, Protocol, Variable, View, identifier};

/// The steps of the walk that gives one scenario's examples.
const STEPS: usize = 14;

/// One variable of a state.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VariableInfo {
    /// The name by which an expression reads it, such as `alice.epoch`.
    pub name: String,
    /// `bool`, `number`, `text`, `list of texts` or `list of records`.
    pub kind: &'static str,
    /// The fields of those records.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// A value that it takes. A list of records has only its first.
    pub example: Value,
}

/// Every variable of the default scenarios, and an expression that some run makes true.
pub(super) fn of<P: Protocol>(definition: &Definition<P>) -> (Vec<VariableInfo>, Option<String>) {
    let mut parties = IndexMap::<String, IndexMap<String, VariableInfo>>::new();
    let mut expression = None;
    for scenario in &definition.scenarios {
        let protocol = P::new(scenario.bounds.clone(), definition.safeguards.clone());
        let views = walked(&protocol);
        expression = expression.or_else(|| first_change(&views));
        for variable in views.into_iter().next_back().unwrap_or_default().0 {
            let info = VariableInfo::of(&variable);
            let party = parties.entry(variable.party).or_default();
            if party.get(&info.name).is_none_or(|known| known.example == json!([])) {
                party.insert(info.name.clone(), info);
            }
        }
    }
    (parties.into_values().flat_map(IndexMap::into_values).collect(), expression)
}

fn walked<P: Protocol>(protocol: &P) -> Vec<View> {
    let mut walker = Walker::new(1);
    let mut state = protocol.initial();
    let mut views = vec![View::of(protocol, &state)];
    for _ in 0..STEPS {
        let Some(action) = walker.choose(&enabled(protocol, &state)) else { break };
        state = after(protocol, &state, action);
        views.push(View::of(protocol, &state));
    }
    views
}

/// An expression that is false in the first of `views`, and true in a later one.
fn first_change(views: &[View]) -> Option<String> {
    let mut variables = views.iter().rev().flat_map(|view| &view.0);
    let changed = variables
        .find(|it| it.columns.is_empty() && views[0].get(it).is_some_and(|was| *was != it.datum))?;
    let info = VariableInfo::of(changed);
    Some(format!("{} == {}", info.name, info.example))
}

impl VariableInfo {
    fn of(variable: &Variable) -> Self {
        let mut fields = Vec::new();
        let (kind, example) = match &variable.datum {
            Datum::Flag(is_true) => ("bool", json!(is_true)),
            Datum::Number(number) => ("number", json!(number)),
            Datum::Text(text) => ("text", json!(unquoted(text))),
            Datum::List(items) if variable.columns.is_empty() => {
                ("list of texts", items.iter().map(|item| unquoted(item)).collect())
            }
            Datum::List(items) => {
                fields.extend(variable.columns.iter().map(|(name, _)| identifier(name)));
                fields.push("text".into());
                let first = items.first().map(|text| first_record(variable, text));
                ("list of records", first.into_iter().collect())
            }
        };
        Self { name: path(variable), kind, fields, example }
    }
}

fn first_record(variable: &Variable, text: &str) -> Value {
    let mut record = Map::new();
    for (name, column) in &variable.columns {
        let cell = match column {
            Column::Flags(flags) => json!(flags[0]),
            Column::Numbers(numbers) => json!(numbers[0]),
            Column::Texts(texts) => json!(unquoted(&texts[0])),
        };
        record.insert(identifier(name), cell);
    }
    record.insert("text".into(), unquoted(text).into());
    record.into()
}
