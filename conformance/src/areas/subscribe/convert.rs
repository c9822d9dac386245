//! Between the JSON of the adapter protocol and the types of the reference.

use std::time::Duration;

use lockstep_reference::subscribe as core;

use super::format::{
    Add, Binding, Cursor, Envelope, Frame, Mutate, Position, Request, Sequence, Signal,
};
use super::validate::MAX_SIZE;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Stop};

pub(super) fn to_core(cursor: &Cursor) -> core::Cursor {
    cursor.iter().map(|(sequence, id)| core::Position { sequence: sequence.0, id: id.0 }).collect()
}

pub(super) fn from_core(cursor: &core::Cursor) -> Cursor {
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

impl From<core::Binding> for Binding {
    fn from(binding: core::Binding) -> Self {
        if binding == core::Binding::V3 { Self::V3 } else { Self::D14n }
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
        let payload = vec![0; envelope.size.min(MAX_SIZE) as usize].into();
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
        match request {
            Request::Mutate(mutate) => Self::Mutate(core::Mutate {
                adds: mutate.adds.iter().map(Into::into).collect(),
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
        Ok(match frame {
            core::Frame::Started { keepalive } => {
                Self::Started { keepalive_ms: keepalive.as_millis() as u32 }
            }
            core::Frame::Envelopes { tag, envelopes } => Self::Envelopes {
                tag: Id(tag),
                envelopes: envelopes.iter().map(Into::into).collect(),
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

impl From<&Add> for core::Add {
    fn from(add: &Add) -> Self {
        Self { topic: (&add.topic).into(), cursor: to_core(&add.cursor) }
    }
}

impl From<&core::Envelope> for Envelope {
    fn from(core::Envelope { topic, position, payload }: &core::Envelope) -> Self {
        let sequence = position.sequence;
        let id = Id(position.id);
        let size = payload.len() as u32;
        Self { topic: topic.into(), sequence, id, size, unusable: false }
    }
}

impl TryFrom<core::Request> for Request {
    type Error = Stop;

    fn try_from(request: core::Request) -> Judged<Self> {
        let add =
            |add: &core::Add| Add { topic: (&add.topic).into(), cursor: from_core(&add.cursor) };
        Ok(match request {
            core::Request::Mutate(mutate) => Self::Mutate(Mutate {
                mutate_id: Id(mutate.mutate_id),
                removes: mutate.removes.iter().map(Into::into).collect(),
                adds: mutate.adds.iter().map(add).collect(),
                history_only: mutate.history_only,
            }),
            core::Request::Ping(nonce) => Self::Ping(Id(nonce)),
            core::Request::Pong(nonce) => Self::Pong(Id(nonce)),
            other => return Err(Stop::failed(format!("a client does not send {other:?}"))),
        })
    }
}

impl From<&Frame> for core::Frame {
    fn from(frame: &Frame) -> Self {
        match frame {
            Frame::Started { keepalive_ms } => {
                Self::Started { keepalive: Duration::from_millis((*keepalive_ms).into()) }
            }
            Frame::Envelopes { tag, envelopes } => Self::Envelopes {
                tag: tag.0,
                envelopes: envelopes.iter().map(Into::into).collect(),
            },
            Frame::TopicsLive(topics) => Self::TopicsLive(topics.iter().map(Into::into).collect()),
            Frame::CatchupComplete(id) => Self::CatchupComplete(id.0),
            Frame::Ping(nonce) => Self::Ping(nonce.0),
            Frame::Pong(nonce) => Self::Pong(nonce.0),
        }
    }
}
