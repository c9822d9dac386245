//! Judges each answer against the core requirements, and accepts every choice that they leave open.

use std::collections::BTreeMap;

use super::MAX_WRITE_BYTES;
use super::format::{Action, Answer, Change, Envelope, Fault, Guard, Kind, Op, Outcome};
use super::format::{Refusal, Setup, State};
use super::log::{Effect, Log};
use crate::harness::{Judged, Stop, require};

/// What is known of one member.
#[derive(Clone)]
pub(super) struct Monitor {
    pub(super) name: String,
    /// Its last answer.
    pub(super) view: Answer,
    attempts: u32,
    migrated: bool,
    /// The intents whose envelopes a stream has brought it.
    streamed: Vec<String>,
    /// The accepted calls, oldest first.
    calls: Vec<Call>,
}

#[derive(Clone)]
struct Call {
    intent: String,
    change: Change,
    guard: Option<Guard>,
    /// The envelopes of its latest attempt.
    attempt: Vec<Envelope>,
    /// How many failures an implementation may have counted by now.
    failures: u32,
}

impl Call {
    fn is_waiting(&self, answer: &Answer) -> bool {
        answer.intents.get(&self.intent) == Some(&State::ToPublish)
    }
}

impl Monitor {
    pub(super) fn new(name: String, setup: &Setup) -> Self {
        let view = Answer { value: setup.value.clone(), ..Answer::default() };
        let &Setup { attempts, migrated, .. } = setup;
        Self { name, view, attempts, migrated, streamed: Vec::new(), calls: Vec::new() }
    }

    /// Judges the answer to one op.
    pub(super) fn observe(&mut self, op: &Op, answer: &Answer, log: &Log) -> Judged {
        if !matches!(op.action, Action::Publish) && !answer.send.is_empty() {
            return Err(Stop::failed("only `publish` may start a request"));
        }
        self.count_failures(op);
        self.check_position(op, answer, log)?;
        match &op.action {
            Action::Call { intent, change, guard } => {
                let call = Call {
                    intent: intent.clone(),
                    change: change.clone(),
                    guard: guard.clone(),
                    attempt: Vec::new(),
                    failures: 0,
                };
                self.call(call, op.fault, answer)?;
            }
            Action::Publish => self.publish(op.fault, answer)?,
            Action::Stream { envelope, .. } if envelope.kind == Kind::Message => {
                self.streamed.push(envelope.intent.clone())
            }
            Action::FollowUp => {
                let left = answer.intents.iter().find(|(_, state)| **state == State::Committed);
                require!(left.is_none(), "INT-15", "{left:?} is not Processed after its follow-up");
            }
            _ => {}
        }
        for call in &self.calls {
            self.check_transition(call, answer)?;
        }
        self.check_messages(answer, log)?;
        self.view = answer.clone();
        Ok(())
    }

    /// Judges what the member has reported against the log, which may have grown since.
    pub(super) fn compare_with(&self, log: &Log, everyone: &[Self]) -> Judged {
        self.compare_some(log, everyone, |_| true)
    }

