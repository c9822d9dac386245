//! The JSON of the component kinds. docs/kinds/components.md describes it.

use std::collections::BTreeMap;

use lockstep_reference::components::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use super::names::{Component, Inbox, Listing, Version};
pub(crate) use super::outcome::{Outcome, Stage};
use crate::harness::json::Hex;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DecodeInput {
    pub(crate) shape: Layout,
    pub(crate) bytes: Hex,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layout {
    ComponentId,
    InboxId,
    MapBytes,
    MapInbox,
    SetBytes,
    SetInbox,
    Registry,
    MapBytesDelta,
    MapInboxDelta,
    SetBytesDelta,
    SetInboxDelta,
    RegistryDelta,
}

/// An id, or a list of keys, of [key, value] pairs or of [operation, key, value?] mutations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Decoded {
    Bytes(Hex),
    Operation(String),
    List(Vec<Decoded>),
}

impl Default for Decoded {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeltaInput {
    pub(crate) shape: Shape,
    pub(crate) prior: Option<Hex>,
    pub(crate) delta: Hex,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Shape {
    MapBytes,
    MapInbox,
    SetBytes,
    SetInbox,
    Registry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EntryEncodeInput {
    pub(crate) metadata: Metadata,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EntryValidateInput {
    pub(crate) component: Component,
    pub(crate) entry: Hex,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) r#type: i32,
    pub(crate) permissions: Option<ByOperation<Option<Policy>>>,
    pub(crate) external: Option<ByOperation<Option<Policy>>>,
}

/// It has at most one of these. With none, it is of no kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Policy {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) base: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) and: Option<Vec<Policy>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) any: Option<Vec<Policy>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "shape", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum MlsEncodeInput {
    Proposal { component: Component, payload: Option<Hex> },
    Dictionary { dictionary: Listing },
    Delta { of: Shape, mutations: Vec<Vec<Decoded>> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PolicyInput {
    pub(crate) component: Component,
    pub(crate) registry: Hex,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProposalInput {
    pub(crate) component: Component,
    pub(crate) registry: Hex,
    pub(crate) prior: Option<Hex>,
    /// Null for a Remove.
    pub(crate) payload: Option<Hex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hardened_floor: Option<Version>,
    /// The stored floor, unless `prior` is that. It defaults to `hardened_floor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) floor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ProposalAnswer {
    pub(crate) validate: ByRole<Verdict>,
    /// Null for a Remove.
    pub(crate) apply: Option<Outcome<Hex>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommitInput {
    pub(crate) client_version: Version,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hardened_floor: Option<Version>,
    pub(crate) dictionary: BTreeMap<Component, Hex>,
    /// In body order.
    pub(crate) proposals: Vec<Proposed>,
    /// The inboxes that the commit's MLS Adds name. They need `adds-and-removes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) adds: Vec<Inbox>,
    /// Those that its MLS Removes name. They need it too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) removes: Vec<Inbox>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Proposed {
    pub(crate) proposer: Inbox,
    pub(crate) component: Component,
    /// Null for a Remove.
    pub(crate) payload: Option<Hex>,
    /// Without it, the receiver holds the proposal whatever arrival said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) by: Option<By>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum By {
    Value,
    Reference,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CommitAnswer {
    /// For each proposal, as if it came standalone.
    #[serde(default)]
    pub(crate) arrival: Vec<Verdict>,
    /// The components that change. Null stands for a removed one.
    pub(crate) commit: Outcome<BTreeMap<Component, Option<Hex>>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Travel {
    Standalone,
    ByValue,
    /// What Go writes beside an error. It is never right.
    #[default]
    #[serde(rename = "")]
    #[schemars(skip)]
    Unsaid,
}

/// `allow`, or an error code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Verdict(pub(crate) String);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ByRole<T: Default> {
    pub(crate) member: T,
    pub(crate) admin: T,
    pub(crate) super_admin: T,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ByOperation<T: Default> {
    pub(crate) insert: T,
    pub(crate) update: T,
    pub(crate) delete: T,
}

/// Nothing follows `start`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum NoOp {}

impl From<Result<(), Error>> for Verdict {
    fn from(result: Result<(), Error>) -> Self {
        Self(result.map_or_else(Error::code, |()| "allow").into())
    }
}
