//! The timers of a stream (BKD-25, BKD-27).

use std::time::Duration;

use super::{BackendError, Config, Frame};

#[derive(Clone, Debug, Default)]
pub(super) struct Keepalive {
    /// When the last frame was sent. Before Started, nothing is due.
    last_frame: Option<Duration>,
    /// The nonce of the last Ping. They count from 1.
    nonce: u64,
    /// When that Ping was sent, until it is answered.
    unanswered_since: Option<Duration>,
}

impl Keepalive {
    pub(super) fn note_frame(&mut self, now: Duration) {
        self.last_frame = Some(now);
    }

    /// Only the matching Pong shows that the client reads what it is sent.
    pub(super) fn note_pong(&mut self, nonce: u64) {
        if nonce == self.nonce {
            self.unanswered_since = None;
        }
    }

    pub(super) fn deadline(&self, config: &Config) -> Option<Duration> {
        match self.unanswered_since {
            Some(since) => since.checked_add(config.pong_wait),
            None => self.last_frame?.checked_add(config.keepalive),
        }
    }

    /// The frame that is due now, if any.
    pub(super) fn poll(
        &mut self,
        now: Duration,
        config: &Config,
        is_static: bool,
    ) -> Result<Option<Frame>, BackendError> {
        if self.deadline(config).is_none_or(|deadline| now < deadline) {
            return Ok(None);
        }
        if self.unanswered_since.is_some() {
            return Err(BackendError::MissedPong);
        }
        if is_static {
            return Ok(Some(Frame::Keepalive));
        }
        self.nonce += 1;
        self.unanswered_since = Some(now);
        Ok(Some(Frame::Ping(self.nonce)))
    }
}
