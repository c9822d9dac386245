//! The runner's store: the reads that a stream has asked for, and what they find.

use std::collections::{BTreeMap, VecDeque};

use super::Log;
use super::format::{Event, Head, Mark, Range};
use crate::harness::Level;
use crate::harness::json::{Hex, Id};

#[derive(Clone)]
pub(super) struct Reads {
    level: Level,
    pub(super) log: Log,
    /// The highest id of each topic that the tailer has dispatched.
    dispatched: BTreeMap<Hex, Id>,
    /// The highest that any read has found.
    found: BTreeMap<Hex, Id>,
    open: VecDeque<Read>,
    /// For each topic, the heads that were given, each with the number of Updates before its read.
    heads_given: BTreeMap<Hex, Vec<(usize, Id)>>,
    /// Whether a read has lacked what had been dispatched or found before it was asked for.
    pub(super) has_been_stale: bool,
}

#[derive(Clone)]
struct Read {
    id: Id,
    is_of_heads: bool,
    parts: Vec<Part>,
    updates_before: usize,
}

/// One topic of a read, with how it stood when the read was asked for.
#[derive(Clone)]
struct Part {
    range: Range,
    dispatched: Id,
    /// A server that is no staler than the tailer and than earlier reads has all up to this id.
    known: Id,
}

impl Reads {
    pub(super) fn new(level: Level) -> Self {
        Self {
            level,
            log: Log::default(),
            dispatched: BTreeMap::new(),
            found: BTreeMap::new(),
            open: VecDeque::new(),
            heads_given: BTreeMap::new(),
            has_been_stale: false,
        }
    }

    /// A topic is a prefix, and ids have 63 bits. An envelope that would break that is not stored.
    pub(super) fn store(&mut self, topic: &Hex, first: Id, more: u32) {
        for id in (first.0..1 << 63).take(1 + more as usize).map(Id) {
            if id > self.log.head(topic) {
                self.log.insert(Mark { topic: topic.clone(), id });
            }
        }
    }

    /// The envelopes up to these that had not been dispatched, in the order of `ids`.
    pub(super) fn dispatch(&mut self, ids: &[Id]) -> Vec<Mark> {
        let mut envelopes = Vec::new();
        for &last in ids {
            let Some(topic) = self.log.topic_of(last) else { continue };
            let dispatched = self.dispatched.entry(topic.clone()).or_default();
            let new = self.log.above(topic, *dispatched).iter().take_while(|&&id| id <= last);
            envelopes.extend(new.map(|&id| Mark { topic: topic.clone(), id }));
            *dispatched = last.max(*dispatched);
        }
        envelopes
    }

    pub(super) fn ask(
        &mut self,
        id: Id,
        is_of_heads: bool,
        ranges: Vec<Range>,
        updates_before: usize,
    ) {
        let parts = ranges.into_iter().map(|range| {
            let dispatched = self.dispatched.get(&range.topic).copied().unwrap_or_default();
            let known =
                self.found.get(&range.topic).map_or(dispatched, |&found| found.max(dispatched));
            Part { range, dispatched, known }
        });
        let parts = parts.collect();
        self.open.push_back(Read { id, is_of_heads, parts, updates_before });
    }

    /// Forgets the stream that has ended.
    pub(super) fn close(&mut self) {
        self.open.clear();
        self.heads_given.clear();
    }

    pub(super) fn fail_oldest(&mut self) -> Option<Event> {
        Some(Event::ReadFailed { read: self.open.pop_front()?.id })
    }

    pub(super) fn heads(&mut self, hidden: &[Id]) -> Option<Event> {
        let read = self.take_oldest(true)?;
        let mut heads = Vec::new();
        for part in read.parts {
            let stored = self.find(&part, hidden, usize::MAX).last().copied().unwrap_or_default();
            self.heads_given
                .entry(part.range.topic)
                .or_default()
                .push((read.updates_before, stored));
            heads.push(Head { stored, dispatched: part.dispatched });
        }
        Some(Event::Heads { read: read.id, heads })
    }

    pub(super) fn page(&mut self, hidden: &[Id], ranges: usize, rows: usize) -> Option<Event> {
        let read = self.take_oldest(false)?;
        let ids =
            read.parts.iter().take(ranges).map(|part| self.find(part, hidden, rows)).collect();
        Some(Event::Page { read: read.id, ids })
    }

    fn take_oldest(&mut self, is_of_heads: bool) -> Option<Read> {
        let place = self.open.iter().position(|read| read.is_of_heads == is_of_heads)?;
        self.open.remove(place)
    }

    /// A server that lacks an envelope lacks the rest of its topic too. At `Core` it lacks nothing that is known.
    fn find(&mut self, Part { range, known, .. }: &Part, hidden: &[Id], rows: usize) -> Vec<Id> {
        let lacked = hidden.iter().filter(|&&id| self.log.topic_of(id) == Some(&range.topic));
        let first_lacked = lacked.filter(|&id| id > known || self.level == Level::Hardened).min();
        self.has_been_stale |= first_lacked.is_some_and(|id| id <= known);

        let visible = self.log.above(&range.topic, range.after).iter().take_while(|&id| {
            first_lacked.is_none_or(|lacked| id < lacked)
                && range.through.is_none_or(|last| *id <= last)
        });
        let ids: Vec<_> = visible.take(rows).copied().collect();
        if let Some(&last) = ids.last() {
            let found = self.found.entry(range.topic.clone()).or_default();
            *found = last.max(*found);
        }
        ids
    }

    /// The lowest target that can be true for a topic which the Update with this number has added.
    pub(super) fn lowest_target(&self, topic: &Hex, update: usize) -> Id {
        let given = self.heads_given.get(topic).into_iter().flatten();
        let since = given.filter(|&&(updates_before, _)| updates_before >= update);
        since.map(|&(_, head)| head).min().unwrap_or(self.log.head(topic))
    }
}
