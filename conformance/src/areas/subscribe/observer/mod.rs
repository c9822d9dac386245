//! Judges a stream from outside the node.
//!
//! The [`Monitor`] must be told each request at the point where the node handles it. From outside,
//! that is some point after the request was sent. So this keeps a monitor for each point that the
//! frames have not ruled out, and the stream fails only when none is left.

mod linearization;

use std::collections::{BTreeSet, VecDeque};

use self::linearization::{Linearization, Pending, Sent};
use super::format::{Binding, Cursor, Ending, Frame, Request, Sequence};
use super::monitor::Monitor;
use super::store::Store;
use super::wire::UnknownFrame;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

/// What a client assumes until Started says otherwise.
const DEFAULT_KEEPALIVE_MS: u32 = 30_000;

/// The work for each frame grows with both.
const MAX_LINEARIZATIONS: usize = 1024;
const MAX_PENDING: usize = 10_000;

/// What the network and a busy machine may add to a deadline. All times are in milliseconds.
pub(crate) fn slack(keepalive: u64) -> u64 {
    keepalive / 4 + 500
}

/// What the times of a stream are good enough to judge.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timing {
    None,
    /// The node's Ping, and its deadline for the Pong.
    Timers,
    /// Also the answers that are due at once. Nobody can wait for them in a recording.
    TimersAndAnswers,
}

pub(crate) struct Observer {
    linearizations: Vec<Linearization>,
    /// The requests that some linearization has yet to handle, oldest first.
    pending: VecDeque<Pending>,
    /// Every topic that a Mutate has named.
    named: BTreeSet<Hex>,
    timing: Timing,
    /// K, if Started has given it.
    advertised: Option<u32>,
    /// When the node's last Ping came, and whether its Pong may have been too late for the node.
    pinged: Option<u64>,
    has_late_pong: bool,
    /// The Pings, and the Mutates without adds, that are unanswered, and when each was sent.
    pings: VecDeque<u64>,
    empty_mutates: VecDeque<(Id, u64)>,
    /// When the last request that calls for an answer or an ending was sent.
    asked: u64,
    has_other_version: bool,
    half_closed: bool,
    ended: bool,
}

impl Observer {
    pub(crate) fn new(binding: Binding, level: Level, timing: Timing) -> Self {
        let monitor = Monitor::new(binding, 0, level);
        Self {
            linearizations: vec![Linearization { handled: 0, monitor }],
            pending: VecDeque::new(),
            named: BTreeSet::new(),
            timing,
            advertised: None,
            pinged: None,
            has_late_pong: false,
            pings: VecDeque::new(),
            empty_mutates: VecDeque::new(),
            asked: 0,
            has_other_version: false,
            half_closed: false,
            ended: false,
        }
    }

    pub(crate) fn stop_timing(&mut self) {
        self.timing = Timing::None;
        for monitor in self.monitors() {
            monitor.keepalive.interval = 0;
        }
    }

    /// `None` is a request that cannot be decoded. `stored` holds only what is certain to be stored
    /// by now.
    pub(crate) fn request(&mut self, request: Option<Request>, now: u64, stored: &Store) {
        if !matches!(request, Some(Request::Pong(_) | Request::Unknown)) {
            self.asked = now;
        }
        let Some(request) = request else {
            return self.pending.push_back(Pending::of(Sent::Undecodable));
        };
        for monitor in self.monitors() {
            monitor.arrival(&request, now);
        }
        match request {
            Request::Mutate(mutate) => {
                if mutate.adds.is_empty() {
                    self.empty_mutates.push_back((mutate.mutate_id, now));
                }
                self.pending.push_back(Pending::mutate(mutate, stored, &mut self.named));
            }
            Request::UnknownVersion => {
                self.has_other_version = true;
                self.pending.push_back(Pending::of(Sent::Request(request)));
            }
            // It touches no topic, so it does not matter when the node handles it.
            Request::Ping(_) => {
                self.pings.push_back(now);
                for monitor in self.monitors() {
                    monitor.request(&request, |_| Cursor::new());
                }
            }
            Request::Pong(_) => {
                let shortest = if self.timing == Timing::None { 0 } else { self.keepalive() / 10 };
                self.has_late_pong |= self.pinged.is_some_and(|pinged| now - pinged >= shortest);
            }
            Request::Unknown => {}
        }
    }

    pub(crate) fn half_close(&mut self, now: u64) {
        self.half_closed = true;
        self.asked = now;
        self.pending.push_back(Pending::of(Sent::HalfClose));
    }

