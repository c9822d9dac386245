//! A state as an expression sees it: a record for each party, and the list `members`.

use std::collections::{BTreeSet, HashMap};

use cel::Value;
use indexmap::IndexMap;

use super::types::{Record, Type};
use crate::define::{Column, Datum, Variable, View, identifier};

/// The list of the parties that are members.
const MEMBERS: &str = "members";

/// The field that holds a party's name. It also makes two parties equal only if they are the same.
const NAME: &str = "name";

/// The field that holds what a trace shows of an item with fields.
const TEXT: &str = "text";

/// The name by which an expression reads a variable, such as `alice.commits_applied`.
pub(crate) fn path(variable: &Variable) -> String {
    format!("{}.{}", identifier(&variable.party), identifier(&variable.name))
}

/// A trace shows `value = "a"`, and whoever then writes `value == "a"` means those quotes as CEL's.
pub(crate) fn unquoted(text: &str) -> &str {
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(text)
}

/// The type of each name, over the first states of several scenarios.
pub(super) fn types(views: &[View], members: &[&str]) -> IndexMap<String, Type> {
    let mut parties = IndexMap::<&str, Record>::new();
    for variable in views.iter().flat_map(|view| &view.0) {
        let party = parties.entry(&variable.party).or_insert_with(|| Record {
            parties: vec![identifier(&variable.party)],
            fields: IndexMap::from([(NAME.into(), Type::Text)]),
        });
        party.fields.insert(identifier(&variable.name), type_of(variable));
    }

    let mut types = IndexMap::new();
    let mut any_member = Record::default();
    for (name, party) in parties {
        if members.contains(&name) {
            any_member.merge(&party);
        }
        types.insert(identifier(name), Type::Record(party));
    }
    if !any_member.parties.is_empty() {
        types.entry(MEMBERS.into()).or_insert(Type::list(Type::Record(any_member)));
    }
    types
}

fn type_of(variable: &Variable) -> Type {
    match variable.datum {
        Datum::Flag(_) => Type::Flag,
        Datum::Number(_) => Type::Number,
        Datum::Text(_) => Type::Text,
        Datum::List(_) if variable.columns.is_empty() => Type::list(Type::Text),
        Datum::List(_) => {
            let mut fields = IndexMap::from([(TEXT.into(), Type::Text)]);
            for (name, column) in &variable.columns {
                let of_cell = match column {
                    Column::Flags(_) => Type::Flag,
                    Column::Numbers(_) => Type::Number,
                    Column::Texts(_) => Type::Text,
                };
                fields.insert(identifier(name), of_cell);
            }
            Type::list(Type::Record(Record { parties: Vec::new(), fields }))
        }
    }
}

/// All that an expression can tell of one state.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Excerpt {
    pub(super) parties: Vec<String>,
    /// Only those that it reads.
    pub(super) variables: Vec<Variable>,
}

impl Excerpt {
    pub(super) fn values(&self, members: &[&str]) -> HashMap<String, Value> {
        let mut values = HashMap::new();
        for party in &self.parties {
            let mut fields = HashMap::from([(NAME.to_owned(), Value::from(party.as_str()))]);
            for variable in self.variables.iter().filter(|variable| variable.party == *party) {
                fields.insert(identifier(&variable.name), value_of(variable));
            }
            values.insert(identifier(party), Value::from(fields));
        }
        let present = members.iter().filter_map(|member| values.get(&identifier(member)));
        let present: Vec<_> = present.cloned().collect();
        values.entry(MEMBERS.into()).or_insert(present.into());
        values
    }
}

fn value_of(variable: &Variable) -> Value {
    let items = match &variable.datum {
        Datum::Flag(is_true) => return Value::Bool(*is_true),
        Datum::Number(number) => return integer(*number),
        Datum::Text(text) => return unquoted(text).into(),
        Datum::List(items) => items,
    };
    let mut values = Vec::new();
    for (row, item) in items.iter().enumerate() {
        if variable.columns.is_empty() {
            values.push(unquoted(item).into());
            continue;
        }
        let mut fields = HashMap::from([(TEXT.to_owned(), Value::from(unquoted(item)))]);
        for (name, column) in &variable.columns {
            let cell = match column {
                Column::Flags(flags) => Value::Bool(flags[row]),
                Column::Numbers(numbers) => integer(numbers[row]),
                Column::Texts(texts) => unquoted(&texts[row]).into(),
            };
            fields.insert(identifier(name), cell);
        }
        values.push(Value::from(fields));
    }
    values.into()
}

/// CEL's plain numbers are signed, and it does no arithmetic between those and unsigned ones.
fn integer(number: u64) -> Value {
    i64::try_from(number).map_or(Value::UInt(number), Value::Int)
}

pub(super) fn collect_texts(value: &Value, texts: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => {
            texts.insert(text.to_string());
        }
        Value::List(items) => {
            for item in items.iter() {
                collect_texts(item, texts);
            }
        }
        Value::Map(record) => {
            for field in record.map.values() {
                collect_texts(field, texts);
            }
        }
        _ => {}
    }
}
