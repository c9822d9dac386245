//! The rules about time, which only the runner's own clock can judge exactly.

use super::Monitor;
use super::format::{Ending, Frame, Request, Setup};
use crate::harness::{Judged, require};

/// A token is a thousand parts, so that each millisecond adds a whole number of them.
const PARTS: u64 = 1000;

/// The time on one stream, in milliseconds.
#[derive(Clone)]
pub(super) struct Clock {
    pub(super) now: u64,
    keepalive: u64,
    pong_wait: u64,
    last_frame: Option<u64>,
    last_ping: u64,
    updates: Bucket,
    pings: Bucket,
}

#[derive(Clone)]
struct Bucket {
    per_second: u64,
    capacity: u64,
    parts: u64,
}

impl Bucket {
    fn full(per_second: u32, burst: u32) -> Self {
        let capacity = u64::from(burst) * PARTS;
        Self { per_second: per_second.into(), capacity, parts: capacity }
    }

    fn fill(&mut self, ms: u64) {
        self.parts =
            self.parts.saturating_add(ms.saturating_mul(self.per_second)).min(self.capacity);
    }
}

impl Clock {
    pub(super) fn new(setup: &Setup) -> Self {
        let limits = &setup.limits;
        Self {
            now: 0,
            keepalive: setup.keepalive_ms.into(),
            pong_wait: setup.pong_wait_ms.into(),
            last_frame: None,
            last_ping: 0,
            updates: Bucket::full(limits.max_update_frames_per_second, limits.max_update_burst),
            pings: Bucket::full(limits.max_ping_frames_per_second, limits.max_ping_burst),
        }
    }

    /// Says whether the request's bucket has a token for it.
    pub(super) fn admits(&mut self, request: &Request) -> bool {
        let bucket = match request {
            Request::Update(_) => &mut self.updates,
            Request::Ping(_) => &mut self.pings,
            Request::Pong(_) | Request::Unset => return true,
        };
        let has_token = bucket.parts >= PARTS;
        bucket.parts = bucket.parts.saturating_sub(PARTS);
        has_token
    }

    pub(super) fn note(&mut self, frame: &Frame) -> Judged {
        self.last_frame = Some(self.now);
        match *frame {
            Frame::Ping(_) => self.last_ping = self.now,
            Frame::Started { keepalive_ms, .. } => {
                let given = u64::from(keepalive_ms);
                require!(
                    given == self.keepalive,
                    "BKD-20",
                    [self.keepalive, given],
                    "Started gives the wrong K"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// When the stream must next act of itself.
    fn due(&self, monitor: &Monitor) -> Option<u64> {
        match monitor.open_ping() {
            Some(_) => Some(self.last_ping + self.pong_wait),
            None => Some(self.last_frame? + self.keepalive),
        }
    }

    /// The next time up to `end` that is worth a tick: just before something is due, and then when it is.
    pub(super) fn next_stop(&self, monitor: &Monitor, end: u64) -> u64 {
        let stops = self.due(monitor).into_iter().flat_map(|due| [due - 1, due]);
        stops.chain([end]).filter(|&stop| stop > self.now).min().unwrap_or(end)
    }

    pub(super) fn advance_to(&mut self, time: u64, monitor: &mut Monitor) {
        self.updates.fill(time - self.now);
        self.pings.fill(time - self.now);
        self.now = time;
        if monitor.open_ping().is_some() && self.due(monitor).is_some_and(|due| due <= time) {
            monitor.must_end(
                Ending::DeadlineExceeded,
                "BKD-27",
                "a Ping has gone unanswered for the Pong wait",
            );
        }
    }

    /// Call this after a tick.
    pub(super) fn check(&self, monitor: &Monitor) -> Judged {
        if monitor.ending().is_some() || self.due(monitor).is_none_or(|due| self.now < due) {
            return Ok(());
        }
        require!(
            monitor.open_ping().is_none(),
            "BKD-27",
            "the Pong wait has passed, and the stream goes on"
        );
        require!(
            monitor.is_doomed(),
            "BKD-25",
            "the keepalive interval has passed, and no frame comes"
        );
        Ok(())
    }
}
