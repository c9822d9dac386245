//! The intent queue and its compare-and-swap guard (spec/intents.md, spec/guard.md).
//!
//! A [`Queue`] decides what a member sends and what each envelope of the log means for its intents.
//! It leaves cryptography to a [`Group`], and the network and storage to its caller:
//!
//! 1. [`Queue::call`] records what a caller wants.
//! 2. [`Queue::publish`] gives a request to send, and [`Queue::reply`] takes its result.
//! 3. [`Queue::receive`] takes the log, in order. Only this decides whether an intent took effect.
//! 4. [`Queue::finish`] closes a Committed intent once its follow-up work is done.
//!
//! Save the queue together with the group's own state after each step, and before a request leaves
//! (INT-4, INT-12). A queue that is read back has no request in flight, and resends what is owed.

mod group;
mod guard;
mod intent;
mod keys;
mod landmark;
mod publish;
mod receive;

use serde::{Deserialize, Serialize};

pub use group::{Built, Form, Group, Header, Kind, Shape, Unreadable, Verdict};
pub use guard::Guard;
use intent::Stage;
pub use intent::{Failure, Intent, IntentId, Outcome, State};
pub use keys::SpentKeys;
pub use landmark::Landmark;
pub use publish::Reply;
use publish::Sending;

/// The most bytes that one write may hold (GRD-11).
pub const MAX_WRITE_BYTES: usize = 8192;

/// A group's parameters. The default is XMTP's, for a group that is not migrated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// Failures after which an intent ends in Error.
    pub attempts: u32,
    /// Past epochs whose messages can still be read.
    pub window: u64,
    /// Whether the group keeps its state in the XIP-81 dictionary.
    pub migrated: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { attempts: 3, window: 3, migrated: false }
    }
}

/// One member's intents for one group, and its place in that group's log.
///
/// `C` is what callers can ask for, and `E` is an envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue<C, E> {
    config: Config,
    cursor: u64,
    last_id: u64,
    /// Oldest first.
    intents: Vec<Intent<C, E>>,
    /// A request does not outlive its process.
    #[serde(skip)]
    sending: Option<Sending>,
}

/// Why a call made no intent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// GRD-11.
    #[error("the value has {bytes} bytes, and the limit is {MAX_WRITE_BYTES}")]
    TooLong {
        /// The value's size.
        bytes: usize,
    },
    /// GRD-2.
    #[error("the field does not hold the expected value")]
    Superseded {
        /// What it holds, if anything.
        found: Option<Vec<u8>>,
    },
    /// GRD-13.
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
}

impl CallError {
    /// A name for the cause that never changes.
    pub fn code(&self) -> &'static str {
        match self {
            Self::TooLong { .. } => "too_long",
            Self::Superseded { .. } => "superseded",
            Self::Unreadable(_) => "unreadable",
        }
    }
}

impl<C, E: Clone + PartialEq> Queue<C, E> {
    /// An empty queue for a member that has processed the log up to `cursor`.
    pub fn new(config: Config, cursor: u64) -> Self {
        Self { config, cursor, last_id: 0, intents: Vec::new(), sending: None }
    }

    /// The position of the last envelope processed.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// The intents, oldest first.
    pub fn intents(&self) -> &[Intent<C, E>] {
        &self.intents
    }

    /// Records that a caller wants `change`, if the field passes `guard` now (INT-2, GRD-2).
    pub fn call(
        &mut self,
        group: &impl Group<Change = C>,
        change: C,
        guard: Option<Guard>,
    ) -> Result<IntentId, CallError> {
        let shape = group.shape(&change);
        if let Shape::Write { bytes } = shape
            && bytes > MAX_WRITE_BYTES
        {
            return Err(CallError::TooLong { bytes });
        }
        if let Some(guard) = &guard {
            let found = group.read(&change)?;
            if !guard.matches(found.as_deref()) {
                return Err(CallError::Superseded { found });
            }
        }
        self.last_id += 1;
        let id = IntentId(self.last_id);
        self.intents.push(Intent { id, change, guard, failures: 0, stage: Stage::ToPublish });
        Ok(id)
    }

    /// Marks the follow-up work of a Committed intent as done (INT-15). Any other intent is left
    /// as it is.
    pub fn finish(&mut self, id: IntentId) {
        if let Some(intent) = self.find(id).filter(|intent| intent.state() == State::Committed) {
            intent.stage = Stage::Processed;
        }
    }

    /// Removes and returns the intents that are in a final state, so that the queue stays small.
    pub fn take_final(&mut self) -> Vec<Intent<C, E>> {
        self.intents.extract_if(.., |intent| intent.state().is_final()).collect()
    }

    /// Removes and returns the intents that wait to be built, so that a long backlog can be stored
    /// apart from the queue.
    pub fn take_waiting(&mut self) -> Vec<Intent<C, E>> {
        self.intents.extract_if(.., |intent| intent.state() == State::ToPublish).collect()
    }

    /// Returns to its place an intent that [`take_waiting`](Self::take_waiting) gave.
    pub fn put_back(&mut self, intent: Intent<C, E>) {
        let place = self.intents.partition_point(|other| other.id < intent.id);
        self.intents.insert(place, intent);
    }

    /// Ends every intent that has not taken effect, because the member has been removed (INT-35).
    /// A Committed intent keeps its follow-up work (INT-36).
    pub fn leave(&mut self) {
        for intent in &mut self.intents {
            if matches!(intent.state(), State::ToPublish | State::Published) {
                intent.stage = Stage::Error(Failure::Removed);
            }
        }
    }

    /// Goes on from `cursor`, where the member has been added again. It is for a queue that has
    /// [left](Self::leave), whose intent numbers are still never reused.
    pub fn rejoin(&mut self, cursor: u64) {
        self.cursor = cursor;
    }

    fn find(&mut self, id: IntentId) -> Option<&mut Intent<C, E>> {
        self.intents.iter_mut().find(|intent| intent.id == id)
    }
}
