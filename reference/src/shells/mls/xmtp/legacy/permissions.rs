//! Who may change what in a group before migration.

use std::collections::{BTreeMap, BTreeSet};

use super::attributes::{FLOOR, SEEDED};
use super::{ATTRIBUTES, Legacy, ids};
use crate::cores::components::{Error, Policy, Role, Version};
use crate::shells::mls::xmtp::objection::require;
use crate::shells::mls::xmtp::proto::{self, PolicyKind};
use crate::shells::mls::xmtp::{Objection, Obstacle, VERSION};

/// The policies that the numbers from 1 stand for, in the policies about members and attributes.
const BASES: &[Policy] = &[Policy::ALLOW, Policy::DENY, Policy::ADMIN, Policy::SUPER_ADMIN];
/// The same for those about admins and permissions, which can never allow everyone.
const ADMIN_BASES: &[Policy] = &[Policy::DENY, Policy::ADMIN, Policy::SUPER_ADMIN];

const DENIED: Error = Error::InsufficientPermissions;

/// Every policy in it can be evaluated.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::shells::mls::xmtp) struct Permissions {
    pub(in crate::shells::mls::xmtp) add_member: Policy,
    pub(in crate::shells::mls::xmtp) remove_member: Policy,
    pub(in crate::shells::mls::xmtp) attributes: BTreeMap<String, Policy>,
    pub(in crate::shells::mls::xmtp) add_admin: Policy,
    pub(in crate::shells::mls::xmtp) remove_admin: Policy,
    /// Only migration reads it. A change of permissions always needs a super admin.
    pub(in crate::shells::mls::xmtp) change_permissions: Policy,
}

impl Permissions {
    pub(super) fn read(permissions: proto::MutablePermissions) -> Option<Self> {
        let set = permissions.policies?;
        let mut attributes = BTreeMap::new();
        for (key, policy) in set.attributes {
            attributes.insert(key, read_policy(policy, BASES)?);
        }
        Some(Self {
            add_member: read_policy(set.add_member?, BASES)?,
            remove_member: read_policy(set.remove_member?, BASES)?,
            attributes,
            add_admin: read_policy(set.add_admin?, ADMIN_BASES)?,
            remove_admin: read_policy(set.remove_admin?, ADMIN_BASES)?,
            change_permissions: read_policy(set.change_permissions?, ADMIN_BASES)?,
        })
    }

    fn may_write(&self, key: &str, role: Role) -> bool {
        match self.attributes.get(key) {
            Some(policy) => allows(policy, role),
            None if key.starts_with('_') => role == Role::SuperAdmin,
            None => role >= Role::Admin,
        }
    }
}

impl Legacy {
    /// Whether a committer with `role` may leave the metadata and the permissions as they are `after`.
    pub(in crate::shells::mls::xmtp) fn check_change(
        &self,
        after: &Self,
        role: Role,
    ) -> Result<(), Objection> {
        let old = &self.metadata.attributes;
        let new = &after.metadata.attributes;
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        for key in keys.into_iter().filter(|&key| old.get(key) != new.get(key)) {
            let known = ATTRIBUTES.iter().find(|attribute| attribute.key == key);
            if let (Some(attribute), Some(value)) = (known, new.get(key)) {
                require(value.len() <= attribute.limit, Error::TooManyCharacters)?;
            }
            require(self.permissions.may_write(key, role), DENIED)?;
        }

        let old = ids(&self.metadata.admins);
        let new = ids(&after.metadata.admins);
        require(new.is_subset(&old) || allows(&self.permissions.add_admin, role), DENIED)?;
        require(old.is_subset(&new) || allows(&self.permissions.remove_admin, role), DENIED)?;

        let old = ids(&self.metadata.super_admins);
        let new = ids(&after.metadata.super_admins);
        require(old == new || (role == Role::SuperAdmin && !new.is_empty()), DENIED)?;
        require(self.permissions == after.permissions || role == Role::SuperAdmin, DENIED)?;
        require(self.has_the_same_frame_as(after), Obstacle::GroupContextExtensions)
    }

    /// A commit that raises the floor above this client may follow rules that it does not know.
    pub(in crate::shells::mls::xmtp) fn check_floor(&self) -> Result<(), Error> {
        if self.floor()? > Some(VERSION) { Err(Error::ProtocolVersionTooLow) } else { Ok(()) }
    }

    pub(in crate::shells::mls::xmtp) fn floor(&self) -> Result<Option<Version>, Error> {
        let floor = self.metadata.attributes.get(FLOOR).map(|floor| floor.parse());
        floor.transpose().map_err(|_| Error::InvalidVersionFormat)
    }
}

pub(in crate::shells::mls::xmtp) fn allows(policy: &Policy, role: Role) -> bool {
    match policy {
        &Policy::ALLOW => true,
        &Policy::ADMIN => role >= Role::Admin,
        &Policy::SUPER_ADMIN => role == Role::SuperAdmin,
        Policy::And(policies) => policies.iter().all(|policy| allows(policy, role)),
        Policy::Any(policies) => policies.iter().any(|policy| allows(policy, role)),
        _ => false,
    }
}

/// XMTP's default. Anyone adds members and writes the texts, admins remove members and make messages
/// disappear, and super admins do the rest.
pub(super) fn preset() -> proto::MutablePermissions {
    let mut attributes = BTreeMap::new();
    for attribute in ATTRIBUTES.iter().filter(|attribute| !attribute.key.starts_with('_')) {
        let policy = match attribute.key {
            FLOOR => Policy::SUPER_ADMIN,
            _ if SEEDED.contains(&attribute.component) => Policy::ALLOW,
            _ => Policy::ADMIN,
        };
        attributes.insert(attribute.key.into(), base(&policy, BASES));
    }
    let policies = proto::PolicySet {
        add_member: Some(base(&Policy::ALLOW, BASES)),
        remove_member: Some(base(&Policy::ADMIN, BASES)),
        attributes,
        add_admin: Some(base(&Policy::SUPER_ADMIN, ADMIN_BASES)),
        remove_admin: Some(base(&Policy::SUPER_ADMIN, ADMIN_BASES)),
        change_permissions: Some(base(&Policy::SUPER_ADMIN, ADMIN_BASES)),
    };
    proto::MutablePermissions { policies: Some(policies) }
}

fn base(policy: &Policy, bases: &[Policy]) -> proto::Policy {
    let number = (1..).zip(bases).find(|&(_, base)| base == policy).map(|(number, _)| number);
    proto::Policy { kind: number.map(PolicyKind::Base) }
}

fn read_policy(policy: proto::Policy, bases: &[Policy]) -> Option<Policy> {
    match policy.kind? {
        PolicyKind::Base(number) => {
            bases.get(usize::try_from(number).ok()?.checked_sub(1)?).cloned()
        }
        PolicyKind::And(condition) => read_condition(condition, bases).map(Policy::And),
        PolicyKind::Any(condition) => read_condition(condition, bases).map(Policy::Any),
    }
}

fn read_condition(condition: proto::Condition, bases: &[Policy]) -> Option<Vec<Policy>> {
    if condition.policies.is_empty() {
        return None;
    }
    condition.policies.into_iter().map(|policy| read_policy(policy, bases)).collect()
}
