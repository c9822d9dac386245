//! Searching a model: stateright for safety, and a traversal of our own for the rest.

mod graph;
mod liveness;
mod safety;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use serde_json::Map;

use crate::catalog::{Plan, Query, Scenario};
use crate::protocol::{Property, Protocol, Rule};
use crate::report::{PropertyResult, Report, Trace, Verdict, Violation, Witness};
use crate::settings::Settings;
use crate::story::{Story, sentence};
pub use graph::Graph;

/// When a search gives up.
#[derive(Clone, Default)]
struct Budget {
    states: Option<usize>,
    deadline: Option<Instant>,
    /// Set by the first violation, in any scenario.
    violated: Arc<AtomicBool>,
}

/// A faulty design can have far more states than the reference, and one violation settles its
/// verdict. So unless a state limit was given, this much of each scenario is searched for others.
const STATES_AFTER_VIOLATION: usize = 250_000;

/// Why a search left states out.
type CutOff = &'static str;

const NO_ROOM: CutOff = "a state outgrew what the model can represent";

impl Budget {
    /// Whether a search that has visited `states` may visit one more.
    fn admit(&self, states: usize) -> Result<(), CutOff> {
        if self.states.is_some_and(|limit| states >= limit) {
            return Err("the state limit was reached");
        }
        let settled = self.states.is_none() && self.violated.load(Ordering::Relaxed);
        if settled && states >= STATES_AFTER_VIOLATION {
            return Err(
                "the search for further violations was cut short; a state limit extends it",
            );
        }
        // Reading the clock costs about as much as visiting a state.
        if states.is_multiple_of(256) && self.deadline.is_some_and(|at| Instant::now() >= at) {
            return Err("the time limit was reached");
        }
        Ok(())
    }
}

/// A path from the initial state. For liveness it ends in a loop, which may be empty.
struct Schedule<A> {
    actions: Vec<A>,
    repeats_from: Option<usize>,
}

impl<A> From<Vec<A>> for Schedule<A> {
    fn from(actions: Vec<A>) -> Self {
        let repeats_from = None;
        Self { actions, repeats_from }
    }
}

/// What the search of one scenario learned about one property.
struct Finding<A> {
    counterexample: Option<Schedule<A>>,
    witness: Option<Schedule<A>>,
}

/// The search of one scenario.
struct Search<P: Protocol> {
    scenario: &'static str,
    protocol: P,
    states: usize,
    cut_off: Option<CutOff>,
    /// In the order of the plan's properties.
    findings: Vec<Finding<P::Action>>,
}

impl<P: Protocol> Search<P> {
    fn run(plan: &Plan<P>, scenario: &Scenario<P::Bounds>, budget: &Budget) -> Self {
        let protocol = P::new(scenario.bounds.clone(), plan.switches.clone());
        let invariant = |property: &&Property<P>| match property.rule {
            Rule::Always(holds) => Some(holds),
            _ => None,
        };
        let invariants: Vec<_> = plan.properties.iter().map(invariant).collect();
        let needs_graph = plan.witnesses || invariants.iter().any(Option::is_none);
        let (safety, graph) = rayon::join(
            || safety::search(&protocol, &invariants, budget),
            || needs_graph.then(|| Graph::within(&protocol, budget)),
        );

        let finding = |(property, unsafe_path): (&&Property<P>, Option<Vec<P::Action>>)| Finding {
            counterexample: match (&property.rule, &graph) {
                (&Rule::Eventually { goal, fair, .. }, Some(graph)) => {
                    liveness::counterexample(graph, |state| goal(&protocol, state), fair)
                }
                _ => unsafe_path.map(Schedule::from),
            },
            witness: graph
                .as_ref()
                .and_then(|graph| graph.find(|state| property.witness.1(&protocol, state)))
                .map(Schedule::from),
        };
        let findings = plan.properties.iter().zip(safety.counterexamples);
        Self {
            findings: findings.map(finding).collect(),
            scenario: scenario.name,
            states: safety.states.max(graph.as_ref().map_or(0, Graph::state_count)),
            cut_off: safety.cut_off.or(graph.and_then(|graph| graph.cut_off)),
            protocol,
        }
    }

