//! Judges a subscription against spec/connection.md, and accepts every choice that it leaves open.

mod backoff;
mod call;
mod endings;
mod topics;
mod watchdog;

use super::format::{Command, Event, Op, Output};
use super::log::Log;
use crate::areas::subscribe::format::{Add, Frame, Request};
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Stop, require};
use backoff::Backoff;
use call::{Call, Change, Held, Parting};
use topics::Topics;
pub(super) use watchdog::keepalive;

#[derive(Clone)]
pub(super) struct Monitor {
    level: Level,
    topics: Topics,
    pub(super) backoff: Backoff,
    call: Option<Call>,
    /// How the call before this one ended.
    last_call: Option<endings::LastCall>,
    /// The times of the last op, and of the last tick before it.
    now: u64,
    last_tick: u64,
    pub(super) is_blocked: bool,
    pub(super) is_closing: bool,
    /// Whether the client has said that no call will follow.
    pub(super) is_over: bool,
    pub(super) reason_for_giving_up: Option<String>,
    /// Whether it has said since `close` that another call will follow, and has not dialled.
    has_promised_a_call: bool,
    /// Whether it has asked for a topic's history alone, and so is owed no later envelope.
    has_asked_for_history_only: bool,
}

impl Monitor {
    pub(super) fn new(topics: &[Add], level: Level) -> Self {
        Self {
            level,
            topics: Topics::new(topics, level),
            backoff: Backoff::new(),
            call: None,
            last_call: None,
            now: 0,
            last_tick: 0,
            is_blocked: false,
            is_closing: false,
            is_over: false,
            reason_for_giving_up: None,
            has_promised_a_call: false,
            has_asked_for_history_only: false,
        }
    }

    /// Judges the answer to one op. The answer to `start` counts as that to a tick.
    pub(super) fn observe(&mut self, op: &Op, outputs: &[Output], log: &Log) -> Judged {
        self.note(op);
        let requests = outputs.iter().filter(|output| matches!(output, Output::Send(_))).count();
        if requests > usize::from(matches!(op.event, Event::Pull)) {
            return Err(Stop::failed("only `pull` may take a request, and it takes one"));
        }

        // The op is about the call that the client had. Once that has ended, only the time is left.
        let mut has_parted = false;
        for output in outputs {
            self.output(if has_parted { &Event::Tick } else { &op.event }, output, log)?;
            has_parted |=
                matches!(output, Output::Dial | Output::Disconnected(_) | Output::Ended(_));
        }
        if !has_parted {
            self.check_answer(&op.event, outputs)?;
        }

        let needs_a_call = self.owes_a_call() && !self.is_closing;
        self.backoff.set_needed(self.now, needs_a_call);
        if matches!(op.event, Event::Tick) {
            self.last_tick = self.now;
            if self.level == Level::Hardened {
                self.backoff.check_waiting(self.now)?;
            }
        }
        Ok(())
    }

    /// Takes in the op itself.
    fn note(&mut self, op: &Op) {
        if let Some(call) = &mut self.call {
            call.watchdog.advance(op.now_ms - self.now, self.is_blocked);
        }
        self.now = op.now_ms;
        match &op.event {
            Event::Caller { command } => self.command(command),
            Event::Frame { frame: Some(Frame::Envelopes { envelopes, .. }) } => {
                self.topics.offer(envelopes);
            }
            Event::Frame { frame: Some(Frame::TopicsLive(topics)) } => {
                self.topics.went_live(topics)
            }
            Event::Frame { frame: Some(Frame::Ping(nonce)) } => {
                if let Some(call) = self.call.as_mut().filter(|call| !call.is_half_closed) {
                    call.owed.insert(*nonce);
                }
            }
            _ => {}
        }
    }

    fn command(&mut self, command: &Command) {
        match command {
            Command::Add(adds) => self.topics.add(adds),
            Command::Remove(topics) => self.topics.remove(topics),
            Command::Wake => self.backoff.wake(),
            Command::Close => self.is_closing = true,
            Command::Blocked(blocked) => self.is_blocked = *blocked,
        }
        let Some(call) = &mut self.call else { return };
        match command {
            Command::Add(_) | Command::Remove(_) => call.change = Change::Waiting,
            Command::Wake => call.watchdog.wake(self.now, call.mutates > 0),
            Command::Close | Command::Blocked(_) => {}
        }
    }

    fn output(&mut self, event: &Event, output: &Output, log: &Log) -> Judged {
        match output {
            Output::Dial => self.dial(event),
            Output::Send(request) => self.send(request, log),
            Output::HalfClose => self.half_close(),
            Output::Connected => {
                let Some(call) = self.call.as_mut().filter(|call| call.is_open()) else {
                    let message = "it reports a call as open that has taken no Mutate";
                    return Err(Stop::breach("CON-2", message));
                };
                call.is_reported = true;
                Ok(())
            }
            Output::Envelope(envelope) => {
                let live = match event {
                    Event::Frame { frame: Some(Frame::Envelopes { tag: Id(0), envelopes }) } => {
                        envelopes.len()
                    }
                    _ => 0,
                };
                self.topics.deliver(envelope, live, log)
            }
            Output::CaughtUp => {
                let acknowledged = self.call.as_ref().map_or(0, |call| call.acknowledged_by(event));
                self.topics.caught_up(acknowledged, log)
            }
            Output::Disconnected(reason) => self.part(event, Parting::Disconnected(reason)),
            Output::Ended(reason) => self.part(event, Parting::Ended(reason)),
        }
    }

