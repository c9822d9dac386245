//! What a session and its shell say to each other.

use super::{Cursor, Envelope, Frame, ReadId, Request, Row, Scan, SubscribeError, Topic};

/// Something that happened to the stream. An answer to a read that is not outstanding is ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// The client's next request.
    Request(Request),
    /// The client has sent its last request (SUB-21).
    HalfClose,
    /// The request stream failed (SUB-34).
    RequestsBroke,
    /// The node is shutting down (SUB-34).
    Shutdown,
    /// The live feed's next envelopes, whose ids ascend per sequence. The feed may lag behind the
    /// store, and may still carry topics that are no longer watched.
    Live(Vec<Envelope>),
    /// The live feed dropped an envelope. This must come before any later envelope (SUB-28).
    Overflow,
    /// The answer to [`Output::ReadCeiling`].
    Ceiling {
        /// The read that this answers.
        read: ReadId,
        /// The newest stored id of every sequence.
        ceiling: Cursor,
    },
    /// The answer to [`Output::Scan`].
    Page {
        /// The read that this answers.
        read: ReadId,
        /// The first rows that the scan selects, in order. They may be fewer than its limit.
        rows: Vec<Row>,
        /// Whether the scan may select rows after these.
        more: bool,
    },
    /// The shell has given up retrying a read (SUB-27).
    ReadFailed {
        /// The read that failed.
        read: ReadId,
    },
    /// Outbound frames are blocked (SUB-33). The shell queues those that the session still sends.
    Stalled,
    /// Outbound frames flow again.
    Drained,
    /// Time has passed. See [`Session::deadline`](super::Session::deadline).
    Tick,
}

/// Something that the shell must do, after the outputs before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Send a frame to the client.
    Send(Frame),
    /// Add these topics to the live feed. This must take effect before the next read starts, or an
    /// envelope can miss both the scan and the feed (SUB-9).
    Watch(Vec<Topic>),
    /// Drop these topics from the live feed.
    Unwatch(Vec<Topic>),
    /// Read the newest stored id of every sequence, and answer with [`Input::Ceiling`].
    ReadCeiling(ReadId),
    /// Read a page, and answer with [`Input::Page`].
    Scan {
        /// To be named in the answer.
        read: ReadId,
        /// The rows to read.
        scan: Scan,
    },
    /// Abandon this read, since its wave has lost all its topics.
    Cancel(ReadId),
    /// End the stream, abandon its reads and leave the live feed. No output ever follows.
    End(Result<(), SubscribeError>),
}
