//! What is known of one member, and the core rules for its calls and for the replies that it gets.

use std::collections::{BTreeMap, BTreeSet};

use super::{Observation, describe};
use crate::areas::intents::MAX_WRITE_BYTES;
use crate::areas::intents::changes::Changes;
use crate::areas::intents::format::{Action, Change, Envelope, Fault, Guard, Op, Outcome};
use crate::areas::intents::format::{Refusal, Setup, State};
use crate::areas::intents::log::Log;
use crate::harness::{Judged, Stop, require};

#[derive(Clone, Default)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) attempts: u32,
    pub(super) window: u32,
    pub(super) migrated: bool,
    pub(super) cursor: u32,
    pub(super) epoch: u32,
    /// The accepted calls, oldest first. An intent's *place* is its index here.
    pub(super) calls: Vec<Call>,
    pub(super) places: BTreeMap<String, usize>,
    /// The places of the intents in each state that is not final.
    pub(super) to_publish: BTreeSet<usize>,
    pub(super) published: BTreeSet<usize>,
    pub(super) committed: BTreeSet<usize>,
    pub(super) request: Option<Request>,
    pub(super) shown: BTreeSet<String>,
    /// The positions at which a stream has brought it each message.
    pub(super) streamed: BTreeMap<String, Vec<u32>>,
    pub(super) has_shown_ahead_of_turn: bool,
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) intent: String,
    pub(super) change: Change,
    pub(super) guard: Option<Guard>,
    pub(super) state: State,
    /// Present exactly while the intent is Published.
    pub(super) attempt: Option<Attempt>,
    /// The highest `build` that it has sent.
    pub(super) last_build: u32,
    /// The failures that every legal member has counted by now.
    pub(super) certain_failures: u32,
    /// The failures that some legal member has counted by now.
    pub(super) possible_failures: u32,
    /// Whether it gave up an attempt that took effect, or still may. Error could then be untrue
    /// (INT-11), so no number of failures demands it.
    pub(super) has_stray_attempt: bool,
}

#[derive(Clone)]
pub(super) struct Attempt {
    pub(super) epoch: u32,
    /// Empty until it is first sent.
    pub(super) envelopes: Vec<Envelope>,
    pub(super) delivery: Delivery,
}

/// What a member knows of the last request that carried an attempt.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Delivery {
    Pending,
    Stored,
    /// The refusal was conclusive.
    Refused,
    Unknown,
}

/// The request in flight.
#[derive(Clone)]
pub(super) struct Request {
    /// The intents whose attempts it carries.
    pub(super) places: Vec<usize>,
    /// Whether it is the first send of one envelope, whose refusal proves that nothing is stored.
    pub(super) refusal_is_conclusive: bool,
}

impl Call {
    pub(super) fn fails_guard(&self, value: Option<&str>) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.expected() != value)
    }
}

impl Member {
    pub(super) fn new(name: &str, setup: &Setup) -> Self {
        let &Setup { attempts, window, migrated, .. } = setup;
        Self { name: name.into(), attempts, window, migrated, ..Self::default() }
    }

    /// Judges whether a call is accepted, and returns the place of the intent that it makes.
    pub(super) fn admit(&mut self, op: &Op, changes: &Changes, log: &Log) -> Judged<Option<usize>> {
        let refused = changes.refused;
        let Action::Call { intent, change, guard } = &op.action else {
            require!(refused.is_none(), "INT-2", "only a call can be refused");
            return Ok(None);
        };
        let value = log.value_in(self.epoch);
        let is_unreadable = op.fault == Some(Fault::Unreadable);
        let (due, rule) = match (change, guard) {
            (Change::Write(new), _) if new.len() > MAX_WRITE_BYTES => {
                (Some(Refusal::TooLong), "GRD-11")
            }
            _ if refused == Some(Refusal::TooLong) => (None, "GRD-11"),
            (_, None) => (None, "INT-2"),
            // No core rule says what a guard makes of a field that cannot be read.
            _ if is_unreadable && refused != Some(Refusal::Superseded) => (refused, "GRD-2"),
            (_, Some(guard)) if guard.expected() != value => (Some(Refusal::Superseded), "GRD-2"),
            _ if is_unreadable => (None, "GRD-8"),
            _ => (None, "GRD-1"),
        };
        require!(
            refused == due,
            rule,
            "the refusal of {intent} is {refused:?}, and must be {due:?}"
        );

        let state = changes.intents.get(intent);
        if due.is_some() {
            require!(state.is_none(), rule, "the refused call made the intent {intent}");
            require!(
                due != Some(Refusal::Superseded) || is_unreadable || changes.reports(intent, value),
                "GRD-2",
                "the refusal of {intent} does not give the value found, {}",
                describe(value)
            );
            return Ok(None);
        }
        require!(state == Some(&State::ToPublish), "INT-2", "the new {intent} is {state:?}");
        let place = self.calls.len();
        self.calls.push(Call {
            intent: intent.clone(),
            change: change.clone(),
            guard: guard.clone(),
            state: State::ToPublish,
            attempt: None,
            last_build: 0,
            certain_failures: 0,
            possible_failures: 0,
            has_stray_attempt: false,
        });
        self.places.insert(intent.clone(), place);
        self.to_publish.insert(place);
        Ok(Some(place))
    }

