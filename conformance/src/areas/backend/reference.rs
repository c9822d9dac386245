//! The reference session behind the adapter interface.

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::backend::{self as core, Config, Session, Status};
use lockstep_reference::subscribe::{Envelope, Position, Topic};

use super::Backend;
use super::format::{Answer, Ending, Event, Frame, Mark, Op, Output, Range, Request, Setup};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Stop, Subject};

/// A session has at most one read of each kind open, so these two names are enough.
const HEADS: Id = Id(1);
const FETCH: Id = Id(2);

#[derive(Clone, Default)]
pub(crate) struct Reference {
    session: Option<Session>,
    /// The topics of the open fetch.
    fetching: Vec<Topic>,
}

impl Subject<Backend> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let (session, outputs) = match &setup.static_topics {
            Some(topics) => Session::open_static(
                config(setup),
                topics.iter().map(Into::into).collect(),
                Duration::ZERO,
            ),
            None => Session::open(config(setup), Duration::ZERO),
        };
        self.session = Some(session);
        self.answer(outputs)
    }

    fn apply(&mut self, Op { event, now_ms }: &Op) -> Judged<Answer> {
        let input = match event {
            Event::Request { request } => core::Input::Request(request.into()),
            Event::HalfClose => core::Input::HalfClose,
            Event::Heads { heads, .. } => {
                let heads = heads.iter().map(|head| core::Head {
                    stored: head.stored.0,
                    dispatched: head.dispatched.0,
                });
                core::Input::Heads(heads.collect())
            }
            Event::Page { ids, .. } => {
                let ranges = self.fetching.iter().zip(ids);
                let runs = ranges.map(|(topic, ids)| {
                    ids.iter().map(|&id| envelope(topic.clone(), id)).collect()
                });
                core::Input::Page(runs.collect())
            }
            Event::ReadFailed { .. } => core::Input::ReadFailed,
            Event::Live { envelopes } => core::Input::Live(
                envelopes.iter().map(|it| envelope(topic(&it.topic), it.id)).collect(),
            ),
            Event::Overflow => core::Input::Overflow,
            Event::Interrupted => core::Input::Interrupted,
            Event::Tick => core::Input::Tick,
        };
        let session = self.session.as_mut().ok_or_else(|| Stop::failed("no case has started"))?;
        let outputs = session.step(Duration::from_millis(*now_ms), input);
        self.answer(outputs)
    }
}

impl Reference {
    fn answer(&mut self, decided: Vec<core::Output>) -> Judged<Answer> {
        let mut outputs = Vec::new();
        for output in decided {
            outputs.push(match output {
                core::Output::Send(frame) => Output::Send((&frame).into()),
                core::Output::Watch(topics) => Output::Watch(topics.iter().map(hex).collect()),
                core::Output::Unwatch(topics) => Output::Unwatch(topics.iter().map(hex).collect()),
                core::Output::ReadHeads(topics) => {
                    Output::ReadHeads { read: HEADS, topics: topics.iter().map(hex).collect() }
                }
                core::Output::Fetch(fetch) => {
                    self.fetching = fetch.ranges.iter().map(|range| range.topic.clone()).collect();
                    let ranges = fetch.ranges.iter().map(|range| Range {
                        topic: hex(&range.topic),
                        after: Id(range.after),
                        through: Some(Id(range.through)),
                    });
                    Output::Fetch { read: FETCH, ranges: ranges.collect() }
                }
                core::Output::End(result) => {
                    Output::End(match result.map_err(|error| error.status()) {
                        Ok(()) => Ending::Ok,
                        Err(Status::InvalidArgument) => Ending::InvalidArgument,
                        Err(Status::ResourceExhausted) => Ending::ResourceExhausted,
                        Err(Status::DeadlineExceeded) => Ending::DeadlineExceeded,
                        Err(Status::Unavailable) => Ending::Unavailable,
                    })
                }
                other => {
                    return Err(Stop::failed(format!("the protocol has no word for {other:?}")));
                }
            });
        }
        Ok(Answer { outputs })
    }
}

fn config(Setup { keepalive_ms, pong_wait_ms, limits, .. }: &Setup) -> Config {
    let mut config = Config::default();
    config.keepalive = Duration::from_millis((*keepalive_ms).into());
    config.pong_wait = Duration::from_millis((*pong_wait_ms).into());
    config.limits.update_adds = limits.max_update_adds as usize;
    config.limits.update_removes = limits.max_update_removes as usize;
    config.limits.stream_topics = limits.max_stream_topics as usize;
    config.limits.static_topics = limits.max_static_topics as usize;
    config.limits.updates_per_second = limits.max_update_frames_per_second;
    config.limits.update_burst = limits.max_update_burst;
    config.limits.pings_per_second = limits.max_ping_frames_per_second;
    config.limits.ping_burst = limits.max_ping_burst;
    config
}

fn topic(bytes: &Hex) -> Topic {
    Topic::new(bytes.to_vec())
}

fn hex(topic: &Topic) -> Hex {
    topic.as_bytes().into()
}

fn envelope(topic: Topic, id: Id) -> Envelope {
    Envelope { topic, position: Position { sequence: 0, id: id.0 }, payload: Bytes::new() }
}

impl From<&Mark> for core::Mark {
    fn from(mark: &Mark) -> Self {
        Self { topic: topic(&mark.topic), id: mark.id.0 }
    }
}

impl From<&core::Mark> for Mark {
    fn from(mark: &core::Mark) -> Self {
        Self { topic: hex(&mark.topic), id: Id(mark.id) }
    }
}

impl From<&Request> for core::Request {
    fn from(request: &Request) -> Self {
        match request {
            Request::Update(update) => Self::Update(core::Update {
                id: update.id.0,
                adds: update.adds.iter().map(Into::into).collect(),
                removes: update.removes.iter().map(topic).collect(),
            }),
            Request::Ping(nonce) => Self::Ping(nonce.0),
            Request::Pong(nonce) => Self::Pong(nonce.0),
            Request::Unset => Self::Unset,
        }
    }
}

#[cfg(feature = "live")]
impl From<&core::Request> for Request {
    fn from(request: &core::Request) -> Self {
        match request {
            core::Request::Update(update) => Self::Update(super::format::Update {
                id: Id(update.id),
                adds: update.adds.iter().map(Into::into).collect(),
                removes: update.removes.iter().map(hex).collect(),
            }),
            core::Request::Ping(nonce) => Self::Ping(Id(*nonce)),
            core::Request::Pong(nonce) => Self::Pong(Id(*nonce)),
            core::Request::Unset => Self::Unset,
        }
    }
}

impl From<&core::Frame> for Frame {
    fn from(frame: &core::Frame) -> Self {
        match frame {
            core::Frame::Started { keepalive, targets } => Self::Started {
                keepalive_ms: keepalive.as_millis() as u32,
                targets: targets.iter().map(Into::into).collect(),
            },
            core::Frame::Applied { id, targets } => {
                Self::Applied { id: Id(*id), targets: targets.iter().map(Into::into).collect() }
            }
            core::Frame::Messages(envelopes) => Self::Messages(
                envelopes
                    .iter()
                    .map(|it| Mark { topic: hex(&it.topic), id: Id(it.position.id) })
                    .collect(),
            ),
            core::Frame::Ping(nonce) => Self::Ping(Id(*nonce)),
            core::Frame::Pong(nonce) => Self::Pong(Id(*nonce)),
            core::Frame::Keepalive => Self::Keepalive,
        }
    }
}
