//! Judges one stream against spec/subscribe.md, and accepts every choice that it leaves open.
//!
//! It must be told each request twice: when it [arrives](Monitor::arrival), and at the point where
//! the node [handles](Monitor::request) it. What it knows of the node's store and feed is optional.

mod endings;

use std::collections::{BTreeSet, VecDeque};

use super::cause::{Cause, Statuses};
use super::format::{Binding, Cursor, Ending, Envelope, Frame, Mutate, Position, Request};
use super::format::{Setup, Signal};
use super::keepalive::Keepalive;
use super::ledger::Ledger;
use super::limits::{Load, Usage};
use super::store::{Store, is_deliverable};
use super::validity::Validity;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

const MAX_FRAME_BYTES: u64 = 2 << 20;

#[derive(Clone, PartialEq)]
pub(crate) struct Monitor {
    level: Level,
    pub(super) ledger: Ledger,
    pub(super) keepalive: Keepalive,
    usage: Usage,
    pub(super) started: bool,
    /// The CatchupCompletes of Mutates that start no wave, which are due at once and in order.
    acknowledgements: VecDeque<Id>,
    /// The Pongs that are due, likewise.
    pongs: VecDeque<Id>,
    /// The open waves of which a read has failed.
    failed: BTreeSet<Id>,
    /// The envelopes that the feed has given after delivery had to stop.
    too_late: BTreeSet<Position>,
    /// That the stream must end now: with which status at `hardened`, and by which requirement.
    pub(super) doomed: Option<(Ending, &'static str)>,
    /// The lasting causes for which it may end.
    causes: Vec<Cause>,
    /// The Mutate in progress, and the causes for which it may be refused.
    refusable: Option<(Id, Vec<Cause>)>,
    pub(super) ended: Option<Ending>,
}

impl Monitor {
    /// For a node whose limits are not known.
    pub(crate) fn new(binding: Binding, keepalive_ms: u32, level: Level) -> Self {
        Self {
            level,
            ledger: Ledger::new(binding, level),
            keepalive: Keepalive::new(keepalive_ms.into(), level),
            usage: Usage::default(),
            started: false,
            acknowledgements: VecDeque::new(),
            pongs: VecDeque::new(),
            failed: BTreeSet::new(),
            too_late: BTreeSet::new(),
            doomed: None,
            causes: Vec::new(),
            refusable: None,
            ended: None,
        }
    }

    pub(super) fn with_setup(setup: &Setup, level: Level) -> Self {
        let usage = Usage::with_limits(setup.limits.clone());
        Self { usage, ..Self::new(setup.binding, setup.keepalive_ms, level) }
    }

    /// Takes the part of a request that depends on its time: its rate and size, and a Pong.
    pub(crate) fn arrival(&mut self, request: &Request, now: u64) {
        if let Request::Pong(nonce) = request {
            self.keepalive.ponged(*nonce, now);
        }
        let load = self.usage.request(request, self.ledger.binding, now);
        self.bear(load);
    }

    /// `stored` covers what a topic held before the request.
    pub(crate) fn request(&mut self, request: &Request, stored: impl Fn(&Hex) -> Cursor) {
        match request {
            Request::Mutate(mutate) => self.mutate(mutate, stored),
            Request::Ping(nonce) => self.pongs.push_back(*nonce),
            Request::Pong(_) | Request::Unknown => {}
            Request::UnknownVersion => self.doom(Cause::only(Ending::InvalidArgument, "SUB-2")),
        }
    }

