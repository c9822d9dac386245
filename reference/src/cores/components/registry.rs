//! Judges and applies one proposal.

use std::collections::BTreeMap;

use super::types::Type;
use super::{
    ComponentId, Entry, Error, Key, Mutation, Operation, Proposal, Role, Rules, Shape, floor,
    splice,
};

/// The entries by which proposals are judged. Each stays as it came until it is needed (REG-11).
#[derive(Clone, Debug)]
pub struct Registry<'a> {
    entries: BTreeMap<Key<'a>, &'a [u8]>,
}

impl<'a> Registry<'a> {
    /// Reads the value of [`ComponentId::REGISTRY`].
    pub fn decode(snapshot: &'a [u8]) -> Result<Self, Error> {
        Ok(Self { entries: Shape::Registry.decode(snapshot)?.into_iter().collect() })
    }

    /// Whether `role` may perform `operation` on a component (REG-12).
    pub fn authorize(
        &self,
        id: ComponentId,
        operation: Operation,
        role: Role,
    ) -> Result<(), Error> {
        Error::ImmutableViolation.unless(!id.is_immutable() || operation == Operation::Insert)?;
        if id.is_hardcoded() {
            return Error::SuperAdminRequired.unless(role == Role::SuperAdmin);
        }
        self.entry(id).ok_or(Error::NoRegistryEntry)?.policy(operation)?.evaluate(role)
    }

    /// Whether `role` may make this proposal for a component that holds `stored` (REG-14).
    pub fn validate(
        &self,
        proposal: Proposal,
        stored: Option<&[u8]>,
        role: Role,
        rules: Rules,
    ) -> Result<(), Error> {
        let id = proposal.component;
        if id == ComponentId::FLOOR {
            floor::check_change(stored, proposal.payload)?;
        }
        // A receiver gives one code for every cause (REG-14).
        let refusal = Error::InsufficientPermissions;
        for operation in self.operations(proposal, stored, rules).map_err(|_| refusal)? {
            self.authorize(id, operation, role).map_err(|_| refusal)?;
        }
        match rules {
            Rules::Core => Ok(()),
            Rules::Hardened => proposal.check_size(),
        }
    }

    /// The value that a proposal makes of `prior`, whoever sent it (REG-17).
    pub fn apply(
        &self,
        proposal: Proposal,
        prior: Option<&[u8]>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let Some(payload) = proposal.payload else { return Ok(None) };
        Error::ImmutableUpdate.unless(!proposal.component.is_immutable() || prior.is_none())?;
        let value = match self.type_of(proposal.component)? {
            Type::Scalar(scalar) => scalar.check(payload).map(|()| payload.to_vec()),
            Type::Collection(shape) => shape.apply(prior, payload).map_err(|error| match error {
                Error::KeyExists | Error::KeyNotFound => error,
                // A proposal does not say which check of an entry it failed (REG-10).
                _ => Error::Malformed,
            }),
        };
        value.map(Some)
    }

    /// Takes in the entries that a proposal inserts for ids without any, and gives those ids
    /// (REG-33). A proposal that does not decode adds none: it fails its commit by itself.
    pub(super) fn look_ahead(&mut self, proposal: Proposal<'a>) -> Vec<ComponentId> {
        let (ComponentId::REGISTRY, Some(delta)) = (proposal.component, proposal.payload) else {
            return Vec::new();
        };
        let mut registered = Vec::new();
        for mutation in Shape::Registry.decode_delta(delta).unwrap_or_default() {
            if let Mutation::Insert(key @ Key::Component(id), entry) = mutation
                && !self.entries.contains_key(&key)
            {
                self.entries.insert(key, entry);
                registered.push(id);
            }
        }
        registered
    }

    /// The distinct operations that a well-formed proposal stands for.
    fn operations(
        &self,
        proposal: Proposal,
        stored: Option<&[u8]>,
        rules: Rules,
    ) -> Result<Vec<Operation>, Error> {
        match (self.type_of(proposal.component)?, proposal.payload) {
            // Without its registry, a group would no longer be migrated (REG-16).
            (Type::Collection(Shape::Registry), None) => Err(Error::HardcodedComponent),
            (_, None) => Ok(vec![Operation::Delete]),
            (Type::Scalar(scalar), Some(value)) => {
                scalar.check(value).map(|()| vec![Operation::Update])
            }
            (Type::Collection(shape), Some(delta)) => {
                let mutations = shape.checked_delta(delta)?;
                if let Some(stored) = stored.filter(|_| splice::has_hashes(&mutations)) {
                    shape.walk(stored, drop)?;
                }
                if mutations.is_empty() && rules == Rules::Hardened {
                    // With no operation it would meet no policy, so anyone could send it (REG-29).
                    return Ok(vec![Operation::Update]);
                }
                let mut operations = Operation::ALL.to_vec();
                operations
                    .retain(|&operation| mutations.iter().any(|m| m.operation() == operation));
                Ok(operations)
            }
        }
    }

    /// A built-in type holds whatever the registry says. Any other id has its entry's (REG-6).
    fn type_of(&self, id: ComponentId) -> Result<Type, Error> {
        if let Some(built_in) = Type::built_in(id) {
            return Ok(built_in);
        }
        let entry = self.entry(id).ok_or(Error::UnknownComponent)?;
        Type::numbered(entry.component_type).ok_or(Error::Malformed)
    }

    fn entry(&self, id: ComponentId) -> Option<Entry> {
        Entry::decode(id, self.entries.get(&Key::Component(id))?).ok()
    }
}
