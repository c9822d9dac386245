//! Reads the components that every commit depends on.

use prost::Message;

use super::collection::EMPTY;
use super::types::Type;
use super::{ComponentId, Dictionary, Error, InboxId, Key, Role, Shape, proto};

/// Who holds which role.
pub(super) struct Roles<'a> {
    super_admins: Vec<(Key<'a>, &'a [u8])>,
    admins: Vec<(Key<'a>, &'a [u8])>,
}

impl<'a> Roles<'a> {
    pub(super) fn read(dictionary: &'a Dictionary) -> Result<Self, Error> {
        let super_admins = dictionary.get(ComponentId::SUPER_ADMINS).unwrap_or(EMPTY);
        let admins = dictionary.get(ComponentId::ADMINS).unwrap_or(EMPTY);
        Ok(Self {
            super_admins: Shape::InboxSet.decode(super_admins)?,
            admins: Shape::InboxSet.decode(admins)?,
        })
    }

    pub(super) fn of(&self, inbox: InboxId) -> Role {
        let element = (Key::Inbox(inbox), &[][..]);
        if self.super_admins.contains(&element) {
            Role::SuperAdmin
        } else if self.admins.contains(&element) {
            Role::Admin
        } else {
            Role::Member
        }
    }
}

/// Checks that the components which every commit depends on can be read (REG-23). `get` gives the
/// dictionary's values.
pub(super) fn check_readable<'a>(
    get: impl Fn(ComponentId) -> Option<&'a [u8]>,
) -> Result<(), Error> {
    let conversation_type = get(ComponentId::CONVERSATION_TYPE).ok_or(Error::MissingExtension)?;
    let creator = get(ComponentId::CREATOR).ok_or(Error::MissingExtension)?;
    Error::Malformed.unless(matches!(conversation_type, [0, 0, 0, 1..=4]))?;
    InboxId::decode(creator)?;
    if let Some(members) = get(ComponentId::DM_MEMBERS) {
        Error::Malformed.unless(Shape::InboxSet.decode(members)?.len() == 2)?;
    }
    if let Some(message) = get(ComponentId::ONESHOT_MESSAGE) {
        proto::Oneshot::decode(message).map_err(|_| Error::Malformed)?;
    }
    // Membership has its own rule, which only commits meet (REG-24).
    let ids = (ComponentId::REGISTRY.0..=ComponentId::FLOOR.0).map(ComponentId);
    for id in ids.filter(|&id| id != ComponentId::MEMBERSHIP) {
        if let (Some(built_in), Some(value)) = (Type::built_in(id), get(id)) {
            built_in.check(value)?;
        }
    }
    Ok(())
}
