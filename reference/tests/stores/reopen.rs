//! Stores that already hold envelopes: after a crash, and from an earlier release.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use lockstep_reference::node::store::{self, Filter, StoreError};
use lockstep_reference::subscribe::{Binding, Cursor};

use crate::harness::*;

const WRITER_LOCATION: &str = "LOCKSTEP_TEST_WRITER";

#[tokio::test(flavor = "multi_thread")]
async fn a_file_survives_sigkill() {
    survives_sigkill(&Place::File(tempfile::tempdir().unwrap())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_survives_sigkill() {
    survives_sigkill(&Place::Postgres(Database::create().await)).await;
}

async fn survives_sigkill(place: &Place) {
    let location = place.location().unwrap();
    let mut writer = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "reopen::writer_process", "--nocapture"])
        .env(WRITER_LOCATION, &location)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut acknowledged = BufReader::new(writer.stdout.take().unwrap())
        .lines()
        .filter_map(|line| line.unwrap().strip_prefix("acknowledged ")?.parse::<u64>().ok());

    let early = acknowledged.nth(20).unwrap();
    if let Place::File(_) = place {
        assert_eq!(refusal(&location).await, StoreError::InUse);
    }
    writer.kill().unwrap();
    writer.wait().unwrap();
    let last = acknowledged.last().unwrap_or(early);

    let (store, _feed) = place.open().await;
    let next = append(&store, 0, [draft(1)]).await[0].position.id;
    assert!(next > last, "{last} was acknowledged, but {next} is the next id");
    assert_eq!(next % 3, 1, "part of a batch survived");
    assert!(stored(&store, 0).await.into_iter().eq((1..=next).map(|id| envelope(1, 0, id))));
}

/// Does nothing, unless it is the process that `survives_sigkill` starts.
#[tokio::test]
async fn writer_process() {
    let Ok(location) = std::env::var(WRITER_LOCATION) else { return };
    let (store, _feed) = store::open(Some(&location)).await.unwrap();
    loop {
        println!("\nacknowledged {}", append(&store, 0, [1; 3].map(draft)).await[2].position.id);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_of_version_1_opens() {
    let place = Place::File(tempfile::tempdir().unwrap());
    let file = rusqlite::Connection::open(place.location().unwrap()).unwrap();
    file.execute_batch(include_str!("version-1.sqlite.sql")).unwrap();
    drop(file);
    continues_version_1(&place).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_of_version_1_opens() {
    let database = Database::create().await;
    database.client().await.batch_execute(include_str!("version-1.postgres.sql")).await.unwrap();
    continues_version_1(&Place::Postgres(database)).await;
}

async fn continues_version_1(place: &Place) {
    let (store, mut feed) = place.open().await;
    assert_eq!(store.ceiling(Binding::V3).await, Ok(cursor(&[(0, 1)])));
    assert_eq!(stored(&store, 100).await, [envelope(1, 100, 1), envelope(2, 100, 2)]);

    // The old digest still counts, and the feed starts after the old rows.
    assert_eq!(append(&store, 100, [with_digest(2, 9), draft(1)]).await, [envelope(1, 100, 3)]);
    assert_eq!(fed(&mut feed, 1).await, [envelope(1, 100, 3)]);

    let [old, new] = [1, 3].map(|id| envelope(1, 100, id));
    let upwards = query(&store, Filter::Topics(vec![topic(1)], Cursor::default())).await;
    assert_eq!(upwards, [old.clone(), new.clone()]);
    assert_eq!(query(&store, Filter::Before(topic(1), at(100, 9))).await, [new, old]);

    // The migration has added the receipts, and is not made again.
    append_to_backend(&store, [with_digest(1, 9)]).await;
    drop((store, feed));
    let (store, _feed) = place.open().await;
    assert_eq!(store.backend().unwrap().receipts(&[(topic(1), [9; 32])]).await, Ok(vec![1]));
}
