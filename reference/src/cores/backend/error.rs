//! Why a stream or a request fails.

use crate::cores::subscribe::Topic;

/// A cause of failure. [`status`](Self::status) gives its gRPC status.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BackendError {
    /// A request has nothing set (BKD-21).
    #[error("the request is neither an Update, a Ping nor a Pong")]
    UnsetRequest,
    /// An Update's id does not ascend (BKD-21).
    #[error("the Update's id is {id}, and must be above {last}")]
    UpdateId {
        /// The id that it has.
        id: u64,
        /// That of the Update before it, or 0.
        last: u64,
    },
    /// One request names a topic twice (BKD-21, BKD-30).
    #[error("the topic {0} is named twice")]
    RepeatedTopic(Topic),
    /// A topic has the wrong length or kind (BKD-19).
    #[error("a topic is not a kind from 0 to 4 and then 32 bytes")]
    MalformedTopic,
    /// A cursor is beyond every id (BKD-19).
    #[error("the cursor {0} is above 2^63-1")]
    Cursor(u64),
    /// A static stream has no topic (BKD-30).
    #[error("a static stream needs a topic")]
    NoTopics,
    /// A request passes a limit (BKD-13).
    #[error("more than {limit} {what}")]
    TooMany {
        /// What is counted.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
    /// The bucket of these frames is empty (BKD-28).
    #[error("{0} come too fast")]
    Rate(&'static str),
    /// The live feed has dropped something (BKD-24).
    #[error("the client does not keep up with its topics")]
    Overflow,
    /// A Ping has had no Pong (BKD-27).
    #[error("a Ping was not answered in time")]
    MissedPong,
    /// A read has failed (BKD-24).
    #[error("the store cannot be read")]
    ReadFailed,
    /// Reads go on lacking an envelope that is known to be stored (BKD-40).
    #[error("the store lags too far behind the live feed")]
    StoreLags,
    /// The live feed has failed, or the backend is shutting down (BKD-38).
    #[error("the backend is recovering or shutting down")]
    Interrupted,
}

/// The gRPC status of a [`BackendError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The same request would fail again.
    InvalidArgument,
    /// The client should slow down, and reconnect.
    ResourceExhausted,
    /// The client should reconnect.
    DeadlineExceeded,
    /// The client should reconnect after a pause.
    Unavailable,
}

impl BackendError {
    /// The status that the client gets (BKD-32).
    pub fn status(&self) -> Status {
        match self {
            Self::UnsetRequest
            | Self::UpdateId { .. }
            | Self::RepeatedTopic(_)
            | Self::MalformedTopic
            | Self::Cursor(_)
            | Self::NoTopics
            | Self::TooMany { .. } => Status::InvalidArgument,
            Self::Rate(_) | Self::Overflow => Status::ResourceExhausted,
            Self::MissedPong => Status::DeadlineExceeded,
            Self::ReadFailed | Self::StoreLags | Self::Interrupted => Status::Unavailable,
        }
    }
}
