//! What a request may build (SUB-37), and how clients share the node's memory (SUB-36).

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::wire::v3::QueryGroupMessagesRequest;
use lockstep_reference::wire::{self, RawCodec};
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::advance;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;
use tonic::transport::{Channel, Endpoint};

use crate::faults::flood;
use crate::harness::*;

const NO_MEMORY: &str = "memory budget is used up";

/// `count` empty entries of the last field, inside the fields before it.
fn nested(fields: &[u8], count: usize) -> Bytes {
    let (last, outer) = fields.split_last().unwrap();
    wrapped(outer, [last << 3 | 2, 0].repeat(count))
}

fn wrapped(fields: &[u8], mut bytes: Vec<u8>) -> Bytes {
    for field in fields.iter().rev() {
        let mut outer = vec![field << 3 | 2];
        prost::encode_length_delimiter(bytes.len(), &mut outer).unwrap();
        bytes = [outer, bytes].concat();
    }
    bytes.into()
}

async fn call(
    channel: &Channel,
    path: &str,
    requests: impl tokio_stream::Stream<Item = Bytes> + Send + 'static,
) -> Result<Streaming<Bytes>, Status> {
    let mut grpc = tonic::client::Grpc::new(channel.clone()).max_decoding_message_size(usize::MAX);
    grpc.ready().await.unwrap();
    let call = grpc.streaming(tonic::Request::new(requests), path.parse().unwrap(), RawCodec);
    Ok(soon(call).await?.into_inner())
}

async fn query(channel: &Channel) -> Result<Streaming<Bytes>, Status> {
    let request = QueryGroupMessagesRequest { group_id: "a".into(), paging_info: None };
    let path = "/xmtp.mls.api.v1.MlsApi/QueryGroupMessages";
    call(channel, path, tokio_stream::once(request.encode_to_vec().into())).await
}

async fn with_small_window(peer: &Peer) -> Channel {
    let endpoint = Endpoint::from_shared(format!("http://{}", peer.node.address())).unwrap();
    endpoint.initial_stream_window_size(1 << 16).connect().await.unwrap()
}

#[tokio::test]
async fn every_list_of_a_unary_request_is_counted() {
    let peer = Peer::new(Binding::V3).await;
    let list = nested(&[1], 100_001);
    let originators = wrapped(&[1, 2], vec![1; 100_001]);
    let envelopes = "more than 100000 envelopes";
    let entries = "more than 100000 entries";
    let cursor_entries = "more than 1000000 cursor entries";
    let publish = "xmtpv4.message_api.PublishApi/PublishPayerEnvelopes";
    let query = "xmtpv4.message_api.ReplicationApi/QueryEnvelopes";
    for (method, request, cause) in [
        ("mls.api.v1.MlsApi/SendGroupMessages", list.clone(), envelopes),
        ("mls.api.v1.MlsApi/SendWelcomeMessages", list.clone(), envelopes),
        ("mls.api.v1.MlsApi/GetNewestGroupMessage", list.clone(), entries),
        ("mls.api.v1.MlsApi/FetchKeyPackages", list.clone(), entries),
        ("identity.api.v1.IdentityApi/GetIdentityUpdates", list.clone(), entries),
        ("identity.api.v1.IdentityApi/GetInboxIds", list.clone(), entries),
        ("identity.api.v1.IdentityApi/PublishIdentityUpdate", nested(&[1, 1], 100_001), entries),
        (publish, list.clone(), envelopes),
        (publish, nested(&[1, 1, 1, 3, 1], 1_000_001), cursor_entries),
        (query, nested(&[1, 1], 100_001), entries),
        // Protobuf merges a message that is given several times.
        (query, nested(&[1, 1], 1).repeat(100_001).into(), entries),
        (query, originators, entries),
        (query, nested(&[1, 3, 1], 1_000_001), cursor_entries),
    ] {
        let path = format!("/xmtp.{method}");
        let result = call(&peer.channel, &path, tokio_stream::once(request)).await;
        assert_refused(result, Code::ResourceExhausted, cause);
    }
}

#[tokio::test]
async fn every_list_of_a_mutate_is_counted() {
    let peer = Peer::new(Binding::D14n).await;
    for (request, cause) in [
        (nested(&[1, 1, 1], 100_001), "more than 100000 adds in one request"),
        (nested(&[1, 1, 2], 1_000_001), "more than 1000000 removes"),
        (nested(&[1, 1, 1, 2, 1], 1_000_001), "more than 1000000 cursor entries"),
    ] {
        let mut stream = peer.open().await;
        stream.send_bytes(request);
        assert_refused::<()>(Err(stream.failure().await), Code::ResourceExhausted, cause);
    }
}

#[tokio::test]
async fn streams_past_the_budget_are_refused_until_one_ends() {
    // Streams may take five sixths: one connection of 32 KiB, and 48 streams of 16 KiB.
    let peer = Peer::with(Binding::V3, |config| config.memory = 960 << 10).await;
    let path = wire::subscribe_path(Binding::V3).to_string();
    let (requests, receiver) = tokio::sync::mpsc::channel(1);
    let mut streams =
        vec![call(&peer.channel, &path, ReceiverStream::new(receiver)).await.unwrap()];
    for _ in 1..48 {
        streams.push(call(&peer.channel, &path, tokio_stream::pending()).await.unwrap());
    }
    let refused = call(&peer.channel, &path, tokio_stream::pending()).await;
    assert_refused(refused, Code::ResourceExhausted, NO_MEMORY);
    peer.publish("a1").await;

    drop(requests);
    soon(async { while call(&peer.channel, &path, tokio_stream::pending()).await.is_err() {} })
        .await;
}

