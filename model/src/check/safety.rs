//! Invariants, checked by stateright.
//!
//! Its search cannot say whether it was exhaustive, ignores its timeout on one thread, and lets a
//! later counterexample overwrite an earlier one while other properties are open. So it is given
//! one property, "all watched invariants hold", which also keeps the budget.
//!
//! Breadth-first order on one thread gives shortest schedules. Depth-first order uses every core
//! and a tenth of the memory. So a large space is searched depth first, and only a violation sends
//! the search back to find the shortest way there.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use stateright::{Checker, Model, Property};

use super::budget::{Budget, CutOff, NO_ROOM, NO_SCHEDULE, STATE_LIMIT, STRIDE, UNSOUND_SYMMETRY};
use super::coverage::Stepper;
use super::schedule::{after, enabled};
use super::symmetry;
use crate::define::{Invariant, Protocol};

const WATCHED: &str = "the watched invariants hold";

/// The states that are searched breadth first before a space counts as large.
const SMALL: usize = 10_000;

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

/// Finds a counterexample to each invariant: a shortest one, unless the budget ends first. An entry
/// of `None` is passed over. `reports` says whether this search is the one to show its progress.
pub(crate) fn search<P: Protocol>(
    stepper: &Stepper<P>,
    invariants: &[Option<Invariant<P>>],
    budget: &Budget,
    suspect: bool,
    reports: bool,
) -> Outcome<P::Action> {
    let is_small = budget.states.is_some_and(|limit| limit <= SMALL);
    if suspect || budget.violated.load(Relaxed) || budget.steps.is_some() || is_small {
        return search_in(Order::BreadthFirst, stepper, invariants, budget, reports);
    }
    let mut small = budget.clone();
    small.states = Some(SMALL);
    let mut outcome = search_in(Order::BreadthFirst, stepper, invariants, &small, reports);
    if outcome.cut_off != Some(STATE_LIMIT) {
        return outcome;
    }
    if !outcome.is_violated() {
        outcome = search_in(Order::DepthFirst, stepper, invariants, &budget.renewed(), reports);
    }
    if !outcome.is_violated() {
        return outcome;
    }
    let mut shortest = search_in(Order::BreadthFirst, stepper, invariants, budget, reports);
    for (short, long) in shortest.counterexamples.iter_mut().zip(outcome.counterexamples) {
        if short.is_none() {
            *short = long;
        }
    }
    shortest
}

impl<A> Outcome<A> {
    fn is_violated(&self) -> bool {
        self.counterexamples.iter().any(Option::is_some)
    }
}

/// Breadth first it goes on to the other invariants after a violation. Depth first it stops there.
pub(crate) fn search_in<P: Protocol>(
    order: Order,
    stepper: &Stepper<P>,
    invariants: &[Option<Invariant<P>>],
    budget: &Budget,
    reports: bool,
) -> Outcome<P::Action> {
    let protocol = &stepper.protocol;
    let mut open = invariants.to_vec();
    let counterexamples = vec![None; open.len()];
    let mut outcome = Outcome { states: 0, generated: 0, depth: 0, cut_off: None, counterexamples };
    while open.iter().any(Option::is_some) {
        let invariants: Vec<_> = open.iter().flatten().cloned().collect();
        let renames = order == Order::DepthFirst && budget.symmetry;
        let watcher = Watcher {
            stepper: stepper.clone(),
            renames: renames && symmetry::is_sound(protocol, &invariants),
            invariants,
            budget: budget.clone(),
            reports,
            visited: AtomicUsize::new(0),
            violated: AtomicBool::new(false),
            stopped: OnceLock::new(),
            outgrown: OnceLock::new(),
        };
        let found = match order {
            Order::BreadthFirst => {
                // The first state has depth 1, and stateright stops short of its target. 0 is no limit.
                let target = budget.steps.map_or(0, |steps| steps + 2);
                let checker = watcher.checker().threads(1).target_max_depth(target);
                finish(checker.spawn_bfs(), &mut outcome)
            }
            Order::DepthFirst => {
                let threads = rayon::current_num_threads();
                finish(watcher.checker().threads(threads).spawn_dfs(), &mut outcome)
            }
        };
        let Some((actions, states)) = found else { break };
        for (invariant, found) in open.iter_mut().zip(&mut outcome.counterexamples) {
            if invariant.take_if(|open| !open.admits_end(protocol, &states, &actions)).is_some() {
                *found = Some(actions.clone());
            }
        }
        if order == Order::DepthFirst {
            break;
        }
        budget.violated.store(true, Relaxed);
    }
    outcome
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
#[derive(Clone, Debug, PartialEq, Hash)]
struct Reached<S> {
    state: S,
    by_bad_step: bool,
}

/// A [`Protocol`] as a stateright model.
struct Watcher<P: Protocol> {
    stepper: Stepper<P>,
    invariants: Vec<Invariant<P>>,
    budget: Budget,
    renames: bool,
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
            && self.invariants.iter().all(|each| each.admits_state(protocol, &reached.state))
    }

    /// What the search keeps of a step from `before` to `next`.
    fn reach(&self, before: &P::State, action: P::Action, mut next: P::State) -> Reached<P::State> {
        let protocol = &self.stepper.protocol;
        let by_bad_step =
            !self.invariants.iter().all(|each| each.admits_step(protocol, before, action, &next));
        if self.renames {
            protocol.canonicalize(&mut next);
        }
        Reached { state: next, by_bad_step }
    }

    /// The search's path may be one of stand-ins, so each step is taken again under the real names.
    fn retrace(&self, path: &[Box<Reached<P::State>>]) -> Option<Run<P>> {
        let protocol = &self.stepper.protocol;
        let mut actions = Vec::new();
        let mut states = vec![protocol.initial()];
        for stand_in in &path[1..] {
            let state = &states[actions.len()];
            let action = enabled(protocol, state).into_iter().find(|&action| {
                self.reach(state, action, after(protocol, state, action)) == **stand_in
            })?;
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
        actions.extend(self.stepper.enabled(&reached.state));
    }

    fn next_state(&self, reached: &Self::State, action: P::Action) -> Option<Self::State> {
        let next = self.stepper.after(&reached.state, action);
        Some(Box::new(self.reach(&reached.state, action, next)))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::<Self>::always(WATCHED, |watcher, state| watcher.visit(state))]
    }
}
