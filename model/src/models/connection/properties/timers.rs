//! When the node pings a call, and when it ends one.

use super::super::observer::Ping;
use super::super::{Action, Cause, Connection, Fault, Frame, State, Timers};
use super::carries_frames;
use crate::define::Property;

pub(super) fn idle_call_pinged() -> Property<Connection> {
    let about = "The node sends one Ping after each idle keepalive, unless one is outstanding";
    Property::<Connection>::every_step("idle-call-pinged", about, |_, before, action, after| {
        let Some(link) = &after.link else { return true };
        let is_due = action == Action::Tick
            && before.link.is_some()
            && before.observer.call.last_ping == Ping::Settled;
        if is_due && !carries_frames(link) {
            return after.observer.call.last_ping == Ping::Outstanding;
        }
        pings_on_link(after).saturating_sub(pings_on_link(before)) == usize::from(is_due)
    })
    .compares(&["frames", "timers"])
    .requirements(&["SUB-22"])
    .witness("a Ping is on its way", |_, state| pings_on_link(state) > 0)
}

fn pings_on_link(state: &State) -> usize {
    let frames = state.link.iter().flat_map(|link| &link.frames);
    frames.filter(|&&frame| frame == Frame::Ping).count()
}

pub(super) fn deaf_peer_reaped() -> Property<Connection> {
    let about = "The node ends a call one keepalive after a Ping whose Pong has not come";
    Property::<Connection>::always("deaf-peer-reaped", about, |_, state| {
        state.observer.call.last_ping != Ping::Overdue || is_reaped(state)
    })
    .compares(&["condition", "timers"])
    .requirements(&["SUB-23"])
    .witness("a client that cannot hear has something to say", |_, state| {
        let seen = &state.observer;
        state.link.is_some_and(|link| link.fault == Some(Fault::Deaf))
            && seen.call.last_ping == Ping::Outstanding
            && !seen.call.heard_ping
            && !seen.has_requested_all()
    })
}

/// Whether the node has ended the call, which the client may not know.
fn is_reaped(state: &State) -> bool {
    state.link.is_some_and(|link| link.timers == Timers::Reaped)
        || state.observer.endings.contains(&Cause::Reaped)
}

pub(super) fn answering_peer_kept() -> Property<Connection> {
    let about = "The node ends a call only when a Ping has gone a keepalive without its Pong";
    Property::<Connection>::every_step("answering-peer-kept", about, |_, before, action, after| {
        let reaps = !is_reaped(before) && is_reaped(after);
        !reaps || (action == Action::Tick && before.observer.call.last_ping == Ping::Outstanding)
    })
    .compares(&["condition", "timers"])
    .requirements(&["SUB-23"])
    .witness("a Pong is about to reach the node in time", |_, state| {
        let call = &state.observer.call;
        state.link.is_some_and(|link| link.fault.is_none())
            && call.last_ping == Ping::Outstanding
            && call.pongs_owed > 0
    })
}
