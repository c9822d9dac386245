//! Judges a stream from outside the node.
//!
//! The [`Monitor`] must be told each request at the point where the node handles it. From outside,
//! that is some point after the request was sent. So this keeps a monitor for each point that the
//! frames have not ruled out, and the stream fails only when none is left.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::format::{Binding, Cursor, Ending, Frame, Request, Signal};
use super::monitor::Monitor;
use super::store::Store;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

const DEFAULT_KEEPALIVE_MS: u32 = 30_000;
const MAX_LINEARIZATIONS: usize = 1024;

/// What the network and a busy machine may add to a deadline. All times are in milliseconds.
pub(crate) fn slack(keepalive: u64) -> u64 {
    keepalive / 4 + 500
}

pub(crate) struct Observer {
    linearizations: Vec<Linearization>,
    /// The requests that some linearization has yet to handle, oldest first.
    pending: VecDeque<Pending>,
    /// Every topic that a Mutate has named.
    named: BTreeSet<Hex>,
    /// Whether the times are good enough to judge the node's timers by.
    timed: bool,
    keepalive: u64,
    /// When the node's last Ping came.
    pinged: u64,
    /// The answers that are due at once, and when their requests were sent.
    awaited: VecDeque<(Frame, u64)>,
    /// When the last request that calls for an answer or an ending was sent.
    asked: u64,
    half_closed: bool,
    ended: bool,
}

/// One way to place the client's requests among the node's frames so far.
#[derive(Clone, PartialEq)]
struct Linearization {
    /// How many of the pending requests the node has handled.
    handled: usize,
    monitor: Monitor,
}

struct Pending {
    /// `None` is the half-close.
    request: Option<Request>,
    /// The topics that it names, with what each held when it was sent.
    stored: BTreeMap<Hex, Cursor>,
    /// Whether an earlier Mutate named one of them.
    revisits: bool,
}

impl Observer {
    pub(crate) fn new(binding: Binding, level: Level, timed: bool) -> Self {
        let monitor = Monitor::new(binding, 0, level);
        Self {
            linearizations: vec![Linearization { handled: 0, monitor }],
            pending: VecDeque::new(),
            named: BTreeSet::new(),
            timed,
            keepalive: DEFAULT_KEEPALIVE_MS.into(),
            pinged: 0,
            awaited: VecDeque::new(),
            asked: 0,
            half_closed: false,
            ended: false,
        }
    }

    /// Accepts an ending whose cause cannot be seen.
    pub(crate) fn allow(&mut self, ending: Ending) {
        for monitor in self.monitors() {
            monitor.allow(ending);
        }
    }

    /// `stored` holds only what is certain to be stored by now.
    pub(crate) fn request(&mut self, request: Request, now: u64, stored: &Store) {
        if !matches!(request, Request::Pong(_) | Request::Unknown) {
            self.asked = now;
        }
        for monitor in self.monitors() {
            monitor.arrival(&request, now);
        }
        let mut topics = BTreeMap::new();
        match &request {
            Request::Mutate(mutate) => {
                let named = mutate.removes.iter().chain(mutate.adds.iter().map(|add| &add.topic));
                topics.extend(named.map(|topic| (topic.clone(), stored.newest_of(topic))));
                if mutate.adds.is_empty() {
                    self.awaited.push_back((Frame::CatchupComplete(mutate.mutate_id), now));
                }
            }
            Request::UnknownVersion => {}
            // These touch no topic, so it does not matter when the node handles them.
            Request::Ping(_) | Request::Pong(_) | Request::Unknown => {
                match request {
                    Request::Ping(nonce) => self.awaited.push_back((Frame::Pong(nonce), now)),
                    // The node may have given up before so late a Pong reached it.
                    Request::Pong(_) if now - self.pinged >= self.keepalive / 2 => {
                        self.allow(Ending::DeadlineExceeded);
                    }
                    _ => {}
                }
                for monitor in self.monitors() {
                    monitor.request(&request, |_| Cursor::new());
                }
                return;
            }
        }
        let revisits = topics.keys().any(|topic| self.named.contains(topic));
        self.named.extend(topics.keys().cloned());
        self.pending.push_back(Pending { request: Some(request), stored: topics, revisits });
    }

