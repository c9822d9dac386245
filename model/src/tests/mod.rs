//! The checker, on graphs that are small enough to judge by eye.

// The macros declare public items.
#![allow(unreachable_pub)]

mod reductions;
mod sweeps;

use std::sync::atomic::{AtomicBool, Ordering};

use crate::check::coverage::Stepper;
use crate::check::reduction::Reductions;
use crate::check::safety::{self, Order};
use crate::check::{Budget, Graph, Walker, budget, schedule, sweep};
use crate::define::{Definition, Invariant, Place, Property, Protocol, Rule, Story, View};
use crate::models::{self, subscribe::Seam};
use crate::{
    Format, Model, Query, Report, SavedTrace, UsageError, Verdict, Violation, events, settings,
};

events! {
    Moved { to: u8 } [] "to {to}",
}

settings! {
    /// Selects one of `GRAPHS`.
    pub struct Pick {
        /// Its index
        graph: u8,
    }
}

const GOAL: u8 = 9;
const BAD: u8 = 8;

/// Edges as (from, action, to). Upper-case actions are fair.
const GRAPHS: &[&[(u8, char, u8)]] = &[
    // 0: a fair loop that never leaves.
    &[(0, 'A', 1), (1, 'A', 2), (2, 'A', 1)],
    // 1: a loop whose fair exit is enabled throughout.
    &[(0, 'A', 1), (1, 'A', 0), (0, 'B', GOAL), (1, 'B', GOAL)],
    // 2: a loop whose fair exit is enabled only now and then.
    &[(0, 'A', 1), (1, 'A', 0), (0, 'B', GOAL)],
    // 3: a dead end that joins a path through the goal, which stateright's `eventually` misses.
    &[(0, 'A', GOAL), (GOAL, 'A', 2), (0, 'B', 1), (1, 'A', 2)],
    // 4: the only way on is not fair.
    &[(0, 'a', GOAL)],
    // 5: a long and a short way to a bad state.
    &[(0, 'A', 1), (1, 'A', 2), (2, 'A', BAD), (1, 'B', BAD), (BAD, 'A', GOAL)],
];