    /// A frame of an unknown kind still counts as traffic.
    pub(crate) fn unknown_frame(&mut self, unknown: UnknownFrame, now: u64) -> Judged {
        require!(
            unknown == UnknownFrame::Kind || self.has_other_version,
            "SUB-42",
            "a frame does not have version 1"
        );
        for monitor in self.monitors() {
            monitor.keepalive.frame(now);
        }
        Ok(())
    }

    /// `store` holds the frame's envelopes, and any others that are known.
    pub(crate) fn frame(&mut self, frame: &Frame, now: u64, store: &Store) -> Judged {
        require!(!self.ended, "SUB-26", "a frame follows the end of the stream");
        match *frame {
            Frame::Started { keepalive_ms } => return self.started(keepalive_ms, now, store),
            Frame::Ping(_) => {
                let has_interval = self.advertised != Some(0);
                require!(has_interval, "SUB-1", "the node sends a Ping, but Started gave no K");
                self.pinged = Some(now);
                self.has_late_pong = false;
            }
            Frame::Pong(_) => _ = self.pings.pop_front(),
            Frame::CatchupComplete(id) if self.empty_mutates.front().is_some_and(|m| m.0 == id) => {
                self.empty_mutates.pop_front();
            }
            _ => {}
        }
        // An answer that comes at last shows a node that is only slow.
        if matches!(frame, Frame::Pong(_) | Frame::CatchupComplete(_)) {
            self.check_timers(now)?;
        } else {
            self.check_deadlines(now)?;
        }
        self.advance(frame, now, store)
    }

    fn started(&mut self, keepalive_ms: u32, now: u64, store: &Store) -> Judged {
        self.advertised = Some(keepalive_ms);
        // With an interval of 0, no timer can fire too early.
        let interval = if self.timing == Timing::None { 0 } else { self.keepalive() };
        for monitor in self.monitors() {
            monitor.keepalive.interval = interval;
        }
        self.advance(&Frame::Started { keepalive_ms: interval as u32 }, now, store)
    }

