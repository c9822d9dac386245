//! Why a client could not do something. What became of a request is an `Outcome` instead.

use std::collections::BTreeMap;

use tonic::Code;

use super::{GroupId, Obstacle};
use crate::cores::components::InboxId;

/// None of these says anything about an intent that is already queued.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The database could not be read or written. Nothing has changed, so try again.
    #[error("the database failed: {0}")]
    Storage(String),
    /// Another client has the file open.
    #[error("the database is in use by another client")]
    InUse,
    /// The file is something else. It was left untouched.
    #[error("the file is not a Lockstep client database")]
    Foreign,
    /// The file has this schema version. It was left untouched.
    #[error("the database has version {0}, which is newer than this build")]
    Newer(i32),
    /// The node could not be reached, or refused a call. The message names the call's group.
    #[error("the node answered {:?}: {}", .0.code(), .0.message())]
    Node(Box<tonic::Status>),
    /// The node's log of the group is not the one that this member has read (INT-31). The member
    /// keeps what it has, and neither sends nor reads until the node shows that log again.
    #[error("the node has lost the log that this member has read of group {0:?}")]
    LogLost(GroupId),
    /// The node refuses an attempt that it may have stored before, so the attempt can be neither
    /// given up nor passed (INT-22). Every sync sends it again.
    #[error("the requests of group {group:?} are blocked, because the node refuses one: {reason}")]
    Blocked {
        /// The group whose requests wait.
        group: GroupId,
        /// What the node said.
        reason: String,
    },
    /// These groups could not be synced, each for its own reason. All others were.
    #[error("{}", describe(.0))]
    Groups(BTreeMap<GroupId, Error>),
    /// The group's floor is above this client (REG-19), or its next envelope is of an unknown
    /// version. The cursor is held until an upgrade.
    #[error("the group is paused, because it needs a newer client")]
    Paused,
    /// The next envelope of an XMTP group, or a welcome to it, is one that other members may accept and
    /// that this client cannot follow. To skip it could fork the member, so the cursor is held, and
    /// nothing is sent. To get past it, be removed and added again, and accept the invitation.
    #[error("this client cannot follow the group: {0}")]
    CannotFollow(Obstacle),
    /// The group names entries of these inboxes' identity logs that the node does not show. The cursor
    /// is held, and each sync asks again.
    #[error("the node does not show the identity updates that the group names")]
    IdentityLogsLag(Vec<InboxId>),
    /// This member has been removed from the group.
    #[error("this member has been removed from the group")]
    Removed,
    /// The group has applied a commit of this member that the member has lost, as when its file is
    /// restored from a backup (MEM-23). It keeps what it has, and neither sends nor reads. Have another
    /// member remove it and add it again, and then sync the client.
    #[error("this member has forked from group {0:?}, and must be removed and added again")]
    Forked(GroupId),
    /// The client is not in that group.
    #[error("this client has no such group")]
    UnknownGroup,
    /// The ticket is not this client's.
    #[error("this client has no record of that intent")]
    UnknownIntent,
    /// The invitation has been accepted or declined, or has expired or is out of date.
    #[error("this client no longer holds that invitation")]
    UnknownInvitation,
    /// The identity logs of the invitation's members do not confirm it yet, or cannot be verified.
    #[error("the members of that invitation have not been verified")]
    UnverifiedInvitation,
    /// The idempotency key belongs to an earlier request with other content. Nothing was queued.
    #[error("the idempotency key was used for another request")]
    KeyReused,
    /// The node has no valid key package for that member.
    #[error("there is no valid key package for {0:?}")]
    NoKeyPackage(InboxId),
    /// The file holds a member of this inbox, which is not the owner's.
    #[error("the database belongs to the inbox {0:?}, which is not the owner's")]
    OtherInbox(InboxId),
    /// This member is not an installation of its inbox yet. Open it with its owner, and register it.
    #[error("this installation must first be registered, by a client that has its owner")]
    NotRegistered,
    /// The inbox's owner has revoked this installation. Make a new one, with a new file.
    #[error("this installation has been revoked")]
    Revoked,
    /// The identity log does not let that key make the change. Nothing was published.
    #[error("that key may not change this inbox")]
    NotTheOwner,
    /// The call is only for a member that was made with an owner.
    #[error("this needs a member with an XMTP identity")]
    NeedsXmtpIdentity,
    /// The hardened rules would pause every XMTP client, so an XMTP member makes no group under them.
    #[error("the hardened rules need a member with a plain identity")]
    NeedsPlainIdentity,
    /// Keys or a group could not be made.
    #[error("MLS failed: {0}")]
    Mls(String),
}

impl Error {
    /// Whether this only says that the node is out of reach or busy, which waiting mends.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Node(status) => matches!(
                status.code(),
                Code::Unavailable
                    | Code::Cancelled
                    | Code::DeadlineExceeded
                    | Code::ResourceExhausted
                    | Code::Aborted
            ),
            Self::Groups(errors) => errors.values().all(Self::is_outage),
            _ => false,
        }
    }

    pub(super) fn storage(cause: impl ToString) -> Self {
        Self::Storage(cause.to_string())
    }

    pub(super) fn mls(cause: impl ToString) -> Self {
        Self::Mls(cause.to_string())
    }
}

/// Names the first few groups, since an outage can fail thousands.
fn describe(errors: &BTreeMap<GroupId, Error>) -> String {
    const NAMED: usize = 8;
    let mut parts = Vec::new();
    for (group, error) in errors.iter().take(NAMED) {
        parts.push(format!("group {group:?} could not be synced: {error}"));
    }
    if errors.len() > NAMED {
        parts.push(format!("nor could {} more", errors.len() - NAMED));
    }
    parts.join("; ")
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseBusy) => Self::InUse,
            Some(rusqlite::ErrorCode::NotADatabase) => Self::Foreign,
            _ => Self::storage(error),
        }
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        Self::Node(Box::new(status))
    }
}
