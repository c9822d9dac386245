//! What the queue needs from an MLS library.

use super::IntentId;

/// One member's copy of a group. It opens and builds envelopes; the queue says when.
pub trait Group {
    /// What a caller can ask for.
    type Change;
    /// One entry of the log. Two are equal only if their bytes are.
    type Envelope;
    /// A passing failure, such as busy storage. The method that returns it has changed nothing.
    type Error;

    /// The number of commits applied.
    fn epoch(&self) -> u64;

    /// How `change` travels.
    fn shape(&self, change: &Self::Change) -> Shape;

    /// The field that `change` writes, or `None` if it is absent.
    fn read(&self, change: &Self::Change) -> Result<Option<Vec<u8>>, Unreadable>;

    /// Builds `change` for the current epoch, without applying it. No two builds give equal
    /// envelopes, and a commit references no proposal (INT-26).
    fn build(&mut self, id: IntentId, change: &Self::Change, form: Form) -> Built<Self::Envelope>;

    /// What can be read of `envelope` without keys, or `None` if it is malformed.
    fn header(&self, envelope: &Self::Envelope) -> Option<Header>;

    /// Shows a message of another member, unless it is invalid or was shown before (INT-10).
    fn show(&mut self, position: u64, message: &Self::Envelope) -> Result<(), Self::Error>;

    /// Holds a valid proposal of the current epoch, also if it is this member's `own` (INT-24).
    fn hold(
        &mut self,
        position: u64,
        proposal: &Self::Envelope,
        own: Option<IntentId>,
    ) -> Result<(), Self::Error>;

    /// Applies a commit for the current epoch, if it is valid and every proposal that it references
    /// is held. A commit that this member built is valid only as the attempt of its `own` intent.
    fn apply(
        &mut self,
        position: u64,
        commit: &Self::Envelope,
        own: Option<IntentId>,
    ) -> Result<Verdict, Self::Error>;
}

/// The field exists, but what it holds cannot be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the guarded field cannot be read")]
pub struct Unreadable;

/// The kinds of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// An application message.
    Message,
    /// A commit that writes one field.
    Write {
        /// The size of the new value.
        bytes: usize,
    },
    /// Any other commit.
    Commit,
    /// A change that a later version queued. It is kept, and never built.
    Unknown,
}

/// The envelopes that a build must produce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One message or one commit.
    Single,
    /// A proposal, and then a commit that carries the same change by value (INT-20).
    ProposalAndCommit,
}

/// The result of a build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Built<E> {
    /// What to send, in order.
    Envelopes(Vec<E>),
    /// The group is already as the change wants it.
    Nothing,
    /// The build failed, for this reason.
    Failed(String),
}

/// The unencrypted part of an envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// What it holds.
    pub kind: Kind,
    /// The epoch that it was built in.
    pub epoch: u64,
}

/// What an envelope holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An application message.
    Message,
    /// A change that waits for a commit to reference it.
    Proposal,
    /// A change that starts a new epoch.
    Commit,
}

/// What became of a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It was applied.
    Applied {
        /// This member's intents whose held proposals it referenced.
        swept: Vec<IntentId>,
    },
    /// It is invalid, for this reason, and changed nothing.
    Rejected(String),
}
