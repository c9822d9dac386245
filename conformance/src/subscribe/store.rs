//! The runner's store.

use std::collections::BTreeMap;

use super::format::{Cursor, Envelope, Position, Scan, Sequence};
use crate::json::{Hex, Id};

/// The largest envelope that a frame can carry (SUB-31).
const MAX_MESSAGE_BYTES: u32 = 25 << 20;

#[derive(Clone, Default)]
pub(crate) struct Store {
    rows: BTreeMap<Position, Envelope>,
    /// The positions of the rows that a stream must deliver.
    deliverable: BTreeMap<Hex, Vec<Position>>,
}

impl Store {
    pub(crate) fn insert(&mut self, envelope: Envelope) {
        if !envelope.unusable && envelope.size <= MAX_MESSAGE_BYTES {
            let positions = self.deliverable.entry(envelope.topic.clone()).or_default();
            let place = positions.partition_point(|&position| position < envelope.position());
            positions.insert(place, envelope.position());
        }
        self.rows.insert(envelope.position(), envelope);
    }

    pub(super) fn get(&self, position: Position) -> Option<&Envelope> {
        self.rows.get(&position)
    }

    /// The deliverable envelopes of `topic`, by sequence and id.
    pub(crate) fn of_topic(&self, topic: &Hex) -> impl Iterator<Item = &Envelope> {
        self.deliverable.get(topic).into_iter().flatten().map(|position| &self.rows[position])
    }

    /// The first deliverable envelope of `topic` in `sequence` that is above `id`.
    pub(crate) fn next_of_topic(&self, topic: &Hex, sequence: u32, id: Id) -> Option<&Envelope> {
        let positions = self.deliverable.get(topic)?;
        let next =
            positions.get(positions.partition_point(|&at| at <= Position { sequence, id }))?;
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
pub(super) fn newest<'a>(envelopes: impl Iterator<Item = &'a Envelope>) -> Cursor {
    envelopes.map(|envelope| (Sequence(envelope.sequence), envelope.id)).collect()
}
