//! Why a client could not do something. What became of a request is an `Outcome` instead.

use crate::components::InboxId;

/// None of these says anything about an intent that is already queued.
#[derive(Debug, thiserror::Error)]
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
    /// The node could not be reached, or refused a query.
    #[error("the node answered {:?}: {}", .0.code(), .0.message())]
    Node(Box<tonic::Status>),
    /// The group's floor is above this client (REG-19), or its next envelope is of an unknown
    /// version. The cursor is held until an upgrade.
    #[error("the group is paused, because it needs a newer client")]
    Paused,
    /// This member has been removed from the group.
    #[error("this member has been removed from the group")]
    Removed,
    /// The client is not in that group.
    #[error("this client has no such group")]
    UnknownGroup,
    /// The ticket is not this client's, or its intent was unfinished when the member was removed.
    #[error("this client has no record of that intent")]
    UnknownIntent,
    /// The node has no valid key package for that member.
    #[error("there is no valid key package for {0:?}")]
    NoKeyPackage(InboxId),
    /// Keys or a group could not be made.
    #[error("MLS failed: {0}")]
    Mls(String),
}

impl Error {
    pub(super) fn storage(cause: impl ToString) -> Self {
        Self::Storage(cause.to_string())
    }

    pub(super) fn mls(cause: impl ToString) -> Self {
        Self::Mls(cause.to_string())
    }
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
