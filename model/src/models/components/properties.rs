//! The claims of spec/components.md.
//!
//! Three of them forbid a kind of verdict. The function below each such claim says which. A
//! property sees only states, so `Violations` remembers whether that function has ever said yes.

use super::judge::{Judge, writes};
use super::{Change, Client, Dictionary, Proposal, Refusal, Registry, Role, Route, State, Verdict};
use crate::define::Property;

pub(super) fn all() -> Vec<Property<Registry>> {
    vec![
        agreement(),
        one_registry(),
        no_write_without_authority(),
        stays_migrated(),
        old_client_pauses(),
    ]
}

/// For each function of the same name below, whether it has been true of any verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Violations {
    pub(super) forks: bool,
    stages_differ: bool,
    exceeds_authority: bool,
}

/// Judges one member's verdict on the batch, before it takes effect.
pub(super) fn judge_verdict(state: &mut State, judge: &Judge, verdict: Verdict) {
    state.violations.forks |= forks(state, verdict);
    state.violations.stages_differ |= stages_differ(judge, &state.batch);
    state.violations.exceeds_authority |= exceeds_authority(judge.stored, &state.batch, verdict);
}

fn agreement() -> Property<Registry> {
    let about = "Members that are not paused accept the same commits, with the same result";
    Property::<Registry>::always("agreement", about, |_, state| {
        !state.violations.forks && !dictionaries_differ(state)
    })
    .requirements(&["REG-22", "REG-28", "REG-35"])
    .witness(
        "a later member judges a commit by reference that Alice has accepted",
        |_, state| {
            state.route == Some(Route::Separately)
                && state.accepted == Some(true)
                && state.held == Some(true)
        },
    )
}

/// A member accepts a commit that those before it rejected, or the reverse. To pause is neither.
fn forks(state: &State, verdict: Verdict) -> bool {
    !verdict.is_err_and(Refusal::pauses)
        && state.accepted.is_some_and(|accepted| accepted != verdict.is_ok())
}

/// Between commits, a member that is not paused has another dictionary than Alice.
fn dictionaries_differ(state: &State) -> bool {
    let mut active = state.members.iter().filter(|member| !member.paused);
    state.route.is_none() && active.any(|member| member.dictionary != state.alice().dictionary)
}

fn one_registry() -> Property<Registry> {
    let about = "Apply and validate judge each proposal against the same registry";
    Property::<Registry>::always("one-registry", about, |_, state| !state.violations.stages_differ)
        .requirements(&["REG-26", "REG-33"])
        .witness("a commit writes X and then registers it", |_, state| {
            let [first, second] = state.batch.as_slice() else { return false };
            state.route.is_some()
                && first.change == Change::Write
                && matches!(second.change, Change::Register(_))
        })
}

/// The two stages would use different entries for some write.
fn stages_differ(judge: &Judge, batch: &[Proposal]) -> bool {
    writes(batch)
        .any(|place| judge.entry_on_applying(batch, place) != judge.entry_on_validating(batch))
}

fn no_write_without_authority() -> Property<Registry> {
    let about = "Each proposal of an accepted commit was its proposer's to make";
    Property::<Registry>::always("no-write-without-authority", about, |_, state| {
        !state.violations.exceeds_authority
    })
    .requirements(&["REG-12", "REG-22"])
    .witness("a commit with a proposal beyond its proposer's rights is sent", |_, state| {
        state.route.is_some() && !is_authorised(state.alice().dictionary, &state.batch)
    })
}

/// A commit is accepted although one of its proposals has no right behind it.
fn exceeds_authority(stored: Dictionary, batch: &[Proposal], verdict: Verdict) -> bool {
    verdict.is_ok() && !is_authorised(stored, batch)
}

/// Every proposal has a right behind it: its proposer's rank, the stored entry, or, where there is
/// none, one that a super admin inserts in the same batch.
fn is_authorised(stored: Dictionary, batch: &[Proposal]) -> bool {
    batch.iter().all(|&Proposal { change, role }| match (change, stored.entry) {
        (Change::Write, Some(policy)) => policy.allows(role),
        (Change::Write, None) => batch.iter().any(|&other| grants_write(other, role)),
        _ => role == Role::SuperAdmin,
    })
}

fn grants_write(proposal: Proposal, writer: Role) -> bool {
    proposal.role == Role::SuperAdmin
        && matches!(proposal.change, Change::Register(policy) if policy.allows(writer))
}

fn stays_migrated() -> Property<Registry> {
    let about = "No member ever loses the registry";
    Property::<Registry>::always("stays-migrated", about, |_, state| {
        state.members.iter().all(|member| member.dictionary.migrated)
    })
    .requirements(&["REG-16"])
    .witness("a super admin's Remove of the registry is sent", |_, state| {
        let removal = Proposal { change: Change::RemoveRegistry, role: Role::SuperAdmin };
        state.route.is_some() && state.batch.contains(&removal)
    })
}

fn old_client_pauses() -> Property<Registry> {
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
    .requirements(&["REG-19", "REG-25"])
    .witness("an old client is paused", |_, state| state.members.iter().any(|member| member.paused))
}
