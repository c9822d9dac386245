//! How a store fails.

use super::tables::SCHEMA_VERSION;

/// Why a store cannot be opened, read or written. No message repeats the location, which may hold
/// a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The database does not answer now, and may later.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// The database refused a request, and would refuse it again.
    #[error("the database failed: {0}")]
    Failed(String),
    /// The location is a URL, but not one of PostgreSQL's.
    #[error("the database URL is not of the form postgres://user:password@host:port/database")]
    BadUrl,
    /// The location is empty, or names a database as another program would, such as `:memory:`,
    /// `file:node.db` or `host=x password=y`. No file was created.
    #[error(
        "the database is neither a plain file name nor a URL of the form \
         postgres://user@host:port/database; give none for a store in memory, or put ./ before \
         the name of a file"
    )]
    BadLocation,
    /// The URL has `sslmode=require`.
    #[error("the database URL requires TLS, which this node does not support")]
    TlsRequired,
    /// The SQLite file, or PostgreSQL's schema `lockstep`, holds something else.
    #[error("the file or schema is not a Lockstep store, and was left untouched")]
    Foreign,
    /// A later release wrote the store, with this schema version.
    #[error(
        "the store has schema version {0} and was left untouched: this node reads version {SCHEMA_VERSION}"
    )]
    Newer(i32),
    /// Another store has the SQLite file open, and neither would be fed the other's envelopes.
    #[error("another node is using the SQLite file; nodes can share only PostgreSQL")]
    InUse,
}

impl StoreError {
    /// Whether the same call may succeed later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unavailable(_))
    }
}

impl From<tokio::task::JoinError> for StoreError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Failed(error.to_string())
    }
}
