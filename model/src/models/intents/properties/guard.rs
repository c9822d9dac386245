//! What a guard promises.

use super::{Moved, all_intents, intents_in, moved};
use crate::define::Property;
use crate::models::intents::{Action, Change, Intents, State, Status};

pub(super) fn no_lost_update() -> Property<Intents> {
    let about = "A guarded write replaces the value that its caller expected, and no write comes back \
                 to replace a second one";
    Property::always("no-lost-update", about, writes_replace_what_was_meant)
        .requirements(&["GRD-4"])
        .witness("a guarded write lost its epoch and was superseded", a_built_write_was_superseded)
}

/// A write without a guard may replace any value (GRD-9). But if it is applied again, it undoes the
/// writes that came after it, whose callers saw it and meant to replace it.
fn writes_replace_what_was_meant(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    all_intents(state).all(|intent| {
        let effect = history.effect(intent.operation.intent);
        let (Change::Write(written), Some(replaced)) = (intent.operation.change, effect.replaced)
        else {
            return true;
        };
        match intent.operation.replaces {
            Some(expected) => replaced == expected,
            None => effect.times == 1 || replaced == written,
        }
    })
}

fn a_built_write_was_superseded(_: &Intents, state: &State) -> bool {
    intents_in(state, Status::Superseded).any(|intent| intent.builds > 0)
}

pub(super) fn superseded_means_mismatch() -> Property<Intents> {
    let about = "A Superseded write did not land, and reports the other value that its member read";
    Property::every_step("superseded-means-mismatch", about, superseded_writes_saw_another_value)
        .requirements(&["GRD-8", "GRD-9", "GRD-10", "GRD-13", "GRD-15"])
        .witness(
            "a write is Superseded, yet the field holds the expected value again",
            a_superseded_write_would_now_pass,
        )
}

fn superseded_writes_saw_another_value(
    model: &Intents,
    before: &State,
    _: Action,
    after: &State,
) -> bool {
    let mut superseded = moved(before, after).filter(|moved| moved.is.status == Status::Superseded);
    let have_cause = superseded.all(|Moved { member, is, .. }| {
        is.found == Some(member.value)
            && is.operation.replaces.is_some_and(|expected| expected != member.value)
    });
    have_cause
        && intents_in(after, Status::Superseded)
            .all(|intent| !model.history(after).took_effect(intent.operation.intent))
}

fn a_superseded_write_would_now_pass(_: &Intents, state: &State) -> bool {
    state.members.iter().any(|member| {
        member.intents.iter().any(|intent| {
            intent.status == Status::Superseded && intent.operation.replaces == Some(member.value)
        })
    })
}

/// A guard compares values and not versions. This is allowed, and a caller should know of it.
pub(super) fn aba() -> Property<Intents> {
    let about =
        "A guard passes although the field changed and changed back since its caller read it";
    Property::possible("aba", about).requirements(&["GRD-10"]).witness(
        "another write took effect between a guarded write's builds",
        a_guard_missed_a_change,
    )
}

/// A guarded write replaced the value that it expected, although a commit wrote another value
/// between the write's first stored attempt and the one that took effect.
fn a_guard_missed_a_change(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    all_intents(state).any(|intent| {
        let Some(expected) = intent.guard else { return false };
        let first =
            state.log.envelopes().find(|envelope| envelope.intent == intent.operation.intent);
        let Some(first) = first else { return false };

        let effect = history.effect(intent.operation.intent);
        let commits_since = history.commits.iter().skip(first.epoch.into());
        let changed_in_between = commits_since
            .take_while(|&at| Some(at) < effect.first)
            .any(|at| matches!(state.log[at].change, Change::Write(value) if value != expected));
        effect.replaced == Some(expected) && changed_in_between
    })
}
