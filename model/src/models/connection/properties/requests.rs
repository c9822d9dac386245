//! What the client gives the request stream, and when.

use super::super::observer::Observer;
use super::super::{Action, Connection, Fault, Output, Request, State};
use super::added_by;
use crate::define::Property;

pub(super) fn mutate_first() -> Property<Connection> {
    let about = "The first request of every call is its initial Mutate";
    Property::<Connection>::always("mutate-first", about, |_, state| {
        !state.observer.violations.precedes_first_mutate
    })
    .compares(&["condition", "timers"])
    .requirements(&["CON-1"])
    .witness("the client has read a Ping before the node has had any request", |_, state| {
        !state.observer.call.took_request && state.observer.call.pongs_owed > 0
    })
}

/// A Ping or a Pong is the first request that the call takes.
pub(super) fn precedes_first_mutate(seen: &Observer, output: Output) -> bool {
    matches!(output, Output::Sent(Request::Ping | Request::Pong)) && !seen.call.took_request
}

pub(super) fn pings_answered() -> Property<Connection> {
    let about = "Each Ping gets one Pong, as soon as the request stream takes it";
    Property::<Connection>::every_step("pings-answered", about, |_, before, action, after| {
        let is_late = before.observer.call.pongs_owed > 0 && could_have_sent(before, action);
        !is_late && !after.observer.violations.answers_no_ping
    })
    .compares(&["frames", "timers"])
    .requirements(&["CON-4"])
    .witness("the client owes a Pong", |_, state| state.observer.call.pongs_owed > 0)
}

/// The client sends a Pong that it does not owe.
pub(super) fn answers_no_ping(seen: &Observer, output: Output) -> bool {
    output == Output::Sent(Request::Pong) && seen.call.pongs_owed == 0
}

/// Time passes on a call whose request stream is not stalled.
fn could_have_sent(before: &State, action: Action) -> bool {
    action == Action::Tick && before.link.is_some_and(|link| link.fault != Some(Fault::Stalled))
}

pub(super) fn pongs_go_first() -> Property<Connection> {
    let about = "After the initial Mutate, no Mutate is sent while a Pong is owed";
    Property::<Connection>::always("pongs-go-first", about, |_, state| {
        !state.observer.violations.overtakes_pong
    })
    .compares(&["timers"])
    .requirements(&["CON-10"])
    .witness("a Pong and a Mutate both wait on an open call", |_, state| {
        let seen = &state.observer;
        seen.call.took_request && seen.call.pongs_owed > 0 && !seen.has_requested_all()
    })
}

/// A Mutate other than the first goes ahead of a Pong.
pub(super) fn overtakes_pong(seen: &Observer, output: Output) -> bool {
    matches!(output, Output::Sent(Request::Mutate { .. }))
        && seen.call.took_request
        && seen.call.pongs_owed > 0
}

pub(super) fn mutate_in_place() -> Property<Connection> {
    let about = "The caller's topics are sent on the open call, in order and in valid Mutates";
    Property::<Connection>::every_step("mutate-in-place", about, |_, before, action, after| {
        // Nothing reaches the node over a silent link, whatever the client does.
        let is_silent = before.link.is_some_and(|link| link.fault == Some(Fault::Silent));
        let is_late =
            !before.observer.has_requested_all() && could_have_sent(before, action) && !is_silent;
        !is_late && !after.observer.violations.is_wrong_mutate
    })
    .compares(&["condition"])
    .requirements(&["CON-6"])
    .witness("the caller has added a topic to an open call", |_, state| {
        state.observer.call.took_request && !state.observer.call.late_topics.is_empty()
    })
}

/// A Mutate has an id that the node would refuse (SUB-6), adds a topic that the caller has not asked
/// for, or overtakes an earlier change. How the topics are split among Mutates is left open.
pub(super) fn is_wrong_mutate(seen: &Observer, output: Output) -> bool {
    let Output::Sent(Request::Mutate { id, cursors }) = output else { return false };
    let call = &seen.call;
    let added = added_by(cursors);
    if id == 0 || call.waves.contains(&Some(id)) || !added.is_subset(seen.topics) {
        return true;
    }
    let mut earlier = seen.topics.iter().filter(|&topic| !call.late_topics.contains(topic));
    added.iter().any(|topic| call.late_topics.contains(topic))
        && earlier.any(|topic| !call.requested.contains(topic) && !added.contains(topic))
}
