//! What a model says about itself, and what a search found.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::Setting;

/// The answer to a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The whole space within the bounds was searched, and nothing was violated.
    Holds,
    /// A schedule violates a property.
    Violated,
    /// The search was cut off before it found a violation.
    Incomplete,
}

/// The result of [`Model::check`](crate::Model::check).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The model's name.
    pub model: &'static str,
    /// The design's name.
    pub design: &'static str,
    /// The safeguards that were off.
    pub switches_off: Vec<&'static str>,
    /// One entry a scenario: its name under `scenario`, and each bound under its key.
    pub bounds: Vec<Map<String, Value>>,
    /// The verdict on all properties together.
    pub verdict: Verdict,
    /// Why some of the space was not searched, if so.
    pub cut_off: Option<&'static str>,
    /// Unique states searched, over all scenarios.
    pub states: usize,
    /// Wall-clock time.
    pub seconds: f64,
    /// The verdict on each property that was checked.
    pub properties: Vec<PropertyResult>,
    /// The shortest counterexample to each violated property.
    pub violations: Vec<Violation>,
    /// Behaviour that is allowed but worth knowing, with a schedule that shows it.
    pub witnesses: Vec<Witness>,
}

/// The verdict on one property.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PropertyResult {
    /// The property's name.
    pub property: &'static str,
    /// Its verdict.
    pub verdict: Verdict,
    /// Whether a search reached the situation that puts it to the test.
    pub witnessed: bool,
}

/// A schedule that breaks a property.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The property's name.
    pub property: &'static str,
    /// What the property claims.
    pub about: &'static str,
    /// The requirements that it formalises.
    pub requirements: &'static [&'static str],
    /// The schedule.
    #[serde(flatten)]
    pub trace: Trace,
}

/// A schedule that reaches a situation worth knowing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Witness {
    /// The situation's name.
    pub name: &'static str,
    /// What it is.
    pub about: &'static str,
    /// The schedule.
    #[serde(flatten)]
    pub trace: Trace,
}

/// A schedule in plain words.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// The scenario that it belongs to.
    pub scenario: &'static str,
    /// One sentence a step.
    #[serde(rename = "trace")]
    pub steps: Vec<String>,
    /// For a liveness failure, the index of the step from which the schedule repeats for ever.
    /// It equals the number of steps if nothing more happens at all.
    pub repeats_from: Option<usize>,
    /// The last state.
    pub outcome: Vec<String>,
}

/// A model's parts, for `lockstep list`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The model's name.
    pub name: &'static str,
    /// What it covers.
    pub about: &'static str,
    /// Its designs, `reference` first.
    pub designs: Vec<DesignInfo>,
    /// Its safeguards.
    pub switches: Vec<Setting>,
    /// The scenarios that a search covers by default.
    pub scenarios: Vec<ScenarioInfo>,
    /// Its properties.
    pub properties: Vec<PropertyInfo>,
}

/// One design of a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DesignInfo {
    /// The design's name.
    pub name: &'static str,
    /// The mistake that it makes.
    pub about: &'static str,
    /// The safeguards that it lacks.
    pub switches_off: &'static [&'static str],
    /// The property that it is known to break. A design without one must hold.
    pub breaks: Option<&'static str>,
}

/// One scenario of a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScenarioInfo {
    /// The scenario's name.
    pub name: &'static str,
    /// What it exercises.
    pub about: &'static str,
    /// Its bounds.
    pub bounds: Vec<Setting>,
}

/// One property of a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PropertyInfo {
    /// The property's name.
    pub name: &'static str,
    /// `safety`, `liveness` or `witness`.
    pub kind: &'static str,
    /// What it claims.
    pub about: &'static str,
    /// The requirements that it formalises.
    pub requirements: &'static [&'static str],
    /// The situation that puts it to the test.
    pub witness: &'static str,
    /// For liveness, what is assumed to keep happening.
    pub fairness: Option<&'static str>,
}
