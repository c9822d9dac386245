//! The hardened rules. They leave a member no choice (INT-29), so each op has one right result.

use std::collections::{BTreeMap, BTreeSet};

use super::member::{Call, Member};
use super::{Observation, describe};
use crate::areas::intents::format::{Action, Change, Envelope, Fault, Kind, Outcome};
use crate::areas::intents::format::{Refusal, State};
use crate::areas::intents::log::{Entry, Fate};
use crate::harness::{Judged, require};

/// What a hardened member keeps, beyond what the core rules know of it.
#[derive(Clone, Default)]
pub(super) struct Hardened {
    /// By place.
    failures: BTreeMap<usize, u32>,
    /// The places of the attempts that it must resend.
    owed: BTreeSet<usize>,
}

/// What one op must do.
struct Due {
    /// By place, the state that an intent must be in afterwards, and the rule that says so.
    states: BTreeMap<usize, (State, &'static str)>,
    send: Vec<Envelope>,
    /// The rule that anything further breaks.
    no_more: &'static str,
}

impl Due {
    fn nothing(no_more: &'static str) -> Self {
        Self { states: BTreeMap::new(), send: Vec::new(), no_more }
    }
}

impl Hardened {
    /// `member` is as it was before the op.
    pub(super) fn observe(&mut self, member: &Member, seen: &Observation) -> Judged {
        let cursor = seen.changes.cursor.unwrap_or(member.cursor);
        let passed = seen.log.between(member.cursor, cursor);
        let due = match &seen.op.action {
            Action::Call { intent, guard: Some(_), .. } => {
                let is_refused =
                    matches!(seen.changes.refused, Some(Refusal::Unreadable | Refusal::TooLong));
                require!(
                    is_refused || seen.op.fault != Some(Fault::Unreadable),
                    "GRD-13",
                    "the field cannot be read, yet {intent} is not refused as unreadable"
                );
                Due::nothing("INT-29")
            }
            Action::Publish => self.publish(member, seen),
            Action::Reply { outcome } => self.end_request(member, *outcome),
            Action::Crash => self.end_request(member, Outcome::Unknown),
            Action::Receive { .. } => receive(member, seen, passed),
            Action::Stream { .. } => Due::nothing("INT-28"),
            Action::Call { .. } | Action::FollowUp => Due::nothing("INT-29"),
        };
        check_states(member, seen, &due)?;
        check_send(member, seen, &due)?;
        check_found(member, seen)?;

        let in_turn = member.messages_among(passed);
        for intent in &seen.changes.shown {
            let is_in_turn = in_turn.contains(intent.as_str());
            require!(is_in_turn, "INT-28", "{} shows {intent} ahead of its turn", member.name);
        }
        for place in seen.moves.keys() {
            self.owed.remove(place);
        }
        Ok(())
    }

    fn publish(&mut self, member: &Member, seen: &Observation) -> Due {
        // In an intent log a step can come while a request is in flight, and then need do nothing.
        if member.request.is_some() && seen.moves.is_empty() && seen.changes.send.is_empty() {
            return Due::nothing("INT-29");
        }
        if let Some(&place) = self.owed.first()
            && let Some(attempt) = &member.calls[place].attempt
        {
            return Due { send: attempt.envelopes.clone(), ..Due::nothing("INT-21") };
        }
        // Nothing is built behind a commit, so a Published one is the newest Published intent.
        let newest = member.published.last().map(|&place| &member.calls[place]);
        if newest.is_some_and(|call| call.change != Change::Message) {
            return Due::nothing("INT-23");
        }
        // Whatever is Published is a message, and INT-33 keeps them all of one epoch.
        let attempt = newest.and_then(|call| call.attempt.as_ref());
        let has_aged_message = attempt.is_some_and(|attempt| attempt.epoch < member.epoch);

        let fault = seen.op.fault;
        let mut due = Due::nothing("INT-29");
        for &place in &member.to_publish {
            let call = &member.calls[place];
            if call.change == Change::Message && has_aged_message {
                due.no_more = "INT-33";
                break;
            }
            if call.guard.is_some() && fault == Some(Fault::Unreadable) {
                due.states.insert(place, (self.fail(member, place), "GRD-13"));
                break;
            }
            if call.fails_guard(seen.log.value_in(member.epoch)) {
                due.states.insert(place, (State::Superseded, "INT-29"));
                continue;
            }
            if fault == Some(Fault::Build) {
                due.states.insert(place, (self.fail(member, place), "INT-29"));
                break;
            }
            if call.change == Change::Nothing {
                due.states.insert(place, (State::Processed, "INT-29"));
                continue;
            }
            due.states.insert(place, (State::Published, "INT-29"));
            due.send = build(member, call);
            if call.change != Change::Message {
                due.no_more = "INT-23";
            }
            break;
        }
        due
    }

