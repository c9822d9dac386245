//! When a client may, and must, take a call for dead. Times are in milliseconds.

use crate::areas::subscribe::format::Frame;
use crate::harness::json::Id;
use crate::harness::{Judged, Level, require};

const DEFAULT_KEEPALIVE: u64 = 30_000;
const WAKE_PROBE: u64 = 5_000;

/// XIP-83 does not say how long a client waits for Started, but no dial fails sooner than this.
const SHORTEST_DIAL: u64 = 1_000;

/// The least time that testers allow a Ping's deadline (CON-27).
const PING_DEADLINE: u64 = 300_000;

/// K, for a Started that gives `keepalive_ms`.
pub(in super::super) fn keepalive(keepalive_ms: u32) -> u64 {
    if keepalive_ms == 0 { DEFAULT_KEEPALIVE } else { keepalive_ms.into() }
}

/// The timers of one call.
#[derive(Clone)]
pub(super) struct Watchdog {
    keepalive: u64,
    /// The shortest silence that XIP-83 lets a client take for death (CON-24).
    pub(super) shortest_silence: u64,
    silence: Silence,
    /// The nonces of the client's Pings that have had no Pong.
    unanswered: Vec<Id>,
    /// The value of `silence.restarted` at the first Ping since the last frame.
    pinged: Option<u64>,
    /// When the caller woke the client, for as long as one of its probes may still fail.
    woken: Option<u64>,
    probe: Probe,
}

/// The time since the last frame, under each reading of a blocked caller.
#[derive(Clone, Copy, Default)]
struct Silence {
    whole: u64,
    /// Without the time for which the caller was blocked.
    paused: u64,
    /// Since the caller was last blocked.
    restarted: u64,
}

/// What has come of the last waking.
#[derive(Clone, Copy, PartialEq)]
enum Probe {
    /// None is demanded.
    Excused,
    Due,
    SentAt(u64),
    Answered,
}

impl Watchdog {
    /// Until Started, a client may go by the keepalive of its last call.
    pub(super) fn new(last_shortest_silence: Option<u64>) -> Self {
        Self {
            keepalive: DEFAULT_KEEPALIVE,
            shortest_silence: SHORTEST_DIAL.min(last_shortest_silence.unwrap_or(u64::MAX)),
            silence: Silence::default(),
            unanswered: Vec::new(),
            pinged: None,
            woken: None,
            probe: Probe::Excused,
        }
    }

    pub(super) fn advance(&mut self, elapsed: u64, is_blocked: bool) {
        self.silence.whole += elapsed;
        if is_blocked {
            self.silence.restarted = 0;
            // The Pong may be waiting unread, so the Ping's deadline starts over.
            self.pinged = self.pinged.and(Some(0));
            self.probe = Probe::Excused;
        } else {
            self.silence.paused += elapsed;
            self.silence.restarted += elapsed;
        }
    }

    pub(super) fn frame(&mut self, frame: Option<&Frame>) {
        self.silence = Silence::default();
        self.pinged = None;
        match frame {
            Some(Frame::Started { keepalive_ms, .. }) => {
                self.keepalive = keepalive(*keepalive_ms);
                self.shortest_silence = self.keepalive.min(DEFAULT_KEEPALIVE);
            }
            Some(Frame::Pong(nonce)) => {
                if let Some(index) = self.unanswered.iter().position(|own| own == nonce) {
                    self.unanswered.remove(index);
                    self.probe = Probe::Answered;
                }
            }
            _ => {}
        }
    }

    pub(super) fn ping(&mut self, now: u64, nonce: Id) {
        self.unanswered.push(nonce);
        self.pinged.get_or_insert(self.silence.restarted);
        if self.probe == Probe::Due {
            self.probe = Probe::SentAt(now);
        }
    }

    /// Waking again gives a probe no more time. A call that is not yet open needs none.
    pub(super) fn wake(&mut self, now: u64, is_open: bool) {
        self.woken.get_or_insert(now);
        if !matches!(self.probe, Probe::SentAt(_)) {
            self.probe = if is_open { Probe::Due } else { Probe::Excused };
        }
    }

    /// The client has no request to send, so no probe of it waits for the request stream.
    pub(super) fn idle(&mut self, is_probe_demanded: bool) -> Judged {
        if !self.unanswered.is_empty() {
            return Ok(());
        }
        if self.probe == Probe::Answered {
            self.woken = None;
        }
        let is_missing = is_probe_demanded && self.probe == Probe::Due;
        require!(!is_missing, "CON-15", "it does not probe its call on waking");
        Ok(())
    }

    pub(super) fn awaits(&self, nonce: Id) -> bool {
        self.unanswered.contains(&nonce)
    }

    pub(super) fn is_woken(&self) -> bool {
        self.woken.is_some()
    }

    /// Whether a Ping of the client's may have missed its deadline, whatever that is.
    pub(super) fn may_have_failed_a_probe(&self) -> bool {
        self.is_woken() || !self.unanswered.is_empty()
    }

    pub(super) fn silence(&self) -> u64 {
        self.silence.whole
    }

    pub(super) fn may_be_dead(&self, now: u64, level: Level) -> bool {
        match level {
            Level::Core => {
                self.silence.whole >= self.shortest_silence || self.may_have_failed_a_probe()
            }
            Level::Hardened => {
                self.silence.paused >= 2 * self.keepalive
                    || self.woken.is_some_and(|at| now - at >= WAKE_PROBE)
            }
        }
    }

    /// Fails if a call that is still open after a tick should not be.
    pub(super) fn check_alive(&self, now: u64, level: Level) -> Judged {
        let silence = self.silence.restarted;
        let is_overdue = self.ping_deadline().is_some_and(|deadline| silence > deadline);
        require!(!is_overdue, "CON-27", "the call outlives its Ping, and {silence} ms of silence");
        if level == Level::Hardened {
            let is_dead = silence > 3 * self.keepalive;
            require!(!is_dead, "CON-8", "the call outlives {silence} ms of silence");
            let has_failed = matches!(self.probe, Probe::SentAt(at) if now - at > WAKE_PROBE);
            require!(!has_failed, "CON-15", "the call outlives its probe");
        }
        Ok(())
    }

    /// How much more silence it takes to reach the next point at which a tick shows something.
    pub(super) fn time_to_next_edge(&self, unseen: u64) -> Option<u64> {
        let k = self.keepalive;
        let silence = self.silence.restarted + unseen;
        let edges = [self.shortest_silence - 1, 2 * k - 1, 2 * k, 3 * k + 1, 4 * k + 1];
        let edges = edges.into_iter().chain(self.ping_deadline().map(|deadline| deadline + 1));
        Some(edges.filter(|&edge| edge > silence).min()? - silence)
    }

    fn ping_deadline(&self) -> Option<u64> {
        Some(self.pinged? + PING_DEADLINE.max(10 * self.keepalive))
    }
}
