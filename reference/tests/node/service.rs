//! Starting, stopping, health, reflection, and several nodes on one database.

use std::time::Duration;

use lockstep_reference::node::{Node, NodeError};
use lockstep_reference::wire::Publisher;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::faults::flood;
use crate::harness::*;

const SERVICES: [&str; 6] = [
    "xmtp.identity.api.v1.IdentityApi",
    "xmtp.mls.api.v1.MlsApi",
    "xmtp.xmtpv4.message_api.PublishApi",
    "xmtp.xmtpv4.message_api.QueryApi",
    "xmtp.xmtpv4.message_api.ReplicationApi",
    "xmtp.xmtpv4.metadata_api.MetadataApi",
];

#[tokio::test]
async fn a_node_that_cannot_run_says_why() {
    let mut zero = config();
    zero.keepalive = Duration::ZERO;
    assert!(matches!(Node::start(zero).await, Err(NodeError::Keepalive(_))));

    let (first, mut busy) = (Node::start(config()).await.unwrap(), config());
    busy.listen = first.address();
    assert!(matches!(Node::start(busy).await, Err(NodeError::Listen { .. })));
}

#[tokio::test]
async fn the_bindings_share_a_port_and_nothing_else() {
    let peer = Peer::new(Binding::V3).await;
    peer.publish("a1").await;
    let mut stream = Stream::open(peer.node.address(), Binding::D14n).await;
    stream.mutate(add(1, "a"));
    stream.expect("Live(a) Complete(1)").await;
    peer.publish("a2").await;
    Publisher::new(peer.channel.clone(), Binding::D14n, 100)
        .publish(&topic('a'), b"a3")
        .await
        .unwrap();
    stream.expect("0:a3").await;
}

#[tokio::test]
async fn shutdown_ends_streams_and_waits_for_no_stalled_reader() {
    on_both(async |peer| {
        let mut stalled = peer.follow("a").await;
        flood(&peer, 6).await;
        let mut stream = peer.follow("b").await;
        soon(peer.node.shutdown()).await;
        assert_refused::<()>(Err(stream.failure().await), Code::Unavailable, "shutting down");
        stalled.failure().await;
    })
    .await;
}

#[tokio::test]
async fn a_node_restarts_on_its_file_and_port() {
    let directory = tempfile::tempdir().unwrap();
    let mut config = config();
    config.db = Some(directory.path().join("node.db").display().to_string());
    for (body, history) in [("a1", "1:a1"), ("a2", "1:a1 1:a2")] {
        let node = Node::start(config.clone()).await.unwrap();
        config.listen = node.address();
        let publisher = Publisher::new(connect(node.address()).await, Binding::V3, 100);
        publisher.publish(&topic('a'), body.as_bytes()).await.unwrap();
        let mut stream = Stream::open(node.address(), Binding::V3).await;
        stream.mutate(add(1, "a"));
        stream.expect(history).await;
        node.shutdown().await;
    }
}

#[tokio::test]
async fn a_node_that_restarts_in_memory_hands_out_no_id_again() {
    for binding in BINDINGS {
        let mut cursor = Cursor::default();
        for _ in 0..3 {
            let node = Node::start(config()).await.unwrap();
            let publisher = Publisher::new(connect(node.address()).await, binding, 100);
            publisher.publish(&topic('a'), b"a1").await.unwrap();

            let mut stream = Stream::open(node.address(), binding).await;
            let adds = vec![Add { topic: topic('a'), cursor }];
            stream.mutate(Mutate { adds, mutate_id: 1, ..Mutate::default() });
            stream.expect("1:a1 Live(a) Complete(1)").await;
            publisher.publish(&topic('a'), b"a2").await.unwrap();
            stream.expect("0:a2").await;

            let last = stream.received[1].position;
            assert_eq!(last.id, stream.received[0].position.id + 1);
            assert!(last.id < 1 << 53);
            cursor = Cursor::from_iter([last]);
        }
    }
}

#[tokio::test]
async fn every_service_is_healthy() {
    let peer = Peer::new(Binding::V3).await;
    let mut client = HealthClient::new(peer.channel.clone());
    for service in SERVICES.into_iter().chain([""]) {
        let response = client.check(HealthCheckRequest { service: service.into() }).await.unwrap();
        assert_eq!(response.get_ref().status(), ServingStatus::Serving);
    }
}

macro_rules! reflection_lists_every_service {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::server_reflection_client::ServerReflectionClient;
            use tonic_reflection::pb::$version::server_reflection_request::MessageRequest;
            use tonic_reflection::pb::$version::server_reflection_response::MessageResponse;
            use tonic_reflection::pb::$version::*;

            let peer = Peer::new(Binding::V3).await;
            let mut client = ServerReflectionClient::new(peer.channel.clone());
            let mut ask = async |request| {
                let request =
                    ServerReflectionRequest { host: "".into(), message_request: Some(request) };
                let call = client.server_reflection_info(tokio_stream::once(request)).await;
                call.unwrap().into_inner().message().await.unwrap().unwrap().message_response
            };
            let listed = ask(MessageRequest::ListServices("".into())).await;
            let Some(MessageResponse::ListServicesResponse(listed)) = listed else { panic!() };
            for name in SERVICES {
                assert!(listed.service.iter().any(|service| service.name == name), "{name}");
                let file = ask(MessageRequest::FileContainingSymbol(name.into())).await;
                assert!(matches!(file, Some(MessageResponse::FileDescriptorResponse(_))));
            }
        }
    };
}

reflection_lists_every_service!(reflection_v1_lists_every_service, v1);
reflection_lists_every_service!(reflection_v1alpha_lists_every_service, v1alpha);

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_nodes_on_one_database_serve_each_others_envelopes() {
    let url = std::env::var("LOCKSTEP_TEST_POSTGRES").expect("run this under .ci/with-postgres");
    let (admin, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let name = format!("lockstep_nodes_{}", std::process::id());
    admin.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();

    let mut nodes = Vec::new();
    for node_id in [100, 200] {
        let mut config = config();
        let separator = if url.contains('?') { '&' } else { '?' };
        config.db = Some(format!("{url}{separator}dbname={name}"));
        config.node_id = node_id;
        nodes.push((Node::start(config).await.unwrap(), node_id));
    }
    for (binding, sequences) in [(Binding::V3, [0, 0]), (Binding::D14n, [100, 200])] {
        let mut streams = Vec::new();
        for (node, _) in &nodes {
            let mut stream = Stream::open(node.address(), binding).await;
            stream.mutate(add(1, "a"));
            stream.expect("Live(a) Complete(1)").await;
            streams.push(stream);
        }
        for (node, node_id) in &nodes {
            let publisher = Publisher::new(connect(node.address()).await, binding, *node_id);
            publisher.publish(&topic('a'), format!("a{node_id}").as_bytes()).await.unwrap();
            for stream in &mut streams {
                stream.expect(&format!("0:a{node_id}")).await;
            }
        }
        for stream in &mut streams {
            assert!(stream.received.iter().map(|e| e.position.sequence).eq(sequences));
            stream.mutate(Mutate { removes: vec![topic('a')], ..add(2, "a") });
            stream.expect("2:a100 2:a200 Live(a) Complete(2)").await;
        }
    }
    for (node, _) in nodes {
        node.shutdown().await;
    }
    admin.batch_execute(&format!("DROP DATABASE {name} WITH (FORCE)")).await.unwrap();
}
