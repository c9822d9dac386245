//! The runner's part in a `connection` case: the caller, the clock, and the order of things.

use super::Connection;
use super::format::{Answer, Command, Condition, Event, Input, Op, Output, Step};
use super::log::Log;
use super::monitor::{Monitor, keepalive};
use super::node::{Node, Overtaking, Sent};
use crate::areas::subscribe::format::{Binding, Ending, Envelope, Frame};
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Stop, Subject};

/// A client that starts this many calls in one instant is taken never to stop.
const MAX_DIALS: usize = 100;

/// Nor is one that sends this many requests in a row, and four more for each topic and each Ping.
const MAX_REQUESTS: usize = 2_000;

const STRAY_NONCE: Id = Id(123_456_789);

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    pub(super) monitor: Monitor,
    binding: Binding,
    overtaking: Overtaking,
    /// What the next Started says.
    keepalive_ms: u32,
    late_started: bool,
    pub(super) now: u64,
    pub(super) log: Log,
    /// The call that the client holds.
    pub(super) node: Option<Node>,
    /// Whether that call's Started is to be read without a step.
    started_is_due: bool,
    max_requests: usize,
    /// How long the client took over its last dial.
    pub(super) last_wait: u64,
    /// The outputs of the step in progress.
    outputs: Vec<Output>,
}

impl<S: Subject<Connection>> Driver<S> {
    pub(crate) fn start(input: &Input, level: Level, subject: S) -> Judged<(Self, Vec<Output>)> {
        let by_topic = input.replays_by_topic(level);
        let mut driver = Self {
            subject,
            monitor: Monitor::new(&input.setup.topics, level),
            binding: input.setup.binding,
            overtaking: if by_topic { Overtaking::InWaves } else { Overtaking::Never },
            keepalive_ms: input.keepalive_ms,
            late_started: input.late_started,
            now: 0,
            log: Log::default(),
            node: None,
            started_is_due: false,
            max_requests: MAX_REQUESTS + 4 * input.setup.topics.len(),
            last_wait: 0,
            outputs: Vec::new(),
        };
        driver.begin(input).map_err(|stop| stop.during("start"))?;
        let outputs = std::mem::take(&mut driver.outputs);
        Ok((driver, outputs))
    }

    /// Lets `serve` pass over the envelopes of other topics, as the model's node does.
    #[cfg(feature = "models")]
    pub(super) fn serve_in_any_order(&mut self) {
        self.overtaking = Overtaking::Anywhere;
        if let Some(node) = &mut self.node {
            node.overtaking = Overtaking::Anywhere;
        }
    }

    /// Takes one step, and returns the outputs that it drew.
    pub(crate) fn take(&mut self, step: &Step) -> Judged<Vec<Output>> {
        match (step, &mut self.node) {
            (Step::Store { envelope, more }, _) => self.store(envelope, *more),
            (Step::Caller { command }, _) => self.command(command.clone())?,
            (Step::AwaitDial {}, _) => self.await_dial()?,
            (Step::Pull {}, _) => {
                self.pull()?;
            }
            (Step::Read {}, _) => self.read()?,
            (Step::Sync {}, _) => self.sync()?,
            (Step::Settle {}, _) => self.settle()?,
            (Step::Keepalive { ms }, _) => self.keepalive_ms = *ms,
            (Step::Wait { ms }, _) => self.wait((*ms).into())?,
            (Step::Suspend { ms }, _) => self.now += u64::from(*ms),
            (_, None) => {}
            (Step::Serve { topic }, Some(node)) => node.serve(topic, &self.log),
            (Step::Send { topic, count }, Some(node)) => {
                node.send_envelopes(topic, *count as usize, &self.log);
            }
            (Step::Complete { wave }, Some(node)) => node.complete(*wave, &self.log),
            (Step::Finish { topic, markers }, Some(node)) => {
                node.finish(topic, *markers, &self.log);
            }
            (Step::Ping { nonce }, Some(node)) => {
                node.ping(*nonce);
                self.max_requests += 4;
            }
            (Step::Junk {}, Some(node)) => {
                node.send(None);
                node.send(Some(Frame::Pong(STRAY_NONCE)));
            }
            (Step::Link { condition }, Some(node)) => node.set_condition(*condition),
            (Step::End { status }, Some(_)) => self.end(*status)?,
        }
        Ok(std::mem::take(&mut self.outputs))
    }

    /// What the client said when it ended the subscription after a fault that may pass.
    pub(super) fn reason_for_giving_up(&self) -> Option<&str> {
        self.monitor.reason_for_giving_up.as_deref()
    }

    /// The first dial may come in the answer to `start`, or to a tick.
    fn begin(&mut self, input: &Input) -> Judged {
        let answer = self.subject.start(&input.setup)?;
        self.carry_out(&Op { event: Event::Tick, now_ms: 0 }, answer)?;
        self.tell_what_is_due()?;
        if self.node.is_none() {
            self.tell(Event::Tick)?;
        }
        self.await_dial()
    }

    fn store(&mut self, first: &Envelope, more: u32) {
        for offset in 0..=u64::from(more) {
            let envelope = Envelope { id: Id(first.id.0 + offset), ..first.clone() };
            if let Some(row) = self.log.push(envelope)
                && let Some(node) = &mut self.node
            {
                node.stored(row, &self.log);
            }
        }
    }

