//! An exhaustive search: stateright for safety, and a traversal of our own for the rest.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde::Serialize;

use super::budget::CUT_SHORT;
use super::coverage::{Coverage, Stepper};
use super::schedule::Schedule;
use super::{Budget, CutOff, OffSwitch, Plan, safety, survey};
use crate::define::{Protocol, Rule};

/// The states of each scenario that [`decide`] searches for the shortest counterexamples.
const BEFORE_SETTLING: usize = 30_000;

/// The answer to a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The whole space within the bounds was searched, and nothing was violated.
    Holds,
    /// A schedule violates a property.
    Violated,
    /// Nothing was violated, but the search was cut off, or its bounds never put the question to the test.
    Incomplete,
}

/// The searches of a plan's scenarios, in their order. A property is named by its index in the plan.
pub(crate) struct Outcome<P: Protocol> {
    searches: Vec<Search<P>>,
    pub(crate) coverage: Arc<Coverage>,
    pub(crate) seconds: f64,
}

/// A schedule, with the index of its scenario.
pub(crate) type Located<P> = (usize, Schedule<<P as Protocol>::Action>);

/// The search of one scenario.
struct Search<P: Protocol> {
    states: usize,
    generated: usize,
    depth: usize,
    /// In the order of the plan's properties.
    findings: Vec<Finding<P::Action>>,
}

/// What the search of one scenario learned about one property.
struct Finding<A> {
    counterexample: Option<Schedule<A>>,
    witness: Option<Schedule<A>>,
    cut_off: Option<CutOff>,
}

impl Verdict {
    /// A violation stands even if the search that found it was cut off.
    pub(crate) fn of(is_violated: bool, cut_off: Option<CutOff>) -> Self {
        match (is_violated, cut_off) {
            (true, _) => Self::Violated,
            (false, Some(_)) => Self::Incomplete,
            (false, None) => Self::Holds,
        }
    }
}

/// Searches every scenario for every property.
pub(crate) fn run<P: Protocol>(plan: &Plan<P>, budget: &Budget) -> Outcome<P> {
    run_telling(plan, budget, &|_, _| {})
}

/// The same, and gives `tell` each counterexample as soon as it is found, with the index of its property.
/// It is the shortest of its scenario, and may come more than once.
pub(crate) fn run_telling<P: Protocol>(
    plan: &Plan<P>,
    budget: &Budget,
    tell: &(dyn Fn(usize, Located<P>) + Sync),
) -> Outcome<P> {
    let started = Instant::now();
    let mut budget = budget.renewed();
    let coverage = Arc::new(Coverage::new(plan));
    let mut searches = Vec::new();
    for scenario in 0..plan.scenarios.len() {
        let stepper = Stepper::noting(plan, scenario, &coverage);
        let search = Search::run_telling(plan, &stepper, &budget, &|property, actions| {
            tell(property, (scenario, actions.to_vec().into()));
        });
        for (property, finding) in search.findings.iter().enumerate() {
            if let Some(schedule) = &finding.counterexample {
                tell(property, (scenario, schedule.clone()));
            }
        }
        // Once the only invariant is broken, the other scenarios can add nothing but a shorter schedule.
        if let [Finding { counterexample: Some(found), .. }] = &search.findings[..]
            && found.repeats_from.is_none()
        {
            budget.steps = Some(found.actions.len().saturating_sub(1));
        }
        let violated = search.findings.iter().any(|finding| finding.counterexample.is_some());
        budget.violated.fetch_or(violated, Ordering::Relaxed);
        budget.states = budget.states.map(|left| left.saturating_sub(search.states));
        searches.push(search);
    }
    Outcome { searches, coverage, seconds: started.elapsed().as_secs_f64() }
}

/// Any one counterexample, or none if every property holds.
pub(crate) fn any_counterexample<P: Protocol>(
    plan: &Plan<P>,
    budget: &Budget,
) -> Result<Option<Located<P>>, CutOff> {
    for scenario in 0..plan.scenarios.len() {
        let stepper = Stepper::plain(plan.protocol(scenario));
        let findings = Search::run(plan, &stepper, &budget.renewed()).findings;
        let cut_off = findings.iter().find_map(|finding| finding.cut_off);
        if let Some(schedule) = findings.into_iter().find_map(|finding| finding.counterexample) {
            return Ok(Some((scenario, schedule)));
        }
        if let Some(cut_off) = cut_off {
            return Err(cut_off);
        }
    }
    Ok(None)
}

