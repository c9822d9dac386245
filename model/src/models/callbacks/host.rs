//! What a host does with a report, and how writes reach a group.
//!
//! A host that writes back must merge, write only if that changes the value, and guard the write
//! with the value that was reported (CBK-14).

use super::{Callbacks, Caller, Event, Host, Output, ReplicaId, Round, Stage, State, Value};
use super::{mistakes, properties};
use crate::define::Story;

impl Callbacks {
    /// The host's merge of its own letter with `value`. It is set union, which is idempotent,
    /// commutative and associative, so hosts that answer each other come to rest.
    pub fn merge(&self, letter: u8, value: Value) -> Value {
        if self.switches.insists_on_own_value() {
            // Mistake: idempotent, but each host undoes the other's write.
            return Value::absent().with(letter);
        }
        if self.switches.toggles_own_letter() {
            // Mistake: merging twice undoes the merge.
            return mistakes::toggle(letter, value);
        }
        value.with(letter)
    }

    /// The replica that the callback of `id` writes to.
    pub(super) fn target(&self, id: ReplicaId) -> ReplicaId {
        match self.bounds.host {
            Host::Listen | Host::Merge => id,
            Host::Cross => ReplicaId { group: (id.group + 1) % self.bounds.groups, ..id },
        }
    }

    /// The value that the running callback of `id` was given, if its host will answer with a write.
    /// A host writes only if that changes something, or it would chase its own echo.
    pub(super) fn report_to_answer(&self, state: &State, id: ReplicaId) -> Option<Value> {
        let reported = state[id].reporter.running?;
        let wants_to_write = match self.bounds.host {
            Host::Listen => false,
            Host::Merge => self.merge(id.letter(), reported) != reported,
            Host::Cross => !state[self.target(id)].value.has(id.letter()),
        };
        if wants_to_write { Some(reported) } else { None }
    }

    /// A callback starts its write, which is a sync that it waits for. If it has nothing to write,
    /// or has written, it returns.
    pub(super) fn run(
        &self,
        state: &mut State,
        id: ReplicaId,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        if state[id].callback == Some(Stage::Starting)
            && let Some(reported) = self.report_to_answer(state, id)
        {
            let target = self.target(id);
            state[id].callback = Some(Stage::Writing);
            state[target].sync = Some(Round::writing(Caller::Callback(id), reported));
            story.tell(Event::WritesBack { seat: id, group: target.group + 1 });
            return Vec::new();
        }

        story.tell(Event::Returns { seat: id });
        let outputs = state[id].reporter.returned(story);
        state.carry_out(id, &outputs);
        outputs
    }

    /// A slow callback times out. It is abandoned but not cancelled, so it may still write (CBK-6).
    pub(super) fn expire(
        &self,
        state: &mut State,
        id: ReplicaId,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        story.tell(Event::Expires { seat: id });
        if let Some(reported) = self.report_to_answer(state, id) {
            state[id].abandoned.push(reported);
        }
        let outputs = state[id].reporter.expire(self, story);
        state.carry_out(id, &outputs);
        outputs
    }

    /// The oldest abandoned callback starts its write, from a value that may be long out of date.
    pub(super) fn run_late(&self, state: &mut State, id: ReplicaId, story: &mut Story<Event>) {
        let reported = state[id].abandoned.remove(0);
        state[self.target(id)].sync = Some(Round::writing(Caller::Application, reported));
        story.tell(Event::WritesLate { seat: id });
    }

    /// A sync that has caught up tries its write. Comparing and writing are one atomic step here,
    /// which is what the `guard` model shows of a guarded write (GRD-4).
    pub(super) fn write(&self, state: &mut State, id: ReplicaId, story: &mut Story<Event>) {
        let present = state[id].value;
        let Some(round) = &mut state[id].sync else { return };
        let Some(reported) = round.write.take() else { return };

        let is_late = round.caller == Caller::Application;
        let value = if self.bounds.host == Host::Cross {
            // The report was of another group, so this write starts from what this group holds.
            present.with(id.letter())
        } else if self.switches.writes_late_unguarded() && is_late {
            // Mistake: whatever was written since the report is overwritten.
            self.merge(id.letter(), reported)
        } else if present == reported {
            self.merge(id.letter(), reported)
        } else {
            // The host need not retry, since it will be told of the newer value.
            story.tell(Event::Superseded { seat: id });
            return;
        };
        state.commit(id.group, value);
        story.tell(Event::Writes { seat: id, value });
    }
}

impl State {
    /// The peer adds a letter that nobody has written yet.
    pub(super) fn peer_writes(&mut self, group: u8, story: &mut Story<Event>) {
        let value = self.fields[usize::from(group)].with(self.changes);
        self.changes += 1;
        self.commit(group, value);
        story.tell(Event::PeerWrites { group: group + 1, value });
    }

    /// Appends a write to a group's log. Every member has yet to process it, its author included.
    fn commit(&mut self, group: u8, value: Value) {
        let field = &mut self.fields[usize::from(group)];
        if properties::loses_update(*field, value) {
            self.lost_update = true;
        }
        *field = value;
        for replica in &mut self.replicas {
            if replica.id.group == group {
                replica.inbox.push(value);
            }
        }
    }
}
