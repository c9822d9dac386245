//! What a user can ask of a group.

use serde::{Deserialize, Serialize};

use crate::components::{ComponentId, Entry, Error, InboxId, Key, Mutation, Proposal, Shape};
use crate::intents::Guard;

/// One message or one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Send a message of at most 1 MiB.
    Send(Vec<u8>),
    /// Write one scalar component, if it passes the guard. Without one, the last writer wins.
    Write(ComponentId, Vec<u8>, Option<Guard>),
    /// Make these updates in one commit, in order.
    Update(Vec<Update>),
    /// Add members. Those who are in the group already are left as they are.
    Add(Vec<InboxId>),
    /// Remove members.
    Remove(Vec<InboxId>),
    /// Replace this member's keys.
    RotateKeys,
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
    payload: Option<Hex>,
}

impl Update {
    /// Gives a scalar this value, or applies this encoded delta to a collection.
    pub fn set(component: ComponentId, payload: impl Into<Vec<u8>>) -> Self {
        Self { component: component.0, payload: Some(Hex(payload.into())) }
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
            payload: self.payload.as_ref().map(|hex| &hex.0[..]),
        }
    }
}

/// Bytes that are stored as hex.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hex(#[serde(with = "hex::serde::no_prefix")] pub(super) Vec<u8>);

/// A request as its intent stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    /// A random key, which tells attempts of one message from other messages, and then the body.
    Message(Hex),
    Write(Update),
    Update(Vec<Update>),
    /// Key packages.
    Add(Vec<Hex>),
    Remove(Vec<[u8; 32]>),
    RotateKeys,
    /// Queued by a later version. It is kept as it is, and skipped.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}
