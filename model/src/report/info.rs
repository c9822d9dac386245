//! What a model says about itself.

use serde::Serialize;

use super::{VariableInfo, variables};
use crate::define::{
    Definition, Design, Event, Property, Protocol, Rule, Scenario, Setting, Settings, Sighting,
};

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
    /// The members that can each run a design of their own. A scenario may have fewer.
    pub members: &'static [&'static str],
    /// Its safeguards.
    pub switches: Vec<Setting>,
    /// The scenarios that a search covers by default.
    pub scenarios: Vec<ScenarioInfo>,
    /// Larger ones, whose invariants take minutes to check.
    pub deep: Vec<ScenarioInfo>,
    /// Ones that no search can finish, for random walks.
    pub wide: Vec<ScenarioInfo>,
    /// Its properties.
    pub properties: Vec<PropertyInfo>,
    /// The violations that were seen on real code.
    pub sightings: Vec<Sighting>,
    /// The name of every branch that a step can take.
    pub branches: &'static [&'static str],
    /// Settings that take a further branch, and with which the reference design holds too. There may be none.
    #[doc(hidden)]
    #[serde(skip)]
    pub also_holds_with: &'static [(&'static str, &'static str)],
    /// What an expression can read of a state, in one default scenario or another.
    pub state: Vec<VariableInfo>,
    /// An expression that is true in some state of the reference design.
    pub example: Option<String>,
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
    /// Whether it follows another protocol or drops an assumption. It then has no conformance case.
    pub alternative: bool,
    /// Whether the conformance suite plays its schedules.
    #[doc(hidden)]
    #[serde(skip)]
    pub has_vector: bool,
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
    /// The variables that its diagrams show.
    pub compares: &'static [&'static str],
    /// The situation that puts it to the test.
    pub witness: &'static str,
    /// For liveness, what is assumed to keep happening.
    pub fairness: Option<&'static str>,
}

impl<P: Protocol> Definition<P> {
    pub(crate) fn info(&self) -> ModelInfo {
        let (state, example) = variables::of(self);
        ModelInfo {
            state,
            example,
            name: self.name,
            about: self.about,
            designs: self.designs.iter().map(DesignInfo::of).collect(),
            members: self.roster(&[]),
            switches: self.safeguards.list(),
            scenarios: self.scenarios.iter().map(ScenarioInfo::of).collect(),
            deep: self.deep.iter().map(ScenarioInfo::of).collect(),
            wide: self.wide.iter().map(ScenarioInfo::of).collect(),
            properties: self.properties.iter().map(PropertyInfo::of).collect(),
            sightings: self.sightings.clone(),
            branches: P::Event::BRANCHES,
            also_holds_with: self.also_holds_with,
        }
    }
}

impl DesignInfo {
    fn of(design: &Design) -> Self {
        Self {
            name: design.name,
            about: design.about,
            switches_off: design.off,
            breaks: design.breaks.map(|(property, _)| property),
            alternative: design.is_alternative,
            has_vector: design.has_vector,
        }
    }
}

impl ScenarioInfo {
    fn of<B: Settings>(scenario: &Scenario<B>) -> Self {
        Self { name: scenario.name, about: scenario.about, bounds: scenario.bounds.list() }
    }
}

impl PropertyInfo {
    fn of<P: Protocol>(property: &Property<P>) -> Self {
        let (kind, fairness) = match property.rule {
            Rule::Always(_) => ("safety", None),
            Rule::Eventually { fairness, .. } => ("liveness", Some(fairness)),
            Rule::Possible => ("witness", None),
        };
        Self {
            name: property.name,
            kind,
            about: property.about,
            requirements: property.requirements,
            compares: property.compares,
            witness: property.witness.map_or("none is given", |(about, _)| about),
            fairness,
        }
    }
}
