//! One group's queue of reports.

use std::collections::VecDeque;
use std::time::Duration;

use super::{CallId, Callbacks, Change, Input, Mark, Output, ReadField};

/// Turns one group's changes into reports: one at a time, in order, and with no lock held.
///
/// All rounds share one queue. So a callback's own sync adds to the back of it, and cannot report
/// ahead of the batch that is waiting (CBK-5).
#[derive(Clone, Debug)]
pub struct Reporter {
    is_registered: bool,
    timeout: Duration,
    mark: Mark,
    message: Message,
    /// Changes whose round still holds a lock (CBK-3).
    recorded: Vec<Change>,
    waiting: VecDeque<Change>,
    running: Option<Running>,
    calls: u64,
}

/// What is known of the message whose transaction is open.
#[derive(Clone, Debug, Default)]
enum Message {
    /// There is none, or it gives no change.
    #[default]
    Unwatched,
    /// The field held this before it.
    Began(Option<Vec<u8>>),
    /// It makes this change, if its transaction commits.
    Changed(Change),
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
            is_registered: callbacks.app_data.is_some(),
            timeout: callbacks.app_data_timeout,
            mark,
            message: Message::Unwatched,
            recorded: Vec::new(),
            waiting: VecDeque::new(),
            running: None,
            calls: 0,
        }
    }

    /// Handles `input`. Time is a [`Duration`] since any fixed origin.
    #[inline]
    pub fn step(&mut self, now: Duration, input: Input) -> Vec<Output> {
        let mut out = Vec::new();
        match input {
            Input::EndRound { round, read } => self.end_round(now, round, read, &mut out),
            // With nobody to tell, the field is never read (CBK-10).
            _ if !self.is_registered => {}
            Input::Joined(read) => self.joined(read),
            Input::BeforeMessage(read) => self.before_message(read),
            Input::AfterMessage(read) => self.after_message(read),
            Input::Committed => self.committed(),
            // Only an open transaction is undone. What has committed is still owed (CBK-12).
            Input::Failed => self.message = Message::Unwatched,
            Input::Returned(call) => self.returned(now, call, &mut out),
            Input::Tick => self.tick(now, &mut out),
        }
        out
    }

    /// When to step with [`Input::Tick`], unless another input comes first. Any step may change it.
    pub fn deadline(&self) -> Option<Duration> {
        self.running.as_ref().map(|running| running.deadline)
    }

    /// A new member has seen an absent field, so any value is a change (CBK-11).
    fn joined(&mut self, read: ReadField) {
        if let Ok(Some(first)) = read() {
            self.recorded.push(Change::between(None, Some(first)));
        }
    }

    /// A failed read is not an absent field, so without both readings there is no change (CBK-8).
    fn before_message(&mut self, read: ReadField) {
        self.message = match read() {
            Ok(old) => Message::Began(old),
            Err(_) => Message::Unwatched,
        };
    }

    /// Writing the same value is no change (CBK-2).
    fn after_message(&mut self, read: ReadField) {
        if let Message::Began(old) = std::mem::take(&mut self.message)
            && let Ok(new) = read()
            && old != new
        {
            self.message = Message::Changed(Change::between(old, new));
        }
    }

    /// The change is recorded at once, so that no later failure can lose it (CBK-12).
    fn committed(&mut self) {
        if let Message::Changed(change) = std::mem::take(&mut self.message) {
            self.recorded.push(change);
        }
    }

    fn end_round(&mut self, now: Duration, round: u64, read: ReadField, out: &mut Vec<Output>) {
        // A callback may write to this group, and would wait for ever for a lock that its own round
        // held (CBK-3).
        out.push(Output::Unlock);
        self.waiting.extend(self.recorded.drain(..));
        // This round may be the running callback's own write, so it must not wait for it (CBK-7).
        if self.running.is_some() || !self.is_registered {
            out.push(Output::Done(round));
            return;
        }
        match self.waiting.pop_front().or_else(|| self.catch_up(read)) {
            Some(change) => self.start(now, round, change, out),
            None => out.push(Output::Done(round)),
        }
    }

    /// The report that a host needs if a timeout, a failed read or a crash has left it without the
    /// present value (CBK-13).
    fn catch_up(&self, read: ReadField) -> Option<Change> {
        let new = read().ok()?;
        match &self.mark {
            Mark::Seen(seen) if *seen == new => None,
            Mark::Seen(_) | Mark::Unsure => Some(Change { old: None, new, catch_up: true }),
        }
    }

    fn start(&mut self, now: Duration, round: u64, change: Change, out: &mut Vec<Output>) {
        // After a crash during the callback, nobody knows what the host has seen (CBK-13).
        if self.mark != Mark::Unsure {
            self.mark = Mark::Unsure;
            out.push(Output::Save(Mark::Unsure));
        }
        self.calls += 1;
        let call = CallId(self.calls);
        let deadline = now.saturating_add(self.timeout);
        self.running = Some(Running { call, value: change.new.clone(), deadline, round });
        out.push(Output::Call(call, change));
    }

    fn returned(&mut self, now: Duration, call: CallId, out: &mut Vec<Output>) {
        let Some(ended) = self.running.take_if(|running| running.call == call) else { return };
        if let Some(change) = self.waiting.pop_front() {
            self.start(now, ended.round, change, out);
            return;
        }
        self.mark = Mark::Seen(ended.value);
        out.push(Output::Save(self.mark.clone()));
        out.push(Output::Done(ended.round));
    }

    /// Abandons a callback whose time is up, so that a slow host cannot hold up its round (CBK-6).
    fn tick(&mut self, now: Duration, out: &mut Vec<Output>) {
        let Some(late) = self.running.take_if(|running| running.deadline <= now) else { return };
        out.push(Output::Expired { call: late.call, dropped: self.waiting.len() });
        out.push(Output::Done(late.round));
        self.waiting.clear();
    }
}
