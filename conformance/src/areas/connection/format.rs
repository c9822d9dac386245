//! The JSON of `connection` cases. docs/kinds/connection.md explains each field.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::areas::subscribe::format::{Add, Binding, Ending, Envelope, Frame, Request};
use crate::harness::Level;
use crate::harness::json::{Hex, Id, is_default, variant};

/// A subscription and a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ConnectionInput")]
pub(crate) struct Input {
    pub(crate) setup: Setup,
    /// What the node's Started says.
    pub(crate) keepalive_ms: u32,
    /// Whether Started waits on the link like any other frame. If not, it follows each dial at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) late_started: bool,
    /// Whether the node replays a wave topic by topic, as the v3 node does. At the level `core` it
    /// never does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) by_topic: bool,
    pub(crate) steps: Vec<Step>,
}

impl Input {
    pub(super) fn replays_by_topic(&self, level: Level) -> bool {
        self.by_topic && level == Level::Hardened
    }
}

/// A subscription that starts at time 0.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ConnectionSetup")]
pub(crate) struct Setup {
    pub(crate) binding: Binding,
    pub(crate) topics: Vec<Add>,
}

/// One move of the runner. A step that does not apply does nothing.
// Serde lets a variant without braces have any fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "ConnectionStep")]
pub(crate) enum Step {
    /// The envelope is stored, and then `more` like it, with the ids that follow.
    Store {
        envelope: Envelope,
        #[serde(default, skip_serializing_if = "is_default")]
        more: u32,
    },
    /// The caller does something.
    Caller {
        #[serde(deserialize_with = "variant")]
        command: Command,
    },
    /// Time passes until the client dials.
    AwaitDial {},
    /// The request stream takes one request, and the node handles it.
    Pull {},
    /// The node sends a topic's next envelope, in one frame with those that must go before it.
    Serve { topic: Hex },
    /// The node sends one frame with at most `count` envelopes, in the lane that a topic is in.
    Send { topic: Hex, count: u32 },
    /// The node sends the rest of a wave in one frame, and its markers, which are read together.
    Complete { wave: Id },
    /// The node sends the rest of the wave that owns a topic, and its markers.
    Finish {
        topic: Hex,
        #[serde(default, skip_serializing_if = "is_default")]
        markers: Markers,
    },
    /// The node sends a Ping, unless it has used this nonce on the call. By default nonces count from 1.
    Ping {
        #[serde(default, skip_serializing_if = "is_default")]
        nonce: Option<Id>,
    },
    /// The node sends a frame of an unknown kind, and a Pong that answers nothing.
    Junk {},
    /// The client is given the oldest frame on the link.
    Read {},
    /// Requests and frames move until there are none.
    Sync {},
    /// Faults stop, and the client gets time to recover. It must then owe nothing.
    Settle {},
    /// The Started of each later call gives this keepalive.
    Keepalive { ms: u32 },
    /// The link is in this condition from now on. One that loses frames does not heal.
    Link { condition: Condition },
    /// The call ends, and the client is told.
    End { status: Ending },
    /// Time passes, with a tick after each quarter of the keepalive.
    Wait { ms: u32 },
    /// Time passes without a tick.
    Suspend { ms: u32 },
}

/// How a wave names its topics in TopicsLive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ConnectionMarkers")]
pub(crate) enum Markers {
    /// One frame names them all.
    #[default]
    Together,
    /// Each has its own frame.
    Apart,
    /// Two frames each name them all.
    Twice,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Command {
    Add(Vec<Add>),
    Remove(Vec<Hex>),
    /// Reports a return from suspension.
    Wake,
    /// Half-closes.
    Close,
    /// Says whether the caller has stopped taking events.
    Blocked(bool),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Condition {
    #[default]
    Healthy,
    /// The request stream takes nothing.
    Stalled,
    /// Frames are lost.
    Deaf,
    /// Frames and requests are lost.
    Silent,
}

/// One line to the adapter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ConnectionOp")]
pub(crate) struct Op {
    #[serde(flatten)]
    pub(crate) event: Event,
    pub(crate) now_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
#[schemars(rename = "ConnectionEvent")]
pub(crate) enum Event {
    Caller {
        command: Command,
    },
    Pull,
    /// Null stands for a frame of an unknown version or kind.
    Frame {
        frame: Option<Frame>,
    },
    Ended {
        status: Ending,
    },
    Tick,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ConnectionAnswer")]
pub(crate) struct Answer {
    #[serde(default, deserialize_with = "outputs_without_zero_values")]
    pub(crate) outputs: Vec<Output>,
}

/// Go may leave a zero value out even where it is the only field. Of the requests, that leaves
/// nothing of a Pong with the nonce 0.
fn outputs_without_zero_values<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Output>, D::Error> {
    let mut outputs = Vec::new();
    for output in Vec::<Value>::deserialize(deserializer)? {
        if output.get("send") == Some(&json!({})) {
            outputs.push(Output::Send(Request::Pong(Id(0))));
        } else if output != json!({}) {
            outputs.push(Output::deserialize(output).map_err(D::Error::custom)?);
        }
    }
    Ok(outputs)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ConnectionOutput")]
pub(crate) enum Output {
    Dial,
    Send(Request),
    HalfClose,
    Connected,
    Envelope(Envelope),
    CaughtUp,
    /// The call is over, for this reason, and another will follow.
    Disconnected(String),
    /// The call is over, for this reason, and none will follow.
    Ended(String),
}

/// What a case expects beyond the monitor's rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "ConnectionExpect")]
pub(crate) struct Expect {
    /// How many calls the client starts in all.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) calls: Option<usize>,
    /// How many envelopes the caller gets in all.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) envelopes: Option<usize>,
}
