//! The envelopes that the runner's node has stored.

use std::collections::BTreeMap;

use crate::areas::subscribe::format::{Cursor, Envelope, Sequence};
use crate::harness::json::{Hex, Id};

/// No frame carries a larger envelope (SUB-31).
const MAX_MESSAGE_BYTES: u32 = 25 << 20;

/// An envelope's place in the order of storing. Within a sequence, that is the order of the ids.
pub(super) type Row = usize;

#[derive(Clone, Default)]
pub(super) struct Log {
    envelopes: Vec<Envelope>,
    /// By topic and sequence.
    rows: BTreeMap<Hex, BTreeMap<u32, Vec<Row>>>,
}

impl Log {
    /// Stores an envelope, unless no node would ever send it.
    pub(super) fn push(&mut self, envelope: Envelope) -> Option<Row> {
        if envelope.unusable || envelope.size > MAX_MESSAGE_BYTES {
            return None;
        }
        let row = self.next_row();
        let sequences = self.rows.entry(envelope.topic.clone()).or_default();
        sequences.entry(envelope.sequence).or_default().push(row);
        self.envelopes.push(envelope);
        Some(row)
    }

    pub(super) fn next_row(&self) -> Row {
        self.envelopes.len()
    }

    pub(super) fn envelope(&self, row: Row) -> &Envelope {
        &self.envelopes[row]
    }

    /// The rows of `topic` above `cursor`, a sequence at a time.
    pub(super) fn above(&self, topic: &Hex, cursor: &Cursor) -> impl Iterator<Item = &[Row]> {
        let sequences = self.rows.get(topic).into_iter().flatten();
        sequences.map(|(&sequence, rows)| self.tail(rows, id_in(cursor, sequence)))
    }

    /// The first row of `topic` above `cursor` in each sequence.
    pub(super) fn next_rows(&self, topic: &Hex, cursor: &Cursor) -> impl Iterator<Item = Row> {
        self.above(topic, cursor).filter_map(|rows| rows.first().copied())
    }

    /// The first envelope of `topic` in `sequence` that is above `id`.
    pub(super) fn next(&self, topic: &Hex, sequence: u32, id: Id) -> Option<&Envelope> {
        let rows = self.rows.get(topic)?.get(&sequence)?;
        self.tail(rows, id).first().map(|&row| self.envelope(row))
    }

    fn tail<'a>(&self, rows: &'a [Row], above: Id) -> &'a [Row] {
        &rows[rows.partition_point(|&row| self.envelope(row).id <= above)..]
    }
}

pub(super) fn id_in(cursor: &Cursor, sequence: u32) -> Id {
    cursor.get(&Sequence(sequence)).copied().unwrap_or_default()
}

/// Moves `cursor` up to `id`, unless it is further already.
pub(super) fn raise(cursor: &mut Cursor, sequence: u32, id: Id) {
    let entry = cursor.entry(Sequence(sequence)).or_default();
    *entry = id.max(*entry);
}

/// Moves `cursor` back to `bound` in each sequence in which it is further.
pub(super) fn lower(cursor: &mut Cursor, bound: &Cursor) {
    for (sequence, id) in cursor {
        *id = id_in(bound, sequence.0).min(*id);
    }
}
