//! How long to wait after a failure, and when to tell the caller of it.

use std::time::Duration;

use super::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A node's hiccup, or a replica that lags, can look like a lasting error. This many in a row take
/// about a second.
const LASTING_AFTER: u32 = 5;

/// The failures of one piece of work since it last succeeded.
#[derive(Debug, Default)]
pub(super) struct Backoff {
    failures: u32,
    /// Those at the end that were not outages.
    errors: u32,
}

impl Backoff {
    /// Counts a try that did not finish the work, although nothing failed.
    pub(super) fn unfinished(&mut self) {
        self.failures = self.failures.saturating_add(1);
        self.errors = 0;
    }

    /// Counts a try that failed, and says whether the caller must now be told (INT-39). That is
    /// never so for an outage, and once for each run of other errors.
    pub(super) fn failed(&mut self, error: &Error) -> bool {
        self.failures = self.failures.saturating_add(1);
        self.errors = if error.is_outage() { 0 } else { self.errors.saturating_add(1) };
        self.errors == LASTING_AFTER
    }

    pub(super) fn failures(&self) -> u32 {
        self.failures
    }

    /// The time to wait before the next try. It is random, so that clients do not retry in step.
    pub(super) fn pause(&self) -> Duration {
        let doublings = self.failures.saturating_sub(1);
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(doublings));
        pause.min(LONGEST_PAUSE).mul_f64(1.0 + fastrand::f64())
    }
}
