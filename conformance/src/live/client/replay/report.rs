//! What a counterexample does on a live client.

use lockstep_model::{Replay, UsageError};
use serde::Serialize;

use super::Play;
use crate::harness::{Error, Failure};

/// The result of [`replay_on_client`](super::replay_on_client). It says nothing of other schedules.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClientReplay {
    /// The trace's model.
    pub model: &'static str,
    /// The design that the trace was found in.
    pub design: &'static str,
    /// The property that the trace violates.
    pub property: String,
    /// The requirements that the property states.
    pub requirements: &'static [&'static str],
    /// The name that the adapter gave.
    pub client: String,
    /// Whether the violation appears.
    pub verdict: Sighting,
    /// How often the trace was played.
    pub plays: usize,
    /// The steps of the play that decided.
    pub steps: Vec<PlayedStep>,
    /// The breach that is the trace's violation.
    pub violation: Option<Failure>,
    /// One breach of each other requirement that the client broke.
    pub other_violations: Vec<Failure>,
    /// The first step, counted from 1, that could not be staged.
    pub unstaged_step: Option<usize>,
    /// Why that step could not be staged, or else why the run could not decide.
    pub reason: Option<String>,
    /// What a violation that does not appear leaves open.
    pub caveats: Vec<String>,
}

/// A step of the trace, beside what really happened.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlayedStep {
    /// The model's sentence.
    pub model: String,
    /// What was done to the client, and what it did. It is empty if the step was not played.
    pub real: Vec<String>,
}

/// Whether a trace's violation appears on a client. Of several plays, the least counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sighting {
    /// The client breaks a requirement in the way that the trace does.
    Appears,
    /// It does not, but it breaks another.
    OtherViolation,
    /// Every step was staged, and it breaks none.
    DoesNotAppear,
    /// A step could not be staged.
    NotStaged,
    /// The run could not tell.
    Undecided,
}

/// Why a trace cannot be played on a client.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The trace is not about what a client's adapter can do.
    #[error(
        "a trace of the model `{model}` cannot be played on a client; these models can: {valid}"
    )]
    OtherModel {
        /// The trace's model.
        model: String,
        /// The names of the models whose traces can be played.
        valid: String,
    },
    /// The trace is a witness, or the answer to an expression.
    #[error(
        "the trace was not saved as the violation of a requirement, so there is nothing to look for"
    )]
    NoRequirement,
    /// The trace does not fit its model.
    #[error(transparent)]
    Trace(#[from] UsageError),
    /// The adapter's command cannot be run.
    #[error(transparent)]
    Adapter(#[from] Error),
}

impl ClientReplay {
    pub(super) fn new(
        in_model: Replay,
        property: &str,
        requirements: &'static [&'static str],
    ) -> Self {
        let steps = in_model.trace.steps.into_iter();
        Self {
            model: in_model.model,
            design: in_model.design,
            property: property.into(),
            requirements,
            client: "the adapter".into(),
            verdict: Sighting::Undecided,
            plays: 0,
            steps: steps.map(|model| PlayedStep { model, real: Vec::new() }).collect(),
            violation: None,
            other_violations: Vec::new(),
            unstaged_step: None,
            reason: None,
            caveats: Vec::new(),
        }
    }

    /// Adds the play that decides.
    pub(super) fn with(mut self, play: Play) -> Self {
        self.verdict = play.sighting();
        for (step, notes) in play.record.notes {
            self.steps[step].real = notes;
        }
        self.violation = play.same.into_iter().next().map(|stop| *stop.failure);
        self.other_violations = play.others.into_iter().map(|stop| *stop.failure).collect();
        self.reason = play.doubt.filter(|_| self.verdict == Sighting::Undecided);
        if let Some((step, why)) = play.record.unstaged {
            self.unstaged_step = Some(step + 1);
            self.reason = Some(why);
        }
        if self.verdict == Sighting::DoesNotAppear {
            self.caveats = play.record.caveats;
        }
        self
    }
}
