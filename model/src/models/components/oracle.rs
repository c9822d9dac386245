//! What spec/components.md says of a commit, for the properties to hold a member to.
//!
//! It shares no rule with the transitions, so that a fault in one cannot hide in the other. Nor
//! does it know whether a design has adopted the hardened rules. Where their gate is open, it
//! allows what either set of rules gives.

use super::{Change, Client, Dictionary, Policy, Proposal, Refusal, Role, Route, State, Verdict};

/// A set of rules that a client may go by.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    Core,
    Hardened,
}

/// A commit as one member meets it.
#[derive(Clone, Copy)]
pub(super) struct Commit<'a> {
    client: Client,
    stored: Dictionary,
    body: &'a [Proposal],
    /// Whether the member has every proposal of the body.
    is_held: bool,
}

/// Whether a verdict is to pause, which neither accepts nor rejects.
pub(super) fn is_pause(verdict: Verdict) -> bool {
    matches!(verdict, Err(Refusal::StoredFloorTooHigh | Refusal::NewFloorTooHigh))
}

impl<'a> Commit<'a> {
    /// The batch of `state`, as it stands before the member whose turn it is.
    pub(super) fn of(state: &'a State) -> Self {
        let member = &state.members[usize::from(state.turn)];
        let is_held = match (state.route, member.arrival) {
            (None | Some(Route::ByValue | Route::Unchecked), _) => true,
            (_, Some(arrival)) => arrival.is_ok(),
            // Only the sender holds proposals that have not arrived.
            (_, None) => state.turn == 0,
        };
        Self { client: member.client, stored: member.dictionary, body: &state.batch, is_held }
    }

    /// Whether the member may have the hardened rules, and their gate is open (REG-28).
    pub(super) fn may_be_hardened(self) -> bool {
        self.client == Client::New && self.stored.raised
    }

    /// Whether `claim` is true under some rules that the member may go by.
    pub(super) fn under_some_rules(self, claim: impl Fn(Rules) -> bool) -> bool {
        claim(Rules::Core) || (self.may_be_hardened() && claim(Rules::Hardened))
    }

    /// Whether no rules refuse it. The hardened ones accept all that the core ones do.
    pub(super) fn is_valid(self) -> bool {
        self.allows_verdict(Rules::Core, Ok(()))
    }

    /// Whether `rules` let the member accept it, or reject it for this cause.
    pub(super) fn allows_verdict(self, rules: Rules, verdict: Verdict) -> bool {
        if self.is_held {
            return verdict.err() == self.first_defect(rules);
        }
        // The specification leaves open whether the stage `reference` or `apply` speaks first.
        verdict.is_err_and(|cause| {
            cause == Refusal::MissingProposal || Some(cause) == self.defect_on_applying(rules)
        })
    }

    /// Whether `rules` let the member hold all its proposals, or refuse one for this cause.
    pub(super) fn allows_arrival(self, rules: Rules, arrival: Verdict) -> bool {
        let alone = self.body.chunks(1).map(|body| Self { body, ..self });
        let mut defects = alone.filter_map(|proposal| proposal.defect_on_arrival(rules));
        match arrival {
            Ok(()) => defects.next().is_none(),
            Err(cause) => defects.any(|defect| defect == cause),
        }
    }

    /// Whether the stored floor exceeds the member's version (REG-19).
    pub(super) fn is_below_stored_floor(self) -> bool {
        self.client == Client::Old && self.stored.raised
    }

    /// The pause that it must cause, if any (REG-19, REG-25).
    pub(super) fn pause(self) -> Option<Refusal> {
        if self.is_below_stored_floor() {
            Some(Refusal::StoredFloorTooHigh)
        } else if self.client == Client::Old && self.has(Change::RaiseFloor) && self.is_valid() {
            Some(Refusal::NewFloorTooHigh)
        } else {
            None
        }
    }

