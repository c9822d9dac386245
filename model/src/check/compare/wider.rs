//! The bounds that a repair is tried within, beyond those of its comparison.
//!
//! A search for the fewest switches finds every gap in its bounds: it leaves out whatever they never
//! call for. So a repair must also survive random walks in all of the model's scenarios, and in
//! mixtures of them, which combine bounds that no scenario has together.

use crate::define::{Definition, Protocol, Scenario, Settings};

const MIXTURES: u64 = 48;

/// The name of a scenario that takes each bound from one of the model's own, at random.
pub(super) const MIXTURE: &str = "mixture";

pub(super) fn scenarios<P: Protocol>(definition: &Definition<P>) -> Vec<Scenario<P::Bounds>> {
    let named = [&definition.scenarios[..], &definition.deep, &definition.wide].concat();
    let values: Vec<_> = named.iter().map(|scenario| scenario.bounds.list()).collect();
    let mut all = named.clone();
    for seed in 0..MIXTURES {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bounds = named[0].bounds.clone();
        for place in 0..values[0].len() {
            let bound = &values[random.usize(..values.len())][place];
            bounds.set(bound.key, &bound.text());
        }
        all.push(Scenario { name: MIXTURE, about: "", bounds });
    }
    all
}