    fn mutate(&mut self, mutate: &Mutate, stored: impl Fn(&Hex) -> Cursor) {
        let mut refusals = Vec::new();
        match Validity::of(mutate, &self.ledger) {
            Validity::Invalid(rule) => self.doom(Cause::only(Ending::InvalidArgument, rule)),
            Validity::Malformed if self.level == Level::Hardened => {
                self.doom(Cause::error(Ending::InvalidArgument, "SUB-47"));
            }
            Validity::Malformed => refusals.push(Cause::excuse("SUB-47")),
            Validity::Open => refusals.push(Cause::only(Ending::InvalidArgument, "SUB-25")),
            Validity::Uncommon => {
                refusals.push(Cause::new(Statuses::Only(Ending::InvalidArgument), None, "SUB-47"));
            }
            Validity::Valid => {}
        }
        // The node has authorized the topics that are registered.
        if mutate.adds.iter().any(|add| !self.ledger.topics.contains_key(&add.topic)) {
            refusals.push(Cause::only(Ending::PermissionDenied, "SUB-48"));
            refusals.push(Cause::only(Ending::Unauthenticated, "SUB-48"));
        }
        self.refusable = Some((mutate.mutate_id, refusals));

        if self.doomed.is_some() {
            // A node may apply the removes before it refuses the rest, and so end an older wave.
            self.ledger.remove(&mutate.removes);
            // It may also meet a limit before it finds the fault.
            if self.usage.has_own_limits() {
                self.bear(Load::Unsure);
            }
            return;
        }
        let starts_wave = self.ledger.mutate(mutate, stored);
        let load = self.usage.mutate(mutate, starts_wave, &self.ledger);
        self.bear(load);
        if self.doomed.is_some() {
            self.ledger.waves.remove(&mutate.mutate_id);
        } else if !starts_wave {
            self.acknowledgements.push_back(mutate.mutate_id);
        }
    }

    pub(crate) fn signal(&mut self, signal: Signal, now: u64) {
        match signal {
            Signal::HalfClose => self.keepalive.half_close(),
            Signal::RequestsBroke | Signal::Shutdown => {
                let cause = Cause::new(Statuses::Any, Some(Ending::Unavailable), "SUB-34");
                // A node that has only to close the stream may let that stand.
                if self.level == Level::Hardened && !self.only_flush_remains() {
                    self.doom(cause);
                } else {
                    self.note(cause);
                }
            }
            Signal::Overflow => {
                self.note(Cause::error(Ending::Aborted, "SUB-41"));
                // Once delivery has stopped, there is no gap to go past.
                if !self.only_flush_remains() {
                    self.doomed = Some((Ending::Aborted, "SUB-28"));
                }
            }
            Signal::Stalled => self.keepalive.stall(now),
            Signal::Drained => self.keepalive.drain(now),
        }
    }

    /// Notes that the live feed gives the node `envelopes`.
    pub(super) fn feed(&mut self, envelopes: &[Envelope]) {
        self.rows(envelopes);
        if self.only_flush_remains() {
            self.too_late.extend(envelopes.iter().map(Envelope::position));
        } else {
            let load = self.usage.feed(envelopes, &self.ledger);
            self.bear(load);
        }
    }

    /// Notes that the store or the feed gives the node `rows` at once.
    pub(super) fn rows(&mut self, rows: &[Envelope]) {
        if !rows.iter().all(is_deliverable) {
            self.note(Cause::excuse("SUB-31"));
        }
        self.bear(self.usage.batch(rows));
    }

    /// Notes that `store` answers a read of `wave`, which has therefore started (SUB-19).
    pub(super) fn read_answered(&mut self, wave: Id, store: &Store) {
        if let Some(wave) = self.ledger.waves.get_mut(&wave) {
            wave.start.get_or_insert_with(|| store.ceiling());
        }
    }

    pub(super) fn read_failed(&mut self, wave: Id) {
        self.failed.insert(wave);
        // To retry, a node may start the wave again.
        if let Some(wave) = self.ledger.waves.get_mut(&wave) {
            wave.start = None;
        }
    }

    pub(crate) fn frame(&mut self, frame: &Frame, now: u64, store: &Store) -> Judged {
        require!(self.ended.is_none(), "SUB-26", "a frame follows the end of the stream");
        let first = !std::mem::replace(&mut self.started, true);
        require!(
            first == matches!(frame, Frame::Started { .. }),
            "SUB-1",
            "Started must come first and once"
        );
        if let Err(stop) = self.check_frame(frame, now, store) {
            // The ledger knows nothing of a refused request, so the fault is that it is served.
            return Err(self.check_not_doomed().err().unwrap_or(stop));
        }
        self.refusable.take_if(|(id, _)| *frame == Frame::CatchupComplete(*id));
        self.keepalive.frame(now);
        Ok(())
    }