/// The name of each property that has a counterexample.
pub(crate) fn broken_properties<P: Protocol>(
    plan: &Plan<P>,
    budget: &Budget,
) -> Result<BTreeSet<&'static str>, CutOff> {
    let mut broken = BTreeSet::new();
    for protocol in plan.protocols() {
        let findings = Search::run(plan, &Stepper::plain(protocol), &budget.renewed()).findings;
        for (property, finding) in plan.properties.iter().zip(findings) {
            if finding.counterexample.is_some() {
                broken.insert(property.name);
            } else if let Some(cut_off) = finding.cut_off {
                return Err(cut_off);
            }
        }
    }
    Ok(broken)
}

/// A search that leaves no property undecided because of another's violation.
pub(crate) fn decide<P: Protocol>(plan: &Plan<P>, budget: &Budget) -> Outcome<P> {
    // What is left is settled depth first, which is far quicker than to go on breadth first.
    let mut at_first = budget.clone();
    at_first.after_violation = at_first.after_violation.min(BEFORE_SETTLING);
    let mut outcome = run(plan, &at_first);
    outcome.settle(plan, budget);
    outcome
}

impl<P: Protocol> Search<P> {
    fn run(plan: &Plan<P>, stepper: &Stepper<P>, budget: &Budget) -> Self {
        Self::run_telling(plan, stepper, budget, &|_, _| {})
    }

    fn run_telling(
        plan: &Plan<P>,
        stepper: &Stepper<P>,
        budget: &Budget,
        on_found: &(dyn Fn(usize, &[P::Action]) + Sync),
    ) -> Self {
        let budget = &with_fitting_reductions(plan, budget);
        let invariants: Vec<_> = plan.properties.iter().map(|p| p.invariant()).collect();
        let needs_survey = invariants.iter().any(Option::is_none);
        // Both traversals take the same steps, so one of them is enough to note what they reach.
        let plain = Stepper::plain(stepper.protocol.clone());
        let safety = safety::Search {
            stepper: if needs_survey { &plain } else { stepper },
            invariants: &invariants,
            reports: !needs_survey,
            on_found,
        };
        let (safety, survey) = rayon::join(
            || safety.run(plan.suspect, budget),
            || needs_survey.then(|| survey::run(plan, stepper, budget)),
        );

        let mut findings = Vec::new();
        for unsafe_path in safety.counterexamples {
            let counterexample = unsafe_path.map(Schedule::from);
            findings.push(Finding { counterexample, witness: None, cut_off: safety.cut_off });
        }
        let mut search = Self {
            findings,
            states: safety.states,
            generated: safety.generated,
            depth: safety.depth,
        };
        let Some(survey) = survey else { return search };

        search.states = search.states.max(survey.states);
        search.depth = survey.depth;
        for (index, schedule) in survey.schedules.into_iter().enumerate() {
            let finding = &mut search.findings[index];
            match plan.properties[index].rule {
                Rule::Always(_) => continue,
                Rule::Eventually { .. } => finding.counterexample = schedule,
                Rule::Possible => finding.witness = schedule,
            }
            finding.cut_off = survey.cut_off;
        }
        search
    }
}

/// The budget without the reductions that could change what `plan` asks about.
fn with_fitting_reductions<P: Protocol>(plan: &Plan<P>, budget: &Budget) -> Budget {
    let mut budget = budget.clone();
    // Members are not interchangeable if they run different designs, or if the question is about one.
    budget.allowed.renames &= !plan.is_mixed() && plan.concerning.is_none();
    // Nor is anything that an expression can name.
    budget.allowed.renames &= plan.properties.iter().all(|property| property.expression.is_none());

    // Whom a violation concerns can change while it lasts.
    budget.allowed.prioritizes &= plan.concerning.is_none();
    budget.allowed.prioritizes &= plan
        .properties
        .iter()
        .all(|property| property.is_order_free || matches!(property.rule, Rule::Possible));
    // The check of a whole model within its own bounds is what tests a change to its steps. That could
    // make `order_free` untrue, so it takes them in every order.
    budget.allowed.prioritizes &= !plan.demands_witnesses || plan.properties.len() == 1;
    budget
}

impl<P: Protocol> Outcome<P> {
    /// Searches again for the properties that another's violation left undecided.
    fn settle(&mut self, plan: &Plan<P>, budget: &Budget) {
        for scenario in 0..plan.scenarios.len() {
            // Invariants go by themselves, because they can be searched much further.
            for are_invariants in [true, false] {
                let mut undecided = Vec::new();
                for (index, property) in plan.properties.iter().enumerate() {
                    if self.searches[scenario].findings[index].cut_off == Some(CUT_SHORT)
                        && property.invariant().is_some() == are_invariants
                        && self.counterexample(index).is_none()
                    {
                        undecided.push(index);
                    }
                }
                self.search_again(plan, scenario, &undecided, budget);
            }
        }
    }

