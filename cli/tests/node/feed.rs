//! Nodes that lose their log (SUB-35), or cannot read it (SUB-39). No stream goes on as if nothing had
//! happened.

use rusqlite::Connection;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::stress::{follow, in_time};
use super::*;

const INTERRUPTED: &str = "the node cannot follow its store, or the store has lost envelopes";

#[tokio::test]
async fn a_node_in_memory_begins_above_the_ids_of_the_one_before() {
    let mut ids = Vec::new();
    for _ in 0..2 {
        let node = Process::start(&[]);
        node.publish(Binding::V3, b"first").await;
        let mut subscriber = follow(&node.connect().await, topic());
        loop {
            if let Notice::Envelope(envelope) = subscriber.next().await.unwrap() {
                break ids.push(envelope.position.id);
            }
        }
    }
    assert!(ids[0] < ids[1], "{ids:?}");
}

#[tokio::test]
async fn a_lasting_store_error_ends_the_streams_until_the_store_recovers() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node.db");
    let node = Process::start(&["--db", file.to_str().unwrap()]);
    node.publish(Binding::V3, b"before").await;
    let (mut stream, _) = node.subscribe(Binding::V3).await;
    let mut client = HealthClient::new(node.connect().await);
    let mut health = client.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::Serving);

    let database = Connection::open(&file).unwrap();
    database.execute_batch("ALTER TABLE sequences RENAME TO hidden").unwrap();
    assert_interrupted(&mut stream).await;
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);

    database.execute_batch("ALTER TABLE hidden RENAME TO sequences").unwrap();
    let recovered = in_time(health.message()).await.unwrap().unwrap();
    assert_eq!(recovered.status(), ServingStatus::Serving);
    assert_follows(&node, &["before"]).await;
}

#[tokio::test]
async fn a_store_that_loses_envelopes_ends_the_streams() {
    let shorter = "DELETE FROM envelopes WHERE id = 2; UPDATE sequences SET last_id = 1";
    // As if it had been restored, and another node had then stored as much again.
    let different = "UPDATE envelopes SET payload = x'' WHERE id = 2";
    for restore in [shorter, different] {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("node.db");
        let node = Process::start(&["--db", file.to_str().unwrap()]);
        node.publish(Binding::V3, b"kept").await;
        let (mut stream, _) = node.subscribe(Binding::V3).await;
        node.publish(Binding::V3, b"lost").await;
        stream.message().await.unwrap();

        Connection::open(&file).unwrap().execute_batch(restore).unwrap();
        assert_interrupted(&mut stream).await;
        assert_eq!(assert_follows(&node, &["kept"]).await, 3, "an id was used again");
    }
}

#[tokio::test]
async fn nothing_is_acknowledged_once_the_file_is_replaced() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("node.db");
    let node = Process::start(&["--db", file.to_str().unwrap()]);
    let (mut stream, _) = node.subscribe(Binding::V3).await;

    let backup = directory.path().join("backup.db");
    fs::copy(&file, &backup).unwrap();
    fs::rename(&backup, &file).unwrap();
    let publisher = Publisher::new(node.connect().await, Binding::V3, 100);
    assert_eq!(publisher.publish(&topic(), b"lost").await.unwrap_err().code(), Code::Internal);
    assert_interrupted(&mut stream).await;
}

async fn assert_interrupted(stream: &mut Streaming<Bytes>) {
    let status = in_time(stream.message()).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::Unavailable, INTERRUPTED));
}

/// A new stream gets this history, and then a live envelope, whose id is returned.
async fn assert_follows(node: &Process, history: &[&str]) -> u64 {
    let (mut stream, replayed) = node.subscribe(Binding::V3).await;
    assert_eq!(replayed, history);
    node.publish(Binding::V3, b"after").await;
    let bytes = in_time(stream.message()).await.unwrap().unwrap();
    let Ok(Some(Frame::Envelopes { envelopes, .. })) = wire::decode_frame(Binding::V3, bytes)
    else {
        panic!("the frame has no envelopes");
    };
    assert_eq!(wire::body(Binding::V3, &envelopes[0]).unwrap(), "after");
    envelopes[0].position.id
}
