//! Models by name, and the queries that select a design and bounds.

use std::sync::Arc;
use std::time::Duration;

use crate::check;
use crate::protocol::{Property, Protocol, Rule};
use crate::report::{DesignInfo, ModelInfo, PropertyInfo, Report, ScenarioInfo};
use crate::settings::Settings;

/// Everything that makes up one model.
pub struct Definition<P: Protocol> {
    /// The name on the command line.
    pub name: &'static str,
    /// What it covers.
    pub about: &'static str,
    /// The bounds that a search covers by default.
    pub scenarios: Vec<Scenario<P::Bounds>>,
    /// The switches of the reference design.
    pub safeguards: P::Switches,
    /// The designs, `reference` first.
    pub designs: Vec<Design>,
    /// The claims.
    pub properties: Vec<Property<P>>,
}

/// Bounds with a name.
#[derive(Clone)]
pub struct Scenario<B> {
    /// The name that `--set scenario=` takes.
    pub name: &'static str,
    /// What it exercises.
    pub about: &'static str,
    /// Its bounds.
    pub bounds: B,
}

/// The reference design with some safeguards off.
#[derive(Clone, Copy)]
pub struct Design {
    /// The name that `--design` takes.
    pub name: &'static str,
    /// The mistake that it makes.
    pub about: &'static str,
    /// The switches that are off.
    pub off: &'static [&'static str],
    /// The property that it breaks, and a scenario that shows it.
    pub breaks: Option<(&'static str, &'static str)>,
}

impl Design {
    pub(crate) const REFERENCE: Self =
        Self { name: "reference", about: "Every safeguard is on", off: &[], breaks: None };
}

/// What to search.
#[derive(Clone, Debug)]
pub struct Query {
    design: String,
    settings: Vec<(String, String)>,
    pub(crate) max_states: Option<usize>,
    pub(crate) time: Option<Duration>,
    first_violation: bool,
}

impl Query {
    /// Every property of `design`, in every default scenario, without limits.
    pub fn new(design: impl Into<String>) -> Self {
        Self {
            design: design.into(),
            settings: Vec::new(),
            max_states: None,
            time: None,
            first_violation: false,
        }
    }

    /// Changes a switch, or a bound in every scenario. The key `scenario` selects one scenario.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.push((key.replace('-', "_"), value.into()));
        self
    }

    /// Gives up after this many unique states.
    pub fn max_states(mut self, states: usize) -> Self {
        self.max_states = Some(states);
        self
    }

    /// Gives up after this long.
    pub fn time(mut self, time: Duration) -> Self {
        self.time = Some(time);
        self
    }

    /// For a faulty design, looks only for the violation that it is known for, and stops there.
    pub fn first_violation(mut self) -> Self {
        self.first_violation = true;
        self
    }
}

/// A query that names something that does not exist.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UsageError {
    /// No model, design, scenario, bound or switch has this name.
    #[error("unknown {what} `{name}`; choose from: {}", valid.join(", "))]
    Unknown {
        /// The kind of thing that was named.
        what: &'static str,
        /// The name given.
        name: String,
        /// The names that exist.
        valid: Vec<&'static str>,
    },
    /// A bound or a switch cannot take this value.
    #[error("`{key}` cannot be `{value}`; it takes {accepts}")]
    BadValue {
        /// The bound or switch.
        key: &'static str,
        /// The value given.
        value: String,
        /// What it can take.
        accepts: String,
    },
}

fn find<T>(
    what: &'static str,
    name: &str,
    items: impl IntoIterator<Item = T>,
    name_of: impl Fn(&T) -> &'static str,
) -> Result<T, UsageError> {
    let mut valid = Vec::new();
    for item in items {
        if name_of(&item) == name {
            return Ok(item);
        }
        valid.push(name_of(&item));
    }
    let name = name.into();
    Err(UsageError::Unknown { what, name, valid })
}

/// A query with its names resolved.
pub(crate) struct Plan<'a, P: Protocol> {
    pub(crate) model: &'static str,
    pub(crate) design: &'static str,
    pub(crate) switches: P::Switches,
    pub(crate) scenarios: Vec<Scenario<P::Bounds>>,
    pub(crate) properties: Vec<&'a Property<P>>,
    /// Whether to look for witnesses, which takes the whole state graph.
    pub(crate) witnesses: bool,
}

impl<P: Protocol> Definition<P> {
    /// The design of this name.
    pub fn design(&self, name: &str) -> Result<&Design, UsageError> {
        find("design", name, &self.designs, |design| design.name)
    }

