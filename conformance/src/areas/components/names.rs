//! Ids and versions as JSON strings.

use std::collections::BTreeMap;

use lockstep_reference::components::{self, ComponentId, InboxId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::harness::json::{Hex, excerpt, parse};

/// A component id as four hex digits.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "Hex", into = "Hex")]
pub(crate) struct Component(pub(crate) ComponentId);

/// An inbox id as 32 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Hex", into = "Hex")]
pub(crate) struct Inbox(pub(crate) InboxId);

/// A semantic version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Version(pub(crate) components::Version);

/// The values of components, in any order.
// A case keeps its order, so that an encoder has to sort them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String, Value>", into = "Map<String, Value>")]
#[schemars(with = "BTreeMap<Component, Hex>")]
pub(crate) struct Listing(pub(crate) Vec<(Component, Hex)>);

impl TryFrom<Hex> for Component {
    type Error = &'static str;

    fn try_from(Hex(bytes): Hex) -> Result<Self, Self::Error> {
        let bytes = bytes[..].try_into().map_err(|_| "a component id has four hex digits")?;
        Ok(Self(ComponentId(u16::from_be_bytes(bytes))))
    }
}

impl From<Component> for Hex {
    fn from(Component(id): Component) -> Self {
        Self(id.0.to_be_bytes().into())
    }
}

impl TryFrom<Hex> for Inbox {
    type Error = &'static str;

    fn try_from(Hex(bytes): Hex) -> Result<Self, Self::Error> {
        Ok(Self(InboxId(bytes[..].try_into().map_err(|_| "an inbox id has 64 hex digits")?)))
    }
}

impl From<Inbox> for Hex {
    fn from(Inbox(inbox): Inbox) -> Self {
        Self(inbox.0.into())
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|e| format!("`{}` is not a version: {e}", excerpt(&text)))
    }
}

impl From<Version> for String {
    fn from(Version(version): Version) -> Self {
        version.to_string()
    }
}

impl TryFrom<Map<String, Value>> for Listing {
    type Error = String;

    fn try_from(fields: Map<String, Value>) -> Result<Self, String> {
        let mut values = Vec::new();
        for (id, value) in fields {
            let component = Component::try_from(Hex::try_from(id)?)?;
            values.push((component, parse(&Hex::from(component).to_string(), &value)?));
        }
        Ok(Self(values))
    }
}

impl From<Listing> for Map<String, Value> {
    fn from(Listing(values): Listing) -> Self {
        let fields = values.into_iter();
        fields.map(|(id, value)| (Hex::from(id).to_string(), value.to_string().into())).collect()
    }
}
