//! `SubscribeResponse`, in which the bindings differ only in the form of a delivery.
//!
//! Protobuf encodes a nested message just as it encodes `bytes`. The definitions here declare
//! envelopes as `bytes`, so that a payload passes through as it was stored.

use std::time::Duration;

use bytes::Bytes;
use prost::{Message, Oneof};

use super::topic::{GROUP, topic_bytes};
use super::v3::subscribe_response::v1::{CatchupComplete, Started, TopicsLive};
use super::{WireError, payload, v3};
use crate::cores::subscribe::{Binding, Envelope, Frame, Topic};

/// Encodes a frame. K is rounded up to whole milliseconds.
pub fn encode_frame(binding: Binding, frame: &Frame) -> Bytes {
    match binding {
        Binding::V3 => encode::<V3Delivery>(frame),
        Binding::D14n => encode::<D14nDelivery>(frame),
    }
}

/// Decodes a frame, or gives `None` for an unknown version or arm.
///
/// An envelope whose topic or position cannot be read is skipped by itself, and a delivery that is
/// left with none gives `None`. On v3, group messages precede welcomes.
pub fn decode_frame(binding: Binding, bytes: Bytes) -> Result<Option<Frame>, WireError> {
    Ok(decode_frame_counting(binding, bytes)?.0)
}

/// Like [`decode_frame`], with the number of envelopes that it skipped.
pub(crate) fn decode_frame_counting(
    binding: Binding,
    bytes: Bytes,
) -> Result<(Option<Frame>, usize), WireError> {
    match binding {
        Binding::V3 => decode::<V3Delivery>(bytes),
        Binding::D14n => decode::<D14nDelivery>(bytes),
    }
}

fn encode<D: Delivery>(frame: &Frame) -> Bytes {
    let arm = match *frame {
        Frame::Envelopes { tag, ref envelopes } => Arm::Delivery(D::pack(tag, envelopes)),
        Frame::Started { keepalive } => {
            let milliseconds = keepalive.as_nanos().div_ceil(1_000_000);
            let keepalive_interval_ms = milliseconds.try_into().unwrap_or(u32::MAX);
            Arm::Started(Started { keepalive_interval_ms, capabilities: Vec::new() })
        }
        Frame::Ping(nonce) => Arm::Ping(v3::Ping { nonce }),
        Frame::Pong(nonce) => Arm::Pong(v3::Pong { nonce }),
        Frame::TopicsLive(ref topics) => {
            Arm::TopicsLive(TopicsLive { topics: topics.iter().map(topic_bytes).collect() })
        }
        Frame::CatchupComplete(mutate_id) => Arm::CatchupComplete(CatchupComplete { mutate_id }),
    };
    Versioned { v1: Some(V1 { arm: Some(arm) }) }.encode_to_vec().into()
}

fn decode<D: Delivery>(bytes: Bytes) -> Result<(Option<Frame>, usize), WireError> {
    let Some(V1 { arm: Some(arm) }) = Versioned::<D>::decode(bytes)?.v1 else {
        return Ok((None, 0));
    };
    let mut skipped = 0;
    let frame = match arm {
        Arm::Delivery(delivery) => {
            let sent = delivery.count();
            let (tag, envelopes) = delivery.unpack();
            skipped = sent - envelopes.len();
            if envelopes.is_empty() {
                return Ok((None, skipped));
            }
            Frame::Envelopes { tag, envelopes }
        }
        Arm::Started(started) => Frame::Started {
            keepalive: Duration::from_millis(started.keepalive_interval_ms.into()),
        },
        Arm::Ping(ping) => Frame::Ping(ping.nonce),
        Arm::Pong(pong) => Frame::Pong(pong.nonce),
        Arm::TopicsLive(live) => {
            Frame::TopicsLive(live.topics.into_iter().map(Topic::new).collect())
        }
        Arm::CatchupComplete(complete) => Frame::CatchupComplete(complete.mutate_id),
    };
    Ok((Some(frame), skipped))
}

#[derive(Message)]
#[prost(skip_debug)]
struct Versioned<D: Delivery> {
    #[prost(message, optional, tag = "1")]
    v1: Option<V1<D>>,
}

#[derive(Message)]
#[prost(skip_debug)]
struct V1<D: Delivery> {
    #[prost(oneof = "Arm::<D>", tags = "1, 2, 3, 4, 5, 6")]
    arm: Option<Arm<D>>,
}

#[derive(Oneof)]
#[prost(skip_debug)]
enum Arm<D: Delivery> {
    #[prost(message, tag = "1")]
    Delivery(D),
    #[prost(message, tag = "2")]
    Started(Started),
    #[prost(message, tag = "3")]
    Ping(v3::Ping),
    #[prost(message, tag = "4")]
    Pong(v3::Pong),
    #[prost(message, tag = "5")]
    TopicsLive(TopicsLive),
    #[prost(message, tag = "6")]
    CatchupComplete(CatchupComplete),
}

/// One binding's form of a tag and its envelopes.
trait Delivery: Message + Default {
    fn pack(tag: u64, envelopes: &[Envelope]) -> Self;
    fn count(&self) -> usize;
    fn unpack(self) -> (u64, Vec<Envelope>);
}

#[derive(Message)]
struct V3Delivery {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    group_messages: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    welcome_messages: Vec<Bytes>,
    #[prost(uint64, tag = "3")]
    mutate_id: u64,
}

impl Delivery for V3Delivery {
    fn pack(tag: u64, envelopes: &[Envelope]) -> Self {
        let mut delivery = Self { mutate_id: tag, ..Self::default() };
        for Envelope { topic, payload, .. } in envelopes {
            match topic.as_bytes() {
                [GROUP, ..] => delivery.group_messages.push(payload.clone()),
                _ => delivery.welcome_messages.push(payload.clone()),
            }
        }
        delivery
    }

    fn count(&self) -> usize {
        self.group_messages.len() + self.welcome_messages.len()
    }

    fn unpack(self) -> (u64, Vec<Envelope>) {
        let messages = self.group_messages.into_iter().filter_map(payload::group_message);
        let welcomes = self.welcome_messages.into_iter().filter_map(payload::welcome);
        (self.mutate_id, messages.chain(welcomes).collect())
    }
}

#[derive(Message)]
struct D14nDelivery {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    envelopes: Vec<Bytes>,
    #[prost(uint64, tag = "2")]
    mutate_id: u64,
}

impl Delivery for D14nDelivery {
    fn pack(tag: u64, envelopes: &[Envelope]) -> Self {
        let payloads = envelopes.iter().map(|envelope| envelope.payload.clone());
        Self { envelopes: payloads.collect(), mutate_id: tag }
    }

    fn count(&self) -> usize {
        self.envelopes.len()
    }

    fn unpack(self) -> (u64, Vec<Envelope>) {
        (self.mutate_id, self.envelopes.into_iter().filter_map(payload::originated).collect())
    }
}