    fn end_request(&mut self, member: &Member, outcome: Outcome) -> Due {
        let mut due = Due::nothing(if outcome == Outcome::Refused { "INT-22" } else { "INT-21" });
        let Some(request) = &member.request else { return due };
        for &place in request.places.iter().filter(|place| member.published.contains(place)) {
            match outcome {
                Outcome::Ok => {
                    self.owed.remove(&place);
                }
                Outcome::Refused if request.refusal_is_conclusive => {
                    due.states.insert(place, (self.fail(member, place), "INT-29"));
                }
                Outcome::Refused | Outcome::Unknown => {
                    self.owed.insert(place);
                }
            }
        }
        due
    }

    /// Counts a failure, and returns the state that follows.
    fn fail(&mut self, member: &Member, place: usize) -> State {
        let failures = self.failures.entry(place).or_default();
        *failures += 1;
        if *failures < member.attempts { State::ToPublish } else { State::Error }
    }
}

fn build(member: &Member, call: &Call) -> Vec<Envelope> {
    let kinds: &[Kind] = match call.change {
        Change::Message => &[Kind::Message],
        Change::Write(_) if member.migrated && call.guard.is_none() => {
            &[Kind::Proposal, Kind::Commit]
        }
        _ => &[Kind::Commit],
    };
    let mut envelopes = Vec::new();
    for &kind in kinds {
        envelopes.push(Envelope {
            kind,
            sender: member.name.clone(),
            intent: call.intent.clone(),
            build: call.last_build.saturating_add(1),
            epoch: member.epoch,
            change: call.change.clone(),
            references: Vec::new(),
        });
    }
    envelopes
}

/// Only its echo or a sweep ends an attempt.
fn receive(member: &Member, seen: &Observation, passed: &[Entry]) -> Due {
    let mut due = Due::nothing("INT-29");
    for Entry { envelope, fate, .. } in passed {
        if *fate == Fate::Applied {
            for proposal in envelope.references.iter().filter_map(|&at| seen.log.get(at)) {
                if let Some(place) = member.place_of_attempt_with(&proposal.envelope) {
                    due.states.insert(place, (State::Committed, "INT-25"));
                }
            }
        }
        let Some(place) = member.place_of_attempt_with(envelope) else { continue };
        let result = match fate {
            _ if envelope.kind == Kind::Proposal => continue,
            Fate::Read => (State::Committed, "INT-27"),
            Fate::Applied => (State::Committed, "INT-29"),
            Fate::Invalid => (State::Error, "INT-29"),
            Fate::Held | Fate::Skipped => (State::ToPublish, "INT-29"),
        };
        due.states.entry(place).or_insert(result);
    }
    due
}

/// When a member does its follow-up work is open at this level too.
fn check_states(member: &Member, seen: &Observation, due: &Due) -> Judged {
    for (&place, &(due, rule)) in &due.states {
        let state = seen.state_after(member, place);
        require!(
            state == due || (state, due) == (State::Processed, State::Committed),
            rule,
            "{} is {state:?}, and must be {due:?}",
            member.calls[place].intent
        );
    }
    for (place, state) in &seen.moves {
        let Call { intent, state: was, .. } = &member.calls[*place];
        require!(
            due.states.contains_key(place) || *was == State::Committed,
            due.no_more,
            "{intent} is {state:?}, and must still be {was:?}"
        );
    }
    Ok(())
}

fn check_send(member: &Member, seen: &Observation, due: &Due) -> Judged {
    let send = &seen.changes.send;
    for envelope in send {
        let intent = &envelope.intent;
        let call = member.places.get(intent).map(|&place| &member.calls[place]);
        let is_alone = envelope.kind != Kind::Proposal && envelope.references.is_empty();
        require!(
            is_alone || call.is_none_or(|call| call.guard.is_none()),
            "GRD-14",
            "the guarded {intent} does not travel alone in its commit"
        );
        require!(envelope.references.is_empty(), "INT-26", "{intent} sweeps");
        require!(
            member.place_of_attempt_with(envelope).is_none() || due.send.contains(envelope),
            "INT-21",
            "{intent} is resent, and is not the oldest attempt without an ok reply"
        );
    }
    let rule = if due.states.is_empty() { due.no_more } else { "INT-29" };
    require!(*send == due.send, rule, [due.send, send], "{} sends another request", member.name);
    Ok(())
}

/// An entry of `found` appears when its intent is superseded, and then never changes.
fn check_found(member: &Member, seen: &Observation) -> Judged {
    let value = seen.log.value_in(member.epoch);
    for (&place, _) in seen.moves.iter().filter(|(_, state)| **state == State::Superseded) {
        let intent = &member.calls[place].intent;
        require!(
            seen.changes.reports(intent, value),
            "GRD-15",
            "{intent} is not reported with the value that failed its guard, {}",
            describe(value)
        );
    }
    for intent in seen.changes.found.keys() {
        // The entry of a refused call belongs to no intent, and GRD-2 judges it.
        let Some(place) = member.places.get(intent) else { continue };
        require!(
            seen.moves.get(place) == Some(&State::Superseded),
            "GRD-15",
            "the value found for {intent} changes, although no guard of it has just failed"
        );
    }
    Ok(())
}
