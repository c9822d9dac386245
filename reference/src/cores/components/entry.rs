//! The values of the registry.

use prost::Message;

use super::{ComponentId, ComponentType, Error, Key, Mutation, Operation, Policy, proto};

/// A component's type and policies. It can hold whatever protobuf can, so it may not be valid.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// A [`ComponentType`], or the number of one that this version does not know.
    pub component_type: i32,
    /// For members.
    pub permissions: Option<Permissions>,
    /// For external committers. No rule reads them.
    pub external: Option<Permissions>,
}

/// A policy for each operation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Permissions {
    /// For [`Operation::Insert`].
    pub insert: Option<Policy>,
    /// For [`Operation::Update`].
    pub update: Option<Policy>,
    /// For [`Operation::Delete`].
    pub delete: Option<Policy>,
}

impl Entry {
    /// An entry with the policies for insert, update and delete.
    pub fn new(component_type: ComponentType, policies: [Policy; 3]) -> Self {
        let [insert, update, delete] = policies.map(Some);
        let permissions = Some(Permissions { insert, update, delete });
        Self { component_type: component_type as i32, permissions, external: None }
    }

    /// Reads an entry that is valid for `id` (REG-9).
    pub fn decode(id: ComponentId, bytes: &[u8]) -> Result<Self, Error> {
        id.check_registrable()?;
        let entry = Self::from(proto::Entry::decode(bytes).map_err(|_| Error::DecodeError)?);
        for operation in Operation::ALL {
            let needs_admin =
                matches!(*entry.policy(operation)?, Policy::ADMIN | Policy::SUPER_ADMIN);
            Error::ConstrainedPolicyViolation.unless(id != ComponentId::ADMINS || needs_admin)?;
        }
        Ok(entry)
    }

    /// Its bytes, whether it is valid or not (REG-8).
    pub fn encode(&self) -> Vec<u8> {
        proto::Entry::from(self).encode_to_vec()
    }

    pub(super) fn policy(&self, operation: Operation) -> Result<&Policy, Error> {
        let permissions = self.permissions.as_ref().ok_or(Error::MissingPermissions)?;
        let policy = match operation {
            Operation::Insert => &permissions.insert,
            Operation::Update => &permissions.update,
            Operation::Delete => &permissions.delete,
        };
        policy.as_ref().ok_or(Error::MissingPolicyField)
    }

    /// Keeps invalid entries out of the registry, and immutable ones as they are (REG-10). A mutation
    /// of any other collection passes.
    pub(super) fn check_mutation(mutation: &Mutation) -> Result<(), Error> {
        match *mutation {
            Mutation::Insert(Key::Component(id), bytes) => Self::decode(id, bytes).map(drop),
            Mutation::Update(Key::Component(id), bytes) => {
                Self::decode(id, bytes)?;
                Error::ImmutableComponent.unless(!id.is_immutable())
            }
            Mutation::Delete(Key::Component(id)) => {
                id.check_registrable()?;
                Error::ImmutableComponent.unless(!id.is_immutable())
            }
            _ => Ok(()),
        }
    }
}
