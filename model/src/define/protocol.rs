//! What a model consists of.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use crate::define::{Concern, Event, Focus, MemberId, MemberPredicate, MemberStepPredicate};
use crate::define::{Place, Settings, Story, Variable, View};

/// A transition system, fixed by its bounds and switches.
pub trait Protocol: Clone + Send + Sync + 'static {
    /// How much of the protocol one search covers.
    type Bounds: Settings;
    /// The safeguards. The reference design has all of them on.
    type Switches: Settings;
    /// The whole world at one instant.
    type State: Clone + Eq + Hash + Debug + Send + Sync + 'static;
    /// One atomic step of one actor. A saved trace names it by its `Debug` text.
    type Action: Copy + Eq + Debug + Send + Sync;
    /// One branch that a step can take.
    type Event: Event;

    /// The order of the lanes in a diagram. Others follow as they appear.
    const PARTIES: &'static [&'static str] = &[];

    /// The system for these bounds and switches.
    fn new(bounds: Self::Bounds, switches: Self::Switches) -> Self;

    /// The members that can each run a design of their own, named as in a trace. The first is
    /// `MemberId(0)`, and larger bounds may only add members at the end. A model that names any must
    /// implement [`set_switches`](Self::set_switches).
    fn members(&self) -> &'static [&'static str] {
        &[]
    }

    /// Has one of [`members`](Self::members) run these switches, in place of those given to
    /// [`new`](Self::new). [`MemberSwitches`](super::MemberSwitches) can hold them.
    fn set_switches(&mut self, _member: MemberId, _switches: Self::Switches) {
        // To ignore the switches would pass a design that never ran.
        assert!(self.members().is_empty(), "a model with members must implement `set_switches`");
    }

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

    /// Renames what is interchangeable, or forgets what has no further effect, so that states that differ
    /// only in that become equal. Steps and properties must not depend on it; a search tries that out
    /// first, and does without this if they do, or if members run different designs.
    fn canonicalize(&self, _state: &mut Self::State) {}

    /// Keeps only some of the enabled `actions`, if every other can wait until one of them has been taken:
    /// whichever schedule takes one of them later can take it first, and end in the same state. One that is
    /// kept must be fair and lead on, so that no other waits for ever.
    ///
    /// A large search tries that out first, and uses it only for [`order_free`](Property::order_free) claims.
    fn prioritize(&self, _state: &Self::State, _actions: &mut Vec<Self::Action>) {}

    /// Gives what a reader should see of a state, and a question can ask about: the same variables for
    /// every state.
    fn view(&self, state: &Self::State, view: &mut View);

    /// Where an event belongs in a sequence diagram, if `action` causes it in the state `before`.
    fn place(&self, before: &Self::State, action: Self::Action, event: &Self::Event) -> Place;
}

/// A question about one state.
pub type Predicate<P> = fn(&P, &<P as Protocol>::State) -> bool;

/// A question about one step: the state before it, its action, and the state after it.
pub type StepPredicate<P> =
    fn(&P, &<P as Protocol>::State, <P as Protocol>::Action, &<P as Protocol>::State) -> bool;

/// A claim about every schedule. It never reads a switch.
#[derive(Clone)]
pub struct Property<P: Protocol> {
    pub(crate) name: &'static str,
    /// The claim in one line.
    pub(crate) about: &'static str,
    /// The requirements that it formalises.
    pub(crate) requirements: &'static [&'static str],
    pub(crate) rule: Rule<P>,
    /// A situation that puts the claim to the test.
    pub(crate) witness: Option<(&'static str, Predicate<P>)>,
    pub(crate) concern: Concern<P>,
    pub(crate) is_order_free: bool,
    /// The names of the variables that it compares.
    pub(crate) compares: &'static [&'static str],
    /// The user's expression, if it stands for one.
    pub(crate) expression: Option<Expression>,
}

/// What reports need of an expression.
#[derive(Clone)]
pub(crate) struct Expression {
    pub(crate) text: String,
    /// The party and the name of each variable that it reads.
    pub(crate) reads: Vec<(String, String)>,
}

