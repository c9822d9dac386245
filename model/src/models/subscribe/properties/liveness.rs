//! What must come in the end. Only an ending that has a cause releases the node from it.

use super::{is_reading, owes_a_live_topic};
use crate::define::Property;
use crate::models::subscribe::{Action, Seam, State};

const STORE_ANSWERS: (&str, fn(&Action) -> bool) =
    ("the store answers every read", |action| matches!(action, Action::Answer(_)));

pub(super) fn other_topics_flow() -> Property<Seam> {
    Property::<Seam>::eventually(
        "other-topics-flow",
        "A live topic gets its envelopes even if no wave ever moves",
        |_, state| has_ended_for_a_cause(state) || !owes_a_live_topic(state),
        ("the feed and the stream's queue keep moving; reads need not be answered", |action| {
            matches!(action, Action::Dispatch(_) | Action::Deliver)
        }),
    )
    .compares(&["held", "topic", "still owed"])
    .requirements(&["SUB-17"])
    .witness("a live topic is owed an envelope while a wave is open", |_, state| {
        !state.session.waves.is_empty() && owes_a_live_topic(state)
    })
}

pub(super) fn every_wave_ends() -> Property<Seam> {
    Property::<Seam>::eventually(
        "every-wave-ends",
        "Every wave is acknowledged, unless the stream fails for a cause",
        |_, state| is_excused(state) || state.observer.open.is_empty(),
        STORE_ANSWERS,
    )
    .compares(&["waves", "unacknowledged Mutates"])
    .requirements(&["SUB-18"])
    .witness("two waves are open", |_, state| state.session.waves.len() > 1)
}

pub(super) fn every_envelope_arrives() -> Property<Seam> {
    Property::<Seam>::eventually(
        "every-envelope-arrives",
        "While a topic is registered, it gets every envelope that is published above its cursor",
        |_, state| is_excused(state) || !owes_any_topic(state),
        ("writes commit, the store answers, and the feed and the queue keep moving", |action| {
            use Action::*;
            matches!(action, Commit(_) | Replicate(_) | Answer(_) | Dispatch(_) | Deliver)
        }),
    )
    .compares(&["position", "queue", "held", "still owed"])
    .requirements(&["SUB-9"])
    .witness("a registered topic is owed an envelope", |_, state| owes_any_topic(state))
}

/// An envelope that has an id, visible or not, is above the floor of its topic.
fn owes_any_topic(state: &State) -> bool {
    let mut published = state.stored.iter().chain(&state.uncommitted);
    published.any(|&envelope| state.observer.awaiting(envelope).is_some())
}

pub(super) fn half_close_ends() -> Property<Seam> {
    Property::<Seam>::eventually(
        "half-close-ends",
        "A half-closed stream finishes its waves and ends with OK, unless it fails for a cause",
        |_, state| is_excused(state) || !state.observer.half_closed,
        STORE_ANSWERS,
    )
    .compares(&["status", "waves"])
    .requirements(&["SUB-21"])
    .witness("the client has half-closed while a wave is open", |_, state| {
        state.observer.half_closed && !state.observer.open.is_empty()
    })
}

/// The cause of an OK is a half-close with every Mutate acknowledged.
fn has_ended_for_a_cause(state: &State) -> bool {
    state.session.ended.is_some() && !state.violations.ends_without_cause
}

/// The stream has ended for a cause, or is retrying a failed read (SUB-27). The next answer ends
/// the second excuse, so it covers only a store that fails again and again.
fn is_excused(state: &State) -> bool {
    has_ended_for_a_cause(state)
        || state.observer.open.iter().any(|lane| lane.read_failed && is_reading(state, lane.tag))
}
