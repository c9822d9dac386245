//! When a member uploads a key package, and when the private keys of one go.
//!
//! The node hands out only the latest, to any number of adders. Its keys open every welcome that was
//! made for it, so it is replaced once it has been used, and erased some time after that.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{GRACE, MailboxOutput};

/// How long a key package serves at least, so that a member which joins many groups piles up no keys.
const SERVICE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KeyPackages<K> {
    /// Those whose keys the member holds, oldest first.
    held: Vec<KeyPackage<K>>,
    /// Whether the node may hand out another than the newest of them.
    is_upload_due: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct KeyPackage<K> {
    name: K,
    made_at: Duration,
    /// Whether a welcome has come for it. That does not spend its keys (MEM-21).
    is_used: bool,
    /// When the node acknowledged a later one.
    replaced_at: Option<Duration>,
}

impl<K: Clone + Ord> KeyPackages<K> {
    pub(super) fn new() -> Self {
        Self { held: Vec::new(), is_upload_due: false }
    }

    /// A member that registers at every start gets no new keys for that alone.
    pub(super) fn register(&self, now: Duration) -> MailboxOutput<K> {
        match self.held.last() {
            Some(newest) if !newest.is_used && !newest.has_served(now) => {
                MailboxOutput::Upload(newest.name.clone())
            }
            _ => MailboxOutput::MakeKeyPackage,
        }
    }

    /// What the member must do without being asked.
    pub(super) fn due(&self, now: Duration) -> Option<MailboxOutput<K>> {
        match self.held.last() {
            Some(newest) if newest.is_used && newest.has_served(now) => {
                Some(MailboxOutput::MakeKeyPackage)
            }
            _ if !self.is_upload_due => None,
            Some(newest) => Some(MailboxOutput::Upload(newest.name.clone())),
            None => Some(MailboxOutput::MakeKeyPackage),
        }
    }

    pub(super) fn add(&mut self, now: Duration, name: K) -> MailboxOutput<K> {
        let package =
            KeyPackage { name: name.clone(), made_at: now, is_used: false, replaced_at: None };
        self.held.push(package);
        self.is_upload_due = true;
        MailboxOutput::Upload(name)
    }

    pub(super) fn uploaded(&mut self, now: Duration, name: &K) {
        let Some(index) = self.held.iter().position(|package| package.name == *name) else {
            return;
        };
        for older in &mut self.held[..index] {
            older.replaced_at.get_or_insert(now);
        }
        // An upload that was slow may have displaced a newer package.
        self.is_upload_due = index + 1 < self.held.len();
    }

    pub(super) fn note_use(&mut self, name: &K) {
        if let Some(package) = self.held.iter_mut().find(|package| package.name == *name) {
            package.is_used = true;
        }
    }

    /// The member's file may be an old copy, which lacks the keys of the package that the node hands
    /// out. Nobody could then add the member, or heal its fork (MEM-25).
    pub(super) fn require_upload(&mut self) {
        self.is_upload_due = true;
    }

    /// The node may have lost the package. A member that never registered has nothing to repeat.
    pub(super) fn doubt_upload(&mut self) {
        self.is_upload_due |= !self.held.is_empty();
    }

    /// Gives up the keys that no welcome can need any more (MEM-22). The member has read every
    /// welcome that the node held at `now`.
    pub(super) fn erase_spent(
        &mut self,
        now: Duration,
        needed: &BTreeSet<K>,
    ) -> Option<MailboxOutput<K>> {
        let spent = self.held.extract_if(.., |package| {
            let is_overdue = package.replaced_at.is_some_and(|at| now.saturating_sub(at) >= GRACE);
            is_overdue && !needed.contains(&package.name)
        });
        let names: Vec<_> = spent.map(|package| package.name).collect();
        if names.is_empty() { None } else { Some(MailboxOutput::Erase(names)) }
    }
}

impl<K> KeyPackage<K> {
    fn has_served(&self, now: Duration) -> bool {
        now.saturating_sub(self.made_at) >= SERVICE
    }
}
