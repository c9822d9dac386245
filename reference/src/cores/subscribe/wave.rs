//! The progress of one catch-up, and the live envelopes that wait for its end.

use std::sync::Arc;

use indexmap::IndexMap;

use super::registration::weight;
use super::{Cursor, Envelope, Output, ReadId, Scan, Topic};

#[derive(Clone, Debug)]
pub(super) struct Wave {
    pub(super) read: ReadId,
    /// The topics that it began with. Their registrations say which it still owns.
    pub(super) topics: Arc<IndexMap<Topic, Cursor>>,
    /// The total weight of `topics`, which it keeps even if they leave it.
    pub(super) weight: usize,
    /// The query for the next page, once the ceiling is known.
    pub(super) scan: Option<Scan>,
    /// How many topics it still owns.
    owned: usize,
    /// By topic, so that a remove finds its envelopes without a search.
    held: IndexMap<Topic, Vec<Envelope>>,
    /// How many envelopes it holds.
    pub(super) held_count: usize,
}

impl Wave {
    pub(super) fn new(read: ReadId, topics: IndexMap<Topic, Cursor>) -> Self {
        let owned = topics.len();
        let weight = topics.iter().map(weight).sum();
        Self {
            read,
            topics: Arc::new(topics),
            weight,
            scan: None,
            owned,
            held: IndexMap::new(),
            held_count: 0,
        }
    }

    pub(super) fn next_read(&self) -> Output {
        match &self.scan {
            None => Output::ReadCeiling(self.read),
            Some(scan) => Output::Scan { read: self.read, scan: scan.clone() },
        }
    }

    pub(super) fn hold(&mut self, envelope: Envelope) {
        self.held_count += 1;
        self.held.entry(envelope.topic.clone()).or_default().push(envelope);
    }

    /// Gives up a topic that it owns, and returns what it held for it.
    pub(super) fn disown(&mut self, topic: &Topic) -> Vec<Envelope> {
        self.owned -= 1;
        let held = self.held.swap_remove(topic).unwrap_or_default();
        self.held_count -= held.len();
        held
    }

    pub(super) fn owns_nothing(&self) -> bool {
        self.owned == 0
    }

    /// Takes all that it holds, in the order of its lane (SUB-12, SUB-13).
    pub(super) fn fold(&mut self) -> Vec<Envelope> {
        let mut envelopes: Vec<_> = self.held.drain(..).flat_map(|(_, held)| held).collect();
        self.held_count = 0;
        envelopes.sort_by_key(|envelope| envelope.position);
        envelopes
    }
}
