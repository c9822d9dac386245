//! The names of components and of members.

use std::fmt;

use super::Error;
use super::codec::Reader;

/// Names a component. Any number can arrive, so the ranges are checked where an id is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComponentId(pub u16);

impl ComponentId {
    /// The registry.
    pub const REGISTRY: Self = Self(0x8000);
    /// The set of super admins.
    pub const SUPER_ADMINS: Self = Self(0x8001);
    /// The set of admins.
    pub const ADMINS: Self = Self(0x8002);
    /// Each member's sequence id and failed installations.
    pub const MEMBERSHIP: Self = Self(0x8003);
    /// The group's name.
    pub const NAME: Self = Self(0x8004);
    /// Its description.
    pub const DESCRIPTION: Self = Self(0x8005);
    /// The URL of its image.
    pub const IMAGE_URL: Self = Self(0x8006);
    /// The time from which messages disappear, in nanoseconds.
    pub const DISAPPEAR_FROM: Self = Self(0x8007);
    /// The time for which they last, in nanoseconds.
    pub const DISAPPEAR_IN: Self = Self(0x8008);
    /// The application's own string.
    pub const APP_DATA: Self = Self(0x8009);
    /// The lowest client version that may process the group.
    pub const FLOOR: Self = Self(0x800A);
    /// The key that signs the commit log.
    pub const COMMIT_LOG_SIGNER: Self = Self(0x800B);
    /// The message of a oneshot conversation.
    pub const ONESHOT_MESSAGE: Self = Self(0xBFFC);
    /// The two members of a DM.
    pub const DM_MEMBERS: Self = Self(0xBFFD);
    /// The inbox that created the group.
    pub const CREATOR: Self = Self(0xBFFE);
    /// Group, DM, sync or oneshot.
    pub const CONVERSATION_TYPE: Self = Self(0xBFFF);

    /// Reads an id in the form that it has as a key of the registry.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        Reader::exactly(bytes, Self::read)
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self, Error> {
        u16::try_from(reader.varint()?).map(Self).map_err(|_| Error::Malformed)
    }

    pub(super) fn is_immutable(self) -> bool {
        matches!(self.0, 0xBE00..=0xBFFF | 0xFD00..=0xFEFF)
    }

    pub(super) fn is_hardcoded(self) -> bool {
        matches!(self, Self::REGISTRY | Self::SUPER_ADMINS)
    }

    /// The id checks of REG-9.
    pub(super) fn check_registrable(self) -> Result<(), Error> {
        match self.0 {
            ..0x8000 => Err(Error::InvalidComponentId),
            0xFF00.. => Err(Error::ReservedRange),
            _ => Error::HardcodedComponent.unless(!self.is_hardcoded()),
        }
    }
}

impl fmt::Debug for ComponentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{:04X}", self.0)
    }
}

/// Names a member.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InboxId(pub [u8; 32]);

impl InboxId {
    const VERSION: u8 = 0;

    /// Reads an id with its version byte.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        Reader::exactly(bytes, Self::read)
    }

    #[inline]
    pub(super) fn read(reader: &mut Reader) -> Result<Self, Error> {
        Error::Malformed.unless(reader.byte()? == Self::VERSION)?;
        reader.array().map(|bytes| Self(*bytes))
    }

    pub(super) fn put(self, out: &mut Vec<u8>) {
        out.push(Self::VERSION);
        out.extend_from_slice(&self.0);
    }

    pub(super) fn encode(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        bytes
    }
}

impl fmt::Debug for InboxId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
