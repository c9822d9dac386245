//! What the database held at its last commit, as far as callers may read it without waiting.

use std::collections::{BTreeMap, BTreeSet};

use super::engine::Scheme;
use super::{Error, GroupId, GroupState, InstallationId, Invitation, Standing};
use crate::cores::components::InboxId;
use crate::cores::intents::{IntentId, Landmark, State};

/// Only the engine writes it, after each commit.
#[derive(Debug)]
pub(super) struct Snapshot {
    pub(super) scheme: Scheme,
    pub(super) inbox: InboxId,
    pub(super) installation: InstallationId,
    pub(super) groups: BTreeMap<GroupId, GroupSnapshot>,
    /// The groups whose standing is `Forked`, so that a stream need not search for them.
    pub(super) forked: BTreeSet<GroupId>,
    /// How many times a group has been entered in `groups`, as each join does.
    pub(super) joins: u64,
    /// The welcomes that have been neither joined nor dropped, oldest first.
    pub(super) invitations: Vec<Invitation>,
    pub(super) welcome_cursor: Landmark,
    /// The serial of the newest message, in any group.
    pub(super) last_message: i64,
}

#[derive(Debug)]
pub(super) struct GroupSnapshot {
    /// An error if its MLS state cannot be read, which must not keep other groups from opening.
    pub(super) state: Result<GroupState, Error>,
    pub(super) invited_by: Option<InboxId>,
    pub(super) standing: Standing,
    /// The count of `joins` at which its present stay was entered.
    pub(super) joined_at: u64,
    pub(super) cursor: u64,
    /// The callers' intents that are not final, except those of a kind that this client cannot build.
    pub(super) unfinished: BTreeMap<IntentId, State>,
}

impl Snapshot {
    pub(super) fn group(&self, id: GroupId) -> Result<&GroupSnapshot, Error> {
        self.groups.get(&id).ok_or(Error::UnknownGroup)
    }

    pub(super) fn insert(&mut self, id: GroupId, group: GroupSnapshot) {
        self.joins += 1;
        let standing = group.standing;
        self.groups.insert(id, GroupSnapshot { joined_at: self.joins, ..group });
        self.set_standing(id, standing);
    }

    /// The groups that have a kept welcome, or were joined after the first `joins`.
    pub(super) fn welcomed_since(&self, joins: u64) -> Vec<GroupId> {
        let mut welcomed: BTreeSet<_> = self.invitations.iter().map(|it| it.group).collect();
        if joins < self.joins {
            let joined = self.groups.iter().filter(|(_, group)| group.joined_at > joins);
            welcomed.extend(joined.map(|(&id, _)| id));
        }
        welcomed.into_iter().collect()
    }

    pub(super) fn set_standing(&mut self, id: GroupId, standing: Standing) {
        if let Some(group) = self.groups.get_mut(&id) {
            group.standing = standing;
        }
        if standing == Standing::Forked {
            self.forked.insert(id);
        } else {
            self.forked.remove(&id);
        }
    }
}

impl GroupSnapshot {
    /// Takes the states in which a transaction has left these intents.
    pub(super) fn note(&mut self, intents: Vec<(IntentId, State)>) {
        for (id, state) in intents {
            if state.is_final() {
                self.unfinished.remove(&id);
            } else {
                self.unfinished.insert(id, state);
            }
        }
    }

    /// The intent whose turn it is: the oldest whose outcome is unknown, unless it came after `last`.
    pub(super) fn head(&self, last: IntentId) -> Option<(IntentId, State)> {
        let mut intents = self.unfinished.range(..=last).map(|(&id, &state)| (id, state));
        intents.find(|&(_, state)| state != State::Committed)
    }
}
