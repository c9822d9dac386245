//! The claims of spec/callbacks.md.
//!
//! Each claim is followed by the predicate that states it, and then by its witness: a situation
//! that a search must reach, or the claim might hold only because nothing put it to the test.
//!
//! Three claims are about every report or every write, and not about a state. The test of each is
//! here. It is applied as the report or the write happens, and the state remembers a failure.

use super::{Action, Callbacks, Caller, Host, Observer, Replica, Report, Stage, State, Value};
use crate::define::{Property, Protocol};

pub(super) fn all() -> Vec<Property<Callbacks>> {
    vec![
        no_deadlock(),
        every_change_reported(),
        only_real_changes(),
        reports_in_order(),
        no_lost_update(),
        sync_ends(),
        latest_value_reported(),
        comes_to_rest(),
    ]
}

/// What the claims about "in the end" assume.
const FAIRNESS: (&str, fn(&Action) -> bool) =
    ("members keep syncing, timers fire, and a callback that is not slow goes on", is_fair);

/// Progress must not depend on a fault, the peer, a stream, or a slow or abandoned callback.
fn is_fair(action: &Action) -> bool {
    let is_optional = matches!(
        action,
        Action::PeerWrites(_) | Action::Stream(_) | Action::Resume(_) | Action::RunLate(_)
    );
    !action.is_fault() && !is_optional
}

fn no_deadlock() -> Property<Callbacks> {
    let about = "While a round or a callback is unfinished and none is slow, one of them can move";
    Property::always("no-deadlock", about, something_can_move)
        .requirements(&["CBK-3", "CBK-7"])
        .witness("one group's callback waits for the reports of another", a_callback_waits)
}

fn something_can_move(model: &Callbacks, state: &State) -> bool {
    if all_are_idle(model, state) || a_callback_is_slow(model, state) {
        return true;
    }
    let mut actions = Vec::new();
    model.actions(state, &mut actions);
    actions.iter().any(is_fair)
}

fn a_callback_waits(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| matches!(replica.waiter, Some(Caller::Callback(_))))
}

fn every_change_reported() -> Property<Callbacks> {
    let about = "Once a member is idle, it has reported every change that no timeout, crash or \
                 failed read excuses";
    Property::always("every-change-reported", about, idle_replicas_owe_nothing)
        .requirements(&["CBK-1", "CBK-11", "CBK-12"])
        .witness("two changes are waiting", two_changes_wait)
}

/// A change is owed from its commit, if the field could be read, until it is reported. A crash
/// excuses all that are owed, and a timeout those that a round has handed over.
fn idle_replicas_owe_nothing(_: &Callbacks, state: &State) -> bool {
    let mut idle = state.replicas.iter().filter(|replica| is_idle(replica));
    idle.all(|replica| replica.observer.owed.is_empty())
}

fn two_changes_wait(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| replica.reporter.waiting.len() > 1)
}

fn only_real_changes() -> Property<Callbacks> {
    let about = "A report is a committed change that was not reported before, or the present value";
    Property::always("only-real-changes", about, every_report_was_real)
        .requirements(&["CBK-2", "CBK-8"])
        .witness("a report runs after every fault was spent", a_report_runs_despite_faults)
}

fn every_report_was_real(_: &Callbacks, state: &State) -> bool {
    !state.replicas.iter().any(|replica| replica.observer.violations.unreal_report)
}

/// A report is real if it is a change that the host is still owed, or a catch-up that gives what
/// the field holds.
pub(super) fn is_real(report: Report, observer: &Observer, present: Value) -> bool {
    match report.old {
        Some(_) => observer.owed.contains(&report),
        None => report.new == present,
    }
}

fn a_report_runs_despite_faults(model: &Callbacks, state: &State) -> bool {
    state.faults == model.bounds.faults
        && state.replicas.iter().any(|replica| replica.callback.is_some())
}

fn reports_in_order() -> Property<Callbacks> {
    let about = "Changes are reported in the order of their messages";
    Property::always("reports-in-order", about, every_report_was_in_order)
        .requirements(&["CBK-5"])
        .witness(
            "a callback's own sync has recorded a change while another waits",
            a_nested_batch_could_overtake,
        )
}