    /// The caller gives no command that changes nothing, and after `close` it only reads.
    pub(super) fn command(&mut self, command: Command) -> Judged {
        let topics = match &command {
            Command::Add(adds) => Some(adds.len()),
            Command::Remove(topics) => Some(topics.len()),
            _ => None,
        };
        let applies = match command {
            Command::Blocked(blocked) => blocked != self.monitor.is_blocked,
            _ => !self.monitor.is_closing && !self.monitor.is_over && topics != Some(0),
        };
        if !applies {
            return Ok(());
        }
        self.max_requests += 4 * topics.unwrap_or(1);
        let is_wake = matches!(command, Command::Wake);
        self.tell(Event::Caller { command })?;
        // A client may run its timers only on ticks, and waking makes the next dial due.
        if is_wake && self.node.is_none() {
            self.tell(Event::Tick)?;
        }
        Ok(())
    }

    /// The frames on the link are lost.
    pub(super) fn end(&mut self, status: Ending) -> Judged {
        if let Some(node) = &mut self.node {
            node.set_condition(Condition::Silent);
            node.ending.get_or_insert(status);
        }
        self.tell_what_is_due()
    }

    fn wait(&mut self, ms: u64) -> Judged {
        let until = self.now + ms;
        while self.now < until {
            self.tick_at(until.min(self.now + keepalive(self.keepalive_ms).div_ceil(4)))?;
        }
        Ok(())
    }

    /// Ticks at `time`, or now if that is later.
    pub(super) fn tick_at(&mut self, time: u64) -> Judged {
        self.now = self.now.max(time);
        self.tell(Event::Tick)
    }

    /// Returns whether the client gave the request stream a request.
    fn pull(&mut self) -> Judged<bool> {
        if !self.node.as_ref().is_some_and(Node::takes_requests) {
            return Ok(false);
        }
        let earlier = self.outputs.len();
        self.tell(Event::Pull)?;
        Ok(self.outputs[earlier..].iter().any(|output| matches!(output, Output::Send(_))))
    }

    /// The frame that the client would read next.
    fn next_frame(&self) -> Option<&Sent> {
        self.node.as_ref().filter(|_| !self.monitor.is_blocked)?.link.front()
    }

    fn read(&mut self) -> Judged {
        while !self.monitor.is_blocked
            && let Some(node) = &mut self.node
            && let Some(Sent { frame, is_joined }) = node.link.pop_front()
        {
            let brought = match &frame {
                Some(Frame::Envelopes { envelopes, .. }) => envelopes.len(),
                _ => 0,
            };
            let earlier = self.outputs.len();
            self.tell(Event::Frame { frame })?;
            // A client may hold back any envelope until a tick, even one that it is free to drop.
            let outputs = self.outputs[earlier..].iter();
            let passed_on = outputs.filter(|output| matches!(output, Output::Envelope(_))).count();
            if passed_on < brought || self.monitor.awaits_tick() {
                self.tell(Event::Tick)?;
            }
            if !is_joined {
                break;
            }
        }
        Ok(())
    }

    /// Lets requests and frames flow until neither side has anything more to say.
    pub(super) fn sync(&mut self) -> Judged {
        for _ in 0..self.max_requests {
            if self.pull()? {
                continue;
            }
            if let Some(node) = &mut self.node {
                node.flush(&self.log);
            }
            if self.next_frame().is_none() {
                return self.end_if_drained();
            }
            // The request stream has room after each Ping, so that Pongs do not pile up.
            while let Some(sent) = self.next_frame() {
                let is_ping = matches!(sent.frame, Some(Frame::Ping(_)));
                self.read()?;
                if is_ping {
                    break;
                }
            }
        }
        Err(Stop::failed(format!("the client is still sending after {} pulls", self.max_requests)))
    }

    fn end_if_drained(&mut self) -> Judged {
        let Some(node) = &self.node else { return Ok(()) };
        if !node.half_closed || node.loses_frames() || self.monitor.is_blocked {
            return Ok(());
        }
        self.end(Ending::Ok)?;
        self.monitor.check_drained(&self.log)
    }

    fn tell(&mut self, event: Event) -> Judged {
        self.exchange(event)?;
        self.tell_what_is_due()
    }

    /// A call's status comes the way of its frames, so a client that cannot read gets neither.
    fn tell_what_is_due(&mut self) -> Judged {
        for _ in 0..MAX_DIALS {
            let Some(node) = self.node.as_mut().filter(|_| !self.monitor.is_blocked) else {
                return Ok(());
            };
            if let Some(status) = node.ending {
                self.node = None;
                self.exchange(Event::Ended { status })?;
            } else if std::mem::take(&mut self.started_is_due)
                && let Some(Sent { frame, .. }) = node.link.pop_front()
            {
                self.exchange(Event::Frame { frame })?;
            } else {
                return Ok(());
            }
        }
        Err(Stop::failed(format!("the client is still dialling after {MAX_DIALS} calls")))
    }

    fn exchange(&mut self, event: Event) -> Judged {
        let op = Op { event, now_ms: self.now };
        let answer = self.subject.apply(&op)?;
        self.carry_out(&op, answer)
    }

    fn carry_out(&mut self, op: &Op, Answer { outputs }: Answer) -> Judged {
        self.monitor.observe(op, &outputs, &self.log)?;
        for output in &outputs {
            match (output, &mut self.node) {
                (Output::Dial, node) => {
                    *node = Some(Node::new(self.binding, self.overtaking, self.keepalive_ms));
                    self.started_is_due = !self.late_started;
                }
                (Output::Disconnected(_) | Output::Ended(_), node) => *node = None,
                (Output::Send(request), Some(node)) => node.handle(request, &self.log)?,
                (Output::HalfClose, Some(node)) => node.half_closed = true,
                _ => {}
            }
        }
        self.outputs.extend(outputs);
        Ok(())
    }
}
