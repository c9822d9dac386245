//! That nothing waits for ever, and what holds in the end.

use super::{destination, has_letter, is_at, is_idle, must_write, replicas_of};
use crate::define::Property;
use crate::models::callbacks::{Action, Callbacks, Caller, Host, Replica, Stage, State};

/// What the claims about "in the end" assume.
const FAIRNESS: (&str, fn(&Action) -> bool) =
    ("members keep syncing, timers fire, and a callback that is not slow goes on", is_fair);

/// Progress must not depend on a fault, the peer, a stream, or a slow or abandoned callback.
fn is_fair(action: &Action) -> bool {
    matches!(
        action,
        Action::Join(_)
            | Action::Sync(_)
            | Action::Process(_, None)
            | Action::Write(_)
            | Action::EndSync(_)
            | Action::EndStream(_)
            | Action::Run(_)
            | Action::Expire(_)
    )
}

pub(super) fn no_deadlock() -> Property<Callbacks> {
    let about = "No callback or round waits for itself, or for something that is not running";
    Property::always("no-deadlock", about, every_wait_can_end)
        .concerns(|model, state, member| {
            replicas_of(state, member).any(|replica| !waits_can_end(model, state, replica))
        })
        .compares(&["locked by", "callback"])
        .requirements(&["CBK-3", "CBK-7"])
        .witness("one group's callback waits for the reports of another", a_callback_waits)
}

fn every_wait_can_end(model: &Callbacks, state: &State) -> bool {
    state.replicas.iter().all(|replica| waits_can_end(model, state, replica))
}

fn waits_can_end(model: &Callbacks, state: &State, replica: &Replica) -> bool {
    let awaits_reports = !replica.waiters.is_empty() || is_locked_until_reported(replica);
    (!awaits_reports && replica.callbacks.is_empty()) || reports_can_end(model, state, replica)
}

/// Follows who waits for whom, from the callback of `replica` to one that waits for no other. A
/// chain with more links than there are replicas is a circle.
fn reports_can_end<'a>(model: &Callbacks, state: &'a State, mut replica: &'a Replica) -> bool {
    for _ in &state.replicas {
        let Some(callback) = replica.callbacks.last() else { return false };
        let caller = Caller::Callback(replica.id);
        let written = destination(model, state, replica.id);
        let awaits_its_reports = match (callback.stage, written.sync) {
            // Its write is under way, and needs the commit lock.
            (Stage::Writing, Some(sync)) if sync.caller == caller && !sync.ended => {
                is_locked_until_reported(written)
            }
            // The round of its write has ended.
            (Stage::Writing, _) if written.waiters.contains(&caller) => true,
            // That round is gone, and will never return.
            (Stage::Writing, _) => return false,
            // It needs the mutex, which another sync holds.
            (Stage::Starting, Some(_)) => {
                must_write(model, state, replica.id) && is_locked_until_reported(written)
            }
            (Stage::Starting | Stage::Slow | Stage::Returning, _) => false,
        };
        if !awaits_its_reports {
            return true;
        }
        replica = written;
    }
    false
}

/// A round that has ended still holds a lock, so no sync can go on until the reports end.
fn is_locked_until_reported(replica: &Replica) -> bool {
    replica.sync.iter().chain(&replica.stream).any(|round| round.ended)
}

fn a_callback_waits(_: &Callbacks, state: &State) -> bool {
    let mut waiters = state.replicas.iter().flat_map(|replica| &replica.waiters);
    waiters.any(|waiter| matches!(waiter, Caller::Callback(_)))
}

pub(super) fn sync_ends() -> Property<Callbacks> {
    let about = "Every round returns, also behind a callback that never does";
    Property::eventually("sync-ends", about, all_are_idle, FAIRNESS)
        .concerns(|_, state, member| !replicas_of(state, member).all(is_idle))
        .compares(&["locked by", "callback"])
        .requirements(&["CBK-6"])
        .witness("a callback is slow", a_callback_is_slow)
}

fn all_are_idle(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().all(is_idle)
}

fn a_callback_is_slow(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| is_at(replica, Stage::Slow))
}

pub(super) fn latest_value_reported() -> Property<Callbacks> {
    let about = "In the end each host has had the present value, also after a timeout or a crash";
    Property::eventually("latest-value-reported", about, all_hosts_are_up_to_date, FAIRNESS)
        .concerns(|_, state, member| {
            replicas_of(state, member).any(|replica| !is_up_to_date(state, replica))
        })
        .compares(&["group", "field", "last report"])
        .requirements(&["CBK-13"])
        .witness("a member is idle, and its host lacks the present value", a_host_is_left_behind)
}

fn all_hosts_are_up_to_date(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().all(|replica| is_up_to_date(state, replica))
}

fn is_up_to_date(state: &State, replica: &Replica) -> bool {
    is_settled(state, replica) && host_has_present_value(replica)
}

fn a_host_is_left_behind(_: &Callbacks, state: &State) -> bool {
    let mut replicas = state.replicas.iter();
    replicas.any(|replica| is_settled(state, replica) && !host_has_present_value(replica))
}

/// The last report gave what the field holds now, and was not cut short.
fn host_has_present_value(replica: &Replica) -> bool {
    replica.observer.latest == Some(replica.value)
}

/// A field that never rests concerns everyone, although each may be idle now and then.
pub(super) fn comes_to_rest() -> Property<Callbacks> {
    let about = "Hosts that merge stop writing, on one value that holds what each of them wants";
    Property::eventually("comes-to-rest", about, all_have_merged, FAIRNESS)
        .compares(&["group", "field"])
        .requirements(&["CBK-13", "CBK-14"])
        .witness("two hosts are writing at once", two_hosts_are_writing)
}

/// Everyone has settled, and the field holds the letter of each host that merges. A field that is
/// absent may have caused no report, so that no host has had its turn.
fn all_have_merged(model: &Callbacks, state: &State) -> bool {
    state.replicas.iter().all(|replica| {
        let host_had_its_turn = model.bounds.host == Host::Merge && !replica.value.0.is_empty();
        is_settled(state, replica) && (!host_had_its_turn || has_letter(replica.value, replica.id))
    })
}

fn two_hosts_are_writing(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().filter(|replica| is_at(replica, Stage::Writing)).count() > 1
}

/// Idle, and at the end of its group's log.
fn is_settled(state: &State, replica: &Replica) -> bool {
    replica.joined
        && is_idle(replica)
        && replica.inbox.is_empty()
        && replica.value == state.fields[usize::from(replica.id.group)]
}
