//! The node's side of one stream: what it keeps, and how it handles requests, live envelopes and
//! failures. The five steps of a wave are in `wave.rs`.

use super::terms::{LIVE, PerTopic};
use super::{Binding, Cursor, Ending, Envelope, Envelopes, Event, Frame, Mutate, Seam};
use super::{Sequence, Switches, Topic, Wave, mistakes};
use crate::define::{List, Set, Story};

/// What a node keeps for one stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Session {
    /// The unfinished waves, oldest first. Each waits for one read.
    pub waves: List<Wave, 4>,
    /// How the stream ended, if it has.
    pub ended: Option<Ending>,
    pub(super) topics: PerTopic<Option<Registration>>,
    /// Live envelopes that wait behind a gate, sorted by sequence and id.
    pub(super) held: Envelopes,
    pub(super) half_closed: bool,
    /// Only the mistake `caches_originators` uses this.
    pub(super) cached_originators: Option<Set<Sequence>>,
}

/// A topic's time on the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Registration {
    /// The cursor that it was added with, raised by each delivery.
    pub(super) floor: Cursor,
    /// The wave that owns the topic, or none once it is live.
    pub(super) owner: Option<u8>,
    /// Whether it ends with its wave.
    pub(super) history_only: bool,
    /// Whether the live feed carries the topic for this stream.
    pub(super) watched: bool,
}

/// What reaches a session from the client, the live feed and the store.
#[derive(Clone, Debug)]
pub enum Input {
    /// The client changes its topics.
    Mutate(Mutate),
    /// The client has sent its last request.
    HalfClose,
    /// The live feed delivers an envelope.
    Live(Envelope),
    /// The live feed had to drop an envelope.
    Overflow,
    /// The store tells a wave the newest id of every sequence.
    Ceiling(u8, Cursor),
    /// The store gives a wave its next rows.
    Page {
        /// The wave.
        wave: u8,
        /// The rows, sorted.
        rows: Envelopes,
        /// Whether the scan goes on.
        more: bool,
    },
    /// A wave's read failed.
    ReadFailed(u8),
}

impl Session {
    /// Handles one input, and returns the frames that it causes.
    pub fn step(&mut self, model: &Seam, input: Input, story: &mut Story<Event>) -> Vec<Frame> {
        let mut step = Step {
            session: self,
            binding: model.bounds.binding,
            switches: &model.switches,
            story,
            frames: Vec::new(),
        };
        match input {
            Input::Mutate(mutate) => step.mutate(mutate),
            Input::HalfClose => step.half_close(),
            Input::Live(envelope) => step.live(envelope),
            Input::Overflow => step.overflow(),
            Input::Ceiling(wave, ceiling) => step.pin_ceiling(wave, ceiling),
            Input::Page { wave, rows, more } => step.scan(wave, rows, more),
            Input::ReadFailed(wave) => step.read_failed(wave),
        }
        step.close_if_drained();
        step.frames
    }

    /// Whether the live feed carries `topic` for this stream.
    pub fn watches(&self, topic: Topic) -> bool {
        self.registration(topic).is_some_and(|registration| registration.watched)
    }

    fn registration(&self, topic: Topic) -> Option<Registration> {
        self.topics[topic.index()]
    }

    pub(super) fn owner(&self, topic: Topic) -> Option<u8> {
        self.registration(topic)?.owner
    }

    pub(super) fn owned_by(&self, wave: u8) -> Set<Topic> {
        Topic::all().filter(|&topic| self.owner(topic) == Some(wave)).collect()
    }

    pub(super) fn wave(&mut self, id: u8) -> &mut Wave {
        self.waves.iter_mut().find(|wave| wave.id == id).expect("only an open wave is answered")
    }

    pub(super) fn take_held(&mut self, topics: Set<Topic>) -> Envelopes {
        let (taken, kept) = self.held.into_iter().partition(|held| topics.contains(held.topic));
        self.held = kept;
        taken
    }

    fn floor_covers(&self, envelope: Envelope) -> bool {
        self.registration(envelope.topic).is_some_and(|topic| topic.floor.covers(envelope))
    }

    /// The first topic that `mutate` would register a second time, where either registration is
    /// `history_only`. One floor cannot serve both (SUB-20).
    fn history_overlap(&self, mutate: &Mutate) -> Option<Topic> {
        for (topic, _) in mutate.added() {
            if let Some(old) = self.registration(topic)
                && !mutate.removes.contains(topic)
                && (old.history_only || mutate.history_only)
            {
                return Some(topic);
            }
        }
        None
    }
}

