//! What a search found.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::define::{Property, Protocol, Scenario, Settings};
use crate::plan::Plan;
use crate::trace::Trace;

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

/// The result of [`Model::check`](crate::Model::check) or
/// [`Model::simulate`](crate::Model::simulate).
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
    /// Why some property is undecided, if one is.
    pub cut_off: Option<&'static str>,
    /// Unique states searched, over all scenarios. Random walks count repeats too.
    pub states: usize,
    /// The states that the search of the invariants made, repeats included.
    pub generated: usize,
    /// The longest schedule that was followed.
    pub depth: usize,
    /// How many random walks were taken, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub walks: Option<u64>,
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
    /// Those requirements in words. Whoever has their text fills it in, and it is then rendered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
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

impl Report {
    /// Holds, for lack of any finding so far.
    pub(crate) fn new<P: Protocol>(plan: &Plan<P>) -> Self {
        let by_key = |scenario: &Scenario<P::Bounds>| {
            let bounds = scenario.bounds.list().into_iter();
            std::iter::once(("scenario".into(), scenario.name.into()))
                .chain(bounds.map(|bound| (bound.key.into(), bound.value)))
                .collect()
        };
        Self {
            model: plan.model,
            design: plan.design,
            switches_off: plan.switches_off(),
            bounds: plan.scenarios.iter().map(by_key).collect(),
            verdict: Verdict::Holds,
            cut_off: None,
            states: 0,
            generated: 0,
            depth: 0,
            walks: None,
            seconds: 0.0,
            properties: Vec::new(),
            violations: Vec::new(),
            witnesses: Vec::new(),
        }
    }

    /// Adds what is known of one property, and keeps the overall verdict in step.
    pub(crate) fn add(
        &mut self,
        property: &'static str,
        violation: Option<Violation>,
        cut_off: Option<&'static str>,
        witnessed: bool,
    ) {
        let verdict = |violated, cut_off: Option<_>| match (violated, cut_off) {
            (true, _) => Verdict::Violated,
            (false, Some(_)) => Verdict::Incomplete,
            (false, None) => Verdict::Holds,
        };
        let own = verdict(violation.is_some(), cut_off);
        self.properties.push(PropertyResult { property, verdict: own, witnessed });
        self.cut_off = self.cut_off.or(cut_off.filter(|_| violation.is_none()));
        self.violations.extend(violation);
        self.verdict = verdict(!self.violations.is_empty(), self.cut_off);
    }
}

impl Violation {
    pub(crate) fn new<P: Protocol>(property: &Property<P>, trace: Trace) -> Self {
        let Property { name, about, requirements, .. } = *property;
        Self { property: name, about, requirements, rules: Vec::new(), trace }
    }
}
