//! Everything that happened in one case, in order, and its judgement.
//!
//! A publish on v3 returns no id, so where a message is stored is known only once some stream has
//! delivered it. That is why the monitors run afterwards.

use std::time::Instant;

use bytes::Bytes;
use lockstep_reference::subscribe::{self as core, Binding, Position, Topic};
use tonic::{Code, Status};

use super::target::describe;
use crate::areas::subscribe::format::{Ending, Envelope, Frame, Mutate, Request};
use crate::areas::subscribe::{Observer, Store, wire};
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Stop, require};

/// Names a published message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MessageId(usize);

pub(super) struct Message {
    pub(super) topic: Topic,
    pub(super) body: Bytes,
    /// Whether it went to the node under test, which has then stored it once it says so.
    pub(super) direct: bool,
    /// The lengths of the journal when its publish began, and when it was acknowledged.
    began: usize,
    pub(super) acknowledged: Option<usize>,
    /// As it was first delivered.
    pub(super) stored: Option<Envelope>,
}

/// What happens on a stream.
pub(super) enum Event {
    Request(Request),
    HalfClose,
    Frame(Frame),
    UnknownFrame,
    Ended(Status),
    /// The case has given the node a cause for this ending.
    Allow(Ending),
    /// A frame that is wrong whatever came before it.
    Broken(Stop),
}

enum Entry {
    /// The message is certain to be stored from here on.
    Stored(MessageId),
    Stream {
        stream: usize,
        at_ms: u64,
        event: Event,
    },
}

pub(super) struct Journal {
    binding: Binding,
    began: Instant,
    messages: Vec<Message>,
    entries: Vec<Entry>,
    /// Every envelope that was delivered.
    store: Store,
    pub(super) streams: usize,
}

impl Journal {
    pub(super) fn new(binding: Binding) -> Self {
        Self {
            binding,
            began: Instant::now(),
            messages: Vec::new(),
            entries: Vec::new(),
            store: Store::default(),
            streams: 0,
        }
    }

    /// Makes up a message of at least `size` bytes, which is about to be published.
    pub(super) fn compose(&mut self, topic: Topic, size: usize, direct: bool) -> MessageId {
        let mut body = format!("lockstep {} ", self.messages.len()).into_bytes();
        body.resize(size.max(body.len()), b'.');
        self.messages.push(Message {
            topic,
            body: body.into(),
            direct,
            began: self.entries.len(),
            acknowledged: None,
            stored: None,
        });
        MessageId(self.messages.len() - 1)
    }

