//! The runner's part in a `connection` case: the caller, the clock, and the order of things.

use super::Connection;
use super::format::{Answer, Command, Condition, Event, Input, Op, Output, Step};
use super::monitor::Monitor;
use super::node::Node;
use super::timing::{self, LONGEST_WAIT};
use crate::areas::subscribe::Store;
use crate::areas::subscribe::format::{Binding, Ending, Frame};
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Stop, Subject, require};

/// A client that has more to say than this is taken never to stop.
const MAX_ROUNDS: usize = 10_000;

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    monitor: Monitor,
    binding: Binding,
    keepalive_ms: u32,
    now: u64,
    store: Store,
    /// The call that the client holds.
    node: Option<Node>,
    /// The outputs of the step in progress.
    outputs: Vec<Output>,
}

impl<S: Subject<Connection>> Driver<S> {
    pub(crate) fn start(
        input: &Input,
        level: Level,
        mut subject: S,
    ) -> Judged<(Self, Vec<Output>)> {
        let answer = subject.start(&input.setup).map_err(|stop| stop.during("start"))?;
        let mut driver = Self {
            subject,
            monitor: Monitor::new(&input.setup, input.keepalive_ms, level),
            binding: input.setup.binding,
            keepalive_ms: input.keepalive_ms,
            now: 0,
            store: Store::default(),
            node: None,
            outputs: Vec::new(),
        };
        driver
            .carry_out(&Op { event: Event::Tick, now_ms: 0 }, answer)
            .map_err(|stop| stop.during("start"))?;
        let outputs = std::mem::take(&mut driver.outputs);
        Ok((driver, outputs))
    }

    /// Takes one step, and returns the outputs that it drew.
    pub(crate) fn take(&mut self, step: &Step) -> Judged<Vec<Output>> {
        match (step.clone(), &mut self.node) {
            (Step::Store { envelope }, _) => self.store.insert(envelope),
            (Step::Caller { command }, _) => self.command(command)?,
            (Step::AwaitDial {}, _) => self.await_dial()?,
            (Step::Pull {}, _) => {
                self.pull()?;
            }
            (Step::Read {}, _) => {
                self.read()?;
            }
            (Step::Sync {}, _) => self.sync()?,
            (Step::Wait { ms }, _) => self.wait(ms.into())?,
            (Step::Suspend { ms }, _) => self.now += u64::from(ms),
            (_, None) => {}
            (Step::Serve { topic }, Some(node)) => {
                let tag = node.topics.get(&topic).map_or(Id(0), |(_, tag)| *tag);
                node.serve(tag, |other| *other == topic, 1, &self.store);
            }
            (Step::Complete { wave }, Some(node)) => node.complete(wave, &self.store),
            (Step::Ping {}, Some(node)) => node.ping(),
            (Step::Junk {}, Some(node)) => {
                node.send(None);
                node.send(Some(Frame::Pong(Id(123_456_789))));
            }
            (Step::Link { condition }, Some(node)) => {
                node.condition = condition;
                if node.loses_frames() {
                    node.frames.clear();
                }
            }
            (Step::End { status }, Some(_)) => self.tell(Event::Ended { status })?,
        }
        Ok(std::mem::take(&mut self.outputs))
    }

    /// Lets the client recover without further faults, and fails unless everything arrives (CON-14).
    pub(crate) fn settle(&mut self) -> Judged<Vec<Output>> {
        if self.monitor.is_blocked() {
            self.command(Command::Blocked(false))?;
        }
        self.sync()?;
        // A link that has lost frames stays dead, and only the watchdog can tell.
        let deadline = self.now + 4 * self.keepalive();
        while self.node.as_ref().is_some_and(Node::loses_frames) && self.now < deadline {
            self.wait(self.keepalive().div_ceil(4))?;
        }
        self.await_dial()?;
        if let Some(node) = &mut self.node
            && !node.loses_frames()
        {
            node.condition = Condition::Healthy;
        }
        self.sync()?;
        if !self.monitor.closing
            && let Some(missing) = self.monitor.owed(&self.store)
        {
            return Err(Stop::breach("CON-14", format!("the caller never gets {missing}")));
        }
        Ok(std::mem::take(&mut self.outputs))
    }

    fn keepalive(&self) -> u64 {
        timing::keepalive(self.keepalive_ms).into()
    }

