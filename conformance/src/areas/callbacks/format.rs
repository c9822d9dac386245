//! The JSON of `callbacks` cases. docs/kinds/callbacks.md explains each field.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::harness::json::is_default;

/// A client and a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CallbacksInput")]
pub(crate) struct Input {
    pub(crate) setup: Setup,
    pub(crate) steps: Vec<Step>,
}

/// A client whose groups each have an absent field.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CallbacksSetup")]
pub(crate) struct Setup {
    pub(crate) groups: Vec<String>,
    /// Whether the host has registered a callback.
    pub(crate) registered: bool,
    /// In place of the default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) timeout_ms: Option<u32>,
}

/// One move of the runner. A step that does not apply does nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "CallbacksStep")]
pub(crate) enum Step {
    /// A round processes the welcome.
    Join { value: Option<String>, group: String },
    /// A round processes a message that leaves the field with this value.
    Message {
        value: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        fault: Option<Fault>,
        group: String,
    },
    /// A round ends.
    End { group: String },
    /// The running callback returns.
    Return { group: String },
    /// The callback that was abandoned last returns.
    ReturnLate { group: String },
    /// Time passes for this group.
    Wait { ms: u32, group: String },
    /// The client restarts, as far as this group is concerned.
    Crash { group: String },
}

impl Step {
    pub(super) fn group(&self) -> &String {
        match self {
            Self::Join { group, .. }
            | Self::Message { group, .. }
            | Self::End { group }
            | Self::Return { group }
            | Self::ReturnLate { group }
            | Self::Wait { group, .. }
            | Self::Crash { group } => group,
        }
    }
}

/// What goes wrong with one message.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CallbacksFault")]
pub(crate) enum Fault {
    /// The field cannot be read before it.
    ReadBefore,
    /// The field cannot be read after it.
    ReadAfter,
    /// Another component of the group cannot be decoded.
    OtherMalformed,
    /// Its transaction rolls back, so the field keeps its value.
    Rollback,
    /// Something fails after its transaction has committed.
    AfterCommit,
}

/// One line to the adapter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CallbacksOp")]
pub(crate) struct Op {
    #[serde(flatten)]
    pub(crate) event: Event,
    pub(crate) group: String,
    pub(crate) now_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
#[schemars(rename = "CallbacksEvent")]
pub(crate) enum Event {
    Join {
        value: Option<String>,
    },
    Message {
        value: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        fault: Option<Fault>,
    },
    End {
        round: u32,
    },
    Returned {
        call: u32,
    },
    Tick,
    Crash,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CallbacksAnswer")]
pub(crate) struct Answer {
    pub(crate) outputs: Vec<Output>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CallbacksOutput")]
pub(crate) enum Output {
    /// It reads the field for the callback's sake.
    Read,
    /// The round that is ending frees its locks.
    Unlock,
    Call(Call),
    /// It abandons the callback with this number.
    Expired(u32),
    /// The round with this number returns.
    Done(u32),
}

/// One report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Call {
    /// Any number that tells it from the group's other reports since the last crash.
    pub(crate) call: u32,
    pub(crate) old: Option<String>,
    pub(crate) new: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) catch_up: bool,
}

/// What a case expects beyond the monitor's rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "CallbacksExpect")]
pub(crate) struct Expect {
    /// The new value of every report that is not a catch-up, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reported: Option<Vec<Option<String>>>,
}
