//! What a client can tell from its requests and the node's frames, if it also knows the store.
//!
//! The observer only keeps books, and the properties judge each frame against them. It shares no
//! state and no rule with the session, and reads no switch, so a node's mistake cannot hide in it.

use super::terms::{LIVE, PerTopic};
use super::{Action, Binding, Cursor, Envelope, Frame, Move, Mutate, Seam, State, Topic};
use crate::define::List;

/// The client's books.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    pub(super) topics: PerTopic<Option<Expected>>,
    /// The lane of each Mutate that awaits its CatchupComplete.
    pub(super) open: List<Lane, 4>,
    /// The highest ids that the live lane has carried.
    pub(super) live: Watermark,
    pub(super) half_closed: bool,
}

/// One registration, as the client expects it to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Expected {
    /// The cursor that it was added with, raised by each delivery.
    pub(super) floor: Watermark,
    /// The wave that owns it, or `LIVE`.
    pub(super) tag: u8,
    pub(super) history_only: bool,
    /// Includes what was stored before its Mutate, which its wave must deliver.
    pub(super) due: Watermark,
    /// Whether its wave has named it in a TopicsLive.
    pub(super) announced: bool,
}

/// The frames with one Mutate's tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub(super) tag: u8,
    /// The highest ids that it has carried.
    pub(super) last: Watermark,
    /// Whether any add of the Mutate took effect.
    pub(super) is_wave: bool,
    /// Whether its latest read of the store failed.
    pub(super) read_failed: bool,
    /// Its `history_only` topics that were removed. Their replay may stop, or go on.
    pub(super) lingering: PerTopic<Option<Expected>>,
}

/// The highest id of each sequence. It does for the observer what a `Cursor` does for the node, so
/// that a fault in the node's comparisons is not repeated by their judge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Watermark(pub(super) Cursor);

/// The smallest part of a frame that can be right or wrong.
#[derive(Clone, Copy)]
pub(super) enum Observation {
    /// One envelope, with the tag of its frame.
    Envelope(u8, Envelope),
    /// An Envelopes frame that has none.
    EmptyFrame,
    /// One topic of a TopicsLive. That frame has no tag, so this gives the wave whose read was just
    /// answered, or else `LIVE`.
    TopicLive(u8, Topic),
    CatchupComplete(u8),
}

impl Observation {
    /// The parts of a frame that `action` caused, in order.
    pub(super) fn all_in(frame: &Frame, action: Action) -> Vec<Self> {
        match *frame {
            Frame::Envelopes(_, envelopes) if envelopes.is_empty() => vec![Self::EmptyFrame],
            Frame::Envelopes(tag, envelopes) => {
                envelopes.iter().map(|&envelope| Self::Envelope(tag, envelope)).collect()
            }
            Frame::TopicsLive(topics) => {
                let wave = if let Action::Answer(wave) = action { wave } else { LIVE };
                topics.iter().map(|topic| Self::TopicLive(wave, topic)).collect()
            }
            Frame::CatchupComplete(id) => vec![Self::CatchupComplete(id)],
        }
    }
}

/// Keeping the books.
impl Observer {
    /// Records what the client or the store does in `action`, whatever the node makes of it.
    pub(super) fn record_action(&mut self, model: &Seam, before: &State, action: Action) {
        match action {
            Action::Request(Move::Close, _) => self.half_closed = true,
            Action::Request(request, topic) => {
                let mutate = model.mutate(before, request, topic);
                self.record_mutate(&mutate, model.bounds.binding, &before.stored);
            }
            Action::Answer(wave) | Action::Fail(wave) => {
                if let Some(lane) = self.wave_mut(wave) {
                    lane.read_failed = action == Action::Fail(wave);
                }
            }
            Action::Publish(_)
            | Action::Commit(_)
            | Action::Dispatch(_)
            | Action::Deliver
            | Action::Replicate(_) => {}
        }
    }

    fn record_mutate(&mut self, mutate: &Mutate, binding: Binding, stored: &[Envelope]) {
        let Mutate { id: tag, history_only, .. } = *mutate;
        for topic in mutate.removes.iter() {
            if let Some(removed) = self.topics[topic.index()].take()
                && removed.history_only
                && let Some(lane) = self.wave_mut(removed.tag)
            {
                lane.lingering[topic.index()] = Some(removed);
            }
        }

        let mut lane = Lane { tag, ..Lane::default() };
        for topic in Topic::all() {
            let Some(floor) = mutate.adds[topic.index()].map(Watermark) else { continue };
            // Adding a registered topic has no effect, except on v3 below its floor (SUB-8).
            let takes_effect = match self.topic(topic) {
                None => true,
                Some(old) => binding == Binding::V3 && floor.is_below(old.floor),
            };
            if takes_effect {
                let due = Watermark::of_topic(topic, stored);
                let expected = Expected { floor, tag, history_only, due, announced: false };
                self.topics[topic.index()] = Some(expected);
                lane.is_wave = true;
            }
        }
        // The list is full only if a faulty transition has let the client repeat a request.
        self.open.try_push(lane);
    }

