//! Places in the store's sequences.

use std::cmp::Reverse;

use smallvec::SmallVec;

/// Where an envelope is stored. Positions order by sequence, then id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The topic's kind on v3, and the originator on d14n.
    pub sequence: u32,
    /// Ascends within the sequence, from 1.
    pub id: u64,
}

/// The last id seen, per sequence. A cursor with one entry does not allocate.
///
/// An entry with id 0 selects the same envelopes as no entry. It is kept all the same, because it
/// counts towards [`Limits::cursor_entries`](super::Limits::cursor_entries).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cursor {
    /// Sorted, with at most one entry per sequence.
    entries: SmallVec<[Position; 1]>,
}

impl Cursor {
    /// The last id seen of `sequence`, or 0.
    pub fn id(&self, sequence: u32) -> u64 {
        self.find(sequence).map_or(0, |index| self.entries[index].id)
    }

    /// The entries, by ascending sequence.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Position> {
        self.entries.iter().copied()
    }

    /// Whether `position` is at or below the cursor.
    pub(super) fn covers(&self, position: Position) -> bool {
        position.id <= self.id(position.sequence)
    }

    /// Moves up to `position` if that is above the cursor, and says whether it was.
    pub(crate) fn raise(&mut self, position: Position) -> bool {
        if self.covers(position) {
            return false;
        }
        match self.find(position.sequence) {
            Ok(index) => self.entries[index] = position,
            Err(index) => self.entries.insert(index, position),
        }
        true
    }

    fn find(&self, sequence: u32) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&sequence, |entry| entry.sequence)
    }
}

/// Keeps the highest id of each sequence.
impl FromIterator<Position> for Cursor {
    fn from_iter<I: IntoIterator<Item = Position>>(positions: I) -> Self {
        let mut entries = SmallVec::<[Position; 1]>::from_iter(positions);
        entries.sort_unstable_by_key(|entry| (entry.sequence, Reverse(entry.id)));
        entries.dedup_by_key(|entry| entry.sequence);
        entries.shrink_to_fit();
        Self { entries }
    }
}
