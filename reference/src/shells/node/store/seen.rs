//! The highest id that a running store has seen in each sequence.
//!
//! An append takes only higher ones, even if the database has gone back to a backup (SUB-35).

use std::collections::HashMap;
use std::sync::Mutex;

use super::tables::Sequence;
use crate::cores::subscribe::{Binding, Position};
use crate::shells::node::lock;

#[derive(Default)]
pub(super) struct Seen(Mutex<HashMap<Sequence, u64>>);

impl Seen {
    pub(super) fn highest(&self, sequence: Sequence) -> u64 {
        lock(&self.0).get(&sequence).copied().unwrap_or(0)
    }

    pub(super) fn note(&self, binding: Binding, positions: impl IntoIterator<Item = Position>) {
        let mut seen = lock(&self.0);
        for Position { sequence: number, id } in positions {
            let highest = seen.entry(Sequence { binding, number }).or_default();
            *highest = id.max(*highest);
        }
    }
}