    /// After a half-close, a caller only reads.
    fn command(&mut self, command: Command) -> Judged {
        if self.monitor.closing && !matches!(command, Command::Blocked(_)) {
            return Ok(());
        }
        self.tell(Event::Caller { command })
    }

    /// Ticks just before the backoff allows a dial, at its latest, and then once a second.
    fn await_dial(&mut self) -> Judged {
        let seconds = (1..=LONGEST_WAIT / 1000 + 1).map(|second| 1000 * second);
        let [early, late] = self.monitor.timing.backoff_edges();
        for at in [early, late].into_iter().chain(seconds.map(|wait| late + wait)) {
            if self.node.is_none() && !self.monitor.closing {
                self.now = self.now.max(at);
                self.tell(Event::Tick)?;
            }
        }
        Ok(())
    }

    fn wait(&mut self, ms: u64) -> Judged {
        let until = self.now + ms;
        while self.now < until {
            self.now = until.min(self.now + self.keepalive().div_ceil(4));
            self.tell(Event::Tick)?;
        }
        Ok(())
    }

    /// Returns whether the client gave the request stream anything.
    fn pull(&mut self) -> Judged<bool> {
        let Some(node) = &self.node else { return Ok(false) };
        if node.condition == Condition::Stalled || node.half_closed {
            return Ok(false);
        }
        let earlier = self.outputs.len();
        self.tell(Event::Pull)?;
        let gave = self.outputs[earlier..].iter().any(|output| matches!(output, Output::Send(_)));
        if !gave
            && let Some(node) = &self.node
            && node.condition != Condition::Silent
        {
            let in_step = node.topics.keys().eq(self.monitor.cursors.keys());
            let rule = if node.half_closed { "CON-9" } else { "CON-6" };
            require!(
                in_step,
                rule,
                "it has nothing to send, yet the node lacks a change of topics"
            );
        }
        Ok(gave)
    }

    /// Returns whether there was a frame. A TopicsLive goes together with its CatchupComplete.
    fn read(&mut self) -> Judged<bool> {
        if self.monitor.is_blocked() {
            return Ok(false);
        }
        let Some(node) = &mut self.node else { return Ok(false) };
        let Some(frame) = node.frames.pop_front() else { return Ok(false) };
        let is_marker = matches!(frame, Some(Frame::TopicsLive(_)));
        self.tell(Event::Frame { frame })?;
        if is_marker { self.read() } else { Ok(true) }
    }

    /// Lets requests and frames flow until neither side has anything more to say.
    fn sync(&mut self) -> Judged {
        for _ in 0..MAX_ROUNDS {
            if self.pull()? || self.read()? {
                continue;
            }
            let Some(node) = &mut self.node else { return Ok(()) };
            let before = node.frames.len();
            for wave in node.waves.clone() {
                node.complete(wave, &self.store);
            }
            node.serve(Id(0), |_| true, usize::MAX, &self.store);
            if node.frames.len() == before {
                let drained = node.half_closed && node.frames.is_empty() && !node.loses_frames();
                if drained {
                    self.tell(Event::Ended { status: Ending::Ok })?;
                }
                return Ok(());
            }
        }
        Err(Stop::failed(format!("the client is still sending after {MAX_ROUNDS} requests")))
    }

    fn tell(&mut self, event: Event) -> Judged {
        let op = Op { event, now_ms: self.now };
        let answer = self.subject.apply(&op)?;
        self.carry_out(&op, answer)
    }

    fn carry_out(&mut self, op: &Op, Answer { outputs }: Answer) -> Judged {
        self.monitor.observe(op, &outputs, &self.store)?;
        for output in &outputs {
            match (output, &mut self.node) {
                (Output::Dial, node) => *node = Some(Node::default()),
                (Output::Disconnected(_) | Output::Ended(_), node) => *node = None,
                (Output::Send(request), Some(node)) => node.handle(request, self.binding)?,
                (Output::HalfClose, Some(node)) => node.half_closed = true,
                _ => {}
            }
        }
        let dialled = outputs.contains(&Output::Dial) && self.node.is_some();
        self.outputs.extend(outputs);
        if dialled {
            let started = Frame::Started { keepalive_ms: self.keepalive_ms };
            self.tell(Event::Frame { frame: Some(started) })?;
        }
        Ok(())
    }
}
