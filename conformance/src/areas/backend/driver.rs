//! The runner's part in a `backend` case: the client, the tailer, and the order in which things happen.

use std::collections::BTreeSet;
use std::mem::take;

use super::clock::Clock;
use super::format::{Answer, Ending, Event, Frame, Mark, Op, Output, Range, Request, Setup, Step};
use super::reads::Reads;
use super::{Backend, Monitor};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, Subject, require};

/// The most ticks in one wait. The last of them covers whatever time is left.
const MOST_TICKS: usize = 32;

/// A stream may pause before it reads again, so settling gives it this many pauses, of a second each.
const PAUSES: usize = 5;

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    setup: Setup,
    reads: Reads,
    stream: Stream,
    /// The frames of the step in progress, if the subject has had a part in it.
    frames: Option<Vec<Frame>>,
}

/// What begins anew when the client reopens.
#[derive(Clone)]
struct Stream {
    monitor: Monitor,
    clock: Clock,
    watched: BTreeSet<Hex>,
    /// The nonce of the last Ping that was answered.
    last_pong: Option<Id>,
    /// How many Updates have been sent, and how many applied.
    updates: usize,
    applied: usize,
}

impl Stream {
    fn new(setup: &Setup) -> Self {
        Self {
            monitor: Monitor::new(setup.limits, setup.static_topics.as_deref()),
            clock: Clock::new(setup),
            watched: BTreeSet::new(),
            last_pong: None,
            updates: setup.static_topics.is_some().into(),
            applied: 0,
        }
    }
}

impl<S: Subject<Backend>> Driver<S> {
    pub(super) fn start(setup: &Setup, level: Level, subject: S) -> Judged<Self> {
        let mut driver = Self {
            subject,
            setup: setup.clone(),
            reads: Reads::new(level),
            stream: Stream::new(setup),
            frames: None,
        };
        driver.open().map_err(|stop| stop.during("start"))?;
        Ok(driver)
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        self.stream.monitor.ending()
    }

    pub(super) fn has_read_stale(&self) -> bool {
        self.reads.has_been_stale
    }

    /// Takes one step. Gives the frames that it drew, or `None` if the subject had no part in it.
    pub(super) fn take(&mut self, step: &Step) -> Judged<Option<Vec<Frame>>> {
        self.frames = None;
        match step {
            Step::Store { topic, id, more } => self.reads.store(topic, *id, *more),
            Step::Dispatch { ids } => self.dispatch(ids.as_deref())?,
            Step::Request { request } => self.request(request.clone())?,
            Step::Pong { again: false } => self.answer_ping()?,
            Step::Pong { again: true } => {
                if let Some(nonce) = self.stream.last_pong {
                    self.request(Request::Pong(nonce))?;
                }
            }
            Step::HalfClose {} if self.can_send() => {
                self.stream.monitor.half_close();
                self.tell(Event::HalfClose)?;
            }
            Step::HalfClose {} => {}
            Step::Heads { hidden } => _ = self.answer_heads(hidden)?,
            Step::Page { hidden, ranges, rows } => {
                let [ranges, rows] =
                    [ranges, rows].map(|most| most.map_or(usize::MAX, |it| it.max(1) as usize));
                self.answer_fetch(hidden, ranges, rows)?;
            }
            Step::FailRead {} => {
                if let Some(event) = self.reads.fail_oldest() {
                    // The stream may also read again.
                    self.stream.monitor.may_end(Ending::Unavailable);
                    self.tell(event)?;
                }
            }
            Step::Overflow {} => {
                self.stream.monitor.must_end(
                    Ending::ResourceExhausted,
                    "BKD-32",
                    "an envelope was dropped",
                );
                self.tell(Event::Overflow)?;
            }
            Step::Interrupt {} => {
                self.stream.monitor.must_end(
                    Ending::Unavailable,
                    "BKD-32",
                    "the tailer has failed",
                );
                self.tell(Event::Interrupted)?;
            }
            Step::Reopen {} if self.ending().is_some() => {
                self.stream = Stream::new(&self.setup);
                self.open()?;
            }
            Step::Reopen {} => {}
            Step::Wait { ms } => self.wait((*ms).into())?,
            Step::Settle {} => self.settle()?,
        }
        Ok(take(&mut self.frames))
    }

    fn open(&mut self) -> Judged {
        let answer = self.subject.start(&self.setup)?;
        self.carry_out(answer)?;
        let is_static = self.setup.static_topics.is_some();
        let has_sent = self.frames.as_ref().is_some_and(|frames| !frames.is_empty());
        require!(is_static || has_sent, "BKD-20", "Started does not come when the stream opens");
        Ok(())
    }

    /// A client says no more once it has given a cause to end the stream.
    fn can_send(&self) -> bool {
        self.setup.static_topics.is_none() && !self.stream.monitor.is_doomed()
    }

    fn request(&mut self, request: Request) -> Judged {
        if !self.can_send() {
            return Ok(());
        }
        let Stream { monitor, clock, updates, .. } = &mut self.stream;
        if clock.admits(&request) {
            monitor.request(&request);
        } else {
            // It may be invalid too, and then either status will do.
            let mut with_request = monitor.clone();
            with_request.request(&request);
            if with_request.is_doomed() {
                monitor.may_end(Ending::InvalidArgument);
            }
            monitor.must_end(
                Ending::ResourceExhausted,
                "BKD-28",
                "a frame for which the bucket has no token",
            );
        }
        *updates += usize::from(matches!(request, Request::Update(_)));
        self.tell(Event::Request { request })
    }

