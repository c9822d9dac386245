//! The lines that the runner and a client's adapter exchange (docs/live-clients.md).

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use crate::areas::intents::format::Guard;
use crate::harness::json::{excerpt, is_default};

/// The kind that `start` names, and the first thing that an adapter `supports`.
pub(crate) const KIND: &str = "client";

/// What a live client's cases can need, besides the features of the areas.
pub(crate) const FEATURES: &[&str] = &[
    "queue",
    "reopen",
    "stream",
    "change-callbacks",
    "idempotency-key",
    "long-refusals",
    "super-admins",
];

/// What the runner says after hello. Each is answered at once, even while calls are running.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Op {
    /// A case begins, or goes on after a crash. No member is open.
    Start { kind: String },
    /// Opens the member that `directory` holds, or makes one, and registers it with `node`.
    Open {
        member: String,
        node: String,
        directory: PathBuf,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<Host>,
    },
    /// Creates a group of one.
    Create { member: String },
    /// Starts an action, and answers without waiting for it.
    Call {
        #[serde(default)]
        call: usize,
        member: String,
        group: String,
        action: Action,
    },
    /// Asks what the caller has been told so far.
    Poll {
        #[serde(default)]
        call: usize,
    },
    /// Asks for the member's own state, without the network.
    Read { member: String, group: String },
    /// Follows the messages of all groups, those joined later too, over Subscribe.
    Stream { member: String },
    /// Closes every member.
    End,
}

/// What a user of the client does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "do", rename_all = "snake_case")]
pub(crate) enum Action {
    /// Processes welcomes.
    Join,
    /// Publishes the group's intents and reads its log.
    Sync,
    /// Moves the group's state into the XIP-81 dictionary, unless it is there.
    Migrate,
    /// Sends a message.
    Send {
        #[serde(default)]
        text: String,
        /// An idempotency key. A repeat with the same key and text sends nothing, and has the first
        /// call's outcome.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    },
    /// Saves a message for the next sync.
    Queue {
        #[serde(default)]
        text: String,
        /// As for `send`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    },
    /// Writes the app data.
    Write {
        #[serde(default)]
        value: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        guard: Option<Guard>,
    },
    /// Writes the group's name.
    Rename {
        #[serde(default)]
        name: String,
    },
    /// Adds members.
    Add {
        #[serde(default)]
        inboxes: Vec<String>,
    },
    /// Removes members.
    Remove {
        #[serde(default)]
        inboxes: Vec<String>,
    },
    /// Makes members super admins.
    Promote {
        #[serde(default)]
        inboxes: Vec<String>,
    },
    /// Makes super admins ordinary members.
    Demote {
        #[serde(default)]
        inboxes: Vec<String>,
    },
}

/// A change callback, which records each report and then does what is given here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Host {
    /// When the new value is the first of these, it writes the second, without a guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<(String, String)>,
    /// When the new value is this one, it never returns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stall: Option<String>,
    /// The client's timeout for one report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timeout_ms: Option<u64>,
}

/// The answer to `open`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Opened {
    /// The name by which others add this member.
    pub(crate) inbox: String,
}

/// The answer to `create`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Created {
    /// The MLS group id, in hex.
    pub(crate) group: String,
}

/// The answer to an op that has nothing to say.
#[derive(Serialize, Deserialize)]
pub(crate) struct Done {}

/// The answer to `poll`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Told")]
pub(crate) struct CallResult {
    pub(crate) outcome: Outcome,
    /// With `superseded`: the value that failed the guard, or null for an absent one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) found: Option<String>,
    /// The client's own words, for the reader of a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) detail: String,
}

/// Only `running` and `unknown` may change later.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Outcome {
    /// The call has not returned.
    Running,
    /// It has returned, and may still take effect.
    Unknown,
    Applied,
    Failed,
    Superseded,
    TooLong,
    /// It will never be sent again, and the member cannot tell whether it took effect.
    Abandoned,
}

/// Where a member stands in a group that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Standing {
    Active,
    /// It has read its removal.
    Removed,
    /// It has found that it cannot follow the log.
    Forked,
}