    /// The same, for the intents that `chosen` picks.
    pub(super) fn compare_some(
        &self,
        log: &Log,
        everyone: &[Self],
        chosen: impl Fn(&str) -> bool,
    ) -> Judged {
        for Call { intent, change, guard, .. } in self.calls.iter().filter(|c| chosen(&c.intent)) {
            let mut effects = log.effects.iter().filter(|effect| effect.of.intent == *intent);
            let times = effects.clone().count();
            // A message may be in the log twice, since its readers show it only once.
            require!(
                times <= 1 || *change == Change::Message,
                "INT-10",
                "{intent} took effect twice"
            );
            if let (Some(guard), Some(Effect { replaced, .. })) = (guard, effects.next()) {
                let expected = guard.expected();
                require!(
                    expected == replaced.as_deref(),
                    "GRD-4",
                    "{intent} expected {expected:?} and replaced {replaced:?}"
                );
            }
            let shown = everyone.iter().any(|member| member.view.shown.contains(intent));
            match self.view.intents.get(intent) {
                Some(state @ (State::Committed | State::Processed)) => {
                    let truthful = times > 0 || *change == Change::Nothing;
                    require!(truthful, "INT-11", "{intent} is {state:?}, but did not take effect");
                }
                Some(state @ (State::Superseded | State::Error)) => {
                    require!(
                        times == 0 && !shown,
                        "INT-11",
                        "{intent} is {state:?}, yet took effect"
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A failure counts against each intent that is in the state which it hits.
    fn count_failures(&mut self, op: &Op) {
        let hit = match op.action {
            Action::Publish if op.fault.is_some() => State::ToPublish,
            Action::Reply { outcome: Outcome::Refused | Outcome::Unknown } | Action::Crash => {
                State::Published
            }
            _ => return,
        };
        for call in &mut self.calls {
            if self.view.intents.get(&call.intent) == Some(&hit) {
                call.failures += 1;
            }
        }
    }

    /// The cursor moves only by reading the log in order, and it fixes the commits and the field.
    fn check_position(&self, op: &Op, answer: &Answer, log: &Log) -> Judged {
        let Answer { cursor, applied, value, .. } = answer;
        let name = &self.name;
        let was = self.view.cursor;
        let (due, rule) = match op.action {
            // A busy store may leave the envelope for later.
            Action::Receive { .. } if op.fault == Some(Fault::Busy) && *cursor == was => {
                (was, "INT-12")
            }
            Action::Receive { position, .. } => (position.max(was), "INT-12"),
            // A streamed envelope is ahead of the cursor, and moving there would skip the rest.
            Action::Stream { .. } => (was, "INT-13"),
            _ => (was, "INT-12"),
        };
        require!(*cursor == due, rule, "{name}'s cursor is {cursor}, and must be {due}");

        let valid = &log.commits[..log.commits.partition_point(|at| at <= cursor)];
        require!(
            applied == valid,
            "INT-5",
            [valid, applied],
            "up to position {cursor} the valid commits are {valid:?}, and {name} applied {applied:?}"
        );
        let due = &log.values[valid.len()];
        require!(
            value == due,
            "INT-8",
            [due, value],
            "{name}'s field holds {value:?}, and must hold {due:?}"
        );
        Ok(())
    }

    /// A call becomes an intent, unless it is too long or its guard does not pass at once.
    fn call(&mut self, call: Call, fault: Option<Fault>, answer: &Answer) -> Judged {
        let intent = &call.intent;
        let value = &self.view.value;
        let (due, rule) = match (&call.change, &call.guard) {
            (Change::Write(new), _) if new.len() > MAX_WRITE_BYTES => {
                (Some(Refusal::TooLong), "GRD-11")
            }
            (_, None) => (None, "INT-2"),
            _ if fault == Some(Fault::Unreadable) => (Some(Refusal::Unreadable), "GRD-13"),
            (_, Some(guard)) if guard.expected() == value.as_deref() => (None, "GRD-1"),
            _ => (Some(Refusal::Superseded), "GRD-2"),
        };
        let refused = answer.refused;
        let state = answer.intents.get(intent);
        require!(
            refused == due,
            rule,
            "the refusal of {intent} is {refused:?}, and must be {due:?}"
        );
        if due.is_none() {
            require!(state == Some(&State::ToPublish), "INT-2", "the new {intent} is {state:?}");
            self.calls.push(call);
            return Ok(());
        }
        require!(state.is_none(), rule, "the refused call made the intent {intent}");
        let told = due != Some(Refusal::Superseded) || answer.found.get(intent) == Some(value);
        require!(told, "GRD-2", "the refusal of {intent} does not give the value found, {value:?}");
        Ok(())
    }

    fn publish(&mut self, fault: Option<Fault>, answer: &Answer) -> Judged {
        let mut attempts = BTreeMap::<&str, Vec<Envelope>>::new();
        for envelope in &answer.send {
            attempts.entry(&envelope.intent).or_default().push(envelope.clone());
        }
        for (intent, attempt) in attempts {
            let Some(index) = self.calls.iter().position(|call| call.intent == intent) else {
                return Err(Stop::breach(
                    "INT-2",
                    format!("{} sent the unknown {intent}", self.name),
                ));
            };
            let state = answer.intents.get(intent);
            require!(state == Some(&State::Published), "INT-4", "{intent} is sent while {state:?}");
            // The first attempt may still land, so only the same bytes may be sent again.
            if self.view.intents.get(intent) == Some(&State::Published) {
                let resent = attempt.iter().all(|sent| self.calls[index].attempt.contains(sent));
                require!(resent, "INT-18", "{intent} is built again while it is Published");
                continue;
            }
            let older = self.calls[..index].iter().any(|call| call.is_waiting(answer));
            require!(!older, "INT-3", "{intent} is built before an older intent");
            self.check_attempt(&self.calls[index], &attempt)?;
            self.calls[index].attempt = attempt;
        }

        // With nothing in flight and nothing going wrong, a publishing step has no excuse.
        let idle =
            fault.is_none() && !answer.intents.values().any(|state| *state == State::Published);
        if idle && let Some(call) = self.calls.iter().find(|call| call.is_waiting(answer)) {
            let rule = if self.guard_fails(call) {
                // It should have been superseded.
                "GRD-3"
            } else if answer.intents.values().any(|state| *state == State::Superseded) {
                // A superseded intent must not hold up the next.
                "GRD-7"
            } else {
                "INT-16"
            };
            return Err(Stop::breach(rule, format!("publishing leaves {} ToPublish", call.intent)));
        }
        Ok(())
    }

    /// A new attempt carries its call's change, for the member's present epoch.
    fn check_attempt(&self, call: &Call, attempt: &[Envelope]) -> Judged {
        let intent = &call.intent;
        let epoch = self.view.applied.len() as u32;
        require!(!self.guard_fails(call), "GRD-3", "{intent} is built although its guard fails");
        let kinds: Vec<_> = attempt.iter().map(|envelope| envelope.kind).collect();
        let (fits, rule) = match call.change {
            Change::Message => (kinds == [Kind::Message], "INT-2"),
            Change::Nothing => (false, "INT-17"),
            Change::Write(_) if kinds.len() > 1 => {
                (self.migrated && kinds == [Kind::Proposal, Kind::Commit], "INT-20")
            }
            _ => (kinds == [Kind::Commit], "INT-2"),
        };
        require!(fits, rule, "{intent} is sent as {kinds:?}");
        for envelope in attempt {
            let faithful = envelope.sender == self.name && envelope.change == call.change;
            require!(faithful, "INT-2", "an envelope of {intent} differs from its call");
            require!(envelope.epoch == epoch, "INT-3", "{intent} is not built for epoch {epoch}");
        }
        Ok(())
    }

    fn guard_fails(&self, call: &Call) -> bool {
        call.guard.as_ref().is_some_and(|guard| guard.expected() != self.view.value.as_deref())
    }

    /// An intent moves only along the arrows of INT-1, and ends badly only with a cause.
    fn check_transition(&self, call: &Call, answer: &Answer) -> Judged {
        let intent = &call.intent;
        let was = self.view.intents.get(intent).copied().unwrap_or(State::ToPublish);
        let Some(&state) = answer.intents.get(intent) else {
            return Err(Stop::breach("INT-2", format!("{intent} has vanished")));
        };
        if state == was {
            return Ok(());
        }
        // One op may take several arrows, so only what no path allows is refused.
        let legal = !was.is_final() && (was != State::Committed || state == State::Processed);
        let rule = if was == State::Superseded { "GRD-5" } else { "INT-1" };
        require!(legal, rule, "{intent} went from {was:?} to {state:?}");
        if state == State::Superseded {
            require!(
                self.guard_fails(call),
                "GRD-8",
                "{intent} is Superseded, yet its guard passes"
            );
        }
        if state == State::Error && call.change != Change::Forbidden {
            let failures = call.failures;
            let attempts = self.attempts;
            let rule = if self.guard_fails(call) { "GRD-6" } else { "INT-14" };
            require!(
                failures >= attempts,
                rule,
                "{intent} is Error after {failures} of {attempts} failures"
            );
        }
        Ok(())
    }

    fn check_messages(&self, Answer { shown, cursor, .. }: &Answer, log: &Log) -> Judged {
        let name = &self.name;
        // What it showed before has been judged, unless it takes some of that back.
        let (judged, judged_to) = if shown.starts_with(&self.view.shown) {
            (self.view.shown.len(), self.view.cursor)
        } else {
            (0, 0)
        };
        for (index, intent) in shown.iter().enumerate().skip(judged) {
            require!(!shown[..index].contains(intent), "INT-10", "{name} shows {intent} twice");
            let mut messages = log.effects.iter().filter(|effect| effect.of.kind == Kind::Message);
            let readable = messages.any(|effect| effect.of.intent == *intent)
                || self.streamed.contains(intent);
            require!(readable, "INT-9", "{name} shows {intent}, which it cannot have read");
        }
        for Effect { at, of, .. } in log.effects.iter().filter(|effect| effect.at > judged_to) {
            let due = of.kind == Kind::Message && of.sender != *name && at <= cursor;
            require!(
                !due || shown.contains(&of.intent),
                "INT-9",
                "{name} does not show {}",
                of.intent
            );
        }
        Ok(())
    }
}