    pub(super) fn acknowledge(&mut self, message_id: MessageId) {
        self.messages[message_id.0].acknowledged = Some(self.entries.len());
        if self.messages[message_id.0].direct {
            self.entries.push(Entry::Stored(message_id));
        }
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = (MessageId, &Message)> {
        self.messages.iter().enumerate().map(|(index, message)| (MessageId(index), message))
    }

    pub(super) fn message(&self, message_id: MessageId) -> &Message {
        &self.messages[message_id.0]
    }

    pub(super) fn position(&self, message_id: MessageId) -> Option<Position> {
        self.message(message_id).stored.as_ref().map(|envelope| envelope.position().into())
    }

    pub(super) fn note(&mut self, stream: usize, event: Event) {
        let at_ms = self.began.elapsed().as_millis() as u64;
        self.entries.push(Entry::Stream { stream, at_ms, event });
    }

    /// Says which message a delivered envelope is, and learns where that is stored.
    pub(super) fn identify(&mut self, delivered: &core::Envelope) -> Judged<MessageId> {
        let envelope = Envelope::from(delivered);
        let body = lockstep_reference::wire::body(self.binding, delivered).unwrap_or_default();
        let number = |word| str::from_utf8(word).ok()?.parse::<usize>().ok();
        let index = body.split(|&byte| byte == b' ').nth(1).and_then(number).filter(|&index| {
            self.messages.get(index).is_some_and(|m| m.body == body && m.topic == delivered.topic)
        });
        let altered = || Stop::breach("SUB-10", format!("{envelope} is not as it was published"));
        let message_id = MessageId(index.ok_or_else(altered)?);

        let first = self.messages[message_id.0].stored.as_ref();
        let now = envelope.position();
        if let Some(first) = first.map(Envelope::position) {
            require!(first == now, "SUB-10", [first, now], "{envelope} had another id before");
            return Ok(message_id);
        }
        require!(self.store.get(now).is_none(), "SUB-10", "{envelope} has the id of another");
        self.store.insert(envelope.clone());
        self.messages[message_id.0].stored = Some(envelope);
        self.entries.push(Entry::Stored(message_id));
        Ok(message_id)
    }

    /// Whether a publish to one of a wave's topics began after its Mutate, and still met the wave:
    /// it came back under the wave's tag, or was acknowledged before the CatchupComplete.
    pub(super) fn has_race(&self) -> bool {
        self.events().any(|(sent, stream, event)| match event {
            Event::Request(Request::Mutate(mutate)) => self.raced(mutate, sent, stream),
            _ => false,
        })
    }

    /// The same, for the Mutate that entry number `sent` shows on `stream`.
    fn raced(&self, mutate: &Mutate, sent: usize, stream: usize) -> bool {
        let later = self.messages.iter().filter(|m| m.began > sent);
        let later: Vec<_> = later
            .filter(|m| mutate.adds.iter().any(|add| *add.topic == *m.topic.as_bytes()))
            .collect();
        for (index, _, event) in
            self.events().filter(|&(index, on, _)| index > sent && on == stream)
        {
            match event {
                Event::Frame(Frame::Envelopes { tag, envelopes }) if *tag == mutate.mutate_id => {
                    let mut stored = later.iter().flat_map(|m| &m.stored);
                    if stored.any(|envelope| envelopes.contains(envelope)) {
                        return true;
                    }
                }
                Event::Frame(Frame::CatchupComplete(id)) if *id == mutate.mutate_id => {
                    return later.iter().any(|m| m.acknowledged.is_some_and(|at| at <= index));
                }
                _ => {}
            }
        }
        false
    }

    /// What happened on the streams, each with its entry's number and its stream's.
    fn events(&self) -> impl Iterator<Item = (usize, usize, &Event)> {
        self.entries.iter().enumerate().filter_map(|(index, entry)| match entry {
            Entry::Stream { stream, event, .. } => Some((index, *stream, event)),
            Entry::Stored(_) => None,
        })
    }

    pub(super) fn judge(&self, level: Level, timed: bool) -> Judged {
        let observer = |_| (Observer::new(self.binding.into(), level, timed), 0);
        let mut observers: Vec<_> = (0..self.streams).map(observer).collect();
        let mut certain = Store::default();
        for entry in &self.entries {
            let (stream, now, event) = match entry {
                Entry::Stream { stream, at_ms, event } => (*stream, *at_ms, event),
                Entry::Stored(message_id) => {
                    if let Some(envelope) = &self.message(*message_id).stored {
                        certain.insert(envelope.clone());
                    }
                    continue;
                }
            };
            let (observer, frames) = &mut observers[stream];
            let place = |what: String| format!("stream {}, at {now} ms, {what}", stream + 1);
            match event {
                Event::Request(request) => observer.request(request.clone(), now, &certain),
                Event::HalfClose => observer.half_close(now),
                Event::Allow(ending) => observer.allow(*ending),
                Event::UnknownFrame => observer.unknown_frame(now),
                Event::Frame(frame) => {
                    *frames += 1;
                    if let Err(stop) = observer.frame(frame, now, &self.store) {
                        let what = format!("frame {frames}: {}", wire::summary(frame));
                        return Err(stop.during(place(what)));
                    }
                }
                Event::Broken(stop) => {
                    return Err(stop.clone().during(place(format!("frame {}", *frames + 1))));
                }
                Event::Ended(status) => {
                    if let Err(stop) = judge_ending(observer, status, now) {
                        return Err(stop.during(place(format!("the status {}", describe(status)))));
                    }
                }
            }
        }
        self.check_publish_order()
    }

    /// A message that was acknowledged before another was published has the lower id.
    fn check_publish_order(&self) -> Judged {
        let mut stored: Vec<_> =
            self.messages.iter().filter_map(|m| Some((m.stored.as_ref()?, m))).collect();
        stored.sort_by_key(|(envelope, _)| envelope.position());
        for same in stored.chunk_by(|(a, _), (b, _)| a.sequence == b.sequence) {
            let mut latest = (0, Id(0));
            for (envelope, message) in same {
                let in_order = message.acknowledged.is_none_or(|at| at >= latest.0);
                let id = latest.1;
                require!(in_order, "SUB-11", "{envelope} was stored before id {id} was published");
                latest = latest.max((message.began, envelope.id));
            }
        }
        Ok(())
    }
}

fn judge_ending(observer: &mut Observer, status: &Status, now: u64) -> Judged {
    let judged = wire::ending(status.code()).and_then(|ending| observer.end(ending, now));
    judged.map_err(|stop| match (stop.failure.broken, status.code()) {
        // XIP-83 fixes no limits, and no size for a queue.
        (Some("SUB-26"), Code::ResourceExhausted | Code::Aborted) => {
            Stop::inconclusive(format!("a limit was met: {}", describe(status)))
        }
        _ => stop,
    })
}
