//! What is true of the members together, and of a commit on its way to them.

use super::super::oracle::{Commit, is_pause};
use super::super::{Action, Change, Client, Member, Proposal, Registry, Role, Route, State};
use super::{arrival_of, is_mover, verdict_of};
use crate::define::Property;

/// There is no true history here, since a commit may be right under either set of rules. So a
/// disagreement concerns every member that is not paused: the group has split under them all.
pub(super) fn agreement() -> Property<Registry> {
    let about = "Members that are not paused accept the same commits, with the same result";
    Property::<Registry>::always("agreement", about, |_, state| {
        !verdicts_differ(state) && !dictionaries_differ(state)
    })
    .concerns(|_, state, member| !state.members[member.index()].paused)
    .compares(&["client", "registry", "X", "floor"])
    .requirements(&["REG-22", "REG-28", "REG-35"])
    .witness("a later member judges a commit that Alice has accepted", |_, state| {
        state.route.is_some() && state.alice().verdict == Some(Ok(()))
    })
}

/// One member has accepted the commit, and another has rejected it. To pause is neither.
fn verdicts_differ(state: &State) -> bool {
    let mut verdicts = state.members.iter().filter_map(|member| member.verdict);
    verdicts.clone().any(|verdict| verdict.is_ok())
        && verdicts.any(|verdict| verdict.is_err() && !is_pause(verdict))
}

/// Between commits, a member that is not paused has another dictionary than Alice.
fn dictionaries_differ(state: &State) -> bool {
    let mut active = state.members.iter().filter(|member| !member.paused);
    state.route.is_none() && active.any(|member| member.dictionary != state.alice().dictionary)
}

pub(super) fn stays_migrated() -> Property<Registry> {
    let about = "No member ever loses the registry";
    Property::<Registry>::always("stays-migrated", about, |_, state| {
        state.members.iter().all(|member| member.dictionary.migrated)
    })
    .concerns(|_, state, member| !state.members[member.index()].dictionary.migrated)
    .compares(&["registry"])
    .requirements(&["REG-16"])
    .witness("a super admin's Remove of the registry is sent", |_, state| {
        let removal = Proposal { change: Change::RemoveRegistry, role: Role::SuperAdmin };
        state.route.is_some() && state.batch.contains(&removal)
    })
}

pub(super) fn old_client_pauses() -> Property<Registry> {
    let about =
        "An old client pauses only under a raised floor, and until then keeps up with the group";
    Property::<Registry>::always("old-client-pauses", about, |_, state| {
        // While a commit is being judged, members may differ by that commit.
        if state.route.is_some() {
            return true;
        }
        let group = state.alice().dictionary;
        let mut old = state.members.iter().filter(|member| member.client == Client::Old);
        old.all(|member| if member.paused { group.raised } else { member.dictionary == group })
    })
    .concerns(|_, state, member| state.members[member.index()].client == Client::Old)
    .compares(&["client", "floor"])
    .requirements(&["REG-19", "REG-25"])
    .witness("an old client is paused", |_, state| state.members.iter().any(|member| member.paused))
}

/// A sender may always carry proposals by value, so nothing says when it must publish them.
pub(super) fn careful_sender() -> Property<Registry> {
    let about = "A sender's check passes exactly the commits that it accepts, and it publishes \
                 only proposals that are held";
    Property::<Registry>::every_step("careful-sender", about, |_, before, action, after| {
        if let Some(arrival) = arrival_of(before, action, after) {
            return before.route != Some(Route::Separately) || arrival.is_ok() || is_pause(arrival);
        }
        let Some(verdict) = verdict_of(before, action, after) else { return true };
        let passed_check = matches!(before.route, Some(Route::Separately | Route::ByValue));
        before.turn != 0 || passed_check == verdict.is_ok()
    })
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-35", "REG-36"])
    .witness("a commit that has passed the sender's check is sent", |_, state| {
        matches!(state.route, Some(Route::Separately | Route::ByValue))
    })
}

pub(super) fn judged_once() -> Property<Registry> {
    let about = "Each member that is not paused gives one verdict on each commit, as it was sent";
    Property::<Registry>::every_step("judged-once", about, |_, before, action, after| {
        let earlier_verdict = before.members[usize::from(before.turn)].verdict;
        let member = &after.members[usize::from(before.turn)];
        match action {
            Action::Propose(proposal) => {
                before.route.is_none()
                    && after.route.is_none()
                    && after.batch.len() == before.batch.len() + 1
                    && after.batch.contains(&proposal)
            }
            Action::Send(route) => {
                before.route.is_none()
                    && after.route == Some(route)
                    && after.batch == before.batch
                    && after.members.iter().all(has_heard_nothing)
            }
            Action::Arrive => member.verdict == earlier_verdict && keeps_to_its_turn(before, after),
            Action::Judge => {
                earlier_verdict.is_none() && is_done(member) && keeps_to_its_turn(before, after)
            }
        }
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client"])
    .requirements(&["REG-20", "REG-22"])
    .witness("a round has ended with a verdict from everyone", |_, state| {
        state.route.is_none() && state.members.iter().all(|member| member.verdict.is_some())
    })
}

fn has_heard_nothing(member: &Member) -> bool {
    member.arrival.is_none() && member.verdict.is_none()
}

fn is_done(member: &Member) -> bool {
    member.verdict.is_some() || member.paused
}

/// A member's step changes nobody else, and leaves the commit as it was until all are done with it.
fn keeps_to_its_turn(before: &State, after: &State) -> bool {
    let turn = usize::from(before.turn);
    let mut expected = before.members;
    expected[turn] = after.members[turn];
    if after.members != expected {
        return false;
    }
    match after.route {
        Some(_) => after.route == before.route && after.batch == before.batch,
        None => after.batch.is_empty() && after.members.iter().all(is_done),
    }
}

/// `judged-once` says that a round does not end early, and this says that it ends.
pub(super) fn every_commit_judged() -> Property<Registry> {
    Property::<Registry>::eventually(
        "every-commit-judged",
        "A valid batch is sent, and a commit that is sent is in the end judged by everyone",
        |_, state| {
            state.route.is_none() && (state.batch.is_empty() || !Commit::of(state).is_valid())
        },
        ("Alice sends what she has built, and each member takes its turn", |action| {
            !matches!(action, Action::Propose(_))
        }),
    )
    .compares(&["proposals", "client"])
    .requirements(&["REG-20", "REG-22"])
    .witness("a receiver has yet to judge a commit", |_, state| {
        state.route.is_some() && state.turn > 0
    })
}
