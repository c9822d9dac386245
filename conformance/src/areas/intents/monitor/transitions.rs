//! The arrows of INT-1, and the cause that each needs. One op may take several arrows.

use super::Observation;
use super::member::{Attempt, Call, Delivery, Member};
use crate::areas::intents::format::{Action, Change, Fault, State};
use crate::areas::intents::log::{Entry, Fate, Log};
use crate::harness::{Judged, Stop, require};

impl Member {
    pub(super) fn check_transition(
        &self,
        place: usize,
        state: State,
        seen: &Observation,
        passed: &[Entry],
    ) -> Judged {
        let call = &self.calls[place];
        let Call { intent, state: was, .. } = call;
        if (*was, state) == (State::Committed, State::Processed) {
            return Ok(());
        }
        let is_open = matches!(was, State::ToPublish | State::Published);
        let rule = if *was == State::Superseded { "GRD-5" } else { "INT-1" };
        require!(is_open, rule, "{intent} went from {was:?} to {state:?}");

        let is_publishing = matches!(seen.op.action, Action::Publish);
        match state {
            State::ToPublish => self.check_requeue(call, seen)?,
            State::Published => {
                require!(is_publishing, "INT-1", "{intent} is built outside a publishing step");
                self.check_build(call, seen)?;
            }
            State::Processed if call.change == Change::Nothing => {
                require!(is_publishing, "INT-17", "{intent} is Processed before its build");
                self.check_build(call, seen)?;
            }
            State::Committed | State::Processed => self.check_applied(call, state, seen.log)?,
            State::Superseded => {
                require!(
                    call.fails_guard(seen.log.value_in(self.epoch)),
                    "GRD-8",
                    "{intent} is Superseded, yet the field fails no guard of it"
                );
                // The field may return to the expected value before the intent's turn comes.
                require!(
                    is_publishing || *was == State::Published,
                    "GRD-10",
                    "{intent} is Superseded before its build"
                );
                self.check_requeue(call, seen)?;
            }
            State::Error => self.check_error(call, seen, passed)?,
        }
        Ok(())
    }

    /// A member gives up an attempt only if it has lost, or if its request did not end well.
    fn check_requeue(&self, call: &Call, seen: &Observation) -> Judged {
        let Some(attempt) = &call.attempt else { return Ok(()) };
        let has_failed = matches!(attempt.delivery, Delivery::Refused | Delivery::Unknown);
        let is_at_edge = call.change == Change::Message
            && self.epoch - attempt.epoch == self.window
            && matches!(seen.op.action, Action::Receive { .. });
        let rule = if matches!(seen.op.action, Action::Crash) { "INT-4" } else { "INT-1" };
        require!(
            has_failed || is_at_edge || self.is_too_old(call, attempt),
            rule,
            "{} gives up an attempt that was not refused and has not lost its epoch",
            call.intent
        );
        Ok(())
    }

    /// Whether nothing after the cursor can make `attempt` take effect.
    pub(super) fn is_too_old(&self, call: &Call, attempt: &Attempt) -> bool {
        let window = if call.change == Change::Message { self.window } else { 0 };
        self.epoch - attempt.epoch > window
    }

    /// A build succeeds only without a fault, and past its guard.
    pub(super) fn check_build(&self, call: &Call, seen: &Observation) -> Judged {
        let intent = &call.intent;
        let fault = seen.op.fault;
        require!(
            fault != Some(Fault::Build),
            "INT-14",
            "{intent} is built while every build fails"
        );
        // If it skips a guard that it cannot check, GRD-4 judges what comes of that.
        require!(
            fault == Some(Fault::Unreadable) || !call.fails_guard(seen.log.value_in(self.epoch)),
            "GRD-3",
            "{intent} is built although its guard fails"
        );
        Ok(())
    }

    /// Only the log tells a member that its intent took effect. An ok reply does not.
    fn check_applied(&self, call: &Call, state: State, log: &Log) -> Judged {
        let intent = &call.intent;
        let Some(at) = log.effect_of(intent) else {
            let message = format!("{intent} is {state:?}, but did not take effect");
            return Err(Stop::breach("INT-11", message));
        };
        let rule = if call.change == Change::Message { "INT-9" } else { "INT-6" };
        require!(
            at <= self.cursor || self.streamed.contains_key(intent),
            rule,
            "{intent} is {state:?} before its echo"
        );
        Ok(())
    }

    fn check_error(&self, call: &Call, seen: &Observation, passed: &[Entry]) -> Judged {
        let Call { intent, possible_failures: failures, .. } = call;
        let attempts = self.attempts;
        let rule = if call.fails_guard(seen.log.value_in(self.epoch)) { "GRD-6" } else { "INT-14" };
        let mut invalid = passed.iter().filter(|entry| entry.fate == Fate::Invalid);
        require!(
            *failures >= attempts || invalid.any(|entry| entry.envelope.intent == *intent),
            rule,
            "{intent} is Error after at most {failures} of {attempts} failures"
        );
        Ok(())
    }

    pub(super) fn move_to(&mut self, place: usize, state: State, log: &Log) {
        let call = &self.calls[place];
        let leaves_stray = call.attempt.as_ref().is_some_and(|attempt| {
            let is_void = attempt.delivery == Delivery::Refused || self.is_too_old(call, attempt);
            !is_void || log.effect_of(&call.intent).is_some()
        });
        let call = &mut self.calls[place];
        call.has_stray_attempt |= leaves_stray;
        call.state = state;
        call.attempt = None;
        self.to_publish.remove(&place);
        self.published.remove(&place);
        self.committed.remove(&place);
        match state {
            State::ToPublish => {
                self.to_publish.insert(place);
            }
            State::Published => {
                let delivery = Delivery::Pending;
                call.attempt = Some(Attempt { epoch: self.epoch, envelopes: Vec::new(), delivery });
                self.published.insert(place);
            }
            State::Committed => {
                self.committed.insert(place);
            }
            State::Processed | State::Superseded | State::Error => {}
        }
    }
}