    fn answer_ping(&mut self) -> Judged {
        let Some(nonce) = self.stream.monitor.open_ping() else { return Ok(()) };
        self.stream.last_pong = Some(nonce);
        self.request(Request::Pong(nonce))
    }

    fn dispatch(&mut self, ids: Option<&[Id]>) -> Judged {
        let mut envelopes = match ids {
            Some(ids) => self.reads.dispatch(ids),
            None => {
                let mut all = self.reads.dispatch(&self.reads.log.heads());
                all.sort_by_key(|envelope| envelope.id);
                all
            }
        };
        envelopes.retain(|envelope| self.stream.watched.contains(&envelope.topic));
        if envelopes.is_empty() { Ok(()) } else { self.tell(Event::Live { envelopes }) }
    }

    /// Says whether there was such a read.
    fn answer_heads(&mut self, hidden: &[Id]) -> Judged<bool> {
        let Some(event) = self.reads.heads(hidden) else { return Ok(false) };
        self.tell_of_read(event)
    }

    fn answer_fetch(&mut self, hidden: &[Id], ranges: usize, rows: usize) -> Judged<bool> {
        let Some(event) = self.reads.page(hidden, ranges, rows) else { return Ok(false) };
        self.tell_of_read(event)
    }

    fn tell_of_read(&mut self, event: Event) -> Judged<bool> {
        if self.reads.has_been_stale {
            self.stream.monitor.note_lag();
        }
        self.tell(event)?;
        Ok(true)
    }

    /// An Update may take its token when it comes or when its turn does, so none waits while time passes.
    fn wait(&mut self, ms: u64) -> Judged {
        self.answer_all(false)?;
        let end = self.stream.clock.now + ms;
        for tick in 1..=MOST_TICKS {
            let Stream { monitor, clock, .. } = &mut self.stream;
            if clock.now == end || monitor.ending().is_some() {
                break;
            }
            let time = if tick == MOST_TICKS { end } else { clock.next_stop(monitor, end) };
            clock.advance_to(time, monitor);
            self.tell(Event::Tick)?;
            self.stream.clock.check(&self.stream.monitor)?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Judged {
        self.dispatch(None)?;
        self.answer_all(true)?;
        for _ in 0..PAUSES {
            let monitor = &self.stream.monitor;
            if monitor.is_doomed() || monitor.check_settled(&self.reads.log).is_ok() {
                break;
            }
            // The client answers in time, so that no deadline hides what is owed.
            for _ in 0..4 {
                self.answer_ping()?;
                self.wait(250.min(u64::from(self.setup.pong_wait_ms) - 1))?;
            }
            self.answer_all(true)?;
        }
        self.stream.monitor.check_settled(&self.reads.log)
    }

    fn answer_all(&mut self, with_fetches: bool) -> Judged {
        // Each Update may have every envelope fetched again, one at a time.
        let most = (self.reads.log.len() + 64) * (self.stream.updates + 64);
        for _ in 0..most.min(20_000) {
            let has_answered = self.answer_heads(&[])?
                || with_fetches && self.answer_fetch(&[], usize::MAX, usize::MAX)?;
            if !has_answered {
                return Ok(());
            }
        }
        Err(Stop::breach("BKD-24", "the stream reads again and again, and never gets to an end"))
    }

    fn tell(&mut self, event: Event) -> Judged {
        if self.ending().is_some() {
            return Ok(());
        }
        let answer = self.subject.apply(&Op { event, now_ms: self.stream.clock.now })?;
        self.carry_out(answer)
    }

    fn carry_out(&mut self, answer: Answer) -> Judged {
        self.frames.get_or_insert_default();
        for output in answer.outputs {
            let stream = &mut self.stream;
            match output {
                Output::Send(frame) => self.receive(frame)?,
                Output::Watch(topics) => stream.watched.extend(topics),
                Output::Unwatch(topics) => {
                    for topic in &topics {
                        stream.watched.remove(topic);
                    }
                }
                Output::ReadHeads { read, topics } => {
                    let ranges = topics.into_iter().map(|topic| Range {
                        topic,
                        after: Id(0),
                        through: None,
                    });
                    self.reads.ask(read, true, ranges.collect(), stream.updates);
                }
                Output::Fetch { read, ranges } => {
                    self.reads.ask(read, false, ranges, stream.updates)
                }
                Output::End(status) => stream.monitor.end(status)?,
            }
        }
        if self.ending().is_some() {
            self.reads.close();
        }
        Ok(())
    }

    fn receive(&mut self, frame: Frame) -> Judged {
        self.stream.monitor.frame(&frame, &self.reads.log)?;
        self.stream.clock.note(&frame)?;
        match &frame {
            Frame::Applied { targets, .. } => self.check_targets(targets)?,
            Frame::Started { targets, .. } if self.setup.static_topics.is_some() => {
                self.check_targets(targets)?
            }
            _ => {}
        }
        self.frames.get_or_insert_default().push(frame);
        Ok(())
    }

    fn check_targets(&mut self, targets: &[Mark]) -> Judged {
        self.stream.applied += 1;
        for Mark { topic, id } in targets {
            let head = self.reads.lowest_target(topic, self.stream.applied);
            require!(*id >= head, "BKD-22", [head, id], "the target of {topic} is below its head");
        }
        Ok(())
    }
}
