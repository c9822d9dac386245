//! When a client may, and must, end a call or start one. Times are in milliseconds.

use crate::harness::json::Id;
use crate::harness::{Judged, Level, require};

const DEFAULT_KEEPALIVE: u32 = 30_000;
const WAKE_PROBE: u64 = 5_000;
const FIRST_BACKOFF: u64 = 100;
const LONGEST_BACKOFF: u64 = 30_000;
const HEALTHY_CALL: u64 = 10_000;
pub(super) const LONGEST_WAIT: u64 = 60_000;

/// K, for a Started that gives `keepalive_ms`.
pub(super) fn keepalive(keepalive_ms: u32) -> u32 {
    if keepalive_ms == 0 { DEFAULT_KEEPALIVE } else { keepalive_ms }
}

#[derive(Clone)]
pub(super) struct Timing {
    level: Level,
    keepalive: u64,
    /// When the call was dialled, or when the last one ended.
    since: u64,
    /// `None` while the watchdog must not run.
    heard: Option<u64>,
    /// When the caller woke the client, and the nonces sent since, until one of them is answered.
    woken: Option<(u64, Vec<Id>)>,
    /// The same time, until the client has nothing to send and every Ping has its Pong. Before that,
    /// one of its probes may still fail.
    probing: Option<u64>,
    unanswered: Vec<Id>,
    /// The base of the current wait, and of the next.
    base: u64,
    next_base: u64,
}

impl Timing {
    pub(super) fn new(keepalive_ms: u32, level: Level) -> Self {
        let keepalive = keepalive(keepalive_ms).into();
        Self {
            level,
            keepalive,
            since: 0,
            heard: None,
            woken: None,
            probing: None,
            unanswered: Vec::new(),
            base: 0,
            next_base: FIRST_BACKOFF,
        }
    }

    /// Runs or stops the watchdog.
    pub(super) fn watch(&mut self, now: u64, watching: bool) {
        self.heard = watching.then(|| self.heard.unwrap_or(now));
    }

    pub(super) fn frame(&mut self, now: u64, pong: Option<Id>) {
        if let Some(heard) = &mut self.heard {
            *heard = now;
        }
        self.unanswered.retain(|&nonce| Some(nonce) != pong);
        self.woken.take_if(|(_, nonces)| pong.is_some_and(|pong| nonces.contains(&pong)));
    }

    pub(super) fn has_nothing_to_send(&mut self) {
        if self.unanswered.is_empty() {
            self.probing = None;
        }
    }

    pub(super) fn pinged(&mut self, nonce: Id) {
        self.unanswered.push(nonce);
        if let Some((_, nonces)) = &mut self.woken {
            nonces.push(nonce);
        }
    }

    pub(super) fn wake(&mut self, now: u64) {
        self.woken.get_or_insert((now, Vec::new()));
        self.probing.get_or_insert(now);
        // Waking ends the wait, and starts the backoff afresh.
        self.base = 0;
        self.next_base = FIRST_BACKOFF;
    }

    pub(super) fn dial(&mut self, now: u64) -> Judged {
        let waited = now - self.since;
        self.since = now;
        self.heard = None;
        self.woken = None;
        self.probing = None;
        self.unanswered.clear();
        let base = self.base;
        require!(
            waited >= base || self.level == Level::Core,
            "CON-16",
            "it dials after {waited} of {base} ms"
        );
        Ok(())
    }

    /// Whether the client has cause to end a call that the node has not ended.
    pub(super) fn may_hang_up(&self, now: u64) -> bool {
        let probe_failed = |at| self.level == Level::Core || now - at >= WAKE_PROBE;
        self.heard.is_some_and(|heard| now - heard >= 2 * self.keepalive)
            || self.probing.is_some_and(probe_failed)
    }

    pub(super) fn call_ended(&mut self, now: u64) {
        let lasted = now - self.since;
        self.since = now;
        self.base = if lasted >= HEALTHY_CALL { FIRST_BACKOFF } else { self.next_base };
        self.next_base = LONGEST_BACKOFF.min(2 * self.base);
        self.woken = None;
    }

    /// The times at which a tick shows whether the backoff is kept.
    pub(super) fn backoff_edges(&self) -> [u64; 2] {
        [self.since + self.base.saturating_sub(1), self.since + 2 * self.base]
    }

    /// Fails if a call that is still open after a tick should not be.
    pub(super) fn check_call(&self, now: u64) -> Judged {
        let silence = self.heard.map_or(0, |heard| now - heard);
        require!(
            silence <= 3 * self.keepalive,
            "CON-8",
            "the call outlives {silence} ms of silence"
        );
        let unproven = self.woken.as_ref().is_some_and(|(at, _)| now - at > WAKE_PROBE);
        require!(!unproven || self.level == Level::Core, "CON-15", "the call outlives its probe");
        Ok(())
    }

    /// Fails if a client that has no call, after a tick or on waking, should have dialled.
    pub(super) fn check_waiting(&self, now: u64) -> Judged {
        let waited = now - self.since;
        if self.level == Level::Hardened {
            require!(self.woken.is_none(), "CON-15", "it does not dial on waking");
            require!(waited < 2 * self.base, "CON-16", "it has not dialled after {waited} ms");
        }
        require!(waited <= LONGEST_WAIT, "CON-14", "it has not dialled after {waited} ms");
        Ok(())
    }
}
