//! The sweep, against the analysis of the whole graph.

use super::{GOAL, GRAPHS, Toy};
use crate::check::coverage::Stepper;
use crate::check::reduction::Reductions;
use crate::check::schedule::{self, Schedule};
use crate::check::{Budget, Graph, liveness, sweep};
use crate::define::{Definition, Place, Property, Protocol, Story, View};
use crate::tests::{Event, Pick};
use crate::{Model, Query, Verdict};

/// Up to ten states with up to three steps each, of which some are fair.
fn random_graph(seed: u64) -> &'static [(u8, char, u8)] {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut edges = vec![(GOAL, 'A', GOAL)];
    for from in 0..GOAL {
        for action in ['A', 'B', 'c'] {
            if random.u8(..4) > 0 {
                let to = if random.bool() { GOAL } else { random.u8(..GOAL) };
                edges.push((from, action, to));
            }
        }
    }
    edges.leak()
}

#[test]
fn it_finds_a_loop_exactly_where_the_whole_graph_has_one() {
    let at_goal = |_: &Toy, state: &u8| *state == GOAL;
    let arrives = Property::eventually("", "", at_goal, ("", char::is_ascii_uppercase));
    let mut loops = 0;
    for edges in GRAPHS.iter().copied().chain((0..2_000).map(random_graph)) {
        let toy = Toy(edges);
        let budget = Budget::new(&Query::new(""));
        let swept =
            sweep::run(&Stepper::plain(toy.clone()), &[&arrives], Reductions::default(), &budget);
        let whole = liveness::counterexample(&Graph::explore(&toy), &toy, &arrives);
        assert_eq!((swept.broken.is_some(), swept.cut_off), (whole.is_some(), None), "{edges:?}");

        if let Some((_, Schedule { actions, repeats_from: Some(start) })) = swept.broken {
            let states = schedule::states(&toy, &actions);
            assert_eq!(states[start], states[actions.len()], "{edges:?}");
            assert!(!states[start..].contains(&GOAL), "{edges:?}");
            loops += 1;
        }
    }
    assert!((200..1_800).contains(&loops), "{loops}");
}

/// Two counters, each of which a fair step raises up to `TOP`. With the bound 1, they are stuck one short of it.
#[derive(Clone)]
struct Counters(u8);

const TOP: u8 = 150;

impl Protocol for Counters {
    type Bounds = Pick;
    type Switches = Pick;
    type State = [u8; 2];
    type Action = usize;
    type Event = Event;

    fn new(bounds: Pick, _: Pick) -> Self {
        Self(TOP - bounds.graph)
    }

    fn initial(&self) -> [u8; 2] {
        [0, 0]
    }

    fn actions(&self, state: &[u8; 2], actions: &mut Vec<usize>) {
        actions.extend((0..2).filter(|&counter| state[counter] < self.0));
    }

    fn step(&self, state: &mut [u8; 2], counter: usize, story: &mut Story<Event>) {
        state[counter] += 1;
        story.tell(Event::Moved { to: state[counter] });
    }

    fn canonicalize(&self, state: &mut [u8; 2]) {
        state.sort();
    }

    fn prioritize(&self, _: &[u8; 2], actions: &mut Vec<usize>) {
        actions.truncate(1);
    }

    fn view(&self, _: &[u8; 2], _: &mut View) {}

    fn place(&self, _: &[u8; 2], _: usize, _: &Event) -> Place {
        Place::at("counters")
    }
}

#[test]
fn a_large_space_gets_its_verdict_on_liveness_and_its_witnesses() {
    let at_top = |_: &Counters, state: &[u8; 2]| *state == [TOP; 2];
    let has_begun = |_: &Counters, state: &[u8; 2]| *state != [0; 2];
    let fair: fn(&usize) -> bool = |_| true;
    let definition = Definition::new("counters", "", Pick { graph: 0 })
        .scenario("", "", Pick { graph: 0 })
        .scenario("stuck", "", Pick { graph: 1 })
        .property(Property::eventually("ends", "", at_top, ("", fair)).witness("", has_begun))
        .property(Property::possible("far", "").witness("", |_, state| *state == [149, 100]));
    let model = Model::new(definition);

    let query = Query::new("reference").set("scenario", "");
    let report = model.check(&query).unwrap();
    assert_eq!((report.verdict, report.states), (Verdict::Holds, 151 * 151));
    assert_eq!(report.witnesses[0].trace.steps.len(), 249);
    assert_eq!(model.check(&query.property("ends")).unwrap().states, 151 * 152 / 2);

    let report = model.check(&Query::new("reference").set("scenario", "stuck")).unwrap();
    let trace = &report.violations[0].trace;
    assert_eq!((trace.steps.len(), trace.repeats_from), (298, Some(298)));
}

#[test]
fn only_a_claim_that_is_order_free_is_searched_in_one_order() {
    let states = |claim: Property<Counters>| {
        let definition = Definition::new("counters", "", Pick { graph: 0 })
            .scenario("", "", Pick { graph: 0 })
            .property(claim);
        let report = Model::new(definition).check(&Query::new("reference").safety_only()).unwrap();
        (report.verdict, report.states)
    };
    let in_range = Property::always("", "", |_, state: &[u8; 2]| state[0].max(state[1]) <= TOP);
    assert_eq!(states(in_range.clone()), (Verdict::Holds, 151 * 152 / 2));
    assert!(states(in_range.order_free()).1 < 11_000);
    let never_level = Property::always("", "", |_, state| *state != [140, 140]);
    assert_eq!(states(never_level).0, Verdict::Violated);
}

#[test]
fn no_reduction_hides_a_witness_that_the_verdict_turns_on() {
    // The stand-in of this state is another, and no walk comes so far.
    let claim = Property::always("safe", "", |_: &Counters, _| true)
        .order_free()
        .witness("", |_, state| *state == [149, 100]);
    let definition =
        Definition::new("counters", "", Pick { graph: 0 }).scenario("", "", Pick { graph: 0 });
    let report = Model::new(definition.property(claim)).check(&Query::new("reference")).unwrap();
    assert_eq!(report.verdict, Verdict::Holds);
}