/// A session in the middle of one input.
pub(super) struct Step<'a> {
    pub(super) session: &'a mut Session,
    pub(super) binding: Binding,
    pub(super) switches: &'a Switches,
    pub(super) story: &'a mut Story<Event>,
    /// What it has sent so far.
    pub(super) frames: Vec<Frame>,
}

/// The client's requests.
impl Step<'_> {
    fn mutate(&mut self, mutate: Mutate) {
        self.story.tell(Event::Mutates { mutate });

        // This is checked first, because a refused Mutate changes nothing (SUB-26).
        if let Some(topic) = self.session.history_overlap(&mutate) {
            self.story.tell(Event::Overlaps { topic });
            self.end(Ending::InvalidArgument);
            return;
        }

        // Removes go before adds, so a topic that is named in both starts over (SUB-3).
        for topic in mutate.removes.iter() {
            self.remove(topic);
        }
        let mut wave = Wave { id: mutate.id, ..Wave::default() };
        for (topic, cursor) in mutate.added() {
            self.add(&mut wave, topic, cursor, mutate.history_only);
        }
        self.complete_emptied_waves();
        self.start_wave(wave, mutate.history_only);
    }

    /// Ends a registration. Its floor and its held envelopes go with it (SUB-4).
    fn remove(&mut self, topic: Topic) {
        let registration = self.session.topics[topic.index()].take();
        self.session.held.retain(|held| held.topic != topic);
        self.story.tell(match registration {
            None => Event::NotRegistered { topic },
            Some(Registration { owner: None, .. }) => Event::LeavesLive { topic },
            Some(Registration { owner: Some(wave), .. }) => Event::LeavesWave { topic, wave },
        });
    }

    /// Gives a topic to `wave`. If it is registered already, that takes effect only on v3, and only
    /// with a cursor below its floor (SUB-8).
    fn add(&mut self, wave: &mut Wave, topic: Topic, cursor: Cursor, history_only: bool) {
        if let Some(old) = self.session.registration(topic) {
            let rewinds = self.binding == Binding::V3 && cursor.is_behind(old.floor);
            if !rewinds {
                self.story.tell(Event::AddedBefore { topic });
                return;
            }
            // What was held is stored, so the new wave's scan will find it.
            self.session.held.retain(|held| held.topic != topic);
            self.story.tell(Event::Rewound { topic });
        }
        wave.plan[topic.index()] = Some(cursor);
        self.gate(wave.id, topic, cursor, history_only);
    }

    /// A wave that has lost all its topics has nothing to send, but the client still waits for its
    /// CatchupComplete (SUB-18).
    fn complete_emptied_waves(&mut self) {
        for Wave { id: wave, .. } in self.session.waves {
            if !self.session.owned_by(wave).is_empty() {
                continue;
            }
            self.session.waves.retain(|other| other.id != wave);
            self.story.tell(Event::Emptied { wave });
            if self.switches.forgets_emptied_wave() {
                // Mistake: the client waits for ever.
                continue;
            }
            self.complete(wave);
        }
    }

    /// Starts a Mutate's wave. If no add took effect there is none, and the Mutate is acknowledged
    /// at once (SUB-5).
    fn start_wave(&mut self, wave: Wave, history_only: bool) {
        if wave.plan.iter().all(Option::is_none) {
            self.story.tell(Event::NoWave {});
            if self.switches.omits_acknowledgement() {
                // Mistake: only a wave is acknowledged.
                return;
            }
            self.complete(wave.id);
            return;
        }
        self.session.waves.push(wave);
        if history_only {
            self.story.tell(Event::HistoryWaveStarts { wave: wave.id });
        } else {
            self.story.tell(Event::WaveStarts { wave: wave.id });
        }
    }

    fn half_close(&mut self) {
        self.session.half_closed = true;
        if self.session.waves.is_empty() {
            self.story.tell(Event::HalfCloses {});
        } else {
            self.story.tell(Event::HalfClosesMidWave {});
        }
    }
}

