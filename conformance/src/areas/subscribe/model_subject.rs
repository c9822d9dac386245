//! The session of the `seam` model behind the adapter interface.

use lockstep_model::define::{Protocol, Story};
use lockstep_model::models::subscribe::{
    self as model, Input, Seam, Session, Switches, Topic, Wave,
};

use super::Subscribe;
use super::bridge::{add, cursor, ending, envelope, frame, sequence, topic};
use super::format::{Answer, Binding, Cursor, Envelope, Event, Frame, Mutate, Op, Output, Read};
use super::format::{Request, Scan, Setup, Signal};
use crate::harness::bridge::beyond;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Subject};

pub(super) struct ModelSubject {
    model: Seam,
    session: Session,
    keepalive_ms: u32,
    /// The writes that have not committed. A write's number stands for its id.
    writes: Vec<model::Envelope>,
}

impl Subject<Subscribe> for ModelSubject {
    fn start(&mut self, &Setup { binding, keepalive_ms, ref limits }: &Setup) -> Judged<Answer> {
        let v3 = binding == Binding::V3;
        self.model.bounds.binding = if v3 { model::Binding::V3 } else { model::Binding::D14n };
        self.model.bounds.sequences = 1;
        self.session = Session::default();
        self.keepalive_ms = keepalive_ms;
        self.writes.clear();
        if !limits.is_empty() {
            return Err(beyond());
        }
        let outputs = vec![Output::Send(Frame::Started { keepalive_ms })];
        Ok(Answer { outputs })
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let before_first_ping = op.now_ms < self.keepalive_ms.into();
        let outputs = self.try_apply(&op.event).filter(|_| before_first_ping).ok_or_else(beyond)?;
        Ok(Answer { outputs })
    }
}

impl ModelSubject {
    pub(super) fn new(switches: Switches) -> Self {
        let model = Seam::new(model::seam().scenarios.swap_remove(0).bounds, switches);
        Self { model, session: Session::default(), keepalive_ms: 0, writes: Vec::new() }
    }

    fn try_apply(&mut self, event: &Event) -> Option<Vec<Output>> {
        if let Event::Ceiling { read, .. } | Event::Page { read, .. } | Event::ReadFailed { read } =
            event
            && !self.session.waves.iter().any(|wave| read.0 == u64::from(wave.id))
        {
            // The read was cancelled.
            return Some(Vec::new());
        }
        let wave = |read: &Id| u8::try_from(read.0).ok();
        let inputs = match event {
            Event::Request { request: Request::Mutate(mutate) } => {
                vec![Input::Mutate(self.mutate(mutate)?)]
            }
            Event::Signal { signal: Signal::HalfClose } => vec![Input::HalfClose],
            Event::Signal { signal: Signal::Overflow } => vec![Input::Overflow],
            Event::Request { .. } | Event::Signal { .. } => return None,
            Event::Live { envelopes } => {
                self.envelopes(envelopes)?.into_iter().map(Input::Live).collect()
            }
            Event::Ceiling { read, ceiling } => {
                vec![Input::Ceiling(wave(read)?, self.cursor(ceiling)?)]
            }
            Event::Page { read, rows, more } => {
                vec![Input::Page { wave: wave(read)?, rows: self.envelopes(rows)?, more: *more }]
            }
            Event::ReadFailed { read } => vec![Input::ReadFailed(wave(read)?)],
            Event::Publish { write, topic, sequence } => {
                let topic = self.topic(topic)?;
                let sequence = self.sequence(*sequence)?;
                let id = (*write).try_into().ok()?;
                return Some(
                    self.write(|writes| writes.push(model::Envelope { sequence, id, topic })),
                );
            }
            Event::Written { writes: done, .. } => {
                return Some(
                    self.write(|writes| writes.retain(|write| !done.contains(&write.id.into()))),
                );
            }
            Event::Tick => Vec::new(),
        };
        let mut outputs = Vec::new();
        for input in inputs {
            outputs.extend(self.step(input));
        }
        Some(outputs)
    }

    /// Starts the writes that `change` allows to commit.
    fn write(&mut self, change: impl FnOnce(&mut Vec<model::Envelope>)) -> Vec<Output> {
        let before = self.started_writes();
        change(&mut self.writes);
        let new = self.started_writes().into_iter().filter(|id| !before.contains(id));
        new.map(|id| Output::Write(vec![id.into()])).collect()
    }

