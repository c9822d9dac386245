//! What a group's context says about its members, before or after migration.

use super::legacy::allows;
use super::objection::require;
use super::{Legacy, Listing, Objection};
use crate::cores::components::{
    ComponentId, Dictionary, Entry, Error, InboxId, Key, Permissions, Policy, Role, Shape,
};

const DENIED: Error = Error::InsufficientPermissions;

#[derive(Clone, Debug)]
pub(in crate::shells::mls) enum Settings {
    Legacy(Box<Legacy>),
    Migrated { dictionary: Dictionary, listing: Listing },
}

impl Settings {
    pub(in crate::shells::mls) fn migrated(dictionary: Dictionary) -> Result<Self, Error> {
        let membership = dictionary.get(ComponentId::MEMBERSHIP);
        let listing = Listing::decode(membership.ok_or(Error::MissingGroupMembership)?)?;
        Ok(Self::Migrated { dictionary, listing })
    }

    pub(in crate::shells::mls) fn listing(&self) -> &Listing {
        match self {
            Self::Legacy(legacy) => &legacy.listing,
            Self::Migrated { listing, .. } => listing,
        }
    }

    /// Whether `proposer` may bring `inbox` into the group.
    pub(in crate::shells::mls) fn check_add(
        &self,
        proposer: InboxId,
        inbox: InboxId,
    ) -> Result<(), Objection> {
        let policy = match self {
            Self::Legacy(legacy) => legacy.permissions.add_member.clone(),
            Self::Migrated { dictionary, .. } => base(membership_policies(dictionary).insert),
        };
        // Nobody may add to a DM, except that each of its two members may add the other.
        let is_the_other_in_a_dm = inbox != proposer && self.dm_members().contains(&inbox);
        require(allows(&policy, self.role(proposer)) || is_the_other_in_a_dm, DENIED)
    }

    /// Whether `proposer` may take `inbox` out of the group. Nobody may remove a super admin.
    pub(in crate::shells::mls) fn check_remove(
        &self,
        proposer: InboxId,
        inbox: InboxId,
    ) -> Result<(), Objection> {
        let policy = match self {
            Self::Legacy(legacy) => legacy.permissions.remove_member.clone(),
            Self::Migrated { dictionary, .. } => base(membership_policies(dictionary).delete),
        };
        let is_allowed = allows(&policy, self.role(proposer));
        require(is_allowed && self.role(inbox) != Role::SuperAdmin, DENIED)
    }

    pub(super) fn role(&self, inbox: InboxId) -> Role {
        match self {
            Self::Legacy(legacy) => legacy.role(inbox),
            Self::Migrated { dictionary, .. } => {
                if set(dictionary, ComponentId::SUPER_ADMINS).contains(&inbox) {
                    Role::SuperAdmin
                } else if set(dictionary, ComponentId::ADMINS).contains(&inbox) {
                    Role::Admin
                } else {
                    Role::Member
                }
            }
        }
    }

    fn dm_members(&self) -> Vec<InboxId> {
        match self {
            Self::Legacy(legacy) => legacy.dm_members(),
            Self::Migrated { dictionary, .. } => set(dictionary, ComponentId::DM_MEMBERS),
        }
    }
}

/// For Adds and Removes, libxmtp takes a condition for a refusal.
fn base(policy: Option<Policy>) -> Policy {
    policy.filter(|policy| matches!(policy, Policy::Base(_))).unwrap_or(Policy::DENY)
}

/// Without a valid entry there are none.
fn membership_policies(dictionary: &Dictionary) -> Permissions {
    let id = ComponentId::MEMBERSHIP;
    let registry = dictionary.get(ComponentId::REGISTRY).unwrap_or_default();
    let entries = Shape::Registry.decode(registry).unwrap_or_default();
    let entry = entries.into_iter().find(|&(key, _)| key == Key::Component(id));
    entry.and_then(|(_, bytes)| Entry::decode(id, bytes).ok()?.permissions).unwrap_or_default()
}

/// A set that cannot be read is empty here. It fails every commit by REG-23.
fn set(dictionary: &Dictionary, id: ComponentId) -> Vec<InboxId> {
    let mut inboxes = Vec::new();
    for (key, _) in
        Shape::InboxSet.decode(dictionary.get(id).unwrap_or_default()).unwrap_or_default()
    {
        if let Key::Inbox(inbox) = key {
            inboxes.push(inbox);
        }
    }
    inboxes
}
