//! Why a stream fails.

use std::fmt;

use super::Topic;

/// The cause of a stream's failure (SUB-26).
///
/// Messages cut long topics short, because they travel in a gRPC header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SubscribeError {
    /// A request has no version that the node knows, so it cannot tell what was asked (SUB-2).
    #[error("the request's version is missing or unknown")]
    UnknownVersion,
    /// A Mutate with adds has id 0. That tag marks live envelopes, so its history could not be told
    /// from them (SUB-6).
    #[error("a Mutate with adds needs an id other than 0")]
    ZeroMutateId,
    /// A Mutate has this id, and so has a wave that is unfinished (SUB-6). An id is free again
    /// after its CatchupComplete.
    #[error("mutate id {0} belongs to an unfinished wave")]
    MutateIdInUse(u64),
    /// This topic has no room for both a kind and an identifier (SUB-25).
    #[error("topic \"{0}\" is shorter than two bytes")]
    TopicTooShort(Topic),
    /// This topic's first byte names a kind that the binding does not serve (SUB-25).
    #[error("topic {0:.80} is of a kind that this node does not serve")]
    UnservedTopicKind(Topic),
    /// A `history_only` add names a topic that the stream already follows (SUB-20). Remove it in
    /// the same Mutate, or use another stream.
    #[error("topic {0:.80} is registered, so it cannot be added as history_only")]
    HistoryOfRegisteredTopic(Topic),
    /// An add names a topic whose `history_only` wave is unfinished (SUB-20). Remove it first, or
    /// wait for that wave's CatchupComplete.
    #[error("topic {0:.80} cannot be added while a history_only wave owns it")]
    AddDuringHistory(Topic),
    /// One Mutate has more adds than this limit (SUB-29). Split it.
    #[error("more than {0} adds in one Mutate")]
    TooManyAdds(usize),
    /// The cursors of one Mutate have more entries than this limit (SUB-29). Split it.
    #[error("more than {0} cursor entries in one Mutate")]
    TooManyCursorEntries(usize),
    /// The stream would follow more topics than this limit (SUB-29). Spread them over several
    /// streams.
    #[error("more than {0} topics on one stream")]
    TooManyTopics(usize),
    /// The stream's topics and cursors would take more bytes than this limit (SUB-29). Spread them
    /// over several streams.
    #[error("more than {0} bytes of topics and cursors on one stream")]
    TooManyTopicBytes(usize),
    /// More waves than this limit would be unfinished (SUB-29). Wait for a CatchupComplete before
    /// adding more topics.
    #[error("more than {0} unfinished waves")]
    TooManyWaves(usize),
    /// Live envelopes wait for their topic's history, and would take more bytes than this limit
    /// (SUB-29). Reconnect, and resume each topic from its last envelope.
    #[error("more than {0} bytes of live envelopes are waiting for waves to end")]
    TooManyGatedBytes(usize),
    /// The client sent more Mutates in one second than this limit (SUB-29). Put several changes in
    /// each.
    #[error("more than {0} Mutates in a second")]
    TooManyMutates(usize),
    /// The client sent more Pings in one second than this limit (SUB-29).
    #[error("more than {0} Pings in a second")]
    TooManyPings(usize),
    /// The Ping with this nonce had no Pong within one keepalive, so the node takes the link for
    /// dead (SUB-23). No other frame counts as an answer.
    #[error("Ping {0} was not answered in time")]
    PongOverdue(u64),
    /// After a half-close, the client left the last frames unread for one keepalive (SUB-33). It
    /// may lack some envelopes.
    #[error("the client did not read the stream's last frames in time")]
    FlushOverdue,
    /// The stream fell so far behind the live feed that an envelope was dropped (SUB-28).
    /// Reconnect, and resume each topic from its last envelope.
    #[error("the stream fell behind the live feed")]
    FeedOverflow,
    /// The store could not be read for the wave with this `mutate_id`, and acknowledging it would
    /// hide a gap (SUB-27). Reconnect after a pause.
    #[error("the history for Mutate {0} could not be read")]
    ReadFailed(u64),
    /// Frames stayed blocked for one keepalive, and the node does not keep them for longer
    /// (SUB-33). Reconnect once the client can read.
    #[error("the client stopped reading")]
    ClientStalled,
    /// The request stream failed without a half-close, so a request may have been lost (SUB-34).
    /// Reconnect.
    #[error("the request stream broke")]
    RequestsBroke,
    /// The node is stopping (SUB-34). Reconnect after a pause, or to another node.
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
