//! Random walks, for bounds that no search can finish.

use std::mem::{Discriminant, discriminant};
use std::sync::atomic::Ordering;
use std::time::Instant;

use rayon::prelude::*;

use super::schedule::{self, Broken};
use super::search::Located;
use super::{Budget, Plan};
use crate::define::Protocol;

const MAX_STEPS: usize = 200;

/// The walks between two looks at the budget. The first violation in their order is the one that is
/// reported, so a seed gives the same result on any number of cores.
const BATCH: u64 = 256;

/// What the walks have met.
pub(crate) struct Simulation<P: Protocol> {
    pub(crate) walks: u64,
    /// Repeats count too.
    pub(crate) states: usize,
    pub(crate) depth: usize,
    pub(crate) seconds: f64,
    /// The index of the property that was broken, and a schedule for that which has been shrunk.
    pub(crate) violation: Option<(usize, Located<P>)>,
}

pub(crate) fn run<P: Protocol>(plan: &Plan<P>, budget: &Budget, seed: u64) -> Simulation<P> {
    let started = Instant::now();
    let protocols = plan.protocols();
    let mut seeds = fastrand::Rng::with_seed(seed);
    let mut simulation =
        Simulation { walks: 0, states: 0, depth: 0, seconds: 0.0, violation: None };
    while simulation.violation.is_none()
        && budget.admit(simulation.states).is_ok()
        && budget.has_time().is_ok()
    {
        let mut batch = Vec::new();
        for number in simulation.walks..simulation.walks + BATCH {
            let scenario = (number % protocols.len() as u64) as usize;
            batch.push((scenario, seeds.u64(..)));
        }
        let walked: Vec<_> = batch
            .into_par_iter()
            .map(|(scenario, seed)| (scenario, walk(plan, &protocols[scenario], seed)))
            .collect();

        for (scenario, walked) in walked {
            let steps = match &walked {
                Ok((_, broken)) => broken.actions.len(),
                Err(sound) => sound.len(),
            };
            simulation.walks += 1;
            simulation.states += steps + 1;
            simulation.depth = simulation.depth.max(steps);
            budget.progress.states.fetch_add(steps + 1, Ordering::Relaxed);
            budget.progress.depth.fetch_max(steps, Ordering::Relaxed);
            if let Ok((property, long)) = walked {
                let short = schedule::shrink(&protocols[scenario], plan.properties[property], long);
                simulation.violation = Some((property, (scenario, short)));
                break;
            }
        }
    }
    simulation.seconds = started.elapsed().as_secs_f64();
    simulation
}

/// One walk. The error is its schedule, if it broke nothing.
pub(super) fn walk<P: Protocol>(
    plan: &Plan<P>,
    protocol: &P,
    seed: u64,
) -> Result<Broken<P::Action>, Vec<P::Action>> {
    let mut walker = Walker::new(seed);
    schedule::run(protocol, &plan.properties, |enabled| walker.choose(enabled))
}

/// Chooses the steps of one random walk.
///
/// Each walk gives each kind of action a weight of its own. With equal weights, every walk would
/// spend its faults in the first few steps.
pub struct Walker<A> {
    random: fastrand::Rng,
    /// There are so few kinds that a list is quicker than a table.
    weights: Vec<(Discriminant<A>, u32)>,
    steps: usize,
}

impl<A: Copy> Walker<A> {
    /// The same seed makes the same choices.
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), weights: Vec::new(), steps: 0 }
    }

    /// One of `enabled`, or `None` once the walk is over.
    pub fn choose(&mut self, enabled: &[A]) -> Option<A> {
        if self.steps == MAX_STEPS {
            return None;
        }
        self.steps += 1;
        let mut total = 0;
        let mut chosen = None;
        for action in enabled {
            let weight = self.weight_of(discriminant(action));
            total += weight;
            if self.random.u32(..total) < weight {
                chosen = Some(*action);
            }
        }
        chosen
    }

    fn weight_of(&mut self, kind: Discriminant<A>) -> u32 {
        if let Some(&(_, weight)) = self.weights.iter().find(|(known, _)| *known == kind) {
            return weight;
        }
        let weight = 1 << self.random.u8(..7);
        self.weights.push((kind, weight));
        weight
    }
}
