//! The timing rules of a stream. A node's timers may run for half the keepalive, up to twice it.

use crate::harness::json::Id;
use crate::harness::{Judged, require};

/// Times are in milliseconds.
#[derive(Clone, PartialEq)]
pub(super) struct Keepalive {
    pub(super) interval: u64,
    last_frame: u64,
    /// The Ping that awaits its Pong, and when it was sent.
    pub(super) ping: Option<(Id, u64)>,
    pub(super) stalled_since: Option<u64>,
    pub(super) half_closed: bool,
}

impl Keepalive {
    pub(super) fn new(interval: u64) -> Self {
        Self { interval, last_frame: 0, ping: None, stalled_since: None, half_closed: false }
    }

    pub(super) fn frame(&mut self, now: u64) {
        self.last_frame = now;
    }

    pub(super) fn pinged(&mut self, nonce: Id, now: u64) -> Judged {
        let idle = now - self.last_frame;
        require!(!self.half_closed, "SUB-21", "a Ping follows the half-close");
        require!(self.ping.is_none(), "SUB-22", "a second Ping is sent while one is outstanding");
        require!(
            idle >= self.interval / 2,
            "SUB-22",
            "a Ping is sent after only {idle} ms of silence"
        );
        self.ping = Some((nonce, now));
        Ok(())
    }

    pub(super) fn ponged(&mut self, nonce: Id) {
        self.ping.take_if(|(awaited, _)| *awaited == nonce);
    }

    pub(super) fn half_close(&mut self) {
        self.half_closed = true;
        // The client can no longer answer.
        self.ping = None;
    }

    pub(super) fn pong_is_overdue(&self, now: u64) -> bool {
        self.ping.is_some_and(|(_, sent)| now - sent >= self.interval / 2)
    }

    pub(super) fn stall_is_overdue(&self, now: u64) -> bool {
        self.stalled_since.is_some_and(|since| now - since >= self.interval)
    }

    /// Fails if a stream that is still open at `now` has missed a deadline.
    pub(super) fn check(&self, now: u64) -> Judged {
        let late = |since: u64| now.saturating_sub(since) >= 2 * self.interval;
        match (self.stalled_since, self.ping) {
            (Some(since), _) => {
                require!(
                    !late(since),
                    "SUB-33",
                    "the stream outlives a client that stopped reading"
                );
            }
            (None, Some((nonce, sent))) => {
                require!(!late(sent), "SUB-23", "the stream outlives the unanswered Ping {nonce}");
            }
            (None, None) => {
                require!(
                    self.half_closed || !late(self.last_frame),
                    "SUB-22",
                    "an idle stream gets no Ping"
                );
            }
        }
        Ok(())
    }
}
