//! How the runner waits for a client to recover. Times are in milliseconds.

use super::format::{Command, Condition};
use super::{Connection, Driver};
use crate::areas::subscribe::format::Ending;
use crate::harness::{Judged, Stop, Subject};

const MINUTE: u64 = 60_000;
const HOUR: u64 = 60 * MINUTE;

/// XIP-83 sets no time for a reconnect, so the runner waits longer than any user would.
const LONGEST_WAIT: u64 = 72 * HOUR;

/// How often the runner lets time pass on a healthy call before it blames the client.
const PAUSES: u32 = 16;

impl<S: Subject<Connection>> Driver<S> {
    /// Lets the client recover without further faults, and fails unless it then owes nothing.
    pub(super) fn settle(&mut self) -> Judged {
        self.command(Command::Blocked(false))?;
        let mut pauses = 0;
        loop {
            self.heal()?;
            self.sync()?;
            if self.node.is_none() && (self.monitor.is_over || self.monitor.is_closing) {
                // A timer that it has left running would dial by then.
                self.tick_at(self.now + MINUTE + 1)?;
            }
            match self.monitor.check_settled(&self.log) {
                Ok(()) => return self.monitor.check_reports(),
                Err(stop) if pauses == PAUSES => return Err(stop),
                Err(_) => self.pause(100 << pauses)?,
            }
            pauses += 1;
        }
    }

    /// Ticks just before the backoff allows a dial, just after it demands one, and then ever more seldom.
    pub(super) fn await_dial(&mut self) -> Judged {
        let since = self.now;
        for edge in self.monitor.backoff.edges() {
            if self.node.is_none() && !self.monitor.is_over {
                self.tick_at(edge)?;
            }
        }
        let mut wait = 1_000;
        while self.monitor.owes_a_call() {
            if self.now - since > LONGEST_WAIT {
                return Err(self.no_dial());
            }
            self.tick_at(self.now + wait)?;
            wait *= 4;
        }
        if self.now > since {
            self.last_wait = self.now - since;
        }
        Ok(())
    }

    fn no_dial(&self) -> Stop {
        if self.last_wait > HOUR {
            return Stop::skipped("the client's backoff grows to days, so the rest is not tested");
        }
        let rule = if self.monitor.is_closing { "CON-9" } else { "CON-12" };
        Stop::breach(rule, "it does not dial, and does not say that the subscription has ended")
    }

    /// Leaves the client with a healthy call, if it wants one.
    fn heal(&mut self) -> Judged {
        if let Some(node) = &mut self.node {
            node.set_condition(Condition::Healthy);
        }
        self.outlast_dead_call()?;
        self.await_dial()
    }

    /// Gives the client's watchdog its time. Then the transport ends the call, as a real one would.
    fn outlast_dead_call(&mut self) -> Judged {
        while self.node.as_ref().is_some_and(|node| node.loses_frames()) {
            self.sync()?;
            if !self.node.as_ref().is_some_and(|node| node.loses_frames()) {
                break;
            }
            match self.monitor.time_to_next_edge(self.now) {
                Some(wait) => self.tick_at(self.now + wait)?,
                None => self.end(Ending::Unavailable)?,
            }
        }
        Ok(())
    }

    /// Lets at most `ms` pass, and keeps the call alive. A new call would hide what this one lacks.
    fn pause(&mut self, ms: u64) -> Judged {
        self.tick_at(self.now + ms.min(self.monitor.harmless_silence()))?;
        if let Some(node) = self.node.as_mut().filter(|node| !node.half_closed) {
            node.ping(None);
        }
        Ok(())
    }
}
