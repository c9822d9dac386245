//! What a search has reached: which branches were taken, and which switches acted.
//!
//! A switch that is off *acts* in a state if turning it on, and nothing else, changes the actions
//! that are enabled there or the result of one of them. One that never acts has not been tested. In a
//! mixed group, each member's own switches are tried by themselves.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::schedule::{after, enabled};
use super::{OffSwitch, Plan};
use crate::define::{Event, Predicate, Protocol, Settings, Story};

/// What the searches of all of a plan's scenarios have reached so far.
pub(crate) struct Coverage {
    branches: Checklist,
    switches: Checklist<OffSwitch>,
    /// By the plan's properties. A search that keeps the graph finds their witnesses there instead.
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
}

impl<P: Protocol> Stepper<P> {
    /// One that notes nothing.
    pub(crate) fn plain(protocol: P) -> Self {
        Self { protocol, coverage: None, counterparts: Vec::new(), witnesses: Vec::new() }
    }

    pub(super) fn noting(plan: &Plan<P>, scenario: usize, coverage: &Arc<Coverage>) -> Self {
        let mut witnesses = Vec::new();
        for (index, property) in plan.properties.iter().enumerate() {
            if let Some((_, is_reached)) = property.witness
                && plan.demands_witnesses
                && !plan.witnesses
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
        Self { protocol, coverage: Some(Arc::clone(coverage)), counterparts, witnesses }
    }

    /// The actions that are enabled in `state`. A search asks this once of every state.
    pub(super) fn enabled(&self, state: &P::State) -> Vec<P::Action> {
        let actions = enabled(&self.protocol, state);
        let Some(coverage) = &self.coverage else { return actions };
        for (switch, counterpart) in self.counterparts.iter().enumerate() {
            if !coverage.switches.is_ticked(switch) && differ(&self.protocol, counterpart, state) {
                coverage.switches.tick(switch);
            }
        }
        for &(property, is_reached) in &self.witnesses {
            if !coverage.has_witness(property) && is_reached(&self.protocol, state) {
                coverage.witnesses.tick(property);
            }
        }
        actions
    }

    pub(super) fn after(&self, state: &P::State, action: P::Action) -> P::State {
        let Some(coverage) = &self.coverage else { return after(&self.protocol, state, action) };
        let mut next = state.clone();
        let mut story = Story::recorded();
        self.protocol.step(&mut next, action, &mut story);
        for event in story.into_events() {
            coverage.branches.tick(event.number());
        }
        next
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
    let actions = enabled(one, state);
    actions != enabled(other, state)
        || actions.iter().any(|&action| after(one, state, action) != after(other, state, action))
}
