//! What a user can ask of a group.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::cores::components::{
    ComponentId, Entry, Error, InboxId, Key, Mutation, Proposal, Shape,
};
use crate::cores::intents::Guard;

/// One message or one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Send a message of at most 1 MiB. In an XMTP group it is a text, and so must be UTF-8.
    Send(Vec<u8>),
    /// Send an XMTP `EncodedContent` of any type, as it is.
    SendEncoded(Vec<u8>),
    /// Write one scalar component, if it passes the guard. Without one, the last writer wins.
    Write(ComponentId, Vec<u8>, Option<Guard>),
    /// Make these updates in one commit, in order.
    Update(Vec<Update>),
    /// Add members. Those who are in the group already are left as they are. It is applied once the
    /// node has every newcomer's welcome.
    Add(Vec<InboxId>),
    /// Remove members. Those who are not in the group are ignored.
    Remove(Vec<InboxId>),
    /// Replace this member's keys.
    RotateKeys,
    /// Add the installations that the members' inboxes have gained, and remove those that they have
    /// revoked. Every other request in an XMTP group does this first.
    UpdateInstallations,
    /// Move an XMTP group's state into the XIP-81 dictionary, unless it is there. It takes a super
    /// admin, and two commits.
    Migrate,
}

impl Request {
    /// Writes the app data, of at most 8,192 bytes.
    pub fn app_data(value: impl Into<String>, guard: Option<Guard>) -> Self {
        Self::Write(ComponentId::APP_DATA, value.into().into_bytes(), guard)
    }

    /// Writes the group's name, of at most 100 bytes.
    pub fn name(name: impl Into<String>) -> Self {
        Self::Write(ComponentId::NAME, name.into().into_bytes(), None)
    }
}

/// A change of one component.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    component: u16,
    payload: Option<Blob>,
}

impl Update {
    /// Gives a scalar this value, or applies this encoded delta to a collection.
    pub fn set(component: ComponentId, payload: impl Into<Vec<u8>>) -> Self {
        Self { component: component.0, payload: Some(Blob(payload.into())) }
    }

    /// Removes a component's value.
    pub fn remove(component: ComponentId) -> Self {
        Self { component: component.0, payload: None }
    }

    /// Changes a map or a set. It fails if a mutation does not fit `shape`.
    pub fn delta(
        component: ComponentId,
        shape: Shape,
        mutations: &[Mutation],
    ) -> Result<Self, Error> {
        Ok(Self::set(component, shape.encode_delta(mutations)?))
    }

    /// Gives a component its entry in the registry.
    pub fn register(component: ComponentId, entry: &Entry) -> Result<Self, Error> {
        let entry = entry.encode();
        Self::delta(
            ComponentId::REGISTRY,
            Shape::Registry,
            &[Mutation::Insert(Key::Component(component), &entry)],
        )
    }

    /// Makes a member an admin, or ends that.
    pub fn admin(inbox: InboxId, is_admin: bool) -> Result<Self, Error> {
        let key = Key::Inbox(inbox);
        let mutation = if is_admin { Mutation::Insert(key, &[]) } else { Mutation::Delete(key) };
        Self::delta(ComponentId::ADMINS, Shape::InboxSet, &[mutation])
    }

    pub(super) fn proposal(&self) -> Proposal<'_> {
        Proposal {
            component: ComponentId(self.component),
            payload: self.payload.as_ref().map(|blob| &blob.0[..]),
        }
    }
}

/// What is kept of a caller's idempotency key, and of the request that came with it.
#[derive(Clone, Copy, Debug)]
pub(super) struct IdempotencyKey {
    pub(super) key: [u8; 32],
    /// It is salted with the key, so the file does not confirm a guess of the request.
    pub(super) request: [u8; 32],
}

impl IdempotencyKey {
    /// These digests are stored, so the text that they are made of must never change.
    pub(super) fn new(key: &[u8], request: &Request) -> Self {
        let content = match request {
            Request::Send(body) => json!({ "send": hex::encode(body) }),
            Request::SendEncoded(content) => json!({ "send_encoded": hex::encode(content) }),
            Request::Write(id, value, guard) => {
                json!({ "write": [id.0, hex::encode(value), guard] })
            }
            Request::Update(updates) => json!({ "update": updates }),
            Request::Add(inboxes) => json!({ "add": sorted_keys(inboxes) }),
            Request::Remove(inboxes) => json!({ "remove": sorted_keys(inboxes) }),
            Request::RotateKeys => json!("rotate_keys"),
            Request::UpdateInstallations => json!("update_installations"),
            Request::Migrate => json!("migrate"),
        };
        let salted = Sha256::new().chain_update(key).chain_update(content.to_string());
        Self { key: Sha256::digest(key).into(), request: salted.finalize().into() }
    }
}

fn sorted_keys(inboxes: &[InboxId]) -> BTreeSet<String> {
    inboxes.iter().map(|inbox| hex::encode(inbox.0)).collect()
}

/// Bytes that are stored as hex.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Blob(#[serde(with = "hex::serde::no_prefix")] pub(super) Vec<u8>);

/// A request as its intent stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    /// The plaintext. It has a random key, which tells attempts of one message from other messages.
    Message(Blob),
    Write(Update),
    Update(Vec<Update>),
    /// Key packages. A member that was in the group at the call, and had none, is given by its inbox
    /// id alone: it needs no package unless it has left by the time of the build.
    Add(Vec<Blob>),
    Remove(Vec<[u8; 32]>),
    /// The inboxes to add to an XMTP group, and to remove. Their installations are looked up at each
    /// build, and so are those of the other members.
    Members {
        add: Vec<[u8; 32]>,
        remove: Vec<[u8; 32]>,
    },
    RotateKeys,
    /// The first commit of a migration.
    RaiseFloor,
    /// The second.
    Migrate,
    /// Queued by a later version. It is kept as it is, and skipped.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

impl Change {
    pub(super) const UPDATE_INSTALLATIONS: Self =
        Self::Members { add: Vec::new(), remove: Vec::new() };
}
