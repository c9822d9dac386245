//! The intent queue and its compare-and-swap guard (spec/intents.md, spec/guard.md).
//!
//! A [`Queue`] decides what a member sends and what each envelope of the log means for its intents.
//! It leaves cryptography to a [`Group`], and the network and storage to its caller:
//!
//! 1. [`Input::Call`] records what a caller wants.
//! 2. [`Input::Publish`] gives a request to send, and [`Input::Reply`] takes its result.
//! 3. [`Input::Receive`] takes the log, in order. Only this decides whether an intent took effect.
//! 4. [`Input::FollowedUp`] closes a Committed intent once its follow-up work is done.
//!
//! Save the queue together with the group's own state after each step, and before a request leaves
//! (INT-4, INT-12). A queue that is read back has no request in flight, and resends what is owed.

mod group;
mod guard;
mod intent;
mod io;
mod keys;
mod landmark;
mod publish;
mod receive;

use serde::{Deserialize, Serialize};

pub use group::{Built, Form, Group, Header, Kind, Shape, Staged, Unreadable};
pub use guard::Guard;
use intent::Stage;
pub use intent::{Failure, Intent, IntentId, Outcome, State};
pub use io::{Input, Output};
pub use keys::SpentKeys;
pub use landmark::Landmark;
pub use publish::Reply;
use publish::Sending;
use receive::Held;
#[cfg(feature = "mls")]
pub(crate) use receive::{MISSING_PROPOSAL, stream_wakes_sync};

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
/// `C` is what callers can ask for, `E` is an envelope, and `P` is an opened proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue<C, E, P> {
    config: Config,
    cursor: u64,
    last_id: u64,
    /// Oldest first.
    intents: Vec<Intent<C, E>>,
    /// The valid proposals of the current epoch, in the log's order.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    held: Vec<Held<P>>,
    /// A request does not outlive its process.
    #[serde(skip)]
    sending: Option<Sending>,
}

/// Why a call made no intent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The value is larger than [`MAX_WRITE_BYTES`], so no retry can succeed (GRD-11).
    #[error("the value has {bytes} bytes, and the limit is {MAX_WRITE_BYTES}")]
    TooLong {
        /// The value's size.
        bytes: usize,
    },
    /// The guard fails already (GRD-2). Merge with what was found, and call again.
    #[error("the field does not hold the expected value")]
    Superseded {
        /// What it holds, if anything.
        found: Option<Vec<u8>>,
    },
    /// The guard cannot be checked, and an unreadable field is not an absent one (GRD-13).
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

impl<C, E: Clone + PartialEq, P> Queue<C, E, P> {
    /// An empty queue for a member that has processed the log up to `cursor`.
    pub fn new(config: Config, cursor: u64) -> Self {
        Self { config, cursor, last_id: 0, intents: Vec::new(), held: Vec::new(), sending: None }
    }

    /// Handles `input`. No input has more than one output.
    ///
    /// # Errors
    ///
    /// Only [`Input::Receive`] fails, with the group's passing failure. The queue is then as it was,
    /// and the same envelope must be tried again (INT-12).
    #[inline]
    pub fn step<G: Group<Change = C, Envelope = E, Proposal = P>>(
        &mut self,
        input: Input<G>,
    ) -> Result<Option<Output<C, E>>, G::Error> {
        let mut output = None;
        match input {
            Input::Call { group, change, guard } => match self.call(group, change, guard) {
                Ok(id) => output = Some(Output::Queued(id)),
                Err(error) => output = Some(Output::Refused(error)),
            },
            Input::Publish { group } => output = self.publish(group).map(Output::Send),
            Input::Reply(reply) => self.reply(reply),
            Input::Receive { group, position, envelope } => {
                self.receive_if(group, position, envelope, |_, _| true)?
            }
            Input::Skip { position } => self.cursor = self.cursor.max(position),
            Input::Streamed { position, envelope: _ } => {
                if receive::stream_wakes_sync(self.cursor, position) {
                    output = Some(Output::Sync);
                }
            }
            Input::EndOfLog => self.doubt_replies(),
            Input::FollowedUp(id) => self.finish(id),
            Input::Renew(commit) => self.renew(commit),
            Input::Rebuild(id) => self.resolve(Some(id), Stage::ToPublish),
            Input::Abandon(id) => self.abandon(id),
            Input::Removed => self.leave(Failure::Removed),
            Input::Forked => self.leave(Failure::Forked),
            Input::Rejoined { cursor } => {
                self.cursor = cursor;
                self.held.clear();
            }
            Input::TakeFinal => output = Some(self.take(State::is_final)),
            Input::TakeWaiting => output = Some(self.take(|state| state == State::ToPublish)),
            Input::PutBack(intent) => self.put_back(intent),
        }
        Ok(output)
    }

    /// The group's parameters.
    pub fn config(&self) -> Config {
        self.config
    }

    /// The position of the last envelope processed.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// The intents, oldest first.
    pub fn intents(&self) -> &[Intent<C, E>] {
        &self.intents
    }

    /// The proposals that the member holds, in the log's order.
    pub fn proposals(&self) -> impl Iterator<Item = &P> {
        self.held.iter().map(|held| &held.proposal)
    }

    /// The Published intent whose attempt has `envelope`, which makes that an echo.
    pub fn attempt_with(&self, envelope: &E) -> Option<IntentId> {
        self.intents.iter().find(|intent| intent.attempt().contains(envelope)).map(Intent::id)
    }

    fn call(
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

    fn finish(&mut self, id: IntentId) {
        if let Some(intent) = self.find(id)
            && intent.state() == State::Committed
        {
            intent.stage = Stage::Processed;
        }
    }

    fn take(&mut self, is_taken: impl Fn(State) -> bool) -> Output<C, E> {
        Output::Taken(self.intents.extract_if(.., |intent| is_taken(intent.state())).collect())
    }

    fn put_back(&mut self, intent: Intent<C, E>) {
        let place = self.intents.partition_point(|other| other.id < intent.id);
        self.intents.insert(place, intent);
    }

    fn abandon(&mut self, id: IntentId) {
        if let Some(intent) = self.find(id)
            && (intent.is_open() || intent.state() == State::Error)
        {
            intent.stage = Stage::Abandoned;
        }
    }

    fn leave(&mut self, cause: Failure) {
        for intent in &mut self.intents {
            if intent.is_open() {
                intent.stage = Stage::Error(cause.clone());
            }
        }
    }

    fn find(&mut self, id: IntentId) -> Option<&mut Intent<C, E>> {
        let index = self.intents.binary_search_by_key(&id, Intent::id).ok()?;
        Some(&mut self.intents[index])
    }
}
