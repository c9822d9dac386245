//! When a client may, and must, start its next call at the hardened level. Times are in milliseconds.

use crate::harness::{Judged, require};

const FIRST_BASE: u64 = 100;
const LONGEST_BASE: u64 = 30_000;
const HEALTHY_CALL: u64 = 10_000;
const LONGEST_WAIT: u64 = 60_000;

/// The lowest and the highest value that a figure has under the readings of CON-16.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) low: u64,
    pub(super) high: u64,
}

#[derive(Clone)]
pub(in super::super) struct Backoff {
    /// The base of the next wait.
    base: Span,
    earliest: u64,
    /// When the dial is due, and by which rule. It is `None` while the client needs no call.
    latest: Option<(u64, &'static str)>,
    is_woken: bool,
}

impl Backoff {
    pub(super) fn new() -> Self {
        let base = Span { low: FIRST_BASE, high: FIRST_BASE };
        Self { base, earliest: 0, latest: None, is_woken: false }
    }

    /// A call's age may count from its dial or from its opening. A timer that ended it may have been
    /// due before the tick that ran it.
    pub(super) fn call_ended(&mut self, at: Span, age: Span) {
        if age.high >= HEALTHY_CALL {
            self.base.low = FIRST_BASE;
        }
        if age.low >= HEALTHY_CALL {
            self.base.high = FIRST_BASE;
        }
        self.earliest = at.low + self.base.low;
        self.latest = Some((at.high + 2 * self.base.high, "CON-16"));
        self.base.low = LONGEST_BASE.min(2 * self.base.low);
        self.base.high = LONGEST_BASE.min(2 * self.base.high);
        self.is_woken = false;
    }

    /// A call that the client had no more use for need not count as a failure.
    pub(super) fn forgive(&mut self) {
        self.base.low = FIRST_BASE;
        self.earliest = 0;
    }

    pub(super) fn wake(&mut self) {
        *self = Self { is_woken: true, ..Self::new() };
    }

    /// Stops the wait's deadline, or sets a new one when a call is needed again.
    pub(super) fn set_needed(&mut self, now: u64, is_needed: bool) {
        if is_needed {
            self.latest.get_or_insert((now + LONGEST_WAIT, "CON-14"));
        } else {
            self.latest = None;
            self.is_woken = false;
        }
    }

    /// The times at which a tick shows whether the backoff is kept.
    pub(in super::super) fn edges(&self) -> [u64; 2] {
        let latest = match self.latest {
            Some((latest, "CON-16")) => latest,
            _ => 2 * FIRST_BASE + self.earliest,
        };
        [self.earliest.saturating_sub(1), latest + 1]
    }

    pub(super) fn check_dial(&self, now: u64) -> Judged {
        let early = self.earliest.saturating_sub(now);
        require!(early == 0, "CON-16", "it dials {early} ms before its backoff is over");
        Ok(())
    }

    /// Fails if a client that has no call after a tick should have dialled.
    pub(super) fn check_waiting(&self, now: u64) -> Judged {
        let Some((latest, rule)) = self.latest else { return Ok(()) };
        require!(!self.is_woken, "CON-15", "it does not dial on waking");
        require!(now <= latest, rule, "its dial is {} ms overdue", now - latest);
        Ok(())
    }
}
