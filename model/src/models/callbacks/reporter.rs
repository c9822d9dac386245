//! What a client does about one group's callback.
//!
//! A change is *recorded* when its transaction commits, is *waiting* once a round has ended, and is
//! *running* when every change before it has been reported.

use std::mem::take;

use super::{Bounds, Event, Fault, Report, Switches, Value, mistakes};
use crate::define::{List, Story, pop_front};

/// How many reports a reporter has room for.
const MAX_REPORTS: usize = 8;

/// Reports that have not started, oldest first. The spare places let a step that records too much
/// be judged.
pub(super) type Reports = List<Report, { MAX_REPORTS + 2 }>;

/// The design that one member runs.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub(super) bounds: &'a Bounds,
    pub(super) switches: &'a Switches,
}

/// The reports of one group. Only `seen` survives a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reporter {
    /// Changes whose round has not ended.
    pub(super) recorded: Reports,
    /// Changes that a round has handed over.
    pub(super) waiting: Reports,
    /// The value of the report that is running.
    pub(super) running: Option<Value>,
    /// The value of the last report, once it has returned.
    pub(super) seen: Option<Value>,
    /// The value of a report that another has started on top of. Only a mistake does that.
    pub(super) interrupted: Option<Value>,
}

/// What a reporter does that others can see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    /// The round that has just ended frees its lock.
    Unlock,
    /// That round returns without waiting.
    Done,
    /// The callback starts.
    Call(Report),
    /// The callback is abandoned.
    Expired,
    /// The round that waited frees its lock, if it has not, and returns.
    Drained,
}

impl Default for Reporter {
    /// A host that has been told nothing takes the field to be absent.
    fn default() -> Self {
        Self {
            recorded: List::new(),
            waiting: List::new(),
            running: None,
            seen: Some(Value::absent()),
            interrupted: None,
        }
    }
}

impl Reporter {
    /// Joining counts as a change from absent, because no message will ever tell the host of the
    /// value that the welcome brought (CBK-11).
    pub fn join(&mut self, client: Client, new: Value, story: &mut Story<Event>) {
        if client.switches.joins_silently() {
            // Mistake: only messages count as changes.
            return;
        }
        if new != Value::absent() {
            self.recorded.push(Report { old: Some(Value::absent()), new });
            story.tell(Event::FirstValueRecorded {});
        }
    }

    /// One message takes the field from `old` to `new`, unless its transaction rolls back.
    pub fn message(
        &mut self,
        client: Client,
        old: Value,
        new: Value,
        fault: Option<Fault>,
        story: &mut Story<Event>,
    ) {
        let switches = client.switches;
        if switches.loses_change_after_commit() && fault == Some(Fault::AfterCommit) {
            // Mistake: the error discards the change, and the message never comes again.
            story.tell(Event::NothingRecorded {});
            return;
        }
        if switches.records_before_commit() && fault == Some(Fault::Rollback) {
            // Mistake: the record outlives the rollback.
            self.record(old, new, story);
            return;
        }
        if switches.takes_failed_read_for_absent() && fault == Some(Fault::Unreadable) {
            // Mistake: the host will be told that the field was cleared.
            self.record(old, Value::absent(), story);
            return;
        }

        match fault {
            // Once the transaction has committed the change is real, whatever fails next (CBK-12).
            None | Some(Fault::AfterCommit) => self.record(old, new, story),
            // A rollback changes nothing (CBK-2), and a failed read gives no value to report
            // (CBK-8).
            Some(Fault::Rollback | Fault::Unreadable) => story.tell(Event::NothingRecorded {}),
        }
    }

    /// Records each change on its own (CBK-1). Writing the same value is no change (CBK-2).
    fn record(&mut self, old: Value, new: Value, story: &mut Story<Event>) {
        if new == old {
            story.tell(Event::NothingRecorded {});
        } else {
            self.recorded.push(Report { old: Some(old), new });
            story.tell(Event::Recorded {});
        }
    }

