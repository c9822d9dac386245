//! Judges one mutant by the properties alone.
//!
//! `run.py` compiles this beside a mutated copy of one folder of models, and gives it the mutant's
//! number. It prints one line: what became of the mutant, and why.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ahash::{AHashSet, RandomState};
use lockstep_model::define::{Definition, Protocol, Story};
use lockstep_model::{MUTANT, Model, Query, Report, Verdict};

/// The number that selects the transitions as they are written.
const ORIGINAL: u32 = 0;

/// Most mutants break a property this near the start of some scenario, or on a few random walks.
const SHALLOW: usize = 500;
const WALKED: usize = 5_000;

/// A mutant can have no end of states.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn judge<P: Protocol>(definitions: &[fn() -> Definition<P>]) -> String {
    let mutant = std::env::args().nth(1).map_or(ORIGINAL, |number| number.parse().unwrap());
    MUTANT.store(mutant, Relaxed);
    let mut searches = Vec::new();
    for definition in definitions {
        let model = Model::new(definition());
        for design in model.info().designs.iter().filter(|design| design.breaks.is_none()) {
            searches.push((model.clone(), Query::new(design.name).after_violation(1)));
        }
    }

    if let Some(violated) = violation_at_a_glance(&searches) {
        return violated;
    }
    if mutant != ORIGINAL && definitions.iter().all(|of| is_equivalent(&of(), mutant)) {
        return "equivalent".into();
    }
    let mut reports = Vec::new();
    for (model, query) in searches {
        let report = model.check(&query.time(PATIENCE)).unwrap();
        if let Some(violated) = violation(&report) {
            return violated;
        }
        reports.push(report);
    }

    if let Some(report) = reports.iter().find(|report| report.verdict == Verdict::Incomplete) {
        let untested = report.properties.iter().find(|property| !property.witnessed);
        return match untested {
            Some(untested) if report.exhaustive => format!("unwitnessed {}", untested.property),
            _ => format!("unfinished {}", report.cut_off.unwrap_or_default()),
        };
    }
    let mut never_taken = BTreeSet::from_iter(reports[0].never_taken.clone());
    never_taken.retain(|branch| reports.iter().all(|report| report.never_taken.contains(branch)));
    format!("holds {}", Vec::from_iter(never_taken).join(" "))
}

/// It stays within the default scenarios, so `check` would find whatever this does.
fn violation_at_a_glance(searches: &[(Model, Query)]) -> Option<String> {
    let mut by_scenario = Vec::new();
    for (model, query) in searches {
        for scenario in model.info().scenarios {
            by_scenario.push((model, query.clone().set("scenario", scenario.name)));
        }
    }
    let near =
        by_scenario.iter().map(|(model, query)| model.check(&query.clone().max_states(SHALLOW)));
    let far = by_scenario
        .iter()
        .map(|(model, query)| model.simulate(&query.clone().max_states(WALKED), 0));
    near.chain(far).find_map(|report| violation(&report.unwrap()))
}

fn violation(report: &Report) -> Option<String> {
    let violation = report.violations.iter().min_by_key(|violation| violation.trace.steps.len())?;
    // This is for whoever runs the judge by hand.
    eprintln!("In {}, scenario {}:\n{violation}", report.model, violation.trace.scenario);
    Some(format!("violated {}", violation.property))
}

/// Whether the mutant makes the same moves as the original, from each state that a sound design
/// reaches. If so, no property could tell them apart.
fn is_equivalent<P: Protocol>(definition: &Definition<P>, mutant: u32) -> bool {
    let fingerprint = RandomState::new();
    for design in definition.designs.iter().filter(|design| design.breaks.is_none()) {
        for scenario in &definition.scenarios {
            let protocol = P::new(scenario.bounds.clone(), definition.switches(design));
            let mut seen = AHashSet::new();
            let mut open = vec![as_original(mutant, || protocol.initial())];
            if open[0] != protocol.initial() {
                return false;
            }
            while let Some(state) = open.pop() {
                let moves = moves_from(&protocol, &state);
                if moves != as_original(mutant, || moves_from(&protocol, &state)) {
                    return false;
                }
                let states = moves.into_iter().map(|(_, next)| next);
                open.extend(states.filter(|next| seen.insert(fingerprint.hash_one(next))));
            }
        }
    }
    true
}

fn as_original<T>(mutant: u32, ask: impl FnOnce() -> T) -> T {
    MUTANT.store(ORIGINAL, Relaxed);
    let answer = ask();
    MUTANT.store(mutant, Relaxed);
    answer
}

/// Each action that changes `state`, with its result.
fn moves_from<P: Protocol>(protocol: &P, state: &P::State) -> Vec<(P::Action, P::State)> {
    let mut actions = Vec::new();
    protocol.actions(state, &mut actions);
    let mut moves = Vec::with_capacity(actions.len());
    for action in actions {
        let mut next = state.clone();
        protocol.step(&mut next, action, &mut Story::muted());
        if next != *state {
            moves.push((action, next));
        }
    }
    moves
}
