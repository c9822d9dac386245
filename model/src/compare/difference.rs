//! The first step at which two designs do different things.

use indexmap::IndexMap;
use serde::Serialize;

use crate::Trace;
use crate::check::{Budget, CutOff};
use crate::define::{Protocol, Story, sentence};
use crate::plan::Plan;
use crate::schedule::enabled;

/// A schedule that both designs take alike, and a next step that they do not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The steps that they share.
    #[serde(flatten)]
    pub shared: Trace,
    /// What each does next. `None` if it cannot take that step.
    pub then: [Option<String>; 2],
}

type Pair<P> = [<P as Protocol>::State; 2];

/// The states after `action`, or else what each design makes of it.
fn step<P: Protocol>(
    protocols: &[P; 2],
    states: &Pair<P>,
    action: P::Action,
) -> Result<Pair<P>, [Option<String>; 2]> {
    let taken = [0, 1].map(|side| {
        let (mut state, mut story) = (states[side].clone(), Story::recorded());
        enabled(&protocols[side], &state).contains(&action).then(|| {
            protocols[side].step(&mut state, action, &mut story);
            (state, story.into_events())
        })
    });
    match taken {
        [Some((a, told)), Some((b, also))] if told == also => Ok([a, b]),
        taken => Err(taken.map(|side| side.map(|(_, events)| sentence(&events)))),
    }
}

pub(super) fn along<P: Protocol>(
    plans: [&Plan<P>; 2],
    scenario: usize,
    actions: &[P::Action],
) -> Option<Difference> {
    let protocols = plans.map(|plan| plan.protocol(scenario));
    let mut states = protocols.each_ref().map(P::initial);
    for (index, &action) in actions.iter().enumerate() {
        match step(&protocols, &states, action) {
            Ok(next) => states = next,
            Err(then) => {
                let shared = Trace::new(plans[0], scenario, &actions[..index].to_vec().into());
                return Some(Difference { shared, then });
            }
        }
    }
    None
}

/// Breadth first, through both designs at once.
pub(super) fn shortest<P: Protocol>(
    plans: [&Plan<P>; 2],
    budget: &Budget,
) -> Result<Option<Difference>, CutOff> {
    let mut best: Option<Difference> = None;
    for scenario in 0..plans[0].scenarios.len() {
        let protocols = plans.map(|plan| plan.protocol(scenario));
        let mut reached: IndexMap<_, Option<(usize, P::Action)>, ahash::RandomState> =
            IndexMap::default();
        reached.insert(protocols.each_ref().map(P::initial), None);
        'search: for from in 0.. {
            let Some((states, _)) = reached.get_index(from) else { break };
            let states = states.clone();
            let earlier = std::iter::successors(reached[from], |&(before, _)| reached[before]);
            let mut path: Vec<_> = earlier.map(|(_, action)| action).collect();
            if best.as_ref().is_some_and(|best| best.shared.steps.len() <= path.len()) {
                break;
            }
            budget.admit(from)?;
            for action in [0, 1].map(|side| enabled(&protocols[side], &states[side])).concat() {
                let Ok(next) = step(&protocols, &states, action) else {
                    path.reverse();
                    path.push(action);
                    best = along(plans, scenario, &path);
                    break 'search;
                };
                reached.entry(next).or_insert(Some((from, action)));
            }
        }
    }
    Ok(best)
}