#[tokio::test]
async fn the_topics_of_all_streams_count_together() {
    let peer = Peer::with(Binding::V3, |config| config.memory = 30 * MIB).await;
    let mut streams = Vec::new();
    // Topics must end below 24 MiB, of which these connections and streams take 1. Each topic counts
    // twice until its wave ends.
    for number in 0..22 {
        let topic = Topic::new(vec![0; MIB + number]);
        let adds = vec![Add { topic, cursor: Cursor::default() }];
        let mut stream = peer.open().await;
        stream.mutate(Mutate { adds, mutate_id: 1, ..Mutate::default() });
        if number < 21 {
            while stream.frame().await.unwrap().unwrap() != Frame::CatchupComplete(1) {}
        } else {
            assert_refused(stream.frame().await, Code::ResourceExhausted, NO_MEMORY);
        }
        streams.push(stream);
    }
}

#[tokio::test]
async fn a_payload_counts_once_however_many_streams_get_it() {
    let peer = Peer::with(Binding::V3, |config| config.memory = 30 * MIB).await;
    let mut streams = Vec::new();
    for _ in 0..40 {
        streams.push(peer.follow("a").await);
    }
    peer.publish_padded("a1", 3 * MIB).await.unwrap();
    peer.publish("a2").await;
    for stream in &mut streams {
        stream.expect("0:a1 0:a2").await;
    }
}

#[tokio::test]
async fn an_unread_reply_gives_way_to_one_that_is_read() {
    // Messages may take 128 MiB. A large query claims 50, and must leave 24.
    let peer = Peer::with(Binding::V3, |config| config.memory = 240 * MIB).await;
    flood(&peer, 10).await;
    let mut unread = Vec::new();
    for _ in 0..3 {
        unread.push(query(&with_small_window(&peer).await).await.unwrap());
    }
    let mut read = query(&peer.channel).await.unwrap();
    assert!(soon(read.message()).await.unwrap().unwrap().len() > 20 * MIB);
    assert_eq!(soon(unread[0].message()).await.unwrap_err().code(), Code::ResourceExhausted);
}

#[tokio::test]
async fn a_publish_holds_its_memory_until_it_is_stored() {
    // Messages may take 16 MiB. Each publish claims 6, and must leave 3.
    let peer = Peer::with(Binding::V3, |config| config.memory = 30 * MIB).await;
    peer.store.appends.hold();
    tokio::select! {
        _ = peer.publish_padded("a1", 2 * MIB) => panic!("acknowledged before it was stored"),
        () = peer.store.appends.until(|appends| appends.waiting == 1) => {}
    }
    assert_refused(peer.publish_padded("a2", 3 * MIB).await, Code::ResourceExhausted, NO_MEMORY);
    peer.store.appends.release();
    peer.publish("a3").await;
    peer.publish_padded("a2", 3 * MIB).await.unwrap();
}

#[tokio::test]
async fn an_unread_stream_does_not_close_a_connection_that_others_use() {
    let _clock = freeze_clock();
    let peer = Peer::new(Binding::V3).await;
    let channel = with_small_window(&peer).await;
    flood(&peer, 3).await;
    let path = wire::subscribe_path(Binding::V3).to_string();
    let mutate = wire::encode_request(Binding::V3, &Request::Mutate(add(1, "a")));
    let requests = tokio_stream::once(mutate).chain(tokio_stream::pending());
    let mut unread = call(&channel, &path, requests).await.unwrap();
    // Started and the first envelope, whose page has left the second one waiting.
    unread.message().await.unwrap().unwrap();
    assert!(unread.message().await.unwrap().unwrap().len() > 2 * MIB);
    let health = "/grpc.health.v1.Health/Watch";
    let mut other = call(&channel, health, tokio_stream::once(Bytes::new())).await.unwrap();
    other.message().await.unwrap().unwrap();

    // Each check is a round trip, in which the node acts on the time that has passed.
    for _ in 0..20 {
        advance(K / 4).await;
        let check = "/grpc.health.v1.Health/Check";
        call(&channel, check, tokio_stream::once(Bytes::new())).await.unwrap();
    }
    assert_eq!(unread.message().await.unwrap_err().code(), Code::Unavailable);
    tokio::spawn(peer.node.shutdown());
    assert_eq!(other.message().await.unwrap().unwrap()[..], [0x08, 2], "NOT_SERVING");
}

#[tokio::test]
async fn a_connection_that_says_nothing_is_closed() {
    let _clock = freeze_clock();
    let peer = Peer::new(Binding::V3).await;
    let mut silent = TcpStream::connect(peer.node.address()).await.unwrap();
    // The node's settings show that it has accepted the connection.
    silent.read_u8().await.unwrap();
    advance(K + Duration::from_secs(1)).await;
    silent.read_to_end(&mut Vec::new()).await.unwrap();
}