    pub(crate) fn half_close(&mut self, now: u64) {
        self.half_closed = true;
        self.asked = now;
        self.pending.push_back(Pending { request: None, stored: BTreeMap::new(), revisits: false });
    }

    /// A frame of an unknown kind, which still counts as traffic.
    pub(crate) fn unknown_frame(&mut self, now: u64) {
        for monitor in self.monitors() {
            monitor.keepalive.frame(now);
        }
    }

    /// `store` holds the frame's envelopes, and any others that are known.
    pub(crate) fn frame(&mut self, frame: &Frame, now: u64, store: &Store) -> Judged {
        require!(!self.ended, "SUB-26", "a frame follows the end of the stream");
        let mut frame = frame;
        let started;
        match *frame {
            Frame::Started { keepalive_ms } => {
                let given = if keepalive_ms == 0 { DEFAULT_KEEPALIVE_MS } else { keepalive_ms };
                self.keepalive = given.into();
                // With an interval of 0, no timer can fire too early.
                let keepalive_ms = if self.timed { given } else { 0 };
                for monitor in self.monitors() {
                    monitor.keepalive.interval = keepalive_ms.into();
                }
                started = Frame::Started { keepalive_ms };
                frame = &started;
            }
            Frame::Ping(_) => self.pinged = now,
            _ => {}
        }
        if let Some(index) = self.awaited.iter().position(|(answer, _)| answer == frame) {
            self.awaited.remove(index);
        }
        self.check_deadlines(now)?;

        let mut survivors = Vec::new();
        let mut stops = Vec::new();
        for mut linearization in self.branch(frame)? {
            match linearization.frame(frame, now, store) {
                Ok(()) if survivors.contains(&linearization) => {}
                Ok(()) => survivors.push(linearization),
                Err(stop) => stops.push(stop),
            }
        }
        self.linearizations = survivors;
        let Some(handled) =
            self.linearizations.iter().map(|linearization| linearization.handled).min()
        else {
            // "Not registered" is what a linearization says that is ahead of the node, or behind it.
            let telling = stops.into_iter().max_by_key(|stop| stop.failure.broken != Some("SUB-4"));
            return Err(telling.unwrap_or_else(|| Stop::failed("the stream has failed already")));
        };
        self.pending.drain(..handled);
        for linearization in &mut self.linearizations {
            linearization.handled -= handled;
        }
        Ok(())
    }

    pub(crate) fn end(&mut self, ending: Ending, now: u64) -> Judged {
        require!(!self.ended, "SUB-26", "the stream ends twice");
        self.ended = true;
        let mut verdict = Ok(());
        for linearization in &mut self.linearizations {
            // A deadline takes far longer to pass than a half-close to arrive.
            if self.half_closed && ending == Ending::DeadlineExceeded {
                linearization.handle_all(&self.pending);
            }
            loop {
                verdict = linearization.monitor.may_end(ending, now);
                if verdict.is_ok() {
                    return verdict;
                }
                if !linearization.handle_next(&self.pending) {
                    break;
                }
            }
        }
        verdict
    }

    /// The floor of `topic` in the lane `tag`, if there is no doubt of it.
    pub(crate) fn floor(&self, topic: &Hex, tag: Id) -> Option<&Cursor> {
        let in_doubt = self.pending.iter().any(|pending| pending.stored.contains_key(topic));
        match &self.linearizations[..] {
            [only] if !in_doubt => only.monitor.ledger.floor(topic, tag),
            _ => None,
        }
    }

