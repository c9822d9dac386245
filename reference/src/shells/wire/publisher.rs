//! The shortest way to put a message on a topic.

use bytes::Bytes;
use tonic::Status;
use tonic::transport::Channel;

use super::d14n::PublishPayerEnvelopesRequest;
use super::d14n::publish_api_client::PublishApiClient;
use super::envelopes::client_envelope::Payload;
use super::envelopes::{AuthenticatedData, ClientEnvelope};
use super::message_contents::WelcomeWrapperAlgorithm;
use super::topic::{GROUP, WELCOME, topic_bytes};
use super::v3::mls_api_client::MlsApiClient;
use super::v3::{self, group_message_input, welcome_message_input};
use super::{ContentType, MAX_MESSAGE_BYTES, Payer, private_message};
use crate::cores::subscribe::{Binding, Topic};

/// Publishes messages that a node accepts, though no MLS group made them.
#[derive(Clone, Debug)]
pub struct Publisher {
    channel: Channel,
    binding: Binding,
    node_id: u32,
    payer: Payer,
}

impl Publisher {
    /// `node_id` is the id of the node behind `channel`. Only d14n uses it.
    pub fn new(channel: Channel, binding: Binding, node_id: u32) -> Self {
        Self { channel, binding, node_id, payer: Payer::from_seed(b"lockstep publisher") }
    }

    /// Publishes one message to a group or welcome topic. [`body`](super::body) reads it back.
    ///
    /// A v3 node drops a body that the topic has already, and refuses an empty welcome.
    pub async fn publish(&self, topic: &Topic, body: &[u8]) -> Result<(), Status> {
        self.publish_all(&[(topic.clone(), Bytes::copy_from_slice(body))]).await
    }

    /// Publishes several in one request. On v3, welcomes follow in a request of their own, and a
    /// node may store those in any order.
    pub async fn publish_all(&self, messages: &[(Topic, Bytes)]) -> Result<(), Status> {
        let bytes: usize =
            messages.iter().map(|(topic, body)| topic.as_bytes().len() + body.len()).sum();
        if bytes > MAX_MESSAGE_BYTES {
            return Err(Status::resource_exhausted("the request is larger than 25 MiB"));
        }
        let mut group = Vec::new();
        let mut welcomes = Vec::new();
        let mut payer_envelopes = Vec::new();
        for (topic, body) in messages {
            let payload = payload(topic, body);
            match (self.binding, payload) {
                (Binding::V3, Some(Payload::GroupMessage(message))) => group.push(message),
                (Binding::V3, Some(Payload::WelcomeMessage(welcome))) => welcomes.push(welcome),
                (Binding::D14n, payload @ Some(_)) => {
                    let aad =
                        AuthenticatedData { target_topic: topic_bytes(topic), depends_on: None };
                    let envelope = ClientEnvelope { aad: Some(aad), payload };
                    payer_envelopes.push(self.payer.sign(&envelope, self.node_id));
                }
                _ => return Err(Status::invalid_argument("not a group or welcome topic")),
            }
        }
        let v3 = || MlsApiClient::new(self.channel.clone());
        if !group.is_empty() {
            v3().send_group_messages(v3::SendGroupMessagesRequest { messages: group }).await?;
        }
        if !welcomes.is_empty() {
            v3().send_welcome_messages(v3::SendWelcomeMessagesRequest { messages: welcomes })
                .await?;
        }
        if !payer_envelopes.is_empty() {
            // The response repeats each envelope, with a signature.
            PublishApiClient::new(self.channel.clone())
                .max_decoding_message_size(2 * MAX_MESSAGE_BYTES)
                .publish_payer_envelopes(PublishPayerEnvelopesRequest { payer_envelopes })
                .await?;
        }
        Ok(())
    }
}

/// What a publisher makes of `body`.
pub(super) fn payload(topic: &Topic, body: &[u8]) -> Option<Payload> {
    match topic.as_bytes() {
        [GROUP, group_id @ ..] => Some(Payload::GroupMessage(group_message(group_id, body))),
        [WELCOME, key @ ..] => Some(Payload::WelcomeMessage(welcome(key, body))),
        _ => None,
    }
}

fn group_message(group_id: &[u8], body: &[u8]) -> v3::GroupMessageInput {
    let data = private_message(group_id, 0, ContentType::Application, body);
    let message = group_message_input::V1 {
        data,
        sender_hmac: Bytes::from_static(&[2; 32]),
        should_push: true,
    };
    v3::GroupMessageInput { version: Some(group_message_input::Version::V1(message)) }
}

fn welcome(installation_key: &[u8], body: &[u8]) -> v3::WelcomeMessageInput {
    let welcome = welcome_message_input::V1 {
        installation_key: Bytes::copy_from_slice(installation_key),
        data: Bytes::copy_from_slice(body),
        hpke_public_key: Bytes::from_static(&[1; 32]),
        wrapper_algorithm: WelcomeWrapperAlgorithm::Curve25519.into(),
        welcome_metadata: Bytes::new(),
    };
    v3::WelcomeMessageInput { version: Some(welcome_message_input::Version::V1(welcome)) }
}
