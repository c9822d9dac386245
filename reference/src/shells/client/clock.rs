//! Time for the cores.

use std::time::{Duration, SystemTime};

use tokio::time::{Instant, Sleep};

/// A smaller difference between the two clocks is drift, or too short to matter.
const LEAST_SUSPENSION: Duration = Duration::from_secs(10);

/// A clock that never runs backwards, and that counts suspension.
///
/// The monotonic clock stops while a machine sleeps, and the wall clock does not. Setting the wall
/// clock forward looks the same, and costs at most one reconnect.
pub(super) struct Clock {
    now: Duration,
    instant: Instant,
    wall: SystemTime,
}

impl Clock {
    pub(super) fn start() -> Self {
        Self { now: Duration::ZERO, instant: Instant::now(), wall: SystemTime::now() }
    }

    pub(super) fn now(&mut self) -> Duration {
        self.advance(Instant::now(), SystemTime::now())
    }

    pub(super) fn sleep_until(&mut self, at: Duration) -> Sleep {
        tokio::time::sleep(at.saturating_sub(self.now()))
    }

    fn advance(&mut self, instant: Instant, wall: SystemTime) -> Duration {
        let awake = instant - self.instant;
        let passed = wall.duration_since(self.wall).unwrap_or_default();
        self.now += if passed > awake + LEAST_SUSPENSION { passed } else { awake };
        self.instant = instant;
        self.wall = wall;
        self.now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn suspension_counts_and_a_clock_set_back_does_not() {
        let mut clock = Clock::start();
        let Clock { instant, wall, .. } = clock;
        assert_eq!(clock.advance(instant + SECOND, wall + 3600 * SECOND), 3600 * SECOND);
        assert_eq!(clock.advance(instant + 3 * SECOND, wall), 3602 * SECOND);
    }
}
