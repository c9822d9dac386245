//! The monitor between calls: how one ends, and when the next may start.

use super::super::LASTING_REFUSALS;
use super::super::format::Event;
use super::Monitor;
use super::backoff::Span;
use super::call::{Call, Parting, check_reason};
use super::watchdog::Watchdog;
use crate::harness::{Judged, Level, require};

#[derive(Clone, Copy)]
pub(super) struct LastCall {
    was_half_closed: bool,
    was_refused: bool,
    shortest_silence: u64,
}

impl Monitor {
    /// A dial ends the call before it, if that is still open.
    pub(super) fn dial(&mut self, event: &Event) -> Judged {
        self.part(event, Parting::Untold)?;
        let was_half_closed = self.last_call.is_some_and(|call| call.was_half_closed);
        require!(!was_half_closed, "CON-9", "it dials after its half-close");
        let rule = if self.is_closing { "CON-9" } else { "CON-12" };
        require!(!self.is_over, rule, "it dials after it has said that no call will follow");
        if self.level == Level::Hardened {
            self.backoff.check_dial(self.now)?;
        }
        let watchdog = Watchdog::new(self.last_call.map(|call| call.shortest_silence));
        self.call = Some(Call::new(self.now, watchdog));
        self.has_promised_a_call = false;
        self.topics.dial();
        Ok(())
    }

    pub(super) fn part(&mut self, event: &Event, parting: Parting) -> Judged {
        if let Some(call) = self.call.take() {
            self.end_call(&call, event, parting)?;
        }
        match parting {
            Parting::Untold => {}
            Parting::Disconnected(_) => self.has_promised_a_call = self.is_closing,
            Parting::Ended(reason) => self.end_subscription(reason)?,
        }
        Ok(())
    }

    fn end_call(&mut self, call: &Call, event: &Event, parting: Parting) -> Judged {
        let mut at = Span { low: self.last_tick, high: self.now };
        let mut was_refused = false;
        // A timer that is due may run ahead of the status.
        let timer_ran_first = parting.reason() == Some("silent")
            && !call.is_half_closed
            && call.watchdog.may_be_dead(self.now, self.level);
        match event {
            Event::Ended { status } if !timer_ran_first => {
                at.low = self.now;
                was_refused = LASTING_REFUSALS.contains(status);
                if self.level == Level::Hardened {
                    check_reason(parting, &status.to_string())?;
                    let goes_on = was_refused && !matches!(parting, Parting::Ended(_));
                    require!(!goes_on, "CON-23", "it does not give up after {status}");
                }
            }
            // A subscription without topics has no need of a call.
            _ if self.topics.is_empty() && !call.is_half_closed => {}
            _ => call.check_hang_up(self.now, event, parting, self.level, self.is_closing)?,
        }

        self.backoff.call_ended(at, call.age(at));
        if self.topics.is_empty() {
            self.backoff.forgive();
        }
        self.last_call = Some(LastCall {
            was_half_closed: call.is_half_closed,
            was_refused,
            shortest_silence: call.watchdog.shortest_silence,
        });
        Ok(())
    }

    fn end_subscription(&mut self, reason: &str) -> Judged {
        let was_refused = self.last_call.is_some_and(|call| call.was_refused);
        if !self.is_closing && !self.is_over && !was_refused {
            let has_cause = self.last_call.is_some() || self.topics.is_empty();
            require!(has_cause, "CON-12", "it gives up before its first call");
            require!(self.level == Level::Core, "CON-14", "it gives up, and says `{reason}`");
            self.reason_for_giving_up = Some(reason.into());
        }
        self.is_over = true;
        Ok(())
    }
}