    /// The intents to which `changes` gives another state, by place.
    pub(super) fn moves(&self, changes: &Changes) -> Judged<BTreeMap<usize, State>> {
        let mut moves = BTreeMap::new();
        for (intent, &state) in &changes.intents {
            let Some(&place) = self.places.get(intent) else {
                let message = format!("{} has the intent {intent}, and no call made it", self.name);
                return Err(Stop::breach("INT-2", message));
            };
            if state != self.calls[place].state {
                moves.insert(place, state);
            }
        }
        Ok(moves)
    }

    /// Checks what the op demands, and then that each move has a cause.
    pub(super) fn observe(&mut self, seen: &Observation) -> Judged {
        let is_publishing = matches!(seen.op.action, Action::Publish);
        require!(
            is_publishing || seen.changes.send.is_empty(),
            "INT-4",
            "only `publish` may start a request"
        );
        let passed = self.advance(seen)?;
        self.check_shown(seen, passed)?;
        self.check_echoes(seen, passed)?;
        match seen.op.action {
            Action::Publish => self.check_publishing_step(seen)?,
            Action::Reply { outcome } => self.reply(outcome, seen)?,
            Action::Crash => self.lose_request(),
            _ => {}
        }

        for (&place, &state) in &seen.moves {
            self.check_transition(place, state, seen, passed)?;
            self.move_to(place, state, seen.log);
        }

        if is_publishing {
            self.send(seen)?;
        }
        if let (Action::FollowUp, Some(&place)) = (&seen.op.action, self.committed.first()) {
            let intent = &self.calls[place].intent;
            let message = format!("{intent} is not Processed after its follow-up");
            return Err(Stop::breach("INT-15", message));
        }
        Ok(())
    }

    fn reply(&mut self, outcome: Outcome, seen: &Observation) -> Judged {
        let Some(Request { places, refusal_is_conclusive }) = self.request.take() else {
            return Ok(());
        };
        let delivery = match outcome {
            Outcome::Ok => Delivery::Stored,
            Outcome::Refused if refusal_is_conclusive => Delivery::Refused,
            Outcome::Refused | Outcome::Unknown => Delivery::Unknown,
        };
        for place in places {
            if self.calls[place].state == State::Published {
                self.learn(place, delivery);
                if delivery == Delivery::Refused {
                    self.count_certain_failure(place, seen)?;
                }
            } else if delivery != Delivery::Stored {
                // The log has decided the attempt, but its bad reply may still count against the intent.
                self.calls[place].possible_failures += 1;
            }
        }
        Ok(())
    }

    /// Ends the request in flight without a reply.
    pub(super) fn lose_request(&mut self) {
        for place in self.request.take().map_or(Vec::new(), |request| request.places) {
            self.learn(place, Delivery::Unknown);
        }
    }

    /// A member may count as a failure whatever is not an ok reply.
    fn learn(&mut self, place: usize, delivery: Delivery) {
        let call = &mut self.calls[place];
        if let Some(attempt) = &mut call.attempt {
            attempt.delivery = delivery;
            if delivery != Delivery::Stored {
                call.possible_failures += 1;
            }
        }
    }

    /// After such a failure an intent is in Error if it has reached the limit, or else ToPublish.
    pub(super) fn count_certain_failure(&mut self, place: usize, seen: &Observation) -> Judged {
        let state = seen.state_after(self, place);
        let attempts = self.attempts;
        let call = &mut self.calls[place];
        call.certain_failures += 1;
        let Call { intent, certain_failures: failures, .. } = &*call;
        let is_counted = match state {
            State::Error => true,
            State::ToPublish => *failures < attempts,
            _ => false,
        };
        require!(
            is_counted || call.has_stray_attempt,
            "INT-14",
            "{intent} is {state:?} after {failures} of {attempts} failures"
        );
        Ok(())
    }
}
