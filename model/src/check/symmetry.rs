//! Tries out a model's claim that some names are interchangeable.
//!
//! A new switch or property can make that claim false without anyone noticing, and a search that
//! trusted it would then skip real states. This is a test on random walks, not a proof.

use ahash::AHashSet;

use super::schedule::{after, enabled};
use crate::define::{Invariant, Protocol};

const WALKS: u64 = 300;
const STEPS: usize = 40;

pub(super) fn canonical<P: Protocol>(protocol: &P, mut state: P::State) -> P::State {
    protocol.canonicalize(&mut state);
    state
}

/// Whether each state met has the verdicts and, up to renaming, the successors of its stand-in.
pub(crate) fn is_sound<P: Protocol>(protocol: &P, invariants: &[Invariant<P>]) -> bool {
    for seed in 0..WALKS {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut state = protocol.initial();
        for _ in 0..STEPS {
            let stand_in = canonical(protocol, state.clone());
            if stand_in != state {
                let same_verdicts = invariants.iter().all(|invariant| {
                    admits(protocol, invariant, &stand_in) == admits(protocol, invariant, &state)
                });
                if !same_verdicts || successors(protocol, &stand_in) != successors(protocol, &state)
                {
                    return false;
                }
            }
            let Some(action) = random.choice(enabled(protocol, &state)) else { break };
            state = after(protocol, &state, action);
        }
    }
    true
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
