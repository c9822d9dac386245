//! What passes between the caller, the client and the node.

use crate::define::Topic;

/// The tag of live traffic. Any other tag is the id of a wave.
pub(super) const LIVE: u8 = 0;

/// For each topic that a Mutate adds, the id after which it starts.
pub(super) type Cursors = [Option<u8>; Topic::COUNT];

/// What the client sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Request {
    /// Adds topics.
    Mutate {
        /// Its `mutate_id`.
        id: u8,
        /// The cursor of each topic to add.
        cursors: Cursors,
    },
    /// The watchdog asks for a sign of life.
    #[default]
    Ping,
    /// Answers the node's Ping.
    Pong,
}

/// What the node sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Frame {
    /// One message.
    Message {
        /// Its wave, or 0.
        tag: u8,
        /// Its topic.
        topic: Topic,
        /// Its id.
        id: u8,
    },
    /// The Mutate with this id is done.
    CatchupComplete(u8),
    /// Asks for a Pong.
    #[default]
    Ping,
}

/// What the client does that others can see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    /// It gives the request stream a request.
    Sent(Request),
    /// It tells the caller that the call is open.
    Connected,
    /// It gives the caller a message.
    Message {
        /// Its topic.
        topic: Topic,
        /// Its id.
        id: u8,
    },
    /// It tells the caller that every wave has ended.
    CaughtUp,
    /// It gives up the call, and tells the caller why.
    Disconnected(Cause),
}

/// Why a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The link broke, which gives the status UNAVAILABLE.
    #[default]
    Broken,
    /// The node had no Pong in time, and gave the status DEADLINE_EXCEEDED.
    Reaped,
    /// The client had no frame in time.
    Silence,
}
