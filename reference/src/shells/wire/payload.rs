//! Reads what a payload says of itself. A delivery has no other word on topic or position.

use bytes::Bytes;
use prost::Message;

use super::envelopes::client_envelope::Payload;
use super::envelopes::{
    ClientEnvelope, OriginatorEnvelope, PayerEnvelope, UnsignedOriginatorEnvelope,
};
use super::topic::{GROUP, WELCOME, topic};
use super::v3::{self, group_message_input, welcome_message, welcome_message_input};
use super::{mls, publisher};
use crate::cores::subscribe::{Binding, Envelope, Position, Topic};

/// The body that a [`Publisher`](super::Publisher) was given. An envelope that differs in any way
/// from what a publisher makes of that body gives `None`.
pub fn body(binding: Binding, envelope: &Envelope) -> Option<Bytes> {
    let published = published(binding, envelope)?;
    let body = match &published {
        Payload::GroupMessage(input) => {
            let group_message_input::Version::V1(message) = input.version.as_ref()?;
            ciphertext(&message.data)?
        }
        Payload::WelcomeMessage(input) => match input.version.as_ref()? {
            welcome_message_input::Version::V1(welcome) => welcome.data.clone(),
            welcome_message_input::Version::WelcomePointer(_) => return None,
        },
        _ => return None,
    };
    if publisher::payload(&envelope.topic, &body) != Some(published) {
        return None;
    }
    Some(body)
}

/// What a client published to make this envelope, without the stamps and signatures that a node
/// adds, and which may differ from one copy to the next. A v3 welcome pointer gives `None`.
pub fn published(binding: Binding, envelope: &Envelope) -> Option<Payload> {
    let payload = envelope.payload.clone();
    match (binding, envelope.topic.as_bytes()) {
        (Binding::D14n, _) => unwrap_layers(payload)?.1.payload,
        (Binding::V3, [GROUP, ..]) => {
            let v3::group_message::V1 { data, sender_hmac, should_push, .. } =
                group_message_v1(payload)?;
            let input = group_message_input::V1 { data, sender_hmac, should_push };
            let version = Some(group_message_input::Version::V1(input));
            Some(Payload::GroupMessage(v3::GroupMessageInput { version }))
        }
        (Binding::V3, _) => {
            let welcome_message::Version::V1(welcome) =
                v3::WelcomeMessage::decode(payload).ok()?.version?
            else {
                return None;
            };
            let input = welcome_message_input::V1 {
                installation_key: welcome.installation_key,
                data: welcome.data,
                hpke_public_key: welcome.hpke_public_key,
                wrapper_algorithm: welcome.wrapper_algorithm,
                welcome_metadata: welcome.welcome_metadata,
            };
            let version = Some(welcome_message_input::Version::V1(input));
            Some(Payload::WelcomeMessage(v3::WelcomeMessageInput { version }))
        }
    }
}

/// Reads an encoded `GroupMessage`.
pub(crate) fn group_message(payload: Bytes) -> Option<Envelope> {
    let message = group_message_v1(payload.clone())?;
    let position = Position { sequence: GROUP.into(), id: message.id };
    envelope(topic(GROUP, &message.group_id), position, payload)
}

/// Reads an encoded `WelcomeMessage`.
pub(crate) fn welcome(payload: Bytes) -> Option<Envelope> {
    let (id, key) = match v3::WelcomeMessage::decode(payload.clone()).ok()?.version? {
        welcome_message::Version::V1(welcome) => (welcome.id, welcome.installation_key),
        welcome_message::Version::WelcomePointer(pointer) => (pointer.id, pointer.installation_key),
    };
    envelope(topic(WELCOME, &key), Position { sequence: WELCOME.into(), id }, payload)
}

/// Reads an encoded `OriginatorEnvelope`.
pub(crate) fn originated(payload: Bytes) -> Option<Envelope> {
    let (position, client) = unwrap_layers(payload.clone())?;
    envelope(Topic::new(client.aad?.target_topic), position, payload)
}

/// Protobuf reads a missing identifier as empty and a missing id as 0.
fn envelope(topic: Topic, position: Position, payload: Bytes) -> Option<Envelope> {
    if topic.as_bytes().len() < 2 || position.id == 0 {
        return None;
    }
    Some(Envelope { topic, position, payload })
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
