//! The order of writes, on which every stream's "no gap" rests.

use std::collections::BTreeMap;

/// Lets one write at a time into each sequence, so that ids become visible in order (SUB-32).
///
/// A write takes its ids when it starts. Items that arrive meanwhile wait, and then share one write.
#[derive(Clone, Debug)]
pub struct WriteQueue<T> {
    /// A sequence is present exactly while it has a write in progress.
    waiting: BTreeMap<u32, Vec<T>>,
}

impl<T> Default for WriteQueue<T> {
    fn default() -> Self {
        Self { waiting: BTreeMap::new() }
    }
}

impl<T> WriteQueue<T> {
    /// Accepts an item, and returns the write to start now, if any.
    pub fn push(&mut self, sequence: u32, item: T) -> Option<Vec<T>> {
        match self.waiting.get_mut(&sequence) {
            Some(waiting) => {
                waiting.push(item);
                None
            }
            None => {
                self.waiting.insert(sequence, Vec::new());
                Some(vec![item])
            }
        }
    }

    /// Notes that the write in progress has committed or failed, and returns the next, if any.
    pub fn done(&mut self, sequence: u32) -> Option<Vec<T>> {
        let next = self.waiting.remove(&sequence).filter(|waiting| !waiting.is_empty())?;
        self.waiting.insert(sequence, Vec::new());
        Some(next)
    }
}
