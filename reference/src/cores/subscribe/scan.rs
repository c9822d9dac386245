//! What a wave asks of the store.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Cursor, Envelope, Position, Topic};

/// Names the reads of one wave, which has at most one outstanding. Older waves order first.
///
/// A `mutate_id` can be used again, but a `ReadId` cannot. So the late answer to a cancelled read
/// never reaches another wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadId {
    pub(super) serial: u64,
    pub(super) mutate_id: u64,
}

impl ReadId {
    /// The id of the Mutate that started the wave.
    pub fn mutate_id(self) -> u64 {
        self.mutate_id
    }
}

/// A query for one page: the first [`limit`](Self::limit) rows that it [`selects`](Self::selects),
/// in [`Position`] order. All the scans of a wave share one copy of its topics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scan {
    pub(super) topics: Arc<IndexMap<Topic, Cursor>>,
    pub(super) ceiling: Cursor,
    pub(super) after: Option<Position>,
    pub(super) limit: usize,
}

impl Scan {
    /// Whether the row of `topic` at `position` belongs to the rest of the scan.
    pub fn selects(&self, topic: &Topic, position: Position) -> bool {
        self.after.is_none_or(|after| after < position)
            && self.ceiling.covers(position)
            && self.topics.get(topic).is_some_and(|cursor| !cursor.covers(position))
    }

    /// The topics that the wave began with, each with its exclusive lower bound.
    pub fn topics(&self) -> impl ExactSizeIterator<Item = (&Topic, &Cursor)> {
        self.topics.iter()
    }

    /// The inclusive upper bound, which is the same for every page of the wave.
    pub fn ceiling(&self) -> &Cursor {
        &self.ceiling
    }

    /// The last row of the pages so far.
    pub fn after(&self) -> Option<Position> {
        self.after
    }

    /// The most rows to return, which is at least 1.
    pub fn limit(&self) -> usize {
        self.limit
    }
}

/// One row of a page.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Row {
    /// A row that could be parsed.
    Envelope(Envelope),
    /// A row that is skipped, but still advances the scan (SUB-31).
    Unusable(Position),
}

impl Row {
    pub(super) fn position(&self) -> Position {
        match self {
            Self::Envelope(envelope) => envelope.position,
            Self::Unusable(position) => *position,
        }
    }

    pub(super) fn into_envelope(self) -> Option<Envelope> {
        match self {
            Self::Envelope(envelope) => Some(envelope),
            Self::Unusable(_) => None,
        }
    }
}
