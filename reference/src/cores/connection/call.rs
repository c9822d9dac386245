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
/// Time is a [`Duration`] since any fixed origin. After each call of a method, take what
/// [`next_event`](Self::next_event) has, and call [`tick`](Self::tick) at the
/// [`deadline`](Self::deadline).
#[derive(Clone, Debug)]
pub struct Connection {
    phase: Phase,
    /// Whether the request stream has taken the initial Mutate.
    opened: bool,
    mutates: VecDeque<Mutate>,
    /// Pings and Pongs, which overtake Mutates (CON-10).
    urgent: VecDeque<Request>,
    events: VecDeque<Event>,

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

/// What a connection tells its caller, in the order in which it happened (CON-3).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The request stream has taken the initial Mutate (CON-2).
    Opened,
    /// A frame other than a Ping or a Pong.
    Frame(Frame),
    /// The probe with this nonce was answered, or its time ran out.
    Probed {
        /// What [`Connection::probe`] returned.
        nonce: u64,
        /// Whether its Pong came in time.
        answered: bool,
    },
    /// The call is over, and the transport must cancel it. No event follows.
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
            events: VecDeque::new(),
            keepalive: DEFAULT_KEEPALIVE,
            heard: Some(now),
            watchdog_pinged: false,
            probes: BTreeMap::new(),
            last_nonce: 0,
        }
    }

    /// Queues a change of topics behind the earlier ones (CON-6).
    pub fn mutate(&mut self, mutate: Mutate) -> Result<(), Closed> {
        self.accepts()?;
        self.mutates.push_back(mutate);
        Ok(())
    }

    /// Sends a Ping, and returns its nonce. A probe that fails does not end the call.
    pub fn probe(&mut self, now: Duration, timeout: Duration) -> Result<u64, Closed> {
        self.accepts()?;
        self.last_nonce += 1;
        self.probes.insert(self.last_nonce, now.saturating_add(timeout));
        self.urgent.push_back(Request::Ping(self.last_nonce));
        Ok(self.last_nonce)
    }

    /// Ends the request stream once it has taken what is queued (CON-9).
    pub fn half_close(&mut self) {
        if self.phase == Phase::Open {
            self.phase = Phase::Flushing;
        }
    }

    /// Says whether the caller keeps the client from reading, which is not silence (CON-8).
    pub fn set_blocked(&mut self, now: Duration, blocked: bool) {
        if blocked {
            self.heard = None;
        } else if self.heard.is_none() {
            self.heard = Some(now);
        }
    }

    /// Takes a frame. `None` stands for one of an unknown version or kind (CON-7).
    pub fn receive(&mut self, now: Duration, frame: Option<Frame>) {
        if self.phase == Phase::Ended {
            return;
        }
        self.heard = self.heard.map(|_| now);
        self.watchdog_pinged = false;
        match frame {
            None => {}
            Some(Frame::Ping(_)) if self.phase == Phase::Draining => {}
            Some(Frame::Ping(nonce)) => {
                self.urgent.push_back(Request::Pong(nonce));
                let pongs =
                    self.urgent.iter().filter(|request| matches!(request, Request::Pong(_)));
                if pongs.count() > MAX_WAITING_PONGS {
                    self.end(Ending::Backlog);
                }
            }
            Some(Frame::Pong(nonce)) => {
                let was_awaited = self.probes.remove(&nonce).is_some();
                if was_awaited {
                    self.events.push_back(Event::Probed { nonce, answered: true });
                }
            }
            Some(frame) => {
                if let Frame::Started { keepalive } = frame
                    && !keepalive.is_zero()
                {
                    self.keepalive = keepalive;
                }
                self.events.push_back(Event::Frame(frame));
            }
        }
    }

    /// Ends the call, unless it has ended already.
    pub fn end(&mut self, ending: Ending) {
        if self.phase != Phase::Ended {
            self.phase = Phase::Ended;
            self.probes.clear();
            self.events.push_back(Event::Ended(ending));
        }
    }

    /// Runs the timers that are due.
    pub fn tick(&mut self, now: Duration) {
        for (nonce, _) in self.probes.extract_if(.., |_, deadline| *deadline <= now) {
            // An unsent Ping goes too, so that probes of a blocked stream do not pile up.
            self.urgent.retain(|request| *request != Request::Ping(nonce));
            self.events.push_back(Event::Probed { nonce, answered: false });
        }
        if self.silent_for(3).is_some_and(|at| at <= now) {
            self.end(Ending::Silent);
        } else if !self.watchdog_pinged && self.silent_for(2).is_some_and(|at| at <= now) {
            self.watchdog_pinged = true;
            if !self.urgent.contains(&Request::Ping(WATCHDOG_NONCE)) {
                self.urgent.push_back(Request::Ping(WATCHDOG_NONCE));
            }
        }
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        let watchdog = self.silent_for(if self.watchdog_pinged { 3 } else { 2 });
        self.probes.values().copied().chain(watchdog).min()
    }

    /// Whether [`next_request`](Self::next_request) would give something.
    pub fn has_request(&self) -> bool {
        match self.phase {
            Phase::Open => !self.mutates.is_empty() || !self.urgent.is_empty(),
            Phase::Flushing => true,
            Phase::Draining | Phase::Ended => false,
        }
    }

    /// Call this only when the request stream has room.
    pub fn next_request(&mut self) -> Option<Outgoing> {
        if !self.has_request() {
            return None;
        }
        // Nothing may overtake the initial Mutate (CON-1).
        let urgent = if self.opened { self.urgent.pop_front() } else { None };
        let Some(request) = urgent.or_else(|| self.mutates.pop_front().map(Request::Mutate)) else {
            self.phase = Phase::Draining;
            return Some(Outgoing::HalfClose);
        };
        if !self.opened {
            self.opened = true;
            self.events.push_back(Event::Opened);
        }
        Some(Outgoing::Request(request))
    }

    /// The oldest event that the caller has not taken.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    fn accepts(&self) -> Result<(), Closed> {
        if self.phase == Phase::Open { Ok(()) } else { Err(Closed) }
    }

    /// When the link will have been silent for this many keepalives, if the watchdog runs. It runs
    /// until the node has been told of a half-close, since only that stops the node's Pings.
    fn silent_for(&self, keepalives: u32) -> Option<Duration> {
        let heard = self.heard.filter(|_| matches!(self.phase, Phase::Open | Phase::Flushing))?;
        heard.checked_add(self.keepalive.checked_mul(keepalives)?)
    }
}
