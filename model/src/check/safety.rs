//! Invariants, checked by stateright.
//!
//! Its search cannot say whether it was exhaustive, ignores its timeout on one thread, and lets a
//! later counterexample overwrite an earlier one while other properties are open. So it is given
//! one property, "all watched invariants hold", which also keeps the budget.
//!
//! Breadth-first order on one thread gives shortest schedules. Depth-first order uses every core
//! and a tenth of the memory. So a large space is searched depth first, and only a violation sends
//! the search back to find the shortest way there.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use stateright::{Checker, Model, Property};

use super::budget::{
    Budget, CutOff, NO_ROOM, NO_SCHEDULE, SMALL, STATE_LIMIT, STRIDE, UNSOUND_SYMMETRY,
};
use super::coverage::Stepper;
use super::fingerprint::Fingerprints;
use super::reduction::Reductions;
use super::schedule::{after, enabled};
use crate::define::{Invariant, Protocol};

const WATCHED: &str = "the watched invariants hold";

pub(crate) struct Outcome<A> {
    pub(crate) states: usize,
    pub(crate) generated: usize,
    pub(crate) depth: usize,
    pub(crate) cut_off: Option<CutOff>,
    /// In the order of the invariants.
    pub(crate) counterexamples: Vec<Option<Vec<A>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    BreadthFirst,
    DepthFirst,
}

/// The search of one scenario.
pub(crate) struct Search<'a, P: Protocol> {
    pub(crate) stepper: &'a Stepper<P>,
    /// An entry of `None` is passed over.
    pub(crate) invariants: &'a [Option<Invariant<P>>],
    /// Whether this search is the one to show its progress.
    pub(crate) reports: bool,
    /// Is given each shortest counterexample as soon as it is found, with the index of its invariant.
    pub(crate) on_found: &'a (dyn Fn(usize, &[P::Action]) + Sync),
}

impl<A: Clone> Outcome<A> {
    fn new(invariants: usize) -> Self {
        let counterexamples = vec![None; invariants];
        Self { states: 0, generated: 0, depth: 0, cut_off: None, counterexamples }
    }

    fn is_violated(&self) -> bool {
        self.counterexamples.iter().any(Option::is_some)
    }
}

