//! Invariants, checked by stateright.
//!
//! Its search cannot say whether it was exhaustive, ignores its timeout on one thread, and lets a
//! later counterexample overwrite an earlier one while other properties are open. So it is given
//! one property, "all watched invariants hold", which also keeps the budget. The first failure
//! ends the search, and breadth-first order makes that schedule a shortest one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use stateright::{Checker, Model, Property};

use super::{Budget, CutOff, NO_ROOM};
use crate::protocol::{Predicate, Protocol};
use crate::story::Story;

const WATCHED: &str = "the watched invariants hold";

pub(super) struct Outcome<A> {
    pub(super) states: usize,
    pub(super) cut_off: Option<CutOff>,
    /// In the order of the invariants.
    pub(super) counterexamples: Vec<Option<Vec<A>>>,
}

/// Finds a shortest counterexample to each invariant. An entry of `None` is passed over.
pub(super) fn search<P: Protocol>(
    protocol: &P,
    invariants: &[Option<Predicate<P>>],
    budget: &Budget,
) -> Outcome<P::Action> {
    let mut open = invariants.to_vec();
    let mut outcome = Outcome { states: 0, cut_off: None, counterexamples: vec![None; open.len()] };
    while open.iter().any(Option::is_some) {
        let watcher = Watcher {
            protocol: protocol.clone(),
            invariants: open.iter().flatten().copied().collect(),
            budget: budget.clone(),
            visited: AtomicUsize::new(0),
            stopped: OnceLock::new(),
            outgrown: OnceLock::new(),
        };
        let checker = watcher.checker().threads(1).spawn_bfs().join();
        let watcher = checker.model();
        outcome.states = outcome.states.max(watcher.visited.load(Ordering::Relaxed));
        outcome.cut_off = watcher.stopped.get().or(watcher.outgrown.get()).copied();
        let (Some(path), None) = (checker.discovery(WATCHED), watcher.stopped.get()) else {
            break;
        };
        budget.violated.store(true, Ordering::Relaxed);
        for (invariant, found) in open.iter_mut().zip(&mut outcome.counterexamples) {
            if invariant.take_if(|holds| !holds(protocol, path.last_state())).is_some() {
                *found = Some(path.clone().into_actions());
            }
        }
    }
    outcome
}

/// A [`Protocol`] as a stateright model.
struct Watcher<P: Protocol> {
    protocol: P,
    invariants: Vec<Predicate<P>>,
    budget: Budget,
    visited: AtomicUsize,
    stopped: OnceLock<CutOff>,
    outgrown: OnceLock<CutOff>,
}

impl<P: Protocol> Watcher<P> {
    /// Called once for each unique state. Returning false ends the search.
    fn visit(&self, state: &P::State) -> bool {
        if let Err(reason) = self.budget.admit(self.visited.load(Ordering::Relaxed)) {
            self.stopped.get_or_init(|| reason);
            return false;
        }
        self.visited.fetch_add(1, Ordering::Relaxed);
        self.invariants.iter().all(|holds| holds(&self.protocol, state))
    }
}

impl<P: Protocol> Model for Watcher<P> {
    type State = P::State;
    type Action = P::Action;

    fn init_states(&self) -> Vec<P::State> {
        vec![self.protocol.initial()]
    }

    fn actions(&self, state: &P::State, actions: &mut Vec<P::Action>) {
        if self.protocol.has_room(state) {
            self.protocol.actions(state, actions);
        } else {
            self.outgrown.get_or_init(|| NO_ROOM);
        }
    }

    fn next_state(&self, state: &P::State, action: P::Action) -> Option<P::State> {
        let mut next = state.clone();
        self.protocol.step(&mut next, action, &mut Story::muted());
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(WATCHED, Self::visit)]
    }
}
