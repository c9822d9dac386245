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
        if is_deliverable(&envelope) {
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
        let Some(positions) = self.deliverable.get(topic) else { return Cursor::new() };
        newest(positions.last(), |end| positions.range(..end).next_back())
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn get(&self, position: Position) -> Option<&Envelope> {
        self.rows.get(&position)
    }

    /// The first deliverable envelope of `topic` in `sequence` that is above `id`.
    pub(crate) fn next_of_topic(&self, topic: &Hex, sequence: u32, id: Id) -> Option<&Envelope> {
        let above = (Excluded(Position { sequence, id }), Unbounded);
        let next = self.deliverable.get(topic)?.range(above).next()?;
        self.get(*next).filter(|row| row.sequence == sequence)
    }

    /// For each sequence, the first deliverable envelope of `topic` that is above `cursor`.
    pub(super) fn next_above<'a>(
        &'a self,
        topic: &'a Hex,
        cursor: &'a Cursor,
    ) -> impl Iterator<Item = &'a Envelope> {
        self.newest_of(topic).into_keys().filter_map(|sequence| {
            self.next_of_topic(
                topic,
                sequence.0,
                cursor.get(&sequence).copied().unwrap_or_default(),
            )
        })
    }

    /// The first row of `sequence` that is above `cursor`.
    pub(super) fn next(&self, sequence: u32, cursor: &Cursor) -> Option<&Envelope> {
        let id = cursor.get(&Sequence(sequence)).copied().unwrap_or_default();
        let mut rows = self.rows.range(Position { sequence, id }..).map(|(_, row)| row);
        rows.find(|row| row.position() != Position { sequence, id })
            .filter(|row| row.sequence == sequence)
    }

    pub(super) fn ceiling(&self) -> Cursor {
        let last = self.rows.keys().next_back();
        newest(last, |end| self.rows.range(..end).next_back().map(|(position, _)| position))
    }

    pub(super) fn scan<'a>(&'a self, scan: &'a Scan) -> impl Iterator<Item = &'a Envelope> {
        let mut cursors: BTreeMap<&Hex, Vec<&Cursor>> = BTreeMap::new();
        for add in &scan.topics {
            cursors.entry(&add.topic).or_default().push(&add.cursor);
        }
        let rest = self.rows.range((scan.after.map_or(Unbounded, Excluded), Unbounded));
        rest.map(|(_, row)| row).filter(move |row| {
            let mut of_topic = cursors.get(&row.topic).into_iter().flatten();
            !row.is_above(&scan.ceiling) && of_topic.any(|cursor| row.is_above(cursor))
        })
    }
}

/// Whether a stream must deliver the row (SUB-31).
pub(super) fn is_deliverable(row: &Envelope) -> bool {
    !row.unusable && row.size <= MAX_MESSAGE_BYTES
}

/// The cursor that covers a set of positions, given its last one and a way to find the one before
/// any other. It takes one step for each sequence.
fn newest<'a>(
    mut last: Option<&'a Position>,
    before: impl Fn(Position) -> Option<&'a Position>,
) -> Cursor {
    let mut cursor = Cursor::new();
    while let Some(&Position { sequence, id }) = last {
        cursor.insert(Sequence(sequence), id);
        last = before(Position { sequence, id: Id(0) });
    }
    cursor
}
