//! What holds for PostgreSQL alone: several nodes, broken connections and refusals.

use futures_util::future::join_all;
use lockstep_reference::node::store::{self, StoreError};
use lockstep_reference::subscribe::{Binding, Cursor};

use crate::append::race;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn nodes_start_together_share_a_sequence_and_feed_each_other() {
    let place = Place::Postgres(Database::create().await);
    let (stores, feeds): (Vec<_>, Vec<_>) =
        join_all((0..4).map(|_| place.open())).await.into_iter().unzip();
    let all = in_time(race(&stores)).await;
    for mut feed in feeds {
        assert_eq!(fed(&mut feed, all.len()).await, all);
    }
}

/// SUB-32.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_later_id_waits_for_another_nodes_earlier_one() {
    let database = Database::create().await;
    let observer = database.client().await;
    let place = Place::Postgres(database);
    let ((slow, _), (fast, mut feed)) = (place.open().await, place.open().await);

    let (paused, mut pause) = pausing(1);
    let first = tokio::spawn(async move { append(&slow, 0, [paused]).await });
    pause.reached().await;
    let second = tokio::spawn({
        let fast = fast.clone();
        async move { append(&fast, 0, [draft(2)]).await }
    });
    let waiting = "SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'";
    while observer.query(waiting, &[]).await.unwrap().is_empty() {
        assert!(!second.is_finished(), "the later id did not wait");
    }
    assert_eq!(fast.ceiling(Binding::D14n).await, Ok(Cursor::default()));

    drop(pause);
    assert_eq!(first.await.unwrap(), [envelope(1, 0, 1)]);
    assert_eq!(second.await.unwrap(), [envelope(2, 0, 2)]);
    assert_eq!(fed(&mut feed, 2).await, [envelope(1, 0, 1), envelope(2, 0, 2)]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn the_feed_catches_up_after_an_outage() {
    let database = Database::create().await;
    let name = &database.name;
    let url = format!("{}&application_name={name}", database.url());
    let (cut_off, mut feed) = store::open(Some(&url)).await.unwrap();
    let (other, _) = store::open(Some(&database.url())).await.unwrap();
    let before = append(&other, 0, [draft(1)]).await;
    assert_eq!(fed(&mut feed, 1).await, before);

    for sequence in [0, 1] {
        // The other node keeps the connection that it has.
        administer(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
        administer(&format!(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
             WHERE application_name = '{name}'"
        ))
        .await;
        let missed = append(&other, sequence, [draft(1), draft(2)]).await;
        assert!(cut_off.ceiling(Binding::D14n).await.unwrap_err().is_passing());

        administer(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
        assert_eq!(fed(&mut feed, 2).await, missed);
        let after = append(&other, sequence, [draft(3)]).await;
        assert_eq!(fed(&mut feed, 1).await, after);
    }
    assert_eq!(append(&cut_off, 1, [draft(1)]).await, [envelope(1, 1, 4)]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_foreign_or_newer_schema_is_left_untouched() {
    let version_1 = include_str!("version-1.postgres.sql");
    let theirs = |object| format!("CREATE SCHEMA lockstep; CREATE {object}");
    let cases = [
        (theirs("TABLE lockstep.notes (text text)"), StoreError::Foreign),
        (theirs("TABLE lockstep.store_version AS SELECT 1 AS version"), StoreError::Foreign),
        (theirs("TYPE lockstep.mood AS ENUM ()"), StoreError::Foreign),
        (format!("{version_1} DELETE FROM lockstep.store_version"), StoreError::Foreign),
        (
            format!("{version_1} UPDATE lockstep.store_version SET lockstep_version = 3"),
            StoreError::Newer(3),
        ),
    ];
    for (sql, error) in cases {
        let database = Database::create().await;
        database.client().await.batch_execute(&sql).await.unwrap();
        // An attempt to write would fail with another error.
        let name = &database.name;
        administer(&format!("ALTER DATABASE {name} SET default_transaction_read_only = on")).await;
        assert_eq!(refusal(&database.url()).await, error, "{sql}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn an_empty_schema_is_used_and_other_schemas_are_ignored() {
    let database = Database::create().await;
    let sql = "CREATE SCHEMA lockstep; CREATE TABLE public.envelopes (text text)";
    database.client().await.batch_execute(sql).await.unwrap();
    let (store, _feed) = store::open(Some(&database.url())).await.unwrap();
    assert_eq!(append(&store, 0, [draft(1)]).await, [envelope(1, 0, 1)]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_missing_database_is_a_lasting_failure() {
    let database = Database::create().await;
    let message = format!("database \"{}_x\" does not exist", database.name);
    assert_eq!(refusal(&format!("{}_x", database.url())).await, StoreError::Failed(message));
}

#[tokio::test]
async fn urls_are_refused_without_their_password() {
    // This server hangs up on everyone.
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let place = format!("user:secret@{}/db", server.local_addr().unwrap());
    tokio::spawn(async move { while server.accept().await.is_ok() {} });

    assert_eq!(refusal(&format!("mysql://{place}")).await, StoreError::BadUrl);
    assert_eq!(refusal(&format!("postgres://{place}?secret=1")).await, StoreError::BadUrl);
    let tls = format!("postgres://{place}?sslmode=require");
    assert_eq!(refusal(&tls).await, StoreError::TlsRequired);

    let error = refusal(&format!("postgresql://{place}")).await;
    assert!(error.is_passing() && !format!("{error:?}").contains("secret"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_restored_database_interrupts_the_feed_and_no_id_is_used_again() {
    let database = Database::create().await;
    let (store, mut feed) = store::open(Some(&database.url())).await.unwrap();
    let mut health = store.feed_health();
    append(&store, 0, [draft(1), draft(1), draft(1)]).await;
    fed(&mut feed, 3).await;

    let restore = "DELETE FROM lockstep.envelopes WHERE id > 1;
                   UPDATE lockstep.sequences SET last_id = 1";
    database.client().await.batch_execute(restore).await.unwrap();
    in_time(health.changed()).await.unwrap();
    assert_eq!(*health.borrow(), Ok(()));

    assert_eq!(append(&store, 0, [draft(1)]).await, [envelope(1, 0, 4)]);
    assert_eq!(fed(&mut feed, 1).await, [envelope(1, 0, 4)]);
    assert_eq!(stored(&store, 0).await, [envelope(1, 0, 1), envelope(1, 0, 4)]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn an_outage_that_lasts_takes_the_feed_down_until_it_is_over() {
    let database = Database::create().await;
    let name = &database.name;
    let (store, _feed) = store::open(Some(&database.url())).await.unwrap();
    let mut health = store.feed_health();

    administer(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
    administer(&format!(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'"
    ))
    .await;
    let error = in_time(health.wait_for(Result::is_err)).await.unwrap().clone().unwrap_err();
    assert!(error.is_passing(), "{error}");

    administer(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
    in_time(health.wait_for(Result::is_ok)).await.unwrap();
}
