//! Runs a saved schedule again.

use serde::Serialize;

use crate::define::{Definition, Protocol, Settings};
use crate::plan::Plan;
use crate::query::find;
use crate::schedule::{self, after, enabled};
use crate::{Query, SavedTrace, Trace, UsageError, Violation};

/// The result of [`Model::replay`](crate::Model::replay). It says nothing of other schedules.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The model's name.
    pub model: &'static str,
    /// The design that it ran on.
    pub design: &'static str,
    /// The saved steps, counted from 1, that this design cannot take, and that were left out.
    pub skipped: Vec<usize>,
    /// Each property that the schedule breaks, the saved one first.
    pub violations: Vec<Violation>,
    /// The whole schedule, as this design takes it.
    #[serde(flatten)]
    pub trace: Trace,
}

pub(crate) fn run<P: Protocol>(
    definition: &Definition<P>,
    saved: &SavedTrace,
    query: &Query,
) -> Result<Replay, UsageError> {
    let (plan, actions, skipped) = definition.resolve(saved, query)?;
    let protocol = plan.protocol(0);
    let mut violations = Vec::new();
    for &property in &plan.properties {
        if let Ok((_, schedule)) = schedule::follow(&protocol, &[property], &actions) {
            violations.push(Violation::new(property, Trace::new(&plan, 0, &schedule)));
        }
    }
    violations.sort_by_key(|violation| violation.property != saved.property());
    let trace = Trace::new(&plan, 0, &actions.into());
    Ok(Replay { model: plan.model, design: plan.design, skipped, violations, trace })
}

type Resolved<'a, P> = (Plan<'a, P>, Vec<<P as Protocol>::Action>, Vec<usize>);

impl<P: Protocol> Definition<P> {
    /// A saved schedule as `query`'s design takes it, and the requirements of its property.
    #[doc(hidden)]
    #[allow(clippy::type_complexity)]
    pub fn schedule(
        &self,
        saved: &SavedTrace,
        query: &Query,
    ) -> Result<(P, Vec<P::Action>, &'static [&'static str]), UsageError> {
        let (plan, actions, _) = self.resolve(saved, query)?;
        Ok((plan.protocol(0), actions, self.requirements_of(saved.property())))
    }

    /// The requirements that the property of this name formalises.
    #[doc(hidden)]
    pub fn requirements_of(&self, property: &str) -> &'static [&'static str] {
        self.properties.iter().find(|p| p.name == property).map_or(&[], |p| p.requirements)
    }

    /// The plan, the steps that it can take, and the numbers of the others.
    fn resolve(&self, saved: &SavedTrace, query: &Query) -> Result<Resolved<'_, P>, UsageError> {
        // The file gives every bound, so its scenario is only a label, and may have gone since.
        let mut scenarios = [&self.scenarios[..], &self.deep, &self.wide].concat();
        scenarios.sort_by_key(|scenario| scenario.name != saved.scenario());
        scenarios.truncate(1);
        find("property", saved.property(), &self.properties, |property| property.name)?;
        if let Some((_, value)) = query.settings.iter().find(|(key, _)| key == "scenario") {
            let accepts = "nothing in a replay, whose file gives the bounds".into();
            return Err(UsageError::BadValue {
                key: "scenario",
                value: value.escape_debug().collect(),
                accepts,
            });
        }
        let plan = self.plan_in(scenarios.clone(), query)?;
        let settings = |plan: &Plan<P>| (plan.switches.list(), plan.scenarios[0].bounds.list());
        let own = self.plan_in(scenarios, &saved.query());
        let is_own = own.is_ok_and(|own| settings(&own) == settings(&plan));

        let protocol = plan.protocol(0);
        let (mut state, mut actions, mut skipped) = (protocol.initial(), Vec::new(), Vec::new());
        for (step, name) in (1..).zip(saved.actions()) {
            let named = |action: &P::Action| format!("{action:?}") == *name;
            match enabled(&protocol, &state).into_iter().find(named) {
                Some(action) => {
                    state = after(&protocol, &state, action);
                    actions.push(action);
                }
                None if is_own => {
                    let action = name.escape_debug().take(120).collect();
                    return Err(UsageError::Impossible { step, action });
                }
                None => skipped.push(step),
            }
        }
        Ok((plan, actions, skipped))
    }
}