impl<P: Protocol> Property<P> {
    /// `holds` is true in every reachable state.
    pub fn always(name: &'static str, about: &'static str, holds: Predicate<P>) -> Self {
        Self::new(name, about, Rule::Always(Invariant::OfStates(holds)))
    }

    /// `holds` is true of every step from a reachable state. This can say what a step must do, and
    /// what it must leave alone, without a record of the past in the state.
    pub fn every_step(name: &'static str, about: &'static str, holds: StepPredicate<P>) -> Self {
        Self::new(name, about, Rule::Always(Invariant::OfSteps(holds)))
    }

    /// From every reachable state, every schedule comes to `goal`, if each `fair` action that stays
    /// enabled is taken in the end. `fairness` is that assumption in words.
    pub fn eventually(
        name: &'static str,
        about: &'static str,
        goal: Predicate<P>,
        (fairness, fair): (&'static str, fn(&P::Action) -> bool),
    ) -> Self {
        Self::new(name, about, Rule::Eventually { goal: Invariant::OfStates(goal), fair, fairness })
    }

    /// Claims nothing, but shows the shortest schedule to its [witness](Self::witness). It is for
    /// behaviour that is allowed and worth knowing.
    pub fn possible(name: &'static str, about: &'static str) -> Self {
        Self::new(name, about, Rule::Possible)
    }

    /// Names a situation that puts the claim to the test. If no search reaches it, the claim may
    /// hold only because nothing happens. A property without one never counts as witnessed.
    pub fn witness(self, about: &'static str, reached: Predicate<P>) -> Self {
        Self { witness: Some((about, reached)), ..self }
    }

    /// Names the requirements that it formalises.
    pub fn requirements(self, requirements: &'static [&'static str]) -> Self {
        Self { requirements, ..self }
    }

    /// Names the variables of the [view](Protocol::view) that it compares, so that a diagram shows those
    /// and leaves the rest out. `"intent"` stands for "intent 1" and "intent 2" as well.
    pub fn compares(self, variables: &'static [&'static str]) -> Self {
        Self { compares: variables, ..self }
    }

    /// Says that a violation does not depend on the order of the steps that [`Protocol::prioritize`] moves
    /// past each other. That is so if it is about one party's own state or step, or if it lasts once it is there.
    pub fn order_free(self) -> Self {
        Self { is_order_free: true, ..self }
    }

    /// Says which members a violation is about: those of whom `is_concerned` is true in the state
    /// that breaks the claim, or that falls short of its goal. Without this, or if it is true of
    /// nobody, a violation is about them all.
    pub fn concerns(self, is_concerned: MemberPredicate<P>) -> Self {
        Self { concern: Concern::ByState(is_concerned), ..self }
    }

    /// As [`concerns`](Self::concerns), for a claim about [every step](Self::every_step).
    pub fn step_concerns(self, is_concerned: MemberStepPredicate<P>) -> Self {
        Self { concern: Concern::ByStep(is_concerned), ..self }
    }

    /// The same claim, which only a violation that concerns `member` breaks.
    pub(crate) fn concerning(&self, member: MemberId) -> Self {
        let focus = Focus { concern: self.concern, member };
        let rule = match self.rule.clone() {
            Rule::Always(invariant) => Rule::Always(invariant.focused(focus)),
            Rule::Eventually { goal, fair, fairness } => {
                Rule::Eventually { goal: goal.focused(focus), fair, fairness }
            }
            Rule::Possible => Rule::Possible,
        };
        Self { rule, ..self.clone() }
    }

    /// What must always be true, if this is a safety property.
    pub(crate) fn invariant(&self) -> Option<Invariant<P>> {
        match &self.rule {
            Rule::Always(holds) => Some(holds.clone()),
            Rule::Eventually { .. } | Rule::Possible => None,
        }
    }

    /// Whether it is known to compare this variable.
    pub(crate) fn reads(&self, Variable { party, name, .. }: &Variable) -> bool {
        if let Some(expression) = &self.expression {
            return expression.reads.iter().any(|read| (&read.0, &read.1) == (party, name));
        }
        self.compares.iter().any(|compared| {
            name.strip_prefix(compared).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        })
    }

    pub(crate) fn new(name: &'static str, about: &'static str, rule: Rule<P>) -> Self {
        Self {
            name,
            about,
            requirements: &[],
            rule,
            witness: None,
            concern: Concern::Everyone,
            is_order_free: false,
            compares: &[],
            expression: None,
        }
    }
}

