//! One group's queue of reports.

use std::collections::VecDeque;
use std::time::Duration;

use super::{CallId, Callbacks, Change, Mark, Output};
use crate::cores::intents::Unreadable;

type Reading = Result<Option<Vec<u8>>, Unreadable>;

/// Turns one group's changes into reports: one at a time, in order, and with no lock held.
///
/// All rounds share one queue. So a callback's own sync adds to the back of it, and cannot report
/// ahead of the batch that is waiting (CBK-5).
#[derive(Clone, Debug)]
pub struct Reporter {
    /// `None` if no callback is registered.
    timeout: Option<Duration>,
    mark: Mark,
    /// Changes whose round still holds a lock (CBK-3).
    recorded: Vec<Change>,
    waiting: VecDeque<Change>,
    running: Option<Running>,
    calls: u64,
}

#[derive(Clone, Debug)]
struct Running {
    call: CallId,
    value: Option<Vec<u8>>,
    deadline: Duration,
    /// The round that started this run of reports, and returns when it ends (CBK-7).
    round: u64,
}

impl Reporter {
    /// A reporter for a host that has seen `mark`.
    pub fn new<H>(callbacks: &Callbacks<H>, mark: Mark) -> Self {
        Self {
            timeout: callbacks.app_data.as_ref().map(|_| callbacks.app_data_timeout),
            mark,
            recorded: Vec::new(),
            waiting: VecDeque::new(),
            running: None,
            calls: 0,
        }
    }

    /// Processes one message, and reads the field round it. `read` must read nothing else (CBK-9).
    pub fn watch<G, T, E>(
        &self,
        group: &mut G,
        read: impl Fn(&G) -> Reading,
        process: impl FnOnce(&mut G) -> Result<T, E>,
    ) -> Result<(T, Option<Change>), E> {
        // CBK-8 and CBK-10.
        let before = self.timeout.and_then(|_| read(group).ok());
        let processed = process(group)?;
        let both = before.and_then(|old| Some((old, read(group).ok()?)));
        let change = both.filter(|(old, new)| old != new);
        Ok((processed, change.map(|(old, new)| Change::between(old, new))))
    }

    /// Takes what [`watch`](Self::watch) found. Call it as soon as the transaction has committed,
    /// before anything else that can fail (CBK-12).
    pub fn record(&mut self, change: Option<Change>) {
        self.recorded.extend(change);
    }

    /// Records the value that a new member finds (CBK-11).
    pub fn joined(&mut self, read: impl FnOnce() -> Reading) {
        let first = self.timeout.and_then(|_| read().ok()?);
        self.record(first.map(|value| Change::between(None, Some(value))));
    }

    /// Hands over the batch. Call it once the round has freed its locks, with a number of your
    /// choice, and let the round return on [`Output::Done`].
    pub fn end_round(
        &mut self,
        now: Duration,
        round: u64,
        read: impl FnOnce() -> Reading,
    ) -> Vec<Output> {
        self.waiting.extend(self.recorded.drain(..));
        if self.running.is_some() || self.timeout.is_none() {
            return vec![Output::Done(round)];
        }
        // CBK-13.
        if self.waiting.is_empty()
            && let Ok(new) = read()
            && !matches!(&self.mark, Mark::Seen(seen) if *seen == new)
        {
            self.waiting.push_back(Change { old: None, new, catch_up: true });
        }
        self.start_next(now, round).unwrap_or_else(|| vec![Output::Done(round)])
    }

    /// Notes that a callback has returned. That of an abandoned one is ignored.
    pub fn returned(&mut self, now: Duration, call: CallId) -> Vec<Output> {
        let Some(Running { value, round, .. }) =
            self.running.take_if(|running| running.call == call)
        else {
            return Vec::new();
        };
        self.start_next(now, round).unwrap_or_else(|| {
            self.mark = Mark::Seen(value);
            vec![Output::Save(self.mark.clone()), Output::Done(round)]
        })
    }

    /// Abandons the running callback if its time is up (CBK-6).
    pub fn tick(&mut self, now: Duration) -> Vec<Output> {
        let Some(Running { call, round, .. }) =
            self.running.take_if(|running| running.deadline <= now)
        else {
            return Vec::new();
        };
        let dropped = self.waiting.drain(..).count();
        vec![Output::Expired { call, dropped }, Output::Done(round)]
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        self.running.as_ref().map(|running| running.deadline)
    }

    fn start_next(&mut self, now: Duration, round: u64) -> Option<Vec<Output>> {
        let deadline = now.saturating_add(self.timeout?);
        let change = self.waiting.pop_front()?;
        self.calls += 1;
        let call = CallId(self.calls);
        self.running = Some(Running { call, value: change.new.clone(), deadline, round });
        let save = std::mem::replace(&mut self.mark, Mark::Unsure) != Mark::Unsure;
        Some(
            save.then_some(Output::Save(Mark::Unsure))
                .into_iter()
                .chain([Output::Call(call, change)])
                .collect(),
        )
    }
}
