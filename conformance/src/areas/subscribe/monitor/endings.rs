//! Whether a stream may end, must end, and with which status.

use super::Monitor;
use crate::areas::subscribe::cause::{Cause, Statuses};
use crate::areas::subscribe::format::Ending;
use crate::areas::subscribe::limits::Load;
use crate::harness::{Judged, Level, Stop, require};

impl Monitor {
    /// Takes the place of [`request`](Self::request) for one that cannot be decoded.
    #[cfg(feature = "live")]
    pub(crate) fn undecodable_request(&mut self) {
        let cause = Cause::error(Ending::InvalidArgument, "SUB-41");
        match self.level {
            Level::Core => self.note(cause),
            Level::Hardened => self.doom(cause),
        }
    }

    /// Whether the stream has been large or fast enough to meet a limit, or has met an unusable row.
    pub(crate) fn is_excused(&self) -> bool {
        self.causes.iter().any(|cause| matches!(cause.rule, "SUB-29" | "SUB-31"))
    }

    pub(crate) fn end(&mut self, ending: Ending, now: u64) -> Judged {
        let earlier = self.ended.replace(ending);
        require!(earlier.is_none(), "SUB-26", "the stream ends twice");
        self.may_end(ending, now)
    }

    /// Fails unless something that has happened gives the node cause for this ending.
    pub(crate) fn may_end(&self, ending: Ending, now: u64) -> Judged {
        let mut causes = self.causes_at(now);
        causes.retain(|cause| cause.allows_at_core(ending));
        // A cause that calls for a status explains a wrong one best.
        let Some(likeliest) = causes.iter().min_by_key(|cause| cause.hardened.is_none()) else {
            return Err(self.without_cause(ending));
        };
        if self.level == Level::Core || causes.iter().any(|cause| cause.hardened == Some(ending)) {
            return Ok(());
        }
        Err(match likeliest.hardened {
            Some(due) => wrong_status(likeliest.rule, due, ending),
            None => {
                let message = format!("the stream ends with {ending}, and must go on");
                Stop::breach(likeliest.rule, message).showing(&"an open stream", &ending)
            }
        })
    }

    pub(super) fn check_not_doomed(&self) -> Judged {
        let Some((_, rule)) = self.doomed else { return Ok(()) };
        Err(Stop::breach(rule, "the stream goes on, and must end with an error"))
    }

    pub(super) fn note(&mut self, cause: Cause) {
        if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
    }

    pub(super) fn doom(&mut self, cause: Cause) {
        self.note(cause);
        self.doomed = cause.hardened.map(|status| (status, cause.rule));
    }

    pub(super) fn bear(&mut self, load: Load) {
        let exhausted = Cause::error(Ending::ResourceExhausted, "SUB-29");
        match load {
            Load::Small => {}
            Load::Large => self.note(Cause::excuse("SUB-29")),
            Load::Excessive if self.level == Level::Hardened => self.doom(exhausted),
            Load::Unsure | Load::Excessive => self.note(exhausted),
        }
    }

    fn causes_at(&self, now: u64) -> Vec<Cause> {
        let interval = self.keepalive.interval;
        let mut causes = Vec::new();
        if self.only_flush_remains() && self.doomed.is_none() {
            causes.push(Cause::only(Ending::Ok, "SUB-21"));
        }
        if !self.failed.is_empty() {
            causes.push(Cause::error(Ending::Unavailable, "SUB-41"));
        }
        match self.keepalive.stalled_for(now) {
            Some(stalled) if stalled >= interval => {
                // The last markers may be among the blocked frames.
                if self.is_half_closed() {
                    causes.push(Cause::error(Ending::DeadlineExceeded, "SUB-33"));
                }
                if !self.only_flush_remains() {
                    causes.push(Cause::error(Ending::Unavailable, "SUB-33"));
                }
            }
            Some(_) => causes.push(Cause::excuse("SUB-33")),
            None => {}
        }
        match self.keepalive.unanswered_for(now) {
            Some(waited) if waited >= interval / 2 => {
                causes.push(Cause::new(Statuses::Any, Some(Ending::DeadlineExceeded), "SUB-41"));
            }
            Some(waited) if waited >= interval / 10 => {
                causes.push(Cause::new(Statuses::Any, None, "SUB-46"));
            }
            _ => {}
        }
        causes.extend(&self.causes);
        if let Some((_, refusals)) = &self.refusable {
            causes.extend(refusals);
        }
        causes
    }

    fn without_cause(&self, ending: Ending) -> Stop {
        let rule = match (self.doomed, ending) {
            (Some((due, rule @ ("SUB-2" | "SUB-6" | "SUB-20" | "SUB-25" | "SUB-28"))), _) => {
                return wrong_status(rule, due, ending);
            }
            (_, Ending::Ok) => {
                let message = "the stream ends with OK while the client awaits more";
                let rule = if self.is_half_closed() { "SUB-21" } else { "SUB-26" };
                return Stop::breach(rule, message);
            }
            (_, Ending::DeadlineExceeded) if self.is_half_closed() => "SUB-21",
            (_, Ending::PermissionDenied | Ending::Unauthenticated) => "SUB-48",
            _ => "SUB-26",
        };
        let message = format!("the stream ends with {ending}, without a cause");
        Stop::breach(rule, message).showing(&"an open stream", &ending)
    }
}

fn wrong_status(rule: &'static str, due: Ending, ending: Ending) -> Stop {
    let message = format!("the stream ends with {ending}, and must end with {due}");
    Stop::breach(rule, message).showing(&due, &ending)
}
