//! The runner's store.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use super::format::{Cursor, Envelope, Position, Scan, Sequence};
use crate::harness::json::{Hex, Id};

/// The largest envelope that a frame can carry (SUB-31).
const MAX_MESSAGE_BYTES: u32 = 25 << 20;

#[derive(Clone, Default)]
pub(crate) struct Store {
    rows: BTreeMap<Position, Envelope>,
    /// The positions of the rows that a stream must deliver.
    deliverable: BTreeMap<Hex, BTreeSet<Position>>,
}

impl Store {
    pub(crate) fn insert(&mut self, envelope: Envelope) {
        if !envelope.unusable && envelope.size <= MAX_MESSAGE_BYTES {
            self.deliverable.entry(envelope.topic.clone()).or_default().insert(envelope.position());
        }
        self.rows.insert(envelope.position(), envelope);
    }

    #[cfg(feature = "live")]
    pub(crate) fn remove(&mut self, position: Position) {
        let Some(Envelope { topic, .. }) = self.rows.remove(&position) else { return };
        let Some(positions) = self.deliverable.get_mut(&topic) else { return };
        positions.remove(&position);
        if positions.is_empty() {
            self.deliverable.remove(&topic);
        }
    }

    /// The cursor that covers the deliverable envelopes of `topic`.
    pub(super) fn newest_of(&self, topic: &Hex) -> Cursor {
        newest(self.of_topic(topic))
    }

    pub(crate) fn get(&self, position: Position) -> Option<&Envelope> {
        self.rows.get(&position)
    }

    /// The deliverable envelopes of `topic`, by sequence and id.
    pub(crate) fn of_topic(&self, topic: &Hex) -> impl Iterator<Item = &Envelope> {
        self.deliverable.get(topic).into_iter().flatten().map(|position| &self.rows[position])
    }

    /// The first deliverable envelope of `topic` in `sequence` that is above `id`.
    pub(crate) fn next_of_topic(&self, topic: &Hex, sequence: u32, id: Id) -> Option<&Envelope> {
        let above = (Excluded(Position { sequence, id }), Unbounded);
        let next = self.deliverable.get(topic)?.range(above).next()?;
        self.get(*next).filter(|row| row.sequence == sequence)
    }

    /// The first row of `sequence` that is above `cursor`.
    pub(super) fn next(&self, sequence: u32, cursor: &Cursor) -> Option<&Envelope> {
        let id = cursor.get(&Sequence(sequence)).copied().unwrap_or_default();
        let mut rows = self.rows.range(Position { sequence, id }..).map(|(_, row)| row);
        rows.find(|row| row.position() != Position { sequence, id })
            .filter(|row| row.sequence == sequence)
    }

    pub(super) fn ceiling(&self) -> Cursor {
        newest(self.rows.values())
    }

    pub(super) fn scan<'a>(&'a self, scan: &'a Scan) -> impl Iterator<Item = &'a Envelope> {
        self.rows.values().filter(|row| {
            Some(row.position()) > scan.after
                && !row.is_above(&scan.ceiling)
                && scan.topics.iter().any(|add| add.topic == row.topic && row.is_above(&add.cursor))
        })
    }
}

/// The cursor that covers `envelopes`, which ascend.
fn newest<'a>(envelopes: impl Iterator<Item = &'a Envelope>) -> Cursor {
    envelopes.map(|envelope| (Sequence(envelope.sequence), envelope.id)).collect()
}
