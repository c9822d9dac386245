//! One schedule: following it, and judging it without a search.

use ahash::AHashMap;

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

pub(crate) fn enabled<P: Protocol>(protocol: &P, state: &P::State) -> Vec<P::Action> {
    let mut actions = Vec::new();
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

/// Takes the actions that `choose` picks among those enabled, until it picks none or a property is
/// broken. The error is the schedule of a run that broke nothing.
pub(crate) fn run<P: Protocol>(
    protocol: &P,
    properties: &[&Property<P>],
    mut choose: impl FnMut(&[P::Action]) -> Option<P::Action>,
) -> Result<Broken<P::Action>, Vec<P::Action>> {
    let mut path = Path { protocol, states: vec![protocol.initial()], actions: Vec::new() };
    // For each liveness property, where each state first occurred since its goal last held.
    let mut since_goal = vec![AHashMap::new(); properties.len()];
    loop {
        let (now, state) = (path.actions.len(), &path.states[path.actions.len()]);
        for (index, (property, visits)) in properties.iter().zip(&mut since_goal).enumerate() {
            let repeats_from = match property.rule {
                Rule::Always(holds) if !holds(protocol, state) => None,
                Rule::Eventually { goal, .. } if goal(protocol, state) => {
                    visits.clear();
                    continue;
                }
                Rule::Eventually { fair, .. } => {
                    let first = *visits.entry(state.clone()).or_insert(now);
                    let mut starts = [now, first].into_iter();
                    let Some(start) = starts.find(|&at| path.is_fair_loop(at, fair)) else {
                        continue;
                    };
                    Some(start)
                }
                _ => continue,
            };
            return Ok((index, Schedule { actions: path.actions, repeats_from }));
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
    loop {
        let (actions, count) = (&schedule.actions, schedule.actions.len());
        let without = |(run, other): (std::ops::Range<usize>, usize)| {
            let kept = (0..count).filter(|at| !run.contains(at) && *at != other);
            follow(protocol, &[property], &kept.map(|at| actions[at]).collect::<Vec<_>>()).ok()
        };
        // Long runs of steps first. Then pairs, since one step may undo another.
        let lengths = std::iter::successors(Some(count), |&length| Some(length / 2));
        let runs = lengths
            .take_while(|&length| length > 0)
            .flat_map(|length| (0..count).step_by(length).map(move |at| (at..at + length, at)));
        let pairs =
            (0..count.min(100)).flat_map(|at| (0..at).map(move |other| (at..at + 1, other)));
        match runs.chain(pairs).find_map(without) {
            Some((_, shorter)) => schedule = shorter,
            None => return schedule,
        }
    }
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
        let (protocol, states) = (self.protocol, &self.states[start..]);
        let is_served = |action: P::Action| {
            let idle = |state| {
                !enabled(protocol, state).contains(&action)
                    || after(protocol, state, action) == *state
            };
            self.actions[start..].contains(&action) || states.iter().any(idle)
        };
        protocol.has_room(&states[0])
            && enabled(protocol, &states[0]).into_iter().filter(fair).all(is_served)
    }
}
