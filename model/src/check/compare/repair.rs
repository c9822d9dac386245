//! The fewest switches that restore a property.
//!
//! One switch can undo the good of another, so no set is ruled out by its subsets or supersets.
//! Sets are tried by size. Most fall to a counterexample that an earlier set gave, which takes
//! microseconds to follow, or to random walks, which go into [wider](crate::check::wider) bounds too,
//! because the fewest switches are those that fit their bounds most closely. Only the rest are searched.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::check::wider::MIXTURE;
use crate::check::{Budget, Plan, schedule, search, simulate, wider};
use crate::define::{Property, Protocol, Scenario, Settings};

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
    /// Whether every smaller set is known to fail, within the comparison's bounds or the wider ones.
    pub smallest: bool,
    /// The smaller sets whose search was cut off.
    pub undecided: Vec<Vec<&'static str>>,
    /// The comparison's own bounds were searched in full. Within these, random walks found no
    /// violation either. Each is as in [`Report::bounds`](crate::Report::bounds).
    pub wider_bounds: Vec<Map<String, Value>>,
    /// How many mixtures of those bounds were walked as well.
    pub mixtures: usize,
    /// How many walks that took in all.
    pub walks: usize,
}

/// After this many sets whose search is cut off, the rest are not tried.
const MAX_UNDECIDED: usize = 8;

/// The random walks that a set must survive in each scenario.
const WALKS: usize = 40;

/// The sets of switches that one design could take from another.
pub(super) struct Candidates<'a, P: Protocol> {
    pub(super) side: usize,
    pub(super) plan: &'a Plan<'a, P>,
    /// Each switch that differs, and its value in the other design. With all of them, it is repaired.
    pub(super) changes: &'a [(&'static str, &'a str)],
    pub(super) wider: Vec<Scenario<P::Bounds>>,
    pub(super) budget: &'a Budget,
}

/// A schedule that broke a property with some set of switches, and may with others.
type Counterexample<P> = (<P as Protocol>::Bounds, Vec<<P as Protocol>::Action>);