    /// Records one part of a frame.
    pub(super) fn record(&mut self, observation: Observation) {
        match observation {
            Observation::Envelope(tag, envelope) => self.record_envelope(tag, envelope),
            Observation::EmptyFrame => {}
            Observation::TopicLive(wave, topic) => {
                if let Some(expected) = self.addressee_mut(wave, topic)
                    && !expected.is_live()
                {
                    expected.announced = true;
                }
            }
            Observation::CatchupComplete(id) => self.record_completion(id),
        }
    }

    fn record_envelope(&mut self, tag: u8, envelope: Envelope) {
        let Some(expected) = self.addressee_mut(tag, envelope.topic) else { return };
        expected.floor.advance(envelope);
        match self.wave_mut(tag) {
            Some(wave) => wave.last.advance(envelope),
            None => self.live.advance(envelope),
        }
    }

    fn record_completion(&mut self, id: u8) {
        self.open.retain(|lane| lane.tag != id);
        for slot in &mut self.topics {
            let Some(expected) = slot.filter(|expected| expected.tag == id) else { continue };
            *slot = if expected.history_only {
                None
            } else {
                let due = Watermark::default();
                Some(Expected { tag: LIVE, due, announced: false, ..expected })
            };
        }
    }

    fn wave_mut(&mut self, id: u8) -> Option<&mut Lane> {
        self.open.iter_mut().find(|lane| lane.tag == id)
    }

    fn addressee_mut(&mut self, tag: u8, topic: Topic) -> Option<&mut Expected> {
        let lane = self.open.iter_mut().find(|lane| lane.tag == tag);
        let lingering = lane.and_then(|lane| lane.lingering[topic.index()].as_mut());
        lingering.or(self.topics[topic.index()].as_mut())
    }
}

/// Reading them.
impl Observer {
    /// The registration of `topic`, if it has one.
    pub(super) fn topic(&self, topic: Topic) -> Option<Expected> {
        self.topics[topic.index()]
    }

    /// The registration that a frame with this tag is for: one that lingers in that wave, or else
    /// the topic's present one.
    pub(super) fn addressee(&self, tag: u8, topic: Topic) -> Option<Expected> {
        self.wave(tag).and_then(|lane| lane.lingering[topic.index()]).or(self.topic(topic))
    }

    /// Whether `topic` was removed from a `history_only` wave that is still open.
    pub(super) fn lingers(&self, topic: Topic) -> bool {
        self.open.iter().any(|lane| lane.lingering[topic.index()].is_some())
    }

    /// Whether the node can have any business with `topic`.
    pub(super) fn follows(&self, topic: Topic) -> bool {
        self.topic(topic).is_some() || self.lingers(topic)
    }

    /// The registration that has yet to get `envelope`, if there is one.
    pub(super) fn awaiting(&self, envelope: Envelope) -> Option<Expected> {
        self.topic(envelope.topic).filter(|topic| !topic.floor.includes(envelope))
    }

    /// The lane of the unacknowledged Mutate with this id.
    pub(super) fn wave(&self, id: u8) -> Option<&Lane> {
        self.open.iter().find(|lane| lane.tag == id)
    }

    /// The registrations that a wave still owns.
    pub(super) fn owned_by(&self, wave: u8) -> impl Iterator<Item = &Expected> {
        self.topics.iter().flatten().filter(move |expected| expected.tag == wave)
    }

    pub(super) fn has_topics(&self, wave: u8) -> bool {
        self.owned_by(wave).next().is_some()
    }
}

impl Expected {
    pub(super) fn is_live(self) -> bool {
        self.tag == LIVE
    }
}

impl Watermark {
    /// The lowest one that includes every envelope of `topic` among `envelopes`.
    fn of_topic(topic: Topic, envelopes: &[Envelope]) -> Self {
        let mut watermark = Self::default();
        for &envelope in envelopes.iter().filter(|envelope| envelope.topic == topic) {
            watermark.advance(envelope);
        }
        watermark
    }

    pub(super) fn includes(self, envelope: Envelope) -> bool {
        let Self(Cursor(ids)) = self;
        ids[envelope.sequence.index()] >= envelope.id
    }

    /// Whether `other` is higher in any sequence.
    pub(super) fn is_below(self, Self(Cursor(others)): Self) -> bool {
        let Self(Cursor(ids)) = self;
        ids.into_iter().zip(others).any(|(id, other)| id < other)
    }

    fn advance(&mut self, envelope: Envelope) {
        if !self.includes(envelope) {
            let Self(Cursor(ids)) = self;
            ids[envelope.sequence.index()] = envelope.id;
        }
    }
}
