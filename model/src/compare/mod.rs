//! Two designs side by side.

mod difference;
mod repair;

use serde::Serialize;

pub use self::difference::Difference;
pub use self::repair::Repair;
use crate::plan::Plan;
use crate::protocol::Protocol;
use crate::settings::Settings;
use crate::{Query, Report, Verdict, Violation, check};

/// The result of [`Model::compare`](crate::Model::compare). Each pair is in the order of the queries.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The model's name.
    pub model: &'static str,
    /// Each switch that differs, with its two values.
    pub switches: Vec<(&'static str, [String; 2])>,
    /// The check of each design.
    pub reports: [Report; 2],
    /// The shortest schedule that breaks a property in one design alone, and which one that is.
    pub violation: Option<(usize, Violation)>,
    /// Where the designs first part ways: on that schedule, or else on the shortest one on which
    /// they do.
    pub difference: Option<Difference>,
    /// For each property that only one design keeps, the least that the other must take from it.
    /// Then the same for all the properties that it keeps.
    pub repairs: Vec<Repair>,
    /// Why some of this is missing or not certain, if so.
    pub cut_off: Option<&'static str>,
}

pub(crate) fn run<P: Protocol>(plans: [&Plan<P>; 2], query: &Query) -> Comparison {
    let budget = check::Budget::new(query);
    let settled = |plan| check::outcome(plan, &budget).settled(plan, &budget);
    let (first, second) = rayon::join(|| settled(plans[0]), || settled(plans[1]));
    let outcomes = [first, second];
    let reports = [0, 1].map(|side| outcomes[side].report(plans[side]));
    let pairs = plans[0].switches.list().into_iter().zip(plans[1].switches.list());
    let switches: Vec<_> =
        pairs.filter(|(a, b)| a != b).map(|(a, b)| (a.key, [a.text(), b.text()])).collect();

    // Each side's counterexamples to the properties that the other side is not known to break.
    let mut telling = Vec::new();
    for side in [0, 1] {
        for (index, property) in plans[side].properties.iter().enumerate() {
            let other = reports[1 - side].properties.iter().find(|p| p.property == property.name);
            let other = other.map(|result| result.verdict).filter(|&v| v != Verdict::Violated);
            let found = outcomes[side].counterexample(index).zip(other);
            telling.extend(found.map(|(found, verdict)| (side, *property, found, verdict)));
        }
    }
    telling.sort_by_key(|(_, _, (_, schedule), _)| schedule.actions.len());
    // An unfinished search of the other side may have missed the very same schedule.
    let shortest = telling.iter().find(|(side, property, (scenario, schedule), _)| {
        let other = plans[1 - side].protocol(*scenario);
        crate::schedule::follow(&other, &[property], &schedule.actions).is_err()
    });
    let violation = shortest.map(|&(side, property, (scenario, schedule), _)| {
        (side, Violation::new(property, crate::Trace::new(plans[side], scenario, schedule)))
    });
    let difference = match shortest {
        Some((_, _, (scenario, schedule), _)) => {
            Ok(difference::along(plans, *scenario, &schedule.actions))
        }
        None if switches.is_empty() => Ok(None),
        None => difference::shortest(plans, &budget),
    };

    let mut repairs = Vec::new();
    for side in [0, 1] {
        let kept = telling.iter().filter(|t| t.0 == side && t.3 == Verdict::Holds);
        let mut broken: Vec<_> = kept.map(|t| t.1).collect();
        broken.sort_by_key(|p| plans[side].properties.iter().position(|q| q.name == p.name));
        let holds = |name| {
            reports[1 - side]
                .properties
                .iter()
                .any(|p| (p.property, p.verdict) == (name, Verdict::Holds))
        };
        let kept: Vec<_> =
            plans[side].properties.iter().copied().filter(|p| holds(p.name)).collect();
        let changes: Vec<_> =
            switches.iter().map(|(key, values)| (*key, &*values[1 - side])).collect();
        repairs.extend(repair::smallest((side, plans[side]), [&broken, &kept], &changes, &budget));
    }
    let undecided = reports.iter().find_map(|report| report.cut_off);
    Comparison {
        model: plans[0].model,
        switches,
        violation,
        cut_off: budget.has_time().err().or(undecided).or(difference.as_ref().err().copied()),
        difference: difference.unwrap_or_default(),
        repairs,
        reports,
    }
}
