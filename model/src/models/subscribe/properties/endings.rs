//! When a stream may end, when it must, and with which status.

use super::is_reading;
use crate::define::Property;
use crate::models::subscribe::observer::{Observer, Watermark};
use crate::models::subscribe::{Action, Ending, Move, Mutate, Seam, Sequence, State, Topic};

pub(super) fn ends_for_a_cause() -> Property<Seam> {
    let about = "A stream ends only for a cause that the spec names, and with that cause's status";
    Property::<Seam>::always("ends-for-a-cause", about, |_, state| {
        !state.violations.ends_without_cause
    })
    .compares(&["status"])
    .requirements(&["SUB-26", "SUB-20", "SUB-21", "SUB-27", "SUB-28"])
    .witness("the stream has ended", |_, state| state.session.ended.is_some())
}

/// This step ends the stream, with a status for which it has no cause.
pub(super) fn lacks_cause(model: &Seam, before: &State, action: Action, after: &State) -> bool {
    let (None, Some(ending)) = (before.session.ended, after.session.ended) else { return false };
    let client = &after.observer;
    let has_cause = match (ending, action) {
        (Ending::Ok, _) => client.half_closed && client.open.is_empty(),
        (Ending::Unavailable, _) => client.open.iter().any(|lane| lane.read_failed),
        (Ending::Aborted, Action::Dispatch(sequence)) => {
            topic_without_room(model, before, sequence).is_some_and(|topic| client.follows(topic))
        }
        (Ending::InvalidArgument, _) => mutate_of(model, before, action).is_some_and(|mutate| {
            must_refuse(&before.observer, &mutate) || may_refuse(&before.observer, &mutate)
        }),
        (Ending::Aborted, _) => false,
    };
    !has_cause
}

pub(super) fn ends_when_it_must() -> Property<Seam> {
    let about = "A history overlap or a dropped envelope ends the stream, at once and for good";
    Property::<Seam>::every_step("ends-when-it-must", about, |model, before, action, after| {
        if before.session.ended.is_some() {
            return after.session == before.session;
        }
        if let Some(mutate) = mutate_of(model, before, action)
            && must_refuse(&before.observer, &mutate)
        {
            return is_refused(&mutate, before, after);
        }
        !drops_an_envelope(model, before, action, after)
            || after.session.ended == Some(Ending::Aborted)
    })
    .compares(&["status", "queue"])
    .requirements(&["SUB-20", "SUB-26", "SUB-28"])
    .witness("a Mutate was refused, or the live queue has overflowed", |_, state| {
        matches!(state.session.ended, Some(Ending::InvalidArgument | Ending::Aborted))
    })
}

/// The Mutate that the client sends in `action`, if it sends one.
fn mutate_of(model: &Seam, before: &State, action: Action) -> Option<Mutate> {
    match action {
        Action::Request(Move::Close, _) => None,
        Action::Request(request, topic) => Some(model.mutate(before, request, topic)),
        _ => None,
    }
}

fn added_topics(mutate: &Mutate) -> impl Iterator<Item = Topic> {
    Topic::all().filter(|topic| mutate.adds[topic.index()].is_some())
}

/// It adds a registered topic without removing it, and one of the two adds is `history_only`.
fn must_refuse(client: &Observer, mutate: &Mutate) -> bool {
    let not_removed = added_topics(mutate).filter(|&topic| !mutate.removes.contains(topic));
    let mut registered = not_removed.filter_map(|topic| client.topic(topic));
    registered.any(|topic| topic.history_only || mutate.history_only)
}

/// It adds a topic whose `history_only` wave has not ended. After a remove, the spec leaves open
/// whether that is accepted.
fn may_refuse(client: &Observer, mutate: &Mutate) -> bool {
    added_topics(mutate).any(|topic| {
        client.lingers(topic) || client.topic(topic).is_some_and(|topic| topic.history_only)
    })
}

/// A refused Mutate ends the stream, starts no wave, and has no Mutate acknowledged.
fn is_refused(mutate: &Mutate, before: &State, after: &State) -> bool {
    after.session.ended == Some(Ending::InvalidArgument)
        && !is_reading(after, mutate.id)
        && after.observer.open.len() > before.observer.open.len()
}

/// The feed passes an envelope of a watched topic, and the full queue does not take it.
fn drops_an_envelope(model: &Seam, before: &State, action: Action, after: &State) -> bool {
    let Action::Dispatch(sequence) = action else { return false };
    topic_without_room(model, before, sequence).is_some_and(|topic| before.session.watches(topic))
        && after.dispatched != before.dispatched
        && after.queue.len() <= before.queue.len()
}

/// The topic of the feed's next envelope in `sequence`, if the live queue is full.
fn topic_without_room(model: &Seam, state: &State, sequence: Sequence) -> Option<Topic> {
    if state.queue.len() < model.bounds.queue.into() {
        return None;
    }
    let passed = Watermark(state.dispatched);
    let ahead =
        state.stored.iter().filter(|&&row| row.sequence == sequence && !passed.includes(row));
    ahead.min().map(|next| next.topic)
}

pub(super) fn failed_read() -> Property<Seam> {
    let about = "A failed read never gets a wave acknowledged, unless the wave has no topic left";
    Property::<Seam>::every_step("failed-read", about, |_, before, action, after| {
        let Action::Fail(wave) = action else { return true };
        after.observer.wave(wave).is_some() || !before.observer.has_topics(wave)
    })
    .compares(&["status", "unacknowledged Mutates"])
    .requirements(&["SUB-27"])
    .witness("a read has failed", |_, state| {
        state.observer.open.iter().any(|lane| lane.read_failed)
    })
}
