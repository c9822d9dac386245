//! The reference session behind the adapter interface.

use std::collections::BTreeMap;
use std::time::Duration;

use lockstep_reference::subscribe::{self as core, ReadId, Session, WriteQueue};

use super::Subscribe;
use super::convert::{from_core, to_core};
use super::format::{Add, Answer, Envelope, Event, Limit, Op, Output};
use super::format::{Ending, Position, Read, Scan, Setup};
use crate::harness::json::{self, Id};
use crate::harness::{Judged, Stop, Subject};

#[derive(Clone, Default)]
pub(crate) struct Reference {
    session: Option<Session>,
    writes: WriteQueue<u32>,
    /// A read goes by its index here.
    reads: Vec<ReadId>,
    numbers: BTreeMap<ReadId, Id>,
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
                Limit::TopicBytes => &mut limits.topic_bytes,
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
        let now = Duration::from_millis(*now_ms);
        let session = self.session.as_mut().ok_or_else(|| Stop::failed("no case has started"))?;
        let input = match event {
            Event::Publish { write: number, sequence, .. } => {
                return Ok(write(self.writes.push(*sequence, *number)));
            }
            Event::Written { sequence, .. } => return Ok(write(self.writes.done(*sequence))),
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
            Event::Ceiling { read, ceiling } => core::Input::Ceiling {
                read: read_id(&self.reads, read)?,
                ceiling: to_core(ceiling),
            },
            Event::Page { read, rows, more } => core::Input::Page {
                read: read_id(&self.reads, read)?,
                rows: rows.iter().map(row).collect(),
                more: *more,
            },
            Event::ReadFailed { read } => {
                core::Input::ReadFailed { read: read_id(&self.reads, read)? }
            }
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
        Ok(match output {
            core::Output::Send(frame) => Output::Send(frame.try_into()?),
            core::Output::Watch(watched) => Output::Watch(watched.iter().map(Into::into).collect()),
            core::Output::Unwatch(dropped) => {
                Output::Unwatch(dropped.iter().map(Into::into).collect())
            }
            core::Output::ReadCeiling(read) => self.read(read, None),
            core::Output::Scan { read, scan } => {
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
        *self.numbers.entry(read).or_insert_with(|| {
            self.reads.push(read);
            Id(self.reads.len() as u64 - 1)
        })
    }
}

fn read_id(reads: &[ReadId], number: &Id) -> Judged<ReadId> {
    reads.get(number.0 as usize).copied().ok_or_else(|| Stop::failed("unknown read"))
}

fn write(next: Option<Vec<u32>>) -> Answer {
    Answer { outputs: Vec::from_iter(next.map(Output::Write)) }
}

fn row(row: &Envelope) -> core::Row {
    if row.unusable {
        core::Row::Unusable(row.position().into())
    } else {
        core::Row::Envelope(row.into())
    }
}

fn add((topic, cursor): (&core::Topic, &core::Cursor)) -> Add {
    Add { topic: topic.into(), cursor: from_core(cursor) }
}