/// The answer to `read`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct View {
    pub(crate) epoch: u64,
    /// Left out, null or empty if the client does not say.
    #[serde(deserialize_with = "standing")]
    #[schemars(with = "Option<Standing>")]
    pub(crate) standing: Option<Standing>,
    /// The MLS epoch authenticator, if the client reveals it.
    pub(crate) authenticator: Option<String>,
    /// The app data, or null if it is absent.
    pub(crate) value: Option<String>,
    pub(crate) name: Option<String>,
    /// Their inboxes, in any order.
    pub(crate) members: Vec<String>,
    /// The inbox of the member that last added it, if the client says.
    pub(crate) invited_by: Option<String>,
    /// The texts that it shows as delivered, oldest first.
    pub(crate) messages: Vec<String>,
    /// The texts that its stream has yielded, in that order.
    pub(crate) streamed: Vec<String>,
    /// What its callback has been told, in that order.
    pub(crate) reports: Vec<Report>,
    /// How many of its intents it shows as unfinished.
    pub(crate) pending: usize,
}

/// One run of a change callback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Report {
    #[serde(default)]
    pub(crate) old: Option<String>,
    #[serde(default)]
    pub(crate) new: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) catch_up: bool,
    /// It started while another was running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) overlaps: bool,
}

/// Go writes a standing that it has not set as an empty text.
fn standing<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Standing>, D::Error> {
    match Option::<String>::deserialize(deserializer)? {
        Some(text) if !text.is_empty() => Standing::deserialize(text.into_deserializer()).map(Some),
        _ => Ok(None),
    }
}

impl From<Outcome> for CallResult {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, found: None, detail: String::new() }
    }
}

impl Outcome {
    pub(crate) fn is_final(self) -> bool {
        !matches!(self, Self::Running | Self::Unknown)
    }
}

impl View {
    /// Gives one form to what an adapter may write in several. Go writes a text that it has not set as
    /// an empty one. No case gives a callback an empty value, so there an empty one is absent too.
    pub(crate) fn normalize(&mut self) {
        self.members.sort();
        let reported = self.reports.iter_mut().flat_map(|it| [&mut it.old, &mut it.new]);
        for text in reported.chain([&mut self.authenticator, &mut self.invited_by]) {
            text.take_if(|text| text.is_empty());
        }
    }
}

impl Action {
    /// Sends `text`, without a key.
    pub(crate) fn send(text: impl Into<String>) -> Self {
        Self::Send { text: text.into(), key: None }
    }

    /// Queues `text`, without a key.
    pub(crate) fn queue(text: impl Into<String>) -> Self {
        Self::Queue { text: text.into(), key: None }
    }

    /// Its idempotency key.
    pub(crate) fn key(&self) -> Option<&String> {
        match self {
            Self::Send { key, .. } | Self::Queue { key, .. } => key.as_ref(),
            _ => None,
        }
    }

    /// The text that it sends or queues.
    pub(crate) fn message(&self) -> Option<&String> {
        match self {
            Self::Send { text, .. } | Self::Queue { text, .. } => Some(text),
            _ => None,
        }
    }
}

/// What the member does, after its name.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Join => write!(f, "joins"),
            Self::Sync => write!(f, "syncs"),
            Self::Migrate => write!(f, "migrates the group"),
            Self::Send { text, key: None } => write!(f, "sends {:?}", excerpt(text)),
            Self::Send { text, key: Some(key) } => write!(f, "sends {text:?} with the key {key:?}"),
            Self::Queue { text, .. } => write!(f, "queues {:?}", excerpt(text)),
            Self::Write { value, guard } => {
                write!(f, "writes {:?}", excerpt(value))?;
                match guard {
                    Some(Guard::Equals(expected)) => {
                        write!(f, " if it finds {:?}", excerpt(expected))
                    }
                    Some(Guard::Absent) => write!(f, " if it finds nothing"),
                    None => Ok(()),
                }
            }
            Self::Rename { name } => write!(f, "renames the group {name:?}"),
            Self::Add { .. } => write!(f, "adds to the group"),
            Self::Remove { .. } => write!(f, "removes from the group"),
            Self::Promote { .. } => write!(f, "makes a super admin"),
            Self::Demote { .. } => write!(f, "unmakes a super admin"),
        }
    }
}
