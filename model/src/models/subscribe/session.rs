//! The node's side of one stream: gate, ceiling, scan, fold, open.

use super::terms::PerTopic;
use super::{Binding, Cursor, Ending, Envelope, Envelopes, Event, Frame, Mutate, Seam};
use super::{Sequence, Switches, Topic};
use crate::define::{List, Set, Story};

/// What a node keeps for one stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Session {
    /// The unfinished waves, oldest first. Each waits for one read.
    pub waves: List<Wave, 4>,
    /// How the stream ended, if it has.
    pub ended: Option<Ending>,
    pub(super) topics: PerTopic<Option<Registration>>,
    /// Live envelopes that wait behind a gate, sorted.
    pub(super) held: Envelopes,
    pub(super) half_closed: bool,
    /// The originators at the first ceiling. Only a design that caches them fills this.
    cached: Option<Set<Sequence>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Registration {
    floor: Cursor,
    /// The wave that owns the topic, or none once it is live.
    owner: Option<u8>,
    history_only: bool,
    watched: bool,
}

/// The catch-up that one Mutate started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wave {
    /// The Mutate's id.
    pub id: u8,
    /// The cursor of each topic that it started with.
    pub plan: PerTopic<Option<Cursor>>,
    /// Where its scan stops. It is read first.
    pub ceiling: Option<Cursor>,
    /// The last row scanned.
    pub after: Option<Envelope>,
}

impl Wave {
    /// Whether the rest of the scan includes `row`.
    pub(super) fn selects(&self, row: Envelope) -> bool {
        self.plan[row.topic.index()].is_some_and(|cursor| !cursor.covers(row))
            && self.ceiling.is_some_and(|ceiling| ceiling.covers(row))
            && Some(row) > self.after
    }
}

/// What a session can hear.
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
    /// Whether the live feed carries `topic` for this stream.
    pub fn watches(&self, topic: Topic) -> bool {
        self.topics[topic.index()].is_some_and(|registration| registration.watched)
    }

    /// Handles one input, and returns the frames that it causes.
    pub fn step(&mut self, model: &Seam, input: Input, story: &mut Story<Event>) -> Vec<Frame> {
        let (binding, switches) = (model.bounds.binding, &model.switches);
        let mut step = Step { session: self, binding, switches, story, frames: Vec::new() };
        match input {
            Input::Mutate(mutate) => step.mutate(mutate),
            Input::HalfClose => step.half_close(),
            Input::Live(envelope) => step.live(envelope),
            Input::Overflow if switches.fail_on_overflow => step.end(Ending::Aborted),
            Input::Overflow => {}
            Input::Ceiling(wave, ceiling) => step.ceiling(wave, ceiling),
            Input::Page { wave, rows, more } => step.page(wave, rows, more),
            Input::ReadFailed(wave) => step.read_failed(wave),
        }
        step.settle();
        step.frames
    }

    fn owned_by(&self, wave: u8) -> Set<Topic> {
        let owns =
            |topic: &Topic| self.topics[topic.index()].is_some_and(|r| r.owner == Some(wave));
        Topic::all().filter(owns).collect()
    }

    fn wave(&mut self, id: u8) -> &mut Wave {
        self.waves.iter_mut().find(|wave| wave.id == id).expect("only an open wave is answered")
    }
}

/// A session in the middle of one input.
struct Step<'a> {
    session: &'a mut Session,
    binding: Binding,
    switches: &'a Switches,
    story: &'a mut Story<Event>,
    frames: Vec<Frame>,
}

