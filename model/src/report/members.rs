//! Who ran what in a mixed group, and whom a violation concerns.

use std::fmt;

use serde::Serialize;

use super::origin;
use crate::check::schedule::{self, Schedule};
use crate::check::{Plan, off_in};
use crate::define::{Property, Protocol};

/// What one member of a mixed group ran. It displays as a sentence without its full stop.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MemberDesign {
    /// The member, named as in a trace.
    pub member: &'static str,
    /// The name of its design.
    pub design: &'static str,
    /// What to call that design, now that it has these switches.
    #[serde(skip)]
    pub(crate) label: String,
    /// The safeguards that it had off.
    pub switches_off: Vec<&'static str>,
    /// Whether the query named it.
    #[serde(skip)]
    pub(crate) is_named: bool,
}

impl MemberDesign {
    /// Each of `names`, or none if they all run the plan's design.
    pub(super) fn of_group<P: Protocol>(plan: &Plan<P>, names: &[&'static str]) -> Vec<Self> {
        if !plan.members.iter().any(|own| names.contains(&own.member.name)) {
            return Vec::new();
        }
        let mut group = Vec::new();
        for &member in names {
            let own = plan.members.iter().find(|own| own.member.name == member);
            let design = own.map_or(plan.design, |own| own.design.name);
            let switches = own.map_or(&plan.switches, |own| &own.switches);
            group.push(Self {
                member,
                design,
                label: origin::label(plan.definition, design, switches),
                switches_off: off_in(switches),
                is_named: own.is_some(),
            });
        }
        group
    }
}

impl fmt::Display for MemberDesign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} runs {}", self.member, self.label)?;
        if !self.switches_off.is_empty() {
            write!(f, " (off: {})", self.switches_off.join(", "))?;
        }
        Ok(())
    }
}

/// The members that a schedule breaks `property` for. A loop concerns those who fall short of the goal
/// all the way round, or else everyone.
pub(super) fn concerned<P: Protocol>(
    protocol: &P,
    property: &Property<P>,
    schedule: &Schedule<P::Action>,
) -> Vec<&'static str> {
    let states = schedule::states(protocol, &schedule.actions);
    let mut names = protocol.members().to_vec();
    for at in schedule.repeats_from.unwrap_or(schedule.actions.len())..states.len() {
        let step = at.checked_sub(1).map(|before| (&states[before], schedule.actions[before]));
        let here = property.concern.members(protocol, step, &states[at]);
        names.retain(|&name| here.iter().any(|id| protocol.members()[id.index()] == name));
    }
    if names.is_empty() { protocol.members().into() } else { names }
}
