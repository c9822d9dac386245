//! One schedule: following it, and judging it without a search.

use std::collections::HashMap;

use super::fingerprint::Fingerprints;
use crate::define::{Property, Protocol, Rule, Story};

/// A path from the initial state. For liveness it ends in a loop, which may be empty.
#[derive(Clone)]
pub(crate) struct Schedule<A> {
    pub(crate) actions: Vec<A>,
    pub(crate) repeats_from: Option<usize>,
}

impl<A> From<Vec<A>> for Schedule<A> {
    fn from(actions: Vec<A>) -> Self {
        Self { actions, repeats_from: None }
    }
}

/// A schedule that breaks the property with this index.
pub(crate) type Broken<A> = (usize, Schedule<A>);

/// Few states enable more actions than this, so a list of this size seldom has to grow.
pub(super) const USUAL_ACTIONS: usize = 16;

/// The same for the states of a schedule, which are costly to move.
const USUAL_STEPS: usize = 100;

pub(crate) fn enabled<P: Protocol>(protocol: &P, state: &P::State) -> Vec<P::Action> {
    let mut actions = Vec::with_capacity(USUAL_ACTIONS);
    if protocol.has_room(state) {
        protocol.actions(state, &mut actions);
    }
    actions
}

pub(crate) fn after<P: Protocol>(protocol: &P, state: &P::State, action: P::Action) -> P::State {
    let mut next = state.clone();
    protocol.step(&mut next, action, &mut Story::muted());
    next
}

/// The first state, and that after each of `actions`.
pub(crate) fn states<P: Protocol>(protocol: &P, actions: &[P::Action]) -> Vec<P::State> {
    let mut states = vec![protocol.initial()];
    for (step, &action) in actions.iter().enumerate() {
        states.push(after(protocol, &states[step], action));
    }
    states
}

/// Takes the actions that `choose` picks among those enabled, until it picks none or a property is
/// broken. The error is the schedule of a run that broke nothing.
pub(crate) fn run<P: Protocol>(
    protocol: &P,
    properties: &[&Property<P>],
    mut choose: impl FnMut(&[P::Action]) -> Option<P::Action>,
) -> Result<Broken<P::Action>, Vec<P::Action>> {
    let mut path = Path { protocol, states: Vec::with_capacity(USUAL_STEPS), actions: Vec::new() };
    path.states.push(protocol.initial());
    // For each liveness property, where each state first occurred since its goal last held.
    let mut since_goal = vec![HashMap::with_hasher(Fingerprints::FOR_LIVENESS); properties.len()];
    loop {
        let now = path.actions.len();
        let state = &path.states[now];
        for (index, (property, visits)) in properties.iter().zip(&mut since_goal).enumerate() {
            match &property.rule {
                Rule::Always(invariant)
                    if !invariant.admits_end(protocol, &path.states, &path.actions) =>
                {
                    return Ok((index, path.actions.into()));
                }
                Rule::Eventually { goal, .. } if goal.admits_state(protocol, state) => {
                    visits.clear()
                }
                Rule::Eventually { fair, .. } => {
                    // The run may stay where it is, or go round from its first visit here.
                    let first = *visits.entry(state.clone()).or_insert(now);
                    let repeats_from =
                        [now, first].into_iter().find(|&at| path.is_fair_loop(at, *fair));
                    if repeats_from.is_some() {
                        return Ok((index, Schedule { actions: path.actions, repeats_from }));
                    }
                }
                Rule::Always(_) | Rule::Possible => {}
            }
        }
        let Some(action) = choose(&enabled(protocol, state)) else { return Err(path.actions) };
        path.states.push(after(protocol, state, action));
        path.actions.push(action);
    }
}

/// Takes those of `actions` that are enabled when their turn comes.
pub(crate) fn follow<P: Protocol>(
    protocol: &P,
    properties: &[&Property<P>],
    actions: &[P::Action],
) -> Result<Broken<P::Action>, Vec<P::Action>> {
    let mut rest = actions.iter().copied();
    run(protocol, properties, |enabled| rest.find(|action| enabled.contains(action)))
}

/// Leaves out steps for as long as the schedule still breaks `property`.
pub(crate) fn shrink<P: Protocol>(
    protocol: &P,
    property: &Property<P>,
    mut schedule: Schedule<P::Action>,
) -> Schedule<P::Action> {
    while let Some(shorter) = shorten(protocol, property, &schedule.actions) {
        schedule = shorter;
    }
    schedule
}

/// Leaves out long runs of steps first. Then it tries pairs, since one step may undo another.
fn shorten<P: Protocol>(
    protocol: &P,
    property: &Property<P>,
    actions: &[P::Action],
) -> Option<Schedule<P::Action>> {
    let count = actions.len();
    let mut length = count;
    while length > 0 {
        for start in (0..count).step_by(length) {
            let rest = [&actions[..start], &actions[count.min(start + length)..]].concat();
            if let Ok((_, shorter)) = follow(protocol, &[property], &rest) {
                return Some(shorter);
            }
        }
        length /= 2;
    }
    for second in 0..count.min(100) {
        for first in 0..second {
            let rest =
                [&actions[..first], &actions[first + 1..second], &actions[second + 1..]].concat();
            if let Ok((_, shorter)) = follow(protocol, &[property], &rest) {
                return Some(shorter);
            }
        }
    }
    None
}

struct Path<'a, P: Protocol> {
    protocol: &'a P,
    /// One more than the actions.
    states: Vec<P::State>,
    actions: Vec<P::Action>,
}

impl<P: Protocol> Path<'_, P> {
    /// Whether the steps from `start` on, which end where they began, can repeat for ever: each
    /// fair action is taken there, or is at some point disabled or without effect.
    fn is_fair_loop(&self, start: usize, fair: fn(&P::Action) -> bool) -> bool {
        let state = &self.states[start];
        if !self.protocol.has_room(state) {
            return false;
        }
        let mut owed = enabled(self.protocol, state).into_iter().filter(fair);
        owed.all(|action| {
            self.actions[start..].contains(&action)
                || self.states[start..].iter().any(|state| self.is_idle(state, action))
        })
    }

    fn is_idle(&self, state: &P::State, action: P::Action) -> bool {
        !enabled(self.protocol, state).contains(&action)
            || after(self.protocol, state, action) == *state
    }
}
