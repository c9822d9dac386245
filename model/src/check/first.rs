//! The counterexample to show while a search goes on.

use super::budget::SMALL;
use super::coverage::Stepper;
use super::safety::Search;
use super::search::Located;
use super::{Budget, Plan};
use crate::define::Protocol;

/// The gravest violation near the start of the first scenario that has one there, with the index of its
/// property. A search would meet the nearest first, which is often only the first sign of it. Among equally
/// grave ones, `known` comes first.
pub(crate) fn gravest_nearby<P: Protocol>(
    plan: &Plan<P>,
    known: Option<&str>,
    budget: &Budget,
) -> Option<(usize, Located<P>)> {
    let ranks =
        plan.properties.iter().map(|it| (plan.definition.rank(it.name), Some(it.name) != known));
    let ranks: Vec<_> = ranks.collect();
    for scenario in 0..plan.scenarios.len() {
        let stepper = Stepper::plain(plan.protocol(scenario));
        let mut graver: Vec<_> = plan.properties.iter().map(|it| it.invariant()).collect();
        let mut gravest = None;
        loop {
            let search = Search {
                stepper: &stepper,
                invariants: &graver,
                reports: false,
                on_found: &|_, _| {},
            };
            let found = search.first(&budget.renewed().at_most(SMALL));
            let broken =
                found.into_iter().enumerate().filter_map(|(index, run)| Some((index, run?)));
            let Some((index, actions)) = broken.min_by_key(|&(index, _)| ranks[index]) else {
                break;
            };
            for (invariant, &rank) in graver.iter_mut().zip(&ranks) {
                invariant.take_if(|_| rank >= ranks[index]);
            }
            gravest = Some((index, (scenario, actions.into())));
        }
        if gravest.is_some() {
            return gravest;
        }
    }
    None
}
