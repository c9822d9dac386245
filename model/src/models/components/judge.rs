//! What an implementation does: arrival, the stages of a commit, and the sender's choice of route.

use super::{
    Change, Client, Dictionary, Entries, MemberId, Policy, Proposal, Refusal, Registry, Role,
    Route, SENDER, Switches, Verdict, mistakes,
};

impl Registry {
    /// Whether a standalone proposal is held. It is validated alone, so arrival never sees an entry
    /// that another proposal inserts (REG-18).
    pub fn arrive(
        &self,
        member: MemberId,
        client: Client,
        stored: Dictionary,
        proposal: Proposal,
    ) -> Verdict {
        let judge = Judge { switches: self.switches.of(member), client, stored };
        if judge.must_pause(stored) {
            return Err(Refusal::StoredFloorTooHigh);
        }
        judge.validate(&[proposal])?;
        if judge.is_hardened() {
            // A trial run, so that only what can be committed is held (REG-32).
            judge.apply(&[proposal])?;
        }
        Ok(())
    }

    /// The stages of a commit, for a member that has `held` what it references. It returns the new
    /// dictionary, and a failure at any stage discards the whole commit.
    pub fn commit(
        &self,
        member: MemberId,
        client: Client,
        stored: Dictionary,
        batch: &[Proposal],
        held: bool,
    ) -> Result<Dictionary, Refusal> {
        let judge = Judge { switches: self.switches.of(member), client, stored };
        if judge.must_pause(stored) {
            return Err(Refusal::StoredFloorTooHigh);
        }
        if !held {
            return Err(Refusal::MissingProposal);
        }
        let next = judge.apply(batch)?;
        judge.check_order(batch)?;
        judge.validate(batch)?;
        // This comes last, so that only a commit that is otherwise valid pauses anyone (REG-25).
        if judge.must_pause(next) {
            return Err(Refusal::NewFloorTooHigh);
        }
        Ok(next)
    }

    /// The freest route that a careful sender may take. It builds no commit that it would not
    /// accept itself (REG-36).
    pub fn plan(&self, stored: Dictionary, batch: &[Proposal]) -> Result<Route, Refusal> {
        self.commit(SENDER, Client::New, stored, batch, true)?;
        if self.switches.of(SENDER).references_refused_proposals() {
            // Mistake: the sender does not ask what arrival would say.
            return Ok(Route::Separately);
        }
        // The sender holds all its own proposals. A reference to one that arrival refuses would
        // fail for the receivers alone, and fork the group (REG-35).
        if batch.iter().any(|&proposal| self.arrive(SENDER, Client::New, stored, proposal).is_err())
        {
            return Ok(Route::ByValue);
        }
        Ok(Route::Separately)
    }
}

/// One member's client, with the dictionary that it has before the commit.
pub(super) struct Judge<'a> {
    pub(super) switches: &'a Switches,
    pub(super) client: Client,
    pub(super) stored: Dictionary,
}

