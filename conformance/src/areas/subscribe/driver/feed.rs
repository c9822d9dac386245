//! The live feed. It follows the store at a distance, and queues what a stream watches.

use std::collections::{BTreeSet, VecDeque};

use super::Driver;
use crate::areas::subscribe::Subscribe;
use crate::areas::subscribe::format::{Cursor, Envelope, Event, Sequence, Signal};
use crate::harness::json::Hex;
use crate::harness::{Judged, Subject};

#[derive(Clone)]
pub(super) struct Feed {
    watched: BTreeSet<Hex>,
    /// How far it has come in each sequence.
    dispatched: Cursor,
    queue: VecDeque<Envelope>,
    capacity: usize,
    /// The envelopes that will be stored while the node's outputs take effect.
    racing: VecDeque<Envelope>,
}

impl Feed {
    pub(super) fn new(capacity: Option<usize>) -> Self {
        Self {
            watched: BTreeSet::new(),
            dispatched: Cursor::new(),
            queue: VecDeque::new(),
            capacity: capacity.unwrap_or(usize::MAX),
            racing: VecDeque::new(),
        }
    }

    pub(super) fn unwatch(&mut self, topics: &[Hex]) {
        for topic in topics {
            self.watched.remove(topic);
        }
    }

    pub(super) fn unwatch_all(&mut self) {
        self.watched.clear();
    }

    pub(super) fn is_racing(&self) -> bool {
        !self.racing.is_empty()
    }

    /// Moves past `envelope`, and says whether it is one for the stream.
    fn pass(&mut self, envelope: &Envelope) -> bool {
        self.dispatched.insert(Sequence(envelope.sequence), envelope.id);
        self.watched.contains(&envelope.topic) && !envelope.unusable
    }
}

impl<S: Subject<Subscribe>> Driver<S> {
    #[cfg(feature = "models")]
    pub(crate) fn watched(&self) -> &BTreeSet<Hex> {
        &self.feed.watched
    }

    pub(super) fn begin_race(&mut self, envelopes: &[Envelope]) {
        self.feed.racing.extend(envelopes.iter().cloned());
    }

    /// A racing envelope comes at the worst moment: just before its topic is watched.
    pub(super) fn watch(&mut self, topics: Vec<Hex>) {
        let Feed { watched, racing, .. } = &self.feed;
        let last = racing
            .iter()
            .rposition(|racer| !watched.contains(&racer.topic) && topics.contains(&racer.topic));
        if let Some(last) = last {
            self.store_racers(last + 1);
        }
        self.feed.watched.extend(topics);
    }

    pub(super) fn end_race(&mut self) {
        self.store_racers(self.feed.racing.len());
    }

    /// The node cannot be told of an overflow in the middle of its answer, so these always fit.
    fn store_racers(&mut self, count: usize) {
        for racer in self.feed.racing.drain(..count).collect::<Vec<_>>() {
            let sequence = racer.sequence;
            self.store.insert(racer);
            while let Some(envelope) = self.store.next(sequence, &self.feed.dispatched) {
                if self.feed.pass(envelope) {
                    self.feed.queue.push_back(envelope.clone());
                }
            }
        }
    }

    /// Returns whether the feed had anything to pass.
    pub(super) fn dispatch(&mut self, sequence: u32) -> Judged<bool> {
        let Some(envelope) = self.store.next(sequence, &self.feed.dispatched) else {
            return Ok(false);
        };
        if self.feed.pass(envelope) {
            if self.feed.queue.len() < self.feed.capacity {
                self.feed.queue.push_back(envelope.clone());
            } else {
                self.signal(Signal::Overflow)?;
            }
        }
        Ok(true)
    }

    /// Hands over the oldest of the queue, up to `most`, in one op.
    pub(super) fn deliver(&mut self, most: usize) -> Judged {
        let count = most.min(self.feed.queue.len());
        if count == 0 {
            return Ok(());
        }
        let envelopes: Vec<_> = self.feed.queue.drain(..count).collect();
        self.monitor.feed(&envelopes);
        self.tell(Event::Live { envelopes })
    }

    /// Passes up to `count` envelopes, from each sequence in turn, and hands over the whole queue.
    pub(super) fn batch(&mut self, count: u32) -> Judged {
        let mut turns: VecDeque<_> = self.store.ceiling().into_keys().collect();
        let mut passed = 0;
        while passed < count
            && let Some(sequence) = turns.pop_front()
        {
            if self.dispatch(sequence.0)? {
                passed += 1;
                turns.push_back(sequence);
            }
        }
        self.deliver(usize::MAX)
    }

    /// The queue goes in one batch, and the rest one by one, so that this never overflows.
    pub(super) fn flush(&mut self) -> Judged {
        self.deliver(usize::MAX)?;
        for Sequence(sequence) in self.store.ceiling().into_keys() {
            while self.dispatch(sequence)? {
                self.deliver(1)?;
            }
        }
        if self.is_over() || self.monitor.check_delivered(&self.store).is_ok() {
            return Ok(());
        }
        // A node may gather live envelopes for a moment, to send fewer frames.
        self.idle(self.tick)?;
        self.monitor.check_delivered(&self.store)
    }
}
