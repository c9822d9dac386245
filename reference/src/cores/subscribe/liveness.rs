//! The timers that find a client that has gone, or has stopped reading.

use std::time::Duration;

/// Every timer runs for K. Of two that expire together, the one declared first fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// Runs while outbound frames are blocked (SUB-33).
    Stall,
    /// Runs while the Ping with this nonce is unanswered (SUB-23).
    Pong(u64),
    /// Runs from the last outbound frame, unless a Ping is unanswered (SUB-22).
    Idle,
}

#[derive(Clone, Debug)]
pub(super) struct Liveness {
    keepalive: Duration,
    pinging: Pinging,
    /// The nonce of the latest Ping.
    nonce: u64,
    last_sent: Duration,
    stalled_since: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
enum Pinging {
    WhenIdle,
    Unanswered { since: Duration },
    Stopped,
}

impl Liveness {
    pub(super) fn new(keepalive: Duration, now: Duration) -> Self {
        Self {
            keepalive,
            pinging: Pinging::WhenIdle,
            nonce: 0,
            last_sent: now,
            stalled_since: None,
        }
    }

    /// The timer that expires first, and when. One that would outlast the clock never expires.
    pub(super) fn next_timer(&self) -> Option<(Duration, Timer)> {
        let stall = self.stalled_since.map(|since| (since, Timer::Stall));
        let ping = match self.pinging {
            Pinging::WhenIdle => Some((self.last_sent, Timer::Idle)),
            Pinging::Unanswered { since } => Some((since, Timer::Pong(self.nonce))),
            Pinging::Stopped => None,
        };
        let (since, timer) = stall.into_iter().chain(ping).min()?;
        Some((since.checked_add(self.keepalive)?, timer))
    }

    pub(super) fn frame_sent(&mut self, now: Duration) {
        self.last_sent = now;
    }

    /// Starts to wait for a Pong, and returns the nonce to send.
    pub(super) fn ping(&mut self, now: Duration) -> u64 {
        self.frame_sent(now);
        self.pinging = Pinging::Unanswered { since: now };
        self.nonce = self.nonce.wrapping_add(1);
        self.nonce
    }

    pub(super) fn pong(&mut self, nonce: u64) {
        if matches!(self.pinging, Pinging::Unanswered { .. }) && nonce == self.nonce {
            self.pinging = Pinging::WhenIdle;
        }
    }

    /// A client that has half-closed cannot answer (SUB-21).
    pub(super) fn stop_pinging(&mut self) {
        self.pinging = Pinging::Stopped;
    }

    pub(super) fn stall(&mut self, now: Duration) {
        self.stalled_since.get_or_insert(now);
    }

    pub(super) fn drain(&mut self) {
        self.stalled_since = None;
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.stalled_since.is_some()
    }
}
