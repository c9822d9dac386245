//! Ids and versions as JSON strings.

use lockstep_reference::components::{self, ComponentId, InboxId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::harness::json::{Hex, excerpt};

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
