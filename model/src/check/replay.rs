//! Runs a saved schedule again.

use super::schedule::{after, enabled};
use super::{Method, Plan, Query, SavedTrace, UsageError, find};
use crate::define::{Definition, Protocol, Scenario, Settings};

/// A saved schedule, as one design takes it.
pub(crate) struct Replayed<'a, P: Protocol> {
    /// It has one scenario.
    pub(crate) plan: Plan<'a, P>,
    pub(crate) actions: Vec<P::Action>,
    /// The saved steps, counted from 1, that this design cannot take.
    pub(crate) skipped: Vec<usize>,
}

impl<P: Protocol> Definition<P> {
    /// A saved schedule as `query`'s design takes it, and the requirements of its property.
    #[doc(hidden)]
    #[allow(clippy::type_complexity)]
    pub fn schedule(
        &self,
        saved: &SavedTrace,
        query: &Query,
    ) -> Result<(P, Vec<P::Action>, &'static [&'static str]), UsageError> {
        let Replayed { plan, actions, .. } = self.replayed(saved, query)?;
        Ok((plan.protocol(0), actions, self.requirements_of(saved.property())))
    }

    /// The requirements that the property of this name formalises.
    #[doc(hidden)]
    pub fn requirements_of(&self, property: &str) -> &'static [&'static str] {
        self.properties.iter().find(|p| p.name == property).map_or(&[], |p| p.requirements)
    }

    /// A step that the schedule's own design cannot take is an error. Another design leaves it out.
    pub(crate) fn replayed(
        &self,
        saved: &SavedTrace,
        query: &Query,
    ) -> Result<Replayed<'_, P>, UsageError> {
        // The file gives every bound, so its scenario is only a label, and may have gone since.
        let mut scenarios = [&self.scenarios[..], &self.deep, &self.wide].concat();
        scenarios.sort_by_key(|scenario| scenario.name != saved.scenario());
        scenarios.truncate(1);
        if saved.question().is_none() {
            find("property", saved.property(), &self.properties, |property| property.name)?;
        }
        if let Some((_, value)) = query.settings.iter().find(|(key, _)| key == "scenario") {
            let accepts = "nothing in a replay, whose file gives the bounds".into();
            return Err(UsageError::BadValue {
                key: "scenario",
                value: value.escape_debug().collect(),
                accepts,
            });
        }
        let plan = self.plan_of_replay(scenarios.clone(), saved, query)?;
        let own = self.plan_of_replay(scenarios, saved, &saved.query());
        let is_own = own.is_ok_and(|own| {
            own.switches.list() == plan.switches.list()
                && own.has_members_of(&plan)
                && own.scenarios[0].bounds.list() == plan.scenarios[0].bounds.list()
        });

        let protocol = plan.protocol(0);
        let mut state = protocol.initial();
        let mut actions = Vec::new();
        let mut skipped = Vec::new();
        for (step, name) in (1..).zip(saved.actions()) {
            match enabled(&protocol, &state)
                .into_iter()
                .find(|action| format!("{action:?}") == *name)
            {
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
        Ok(Replayed { plan, actions, skipped })
    }

    /// A query that takes its switches from the file also lacks the safeguards that came later.
    fn plan_of_replay(
        &self,
        scenarios: Vec<Scenario<P::Bounds>>,
        saved: &SavedTrace,
        query: &Query,
    ) -> Result<Plan<'_, P>, UsageError> {
        let mut query = query.clone();
        if query.has_saved_switches {
            for &switch in self.added_safeguards.iter().filter(|&&key| !saved.names_switch(key)) {
                // It goes first, so that the query can still turn it on.
                query.settings.insert(0, (switch.into(), "off".into()));
            }
        }
        let mut plan = self.plan_as_given(scenarios, &query)?;
        plan.method = Method::Replay;
        self.add_members(&mut plan, &query)?;
        Ok(plan)
    }
}