impl<'a, P: Protocol> Candidates<'a, P> {
    /// A repair for each of `broken`, and then one for all of `kept`.
    pub(super) fn smallest(
        mut self,
        broken: &[&'a Property<P>],
        kept: &[&'a Property<P>],
    ) -> Vec<Repair> {
        if broken.is_empty() {
            return Vec::new();
        }
        // Where the other design fails too, nothing that could be taken from it would help.
        let other = self.plan_with(self.changes, kept);
        let wider =
            self.wider.par_iter().filter(|scenario| self.walk(&other, [*scenario]).is_none());
        self.wider = wider.cloned().collect();

        let progress = &self.budget.progress;
        progress.begin_stage("finding repairs", broken.len() + usize::from(kept.len() > 1));
        // One at a time, or a thread that is done would leave the other with a queue of long searches.
        let searches = broken.par_iter().with_max_len(1).map(|&it| self.search(&[it], Vec::new()));
        let searches = searches.inspect(|_| progress.finish_part());
        let (mut repairs, counterexamples): (Vec<_>, Vec<_>) = searches.unzip();
        if kept.len() > 1 {
            let (of_all, _) = self.search(kept, counterexamples.concat());
            // What repairs every property repairs each, and its search is far smaller.
            for repair in repairs.iter_mut().filter(|r| r.switches.len() > of_all.switches.len()) {
                repair.switches = of_all.switches.clone();
                repair.undecided.retain(|set| set.len() < of_all.switches.len());
            }
            repairs.push(of_all);
        }
        repairs
    }

    /// The smallest repair for `properties`. It tries `counterexamples` first, and adds those it finds.
    fn search(
        &self,
        properties: &[&'a Property<P>],
        mut counterexamples: Vec<Counterexample<P>>,
    ) -> (Repair, Vec<Counterexample<P>>) {
        let budget = self.budget.bounded_for(properties);
        let mut repair = self.with_every_change(properties);
        let sizes = 1..self.changes.len();
        for set in sizes.flat_map(|size| self.changes.iter().copied().combinations(size)) {
            if budget.has_time().is_err() || repair.undecided.len() == MAX_UNDECIDED {
                repair.smallest = false;
                break;
            }
            let plan = self.plan_with(&set, properties);
            if let Some(place) = counterexamples.iter().position(|known| refutes(&plan, known)) {
                // The next set is much like this one, and will most likely fall to the same.
                counterexamples[..=place].rotate_right(1);
                continue;
            }
            if let Some(found) = self.walk(&plan, plan.scenarios.iter().chain(&self.wider)) {
                counterexamples.push(found);
                continue;
            }
            if let Some(found) = self.walk_as_check_does(&plan)
                && !refutes(&self.plan_with(self.changes, properties), &found)
            {
                counterexamples.push(found);
                continue;
            }
            match search::any_counterexample(&plan, &budget) {
                Ok(Some((scenario, found))) => {
                    counterexamples.push((plan.scenarios[scenario].bounds.clone(), found.actions));
                }
                Err(_) => repair.undecided.push(keys(&set)),
                Ok(None) => {
                    repair.switches = keys(&set);
                    break;
                }
            }
        }
        // The walks of the last set may have been cut short.
        if budget.has_time().is_err() {
            repair.wider_bounds.clear();
            repair.mixtures = 0;
            repair.walks = 0;
        }
        repair.undecided.retain(|set| set.len() < repair.switches.len());
        repair.smallest &= repair.undecided.is_empty();
        (repair, counterexamples)
    }

    fn with_every_change(&self, properties: &[&Property<P>]) -> Repair {
        let (mixtures, named): (Vec<_>, Vec<_>) =
            self.wider.iter().partition(|scenario| scenario.name == MIXTURE);
        Repair {
            side: self.side,
            properties: properties.iter().map(|property| property.name).collect(),
            switches: keys(self.changes),
            smallest: true,
            undecided: Vec::new(),
            wider_bounds: named
                .into_iter()
                .unique_by(|scenario| scenario.name)
                .map(Scenario::by_key)
                .collect(),
            mixtures: mixtures.len(),
            walks: self.wider.len() * WALKS,
        }
    }

    fn plan_with(&self, set: &[(&str, &str)], properties: &[&'a Property<P>]) -> Plan<'a, P> {
        let mut plan = self.plan.for_verdicts_on(properties.into());
        for (key, value) in set {
            plan.switches.set(key, value);
        }
        plan
    }

    /// The very walks that follow a search in `check`, so that `check` does not refute a repair.
    fn walk_as_check_does(&self, plan: &Plan<P>) -> Option<Counterexample<P>> {
        let (walked, simulation) = wider::walk(plan, self.budget)?;
        let (_, (scenario, schedule)) = simulation.violation?;
        Some((walked.scenarios[scenario].bounds.clone(), schedule.actions))
    }

    /// The scenarios take turns, or each that holds would be finished before the one that does not.
    fn walk<'s>(
        &self,
        plan: &Plan<P>,
        scenarios: impl IntoIterator<Item = &'s Scenario<P::Bounds>>,
    ) -> Option<Counterexample<P>> {
        let mut protocols = Vec::new();
        for Scenario { bounds, .. } in scenarios {
            protocols.push((bounds, plan.protocol_within(bounds)));
        }
        // The first in this order is the one that counts, on any number of cores.
        let turns = (0..WALKS * protocols.len()).into_par_iter().by_exponential_blocks();
        let (bounds, protocol, (property, long)) = turns.find_map_first(|turn| {
            self.budget.has_time().ok()?;
            let (bounds, protocol) = &protocols[turn % protocols.len()];
            Some((bounds, protocol, simulate::walk(plan, protocol, turn as u64).ok()?))
        })?;
        let short = schedule::shrink(protocol, plan.properties[property], long);
        Some((P::Bounds::clone(bounds), short.actions))
    }
}

fn keys(changes: &[(&'static str, &str)]) -> Vec<&'static str> {
    changes.iter().map(|&(key, _)| key).collect()
}

fn refutes<P: Protocol>(plan: &Plan<P>, (bounds, actions): &Counterexample<P>) -> bool {
    let protocol = plan.protocol_within(bounds);
    schedule::follow(&protocol, &plan.properties, actions).is_ok()
}