/// The stages.
impl Judge<'_> {
    /// A client below the floor may not know the group's rules. It pauses, because a verdict by
    /// other rules would fork the group (REG-19).
    fn must_pause(&self, dictionary: Dictionary) -> bool {
        if self.switches.reads_past_floor() {
            // Mistake: it judges by the rules that it knows.
            return false;
        }
        self.client == Client::Old && dictionary.raised
    }

    /// The apply stage. Each proposal changes what the one before it left, and a write needs an
    /// entry to give X its type (REG-17, REG-21).
    fn apply(&self, batch: &[Proposal]) -> Result<Dictionary, Refusal> {
        let mut next = self.stored;
        for proposal in batch {
            match proposal.change {
                Change::Register(_) if next.entry.is_some() => return Err(Refusal::KeyExists),
                Change::Register(policy) => {
                    next.migrated = true;
                    next.entry = Some(policy);
                }
                Change::Unregister if next.entry.is_none() => return Err(Refusal::KeyNotFound),
                Change::Unregister if self.switches.drops_value_with_entry() => {
                    // Mistake: it clears away the value, which no proposal removes.
                    next.entry = None;
                    next.written = false;
                }
                Change::Unregister => next.entry = None,
                Change::RemoveRegistry => {
                    next.migrated = false;
                    next.entry = None;
                }
                Change::RaiseFloor => next.raised = true,
                Change::Write => next.written = true,
            }
        }
        if writes(batch).next().is_some() && self.entry_on_applying(batch).is_none() {
            return Err(Refusal::UnknownComponent);
        }
        Ok(next)
    }

    /// The order stage. A write that relies on a new entry must follow it in body order (REG-34).
    fn check_order(&self, batch: &[Proposal]) -> Result<(), Refusal> {
        if writes(batch).any(|place| self.entry(&batch[..place]).is_none()) {
            return Err(Refusal::WriteBeforeRegister);
        }
        Ok(())
    }

    /// The validate stage. Every proposal must be its proposer's to make, whoever commits it
    /// (REG-22).
    fn validate(&self, batch: &[Proposal]) -> Result<(), Refusal> {
        for proposal in batch {
            let mut role = proposal.role;
            if self.switches.judges_the_committer() {
                // Mistake: every proposal borrows the rank of Alice, who commits.
                role = Role::SuperAdmin;
            }
            if !self.permits(role, proposal.change, batch) {
                return Err(Refusal::InsufficientPermissions);
            }
        }
        Ok(())
    }

    /// Whether `role` may make this change as a part of `batch` (REG-14).
    fn permits(&self, role: Role, change: Change, batch: &[Proposal]) -> bool {
        if self.switches.overlooks_registry_removal() && change == Change::RemoveRegistry {
            // Mistake: a registration hides the Remove.
            return mistakes::may_remove_registry(role, batch);
        }
        match change {
            Change::Write => {
                self.entry_on_validating(batch).is_some_and(|entry| entry.allows(role))
            }
            Change::Register(_) | Change::Unregister | Change::RaiseFloor => {
                role == Role::SuperAdmin
            }
            // Nobody may, because the registry is what marks a group as migrated (REG-16).
            Change::RemoveRegistry => false,
        }
    }
}

/// Which entry for X counts.
impl Judge<'_> {
    /// Whether the hardened rules apply. The stored floor is their gate: once it is raised, every
    /// client that lacks them has paused (REG-28).
    fn is_hardened(&self) -> bool {
        let knows_rules = self.switches.adopts_hardened_rules() && self.client == Client::New;
        if self.switches.skips_gate() {
            // Mistake: it uses them while old clients still judge without them.
            return knows_rules;
        }
        knows_rules && self.stored.raised
    }

    /// The entry for a stage that has passed `proposals`. It is the stored one, since an entry
    /// takes no effect in its own commit (REG-26). Only if there is none do the hardened rules look
    /// ahead, to the first that is inserted (REG-33).
    fn entry(&self, proposals: &[Proposal]) -> Option<Policy> {
        if self.stored.entry.is_some() || !self.is_hardened() {
            return self.stored.entry;
        }
        proposals.iter().find_map(|proposal| match proposal.change {
            Change::Register(policy) => Some(policy),
            _ => None,
        })
    }

    /// The entry that the apply stage uses. The stage goes by ascending id, so it passes every
    /// registration before any write, wherever the body puts them (REG-21).
    fn entry_on_applying(&self, batch: &[Proposal]) -> Option<Policy> {
        if self.switches.applies_in_body_order() {
            // Mistake: at the first write, it misses a later registration that validation sees.
            let first_write = writes(batch).next().unwrap_or(batch.len());
            return self.entry(&batch[..first_write]);
        }
        self.entry(batch)
    }

    /// The entry that the validate stage uses. It goes by ascending id too (REG-22).
    fn entry_on_validating(&self, batch: &[Proposal]) -> Option<Policy> {
        if self.switches.validates_by_new_registry() {
            // Mistake: it reads the staged dictionary, so a revocation does not wait.
            return self.apply(batch).unwrap_or(self.stored).entry;
        }
        self.entry(batch)
    }

    /// The entries of both stages, whether or not the commit gets as far as them.
    pub(super) fn entries(&self, batch: &[Proposal]) -> Entries {
        Entries {
            on_applying: self.entry_on_applying(batch),
            on_validating: self.entry_on_validating(batch),
        }
    }

    /// Whether `batch` writes X under an entry that it inserts itself.
    pub(super) fn looks_ahead(&self, batch: &[Proposal]) -> bool {
        writes(batch).next().is_some() && self.entry(batch) != self.stored.entry
    }
}

/// The places of the writes in `batch`.
fn writes(batch: &[Proposal]) -> impl Iterator<Item = usize> {
    (0..batch.len()).filter(|&place| batch[place].change == Change::Write)
}