#[derive(Clone)]
struct Toy(&'static [(u8, char, u8)]);

impl Protocol for Toy {
    type Bounds = Pick;
    type Switches = Pick;
    type State = u8;
    type Action = char;
    type Event = Event;

    fn new(bounds: Pick, _: Pick) -> Self {
        Self(GRAPHS[usize::from(bounds.graph)])
    }

    fn initial(&self) -> u8 {
        0
    }

    fn actions(&self, state: &u8, actions: &mut Vec<char>) {
        actions.extend(self.0.iter().filter(|edge| edge.0 == *state).map(|edge| edge.1));
    }

    fn step(&self, state: &mut u8, action: char, story: &mut Story<Event>) {
        *state = self.0.iter().find(|edge| (edge.0, edge.1) == (*state, action)).unwrap().2;
        story.tell(Event::Moved { to: *state });
    }

    /// It is wrong wherever there is a choice.
    fn prioritize(&self, _: &u8, actions: &mut Vec<char>) {
        actions.truncate(1);
    }

    fn view(&self, _: &u8, _: &mut View) {}

    fn place(&self, _: &u8, _: char, _: &Event) -> Place {
        Place::at("toy")
    }
}

fn toy(graph: u8) -> Model {
    let at_goal = |_: &Toy, state: &u8| *state == GOAL;
    let arrives = Property::eventually("arrives", "", at_goal, ("", char::is_ascii_uppercase));
    let definition = Definition::new("toy", "", Pick { graph })
        .scenario("", "", Pick { graph })
        .property(Property::always("safe", "", |_, state| *state != BAD).witness("", at_goal))
        .property(arrives.witness("", at_goal));
    Model::new(definition)
}

fn check(graph: u8, query: Query) -> Report {
    toy(graph).check(&query).unwrap()
}

fn search_in<P: Protocol>(
    order: Order,
    protocol: &P,
    invariant: Invariant<P>,
    budget: &Budget,
) -> safety::Outcome<P::Action> {
    let stepper = &Stepper::plain(protocol.clone());
    let invariants = &[Some(invariant)];
    safety::Search { stepper, invariants, reports: false, on_found: &|_, _| {} }
        .run_in(order, budget)
}

fn only_violation(graph: u8) -> (String, Option<usize>) {
    let report = check(graph, Query::new("reference"));
    let [Violation { trace, .. }] = report.violations.as_slice() else { panic!("{report:?}") };
    (trace.steps.join(" "), trace.repeats_from)
}

#[test]
fn a_fair_loop_is_shown_with_its_way_in() {
    assert_eq!(only_violation(0), ("To 1. To 2. To 1.".into(), Some(1)));
}

#[test]
fn an_exit_that_stays_enabled_is_taken() {
    let report = check(1, Query::new("reference"));
    assert_eq!((report.verdict, report.states), (Verdict::Holds, 3));
    assert!(report.properties.iter().all(|property| property.witnessed));
}

#[test]
fn weak_fairness_does_not_force_an_exit_that_comes_and_goes() {
    assert_eq!(only_violation(2), ("To 1. To 0.".into(), Some(0)));
}

#[test]
fn a_dead_end_is_found_behind_a_join() {
    assert_eq!(only_violation(3), ("To 9. To 2.".into(), Some(2)));
}

#[test]
fn an_unfair_action_need_not_be_taken() {
    assert_eq!(only_violation(4), (String::new(), Some(0)));
}

#[test]
fn a_safety_counterexample_is_a_shortest_one() {
    assert_eq!(only_violation(5), ("To 1. To 8.".into(), None));
}

/// Graph 1 comes back to its first state, which the search has met before.
#[test]
fn a_bad_step_is_found_although_it_leads_to_a_known_state() {
    let ascends = Property::<Toy>::every_step("ascends", "", |_, before, _, after| before < after);
    let definition =
        Definition::new("toy", "", Pick { graph: 1 }).scenario("", "", Pick { graph: 1 });
    let model = Model::new(definition.property(ascends));
    let query = Query::new("reference").max_states(1_000);
    for report in [model.check(&query), model.simulate(&query, 1)] {
        assert_eq!(report.unwrap().violations[0].trace.steps, ["To 1.", "To 0."]);
    }
}

#[test]
fn a_property_that_the_models_own_bounds_never_test_is_no_pass() {
    let untested = Property::<Toy>::always("untested", "", |_, _| true);
    let tested = Property::<Toy>::always("tested", "", |_, _| true);
    let definition = Definition::new("toy", "", Pick { graph: 1 })
        .scenario("only", "", Pick { graph: 1 })
        .property(untested.witness("", |_, state| *state == BAD))
        .property(tested.witness("", |_, state| *state == GOAL))
        .property(Property::always("without-witness", "", |_, _| true));
    let model = Model::new(definition);
    let report = model.check(&Query::new("reference")).unwrap();
    let verdicts: Vec<_> = report.properties.iter().map(|result| result.verdict).collect();
    assert_eq!(verdicts, [Verdict::Incomplete, Verdict::Holds, Verdict::Holds]);
    assert_eq!((report.verdict, report.exhaustive), (Verdict::Incomplete, true));

    let narrowed = Query::new("reference").set("scenario", "only");
    for (query, verdict) in [
        (narrowed.clone(), Verdict::Holds),
        (narrowed.clone().property("without-witness"), Verdict::Holds),
        (narrowed.clone().property("untested"), Verdict::Incomplete),
        (narrowed.clone().property("untested").safety_only(), Verdict::Incomplete),
        (narrowed.property("tested").safety_only(), Verdict::Holds),
    ] {
        assert_eq!(model.check(&query).unwrap().verdict, verdict, "{query:?}");
    }
}

/// No default scenario has four members.
#[test]
fn a_fault_that_no_default_scenario_reaches_is_found_by_the_wider_walks() {
    let is_small = Property::<models::intents::Intents>::always("three-at-most", "", |_, state| {
        state.members.iter().filter(|member| member.epoch() > 0).count() <= 3
    });
    let model = Model::new(models::intents::intents().property(is_small));
    let query = Query::new("reference").property("three-at-most").safety_only();
    let report = model.check(&query).unwrap();
    assert_eq!((report.verdict, report.exhaustive), (Verdict::Violated, true));
    assert!(report.notes[0].contains("members=4"), "{:?}", report.notes);

    let saved = SavedTrace::parse(&report.violations[0].render(Format::Itf)).unwrap();
    assert_eq!(model.replay(&saved, &saved.query()).unwrap().violations.len(), 1);
    let narrowed = model.check(&query.set("scenario", "three")).unwrap();
    assert_eq!((narrowed.verdict, narrowed.wider_walks), (Verdict::Holds, 0));
}

/// Whatever `property` says of the last step of a run.
fn answers<P: Protocol>(
    property: &Property<P>,
    protocol: &P,
    states: &[P::State],
    actions: &[P::Action],
) -> [bool; 2] {
    let state = &states[actions.len()];
    let claim = match &property.rule {
        Rule::Always(invariant) => invariant.admits_end(protocol, states, actions),
        Rule::Eventually { goal, .. } => goal.admits_state(protocol, state),
        Rule::Possible => true,
    };
    [claim, property.witness.is_some_and(|(_, is_reached)| is_reached(protocol, state))]
}

/// Each design's runs are judged with the protocol of each other design, to the same effect.
fn assert_switches_are_not_read<P: Protocol>(definition: &Definition<P>) {
    for scenario in &definition.scenarios {
        let designs = definition.designs.iter().map(|design| definition.switches(design));
        let protocols: Vec<_> =
            designs.map(|switches| P::new(scenario.bounds.clone(), switches)).collect();
        for (seed, own) in (0..).zip(protocols.iter().cycle().take(20 * protocols.len())) {
            let mut walker = Walker::new(seed);
            let mut states = vec![own.initial()];
            let mut actions = Vec::new();
            while let Some(action) = walker.choose(&schedule::enabled(own, &states[actions.len()]))
            {
                states.push(schedule::after(own, &states[actions.len()], action));
                actions.push(action);
                let other = &protocols[(seed as usize + actions.len()) % protocols.len()];
                for property in &definition.properties {
                    let [ours, theirs] =
                        [own, other].map(|p| answers(property, p, &states, &actions));
                    assert_eq!(ours, theirs, "{} reads a switch", property.name);
                }
            }
        }
    }
}

#[test]
fn no_property_reads_a_switch() {
    assert_switches_are_not_read(&models::intents::intents());
    assert_switches_are_not_read(&models::intents::guard());
    assert_switches_are_not_read(&models::subscribe::seam());
    assert_switches_are_not_read(&models::connection::connection());
    assert_switches_are_not_read(&models::callbacks::callbacks());
    assert_switches_are_not_read(&models::components::registry());
    assert_switches_are_not_read(&models::membership::membership());
}

#[test]
#[should_panic(expected = "peeks reads a switch")]
fn a_property_that_reads_a_switch_through_the_actions_is_noticed() {
    let peeks = Property::<Seam>::always("peeks", "", |model, state| {
        schedule::enabled(model, state).len().is_multiple_of(2)
    });
    assert_switches_are_not_read(&models::subscribe::seam().property(peeks));
}

#[test]
fn a_violation_without_steps_says_so() {
    let text = check(4, Query::new("reference")).violations[0].to_string();
    assert!(text.contains("There is no step to show"), "{text}");
}

#[test]
fn a_violation_whose_schedule_is_lost_does_not_pass_for_a_proof() {
    static ASKED: AtomicBool = AtomicBool::new(false);
    let fails_once = |_: &Toy, _: &u8| ASKED.swap(true, Ordering::Relaxed);
    let budget = Budget::new(&Query::new(""));
    let outcome =
        search_in(Order::BreadthFirst, &Toy(GRAPHS[0]), Invariant::OfStates(fails_once), &budget);
    assert_eq!((outcome.cut_off, outcome.counterexamples), (Some(budget::NO_SCHEDULE), vec![None]));
}

#[test]
fn a_search_that_is_cut_off_claims_nothing() {
    let report = check(1, Query::new("reference").max_states(2));
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert_eq!(check(1, Query::new("reference").max_states(3)).verdict, Verdict::Holds);
    let report = check(1, Query::new("reference").time(std::time::Duration::ZERO));
    assert_eq!(report.cut_off, Some("the time limit was reached"));
}

#[test]
fn a_design_with_an_unknown_switch_is_a_usage_error() {
    let definition =
        Definition::<Toy>::new("toy", "", Pick { graph: 0 }).design("typo", "", &["grahp"]);
    let error = Model::new(definition).check(&Query::new("typo")).unwrap_err();
    assert_eq!(
        error,
        UsageError::Unknown { what: "switch", name: "grahp".into(), valid: vec!["graph"] }
    );
}

#[test]
fn all_traversals_count_the_same_states() {
    fn compare<P: Protocol>(definition: Definition<P>, scenario: &str) {
        let scenario = definition.scenarios.iter().find(|s| s.name == scenario).unwrap();
        let protocol = P::new(scenario.bounds.clone(), definition.safeguards.clone());
        let budget = Budget::new(&Query::new("").no_symmetry());
        let ours = Graph::explore(&protocol).state_count();
        assert!(ours > 10_000);
        assert_eq!(
            sweep::run(&Stepper::plain(protocol.clone()), &[], Reductions::default(), &budget)
                .states,
            ours
        );
        for order in [Order::BreadthFirst, Order::DepthFirst] {
            assert_eq!(
                search_in(order, &protocol, Invariant::OfStates(|_, _| true), &budget).states,
                ours
            );
        }
    }
    compare(models::intents::intents(), "race");
    compare(models::intents::guard(), "swap");
    compare(models::subscribe::seam(), "faults");
}

#[test]
fn random_walks_judge_loops_as_the_search_does() {
    for graph in 0..GRAPHS.len() as u8 {
        let walked = toy(graph).simulate(&Query::new("reference").max_states(10_000), 1).unwrap();
        let violated = |report: Report| report.violations.first().map(|v| v.property);
        assert_ne!(walked.verdict, Verdict::Holds);
        assert_eq!(violated(walked), violated(check(graph, Query::new("reference"))), "{graph}");
    }
}
