//! Two designs side by side.

mod difference;
mod repair;

use serde::Serialize;

pub use self::difference::Difference;
pub use self::repair::Repair;
use crate::define::{Property, Protocol, Settings};
use crate::plan::Plan;
use crate::schedule::{self, Schedule};
use crate::{Query, Report, Trace, Verdict, Violation, check};

/// The result of [`Model::compare`](crate::Model::compare). Each pair is in the order of the queries.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The model's name.
    pub model: &'static str,
    /// Each switch that differs, with its two values.
    pub switches: Vec<SwitchValues>,
    /// The check of each design.
    pub reports: [Report; 2],
    /// The shortest schedule that breaks a property in one design alone.
    pub violation: Option<Violation>,
    /// The design that `violation` is of: 0 for the first, and 1 for the second.
    pub violated_in: Option<usize>,
    /// Where the designs first part ways: on that schedule, or else on the shortest one on which
    /// they do.
    pub difference: Option<Difference>,
    /// For each property that only one design keeps, the least that the other must take from it.
    /// Then the same for all the properties that it keeps.
    pub repairs: Vec<Repair>,
    /// Why some of this is missing or not certain, if so.
    pub cut_off: Option<&'static str>,
}

/// A switch in which two designs differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SwitchValues {
    /// The switch's name.
    pub key: &'static str,
    /// Its value in each design, as [`Query::set`] takes it.
    pub values: [String; 2],
}

/// One design's counterexample to a property that the other is not known to break.
struct Telling<'a, P: Protocol> {
    side: usize,
    property: &'a Property<P>,
    scenario: usize,
    schedule: &'a Schedule<P::Action>,
}

pub(crate) fn run<P: Protocol>(plans: [&Plan<P>; 2], query: &Query) -> Comparison {
    let budget = check::Budget::new(query);
    let settled = |plan| check::outcome(plan, &budget).settled(plan, &budget);
    let (first, second) = rayon::join(|| settled(plans[0]), || settled(plans[1]));
    let outcomes = [first, second];
    let reports = [0, 1].map(|side| outcomes[side].report(plans[side]));
    let verdict = |side: usize, property: &Property<P>| {
        let result = reports[side].properties.iter().find(|p| p.property == property.name);
        result.map(|result| result.verdict)
    };
    let pairs = plans[0].switches.list().into_iter().zip(plans[1].switches.list());
    let switches: Vec<_> = pairs
        .filter(|(a, b)| a != b)
        .map(|(a, b)| SwitchValues { key: a.key, values: [a.text(), b.text()] })
        .collect();

    let mut telling = Vec::new();
    for side in [0, 1] {
        for (index, &property) in plans[side].properties.iter().enumerate() {
            if let Some((scenario, schedule)) = outcomes[side].counterexample(index)
                && verdict(1 - side, property).is_some_and(|other| other != Verdict::Violated)
            {
                telling.push(Telling { side, property, scenario, schedule });
            }
        }
    }
    // An unfinished search of the other side may have missed the very same schedule.
    let spares_the_other = |found: &&Telling<P>| {
        let other = plans[1 - found.side].protocol(found.scenario);
        schedule::follow(&other, &[found.property], &found.schedule.actions).is_err()
    };
    let shortest =
        telling.iter().filter(spares_the_other).min_by_key(|found| found.schedule.actions.len());
    let violation = shortest.map(|&Telling { side, property, scenario, schedule }| {
        Violation::new(property, Trace::new(plans[side], scenario, schedule))
    });
    let difference = match shortest {
        Some(found) => Ok(difference::along(plans, found.scenario, &found.schedule.actions)),
        None if switches.is_empty() => Ok(None),
        None => difference::shortest(plans, &budget),
    };

    let mut repairs = Vec::new();
    for side in [0, 1] {
        let other_keeps = |p: &&Property<P>| verdict(1 - side, p) == Some(Verdict::Holds);
        let is_broken = |p: &&Property<P>| verdict(side, p) == Some(Verdict::Violated);
        let kept: Vec<_> = plans[side].properties.iter().copied().filter(other_keeps).collect();
        let broken: Vec<_> = kept.iter().copied().filter(is_broken).collect();
        let changes: Vec<_> =
            switches.iter().map(|switch| (switch.key, &*switch.values[1 - side])).collect();
        repairs.extend(repair::smallest((side, plans[side]), [&broken, &kept], &changes, &budget));
    }
    let undecided = reports.iter().find_map(|report| report.cut_off);
    Comparison {
        model: plans[0].model,
        switches,
        violation,
        violated_in: shortest.map(|found| found.side),
        cut_off: budget.has_time().err().or(undecided).or(difference.as_ref().err().copied()),
        difference: difference.unwrap_or_default(),
        repairs,
        reports,
    }
}
