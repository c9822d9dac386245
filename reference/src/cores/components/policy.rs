//! Who may do what to a component.

use super::Error;

/// A member's standing in the group. Each role has the rights of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// In neither list.
    Member,
    /// In the list of admins only.
    Admin,
    /// In the list of super admins.
    SuperAdmin,
}

/// What a proposal does to a component, or to one of its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Adds a key.
    Insert,
    /// Writes a scalar, or the value of a key.
    Update,
    /// Takes out a key, or the whole component.
    Delete,
}

impl Operation {
    pub(super) const ALL: [Self; 3] = [Self::Insert, Self::Update, Self::Delete];
}

/// Decides one operation. It can hold whatever protobuf can, so not every policy can be evaluated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// Of no kind that this version knows.
    Unknown,
    /// A base policy, by its number.
    Base(i32),
    /// Allows if all of these do.
    And(Vec<Policy>),
    /// Allows if one of these does.
    Any(Vec<Policy>),
}

impl Policy {
    /// Allows every member.
    pub const ALLOW: Self = Self::Base(1);
    /// Allows nobody.
    pub const DENY: Self = Self::Base(2);
    /// Allows admins and super admins.
    pub const ADMIN: Self = Self::Base(3);
    /// Allows super admins.
    pub const SUPER_ADMIN: Self = Self::Base(4);

    /// Conditions run left to right, so an invalid policy counts only if it is reached (REG-13).
    pub(super) fn evaluate(&self, role: Role) -> Result<(), Error> {
        const DENIED: Result<(), Error> = Err(Error::PermissionDenied);
        match *self {
            Self::ALLOW => Ok(()),
            Self::DENY => DENIED,
            Self::ADMIN => Error::PermissionDenied.unless(role >= Role::Admin),
            Self::SUPER_ADMIN => Error::PermissionDenied.unless(role == Role::SuperAdmin),
            Self::And(ref policies) if !policies.is_empty() => {
                for policy in policies {
                    policy.evaluate(role)?;
                }
                Ok(())
            }
            Self::Any(ref policies) if !policies.is_empty() => {
                let mut results = policies.iter().map(|policy| policy.evaluate(role));
                results.find(|result| *result != DENIED).unwrap_or(DENIED)
            }
            _ => Err(Error::InvalidPolicy),
        }
    }
}
