//! The token buckets of a stream (BKD-28).

use std::time::Duration;

/// A token is divided so finely that each nanosecond adds a whole number of parts.
const PARTS: u128 = Duration::from_secs(1).as_nanos();

#[derive(Clone, Debug)]
pub(super) struct Bucket {
    per_second: u32,
    burst: u32,
    parts: u128,
    filled_at: Duration,
}

impl Bucket {
    pub(super) fn full(per_second: u32, burst: u32, now: Duration) -> Self {
        Self { per_second, burst, parts: u128::from(burst) * PARTS, filled_at: now }
    }

    /// Takes a token, and says whether there was one.
    pub(super) fn take(&mut self, now: Duration) -> bool {
        let gained = now.saturating_sub(self.filled_at).as_nanos() * u128::from(self.per_second);
        self.parts = (self.parts + gained).min(u128::from(self.burst) * PARTS);
        self.filled_at = self.filled_at.max(now);
        if self.parts < PARTS {
            return false;
        }
        self.parts -= PARTS;
        true
    }
}
