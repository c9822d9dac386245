//! The rate limits on requests (SUB-29).

use std::time::Duration;

/// Counts requests in a second that starts with the first of them.
#[derive(Clone, Debug, Default)]
pub(super) struct RateWindow {
    start: Duration,
    requests: usize,
}

impl RateWindow {
    /// Counts a request, and returns how many its second now holds.
    pub(super) fn count(&mut self, now: Duration) -> usize {
        if self.requests == 0 || now.saturating_sub(self.start) >= Duration::from_secs(1) {
            *self = Self { start: now, requests: 0 };
        }
        self.requests = self.requests.saturating_add(1);
        self.requests
    }
}
