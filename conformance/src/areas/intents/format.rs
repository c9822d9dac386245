//! The JSON of `intents` cases. docs/kinds/intents.md explains each field.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use crate::harness::json::{is_default, variant};

/// A group and a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "IntentsInput")]
pub(crate) struct Input {
    pub(crate) setup: Setup,
    pub(crate) steps: Vec<Step>,
}

/// A group at epoch 0.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "IntentsSetup")]
pub(crate) struct Setup {
    pub(crate) members: Vec<String>,
    pub(crate) attempts: u32,
    pub(crate) window: u32,
    pub(crate) migrated: bool,
    /// What the field holds, or null if it is absent.
    pub(crate) value: Option<String>,
}

/// One move of the runner. A step that does not apply does nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "IntentsStep")]
pub(crate) enum Step {
    /// A caller asks for something.
    Call {
        member: String,
        intent: String,
        #[serde(deserialize_with = "variant")]
        change: Change,
        #[serde(default, skip_serializing_if = "is_default", deserialize_with = "variant")]
        guard: Option<Guard>,
        #[serde(default, skip_serializing_if = "is_default")]
        fault: Option<Fault>,
    },
    /// The member takes one publishing step.
    Publish {
        member: String,
        #[serde(default, skip_serializing_if = "is_default")]
        fault: Option<Fault>,
    },
    /// The node stores the next envelope of the member's request.
    Store {
        member: String,
        /// Of its last request that an unknown reply or a crash cut short, instead.
        #[serde(default, skip_serializing_if = "is_default")]
        late: bool,
    },
    /// The member's request ends. `ok` first stores what is left of it.
    Reply { member: String, outcome: Outcome },
    /// The member is given the envelope after its cursor, or again the one at `again`.
    Receive {
        member: String,
        #[serde(default, skip_serializing_if = "is_default")]
        again: Option<u32>,
        /// Before the reply to its request, which otherwise comes first.
        #[serde(default, skip_serializing_if = "is_default")]
        early: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        fault: Option<Fault>,
    },
    /// The newest envelope reaches the member ahead of its turn.
    Stream { member: String },
    /// The member does its follow-up work.
    FollowUp { member: String },
    /// The member loses its memory and its request.
    Crash { member: String },
    /// One round without faults: publish, receive everything, follow up.
    Sync { member: String },
    /// A further member, who has read the whole log, publishes. Its commit references every pending
    /// proposal of the others. A message under a name used before is a second attempt.
    Peer {
        intent: String,
        kind: Kind,
        #[serde(deserialize_with = "variant")]
        change: Change,
        /// In place of the current epoch.
        #[serde(default, skip_serializing_if = "is_default")]
        epoch: Option<u32>,
        /// In place of the pending proposals.
        #[serde(default, skip_serializing_if = "is_default")]
        references: Option<Vec<u32>>,
    },
}

/// What a caller asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// An application message.
    Message,
    /// A commit that leaves the field alone.
    Rotate,
    /// A commit that writes this value.
    Write(String),
    /// Something whose build finds nothing to send.
    Nothing,
    /// A commit that fails validation, for its author too.
    Forbidden,
}

/// What a write expects the field to hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Guard {
    Absent,
    Equals(String),
}

impl Guard {
    pub(crate) fn expected(&self) -> Option<&str> {
        match self {
            Self::Absent => None,
            Self::Equals(value) => Some(value),
        }
    }
}

/// What goes wrong inside the member, for one op.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fault {
    /// The field cannot be read.
    Unreadable,
    /// Every build fails.
    Build,
    /// The group's state cannot be saved.
    Busy,
}

/// How a request ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Ok,
    Refused,
    Unknown,
}

/// What an envelope holds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Message,
    Proposal,
    Commit,
    /// Stands for bytes that nobody can read.
    Garbage,
}

/// Stands for an MLS message. Equal envelopes stand for equal bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "IntentsEnvelope")]
pub(crate) struct Envelope {
    pub(crate) kind: Kind,
    pub(crate) sender: String,
    pub(crate) intent: String,
    /// Which successful build of the intent this is, counted from 1.
    pub(crate) build: u32,
    #[serde(default)]
    pub(crate) epoch: u32,
    #[serde(deserialize_with = "variant")]
    pub(crate) change: Change,
    /// The positions of the proposals that a commit references.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) references: Vec<u32>,
}

/// One line to the adapter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "IntentsOp")]
pub(crate) struct Op {
    #[serde(flatten)]
    pub(crate) action: Action,
    pub(crate) member: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) fault: Option<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Action {
    Call {
        intent: String,
        change: Change,
        #[serde(default, skip_serializing_if = "is_default")]
        guard: Option<Guard>,
    },
    Publish,
    Reply {
        outcome: Outcome,
    },
    Receive {
        position: u32,
        envelope: Envelope,
    },
    Stream {
        position: u32,
        envelope: Envelope,
    },
    FollowUp,
    Crash,
}

/// The member after an op, and what the op gave. A missing field is empty, or 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "IntentsAnswer")]
pub(crate) struct Answer {
    /// The request that `publish` starts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) send: Vec<Envelope>,
    /// Why `call` made no intent.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "refusal_or_empty")]
    pub(crate) refused: Option<Refusal>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cursor: u32,
    /// The positions of the commits applied. Their number is the epoch.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) applied: Vec<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) value: Option<String>,
    /// The intents of others whose messages it has shown, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) shown: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) intents: BTreeMap<String, State>,
    /// For each superseded intent or call, the reading that failed its guard.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) found: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Refusal {
    TooLong,
    Superseded,
    Unreadable,
}

/// Go writes a string that it has not set as an empty one.
pub(super) fn refusal_or_empty<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Refusal>, D::Error> {
    match Option::<String>::deserialize(deserializer)?.filter(|code| !code.is_empty()) {
        Some(code) => Refusal::deserialize(code.into_deserializer()).map(Some),
        None => Ok(None),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    ToPublish,
    Published,
    Committed,
    Processed,
    Superseded,
    Error,
}

impl State {
    pub(crate) fn is_final(self) -> bool {
        matches!(self, Self::Processed | Self::Superseded | Self::Error)
    }
}

/// What a case expects beyond the monitor's rules.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "IntentsExpect")]
pub(crate) struct Expect {
    /// The states that each intent may end in. Null means that its call was refused.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) intents: BTreeMap<String, Vec<Option<State>>>,
    /// The values that the field may end with.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) value: Vec<Option<String>>,
    /// For each step, exactly the answers that it draws.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) answers: Vec<Vec<Answer>>,
}
