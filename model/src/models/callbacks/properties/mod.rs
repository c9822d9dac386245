//! The claims of spec/callbacks.md.
//!
//! Each claim is followed by the predicate that states it, and then by its witness: a situation
//! that a search must reach, or the claim might hold only because nothing put it to the test.
//!
//! A claim judges what others can see: the fields, the locks, the callbacks that run and the rounds
//! that wait. It does not look into the reporter, and calls no rule of a transition, since a fault
//! in that rule would hide itself.

mod hosts;
mod progress;
mod reports;
mod rounds;

use super::{Action, Callbacks, Host, MemberId, Replica, ReplicaId, Stage, State, Value};
use crate::define::Property;

pub(super) fn all() -> Vec<Property<Callbacks>> {
    vec![
        progress::no_deadlock(),
        reports::every_change_reported(),
        reports::only_real_changes(),
        reports::reports_in_order(),
        reports::one_at_a_time(),
        reports::timeout_is_exact(),
        reports::catch_up_when_due(),
        rounds::no_lock_held(),
        rounds::round_awaits_batch(),
        rounds::round_returns_at_once(),
        hosts::no_lost_update(),
        hosts::writes_are_guarded(),
        hosts::writes_only_to_merge(),
        progress::sync_ends(),
        progress::latest_value_reported(),
        progress::comes_to_rest(),
    ]
}

/// A step changes only the rounds and reports of the member that takes it, so it is that member whom
/// a wrong step concerns.
fn takes_step(_: &Callbacks, _: &State, action: Action, _: &State, member: MemberId) -> bool {
    action.member() == Some(member)
}

/// The copies that `member` has of the groups.
fn replicas_of(state: &State, member: MemberId) -> impl Iterator<Item = &Replica> {
    state.replicas.iter().filter(move |replica| replica.id.member == member)
}

/// No round and no callback is under way.
fn is_idle(replica: &Replica) -> bool {
    replica.sync.is_none()
        && replica.stream.is_none()
        && replica.waiters.is_empty()
        && replica.callbacks.is_empty()
}

/// Whether a callback of `replica` is at this stage.
fn is_at(replica: &Replica, stage: Stage) -> bool {
    replica.callbacks.iter().any(|callback| callback.stage == stage)
}

/// Whether the host of `id` finds its letter in `value`.
fn has_letter(value: Value, id: ReplicaId) -> bool {
    value.0.contains(id.letter())
}

/// The copy of the group in which the host of `id` wants its letter.
fn destination<'a>(model: &Callbacks, state: &'a State, id: ReplicaId) -> &'a Replica {
    let crosses = model.bounds.host == Host::Cross && model.bounds.groups > 1;
    let mut own = state.replicas.iter().filter(|replica| replica.id.member == id.member);
    own.find(|replica| (replica.id.group != id.group) == crosses).unwrap_or(&state[id])
}

/// What the running callback of `id` knows of that group, unless its host only listens.
fn known_value(model: &Callbacks, state: &State, id: ReplicaId) -> Option<Value> {
    let callback = state[id].callbacks.last()?;
    match model.bounds.host {
        Host::Listen => None,
        Host::Merge => Some(callback.report.new),
        Host::Cross => Some(destination(model, state, id).value),
    }
}

/// Whether the running callback of `id` has yet to answer a value that lacks its letter.
fn must_write(model: &Callbacks, state: &State, id: ReplicaId) -> bool {
    state[id].callbacks.last().is_some_and(|callback| callback.stage == Stage::Starting)
        && known_value(model, state, id).is_some_and(|value| !has_letter(value, id))
}