/// Live traffic.
impl Step<'_> {
    fn live(&mut self, envelope: Envelope) {
        self.story.tell(Event::Arrives { envelope });
        let registration = self.session.registration(envelope.topic);
        if registration.is_none_or(|registration| registration.history_only) {
            self.drop_leftover(envelope);
        } else if self.is_gated(envelope.topic) {
            self.session.held.push(envelope);
            self.session.held.sort();
            self.story.tell(Event::Held {});
        } else {
            self.send_live(envelope);
        }
    }

    /// The queue can still hold envelopes from before their topic was removed (SUB-4).
    fn drop_leftover(&mut self, envelope: Envelope) {
        if self.switches.sends_leftovers() {
            // Mistake: whatever was queued goes out.
            self.send(LIVE, Envelopes::from_iter([envelope]));
            return;
        }
        self.story.tell(Event::Leftover {});
    }

    /// A topic is gated while a wave owns it. A live envelope would raise its floor past history
    /// that the scan has yet to send (SUB-15). Other topics keep flowing (SUB-17).
    fn is_gated(&self, topic: Topic) -> bool {
        if self.switches.pauses_live_topics() && !self.session.waves.is_empty() {
            // Mistake: any wave holds up every topic.
            return true;
        }
        if self.switches.skips_gate() {
            // Mistake: live envelopes overtake the history.
            return false;
        }
        self.session.owner(topic).is_some()
    }

    /// The feed may lag behind the scan, so even a live envelope can be a repeat (SUB-10).
    fn send_live(&mut self, envelope: Envelope) {
        let envelopes = Envelopes::from_iter([envelope]);
        if self.switches.repeats_live() {
            // Mistake: a live envelope is taken to be new.
            mistakes::send_ignoring_floors(self, LIVE, envelopes);
            return;
        }
        self.send(LIVE, envelopes);
    }
}

/// Frames.
impl Step<'_> {
    /// Sends, in one frame, the envelopes that are above their topic's floor. This one check
    /// removes every overlap between the scan, the fold and the live feed (SUB-10).
    pub(super) fn send(&mut self, tag: u8, envelopes: Envelopes) {
        let mut frame = Envelopes::new();
        for envelope in envelopes {
            if self.session.floor_covers(envelope) {
                self.story.tell(match tag {
                    LIVE => Event::LiveRepeat {},
                    _ => Event::FoldRepeat { envelope },
                });
                continue;
            }
            frame.push(envelope);
            self.mark_sent(tag, envelope);
        }
        if !frame.is_empty() {
            self.frames.push(Frame::Envelopes(tag, frame));
        }
    }

    /// Raises the floor, so that `envelope` is never sent again.
    pub(super) fn mark_sent(&mut self, tag: u8, envelope: Envelope) {
        if let Some(registration) = &mut self.session.topics[envelope.topic.index()] {
            registration.floor.raise(envelope);
        }
        self.story.tell(match tag {
            LIVE => Event::SentLive { envelope },
            _ => Event::SentInWave { envelope, tag },
        });
    }

    /// Acknowledges the Mutate with this id.
    pub(super) fn complete(&mut self, id: u8) {
        self.frames.push(Frame::CatchupComplete(id));
        self.story.tell(Event::Completes { id });
    }
}

/// Endings.
impl Step<'_> {
    /// A client cannot see a gap, because a topic's ids have holes anyway. So a stream that has
    /// lost an envelope ends, and the client resumes from its cursors (SUB-28).
    fn overflow(&mut self) {
        if self.switches.ignores_overflow() {
            // Mistake: the next envelope raises the floor past the lost one.
            return;
        }
        self.end(Ending::Aborted);
    }

    /// A CatchupComplete would claim history that the wave could not read (SUB-27).
    fn read_failed(&mut self, wave: u8) {
        self.story.tell(Event::ReadFails { wave });
        if self.switches.completes_after_failed_read() {
            // Mistake: the failure passes for the end of the scan.
            self.finish(wave);
            return;
        }
        self.end(Ending::Unavailable);
    }

    /// After a half-close, the stream ends as soon as its last wave has (SUB-21).
    fn close_if_drained(&mut self) {
        if self.session.ended.is_some() {
            return;
        }
        if self.switches.pauses_live_topics() {
            // Mistake: live topics have been waiting for the last wave too.
            mistakes::resume_live_topics(self);
        }
        if self.switches.closes_mid_wave() && self.session.half_closed {
            // Mistake: open waves are cut short.
            self.end(Ending::Ok);
            return;
        }
        if self.session.half_closed && self.session.waves.is_empty() {
            self.end(Ending::Ok);
        }
    }

    fn end(&mut self, ending: Ending) {
        // Nothing that an ended stream knew matters any more.
        *self.session = Session { ended: Some(ending), ..Session::default() };
        self.story.tell(Event::Ends { ending });
    }
}
