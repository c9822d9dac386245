//! What the runner and an adapter say to each other in a `membership` case.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use crate::harness::json::is_default;

/// The number of the key package that every member has uploaded at the start.
pub(super) const FIRST_PACKAGE: u64 = 1;

/// A group with an empty log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MembershipSetup")]
pub(crate) struct Setup {
    /// The members that the adapter plays.
    pub(crate) members: Vec<String>,
    /// Those who have a leaf at the start, whoever plays them.
    pub(crate) founders: BTreeSet<String>,
    pub(crate) epoch: u64,
    pub(crate) window: u32,
    /// In seconds.
    pub(crate) grace: u32,
}

/// What a caller asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "MembershipChange")]
pub(crate) enum Change {
    Message,
    /// A commit that leaves the members alone.
    Rotate,
    Add(BTreeSet<String>),
    Remove(BTreeSet<String>),
}

/// What an envelope holds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "MembershipKind")]
pub(crate) enum Kind {
    Message,
    Proposal,
    Commit,
}

/// Stands for an MLS message. Equal envelopes stand for equal bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MembershipEnvelope")]
pub(crate) struct Envelope {
    pub(crate) kind: Kind,
    pub(crate) sender: String,
    /// Empty in a commit that no caller asked for.
    #[serde(default)]
    pub(crate) intent: String,
    /// That of the op in which it was built.
    pub(crate) nonce: u64,
    /// Stands for the secrets of a group. Only a member that holds the same can open it.
    pub(crate) lineage: String,
    #[serde(default)]
    pub(crate) epoch: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) add: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) remove: BTreeSet<String>,
}

/// Stands for a welcome, and what travels with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "MembershipWelcome")]
pub(crate) struct Welcome {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) version: u32,
    pub(crate) to: String,
    /// The key package that it is encrypted to.
    pub(crate) package: u64,
    pub(crate) author: String,
    pub(crate) lineage: String,
    pub(crate) epoch: u64,
    pub(crate) members: BTreeSet<String>,
    /// 0 if it has none.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) anchor: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) introductions: Vec<Introduction>,
}

/// An adder's word, whose signature is good.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "MembershipIntroduction")]
pub(crate) struct Introduction {
    pub(crate) adder: String,
    pub(crate) added: BTreeSet<String>,
    /// The epoch that the Add begins.
    pub(crate) epoch: u64,
}

/// One entry of a welcome log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MembershipEntry")]
pub(crate) struct Entry {
    pub(crate) position: u64,
    /// Left out for bytes that are no welcome.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) welcome: Option<Welcome>,
    /// Whether it fails for the moment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) busy: bool,
}

/// One line to the adapter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MembershipOp")]
pub(crate) struct Op {
    #[serde(flatten)]
    pub(crate) action: Action,
    pub(crate) member: String,
    /// The clock, in seconds.
    pub(crate) now: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Action {
    Call {
        intent: String,
        change: Change,
    },
    Publish {
        nonce: u64,
        /// What the node hands out, for each member that has uploaded a package since the start.
        packages: BTreeMap<String, u64>,
    },
    SendWelcomes,
    Upload {
        /// The number of a package that the member makes now, if it does.
        fresh: u64,
    },
    /// Ends the request of the op before, with one reply for each welcome, or else with one.
    Reply {
        replies: Vec<Reply>,
    },
    Receive {
        position: u64,
        envelope: Envelope,
    },
    ReadWelcomes {
        entries: Vec<Entry>,
        /// Whether the welcome log has no more.
        end: bool,
    },
    Join {
        /// The anchors of the member's welcomes that the node's log shows.
        anchors: BTreeSet<u64>,
    },
    NewPackage {
        package: u64,
    },
    EraseKeys,
    Crash,
    Upgrade,
    Backup,
    Restore,
}

/// How a request ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "MembershipReply")]
pub(crate) enum Reply {
    Ok,
    Refused,
    Unknown,
}

/// The member after an op, and what the op gave. A missing field is empty, or 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "MembershipAnswer")]
pub(crate) struct Answer {
    /// Whether `call` made no intent.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) refused: bool,
    /// The request that `publish` starts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) send: Vec<Envelope>,
    /// The request that `send_welcomes` starts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) welcomes: Vec<Welcome>,
    /// The key package that `upload` sends.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) upload: u64,
    /// Left out while it does not hold the group.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "standing_or_empty")]
    pub(crate) standing: Option<Standing>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lineage: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) epoch: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) members: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cursor: u64,
    /// The position of the welcome that it last joined by.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) joined: u64,
    /// Who it tells its caller made that welcome.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) added_by: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) welcome_cursor: u64,
    /// The positions of its kept welcomes.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) kept: BTreeSet<u64>,
    /// The key packages whose private keys it holds.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) keys: BTreeSet<u64>,
    /// The intents of others whose messages it has shown, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) shown: Vec<String>,
    /// What the caller of each intent is told.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) intents: BTreeMap<String, Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(rename = "MembershipStanding")]
pub(crate) enum Standing {
    Active,
    Removed,
    Forked,
}

/// Go writes a string that it has not set as an empty one.
fn standing_or_empty<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Standing>, D::Error> {
    match Option::<String>::deserialize(deserializer)?.filter(|word| !word.is_empty()) {
        Some(word) => Standing::deserialize(word.into_deserializer()).map(Some),
        None => Ok(None),
    }
}

/// What the caller of an intent is told. All but `Unknown` are final.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(rename = "MembershipOutcome")]
pub(crate) enum Outcome {
    Unknown,
    Applied,
    /// It is in Error, because the member was removed.
    Removed,
    /// It is in Error for any other cause.
    Failed,
    Abandoned,
}

impl Outcome {
    pub(super) fn is_error(self) -> bool {
        matches!(self, Self::Removed | Self::Failed)
    }
}

impl Answer {
    pub(super) fn is_active(&self) -> bool {
        self.standing == Some(Standing::Active)
    }

    /// The intents whose result is unknown.
    pub(super) fn open_intents(&self) -> impl Iterator<Item = &String> {
        let open = self.intents.iter().filter(|(_, outcome)| **outcome == Outcome::Unknown);
        open.map(|(intent, _)| intent)
    }
}
