//! The JSON of `subscribe` cases. docs/kinds/subscribe.md explains each field.

mod protocol;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::harness::json::{Hex, Id, excerpt, is_default, variant};
pub(crate) use protocol::{Answer, Event, Op, Output, Read, Scan};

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
    /// Many envelopes are stored.
    StoreMany(StoreMany),
    /// These are stored and dispatched while the outputs of the next step take effect.
    Meanwhile { envelopes: Vec<Envelope> },
    /// A publisher hands the node an envelope to write. Writes are numbered from 1.
    Publish { topic: Hex, sequence: u32 },
    /// The write with this number becomes visible, if the node has started it.
    Commit { write: u32 },
    /// The live feed passes the next envelope of a sequence, and queues it if its topic is watched.
    Dispatch { sequence: u32 },
    /// The stream takes the oldest envelope from its queue.
    Deliver {},
    /// The feed passes up to `count` envelopes, and the stream takes its whole queue at once.
    Batch { count: u32 },
    /// The feed catches up with the store, and the stream with its queue.
    Flush {},
    /// The client sends a request.
    Request {
        #[serde(deserialize_with = "variant")]
        request: Request,
    },
    /// The client answers the node's Pings.
    Pong {},
    /// The client sends a Pong whose nonce is `offset` more, modulo 2^64, than that of the oldest
    /// unanswered Ping, or else of the latest.
    StrayPong { offset: Id },
    /// The store runs every outstanding read. The answers show it as it is now, whenever they come.
    RunReads {},
    /// The store answers the oldest read of a wave.
    Answer { wave: Id },
    /// The store answers a wave's reads until it has none.
    Finish { wave: Id },
    /// The oldest read of a wave fails.
    Fail { wave: Id },
    /// The store answers any read, in any way.
    Reply(Reply),
    /// Time passes, with a tick after each quarter of the keepalive.
    Wait { ms: u32 },
    /// The same, and the client answers every Ping at once.
    Idle { ms: u32 },
    /// Something happens to the connection or the node.
    Signal { signal: Signal },
}

/// Envelopes with the ids that follow `after`, for each of `topics` in turn.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoreMany {
    pub(crate) topics: Vec<Hex>,
    pub(crate) sequence: u32,
    pub(crate) after: Id,
    pub(crate) count: u32,
    /// If given, they number at most this many more than the `limit` of the node's latest scan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) past_limit: Option<i8>,
}

impl StoreMany {
    pub(crate) fn envelopes(&self) -> impl Iterator<Item = Envelope> {
        let ids = (1..=self.count).map(|number| Id(self.after.0.saturating_add(number.into())));
        let topics = self.topics.iter().cycle().cloned();
        topics.zip(ids).map(|(topic, id)| Envelope::new(topic, self.sequence, id))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "SubscribeReply")]
pub(crate) struct Reply {
    /// Which read, counted from the oldest, and modulo their number.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) index: u32,
    /// Whether it is one of those that the node has cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cancelled: bool,
    /// The most rows of a page.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) rows: Option<usize>,
    /// Whether a page with rows says `more` even if none follow.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) more: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fails: bool,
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
    type Error = String;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        digits.parse().map(Self).map_err(|_| format!("`{}` is no sequence", excerpt(&digits)))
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
    #[serde(default)]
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
    pub(crate) fn new(topic: Hex, sequence: u32, id: Id) -> Self {
        Self { topic, sequence, id, size: 0, unusable: false }
    }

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
    #[serde(default)]
    pub(crate) sequence: u32,
    #[serde(default)]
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
    Started {
        #[serde(default)]
        keepalive_ms: u32,
    },
    Envelopes {
        #[serde(default)]
        tag: Id,
        #[serde(default)]
        envelopes: Vec<Envelope>,
    },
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

impl Ending {
    /// Whether XIP-83 itself calls for this status anywhere.
    pub(crate) fn is_core(self) -> bool {
        matches!(self, Self::Ok | Self::InvalidArgument)
    }
}

/// What a case expects beyond the monitor's rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "SubscribeExpect")]
pub(crate) struct Expect {
    /// The statuses that the stream may end with. Null means that it stays open. At `core`, a list
    /// with a status that XIP-83 does not give leaves the ending to the monitor.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ending: Vec<Option<Ending>>,
    /// Exactly the Mutates that are acknowledged, by ascending id.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) completed: Option<Vec<Id>>,
    /// Envelopes that must be delivered, at least as often as they are listed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) delivered: Vec<Position>,
}