    /// Keeps the linearizations that allow `frame`.
    fn advance(&mut self, frame: &Frame, now: u64, store: &Store) -> Judged {
        let mut survivors = Vec::new();
        let mut stops = Vec::new();
        for mut linearization in self.branch(frame)? {
            match linearization.monitor.frame(frame, now, store) {
                Ok(()) if survivors.contains(&linearization) => {}
                Ok(()) => survivors.push(linearization),
                Err(stop) => stops.push((linearization.handled, stop)),
            }
        }
        self.linearizations = survivors;
        let Some(handled) =
            self.linearizations.iter().map(|linearization| linearization.handled).min()
        else {
            // A hardened breach shows a linearization that fits all else. "Not registered" is what
            // one says that is ahead of the node, or behind it.
            let telling = stops.into_iter().max_by_key(|(handled, stop)| {
                (stop.level(), stop.failure.broken != Some("SUB-4"), *handled)
            });
            return Err(
                telling.map_or(Stop::failed("the stream has failed already"), |told| told.1)
            );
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
        let mut stops = Vec::new();
        for linearization in &mut self.linearizations {
            // A deadline takes far longer to pass than a half-close to arrive.
            if self.half_closed && ending == Ending::DeadlineExceeded {
                linearization.handle_all(&self.pending);
            }
            loop {
                let Err(stop) = linearization.monitor.may_end(ending, now) else { return Ok(()) };
                stops.push(stop);
                if !linearization.handle_next(&self.pending) {
                    break;
                }
            }
        }
        stops.into_iter().max_by_key(Stop::level).map_or(Ok(()), Err)
    }

    /// Notes that the node has handled a remove of `topics`. `store` holds all that can be stored by
    /// now.
    pub(crate) fn removed(&mut self, topics: &[Hex], store: &Store) {
        for monitor in self.monitors() {
            monitor.ledger.close_leftovers(topics, store);
        }
    }

    /// Fails if a live topic lacks an envelope of `store`.
    pub(crate) fn check_delivered(&self, store: &Store) -> Judged {
        let mut verdict = Ok(());
        for Linearization { monitor, .. } in &self.linearizations {
            verdict = monitor.check_delivered(store);
            if verdict.is_ok() {
                break;
            }
        }
        verdict
    }

    /// Fails if a Ping, or the ending for its missing Pong, is overdue.
    pub(crate) fn check_timers(&self, now: u64) -> Judged {
        let is_timed = self.timing != Timing::None && self.advertised.is_some();
        match self.linearizations.first() {
            Some(first) if is_timed && !self.half_closed => {
                first.monitor.keepalive.check(now.saturating_sub(slack(self.keepalive())))
            }
            _ => Ok(()),
        }
    }

    /// After an ending: whether the node had a request to refuse.
    pub(crate) fn must_refuse(&self) -> bool {
        self.linearizations.iter().any(|linearization| linearization.monitor.doomed.is_some())
    }

    pub(crate) fn may_meet_a_limit(&self) -> bool {
        self.linearizations.iter().any(|linearization| linearization.monitor.is_excused())
    }

    /// Whether the node has had anything to read from its store or its feed.
    pub(crate) fn has_topics(&self) -> bool {
        !self.named.is_empty()
    }

    pub(crate) fn was_pinged(&self) -> bool {
        self.pinged.is_some()
    }

    pub(crate) fn has_late_pong(&self) -> bool {
        self.has_late_pong
    }

    /// The highest floor that `topic` can have in the lane `tag`, if it is sure to have one there.
    pub(crate) fn floor(&self, topic: &Hex, tag: Id, sequence: Sequence) -> Option<Id> {
        let mut highest = None;
        for pending in self.pending.iter().filter(|pending| pending.names(topic)) {
            // What is left over after a remove may have gaps.
            if tag == Id(0) {
                return None;
            }
            highest = highest.max(pending.cursor(topic, tag, sequence));
        }
        for Linearization { monitor, .. } in &self.linearizations {
            match monitor.ledger.floor(topic, tag) {
                Some(floor) => {
                    highest = highest.max(Some(floor.get(&sequence).copied().unwrap_or_default()));
                }
                None if highest.is_none() => return None,
                None => {}
            }
        }
        highest
    }

    /// Takes the linearizations, and adds those in which the node has handled more before `frame`. A
    /// request that `frame` has no bearing on can as well be handled after it.
    fn branch(&mut self, frame: &Frame) -> Judged<Vec<Linearization>> {
        let matters: Vec<_> = self.pending.iter().map(|pending| pending.bears_on(frame)).collect();
        let horizon = matters.iter().rposition(|&matters| matters).map_or(0, |last| last + 1);
        let mut branches = Vec::new();
        for mut linearization in std::mem::take(&mut self.linearizations) {
            let mut counts = true;
            // From where it meets another branch on, it would only repeat that one's.
            while !(counts && branches.contains(&linearization)) {
                if branches.len() > MAX_LINEARIZATIONS || matters.len() > MAX_PENDING {
                    return Err(Stop::inconclusive("too many Mutates are unanswered at once"));
                }
                if linearization.handled >= horizon || linearization.monitor.doomed.is_some() {
                    branches.push(linearization);
                    break;
                }
                if counts && linearization.may_allow(frame) {
                    branches.push(linearization.clone());
                }
                counts = matters[linearization.handled];
                linearization.handle_next(&self.pending);
            }
        }
        Ok(branches)
    }

    /// Silence proves nothing, since the link may be at fault. A frame that comes late does.
    fn check_deadlines(&mut self, now: u64) -> Judged {
        if self.timing != Timing::TimersAndAnswers || self.advertised.is_none() {
            return self.check_timers(now);
        }
        let fair_now = now.saturating_sub(slack(self.keepalive()));
        let Some(long_ago) = fair_now.checked_sub(2 * self.keepalive()) else { return Ok(()) };
        if let Some(&(id, sent)) = self.empty_mutates.front() {
            require!(sent > long_ago, "SUB-5", "Mutate {id} is not acknowledged");
        }
        if let Some(&sent) = self.pings.front() {
            require!(sent > long_ago, "SUB-24", "a Ping is not answered");
        }
        if self.asked > long_ago {
            return self.check_timers(now);
        }
        // By now the node has handled every request, and done what each calls for at once.
        let mut verdict = Ok(());
        self.linearizations.retain_mut(|linearization| {
            linearization.handle_all(&self.pending);
            // If none is left, the last one's failure is reported.
            verdict = linearization.monitor.check(fair_now);
            verdict.is_ok()
        });
        if self.linearizations.is_empty() { verdict } else { Ok(()) }
    }

    fn keepalive(&self) -> u64 {
        self.advertised.filter(|&given| given > 0).unwrap_or(DEFAULT_KEEPALIVE_MS).into()
    }

    fn monitors(&mut self) -> impl Iterator<Item = &mut Monitor> {
        self.linearizations.iter_mut().map(|linearization| &mut linearization.monitor)
    }
}