    /// Takes the linearizations, and adds those in which the node has handled more before `frame`. A
    /// request that `frame` has no bearing on can as well be handled after it.
    fn branch(&mut self, frame: &Frame) -> Judged<Vec<Linearization>> {
        let matters: Vec<_> = self.pending.iter().map(|pending| pending.bears_on(frame)).collect();
        let horizon = matters.iter().rposition(|&matters| matters).map_or(0, |last| last + 1);
        let mut branches = Vec::new();
        for mut linearization in std::mem::take(&mut self.linearizations) {
            let mut counts = true;
            while linearization.handled < horizon && linearization.monitor.doomed.is_none() {
                if counts {
                    branches.push(linearization.clone());
                }
                if branches.len() > MAX_LINEARIZATIONS {
                    return Err(Stop::inconclusive(
                        "too many overlapping Mutates are unanswered at once",
                    ));
                }
                counts = matters[linearization.handled];
                linearization.handle_next(&self.pending);
            }
            branches.push(linearization);
        }
        Ok(branches)
    }

    /// Silence proves nothing, since the link may be at fault. A frame that comes late does.
    fn check_deadlines(&mut self, now: u64) -> Judged {
        // The keepalive is not known before Started, which nothing is judged against.
        if !self.timed
            || !self.linearizations.iter().all(|linearization| linearization.monitor.started)
        {
            return Ok(());
        }
        let now = now.saturating_sub(slack(self.keepalive));
        match self.awaited.front().filter(|(_, sent)| now >= sent + 2 * self.keepalive) {
            Some((Frame::CatchupComplete(id), _)) => {
                Err(Stop::breach("SUB-5", format!("Mutate {id} is not acknowledged")))
            }
            Some(_) => Err(Stop::breach("SUB-24", "a Ping is not answered")),
            // By now the node has handled every request, and done what each calls for at once.
            None if now >= self.asked + 2 * self.keepalive => {
                let mut verdict = Ok(());
                self.linearizations.retain_mut(|linearization| {
                    linearization.handle_all(&self.pending);
                    // If none is left, the last one's failure is reported.
                    verdict = linearization.monitor.check(now);
                    verdict.is_ok()
                });
                if self.linearizations.is_empty() { verdict } else { Ok(()) }
            }
            None if self.half_closed => Ok(()),
            None => match self.linearizations.first() {
                Some(first) => first.monitor.keepalive.check(now),
                None => Ok(()),
            },
        }
    }

    fn monitors(&mut self) -> impl Iterator<Item = &mut Monitor> {
        self.linearizations.iter_mut().map(|linearization| &mut linearization.monitor)
    }
}

impl Linearization {
    /// Says whether there was one to handle. A node handles nothing after a request that it refuses.
    fn handle_next(&mut self, pending: &VecDeque<Pending>) -> bool {
        if self.monitor.doomed.is_some() {
            return false;
        }
        match pending.get(self.handled) {
            Some(Pending { request: Some(request), stored, .. }) => {
                self.monitor.request(request, |topic| stored[topic].clone());
            }
            Some(_) => self.monitor.signal(Signal::HalfClose, 0),
            None => return false,
        }
        self.handled += 1;
        true
    }

    fn handle_all(&mut self, pending: &VecDeque<Pending>) {
        while self.handle_next(pending) {}
    }

    fn frame(&mut self, frame: &Frame, now: u64, store: &Store) -> Judged {
        self.monitor.frame(frame, now, store).map_err(|stop| match self.monitor.doomed {
            Some((due, rule)) => {
                let message = format!("the node serves a request that it must refuse with {due}");
                Stop::breach(rule, message).showing(&due, &super::wire::summary(frame))
            }
            None => stop,
        })
    }
}

impl Pending {
    fn bears_on(&self, frame: &Frame) -> bool {
        let names = |topic| self.stored.contains_key(topic);
        match (frame, &self.request) {
            (Frame::Envelopes { envelopes, .. }, _) => envelopes.iter().any(|e| names(&e.topic)),
            (Frame::TopicsLive(topics), _) => topics.iter().any(names),
            (Frame::CatchupComplete(id), Some(Request::Mutate(mutate))) => {
                self.revisits || mutate.mutate_id == *id
            }
            _ => false,
        }
    }
}
