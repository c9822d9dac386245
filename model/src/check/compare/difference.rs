//! The first step at which two designs do different things.

use indexmap::IndexMap;

use crate::check::schedule::enabled;
use crate::check::{Budget, CutOff, Plan};
use crate::define::{Protocol, Story, sentence};

/// A schedule that both designs take alike, and a next step that they do not.
pub(crate) struct Parting<P: Protocol> {
    pub(crate) scenario: usize,
    pub(crate) shared: Vec<P::Action>,
    /// What each does next, in words. `None` if it cannot take that step.
    pub(crate) then: [Option<String>; 2],
}

type Pair<P> = [<P as Protocol>::State; 2];

/// Each pair of states that has been reached, with the index of the one before it and the step between.
type Reached<P> = IndexMap<Pair<P>, Option<(usize, <P as Protocol>::Action)>, ahash::RandomState>;

/// Where the designs part ways on this schedule, if they do.
pub(super) fn along<P: Protocol>(
    plans: [&Plan<P>; 2],
    scenario: usize,
    actions: &[P::Action],
) -> Option<Parting<P>> {
    let protocols = plans.map(|plan| plan.protocol(scenario));
    let mut states = protocols.each_ref().map(P::initial);
    for (index, &action) in actions.iter().enumerate() {
        match step_both(&protocols, &states, action) {
            Ok(next) => states = next,
            Err(then) => return Some(Parting { scenario, shared: actions[..index].into(), then }),
        }
    }
    None
}

/// The shortest schedule on which they part ways, in any scenario.
pub(super) fn shortest<P: Protocol>(
    plans: [&Plan<P>; 2],
    budget: &Budget,
) -> Result<Option<Parting<P>>, CutOff> {
    let mut best: Option<Parting<P>> = None;
    for scenario in 0..plans[0].scenarios.len() {
        let to_beat = best.as_ref().map_or(usize::MAX, |best| best.shared.len());
        if let Some(shorter) = shortest_in(plans, scenario, to_beat, budget)? {
            best = Some(shorter);
        }
    }
    Ok(best)
}

/// Breadth first, through both designs at once, among the schedules of fewer steps than `to_beat`.
fn shortest_in<P: Protocol>(
    plans: [&Plan<P>; 2],
    scenario: usize,
    to_beat: usize,
    budget: &Budget,
) -> Result<Option<Parting<P>>, CutOff> {
    let protocols = plans.map(|plan| plan.protocol(scenario));
    let mut reached = Reached::<P>::default();
    reached.insert(protocols.each_ref().map(P::initial), None);
    let mut from = 0;
    while let Some((states, _)) = reached.get_index(from) {
        let states = states.clone();
        let earlier = std::iter::successors(reached[from], |&(before, _)| reached[before]);
        let mut shared: Vec<_> = earlier.map(|(_, action)| action).collect();
        if shared.len() >= to_beat {
            break;
        }
        budget.admit(from)?;
        for action in [0, 1].map(|side| enabled(&protocols[side], &states[side])).concat() {
            match step_both(&protocols, &states, action) {
                Ok(next) => {
                    reached.entry(next).or_insert(Some((from, action)));
                }
                Err(then) => {
                    shared.reverse();
                    return Ok(Some(Parting { scenario, shared, then }));
                }
            }
        }
        from += 1;
    }
    Ok(None)
}

/// The states after `action`, or else what each design makes of it.
fn step_both<P: Protocol>(
    protocols: &[P; 2],
    states: &Pair<P>,
    action: P::Action,
) -> Result<Pair<P>, [Option<String>; 2]> {
    match [0, 1].map(|side| step(&protocols[side], &states[side], action)) {
        [Some((first, told)), Some((second, also_told))] if told == also_told => {
            Ok([first, second])
        }
        taken => Err(taken.map(|side| side.map(|(_, events)| sentence(&events)))),
    }
}

/// The next state and the branches taken, unless `action` is not enabled.
fn step<P: Protocol>(
    protocol: &P,
    state: &P::State,
    action: P::Action,
) -> Option<(P::State, Vec<P::Event>)> {
    if !enabled(protocol, state).contains(&action) {
        return None;
    }
    let mut next = state.clone();
    let mut story = Story::recorded();
    protocol.step(&mut next, action, &mut story);
    Some((next, story.into_events()))
}
