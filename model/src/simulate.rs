//! Random walks, for bounds that no search can finish.

use std::mem::discriminant;
use std::sync::atomic::Ordering;
use std::time::Instant;

use rayon::prelude::*;

use crate::check::Budget;
use crate::define::{Protocol, Rule};
use crate::plan::Plan;
use crate::schedule::{self, Broken};
use crate::{Query, Report, Trace, Verdict, Violation};

const MAX_STEPS: usize = 200;

/// The walks between two looks at the budget. The first violation in their order is the one that is
/// reported, so a seed gives the same result on any number of cores.
const BATCH: u64 = 256;

pub(crate) fn run<P: Protocol>(plan: &Plan<P>, query: &Query, seed: u64) -> Report {
    let (started, budget) = (Instant::now(), Budget::new(query));
    let protocols = plan.protocols();
    let (mut report, mut walks, mut seeds) = (Report::new(plan), 0, fastrand::Rng::with_seed(seed));
    let mut found = None;
    while found.is_none() && budget.admit(report.states).and(budget.has_time()).is_ok() {
        let scenario = |number| (number % protocols.len() as u64) as usize;
        let batch: Vec<_> = (walks..walks + BATCH).map(|n| (scenario(n), seeds.u64(..))).collect();
        let walk = |(scenario, seed)| (scenario, walk(plan, &protocols[scenario], seed));
        for (scenario, walked) in batch.into_par_iter().map(walk).collect::<Vec<_>>() {
            let steps = walked.as_ref().map_or_else(Vec::len, |(_, broken)| broken.actions.len());
            (walks, report.states, report.depth) =
                (walks + 1, report.states + steps + 1, report.depth.max(steps));
            query.progress.states.fetch_add(steps + 1, Ordering::Relaxed);
            query.progress.depth.fetch_max(steps, Ordering::Relaxed);
            if let Ok(broken) = walked {
                found = Some((scenario, broken));
                break;
            }
        }
    }

    for (index, property) in plan.properties.iter().enumerate() {
        let violation =
            found.take_if(|(_, (broken, _))| *broken == index).map(|(scenario, (_, long))| {
                let short = schedule::shrink(&protocols[scenario], property, long);
                Violation::new(property, Trace::new(plan, scenario, &short))
            });
        if !matches!(property.rule, Rule::Possible) {
            report.add(property.name, violation, Some(NO_PROOF), false);
        }
    }
    if report.properties.is_empty() {
        (report.verdict, report.cut_off) = (Verdict::Incomplete, Some(NO_PROOF));
    }
    Report { walks: Some(walks), seconds: started.elapsed().as_secs_f64(), ..report }
}

const NO_PROOF: &str = "random walks cannot show that a property holds";

/// Each walk gives each kind of action a weight of its own. With equal weights, every walk would
/// spend its faults in the first few steps.
pub(crate) fn walk<P: Protocol>(
    plan: &Plan<P>,
    protocol: &P,
    seed: u64,
) -> Result<Broken<P::Action>, Vec<P::Action>> {
    let (mut rng, mut weights, mut steps) =
        (fastrand::Rng::with_seed(seed), Vec::new(), 0..MAX_STEPS);
    schedule::run(protocol, &plan.properties, |enabled| {
        steps.next()?;
        let (mut total, mut chosen) = (0, None);
        for action in enabled {
            let kind = discriminant(action);
            let known = weights.iter().find(|(other, _)| *other == kind).map(|&(_, weight)| weight);
            let weight = known.unwrap_or_else(|| 1_u32 << rng.u8(..7));
            weights.extend(known.is_none().then_some((kind, weight)));
            total += weight;
            if rng.u32(..total) < weight {
                chosen = Some(*action);
            }
        }
        chosen
    })
}
