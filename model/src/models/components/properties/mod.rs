//! The claims of spec/components.md.
//!
//! `verdicts.rs` holds one member to what `oracle.rs` says of a commit. `group.rs` has what the
//! members owe each other. All of them hold with the hardened rules and without, so under a raised
//! floor they leave two things to the design: whether a commit may register X and then write it,
//! and whether arrival holds a proposal that could not be applied alone.

mod group;
mod verdicts;

use super::oracle::Commit;
use super::{Action, MemberId, Registry, State, Verdict};
use crate::define::Property;

pub(super) fn all() -> Vec<Property<Registry>> {
    vec![
        group::agreement(),
        verdicts::one_registry(),
        verdicts::no_write_without_authority(),
        group::stays_migrated(),
        group::old_client_pauses(),
        verdicts::valid_commit_accepted(),
        verdicts::invalid_commit_refused(),
        verdicts::true_cause(),
        verdicts::all_or_nothing(),
        verdicts::pauses_at_the_floor(),
        verdicts::holds_what_is_permitted(),
        verdicts::one_set_of_rules(),
        group::careful_sender(),
        group::judged_once(),
        group::every_commit_judged(),
    ]
}

/// A wrong verdict concerns the member that gives it.
fn is_mover(_: &Registry, before: &State, _: Action, _: &State, member: MemberId) -> bool {
    member.0 == before.turn
}

/// The verdict on a commit that this step gives, if it gives one.
fn verdict_of(before: &State, action: Action, after: &State) -> Option<Verdict> {
    after.members[usize::from(before.turn)].verdict.filter(|_| action == Action::Judge)
}

/// The verdict on standalone proposals that this step gives, if it gives one.
fn arrival_of(before: &State, action: Action, after: &State) -> Option<Verdict> {
    after.members[usize::from(before.turn)].arrival.filter(|_| action == Action::Arrive)
}

/// Whether a commit has been sent, and is of this kind for the member whose turn it is.
fn is_sent(state: &State, kind: impl Fn(Commit) -> bool) -> bool {
    state.route.is_some() && kind(Commit::of(state))
}
