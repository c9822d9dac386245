//! The core rules for reading the log: the cursor, the commits, the messages and the echoes.

use std::collections::BTreeSet;

use super::member::Member;
use super::{Observation, describe};
use crate::areas::intents::format::{Action, Envelope, Fault, Kind, State};
use crate::areas::intents::log::{Entry, Fate, Log};
use crate::harness::{Judged, Stop, require};

impl Member {
    /// The cursor moves only by reading the log in order, and it fixes the commits and the field.
    /// Returns the entries that it has passed.
    pub(super) fn advance<'a>(&mut self, seen: &Observation<'a>) -> Judged<&'a [Entry]> {
        let &Observation { op, changes, log, .. } = seen;
        let name = &self.name;
        let was = self.cursor;
        let cursor = changes.cursor.unwrap_or(was);
        let is_busy = op.fault == Some(Fault::Busy);
        let (due, rule) = match op.action {
            // With a busy store, a member may still pass an envelope that leaves the group alone.
            Action::Receive { .. } if is_busy && (cursor == was || !changes.applied.is_empty()) => {
                (was, "INT-12")
            }
            Action::Receive { position, .. } => (position.max(was), "INT-12"),
            // A streamed envelope is ahead of the cursor, and moving there would skip the rest.
            Action::Stream { .. } => (was, "INT-13"),
            _ => (was, "INT-12"),
        };
        require!(cursor == due, rule, "{name}'s cursor is {cursor}, and must be {due}");

        let valid = log.commits_up_to(cursor);
        let (old, new) = valid.split_at(self.epoch as usize);
        if changes.applied != new {
            let applied = [old, &changes.applied].concat();
            let message = format!(
                "up to position {cursor} the valid commits are {}, and {name} applied {}",
                last_few(valid),
                last_few(&applied)
            );
            return Err(Stop::breach("INT-5", message).showing(&valid, &applied));
        }

        let due = log.value_in(valid.len() as u32);
        let value = changes.value.as_ref().map_or(log.value_in(self.epoch), Option::as_deref);
        // An answer may leave out what is empty. The guard still tells empty from absent.
        let is_left_out = due == Some("") && !matches!(changes.value, Some(Some(_)));
        require!(
            value == due || is_left_out,
            "INT-8",
            [due, value],
            "{name}'s field holds {}, and must hold {}",
            describe(value),
            describe(due)
        );

        self.cursor = cursor;
        self.epoch = valid.len() as u32;
        Ok(log.between(was, cursor))
    }

    /// A member shows each readable message of the others once, at its turn or from a stream.
    pub(super) fn check_shown(&mut self, seen: &Observation, passed: &[Entry]) -> Judged {
        if let Action::Stream { position, envelope } = &seen.op.action
            && envelope.kind == Kind::Message
        {
            self.streamed.entry(envelope.intent.clone()).or_default().push(*position);
        }
        let name = &self.name;
        let due = self.messages_among(passed);
        for intent in &seen.changes.shown {
            require!(self.shown.insert(intent.clone()), "INT-10", "{name} shows {intent} twice");
            if !due.contains(intent.as_str()) {
                require!(
                    self.has_read_on_a_stream(intent, seen.log),
                    "INT-9",
                    "{name} shows {intent}, which is no message of another member that it can read"
                );
                self.has_shown_ahead_of_turn = true;
            }
        }
        for intent in due {
            require!(self.shown.contains(intent), "INT-9", "{name} does not show {intent}");
        }
        // A message that was shown ahead of its turn may make way for those before it in the log.
        require!(
            !seen.changes.reorders_shown || self.has_shown_ahead_of_turn,
            "INT-9",
            "{name} does not list its messages in the order in which it showed them"
        );
        Ok(())
    }

    /// The readable messages of other members.
    pub(super) fn messages_among<'a>(&self, entries: &'a [Entry]) -> BTreeSet<&'a str> {
        let read = entries.iter().filter(|entry| entry.fate == Fate::Read);
        let of_others = read.filter(|entry| entry.envelope.sender != self.name);
        of_others.map(|entry| entry.envelope.intent.as_str()).collect()
    }

    fn has_read_on_a_stream(&self, intent: &str, log: &Log) -> bool {
        let positions = self.streamed.get(intent).into_iter().flatten();
        positions.filter_map(|&at| log.get(at)).any(|Entry { envelope, fate, .. }| {
            envelope.sender != self.name
                && (*fate == Fate::Read || log.can_read(envelope, self.epoch))
        })
    }

    /// The echo of a message or a commit ends its attempt, in the way that the log says.
    pub(super) fn check_echoes(&self, seen: &Observation, passed: &[Entry]) -> Judged {
        for Entry { envelope, met_in, fate } in passed {
            let Some(place) = self.place_of_attempt_with(envelope) else { continue };
            let state = seen.state_after(self, place);
            let is_applied = matches!(state, State::Committed | State::Processed);
            // Where the intent goes instead is judged with every other transition.
            let has_left = state != State::Published;
            let is_at_edge = met_in.checked_sub(envelope.epoch) == Some(self.window);
            let (holds, rule, echo) = match (envelope.kind, fate) {
                (Kind::Message, Fate::Read) if is_at_edge => (has_left, "INT-9", "can be read"),
                (Kind::Message, Fate::Read) => (is_applied, "INT-9", "can be read"),
                (Kind::Message, _) => (has_left, "INT-9", "is too old to be read"),
                (Kind::Commit, Fate::Applied) => (is_applied, "INT-6", "won its epoch"),
                (Kind::Commit, Fate::Invalid) => (state == State::Error, "INT-19", "is invalid"),
                (Kind::Commit, _) => (has_left, "INT-7", "lost its epoch"),
                (Kind::Proposal | Kind::Garbage, _) => continue,
            };
            require!(holds, rule, "{} is {state:?} after an echo that {echo}", envelope.intent);
        }
        Ok(())
    }

    /// The intent whose current attempt holds these bytes.
    pub(super) fn place_of_attempt_with(&self, envelope: &Envelope) -> Option<usize> {
        let &place = self.places.get(&envelope.intent)?;
        let attempt = self.calls[place].attempt.as_ref()?;
        if attempt.envelopes.contains(envelope) { Some(place) } else { None }
    }
}

/// The end of a list that may be long. Two lists of commits differ only there.
fn last_few(positions: &[u32]) -> String {
    match positions.last_chunk::<8>() {
        Some(last) if positions.len() > last.len() => format!("{last:?}").replacen('[', "[…, ", 1),
        _ => format!("{positions:?}"),
    }
}