fn every_report_was_in_order(_: &Callbacks, state: &State) -> bool {
    !state.replicas.iter().any(|replica| replica.observer.violations.late_report)
}

/// A report is in order unless a later change was reported before it.
pub(super) fn is_in_order(report: Report, observer: &Observer) -> bool {
    observer.place_of(report).is_none_or(|place| place >= observer.passed)
}

fn a_nested_batch_could_overtake(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| {
        is_writing(replica)
            && !replica.reporter.waiting.is_empty()
            && !replica.reporter.recorded.is_empty()
    })
}

fn no_lost_update() -> Property<Callbacks> {
    let about = "No write of a host takes away what another has added";
    Property::always("no-lost-update", about, no_write_lost_an_update)
        .requirements(&["CBK-14", "GRD-4"])
        .witness(
            "an abandoned callback holds a value that is out of date",
            an_abandoned_callback_is_out_of_date,
        )
}

fn no_write_lost_an_update(_: &Callbacks, state: &State) -> bool {
    !state.lost_update
}

/// Writers only mean to add letters, so a write that drops one has lost an update.
pub(super) fn loses_update(replaced: Value, written: Value) -> bool {
    !replaced.0.is_subset(written.0)
}

fn an_abandoned_callback_is_out_of_date(_: &Callbacks, state: &State) -> bool {
    let mut replicas = state.replicas.iter();
    replicas.any(|replica| replica.abandoned.iter().any(|&reported| reported != replica.value))
}

fn sync_ends() -> Property<Callbacks> {
    let about = "Every round returns, also behind a callback that never does";
    Property::eventually("sync-ends", about, all_are_idle, FAIRNESS)
        .requirements(&["CBK-6"])
        .witness("a callback is slow", a_callback_is_slow)
}

fn all_are_idle(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().all(is_idle)
}

fn a_callback_is_slow(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| replica.callback == Some(Stage::Slow))
}

fn latest_value_reported() -> Property<Callbacks> {
    let about = "In the end each host has had the present value, also after a timeout or a crash";
    Property::eventually("latest-value-reported", about, all_hosts_are_up_to_date, FAIRNESS)
        .requirements(&["CBK-13"])
        .witness("a member is idle, and its host lacks the present value", a_host_is_left_behind)
}

fn all_hosts_are_up_to_date(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().all(|replica| is_settled(replica) && host_has_present_value(replica))
}

fn a_host_is_left_behind(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| is_settled(replica) && !host_has_present_value(replica))
}

fn comes_to_rest() -> Property<Callbacks> {
    let about = "Hosts that merge stop writing, on one value that holds what each of them wants";
    Property::eventually("comes-to-rest", about, all_have_merged, FAIRNESS)
        .requirements(&["CBK-13", "CBK-14"])
        .witness("two hosts are writing at once", two_hosts_are_writing)
}

/// Everyone has settled, and the field holds the letter of each host that merges. A field that is
/// still absent has caused no report, so no host has had its turn.
fn all_have_merged(model: &Callbacks, state: &State) -> bool {
    state.replicas.iter().all(|replica| {
        let host_had_its_turn =
            model.bounds.host == Host::Merge && replica.value != Value::absent();
        is_settled(replica) && (!host_had_its_turn || replica.value.has(replica.id.letter()))
    })
}

fn two_hosts_are_writing(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().filter(|replica| is_writing(replica)).count() > 1
}

/// No round and no callback is under way.
fn is_idle(replica: &Replica) -> bool {
    replica.sync.is_none() && replica.stream.is_none() && replica.callback.is_none()
}

/// Idle, and at the end of its group's log.
fn is_settled(replica: &Replica) -> bool {
    replica.joined && is_idle(replica) && replica.inbox.is_empty()
}

fn is_writing(replica: &Replica) -> bool {
    replica.callback == Some(Stage::Writing)
}

/// The last report gave what the field holds now, and was not cut short.
fn host_has_present_value(replica: &Replica) -> bool {
    replica.observer.latest == Some(replica.value)
}
