//! What a client can tell from its requests and the node's frames, if it also knows the store.
//! It shares no state with the session and reads no switch.

use super::terms::PerTopic;
use super::{Binding, Cursor, Envelope, Envelopes, Frame, Mutate, Seam};
use crate::define::List;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    pub(super) topics: PerTopic<Option<Expected>>,
    /// The Mutates that await their CatchupComplete.
    pub(super) open: List<Lane, 4>,
    live: Lane,
    pub(super) seen: Offences,
}

/// One registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Expected {
    pub(super) floor: Cursor,
    /// The wave that owns it, or 0 once it is live.
    pub(super) tag: u8,
    history_only: bool,
    /// Covers what was stored before its Mutate.
    due: Cursor,
    announced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub(super) tag: u8,
    last: Cursor,
}

/// What the frames so far have done wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Offences {
    pub(super) repeat: bool,
    pub(super) gap: bool,
    pub(super) live_disorder: bool,
    pub(super) wave_disorder: bool,
    pub(super) early_live: bool,
    pub(super) wrong_tag: bool,
    pub(super) wrong_marker: bool,
}

impl Observer {
    pub(super) fn request(&mut self, model: &Seam, mutate: &Mutate, stored: &Envelopes) {
        let Mutate { id: tag, history_only, .. } = *mutate;
        self.open.push(Lane { tag, last: Cursor::default() });
        mutate.removes.iter().for_each(|topic| self.topics[topic.index()] = None);
        for (topic, floor) in mutate.added() {
            let slot = &mut self.topics[topic.index()];
            let v3 = model.bounds.binding == Binding::V3;
            if slot.is_none_or(|old| v3 && floor.is_behind(old.floor)) {
                let due = Cursor::past(stored.iter().copied().filter(|e| e.topic == topic));
                *slot = Some(Expected { floor, tag, history_only, due, announced: false });
            }
        }
    }

    /// `published` includes envelopes that have an id and are not visible yet.
    pub(super) fn frame(&mut self, frame: &Frame, published: &Envelopes) {
        match frame {
            Frame::Envelopes(tag, envelopes) => {
                self.seen.wrong_tag |= envelopes.is_empty();
                envelopes.iter().for_each(|&envelope| self.envelope(*tag, envelope, published));
            }
            Frame::TopicsLive(topics) => {
                for topic in topics.iter() {
                    match &mut self.topics[topic.index()] {
                        Some(topic) if topic.tag != 0 && !topic.announced => topic.announced = true,
                        _ => self.seen.wrong_marker = true,
                    }
                }
            }
            Frame::CatchupComplete(id) => self.complete(*id),
        }
    }

    fn envelope(&mut self, tag: u8, envelope: Envelope, published: &Envelopes) {
        let seen = &mut self.seen;
        let Some(topic) = &mut self.topics[envelope.topic.index()] else {
            seen.wrong_tag = true;
            return;
        };
        seen.early_live |= tag == 0 && topic.tag != 0;
        seen.wrong_tag |= tag != 0 && tag != topic.tag;
        seen.wrong_marker |= tag != 0 && topic.announced;
        seen.repeat |= topic.floor.covers(envelope);
        seen.gap |= published.iter().any(|&other| {
            (other.topic, other.sequence) == (envelope.topic, envelope.sequence)
                && other.id < envelope.id
                && !topic.floor.covers(other)
        });
        topic.floor.raise(envelope);

        let (lane, disorder) = match self.open.iter_mut().find(|lane| lane.tag == tag) {
            Some(wave) => (wave, &mut seen.wave_disorder),
            None => (&mut self.live, &mut seen.live_disorder),
        };
        *disorder |= lane.last.covers(envelope);
        lane.last.raise(envelope);
    }

    fn complete(&mut self, id: u8) {
        self.seen.wrong_marker |= !self.open.iter().any(|lane| lane.tag == id);
        self.open.retain(|lane| lane.tag != id);
        for slot in &mut self.topics {
            if let Some(topic) = slot.take_if(|topic| topic.tag == id) {
                self.seen.wrong_marker |= !topic.announced;
                self.seen.gap |= topic.floor.is_behind(topic.due);
                let live = Expected { tag: 0, due: Cursor::default(), announced: false, ..topic };
                *slot = (!topic.history_only).then_some(live);
            }
        }
    }

    /// Whether every live topic has had all of `stored`.
    pub(super) fn is_up_to_date(&self, stored: &Envelopes) -> bool {
        stored.iter().all(|&envelope| {
            let topic = self.topics[envelope.topic.index()];
            topic.is_none_or(|topic| topic.tag != 0 || topic.floor.covers(envelope))
        })
    }
}
