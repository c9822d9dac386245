//! What client and node say to each other, on either binding.

use std::time::Duration;

use bytes::Bytes;

use super::{Cursor, Position, Topic};

/// What the client sends.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Changes the stream's topics.
    Mutate(Mutate),
    /// Asks for a Pong with this nonce.
    Ping(u64),
    /// Answers the node's Ping with this nonce.
    Pong(u64),
    /// An empty or unknown request inside version 1, which is ignored (SUB-2).
    Unknown,
    /// A request with a missing or unknown version, which ends the stream (SUB-2).
    UnknownVersion,
}

/// A change to the stream's topics. Removes apply before adds (SUB-3).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mutate {
    /// Topics to replay, and then to follow.
    pub adds: Vec<Add>,
    /// Topics to drop.
    pub removes: Vec<Topic>,
    /// Replay the added topics, but do not follow them (SUB-19).
    pub history_only: bool,
    /// Tags the replay, and comes back in CatchupComplete. Adds need one other than 0 (SUB-6).
    pub mutate_id: u64,
}

/// A request for every envelope of a topic above a cursor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Add {
    /// The topic to register.
    pub topic: Topic,
    /// What the client has already. On v3 only the entry of the topic's own kind matters.
    pub cursor: Cursor,
}

/// What the node sends.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Frame {
    /// The first frame (SUB-1).
    Started {
        /// K, the keepalive interval.
        keepalive: Duration,
    },
    /// Envelopes of one lane (SUB-14).
    Envelopes {
        /// The `mutate_id` of the wave that owns their topics, or 0 for live traffic.
        tag: u64,
        /// Never empty.
        envelopes: Vec<Envelope>,
    },
    /// A wave has sent its last envelope for these topics (SUB-16).
    TopicsLive(Vec<Topic>),
    /// The Mutate with this id is done (SUB-5).
    CatchupComplete(u64),
    /// Asks for a Pong with this nonce (SUB-22).
    Ping(u64),
    /// Answers the client's Ping with this nonce (SUB-24).
    Pong(u64),
}

/// A stored message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The topic that it was published on.
    pub topic: Topic,
    /// Where it is stored.
    pub position: Position,
    /// Its encoding, which the session measures but never reads or copies.
    pub payload: Bytes,
}
