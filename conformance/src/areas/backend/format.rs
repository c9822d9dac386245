//! The JSON of `backend` cases. docs/kinds/backend.md explains each field.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use crate::areas::subscribe::format::Ending;
use crate::harness::json::{Hex, Id, is_default, variant};

/// A stream and a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "BackendInput")]
pub(crate) struct Input {
    pub(crate) setup: Setup,
    pub(crate) steps: Vec<Step>,
}

/// A stream that opens at time 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "BackendSetup")]
pub(crate) struct Setup {
    pub(crate) keepalive_ms: u32,
    pub(crate) pong_wait_ms: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) limits: Limits,
    /// The request of a SubscribeStatic call. Without this, the call is a Subscribe.
    #[serde(default, rename = "static", skip_serializing_if = "is_default")]
    pub(crate) static_topics: Option<Vec<Mark>>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            keepalive_ms: 30_000,
            pong_wait_ms: 90_000,
            limits: Limits::default(),
            static_topics: None,
        }
    }
}

/// The limits of a stream, under GetConfiguration's names. One that is left out has XMTP's default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "BackendLimits")]
pub(crate) struct Limits {
    pub(crate) max_update_adds: u32,
    pub(crate) max_update_removes: u32,
    pub(crate) max_stream_topics: u32,
    pub(crate) max_static_topics: u32,
    pub(crate) max_update_frames_per_second: u32,
    pub(crate) max_update_burst: u32,
    pub(crate) max_ping_frames_per_second: u32,
    pub(crate) max_ping_burst: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_update_adds: 100_000,
            max_update_removes: 100_000,
            max_stream_topics: 100_000,
            max_static_topics: 10_000,
            max_update_frames_per_second: 10,
            max_update_burst: 100,
            max_ping_frames_per_second: 10,
            max_ping_burst: 100,
        }
    }
}

/// A place on a topic: a cursor, a target, or an envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "BackendMark")]
pub(crate) struct Mark {
    pub(crate) topic: Hex,
    pub(crate) id: Id,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "id {} on the topic {}", self.id, self.topic)
    }
}

/// One move of the runner. A step that does not apply does nothing.
// Serde lets a variant without braces have any fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "BackendStep")]
pub(crate) enum Step {
    /// The envelope becomes visible, and then `more` on its topic, with the ids that follow.
    Store {
        topic: Hex,
        id: Id,
        #[serde(default, skip_serializing_if = "is_default")]
        more: u32,
    },
    /// The tailer dispatches these envelopes, with any earlier ones of their topics. By default it
    /// dispatches all.
    Dispatch {
        #[serde(default, skip_serializing_if = "is_default")]
        ids: Option<Vec<Id>>,
    },
    /// The client sends a request.
    Request {
        #[serde(deserialize_with = "variant")]
        request: Request,
    },
    /// The client answers the Ping that is open, or with `again` repeats its last answer.
    Pong {
        #[serde(default, skip_serializing_if = "is_default")]
        again: bool,
    },
    /// The client ends its requests.
    HalfClose {},
    /// The oldest open read of heads is answered, by a server that lacks the `hidden` envelopes.
    Heads {
        #[serde(default, skip_serializing_if = "is_default")]
        hidden: Vec<Id>,
    },
    /// The oldest open fetch is answered, for its first `ranges` and with at most `rows` for each.
    Page {
        #[serde(default, skip_serializing_if = "is_default")]
        hidden: Vec<Id>,
        #[serde(default, skip_serializing_if = "is_default")]
        ranges: Option<u32>,
        #[serde(default, skip_serializing_if = "is_default")]
        rows: Option<u32>,
    },
    /// The oldest open read fails.
    FailRead {},
    /// The tailer has to drop an envelope for this stream.
    Overflow {},
    /// The tailer fails.
    Interrupt {},
    /// The client opens a new stream, if the last has ended.
    Reopen {},
    /// The open reads of heads are answered, and then time passes.
    Wait { ms: u32 },
    /// Everything is dispatched and every read is answered, until nothing is left to do.
    Settle {},
}

/// A frame from the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "BackendRequest")]
pub(crate) enum Request {
    Update(Update),
    Ping(Id),
    Pong(Id),
    /// It has nothing set.
    Unset,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "BackendUpdate")]
pub(crate) struct Update {
    pub(crate) id: Id,
    #[serde(default)]
    pub(crate) adds: Vec<Mark>,
    #[serde(default)]
    pub(crate) removes: Vec<Hex>,
}

/// What a case expects beyond the monitor's rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "BackendExpect")]
pub(crate) struct Expect {
    /// The status that the stream must have ended with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) ending: Option<Ending>,
}

/// Something that has happened, and when.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BackendOp")]
pub(crate) struct Op {
    #[serde(flatten)]
    pub(crate) event: Event,
    pub(crate) now_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
#[schemars(rename = "BackendEvent")]
pub(crate) enum Event {
    Request {
        request: Request,
    },
    HalfClose,
    /// One head for each topic of the read, in order.
    Heads {
        read: Id,
        heads: Vec<Head>,
    },
    /// The ids that the fetch has found in its first range, then in its second, and so on.
    Page {
        read: Id,
        ids: Vec<Vec<Id>>,
    },
    ReadFailed {
        read: Id,
    },
    /// The tailer dispatches these, of watched topics.
    Live {
        envelopes: Vec<Mark>,
    },
    Overflow,
    Interrupted,
    Tick,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BackendHead")]
pub(crate) struct Head {
    /// The highest id that the read has found, or 0.
    pub(crate) stored: Id,
    /// The highest id that had been dispatched when the read was asked for, or 0.
    pub(crate) dispatched: Id,
}

/// What the stream does in answer to an op.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BackendAnswer")]
pub(crate) struct Answer {
    #[serde(default)]
    pub(crate) outputs: Vec<Output>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BackendOutput")]
pub(crate) enum Output {
    Send(Frame),
    Watch(Vec<Hex>),
    Unwatch(Vec<Hex>),
    ReadHeads { read: Id, topics: Vec<Hex> },
    Fetch { read: Id, ranges: Vec<Range> },
    End(Ending),
}

/// The envelopes of a topic above `after`, and up to `through` if that is given.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BackendRange")]
pub(crate) struct Range {
    pub(crate) topic: Hex,
    pub(crate) after: Id,
    #[serde(default)]
    pub(crate) through: Option<Id>,
}

/// A frame from the backend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BackendFrame")]
pub(crate) enum Frame {
    Started {
        keepalive_ms: u32,
        #[serde(default)]
        targets: Vec<Mark>,
    },
    Applied {
        id: Id,
        #[serde(default)]
        targets: Vec<Mark>,
    },
    Messages(Vec<Mark>),
    Ping(Id),
    Pong(Id),
    Keepalive,
}
