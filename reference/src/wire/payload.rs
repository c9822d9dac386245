//! Reads what a payload says of itself. A delivery has no other word on topic or position.

use bytes::Bytes;
use prost::Message;

use super::envelopes::client_envelope::Payload;
use super::envelopes::{
    ClientEnvelope, OriginatorEnvelope, PayerEnvelope, UnsignedOriginatorEnvelope,
};
use super::mls;
use super::topic::{GROUP, WELCOME, topic};
use super::v3::{self, group_message_input, welcome_message, welcome_message_input};
use crate::subscribe::{Binding, Envelope, Position, Topic};

/// The body that a [`Publisher`](super::Publisher) was given: the ciphertext of a private group
/// message, or the data of a welcome. Any other envelope gives `None`.
pub fn body(binding: Binding, envelope: &Envelope) -> Option<Bytes> {
    let payload = envelope.payload.clone();
    match (binding, envelope.topic.as_bytes()) {
        (Binding::V3, [GROUP, ..]) => ciphertext(&group_message_v1(payload)?.data),
        (Binding::V3, _) => match v3::WelcomeMessage::decode(payload).ok()?.version? {
            welcome_message::Version::V1(welcome) => Some(welcome.data),
            welcome_message::Version::WelcomePointer(_) => None,
        },
        (Binding::D14n, _) => match unwrap_layers(payload)?.1.payload? {
            Payload::GroupMessage(input) => {
                let group_message_input::Version::V1(message) = input.version?;
                ciphertext(&message.data)
            }
            Payload::WelcomeMessage(input) => match input.version? {
                welcome_message_input::Version::V1(welcome) => Some(welcome.data),
                welcome_message_input::Version::WelcomePointer(_) => None,
            },
            _ => None,
        },
    }
}

/// Reads an encoded `GroupMessage`.
pub(super) fn group_message(payload: Bytes) -> Option<Envelope> {
    let message = group_message_v1(payload.clone())?;
    let position = Position { sequence: GROUP.into(), id: message.id };
    envelope(topic(GROUP, &message.group_id), position, payload)
}

/// Reads an encoded `WelcomeMessage`.
pub(super) fn welcome(payload: Bytes) -> Option<Envelope> {
    let (id, key) = match v3::WelcomeMessage::decode(payload.clone()).ok()?.version? {
        welcome_message::Version::V1(welcome) => (welcome.id, welcome.installation_key),
        welcome_message::Version::WelcomePointer(pointer) => (pointer.id, pointer.installation_key),
    };
    envelope(topic(WELCOME, &key), Position { sequence: WELCOME.into(), id }, payload)
}

/// Reads an encoded `OriginatorEnvelope`.
pub(super) fn originated(payload: Bytes) -> Option<Envelope> {
    let (position, client) = unwrap_layers(payload.clone())?;
    envelope(Topic::new(client.aad?.target_topic), position, payload)
}

/// Protobuf reads a missing identifier as empty and a missing id as 0.
fn envelope(topic: Topic, position: Position, payload: Bytes) -> Option<Envelope> {
    (topic.as_bytes().len() >= 2 && position.id > 0).then_some(Envelope {
        topic,
        position,
        payload,
    })
}

fn group_message_v1(payload: Bytes) -> Option<v3::group_message::V1> {
    let v3::group_message::Version::V1(message) = v3::GroupMessage::decode(payload).ok()?.version?;
    Some(message)
}

fn unwrap_layers(payload: Bytes) -> Option<(Position, ClientEnvelope)> {
    let outer = OriginatorEnvelope::decode(payload).ok()?;
    let unsigned = UnsignedOriginatorEnvelope::decode(outer.unsigned_originator_envelope).ok()?;
    let position =
        Position { sequence: unsigned.originator_node_id, id: unsigned.originator_sequence_id };
    let payer = PayerEnvelope::decode(unsigned.payer_envelope_bytes).ok()?;
    Some((position, ClientEnvelope::decode(payer.unsigned_client_envelope).ok()?))
}

fn ciphertext(message: &Bytes) -> Option<Bytes> {
    Some(message.slice_ref(mls::ciphertext(message).ok()??))
}
