//! The state of a group in one epoch.

use std::collections::BTreeMap;

use super::{ComponentId, Error, codec};

/// The value of each component.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dictionary(BTreeMap<ComponentId, Vec<u8>>);

/// The new value of each component that a commit names, and `None` for one that it removes.
pub type Changes = BTreeMap<ComponentId, Option<Vec<u8>>>;

impl Dictionary {
    /// The value of a component.
    pub fn get(&self, id: ComponentId) -> Option<&[u8]> {
        self.0.get(&id).map(Vec::as_slice)
    }

    /// Every component, by ascending id.
    pub fn iter(&self) -> impl Iterator<Item = (ComponentId, &[u8])> {
        self.0.iter().map(|(id, value)| (*id, value.as_slice()))
    }

    /// Takes the changes in, unchecked.
    pub fn merge(&mut self, changes: Changes) {
        for (id, value) in changes {
            match value {
                Some(value) => self.0.insert(id, value),
                None => self.0.remove(&id),
            };
        }
    }

    /// Its bytes in MLS (REG-5).
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        let mut contents = Vec::new();
        for (id, value) in self.iter() {
            contents.extend(id.0.to_be_bytes());
            codec::put_vec(&mut contents, value)?;
        }
        codec::vec(&contents)
    }

    /// The value that a component has once `changes` are merged.
    pub(super) fn get_after<'a>(
        &'a self,
        changes: &'a Changes,
        id: ComponentId,
    ) -> Option<&'a [u8]> {
        changes.get(&id).map_or_else(|| self.get(id), Option::as_deref)
    }
}

impl FromIterator<(ComponentId, Vec<u8>)> for Dictionary {
    fn from_iter<I: IntoIterator<Item = (ComponentId, Vec<u8>)>>(components: I) -> Self {
        Self(components.into_iter().collect())
    }
}
