//! The checker, on graphs that are small enough to judge by eye.

// The macros declare public items.
#![allow(unreachable_pub)]

use super::*;
use crate::catalog::{Definition, Design, Model};
use crate::settings::settings;
use crate::story::events;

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

    fn describe(&self, _: &u8) -> Vec<String> {
        Vec::new()
    }
}

fn check(graph: u8, query: Query) -> Report {
    let property = |name, rule| Property::<Toy> {
        name,
        about: "",
        requirements: &[],
        rule,
        witness: ("", |_, state| *state == GOAL),
    };
    let arrives = Rule::Eventually {
        goal: |_, state: &u8| *state == GOAL,
        fair: char::is_ascii_uppercase,
        fairness: "",
    };
    let definition = Definition {
        name: "toy",
        about: "",
        scenarios: vec![Scenario { name: "", about: "", bounds: Pick { graph } }],
        safeguards: Pick { graph },
        designs: vec![Design::REFERENCE],
        properties: vec![
            property("safe", Rule::Always(|_, state: &u8| *state != BAD)),
            property("arrives", arrives),
        ],
    };
    Model::new(definition).check(&query).unwrap()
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

#[test]
fn a_search_that_is_cut_off_claims_nothing() {
    let report = check(1, Query::new("reference").max_states(2));
    assert_eq!(report.verdict, Verdict::Incomplete);
    assert_eq!(check(1, Query::new("reference").max_states(3)).verdict, Verdict::Holds);
    let report = check(1, Query::new("reference").time(std::time::Duration::ZERO));
    assert_eq!(report.cut_off, Some("the time limit was reached"));
}

#[test]
fn both_traversals_count_the_same_states() {
    fn compare<P: Protocol>(definition: Definition<P>, scenario: &str) {
        let scenario = definition.scenarios.iter().find(|s| s.name == scenario).unwrap();
        let protocol = P::new(scenario.bounds.clone(), definition.safeguards.clone());
        let stateright = safety::search(&protocol, &[Some(|_, _| true)], &Budget::default());
        assert!(stateright.states > 10_000);
        assert_eq!(stateright.states, Graph::explore(&protocol).state_count());
    }
    compare(crate::intents::intents(), "race");
    compare(crate::intents::guard(), "swap");
    compare(crate::seam::seam(), "faults");
}
