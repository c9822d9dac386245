//! The JSON of `subscribe` cases. docs/kinds/subscribe.md explains each field.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::harness::json::{Hex, Id, is_default};

/// A stream and a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SubscribeInput")]
pub(crate) struct Input {
    pub(crate) setup: Setup,
    /// The most rows that the store returns at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) page: Option<usize>,
    /// The most envelopes that the stream's live queue holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) queue: Option<usize>,
    pub(crate) steps: Vec<Step>,
}

/// A stream that opens at time 0.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SubscribeSetup")]
pub(crate) struct Setup {
    pub(crate) binding: Binding,
    pub(crate) keepalive_ms: u32,
    /// The limits that differ from the specification's defaults.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) limits: BTreeMap<Limit, usize>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Binding {
    V3,
    D14n,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Limit {
    Adds,
    CursorEntries,
    Topics,
    TopicBytes,
    Waves,
    GatedBytes,
    MutatesPerSecond,
    PingsPerSecond,
}

/// One move of the runner. A step that does not apply does nothing.
// Serde lets a variant without braces have any fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "SubscribeStep")]
pub(crate) enum Step {
    /// The envelope is stored.
    Store { envelope: Envelope },
    /// A publisher hands the node an envelope to write. Writes are numbered from 1.
    Publish { topic: Hex, sequence: u32 },
    /// The write with this number becomes visible, if the node has started it.
    Commit { write: u32 },
    /// The live feed passes the next envelope of a sequence, and queues it if its topic is watched.
    Dispatch { sequence: u32 },
    /// The stream takes the oldest envelope from its queue.
    Deliver {},
    /// The feed catches up with the store, and the stream with its queue.
    Flush {},
    /// The client sends a request.
    Request { request: Request },
    /// The client answers the node's Ping.
    Pong {},
    /// The store answers the oldest read of a wave.
    Answer { wave: Id },
    /// The store answers a wave's reads until it has none.
    Finish { wave: Id },
    /// The oldest read of a wave fails.
    Fail { wave: Id },
    /// Time passes, with a tick after each quarter of the keepalive.
    Wait { ms: u32 },
    /// Something happens to the connection or the node.
    Signal { signal: Signal },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    HalfClose,
    RequestsBroke,
    Shutdown,
    Overflow,
    Stalled,
    Drained,
}

/// The last id seen, by sequence.
pub(crate) type Cursor = BTreeMap<Sequence, Id>;

/// A sequence number as the key of a JSON object.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Sequence(pub(crate) u32);

impl TryFrom<String> for Sequence {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        digits.parse().map(Self)
    }
}

impl From<Sequence> for String {
    fn from(sequence: Sequence) -> Self {
        sequence.0.to_string()
    }
}

/// Stands for a stored envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SubscribeEnvelope")]
pub(crate) struct Envelope {
    pub(crate) topic: Hex,
    pub(crate) sequence: u32,
    pub(crate) id: Id,
    /// The length of its payload.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) size: u32,
    /// Whether the stored row cannot be parsed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unusable: bool,
}

impl Envelope {
    pub(crate) fn position(&self) -> Position {
        Position { sequence: self.sequence, id: self.id }
    }

    pub(crate) fn is_above(&self, cursor: &Cursor) -> bool {
        self.id > cursor.get(&Sequence(self.sequence)).copied().unwrap_or_default()
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "envelope {}:{} of topic {}", self.sequence, self.id, self.topic)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub(crate) struct Position {
    pub(crate) sequence: u32,
    pub(crate) id: Id,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Mutate(Mutate),
    Ping(Id),
    Pong(Id),
    /// An empty or unknown request inside version 1.
    Unknown,
    /// A request with a missing or unknown version.
    UnknownVersion,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Mutate {
    pub(crate) mutate_id: Id,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) removes: Vec<Hex>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) adds: Vec<Add>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) history_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Add {
    pub(crate) topic: Hex,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cursor: Cursor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Frame {
    Started { keepalive_ms: u32 },
    Envelopes { tag: Id, envelopes: Vec<Envelope> },
    TopicsLive(Vec<Hex>),
    CatchupComplete(Id),
    Ping(Id),
    Pong(Id),
}

/// The gRPC status that a stream ends with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Ending {
    Ok = 0,
    Cancelled = 1,
    Unknown = 2,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    DataLoss = 15,
    Unauthenticated = 16,
}

/// One line to the adapter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SubscribeOp")]
pub(crate) struct Op {
    #[serde(flatten)]
    pub(crate) event: Event,
    pub(crate) now_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Event {
    Request { request: Request },
    Signal { signal: Signal },
    Live { envelopes: Vec<Envelope> },
    Ceiling { read: Id, ceiling: Cursor },
    Page { read: Id, rows: Vec<Envelope>, more: bool },
    ReadFailed { read: Id },
    Publish { write: u32, topic: Hex, sequence: u32 },
    Written { sequence: u32, writes: Vec<u32> },
    Tick,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SubscribeAnswer")]
pub(crate) struct Answer {
    pub(crate) outputs: Vec<Output>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Output {
    Send(Frame),
    Watch(Vec<Hex>),
    Unwatch(Vec<Hex>),
    Read(Read),
    Cancel(Id),
    /// Starts one transaction, in which these writes take the next ids of their sequence.
    Write(Vec<u32>),
    End(Ending),
}

/// A read of the store.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Read {
    /// Any number that no other outstanding read has.
    pub(crate) read: Id,
    /// The `mutate_id` that it serves.
    pub(crate) wave: Id,
    /// The rows to read. Without it, the read is of the ceiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) scan: Option<Scan>,
}

/// The first `limit` rows above their topic's cursor, at most at the ceiling and after `after`, by
/// sequence and id.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Scan {
    pub(crate) topics: Vec<Add>,
    pub(crate) ceiling: Cursor,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) after: Option<Position>,
    pub(crate) limit: usize,
}

/// What a case expects beyond the monitor's rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "SubscribeExpect")]
pub(crate) struct Expect {
    /// The statuses that the stream may end with. Null means that it stays open.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ending: Vec<Option<Ending>>,
    /// Exactly the Mutates that are acknowledged, by ascending id.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) completed: Option<Vec<Id>>,
    /// Envelopes that must be delivered, at least as often as they are listed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) delivered: Vec<Position>,
}
