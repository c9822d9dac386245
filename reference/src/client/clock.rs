//! Time for the cores.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// A smaller difference between the two clocks is drift, or too short to matter.
const LEAST_SUSPENSION: Duration = Duration::from_secs(10);

/// A clock that never runs backwards, and that counts suspension.
///
/// The monotonic clock stops while a machine sleeps, and the wall clock does not. Setting the wall
/// clock forward looks the same, and costs at most one reconnect.
pub(super) struct Clock {
    now: Duration,
    read_at: (Instant, SystemTime),
}

impl Clock {
    pub(super) fn start() -> Self {
        Self { now: Duration::ZERO, read_at: (Instant::now(), SystemTime::now()) }
    }

    pub(super) fn now(&mut self) -> Duration {
        self.advance(Instant::now(), SystemTime::now())
    }

    fn advance(&mut self, instant: Instant, wall: SystemTime) -> Duration {
        let awake = instant - self.read_at.0;
        let passed = wall.duration_since(self.read_at.1).unwrap_or_default();
        self.now += if passed > awake + LEAST_SUSPENSION { passed } else { awake };
        self.read_at = (instant, wall);
        self.now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspension_counts_and_a_clock_set_back_does_not() {
        let mut clock = Clock::start();
        let ((instant, wall), seconds) = (clock.read_at, Duration::from_secs);
        assert_eq!(clock.advance(instant + seconds(1), wall + seconds(3600)), seconds(3600));
        assert_eq!(clock.advance(instant + seconds(3), wall), seconds(3602));
    }
}
