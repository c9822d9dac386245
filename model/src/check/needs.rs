//! What it would take for a switch to act, where a search never gave it the chance.
//!
//! The model's own scenarios and designs are tried until random walks see the switch act. Then each
//! of their settings is dropped in turn, if the switch still acts without it. So an answer has been
//! seen to work, although a smaller one may exist.

use serde::Serialize;

use super::coverage::{counterpart, differ};
use super::schedule::{after, enabled};
use super::{Budget, OffSwitch, Plan, Query, Walker};
use crate::define::{Definition, Protocol, Setting, Settings};

const WALKS: u64 = 600;

/// The settings with which a switch that never acted would act.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Need {
    /// The switch's name.
    pub switch: &'static str,
    /// The member whose own design has it off, unless the query's design does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<&'static str>,
    /// What to add to the query, each as `KEY=VALUE`. It is empty if nothing was found.
    pub set: Vec<String>,
}

/// A bound or a switch, and its value as `Query::set` takes it.
type Change = (&'static str, String);

/// The search for one switch's need.
struct Inquiry<'a, P: Protocol> {
    definition: &'a Definition<P>,
    /// The user's query, held to one scenario.
    query: Query,
    switch: OffSwitch,
    budget: &'a Budget,
}

pub(crate) fn of<P: Protocol>(
    switch: OffSwitch,
    plan: &Plan<P>,
    query: &Query,
    budget: &Budget,
) -> Need {
    let scenario = plan.scenarios[0].name;
    let query = query.clone().set("scenario", scenario);
    let inquiry = Inquiry { definition: plan.definition, query, switch, budget };
    let member = switch.member.map(|member| member.name);
    let mut need = Need { switch: switch.key, member, set: Vec::new() };
    let Some(mut changes) = inquiry.candidates(plan).into_iter().find(|c| inquiry.acts_with(c))
    else {
        return need;
    };
    inquiry.shrink(&mut changes);
    if plan.scenarios.len() > 1 {
        changes.insert(0, ("scenario", scenario.into()));
    }
    need.set = changes.iter().map(|(key, value)| format!("{key}={value}")).collect();
    need
}

impl<P: Protocol> Inquiry<'_, P> {
    /// Other bounds come before other switches, and few changes before many.
    fn candidates(&self, plan: &Plan<P>) -> Vec<Vec<Change>> {
        let Definition { scenarios, deep, wide, designs, .. } = self.definition;
        let own_bounds = plan.scenarios[0].bounds.list();
        let mut other_bounds = Vec::new();
        for scenario in scenarios.iter().chain(deep).chain(wide) {
            other_bounds.push(changes(&own_bounds, &scenario.bounds.list()));
        }
        other_bounds.sort_by_key(Vec::len);

        // No setting changes a member's own design.
        if self.switch.member.is_some() {
            return other_bounds;
        }

        // Another safeguard may hide the loss of this one, and another mistake may come first.
        let mut alone = self.definition.safeguards.clone();
        alone.set(self.switch.key, "off");
        let mut contexts = vec![plan.switches.clone(), alone];
        for design in designs.iter().filter(|design| design.off.contains(&self.switch.key)) {
            contexts.extend(self.definition.try_switches(design));
        }

        let mut candidates = Vec::new();
        for context in contexts {
            let switches = changes(&plan.switches.list(), &context.list());
            for bounds in &other_bounds {
                let candidate = [&switches[..], bounds].concat();
                if !candidates.contains(&candidate) {
                    candidates.push(candidate);
                }
            }
        }
        candidates
    }

    fn shrink(&self, changes: &mut Vec<Change>) {
        for index in (0..changes.len()).rev() {
            let dropped = changes.remove(index);
            if !self.acts_with(changes) {
                changes.insert(index, dropped);
            }
        }
    }

    fn acts_with(&self, changes: &[Change]) -> bool {
        let mut query = self.query.clone();
        for (key, value) in changes {
            query = query.set(key, value);
        }
        let Ok(plan) = self.definition.plan(&query) else { return false };
        let protocol = plan.protocol(0);
        let guarded = counterpart(&plan, 0, self.switch);
        for seed in (0..WALKS).take_while(|_| self.budget.has_time().is_ok()) {
            let mut walker = Walker::new(seed);
            let mut state = protocol.initial();
            while let Some(action) = walker.choose(&enabled(&protocol, &state)) {
                if differ(&protocol, &guarded, &state) {
                    return true;
                }
                state = after(&protocol, &state, action);
            }
        }
        false
    }
}

/// What turns the settings `from` into the settings `to`.
pub(crate) fn changes(from: &[Setting], to: &[Setting]) -> Vec<Change> {
    let differing = from.iter().zip(to).filter(|(from, to)| from != to);
    differing.map(|(_, to)| (to.key, to.text())).collect()
}
