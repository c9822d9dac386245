//! Ties each model to the kind of case that its steps translate into.
//!
//! One translation serves three ends: the reference walks in lockstep with the model, schedules of
//! the model become vectors, and a faulty design can stand in for an implementation.

mod schedules;
mod walk;

use lockstep_model::define::{Definition, Protocol};
use lockstep_model::{Model, Query, SavedTrace, UsageError};
use serde_json::Value;

use crate::adapter::{Handler, Server};
use crate::harness::{Error, Judged, Stop};
use crate::vectors::Line;
pub(crate) use schedules::{core_only, events};
pub use walk::{Divergence, Walk};

/// A model whose actions the runner can take too.
pub(crate) trait Bridge: Protocol {
    /// The runner, playing to the reference implementation.
    type Twin: Clone;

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
    ) -> Judged;

    /// The cases that play this schedule of this design. They expect what `reference` does.
    fn cases(&self, schedule: &[Self::Action], requirements: &[&'static str])
    -> Judged<Vec<Draft>>;

    /// A design behind the adapter interface, for each kind of case that it can play.
    fn handlers(switches: Self::Switches) -> Vec<(&'static str, Box<dyn Handler>)>;
}

/// What a model answers to a case that it has no words for.
pub(crate) fn beyond() -> Stop {
    Stop::skipped("the model cannot represent this case")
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

/// A [`Definition`] without its type.
trait Bridged: Sync {
    fn name(&self) -> &'static str;
    fn walk(&self) -> Walk;
    fn vectors(&self) -> Result<schedules::Generated, String>;
    fn server(&self, design: &str) -> Result<Server, UsageError>;
    fn cases(&self, saved: &SavedTrace, query: &Query) -> Result<Vec<Line>, Error>;
}

impl<P: Bridge> Bridged for Definition<P> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn walk(&self) -> Walk {
        let sound = self.designs.iter().filter(|design| design.breaks.is_none());
        walk::total(sound.map(|design| walk::walk(self, &self.switches(design))))
    }

    fn vectors(&self) -> Result<schedules::Generated, String> {
        schedules::generate(self)
    }

    fn cases(&self, saved: &SavedTrace, query: &Query) -> Result<Vec<Line>, Error> {
        schedules::of_trace(self, saved, query).map_err(Error::Generate)
    }

    fn server(&self, design: &str) -> Result<Server, UsageError> {
        let handlers = P::handlers(self.switches(self.design_named(design)?));
        Ok(Server::new(format!("model {}, design {design}", self.name), handlers))
    }
}

fn all() -> Vec<Box<dyn Bridged>> {
    vec![
        Box::new(lockstep_model::models::intents::intents()),
        Box::new(lockstep_model::models::intents::guard()),
        Box::new(lockstep_model::models::subscribe::seam()),
        Box::new(lockstep_model::models::connection::connection()),
        Box::new(lockstep_model::models::callbacks::callbacks()),
        Box::new(lockstep_model::models::components::registry()),
    ]
}

fn of(model: &Model) -> Box<dyn Bridged> {
    all()
        .into_iter()
        .find(|bridged| bridged.name() == model.name())
        .expect("every model is bridged")
}

/// Takes every reachable transition of the sound designs of `model`, at small bounds, in the
/// reference implementation too, and compares what the two show.
pub fn walk(model: &Model) -> Walk {
    of(model).walk()
}

/// A saved schedule of a built-in model as the text of a vector file. Its cases expect what the
/// specification requires, so an implementation that shares the design's mistake fails them.
pub fn vectors_of_trace(saved: &SavedTrace, query: &Query) -> Result<String, Error> {
    let model = Model::named(saved.model()).map_err(|error| Error::Generate(error.to_string()))?;
    let lines = of(&model).cases(saved, query)?;
    Ok(Line::join(&lines))
}

pub(crate) fn server(model: &str, design: &str) -> Result<Server, UsageError> {
    of(&Model::named(model)?).server(design)
}

/// Each model's name and vectors. Fails if they leave a branch of a model untaken.
pub(crate) fn vectors() -> Result<Vec<(&'static str, Vec<Line>)>, String> {
    let generate = |model: Box<dyn Bridged>| Ok((model.name(), model.vectors()?));
    let generated: Vec<_> = all().into_iter().map(generate).collect::<Result<_, String>>()?;
    for (name, model) in &generated {
        // Models that share a transition system share its branches.
        let siblings = || generated.iter().filter(|(_, other)| other.branches == model.branches);
        let taken = |branch| siblings().any(|(_, other)| other.taken.contains(branch));
        if let Some(branch) = model.branches.iter().find(|&branch| !taken(branch)) {
            return Err(format!("no vector takes the branch {branch} of the model {name}"));
        }
    }
    Ok(generated.into_iter().map(|(name, model)| (name, model.lines)).collect())
}
