//! Searching a model: stateright for safety, and a traversal of our own for the rest.

mod budget;
mod graph;
mod liveness;
mod safety;
mod symmetry;
#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering;
use std::time::Instant;

use self::budget::CUT_SHORT;
pub(crate) use self::budget::{Budget, CutOff};
pub use self::graph::Graph;
use crate::define::{Property, Protocol, Rule};
use crate::plan::Plan;
use crate::schedule::Schedule;
use crate::{Query, Report, Trace, Verdict, Violation, Witness};

/// A graph of more states than this is not analysed once time is up.
const QUICK_TO_ANALYSE: usize = 100_000;

/// What the search of one scenario learned about one property.
struct Finding<A> {
    counterexample: Option<Schedule<A>>,
    witness: Option<Schedule<A>>,
    cut_off: Option<CutOff>,
}

/// The search of one scenario.
struct Search<P: Protocol> {
    states: usize,
    generated: usize,
    depth: usize,
    /// In the order of the plan's properties.
    findings: Vec<Finding<P::Action>>,
}

/// The searches of a plan's scenarios, in their order.
pub(crate) struct Outcome<P: Protocol> {
    searches: Vec<Search<P>>,
    seconds: f64,
}

/// A schedule, with the index of its scenario.
pub(crate) type Located<P> = (usize, Schedule<<P as Protocol>::Action>);

pub(crate) fn run<P: Protocol>(plan: &Plan<P>, query: &Query) -> Report {
    outcome(plan, &Budget::new(query)).report(plan)
}

pub(crate) fn outcome<P: Protocol>(plan: &Plan<P>, budget: &Budget) -> Outcome<P> {
    let (started, mut budget, mut searches) = (Instant::now(), budget.renewed(), Vec::new());
    for scenario in 0..plan.scenarios.len() {
        let search = Search::run(plan, scenario, &budget);
        let violated = search.findings.iter().any(|finding| finding.counterexample.is_some());
        budget.violated.fetch_or(violated, Ordering::Relaxed);
        budget.states = budget.states.map(|left| left.saturating_sub(search.states));
        searches.push(search);
    }
    Outcome { searches, seconds: started.elapsed().as_secs_f64() }
}

/// Any one counterexample, or none if every property holds.
pub(crate) fn counterexample_within<P: Protocol>(
    plan: &Plan<P>,
    budget: &Budget,
) -> Result<Option<Located<P>>, CutOff> {
    for scenario in 0..plan.scenarios.len() {
        let findings = Search::run(plan, scenario, &budget.renewed()).findings;
        let cut_off = findings.iter().find_map(|finding| finding.cut_off);
        if let Some(schedule) = findings.into_iter().find_map(|finding| finding.counterexample) {
            return Ok(Some((scenario, schedule)));
        }
        cut_off.map_or(Ok(()), Err)?;
    }
    Ok(None)
}

impl<P: Protocol> Search<P> {
    fn run(plan: &Plan<P>, scenario: usize, budget: &Budget) -> Self {
        let protocol = &plan.protocol(scenario);
        let invariants: Vec<_> = plan.properties.iter().map(|p| p.invariant()).collect();
        let needs_graph = plan.witnesses || invariants.iter().any(Option::is_none);
        let (safety, graph) = rayon::join(
            || safety::search(protocol, &invariants, budget, plan.suspect, !needs_graph),
            || needs_graph.then(|| Graph::within(protocol, budget)),
        );
        let (graph_states, graph_cut_off) =
            graph.as_ref().map_or((0, None), |g| (g.state_count(), g.cut_off));
        let depth = graph.as_ref().map_or(safety.depth, Graph::depth);

        let finding = |(property, unsafe_path): (&&Property<P>, Option<Vec<P::Action>>)| {
            let in_time = budget.has_time().err().filter(|_| graph_states > QUICK_TO_ANALYSE);
            let graph = graph.as_ref().filter(|_| in_time.is_none());
            let wanted = graph.filter(|_| plan.witnesses);
            let witness = wanted.and_then(|g| g.find(|state| property.witness.1(protocol, state)));
            let (counterexample, cut_off) = match property.rule {
                Rule::Always(_) => (unsafe_path.map(Schedule::from), safety.cut_off),
                Rule::Eventually { goal, fair, .. } => {
                    let goal = |state: &P::State| goal(protocol, state);
                    (
                        graph.and_then(|g| liveness::counterexample(g, goal, fair)),
                        graph_cut_off.or(in_time),
                    )
                }
                Rule::Possible => (None, graph_cut_off.or(in_time)),
            };
            Finding { counterexample, witness: witness.map(Schedule::from), cut_off }
        };
        let findings =
            plan.properties.iter().zip(safety.counterexamples.clone()).map(finding).collect();
        // Freeing millions of states takes a while, and nothing has to wait for it.
        rayon::spawn(move || drop(graph));
        Self {
            findings,
            states: safety.states.max(graph_states),
            generated: safety.generated,
            depth,
        }
    }
}