impl<P: Protocol> Search<'_, P> {
    /// Finds a counterexample to each invariant: a shortest one, unless the budget ends first.
    pub(crate) fn run(&self, suspect: bool, budget: &Budget) -> Outcome<P::Action> {
        if suspect || budget.wants_shortest() {
            return self.run_in(Order::BreadthFirst, budget);
        }
        let mut outcome = self.run_in(Order::BreadthFirst, &budget.at_most(SMALL));
        if outcome.cut_off != Some(STATE_LIMIT) {
            return outcome;
        }
        if !outcome.is_violated() {
            outcome = self.run_in(Order::DepthFirst, &budget.renewed());
        }
        if !outcome.is_violated() {
            return outcome;
        }
        let mut shortest = self.run_in(Order::BreadthFirst, budget);
        for (short, long) in shortest.counterexamples.iter_mut().zip(outcome.counterexamples) {
            if short.is_none() {
                *short = long;
            }
        }
        shortest
    }

    /// Breadth first it goes on to the other invariants after a violation. Depth first it stops there.
    pub(crate) fn run_in(&self, order: Order, budget: &Budget) -> Outcome<P::Action> {
        let protocol = &self.stepper.protocol;
        let mut open = self.invariants.to_vec();
        let mut outcome = Outcome::new(open.len());
        while open.iter().any(Option::is_some) {
            let invariants = open.iter().flatten().cloned().collect();
            let Some((actions, states)) = self.find_one(order, invariants, budget, &mut outcome)
            else {
                break;
            };
            for (index, invariant) in open.iter_mut().enumerate() {
                if invariant.take_if(|it| !it.admits_end(protocol, &states, &actions)).is_none() {
                    continue;
                }
                if order == Order::BreadthFirst {
                    (self.on_found)(index, &actions);
                }
                outcome.counterexamples[index] = Some(actions.clone());
            }
            if order == Order::DepthFirst {
                break;
            }
            budget.violated.store(true, Relaxed);
        }
        outcome
    }

    /// A shortest run that breaks anything, in the place of each invariant that it breaks.
    pub(crate) fn first(&self, budget: &Budget) -> Vec<Option<Vec<P::Action>>> {
        let mut outcome = Outcome::new(self.invariants.len());
        let invariants: Vec<_> = self.invariants.iter().flatten().cloned().collect();
        if !invariants.is_empty()
            && let Some((actions, states)) =
                self.find_one(Order::BreadthFirst, invariants, budget, &mut outcome)
        {
            let protocol = &self.stepper.protocol;
            for (invariant, found) in self.invariants.iter().zip(&mut outcome.counterexamples) {
                if invariant.as_ref().is_some_and(|it| !it.admits_end(protocol, &states, &actions))
                {
                    *found = Some(actions.clone());
                }
            }
        }
        outcome.counterexamples
    }

    /// A run that breaks any of `invariants`.
    fn find_one(
        &self,
        order: Order,
        invariants: Vec<Invariant<P>>,
        budget: &Budget,
        outcome: &mut Outcome<P::Action>,
    ) -> Option<Run<P>> {
        let reductions = match order {
            Order::BreadthFirst => Reductions::default(),
            Order::DepthFirst => Reductions::tried(self.stepper, &invariants, budget),
        };
        let (of_steps, of_states) = invariants.into_iter().partition(Invariant::is_of_steps);
        let watcher = Watcher {
            stepper: self.stepper.clone(),
            reductions,
            of_states,
            of_steps,
            budget: budget.clone(),
            reports: self.reports,
            visited: AtomicUsize::new(0),
            violated: AtomicBool::new(false),
            stopped: OnceLock::new(),
            outgrown: OnceLock::new(),
        };
        match order {
            Order::BreadthFirst => {
                // The first state has depth 1, and stateright stops short of its target. 0 is no limit.
                let target = budget.steps.map_or(0, |steps| steps + 2);
                finish(watcher.checker().threads(1).target_max_depth(target).spawn_bfs(), outcome)
            }
            Order::DepthFirst => {
                let threads = rayon::current_num_threads();
                finish(watcher.checker().threads(threads).spawn_dfs(), outcome)
            }
        }
    }
}

/// A schedule, and the states that it passes through.
type Run<P> = (Vec<<P as Protocol>::Action>, Vec<<P as Protocol>::State>);

/// Waits for a search, and returns its run to a violation.
fn finish<P: Protocol>(
    mut checker: impl Checker<Watcher<P>> + Sync,
    outcome: &mut Outcome<P::Action>,
) -> Option<Run<P>> {
    let workers = checker.handles();
    let (working, done) = mpsc::channel::<()>();
    let checker = &checker;
    let watcher = checker.model();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                if watcher.reports {
                    watcher.budget.progress.depth.fetch_max(depth(checker), Relaxed);
                }
            }
        });
        let _working = working;
        for worker in workers {
            worker.join().expect("a step does not panic");
        }
    });
    outcome.states = outcome.states.max(watcher.visited.load(Relaxed));
    outcome.generated = outcome.generated.max(checker.state_count());
    outcome.depth = outcome.depth.max(depth(checker));
    outcome.cut_off = watcher.stopped.get().or(watcher.outgrown.get()).copied();

    let Some(path) = checker.discovery(WATCHED).filter(|path| !watcher.holds(path.last_state()))
    else {
        // A thread that ran out of budget can overwrite another's counterexample.
        if watcher.violated.load(Relaxed) {
            outcome.cut_off = Some(NO_SCHEDULE);
        }
        return None;
    };
    let run = watcher.retrace(&path.into_states());
    if run.is_none() {
        outcome.cut_off = Some(UNSOUND_SYMMETRY);
    }
    run
}

/// stateright counts the first state as depth 1.
fn depth<P: Protocol>(checker: &impl Checker<Watcher<P>>) -> usize {
    checker.max_depth().saturating_sub(1)
}

