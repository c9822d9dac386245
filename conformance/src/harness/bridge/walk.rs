//! The lockstep walk.
//!
//! Within small bounds it takes every transition of the model. It turns back at a state that it has
//! met before, but the reference holds more than the model does, and may have reached that state
//! with a different past. So seeded long walks follow, which never turn back, within larger bounds.

use std::vec::IntoIter;

use ahash::AHashSet;
use lockstep_model::define::Definition;
use lockstep_model::internals::{Scenario, Walker, sentence};
use rayon::prelude::*;
use serde::Serialize;

use super::{Bridge, Followed, events};
use crate::harness::{Failure, Judged};

/// The long walks in each scenario.
const LONG_WALKS: u64 = 60;

/// The result of `walk`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Walk {
    /// The transitions within the small bounds in which the reference was compared with the model.
    pub transitions: usize,
    /// The steps of the long walks in which it was. A step that is taken twice counts twice.
    pub long_walk_steps: usize,
    /// The transitions and steps in which the reference had no part.
    pub not_compared: usize,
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
    let Definition { scenarios, deep, wide, .. } = definition;
    let whole = scenarios.par_iter().map(|scenario| every_transition::<P>(scenario, switches));
    let all = scenarios.par_iter().chain(deep).chain(wide);
    let long = all.map(|scenario| long_walks::<P>(scenario, switches));
    total(whole.chain(long).collect::<Vec<_>>())
}

/// Keeps the first divergence.
pub(super) fn total(walks: impl IntoIterator<Item = Walk>) -> Walk {
    let mut total = Walk::default();
    for walk in walks {
        total.transitions += walk.transitions;
        total.long_walk_steps += walk.long_walk_steps;
        total.not_compared += walk.not_compared;
        total.divergence = total.divergence.or(walk.divergence);
    }
    total
}

fn every_transition<P: Bridge>(scenario: &Scenario<P::Bounds>, switches: &P::Switches) -> Walk {
    let mut bounds = scenario.bounds.clone();
    P::shrink(&mut bounds);
    let mut trail = Trail::new(P::new(bounds, switches.clone()));
    let divergence = trail.visit_all().err().map(|stop| trail.divergence(scenario, *stop.failure));
    Walk { transitions: trail.compared, long_walk_steps: 0, not_compared: trail.alone, divergence }
}

fn long_walks<P: Bridge>(scenario: &Scenario<P::Bounds>, switches: &P::Switches) -> Walk {
    let mut trail = Trail::new(P::new(scenario.bounds.clone(), switches.clone()));
    let stop = (0..LONG_WALKS).find_map(|seed| trail.wander(seed).err());
    let divergence = stop.map(|stop| trail.divergence(scenario, *stop.failure));
    Walk { transitions: 0, long_walk_steps: trail.compared, not_compared: trail.alone, divergence }
}

/// The schedule that is being followed, and the count of all steps so far.
struct Trail<P: Bridge> {
    model: P,
    path: Vec<P::Action>,
    compared: usize,
    alone: usize,
}

impl<P: Bridge> Trail<P> {
    fn new(model: P) -> Self {
        Self { model, path: Vec::new(), compared: 0, alone: 0 }
    }

    /// Goes depth first, so that only one path's twins are in memory.
    fn visit_all(&mut self) -> Judged {
        let mut seen = AHashSet::new();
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
            self.take(&mut state, &mut twin, action)?;
            if !seen.contains(&state) {
                seen.insert(state.clone());
                stack.push(self.fork(state, twin));
            }
        }
        Ok(())
    }

    fn wander(&mut self, seed: u64) -> Judged {
        self.path.clear();
        let mut walker = Walker::new(seed);
        let mut state = self.model.initial();
        let mut twin = self.model.twin()?;
        while let Some(action) = walker.choose(&self.enabled(&state)) {
            self.take(&mut state, &mut twin, action)?;
        }
        Ok(())
    }

    fn take(&mut self, state: &mut P::State, twin: &mut P::Twin, action: P::Action) -> Judged {
        self.path.push(action);
        match self.model.follow(state, twin, action)? {
            Followed::Compared => self.compared += 1,
            Followed::Alone => self.alone += 1,
        }
        Ok(())
    }

    fn fork(&self, state: P::State, twin: P::Twin) -> (P::State, P::Twin, IntoIter<P::Action>) {
        let actions = self.enabled(&state);
        (state, twin, actions.into_iter())
    }

    fn enabled(&self, state: &P::State) -> Vec<P::Action> {
        let mut actions = Vec::new();
        if self.model.has_room(state) {
            self.model.actions(state, &mut actions);
        }
        actions
    }

    fn divergence(&self, scenario: &Scenario<P::Bounds>, failure: Failure) -> Divergence {
        let mut state = self.model.initial();
        let mut trace = Vec::new();
        for &action in &self.path {
            trace.push(sentence(&events(&self.model, &mut state, action)));
        }
        Divergence { scenario: scenario.name, trace, failure }
    }
}
