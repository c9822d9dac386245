//! The fewest switches that restore a property.
//!
//! One switch can undo the good of another, so no set is ruled out by its subsets or supersets.
//! Sets are tried by size. Most fall to a counterexample that an earlier set gave, which takes
//! microseconds to follow, or to random walks. Only the rest are searched.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::check::search::{self, Located};
use crate::check::{Budget, Plan, schedule, simulate};
use crate::define::{Property, Protocol, Settings};

/// The least that a design must change.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// Which design breaks the properties: 0 for the first, and 1 for the second.
    pub side: usize,
    /// One property, or all that the other design keeps.
    pub properties: Vec<&'static str>,
    /// The switches to take from the other design. Another set of this size may do as well.
    pub switches: Vec<&'static str>,
    /// Whether every smaller set is known to fail.
    pub smallest: bool,
    /// The smaller sets whose search was cut off.
    pub undecided: Vec<Vec<&'static str>>,
}

/// After this many sets whose search is cut off, the rest are not tried.
const MAX_UNDECIDED: usize = 8;

const WALKS: usize = 3_000;

/// The sets of switches that one design could take from another.
pub(super) struct Candidates<'a, P: Protocol> {
    pub(super) side: usize,
    pub(super) plan: &'a Plan<'a, P>,
    /// Each switch that differs, and its value in the other design. With all of them, it is repaired.
    pub(super) changes: &'a [(&'static str, &'a str)],
    pub(super) budget: &'a Budget,
}

impl<P: Protocol> Candidates<'_, P> {
    /// A repair for each of `broken`, and then one for all of `kept`.
    pub(super) fn smallest(&self, broken: &[&Property<P>], kept: &[&Property<P>]) -> Vec<Repair> {
        let searches = broken.par_iter().map(|&property| self.search(&[property], Vec::new()));
        let (mut repairs, counterexamples): (Vec<_>, Vec<_>) = searches.unzip();
        if !broken.is_empty() && kept.len() > 1 {
            let (repair, _) = self.search(kept, counterexamples.concat());
            repairs.push(repair);
        }
        repairs
    }

    /// The smallest repair for `properties`. It tries `counterexamples` first, and adds those it finds.
    fn search(
        &self,
        properties: &[&Property<P>],
        mut counterexamples: Vec<Located<P>>,
    ) -> (Repair, Vec<Located<P>>) {
        let budget = self.budget.bounded_for(properties);
        let mut repair = Repair {
            side: self.side,
            properties: properties.iter().map(|property| property.name).collect(),
            switches: keys(self.changes),
            smallest: true,
            undecided: Vec::new(),
        };
        let sizes = 1..self.changes.len();
        for set in sizes.flat_map(|size| self.changes.iter().copied().combinations(size)) {
            if budget.has_time().is_err() || repair.undecided.len() == MAX_UNDECIDED {
                repair.smallest = false;
                break;
            }
            let plan = self.plan_with(&set, properties);
            if counterexamples.iter().any(|known| refutes(&plan, known)) {
                continue;
            }
            if let Some(found) = refute_quickly(&plan) {
                counterexamples.push(found);
                continue;
            }
            match search::any_counterexample(&plan, &budget) {
                Ok(Some(found)) => counterexamples.push(found),
                Err(_) => repair.undecided.push(keys(&set)),
                Ok(None) => {
                    repair.switches = keys(&set);
                    break;
                }
            }
        }
        repair.undecided.retain(|set| set.len() < repair.switches.len());
        repair.smallest &= repair.undecided.is_empty();
        (repair, counterexamples)
    }

    fn plan_with<'p>(
        &'p self,
        set: &[(&str, &str)],
        properties: &[&'p Property<P>],
    ) -> Plan<'p, P> {
        let mut plan = Plan {
            properties: properties.into(),
            witnesses: false,
            suspect: false,
            ..self.plan.clone()
        };
        for (key, value) in set {
            plan.switches.set(key, value);
        }
        plan
    }
}

fn keys(changes: &[(&'static str, &str)]) -> Vec<&'static str> {
    changes.iter().map(|&(key, _)| key).collect()
}

fn refutes<P: Protocol>(plan: &Plan<P>, (scenario, known): &Located<P>) -> bool {
    schedule::follow(&plan.protocol(*scenario), &plan.properties, &known.actions).is_ok()
}

/// A search would finish each scenario that holds before it came to the one that does not.
fn refute_quickly<P: Protocol>(plan: &Plan<P>) -> Option<Located<P>> {
    let protocols = plan.protocols();
    for seed in 0..WALKS {
        let scenario = seed % protocols.len();
        if let Ok((property, long)) = simulate::walk(plan, &protocols[scenario], seed as u64) {
            let short = schedule::shrink(&protocols[scenario], plan.properties[property], long);
            return Some((scenario, short));
        }
    }
    None
}
