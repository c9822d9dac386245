//! What the node holds, and the group that its log describes.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::format::Numbering;
use super::protocol::{Envelope, FIRST_PACKAGE, Kind, Setup, Welcome};

/// The lineage of the true group.
pub(super) const GROUP: &str = "group";

#[derive(Clone)]
pub(super) struct Node {
    numbering: Numbering,
    window: u64,
    log: BTreeMap<u64, Rc<Stored>>,
    /// Every envelope of the log, since the node ignores bytes that it has already.
    known: BTreeSet<Rc<Envelope>>,
    /// Each epoch of the true group, by its number.
    epochs: BTreeMap<u64, Rc<Epoch>>,
    /// Each member's welcome log. `None` stands for bytes that are no welcome.
    welcomes: BTreeMap<String, BTreeMap<u64, Option<Rc<Welcome>>>>,
    /// The packages that have been uploaded since the start.
    pub(super) packages: BTreeMap<String, u64>,
}

pub(super) struct Stored {
    pub(super) envelope: Rc<Envelope>,
    /// Whether it takes effect in the true group.
    pub(super) takes_effect: bool,
}

pub(super) struct Epoch {
    /// The position of the commit that began it, or 0 for the first.
    pub(super) begun_at: u64,
    pub(super) leaves: Leaves,
}

/// The members of a group, each with the first epoch in which it is known to have had its leaf.
#[derive(Clone, Debug, Default)]
pub(super) struct Leaves(BTreeMap<String, u64>);

impl Leaves {
    pub(super) fn new(members: &BTreeSet<String>, epoch: u64) -> Self {
        Self(members.iter().map(|name| (name.clone(), epoch)).collect())
    }

    pub(super) fn names(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    pub(super) fn since(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether the leaf from which `envelope` was sent is still there.
    pub(super) fn has_sender(&self, envelope: &Envelope) -> bool {
        self.since(&envelope.sender).is_some_and(|since| since <= envelope.epoch)
    }

    pub(super) fn apply(&mut self, commit: &Envelope) {
        self.0.retain(|name, _| !commit.remove.contains(name));
        for name in &commit.add {
            self.0.insert(name.clone(), commit.epoch + 1);
        }
    }
}

impl Node {
    pub(super) fn new(setup: &Setup, numbering: Numbering) -> Self {
        let first = Epoch { begun_at: 0, leaves: Leaves::new(&setup.founders, setup.epoch) };
        Self {
            numbering,
            window: setup.window.into(),
            log: BTreeMap::new(),
            known: BTreeSet::new(),
            epochs: BTreeMap::from([(setup.epoch, Rc::new(first))]),
            welcomes: setup.members.iter().map(|name| (name.clone(), BTreeMap::new())).collect(),
            packages: BTreeMap::new(),
        }
    }

    /// Appends `envelope` unless the log has it, and returns its position.
    pub(super) fn store(&mut self, envelope: Envelope) -> Option<u64> {
        let envelope = Rc::new(envelope);
        if !self.known.insert(Rc::clone(&envelope)) {
            return None;
        }
        let position = self.position_after(self.end());
        let age = self.epoch().checked_sub(envelope.epoch);
        let is_in_time = match envelope.kind {
            Kind::Message => age.is_some_and(|age| age <= self.window),
            Kind::Commit => age == Some(0),
            Kind::Proposal => false,
        };
        let takes_effect =
            is_in_time && envelope.lineage == GROUP && self.leaves().has_sender(&envelope);
        if takes_effect && envelope.kind == Kind::Commit {
            let mut leaves = self.leaves().clone();
            leaves.apply(&envelope);
            self.epochs.insert(envelope.epoch + 1, Rc::new(Epoch { begun_at: position, leaves }));
        }
        self.log.insert(position, Rc::new(Stored { envelope, takes_effect }));
        Some(position)
    }

    /// Appends each envelope of `intent` once more. A copy never takes effect.
    pub(super) fn copy(&mut self, intent: &str) {
        let originals = self.known.iter().filter(|envelope| envelope.intent == intent);
        for envelope in originals.cloned().collect::<Vec<_>>() {
            let position = self.position_after(self.end());
            self.log.insert(position, Rc::new(Stored { envelope, takes_effect: false }));
        }
    }

    /// Appends to a welcome log.
    pub(super) fn append(&mut self, to: &str, welcome: Option<Welcome>) {
        let position = self.position_after(self.welcome_end(to));
        self.welcomes.entry(to.into()).or_default().insert(position, welcome.map(Rc::new));
    }

    /// Appends `welcome` unless the node has it.
    pub(super) fn store_welcome(&mut self, welcome: Welcome) {
        if !self.welcomes(&welcome.to).any(|(_, other)| other == Some(&welcome)) {
            self.append(&welcome.to.clone(), Some(welcome));
        }
    }

    fn position_after(&self, last: u64) -> u64 {
        last.max(self.numbering.after) + u64::from(self.numbering.gap) + 1
    }

    /// The position of the last envelope.
    pub(super) fn end(&self) -> u64 {
        self.log.last_key_value().map_or(0, |(&position, _)| position)
    }

    pub(super) fn log(&self) -> &BTreeMap<u64, Rc<Stored>> {
        &self.log
    }

    /// The envelopes after `cursor`.
    pub(super) fn after(&self, cursor: u64) -> impl Iterator<Item = (u64, &Stored)> {
        let later = self.log.range(cursor.saturating_add(1)..);
        later.map(|(&position, stored)| (position, &**stored))
    }

    pub(super) fn epoch(&self) -> u64 {
        *self.epochs.last_key_value().expect("a group has a first epoch").0
    }

    pub(super) fn leaves(&self) -> &Leaves {
        &self.epochs[&self.epoch()].leaves
    }

    pub(super) fn first_leaves(&self) -> &Leaves {
        &self.epochs.first_key_value().expect("a group has a first epoch").1.leaves
    }

    pub(super) fn in_epoch(&self, epoch: u64) -> Option<&Epoch> {
        self.epochs.get(&epoch).map(Rc::as_ref)
    }

    pub(super) fn package_of(&self, member: &str) -> u64 {
        self.packages.get(member).copied().unwrap_or(FIRST_PACKAGE)
    }

    pub(super) fn welcomes(&self, member: &str) -> impl Iterator<Item = (u64, Option<&Welcome>)> {
        let log = self.welcomes.get(member).into_iter().flatten();
        log.map(|(&position, welcome)| (position, welcome.as_deref()))
    }

    pub(super) fn welcome(&self, member: &str, position: u64) -> Option<&Welcome> {
        self.welcomes.get(member)?.get(&position)?.as_deref()
    }

    pub(super) fn welcome_end(&self, member: &str) -> u64 {
        let last = self.welcomes.get(member).and_then(BTreeMap::last_key_value);
        last.map_or(0, |(&position, _)| position)
    }
}
