//! Ties each model to the kind of case that its steps translate into.
//!
//! One translation serves three ends: the reference walks in lockstep with the model, schedules of
//! the model become vectors, and a faulty design can stand in for an implementation.

mod schedules;
pub(crate) mod walk;

use lockstep_model::define::{Definition, Protocol};
use lockstep_model::{Query, SavedTrace, UsageError};
use serde_json::Value;

use super::{Error, Handlers, Judged, Line, Stop};
pub(crate) use schedules::{Generated, core_only, events};
pub use walk::{Divergence, Walk};

/// A model whose actions the runner can take too.
pub(crate) trait Bridge: Protocol {
    /// The runner, playing to the reference implementation.
    type Twin: Clone;

    /// The branches that only alternatives take. The runner's world keeps the specification's assumptions,
    /// so no vector can.
    const BEYOND_VECTORS: &[&str] = &[];

    /// Shrinks a scenario to what the walk can cover in about a second.
    fn shrink(bounds: &mut Self::Bounds);

    /// Whether the second action acts on the same party as the first, so that the pair is worth a case.
    fn are_related(&self, first: Self::Action, second: Self::Action) -> bool;

    fn twin(&self) -> Judged<Self::Twin>;

    /// Takes `action` in the model and in its twin, and fails if they show different results.
    fn follow(
        &self,
        state: &mut Self::State,
        twin: &mut Self::Twin,
        action: Self::Action,
    ) -> Judged<Followed>;

    /// The cases that play this schedule of this design. They expect what `reference` does.
    fn cases(&self, schedule: &[Self::Action], requirements: &[&'static str])
    -> Judged<Vec<Draft>>;

    /// A design behind the adapter interface, for each kind of case that it can play.
    fn handlers(switches: Self::Switches) -> Handlers;
}

/// What a step that showed no difference has proved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Followed {
    /// The reference implementation ran, and what it did was compared with the model.
    Compared,
    /// Only the model or the runner moved, so the step says nothing about the reference.
    Alone,
}

/// What a model answers to a case that it has no words for.
pub(crate) fn beyond() -> Stop {
    Stop::skipped("the model cannot represent this case")
}

/// What the runner says of a schedule in a world that it cannot play.
pub(crate) fn unassumed() -> Stop {
    Stop::skipped("this schedule drops an assumption of the specification, so no case can play it")
}

/// A generated case without a name.
pub(crate) struct Draft {
    /// Tells it from the other cases of its schedule.
    pub(crate) suffix: &'static str,
    pub(crate) kind: &'static str,
    pub(crate) requirements: Vec<&'static str>,
    pub(crate) input: Value,
    pub(crate) expect: Value,
}

/// A model with its [`Bridge`], without its types, so that the table of areas can list it.
pub(crate) trait Bridged: Sync {
    fn name(&self) -> &'static str;

    /// Walks every sound design.
    fn walk(&self) -> Walk;

    /// The model's file of generated vectors.
    fn vectors(&self) -> Result<Generated, String>;

    /// The cases that play one saved schedule.
    fn cases(&self, saved: &SavedTrace, query: &Query) -> Result<Vec<Line>, Error>;

    /// The design of this name, as an implementation.
    fn handlers(&self, design: &str) -> Result<Handlers, UsageError>;
}

impl<P: Bridge> Bridged for Definition<P> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn walk(&self) -> Walk {
        let sound = self.designs.iter().filter(|it| it.breaks.is_none() && it.has_vector);
        walk::total(sound.map(|design| walk::walk(self, &self.switches(design))))
    }

    fn vectors(&self) -> Result<Generated, String> {
        schedules::generate(self)
    }

    fn cases(&self, saved: &SavedTrace, query: &Query) -> Result<Vec<Line>, Error> {
        schedules::of_trace(self, saved, query).map_err(Error::Generate)
    }

    fn handlers(&self, design: &str) -> Result<Handlers, UsageError> {
        Ok(P::handlers(self.switches(self.design_named(design)?)))
    }
}
