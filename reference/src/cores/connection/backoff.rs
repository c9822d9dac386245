//! How long to wait before the next call (CON-16).

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(30);
/// A call that lasts this long shows that the outage is over.
const HEALTHY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) struct Backoff {
    base: Duration,
    /// Keeps clients that failed together from returning together.
    jitter: DefaultHasher,
}

impl Backoff {
    pub(super) fn new(seed: u64) -> Self {
        let mut jitter = DefaultHasher::new();
        seed.hash(&mut jitter);
        Self { base: FIRST, jitter }
    }

    pub(super) fn reset(&mut self) {
        self.base = FIRST;
    }

    /// The wait after a call that failed when it was this old.
    pub(super) fn after(&mut self, lasted: Duration) -> Duration {
        if lasted >= HEALTHY {
            self.reset();
        }
        lasted.hash(&mut self.jitter);
        let thousandths = (self.jitter.finish() % 1000) as u32;
        let wait = self.base + self.base * thousandths / 1000;
        self.base = LONGEST.min(self.base * 2);
        wait
    }
}