    fn search_again(
        &mut self,
        plan: &Plan<P>,
        scenario: usize,
        indices: &[usize],
        budget: &Budget,
    ) {
        let properties: Vec<_> = indices.iter().map(|&index| plan.properties[index]).collect();
        let budget = budget.renewed().bounded_for(&properties);
        let plan = plan.for_verdicts_on(properties);
        let again = Search::run(&plan, &Stepper::plain(plan.protocol(scenario)), &budget);
        let search = &mut self.searches[scenario];
        search.states = search.states.max(again.states);
        for (&index, finding) in indices.iter().zip(again.findings) {
            search.findings[index].counterexample = finding.counterexample;
            search.findings[index].cut_off = finding.cut_off;
        }
    }

    pub(crate) fn states(&self) -> usize {
        self.searches.iter().map(|search| search.states).sum()
    }

    pub(crate) fn generated(&self) -> usize {
        self.searches.iter().map(|search| search.generated).sum()
    }

    pub(crate) fn depth(&self) -> usize {
        self.searches.iter().map(|search| search.depth).max().unwrap_or(0)
    }

    /// Whether every search was finished, and found no violation.
    pub(crate) fn is_clean(&self) -> bool {
        !self.is_violated() && self.first_cut_off().is_none()
    }

    pub(crate) fn is_violated(&self) -> bool {
        self.findings().any(|finding| finding.counterexample.is_some())
    }

    pub(crate) fn first_cut_off(&self) -> Option<CutOff> {
        self.findings().find_map(|finding| finding.cut_off)
    }

    fn findings(&self) -> impl Iterator<Item = &Finding<P::Action>> {
        self.searches.iter().flat_map(|search| &search.findings)
    }

    /// The switches that are off for someone, and acted for nobody.
    pub(crate) fn unused_switches(&self, plan: &Plan<P>) -> Vec<&'static str> {
        let used = self.used_switches(plan);
        let mut unused = plan.switches_off();
        unused.retain(|&key| used.iter().all(|switch| switch.key != key));
        unused
    }

    /// The unused switches that the query was about: those that it turned off itself, and all those
    /// of a design that never differed from the reference.
    pub(crate) fn untested_switches(&self, plan: &Plan<P>) -> Vec<OffSwitch> {
        let used = self.used_switches(plan);
        let mut unused = self.coverage.unused_switches();
        unused.retain(|&switch| {
            plan.sets(switch) || used.iter().all(|other| other.member != switch.member)
        });
        unused
    }

    fn used_switches(&self, plan: &Plan<P>) -> Vec<OffSwitch> {
        let unused = self.coverage.unused_switches();
        let mut used = plan.off_switches();
        used.retain(|switch| !unused.contains(switch));
        used
    }

    pub(crate) fn verdict(&self, property: usize) -> Verdict {
        Verdict::of(self.counterexample(property).is_some(), self.cut_off(property))
    }

    pub(crate) fn cut_off(&self, property: usize) -> Option<CutOff> {
        self.searches.iter().find_map(|search| search.findings[property].cut_off)
    }

    /// The shortest one, and its scenario.
    pub(crate) fn counterexample(&self, property: usize) -> Option<(usize, &Schedule<P::Action>)> {
        shortest(self.searches.iter().map(|search| &search.findings[property].counterexample))
    }

    /// Whether any search reached the situation that puts the property to the test.
    pub(crate) fn is_witnessed(&self, property: usize) -> bool {
        self.witness(property).is_some() || self.coverage.has_witness(property)
    }

    /// The shortest schedule to the witness of a property that claims nothing, and its scenario.
    pub(crate) fn witness(&self, property: usize) -> Option<(usize, &Schedule<P::Action>)> {
        shortest(self.searches.iter().map(|search| &search.findings[property].witness))
    }
}

fn shortest<'a, A>(
    by_scenario: impl Iterator<Item = &'a Option<Schedule<A>>>,
) -> Option<(usize, &'a Schedule<A>)> {
    let found =
        by_scenario.enumerate().filter_map(|(scenario, found)| Some((scenario, found.as_ref()?)));
    found.min_by_key(|(_, schedule)| schedule.actions.len())
}
