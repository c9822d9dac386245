//! Takes each stored envelope to the streams that watch its topic.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use indexmap::map::Entry;
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;
use tokio::sync::Notify;

use super::budget::{Budget, Lease, Share};
use super::lock;
use super::writer::MAX_BATCH;
use crate::cores::subscribe::{Envelope, Input, Topic};

/// A stream that is this far behind when more arrives has overflowed (SUB-28). No single publish
/// reaches either bound.
const QUEUE_ENVELOPES: usize = 2 * MAX_BATCH;
const QUEUE_BYTES: usize = 64 << 20;
/// A backlog of this size is kept however short memory is.
const SMALL_BACKLOG_BYTES: usize = 64 << 10;
/// A place in a queue, with the room that the queue keeps to grow.
const PLACE_BYTES: usize = 2 * size_of::<Envelope>();
/// A stream takes about one frame from its queue at a time.
const TAKE_BYTES: usize = 1 << 20;
/// Routing waits while so many topics enter the index.
const TOPICS_A_LOCK: usize = 64;

/// The index from topic to streams, for one binding.
#[derive(Default)]
pub struct Router {
    /// Clients choose the keys, so the hasher must stay a keyed one. An `IndexMap` keeps its entries
    /// dense, and grows without hashing them again.
    index: Mutex<IndexMap<Topic, SmallVec<[Arc<Inbox>; 1]>>>,
    budget: Arc<Budget>,
}

impl Router {
    pub(super) fn new(budget: Arc<Budget>) -> Self {
        Self { index: Mutex::default(), budget }
    }

    /// Never waits for a stream. The clones of an envelope share its payload.
    pub fn route(&self, envelopes: &[Envelope]) {
        let mut batches = HashMap::new();
        let index = lock(&self.index);
        for envelope in envelopes {
            for inbox in index.get(&envelope.topic).into_iter().flatten() {
                let (_, batch) = batches.entry(Arc::as_ptr(inbox)).or_insert((inbox, Vec::new()));
                batch.push(envelope.clone());
            }
        }
        for (inbox, batch) in batches.into_values() {
            inbox.push(batch, &self.budget);
        }
    }

    fn insert(&self, topics: &[Topic], inbox: &Arc<Inbox>) {
        let mut index = lock(&self.index);
        for topic in topics {
            index.entry(topic.clone()).or_default().push(Arc::clone(inbox));
        }
    }

    fn remove(&self, topic: Topic, inbox: &Arc<Inbox>) {
        let mut index = lock(&self.index);
        let Entry::Occupied(mut inboxes) = index.entry(topic) else { return };
        inboxes.get_mut().retain(|other| !Arc::ptr_eq(other, inbox));
        if inboxes.get().is_empty() {
            inboxes.swap_remove();
        }
        if index.len() < index.capacity() / 8 {
            index.shrink_to_fit();
        }
    }
}

/// One stream's place in the router, which it leaves when dropped.
///
/// The index is locked for a few topics at a time, so that routing goes on during a large Mutate.
pub struct Watcher {
    router: Arc<Router>,
    inbox: Arc<Inbox>,
    topics: IndexSet<Topic>,
}

impl Watcher {
    pub fn new(router: Arc<Router>) -> Self {
        let queue = Mutex::new(Queue {
            envelopes: VecDeque::new(),
            bytes: 0,
            places: router.budget.empty(Share::Messages),
            overflowed: false,
        });
        let inbox = Arc::new(Inbox { queue, changed: Notify::new() });
        Self { router, inbox, topics: IndexSet::new() }
    }

    pub fn watch(&mut self, mut topics: Vec<Topic>) {
        self.topics.reserve(topics.len());
        topics.retain(|topic| self.topics.insert(topic.clone()));
        for some in topics.chunks(TOPICS_A_LOCK) {
            self.router.insert(some, &self.inbox);
        }
    }

    pub fn unwatch(&mut self, topics: Vec<Topic>) {
        for topic in topics.into_iter().filter(|topic| self.topics.swap_remove(topic)) {
            self.router.remove(topic, &self.inbox);
        }
        if self.topics.len() < self.topics.capacity() / 8 {
            self.topics.shrink_to_fit();
        }
    }

    /// Waits for an overflow, or with `ready` for envelopes too. It is safe to cancel.
    pub async fn next(&self, ready: bool) -> Input {
        loop {
            match &mut *lock(&self.inbox.queue) {
                Queue { overflowed: true, .. } => return Input::Overflow,
                queue if ready && !queue.envelopes.is_empty() => return Input::Live(queue.take()),
                _ => {}
            }
            self.inbox.changed.notified().await;
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        for topic in self.topics.drain(..).rev() {
            self.router.remove(topic, &self.inbox);
        }
    }
}

struct Inbox {
    queue: Mutex<Queue>,
    changed: Notify,
}

impl Inbox {
    fn push(&self, batch: Vec<Envelope>, budget: &Budget) {
        lock(&self.queue).push(batch, budget);
        self.changed.notify_one();
    }
}

/// The live envelopes that a stream has yet to take.
struct Queue {
    envelopes: VecDeque<Envelope>,
    bytes: usize,
    /// Payloads are shared, and carry their own leases.
    places: Lease,
    /// Once set it stays set, so nothing follows a dropped envelope.
    overflowed: bool,
}

impl Queue {
    /// Only the backlog is judged, so a stream that keeps up is never ended by the size of a batch.
    fn push(&mut self, batch: Vec<Envelope>, budget: &Budget) {
        if self.overflowed || self.is_full(budget) {
            self.overflowed = true;
            self.envelopes = VecDeque::new();
        } else {
            self.bytes += batch.iter().map(|envelope| envelope.payload.len()).sum::<usize>();
            self.envelopes.extend(batch);
        }
        self.places.resize(self.envelopes.len() * PLACE_BYTES);
    }

    /// As memory runs out, the streams that are furthest behind are the first to be full.
    fn is_full(&self, budget: &Budget) -> bool {
        let backlog = self.bytes + self.envelopes.len() * PLACE_BYTES;
        self.envelopes.len() >= QUEUE_ENVELOPES
            || self.bytes >= QUEUE_BYTES
            || backlog > SMALL_BACKLOG_BYTES && backlog / 4 > budget.room()
    }

    fn take(&mut self) -> Vec<Envelope> {
        let mut taken = Vec::new();
        let mut bytes = 0;
        while bytes < TAKE_BYTES
            && let Some(envelope) = self.envelopes.pop_front()
        {
            bytes += envelope.payload.len();
            taken.push(envelope);
        }
        self.bytes -= bytes;
        self.places.resize(self.envelopes.len() * PLACE_BYTES);
        if self.envelopes.is_empty() {
            // A burst must not leave its room behind in every idle stream.
            self.envelopes.shrink_to(16);
        }
        taken
    }
}
