//! The part of an append that needs no database: dropping repeats, and numbering the rest.

use std::collections::{BTreeSet, HashSet};

use super::Draft;
use super::tables::{Key, Sequence};
use crate::cores::subscribe::Envelope;

pub(super) struct Batch {
    sequence: Sequence,
    /// Each with its repeat key. A repeat that was dropped leaves `None`.
    drafts: Vec<Option<(Draft, Option<Key>)>>,
}

impl Batch {
    pub(super) fn new(sequence: Sequence, drafts: Vec<Draft>) -> Self {
        let keyed = drafts.into_iter().map(|draft| {
            let key = sequence.repeat_key(&draft);
            Some((draft, key))
        });
        Self { sequence, drafts: keyed.collect() }
    }

    /// Sorted, so that two transactions that claim them cannot deadlock.
    pub(super) fn repeat_keys(&self) -> BTreeSet<Key> {
        self.drafts.iter().flatten().filter_map(|(_, key)| *key).collect()
    }

    /// Keeps the drafts that have no key, and the first for each key that is `new` to the store.
    pub(super) fn drop_repeats(&mut self, mut new: HashSet<Key>) {
        for slot in &mut self.drafts {
            slot.take_if(|(_, key)| key.is_some_and(|key| !new.remove(&key)));
        }
    }

    /// How many ids it needs.
    pub(super) fn count(&self) -> usize {
        self.drafts.iter().flatten().count()
    }

    /// The repeat key of each draft with the id that it will get above `after`, if the sequence keeps those.
    pub(super) fn receipts(&self, after: u64) -> Vec<(Key, u64)> {
        let numbered =
            self.drafts.iter().flatten().zip(after + 1..).filter(|_| self.sequence.has_receipts());
        numbered.filter_map(|((_, key), id)| Some(((*key)?, id))).collect()
    }

    /// Gives the drafts the ids above `after`.
    pub(super) fn seal(self, after: u64) -> Vec<Option<Envelope>> {
        let mut id = after;
        let mut envelopes = Vec::with_capacity(self.drafts.len());
        for slot in self.drafts {
            let Some((Draft { topic, seal, .. }, _)) = slot else {
                envelopes.push(None);
                continue;
            };
            id += 1;
            let position = self.sequence.at(id);
            envelopes.push(Some(Envelope { topic, position, payload: seal(position) }));
        }
        envelopes
    }
}
