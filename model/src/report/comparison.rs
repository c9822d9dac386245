//! Two designs side by side.

use serde::Serialize;

use super::{Report, Trace, Violation};
use crate::check::Plan;
use crate::check::compare::{Contrast, OneSided, Parting, Repair, SwitchValues};
use crate::define::Protocol;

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

/// A schedule that both designs take alike, and a next step that they do not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The steps that they share.
    #[serde(flatten)]
    pub shared: Trace,
    /// What each does next. `None` if it cannot take that step.
    pub then: [Option<String>; 2],
}

impl Comparison {
    pub(crate) fn new<P: Protocol>(plans: [&Plan<P>; 2], contrast: Contrast<P>) -> Self {
        let Contrast { outcomes, switches, violation, parting, repairs, in_time } = contrast;
        let reports = [0, 1].map(|side| Report::of_search(plans[side], &outcomes[side]));
        let undecided = reports.iter().find_map(|report| report.cut_off);
        Self {
            model: plans[0].definition.name,
            switches,
            violated_in: violation.as_ref().map(|violation| violation.side),
            violation: violation.map(|OneSided { side, property, found: (scenario, schedule) }| {
                Violation::new(property, plans[side], scenario, &schedule)
            }),
            cut_off: in_time.err().or(undecided).or(parting.as_ref().err().copied()),
            difference: parting.unwrap_or_default().map(|Parting { scenario, shared, then }| {
                Difference { shared: Trace::new(plans[0], scenario, &shared.into()), then }
            }),
            repairs,
            reports,
        }
    }
}
