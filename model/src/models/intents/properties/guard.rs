//! What a guard promises.

use super::{Moved, all_intents, intents_in, moved};
use crate::define::Property;
use crate::models::intents::history::History;
use crate::models::intents::{Action, Change, Intent, Intents, MemberId, State, Status, Value};

pub(super) fn no_lost_update() -> Property<Intents> {
    let about = "A guarded write replaces the value that its caller expected, and no write comes back \
                 to replace a second one";
    Property::always("no-lost-update", about, writes_replace_what_was_meant)
        .order_free()
        .concerns(overwrites_or_is_overwritten)
        .compares(&["effects"])
        .requirements(&["GRD-4"])
        .witness("a guarded write lost its epoch and was superseded", a_built_write_was_superseded)
}

fn writes_replace_what_was_meant(model: &Intents, state: &State) -> bool {
    let history = model.history(state);
    all_intents(state).all(|intent| value_lost_to(intent, &history).is_none())
}

/// The value that this write replaced and should not have, if any.
///
/// A write without a guard may replace any value (GRD-9). But if it is applied again, it undoes the
/// writes that came after it, whose callers saw it and meant to replace it.
fn value_lost_to(intent: &Intent, history: &History) -> Option<Value> {
    let Change::Write(written) = intent.operation.change else { return None };
    let effect = history.effect(intent.operation.intent);
    effect.replaced.filter(|&replaced| match intent.operation.replaces {
        Some(expected) => replaced != expected,
        None => effect.times > 1 && replaced != written,
    })
}

/// A lost update wrongs two callers: one replaced what it did not mean to, and the other lost its write.
fn overwrites_or_is_overwritten(model: &Intents, state: &State, member: MemberId) -> bool {
    let history = model.history(state);
    let lost: Vec<_> = all_intents(state)
        .filter_map(|intent| value_lost_to(intent, &history))
        .map(Change::Write)
        .collect();
    state.members[member.index()].intents.iter().any(|own| {
        let is_overwritten =
            history.took_effect(own.operation.intent) && lost.contains(&own.operation.change);
        is_overwritten || value_lost_to(own, &history).is_some()
    })
}

fn a_built_write_was_superseded(_: &Intents, state: &State) -> bool {
    intents_in(state, Status::Superseded).any(|intent| intent.builds > 0)
}

pub(super) fn superseded_means_mismatch() -> Property<Intents> {
    let about = "A Superseded write did not land, and reports the other value that its member read";
    Property::every_step("superseded-means-mismatch", about, superseded_writes_saw_another_value)
        .order_free()
        .step_concerns(is_wrongly_superseded)
        .compares(&["effects", "value", "intent"])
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
    !moved(before, after).any(|moved| is_superseded_without_cause(&moved))
        && !all_intents(after).any(|intent| landed_though_superseded(intent, model, after))
}

fn is_wrongly_superseded(
    model: &Intents,
    before: &State,
    _: Action,
    after: &State,
    member: MemberId,
) -> bool {
    let own = &after.members[member.index()].intents;
    moved(before, after)
        .any(|moved| moved.member.id == member && is_superseded_without_cause(&moved))
        || own.iter().any(|intent| landed_though_superseded(intent, model, after))
}

fn is_superseded_without_cause(Moved { member, is, .. }: &Moved) -> bool {
    let has_cause = is.found == Some(member.value)
        && is.operation.replaces.is_some_and(|expected| expected != member.value);
    is.status == Status::Superseded && !has_cause
}

fn landed_though_superseded(intent: &Intent, model: &Intents, state: &State) -> bool {
    intent.status == Status::Superseded && model.history(state).took_effect(intent.operation.intent)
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
    Property::possible("aba", about)
        .compares(&["log", "effects"])
        .requirements(&["GRD-10"])
        .witness(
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
