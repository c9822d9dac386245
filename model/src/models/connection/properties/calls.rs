//! When calls begin and end, and what the caller is told of that.

use super::super::observer::{Observer, Ping};
use super::super::{Action, Cause, Connection, Output, State, Timers};
use super::carries_frames;
use crate::define::Property;

/// The keepalives of silence after which a client may end a call, and after which it must (CON-8).
const SILENCE_MAY_END: u8 = 2;
const SILENCE_MUST_END: u8 = 3;

/// A minute, in keepalives of 30 s (CON-14).
const LONGEST_WAIT: u8 = 2;

pub(super) fn truthful_open() -> Property<Connection> {
    let about = "A call is reported as open only once, and only after it has taken a request";
    Property::<Connection>::always("truthful-open", about, |_, state| {
        !state.observer.violations.opens_falsely
    })
    .compares(&["condition"])
    .requirements(&["CON-2"])
    .witness("a call has ended", |_, state| state.link.is_none())
}

/// The caller is told that the call is open, and it has taken no request or was open already.
pub(super) fn opens_falsely(seen: &Observer, output: Output) -> bool {
    output == Output::Connected && (!seen.call.took_request || seen.call.told_open)
}

pub(super) fn healthy_call_kept() -> Property<Connection> {
    let about = "Only a broken link, a missed Pong or two keepalives of silence end a call";
    Property::<Connection>::every_step("healthy-call-kept", about, |_, before, action, after| {
        let ends = before.link.is_some() && (after.link.is_none() || action == Action::Dial);
        let causes = [Cause::Broken, Cause::Reaped, Cause::Silence];
        !ends || causes.into_iter().any(|cause| has_cause(before, action, cause))
    })
    .compares(&["condition", "timers"])
    .requirements(&["CON-8"])
    .witness("a keepalive has passed on a healthy call", |_, state| {
        state.link.is_some_and(|link| link.fault.is_none()) && state.observer.call.silence > 0
    })
}

/// Whether the client could truly give `cause` for an ending in this step.
fn has_cause(before: &State, action: Action, cause: Cause) -> bool {
    match cause {
        Cause::Broken => action == Action::Break,
        Cause::Reaped => {
            action == Action::Tick
                && before.observer.call.last_ping == Ping::Outstanding
                && before.link.as_ref().is_some_and(carries_frames)
        }
        Cause::Silence => silence_by(before, action) >= SILENCE_MAY_END,
    }
}

/// The keepalives without a frame, with the one that passes in this step.
fn silence_by(before: &State, action: Action) -> u8 {
    before.observer.call.silence + u8::from(action == Action::Tick)
}

pub(super) fn silent_call_ended() -> Property<Connection> {
    let about = "No call outlasts three keepalives without a frame";
    Property::<Connection>::every_step("silent-call-ended", about, |_, before, action, after| {
        after.link.is_none() || silence_by(before, action) < SILENCE_MUST_END
    })
    .compares(&["condition", "frames"])
    .requirements(&["CON-8"])
    .witness("a call has ended in silence", |_, state| {
        state.observer.endings.contains(&Cause::Silence)
    })
}

pub(super) fn truthful_ending() -> Property<Connection> {
    let about = "When a call ends, and only then, the caller is told so once, with the true cause";
    Property::<Connection>::every_step("truthful-ending", about, |_, before, action, after| match (
        after.observer.endings.as_slice(),
        &after.link,
    ) {
        ([], Some(link)) => {
            let status_has_come = link.timers == Timers::Reaped && carries_frames(link);
            action != Action::Break && !status_has_come
        }
        (&[cause], None) => before.link.is_none() || has_cause(before, action, cause),
        _ => false,
    })
    .compares(&["condition", "timers"])
    .requirements(&["CON-11"])
    .witness("the caller has been given the node's status", |_, state| {
        state.observer.endings.contains(&Cause::Reaped)
    })
}

pub(super) fn dials_again() -> Property<Connection> {
    let about = "When a call has ended, another starts within a minute";
    Property::<Connection>::every_step("dials-again", about, |_, before, action, _| {
        action != Action::Tick || before.observer.waited < LONGEST_WAIT
    })
    .compares(&["condition"])
    .requirements(&["CON-14"])
    .witness("a call has ended", |_, state| state.link.is_none())
}
