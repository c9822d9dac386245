//! Databases to test on, and short ways to write and read them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use lockstep_reference::node::store::{self, Draft, Feed, Filter, Query, Store, StoreError};
use lockstep_reference::subscribe::{Binding, Cursor, Envelope, Position, Topic};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio_postgres::{Client, NoTls};

pub(crate) const MIB: usize = 1 << 20;

/// Runs each of these `async fn(&Place)` on every store.
macro_rules! on_every_store {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::harness::{Database, Place, in_time};

            #[tokio::test(flavor = "multi_thread")]
            async fn memory() {
                in_time(super::$test(&Place::Memory)).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn file() {
                in_time(super::$test(&Place::File(tempfile::tempdir().unwrap()))).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                in_time(super::$test(&Place::Postgres(Database::create().await))).await;
            }
        }
    )+};
}
pub(crate) use on_every_store;

/// Turns a hang into a failure.
pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("the test hangs")
}

pub(crate) enum Place {
    Memory,
    File(TempDir),
    Postgres(Database),
}

impl Place {
    pub(crate) fn location(&self) -> Option<String> {
        match self {
            Self::Memory => None,
            Self::File(directory) => Some(directory.path().join("db").display().to_string()),
            Self::Postgres(database) => Some(database.url()),
        }
    }

    pub(crate) async fn open(&self) -> (Arc<dyn Store>, Feed) {
        store::open(self.location().as_deref()).await.unwrap()
    }
}

/// Why a location cannot be opened.
pub(crate) async fn refusal(location: &str) -> StoreError {
    store::open(Some(location)).await.err().expect("the store opened")
}

/// An empty PostgreSQL database. It is dropped with this, unless the test has failed.
pub(crate) struct Database {
    pub(crate) name: String,
}

impl Database {
    pub(crate) async fn create() -> Self {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
        let name = format!("lockstep_{time}_{}", SERIAL.fetch_add(1, Ordering::Relaxed));
        administer(&format!("CREATE DATABASE {name}")).await;
        Self { name }
    }

    pub(crate) fn url(&self) -> String {
        let server = server_url();
        let separator = if server.contains('?') { '&' } else { '?' };
        format!("{server}{separator}dbname={}", self.name)
    }

    pub(crate) async fn client(&self) -> Client {
        connect(&self.url()).await
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let sql = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        let runtime = tokio::runtime::Handle::current();
        tokio::task::block_in_place(|| runtime.block_on(administer(&sql)));
    }
}

/// Runs a statement from outside the tests' own databases.
pub(crate) async fn administer(sql: &str) {
    connect(&server_url()).await.batch_execute(sql).await.unwrap();
}

fn server_url() -> String {
    std::env::var("LOCKSTEP_TEST_POSTGRES").expect(
        "set LOCKSTEP_TEST_POSTGRES to a postgres:// URL whose user may create databases, \
         or run the tests under .ci/with-postgres",
    )
}

async fn connect(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

pub(crate) fn topic(number: u64) -> Topic {
    Topic::new([&[0][..], &number.to_be_bytes()].concat())
}

pub(crate) fn at(sequence: u32, id: u64) -> Position {
    Position { sequence, id }
}

pub(crate) fn cursor(entries: &[(u32, u64)]) -> Cursor {
    entries.iter().map(|&(sequence, id)| at(sequence, id)).collect()
}

/// What [`draft`] becomes at a position.
pub(crate) fn envelope(topic_number: u64, sequence: u32, id: u64) -> Envelope {
    let position = at(sequence, id);
    Envelope { topic: topic(topic_number), position, payload: payload(position) }
}

fn payload(position: Position) -> Bytes {
    format!("{}:{}", position.sequence, position.id).into()
}

pub(crate) fn draft(topic_number: u64) -> Draft {
    Draft { topic: topic(topic_number), digest: None, seal: Box::new(payload) }
}

pub(crate) fn with_digest(topic_number: u64, digest: u8) -> Draft {
    Draft { digest: Some([digest; 32]), ..draft(topic_number) }
}

pub(crate) fn of_size(topic_number: u64, bytes: usize) -> Draft {
    Draft { seal: Box::new(move |_| vec![7; bytes].into()), ..draft(topic_number) }
}

/// A draft whose append stops inside its transaction, with its ids taken.
pub(crate) fn pausing(topic_number: u64) -> (Draft, Pause) {
    let (reach, reached) = oneshot::channel();
    let (resume, resumed) = oneshot::channel();
    let seal = move |position| {
        let _ = reach.send(());
        let _ = resumed.blocking_recv();
        payload(position)
    };
    (Draft { seal: Box::new(seal), ..draft(topic_number) }, Pause { reached, _resume: resume })
}

/// The append goes on when this is dropped.
pub(crate) struct Pause {
    reached: oneshot::Receiver<()>,
    _resume: oneshot::Sender<()>,
}

impl Pause {
    pub(crate) async fn reached(&mut self) {
        in_time(&mut self.reached).await.unwrap();
    }
}

/// Appends on d14n, and returns the envelopes that were not repeats.
pub(crate) async fn append(
    store: &Arc<dyn Store>,
    sequence: u32,
    drafts: impl IntoIterator<Item = Draft>,
) -> Vec<Envelope> {
    let drafts = drafts.into_iter().collect();
    store.append(Binding::D14n, sequence, drafts).await.unwrap().into_iter().flatten().collect()
}

/// Queries d14n, without limits.
pub(crate) async fn append_to_backend(
    store: &Arc<dyn Store>,
    drafts: impl IntoIterator<Item = Draft>,
) {
    store.append(Binding::V3, store::BACKEND_SEQUENCE, drafts.into_iter().collect()).await.unwrap();
}

pub(crate) async fn query(store: &Arc<dyn Store>, filter: Filter) -> Vec<Envelope> {
    let query = Query { filter, limit: usize::MAX, bytes: usize::MAX };
    store.query(Binding::D14n, query).await.unwrap()
}

pub(crate) async fn stored(store: &Arc<dyn Store>, sequence: u32) -> Vec<Envelope> {
    query(store, Filter::Sequences(vec![sequence], Cursor::default())).await
}

/// Reads a feed of d14n until it has given at least `count` envelopes.
pub(crate) async fn fed(feed: &mut Feed, count: usize) -> Vec<Envelope> {
    let mut envelopes = Vec::new();
    while envelopes.len() < count {
        let (binding, page) = in_time(feed.recv()).await.expect("the feed ended");
        assert_eq!(binding, Binding::D14n);
        envelopes.extend(page);
    }
    envelopes
}
