//! The models' reductions, against the search that does without them.

use std::collections::HashSet;
use std::mem::discriminant;

use indexmap::IndexSet;

use super::Toy;
use crate::check::coverage::Stepper;
use crate::check::reduction::{Reductions, priorities_are_sound, stand_ins_are_sound};
use crate::check::safety::{Order, Search};
use crate::check::{Budget, Plan, schedule, sweep};
use crate::define::{Definition, Invariant, Property, Protocol, Rule};
use crate::models::{self, intents::Intents, subscribe::Seam};
use crate::{Model, Query, Verdict};

/// The states that the depth-first searches take, and whether they find any of `properties` broken.
fn search<P: Protocol>(protocol: &P, properties: &[&Property<P>], reduces: bool) -> (usize, bool) {
    let query = if reduces { Query::new("") } else { Query::new("").no_symmetry() };
    let budget = Budget::new(&query);
    let stepper = &Stepper::plain(protocol.clone());
    let invariants = &Vec::from_iter(properties.iter().map(|property| property.invariant()));
    let safety = Search { stepper, invariants, reports: false, on_found: &|_, _| {} };
    let outcome = safety.run_in(Order::DepthFirst, &budget);
    if let Some(actions) = outcome.counterexamples.iter().flatten().next() {
        assert!(schedule::follow(protocol, properties, actions).is_ok());
        return (outcome.states, true);
    }
    assert_eq!(outcome.cut_off, None);

    let reductions = Reductions { renames: reduces, prioritizes: reduces };
    let swept = sweep::run(stepper, properties, reductions, &budget);
    assert!(swept.broken.is_some() || swept.cut_off.is_none());
    (swept.states, swept.broken.is_some())
}

fn claims<P: Protocol>(plan: &Plan<P>) -> Vec<Invariant<P>> {
    let claim = |property: &&Property<P>| match &property.rule {
        Rule::Always(claim) | Rule::Eventually { goal: claim, .. } => Some(claim.clone()),
        Rule::Possible => None,
    };
    plan.properties.iter().filter_map(claim).collect()
}

/// Returns the share of the reference design's states that is left in the scenario `large`.
fn compare_on_every_design<P: Protocol>(definition: &Definition<P>, large: &str) -> f64 {
    let mut share = 1.0;
    for design in &definition.designs {
        let scenario = design.breaks.map_or(large, |(_, scenario)| scenario);
        let query = Query::new(design.name).set("scenario", scenario);
        let plan = definition.plan(&query).unwrap();
        let protocol = plan.protocol(0);
        assert!(stand_ins_are_sound(&protocol, &claims(&plan)), "{}", design.name);
        assert!(priorities_are_sound(&protocol), "{}", design.name);

        let known = design.breaks.map(|(property, _)| property);
        let mut properties = plan.properties.clone();
        properties.retain(|property| known.is_none_or(|name| name == property.name));
        let (reduced, with) = search(&protocol, &properties, true);
        let (full, without) = search(&protocol, &properties, false);
        assert_eq!([with, without], [known.is_some(); 2], "{}", design.name);
        if known.is_none() {
            share = reduced as f64 / full as f64;
        }
    }
    share
}

#[test]
fn interchangeable_topics_leave_out_states_and_change_no_verdict() {
    let share = compare_on_every_design(&models::subscribe::seam(), "d14n-overlap");
    assert!(share < 0.6, "{share}");
}

#[test]
fn the_reductions_of_intents_leave_out_states_and_change_no_verdict() {
    let share = compare_on_every_design(&models::intents::intents(), "peer");
    assert!(share < 0.5, "{share}");
    compare_on_every_design(&models::intents::guard(), "migrated");
}

/// A search would do without a reduction that fails this, and nothing but its time would show that.
#[test]
fn those_reductions_are_sound_wherever_many_mistakes_meet() {
    let intents = models::intents::intents();
    for design in ["shipped", "current"] {
        let plan = intents.plan(&Query::new(design)).unwrap();
        for (scenario, protocol) in plan.scenarios.iter().zip(plan.protocols()) {
            assert!(
                stand_ins_are_sound(&protocol, &claims(&plan)),
                "{design} in {}",
                scenario.name
            );
            assert!(priorities_are_sound(&protocol), "{design} in {}", scenario.name);
        }
    }
}

