//! What a client and the backend say to each other on a stream.

use std::time::Duration;

use crate::cores::subscribe::{Envelope, Topic};

/// A place on one topic: the cursor of an add, or the target of a registration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The topic.
    pub topic: Topic,
    /// An id, or 0 for the topic's start.
    pub id: u64,
}

/// A frame from the client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// It changes the stream's topics.
    Update(Update),
    /// It asks for a Pong with this nonce.
    Ping(u64),
    /// It answers the Ping with this nonce.
    Pong(u64),
    /// It has nothing set that this version knows.
    Unset,
}

/// A change to a stream's topics.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Update {
    /// It must be above that of the Update before.
    pub id: u64,
    /// The topics to register, each with its cursor.
    pub adds: Vec<Mark>,
    /// The topics to remove.
    pub removes: Vec<Topic>,
}

/// A frame from the backend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The first frame.
    Started {
        /// K.
        keepalive: Duration,
        /// The targets of a static stream's topics. Any other stream has none.
        targets: Vec<Mark>,
    },
    /// An Update has taken effect.
    Applied {
        /// The Update's id.
        id: u64,
        /// The targets of the topics that it has registered, in the order of its adds.
        targets: Vec<Mark>,
    },
    /// Envelopes, in ascending order for each topic.
    Messages(Vec<Envelope>),
    /// It asks for a Pong with this nonce.
    Ping(u64),
    /// It answers the Ping with this nonce.
    Pong(u64),
    /// It shows that a static stream is alive.
    Keepalive,
}
