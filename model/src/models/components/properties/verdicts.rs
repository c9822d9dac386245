//! What one member must make of a commit, and of its standalone proposals.

use super::super::oracle::{Commit, Rules, is_pause};
use super::super::{Action, Change, Refusal, Registry, Route, State};
use super::{arrival_of, is_mover, is_sent, verdict_of};
use crate::define::Property;

pub(super) fn one_registry() -> Property<Registry> {
    let about = "Apply and validate judge each proposal against the same registry";
    Property::<Registry>::every_step("one-registry", about, |_, before, action, after| {
        let commit = Commit::of(before);
        if verdict_of(before, action, after).is_none() || !commit.has(Change::Write) {
            return true;
        }
        let used = after.members[usize::from(before.turn)].entries;
        used.on_applying == used.on_validating
            && commit.under_some_rules(|rules| used.on_applying == commit.entry(rules))
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-26", "REG-33"])
    .witness("a commit writes X and then registers it", |_, state| {
        let [first, second] = state.batch.as_slice() else { return false };
        state.route.is_some()
            && first.change == Change::Write
            && matches!(second.change, Change::Register(_))
    })
}

pub(super) fn no_write_without_authority() -> Property<Registry> {
    let name = "no-write-without-authority";
    let about = "Each proposal of an accepted commit was its proposer's to make";
    Property::<Registry>::every_step(name, about, |_, before, action, after| {
        let commit = Commit::of(before);
        verdict_of(before, action, after) != Some(Ok(()))
            || commit.under_some_rules(|rules| commit.is_permitted(rules))
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-12", "REG-22"])
    .witness("a commit with a proposal beyond its proposer's rights is sent", |_, state| {
        is_sent(state, |commit| !commit.is_permitted(Rules::Hardened))
    })
}

pub(super) fn valid_commit_accepted() -> Property<Registry> {
    let about = "Nobody rejects a commit that is well formed and permitted by the stored registry";
    Property::<Registry>::every_step("valid-commit-accepted", about, |_, before, action, after| {
        let Some(verdict) = verdict_of(before, action, after) else { return true };
        verdict.is_ok() || is_pause(verdict) || !Commit::of(before).is_valid()
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-12", "REG-21", "REG-22"])
    .witness("a valid commit that writes X is sent", |_, state| {
        is_sent(state, |commit| commit.is_valid() && commit.has(Change::Write))
    })
}

pub(super) fn invalid_commit_refused() -> Property<Registry> {
    let about = "An accepted commit passes every stage, and looks ahead only under a raised floor";
    Property::<Registry>::every_step("invalid-commit-refused", about, |_, before, action, after| {
        let commit = Commit::of(before);
        verdict_of(before, action, after) != Some(Ok(()))
            || commit.under_some_rules(|rules| commit.allows_verdict(rules, Ok(())))
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-3", "REG-6", "REG-20", "REG-22", "REG-26", "REG-28", "REG-34"])
    .witness("a commit that is permitted but cannot be applied is sent", |_, state| {
        is_sent(state, |commit| commit.is_permitted(Rules::Core) && !commit.is_valid())
    })
}

pub(super) fn true_cause() -> Property<Registry> {
    let about = "A commit is rejected with the error of the first stage that it fails";
    Property::<Registry>::every_step("true-cause", about, |_, before, action, after| {
        let Some(verdict) = verdict_of(before, action, after) else { return true };
        let commit = Commit::of(before);
        verdict.is_ok()
            || is_pause(verdict)
            || commit.under_some_rules(|rules| commit.allows_verdict(rules, verdict))
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-3", "REG-6", "REG-14", "REG-20", "REG-21", "REG-22", "REG-34"])
    .witness("a commit that fails both to apply and to validate is sent", |_, state| {
        is_sent(state, |commit| {
            commit.allows_verdict(Rules::Core, Err(Refusal::KeyExists))
                && !commit.is_permitted(Rules::Core)
        })
    })
}

pub(super) fn all_or_nothing() -> Property<Registry> {
    let about = "An accepted commit has the effect of its proposals in order, and nothing else \
                 changes a dictionary";
    Property::<Registry>::every_step("all-or-nothing", about, |_, before, action, after| {
        let mut expected = before.members;
        if verdict_of(before, action, after) == Some(Ok(())) {
            expected[usize::from(before.turn)].dictionary = Commit::of(before).effect();
        }
        let actual = after.members.iter().map(|member| member.dictionary);
        actual.eq(expected.iter().map(|member| member.dictionary))
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-11", "REG-17", "REG-18", "REG-21", "REG-22"])
    .witness("X keeps its value after its entry has gone", |_, state| {
        let dictionary = state.alice().dictionary;
        dictionary.written && dictionary.entry.is_none()
    })
}

pub(super) fn pauses_at_the_floor() -> Property<Registry> {
    let about = "A client pauses exactly at a floor above it, stored or set by a valid commit, \
                 and stays paused";
    Property::<Registry>::every_step("pauses-at-the-floor", about, |_, before, action, after| {
        (0..before.members.len()).all(|index| pauses_rightly(index, before, action, after))
    })
    .step_concerns(is_mover)
    .compares(&["client", "floor"])
    .requirements(&["REG-19", "REG-25"])
    .witness("an old client meets a valid commit that raises the floor", |_, state| {
        is_sent(state, |commit| commit.pause() == Some(Refusal::NewFloorTooHigh))
    })
}

fn pauses_rightly(index: usize, before: &State, action: Action, after: &State) -> bool {
    let member = after.members[index];
    if before.members[index].paused {
        // Nobody upgrades in this model.
        return member.paused && member.verdict.is_none_or(is_pause);
    }
    if index != usize::from(before.turn) {
        return !member.paused;
    }
    let commit = Commit::of(before);
    match action {
        Action::Judge => match commit.pause() {
            Some(pause) => member.paused && member.verdict == Some(Err(pause)),
            None => !member.paused && !member.verdict.is_some_and(is_pause),
        },
        // It may pause at once, or at the commit that follows.
        Action::Arrive if commit.is_below_stored_floor() => {
            member.arrival == Some(Err(Refusal::StoredFloorTooHigh))
        }
        Action::Arrive => !member.paused && !member.arrival.is_some_and(is_pause),
        Action::Propose(_) | Action::Send(_) => !member.paused,
    }
}

pub(super) fn holds_what_is_permitted() -> Property<Registry> {
    let name = "holds-what-is-permitted";
    let about = "A standalone proposal is held exactly if the stored registry permits it, unless \
                 it fails a hardened trial";
    Property::<Registry>::every_step(name, about, |_, before, action, after| {
        let Some(arrival) = arrival_of(before, action, after) else { return true };
        let commit = Commit::of(before);
        is_pause(arrival) || commit.under_some_rules(|rules| commit.allows_arrival(rules, arrival))
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-14", "REG-18", "REG-28", "REG-32"])
    .witness("a proposal beyond its proposer's rights is published", |_, state| {
        state.route == Some(Route::UncheckedSeparately)
            && !Commit::of(state).is_permitted(Rules::Core)
    })
}

/// The other claims allow either set of rules at each step. This one forbids a mixture.
pub(super) fn one_set_of_rules() -> Property<Registry> {
    let about = "Under a raised floor, a member meets a commit with all the hardened rules or none";
    Property::<Registry>::every_step("one-set-of-rules", about, |_, before, action, after| {
        let Some(verdict) = verdict_of(before, action, after) else { return true };
        let commit = Commit::of(before);
        if !commit.may_be_hardened() {
            return true;
        }
        let member = after.members[usize::from(before.turn)];
        commit.under_some_rules(|rules| {
            member.entries.on_validating == commit.entry(rules)
                && member.arrival.is_none_or(|arrival| commit.allows_arrival(rules, arrival))
                && commit.allows_verdict(rules, verdict)
        })
    })
    .step_concerns(is_mover)
    .compares(&["proposals", "client", "registry", "X", "floor"])
    .requirements(&["REG-28", "REG-32", "REG-33", "REG-34"])
    .witness(
        "a commit that only the hardened rules accept is sent under their floor",
        |_, state| {
            is_sent(state, |commit| {
                commit.may_be_hardened()
                    && commit.allows_verdict(Rules::Hardened, Ok(()))
                    && !commit.is_valid()
            })
        },
    )
}