    fn started_writes(&self) -> Vec<u8> {
        let started =
            self.writes.iter().filter(|&&write| self.model.may_commit(write, &self.writes));
        started.map(|write| write.id).collect()
    }

    /// The model keeps watches and reads in its state, and the protocol speaks of changes to them.
    fn step(&mut self, input: Input) -> Vec<Output> {
        let answered = match input {
            Input::Ceiling(wave, _) | Input::Page { wave, .. } => Some(wave),
            _ => None,
        };
        let model = &self.model;
        let before = self.session;
        let frames = self.session.step(model, input, &mut Story::muted());
        let after = &self.session;

        let has =
            |session: &Session, wave: &Wave| session.waves.iter().any(|other| other.id == wave.id);
        let mut outputs = vec![
            Output::Unwatch(self.watched_only_by(&before, after)),
            Output::Watch(self.watched_only_by(after, &before)),
        ];
        outputs.extend(frames.iter().map(|sent| Output::Send(frame(model, sent))));
        let gone = before.waves.iter().filter(|wave| !has(after, wave));
        outputs.extend(gone.map(|wave| Output::Cancel(Id(wave.id.into()))));
        let due =
            after.waves.iter().filter(|wave| !has(&before, wave) || answered == Some(wave.id));
        outputs.extend(due.map(|wave| Output::Read(self.read(wave))));
        outputs.extend(after.ended.map(|how| Output::End(ending(how))));
        outputs
    }

    fn watched_only_by(&self, session: &Session, other: &Session) -> Vec<Hex> {
        let topics = Topic::all().filter(|&t| session.watches(t) && !other.watches(t));
        topics.map(|t| topic(&self.model, t)).collect()
    }

    fn read(&self, wave: &Wave) -> Read {
        let planned = Topic::all().zip(wave.plan).filter_map(|(topic, from)| Some((topic, from?)));
        let scan = wave.ceiling.map(|ceiling| Scan {
            topics: planned.map(|added| add(&self.model, added)).collect(),
            ceiling: cursor(&self.model, ceiling),
            after: wave.after.map(|row| envelope(&self.model, row).position()),
            limit: model::Envelopes::new().capacity(),
        });
        Read { read: Id(wave.id.into()), wave: Id(wave.id.into()), scan }
    }

    /// The model has only well-formed Mutates, with ids 1 to 4 and no topic added twice.
    fn mutate(&mut self, mutate: &Mutate) -> Option<model::Mutate> {
        let id = u8::try_from(mutate.mutate_id.0).ok().filter(|id| (1..=4).contains(id))?;
        let mut translated =
            model::Mutate { id, history_only: mutate.history_only, ..Default::default() };
        for removed in &mutate.removes {
            translated.removes.insert(self.topic(removed)?);
        }
        for add in &mutate.adds {
            let from = self.cursor(&add.cursor)?;
            let earlier = translated.adds[self.topic(&add.topic)?.index()].replace(from);
            if earlier.is_some() {
                return None;
            }
        }
        self.session.waves.iter().all(|wave| wave.id != id).then_some(translated)
    }

    fn topic(&mut self, bytes: &Hex) -> Option<Topic> {
        // On v3, a topic of kind 1 shows that the case has two kinds.
        if bytes.0.first() == Some(&1) {
            self.model.bounds.sequences = 2;
        }
        Topic::all().find(|&known| topic(&self.model, known) == *bytes)
    }

    fn sequence(&self, number: u32) -> Option<model::Sequence> {
        model::Sequence::all().find(|&known| sequence(&self.model, known) == number)
    }

    fn cursor(&self, cursor: &Cursor) -> Option<model::Cursor> {
        let mut translated = model::Cursor::default();
        for (sequence, id) in cursor {
            translated.0[self.sequence(sequence.0)?.index()] = id.0.try_into().ok()?;
        }
        Some(translated)
    }

    /// Only ids up to 3, so that what two sequences can hold fits the model's lists.
    fn envelopes(&mut self, envelopes: &[Envelope]) -> Option<model::Envelopes> {
        let mut translated = model::Envelopes::new();
        for one in envelopes {
            let sequence = self.sequence(one.sequence).filter(|sequence| sequence.0 < 2)?;
            let id = u8::try_from(one.id.0)
                .ok()
                .filter(|&id| id <= 3 && one.size == 0 && !one.unusable)?;
            let topic = self.topic(&one.topic)?;
            if translated.is_full() {
                return None;
            }
            translated.push(model::Envelope { sequence, id, topic });
        }
        Some(translated)
    }
}
