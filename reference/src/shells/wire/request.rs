//! `SubscribeRequest`, in which the bindings differ only in the form of an add.

use bytes::Bytes;
use prost::{Message, Oneof};

use super::d14n::subscribe_request::v1::mutate::Subscription as D14nAdd;
use super::topic::topic_bytes;
use super::v3::subscribe_request::v1::mutate::Subscription as V3Add;
use super::{WireError, v3};
use crate::cores::subscribe::{Add, Binding, Mutate, Position, Request, Topic};

/// Encodes a request. [`Request::Unknown`] becomes an empty version 1, and
/// [`Request::UnknownVersion`] an empty message.
pub fn encode_request(binding: Binding, request: &Request) -> Bytes {
    match binding {
        Binding::V3 => encode::<V3Add>(request),
        Binding::D14n => encode::<D14nAdd>(request),
    }
}

/// Decodes a request. Whether it is a valid one is for the session to say.
pub fn decode_request(binding: Binding, bytes: Bytes) -> Result<Request, WireError> {
    match binding {
        Binding::V3 => decode::<V3Add>(bytes),
        Binding::D14n => decode::<D14nAdd>(bytes),
    }
}

fn encode<S: Subscription>(request: &Request) -> Bytes {
    let arm = match *request {
        Request::Mutate(ref mutate) => Some(Arm::Mutate(WireMutate {
            adds: mutate.adds.iter().map(S::from_add).collect(),
            removes: mutate.removes.iter().map(topic_bytes).collect(),
            history_only: mutate.history_only,
            mutate_id: mutate.mutate_id,
        })),
        Request::Ping(nonce) => Some(Arm::Ping(v3::Ping { nonce })),
        Request::Pong(nonce) => Some(Arm::Pong(v3::Pong { nonce })),
        Request::Unknown => None,
        Request::UnknownVersion => return Bytes::new(),
    };
    Versioned { v1: Some(V1 { arm }) }.encode_to_vec().into()
}

fn decode<S: Subscription>(bytes: Bytes) -> Result<Request, WireError> {
    let Some(V1 { arm }) = Versioned::<S>::decode(bytes)?.v1 else {
        return Ok(Request::UnknownVersion);
    };
    Ok(match arm {
        Some(Arm::Mutate(mutate)) => Request::Mutate(Mutate {
            adds: mutate.adds.into_iter().map(S::into_add).collect(),
            removes: mutate.removes.into_iter().map(Topic::new).collect(),
            history_only: mutate.history_only,
            mutate_id: mutate.mutate_id,
        }),
        Some(Arm::Ping(ping)) => Request::Ping(ping.nonce),
        Some(Arm::Pong(pong)) => Request::Pong(pong.nonce),
        None => Request::Unknown,
    })
}

#[derive(Message)]
#[prost(skip_debug)]
struct Versioned<S: Subscription> {
    #[prost(message, optional, tag = "1")]
    v1: Option<V1<S>>,
}

#[derive(Message)]
#[prost(skip_debug)]
struct V1<S: Subscription> {
    #[prost(oneof = "Arm::<S>", tags = "1, 2, 3")]
    arm: Option<Arm<S>>,
}

#[derive(Oneof)]
#[prost(skip_debug)]
enum Arm<S: Subscription> {
    #[prost(message, tag = "1")]
    Mutate(WireMutate<S>),
    #[prost(message, tag = "2")]
    Ping(v3::Ping),
    #[prost(message, tag = "3")]
    Pong(v3::Pong),
}

#[derive(Message)]
#[prost(skip_debug)]
struct WireMutate<S: Subscription> {
    #[prost(message, repeated, tag = "1")]
    adds: Vec<S>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    removes: Vec<Bytes>,
    #[prost(bool, tag = "3")]
    history_only: bool,
    #[prost(uint64, tag = "4")]
    mutate_id: u64,
}

/// One binding's form of an add.
trait Subscription: Message + Default {
    fn from_add(add: &Add) -> Self;
    fn into_add(self) -> Add;
}

impl Subscription for V3Add {
    fn from_add(add: &Add) -> Self {
        let id_cursor = add.cursor.id(v3_sequence(add.topic.as_bytes()));
        Self { topic: topic_bytes(&add.topic), id_cursor }
    }

    fn into_add(self) -> Add {
        let position = Position { sequence: v3_sequence(&self.topic), id: self.id_cursor };
        let cursor =
            if position.id > 0 { [position].into_iter().collect() } else { Default::default() };
        Add { topic: Topic::new(self.topic), cursor }
    }
}

impl Subscription for D14nAdd {
    fn from_add(add: &Add) -> Self {
        Self { topic: topic_bytes(&add.topic), last_seen: Some((&add.cursor).into()) }
    }

    fn into_add(self) -> Add {
        Add { topic: Topic::new(self.topic), cursor: self.last_seen.unwrap_or_default().into() }
    }
}

/// A v3 sequence is numbered like the kind of its topics.
fn v3_sequence(topic: &[u8]) -> u32 {
    topic.first().copied().unwrap_or_default().into()
}
