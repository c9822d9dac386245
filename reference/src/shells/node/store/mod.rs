//! Where a node keeps envelopes. `docs/node.md` is the manual.
//!
//! SQLite and PostgreSQL each supply a few short statements (`tables`). Paging (`log`, `page`),
//! the search for a wave's rows (`search`) and the live feed (`feed`) are written once, above them.

mod backend;
mod batch;
mod error;
mod feed;
mod location;
mod log;
mod page;
mod postgres;
mod search;
mod seen;
mod sqlite;
mod tables;

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{Notify, mpsc, watch};

pub use self::backend::BackendLog;
pub use self::error::StoreError;
use self::location::Location;
use self::log::Log;
pub(super) use self::page::PAGE_BYTES;
use self::postgres::Postgres;
use self::sqlite::Sqlite;
pub use self::tables::BACKEND_SEQUENCE;
use self::tables::Tables;
use crate::cores::subscribe::{Binding, Cursor, Envelope, Position, Row, Scan, Topic};

/// Append-only sequences of envelopes, apart for each binding.
///
/// A read sees every envelope that was acknowledged or fed before it began.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Appends all of `drafts` or none, under the next ids of one sequence, in order. Ids become
    /// visible in order (SUB-32), also among several nodes. A repeat gives `None`.
    ///
    /// If the call is cancelled or the connection breaks, the batch may be stored all the same.
    async fn append(
        &self,
        binding: Binding,
        sequence: u32,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Option<Envelope>>, StoreError>;

    /// The newest id of every sequence but [`BACKEND_SEQUENCE`], which no read of this trait sees.
    async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError>;

    /// The next rows of a wave, and whether there may be more. A page is bounded in bytes too.
    async fn scan(&self, binding: Binding, scan: &Scan) -> Result<(Vec<Row>, bool), StoreError>;

    /// Like [`scan`](Self::scan), but the page should end once its payloads total `bytes`.
    async fn scan_within(
        &self,
        binding: Binding,
        scan: &Scan,
        _bytes: usize,
    ) -> Result<(Vec<Row>, bool), StoreError> {
        self.scan(binding, scan).await
    }

    /// The envelopes that `query` selects.
    async fn query(&self, binding: Binding, query: Query) -> Result<Vec<Envelope>, StoreError>;

    /// The reads of `xmtp.backend.v1`. By default there are none, and a node does not serve that binding.
    fn backend(&self) -> Option<BackendLog> {
        None
    }

    /// The health of the store's [`Feed`]. By default it is always healthy.
    fn feed_health(&self) -> FeedHealth {
        watch::channel(Ok(())).1
    }
}

/// An envelope that has no id yet.
pub struct Draft {
    /// Its topic.
    pub topic: Topic,
    /// If the topic has an envelope with this digest, the draft is a repeat and is dropped.
    pub digest: Option<[u8; 32]>,
    /// Makes the payload, which holds its own position.
    pub seal: Box<dyn FnOnce(Position) -> Bytes + Send>,
}

/// A read outside a wave.
#[derive(Clone, Debug)]
pub struct Query {
    /// The rows to read.
    pub filter: Filter,
    /// The most rows to return.
    pub limit: usize,
    /// No further row is added once the payloads total this much.
    pub bytes: usize,
}

/// Which rows a [`Query`] reads, and in which order.
#[derive(Clone, Debug)]
pub enum Filter {
    /// Those of these topics above the cursor, by position.
    Topics(Vec<Topic>, Cursor),
    /// Those of these sequences above the cursor, by position.
    Sequences(Vec<u32>, Cursor),
    /// Those of one topic in one sequence, from the newest below this position downwards.
    Before(Topic, Position),
}

/// Every envelope stored since the store was opened, by any node, once and in the order of its
/// sequence. It waits for a slow reader without delaying appends, and ends with its store.
pub type Feed = mpsc::Receiver<(Binding, Vec<Envelope>)>;

/// Holds an error while the [`Feed`] has a lasting fault.
///
/// Every change means that the feed was interrupted, even one from `Ok` to `Ok`: the store has then
/// lost envelopes, and the feed goes on from the store's new ceiling.
pub type FeedHealth = watch::Receiver<Result<(), StoreError>>;

/// Opens a `postgres://` URL or an SQLite file, or without a location a store in memory.
///
/// If the URL has no password, the environment variable `PGPASSWORD` supplies it.
pub async fn open(location: Option<&str>) -> Result<(Arc<dyn Store>, Feed), StoreError> {
    let grown = Arc::new(Notify::new());
    let tables: Arc<dyn Tables> = match location.map(Location::parse).transpose()? {
        None => Arc::new(Sqlite::in_memory(0, grown.clone()).await?),
        Some(Location::File(path)) => Arc::new(Sqlite::open(path.into(), grown.clone()).await?),
        Some(Location::Postgres(url)) => Arc::new(Postgres::open(url, grown.clone()).await?),
    };
    start(tables, grown).await
}

/// Opens a store in memory whose ids begin above the clock's microseconds (SUB-35).
///
/// Storing an envelope takes more than a microsecond, so an earlier store's ids are all lower. They
/// stay below 2^53, and so are exact in JSON, until the year 2255.
pub(super) async fn open_from_clock() -> Result<(Arc<dyn Store>, Feed), StoreError> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let grown = Arc::new(Notify::new());
    let tables = Sqlite::in_memory(now.as_micros() as u64, grown.clone()).await?;
    start(Arc::new(tables), grown).await
}

async fn start(
    tables: Arc<dyn Tables>,
    grown: Arc<Notify>,
) -> Result<(Arc<dyn Store>, Feed), StoreError> {
    let (feed, feeder) = feed::start(tables.clone(), grown).await?;
    Ok((Arc::new(Log::new(tables, feeder)), feed))
}
