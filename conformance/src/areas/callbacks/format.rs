//! The JSON of `callbacks` cases. docs/kinds/callbacks.md explains each field.

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::harness::json::is_default;

const DEFAULT_TIMEOUT_MS: u32 = 10_000;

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

impl Setup {
    /// How long one report may take, in milliseconds.
    pub(super) fn timeout(&self) -> u32 {
        self.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS)
    }
}

/// One move of the runner. A step that does not apply does nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "CallbacksStep")]
pub(crate) enum Step {
    /// A round processes the welcome, unless one has processed a welcome or a message before.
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
    /// An abandoned callback returns: the newest, after passing over `skip`, or else the oldest.
    ReturnLate {
        #[serde(default, skip_serializing_if = "is_default")]
        skip: u32,
        group: String,
    },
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
            | Self::ReturnLate { group, .. }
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
    #[serde(default, deserialize_with = "outputs")]
    pub(crate) outputs: Vec<Output>,
}

/// Go writes an output as a struct with a field for each variant. Those that are not chosen are
/// left out or 0, and no round has the number 0.
fn outputs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Output>, D::Error> {
    let mut outputs = Vec::new();
    for mut output in Vec::<Value>::deserialize(deserializer)? {
        if let Value::Object(fields) = &mut output {
            fields.retain(|name, field| name != "done" || field != 0);
            if fields.len() > 1 {
                fields.retain(|_, field| field != 0);
            }
            if fields.is_empty() {
                continue;
            }
        }
        outputs.push(Output::deserialize(output).map_err(D::Error::custom)?);
    }
    Ok(outputs)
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
    /// Any number that tells it from the group's abandoned reports that have not returned.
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
