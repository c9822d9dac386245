//! Bounds beyond those that are searched in full, for random walks.
//!
//! Each default scenario is small, and has only what it is about. So a fault that needs two things
//! at once, such as an invalid commit and a sweep, can lie between them. A *mixture* takes each bound
//! from some scenario of the model, and so combines what no scenario has together.

use serde_json::Value;

use super::simulate::{self, Simulation};
use super::{Budget, Method, Plan};
use crate::define::{Definition, Protocol, Scenario, Setting, Settings, setting_text};

/// The name of each mixture.
pub(super) const MIXTURE: &str = "mixture";

/// The mixtures that follow a search, and the states that the walks visit in all.
const MIXTURES: u64 = 1_000;
const STATES: usize = 300_000;

/// Walks the wide scenarios and many mixtures. Returns the plan that has those scenarios too.
pub(crate) fn walk<'a, P: Protocol>(
    plan: &Plan<'a, P>,
    budget: &Budget,
) -> Option<(Plan<'a, P>, Simulation<P>)> {
    let scenarios = scenarios(plan.definition, MIXTURES);
    if scenarios.is_empty() {
        return None;
    }
    let plan = Plan { scenarios, method: Method::WiderWalks, ..plan.clone() };
    let mut budget = budget.clone();
    budget.states = Some(STATES);
    let simulation = simulate::run(&plan, &budget, 0);
    Some((plan, simulation))
}

/// At most `count` mixtures, with a wide scenario after every fourth. The walks take them in turn.
pub(super) fn scenarios<P: Protocol>(
    definition: &Definition<P>,
    count: u64,
) -> Vec<Scenario<P::Bounds>> {
    let mut scenarios = Vec::new();
    // A model without a wide scenario has not said that it can be taken beyond its own.
    if definition.wide.is_empty() {
        return scenarios;
    }
    let mut wide = definition.wide.iter().cycle();
    for some in mixtures(definition, count).chunks(4) {
        scenarios.extend_from_slice(some);
        scenarios.extend(wide.next().cloned());
    }
    scenarios
}

/// The default, deep and wide scenarios.
pub(super) fn named<P: Protocol>(definition: &Definition<P>) -> Vec<Scenario<P::Bounds>> {
    [&definition.scenarios[..], &definition.deep, &definition.wide].concat()
}

/// Always the same ones. Those whose bounds contradict each other are left out.
fn mixtures<P: Protocol>(definition: &Definition<P>, count: u64) -> Vec<Scenario<P::Bounds>> {
    let named = named(definition);
    let donors: Vec<_> = named.iter().map(|scenario| scenario.bounds.list()).collect();
    let keys: Vec<_> = donors[0].iter().map(|bound| bound.key).collect();
    let mut mixtures = Vec::new();
    for seed in 0..count {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mixture = named[0].clone();
        for (place, key) in keys.iter().enumerate() {
            let values: Vec<_> = donors.iter().map(|bounds| &bounds[place]).collect();
            mixture.bounds.set(key, &setting_text(&mix(&values, &mut random)));
        }
        if definition.fit(&mut mixture, &keys).is_ok() {
            mixtures.push(Scenario { name: MIXTURE, about: "", bounds: mixture.bounds });
        }
    }
    mixtures
}

/// One of the values that a bound has in the scenarios. A list takes only its length from one of
/// them, and its items from all.
fn mix(values: &[&Setting], random: &mut fastrand::Rng) -> Value {
    let chosen = &values[random.usize(..values.len())].value;
    let Some(list) = chosen.as_array() else { return chosen.clone() };
    let items: Vec<_> =
        values.iter().filter_map(|bound| bound.value.as_array()).flatten().collect();
    list.iter().map(|_| items[random.usize(..items.len())].clone()).collect()
}
