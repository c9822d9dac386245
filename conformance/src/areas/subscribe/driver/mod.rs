//! The runner's part in a `subscribe` case: client, store, live feed and clock.

mod feed;
mod reads;
mod writes;

use super::Subscribe;
use super::format::{Answer, Ending, Event, Frame, Input, Op, Output, Request, Signal, Step};
use super::ledger::Ledger;
use super::monitor::Monitor;
use super::store::Store;
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Stop, Subject, require};
use feed::Feed;
use reads::Reads;
use writes::Writes;

/// The ticks for which a node may put off a wave: less than a keepalive.
const PATIENCE: usize = 3;
/// The ticks for which it may wait before it retries a failed read: ten keepalives.
const RETRY_PATIENCE: usize = 40;

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    monitor: Monitor,
    level: Level,
    now: u64,
    tick: u64,
    /// The nonce of the node's latest Ping.
    nonce: Id,
    /// Whether the case has come to a point from which no rule at its level says what follows.
    is_abandoned: bool,

    store: Store,
    reads: Reads,
    writes: Writes,
    feed: Feed,

    /// The frames of the step in progress.
    frames: Vec<Frame>,
}

impl<S: Subject<Subscribe>> Driver<S> {
    pub(crate) fn start(input: &Input, level: Level, mut subject: S) -> Judged<Self> {
        let setup = &input.setup;
        let answer = subject.start(setup).map_err(|stop| stop.during("start"))?;
        let mut driver = Self {
            subject,
            monitor: Monitor::with_setup(setup, level),
            level,
            now: 0,
            tick: (setup.keepalive_ms / 4).into(),
            nonce: Id(0),
            is_abandoned: false,
            store: Store::default(),
            reads: Reads::new(input.page),
            writes: Writes::default(),
            feed: Feed::new(input.queue),
            frames: Vec::new(),
        };
        driver.carry_out(answer).map_err(|stop| stop.during("start"))?;
        driver.frames.clear();
        Ok(driver)
    }

    pub(crate) fn ended(&self) -> Option<Ending> {
        self.monitor.ended
    }

    /// Whether the node hears of nothing more.
    pub(super) fn is_over(&self) -> bool {
        self.is_abandoned || self.ended().is_some()
    }

    /// Whether the case is over for a reason that it could not foresee, such as a node's own limit.
    pub(super) fn is_cut_short(&self) -> bool {
        let has_failed = self.ended().is_some_and(|ending| ending != Ending::Ok);
        self.is_abandoned || (self.level == Level::Core && has_failed && self.monitor.is_excused())
    }

    pub(super) fn ledger(&self) -> &Ledger {
        &self.monitor.ledger
    }

    /// Takes one step, and returns the frames that it drew.
    pub(crate) fn take(&mut self, step: &Step) -> Judged<Vec<Frame>> {
        let may_race = matches!(
            step,
            Step::Request { .. } | Step::Answer { .. } | Step::Finish { .. } | Step::Reply(_)
        );
        if !may_race {
            self.end_race();
        }
        match step {
            Step::Store { envelope } => self.store.insert(envelope.clone()),
            Step::StoreMany(many) => self.store_many(many),
            Step::Meanwhile { envelopes } => self.begin_race(envelopes),
            Step::Publish { topic, sequence } => self.publish(topic, *sequence)?,
            Step::Commit { write } => self.commit(*write)?,
            Step::Dispatch { sequence } => {
                self.dispatch(*sequence)?;
            }
            Step::Deliver {} => self.deliver(1)?,
            Step::Batch { count } => self.batch(*count)?,
            Step::Flush {} => self.flush()?,
            Step::Request { request } => self.request(request)?,
            Step::Pong {} => self.pong()?,
            Step::StrayPong { offset } => {
                let awaited = self.monitor.keepalive.awaited();
                let nonce = awaited.first().unwrap_or(&self.nonce);
                self.request(&Request::Pong(Id(nonce.0.wrapping_add(offset.0))))?;
            }
            Step::RunReads {} => self.run_reads(),
            Step::Answer { wave } => {
                self.answer(Some(*wave))?;
            }
            Step::Finish { wave } => self.finish(Some(*wave))?,
            Step::Fail { wave } => self.fail(*wave)?,
            Step::Reply(reply) => self.reply(reply)?,
            Step::Wait { ms } => self.wait((*ms).into())?,
            Step::Idle { ms } => self.idle((*ms).into())?,
            Step::Signal { signal } => self.signal(*signal)?,
        }
        if may_race {
            self.end_race();
        }
        Ok(std::mem::take(&mut self.frames))
    }

