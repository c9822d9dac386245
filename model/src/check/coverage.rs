//! What a search has reached: which branches were taken, and which switches acted.
//!
//! A switch that is off *acts* in a state if turning it on, and nothing else, changes the actions
//! that are enabled there or the result of one of them. One that never acts has not been tested. In a
//! mixed group, each member's own switches are tried by themselves.

use std::cell::LazyCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::schedule::{USUAL_ACTIONS, after, enabled};
use super::{OffSwitch, Plan};
use crate::define::{Event, Predicate, Protocol, Rule, Settings, Story};

/// What the searches of all of a plan's scenarios have reached so far.
pub(crate) struct Coverage {
    branches: Checklist,
    switches: Checklist<OffSwitch>,
    /// By the plan's properties.
    witnesses: Checklist,
}

/// Names that any thread can tick off.
struct Checklist<T = &'static str>(Vec<(T, AtomicBool)>);

impl<T: Copy> Checklist<T> {
    fn new(names: impl IntoIterator<Item = T>) -> Self {
        Self(names.into_iter().map(|name| (name, AtomicBool::new(false))).collect())
    }

    fn is_ticked(&self, index: usize) -> bool {
        self.0[index].1.load(Relaxed)
    }

    fn tick(&self, index: usize) {
        // A write each time would have the processors fight over one cache line.
        if !self.is_ticked(index) {
            self.0[index].1.store(true, Relaxed);
        }
    }

    fn left(&self) -> Vec<T> {
        self.0.iter().filter(|(_, ticked)| !ticked.load(Relaxed)).map(|&(name, _)| name).collect()
    }
}

impl Coverage {
    pub(super) fn new<P: Protocol>(plan: &Plan<P>) -> Self {
        Self {
            branches: Checklist::new(P::Event::BRANCHES.iter().copied()),
            switches: Checklist::new(plan.off_switches()),
            witnesses: Checklist::new(plan.properties.iter().map(|property| property.name)),
        }
    }

    pub(crate) fn never_taken(&self) -> Vec<&'static str> {
        self.branches.left()
    }

    pub(crate) fn unused_switches(&self) -> Vec<OffSwitch> {
        self.switches.left()
    }

    pub(super) fn has_witness(&self, property: usize) -> bool {
        self.witnesses.is_ticked(property)
    }
}

/// Takes the steps of one scenario's search, and notes what they reach.
#[derive(Clone)]
pub(crate) struct Stepper<P: Protocol> {
    pub(super) protocol: P,
    /// `None` if nobody asks.
    coverage: Option<Arc<Coverage>>,
    /// For each switch that is off, the protocol with that one on.
    counterparts: Vec<P>,
    /// The witnesses to look for, each with the index of its property.
    witnesses: Vec<(usize, Predicate<P>)>,
    /// By the plan's properties, those of them that this scenario has reached.
    met: Arc<Checklist>,
    demands_witnesses: bool,
}

impl<P: Protocol> Stepper<P> {
    /// One that notes nothing.
    pub(crate) fn plain(protocol: P) -> Self {
        let met = Arc::new(Checklist::new([]));
        Self {
            protocol,
            coverage: None,
            counterparts: Vec::new(),
            witnesses: Vec::new(),
            met,
            demands_witnesses: false,
        }
    }

    pub(super) fn noting(plan: &Plan<P>, scenario: usize, coverage: &Arc<Coverage>) -> Self {
        let mut witnesses = Vec::new();
        for (index, property) in plan.properties.iter().enumerate() {
            // One witness is enough, unless it is to be shown: then every scenario may have a shorter one.
            let is_wanted = !coverage.has_witness(index) || matches!(property.rule, Rule::Possible);
            if let Some((_, is_reached)) = property.witness
                && (plan.demands_witnesses || plan.witnesses)
                && is_wanted
            {
                witnesses.push((index, is_reached));
            }
        }
        let protocol = plan.protocol(scenario);
        let mut counterparts = Vec::new();
        for (index, switch) in plan.off_switches().into_iter().enumerate() {
            let counterpart = counterpart(plan, scenario, switch);
            // A switch can also act before the first step.
            if counterpart.initial() != protocol.initial() {
                coverage.switches.tick(index);
            }
            counterparts.push(counterpart);
        }
        let met = Arc::new(Checklist::new(plan.properties.iter().map(|property| property.name)));
        Self {
            protocol,
            coverage: Some(Arc::clone(coverage)),
            counterparts,
            witnesses,
            met,
            demands_witnesses: plan.demands_witnesses,
        }
    }

