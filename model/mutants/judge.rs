//! Judges the mutant that the environment selects, by the properties alone.
//!
//! `run.py` compiles this beside a mutated copy of one folder of models. It prints one line: what
//! became of the mutant, and why.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use lockstep_model::define::{Definition, Protocol};
use lockstep_model::internals::Graph;
use lockstep_model::{Model, Query, Report, Verdict};

/// Most mutants break a property within this many states of some scenario.
const SHALLOW: usize = 2_000;

/// A mutant can have no end of states.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn judge<P: Protocol>(definitions: &[fn() -> Definition<P>]) -> String {
    let mut searches = Vec::new();
    for definition in definitions {
        let model = Model::new(definition());
        for design in model.info().designs.iter().filter(|design| design.breaks.is_none()) {
            searches.push((model.clone(), Query::new(design.name).after_violation(1)));
        }
    }

    for (model, query) in &searches {
        for scenario in model.info().scenarios {
            let shallow = query.clone().set("scenario", scenario.name).max_states(SHALLOW);
            if let Some(violated) = violation(&model.check(&shallow).unwrap()) {
                return violated;
            }
        }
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
    let never_taken: BTreeSet<_> = reports
        .iter()
        .flat_map(|report| report.never_taken.iter().map(|branch| (report.model, branch)))
        .filter(|&(model, branch)| {
            reports.iter().all(|report| report.model != model || report.never_taken.contains(branch))
        })
        .map(|(model, branch)| format!("{model}:{branch}"))
        .collect();
    format!("holds {:x} {}", digest(definitions), Vec::from_iter(never_taken).join(" "))
}

fn violation(report: &Report) -> Option<String> {
    let violation = report.violations.iter().min_by_key(|violation| violation.trace.steps.len())?;
    // This is for whoever runs the judge by hand.
    eprintln!("In {}, scenario {}:\n{violation}", report.model, violation.trace.scenario);
    Some(format!("violated {}", violation.property))
}

/// Stands for every state and transition that the sound designs reach, in any order. It decides no
/// verdict, and serves only to tell which survivors change nothing.
fn digest<P: Protocol>(definitions: &[fn() -> Definition<P>]) -> u64 {
    let mut sum = 0u64;
    for definition in definitions.iter().map(|definition| definition()) {
        for design in definition.designs.iter().filter(|design| design.breaks.is_none()) {
            for scenario in &definition.scenarios {
                let protocol = P::new(scenario.bounds.clone(), definition.switches(design));
                let graph = Graph::explore(&protocol);
                let states: Vec<_> = (0..graph.state_count()).map(|n| hash(graph.state(n))).collect();
                for (from, to) in graph.edges() {
                    sum = sum.wrapping_add(hash(&(states[from], states[to])));
                }
            }
        }
    }
    sum
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
