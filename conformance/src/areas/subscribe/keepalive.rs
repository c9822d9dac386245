//! The timing rules of a stream.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use crate::harness::json::Id;
use crate::harness::{Judged, Level, require};

/// The nonces that are remembered. A counter that wraps or is reset comes back to its first values.
const MOST_NONCES: usize = 4_096;

/// Times are in milliseconds.
#[derive(Clone, PartialEq)]
pub(super) struct Keepalive {
    level: Level,
    /// K. While it is 0, nothing is too early.
    pub(super) interval: u64,
    last_frame: u64,
    /// The Pings that await their Pongs, oldest first.
    unanswered: VecDeque<Ping>,
    nonces: Arc<BTreeSet<Id>>,
    /// When a Pong last ended a wait, during which no Ping was due.
    answered_at: u64,
    stalled_since: Option<u64>,
    /// When a stall last ended. The frames that it held back all leave at that moment.
    drained_at: Option<u64>,
    pub(super) half_closed: bool,
}

#[derive(Clone, PartialEq)]
struct Ping {
    nonce: Id,
    sent: u64,
    /// Whether a later Ping has been answered, which a node may take for an answer to this one.
    is_overtaken: bool,
}

impl Keepalive {
    pub(super) fn new(interval: u64, level: Level) -> Self {
        Self {
            level,
            interval,
            last_frame: 0,
            unanswered: VecDeque::new(),
            nonces: Arc::default(),
            answered_at: 0,
            stalled_since: None,
            drained_at: None,
            half_closed: false,
        }
    }

    pub(super) fn frame(&mut self, now: u64) {
        self.last_frame = now;
    }

    pub(super) fn pinged(&mut self, nonce: Id, now: u64) -> Judged {
        if self.drained_at != Some(now) {
            let idle = now.saturating_sub(self.last_frame);
            require!(!self.half_closed, "SUB-21", "a Ping follows the half-close");
            require!(
                idle >= self.interval / 2,
                "SUB-22",
                "a Ping is sent after only {idle} ms of silence"
            );
        }
        require!(!self.nonces.contains(&nonce), "SUB-45", "a second Ping has the nonce {nonce}");
        require!(
            self.level == Level::Core || self.unanswered.is_empty(),
            "SUB-46",
            "a Ping is sent while another is unanswered"
        );
        if self.nonces.len() < MOST_NONCES {
            Arc::make_mut(&mut self.nonces).insert(nonce);
        }
        if self.unanswered.len() < MOST_NONCES && !self.half_closed {
            self.unanswered.push_back(Ping { nonce, sent: now, is_overtaken: false });
        }
        Ok(())
    }

    pub(super) fn ponged(&mut self, nonce: Id, now: u64) {
        let Some(index) = self.unanswered.iter().position(|ping| ping.nonce == nonce) else {
            return;
        };
        self.unanswered.remove(index);
        for earlier in self.unanswered.iter_mut().take(index) {
            earlier.is_overtaken = true;
        }
        self.answered_at = now;
    }

    pub(super) fn half_close(&mut self) {
        self.half_closed = true;
        // The client can no longer answer.
        self.unanswered.clear();
    }

    pub(super) fn stall(&mut self, now: u64) {
        self.stalled_since.get_or_insert(now);
    }

    pub(super) fn drain(&mut self, now: u64) {
        if self.stalled_since.take().is_some() {
            self.drained_at = Some(now);
        }
    }

    /// The nonces of the Pings that await their Pongs.
    pub(super) fn awaited(&self) -> Vec<Id> {
        self.unanswered.iter().map(|ping| ping.nonce).collect()
    }

    /// For how long the oldest of them has waited.
    pub(super) fn unanswered_for(&self, now: u64) -> Option<u64> {
        self.unanswered.front().map(|ping| now.saturating_sub(ping.sent))
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.stalled_since.is_some()
    }

    pub(super) fn stalled_for(&self, now: u64) -> Option<u64> {
        self.stalled_since.map(|since| now.saturating_sub(since))
    }

    /// Fails if a stream that is still open at `now` has missed a deadline.
    pub(super) fn check(&self, now: u64) -> Judged {
        let is_core = self.level == Level::Core;
        if let Some(stalled) = self.stalled_for(now) {
            require!(
                is_core || stalled <= 2 * self.interval,
                "SUB-33",
                "the stream outlives a client that stopped reading"
            );
            return Ok(());
        }

        let flows_since = self.drained_at.unwrap_or(0);
        if let Some(Ping { nonce, sent, .. }) = self.unanswered.iter().find(|p| !p.is_overtaken) {
            let waited = now.saturating_sub(flows_since.max(*sent));
            require!(
                waited <= 10 * self.interval,
                "SUB-23",
                "the stream outlives the unanswered Ping {nonce}"
            );
            require!(
                is_core || waited <= 2 * self.interval,
                "SUB-46",
                "the stream is still open {waited} ms after the unanswered Ping {nonce}"
            );
        } else if self.unanswered.is_empty() && !self.half_closed {
            let idle = now.saturating_sub(self.last_frame.max(self.answered_at).max(flows_since));
            require!(idle <= 2 * self.interval, "SUB-22", "an idle stream gets no Ping");
        }
        Ok(())
    }
}
