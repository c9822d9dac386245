//! The runner's part in a `subscribe` case: client, store, live feed and clock.

use std::collections::{BTreeSet, VecDeque};

use super::Subscribe;
use super::format::{Answer, Cursor, Ending, Envelope, Event, Frame, Input, Op, Output, Read};
use super::format::{Request, Sequence, Signal, Step};
use super::monitor::Monitor;
use super::store::Store;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, Subject, require};

/// A wave that reads more often than this is taken never to end.
const MAX_READS: usize = 10_000;

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    monitor: Monitor,
    level: Level,
    now: u64,
    tick: u64,

    store: Store,
    page: usize,
    /// The outstanding reads, oldest first.
    reads: Vec<Read>,
    /// What publishers have handed over, by write number. An id of 0 is not assigned yet.
    writes: Vec<Envelope>,
    /// The write numbers of each open transaction.
    transactions: Vec<Vec<u32>>,

    watched: BTreeSet<Hex>,
    dispatched: Cursor,
    queue: VecDeque<Envelope>,
    capacity: usize,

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
            store: Store::default(),
            page: input.page.unwrap_or(usize::MAX),
            reads: Vec::new(),
            writes: Vec::new(),
            transactions: Vec::new(),
            watched: BTreeSet::new(),
            dispatched: Cursor::new(),
            queue: VecDeque::new(),
            capacity: input.queue.unwrap_or(usize::MAX),
            frames: Vec::new(),
        };
        driver.carry_out(answer).map_err(|stop| stop.during("start"))?;
        driver.frames.clear();
        Ok(driver)
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        self.ended().is_some_and(|ending| ending != Ending::Ok) && self.monitor.is_excused()
    }

    pub(crate) fn ended(&self) -> Option<Ending> {
        self.monitor.ended
    }

    #[cfg(feature = "models")]
    pub(crate) fn watched(&self) -> &BTreeSet<Hex> {
        &self.watched
    }

    #[cfg(feature = "models")]
    pub(crate) fn reads(&self) -> &[Read] {
        &self.reads
    }

    /// Takes one step, and returns the frames that it drew.
    pub(crate) fn take(&mut self, step: &Step) -> Judged<Vec<Frame>> {
        match step.clone() {
            Step::Store { envelope } => self.store.insert(envelope),
            Step::Publish { topic, sequence } => {
                self.writes.push(Envelope {
                    topic: topic.clone(),
                    sequence,
                    id: Id(0),
                    size: 0,
                    unusable: false,
                });
                self.tell(Event::Publish { write: self.writes.len() as u32, topic, sequence })?;
            }
            Step::Commit { write } => self.commit(write)?,
            Step::Dispatch { sequence } => {
                self.dispatch(sequence)?;
            }
            Step::Deliver {} => self.deliver()?,
            Step::Flush {} => self.flush()?,
            Step::Request { request } => self.request(request)?,
            Step::Pong {} => self.pong()?,
            Step::Answer { wave } => {
                self.answer(Some(wave))?;
            }
            Step::Finish { wave } => self.finish(Some(wave))?,
            Step::Fail { wave } => {
                if let Some(Read { read, .. }) = self.take_read(Some(wave)) {
                    self.monitor.read_failed(wave);
                    self.tell(Event::ReadFailed { read })?;
                }
            }
            Step::Wait { ms } => self.wait(ms.into())?,
            Step::Signal { signal } => self.signal(signal)?,
        }
        Ok(std::mem::take(&mut self.frames))
    }

    /// Lets everything that is under way finish, live traffic first (SUB-17, SUB-18).
    pub(crate) fn settle(&mut self) -> Judged<Vec<Frame>> {
        if self.monitor.is_stalled() {
            self.signal(Signal::Drained)?;
        }
        while let Some(&write) = self.transactions.first().and_then(|writes| writes.first()) {
            self.commit(write)?;
        }
        self.flush()?;
        self.finish(None)?;
        // A node that retries a failed read may wait first, for less than a keepalive.
        for _ in 0..3 {
            if self.monitor.open_waves().next().is_some() {
                self.pong()?;
                self.wait(self.tick)?;
                self.finish(None)?;
            }
        }
        if let (Some(wave), None) = (self.monitor.open_waves().next(), self.ended()) {
            return Err(Stop::breach("SUB-18", format!("wave {wave} never ends")));
        }
        self.flush()?;
        Ok(std::mem::take(&mut self.frames))
    }

    fn request(&mut self, request: Request) -> Judged {
        if self.monitor.is_half_closed() {
            return Ok(());
        }
        self.monitor.arrival(&request, self.now);
        self.monitor.request(&request, |topic| self.store.newest_of(topic));
        self.tell(Event::Request { request: request.clone() })?;
        if let Request::Mutate(mutate) = request {
            self.monitor.ledger.close_leftovers(&mutate.removes, &self.store);
        }
        Ok(())
    }

    fn pong(&mut self) -> Judged {
        let Some(nonce) = self.monitor.keepalive.awaited() else { return Ok(()) };
        self.request(Request::Pong(nonce))
    }

    fn signal(&mut self, signal: Signal) -> Judged {
        self.monitor.signal(signal, self.now);
        self.tell(Event::Signal { signal })
    }

    fn wait(&mut self, ms: u64) -> Judged {
        let until = self.now + ms;
        while self.now < until {
            self.now = until.min(self.now + self.tick);
            self.tell(Event::Tick)?;
        }
        Ok(())
    }

    /// Returns whether the feed had anything to pass.
    fn dispatch(&mut self, sequence: u32) -> Judged<bool> {
        let Some(envelope) = self.store.next(sequence, &self.dispatched).cloned() else {
            return Ok(false);
        };
        self.dispatched.insert(Sequence(sequence), envelope.id);
        if self.watched.contains(&envelope.topic) && !envelope.unusable {
            if self.queue.len() < self.capacity {
                self.queue.push_back(envelope);
            } else {
                self.signal(Signal::Overflow)?;
            }
        }
        Ok(true)
    }

    fn deliver(&mut self) -> Judged {
        let Some(envelope) = self.queue.pop_front() else { return Ok(()) };
        self.tell(Event::Live { envelopes: vec![envelope] })
    }

    /// The queue goes in one batch, and the rest one by one, so that this never overflows.
    fn flush(&mut self) -> Judged {
        if !self.queue.is_empty() {
            let envelopes = self.queue.drain(..).collect();
            self.tell(Event::Live { envelopes })?;
        }
        for Sequence(sequence) in self.store.ceiling().into_keys() {
            while self.dispatch(sequence)? {
                self.deliver()?;
            }
        }
        self.monitor.check_delivered(&self.store)
    }

    fn take_read(&mut self, wave: Option<Id>) -> Option<Read> {
        let oldest =
            self.reads.iter().position(|read| wave.is_none_or(|wave| read.wave == wave))?;
        Some(self.reads.remove(oldest))
    }

    /// Returns whether there was a read to answer.
    fn answer(&mut self, wave: Option<Id>) -> Judged<bool> {
        let Some(Read { read, wave, scan }) = self.take_read(wave) else { return Ok(false) };
        self.monitor.read_answered(wave, &self.store);
        let event = match &scan {
            None => Event::Ceiling { read, ceiling: self.store.ceiling() },
            Some(scan) => {
                let mut selected = self.store.scan(scan).cloned();
                let rows = selected.by_ref().take(scan.limit.min(self.page)).collect();
                Event::Page { read, rows, more: selected.next().is_some() }
            }
        };
        self.tell(event)?;
        Ok(true)
    }

    fn finish(&mut self, wave: Option<Id>) -> Judged {
        for _ in 0..MAX_READS {
            if !self.answer(wave)? {
                return Ok(());
            }
        }
        Err(Stop::breach("SUB-18", format!("the reading goes on after {MAX_READS} answers")))
    }

    /// Gives the writes of a new transaction the next ids of their sequences.
    fn begin(&mut self, writes: Vec<u32>) -> Judged {
        for &write in &writes {
            let index = (write as usize).wrapping_sub(1);
            let Some(&Envelope { sequence, id: Id(0), .. }) = self.writes.get(index) else {
                return Err(Stop::failed(format!("write {write} is not waiting to start")));
            };
            let taken =
                self.writes.iter().filter(|w| w.sequence == sequence && w.id != Id(0)).count();
            self.writes[index].id = Id(taken as u64 + 1);
        }
        if !writes.is_empty() {
            self.transactions.push(writes);
        }
        Ok(())
    }

    fn commit(&mut self, write: u32) -> Judged {
        let Some(index) = self.transactions.iter().position(|writes| writes.contains(&write))
        else {
            return Ok(());
        };
        let writes = self.transactions.remove(index);
        // A reader that has seen a higher id would never come back for this one.
        let visible = self.store.ceiling();
        for envelope in writes.iter().map(|&write| &self.writes[write as usize - 1]) {
            require!(envelope.is_above(&visible), "SUB-32", "{envelope} appears after a higher id");
            self.store.insert(envelope.clone());
        }
        self.tell(Event::Written { sequence: self.writes[write as usize - 1].sequence, writes })
    }

    fn tell(&mut self, event: Event) -> Judged {
        if self.ended().is_some() {
            return Ok(());
        }
        match &event {
            Event::Live { envelopes } => self.monitor.feed(envelopes),
            Event::Page { rows, .. } => self.monitor.rows(rows),
            _ => {}
        }
        let answer = self.subject.apply(&Op { event, now_ms: self.now })?;
        self.carry_out(answer)
    }

    fn carry_out(&mut self, answer: Answer) -> Judged {
        for output in answer.outputs {
            match output {
                Output::Send(frame) => {
                    self.monitor.frame(&frame, self.now, &self.store)?;
                    self.frames.push(frame);
                }
                Output::Watch(topics) => self.watched.extend(topics),
                Output::Unwatch(topics) => self.watched.retain(|topic| !topics.contains(topic)),
                Output::Read(read) => {
                    let allowed = !self.monitor.is_stalled() || self.level == Level::Core;
                    require!(allowed, "SUB-33", "a read starts while frames are blocked");
                    self.reads.push(read);
                }
                Output::Cancel(id) => self.reads.retain(|read| read.read != id),
                Output::Write(writes) => self.begin(writes)?,
                Output::End(ending) => {
                    self.monitor.end(ending, self.now)?;
                    self.reads.clear();
                    self.watched.clear();
                }
            }
        }
        self.monitor.check(self.now)
    }
}