/// Every step of a member, as that member and the log up to its cursor know it, and every log.
fn own_steps(model: &Intents, prioritizes: bool) -> Option<HashSet<u64>> {
    let hasher = ahash::RandomState::with_seed(0);
    let mut seen = HashSet::new();
    let mut states = IndexSet::from([model.initial()]);
    let mut next = 0;
    while let Some(&state) = states.get_index(next) {
        let mut actions = schedule::enabled(model, &state);
        if prioritizes {
            model.prioritize(&state, &mut actions);
        }
        seen.insert(hasher.hash_one(state.log));
        for action in actions {
            let after = schedule::after(model, &state, action);
            for (was, is) in state.members.iter().zip(&after.members).filter(|(was, is)| was != is)
            {
                let read: Vec<_> = after.log.iter().take(is.cursor.index()).collect();
                seen.insert(hasher.hash_one((was, discriminant(&action), is, read)));
            }
            states.insert(after);
        }
        next += 1;
        if states.len() > 60_000 {
            return None;
        }
    }
    Some(seen)
}

/// This is what `order_free` rests on, so it is tried beyond each design's first violation.
#[test]
fn members_that_work_in_turn_take_every_step_that_they_could() {
    let mut compared = 0;
    for definition in [models::intents::intents(), models::intents::guard()] {
        for design in &definition.designs {
            let scenario = design.breaks.map_or("peer", |(_, scenario)| scenario);
            let query = Query::new(design.name).set("scenario", scenario);
            let smaller = [
                query.clone(),
                query.set("faults", "1"),
                Query::new(design.name)
                    .set("scenario", "window")
                    .set("intents", "2")
                    .set("calls", "rotate,message"),
            ];
            let (model, all) = smaller
                .iter()
                .filter_map(|query| Some(definition.plan(query).ok()?.protocol(0)))
                .find_map(|model| own_steps(&model, false).map(|all| (model, all)))
                .expect(design.name);
            assert!(own_steps(&model, true) == Some(all), "{}", design.name);
            compared += 1;
        }
    }
    assert!(compared > 35, "{compared}");
}

#[test]
fn a_symmetry_that_a_property_breaks_is_not_used() {
    let protocol = models::subscribe::seam().plan(&Query::new("reference")).unwrap().protocol(0);
    assert!(stand_ins_are_sound(&protocol, &[Invariant::OfStates(|_, _| true)]));
    assert!(!stand_ins_are_sound(
        &protocol,
        &[Invariant::<Seam>::OfStates(|_, state| state
            .session
            .waves
            .iter()
            .all(|wave| wave.plan[0].is_some()))]
    ));
}

#[test]
fn a_witness_that_the_verdict_does_not_need_leaves_the_symmetry_in_use() {
    // The witness of `wave-order` goes by the topics' names, and comes late within these bounds.
    let query = Query::new("reference").set("scenario", "deep-d14n").set("envelopes", "3");
    // Without the symmetry there are over three million states.
    let report = Model::named("seam").unwrap().check(&query.max_states(1_000_000)).unwrap();
    assert_eq!(report.verdict, Verdict::Holds);
}

#[test]
fn priorities_that_lose_a_schedule_are_not_used() {
    let diamond = &[(0, 'A', 1), (0, 'B', 2), (1, 'B', 3), (2, 'A', 3)];
    assert!(priorities_are_sound(&Toy(diamond)));
    let orders_differ = &[(0, 'A', 1), (0, 'B', 2), (1, 'B', 3), (2, 'A', 4)];
    let one_disables_the_other = &[(0, 'A', 1), (0, 'B', 2)];
    let nothing_leads_on = &[(0, 'A', 0), (0, 'B', 1)];
    for edges in [&orders_differ[..], one_disables_the_other, nothing_leads_on] {
        assert!(!priorities_are_sound(&Toy(edges)), "{edges:?}");
    }
}