    /// A round ends while the field holds `value`. If it starts a report, it returns only when no
    /// report is left (CBK-7).
    pub fn end_round(
        &mut self,
        client: Client,
        value: Value,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        if client.switches.overlaps_reports() {
            // Mistake: a round reports its batch as if no report were running.
            mistakes::interrupt(self, client, story);
        }
        self.hand_over_batch(client, story);

        // This round may be the running callback's own write. If it waited for that callback, each
        // would wait for the other (CBK-7).
        if self.is_running() {
            story.tell(Event::ReturnsAtOnce {});
            return vec![Output::Unlock, Output::Done];
        }
        if self.waiting.is_empty() && self.owes_catch_up(client, value) {
            self.waiting.push(Report { old: None, new: value });
        }
        let Some(report) = self.start_next(story) else {
            return vec![Output::Unlock, Output::Done];
        };

        if client.switches.reports_under_lock() {
            // Mistake: the round keeps its lock until the reports end.
            story.tell(Event::KeepsLock {});
            return vec![Output::Call(report)];
        }
        if client.switches.returns_before_batch() {
            // Mistake: the reports run in the background.
            story.tell(Event::ReturnsEarly {});
            return vec![Output::Unlock, Output::Call(report), Output::Done];
        }
        // The lock goes first, because the callback may need it for a write (CBK-3).
        vec![Output::Unlock, Output::Call(report)]
    }

    /// All rounds share one queue, so changes are reported in the order of their messages (CBK-5).
    fn hand_over_batch(&mut self, client: Client, story: &mut Story<Event>) {
        let batch = take(&mut self.recorded);
        if client.switches.drops_when_full() {
            // Alternative: a slow host costs no memory.
            mistakes::enqueue(&mut self.waiting, batch, client, story);
            return;
        }
        if client.switches.lets_batch_overtake() {
            // Mistake: the newest batch is reported first.
            mistakes::overtake(&mut self.waiting, batch);
            return;
        }
        self.waiting.extend(batch);
    }

    /// Whether the host may lack `value`, which the field holds now. After a timeout, a crash or a
    /// failed read, nothing else would tell it until the field changed again (CBK-13).
    pub(super) fn owes_catch_up(&self, client: Client, value: Value) -> bool {
        if client.switches.skips_catch_up() {
            // Mistake: what the host has missed stays missed.
            return false;
        }
        !self.is_running() && self.seen != Some(value)
    }

    /// The running callback returns, and only now may the next one start (CBK-4).
    pub fn returned(&mut self, client: Client, story: &mut Story<Event>) -> Vec<Output> {
        self.seen = self.running.take();
        if let Some(report) = self.start_next(story) {
            return vec![Output::Call(report)];
        }
        if client.switches.overlaps_reports() {
            // Mistake: an older report may still be running.
            mistakes::resume(self);
        }
        vec![Output::Drained]
    }

    /// Whether the running report can time out. Every report has a timer, or a stuck callback would
    /// hold up its round for ever. Only a slow one uses up its time (CBK-6).
    pub fn can_expire(&self, client: Client, is_slow: bool) -> bool {
        if client.switches.waits_for_ever() {
            // Mistake: there is no timeout.
            return false;
        }
        if client.switches.times_out_early() && !self.waiting.is_empty() {
            // Mistake: the changes that wait share the timeout, so any callback may overrun.
            return self.is_running();
        }
        is_slow
    }

    /// The running callback has used up its time. It is abandoned, the changes that wait are
    /// dropped, and the round returns (CBK-6). `seen` stays erased, so a catch-up will follow.
    pub fn expire(&mut self, client: Client, story: &mut Story<Event>) -> Vec<Output> {
        self.running = None;
        if !self.waiting.is_empty() {
            self.waiting.clear();
            story.tell(Event::BatchDropped {});
        }
        if client.switches.overlaps_reports() {
            // Mistake: an older report may still be running.
            mistakes::resume(self);
        }
        vec![Output::Expired, Output::Drained]
    }

    /// Loses what was only in memory.
    pub fn crash(&mut self) {
        *self = Self { seen: self.seen, ..Self::default() };
    }

    /// Whether a report is running.
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(super) fn has_room(&self) -> bool {
        self.recorded.len() + self.waiting.len() < MAX_REPORTS
    }

    /// Starts the oldest report that waits, if there is one.
    fn start_next(&mut self, story: &mut Story<Event>) -> Option<Report> {
        let report = pop_front(&mut self.waiting)?;
        // Until the callback returns, nobody knows what the host has taken in (CBK-13).
        self.seen = None;
        self.running = Some(report.new);
        match report.old {
            Some(old) => story.tell(Event::Reports { old, new: report.new }),
            None => story.tell(Event::CatchesUp { new: report.new }),
        }
        Some(report)
    }
}