    /// The switches of `design`.
    pub fn switches(&self, design: &Design) -> P::Switches {
        let mut switches = self.safeguards.clone();
        for key in design.off {
            let known = switches.set(key, "off");
            assert!(known, "design {} names no switch {key}", design.name);
        }
        switches
    }

    /// The schedule that a faulty design is known for: its bounds and its actions. A loop is
    /// included once.
    pub fn counterexample(&self, design: &Design) -> Option<(P::Bounds, Vec<P::Action>)> {
        let plan = self.plan(&Query::new(design.name).first_violation()).ok()?;
        design.breaks.and_then(|_| check::first_schedule(&plan))
    }

    fn plan(&self, query: &Query) -> Result<Plan<'_, P>, UsageError> {
        let design = self.design(&query.design)?;
        let mut plan = Plan {
            model: self.name,
            design: design.name,
            switches: self.switches(design),
            scenarios: self.scenarios.clone(),
            properties: self.properties.iter().collect(),
            witnesses: true,
        };
        if let (true, Some((property, scenario))) = (query.first_violation, design.breaks) {
            plan.scenarios = vec![find("scenario", scenario, plan.scenarios, |s| s.name)?];
            plan.properties = vec![find("property", property, plan.properties, |p| p.name)?];
            plan.witnesses = false;
        }
        for (key, value) in &query.settings {
            plan.set(key, value)?;
        }
        Ok(plan)
    }
}

impl<P: Protocol> Plan<'_, P> {
    fn set(&mut self, key: &str, value: &str) -> Result<(), UsageError> {
        if key == "scenario" {
            let scenarios = std::mem::take(&mut self.scenarios);
            self.scenarios = vec![find("scenario", value, scenarios, |s| s.name)?];
            return Ok(());
        }
        if self.switches.set(key, value)
            || self.scenarios.iter_mut().all(|s| s.bounds.set(key, value))
        {
            return Ok(());
        }
        let bounds = self.scenarios.iter().take(1).flat_map(|s| s.bounds.list());
        let setting = find("bound or switch", key, bounds.chain(self.switches.list()), |s| s.key)?;
        Err(UsageError::BadValue {
            key: setting.key,
            value: value.into(),
            accepts: setting.accepts,
        })
    }
}

/// A [`Definition`] without its type.
trait Erased: Send + Sync {
    fn name(&self) -> &'static str;
    fn info(&self) -> ModelInfo;
    fn check(&self, query: &Query) -> Result<Report, UsageError>;
}

impl<P: Protocol> Erased for Definition<P> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn info(&self) -> ModelInfo {
        let design = |design: &Design| DesignInfo {
            name: design.name,
            about: design.about,
            switches_off: design.off,
            breaks: design.breaks.map(|(property, _)| property),
        };
        let scenario = |scenario: &Scenario<P::Bounds>| ScenarioInfo {
            name: scenario.name,
            about: scenario.about,
            bounds: scenario.bounds.list(),
        };
        let property = |property: &Property<P>| {
            let (kind, fairness) = match property.rule {
                Rule::Always(_) => ("safety", None),
                Rule::Eventually { fairness, .. } => ("liveness", Some(fairness)),
                Rule::Possible => ("witness", None),
            };
            PropertyInfo {
                name: property.name,
                kind,
                about: property.about,
                requirements: property.requirements,
                witness: property.witness.0,
                fairness,
            }
        };
        ModelInfo {
            name: self.name,
            about: self.about,
            designs: self.designs.iter().map(design).collect(),
            switches: self.safeguards.list(),
            scenarios: self.scenarios.iter().map(scenario).collect(),
            properties: self.properties.iter().map(property).collect(),
        }
    }

    fn check(&self, query: &Query) -> Result<Report, UsageError> {
        Ok(check::run(&self.plan(query)?, query))
    }
}

/// A model that can be listed and checked.
#[derive(Clone)]
pub struct Model(Arc<dyn Erased>);

impl Model {
    pub(crate) fn new<P: Protocol>(definition: Definition<P>) -> Self {
        Self(Arc::new(definition))
    }

    /// The built-in model of this name.
    pub fn named(name: &str) -> Result<Self, UsageError> {
        find("model", name, crate::models(), Self::name)
    }

    /// The model's name.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    /// Its designs, switches, scenarios and properties.
    pub fn info(&self) -> ModelInfo {
        self.0.info()
    }

    /// Searches every schedule that `query` allows.
    pub fn check(&self, query: &Query) -> Result<Report, UsageError> {
        self.0.check(query)
    }
}
