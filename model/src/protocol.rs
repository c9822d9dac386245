//! What a model consists of.

use std::fmt::Debug;
use std::hash::Hash;

use crate::settings::Settings;
use crate::story::{Event, Story};

/// A transition system, fixed by its bounds and switches.
pub trait Protocol: Clone + Send + Sync + 'static {
    /// How much of the protocol one search covers.
    type Bounds: Settings;
    /// The safeguards. The reference design has all of them on.
    type Switches: Settings;
    /// The whole world at one instant.
    type State: Clone + Eq + Hash + Debug + Send + Sync;
    /// One atomic step of one actor.
    type Action: Copy + Eq + Debug + Send + Sync;
    /// One branch that a step can take.
    type Event: Event;

    /// The system for these bounds and switches.
    fn new(bounds: Self::Bounds, switches: Self::Switches) -> Self;

    /// The state before anything has happened.
    fn initial(&self) -> Self::State;

    /// Appends the enabled actions, always in the same order.
    fn actions(&self, state: &Self::State, actions: &mut Vec<Self::Action>);

    /// Takes an enabled action, and tells `story` which branches it took.
    fn step(&self, state: &mut Self::State, action: Self::Action, story: &mut Story<Self::Event>);

    /// Whether the fixed-size state has room for one more step. A search that meets a state
    /// without room is incomplete.
    fn has_room(&self, _state: &Self::State) -> bool {
        true
    }

    /// The state in plain words, to close a counterexample.
    fn describe(&self, state: &Self::State) -> Vec<String>;
}

/// A question about one state.
pub type Predicate<P> = fn(&P, &<P as Protocol>::State) -> bool;

/// A claim about every schedule. It never reads a switch.
pub struct Property<P: Protocol> {
    /// The name in reports.
    pub name: &'static str,
    /// The claim in one line.
    pub about: &'static str,
    /// The requirements that it formalises.
    pub requirements: &'static [&'static str],
    /// The claim itself.
    pub rule: Rule<P>,
    /// A situation that puts the claim to the test. If no search reaches it, the claim may hold
    /// only because nothing happens.
    pub witness: (&'static str, Predicate<P>),
}

/// The kinds of claim.
pub enum Rule<P: Protocol> {
    /// True in every reachable state.
    Always(Predicate<P>),
    /// From every reachable state, every fair schedule comes to `goal`.
    Eventually {
        /// What must come about.
        goal: Predicate<P>,
        /// The actions that are taken in the end if they stay enabled (weak fairness).
        fair: fn(&P::Action) -> bool,
        /// That assumption in words.
        fairness: &'static str,
    },
    /// Claims nothing, but shows the shortest schedule to its witness.
    Possible,
}
