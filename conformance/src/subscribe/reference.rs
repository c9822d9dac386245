//! The reference session behind the adapter interface.

use std::time::Duration;

use lockstep_reference::subscribe::{self as core, ReadId, Session, WriteQueue};

use super::Subscribe;
use super::format::{Add, Answer, Binding, Cursor, Envelope, Event, Frame, Limit, Op, Output};
use super::format::{Ending, Position, Read, Request, Scan, Sequence, Setup, Signal};
use crate::json::{self, Hex, Id};
use crate::kind::Subject;
use crate::report::{Judged, Stop};

#[derive(Clone, Default)]
pub(crate) struct Reference {
    session: Option<Session>,
    writes: WriteQueue<u32>,
    /// A read goes by its index here.
    reads: Vec<ReadId>,
}

impl Subject<Subscribe> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let mut config = core::Config::new(setup.binding.into());
        config.keepalive = Duration::from_millis(setup.keepalive_ms.into());
        for (limit, &most) in &setup.limits {
            let limits = &mut config.limits;
            *match limit {
                Limit::Adds => &mut limits.adds,
                Limit::CursorEntries => &mut limits.cursor_entries,
                Limit::Topics => &mut limits.topics,
                Limit::Waves => &mut limits.waves,
                Limit::GatedBytes => &mut limits.gated_bytes,
                Limit::MutatesPerSecond => &mut limits.mutates_per_second,
                Limit::PingsPerSecond => &mut limits.pings_per_second,
            } = most;
        }
        let (session, outputs) = Session::open(config, Duration::ZERO);
        *self = Self { session: Some(session), ..Self::default() };
        self.answer(outputs)
    }

    fn apply(&mut self, Op { event, now_ms }: &Op) -> Judged<Answer> {
        let read_id = |read: &Id| {
            self.reads.get(read.0 as usize).copied().ok_or_else(|| Stop::failed("unknown read"))
        };
        let write =
            |next: Option<_>| Ok(Answer { outputs: next.map(Output::Write).into_iter().collect() });
        let now = Duration::from_millis(*now_ms);
        let session = self.session.as_mut().ok_or_else(|| Stop::failed("no case has started"))?;
        let input = match event {
            Event::Publish { write: number, sequence, .. } => {
                return write(self.writes.push(*sequence, *number));
            }
            Event::Written { sequence, .. } => return write(self.writes.done(*sequence)),
            // A shell ticks only at the deadline, so the deadline is under test too.
            Event::Tick if session.deadline().is_none_or(|at| at > now) => {
                return Ok(Answer::default());
            }
            Event::Tick => core::Input::Tick,
            Event::Request { request } => core::Input::Request(request.into()),
            Event::Signal { signal } => (*signal).into(),
            Event::Live { envelopes } => {
                core::Input::Live(envelopes.iter().map(Into::into).collect())
            }
            Event::Ceiling { read, ceiling } => {
                core::Input::Ceiling { read: read_id(read)?, ceiling: to_core(ceiling) }
            }
            Event::Page { read, rows, more } => {
                let row = |row: &Envelope| match row.unusable {
                    true => core::Row::Unusable(row.position().into()),
                    false => core::Row::Envelope(row.into()),
                };
                core::Input::Page {
                    read: read_id(read)?,
                    rows: rows.iter().map(row).collect(),
                    more: *more,
                }
            }
            Event::ReadFailed { read } => core::Input::ReadFailed { read: read_id(read)? },
        };
        let outputs = session.step(now, input);
        self.answer(outputs)
    }
}

impl Reference {
    fn answer(&mut self, outputs: Vec<core::Output>) -> Judged<Answer> {
        let outputs: Judged<_> = outputs.into_iter().map(|output| self.output(output)).collect();
        Ok(Answer { outputs: outputs? })
    }

    fn output(&mut self, output: core::Output) -> Judged<Output> {
        let topics = |topics: Vec<core::Topic>| topics.iter().map(Into::into).collect();
        Ok(match output {
            core::Output::Send(frame) => Output::Send(frame.try_into()?),
            core::Output::Watch(watched) => Output::Watch(topics(watched)),
            core::Output::Unwatch(dropped) => Output::Unwatch(topics(dropped)),
            core::Output::ReadCeiling(read) => self.read(read, None),
            core::Output::Scan { read, scan } => {
                let add = |(topic, cursor): (&core::Topic, _)| Add {
                    topic: topic.into(),
                    cursor: from_core(cursor),
                };
                let scan = Scan {
                    topics: scan.topics().map(add).collect(),
                    ceiling: from_core(scan.ceiling()),
                    after: scan
                        .after()
                        .map(|after| Position { sequence: after.sequence, id: Id(after.id) }),
                    limit: scan.limit(),
                };
                self.read(read, Some(scan))
            }
            core::Output::Cancel(read) => Output::Cancel(self.number(read)),
            core::Output::End(Ok(())) => Output::End(Ending::Ok),
            core::Output::End(Err(error)) => Output::End(
                json::parse("status", &error.status().to_string().into()).map_err(Stop::failed)?,
            ),
            other => return Err(Stop::failed(format!("the protocol has no word for {other:?}"))),
        })
    }

