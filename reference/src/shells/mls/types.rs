//! What a client tells its user.

use std::fmt;

use super::{Error, Obstacle};
use crate::cores::components::{ComponentId, Dictionary, InboxId};
use crate::cores::intents::IntentId;

/// Names a group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(pub [u8; 16]);

impl fmt::Debug for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Names a leaf of a group, by its signature key. An XMTP inbox has one for each device.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstallationId(pub [u8; 32]);

impl fmt::Debug for InstallationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Names a queued request. It stays valid across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// Its group.
    pub group: GroupId,
    /// Its intent.
    pub intent: IntentId,
}

/// What became of a request. Every answer but `Unknown` and `Stalled` stays true for ever (INT-11).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It took effect, or had nothing to do.
    Applied,
    /// It never takes effect, because the field did not hold what its guard expected.
    Superseded {
        /// Its group.
        group: GroupId,
        /// Its intent, unless the guard failed before one was made.
        intent: Option<IntentId>,
        /// What the guard expected. `None` is an absent field.
        expected: Option<Vec<u8>>,
        /// What the field held.
        actual: Option<Vec<u8>>,
    },
    /// It never takes effect.
    Refused {
        /// A name for the cause that never changes, such as `InsufficientPermissions` or one of
        /// [`refusal`](super::refusal).
        code: String,
    },
    /// It is never sent again, and this member cannot tell whether it took effect, because the member
    /// has lost state (MEM-24, MEM-26). Look at the group before you make the request again.
    Abandoned,
    /// It may still take effect. [`Client::wait`](super::Client::wait) finds out.
    Unknown(Ticket),
    /// It may still take effect, but not before `cause` is mended. It stays queued.
    Stalled {
        /// For [`Client::wait`](super::Client::wait), once the cause has gone.
        ticket: Ticket,
        /// What stopped the sync.
        cause: Stall,
    },
}

/// What keeps a queued request from its outcome, other than the node's answers to it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Stall {
    /// As [`Error::Storage`].
    #[error("{}", Error::Storage(.0.clone()))]
    Storage(String),
    /// As [`Error::Paused`].
    #[error("{}", Error::Paused)]
    Paused,
    /// As [`Error::LogLost`].
    #[error("{}", Error::LogLost(*.0))]
    LogLost(GroupId),
    /// As [`Error::CannotFollow`].
    #[error("{}", Error::CannotFollow(*.0))]
    CannotFollow(Obstacle),
}

/// A valid welcome that has not been joined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invitation {
    /// The id of the group that it is to. Anyone can give a group any id.
    pub group: GroupId,
    /// Its author, as MLS authenticated it.
    pub invited_by: InboxId,
    /// The epoch in which the member would join.
    pub epoch: u64,
    /// Whether its members are who it says. For an XMTP group that takes their identity logs, and until
    /// then `invited_by` is only a claim, and the invitation cannot be accepted.
    pub is_verified: bool,
    pub(super) digest: [u8; 32],
}

/// An application message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Its group.
    pub group: GroupId,
    /// Its author, as MLS authenticated it.
    pub sender: InboxId,
    /// What it says.
    pub body: Vec<u8>,
    /// Whether `body` is an XMTP `EncodedContent` that is not plain text, such as a reaction. Otherwise
    /// it is what the sender gave to [`Request::Send`](super::Request::Send), or an SDK's text.
    pub is_encoded: bool,
}

/// A group at the member's cursor.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupState {
    /// The number of commits applied.
    pub epoch: u64,
    /// Two members agree exactly if this is equal. Equal epochs and values prove nothing (INT-5).
    pub epoch_authenticator: Vec<u8>,
    /// The members. Those of an XMTP group are in ascending order.
    pub members: Vec<InboxId>,
    /// Their leaves.
    pub installations: Vec<InstallationId>,
    /// Every component. Before migration, those that the attributes and the lists of admins stand for.
    pub dictionary: Dictionary,
    /// Whether the group keeps its state in the XIP-81 dictionary.
    pub is_migrated: bool,
}

impl GroupState {
    /// The app data, unless it is absent.
    pub fn app_data(&self) -> Option<&str> {
        self.text(ComponentId::APP_DATA)
    }

    /// The name, unless it is absent.
    pub fn name(&self) -> Option<&str> {
        self.text(ComponentId::NAME)
    }

    fn text(&self, id: ComponentId) -> Option<&str> {
        str::from_utf8(self.dictionary.get(id)?).ok()
    }
}