    /// The dictionary that it leaves if it is accepted (REG-17, REG-21).
    pub(super) fn effect(self) -> Dictionary {
        let mut last_first = self.changes().rev();
        let has_registry = last_first.find_map(|change| match change {
            Change::Register(_) => Some(true),
            Change::RemoveRegistry => Some(false),
            _ => None,
        });
        Dictionary {
            migrated: has_registry.unwrap_or(self.stored.migrated),
            entry: self.entry_left_by(self.body.len()),
            written: self.stored.written || self.has(Change::Write),
            raised: self.stored.raised || self.has(Change::RaiseFloor),
        }
    }

    /// The entry that governs its writes (REG-26, REG-33).
    pub(super) fn entry(self, rules: Rules) -> Option<Policy> {
        match rules {
            Rules::Core => self.stored.entry,
            Rules::Hardened => self.stored.entry.or(self.changes().find_map(registered)),
        }
    }

    /// Whether each proposal is its proposer's to make (REG-12, REG-16).
    pub(super) fn is_permitted(self, rules: Rules) -> bool {
        self.body.iter().all(|proposal| match (proposal.change, proposal.role) {
            (Change::RemoveRegistry, _) => false,
            (Change::Write, Role::SuperAdmin) => self.entry(rules).is_some(),
            (Change::Write, Role::Member) => self.entry(rules) == Some(Policy::Anyone),
            (_, role) => role == Role::SuperAdmin,
        })
    }

    /// Whether one of its proposals makes this change.
    pub(super) fn has(self, change: Change) -> bool {
        self.changes().any(|other| other == change)
    }

    /// The error of the first stage that it fails: `apply`, `order` or `validate`.
    fn first_defect(self, rules: Rules) -> Option<Refusal> {
        if let Some(defect) = self.defect_on_applying(rules) {
            Some(defect)
        } else if self.writes_before_registering() {
            Some(Refusal::WriteBeforeRegister)
        } else if !self.is_permitted(rules) {
            Some(Refusal::InsufficientPermissions)
        } else {
            None
        }
    }

    /// The registry has the lower id, so its errors come before those of X (REG-3, REG-6, REG-21).
    fn defect_on_applying(self, rules: Rules) -> Option<Refusal> {
        for (place, change) in self.changes().enumerate() {
            match (change, self.entry_left_by(place)) {
                (Change::Register(_), Some(_)) => return Some(Refusal::KeyExists),
                (Change::Unregister, None) => return Some(Refusal::KeyNotFound),
                _ => {}
            }
        }
        if self.has(Change::Write) && self.entry(rules).is_none() {
            return Some(Refusal::UnknownComponent);
        }
        None
    }

    /// Why a body of one proposal is not held (REG-18, REG-32). Arrival never looks ahead.
    fn defect_on_arrival(self, rules: Rules) -> Option<Refusal> {
        if !self.is_permitted(Rules::Core) {
            return Some(Refusal::InsufficientPermissions);
        }
        match rules {
            Rules::Core => None,
            Rules::Hardened => self.defect_on_applying(rules),
        }
    }

    /// Whether X has no stored entry, and a write precedes every registration (REG-34).
    fn writes_before_registering(self) -> bool {
        let mut earlier = self.changes().take_while(|&change| registered(change).is_none());
        self.stored.entry.is_none() && earlier.any(|change| change == Change::Write)
    }

    /// The entry after the first `count` proposals. The last that concerns the registry decides.
    fn entry_left_by(self, count: usize) -> Option<Policy> {
        let mut last_first = self.changes().take(count).rev();
        match last_first.find(|change| !matches!(change, Change::Write | Change::RaiseFloor)) {
            Some(change) => registered(change),
            None => self.stored.entry,
        }
    }

    fn changes(self) -> impl DoubleEndedIterator<Item = Change> + ExactSizeIterator {
        self.body.iter().map(|proposal| proposal.change)
    }
}

/// The entry that a change inserts, if it inserts one.
fn registered(change: Change) -> Option<Policy> {
    match change {
        Change::Register(policy) => Some(policy),
        _ => None,
    }
}
