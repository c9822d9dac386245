//! Why a commit or a welcome does not pass.

use crate::cores::components::{self, InboxId};

/// Something in an XMTP group that other members may accept, and that this client cannot follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Obstacle {
    /// An Add has a key package whose lifetime does not include the present. libxmtp ignores lifetimes
    /// in what it reads, and openmls cannot be told to. If the clock is wrong, set it and sync again.
    #[error("an Add has a key package that has expired, or is not valid yet")]
    KeyPackageLifetime,
    /// A commit replaces the group's context extensions after migration, or changes one before it that
    /// no permission covers.
    #[error("a commit changes the group's context extensions in a way that is not supported")]
    GroupContextExtensions,
    /// A commit has a proposal of a kind that this client does not judge.
    #[error("a commit has a proposal that is not supported")]
    Proposal,
    /// This inbox's identity log has a passkey, a contract wallet or a legacy key.
    #[error("the identity log of {0:?} has a kind of signature that is not supported")]
    SignatureScheme(InboxId),
    /// This inbox's identity log has an update that is not valid, or lacks one that the group names.
    #[error("the identity log of {0:?} is not valid")]
    IdentityLog(InboxId),
    /// A leaf claims this inbox, whose identity log does not have the leaf's key.
    #[error("a leaf claims the inbox {0:?}, whose identity log does not prove it")]
    UnprovenLeaf(InboxId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::shells::mls) enum Objection {
    /// libxmtp refuses it too. It holds a stable code.
    Invalid(&'static str),
    /// The identity logs of these inboxes must be read further first.
    Missing(Vec<InboxId>),
    /// The group's floor is above this client.
    Paused,
    CannotFollow(Obstacle),
}

impl From<components::Error> for Objection {
    fn from(error: components::Error) -> Self {
        match error {
            components::Error::ProtocolVersionTooLow => Self::Paused,
            other => Self::Invalid(other.code()),
        }
    }
}

impl From<Obstacle> for Objection {
    fn from(obstacle: Obstacle) -> Self {
        Self::CannotFollow(obstacle)
    }
}

impl From<prost::DecodeError> for Objection {
    fn from(_: prost::DecodeError) -> Self {
        components::Error::Malformed.into()
    }
}

/// Objects unless the condition `holds`.
pub(super) fn require(holds: bool, objection: impl Into<Objection>) -> Result<(), Objection> {
    if holds { Ok(()) } else { Err(objection.into()) }
}