    fn read(&mut self, read: ReadId, scan: Option<Scan>) -> Output {
        Output::Read(Read { read: self.number(read), wave: Id(read.mutate_id()), scan })
    }

    fn number(&mut self, read: ReadId) -> Id {
        if !self.reads.contains(&read) {
            self.reads.push(read);
        }
        Id(self.reads.iter().take_while(|&&known| known != read).count() as u64)
    }
}

fn to_core(cursor: &Cursor) -> core::Cursor {
    cursor.iter().map(|(sequence, id)| core::Position { sequence: sequence.0, id: id.0 }).collect()
}

fn from_core(cursor: &core::Cursor) -> Cursor {
    cursor.iter().map(|entry| (Sequence(entry.sequence), Id(entry.id))).collect()
}

impl From<Binding> for core::Binding {
    fn from(binding: Binding) -> Self {
        match binding {
            Binding::V3 => Self::V3,
            Binding::D14n => Self::D14n,
        }
    }
}

impl From<&Hex> for core::Topic {
    fn from(topic: &Hex) -> Self {
        Self::new(topic.0.to_vec())
    }
}

impl From<&core::Topic> for Hex {
    fn from(topic: &core::Topic) -> Self {
        Self(topic.as_bytes().into())
    }
}

impl From<Position> for core::Position {
    fn from(Position { sequence, id }: Position) -> Self {
        Self { sequence, id: id.0 }
    }
}

impl From<&Envelope> for core::Envelope {
    fn from(envelope: &Envelope) -> Self {
        let payload = vec![0; envelope.size.min(super::MAX_SIZE) as usize].into();
        Self { topic: (&envelope.topic).into(), position: envelope.position().into(), payload }
    }
}

impl From<Signal> for core::Input {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::HalfClose => Self::HalfClose,
            Signal::RequestsBroke => Self::RequestsBroke,
            Signal::Shutdown => Self::Shutdown,
            Signal::Overflow => Self::Overflow,
            Signal::Stalled => Self::Stalled,
            Signal::Drained => Self::Drained,
        }
    }
}

impl From<&Request> for core::Request {
    fn from(request: &Request) -> Self {
        let add =
            |add: &Add| core::Add { topic: (&add.topic).into(), cursor: to_core(&add.cursor) };
        match request {
            Request::Mutate(mutate) => Self::Mutate(core::Mutate {
                adds: mutate.adds.iter().map(add).collect(),
                removes: mutate.removes.iter().map(Into::into).collect(),
                history_only: mutate.history_only,
                mutate_id: mutate.mutate_id.0,
            }),
            Request::Ping(nonce) => Self::Ping(nonce.0),
            Request::Pong(nonce) => Self::Pong(nonce.0),
            Request::Unknown => Self::Unknown,
            Request::UnknownVersion => Self::UnknownVersion,
        }
    }
}

impl TryFrom<core::Frame> for Frame {
    type Error = Stop;

    fn try_from(frame: core::Frame) -> Judged<Self> {
        let envelope = |core::Envelope { topic, position, payload }: &core::Envelope| Envelope {
            topic: topic.into(),
            sequence: position.sequence,
            id: Id(position.id),
            size: payload.len() as u32,
            unusable: false,
        };
        Ok(match frame {
            core::Frame::Started { keepalive } => {
                Self::Started { keepalive_ms: keepalive.as_millis() as u32 }
            }
            core::Frame::Envelopes { tag, envelopes } => Self::Envelopes {
                tag: Id(tag),
                envelopes: envelopes.iter().map(envelope).collect(),
            },
            core::Frame::TopicsLive(topics) => {
                Self::TopicsLive(topics.iter().map(Into::into).collect())
            }
            core::Frame::CatchupComplete(id) => Self::CatchupComplete(Id(id)),
            core::Frame::Ping(nonce) => Self::Ping(Id(nonce)),
            core::Frame::Pong(nonce) => Self::Pong(Id(nonce)),
            other => return Err(Stop::failed(format!("the protocol has no word for {other:?}"))),
        })
    }
}