    fn send(&mut self, request: &Request, log: &Log) -> Judged {
        let Some(call) = self.call.as_mut().filter(|call| !call.is_half_closed) else {
            return Err(Stop::breach(
                "CON-9",
                "it sends a request after its request stream has ended",
            ));
        };
        // A half-close frees the client of its Pongs.
        call.send(self.now, request, self.level == Level::Hardened && !self.is_closing)?;
        if let Request::Mutate(mutate) = request {
            self.has_asked_for_history_only |= mutate.history_only;
            self.topics.mutate(mutate, call.mutates, log)?;
        }
        Ok(())
    }

    fn half_close(&mut self) -> Judged {
        require!(self.is_closing, "CON-9", "it half-closes, unasked");
        let Some(call) = &mut self.call else { return Ok(()) };
        if let Some(topic) = self.topics.unasked() {
            return Err(Stop::breach(
                "CON-9",
                format!("it half-closes before it adds topic {topic}"),
            ));
        }
        call.is_half_closed = true;
        call.owed.clear();
        self.topics.check_removes()
    }

    /// What the answer should have held, if the client has kept its call.
    fn check_answer(&mut self, event: &Event, outputs: &[Output]) -> Judged {
        if matches!(event, Event::Ended { .. }) {
            return self.part(event, Parting::Untold);
        }
        self.check_reading(event, outputs)?;
        let Some(call) = &mut self.call else { return Ok(()) };
        // The watchdog may stop at `close`, or only at the end of the request stream.
        let is_watching = !self.is_blocked && !self.is_closing;
        match event {
            Event::Frame { frame } => call.heard(self.now, frame.as_ref()),
            Event::Pull if !call.is_half_closed && !has_request(outputs) => {
                call.idle(is_watching && self.level == Level::Hardened)?;
            }
            Event::Tick if is_watching => call.watchdog.check_alive(self.now, self.level)?,
            _ => {}
        }
        Ok(())
    }

    /// A client may pass an envelope on late, but not because its request stream is full.
    fn check_reading(&mut self, event: &Event, outputs: &[Output]) -> Judged {
        let Some(call) = &mut self.call else { return Ok(()) };
        if let Some(Held { envelope, is_overdue, .. }) =
            call.held.take_if(|held| !self.topics.is_due(&held.envelope))
        {
            let came_with_room = is_overdue && has_request(outputs);
            require!(!came_with_room, "CON-5", "{envelope} waits for the request stream");
        }
        match (event, &mut call.held) {
            (Event::Frame { frame: Some(Frame::Envelopes { tag, envelopes }) }, None) => {
                call.held =
                    envelopes.iter().find(|envelope| self.topics.is_due(envelope)).map(|due| {
                        Held { envelope: due.clone(), is_live: *tag == Id(0), is_overdue: false }
                    });
            }
            (Event::Tick, Some(held)) if !held.is_overdue => {
                held.is_overdue = true;
                let waits_for_pong = held.is_live && !call.owed.is_empty();
                require!(!waits_for_pong, "CON-5", "{} waits behind a Pong", held.envelope);
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the client holds an envelope that a tick may draw.
    pub(super) fn awaits_tick(&self) -> bool {
        let held = self.call.as_ref().and_then(|call| call.held.as_ref());
        held.is_some_and(|held| !held.is_overdue)
    }

    /// Whether the client has no call, and has to start one.
    pub(super) fn owes_a_call(&self) -> bool {
        let has_use = !self.is_closing || self.has_promised_a_call;
        let is_idle = self.is_over || self.is_blocked || self.topics.is_empty();
        self.call.is_none() && has_use && !is_idle
    }

    /// How much longer the call must be silent at `now` for a tick to show something new.
    pub(super) fn time_to_next_edge(&self, now: u64) -> Option<u64> {
        self.call.as_ref()?.watchdog.time_to_next_edge(now - self.now)
    }

    /// A silence that gives no client cause to end its call.
    pub(super) fn harmless_silence(&self) -> u64 {
        self.call.as_ref().map_or(0, |call| call.watchdog.shortest_silence / 2)
    }

    /// Fails unless the client owes nothing, once nothing more moves on a healthy link.
    pub(super) fn check_settled(&self, log: &Log) -> Judged {
        let Some(call) = &self.call else {
            require!(!self.owes_a_call(), "CON-12", "it keeps no call open");
            return Ok(());
        };
        require!(!self.is_closing, "CON-9", "it does not end its request stream");
        require!(call.is_open() || self.topics.is_empty(), "CON-1", "it sends no initial Mutate");
        self.topics.check_settled(log)
    }

    /// Fails unless the caller of a settled client knows how things stand.
    pub(super) fn check_reports(&self) -> Judged {
        let Some(call) = self.call.as_ref().filter(|_| self.level == Level::Hardened) else {
            return Ok(());
        };
        require!(call.is_reported || !call.is_open(), "CON-31", "it never says `connected`");
        match self.topics.unreported() {
            Some(topic) => {
                Err(Stop::breach("CON-31", format!("it never says `caught_up` for topic {topic}")))
            }
            None => Ok(()),
        }
    }

    /// Fails unless the caller has had all that a half-closed call brought before its OK.
    pub(super) fn check_drained(&self, log: &Log) -> Judged {
        match self.topics.owed(log).filter(|_| !self.has_asked_for_history_only) {
            Some(envelope) => Err(Stop::breach(
                "CON-9",
                format!("the drain ends, and the caller lacks {envelope}"),
            )),
            None => Ok(()),
        }
    }
}

fn has_request(outputs: &[Output]) -> bool {
    outputs.iter().any(|output| matches!(output, Output::Send(_)))
}
