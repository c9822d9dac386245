//! The requests that a node may have yet to handle, and one guess at how many it has.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::super::format::{Add, Cursor, Frame, Mutate, Request, Sequence, Signal};
use super::super::ledger::LIVE;
use super::super::monitor::Monitor;
use super::super::store::Store;
use crate::harness::json::{Hex, Id};

/// One way to place the client's requests among the node's frames so far.
#[derive(Clone, PartialEq)]
pub(super) struct Linearization {
    /// How many of the pending requests the node has handled.
    pub(super) handled: usize,
    pub(super) monitor: Monitor,
}

pub(super) struct Pending {
    sent: Sent,
    /// The topics that it names, with what each held when it was sent.
    stored: BTreeMap<Hex, Cursor>,
    /// The topics that it adds, with a cursor that covers all that it gives for each.
    added: BTreeMap<Hex, Cursor>,
    /// Whether an earlier Mutate named one of its topics.
    revisits: bool,
}

pub(super) enum Sent {
    Request(Request),
    Undecodable,
    HalfClose,
}

impl Linearization {
    /// Says whether there was one to handle. A node handles nothing after a request that it refuses.
    pub(super) fn handle_next(&mut self, pending: &VecDeque<Pending>) -> bool {
        let next = pending.get(self.handled).filter(|_| self.monitor.doomed.is_none());
        let Some(Pending { sent, stored, .. }) = next else { return false };
        match sent {
            Sent::Request(request) => self.monitor.request(request, |topic| stored[topic].clone()),
            Sent::Undecodable => self.monitor.undecodable_request(),
            Sent::HalfClose => self.monitor.signal(Signal::HalfClose, 0),
        }
        self.handled += 1;
        true
    }

    /// False only if the monitor is sure to refuse `frame`. That saves a copy of all its topics for
    /// each Mutate, which would make the time for a long stream quadratic.
    pub(super) fn may_allow(&self, frame: &Frame) -> bool {
        let ledger = &self.monitor.ledger;
        match frame {
            Frame::Envelopes { tag, .. } => *tag == LIVE || ledger.waves.contains_key(tag),
            Frame::TopicsLive(topics) => topics.iter().all(|topic| {
                let is_live = ledger.floor(topic, LIVE).is_some();
                ledger.lingering.contains_key(topic)
                    || (ledger.topics.contains_key(topic) && !is_live)
            }),
            Frame::CatchupComplete(id) => self.monitor.owes_catchup_complete(*id),
            _ => true,
        }
    }

    pub(super) fn handle_all(&mut self, pending: &VecDeque<Pending>) {
        while self.handle_next(pending) {}
    }
}

impl Pending {
    /// One that names no topic.
    pub(super) fn of(sent: Sent) -> Self {
        Self { sent, stored: BTreeMap::new(), added: BTreeMap::new(), revisits: false }
    }

    /// Adds the Mutate's topics to those `named` so far.
    pub(super) fn mutate(mutate: Mutate, store: &Store, named: &mut BTreeSet<Hex>) -> Self {
        let mut added: BTreeMap<Hex, Cursor> = BTreeMap::new();
        for Add { topic, cursor } in &mutate.adds {
            let highest = added.entry(topic.clone()).or_default();
            for (&sequence, &id) in cursor {
                highest.entry(sequence).and_modify(|other| *other = id.max(*other)).or_insert(id);
            }
        }
        let topics = mutate.removes.iter().chain(added.keys());
        let stored: BTreeMap<_, _> =
            topics.map(|topic| (topic.clone(), store.newest_of(topic))).collect();
        let revisits = stored.keys().any(|topic| named.contains(topic));
        named.extend(stored.keys().cloned());
        Self { sent: Sent::Request(Request::Mutate(mutate)), stored, added, revisits }
    }

    pub(super) fn names(&self, topic: &Hex) -> bool {
        self.stored.contains_key(topic)
    }

    /// The highest id from which it can start a replay of `topic` in the lane `tag`.
    pub(super) fn cursor(&self, topic: &Hex, tag: Id, sequence: Sequence) -> Option<Id> {
        let cursor = self.added.get(topic).filter(|_| self.mutate_id() == Some(tag))?;
        Some(cursor.get(&sequence).copied().unwrap_or_default())
    }

    pub(super) fn bears_on(&self, frame: &Frame) -> bool {
        match frame {
            Frame::Envelopes { envelopes, .. } => envelopes.iter().any(|e| self.names(&e.topic)),
            Frame::TopicsLive(topics) => topics.iter().any(|topic| self.names(topic)),
            Frame::CatchupComplete(id) => self.revisits || self.mutate_id() == Some(*id),
            _ => false,
        }
    }

    fn mutate_id(&self) -> Option<Id> {
        match &self.sent {
            Sent::Request(Request::Mutate(mutate)) => Some(mutate.mutate_id),
            _ => None,
        }
    }
}
