//! The store's answers to the node's reads. They come late, and in any order.

use std::collections::VecDeque;

use super::Driver;
use crate::areas::subscribe::Subscribe;
use crate::areas::subscribe::format::{Cursor, Event, Read, Reply, Scan, StoreMany};
use crate::harness::json::Id;
use crate::harness::{Judged, Stop, Subject};

/// A wave that reads more often than this, and than the store has rows, is taken never to end.
const MAX_READS: usize = 10_000;

#[derive(Clone)]
pub(super) struct Reads {
    /// The most rows that the store returns at once.
    page: usize,
    /// Oldest first.
    outstanding: VecDeque<Pending>,
    /// Those that the node has cancelled, but that the store may answer all the same.
    cancelled: VecDeque<Pending>,
    /// The `limit` of the node's latest scan.
    limit: Option<usize>,
    pub(super) has_failed: bool,
}

#[derive(Clone)]
struct Pending {
    read: Read,
    /// Covers what the store held when it ran the read, if it has.
    seen: Option<Cursor>,
    /// Whether the `mutate_id` of its wave has been used again.
    is_orphan: bool,
}

impl Reads {
    pub(super) fn new(page: Option<usize>) -> Self {
        Self {
            page: page.unwrap_or(usize::MAX),
            outstanding: VecDeque::new(),
            cancelled: VecDeque::new(),
            limit: None,
            has_failed: false,
        }
    }

    pub(super) fn cancel(&mut self, number: Id) {
        while let Some(index) = self.outstanding.iter().position(|p| p.read.read == number) {
            self.cancelled.extend(self.outstanding.remove(index));
        }
    }

    pub(super) fn orphan(&mut self, wave: Id) {
        for pending in self.outstanding.iter_mut().filter(|pending| pending.read.wave == wave) {
            pending.is_orphan = true;
        }
    }

    pub(super) fn clear(&mut self) {
        self.outstanding.clear();
        self.cancelled.clear();
    }

    fn take_oldest(&mut self, wave: Option<Id>) -> Option<Pending> {
        let mut waves = self.outstanding.iter().map(|pending| pending.read.wave);
        let oldest = waves.position(|other| wave.is_none_or(|wave| wave == other))?;
        self.outstanding.remove(oldest)
    }
}

impl<S: Subject<Subscribe>> Driver<S> {
    #[cfg(feature = "models")]
    pub(crate) fn reads(&self) -> impl Iterator<Item = &Read> {
        self.reads.outstanding.iter().map(|pending| &pending.read)
    }

    pub(super) fn store_many(&mut self, many: &StoreMany) {
        let mut count = many.count as usize;
        if let (Some(extra), Some(limit)) = (many.past_limit, self.reads.limit) {
            count = count.min(limit.saturating_add_signed(extra.into()));
        }
        for envelope in many.envelopes().take(count) {
            self.store.insert(envelope);
        }
    }

    pub(super) fn begin_read(&mut self, read: Read) {
        // The node could not tell the answer to the old read from the answer to this one.
        self.reads.cancelled.retain(|pending| pending.read.read != read.read);
        if let Some(scan) = &read.scan {
            self.reads.limit = Some(scan.most_rows());
        }
        let seen = self.feed.is_racing().then(|| self.store.ceiling());
        self.reads.outstanding.push_back(Pending { read, seen, is_orphan: false });
    }

    pub(super) fn run_reads(&mut self) {
        for pending in &mut self.reads.outstanding {
            pending.seen.get_or_insert_with(|| self.store.ceiling());
        }
    }

    /// Returns whether there was a read to answer.
    pub(super) fn answer(&mut self, wave: Option<Id>) -> Judged<bool> {
        let Some(pending) = self.reads.take_oldest(wave) else { return Ok(false) };
        self.respond(pending, &Reply::default())?;
        Ok(true)
    }

    pub(super) fn finish(&mut self, wave: Option<Id>) -> Judged {
        let most = MAX_READS + self.store.len();
        for _ in 0..most {
            if !self.answer(wave)? {
                return Ok(());
            }
        }
        Err(Stop::breach("SUB-18", format!("the reading goes on after {most} answers")))
    }

    pub(super) fn fail(&mut self, wave: Id) -> Judged {
        let Some(pending) = self.reads.take_oldest(Some(wave)) else { return Ok(()) };
        self.respond(pending, &Reply { fails: true, ..Reply::default() })
    }

    pub(super) fn reply(&mut self, reply: &Reply) -> Judged {
        let Reads { outstanding, cancelled, .. } = &mut self.reads;
        let reads = if reply.cancelled { cancelled } else { outstanding };
        let index = (reply.index as usize).checked_rem(reads.len());
        let Some(pending) = index.and_then(|index| reads.remove(index)) else { return Ok(()) };
        self.respond(pending, reply)
    }

    fn respond(&mut self, pending: Pending, reply: &Reply) -> Judged {
        let Pending { read: Read { read, wave, scan }, seen, is_orphan } = pending;
        if reply.fails {
            // A read that the node has given up is no cause to end the stream.
            if !reply.cancelled {
                self.monitor.read_failed(wave);
                self.reads.has_failed = true;
            }
            return self.tell(Event::ReadFailed { read });
        }
        if !reply.cancelled && !is_orphan {
            self.monitor.read_answered(wave, &self.store);
        }
        let seen = seen.unwrap_or_else(|| self.store.ceiling());
        let event = match scan {
            None => Event::Ceiling { read, ceiling: seen },
            Some(scan) => self.page(read, &scan, &seen, reply),
        };
        self.tell(event)
    }

    fn page(&mut self, read: Id, scan: &Scan, seen: &Cursor, reply: &Reply) -> Event {
        let most = scan.most_rows().min(self.reads.page).min(reply.rows.unwrap_or(usize::MAX));
        let mut selected = self.store.scan(scan).filter(|row| !row.is_above(seen));
        let rows: Vec<_> = selected.by_ref().take(most).cloned().collect();
        let more = selected.next().is_some() || (reply.more && !rows.is_empty());
        self.monitor.rows(&rows);
        Event::Page { read, rows, more }
    }
}