impl Step<'_> {
    fn mutate(&mut self, mutate: Mutate) {
        let Mutate { id, removes, history_only, .. } = mutate;
        self.story.tell(Event::Mutates { mutate });

        // SUB-20. Checked first, because a refused Mutate changes nothing (SUB-26).
        for (topic, _) in mutate.added().filter(|&(topic, _)| !removes.contains(topic)) {
            if self.session.topics[topic.index()].is_some_and(|r| r.history_only || history_only) {
                self.story.tell(Event::Overlaps { topic });
                return self.end(Ending::InvalidArgument);
            }
        }

        // SUB-3.
        removes.iter().for_each(|topic| self.remove(topic));
        let mut wave = Wave { id, plan: Default::default(), ceiling: None, after: None };
        for (topic, floor) in mutate.added() {
            // SUB-8.
            if let Some(old) = self.session.topics[topic.index()] {
                if self.binding == Binding::D14n || !floor.is_behind(old.floor) {
                    self.story.tell(Event::AddedBefore { topic });
                    continue;
                }
                self.story.tell(Event::Rewound { topic });
                self.session.held.retain(|held| held.topic != topic);
            }
            let watched = !history_only && self.switches.gate_before_ceiling;
            let registration = Registration { floor, owner: Some(id), history_only, watched };
            self.session.topics[topic.index()] = Some(registration);
            wave.plan[topic.index()] = Some(floor);
        }

        // SUB-18.
        for Wave { id: wave, .. } in self.session.waves {
            if self.session.owned_by(wave).is_empty() {
                self.story.tell(Event::Emptied { wave });
                self.session.waves.retain(|other| other.id != wave);
                if self.switches.complete_emptied_wave {
                    self.complete(wave);
                }
            }
        }

        // SUB-5.
        if wave.plan.iter().any(Option::is_some) {
            self.session.waves.push(wave);
            self.story.tell(match history_only {
                true => Event::HistoryWaveStarts { wave: id },
                false => Event::WaveStarts { wave: id },
            });
        } else {
            self.story.tell(Event::NoWave {});
            if self.switches.acknowledge_every_mutate {
                self.complete(id);
            }
        }
    }

    /// SUB-4.
    fn remove(&mut self, topic: Topic) {
        self.session.held.retain(|held| held.topic != topic);
        self.story.tell(match self.session.topics[topic.index()].take() {
            None => Event::NotRegistered { topic },
            Some(Registration { owner: None, .. }) => Event::LeavesLive { topic },
            Some(Registration { owner: Some(wave), .. }) => Event::LeavesWave { topic, wave },
        });
    }

    fn half_close(&mut self) {
        self.session.half_closed = true;
        self.story.tell(match self.session.waves.is_empty() {
            true => Event::HalfCloses {},
            false => Event::HalfClosesMidWave {},
        });
    }

    fn live(&mut self, envelope: Envelope) {
        self.story.tell(Event::Arrives { envelope });
        let registration = self.session.topics[envelope.topic.index()];
        let Some(Registration { owner, .. }) = registration.filter(|r| !r.history_only) else {
            return match self.switches.drop_leftovers {
                true => self.story.tell(Event::Leftover {}),
                false => self.send(0, [envelope], true),
            };
        };
        let gated = owner.is_some() && self.switches.gate;
        let paused = !self.session.waves.is_empty() && !self.switches.live_during_waves;
        if gated || paused {
            self.session.held.push(envelope);
            self.session.held.sort();
            return self.story.tell(Event::Held {});
        }
        self.send(0, [envelope], self.switches.dedupe_live);
    }

    fn ceiling(&mut self, wave: u8, mut ceiling: Cursor) {
        if !self.switches.fresh_originators && self.binding == Binding::D14n {
            let stored = Sequence::all().filter(|&sequence| ceiling.id(sequence) > 0).collect();
            let cached = *self.session.cached.get_or_insert(stored);
            let plan = self.session.wave(wave).plan;
            for sequence in Sequence::all().filter(|&sequence| !cached.contains(sequence)) {
                let named = plan.iter().flatten().any(|cursor| cursor.id(sequence) > 0);
                if !named && std::mem::take(&mut ceiling.0[sequence.index()]) > 0 {
                    self.story.tell(Event::NotCached { sequence });
                }
            }
        }
        self.session.wave(wave).ceiling = Some(ceiling);
        self.story.tell(Event::Pinned { wave, ceiling });
    }

    fn page(&mut self, wave: u8, rows: Envelopes, more: bool) {
        self.story.tell(match more {
            true => Event::Scans { wave },
            false => Event::ScansLast { wave },
        });
        let owned = self.session.owned_by(wave);
        // A design that reads the ceiling first gates its topics only here.
        for registration in self.session.topics.iter_mut().flatten() {
            registration.watched |= registration.owner == Some(wave) && !registration.history_only;
        }
        self.session.wave(wave).after = rows.last().copied();

        let checks_owner = self.switches.scan_checks_owner;
        let (kept, disowned): (Envelopes, Envelopes) =
            rows.into_iter().partition(|row| owned.contains(row.topic) || !checks_owner);
        disowned.into_iter().for_each(|envelope| self.story.tell(Event::Disowned { envelope }));
        self.send(wave, kept, true);
        if !more {
            self.finish(wave);
        }
    }

    /// SUB-27.
    fn read_failed(&mut self, wave: u8) {
        self.story.tell(Event::ReadFails { wave });
        match self.switches.fail_on_read_error {
            true => self.end(Ending::Unavailable),
            false => self.finish(wave),
        }
    }

    /// Folds and opens.
    fn finish(&mut self, wave: u8) {
        let plan = self.session.wave(wave).plan;
        let opens = |topic: &Topic| match self.session.topics[topic.index()].and_then(|r| r.owner) {
            Some(_) if !self.switches.open_checks_owner => plan[topic.index()].is_some(),
            owner => owner == Some(wave),
        };
        let topics: Set<Topic> = Topic::all().filter(opens).collect();

        let mut fold = self.release(topics);
        if !self.switches.sorted_fold {
            fold.sort_by_key(|envelope| envelope.topic);
        }
        if self.switches.fold_in_wave && !fold.is_empty() {
            self.story.tell(Event::Folds {});
            self.send(wave, std::mem::take(&mut fold), self.switches.dedupe_fold);
        }

        // SUB-16 and SUB-19.
        for topic in topics.iter() {
            let slot = &mut self.session.topics[topic.index()];
            *slot = slot.filter(|r| !r.history_only).map(|r| Registration { owner: None, ..r });
        }
        self.session.waves.retain(|other| other.id != wave);
        if !topics.is_empty() {
            self.frames.push(Frame::TopicsLive(topics));
            self.story.tell(Event::Opens { topics });
        }
        self.complete(wave);
        self.send(0, fold, true);
    }

    /// What follows from the number of open waves.
    fn settle(&mut self) {
        let idle = self.session.waves.is_empty();
        if self.session.ended.is_some() {
            return;
        }
        if idle && !self.switches.live_during_waves {
            let paused = self.release(Topic::all().collect());
            self.send(0, paused, true);
        }
        // SUB-21.
        if self.session.half_closed && (idle || !self.switches.drain_on_half_close) {
            self.end(Ending::Ok);
        }
    }

    /// Takes the held envelopes of `topics`.
    fn release(&mut self, topics: Set<Topic>) -> Envelopes {
        let held = self.session.held.into_iter();
        let (released, kept) = held.partition(|envelope| topics.contains(envelope.topic));
        self.session.held = kept;
        released
    }

    /// Sends one frame and raises the floors. The floor removes every overlap (SUB-10).
    fn send(&mut self, tag: u8, envelopes: impl IntoIterator<Item = Envelope>, dedupe: bool) {
        let mut frame = Envelopes::new();
        for envelope in envelopes {
            if let Some(Registration { floor, .. }) =
                &mut self.session.topics[envelope.topic.index()]
            {
                if dedupe && floor.covers(envelope) {
                    self.story.tell(match tag {
                        0 => Event::LiveRepeat {},
                        _ => Event::FoldRepeat { envelope },
                    });
                    continue;
                }
                floor.raise(envelope);
            }
            frame.push(envelope);
            self.story.tell(match tag {
                0 => Event::SentLive { envelope },
                _ => Event::SentInWave { envelope, tag },
            });
        }
        if !frame.is_empty() {
            self.frames.push(Frame::Envelopes(tag, frame));
        }
    }

    fn complete(&mut self, id: u8) {
        self.frames.push(Frame::CatchupComplete(id));
        self.story.tell(Event::Completes { id });
    }

    fn end(&mut self, ending: Ending) {
        // Nothing that an ended stream knew matters any more.
        *self.session = Session { ended: Some(ending), ..Session::default() };
        self.story.tell(Event::Ends { ending });
    }
}
