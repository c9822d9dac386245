//! What a saved schedule does when it is run again.

use serde::Serialize;

use super::{Trace, Violation};
use crate::check::replay::Replayed;
use crate::check::{SavedTrace, schedule};
use crate::define::Protocol;

/// The result of [`Model::replay`](crate::Model::replay). It says nothing of other schedules.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The model's name.
    pub model: &'static str,
    /// The design that it ran on.
    pub design: &'static str,
    /// The saved steps, counted from 1, that this design cannot take, and that were left out.
    pub skipped: Vec<usize>,
    /// Each property that the schedule breaks, the saved one first.
    pub violations: Vec<Violation>,
    /// The whole schedule, as this design takes it.
    #[serde(flatten)]
    pub trace: Trace,
}

impl Replay {
    pub(crate) fn new<P: Protocol>(replayed: Replayed<P>, saved: &SavedTrace) -> Self {
        let Replayed { plan, actions, skipped } = replayed;
        let protocol = plan.protocol(0);
        let mut violations = Vec::new();
        for &property in &plan.properties {
            if let Ok((_, schedule)) = schedule::follow(&protocol, &[property], &actions) {
                violations.push(Violation::new(property, Trace::new(&plan, 0, &schedule)));
            }
        }
        violations.sort_by_key(|violation| violation.property != saved.property());
        let trace = Trace::new(&plan, 0, &actions.into());
        Self { model: plan.model, design: plan.design, skipped, violations, trace }
    }
}
