//! What a client can tell from its requests and the node's frames, if it also knows the store.
//!
//! The observer only keeps books, and `properties.rs` judges each frame against them. It shares no
//! state with the session and reads no switch, so a node's mistake cannot hide in it.

use super::terms::{LIVE, PerTopic};
use super::{Binding, Cursor, Envelope, Frame, Mutate, Topic};
use crate::define::List;

/// The client's books.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    pub(super) topics: PerTopic<Option<Expected>>,
    /// The lane of each Mutate that awaits its CatchupComplete.
    pub(super) open: List<Lane, 4>,
    pub(super) live: Lane,
}

/// One registration, as the client expects it to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Expected {
    /// The cursor that it was added with, raised by each delivery.
    pub(super) floor: Cursor,
    /// The wave that owns it, or `LIVE`.
    pub(super) tag: u8,
    history_only: bool,
    /// Covers what was stored before its Mutate, which its wave must deliver.
    pub(super) due: Cursor,
    /// Whether its wave has named it in a TopicsLive.
    pub(super) announced: bool,
}

/// The frames with one tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub(super) tag: u8,
    /// The highest id that it has carried in each sequence.
    pub(super) last: Cursor,
}

/// The smallest part of a frame that can be right or wrong.
#[derive(Clone, Copy)]
pub(super) enum Observation {
    /// One envelope, with the tag of its frame.
    Envelope(u8, Envelope),
    /// An Envelopes frame that has none.
    EmptyFrame,
    /// One topic of a TopicsLive.
    TopicLive(Topic),
    CatchupComplete(u8),
}

impl Observation {
    /// The parts of `frame`, in order.
    pub(super) fn all_in(frame: &Frame) -> Vec<Self> {
        match *frame {
            Frame::Envelopes(_, envelopes) if envelopes.is_empty() => vec![Self::EmptyFrame],
            Frame::Envelopes(tag, envelopes) => {
                envelopes.iter().map(|&envelope| Self::Envelope(tag, envelope)).collect()
            }
            Frame::TopicsLive(topics) => topics.iter().map(Self::TopicLive).collect(),
            Frame::CatchupComplete(id) => vec![Self::CatchupComplete(id)],
        }
    }
}

impl Observer {
    /// Records a Mutate that the client sends while the store holds `stored`.
    pub(super) fn record_mutate(&mut self, mutate: &Mutate, binding: Binding, stored: &[Envelope]) {
        let Mutate { id: tag, history_only, .. } = *mutate;
        self.open.push(Lane { tag, last: Cursor::default() });
        for topic in mutate.removes.iter() {
            self.topics[topic.index()] = None;
        }
        for (topic, floor) in mutate.added() {
            // Adding a registered topic has no effect, except on v3 below its floor (SUB-8).
            let takes_effect = match self.topic(topic) {
                None => true,
                Some(old) => binding == Binding::V3 && floor.is_behind(old.floor),
            };
            if takes_effect {
                let due = Cursor::past(stored.iter().copied().filter(|row| row.topic == topic));
                let expected = Expected { floor, tag, history_only, due, announced: false };
                self.topics[topic.index()] = Some(expected);
            }
        }
    }

    /// Records one part of a frame.
    pub(super) fn record(&mut self, observation: Observation) {
        match observation {
            Observation::Envelope(tag, envelope) => self.record_envelope(tag, envelope),
            Observation::EmptyFrame => {}
            Observation::TopicLive(topic) => {
                if let Some(expected) = &mut self.topics[topic.index()]
                    && !expected.is_live()
                {
                    expected.announced = true;
                }
            }
            Observation::CatchupComplete(id) => self.record_completion(id),
        }
    }

    fn record_envelope(&mut self, tag: u8, envelope: Envelope) {
        let Some(expected) = &mut self.topics[envelope.topic.index()] else { return };
        expected.floor.raise(envelope);
        match self.open.iter_mut().find(|lane| lane.tag == tag) {
            Some(wave) => wave.last.raise(envelope),
            None => self.live.last.raise(envelope),
        }
    }

    fn record_completion(&mut self, id: u8) {
        self.open.retain(|lane| lane.tag != id);
        for slot in &mut self.topics {
            let Some(expected) = slot.filter(|expected| expected.tag == id) else { continue };
            *slot = if expected.history_only {
                None
            } else {
                Some(Expected { tag: LIVE, due: Cursor::default(), announced: false, ..expected })
            };
        }
    }

    /// The registration of `topic`, if it has one.
    pub(super) fn topic(&self, topic: Topic) -> Option<Expected> {
        self.topics[topic.index()]
    }

    /// The lane of the unacknowledged Mutate with this id.
    pub(super) fn wave(&self, id: u8) -> Option<&Lane> {
        self.open.iter().find(|lane| lane.tag == id)
    }

    /// The registrations that a wave still owns.
    pub(super) fn owned_by(&self, wave: u8) -> impl Iterator<Item = &Expected> {
        self.topics.iter().flatten().filter(move |expected| expected.tag == wave)
    }
}

impl Expected {
    pub(super) fn is_live(self) -> bool {
        self.tag == LIVE
    }
}
