//! One intent, and what its caller may be told.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Guard;

/// An intent's number in its queue. Numbers are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct IntentId(pub u64);

impl IntentId {
    /// The commit that a member makes by itself, to get new keys (INT-30). No caller is given this
    /// number, and it sorts ahead of all that are.
    pub const RENEWAL: Self = Self(0);
}

impl fmt::Display for IntentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The durable record of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent<C, E> {
    pub(super) id: IntentId,
    pub(super) change: C,
    pub(super) guard: Option<Guard>,
    pub(super) failures: u32,
    pub(super) stage: Stage<E>,
}

/// A [`State`] with the data that only it has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage<E> {
    ToPublish,
    Published {
        /// The exact bytes, to resend and to recognise (INT-21).
        attempt: Vec<E>,
        acknowledged: bool,
    },
    Committed,
    Processed,
    Superseded(Option<Vec<u8>>),
    Error(Failure),
    Abandoned,
}

/// The six states of spec/intents.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Waiting to be built.
    ToPublish,
    /// Saved for sending. This says nothing about the network.
    Published,
    /// It took effect, and follow-up work remains.
    Committed,
    /// It took effect or had nothing to do.
    Processed,
    /// Its guard did not match.
    Superseded,
    /// It failed, or was abandoned. Its [`Outcome`] tells which.
    Error,
}

impl State {
    /// Whether no transition leaves this state.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Processed | Self::Superseded | Self::Error)
    }
}

/// What a caller may be told. Each answer but `Unknown` stays true for ever (INT-11).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It may still take effect.
    Unknown,
    /// It took effect, or had nothing to do.
    Applied,
    /// It never takes effect, because its guard did not match.
    Superseded {
        /// The reading that failed the comparison (GRD-15).
        found: Option<Vec<u8>>,
    },
    /// It never takes effect.
    Failed(Failure),
    /// It is never sent again, and the member cannot tell whether it took effect (MEM-24, MEM-26).
    Abandoned,
}

/// Why an intent ended in Error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// The guarded field could not be read on the last attempt (GRD-13).
    #[error("the guarded field could not be read")]
    Unreadable,
    /// The last attempt could not be built (INT-14).
    #[error("the change could not be built: {0}")]
    BuildFailed(String),
    /// The node refused the last attempt, and stored nothing of it (INT-22).
    #[error("the node refused the envelope: {0}")]
    Refused(String),
    /// The commit reached the log in its epoch, and every member rejects it (INT-19).
    #[error("the commit is invalid: {0}")]
    Invalid(String),
    /// The member was removed from the group first (MEM-19).
    #[error("the member was removed from the group")]
    Removed,
    /// The member found that it had forked, while no attempt of the intent could take effect (MEM-24).
    #[error("the member has forked from the group")]
    Forked,
}

impl Failure {
    /// A name for the cause that never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::BuildFailed(_) => "build_failed",
            Self::Refused(_) => "refused",
            Self::Invalid(_) => "invalid",
            Self::Removed => "removed",
            Self::Forked => "forked",
        }
    }
}

impl<C, E> Intent<C, E> {
    /// Its number.
    pub fn id(&self) -> IntentId {
        self.id
    }

    /// What it asks for.
    pub fn change(&self) -> &C {
        &self.change
    }

    /// What it expects its field to hold.
    pub fn guard(&self) -> Option<&Guard> {
        self.guard.as_ref()
    }

    /// Its state.
    pub fn state(&self) -> State {
        match self.stage {
            Stage::ToPublish => State::ToPublish,
            Stage::Published { .. } => State::Published,
            Stage::Committed => State::Committed,
            Stage::Processed => State::Processed,
            Stage::Superseded(_) => State::Superseded,
            Stage::Error(_) | Stage::Abandoned => State::Error,
        }
    }

    /// What its caller may be told.
    pub fn outcome(&self) -> Outcome {
        match &self.stage {
            Stage::ToPublish | Stage::Published { .. } => Outcome::Unknown,
            Stage::Committed | Stage::Processed => Outcome::Applied,
            Stage::Superseded(found) => Outcome::Superseded { found: found.clone() },
            Stage::Error(failure) => Outcome::Failed(failure.clone()),
            Stage::Abandoned => Outcome::Abandoned,
        }
    }

    /// Whether the log has yet to decide it.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.stage, Stage::ToPublish | Stage::Published { .. })
    }

    /// The envelopes of its current attempt. Only a Published intent has any.
    pub(super) fn attempt(&self) -> &[E] {
        match &self.stage {
            Stage::Published { attempt, .. } => attempt,
            _ => &[],
        }
    }

    /// Counts a failure that is known to have left nothing in the log (INT-14).
    pub(super) fn fail(&mut self, failure: Failure, attempts: u32) {
        self.failures += 1;
        self.stage =
            if self.failures < attempts { Stage::ToPublish } else { Stage::Error(failure) };
    }
}
