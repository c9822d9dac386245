//! The node's log, and what it means to a reader who makes no mistake.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::format::{Change, Envelope, Kind, Setup};

#[derive(Clone)]
pub(super) struct Log {
    window: u32,
    entries: Vec<Entry>,
    stored: BTreeSet<Arc<Envelope>>,
    /// The positions of the commits that INT-8 accepts.
    commits: Vec<u32>,
    /// The field, by epoch.
    values: Vec<Option<Arc<str>>>,
    /// The positions of the newest epoch's proposals, in ascending order.
    proposals: Vec<u32>,
    /// For each intent that has taken effect, the position at which it first did.
    effects: BTreeMap<String, u32>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) envelope: Arc<Envelope>,
    /// The epoch in which every member meets it.
    pub(super) met_in: u32,
    pub(super) fate: Fate,
}

/// What a member does with an envelope at its place in the log.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// A message within the window.
    Read,
    /// A valid proposal of the current epoch.
    Held,
    /// A valid commit of the current epoch.
    Applied,
    /// A commit of the current epoch that fails validation.
    Invalid,
    Skipped,
}

/// A change that was applied, or a message that can be read.
pub(super) struct Effect {
    pub(super) of: Arc<Envelope>,
    /// What the field held before it.
    pub(super) replaced: Option<Arc<str>>,
    /// Whether its intent had taken effect already.
    pub(super) is_repeat: bool,
}

impl Log {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            window: setup.window,
            entries: Vec::new(),
            stored: BTreeSet::new(),
            commits: Vec::new(),
            values: vec![setup.value.as_deref().map(Arc::from)],
            proposals: Vec::new(),
            effects: BTreeMap::new(),
        }
    }

    pub(super) fn end(&self) -> u32 {
        self.entries.len() as u32
    }

    pub(super) fn epoch(&self) -> u32 {
        self.commits.len() as u32
    }

    pub(super) fn get(&self, position: u32) -> Option<&Entry> {
        self.entries.get(position.checked_sub(1)? as usize)
    }

    /// What a cursor passes on its way from `from` to `to`.
    pub(super) fn between(&self, from: u32, to: u32) -> &[Entry] {
        self.entries.get(from as usize..to as usize).unwrap_or_default()
    }

    /// The positions of the commits that a member with this cursor has applied.
    pub(super) fn commits_up_to(&self, cursor: u32) -> &[u32] {
        &self.commits[..self.commits.partition_point(|&at| at <= cursor)]
    }

    /// What the field holds in an epoch that the log has reached.
    pub(super) fn value_in(&self, epoch: u32) -> Option<&str> {
        self.values[epoch as usize].as_deref()
    }

    pub(super) fn proposals(&self) -> &[u32] {
        &self.proposals
    }

    /// The position at which `intent` first took effect.
    pub(super) fn effect_of(&self, intent: &str) -> Option<u32> {
        self.effects.get(intent).copied()
    }

    /// Whether a member in `epoch` has the keys for `message`.
    pub(super) fn can_read(&self, message: &Envelope, epoch: u32) -> bool {
        epoch.checked_sub(message.epoch).is_some_and(|age| age <= self.window)
    }

    /// Appends `envelope` unless the node has these bytes already, and returns what takes effect.
    pub(super) fn store(&mut self, envelope: Envelope) -> Vec<Effect> {
        let envelope = Arc::new(envelope);
        if !self.stored.insert(Arc::clone(&envelope)) {
            return Vec::new();
        }
        let fate = self.fate_of(&envelope);
        self.entries.push(Entry { envelope: Arc::clone(&envelope), met_in: self.epoch(), fate });
        match fate {
            Fate::Read => return vec![self.take_effect(envelope, None)],
            Fate::Applied => return self.commit(&envelope),
            Fate::Held => self.proposals.push(self.end()),
            Fate::Invalid | Fate::Skipped => {}
        }
        Vec::new()
    }

    fn fate_of(&self, envelope: &Envelope) -> Fate {
        let is_current = envelope.epoch == self.epoch();
        let is_allowed = envelope.change != Change::Forbidden;
        let is_resolved =
            envelope.references.iter().all(|at| self.proposals.binary_search(at).is_ok());
        match envelope.kind {
            Kind::Message if self.can_read(envelope, self.epoch()) => Fate::Read,
            Kind::Proposal if is_current && is_allowed => Fate::Held,
            Kind::Commit if is_current && is_allowed && is_resolved => Fate::Applied,
            Kind::Commit if is_current => Fate::Invalid,
            _ => Fate::Skipped,
        }
    }

    fn commit(&mut self, commit: &Envelope) -> Vec<Effect> {
        let mut value = self.values[self.commits.len()].clone();
        let mut effects = Vec::new();
        let mut counted = BTreeSet::new();
        for at in commit.references.iter().copied().chain([self.end()]) {
            let carried = Arc::clone(&self.entries[at as usize - 1].envelope);
            // The author of a proposal is not to blame if a commit lists it twice.
            if counted.insert(at) {
                effects.push(self.take_effect(Arc::clone(&carried), value.clone()));
            }
            if let Change::Write(written) = &carried.change {
                value = Some(written.as_str().into());
            }
        }
        self.commits.push(self.end());
        self.values.push(value);
        self.proposals.clear();
        effects
    }

    fn take_effect(&mut self, of: Arc<Envelope>, replaced: Option<Arc<str>>) -> Effect {
        let is_repeat = self.effects.contains_key(&of.intent);
        if !is_repeat {
            self.effects.insert(of.intent.clone(), self.end());
        }
        Effect { of, replaced, is_repeat }
    }
}
