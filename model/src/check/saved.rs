//! A counterexample that was saved in Apalache's Informal Trace Format (its ADR-015), read back.
//!
//! The states are for other tools. A replay needs only `#meta.lockstep` and each step's action.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Query;
use super::query::MemberQuery;
use super::question::Kind;
use crate::define::setting_text;

/// The newest version of `#meta.lockstep`.
pub(crate) const VERSION: u64 = 1;

/// The variable that Quint uses for a step's action.
pub(crate) const ACTION: &str = "mbt::actionTaken";

/// Far more than any search or walk gives.
const MAX_STEPS: usize = 10_000;

/// A schedule that was read from an `.itf.json` file.
#[derive(Clone, Debug)]
pub struct SavedTrace {
    origin: Origin,
    actions: Vec<String>,
}

/// What `#meta.lockstep` holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) version: u64,
    pub(crate) model: String,
    /// It is `mixed` if there are `members`. A release that knows nothing of them has no such design,
    /// and so refuses the file where it would otherwise replay it wrongly.
    pub(crate) design: String,
    pub(crate) scenario: String,
    /// It is `always` or `find` if there is an `expression`, and an earlier release then refuses the file.
    pub(crate) property: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expression: Option<String>,
    pub(crate) bounds: Map<String, Value>,
    /// Those of everyone but `members`.
    pub(crate) switches: Map<String, Value>,
    /// The members that ran designs of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) members: Vec<SavedMember>,
    /// If there are any, the design of the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) others: Option<String>,
}

/// A member that ran a design of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SavedMember {
    pub(crate) member: String,
    pub(crate) design: String,
    pub(crate) switches: Map<String, Value>,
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
        let mut actions = Vec::new();
        for (index, state) in states.iter().enumerate().skip(1) {
            let Some(action) = state[ACTION].as_str() else {
                return Err(TraceError::Malformed(format!("state {index} has no `{ACTION}`")));
            };
            actions.push(action.into());
        }
        Ok(Self { origin, actions })
    }

    /// The name of its model.
    pub fn model(&self) -> &str {
        &self.origin.model
    }

    /// The property that it broke, or that it is a witness of.
    pub fn property(&self) -> &str {
        &self.origin.property
    }

    /// Its own design, switches and bounds, and those of each member that had its own.
    pub fn query(&self) -> Query {
        let design = self.origin.others.as_ref().unwrap_or(&self.origin.design);
        let mut query = set(self.query_on(design), &self.origin.switches);
        for SavedMember { member, design, switches } in &self.origin.members {
            let switches = switches.iter().map(|(key, value)| (key.clone(), setting_text(value)));
            query.members.push(MemberQuery {
                name: member.clone(),
                design: design.clone(),
                saved_switches: Some(switches.collect()),
            });
        }
        Query { has_saved_switches: true, ..query }
    }

    /// Its bounds, with another design for everyone.
    pub fn query_on(&self, design: &str) -> Query {
        set(Query::new(design), &self.origin.bounds)
    }

    /// The question that it answers, if it is the user's own.
    pub(crate) fn question(&self) -> Option<(Kind, &str)> {
        Some((self.property().parse().ok()?, self.origin.expression.as_deref()?))
    }

    pub(crate) fn scenario(&self) -> &str {
        &self.origin.scenario
    }

    pub(crate) fn names_switch(&self, switch: &str) -> bool {
        self.origin.switches.contains_key(switch)
    }

    pub(crate) fn actions(&self) -> &[String] {
        &self.actions
    }
}

fn set(mut query: Query, values: &Map<String, Value>) -> Query {
    for (key, value) in values {
        query = query.set(key, &setting_text(value));
    }
    query
}

fn malformed(error: serde_json::Error) -> TraceError {
    TraceError::Malformed(error.to_string())
}
