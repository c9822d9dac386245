//! What a trace has shown of a node's store.
//!
//! It is always a part of the truth, so forgetting some of it can hide a fault but not invent one.

use std::collections::{BTreeMap, VecDeque};

use super::Store;
use super::format::{Envelope, Position};
use crate::harness::json::Id;
use crate::harness::{Judged, Stop, require};

/// The envelopes of one binding that are remembered. Each takes about 350 bytes.
pub(super) const CAPACITY: usize = 2_000_000;

pub(super) struct SeenEnvelopes {
    pub(super) store: Store,
    notes: BTreeMap<Position, Note>,
    /// Oldest first.
    learnt: VecDeque<Position>,
    capacity: usize,
    has_forgotten: bool,
}

#[derive(Default)]
struct Note {
    /// A hash of its content, once a frame has held it.
    digest: Option<u64>,
    /// The lowest floor from which a stream went straight to it, and on which line.
    reached_from: Option<(Id, usize)>,
}

impl SeenEnvelopes {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            store: Store::default(),
            notes: BTreeMap::new(),
            learnt: VecDeque::new(),
            capacity,
            has_forgotten: false,
        }
    }

    /// For a node that has restarted, and may use its ids again.
    pub(super) fn start_over(&mut self) {
        *self = Self { has_forgotten: self.has_forgotten, ..Self::new(self.capacity) };
    }

    pub(super) fn learn(&mut self, envelope: Envelope, digest: Option<u64>) -> Judged {
        let position = envelope.position();
        if let Some(known) = self.store.get(position) {
            require!(known.topic == envelope.topic, "SUB-10", "{envelope} was {known} before");
        } else {
            self.check_not_passed_over(&envelope)?;
            self.learnt.push_back(position);
        }
        let note = self.notes.entry(position).or_default();
        let same = digest.zip(note.digest).is_none_or(|(now, before)| now == before);
        require!(same, "SUB-10", "{envelope} had another content before");
        note.digest = note.digest.or(digest);
        self.store.insert(envelope);
        Ok(())
    }

    pub(super) fn note_step(&mut self, from: Id, to: Position, line: usize) {
        if let Some(Note { reached_from, .. }) = self.notes.get_mut(&to) {
            *reached_from = Some(reached_from.map_or((from, line), |old| old.min((from, line))));
        }
    }

    /// Call it between frames, since a frame is judged against all of its own envelopes.
    pub(super) fn forget_oldest(&mut self) {
        for position in self.learnt.drain(..self.learnt.len().saturating_sub(self.capacity)) {
            self.has_forgotten = true;
            self.notes.remove(&position);
            self.store.remove(position);
        }
    }

    /// Fails if a fault may have gone unseen.
    pub(super) fn check_complete(&self) -> Judged {
        if !self.has_forgotten {
            return Ok(());
        }
        Err(Stop::inconclusive(format!(
            "only the last {} envelopes are remembered, and this trace has more, so a gap at an \
             older one would not show; validate a shorter trace",
            self.capacity
        )))
    }

    /// A gap shows only when the missing envelope turns up.
    fn check_not_passed_over(&self, envelope: &Envelope) -> Judged {
        let next = self.store.next_of_topic(&envelope.topic, envelope.sequence, envelope.id);
        let step =
            next.and_then(|next| Some((next.id, self.notes[&next.position()].reached_from?)));
        match step.filter(|(_, (from, _))| *from < envelope.id) {
            Some((to, (from, line))) => Err(Stop::breach(
                "SUB-9",
                format!("{envelope} exists, but line {line} went from id {from} to id {to}"),
            )),
            None => Ok(()),
        }
    }
}
