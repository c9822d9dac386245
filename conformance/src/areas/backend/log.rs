//! The envelopes that are visible.

use std::collections::BTreeMap;

use super::format::Mark;
use crate::harness::json::{Hex, Id};

#[derive(Clone, Default)]
pub(crate) struct Log {
    /// Each topic's ids, in ascending order.
    by_topic: BTreeMap<Hex, Vec<Id>>,
    by_id: BTreeMap<Id, Hex>,
}

impl Log {
    /// Adds an envelope, unless another has its id.
    pub(crate) fn insert(&mut self, Mark { topic, id }: Mark) {
        if self.by_id.contains_key(&id) {
            return;
        }
        self.by_id.insert(id, topic.clone());
        let ids = self.by_topic.entry(topic).or_default();
        ids.insert(ids.partition_point(|&other| other < id), id);
    }

    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn topic_of(&self, id: Id) -> Option<&Hex> {
        self.by_id.get(&id)
    }

    /// The ids of `topic` above `after`, in order.
    pub(crate) fn above(&self, topic: &Hex, after: Id) -> &[Id] {
        let ids = self.by_topic.get(topic).map_or(&[][..], Vec::as_slice);
        &ids[ids.partition_point(|&id| id <= after)..]
    }

    pub(crate) fn head(&self, topic: &Hex) -> Id {
        self.above(topic, Id(0)).last().copied().unwrap_or_default()
    }

    /// The newest id of every topic.
    pub(super) fn heads(&self) -> Vec<Id> {
        self.by_topic.values().filter_map(|ids| ids.last().copied()).collect()
    }
}
