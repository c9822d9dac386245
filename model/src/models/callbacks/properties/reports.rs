//! What is reported, in which order, and what a timeout does.

use super::{is_at, is_idle, replicas_of, takes_step};
use crate::define::Property;
use crate::models::callbacks::observer::{Change, Duty, Ending, Observer, Step};
use crate::models::callbacks::{Action, Callbacks, Replica, Stage, State};

pub(super) fn every_change_reported() -> Property<Callbacks> {
    let about = "Once a member is idle, it has reported every change that no timeout, crash or \
                 failed read excuses";
    Property::always("every-change-reported", about, idle_replicas_owe_nothing)
        .concerns(|_, state, member| replicas_of(state, member).any(is_idle_and_owes))
        .compares(&["callback", "unreported"])
        .requirements(&["CBK-1", "CBK-11", "CBK-12"])
        .witness("two changes are waiting", two_changes_wait)
}

/// A change is owed from its commit, if the field could be read, until it is reported. A crash
/// excuses all that are owed, and a timeout those that a round has handed over.
fn idle_replicas_owe_nothing(_: &Callbacks, state: &State) -> bool {
    !state.replicas.iter().any(is_idle_and_owes)
}

fn is_idle_and_owes(replica: &Replica) -> bool {
    is_idle(replica) && replica.observer.owed().next().is_some()
}

fn two_changes_wait(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| waiting(replica) > 1)
}

pub(super) fn only_real_changes() -> Property<Callbacks> {
    let about = "A report is a committed change that was not reported before, or the present value";
    Property::every_step("only-real-changes", about, reports_are_real)
        .step_concerns(takes_step)
        .compares(&["field", "last report", "unreported"])
        .requirements(&["CBK-2", "CBK-8"])
        .witness("a report runs after every fault was spent", a_report_runs_despite_faults)
}

fn reports_are_real(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    Step::of_each(before, action, after).all(|step| {
        step.started().iter().all(|callback| match callback.report.old {
            Some(_) => Observer::ahead_of_reports(step).change_of(callback.report).is_some(),
            None => callback.report.new == step.after.value,
        })
    })
}

fn a_report_runs_despite_faults(model: &Callbacks, state: &State) -> bool {
    state.faults == model.bounds.faults
        && state.replicas.iter().any(|replica| !replica.callbacks.is_empty())
}

pub(super) fn reports_in_order() -> Property<Callbacks> {
    let about = "Changes are reported in the order of their messages";
    Property::every_step("reports-in-order", about, no_report_is_late)
        .step_concerns(takes_step)
        .compares(&["last report", "unreported"])
        .requirements(&["CBK-5"])
        .witness(
            "a callback's own sync has recorded a change while another waits",
            a_nested_batch_could_overtake,
        )
}

/// A change is late if the host has been told of a later one, or of the present value.
fn no_report_is_late(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    !Step::of_each(before, action, after).flat_map(reported).any(|change| change.is_passed)
}

fn a_nested_batch_could_overtake(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| has_nested_batch(replica) && waiting(replica) > 0)
}

pub(super) fn one_at_a_time() -> Property<Callbacks> {
    let about = "No report starts while another of its group is running";
    Property::every_step("one-at-a-time", about, reports_start_alone)
        .step_concerns(takes_step)
        .compares(&["callback"])
        .requirements(&["CBK-4"])
        .witness(
            "a callback's own sync has recorded a change, and a second report has room",
            a_nested_batch_could_overlap,
        )
}

/// A report starts neither beside a running one, nor in its place.
fn reports_start_alone(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    Step::of_each(before, action, after).all(|step| {
        let mut continued = step.continued().iter().zip(&step.after.callbacks);
        continued.all(|(before, after)| before.report == after.report)
            && (step.started().is_empty() || step.after.callbacks.len() == 1)
    })
}

fn a_nested_batch_could_overlap(model: &Callbacks, state: &State) -> bool {
    model.bounds.overlap && state.replicas.iter().any(has_nested_batch)
}

pub(super) fn timeout_is_exact() -> Property<Callbacks> {
    let about = "Only a slow callback is abandoned, and the rest of its batch is never reported";
    Property::every_step("timeout-is-exact", about, timeouts_are_exact)
        .step_concerns(takes_step)
        .compares(&["callback", "unreported"])
        .requirements(&["CBK-6"])
        .witness(
            "a callback is slow, and more of its batch waits",
            a_slow_callback_holds_up_a_batch,
        )
}

fn timeouts_are_exact(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    Step::of_each(before, action, after).all(|step| {
        abandons_only_the_slow(step) && reported(step).all(|change| change.duty != Duty::Dropped)
    })
}

/// Only the host makes a callback slow, and any other runs until it returns or its member crashes.
fn abandons_only_the_slow(step: Step) -> bool {
    let was_slow = is_at(step.before, Stage::Slow);
    if step.ending() == Some(Ending::Timeout) && !was_slow {
        return false;
    }
    let may_be_slow = was_slow || step.action == Action::Stall(step.before.id);
    step.after.callbacks.len() >= step.continued().len()
        && (may_be_slow || !is_at(step.after, Stage::Slow))
}

fn a_slow_callback_holds_up_a_batch(_: &Callbacks, state: &State) -> bool {
    let mut replicas = state.replicas.iter();
    replicas.any(|replica| is_at(replica, Stage::Slow) && replica.observer.rest_of_batch() > 0)
}

pub(super) fn catch_up_when_due() -> Property<Callbacks> {
    let about = "A round with nothing else to report catches up a host that may lack the present \
                 value, and no other host gets a catch-up";
    Property::every_step("catch-up-when-due", about, catch_ups_are_due)
        .step_concerns(takes_step)
        .compares(&["field", "last report"])
        .requirements(&["CBK-13"])
        .witness("a sync is under way, and the last report was cut short", a_catch_up_is_near)
}

fn catch_ups_are_due(_: &Callbacks, before: &State, action: Action, after: &State) -> bool {
    Step::of_each(before, action, after).all(|step| {
        if step.started().iter().any(|callback| callback.report.old.is_none()) {
            return host_is_behind(step);
        }
        let reports_nothing = step.ends_round() && step.after.callbacks.is_empty();
        !(reports_nothing && host_is_behind(step))
    })
}

/// The last report before this step was cut short, or did not give the present value.
fn host_is_behind(step: Step) -> bool {
    Observer::ahead_of_reports(step).latest != Some(step.after.value)
}

fn a_catch_up_is_near(_: &Callbacks, state: &State) -> bool {
    state.replicas.iter().any(|replica| replica.sync.is_some() && replica.observer.latest.is_none())
}

/// The real changes whose reports start in `step`.
pub(super) fn reported(step: Step) -> impl Iterator<Item = Change> {
    let started = step.started().iter();
    started.filter_map(move |callback| Observer::ahead_of_reports(step).change_of(callback.report))
}

/// How many changes are owed, and have been handed over.
fn waiting(replica: &Replica) -> usize {
    replica.observer.owed().filter(|change| change.is_handed_over).count()
}

/// A callback is writing, and a round that has not ended has recorded a change.
pub(super) fn has_nested_batch(replica: &Replica) -> bool {
    is_at(replica, Stage::Writing) && replica.observer.owed().any(|change| !change.is_handed_over)
}
