//! What an implementation does: arrival, the stages of a commit, and the sender's choice of route.

use super::{Change, Client, Dictionary, Policy, Proposal, Refusal, Registry, Role, Route};

impl Registry {
    /// REG-28.
    fn is_hardened(&self, client: Client, stored: Dictionary) -> bool {
        !self.switches.no_lookahead
            && client == Client::New
            && (stored.raised || !self.switches.gated)
    }

    /// REG-19 and REG-25.
    fn must_pause(&self, client: Client, dictionary: Dictionary) -> bool {
        client == Client::Old && dictionary.raised && self.switches.pause_below_floor
    }

    /// The entry by which a write is judged, if `seen` are the proposals that the stage has passed
    /// (REG-26, REG-33).
    fn entry(&self, client: Client, stored: Dictionary, seen: &[Proposal]) -> Option<Policy> {
        let inserted = seen.iter().find_map(|proposal| match proposal.change {
            Change::Register(policy) => Some(policy),
            _ => None,
        });
        stored.entry.or(inserted.filter(|_| self.is_hardened(client, stored)))
    }

    /// The entry that the apply stage uses for the write at `place`. In id order, the registry
    /// comes before X wherever the body puts it.
    fn entry_on_applying(
        &self,
        client: Client,
        stored: Dictionary,
        batch: &[Proposal],
        place: usize,
    ) -> Option<Policy> {
        self.entry(client, stored, if self.switches.one_order { batch } else { &batch[..place] })
    }

    pub(super) fn needs_lookahead(
        &self,
        client: Client,
        stored: Dictionary,
        batch: &[Proposal],
    ) -> bool {
        writes(batch).next().is_some() && self.entry(client, stored, batch) != stored.entry
    }

    /// Whether apply and validate would judge some write by different entries.
    pub(super) fn stages_differ(
        &self,
        client: Client,
        stored: Dictionary,
        batch: &[Proposal],
    ) -> bool {
        writes(batch).any(|place| {
            self.entry_on_applying(client, stored, batch, place)
                != self.entry(client, stored, batch)
        })
    }

    /// REG-17 and REG-21.
    fn apply(
        &self,
        client: Client,
        stored: Dictionary,
        batch: &[Proposal],
    ) -> Result<Dictionary, Refusal> {
        let mut next = stored;
        for proposal in batch {
            match proposal.change {
                Change::Register(_) if next.entry.is_some() => return Err(Refusal::KeyExists),
                Change::Register(policy) => (next.migrated, next.entry) = (true, Some(policy)),
                Change::Unregister => _ = next.entry.take().ok_or(Refusal::KeyNotFound)?,
                Change::RemoveRegistry => (next.migrated, next.entry) = (false, None),
                Change::RaiseFloor => next.raised = true,
                Change::Write => next.written = true,
            }
        }
        let typed = writes(batch)
            .all(|place| self.entry_on_applying(client, stored, batch, place).is_some());
        if typed { Ok(next) } else { Err(Refusal::UnknownComponent) }
    }

    /// REG-14, REG-16 and REG-22.
    fn validate(&self, client: Client, stored: Dictionary, batch: &[Proposal]) -> bool {
        let entry = self.entry(client, stored, batch);
        // Validation walks Removes first, so to it a later registration brings the registry back.
        let seems_to_stay =
            batch.iter().any(|proposal| matches!(proposal.change, Change::Register(_)));
        batch.iter().all(|&Proposal { change, role }| {
            let role = if self.switches.judge_the_proposer { role } else { Role::SuperAdmin };
            match change {
                Change::Write => entry.is_some_and(|policy| policy.allows(role)),
                Change::RemoveRegistry if self.switches.registry_stays || !seems_to_stay => false,
                _ => role == Role::SuperAdmin,
            }
        })
    }

    /// Whether a standalone proposal is held (REG-18, REG-32).
    pub fn arrive(
        &self,
        client: Client,
        stored: Dictionary,
        proposal: Proposal,
    ) -> Result<(), Refusal> {
        refuse_if(self.must_pause(client, stored), Refusal::StoredFloorTooHigh)?;
        refuse_if(!self.validate(client, stored, &[proposal]), Refusal::InsufficientPermissions)?;
        if self.is_hardened(client, stored) {
            self.apply(client, stored, &[proposal])?;
        }
        Ok(())
    }

    /// The stages of a commit, for a member that has `held` what it references.
    pub fn commit(
        &self,
        client: Client,
        stored: Dictionary,
        batch: &[Proposal],
        held: bool,
    ) -> Result<Dictionary, Refusal> {
        refuse_if(self.must_pause(client, stored), Refusal::StoredFloorTooHigh)?;
        refuse_if(!held, Refusal::MissingProposal)?;
        let next = self.apply(client, stored, batch)?;
        let early =
            writes(batch).any(|place| self.entry(client, stored, &batch[..place]).is_none());
        refuse_if(early, Refusal::WriteBeforeRegister)?;
        refuse_if(!self.validate(client, stored, batch), Refusal::InsufficientPermissions)?;
        refuse_if(self.must_pause(client, next), Refusal::NewFloorTooHigh)?;
        Ok(next)
    }

    /// The freest route that a careful sender may take, if it builds the commit (REG-35, REG-36).
    pub fn plan(&self, stored: Dictionary, batch: &[Proposal]) -> Result<Route, Refusal> {
        self.commit(Client::New, stored, batch, true)?;
        let all_held =
            batch.iter().all(|&proposal| self.arrive(Client::New, stored, proposal).is_ok());
        Ok(if all_held || !self.switches.by_value_only {
            Route::Separately
        } else {
            Route::ByValue
        })
    }
}

fn refuse_if(refused: bool, refusal: Refusal) -> Result<(), Refusal> {
    if refused { Err(refusal) } else { Ok(()) }
}

/// The places of the writes in `batch`.
fn writes(batch: &[Proposal]) -> impl Iterator<Item = usize> {
    (0..batch.len()).filter(|&place| batch[place].change == Change::Write)
}
