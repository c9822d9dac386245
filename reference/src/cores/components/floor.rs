//! The version floor: whom it pauses, which rules it selects, and how it may change.

use super::{Error, Version};

/// What the floor is compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Client {
    /// The client's own version.
    pub version: Version,
    /// The floor from which the hardened rules apply. Without one they never do.
    pub hardened_floor: Option<Version>,
}

/// The rules by which a group's proposals and commits are judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rules {
    /// Exactly libxmtp's.
    Core,
    /// Those, and REG-29 to REG-34.
    Hardened,
}

impl Rules {
    /// The rules of a group with this stored floor (REG-28).
    pub fn at(floor: Option<&[u8]>, hardened_floor: &Version) -> Self {
        match floor.map(parse) {
            Some(Ok(floor)) if floor >= *hardened_floor => Self::Hardened,
            _ => Self::Core,
        }
    }
}

impl Client {
    /// A client that accepts exactly what libxmtp does.
    pub fn new(version: Version) -> Self {
        Self { version, hardened_floor: None }
    }

    /// A client below the floor may not know the group's rules, so it pauses (REG-19, REG-25).
    pub(super) fn check_reaches(&self, floor: &Version) -> Result<(), Error> {
        Error::ProtocolVersionTooLow.unless(self.version >= *floor)
    }
}

pub(super) fn parse(floor: &[u8]) -> Result<Version, Error> {
    let text = str::from_utf8(floor).map_err(|_| Error::InvalidVersionFormat)?;
    text.parse().map_err(|_| Error::InvalidVersionFormat)
}

/// A floor that parses can only rise, so a paused client stays paused until it is upgraded (REG-15).
pub(super) fn check_change(stored: Option<&[u8]>, proposed: Option<&[u8]>) -> Result<(), Error> {
    let Some(Ok(stored)) = stored.map(parse) else { return Ok(()) };
    let proposed = parse(proposed.ok_or(Error::MinVersionRemoveOnExistingFloor)?)?;
    Error::MinVersionDowngrade.unless(proposed >= stored)
}
