//! Judges a group, from what the node stores and what each op changes in a member.
//!
//! The core rules accept every choice that the specification leaves open. The hardened rules are
//! checked after them, so a step that breaks both is reported as a core failure.

mod hardened;
mod member;
mod publish;
mod receive;
mod transitions;

use std::collections::{BTreeMap, BTreeSet};

use super::changes::Changes;
use super::format::{Change, Envelope, Op, Setup, State};
use super::log::{Effect, Log};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Level, require};
use hardened::Hardened;
use member::{Call, Member};

#[derive(Clone)]
pub(super) struct Monitor {
    log: Log,
    members: Vec<Member>,
    /// One for each member, or none at level core.
    hardened: Vec<Hardened>,
    /// For each intent, its member and its place in that member's queue.
    owners: BTreeMap<String, (usize, usize)>,
    /// The messages that any member has shown.
    shown: BTreeSet<String>,
}

/// One op of one member, and what came of it.
struct Observation<'a> {
    op: &'a Op,
    changes: &'a Changes,
    /// The new state of each intent that has one, by its place in the queue.
    moves: BTreeMap<usize, State>,
    log: &'a Log,
}

impl Monitor {
    pub(super) fn new(setup: &Setup, level: Level) -> Self {
        let members: Vec<_> = setup.members.iter().map(|name| Member::new(name, setup)).collect();
        let hardened = match level {
            Level::Core => Vec::new(),
            Level::Hardened => vec![Hardened::default(); members.len()],
        };
        let log = Log::new(setup);
        Self { log, members, hardened, owners: BTreeMap::new(), shown: BTreeSet::new() }
    }

    pub(super) fn log(&self) -> &Log {
        &self.log
    }

    /// The node stores `envelope`, which may make untrue what a member has reported.
    pub(super) fn store(&mut self, envelope: Envelope) -> Judged {
        for Effect { of, replaced, is_repeat } in self.log.store(envelope) {
            let Some(call) = self.call_of(&of.intent) else { continue };
            let intent = &call.intent;
            // A message may be in the log twice, since its readers show it only once.
            let is_message = call.change == Change::Message;
            require!(!is_repeat || is_message, "INT-10", "{intent} took effect twice");
            require!(
                !call.fails_guard(replaced.as_deref()),
                "GRD-4",
                "{intent} replaced {}, which its guard does not expect",
                describe(replaced.as_deref())
            );
            self.check_failure_is_true(intent)?;
        }
        Ok(())
    }

    /// Judges an op of the member at `index` in the setup.
    pub(super) fn observe(&mut self, index: usize, op: &Op, changes: &Changes) -> Judged {
        let member = &mut self.members[index];
        if let Some(place) = member.admit(op, changes, &self.log)? {
            self.owners.insert(member.calls[place].intent.clone(), (index, place));
        }
        let seen = Observation { op, changes, moves: member.moves(changes)?, log: &self.log };
        // The hardened rules start from the member as it was before the op.
        let hardened = match self.hardened.get_mut(index) {
            Some(hardened) => hardened.observe(member, &seen),
            None => Ok(()),
        };
        member.observe(&seen)?;

        self.shown.extend(changes.shown.iter().cloned());
        for intent in changes.intents.keys().chain(&changes.shown) {
            self.check_failure_is_true(intent)?;
        }
        hardened
    }

    fn call_of(&self, intent: &str) -> Option<&Call> {
        let &(member, place) = self.owners.get(intent)?;
        Some(&self.members[member].calls[place])
    }

    /// An intent that has failed or is superseded never takes effect, and nobody shows it.
    fn check_failure_is_true(&self, intent: &str) -> Judged {
        let state = self.call_of(intent).map(|call| call.state);
        if let Some(state @ (State::Superseded | State::Error)) = state {
            let took_effect = self.log.effect_of(intent).is_some() || self.shown.contains(intent);
            require!(!took_effect, "INT-11", "{intent} is {state:?}, yet took effect");
        }
        Ok(())
    }
}

impl Observation<'_> {
    /// The state of the intent at `place` after the op. `member` has not taken the moves yet.
    fn state_after(&self, member: &Member, place: usize) -> State {
        self.moves.get(&place).copied().unwrap_or(member.calls[place].state)
    }
}

/// A value of the field, for a message.
fn describe(value: Option<&str>) -> String {
    value.map_or("no value".into(), |value| format!("{:?}", excerpt(value)))
}