    fn narrate(&self, schedule: &Schedule<P::Action>) -> Trace {
        let mut state = self.protocol.initial();
        let step = |&action| {
            let mut story = Story::recorded();
            self.protocol.step(&mut state, action, &mut story);
            sentence(&story.into_events())
        };
        Trace {
            scenario: self.scenario,
            steps: schedule.actions.iter().map(step).collect(),
            repeats_from: schedule.repeats_from,
            outcome: self.protocol.describe(&state),
        }
    }
}

/// The shortest counterexample to the plan's first property in its first scenario.
pub(crate) fn first_schedule<P: Protocol>(plan: &Plan<P>) -> Option<(P::Bounds, Vec<P::Action>)> {
    let scenario = plan.scenarios.first()?;
    let finding = Search::run(plan, scenario, &Budget::default()).findings.into_iter().next()?;
    Some((scenario.bounds.clone(), finding.counterexample?.actions))
}

/// Searches every scenario of `plan`, and keeps the shortest schedule for each property.
pub(crate) fn run<P: Protocol>(plan: &Plan<P>, query: &Query) -> Report {
    let started = Instant::now();
    let mut budget = Budget {
        states: query.max_states,
        deadline: query.time.and_then(|time| started.checked_add(time)),
        ..Budget::default()
    };
    let mut searches = Vec::new();
    for scenario in &plan.scenarios {
        let search = Search::run(plan, scenario, &budget);
        let violated = search.findings.iter().any(|finding| finding.counterexample.is_some());
        budget.violated.fetch_or(violated, Ordering::Relaxed);
        budget.states = budget.states.map(|left| left.saturating_sub(search.states));
        searches.push(search);
    }

    let cut_off = searches.iter().find_map(|search| search.cut_off);
    let verdict = |violated| match (violated, cut_off) {
        (true, _) => Verdict::Violated,
        (false, Some(_)) => Verdict::Incomplete,
        (false, None) => Verdict::Holds,
    };
    let (mut properties, mut violations, mut witnesses) = (Vec::new(), Vec::new(), Vec::new());
    for (index, property) in plan.properties.iter().enumerate() {
        let Property { name, about, requirements, .. } = **property;
        let witness = shortest(&searches, |findings| &findings[index].witness);
        if let Rule::Possible = property.rule {
            witnesses.extend(witness.map(|trace| Witness { name, about, trace }));
            continue;
        }
        let counterexample = shortest(&searches, |findings| &findings[index].counterexample);
        properties.push(PropertyResult {
            property: name,
            verdict: verdict(counterexample.is_some()),
            witnessed: witness.is_some(),
        });
        violations.extend(counterexample.map(|trace| Violation {
            property: name,
            about,
            requirements,
            trace,
        }));
    }

    let switches = plan.switches.list().into_iter();
    Report {
        model: plan.model,
        design: plan.design,
        switches_off: switches.filter(|s| s.value == false).map(|s| s.key).collect(),
        bounds: plan.scenarios.iter().map(bounds_by_key).collect(),
        verdict: verdict(!violations.is_empty()),
        cut_off,
        states: searches.iter().map(|search| search.states).sum(),
        seconds: started.elapsed().as_secs_f64(),
        properties,
        violations,
        witnesses,
    }
}

fn shortest<P: Protocol>(
    searches: &[Search<P>],
    pick: impl Fn(&[Finding<P::Action>]) -> &Option<Schedule<P::Action>>,
) -> Option<Trace> {
    searches
        .iter()
        .filter_map(|search| Some((search, pick(&search.findings).as_ref()?)))
        .min_by_key(|(_, schedule)| schedule.actions.len())
        .map(|(search, schedule)| search.narrate(schedule))
}

fn bounds_by_key<B: Settings>(scenario: &Scenario<B>) -> Map<String, serde_json::Value> {
    let bounds = scenario.bounds.list().into_iter();
    std::iter::once(("scenario".into(), scenario.name.into()))
        .chain(bounds.map(|bound| (bound.key.into(), bound.value)))
        .collect()
}