/// The kinds of claim.
#[derive(Clone)]
pub(crate) enum Rule<P: Protocol> {
    /// True in every reachable state, or of every step.
    Always(Invariant<P>),
    /// From every reachable state, every fair schedule comes to `goal`.
    Eventually {
        /// What must come about. It speaks of states.
        goal: Invariant<P>,
        /// The actions that are taken in the end if they stay enabled (weak fairness).
        fair: fn(&P::Action) -> bool,
        /// That assumption in words.
        fairness: &'static str,
    },
    /// Claims nothing, but shows the shortest schedule to its witness.
    Possible,
}

/// A safety property.
#[derive(Clone)]
pub(crate) enum Invariant<P: Protocol> {
    OfStates(Predicate<P>),
    OfSteps(StepPredicate<P>),
    /// It admits every state but those of which this is true.
    Unreached(Predicate<P>),
    /// It admits a bad state too, if that spares the member in focus.
    FocusedStates(Predicate<P>, Focus<P>),
    /// The same of a bad step.
    FocusedSteps(StepPredicate<P>, Focus<P>),
    /// It judges what a state shows, as a user's question does.
    OfViews(Arc<dyn Fn(View) -> bool + Send + Sync>),
}

impl<P: Protocol> Invariant<P> {
    fn focused(self, focus: Focus<P>) -> Self {
        match self {
            Self::OfStates(holds) | Self::FocusedStates(holds, _) => {
                Self::FocusedStates(holds, focus)
            }
            Self::OfSteps(holds) | Self::FocusedSteps(holds, _) => Self::FocusedSteps(holds, focus),
            Self::Unreached(_) | Self::OfViews(_) => self,
        }
    }

    /// Whether it judges a step, and not the state that the step leads to.
    pub(crate) fn is_of_steps(&self) -> bool {
        matches!(self, Self::OfSteps(_) | Self::FocusedSteps(..))
    }

    /// An invariant of steps says nothing of one state.
    pub(crate) fn admits_state(&self, protocol: &P, state: &P::State) -> bool {
        match self {
            Self::OfViews(holds) => holds(View::of(protocol, state)),
            Self::OfStates(holds) => holds(protocol, state),
            Self::Unreached(is_reached) => !is_reached(protocol, state),
            Self::FocusedStates(holds, focus) => {
                holds(protocol, state) || focus.is_spared(protocol, None, state)
            }
            Self::OfSteps(_) | Self::FocusedSteps(..) => true,
        }
    }

    /// An invariant of states says nothing of the step itself.
    pub(crate) fn admits_step(
        &self,
        protocol: &P,
        before: &P::State,
        action: P::Action,
        after: &P::State,
    ) -> bool {
        match self {
            Self::OfStates(_) | Self::Unreached(_) | Self::FocusedStates(..) | Self::OfViews(_) => {
                true
            }
            Self::OfSteps(holds) => holds(protocol, before, action, after),
            Self::FocusedSteps(holds, focus) => {
                holds(protocol, before, action, after)
                    || focus.is_spared(protocol, Some((before, action)), after)
            }
        }
    }

    /// Judges the end of a schedule: its last step, if it has one, and its last state. `states` has
    /// one item more than `actions`.
    pub(crate) fn admits_end(
        &self,
        protocol: &P,
        states: &[P::State],
        actions: &[P::Action],
    ) -> bool {
        match (states, actions) {
            ([.., before, after], &[.., action]) => {
                self.admits_step(protocol, before, action, after)
                    && self.admits_state(protocol, after)
            }
            _ => self.admits_state(protocol, &states[0]),
        }
    }
}