impl<P: Protocol> Outcome<P> {
    /// Searches again for the properties that another's violation left undecided.
    pub(crate) fn settled(mut self, plan: &Plan<P>, budget: &Budget) -> Self {
        let is_open = |outcome: &Self, index: usize| outcome.counterexample(index).is_none();
        for (scenario, invariants) in
            (0..plan.scenarios.len()).flat_map(|s| [(s, true), (s, false)])
        {
            let undecided = |&index: &usize| {
                self.searches[scenario].findings[index].cut_off == Some(CUT_SHORT)
                    && plan.properties[index].invariant().is_some() == invariants
                    && is_open(&self, index)
            };
            let indices: Vec<_> = (0..plan.properties.len()).filter(undecided).collect();
            let properties: Vec<_> = indices.iter().map(|&index| plan.properties[index]).collect();
            let budget = budget.renewed().bounded_for(&properties);
            let again = Plan { properties, witnesses: false, suspect: false, ..plan.clone() };
            let (again, search) =
                (Search::run(&again, scenario, &budget), &mut self.searches[scenario]);
            search.states = search.states.max(again.states);
            for (index, Finding { counterexample, cut_off, .. }) in
                indices.into_iter().zip(again.findings)
            {
                let witness = search.findings[index].witness.take();
                search.findings[index] = Finding { counterexample, witness, cut_off };
            }
        }
        self
    }

    /// The shortest counterexample to the plan's property with this index.
    pub(crate) fn counterexample(&self, property: usize) -> Option<(usize, &Schedule<P::Action>)> {
        self.shortest(|findings| &findings[property].counterexample)
    }

    pub(crate) fn report(&self, plan: &Plan<P>) -> Report {
        let mut report = Report {
            states: self.searches.iter().map(|search| search.states).sum(),
            generated: self.searches.iter().map(|search| search.generated).sum(),
            depth: self.searches.iter().map(|search| search.depth).max().unwrap_or(0),
            seconds: self.seconds,
            ..Report::new(plan)
        };
        let tell = |(scenario, schedule)| Trace::new(plan, scenario, schedule);
        for (index, &property) in plan.properties.iter().enumerate() {
            let Property { name, about, .. } = *property;
            let witness = self.shortest(|findings| &findings[index].witness);
            let cut_off = self.searches.iter().find_map(|search| search.findings[index].cut_off);
            if let Rule::Possible = property.rule {
                report.witnesses.extend(witness.map(|found| Witness {
                    name,
                    about,
                    trace: tell(found),
                }));
                if plan.properties.len() == 1 && cut_off.is_some() {
                    (report.verdict, report.cut_off) = (Verdict::Incomplete, cut_off);
                }
            } else {
                let violation =
                    self.counterexample(index).map(|found| Violation::new(property, tell(found)));
                report.add(name, violation, cut_off, witness.is_some());
            }
        }
        report
    }

    fn shortest(
        &self,
        pick: impl Fn(&[Finding<P::Action>]) -> &Option<Schedule<P::Action>>,
    ) -> Option<(usize, &Schedule<P::Action>)> {
        let searches = self.searches.iter().enumerate();
        let found =
            searches.filter_map(|(index, search)| Some((index, pick(&search.findings).as_ref()?)));
        found.min_by_key(|(_, schedule)| schedule.actions.len())
    }
}
