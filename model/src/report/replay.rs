//! What a saved schedule does when it is run again.

use serde::Serialize;

use super::{MemberDesign, Trace, Violation};
use crate::check::replay::Replayed;
use crate::check::{SavedTrace, schedule};
use crate::define::Protocol;

/// The result of [`Model::replay`](crate::Model::replay). It says nothing of other schedules.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The model's name.
    pub model: &'static str,
    /// The design that it ran on, or `mixed` if there are `members`.
    pub design: &'static str,
    /// What each member ran, if any had a design of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberDesign>,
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
                violations.push(Violation::new(property, &plan, 0, &schedule));
            }
        }
        violations.sort_by_key(|violation| violation.property != saved.property());
        let trace = Trace::new(&plan, 0, &actions.into());
        let members = trace.detail.members.clone();
        Self { model: plan.model, design: plan.label(), members, skipped, violations, trace }
    }
}
