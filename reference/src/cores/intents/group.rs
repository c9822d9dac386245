//! What the queue needs from an MLS library.

use super::IntentId;

/// One member's copy of a group. It builds and opens envelopes, and stores what they do. The queue
/// decides which, and when.
pub trait Group {
    /// What a caller can ask for.
    type Change;
    /// One entry of the log. Two are equal only if their bytes are.
    type Envelope;
    /// A message that has been opened.
    type Message;
    /// A proposal that has been opened and found valid.
    type Proposal;
    /// How a commit names a proposal.
    type Reference: PartialEq;
    /// A commit that has been opened and found valid, and is not applied yet.
    type Commit;
    /// A passing failure, such as busy storage. The method that returns it has changed nothing.
    type Error;

    /// The number of commits applied.
    fn epoch(&self) -> u64;

    /// How `change` travels.
    fn shape(&self, change: &Self::Change) -> Shape;

    /// The field that `change` writes, or `None` if it is absent.
    fn read(&self, change: &Self::Change) -> Result<Option<Vec<u8>>, Unreadable>;

    /// Builds `change` for the current epoch, without applying it. No two builds give equal
    /// envelopes. A commit references exactly the proposals in `sweep`.
    fn build(
        &mut self,
        id: IntentId,
        change: &Self::Change,
        form: Form,
        sweep: &[&Self::Proposal],
    ) -> Built<Self::Envelope>;

    /// What can be read of `envelope` without keys, or `None` if it is malformed.
    fn header(&self, envelope: &Self::Envelope) -> Option<Header>;

    /// Opens a message, or gives `None` if there is nothing in it to show. MLS cannot decrypt a
    /// member's `own`, so an echo comes with the change that it was built from.
    fn open_message(
        &mut self,
        envelope: &Self::Envelope,
        own: Option<&Self::Change>,
    ) -> Result<Option<Self::Message>, Self::Error>;

    /// Whether any attempt of this message is among those that [`show`](Self::show) has stored.
    fn has_shown(&self, message: &Self::Message) -> Result<bool, Self::Error>;

    /// Stores a message where the member's user reads it.
    fn show(&mut self, message: Self::Message) -> Result<(), Self::Error>;

    /// Opens a proposal of the current epoch, or gives `None` if it is invalid. One that this member
    /// built is valid only as the attempt of its `own` intent.
    fn open_proposal(
        &mut self,
        position: u64,
        envelope: &Self::Envelope,
        own: Option<IntentId>,
    ) -> Result<Option<Self::Proposal>, Self::Error>;

    /// The name by which a commit references `proposal`.
    fn reference(proposal: &Self::Proposal) -> &Self::Reference;

    /// Opens and validates a commit of the current epoch, for which MLS needs the `held` proposals.
    /// One that this member built is valid only as the attempt of its `own` intent.
    fn open_commit<'a>(
        &mut self,
        envelope: &Self::Envelope,
        own: Option<IntentId>,
        held: impl Iterator<Item = &'a Self::Proposal>,
    ) -> Result<Staged<Self::Commit, Self::Reference>, Self::Error>
    where
        Self::Proposal: 'a;

    /// Applies the `referenced` proposals in order and then the commit, which begins a new epoch.
    fn apply(
        &mut self,
        position: u64,
        commit: Self::Commit,
        referenced: &[&Self::Proposal],
    ) -> Result<(), Self::Error>;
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

/// The result of opening a commit. The group is still in its epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Staged<C, R> {
    /// It can be applied, if the proposals that it references are held.
    Valid {
        /// What [`Group::apply`] takes.
        commit: C,
        /// The proposals that it references, in order.
        references: Vec<R>,
    },
    /// It is invalid, for this reason.
    Invalid(String),
}
