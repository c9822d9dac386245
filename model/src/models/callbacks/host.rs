//! What a host does with a report, and how writes reach a group.
//!
//! A host that writes back must merge, write only if that changes the value, and guard the write
//! with the value that was reported (CBK-14).

use super::mistakes;
use super::{
    Callbacks, Caller, Client, Event, Host, Output, ReplicaId, Round, Stage, State, Value,
};
use crate::define::Story;

impl Client<'_> {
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
}

impl Callbacks {
    /// What the host of `id` makes of `value`.
    fn merge(&self, id: ReplicaId, value: Value) -> Value {
        self.client(id.member).merge(id.letter(), value)
    }

    /// The replica that the callback of `id` writes to.
    pub(super) fn target(&self, id: ReplicaId) -> ReplicaId {
        match self.bounds.host {
            Host::Listen | Host::Merge => id,
            Host::Cross => ReplicaId { group: (id.group + 1) % self.bounds.groups, ..id },
        }
    }

    /// The value that the running callback of `id` merges its letter into, unless it only listens.
    pub fn basis(&self, state: &State, id: ReplicaId) -> Option<Value> {
        let report = state[id].callbacks.last()?.report;
        match self.bounds.host {
            Host::Listen => None,
            Host::Merge => Some(report.new),
            // The report is of another group, so the host reads the one that it writes to.
            Host::Cross => Some(state[self.target(id)].value),
        }
    }

    /// That value, if the host will answer with a write. A host writes only if that changes
    /// something, or it would chase its own echo.
    pub(super) fn value_to_answer(&self, state: &State, id: ReplicaId) -> Option<Value> {
        self.basis(state, id).filter(|&basis| self.merge(id, basis) != basis)
    }

    /// A callback starts its write, which is a sync that it waits for. If it has nothing to write,
    /// or has written, it returns.
    pub(super) fn run(
        &self,
        state: &mut State,
        id: ReplicaId,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        if state[id].is_starting()
            && let Some(basis) = self.value_to_answer(state, id)
        {
            let target = self.target(id);
            state[id].set_stage(Stage::Writing);
            state[target].sync = Some(Round::writing(Caller::Callback(id), basis));
            story.tell(Event::WritesBack { seat: id, group: target.group + 1 });
            return Vec::new();
        }

        story.tell(Event::Returns { seat: id });
        state[id].callbacks.pop();
        let outputs = state[id].reporter.returned(self.client(id.member), story);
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
        if let Some(basis) = self.value_to_answer(state, id) {
            state[id].abandoned.push(basis);
        }
        state[id].callbacks.pop();
        let outputs = state[id].reporter.expire(self.client(id.member), story);
        state.carry_out(id, &outputs);
        outputs
    }

    /// The oldest abandoned callback starts its write, from a value that may be long out of date.
    pub(super) fn run_late(&self, state: &mut State, id: ReplicaId, story: &mut Story<Event>) {
        let basis = state[id].abandoned.remove(0);
        state[self.target(id)].sync = Some(Round::writing(Caller::Application, basis));
        story.tell(Event::WritesLate { seat: id });
    }

    /// A sync that has caught up tries its write. Comparing and writing are one atomic step here,
    /// which is what the `guard` model shows of a guarded write (GRD-4).
    pub(super) fn write(&self, state: &mut State, id: ReplicaId, story: &mut Story<Event>) {
        let present = state[id].value;
        let Some(round) = &mut state[id].sync else { return };
        let Some(basis) = round.write.take() else { return };

        if self.switches.of(id.member).writes_late_unguarded()
            && round.caller == Caller::Application
        {
            // Mistake: whatever was written since the report is overwritten.
            state.host_writes(id, self.merge(id, basis), story);
            return;
        }
        let merged = self.merge(id, present);
        if present == basis {
            state.host_writes(id, merged, story);
            return;
        }

        // A host that answers this group's reports need not retry, since it will be told of the
        // newer value. One that answers another group's tries again, guarded with that value.
        story.tell(Event::Superseded { seat: id });
        if self.bounds.host == Host::Cross && merged != present {
            state.host_writes(id, merged, story);
        }
    }
}

impl State {
    /// The peer adds a letter that nobody has written yet.
    pub(super) fn peer_writes(&mut self, group: u8, story: &mut Story<Event>) {
        let value = self.field(group).with(self.changes);
        self.changes += 1;
        self.commit(group, value);
        story.tell(Event::PeerWrites { group: group + 1, value });
    }

    /// The peer's message leaves the field as it is.
    pub(super) fn peer_repeats(&mut self, group: u8, story: &mut Story<Event>) {
        self.rewrites += 1;
        self.commit(group, self.field(group));
        story.tell(Event::PeerRepeats { group: group + 1 });
    }

    /// The peer's message leaves the field absent.
    pub(super) fn peer_clears(&mut self, group: u8, story: &mut Story<Event>) {
        self.rewrites += 1;
        self.commit(group, Value::absent());
        story.tell(Event::PeerClears { group: group + 1 });
    }

    fn host_writes(&mut self, id: ReplicaId, value: Value, story: &mut Story<Event>) {
        self.commit(id.group, value);
        story.tell(Event::Writes { seat: id, value });
    }

    /// Appends a write to a group's log. Every member has yet to process it, its author included.
    fn commit(&mut self, group: u8, value: Value) {
        self.fields[usize::from(group)] = value;
        for replica in &mut self.replicas {
            if replica.id.group == group {
                replica.inbox.push(value);
            }
        }
    }
}
