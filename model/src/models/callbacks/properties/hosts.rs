//! What a host writes.

use super::{destination, has_letter, is_at, known_value, must_write, takes_step};
use crate::define::Property;
use crate::models::callbacks::observer::Step;
use crate::models::callbacks::{Action, Callbacks, Host, Replica, ReplicaId, Stage, State, Value};

/// The field is everyone's, so a letter that it loses concerns them all.
pub(super) fn no_lost_update() -> Property<Callbacks> {
    let about = "No write of a host takes away what another has added";
    Property::every_step("no-lost-update", about, no_letter_is_lost)
        .compares(&["group"])
        .requirements(&["CBK-14", "GRD-4"])
        .witness(
            "an abandoned callback holds a value that is out of date",
            an_abandoned_callback_is_out_of_date,
        )
}

/// Hosts only mean to add letters, so a write that drops one has lost an update.
fn no_letter_is_lost(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    matches!(action, Action::PeerClears(_))
        || before.fields.iter().zip(after.fields).all(|(old, new)| old.0.is_subset(new.0))
}

fn an_abandoned_callback_is_out_of_date(model: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| {
        let present = destination(model, state, replica.id).value;
        replica.abandoned.iter().any(|&known| known != present)
    })
}

pub(super) fn writes_are_guarded() -> Property<Callbacks> {
    let about = "A host guards each write with the value that it knew, and the write lands only on \
                 that value";
    Property::every_step("writes-are-guarded", about, guards_are_kept)
        .step_concerns(takes_step)
        .compares(&["group", "last report"])
        .requirements(&["CBK-14", "GRD-4"])
        .witness("the field has changed under a write", a_guard_is_out_of_date)
}

/// Follows the guard from the report to the write, also through a timeout.
fn guards_are_kept(model: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    match action {
        Action::Run(id) if step_of(id, before, action, after).starts_write() => {
            guard(destination(model, after, id)) == known_value(model, before, id)
        }
        Action::Expire(id) => {
            let mut added = after[id].abandoned.iter().skip(before[id].abandoned.len());
            added.all(|&value| Some(value) == known_value(model, before, id))
        }
        Action::RunLate(id) => guard(destination(model, after, id))
            .is_none_or(|value| before[id].abandoned.contains(&value)),
        Action::Write(id) => {
            let old = field(before, id);
            let new = field(after, id);
            // A host that answers another group's report tries again, from the newer value.
            let is_retry = model.bounds.host == Host::Cross && new == merged(old, id);
            new == old || guard(&before[id]) == Some(old) || is_retry
        }
        _ => true,
    }
}

fn a_guard_is_out_of_date(_: &Callbacks, state: &State) -> bool {
    let mut replicas = state.replicas.iter();
    replicas.any(|replica| guard(replica).is_some_and(|value| value != field(state, replica.id)))
}

pub(super) fn writes_only_to_merge() -> Property<Callbacks> {
    let about =
        "A host writes exactly when its letter is missing, once, and adds that letter alone";
    Property::every_step("writes-only-to-merge", about, hosts_merge)
        .step_concerns(takes_step)
        .compares(&["group", "last report"])
        .requirements(&["CBK-14"])
        .witness("a host is told of a value that has its letter", a_host_hears_its_echo)
}

fn hosts_merge(model: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    let writes_nothing = after.fields == before.fields;
    match action {
        Action::PeerWrites(_) | Action::PeerRepeats(_) | Action::PeerClears(_) => true,
        Action::Run(id) => {
            let starts_write = step_of(id, before, action, after).starts_write();
            writes_nothing && starts_write == must_write(model, before, id)
        }
        Action::Write(id) => write_adds_the_letter(model, before, id, after),
        // A sync does not end before it has tried its write.
        Action::EndSync(id) => writes_nothing && guard(&before[id]).is_none(),
        _ => writes_nothing,
    }
}

/// A write is one message that adds the letter. There is none if the letter is there, and need be
/// none if the guard fails and the host will be told of the newer value.
fn write_adds_the_letter(model: &Callbacks, before: &State, id: ReplicaId, after: &State) -> bool {
    let old = field(before, id);
    let unread = before[id].inbox.len();
    if after.fields == before.fields {
        let is_superseded = model.bounds.host == Host::Merge && guard(&before[id]) != Some(old);
        return after[id].inbox.len() == unread && (is_superseded || has_letter(old, id));
    }
    let mut expected = before.fields;
    expected[usize::from(id.group)] = merged(old, id);
    after.fields == expected && after[id].inbox.len() == unread + 1
}

fn a_host_hears_its_echo(model: &Callbacks, state: &State) -> bool {
    let mut starting = state.replicas.iter().filter(|replica| is_at(replica, Stage::Starting));
    starting.any(|replica| {
        known_value(model, state, replica.id).is_some_and(|value| has_letter(value, replica.id))
    })
}

fn step_of<'a>(id: ReplicaId, before: &'a State, action: Action, after: &'a State) -> Step<'a> {
    Step { before: &before[id], action, after: &after[id] }
}

/// What the group of `id` holds at the end of its log.
fn field(state: &State, id: ReplicaId) -> Value {
    state.fields[usize::from(id.group)]
}

/// The guard of the write that a sync has yet to try.
fn guard(replica: &Replica) -> Option<Value> {
    replica.sync?.write
}

/// The union of `value` with the letter of `id`.
fn merged(mut value: Value, id: ReplicaId) -> Value {
    value.0.insert(id.letter());
    value
}
