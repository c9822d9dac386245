//! What the client is sent.

use super::FAIRNESS;
use crate::define::Property;
use crate::models::backend::client::Interest;
use crate::models::backend::{Backend, Fate, Id, State, Topic};

fn interests(state: &State) -> impl Iterator<Item = (Topic, &Interest)> + Clone {
    Topic::ALL.into_iter().filter_map(|topic| Some((topic, state.client.topics[topic].as_ref()?)))
}

/// The ids of the envelopes that the client is owed on `topic`, and has not been sent. One that was pruned
/// is owed until the client is told so.
fn missing(state: &State, topic: Topic, interest: &Interest) -> impl Iterator<Item = Id> {
    let unsent = (0..).zip(&state.store.rows).filter(|(slot, _)| !interest.received.contains(slot));
    let rows =
        unsent.map(|(_, row)| row).filter(|row| matches!(row.fate, Fate::Committed | Fate::Pruned));
    rows.filter(move |row| row.topic == topic && row.id > interest.owed_above).map(|row| row.id)
}

pub(super) fn no_gap() -> Property<Backend> {
    let about = "The client's cursor never passes an envelope that it has not been sent";
    Property::always("no-gap", about, nothing_is_skipped)
        .compares(&["rows", "received on"])
        .requirements(&["BKD-24"])
        .witness(
            "the client has had two envelopes of a topic, with another id between them",
            |_, state| {
                interests(state).any(|(_, interest)| {
                    interest.received.windows(2).any(|two| two[0] + 1 < two[1])
                })
            },
        )
}

fn nothing_is_skipped(_: &Backend, state: &State) -> bool {
    interests(state).all(|(topic, interest)| {
        interest.received.is_empty()
            || missing(state, topic, interest).all(|id| id > interest.cursor)
    })
}

pub(super) fn exactly_once() -> Property<Backend> {
    let about =
        "Each topic's envelopes come once, in order, and above the cursor that the client gave";
    Property::<Backend>::every_step("exactly-once", about, |_, before, _, after| {
        interests(after).all(|(topic, is)| {
            let Some(was) = before.client.topics[topic] else { return is.received.is_empty() };
            let new = is.received.iter().skip(was.received.len());
            let ids = new.map(|&slot| after.store.rows[usize::from(slot)].id);
            [was.cursor].into_iter().chain(ids).is_sorted_by(|earlier, later| earlier < later)
        })
    })
    .compares(&["received on"])
    .requirements(&["BKD-24"])
    .witness(
        "the tailer has yet to dispatch an envelope that the client has had",
        |_, state| {
            let mut found = state.tailer.found.iter();
            found.any(|entry| {
                state.client.topics[entry.topic].is_some_and(|it| it.cursor >= entry.id)
            })
        },
    )
}

/// With this, a client can tell an old registration's frames from a new one's by Applied alone.
pub(super) fn fenced_by_applied() -> Property<Backend> {
    let about = "A registration's envelopes come after its Applied, and before that of its removal";
    Property::<Backend>::always("fenced-by-applied", about, |_, state| !state.client.has_had_stray)
        .compares(&["had a stray"])
        .requirements(&["BKD-22", "BKD-23"])
        .witness("a topic is removed while its page is being read", |_, state| {
            let fetch = state.session.and_then(|session| session.fetch());
            fetch.is_some_and(|fetch| state.client.topics[fetch.topic].is_none())
        })
}

pub(super) fn fair_catch_up() -> Property<Backend> {
    let about = "No topic gets two frames of history while another waits for one";
    Property::<Backend>::always("fair-catch-up", about, |_, state| !state.client.has_starved)
        .compares(&["received on"])
        .requirements(&["BKD-31"])
        .witness("two topics wait, and one of them has had a frame", |_, state| {
            let mut waiting = interests(state).filter(|(_, interest)| interest.is_waiting());
            waiting.clone().count() > 1
                && waiting.any(|(_, interest)| !interest.received.is_empty())
        })
}

pub(super) fn every_envelope_arrives() -> Property<Backend> {
    let about = "Once faults stop, the client gets every envelope of its topics";
    Property::eventually("every-envelope-arrives", about, all_has_arrived, FAIRNESS)
        .compares(&["rows", "received on"])
        .requirements(&["BKD-24"])
        .witness("the client has had an envelope, and the tailer has failed", |_, state| {
            state.outages > 0 && interests(state).any(|(_, interest)| !interest.received.is_empty())
        })
}

fn all_has_arrived(_: &Backend, state: &State) -> bool {
    interests(state).all(|(topic, interest)| {
        interest.target.is_some() && missing(state, topic, interest).next().is_none()
    })
}
