//! Tries out a model's claims that a search may leave states out.
//!
//! A new switch or property can make such a claim false without anyone noticing, and a search that
//! trusted it would then skip real states. These are tests on random walks, not proofs.

use ahash::AHashSet;

use super::Budget;
use super::coverage::Stepper;
use super::schedule::{after, enabled};
use crate::define::{Invariant, Protocol};

const WALKS: u64 = 100;
const STEPS: usize = 40;

/// The ways in which one search leaves states out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reductions {
    /// It takes a state for its stand-in, which [`Protocol::canonicalize`] gives.
    pub(crate) renames: bool,
    /// It takes only the actions that [`Protocol::prioritize`] keeps.
    pub(crate) prioritizes: bool,
}

impl Reductions {
    /// Those that are allowed, and pass their tests for a search that asks `claims` of each state.
    pub(crate) fn tried<P: Protocol>(
        stepper: &Stepper<P>,
        claims: &[Invariant<P>],
        budget: &Budget,
    ) -> Self {
        // A witness is often one order of the steps, or speaks of what a stand-in forgets. It can be too
        // rare for the tests below. One that the verdict does not need is not worth a far larger search.
        if stepper.lacks_demanded_witness() {
            return Self::default();
        }
        let protocol = &stepper.protocol;
        Self {
            renames: budget.allowed.renames && stand_ins_are_sound(protocol, claims),
            prioritizes: budget.allowed.prioritizes && priorities_are_sound(protocol),
        }
    }
}

pub(super) fn canonical<P: Protocol>(protocol: &P, mut state: P::State) -> P::State {
    protocol.canonicalize(&mut state);
    state
}

/// The states of seeded random walks.
fn sample<P: Protocol>(protocol: &P) -> impl Iterator<Item = P::State> {
    (0..WALKS).flat_map(move |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let next = move |state: &P::State| {
            Some(after(protocol, state, random.choice(enabled(protocol, state))?))
        };
        std::iter::successors(Some(protocol.initial()), next).take(STEPS)
    })
}

/// Whether each state met has the verdicts and, up to renaming, the successors of its stand-in.
pub(crate) fn stand_ins_are_sound<P: Protocol>(protocol: &P, invariants: &[Invariant<P>]) -> bool {
    sample(protocol).all(|state| {
        let stand_in = canonical(protocol, state.clone());
        if stand_in == state {
            return true;
        }
        let same_verdicts = invariants.iter().all(|invariant| {
            admits(protocol, invariant, &stand_in) == admits(protocol, invariant, &state)
        });
        same_verdicts && successors(protocol, &stand_in) == successors(protocol, &state)
    })
}

/// Whether the steps that are put off can wait. From each state met it takes a few of them. A step that
/// was kept must then lead to the same state, whether it comes after them or before.
pub(crate) fn priorities_are_sound<P: Protocol>(protocol: &P) -> bool {
    /// The most steps that are put off in one trial.
    const PUT_OFF: usize = 4;

    let mut random = fastrand::Rng::with_seed(0);
    sample(protocol).all(|state| {
        let all = enabled(protocol, &state);
        let mut kept = all.clone();
        protocol.prioritize(&state, &mut kept);
        if kept == all {
            return true;
        }

        let mut others = Vec::new();
        let mut later = state.clone();
        for _ in 0..random.usize(1..=PUT_OFF) {
            let mut choices = enabled(protocol, &later);
            choices.retain(|action| !kept.contains(action));
            let Some(action) = random.choice(choices) else { break };
            let next = after(protocol, &later, action);
            if next != later {
                others.push(action);
                later = next;
            }
        }
        let still_enabled = enabled(protocol, &later);
        let mut leads_on = false;
        for &action in kept.iter().filter(|action| still_enabled.contains(action)) {
            let last = after(protocol, &later, action);
            if last != later {
                leads_on = true;
                if take(protocol, after(protocol, &state, action), &others) != Some(last) {
                    return false;
                }
            }
        }
        // Otherwise a schedule that takes none of them would be lost, or put off for ever.
        leads_on || !protocol.has_room(&later)
    })
}

/// The state after all of `actions`, unless one of them is not enabled.
fn take<P: Protocol>(protocol: &P, mut state: P::State, actions: &[P::Action]) -> Option<P::State> {
    for action in actions {
        if !enabled(protocol, &state).contains(action) {
            return None;
        }
        state = after(protocol, &state, *action);
    }
    Some(state)
}

/// Whether the invariant holds in `state`, and of each step from there.
fn admits<P: Protocol>(protocol: &P, invariant: &Invariant<P>, state: &P::State) -> bool {
    if !invariant.is_of_steps() {
        return invariant.admits_state(protocol, state);
    }
    enabled(protocol, state).into_iter().all(|action| {
        invariant.admits_step(protocol, state, action, &after(protocol, state, action))
    })
}

fn successors<P: Protocol>(protocol: &P, state: &P::State) -> AHashSet<P::State> {
    let actions = enabled(protocol, state).into_iter();
    actions.map(|action| canonical(protocol, after(protocol, state, action))).collect()
}
