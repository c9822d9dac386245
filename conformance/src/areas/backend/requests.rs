//! What the specification makes of a client's requests, before any answer has come.

use std::collections::BTreeSet;

use super::format::{Ending, Limits, Mark, Update};
use crate::harness::json::{Hex, Id};

/// Why a stream ends.
#[derive(Clone, Debug)]
pub(crate) struct Cause {
    pub(crate) status: Ending,
    pub(crate) requirement: &'static str,
    /// It completes "after …".
    pub(crate) what: &'static str,
}

/// The stream as it will be once every Update so far is applied.
#[derive(Clone, Default)]
pub(super) struct Requests {
    last_id: Id,
    topics: BTreeSet<Hex>,
    /// Whether a request has been exactly at a limit.
    pub(super) has_met_limit: bool,
}

/// What an Update changes.
#[derive(Clone)]
pub(super) struct Change {
    pub(super) id: Id,
    /// The adds that take effect, in order.
    pub(super) added: Vec<Mark>,
    /// The removes that do.
    pub(super) removed: Vec<Hex>,
}

impl Requests {
    pub(super) fn update(&mut self, update: &Update, limits: &Limits) -> Result<Change, Cause> {
        check(update.id > self.last_id, "BKD-21", "an Update whose id does not ascend")?;
        self.check_limit(update.adds.len(), limits.max_update_adds, "too many adds")?;
        self.check_limit(update.removes.len(), limits.max_update_removes, "too many removes")?;
        check_topics(&update.adds, &update.removes, "BKD-21")?;

        let mut change =
            Change { id: update.id, added: update.adds.clone(), removed: update.removes.clone() };
        change.removed.retain(|topic| self.topics.remove(topic));
        change.added.retain(|add| self.topics.insert(add.topic.clone()));
        self.last_id = update.id;
        self.check_limit(self.topics.len(), limits.max_stream_topics, "too many topics")?;
        Ok(change)
    }

    pub(super) fn of_static(&mut self, topics: &[Mark], limits: &Limits) -> Result<Change, Cause> {
        check(!topics.is_empty(), "BKD-30", "a static request without topics")?;
        self.check_limit(topics.len(), limits.max_static_topics, "too many topics")?;
        check_topics(topics, &[], "BKD-30")?;
        Ok(Change { id: Id(0), added: topics.into(), removed: Vec::new() })
    }

    fn check_limit(&mut self, count: usize, limit: u32, what: &'static str) -> Result<(), Cause> {
        self.has_met_limit |= count == limit as usize;
        check(count <= limit as usize, "BKD-13", what)
    }
}

fn check_topics(adds: &[Mark], removes: &[Hex], repeats: &'static str) -> Result<(), Cause> {
    check(adds.iter().all(|add| add.id.0 < 1 << 63), "BKD-19", "a cursor above 2^63-1")?;
    let mut seen = BTreeSet::new();
    for topic in adds.iter().map(|add| &add.topic).chain(removes) {
        check(topic.len() == 33 && topic[0] <= 4, "BKD-19", "a malformed topic")?;
        check(seen.insert(topic), repeats, "a request that names a topic twice")?;
    }
    Ok(())
}

fn check(is_valid: bool, requirement: &'static str, what: &'static str) -> Result<(), Cause> {
    if is_valid {
        Ok(())
    } else {
        Err(Cause { status: Ending::InvalidArgument, requirement, what })
    }
}
