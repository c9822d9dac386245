//! What the caller gets.

use super::super::observer::Observer;
use super::super::{Action, Connection, Frame, LINK_CAPACITY, Link, Output, Request, State};
use super::{KEEP_GOING, carries_frames, ids_of};
use crate::define::{Property, Topic};

pub(super) fn no_deadlock() -> Property<Connection> {
    let about = "While frames wait on a link that works, something can move without a timer";
    Property::<Connection>::always("no-deadlock", about, |_, state| !is_deadlocked(state))
        .compares(&["reading", "condition", "frames"])
        .requirements(&["CON-5"])
        .witness("the link is full, and a Pong is owed", |_, state| {
            state.link.is_some_and(|link| link.frames.len() >= LINK_CAPACITY)
                && state.observer.call.pongs_owed > 0
        })
}

/// The link is healthy and full, so the node waits for the client to read, and the client does not.
fn is_deadlocked(state: &State) -> bool {
    let Some(Link { fault: None, frames, .. }) = &state.link else { return false };
    frames.len() >= LINK_CAPACITY && !state.client.reads()
}

pub(super) fn keeps_reading() -> Property<Connection> {
    let about = "The client reads each frame before time passes, even while it cannot send";
    Property::<Connection>::every_step("keeps-reading", about, |_, before, action, _| {
        action != Action::Tick || next_frame(before).is_none()
    })
    .compares(&["reading", "frames"])
    .requirements(&["CON-5"])
    .witness("a frame waits while a Pong does", |_, state| {
        next_frame(state).is_some() && state.observer.call.pongs_owed > 0
    })
}

fn next_frame(state: &State) -> Option<Frame> {
    state.link.as_ref()?.frames.first().copied()
}

pub(super) fn wire_order() -> Property<Connection> {
    let about = "The caller gets each new message as the client reads it, and no other";
    Property::<Connection>::every_step("wire-order", about, |_, before, action, after| {
        let mut due = before.observer.received;
        match (action, next_frame(before)) {
            // The caller's own query brings these.
            (Action::AddAgain(_), _) => return true,
            (Action::Read, Some(Frame::Message { topic, id, .. }))
                if before.observer.topics.contains(topic) =>
            {
                due.insert(id);
            }
            _ => {}
        }
        after.observer.received == due
    })
    .compares(&["has had", "frames"])
    .requirements(&["CON-3", "CON-12"])
    .witness("a message comes after one with a higher id", |_, state| {
        let Some(Frame::Message { id, .. }) = next_frame(state) else { return false };
        state.observer.received.iter().any(|had| had > id)
    })
}

pub(super) fn no_gap() -> Property<Connection> {
    let about =
        "Neither a delivery nor a new call passes over a message that the caller has not had";
    Property::<Connection>::always("no-gap", about, |_, state| {
        !state.observer.violations.leaves_gap
    })
    .compares(&["has had", "has not had"])
    .requirements(&["CON-12"])
    .witness(
        "a call has ended after a later message and before an earlier one",
        |_, state| {
            let received = state.observer.received;
            state.link.is_none() && received.contains(2) && !received.contains(1)
        },
    )
}

/// The caller gets a message while it lacks an earlier one of that topic. Or a Mutate's cursor
/// covers a message that the caller lacks, which the node will therefore never send.
pub(super) fn leaves_gap(seen: &Observer, log: &[Topic], output: Output) -> bool {
    match output {
        Output::Message { topic, id } => missing(seen, log, topic).any(|lacked| lacked < id),
        Output::Sent(Request::Mutate { cursors, .. }) => Topic::all().any(|topic| {
            let Some(cursor) = cursors[topic.index()] else { return false };
            missing(seen, log, topic).any(|lacked| lacked <= cursor)
        }),
        _ => false,
    }
}

/// The ids of the messages of `topic` that the caller has not had.
fn missing(seen: &Observer, log: &[Topic], topic: Topic) -> impl Iterator<Item = u8> {
    ids_of(log, topic).filter(|&id| !seen.received.contains(id))
}

