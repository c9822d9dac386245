//! Judges who enters and leaves by a commit, and what it does to a group that is not migrated.

use std::collections::{BTreeMap, BTreeSet};

use super::objection::require;
use super::{Installation, Leaf, Logs, Objection, Obstacle, Settings};
use crate::cores::components::{Error, InboxId, Role};

const NOT_AN_INSTALLATION: Objection = Objection::Invalid("InboxValidationFailed");
const UNEXPECTED_ADD: Objection = Objection::Invalid("UnexpectedInstallationAdded");
const UNEXPECTED_REMOVE: Objection = Objection::Invalid("UnexpectedInstallationsRemoved");

/// An MLS Add or Remove.
#[derive(Clone, Copy, Debug)]
pub(in crate::shells::mls) struct Move {
    pub(in crate::shells::mls) leaf: Leaf,
    pub(in crate::shells::mls) proposer: InboxId,
}

/// A commit, whether it has been staged or is about to be built.
pub(in crate::shells::mls) struct Commit<'a> {
    pub(in crate::shells::mls) before: &'a Settings,
    pub(in crate::shells::mls) after: &'a Settings,
    /// The keys of the leaves before it.
    pub(in crate::shells::mls) tree: BTreeSet<Installation>,
    pub(in crate::shells::mls) committer: Leaf,
    pub(in crate::shells::mls) adds: Vec<Move>,
    pub(in crate::shells::mls) removes: Vec<Move>,
}

impl Commit<'_> {
    /// The inboxes whose identity logs [`check`](Self::check) reads.
    pub(in crate::shells::mls) fn inboxes(&self) -> BTreeSet<InboxId> {
        self.needed_entries().into_iter().map(|(inbox, _)| inbox).collect()
    }

    /// Permissions come first, so that a commit which nobody may make waits for no identity log.
    pub(in crate::shells::mls) fn check(&self, logs: &Logs) -> Result<(), Objection> {
        self.check_listing()?;
        if let (Settings::Legacy(before), Settings::Legacy(after)) = (self.before, self.after) {
            before.check_change(after, self.before.role(self.committer.inbox))?;
        }
        logs.check_reach(self.needed_entries())?;
        self.check_installations(logs)?;
        require(self.is_proven(self.committer, logs)?, NOT_AN_INSTALLATION)?;
        for Move { leaf, .. } in &self.adds {
            require(self.is_proven(*leaf, logs)?, Obstacle::UnprovenLeaf(leaf.inbox))?;
        }
        if let Settings::Legacy(after) = self.after {
            after.check_floor()?;
        }
        Ok(())
    }

    /// An inbox that enters or leaves is judged by the role of whoever proposed that.
    fn check_listing(&self) -> Result<(), Objection> {
        let adders = proposers(&self.adds);
        let removers = proposers(&self.removes);
        let committer = &self.committer.inbox;
        for (inbox, old, new) in self.changed_inboxes() {
            match (old, new) {
                (Some(old), Some(new)) => require(old < new, Error::SequenceIdDecreased)?,
                (None, _) => {
                    self.before.check_add(*adders.get(&inbox).unwrap_or(committer), inbox)?;
                    require(new != Some(0), NOT_AN_INSTALLATION)?;
                }
                (_, None) => {
                    self.before.check_remove(*removers.get(&inbox).unwrap_or(committer), inbox)?;
                    require(old != Some(0), NOT_AN_INSTALLATION)?;
                }
            }
        }
        Ok(())
    }

    /// The leaves must follow the identity logs. An installation that was gained may be left out, but
    /// one that was lost must go.
    fn check_installations(&self, logs: &Logs) -> Result<(), Objection> {
        let mut gained = BTreeSet::new();
        let mut lost = BTreeSet::new();
        for (inbox, old, new) in self.changed_inboxes() {
            let had = logs.at(inbox, old.unwrap_or(0))?;
            let has = logs.at(inbox, new.unwrap_or(0))?;
            gained.extend(has.difference(&had).copied());
            lost.extend(had.difference(&has).copied());
        }

        let mut added: BTreeSet<_> = self.adds.iter().map(|add| add.leaf.key).collect();
        let mut removed: BTreeSet<_> = self.removes.iter().map(|remove| remove.leaf.key).collect();
        let mut failed = self.after.listing().failed.clone();
        // This is how a super admin mends a fork: it removes a leaf, and adds it again or lists it as
        // failed.
        if self.before.role(self.committer.inbox) == Role::SuperAdmin {
            for key in removed.clone() {
                if added.remove(&key) || failed.remove(&key[..]) {
                    removed.remove(&key);
                }
            }
        }

        let is_expected = added.iter().all(|key| gained.contains(key) || self.tree.contains(key));
        require(is_expected, UNEXPECTED_ADD)?;
        lost.retain(|key| !failed.contains(&key[..]));
        require(removed == lost, UNEXPECTED_REMOVE)
    }

    /// Whether a leaf is an installation of the inbox that it claims, once the commit is applied.
    fn is_proven(&self, leaf: Leaf, logs: &Logs) -> Result<bool, Objection> {
        Ok(logs.at(leaf.inbox, self.sequence_id_after(leaf.inbox))?.contains(&leaf.key))
    }

    fn needed_entries(&self) -> Vec<(InboxId, u64)> {
        let mut needed = Vec::new();
        for (inbox, old, new) in self.changed_inboxes() {
            needed.push((inbox, old.max(new).unwrap_or(0)));
        }
        for leaf in self.adds.iter().map(|add| add.leaf).chain([self.committer]) {
            needed.push((leaf.inbox, self.sequence_id_after(leaf.inbox)));
        }
        needed
    }

    fn sequence_id_after(&self, inbox: InboxId) -> u64 {
        self.after.listing().sequence_ids.get(&inbox).copied().unwrap_or(0)
    }

    /// Each with its sequence id before and after, if it is listed then.
    fn changed_inboxes(&self) -> Vec<(InboxId, Option<u64>, Option<u64>)> {
        let before = &self.before.listing().sequence_ids;
        let after = &self.after.listing().sequence_ids;
        let inboxes: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let changed = inboxes.into_iter().filter(|&inbox| before.get(inbox) != after.get(inbox));
        changed
            .map(|inbox| (*inbox, before.get(inbox).copied(), after.get(inbox).copied()))
            .collect()
    }
}

/// If several have moved an inbox's installations, the last one counts.
fn proposers(moves: &[Move]) -> BTreeMap<InboxId, InboxId> {
    moves.iter().map(|moved| (moved.leaf.inbox, moved.proposer)).collect()
}
