//! Why a stream fails.

use std::fmt;

use super::Topic;

/// The cause of a stream's failure (SUB-26).
///
/// Messages cut long topics short, because they travel in a gRPC header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SubscribeError {
    /// SUB-2.
    #[error("the request's version is missing or unknown")]
    UnknownVersion,
    /// SUB-6.
    #[error("a Mutate with adds needs an id other than 0")]
    ZeroMutateId,
    /// SUB-6, with the id.
    #[error("mutate id {0} belongs to an unfinished wave")]
    MutateIdInUse(u64),
    /// SUB-25.
    #[error("topic \"{0}\" is shorter than two bytes")]
    TopicTooShort(Topic),
    /// SUB-25.
    #[error("topic {0:.80} is of a kind that this node does not serve")]
    UnservedTopicKind(Topic),
    /// SUB-20.
    #[error("topic {0:.80} is registered, so it cannot be added as history_only")]
    HistoryOfRegisteredTopic(Topic),
    /// SUB-20.
    #[error("topic {0:.80} cannot be added while a history_only wave owns it")]
    AddDuringHistory(Topic),
    /// SUB-29, with the limit.
    #[error("more than {0} adds in one Mutate")]
    TooManyAdds(usize),
    /// SUB-29, with the limit.
    #[error("more than {0} cursor entries in one Mutate")]
    TooManyCursorEntries(usize),
    /// SUB-29, with the limit.
    #[error("more than {0} topics on one stream")]
    TooManyTopics(usize),
    /// SUB-29, with the limit.
    #[error("more than {0} bytes of topics and cursors on one stream")]
    TooManyTopicBytes(usize),
    /// SUB-29, with the limit.
    #[error("more than {0} unfinished waves")]
    TooManyWaves(usize),
    /// SUB-29, with the limit.
    #[error("more than {0} bytes of live envelopes are waiting for waves to end")]
    TooManyGatedBytes(usize),
    /// SUB-29, with the limit.
    #[error("more than {0} Mutates in a second")]
    TooManyMutates(usize),
    /// SUB-29, with the limit.
    #[error("more than {0} Pings in a second")]
    TooManyPings(usize),
    /// SUB-23, with the nonce.
    #[error("Ping {0} was not answered in time")]
    PongOverdue(u64),
    /// SUB-33.
    #[error("the client did not read the stream's last frames in time")]
    FlushOverdue,
    /// SUB-28.
    #[error("the stream fell behind the live feed")]
    FeedOverflow,
    /// SUB-27, with the wave's `mutate_id`.
    #[error("the history for Mutate {0} could not be read")]
    ReadFailed(u64),
    /// SUB-33.
    #[error("the client stopped reading")]
    ClientStalled,
    /// SUB-34.
    #[error("the request stream broke")]
    RequestsBroke,
    /// SUB-34.
    #[error("the node is shutting down")]
    Shutdown,
}

impl SubscribeError {
    /// A name for the cause that never changes.
    pub fn code(&self) -> &'static str {
        self.code_and_status().0
    }

    /// The status that the stream ends with.
    pub fn status(&self) -> Status {
        self.code_and_status().1
    }

    fn code_and_status(&self) -> (&'static str, Status) {
        use Status::{Aborted, DeadlineExceeded, InvalidArgument, ResourceExhausted, Unavailable};
        match self {
            Self::UnknownVersion => ("unknown_version", InvalidArgument),
            Self::ZeroMutateId => ("zero_mutate_id", InvalidArgument),
            Self::MutateIdInUse(_) => ("mutate_id_in_use", InvalidArgument),
            Self::TopicTooShort(_) => ("topic_too_short", InvalidArgument),
            Self::UnservedTopicKind(_) => ("unserved_topic_kind", InvalidArgument),
            Self::HistoryOfRegisteredTopic(_) => ("history_of_registered_topic", InvalidArgument),
            Self::AddDuringHistory(_) => ("add_during_history", InvalidArgument),
            Self::TooManyAdds(_) => ("too_many_adds", ResourceExhausted),
            Self::TooManyCursorEntries(_) => ("too_many_cursor_entries", ResourceExhausted),
            Self::TooManyTopics(_) => ("too_many_topics", ResourceExhausted),
            Self::TooManyTopicBytes(_) => ("too_many_topic_bytes", ResourceExhausted),
            Self::TooManyWaves(_) => ("too_many_waves", ResourceExhausted),
            Self::TooManyGatedBytes(_) => ("too_many_gated_bytes", ResourceExhausted),
            Self::TooManyMutates(_) => ("too_many_mutates", ResourceExhausted),
            Self::TooManyPings(_) => ("too_many_pings", ResourceExhausted),
            Self::PongOverdue(_) => ("pong_overdue", DeadlineExceeded),
            Self::FlushOverdue => ("flush_overdue", DeadlineExceeded),
            Self::FeedOverflow => ("feed_overflow", Aborted),
            Self::ReadFailed(_) => ("read_failed", Unavailable),
            Self::ClientStalled => ("client_stalled", Unavailable),
            Self::RequestsBroke => ("requests_broke", Unavailable),
            Self::Shutdown => ("shutdown", Unavailable),
        }
    }
}

/// The gRPC status of a failed stream. It displays as gRPC spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// A request broke a rule.
    InvalidArgument,
    /// A limit was passed.
    ResourceExhausted,
    /// The client was too slow to answer a Ping, or to read the last frames.
    DeadlineExceeded,
    /// Going on would leave a gap.
    Aborted,
    /// The store, the connection or the node failed.
    Unavailable,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InvalidArgument => "INVALID_ARGUMENT",
            Self::ResourceExhausted => "RESOURCE_EXHAUSTED",
            Self::DeadlineExceeded => "DEADLINE_EXCEEDED",
            Self::Aborted => "ABORTED",
            Self::Unavailable => "UNAVAILABLE",
        })
    }
}
