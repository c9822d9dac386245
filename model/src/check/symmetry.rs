//! Tries out a model's claim that some names are interchangeable.
//!
//! A new switch or property can make that claim false without anyone noticing, and a search that
//! trusted it would then skip real states. This is a test on random walks, not a proof.

use ahash::AHashSet;

use crate::define::{Predicate, Protocol};
use crate::schedule::{after, enabled};

const WALKS: u64 = 300;
const STEPS: usize = 40;

pub(super) fn canonical<P: Protocol>(protocol: &P, mut state: P::State) -> P::State {
    protocol.canonicalize(&mut state);
    state
}

/// Whether each state met has the verdicts and, up to renaming, the successors of its stand-in.
pub(super) fn is_sound<P: Protocol>(protocol: &P, invariants: &[Predicate<P>]) -> bool {
    let behaviour = |state: &P::State| {
        let next = enabled(protocol, state).into_iter().map(|a| after(protocol, state, a));
        let next: AHashSet<_> = next.map(|next| canonical(protocol, next)).collect();
        (next, invariants.iter().map(|holds| holds(protocol, state)).collect::<Vec<_>>())
    };
    (0..WALKS).all(|seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let step = |state: &P::State| {
            rng.choice(enabled(protocol, state)).map(|a| after(protocol, state, a))
        };
        std::iter::successors(Some(protocol.initial()), step).take(STEPS).all(|state| {
            let stand_in = canonical(protocol, state.clone());
            stand_in == state || behaviour(&stand_in) == behaviour(&state)
        })
    })
}