pub(super) fn no_repeat() -> Property<Connection> {
    let about = "The caller gets no message twice, and none that is not of its topics";
    Property::<Connection>::always("no-repeat", about, |_, state| {
        !state.observer.violations.is_unwanted
    })
    .compares(&["has had"])
    .requirements(&["CON-13"])
    .witness("a call has ended after a delivery", |_, state| {
        state.link.is_none() && !state.observer.received.is_empty()
    })
}

/// The caller gets anything but a message that it lacks of a topic that it has asked for.
pub(super) fn is_unwanted(seen: &Observer, log: &[Topic], output: Output) -> bool {
    let Output::Message { topic, id } = output else { return false };
    !seen.topics.contains(topic) || missing(seen, log, topic).all(|lacked| lacked != id)
}

pub(super) fn every_message_arrives() -> Property<Connection> {
    Property::<Connection>::eventually(
        "every-message-arrives",
        "Once faults stop, the caller gets every message of its topics",
        |_, state| {
            let seen = &state.observer;
            seen.topics.iter().all(|topic| missing(seen, &state.log, topic).next().is_none())
        },
        KEEP_GOING,
    )
    .compares(&["has not had", "condition"])
    .requirements(&["CON-14", "CON-8"])
    .witness("every message has arrived after every fault was spent", |model, state| {
        state.faults == model.bounds.faults
            && state.observer.received.len() == model.bounds.messages
    })
}

pub(super) fn truthful_catch_up() -> Property<Connection> {
    let about = "The end of catch-up is reported once, and only after the history of every topic";
    Property::<Connection>::every_step("truthful-catch-up", about, |_, _, action, after| {
        let ends_early = matches!(action, Action::Complete(wave) if lacks_history(after, wave));
        !ends_early && !after.observer.violations.catches_up_falsely
    })
    .compares(&["has had", "has not had"])
    .requirements(&["CON-3", "CON-12"])
    .witness("one wave has ended and another has not", |_, state| {
        let call = &state.observer.call;
        call.requested.iter().any(|topic| call.waves[topic.index()].is_none())
            && call.waves.iter().any(Option::is_some)
    })
}

/// The caller lacks a message of one of the wave's topics, and it is not on its way. This node folds
/// all that is stored during a wave into it, so all of that counts as history.
fn lacks_history(state: &State, wave: u8) -> bool {
    let Some(link) = state.link.filter(carries_frames) else { return false };
    let seen = &state.observer;
    let topics = Topic::all().filter(|topic| seen.call.waves[topic.index()] == Some(wave));
    let mut lacked = topics.flat_map(|topic| missing(seen, &state.log, topic));
    lacked.any(|lacked| !is_on_link(&link, lacked))
}

fn is_on_link(link: &Link, message: u8) -> bool {
    link.frames.iter().any(|&frame| matches!(frame, Frame::Message { id, .. } if id == message))
}

/// The caller is told that it has caught up, and it knows that already or some topic still awaits
/// its Mutate or its CatchupComplete.
pub(super) fn catches_up_falsely(seen: &Observer, output: Output) -> bool {
    let has_caught_up = seen.has_requested_all() && seen.call.waves.iter().all(Option::is_none);
    output == Output::CaughtUp && (seen.call.told_caught_up || !has_caught_up)
}

pub(super) fn catch_up_ends() -> Property<Connection> {
    Property::<Connection>::eventually(
        "catch-up-ends",
        "Once faults stop, the caller is told that a call is open and that it has caught up",
        |_, state| is_told_all(&state.observer),
        KEEP_GOING,
    )
    .compares(&["has not had", "condition"])
    .requirements(&["CON-6", "CON-14"])
    .witness("the caller has caught up after every fault was spent", |model, state| {
        state.faults == model.bounds.faults && is_told_all(&state.observer)
    })
}

fn is_told_all(seen: &Observer) -> bool {
    seen.has_requested_all() && seen.call.told_open && seen.call.told_caught_up
}