    /// Lets everything that is under way finish, live traffic first (SUB-17, SUB-18).
    pub(crate) fn settle(&mut self) -> Judged<Vec<Frame>> {
        self.end_race();
        if self.monitor.is_stalled() {
            self.signal(Signal::Drained)?;
        }
        self.commit_all()?;
        self.flush()?;
        self.finish(None)?;
        let patience = if self.reads.has_failed { RETRY_PATIENCE } else { PATIENCE };
        for _ in 0..patience {
            if self.unfinished_wave().is_none() {
                break;
            }
            self.idle(self.tick)?;
            self.finish(None)?;
        }
        if let Some(wave) = self.unfinished_wave() {
            return Err(Stop::breach("SUB-18", format!("wave {wave} never ends")));
        }
        self.flush()?;
        Ok(std::mem::take(&mut self.frames))
    }

    fn unfinished_wave(&self) -> Option<Id> {
        self.monitor.open_waves().next().filter(|_| !self.is_over())
    }

    fn request(&mut self, request: &Request) -> Judged {
        // gRPC carries no request after a half-close.
        if self.is_over() || self.monitor.is_half_closed() {
            return Ok(());
        }
        if let Request::Mutate(mutate) = request {
            // XIP-83 does not say what becomes of a topic without an identifier.
            if self.level == Level::Core && mutate.adds.iter().any(|add| add.topic.len() < 2) {
                self.is_abandoned = true;
                return Ok(());
            }
            self.reads.orphan(mutate.mutate_id);
        }
        let event = Event::Request { request: request.clone() };
        let mut answer = self.subject.apply(&Op { event, now_ms: self.now })?;
        self.send_batched(&mut answer)?;
        self.monitor.arrival(request, self.now);
        self.monitor.request(request, |topic| self.store.newest_of(topic));
        self.carry_out(answer)?;
        if let Request::Mutate(mutate) = request {
            self.monitor.ledger.close_leftovers(&mutate.removes, &self.store);
        }
        Ok(())
    }

    /// A node that batches live envelopes may send them before it handles a request. So the live
    /// frames at the head of its answer are judged first.
    fn send_batched(&mut self, answer: &mut Answer) -> Judged {
        let mut batched = 0;
        for output in &answer.outputs {
            let Output::Send(frame @ Frame::Envelopes { tag: Id(0), .. }) = output else { break };
            self.monitor.frame(frame, self.now, &self.store)?;
            self.frames.push(frame.clone());
            batched += 1;
        }
        answer.outputs.drain(..batched);
        Ok(())
    }

    /// Answers the Pings that wait now.
    fn pong(&mut self) -> Judged {
        for nonce in self.monitor.keepalive.awaited() {
            self.request(&Request::Pong(nonce))?;
        }
        Ok(())
    }

    fn signal(&mut self, signal: Signal) -> Judged {
        let is_repeat = match signal {
            Signal::HalfClose | Signal::RequestsBroke => self.monitor.is_half_closed(),
            _ => false,
        };
        if is_repeat {
            return Ok(());
        }
        self.monitor.signal(signal, self.now);
        self.tell(Event::Signal { signal })?;
        if matches!(signal, Signal::RequestsBroke | Signal::Shutdown) && self.ended().is_none() {
            self.is_abandoned = true;
        }
        Ok(())
    }

    fn wait(&mut self, ms: u64) -> Judged {
        let until = self.now + ms;
        while self.now < until && !self.is_over() {
            self.now = until.min(self.now + self.tick);
            self.tell(Event::Tick)?;
        }
        Ok(())
    }

    /// Waits like a client that answers every Ping at once.
    fn idle(&mut self, ms: u64) -> Judged {
        let until = self.now + ms;
        self.pong()?;
        while self.now < until && !self.is_over() {
            self.wait(self.tick.min(until - self.now))?;
            self.pong()?;
        }
        Ok(())
    }

    fn tell(&mut self, event: Event) -> Judged {
        if self.is_over() {
            return Ok(());
        }
        let answer = self.subject.apply(&Op { event, now_ms: self.now })?;
        self.carry_out(answer)
    }

    /// The outputs take effect in order, and the world may move on between them.
    fn carry_out(&mut self, answer: Answer) -> Judged {
        for output in answer.outputs {
            match output {
                Output::Send(frame) => {
                    self.monitor.frame(&frame, self.now, &self.store)?;
                    if let Frame::Ping(nonce) = frame {
                        self.nonce = nonce;
                    }
                    self.frames.push(frame);
                }
                Output::Watch(topics) => self.watch(topics),
                Output::Unwatch(topics) => self.feed.unwatch(&topics),
                Output::Read(read) => {
                    let allowed = !self.monitor.is_stalled() || self.level == Level::Core;
                    require!(allowed, "SUB-33", "a read starts while frames are blocked");
                    self.begin_read(read);
                }
                Output::Cancel(read) => self.reads.cancel(read),
                Output::Write(writes) => self.writes.begin(writes)?,
                Output::End(ending) => {
                    self.monitor.end(ending, self.now)?;
                    self.reads.clear();
                    self.feed.unwatch_all();
                }
            }
        }
        self.monitor.check(self.now)
    }
}
