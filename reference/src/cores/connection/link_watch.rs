//! Tells a slow node from a dead link after a half-close, when no Ping can be sent (CON-20).

use std::time::Duration;

const PROBE_AFTER: Duration = Duration::from_secs(15);
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// Starts at the half-close, and starts over whenever the node is heard.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LinkWatch {
    deadline: Duration,
    probing: bool,
}

/// What a watch asks of its transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkOrder {
    /// Ask the node anything, outside the call.
    Probe,
    /// End the call as silent.
    GiveUp,
}

impl LinkWatch {
    pub(crate) fn start(now: Duration) -> Self {
        Self { deadline: now.saturating_add(PROBE_AFTER), probing: false }
    }

    pub(crate) fn deadline(&self) -> Duration {
        self.deadline
    }

    pub(crate) fn tick(&mut self, now: Duration) -> Option<LinkOrder> {
        if now < self.deadline {
            return None;
        }
        if self.probing {
            return Some(LinkOrder::GiveUp);
        }
        // The time runs from the probe, so that a suspension alone does not end the call.
        *self = Self { deadline: now.saturating_add(PROBE_TIMEOUT), probing: true };
        Some(LinkOrder::Probe)
    }
}
