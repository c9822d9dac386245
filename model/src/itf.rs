//! Traces in Apalache's Informal Trace Format (its ADR-015), written and read back.
//!
//! The states are for other tools. A replay needs only `#meta.lockstep` and each step's action.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::define::{Datum, Variable};
use crate::define::{Setting, setting_text};
use crate::{Query, Violation};

/// The newest version of `#meta.lockstep`.
const VERSION: u64 = 1;

/// The variable that Quint uses for a step's action.
const ACTION: &str = "mbt::actionTaken";

/// Far more than any search or walk gives.
const MAX_STEPS: usize = 10_000;

/// A schedule that was read from an `.itf.json` file.
#[derive(Clone, Debug)]
pub struct SavedTrace {
    origin: Origin,
    actions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Origin {
    version: u64,
    model: String,
    design: String,
    scenario: String,
    property: String,
    bounds: Map<String, Value>,
    switches: Map<String, Value>,
}

/// Why a text is not a saved trace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// It is not JSON, or a field is wrong.
    #[error("this is no ITF trace: {0}")]
    Malformed(String),
    /// Another tool wrote it.
    #[error("it has no `#meta.lockstep`, so Lockstep did not write it")]
    Foreign,
    /// A later release wrote it.
    #[error("the trace has version {0}, and this build reads {VERSION}")]
    Version(String),
}

impl SavedTrace {
    /// Reads the text of a file.
    pub fn parse(text: &str) -> Result<Self, TraceError> {
        let malformed = |error: serde_json::Error| TraceError::Malformed(error.to_string());
        let trace: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(malformed)?;
        let origin = trace["#meta"].get("lockstep").ok_or(TraceError::Foreign)?;
        if origin["version"] != VERSION {
            return Err(TraceError::Version(origin["version"].to_string()));
        }
        let origin = Origin::deserialize(origin).map_err(malformed)?;
        let states =
            trace["states"].as_array().filter(|states| (1..=MAX_STEPS).contains(&states.len()));
        let states = states.ok_or_else(|| {
            TraceError::Malformed(format!("`states` must list 1 to {MAX_STEPS} states"))
        })?;
        let action = |(index, state): (usize, &Value)| {
            let missing = || TraceError::Malformed(format!("state {index} has no `{ACTION}`"));
            state[ACTION].as_str().map(String::from).ok_or_else(missing)
        };
        let actions = states.iter().enumerate().skip(1).map(action).collect::<Result<_, _>>()?;
        Ok(Self { origin, actions })
    }

    /// The name of its model.
    pub fn model(&self) -> &str {
        &self.origin.model
    }

    /// The property that it broke.
    pub fn property(&self) -> &str {
        &self.origin.property
    }

    /// Its own design, switches and bounds.
    pub fn query(&self) -> Query {
        set(self.query_on(&self.origin.design), &self.origin.switches)
    }

    /// Its bounds, with another design.
    pub fn query_on(&self, design: &str) -> Query {
        set(Query::new(design), &self.origin.bounds)
    }

    pub(crate) fn scenario(&self) -> &str {
        &self.origin.scenario
    }

    pub(crate) fn actions(&self) -> &[String] {
        &self.actions
    }
}

fn set(query: Query, values: &Map<String, Value>) -> Query {
    values.iter().fold(query, |query, (key, value)| query.set(key, &setting_text(value)))
}

pub(crate) fn write(violation @ Violation { trace, .. }: &Violation) -> String {
    let detail = &trace.detail;
    let by_key = |list: &[Setting]| list.iter().map(|s| (s.key.into(), s.value.clone())).collect();
    let origin = Origin {
        version: VERSION,
        model: detail.model.into(),
        design: detail.design.into(),
        scenario: trace.scenario.into(),
        property: violation.property.into(),
        bounds: by_key(&detail.bounds),
        switches: by_key(&detail.switches),
    };

    let variables = &detail.views[0].0;
    let typed = |variable: &Variable| {
        let name = match variable.datum {
            Datum::Number(_) => "Int",
            Datum::Text(_) => "Str",
            Datum::List(_) => "Seq(Str)",
        };
        (identifier(variable), name.into())
    };
    let types: Map<_, _> =
        variables.iter().map(typed).chain([(ACTION.into(), "Str".into())]).collect();

    let mut states = Vec::new();
    for (index, view) in detail.views.iter().enumerate() {
        let mut state = json!({ "#meta": { "index": index }, ACTION: "init" });
        if let Some(step) = index.checked_sub(1) {
            state["#meta"]["step"] = trace.steps[step].clone().into();
            state[ACTION] = detail.actions[step].clone().into();
        }
        for variable in variables {
            state[identifier(variable)] = match view.get(variable) {
                Some(Datum::Number(number)) => json!({ "#bigint": number.to_string() }),
                Some(Datum::Text(text)) => json!(text),
                Some(Datum::List(items)) => json!(items),
                None => json!({ "#unserializable": "absent" }),
            };
        }
        states.push(state);
    }

    let mut file = json!({
        "#meta": {
            "format": "ITF",
            "format-description": "https://apalache-mc.org/docs/adr/015adr-trace.html",
            "source": format!("lockstep {}", detail.model),
            "description": format!("Violates {}: {}", violation.property, violation.about),
            "varTypes": types,
            "lockstep": origin,
        },
        "vars": types.keys().collect::<Vec<_>>(),
        "states": states,
    });
    if let Some(first) = trace.repeats_from {
        file["loop"] = first.into();
    }
    format!("{file:#}\n")
}

/// "Alice" and "commits applied" give `alice_commits_applied`.
fn identifier(Variable { party, name, .. }: &Variable) -> String {
    let words = party
        .split(|c: char| !c.is_alphanumeric())
        .chain(name.split(|c: char| !c.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
}
