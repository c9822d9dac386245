//! What a client does about one group's callback.

use std::mem::take;

use super::{Callbacks, Event, Hitch, Report, Value};
use crate::define::{List, Story, pop_front};

/// The reports of one group. Only `seen` survives a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reporter {
    /// Changes whose round has not ended.
    pub(super) recorded: List<Report, 8>,
    pub(super) waiting: List<Report, 8>,
    /// The value of the report that is running.
    pub(super) running: Option<Value>,
    /// The value of the last report, once it has returned.
    seen: Option<Value>,
}

/// What a reporter does that others can see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Told {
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
    fn default() -> Self {
        Self {
            recorded: List::new(),
            waiting: List::new(),
            running: None,
            seen: Some(Value::default()),
        }
    }
}

impl Reporter {
    /// CBK-11.
    pub fn join(&mut self, model: &Callbacks, new: Value, story: &mut Story<Event>) {
        if model.switches.report_welcome && new != Value::default() {
            self.recorded.push(Report { old: Some(Value::default()), new });
            story.tell(Event::FirstValueRecorded {});
        }
    }

    /// One message takes the field from `old` to `new` (CBK-1, CBK-2, CBK-8, CBK-12).
    pub fn message(
        &mut self,
        model: &Callbacks,
        old: Value,
        new: Value,
        hitch: Option<Hitch>,
        story: &mut Story<Event>,
    ) {
        let switches = &model.switches;
        let read = match hitch {
            None => Some(new),
            Some(Hitch::Unreadable) => (!switches.need_both_reads).then(Value::default),
            Some(Hitch::Rollback) => (!switches.record_after_commit).then_some(new),
            Some(Hitch::AfterCommit) => switches.survive_late_failure.then_some(new),
        };
        match read.filter(|&new| new != old) {
            Some(new) => {
                self.recorded.push(Report { old: Some(old), new });
                story.tell(Event::Recorded {});
            }
            None => story.tell(Event::NothingRecorded {}),
        }
    }

    /// Whether a round that has nothing else to report would make a catch-up (CBK-13).
    pub(super) fn is_behind(&self, model: &Callbacks, value: Value) -> bool {
        model.switches.catch_up && self.running.is_none() && self.seen != Some(value)
    }

    /// A round ends while the field holds `value` (CBK-3, CBK-5, CBK-7).
    pub fn end_round(
        &mut self,
        model: &Callbacks,
        value: Value,
        story: &mut Story<Event>,
    ) -> Vec<Told> {
        let batch = take(&mut self.recorded);
        let overtaken =
            if model.switches.one_queue { List::new() } else { take(&mut self.waiting) };
        self.waiting.extend(batch.into_iter().chain(overtaken));
        if self.running.is_some() {
            story.tell(Event::ReturnsAtOnce {});
            return vec![Told::Unlock, Told::Done];
        }
        if self.waiting.is_empty() && self.is_behind(model, value) {
            self.waiting.push(Report { old: None, new: value });
        }
        match self.start_next(story) {
            Some(call) if model.switches.unlock_first => vec![Told::Unlock, call],
            Some(call) => {
                story.tell(Event::KeepsLock {});
                vec![call]
            }
            None => vec![Told::Unlock, Told::Done],
        }
    }

    /// The running callback returns (CBK-4).
    pub fn returned(&mut self, story: &mut Story<Event>) -> Vec<Told> {
        self.seen = self.running.take();
        vec![self.start_next(story).unwrap_or(Told::Drained)]
    }

    /// The running callback has used up its time (CBK-6).
    pub fn expire(&mut self, model: &Callbacks, story: &mut Story<Event>) -> Vec<Told> {
        if !model.switches.timeout || self.running.take().is_none() {
            return Vec::new();
        }
        if !take(&mut self.waiting).is_empty() {
            story.tell(Event::BatchDropped {});
        }
        vec![Told::Expired, Told::Drained]
    }

    /// Loses what was only in memory.
    pub fn crash(&mut self) {
        *self = Self { seen: self.seen, ..Self::default() };
    }

    fn start_next(&mut self, story: &mut Story<Event>) -> Option<Told> {
        let report = pop_front(&mut self.waiting)?;
        (self.running, self.seen) = (Some(report.new), None);
        story.tell(match report {
            Report { old: Some(old), new } => Event::Reports { old, new },
            Report { old: None, new } => Event::CatchesUp { new },
        });
        Some(Told::Call(report))
    }
}
