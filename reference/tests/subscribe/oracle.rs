//! Judges a stream by its Mutates, its frames and the store alone.
//!
//! It knows nothing of gates, ceilings or folds. It lists what each registration is owed, and
//! demands that every envelope be the next on that list.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use lockstep_reference::subscribe::*;

use crate::harness::kind;

pub(crate) struct Oracle {
    binding: Binding,
    /// Every envelope that can be delivered, in the order in which it was stored.
    log: Vec<Envelope>,
    registered: BTreeMap<Topic, Registration>,
    /// The Mutates that await their CatchupComplete, with the length of the log at the time.
    pub(crate) unacknowledged: BTreeMap<u64, usize>,
    /// The last id sent, by tag and sequence.
    lanes: BTreeMap<(u64, u32), u64>,
}

struct Registration {
    /// The id of the wave that owns the topic, or 0.
    tag: u64,
    history_only: bool,
    announced: bool,
    cursor: Cursor,
    /// The last id of the topic's own sequence that the client has, for v3 re-adds.
    floor: u64,
    /// Indices into the log, by sequence.
    owed: BTreeMap<u32, VecDeque<usize>>,
}

impl Registration {
    fn offer(&mut self, index: usize, Position { sequence, id }: Position) {
        if id > self.cursor.id(sequence) {
            self.owed.entry(sequence).or_default().push_back(index);
        }
    }

    fn oldest_owed(&self) -> Option<usize> {
        self.owed.values().flatten().copied().min()
    }
}

impl Oracle {
    pub(crate) fn new(binding: Binding) -> Self {
        Self {
            binding,
            log: Vec::new(),
            registered: BTreeMap::new(),
            unacknowledged: BTreeMap::new(),
            lanes: BTreeMap::new(),
        }
    }

    pub(crate) fn stored(&mut self, envelope: Envelope) {
        if let Some(registration) = self.registered.get_mut(&envelope.topic) {
            registration.offer(self.log.len(), envelope.position);
        }
        self.log.push(envelope);
    }

    /// Whether SUB-20 forbids `mutate` to add `topic`.
    pub(crate) fn overlaps(&self, mutate: &Mutate, topic: &Topic) -> bool {
        let registration = self.registered.get(topic).filter(|_| !mutate.removes.contains(topic));
        registration.is_some_and(|registration| registration.history_only || mutate.history_only)
    }

    pub(crate) fn mutate(&mut self, mutate: &Mutate) {
        self.unacknowledged.insert(mutate.mutate_id, self.log.len());
        self.registered.retain(|topic, _| !mutate.removes.contains(topic));
        // On v3 a lower duplicate is a re-add below the floor, so SUB-7 follows from SUB-8.
        for Add { topic, cursor } in &mutate.adds {
            let floor = cursor.id(kind(topic));
            let replays = |old: &Registration| self.binding == Binding::V3 && floor < old.floor;
            if self.registered.get(topic).is_none_or(replays) {
                let mut registration = Registration {
                    tag: mutate.mutate_id,
                    history_only: mutate.history_only,
                    announced: false,
                    cursor: cursor.clone(),
                    floor,
                    owed: BTreeMap::new(),
                };
                for (index, envelope) in self.log.iter().enumerate() {
                    if envelope.topic == *topic {
                        registration.offer(index, envelope.position);
                    }
                }
                self.registered.insert(topic.clone(), registration);
            }
        }
    }

    pub(crate) fn frame(&mut self, frame: &Frame) {
        match frame {
            Frame::Envelopes { tag, envelopes } => {
                assert!(!envelopes.is_empty(), "SUB-14: an empty frame");
                envelopes.iter().for_each(|envelope| self.envelope(*tag, envelope));
            }
            Frame::TopicsLive(topics) => {
                for topic in topics {
                    let registration =
                        self.registered.get_mut(topic).expect("SUB-16: unregistered");
                    assert!(registration.tag != 0 && !registration.announced, "SUB-16: {topic}");
                    registration.announced = true;
                }
            }
            Frame::CatchupComplete(id) => self.catchup_complete(*id),
            other => panic!("unprompted {other:?}"),
        }
    }

    fn envelope(&mut self, tag: u64, envelope: &Envelope) {
        let Position { sequence, id } = envelope.position;
        let registration = self.registered.get_mut(&envelope.topic).expect("SUB-4: unregistered");
        assert_eq!(tag, registration.tag, "SUB-14, SUB-15: the tag of {envelope:?}");
        assert!(tag == 0 || !registration.announced, "SUB-16: {envelope:?} follows TopicsLive");

        let next = registration.owed.entry(sequence).or_default().pop_front();
        assert_eq!(Some(envelope), next.map(|index| &self.log[index]), "SUB-9, SUB-10");
        registration.floor = id;

        let last = self.lanes.insert((tag, sequence), id);
        assert!(last < Some(id), "SUB-11, SUB-12, SUB-13: {envelope:?} follows {last:?}");
    }

    fn catchup_complete(&mut self, id: u64) {
        let stored_before = self.unacknowledged.remove(&id).expect("SUB-5: acknowledged twice");
        self.lanes.retain(|&(tag, _), _| tag != id);
        self.registered.retain(|topic, registration| {
            if registration.tag != id {
                return true;
            }
            assert!(registration.announced, "SUB-16: {topic} was never named");
            assert!(
                registration.oldest_owed().is_none_or(|i| i >= stored_before),
                "SUB-9: {topic}"
            );
            registration.tag = 0;
            !registration.history_only
        });
    }

    /// Between steps, only waves that own a topic are open, and the feed carries what it must.
    pub(crate) fn check_step(&self, watched: &BTreeSet<Topic>) {
        let owners: BTreeSet<_> =
            self.registered.values().map(|r| &r.tag).filter(|&&t| t != 0).collect();
        assert_eq!(owners, self.unacknowledged.keys().collect(), "SUB-5, SUB-18");
        let followed =
            self.registered.iter().filter(|(_, r)| !r.history_only).map(|(topic, _)| topic);
        assert!(followed.eq(watched), "the feed carries the wrong topics");
    }

    /// Once the feed has caught up, a live topic is owed nothing, whatever waves are open.
    pub(crate) fn check_caught_up(&self) {
        for (topic, registration) in self.registered.iter().filter(|(_, r)| r.tag == 0) {
            assert_eq!(registration.oldest_owed(), None, "SUB-9, SUB-17: {topic}");
        }
    }
}