    fn check_frame(&mut self, frame: &Frame, now: u64, store: &Store) -> Judged {
        match frame {
            Frame::Started { keepalive_ms } => {
                let due = self.keepalive.interval;
                require!(u64::from(*keepalive_ms) == due, "SUB-1", "Started must give {due} ms");
            }
            Frame::Envelopes { tag, envelopes } => {
                for envelope in envelopes {
                    self.ledger.envelope(*tag, envelope, store)?;
                    require!(
                        !self.too_late.contains(&envelope.position()),
                        "SUB-21",
                        "{envelope} is sent, but came when only the closing flush remained"
                    );
                }
                if self.level == Level::Hardened {
                    require!(!envelopes.is_empty(), "SUB-44", "a frame holds no envelope");
                    let bytes: u64 = envelopes.iter().map(|e| u64::from(e.size)).sum();
                    let fits = bytes <= MAX_FRAME_BYTES || envelopes.len() == 1;
                    require!(fits, "SUB-30", "a frame holds {bytes} bytes");
                }
            }
            Frame::TopicsLive(topics) => {
                for topic in topics {
                    self.ledger.topic_live(topic)?;
                }
            }
            Frame::Ping(nonce) => self.keepalive.pinged(*nonce, now)?,
            Frame::Pong(nonce) => {
                let due = self.pongs.pop_front();
                require!(due == Some(*nonce), "SUB-24", "Pong {nonce} answers no Ping");
            }
            Frame::CatchupComplete(id) if self.acknowledgements.front() == Some(id) => {
                self.acknowledgements.pop_front();
            }
            Frame::CatchupComplete(id) => {
                // After a failed read, the likely fault is that it was taken for the last page.
                let gap = if self.failed.remove(id) { "SUB-27" } else { "SUB-9" };
                self.ledger.complete(*id, store, gap)?;
                self.usage.release(|topic| !self.ledger.is_gated(topic));
            }
        }
        Ok(())
    }

    /// Fails if something that is due at once, or by `now`, has not happened.
    pub(crate) fn check(&mut self, now: u64) -> Judged {
        self.refusable = None;
        self.failed.retain(|wave| self.ledger.waves.contains_key(wave));
        if self.ended.is_some() {
            return Ok(());
        }
        require!(self.started, "SUB-1", "Started is not sent");
        self.check_not_doomed()?;
        if !self.is_stalled() {
            if let Some(id) = self.acknowledgements.front() {
                return Err(Stop::breach("SUB-5", format!("Mutate {id} is not acknowledged")));
            }
            require!(self.pongs.is_empty(), "SUB-24", "a Ping is not answered");
            require!(
                !self.only_flush_remains(),
                "SUB-21",
                "the stream outlives its half-close and its last wave"
            );
        }
        self.keepalive.check(now)
    }

    /// Fails if a live topic lacks an envelope. Call it when the feed has nothing more to give.
    pub(crate) fn check_delivered(&self, store: &Store) -> Judged {
        if self.ended.is_some() || self.is_stalled() {
            return Ok(());
        }
        let Some(missing) = self.ledger.owed(store) else { return Ok(()) };
        // With a wave open, the likely fault is that the replay holds up live traffic.
        let rule = if self.open_waves().next().is_some() { "SUB-17" } else { "SUB-9" };
        Err(Stop::breach(rule, format!("{missing} is not delivered, although its topic is live")))
    }

    pub(crate) fn open_waves(&self) -> impl Iterator<Item = Id> {
        self.ledger.waves.keys().copied()
    }

    /// Whether a CatchupComplete with this id can be the next.
    #[cfg(feature = "live")]
    pub(super) fn owes_catchup_complete(&self, id: Id) -> bool {
        self.acknowledgements.front() == Some(&id) || self.ledger.waves.contains_key(&id)
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.keepalive.is_stalled()
    }

    pub(super) fn is_half_closed(&self) -> bool {
        self.keepalive.half_closed
    }

    /// Whether the client has half-closed, and has had an answer to everything.
    pub(super) fn only_flush_remains(&self) -> bool {
        self.is_half_closed()
            && self.ledger.waves.is_empty()
            && self.acknowledgements.is_empty()
            && self.pongs.is_empty()
    }
}
