//! The client and the node's timers of the `connection` model behind the adapter interface.

use std::collections::VecDeque;

use lockstep_model::define::Story;
use lockstep_model::define::Topic;
use lockstep_model::models::connection::{self as model, Cause, Client, Connection, Timers};

use super::LASTING_REFUSALS;
use super::bridge::{KEEPALIVE_MS, output, topic};
use super::format::{Answer, Command, Event, Op, Output, Setup};
use crate::areas::connection;
use crate::areas::subscribe;
use crate::areas::subscribe::format::{self as node, Add, Ending, Frame, Request, Sequence};
use crate::harness::bridge::beyond;
use crate::harness::json::Id;
use crate::harness::{Judged, Subject};

const KEEPALIVE: u64 = KEEPALIVE_MS as u64;

/// The model leaves nonces, most statuses and the length of the backoff out, so this supplies them.
pub(super) struct ClientSubject {
    model: Connection,
    client: Client,
    /// What it has been given and has not read.
    unread: VecDeque<model::Frame>,
    nonces: VecDeque<Id>,
    /// When the current keepalive, or the current wait, began.
    since: u64,
    dialled: u64,
    backoff: u64,
}

impl ClientSubject {
    pub(super) fn new(model: Connection) -> Self {
        let client = Client::new(&model, [].into_iter());
        Self {
            model,
            client,
            unread: [].into(),
            nonces: [].into(),
            since: 0,
            dialled: 0,
            backoff: 50,
        }
    }

    fn try_apply(&mut self, Op { event, now_ms: now }: &Op) -> Option<Vec<Output>> {
        let model = &self.model;
        let story = &mut Story::muted();
        let mut told = Vec::new();
        match event {
            Event::Caller { command: Command::Add(adds) } => {
                let [add] = adds.as_slice() else { return None };
                let (topic, cursor) = in_model(add)?;
                if cursor == 0 && !self.client.follows(topic) {
                    self.client.add(model, topic, story);
                } else if self.client.is_live_below(topic, cursor) {
                    self.client.add_again(topic, cursor, story);
                } else {
                    return None;
                }
            }
            Event::Caller { .. } => return None,
            Event::Pull => told = self.client.pull(model, story),
            Event::Frame { frame } => {
                self.since = *now;
                let frames = self.frames(frame.as_ref()?)?;
                self.unread.extend(frames);
            }
            Event::Ended { status } if LASTING_REFUSALS.contains(status) => return None,
            Event::Ended { .. } => told = self.client.call_ended(model, Cause::Broken, story),
            Event::Tick if !self.client.is_calling() => {
                if *now < self.since + self.backoff || !self.client.would_dial(model) {
                    return Some(Vec::new());
                }
                self.client.dial(model, story);
                self.since = *now;
                self.dialled = *now;
                return Some(vec![Output::Dial]);
            }
            Event::Tick if *now >= self.since + 2 * KEEPALIVE => return None,
            Event::Tick if *now >= self.since + KEEPALIVE => {
                self.since += KEEPALIVE;
                told = self.client.tick(model, story);
            }
            Event::Tick => {}
        }
        while self.client.reads()
            && let Some(frame) = self.unread.pop_front()
        {
            told.extend(self.client.read(&self.model, frame, story));
        }
        Some(told.into_iter().map(|told| self.complete(output(told), event, *now)).collect())
    }

    fn frames(&mut self, frame: &Frame) -> Option<Vec<model::Frame>> {
        let small = |id: &Id| u8::try_from(id.0).ok();
        Some(match frame {
            Frame::Started { keepalive_ms: KEEPALIVE_MS } | Frame::TopicsLive(_) => Vec::new(),
            Frame::Envelopes { tag, envelopes } => {
                let mut messages = Vec::new();
                for envelope in envelopes {
                    let topic = Topic::all()
                        .find(|&known| topic(known) == envelope.topic && envelope.sequence == 0)?;
                    let id = small(&envelope.id)?;
                    messages.push(model::Frame::Message { tag: small(tag)?, topic, id });
                }
                messages
            }
            Frame::CatchupComplete(id) => vec![model::Frame::CatchupComplete(small(id)?)],
            Frame::Ping(nonce) if self.nonces.len() < 2 => {
                self.nonces.push_back(*nonce);
                vec![model::Frame::Ping]
            }
            Frame::Started { .. } | Frame::Ping(_) | Frame::Pong(_) => return None,
        })
    }