    /// Whether the verdict may turn on a witness that is still to be found.
    pub(super) fn lacks_demanded_witness(&self) -> bool {
        self.demands_witnesses
            && self.witnesses.iter().any(|&(property, _)| !self.has_met(property))
    }

    /// Whether this scenario has been seen to reach the witness of the property with this index.
    pub(super) fn has_met(&self, property: usize) -> bool {
        self.coverage.is_some() && self.met.is_ticked(property)
    }

    /// The actions that are enabled in `state`. A search asks this once of every state.
    pub(super) fn enabled(&self, state: &P::State) -> Vec<P::Action> {
        let mut actions = Vec::with_capacity(USUAL_ACTIONS);
        self.list_enabled(state, &mut actions);
        actions
    }

    /// The same, into a list that the caller has emptied.
    pub(super) fn list_enabled(&self, state: &P::State, actions: &mut Vec<P::Action>) {
        if self.protocol.has_room(state) {
            self.protocol.actions(state, actions);
        }
        let Some(coverage) = &self.coverage else { return };
        let own_steps = LazyCell::new(|| steps(&self.protocol, state));
        for (switch, counterpart) in self.counterparts.iter().enumerate() {
            if !coverage.switches.is_ticked(switch)
                && !does_the_same(counterpart, state, &own_steps)
            {
                coverage.switches.tick(switch);
            }
        }
        for &(property, is_reached) in &self.witnesses {
            if !self.met.is_ticked(property) && is_reached(&self.protocol, state) {
                self.met.tick(property);
                coverage.witnesses.tick(property);
            }
        }
    }

    pub(super) fn after(&self, state: &P::State, action: P::Action) -> P::State {
        let mut next = state.clone();
        self.step(&mut next, action);
        next
    }

    pub(super) fn step(&self, state: &mut P::State, action: P::Action) {
        let Some(coverage) = &self.coverage else {
            return self.protocol.step(state, action, &mut Story::muted());
        };
        let mut story = Story::recorded();
        self.protocol.step(state, action, &mut story);
        for event in story.into_events() {
            coverage.branches.tick(event.number());
        }
    }
}

/// The protocol of one scenario, with `switch` on.
pub(super) fn counterpart<P: Protocol>(plan: &Plan<P>, scenario: usize, switch: OffSwitch) -> P {
    let mut plan = plan.clone();
    match plan.members.iter_mut().find(|own| Some(own.member) == switch.member) {
        Some(own) => own.switches.set(switch.key, "on"),
        None => plan.switches.set(switch.key, "on"),
    };
    plan.protocol(scenario)
}

/// Whether two designs can do different things in `state`.
pub(super) fn differ<P: Protocol>(one: &P, other: &P, state: &P::State) -> bool {
    !does_the_same(other, state, &steps(one, state))
}

/// Each enabled action, with the state that it leads to.
fn steps<P: Protocol>(protocol: &P, state: &P::State) -> Vec<(P::Action, P::State)> {
    let actions = enabled(protocol, state).into_iter();
    actions.map(|action| (action, after(protocol, state, action))).collect()
}

fn does_the_same<P: Protocol>(
    protocol: &P,
    state: &P::State,
    steps: &[(P::Action, P::State)],
) -> bool {
    enabled(protocol, state).iter().eq(steps.iter().map(|(action, _)| action))
        && steps.iter().all(|(action, next)| after(protocol, state, *action) == *next)
}