/// stateright judges only states. So a step that breaks an invariant leads to a marked copy of its
/// state, which the search has not met before.
#[derive(Clone, Debug, PartialEq)]
struct Reached<S> {
    state: S,
    by_bad_step: bool,
}

impl<S: Hash> Hash for Reached<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(Fingerprints::FOR_SAFETY.of(&(&self.state, self.by_bad_step)));
    }
}

/// A [`Protocol`] as a stateright model.
struct Watcher<P: Protocol> {
    stepper: Stepper<P>,
    of_states: Vec<Invariant<P>>,
    of_steps: Vec<Invariant<P>>,
    budget: Budget,
    reductions: Reductions,
    reports: bool,
    visited: AtomicUsize,
    violated: AtomicBool,
    stopped: OnceLock<CutOff>,
    outgrown: OnceLock<CutOff>,
}

impl<P: Protocol> Watcher<P> {
    fn holds(&self, reached: &Reached<P::State>) -> bool {
        let protocol = &self.stepper.protocol;
        !reached.by_bad_step
            && self.of_states.iter().all(|each| each.admits_state(protocol, &reached.state))
    }

    /// What the search keeps of a step from `before`. The state is copied once, to where it stays.
    fn reach(&self, before: &Reached<P::State>, action: P::Action) -> Box<Reached<P::State>> {
        let protocol = &self.stepper.protocol;
        let mut next = Box::new(before.clone());
        self.stepper.step(&mut next.state, action);
        let mut invariants = self.of_steps.iter();
        next.by_bad_step =
            !invariants.all(|each| each.admits_step(protocol, &before.state, action, &next.state));
        if self.reductions.renames {
            protocol.canonicalize(&mut next.state);
        }
        next
    }

    /// The search's path may be one of stand-ins, so each step is taken again under the real names.
    fn retrace(&self, path: &[Box<Reached<P::State>>]) -> Option<Run<P>> {
        let protocol = &self.stepper.protocol;
        let mut actions = Vec::new();
        let mut states = vec![protocol.initial()];
        for stand_in in &path[1..] {
            let state = &states[actions.len()];
            let before = Reached { state: state.clone(), by_bad_step: false };
            let mut choices = enabled(protocol, state).into_iter();
            let action = choices.find(|&action| self.reach(&before, action) == *stand_in)?;
            states.push(after(protocol, state, action));
            actions.push(action);
        }
        Some((actions, states))
    }

    /// Called once for each unique state. Returning false ends the search.
    fn visit(&self, reached: &Reached<P::State>) -> bool {
        let before = self.visited.fetch_add(1, Relaxed);
        if let Err(reason) = self.budget.admit(before) {
            self.visited.fetch_sub(1, Relaxed);
            self.stopped.get_or_init(|| reason);
            // Another thread's counterexample must not be overwritten.
            return self.violated.load(Relaxed);
        }
        if self.reports && (before + 1).is_multiple_of(STRIDE) {
            self.budget.progress.states.fetch_add(STRIDE, Relaxed);
        }
        let holds = self.holds(reached);
        if !holds {
            self.violated.store(true, Relaxed);
        }
        holds
    }
}

impl<P: Protocol> Model for Watcher<P> {
    /// Boxed, because stateright moves each state several times.
    type State = Box<Reached<P::State>>;
    type Action = P::Action;

    fn init_states(&self) -> Vec<Self::State> {
        vec![Box::new(Reached { state: self.stepper.protocol.initial(), by_bad_step: false })]
    }

    fn actions(&self, reached: &Self::State, actions: &mut Vec<P::Action>) {
        if !self.stepper.protocol.has_room(&reached.state) {
            self.outgrown.get_or_init(|| NO_ROOM);
        }
        self.stepper.list_enabled(&reached.state, actions);
        if self.reductions.prioritizes {
            self.stepper.protocol.prioritize(&reached.state, actions);
        }
    }

    fn next_state(&self, reached: &Self::State, action: P::Action) -> Option<Self::State> {
        Some(self.reach(reached, action))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::<Self>::always(WATCHED, |watcher, state| watcher.visit(state))]
    }
}
