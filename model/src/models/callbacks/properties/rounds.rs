//! When a round holds its lock, and when it returns.

use super::reports::{has_nested_batch, reported};
use super::takes_step;
use crate::define::Property;
use crate::models::callbacks::observer::{Ending, Step};
use crate::models::callbacks::{Action, Callbacks, Caller, Replica, Stage, State};

pub(super) fn no_lock_held() -> Property<Callbacks> {
    let about = "A round has its lock to itself until it ends, and has freed it before its changes \
                 are reported";
    Property::every_step("no-lock-held", about, reports_follow_the_lock)
        .step_concerns(takes_step)
        .compares(&["locked by", "callback"])
        .requirements(&["CBK-3"])
        .witness("a report runs while a round has recorded a change", a_change_awaits_its_round)
}

fn reports_follow_the_lock(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    Step::of_each(before, action, after).all(|step| {
        locks_are_held_to_the_end(step) && reported(step).all(|change| change.is_handed_over)
    })
}

/// A sync holds the mutex throughout. A message needs the commit lock, which a stream holds until
/// it ends.
fn locks_are_held_to_the_end(step: Step) -> bool {
    let Step { before, action, after } = step;
    let own = before.id;
    let keeps_mutex = before.sync.is_none() || after.sync == before.sync;
    let keeps_commit_lock = after.stream == before.stream;
    match action {
        Action::Crash(member) if member == own.member => {
            after.sync.is_none() && after.stream.is_none()
        }
        Action::Join(id) | Action::Sync(id) if id == own => {
            before.sync.is_none() && after.sync.is_some() && keeps_commit_lock
        }
        Action::Process(id, _) if id == own => {
            before.sync.is_some() && before.stream.is_none() && keeps_mutex && keeps_commit_lock
        }
        Action::Write(id) if id == own => after.sync.is_some() && keeps_commit_lock,
        Action::EndSync(id) if id == own => after.sync.is_none() && keeps_commit_lock,
        Action::Stream(id) if id == own => {
            before.stream.is_none() && after.stream.is_some() && keeps_mutex
        }
        Action::EndStream(id) if id == own => after.stream.is_none() && keeps_mutex,
        _ => keeps_mutex && keeps_commit_lock,
    }
}

fn a_change_awaits_its_round(_: &Callbacks, state: &State) -> bool {
    let mut running = state.replicas.iter().filter(|replica| !replica.callbacks.is_empty());
    running.any(|replica| replica.observer.owed().any(|change| !change.is_handed_over))
}

pub(super) fn round_awaits_batch() -> Property<Callbacks> {
    let about = "A round that ends while no report is running returns only after its batch";
    Property::every_step("round-awaits-batch", about, no_round_returns_early)
        .step_concerns(takes_step)
        .compares(&["callback", "unreported"])
        .requirements(&["CBK-7"])
        .witness("a round waits, and more of its batch is to come", a_round_waits_for_more)
}

fn no_round_returns_early(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    Step::of_each(before, action, after)
        .all(|step| waits_for_its_batch(step) && writers_still_wait(after, step.after))
}

/// The round's own batch comes first, so it may return at the end of any batch.
fn waits_for_its_batch(step: Step) -> bool {
    let Step { before, after, .. } = step;
    if step.ends_round() && before.callbacks.is_empty() {
        return reported(step).next().is_none() || !after.waiters.is_empty();
    }
    if after.waiters.len() >= before.waiters.len() {
        return true;
    }
    match step.ending() {
        Some(Ending::Return) => step.started().is_empty() || before.observer.rest_of_batch() == 0,
        Some(Ending::Timeout | Ending::Crash) => true,
        None => false,
    }
}

/// A callback does not go on before the round of its write has returned.
fn writers_still_wait(state: &State, replica: &Replica) -> bool {
    let caller = Caller::Callback(replica.id);
    let mut rounds = 0;
    for other in &state.replicas {
        rounds += other.waiters.iter().filter(|&&waiter| waiter == caller).count();
        rounds += other.sync.iter().filter(|sync| sync.caller == caller && !sync.ended).count();
    }
    rounds <= replica.callbacks.iter().filter(|callback| callback.stage == Stage::Writing).count()
}

fn a_round_waits_for_more(_: &Callbacks, state: &State) -> bool {
    let mut replicas = state.replicas.iter();
    replicas.any(|replica| !replica.waiters.is_empty() && replica.observer.rest_of_batch() > 0)
}

pub(super) fn round_returns_at_once() -> Property<Callbacks> {
    let about = "A round returns at once if it ends during a report, or when no report is left";
    Property::every_step("round-returns-at-once", about, no_round_lingers)
        .step_concerns(takes_step)
        .compares(&["callback", "unreported"])
        .requirements(&["CBK-6", "CBK-7"])
        .witness("a callback's own sync has recorded a change", a_nested_round_has_a_batch)
}

fn no_round_lingers(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    Step::of_each(before, action, after).all(|step| {
        if step.after.callbacks.is_empty() {
            return step.after.waiters.is_empty();
        }
        let may_start_waiting = step.ends_round() && step.before.callbacks.is_empty();
        may_start_waiting || step.after.waiters.len() <= step.before.waiters.len()
    })
}

fn a_nested_round_has_a_batch(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(has_nested_batch)
}
