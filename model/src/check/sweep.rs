//! Liveness in a space that is too large to keep.
//!
//! A schedule that stays away from its goal for ever ends inside one strongly connected component. Tarjan's
//! depth-first search finds those one after another, and needs only a fingerprint of each state that it has
//! left. Nearly every component is one state with a fair step that leads on, and no schedule can stay there.
//! Any other is built as a [`Graph`] of its own, and judged as a small space is.
//!
//! A model's stand-ins change only what counts as met before. The steps are always taken on real states, so
//! the path to a state is a real schedule, and so is a loop in a component's graph.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexSet;

use super::budget::{Budget, CUT_SHORT, CutOff, NO_ROOM, STRIDE};
use super::coverage::Stepper;
use super::fingerprint::Fingerprints;
use super::reduction::{Reductions, canonical};
use super::schedule::{Broken, Schedule};
use super::{Graph, liveness};
use crate::define::{Property, Protocol, Rule};

/// What a sweep has found. It ends at its first counterexample, which is seldom a short one.
pub(crate) struct Outcome<A> {
    pub(crate) states: usize,
    pub(crate) depth: usize,
    pub(crate) cut_off: Option<CutOff>,
    pub(crate) broken: Option<Broken<A>>,
}

/// Judges the liveness properties among `properties`.
pub(crate) fn run<P: Protocol>(
    stepper: &Stepper<P>,
    properties: &[&Property<P>],
    reductions: Reductions,
    budget: &Budget,
) -> Outcome<P::Action> {
    let mut sweep = Sweep {
        stepper,
        properties,
        reductions,
        budget,
        met: HashSet::default(),
        open: IndexSet::default(),
        path: Vec::new(),
        outcome: Outcome { states: 0, depth: 0, cut_off: None, broken: None },
    };
    if let Err(reason) = sweep.search() {
        sweep.outcome.cut_off = Some(reason);
    }
    sweep.outcome
}

struct Sweep<'a, P: Protocol> {
    stepper: &'a Stepper<P>,
    properties: &'a [&'a Property<P>],
    reductions: Reductions,
    budget: &'a Budget,
    met: HashSet<u64, ahash::RandomState>,
    /// The states whose component is not complete yet, in the order in which they were met.
    open: IndexSet<u64, ahash::RandomState>,
    /// From the first state to the one whose steps are being taken.
    path: Vec<Visit<P>>,
    outcome: Outcome<P::Action>,
}

/// A state on the path.
struct Visit<P: Protocol> {
    state: P::State,
    /// The enabled actions, less those that have turned out to change nothing.
    actions: Vec<P::Action>,
    /// How many of them have been taken.
    taken: usize,
    /// Its place in `open`.
    place: usize,
    /// The lowest place in `open` that its steps are known to lead back to.
    leads_back_to: Option<usize>,
}

impl<P: Protocol> Sweep<'_, P> {
    fn search(&mut self) -> Result<(), CutOff> {
        self.arrive(self.stepper.protocol.initial())?;
        while let Some(visit) = self.path.last_mut()
            && self.outcome.broken.is_none()
        {
            let Some(&action) = visit.actions.get(visit.taken) else {
                self.leave();
                continue;
            };
            let next = self.stepper.after(&visit.state, action);
            visit.taken += 1;
            self.arrive(next)?;
        }
        Ok(())
    }

    /// Goes on to the state that a step has led to, unless it has been met before.
    fn arrive(&mut self, state: P::State) -> Result<(), CutOff> {
        let fingerprint = self.fingerprint(&state);
        if self.met.insert(fingerprint) {
            return self.enter(state, fingerprint);
        }
        if let Some(place) = self.open.get_index_of(&fingerprint)
            && let Some(visit) = self.path.last_mut()
        {
            if state == visit.state {
                visit.taken -= 1;
                visit.actions.remove(visit.taken);
            } else {
                visit.lead_back_to(place);
            }
        }
        Ok(())
    }

    fn enter(&mut self, state: P::State, fingerprint: u64) -> Result<(), CutOff> {
        // After a violation it is the shortest schedules that are wanted, and this search has none.
        if self.budget.violated.load(Relaxed) {
            return Err(CUT_SHORT);
        }
        self.budget.admit(self.outcome.states)?;
        self.outcome.states += 1;
        self.outcome.depth = self.outcome.depth.max(self.path.len());
        if self.outcome.states.is_multiple_of(STRIDE) {
            self.budget.progress.states.fetch_add(STRIDE, Relaxed);
            self.budget.progress.depth.fetch_max(self.outcome.depth, Relaxed);
        }
        if !self.stepper.protocol.has_room(&state) {
            self.outcome.cut_off = Some(NO_ROOM);
        }
        let (place, _) = self.open.insert_full(fingerprint);
        let mut actions = self.stepper.enabled(&state);
        if self.reductions.prioritizes {
            self.stepper.protocol.prioritize(&state, &mut actions);
        }
        self.path.push(Visit { state, actions, taken: 0, place, leads_back_to: None });
        Ok(())
    }

    /// Leaves a state whose steps have all been taken. If it is the first of its component, that is complete.
    fn leave(&mut self) {
        let Some(visit) = self.path.pop() else { return };
        if let Some(place) = visit.leads_back_to.filter(|&place| place < visit.place) {
            if let Some(earlier) = self.path.last_mut() {
                earlier.lead_back_to(place);
            }
            return;
        }
        if visit.leads_back_to.is_some() || self.may_be_stuck(&visit) {
            self.judge_component(&visit);
        }
        while self.open.len() > visit.place {
            self.open.pop();
        }
    }

    /// Whether a state misses a goal, and no fair step leads out of it.
    fn may_be_stuck(&self, visit: &Visit<P>) -> bool {
        self.properties.iter().any(|property| {
            let Rule::Eventually { goal, fair, .. } = &property.rule else { return false };
            !visit.actions.iter().any(fair)
                && !goal.admits_state(&self.stepper.protocol, &visit.state)
        })
    }

    fn judge_component(&mut self, first: &Visit<P>) {
        let protocol = &self.stepper.protocol;
        let is_inside = |state: &P::State| {
            let place = self.open.get_index_of(&self.fingerprint(state));
            place.is_some_and(|place| place >= first.place)
        };
        let graph = Graph::part(protocol, first.state.clone(), &is_inside, self.budget);
        self.outcome.cut_off = self.outcome.cut_off.or(graph.cut_off);
        for (index, property) in self.properties.iter().enumerate() {
            let Some(inside) = liveness::counterexample(&graph, protocol, property) else {
                continue;
            };
            let way_in = self.path.iter().map(|visit| visit.actions[visit.taken - 1]);
            let schedule = Schedule {
                actions: way_in.chain(inside.actions).collect(),
                repeats_from: inside.repeats_from.map(|step| self.path.len() + step),
            };
            self.outcome.broken = Some((index, schedule));
            return;
        }
    }

    fn fingerprint(&self, state: &P::State) -> u64 {
        if self.reductions.renames {
            let stand_in = canonical(&self.stepper.protocol, state.clone());
            return Fingerprints::FOR_LIVENESS.of(&stand_in);
        }
        Fingerprints::FOR_LIVENESS.of(state)
    }
}

impl<P: Protocol> Visit<P> {
    fn lead_back_to(&mut self, place: usize) {
        self.leads_back_to = Some(self.leads_back_to.map_or(place, |known| known.min(place)));
    }
}
