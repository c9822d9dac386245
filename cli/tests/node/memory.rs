//! Clients that send too much or read nothing, against the node's memory and sockets (SUB-38).

use std::cell::Cell;

use lockstep_reference::wire::v3::{PagingInfo, QueryGroupMessagesRequest, SortDirection};
use prost::Message;
use tokio::task::JoinSet;
use tonic::Status;

use super::stress::{follow, in_time, numbered};
use super::*;

const MIB: usize = 1 << 20;
const QUERY: &str = "/xmtp.mls.api.v1.MlsApi/QueryGroupMessages";
const SUBSCRIBE: &str = "/xmtp.mls.api.v1.MlsApi/Subscribe";

const LARGE_PAGE: usize = 1;
const BACKLOG: usize = 2;
const HEALTHY: usize = 3;

#[tokio::test(flavor = "multi_thread")]
async fn under_every_load_at_once_the_node_stays_small_and_a_healthy_stream_misses_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node.db");
    let mut node = Process::start(&["--db", file.to_str().unwrap(), "--keepalive", "5s"]);
    in_time(async {
        let publisher = Publisher::new(node.connect().await, Binding::V3, 100);
        fill(&publisher, LARGE_PAGE, 24, MIB).await;
        fill(&publisher, BACKLOG, 2_000, 10_000).await;
        let mut healthy = follow(&node.connect().await, numbered(HEALTHY));
        while healthy.next().await.unwrap() != Notice::CaughtUp {}
        let sockets_before = sockets(&node);

        let loaded = Cell::new(false);
        let loads = async {
            let unread = tokio::join!(
                unread_calls(&node, 60, QUERY, large_query()),
                unread_calls(&node, 250, SUBSCRIBE, catch_up()),
                send_empty_entries(&node),
            );
            // Those who stall have taken all that they can, and must not starve one who reads.
            let mut reply = call(node.connect().await, QUERY, large_query()).await.unwrap();
            assert!(reply.message().await.unwrap().unwrap().len() > 24 * MIB);
            loaded.set(true);
            unread
        };
        let traffic = async {
            for number in 0.. {
                let body = Bytes::from(format!("{number}"));
                publisher.publish(&numbered(HEALTHY), &body).await.unwrap();
                let Some(Notice::Envelope(envelope)) = healthy.next().await else {
                    panic!("the healthy stream was interrupted");
                };
                assert_eq!(wire::body(Binding::V3, &envelope), Some(body));
                if loaded.get() {
                    let peak = peak_mib(&node);
                    assert!(peak < 600, "the node took {peak} MiB");
                    if sockets(&node) <= sockets_before {
                        break;
                    }
                }
            }
        };
        let ((replies, streams, ()), ()) = tokio::join!(loads, traffic);
        println!("{} replies were begun, and the peak was {} MiB", replies.len(), peak_mib(&node));
        assert!(replies.len() < 60);
        assert_eq!(streams.len(), 250);
    })
    .await;
    node.stop_cleanly();
}

async fn fill(publisher: &Publisher, topic: usize, count: usize, size: usize) {
    let mut messages = Vec::new();
    for number in 0..count {
        let mut body = number.to_be_bytes().to_vec();
        body.resize(size, 0);
        messages.push((numbered(topic), Bytes::from(body)));
    }
    for batch in messages.chunks(count / 4) {
        publisher.publish_all(batch).await.unwrap();
    }
}

fn large_query() -> Bytes {
    let group_id = numbered(LARGE_PAGE).as_bytes()[1..].to_vec().into();
    let direction = SortDirection::Ascending.into();
    let paging_info = Some(PagingInfo { direction, limit: 100, id_cursor: 0 });
    QueryGroupMessagesRequest { group_id, paging_info }.encode_to_vec().into()
}

fn catch_up() -> Bytes {
    let adds = vec![Add { topic: numbered(BACKLOG), cursor: Cursor::default() }];
    let mutate = Mutate { adds, mutate_id: 1, ..Mutate::default() };
    wire::encode_request(Binding::V3, &Request::Mutate(mutate))
}

async fn send_empty_entries(node: &Process) {
    let request = Bytes::from([0x0a, 0].repeat(12_000_000));
    let path = "/xmtp.mls.api.v1.MlsApi/SendGroupMessages";
    let status = call(node.connect().await, path, request).await.unwrap_err();
    assert_eq!(status.code(), Code::ResourceExhausted, "{status}");
}

/// Makes each call on a connection of its own, and returns those that were not refused.
async fn unread_calls(
    node: &Process,
    count: usize,
    path: &'static str,
    request: Bytes,
) -> Vec<Streaming<Bytes>> {
    let mut calls = JoinSet::new();
    for _ in 0..count {
        // A small window keeps what is unread in the node, and not in the test.
        let endpoint = Endpoint::from_shared(node.url.clone()).unwrap();
        let channel = endpoint.initial_stream_window_size(1 << 16).connect().await.unwrap();
        calls.spawn(call(channel, path, request.clone()));
    }
    let mut unread = Vec::new();
    for result in calls.join_all().await {
        match result {
            Ok(responses) => unread.push(responses),
            Err(status) => assert_eq!(status.code(), Code::ResourceExhausted, "{status}"),
        }
    }
    unread
}

/// Only a Subscribe call keeps its requests open.
async fn call(
    channel: Channel,
    path: &'static str,
    request: Bytes,
) -> Result<Streaming<Bytes>, Status> {
    let mut grpc = tonic::client::Grpc::new(channel).max_decoding_message_size(usize::MAX);
    grpc.ready().await.unwrap();
    let count = if path == SUBSCRIBE { 2 } else { 1 };
    let requests = tokio_stream::once(request).chain(tokio_stream::pending()).take(count);
    let call = grpc.streaming(tonic::Request::new(requests), path.parse().unwrap(), RawCodec);
    Ok(call.await?.into_inner())
}

fn peak_mib(node: &Process) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", node.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
}

fn sockets(node: &Process) -> usize {
    let descriptors = fs::read_dir(format!("/proc/{}/fd", node.child.id())).unwrap();
    let targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}