    fn complete(&mut self, output: Output, event: &Event, now: u64) -> Output {
        match output {
            Output::Send(Request::Pong(_)) => {
                Output::Send(Request::Pong(self.nonces.pop_front().unwrap_or_default()))
            }
            Output::Disconnected(reason) => {
                self.backoff =
                    if now - self.dialled >= 10_000 { 100 } else { 30_000.min(2 * self.backoff) };
                self.since = now;
                self.unread.clear();
                self.nonces.clear();
                Output::Disconnected(match event {
                    Event::Ended { status } => status.to_string(),
                    _ => reason,
                })
            }
            other => other,
        }
    }
}

/// The model's topic and cursor for an add.
fn in_model(add: &Add) -> Option<(Topic, u8)> {
    let topic = Topic::all().take(2).find(|&known| topic(known) == add.topic)?;
    match Vec::from_iter(&add.cursor).as_slice() {
        [] => Some((topic, 0)),
        [(Sequence(0), id)] => Some((topic, id.0.try_into().ok()?)),
        _ => None,
    }
}

/// The model's topic for an add from the start.
fn fresh(add: &Add) -> Option<Topic> {
    let (topic, cursor) = in_model(add)?;
    (cursor == 0).then_some(topic)
}

impl Subject<connection::Connection> for ClientSubject {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        let topics: Vec<_> = setup
            .topics
            .iter()
            .map(fresh)
            .collect::<Option<_>>()
            .filter(|t: &Vec<_>| !t.is_empty())
            .ok_or_else(beyond)?;
        *self = Self::new(self.model.clone());
        self.client = Client::new(&self.model, topics.into_iter());
        Ok(Answer { outputs: vec![Output::Dial] })
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        Ok(Answer { outputs: self.try_apply(op).ok_or_else(beyond)? })
    }
}

/// A node that does nothing but keep time.
pub(super) struct TimersSubject {
    model: Connection,
    timers: Timers,
    /// When the current keepalive began. It serves as the nonce too.
    since: u64,
}

impl TimersSubject {
    pub(super) fn new(model: Connection) -> Self {
        Self { model, timers: Timers::Idle, since: 0 }
    }
}

impl Subject<subscribe::Subscribe> for TimersSubject {
    fn start(&mut self, setup: &node::Setup) -> Judged<node::Answer> {
        self.timers = Timers::Idle;
        self.since = 0;
        if setup.keepalive_ms != KEEPALIVE_MS {
            return Err(beyond());
        }
        let outputs = vec![node::Output::Send(Frame::Started { keepalive_ms: KEEPALIVE_MS })];
        Ok(node::Answer { outputs })
    }

    fn apply(&mut self, op: &node::Op) -> Judged<node::Answer> {
        let mut outputs = Vec::new();
        match &op.event {
            node::Event::Request { request: request @ (Request::Pong(_) | Request::Unknown) } => {
                self.timers.hear(&self.model, *request == Request::Pong(Id(self.since)));
            }
            node::Event::Tick if op.now_ms < self.since + KEEPALIVE => {}
            node::Event::Tick => {
                self.since = op.now_ms;
                self.timers.tick(&self.model);
                match self.timers {
                    Timers::Idle => {}
                    Timers::Pinged => outputs.push(node::Output::Send(Frame::Ping(Id(self.since)))),
                    Timers::Reaped => outputs.push(node::Output::End(Ending::DeadlineExceeded)),
                }
            }
            _ => return Err(beyond()),
        }
        Ok(node::Answer { outputs })
    }
}
