//! The JSON of the component kinds. docs/kinds/components.md describes it.

use std::collections::BTreeMap;

use lockstep_reference::components::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use super::names::{Component, Inbox, Version};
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeltaInput {
    pub(crate) shape: Shape,
    pub(crate) prior: Option<Hex>,
    pub(crate) delta: Hex,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Metadata {
    pub(crate) r#type: i32,
    pub(crate) permissions: Option<ByOperation<Option<Policy>>>,
    pub(crate) external: Option<ByOperation<Option<Policy>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub(crate) enum Policy {
    Base { base: i32 },
    And { and: Vec<Policy> },
    Any { any: Vec<Policy> },
    Unknown {},
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "shape", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum MlsEncodeInput {
    Proposal { component: Component, payload: Option<Hex> },
    Dictionary { dictionary: BTreeMap<Component, Hex> },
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
    pub(crate) arrival: Vec<Verdict>,
    /// The components that change. Null stands for a removed one.
    pub(crate) commit: Outcome<BTreeMap<Component, Option<Hex>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Floor,
    Reference,
    Apply,
    Order,
    Validate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Travel {
    Standalone,
    ByValue,
}

/// A value or an error code. Other fields, such as `detail`, are ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an object with `error`, or with `ok` in the shape of this kind")]
pub(crate) enum Outcome<T> {
    Refused {
        error: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        stage: Option<Stage>,
    },
    Ok {
        ok: T,
    },
}

/// `allow`, or an error code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Verdict(pub(crate) String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ByRole<T> {
    pub(crate) member: T,
    pub(crate) admin: T,
    pub(crate) super_admin: T,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ByOperation<T> {
    pub(crate) insert: T,
    pub(crate) update: T,
    pub(crate) delete: T,
}

/// Nothing follows `start`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum NoOp {}

impl<T> From<Result<T, Error>> for Outcome<T> {
    fn from(result: Result<T, Error>) -> Self {
        match result {
            Ok(ok) => Self::Ok { ok },
            Err(error) => Self::Refused { error: error.code().into(), stage: None },
        }
    }
}

impl From<Result<(), Error>> for Verdict {
    fn from(result: Result<(), Error>) -> Self {
        Self(result.map_or_else(Error::code, |()| "allow").into())
    }
}
