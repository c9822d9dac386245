//! What the log means: the view of a reader who has every key and makes no mistake.
//!
//! Properties hold the members to it. It shares no transition with them and reads no switch, so a
//! mistake in a member cannot hide itself here.

use super::{IntentId, MemberId, Membership, Position, Request, State};
use crate::define::{List, Set};
use crate::models::intents::{Change, Kind};

/// The group as the log leaves it.
pub(super) struct History {
    /// The commits that won their epochs.
    pub(super) commits: Set<Position>,
    /// The messages that took effect.
    pub(super) messages: Set<Position>,
    /// The intents of both.
    pub(super) effective: Set<IntentId>,
    /// Who has a leaf.
    pub(super) members: Set<MemberId>,
    /// Every stay, in the order in which they began.
    pub(super) stays: List<Stay, 12>,
}

/// The time for which a member has one leaf.
#[derive(Clone, Copy, Default)]
pub(super) struct Stay {
    pub(super) member: MemberId,
    /// The commit that added it, or 0 for a founder.
    pub(super) anchor: Position,
    /// The commit that removed it.
    pub(super) removal: Option<Position>,
    /// The first of its own winning commits that its restored file has no record of.
    pub(super) fork: Option<Position>,
}

impl Stay {
    /// Whether an Add began it.
    pub(super) fn was_added(self) -> bool {
        self.anchor != Position::default()
    }

    /// The last position that its member can read in it, once there is one.
    pub(super) fn end(self) -> Option<Position> {
        self.fork.or(self.removal)
    }
}

impl History {
    /// Reads the whole log.
    pub(super) fn of(model: &Membership, state: &State) -> Self {
        let founders = model.founders();
        let mut history = Self {
            commits: Set::default(),
            messages: Set::default(),
            effective: Set::default(),
            members: founders,
            stays: founders.iter().map(|member| Stay { member, ..Stay::default() }).collect(),
        };
        // The commit that began the newest epoch.
        let mut newest = Position::default();
        for (at, envelope) in state.node.log.iter() {
            let sealed_in = state.node.sealed_in(at);
            if envelope.kind == Kind::Message {
                let is_true_epoch = sealed_in.0 == 0 || history.commits.contains(sealed_in);
                let is_recent = envelope.epoch + model.bounds.window >= history.commits.len();
                let stay = history.present_stay(envelope.sender);
                if is_true_epoch && is_recent && stay.is_some_and(|stay| stay.anchor <= sealed_in) {
                    history.messages.insert(at);
                    history.effective.insert(envelope.intent);
                }
            } else if sealed_in == newest && envelope.change != Change::Forbidden {
                history.apply(model, state, at);
                newest = at;
            }
        }
        history
    }

    fn apply(&mut self, model: &Membership, state: &State, at: Position) {
        let commit = state.node.log[at];
        self.commits.insert(at);
        self.effective.insert(commit.intent);
        if state.lost.is_some_and(|lost| lost.contains(at))
            && let Some(stay) = self.present_stay_mut(commit.sender)
        {
            stay.fork.get_or_insert(at);
        }
        match model.call(commit.intent).request {
            Request::Add(member) => {
                self.members.insert(member);
                self.stays.push(Stay { member, anchor: at, ..Stay::default() });
            }
            Request::Remove(member) => {
                self.members.remove(member);
                if let Some(stay) = self.present_stay_mut(member) {
                    stay.removal = Some(at);
                }
            }
            Request::Message | Request::Rotate => {}
        }
    }

    /// The winning commits as far as `end`.
    pub(super) fn commits_up_to(&self, end: Position) -> Set<Position> {
        self.commits.iter().filter(|&at| at <= end).collect()
    }

    /// The stays of one member, oldest first.
    pub(super) fn stays_of(&self, member: MemberId) -> impl Iterator<Item = Stay> {
        self.stays.iter().copied().filter(move |stay| stay.member == member)
    }

    /// The stay of `member` that began at `anchor`.
    pub(super) fn stay(&self, member: MemberId, anchor: Position) -> Option<Stay> {
        self.stays_of(member).find(|stay| stay.anchor == anchor)
    }

    /// The stay of a member that has a leaf.
    pub(super) fn present_stay(&self, member: MemberId) -> Option<Stay> {
        self.stays_of(member).find(|stay| stay.removal.is_none())
    }

    fn present_stay_mut(&mut self, member: MemberId) -> Option<&mut Stay> {
        self.stays.iter_mut().find(|stay| stay.member == member && stay.removal.is_none())
    }
}
