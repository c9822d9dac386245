//! What no invariant can tell of a scenario: whether liveness holds, and what is possible.
//!
//! The whole [`Graph`] gives the shortest schedules, but keeps every state. A [sweep](super::sweep) keeps only
//! fingerprints. So a large space is swept, and only a violation sends the search back to build its graph.

use std::sync::atomic::Ordering::Relaxed;

use super::budget::{NO_SCHEDULE, SMALL, STATE_LIMIT};
use super::coverage::Stepper;
use super::reduction::Reductions;
use super::safety::{self, Order};
use super::schedule::{self, Schedule};
use super::{Budget, CutOff, Graph, Plan, liveness, sweep};
use crate::define::{Invariant, Property, Protocol, Rule};

/// A graph of more states than this is not analysed once time is up.
const QUICK_TO_ANALYSE: usize = 100_000;

/// The most states of a graph that is built after a sweep.
const GRAPH_STATES: usize = 1_200_000;

const TOO_LARGE: CutOff =
    "the search for further failures of liveness was cut short; check each property by itself";

pub(super) struct Survey<A> {
    pub(super) states: usize,
    pub(super) depth: usize,
    pub(super) cut_off: Option<CutOff>,
    /// For each of the plan's properties: the counterexample of one about liveness, or the witness of
    /// one that claims nothing.
    pub(super) schedules: Vec<Option<Schedule<A>>>,
}

pub(super) fn run<P: Protocol>(
    plan: &Plan<P>,
    stepper: &Stepper<P>,
    budget: &Budget,
) -> Survey<P::Action> {
    let surveyor = Surveyor { plan, stepper, budget };
    if plan.suspect || budget.wants_shortest() {
        return surveyor.by_graph(budget);
    }
    let small = surveyor.by_graph(&budget.at_most(SMALL));
    if small.cut_off != Some(STATE_LIMIT) {
        return small;
    }

    let swept = sweep::run(stepper, &plan.properties, surveyor.reductions(), budget);
    if let Some((index, long)) = swept.broken {
        let mut survey = surveyor.for_shorter_schedules().or(small);
        if survey.schedules[index].is_none() {
            let shrunk = schedule::shrink(&stepper.protocol, plan.properties[index], long);
            survey.schedules[index] = Some(shrunk);
        }
        return survey;
    }
    if swept.cut_off.is_some() && budget.violated.load(Relaxed) {
        return surveyor.by_graph(budget).or(small);
    }

    let mut survey =
        Survey { states: swept.states, depth: swept.depth, cut_off: swept.cut_off, ..small };
    if swept.cut_off == Some(STATE_LIMIT) {
        // The sweep has spent its states far from the start, and most violations lie near it.
        survey = survey.or(surveyor.by_graph(&budget.at_most(GRAPH_STATES)));
    }
    for (index, schedule) in survey.schedules.iter_mut().enumerate() {
        if schedule.is_none() {
            match surveyor.shortest_witness(index) {
                Ok(witness) => *schedule = witness,
                Err(reason) => survey.cut_off = survey.cut_off.or(Some(reason)),
            }
        }
    }
    survey
}

impl<A> Survey<A> {
    /// Takes from `other` the schedules that it lacks, as it may if time ran out before its analysis.
    fn or(mut self, other: Self) -> Self {
        for (own, theirs) in self.schedules.iter_mut().zip(other.schedules) {
            *own = own.take().or(theirs);
        }
        self
    }
}

struct Surveyor<'s, 'a, P: Protocol> {
    plan: &'s Plan<'a, P>,
    stepper: &'s Stepper<P>,
    budget: &'s Budget,
}

impl<P: Protocol> Surveyor<'_, '_, P> {
    fn by_graph(&self, budget: &Budget) -> Survey<P::Action> {
        let graph = Graph::within(self.stepper, budget);
        let mut survey = Survey {
            states: graph.state_count(),
            depth: graph.depth(),
            cut_off: graph.cut_off,
            schedules: vec![None; self.plan.properties.len()],
        };
        for (property, schedule) in self.plan.properties.iter().zip(&mut survey.schedules) {
            if graph.state_count() > QUICK_TO_ANALYSE
                && let Err(too_late) = budget.has_time()
            {
                survey.cut_off = survey.cut_off.or(Some(too_late));
                break;
            }
            *schedule = self.analyse(&graph, property);
        }
        // Freeing millions of states takes a while, and nothing has to wait for it.
        rayon::spawn(move || drop(graph));
        survey
    }

    fn analyse(&self, graph: &Graph<P>, property: &Property<P>) -> Option<Schedule<P::Action>> {
        let protocol = &self.stepper.protocol;
        if let (Rule::Possible, Some((_, is_reached))) = (&property.rule, property.witness)
            && self.plan.witnesses
        {
            return graph.find(|state| is_reached(protocol, state)).map(Schedule::from);
        }
        liveness::counterexample(graph, protocol, property)
    }

    /// The graph of a space that is known to hold a violation.
    fn for_shorter_schedules(&self) -> Survey<P::Action> {
        let mut survey = self.by_graph(&self.budget.at_most(GRAPH_STATES));
        if survey.states == GRAPH_STATES && survey.cut_off == Some(STATE_LIMIT) {
            survey.cut_off = Some(TOO_LARGE);
        }
        survey
    }

    /// The shortest way to a situation that is worth knowing, if the sweep has met it.
    fn shortest_witness(&self, index: usize) -> Result<Option<Schedule<P::Action>>, CutOff> {
        let property = self.plan.properties[index];
        let (Rule::Possible, Some((_, is_reached))) = (&property.rule, property.witness) else {
            return Ok(None);
        };
        if !self.plan.witnesses || !self.stepper.has_met(index) {
            return Ok(None);
        }
        let search = safety::Search {
            stepper: &Stepper::plain(self.stepper.protocol.clone()),
            invariants: &[Some(Invariant::Unreached(is_reached))],
            reports: false,
            on_found: &|_, _| {},
        };
        let mut outcome = search.run_in(Order::BreadthFirst, &self.budget.renewed());
        match outcome.counterexamples.pop().flatten() {
            Some(actions) => Ok(Some(actions.into())),
            None => Err(outcome.cut_off.unwrap_or(NO_SCHEDULE)),
        }
    }

    fn reductions(&self) -> Reductions {
        let mut goals = Vec::new();
        for (index, property) in self.plan.properties.iter().enumerate() {
            match &property.rule {
                Rule::Eventually { goal, .. } => goals.push(goal.clone()),
                // Its witness may be too rare for a test on walks, and nothing would say that it was missed.
                Rule::Possible if self.plan.witnesses && !self.stepper.has_met(index) => {
                    return Reductions::default();
                }
                Rule::Always(_) | Rule::Possible => {}
            }
        }
        Reductions::tried(self.stepper, &goals, self.budget)
    }
}
