//! The JSON of `connection` cases. docs/kinds/connection.md explains each field.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::areas::subscribe::format::{Add, Binding, Ending, Envelope, Frame, Request};
use crate::harness::json::{Hex, Id, is_default};

/// A subscription and a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ConnectionInput")]
pub(crate) struct Input {
    pub(crate) setup: Setup,
    /// What the node's Started says.
    pub(crate) keepalive_ms: u32,
    pub(crate) steps: Vec<Step>,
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
    /// The envelope is stored.
    Store { envelope: Envelope },
    /// The caller does something.
    Caller { command: Command },
    /// Time passes until the client dials.
    AwaitDial {},
    /// The request stream takes one request, and the node handles it.
    Pull {},
    /// The node sends a topic's next envelope.
    Serve { topic: Hex },
    /// The node sends the rest of a wave in one frame, and its markers.
    Complete { wave: Id },
    /// The node sends a Ping.
    Ping {},
    /// The node sends a frame of an unknown kind, and a Pong that answers nothing.
    Junk {},
    /// The client is given the oldest frame on the link.
    Read {},
    /// Requests and frames move until there are none.
    Sync {},
    /// The link is in this condition from now on.
    Link { condition: Condition },
    /// The call ends, and the client is told.
    End { status: Ending },
    /// Time passes, with a tick after each quarter of the keepalive.
    Wait { ms: u32 },
    /// Time passes without a tick.
    Suspend { ms: u32 },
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
    pub(crate) outputs: Vec<Output>,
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
