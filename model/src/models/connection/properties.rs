//! The claims of spec/connection.md.
//!
//! Most of them forbid a kind of output. The function below each such claim says which: it looks at
//! one output of the client, and at the state in which it comes. A property sees only states, so
//! `Violations` remembers whether that function has ever said yes.

use super::{Action, Connection, Fault, LINK_CAPACITY, Link, Output, Request, State, Timers};
use crate::define::{Property, Topic};

pub(super) fn all() -> Vec<Property<Connection>> {
    vec![
        mutate_first(),
        truthful_open(),
        no_deadlock(),
        deaf_peer_reaped(),
        no_gap(),
        no_repeat(),
        every_message_arrives(),
    ]
}

/// For each function of the same name below, whether it has ever been true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Violations {
    precedes_first_mutate: bool,
    opens_too_early: bool,
    outlived_a_lost_ping: bool,
    leaves_gap: bool,
    repeats: bool,
}

/// Judges an output of the client, before it takes effect.
pub(super) fn judge_output(state: &mut State, output: Output) {
    state.violations.precedes_first_mutate |= precedes_first_mutate(state, output);
    state.violations.opens_too_early |= opens_too_early(state, output);
    state.violations.leaves_gap |= leaves_gap(state, output);
    state.violations.repeats |= repeats(state, output);
}

/// Judges a Ping of the node, before it is sent.
pub(super) fn judge_ping(state: &mut State) {
    state.violations.outlived_a_lost_ping |= outlived_a_lost_ping(state);
}

fn mutate_first() -> Property<Connection> {
    let about = "The first request of every call is its initial Mutate";
    Property::<Connection>::always("mutate-first", about, |_, state| {
        !state.violations.precedes_first_mutate
    })
    .requirements(&["CON-1"])
    .witness("the client has read a Ping before the node has had any request", |_, state| {
        let Some(link) = &state.link else { return false };
        !link.took_request
            && link.timers == Timers::Pinged
            && link.fault.is_none()
            && link.frames.is_empty()
    })
}

/// A Ping or a Pong is the first request that the call takes.
fn precedes_first_mutate(state: &State, output: Output) -> bool {
    matches!(output, Output::Sent(Request::Ping | Request::Pong)) && !call_took_request(state)
}

fn call_took_request(state: &State) -> bool {
    state.link.is_some_and(|link| link.took_request)
}

fn truthful_open() -> Property<Connection> {
    let about = "A call is reported as open only after it has taken a request";
    Property::<Connection>::always("truthful-open", about, |_, state| {
        !state.violations.opens_too_early
    })
    .requirements(&["CON-2"])
    .witness("a call has ended", |_, state| state.link.is_none())
}

/// The caller is told that the call is open, and the call has taken no request.
fn opens_too_early(state: &State, output: Output) -> bool {
    output == Output::Connected && !call_took_request(state)
}

fn no_deadlock() -> Property<Connection> {
    let about = "While frames wait on a link that works, something can move without a timer";
    Property::<Connection>::always("no-deadlock", about, |_, state| !is_deadlocked(state))
        .requirements(&["CON-5"])
        .witness("the link is full, and a Pong is owed while a request waits", |_, state| {
            let Some(link) = &state.link else { return false };
            link.frames.len() >= LINK_CAPACITY
                && link.timers == Timers::Pinged
                && state.client.has_request()
        })
}

/// Frames wait on a healthy link, and neither the client nor the node can do anything.
fn is_deadlocked(state: &State) -> bool {
    let Some(Link { fault: None, frames, .. }) = &state.link else { return false };
    !frames.is_empty() && state.immediate_actions().is_empty()
}

fn deaf_peer_reaped() -> Property<Connection> {
    let about = "The node ends a call one keepalive after a Ping that the client never got";
    Property::<Connection>::always("deaf-peer-reaped", about, |_, state| {
        !state.violations.outlived_a_lost_ping
    })
    .requirements(&["SUB-23"])
    .witness("a client that cannot hear has something to say", |_, state| {
        let Some(link) = &state.link else { return false };
        link.fault == Some(Fault::Deaf) && link.ping_lost && state.client.has_request()
    })
}

/// The node pings again although its last Ping was lost. It should have ended the call instead.
fn outlived_a_lost_ping(state: &State) -> bool {
    state.link.is_some_and(|link| link.ping_lost)
}

fn no_gap() -> Property<Connection> {
    let about =
        "Neither a delivery nor a new call passes over a message that the caller has not had";
    Property::<Connection>::always("no-gap", about, |_, state| !state.violations.leaves_gap)
        .requirements(&["CON-12"])
        .witness("a call has ended after a later message and before an earlier one", |_, state| {
            state.link.is_none() && state.received.contains(2) && !state.received.contains(1)
        })
}

/// The caller gets a message while it lacks an earlier one of that topic. Or a Mutate's cursor
/// covers a message that the caller lacks, which the node will therefore never send.
fn leaves_gap(state: &State, output: Output) -> bool {
    match output {
        Output::Message { topic, id } => {
            first_missing(state, topic).is_some_and(|first| first < id)
        }
        Output::Sent(Request::Mutate { cursors, .. }) => Topic::all().any(|topic| {
            let Some(cursor) = cursors[topic.index()] else { return false };
            first_missing(state, topic).is_some_and(|first| first <= cursor)
        }),
        _ => false,
    }
}

/// The id of the first message of `topic` that the caller has not had.
fn first_missing(state: &State, topic: Topic) -> Option<u8> {
    let of_topic = state.messages().filter(|&(_, logged)| logged == topic);
    of_topic.map(|(id, _)| id).find(|&id| !state.received.contains(id))
}

fn no_repeat() -> Property<Connection> {
    let about = "The caller gets no message twice";
    Property::<Connection>::always("no-repeat", about, |_, state| !state.violations.repeats)
        .requirements(&["CON-13"])
        .witness("a call has ended after a delivery", |_, state| {
            state.link.is_none() && !state.received.is_empty()
        })
}

/// The caller gets a message that it has had.
fn repeats(state: &State, output: Output) -> bool {
    matches!(output, Output::Message { id, .. } if state.received.contains(id))
}

fn every_message_arrives() -> Property<Connection> {
    Property::<Connection>::eventually(
        "every-message-arrives",
        "Once faults stop, the caller gets every message of its topics",
        |_, state| {
            let mut followed = Topic::all().filter(|&topic| state.client.follows(topic));
            followed.all(|topic| first_missing(state, topic).is_none())
        },
        ("client, node and clock keep going; a link that has failed need not recover", |action| {
            use Action::*;
            matches!(action, Dial | Pull | Serve(_) | Complete(_) | Read | Tick)
        }),
    )
    .requirements(&["CON-14", "CON-8"])
    .witness("every message has arrived after every fault was spent", |model, state| {
        state.faults == model.bounds.faults && state.received.len() == model.bounds.messages
    })
}
