//! What a saved schedule does when it is run again.

use serde::Serialize;

use super::{MemberDesign, Trace, Violation, Witness, verdict};
use crate::check::question::{Kind, Question};
use crate::check::replay::Replayed;
use crate::check::{Plan, SavedTrace, UsageError, schedule};
use crate::define::{Property, Protocol, Rule};

/// The result of [`Model::replay`](crate::Model::replay). It says nothing of other schedules.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The model's name.
    pub model: &'static str,
    /// The design that it ran on, or `mixed` if there are `members`.
    pub design: &'static str,
    /// What to call it once its switches are set.
    pub design_label: String,
    /// What each member ran, if any had a design of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberDesign>,
    /// The saved steps, counted from 1, that this design cannot take, and that were left out.
    pub skipped: Vec<usize>,
    /// Each property that the schedule breaks, the saved one first.
    pub violations: Vec<Violation>,
    /// If the schedule was saved as a witness, or as a run that was found: as much of it as still leads
    /// there.
    pub witnesses: Vec<Witness>,
    /// The whole schedule, as this design takes it.
    #[serde(flatten)]
    pub trace: Trace,
}

impl Replay {
    pub(crate) fn new<P: Protocol>(
        replayed: Replayed<P>,
        saved: &SavedTrace,
    ) -> Result<Self, UsageError> {
        let Replayed { plan, actions, skipped } = replayed;
        let protocol = plan.protocol(0);
        let mut violations = Vec::new();
        let mut witnesses = Vec::new();
        for &property in &plan.properties {
            if let Ok((_, schedule)) = schedule::follow(&protocol, &[property], &actions) {
                violations.push(Violation::new(property, &plan, 0, &schedule));
            }
            if property.name == saved.property() && matches!(property.rule, Rule::Possible) {
                witnesses.extend(witness_along(property, &plan, &actions));
            }
        }
        if let Some((kind, expression)) = saved.question() {
            let question = Question::new(kind, expression, &plan)?;
            let property = &question.property;
            if let Ok((_, run)) = schedule::follow(&protocol, &[property], &actions) {
                question.confirm(&protocol, &run)?;
                match kind {
                    Kind::Always => violations.push(Violation::new(property, &plan, 0, &run)),
                    Kind::Find => witnesses.push(Witness::new(property, &plan, 0, &run)),
                }
            }
        }
        verdict::sort_by_gravity(&mut violations, &plan);
        violations.sort_by_key(|violation| violation.property != saved.property());
        let trace = Trace::new(&plan, 0, &actions.into());
        Ok(Self {
            model: plan.definition.name,
            design: plan.group_design(),
            design_label: trace.detail.label.clone(),
            members: trace.detail.members.clone(),
            skipped,
            violations,
            witnesses,
            trace,
        })
    }
}

fn witness_along<P: Protocol>(
    property: &Property<P>,
    plan: &Plan<P>,
    actions: &[P::Action],
) -> Option<Witness> {
    let (_, is_reached) = property.witness?;
    let protocol = plan.protocol(0);
    let states = schedule::states(&protocol, actions);
    let steps = states.iter().position(|state| is_reached(&protocol, state))?;
    Some(Witness::new(property, plan, 0, &actions[..steps].to_vec().into()))
}
