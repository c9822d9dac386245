//! What holds for SQLite files alone.

use std::fs;
use std::path::Path;

use lockstep_reference::node::store::{self, StoreError};
use lockstep_reference::subscribe::Binding;
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::harness::*;

const VERSION_1: &str = include_str!("version-1.sqlite.sql");

#[tokio::test]
async fn a_file_that_is_no_database_is_left_untouched() {
    for contents in ["\n".to_owned(), "notes".to_owned(), "notes ".repeat(1000)] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        fs::write(&path, contents).unwrap();
        assert_eq!(refusal_that_changes_nothing(&path).await, StoreError::Foreign);
    }
}

#[tokio::test]
async fn a_foreign_or_newer_database_is_left_untouched() {
    let newer = format!("{VERSION_1} PRAGMA user_version = 3");
    let cases = [
        ("CREATE TABLE notes (text)", StoreError::Foreign),
        ("CREATE TABLE envelopes (id); PRAGMA user_version = 1", StoreError::Foreign),
        ("PRAGMA application_id = 7", StoreError::Foreign),
        (&newer, StoreError::Newer(3)),
    ];
    for (sql, error) in cases {
        for journal in ["DELETE", "WAL"] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("db");
            let theirs = Connection::open(&path).unwrap();
            // As after a crash, what they wrote stays in the write-ahead log.
            theirs.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
            theirs.pragma_update(None, "journal_mode", journal).unwrap();
            theirs.execute_batch(sql).unwrap();
            drop(theirs);
            assert_eq!(refusal_that_changes_nothing(&path).await, error, "{journal}: {sql}");
        }
    }
}

async fn refusal_that_changes_nothing(path: &Path) -> StoreError {
    let files = || ["db", "db-wal", "db-lock"].map(|name| fs::read(path.with_file_name(name)).ok());
    let before = files();
    let error = refusal(path.to_str().unwrap()).await;
    assert!(files() == before, "a file changed");
    error
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_has_one_store_at_a_time_under_any_name() {
    let place = Place::File(tempfile::tempdir().unwrap());
    let path = place.location().unwrap();
    let link = format!("{path}.link");
    std::os::unix::fs::symlink(&path, &link).unwrap();

    let (first, _feed) = place.open().await;
    assert_eq!(refusal(&link).await, StoreError::InUse);
    append(&first, 0, [draft(1)]).await;
    drop(first);

    let (second, _feed) = store::open(Some(&link)).await.unwrap();
    assert_eq!(stored(&second, 0).await, [envelope(1, 0, 1)]);
}

#[tokio::test]
async fn reads_and_writes_do_not_wait_for_each_other() {
    let place = Place::File(tempfile::tempdir().unwrap());
    let (store, _feed) = place.open().await;
    let reader = Connection::open(place.location().unwrap()).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM envelopes").unwrap();
    append(&store, 0, [draft(1)]).await;

    let (draft, mut pause) = pausing(1);
    let (appended, ceiling) = tokio::join!(append(&store, 0, [draft]), async {
        pause.reached().await;
        let ceiling = in_time(store.ceiling(Binding::D14n)).await;
        drop(pause);
        ceiling
    });
    assert_eq!((appended, ceiling), (vec![envelope(1, 0, 2)], Ok(cursor(&[(0, 1)]))));
}

#[tokio::test]
async fn a_missing_directory_is_a_lasting_failure() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("missing/db");
    let error = refusal(path.to_str().unwrap()).await;
    assert_eq!(error, StoreError::Failed(fs::read(path).unwrap_err().to_string()));
    assert!(!error.is_passing());
}
