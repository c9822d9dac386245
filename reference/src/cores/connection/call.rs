//! The client's side of one call.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Ending;
use crate::cores::subscribe::{Frame, Mutate, Request};

const DEFAULT_KEEPALIVE: Duration = Duration::from_secs(30);
const WATCHDOG_NONCE: u64 = u64::MAX;
const MAX_WAITING_PONGS: usize = 128;

/// One call, from its first Mutate to its end.
///
/// Time is a [`Duration`] since any fixed origin.
#[derive(Clone, Debug)]
pub struct Connection {
    phase: Phase,
    /// Whether the request stream has taken the initial Mutate.
    opened: bool,
    mutates: VecDeque<Mutate>,
    /// Pings and Pongs, which overtake Mutates (CON-10).
    urgent: VecDeque<Request>,

    keepalive: Duration,
    /// When the last frame came, or `None` while the caller keeps the client from reading.
    heard: Option<Duration>,
    watchdog_pinged: bool,
    /// The deadline of each unanswered probe, by nonce.
    probes: BTreeMap<u64, Duration>,
    last_nonce: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Open,
    /// The caller has half-closed, and accepted requests remain to be sent.
    Flushing,
    /// The request stream has ended.
    Draining,
    Ended,
}

/// What to do with the request stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outgoing {
    /// Send this.
    Request(Request),
    /// End it.
    HalfClose,
}

/// Something that happened to the call, or that its caller wants.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// Queue a change of topics behind the earlier ones (CON-6). It may be refused.
    Mutate(Mutate),
    /// Send a Ping, and wait this long for its Pong. It may be refused. A probe that fails does not
    /// end the call.
    Probe(Duration),
    /// End the request stream once it has taken what is queued (CON-9).
    HalfClose,
    /// Whether the caller keeps the client from reading, which is not silence (CON-8).
    Blocked(bool),
    /// The request stream has room for one request. See [`Connection::has_request`].
    Room,
    /// The node's next frame. `None` stands for one of an unknown version or kind (CON-7).
    Frame(Option<Frame>),
    /// The call has ended, or could not be started.
    Ended(Ending),
    /// Time has passed. See [`Connection::deadline`].
    Tick,
}

/// What a connection tells its shell, in the order in which it happened (CON-3).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Use the room that the request stream has for this.
    Send(Outgoing),
    /// The request stream has taken the initial Mutate (CON-2).
    Opened,
    /// A frame other than a Ping or a Pong.
    Frame(Frame),
    /// The Mutate or the probe of this step was not queued.
    Refused(Closed),
    /// The probe of this step was queued, with this nonce.
    Probing(u64),
    /// A probe was answered, or its time ran out.
    Probed {
        /// What [`Probing`](Self::Probing) gave.
        nonce: u64,
        /// Whether its Pong came in time.
        answered: bool,
    },
    /// The call is over, and the transport must cancel it. Only refusals follow.
    Ended(Ending),
}

/// The call has ended or was half-closed, so it takes no more requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the stream takes no more requests")]
pub struct Closed;

impl Connection {
    /// A call that is being dialled at `now`.
    pub fn new(initial: Mutate, now: Duration) -> Self {
        Self {
            phase: Phase::Open,
            opened: false,
            mutates: [initial].into(),
            urgent: VecDeque::new(),
            keepalive: DEFAULT_KEEPALIVE,
            heard: Some(now),
            watchdog_pinged: false,
            probes: BTreeMap::new(),
            last_nonce: 0,
        }
    }

    /// Handles `input`.
    pub fn step(&mut self, now: Duration, input: Input) -> Vec<Output> {
        let mut out = Vec::new();
        match input {
            Input::Mutate(_) | Input::Probe(_) if self.phase != Phase::Open => {
                out.push(Output::Refused(Closed));
            }
            Input::Mutate(mutate) => self.mutates.push_back(mutate),
            Input::Probe(timeout) => self.probe(now, timeout, &mut out),
            Input::HalfClose if self.phase == Phase::Open => self.phase = Phase::Flushing,
            Input::HalfClose => {}
            Input::Blocked(true) => self.heard = None,
            Input::Blocked(false) => self.heard = self.heard.or(Some(now)),
            Input::Room => self.next_request(&mut out),
            Input::Frame(frame) => self.receive(now, frame, &mut out),
            Input::Ended(ending) => self.end(ending, &mut out),
            Input::Tick => self.tick(now, &mut out),
        }
        out
    }

