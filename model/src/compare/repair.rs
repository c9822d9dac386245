//! The fewest switches that restore a property.
//!
//! One switch can undo the good of another, so no set is ruled out by its subsets or supersets.
//! Sets are tried by size. Most fall to a counterexample that an earlier set gave, which takes
//! microseconds to follow, or to random walks. Only the rest are searched.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::check::{self, Budget};
use crate::define::{Property, Protocol, Settings};
use crate::plan::Plan;
use crate::{schedule, simulate};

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

/// A scenario's index, and a schedule that broke something there.
type Lesson<P> = (usize, Vec<<P as Protocol>::Action>);

/// A repair for each of `broken`, and then one for all of `kept`. With all of `changes`, they hold.
pub(super) fn smallest<P: Protocol>(
    (side, plan): (usize, &Plan<P>),
    [broken, kept]: [&[&Property<P>]; 2],
    changes: &[(&'static str, &str)],
    budget: &Budget,
) -> Vec<Repair> {
    let each = |property| search((side, plan), &[property], changes, budget, Vec::new());
    let (mut repairs, lessons): (Vec<_>, Vec<_>) = broken.par_iter().copied().map(each).unzip();
    if !broken.is_empty() && kept.len() > 1 {
        repairs.push(search((side, plan), kept, changes, budget, lessons.concat()).0);
    }
    repairs
}

fn search<P: Protocol>(
    (side, plan): (usize, &Plan<P>),
    properties: &[&Property<P>],
    changes: &[(&'static str, &str)],
    budget: &Budget,
    mut lessons: Vec<Lesson<P>>,
) -> (Repair, Vec<Lesson<P>>) {
    let budget = budget.bounded_for(properties);
    let (mut found, mut undecided, mut tried_all) = (None, Vec::new(), true);
    for set in (1..changes.len()).flat_map(|size| changes.iter().copied().combinations(size)) {
        if budget.has_time().is_err() || undecided.len() == MAX_UNDECIDED {
            tried_all = false;
            break;
        }
        let mut plan = Plan {
            properties: properties.into(),
            witnesses: false,
            suspect: false,
            ..plan.clone()
        };
        set.iter().for_each(|(key, value)| _ = plan.switches.set(key, value));
        let refutes = |(scenario, actions): &Lesson<P>| {
            schedule::follow(&plan.protocol(*scenario), properties, actions).is_ok()
        };
        if lessons.iter().any(refutes) {
            continue;
        }
        let keys: Vec<_> = set.iter().map(|(key, _)| *key).collect();
        match refute_quickly(&plan)
            .map_or_else(|| check::counterexample_within(&plan, &budget), |found| Ok(Some(found)))
        {
            Ok(Some((scenario, schedule))) => lessons.push((scenario, schedule.actions)),
            Err(_) => undecided.push(keys),
            Ok(None) => {
                found = Some(keys);
                break;
            }
        }
    }
    let switches = found.unwrap_or_else(|| changes.iter().map(|(key, _)| *key).collect());
    undecided.retain(|set| set.len() < switches.len());
    let (properties, smallest) =
        (properties.iter().map(|p| p.name).collect(), tried_all && undecided.is_empty());
    (Repair { side, properties, switches, smallest, undecided }, lessons)
}

/// A search would finish each scenario that holds before it came to the one that does not.
fn refute_quickly<P: Protocol>(plan: &Plan<P>) -> Option<check::Located<P>> {
    let protocols = plan.protocols();
    (0..WALKS).find_map(|seed| {
        let scenario = seed % protocols.len();
        let (property, long) = simulate::walk(plan, &protocols[scenario], seed as u64).ok()?;
        Some((scenario, schedule::shrink(&protocols[scenario], plan.properties[property], long)))
    })
}
