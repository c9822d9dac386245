//! Tells a client that has stalled from one that keeps up.

use std::time::Duration;

use tokio::time::Instant;

/// How long a client that kept up may pause.
const PAUSE: Duration = Duration::from_secs(2);
/// A client that is slower than this counts as stalled too, or a trickle could hold memory for ever.
const BYTES_PER_SECOND: f64 = 256.0 * 1024.0;

/// The progress of one transfer.
pub(super) struct Pace {
    last_moved: Instant,
    stalls_at: Instant,
}

impl Pace {
    pub(super) fn start() -> Self {
        let now = Instant::now();
        Self { last_moved: now, stalls_at: now + PAUSE }
    }

    pub(super) fn moved(&mut self, bytes: usize) {
        let now = Instant::now();
        let earned = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        self.last_moved = now;
        self.stalls_at = (self.stalls_at.max(now) + earned).min(now + PAUSE);
    }

    pub(super) fn last_moved(&self) -> Instant {
        self.last_moved
    }

    /// Whether the transfer must give way if memory is short.
    pub(super) fn is_stalled(&self) -> bool {
        self.stalls_at <= Instant::now()
    }
}
