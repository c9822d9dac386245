//! What a receiver does with a standalone proposal, and with a commit.

use std::collections::BTreeSet;

use super::collection::EMPTY;
use super::state::{self, Roles};
use super::{
    Changes, Client, ComponentId, Dictionary, Error, InboxId, Proposal, Proposed, Registry, Rules,
    floor, membership,
};

/// One epoch of a group, as a client that is not paused sees it.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a> {
    stored: &'a Dictionary,
    client: &'a Client,
    rules: Rules,
}

impl<'a> Group<'a> {
    /// Fails only if the client must pause (REG-19).
    pub fn open(stored: &'a Dictionary, client: &'a Client) -> Result<Self, Error> {
        let floor = stored.get(ComponentId::FLOOR);
        if let Some(Ok(floor)) = floor.map(floor::parse) {
            client.check_reaches(&floor)?;
        }
        let rules = client.hardened_floor.as_ref().map_or(Rules::Core, |at| Rules::at(floor, at));
        Ok(Self { stored, client, rules })
    }

    /// Whether to hold a standalone proposal (REG-18).
    pub fn admit(&self, Proposed { proposer, proposal }: Proposed) -> Result<(), Error> {
        let registry = self.stored_registry()?;
        let roles = self.roles()?;
        let stored = self.stored.get(proposal.component);
        registry.validate(proposal, stored, roles.of(proposer), self.rules)?;
        if self.rules == Rules::Hardened {
            // A proposal that no commit could carry is not held (REG-32). Adds and Removes arrive
            // separately, so the trial takes them for granted.
            let changes = Changes::from([(proposal.component, registry.apply(proposal, stored)?)]);
            self.check_result(&changes, |_| true, &roles)?;
        }
        Ok(())
    }

    /// The changes that a commit's proposals make, whoever sent them (REG-21).
    /// Those for one component must be in body order. Otherwise their order does not matter.
    pub fn apply<'p>(
        &self,
        proposals: impl IntoIterator<Item = Proposal<'p>>,
    ) -> Result<Changes, Error> {
        let mut proposals: Vec<_> = proposals.into_iter().collect();
        proposals.sort_by_key(|proposal| proposal.component);
        let registry = self.commit_registry(proposals.iter().copied())?;

        let mut changes = Changes::new();
        for proposal in proposals {
            let prior = self.stored.get_after(&changes, proposal.component);
            changes.insert(proposal.component, registry.apply(proposal, prior)?);
        }
        Ok(changes)
    }

    /// Whether to merge a staged commit (REG-22, REG-34).
    ///
    /// `body` holds its proposals in body order, `moved` the inboxes that its MLS Adds and Removes
    /// name, and `changes` what [`apply`](Self::apply) gave for it.
    pub fn validate(
        &self,
        body: &[Proposed],
        moved: &[InboxId],
        changes: &Changes,
    ) -> Result<(), Error> {
        if self.rules == Rules::Hardened {
            self.check_order(body)?;
        }
        let registry = self.commit_registry(body.iter().map(|p| p.proposal))?;
        let roles = self.roles()?;

        let mut sorted = body.to_vec();
        sorted.sort_by_key(|p| (p.proposal.component, p.proposal.payload.is_some()));
        // The floor follows this order, so it may differ from the one in `changes` (REG-25).
        let mut floor = self.stored.get(ComponentId::FLOOR);
        for Proposed { proposer, proposal } in sorted {
            let stored = self.stored.get(proposal.component);
            registry.validate(proposal, stored, roles.of(proposer), self.rules)?;
            if proposal.component == ComponentId::FLOOR {
                floor = proposal.payload;
            }
        }

        self.check_result(changes, |inbox| moved.contains(&inbox), &roles)?;
        floor.map_or(Ok(()), |floor| self.client.check_reaches(&floor::parse(floor)?))
    }

    /// The one registry of both stages (REG-26, REG-33). It depends only on the order of the
    /// registry's own proposals, which is the same in body order and in id order.
    fn commit_registry<'p>(
        &'p self,
        proposals: impl Iterator<Item = Proposal<'p>>,
    ) -> Result<Registry<'p>, Error> {
        let mut registry = self.stored_registry()?;
        if self.rules == Rules::Hardened {
            for proposal in proposals {
                registry.look_ahead(proposal);
            }
        }
        Ok(registry)
    }

    /// Refuses a write that precedes its component's registration in the commit's body (REG-34).
    fn check_order(&self, body: &[Proposed]) -> Result<(), Error> {
        let mut registry = self.stored_registry()?;
        let mut written = BTreeSet::new();
        for &Proposed { proposal, .. } in body {
            let registered = registry.look_ahead(proposal);
            Error::WriteBeforeRegister.unless(!registered.iter().any(|id| written.contains(id)))?;
            written.insert(proposal.component);
        }
        Ok(())
    }

    /// Checks what a commit leaves: a membership that follows its Adds and Removes (REG-24) and, under
    /// the hardened rules, a group that can still be read and governed (REG-31).
    fn check_result(
        &self,
        changes: &Changes,
        moves: impl Fn(InboxId) -> bool,
        roles: &Roles,
    ) -> Result<(), Error> {
        let before = self.stored.get(ComponentId::MEMBERSHIP);
        let after = self.stored.get_after(changes, ComponentId::MEMBERSHIP);
        membership::check_change(before, after, moves, roles)?;
        if self.rules == Rules::Hardened {
            // A DM never has a super admin, so only a commit that changes the list is held to this.
            if let Some(list) = changes.get(&ComponentId::SUPER_ADMINS) {
                Error::LastSuperAdmin.unless(list.as_ref().is_some_and(|list| list != EMPTY))?;
            }
            state::check_readable(|id| self.stored.get_after(changes, id))?;
        }
        Ok(())
    }

    fn stored_registry(&self) -> Result<Registry<'a>, Error> {
        Registry::decode(self.stored.get(ComponentId::REGISTRY).ok_or(Error::ProposalsNotEnabled)?)
    }

    /// The stored roles, if the stored state passes REG-23.
    fn roles(&self) -> Result<Roles<'a>, Error> {
        state::check_readable(|id| self.stored.get(id))?;
        Roles::read(self.stored)
    }
}
