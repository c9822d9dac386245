//! The unary calls that go with a stream: looking up landmarks, and probing the link.

use std::error::Error;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use prost::Message;
use sha2::{Digest as _, Sha256};
use tokio::time::{Instant, timeout_at};
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

use crate::cores::connection::{Answer, Digest, Landmark, QUERY_TIMEOUT};
use crate::cores::subscribe::{Binding, Cursor, Envelope, Position};
use crate::shells::wire::topic::GROUP;
use crate::shells::wire::{self, d14n, payload, v3};

const QUERIES_AT_ONCE: usize = 16;

const QUERY_GROUP: &str = "/xmtp.mls.api.v1.MlsApi/QueryGroupMessages";
const QUERY_WELCOMES: &str = "/xmtp.mls.api.v1.MlsApi/QueryWelcomeMessages";
const QUERY_ENVELOPES: &str = "/xmtp.xmtpv4.message_api.QueryApi/QueryEnvelopes";
const CHECK_HEALTH: &str = "/grpc.health.v1.Health/Check";

/// The response to each of the three queries, with its envelopes as a stream would carry them.
#[derive(Message)]
struct Page {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    payloads: Vec<Bytes>,
}

/// Covers only what was published, because a node's stamps may differ from one copy to the next.
pub(super) fn digest(binding: Binding, envelope: &Envelope) -> Digest {
    let mut content = Vec::new();
    if let Some(published) = wire::published(binding, envelope) {
        published.encode(&mut content);
    }
    Digest(Sha256::digest(content).into())
}

/// Answers for every landmark, in order, within [`QUERY_TIMEOUT`].
pub(super) async fn look_up(
    channel: Channel,
    binding: Binding,
    landmarks: Vec<Landmark>,
) -> Vec<(Landmark, Answer)> {
    let deadline = Instant::now() + QUERY_TIMEOUT;
    stream::iter(landmarks)
        .map(|landmark| answer(channel.clone(), binding, landmark, deadline))
        .buffered(QUERIES_AT_ONCE)
        .collect()
        .await
}

/// Returns once the node has answered a request in any way, which may be never.
pub(super) async fn probe(channel: Channel) {
    // A status that the transport made up has a source, and one from the node has none.
    if let Err(status) = unary(channel, CHECK_HEALTH, Vec::new()).await
        && status.source().is_some()
    {
        std::future::pending().await
    }
}

async fn answer(
    channel: Channel,
    binding: Binding,
    landmark: Landmark,
    deadline: Instant,
) -> (Landmark, Answer) {
    let result = timeout_at(deadline, envelope_at(channel, binding, &landmark)).await;
    let answer = match result.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer"))) {
        Ok(Some(envelope)) => Answer::Found(digest(binding, &envelope)),
        Ok(None) => Answer::NotFound,
        Err(status) if status.code() == Code::Unimplemented => Answer::Unimplemented,
        Err(status) => {
            tracing::debug!(topic = %landmark.topic, %status, "a landmark cannot be queried");
            Answer::NotFound
        }
    };
    (landmark, answer)
}

async fn envelope_at(
    channel: Channel,
    binding: Binding,
    landmark: &Landmark,
) -> Result<Option<Envelope>, Status> {
    let Landmark { topic, position, .. } = landmark;
    let before = Position { id: position.id - 1, ..*position };
    let paging_info = Some(v3::PagingInfo {
        direction: v3::SortDirection::Ascending.into(),
        limit: 1,
        id_cursor: before.id,
    });
    let envelope = match (binding, topic.as_bytes()) {
        (Binding::V3, []) => None,
        (Binding::V3, [GROUP, identifier @ ..]) => {
            let group_id = Bytes::copy_from_slice(identifier);
            let request = v3::QueryGroupMessagesRequest { group_id, paging_info };
            first(channel, QUERY_GROUP, request).await?.and_then(payload::group_message)
        }
        (Binding::V3, [_, identifier @ ..]) => {
            let installation_key = Bytes::copy_from_slice(identifier);
            let request = v3::QueryWelcomeMessagesRequest { installation_key, paging_info };
            first(channel, QUERY_WELCOMES, request).await?.and_then(payload::welcome)
        }
        // A query by topic would start with the topic's envelopes of other originators.
        (Binding::D14n, _) => {
            let query = d14n::EnvelopesQuery {
                topics: Vec::new(),
                originator_node_ids: vec![position.sequence],
                last_seen: Some((&Cursor::from_iter([before])).into()),
            };
            let request = d14n::QueryEnvelopesRequest { query: Some(query), limit: 1 };
            first(channel, QUERY_ENVELOPES, request).await?.and_then(payload::originated)
        }
    };
    Ok(envelope.filter(|envelope| envelope.topic == *topic && envelope.position == *position))
}

async fn first(
    channel: Channel,
    path: &'static str,
    request: impl Message,
) -> Result<Option<Bytes>, Status> {
    let response = unary(channel, path, request.encode_to_vec()).await?;
    let page = Page::decode(response).map_err(|error| Status::internal(error.to_string()))?;
    Ok(page.payloads.into_iter().next())
}

async fn unary(channel: Channel, path: &'static str, request: Vec<u8>) -> Result<Bytes, Status> {
    let mut grpc = Grpc::new(channel).max_decoding_message_size(wire::MAX_MESSAGE_BYTES);
    grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let path = PathAndQuery::from_static(path);
    Ok(grpc.unary(Request::new(request.into()), path, wire::RawCodec).await?.into_inner())
}
