//! What the black-box cases of `xmtp.backend.v1` cannot show: kinds of envelope that they cannot make valid for
//! XMTP's backend, the node's own sizes, and its life.

use bytes::Bytes;
use futures_util::stream;
use lockstep_reference::backend::{Kind, Mark};
use lockstep_reference::node::Node;
use lockstep_reference::wire::associations::IdentityUpdate;
use lockstep_reference::wire::backend::client_envelope::Payload;
use lockstep_reference::wire::backend::publish_service_client::PublishServiceClient;
use lockstep_reference::wire::backend::query_service_client::QueryServiceClient;
use lockstep_reference::wire::backend::subscription_service_client::SubscriptionServiceClient;
use lockstep_reference::wire::backend::*;
use prost::Message;
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::harness::{assert_refused, config, connect, soon};

async fn start() -> (Node, Channel) {
    let node = Node::start(config()).await.unwrap();
    let channel = connect(node.address()).await;
    (node, channel)
}

async fn publish(channel: &Channel, payloads: Vec<Payload>) -> Result<Vec<EnvelopeMeta>, Status> {
    let envelopes =
        payloads.into_iter().map(|payload| ClientEnvelope { payload: Some(payload) }).collect();
    let response =
        PublishServiceClient::new(channel.clone()).publish(PublishRequest { envelopes }).await?;
    Ok(response.into_inner().envelope_metas)
}

async fn query(channel: &Channel, mark: Mark, limit: u32) -> Result<QueryResponse, Status> {
    let mut client = QueryServiceClient::new(channel.clone()).max_decoding_message_size(usize::MAX);
    Ok(client.query(QueryRequest { queries: vec![(&mark).into()], limit }).await?.into_inner())
}

/// Its last field is one that Lockstep's definition lacks.
fn identity_update(number: u8) -> Payload {
    let update = IdentityUpdate { actions: Vec::new(), inbox_id: "ab".repeat(32) };
    Payload::IdentityUpdate([update.encode_to_vec(), vec![2 << 3, number]].concat().into())
}

fn welcome(data: Bytes) -> Payload {
    let welcome =
        welcome_message::V1 { installation_key: vec![7; 32].into(), data, ..Default::default() };
    Payload::WelcomeMessage(WelcomeMessage { version: Some(welcome_message::Version::V1(welcome)) })
}

#[tokio::test]
async fn identity_updates_are_kept_whole_and_come_five_at_a_time() {
    let (_node, channel) = start().await;
    let metas = publish(&channel, (0..5).map(identity_update).collect()).await.unwrap();
    assert_eq!(metas[0].expiry_ns, 0);
    let page =
        query(&channel, Mark { topic: Kind::Identity.topic(&[0xab; 32]), id: 0 }, 0).await.unwrap();
    let payloads: Vec<_> = page.envelopes.into_iter().flat_map(|it| it.envelope?.payload).collect();
    assert_eq!(payloads, Vec::from_iter((0..5).map(identity_update)));
    assert_refused(
        publish(&channel, (0..6).map(identity_update).collect()).await,
        Code::InvalidArgument,
        "more than 5",
    );
}

#[tokio::test]
async fn a_key_package_is_filed_under_its_signature_key() {
    let (_node, channel) = start().await;
    let package = [&[0, 1, 0, 3, 0, 0, 32][..], &[9; 32]].concat().into();
    let package = Payload::KeyPackage(KeyPackage { key_package_tls_serialized: package });
    let meta = publish(&channel, vec![package]).await.unwrap().remove(0);
    assert_eq!(meta.mark().topic, Kind::KeyPackage.topic(&[9; 32]));
    assert_eq!(meta.expiry_ns - meta.server_ns, 90 * 86_400 * 1_000_000_000);
}

#[tokio::test]
async fn a_flood_of_empty_envelopes_is_refused_before_it_is_decoded() {
    let (_node, channel) = start().await;
    let request = PublishRequest { envelopes: vec![ClientEnvelope::default(); 100_001] };
    let status = PublishServiceClient::new(channel).publish(request).await.unwrap_err();
    let error = publish_error(&status).unwrap();
    assert_eq!((error.reason(), error.index), (publish_error::Reason::TooLarge, None));
    assert!(error.message.contains("100000"), "{}", error.message);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_that_is_too_large_fails_and_its_envelopes_are_still_duplicates() {
    let (_node, channel) = start().await;
    let large: Vec<_> = (0..27).map(|number| welcome(vec![number; 1_000_000].into())).collect();
    let mut metas = Vec::new();
    for batch in large.chunks(14) {
        metas.extend(publish(&channel, batch.into()).await.unwrap());
    }
    let start = Mark { topic: Kind::Welcome.topic(&[7; 32]), id: 0 };
    assert_refused(query(&channel, start.clone(), 27).await, Code::OutOfRange, "ask for less");
    assert_eq!(query(&channel, start, 26).await.unwrap().envelopes.len(), 26);
    assert_eq!(publish(&channel, large[10..16].into()).await.unwrap(), metas[10..16]);
}

#[tokio::test]
async fn a_shutdown_ends_both_kinds_of_stream_with_unavailable() {
    let (node, channel) = start().await;
    let mut client = SubscriptionServiceClient::new(channel);
    let mut both_ways = client.subscribe(stream::pending()).await.unwrap().into_inner();
    let topics = vec![(&Mark { topic: Kind::Welcome.topic(&[7; 32]), id: 0 }).into()];
    let mut one_way =
        client.subscribe_static(SubscribeStaticRequest { topics }).await.unwrap().into_inner();
    assert!(soon(both_ways.message()).await.unwrap().is_some());
    assert!(soon(one_way.message()).await.unwrap().is_some());

    tokio::spawn(node.shutdown());
    assert_eq!(soon(both_ways.message()).await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(soon(one_way.message()).await.unwrap_err().code(), Code::Unavailable);
}
