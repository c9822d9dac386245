//! How the bounds follow each other when a query sets some of them.

use super::{Bounds, Call, PeerMove};
use crate::define::Fitting;

/// As many as the bound `peer` takes.
const MAX_PEER_MOVES: usize = 4;

pub(super) fn fit(fitting: &mut Fitting<Bounds>) {
    drop_padding(fitting);
    make_every_call(fitting);
    if fitting.is_given("attempts") {
        use_up_attempts(fitting);
    }
    if fitting.is_given("window") {
        outlast_window(fitting);
    }
}

/// A scenario can afford many calls if most are empty. As many calls of another list, which repeats to
/// fill the count, would make a search that does not end.
fn drop_padding(fitting: &mut Fitting<Bounds>) {
    let empty = fitting.scenario.calls.iter().filter(|&&call| call == Call::Nothing).count() as u8;
    if empty > 1 && fitting.is_given("calls") && !fitting.is_given("intents") {
        fitting.bounds.intents -= empty;
    }
}

/// Only the first `intents` of the calls are made.
fn make_every_call(fitting: &mut Fitting<Bounds>) {
    let listed = fitting.bounds.calls.len() as u8;
    let made = fitting.bounds.intents;
    if listed <= made {
        return;
    }
    if !fitting.is_given("intents") {
        fitting.bounds.intents = listed;
    } else if !fitting.is_given("calls") {
        fitting.bounds.calls.truncate(made.into());
    } else {
        fitting.refuse(format!(
            "`calls` lists {listed} calls, but intents={made} would leave some out; set intents={listed}"
        ));
    }
}

/// Each failure takes a fault. A scenario in which an intent can fail for good stays one.
fn use_up_attempts(fitting: &mut Fitting<Bounds>) {
    let Bounds { attempts, faults, .. } = fitting.bounds;
    if faults >= attempts || fitting.scenario.faults < fitting.scenario.attempts {
        return;
    }
    if fitting.is_given("faults") {
        fitting.warn(format!("no intent can use up its attempts, which takes faults={attempts}"));
    } else {
        fitting.bounds.faults = attempts;
    }
}

/// A message grows too old only after one commit more than the window. A scenario in which it can
/// gets the further commits from the peer, which adds the fewest states.
fn outlast_window(fitting: &mut Fitting<Bounds>) {
    let Some(oldest) = greatest_age(&fitting.bounds) else { return };
    let needed = usize::from(fitting.bounds.window) + 1;
    if oldest >= needed {
        return;
    }
    let moves = fitting.bounds.peer.len() + needed - oldest;
    let could_before = greatest_age(&fitting.scenario) > Some(fitting.scenario.window.into());
    if could_before && !fitting.is_given("peer") && moves <= MAX_PEER_MOVES {
        fitting.bounds.peer.resize(moves, PeerMove::Sweep);
    } else {
        fitting.warn(format!(
            "no message can outlast the window, which takes {needed} commits of other members"
        ));
    }
}

/// The most commits that others can make while one member's message is on its way, if any is sent.
fn greatest_age(bounds: &Bounds) -> Option<usize> {
    let senders = (0..bounds.members).cycle();
    let calls = senders.zip(bounds.calls.iter().cycle()).take(bounds.intents.into());
    let commits = calls
        .clone()
        .filter(|(_, call)| !matches!(call, Call::Message | Call::Nothing | Call::Forbidden));
    let of_peer = bounds.peer.iter().filter(|&&step| step == PeerMove::Sweep).count();
    calls
        .filter(|&(_, &call)| call == Call::Message)
        .map(|(sender, _)| of_peer + commits.clone().filter(|&(other, _)| other != sender).count())
        .max()
}
