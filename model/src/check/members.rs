//! The members that a query names: those with a design of their own, and the one that it asks about.

use std::cmp::Reverse;

use super::query::MemberQuery;
use super::{Plan, Query, UsageError, wider};
use crate::define::{Definition, Design, MemberId, Protocol, Scenario, Settings, in_words};

/// What reports and saved traces give as the design of a group in which a member has its own.
pub(crate) const MIXED: &str = "mixed";

/// A member of a model's group.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Member {
    pub(crate) id: MemberId,
    /// As traces spell it.
    pub(crate) name: &'static str,
}

/// A member, and the design that it runs in place of the plan's.
#[derive(Clone)]
pub(crate) struct OwnDesign<S> {
    pub(crate) member: Member,
    pub(crate) design: Design,
    pub(crate) switches: S,
}

impl Member {
    pub(crate) fn is_in(self, protocol: &impl Protocol) -> bool {
        self.id.index() < protocol.members().len()
    }
}

impl<P: Protocol> Definition<P> {
    /// The members of the largest group among the model's own scenarios and these.
    pub(crate) fn roster(&self, further: &[Scenario<P::Bounds>]) -> &'static [&'static str] {
        let own = wider::named(self);
        let groups = own.iter().chain(further).map(|scenario| self.members_in(scenario));
        groups.max_by_key(|names| names.len()).unwrap_or_default()
    }

    /// The model as `query` asks about it. If that is about one member, only a violation that concerns
    /// this member breaks a property.
    pub(crate) fn as_asked(&self, query: &Query) -> Result<Self, UsageError> {
        let mut definition = self.clone();
        if let Some(name) = &query.concerning {
            let plan = self.plan_as_given(wider::named(self), query)?;
            let member = self.member_named(name, &plan)?;
            for property in &mut definition.properties {
                *property = property.concerning(member.id);
            }
        }
        Ok(definition)
    }

    /// Adds the members that `query` names to a plan whose bounds are settled.
    pub(super) fn add_members(&self, plan: &mut Plan<P>, query: &Query) -> Result<(), UsageError> {
        if let Some(name) = &query.concerning {
            let member = self.member_named(name, plan)?;
            // Nothing concerns a member in a scenario that lacks it.
            plan.scenarios.retain(|scenario| self.has(scenario, member));
            plan.concerning = Some(member);
        }
        for asked in &query.members {
            let own = self.own_design(asked, plan)?;
            if plan.members.iter().any(|earlier| earlier.member == own.member) {
                return Err(UsageError::MemberTwice(own.member.name));
            }
            let having = self.scenarios_with(own.member, &plan.scenarios);
            if having.len() < plan.scenarios.len() {
                plan.notes.push(format!("{} is only in {}.", own.member.name, in_words(having)));
            }
            plan.suspect |= own.design.breaks.is_some();
            plan.members.push(own);
        }
        plan.members.sort_by_key(|own| own.member.id);

        // The Explorer shows the first scenario, and a search that is cut off has tried it.
        plan.scenarios.sort_by_key(|scenario| {
            let present = plan.members.iter().filter(|own| self.has(scenario, own.member));
            let is_likely = present.clone().any(|own| own.design.is_shown_in(scenario.name));
            Reverse((present.count(), is_likely))
        });
        Ok(())
    }

    fn own_design(
        &self,
        asked: &MemberQuery,
        plan: &Plan<P>,
    ) -> Result<OwnDesign<P::Switches>, UsageError> {
        let member = self.member_named(&asked.name, plan)?;
        let design = *self.design_named(&asked.design)?;
        let mut switches = self.try_switches(&design)?;
        if let Some(saved) = &asked.saved_switches {
            // A safeguard that the file does not name came later.
            for switch in &self.added_safeguards {
                switches.set(switch, "off");
            }
            for (key, value) in saved {
                super::plan::set_switch(&mut switches, key, value)?;
            }
        }
        Ok(OwnDesign { member, design, switches })
    }

    /// The member of this name, in any letter case, which one of the plan's scenarios must have.
    fn member_named(&self, name: &str, plan: &Plan<P>) -> Result<Member, UsageError> {
        let roster = self.roster(&plan.scenarios);
        if roster.is_empty() {
            return Err(UsageError::NoMembers(self.name));
        }
        let wanted = name.to_lowercase();
        let Some(index) = roster.iter().position(|known| known.to_lowercase() == wanted) else {
            let name = name.escape_debug().collect();
            return Err(UsageError::Unknown { what: "member", name, valid: roster.into() });
        };
        let member = Member { id: MemberId(index as u8), name: roster[index] };
        if self.scenarios_with(member, &plan.scenarios).is_empty() {
            let scenarios = self.scenarios_with(member, &wider::named(self));
            return Err(UsageError::AbsentMember { name: member.name, scenarios });
        }
        Ok(member)
    }

    fn scenarios_with(&self, member: Member, among: &[Scenario<P::Bounds>]) -> Vec<&'static str> {
        let having = among.iter().filter(|scenario| self.has(scenario, member));
        having.map(|scenario| scenario.name).collect()
    }

    fn has(&self, scenario: &Scenario<P::Bounds>, member: Member) -> bool {
        member.id.index() < self.members_in(scenario).len()
    }

    fn members_in(&self, scenario: &Scenario<P::Bounds>) -> &'static [&'static str] {
        P::new(scenario.bounds.clone(), self.safeguards.clone()).members()
    }
}

impl<P: Protocol> Plan<'_, P> {
    pub(crate) fn is_mixed(&self) -> bool {
        !self.members.is_empty()
    }

    /// What JSON gives as the design of the whole group.
    pub(crate) fn group_design(&self) -> &'static str {
        if self.is_mixed() { MIXED } else { self.design }
    }

    /// Whether both give the same members the same switches of their own.
    pub(crate) fn has_members_of(&self, other: &Self) -> bool {
        self.members.len() == other.members.len()
            && self.members.iter().zip(&other.members).all(|(one, other)| {
                one.member == other.member && one.switches.list() == other.switches.list()
            })
    }
}
