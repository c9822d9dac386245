//! The lockstep walk.

use std::vec::IntoIter;

use ahash::AHashSet;
use lockstep_model::define::Definition;
use lockstep_model::internals::{Scenario, sentence};
use rayon::prelude::*;
use serde::Serialize;

use super::{Bridge, events};
use crate::harness::{Failure, Stop};

/// The result of `walk`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Walk {
    /// The transitions that were compared.
    pub transitions: usize,
    /// The first difference found, if any.
    pub divergence: Option<Divergence>,
}

/// A schedule after which model and reference differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// The scenario that it belongs to.
    pub scenario: &'static str,
    /// What the model does, one sentence a step.
    pub trace: Vec<String>,
    /// How the reference differs at the last step.
    pub failure: Failure,
}

/// Walks one design, in every scenario.
pub(crate) fn walk<P: Bridge>(definition: &Definition<P>, switches: &P::Switches) -> Walk {
    let scenarios = definition.scenarios.par_iter();
    let walks: Vec<_> = scenarios.map(|scenario| walk_scenario::<P>(scenario, switches)).collect();
    total(walks)
}

fn walk_scenario<P: Bridge>(scenario: &Scenario<P::Bounds>, switches: &P::Switches) -> Walk {
    let mut bounds = scenario.bounds.clone();
    P::shrink(&mut bounds);
    let model = P::new(bounds, switches.clone());
    let mut walker = Walker { model, seen: AHashSet::new(), path: Vec::new(), transitions: 0 };
    let divergence = walker.visit().err().map(|stop| Divergence {
        scenario: scenario.name,
        trace: walker.narrate(),
        failure: *stop.failure,
    });
    Walk { transitions: walker.transitions, divergence }
}

/// Keeps the first divergence.
pub(super) fn total(walks: impl IntoIterator<Item = Walk>) -> Walk {
    let mut total = Walk { transitions: 0, divergence: None };
    for walk in walks {
        total.transitions += walk.transitions;
        total.divergence = total.divergence.or(walk.divergence);
    }
    total
}

/// Goes depth first, so that only one path's twins are in memory.
struct Walker<P: Bridge> {
    model: P,
    seen: AHashSet<P::State>,
    path: Vec<P::Action>,
    transitions: usize,
}

impl<P: Bridge> Walker<P> {
    fn visit(&mut self) -> Result<(), Stop> {
        // Paths run to thousands of steps, which is too deep for recursion.
        let mut stack = vec![self.fork(self.model.initial(), self.model.twin()?)];
        while let Some((state, twin, untried)) = stack.last_mut() {
            let Some(action) = untried.next() else {
                stack.pop();
                continue;
            };
            let mut state = state.clone();
            let mut twin = twin.clone();
            self.path.truncate(stack.len() - 1);
            self.path.push(action);
            self.transitions += 1;
            self.model.follow(&mut state, &mut twin, action)?;
            if self.model.has_room(&state) && !self.seen.contains(&state) {
                self.seen.insert(state.clone());
                stack.push(self.fork(state, twin));
            }
        }
        Ok(())
    }

    fn fork(&self, state: P::State, twin: P::Twin) -> (P::State, P::Twin, IntoIter<P::Action>) {
        let mut actions = Vec::new();
        self.model.actions(&state, &mut actions);
        (state, twin, actions.into_iter())
    }

    fn narrate(&self) -> Vec<String> {
        let mut state = self.model.initial();
        let mut sentences = Vec::new();
        for &action in &self.path {
            sentences.push(sentence(&events(&self.model, &mut state, action)));
        }
        sentences
    }
}
