//! The node's log, and what it means to a reader who makes no mistake.

use std::sync::Arc;

use super::format::{Change, Envelope, Kind, Setup};

#[derive(Clone)]
pub(super) struct Log {
    window: u32,
    envelopes: Vec<Arc<Envelope>>,
    /// The positions of the commits that INT-8 accepts.
    pub(super) commits: Vec<u32>,
    /// The field, by epoch.
    pub(super) values: Vec<Option<String>>,
    /// The positions of the newest epoch's proposals.
    pub(super) proposals: Vec<u32>,
    pub(super) effects: Vec<Effect>,
}

/// A change that was applied, or a message that can be read.
#[derive(Clone)]
pub(super) struct Effect {
    /// The position of the commit or the message.
    pub(super) at: u32,
    pub(super) of: Arc<Envelope>,
    /// What the field held before it.
    pub(super) replaced: Option<String>,
}

impl Log {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            window: setup.window,
            envelopes: Vec::new(),
            commits: Vec::new(),
            values: vec![setup.value.clone()],
            proposals: Vec::new(),
            effects: Vec::new(),
        }
    }

    pub(super) fn end(&self) -> u32 {
        self.envelopes.len() as u32
    }

    pub(super) fn epoch(&self) -> u32 {
        self.commits.len() as u32
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Envelope> {
        self.envelopes.iter().map(Arc::as_ref)
    }

    pub(super) fn get(&self, position: u32) -> Option<&Arc<Envelope>> {
        self.envelopes.get(position.checked_sub(1)? as usize)
    }

    /// Appends `envelope`, unless the node has these bytes already.
    pub(super) fn store(&mut self, envelope: Envelope) {
        let envelope = Arc::new(envelope);
        if self.envelopes.contains(&envelope) {
            return;
        }
        self.envelopes.push(envelope.clone());
        let at = self.end();
        // `None` for an epoch that the group has not reached.
        let age = self.epoch().checked_sub(envelope.epoch);
        let valid = envelope.change != Change::Forbidden
            && envelope.references.iter().all(|position| self.proposals.contains(position));
        match (envelope.kind, age) {
            (Kind::Message, Some(age)) if age <= self.window => {
                self.effects.push(Effect { at, of: envelope, replaced: None });
            }
            (Kind::Proposal, Some(0)) => self.proposals.push(at),
            (Kind::Commit, Some(0)) if valid => self.commit(at, envelope),
            _ => {}
        }
    }

    fn commit(&mut self, at: u32, commit: Arc<Envelope>) {
        let mut value = self.values.last().cloned().flatten();
        let referenced = commit.references.iter().map(|&at| &self.envelopes[at as usize - 1]);
        for carried in referenced.chain([&commit]) {
            self.effects.push(Effect { at, of: carried.clone(), replaced: value.clone() });
            if let Change::Write(written) = &carried.change {
                value = Some(written.clone());
            }
        }
        self.commits.push(at);
        self.values.push(value);
        self.proposals.clear();
    }
}