    /// When to step with [`Input::Tick`], unless another input comes first. Any step may change it.
    pub fn deadline(&self) -> Option<Duration> {
        let watchdog = self.silent_for(if self.watchdog_pinged { 3 } else { 2 });
        self.probes.values().copied().chain(watchdog).min()
    }

    /// Whether [`Input::Room`] would give something to send.
    pub fn has_request(&self) -> bool {
        match self.phase {
            Phase::Open => !self.mutates.is_empty() || !self.urgent.is_empty(),
            Phase::Flushing => true,
            Phase::Draining | Phase::Ended => false,
        }
    }

    fn probe(&mut self, now: Duration, timeout: Duration, out: &mut Vec<Output>) {
        self.last_nonce += 1;
        self.probes.insert(self.last_nonce, now.saturating_add(timeout));
        self.urgent.push_back(Request::Ping(self.last_nonce));
        out.push(Output::Probing(self.last_nonce));
    }

    fn next_request(&mut self, out: &mut Vec<Output>) {
        if !self.has_request() {
            return;
        }
        // Nothing may overtake the initial Mutate (CON-1).
        let urgent = if self.opened { self.urgent.pop_front() } else { None };
        let Some(request) = urgent.or_else(|| self.mutates.pop_front().map(Request::Mutate)) else {
            self.phase = Phase::Draining;
            out.push(Output::Send(Outgoing::HalfClose));
            return;
        };
        out.push(Output::Send(Outgoing::Request(request)));
        if !self.opened {
            self.opened = true;
            out.push(Output::Opened);
        }
    }

    fn receive(&mut self, now: Duration, frame: Option<Frame>, out: &mut Vec<Output>) {
        if self.phase == Phase::Ended {
            return;
        }
        if let Some(heard) = &mut self.heard {
            *heard = now;
        }
        self.watchdog_pinged = false;
        match frame {
            None => {}
            Some(Frame::Ping(_)) if self.phase == Phase::Draining => {}
            Some(Frame::Ping(nonce)) => {
                self.urgent.push_back(Request::Pong(nonce));
                let pongs =
                    self.urgent.iter().filter(|request| matches!(request, Request::Pong(_)));
                if pongs.count() > MAX_WAITING_PONGS {
                    self.end(Ending::Backlog, out);
                }
            }
            Some(Frame::Pong(nonce)) => {
                let was_awaited = self.probes.remove(&nonce).is_some();
                if was_awaited {
                    out.push(Output::Probed { nonce, answered: true });
                }
            }
            Some(frame) => {
                if let Frame::Started { keepalive } = frame
                    && !keepalive.is_zero()
                {
                    self.keepalive = keepalive;
                }
                out.push(Output::Frame(frame));
            }
        }
    }

    fn end(&mut self, ending: Ending, out: &mut Vec<Output>) {
        if self.phase != Phase::Ended {
            self.phase = Phase::Ended;
            self.probes.clear();
            out.push(Output::Ended(ending));
        }
    }

    fn tick(&mut self, now: Duration, out: &mut Vec<Output>) {
        for (nonce, _) in self.probes.extract_if(.., |_, deadline| *deadline <= now) {
            // An unsent Ping goes too, so that probes of a blocked stream do not pile up.
            self.urgent.retain(|request| *request != Request::Ping(nonce));
            out.push(Output::Probed { nonce, answered: false });
        }
        if self.silent_for(3).is_some_and(|at| at <= now) {
            self.end(Ending::Silent, out);
        } else if !self.watchdog_pinged && self.silent_for(2).is_some_and(|at| at <= now) {
            self.watchdog_pinged = true;
            if !self.urgent.contains(&Request::Ping(WATCHDOG_NONCE)) {
                self.urgent.push_back(Request::Ping(WATCHDOG_NONCE));
            }
        }
    }

    /// When the link will have been silent for this many keepalives, if the watchdog runs. It runs
    /// until the node has been told of a half-close, since only that stops the node's Pings.
    fn silent_for(&self, keepalives: u32) -> Option<Duration> {
        let heard = self.heard.filter(|_| matches!(self.phase, Phase::Open | Phase::Flushing))?;
        heard.checked_add(self.keepalive.checked_mul(keepalives)?)
    }
}
