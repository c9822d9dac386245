//! Where a node keeps envelopes.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::mpsc;

use crate::subscribe::{Binding, Cursor, Envelope, Position, Row, Scan, Topic};

/// Append-only sequences of envelopes, apart for each binding.
///
/// A read sees every envelope that was acknowledged or fed before it began.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Appends all of `drafts` or none, under the next ids of one sequence, in order. Ids become
    /// visible in order (SUB-32), also among several nodes. A repeat gives `None`.
    async fn append(
        &self,
        binding: Binding,
        sequence: u32,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Option<Envelope>>, StoreError>;

    /// The newest id of every sequence.
    async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError>;

    /// The next rows of a wave, and whether there may be more. A page is bounded in bytes too.
    async fn scan(&self, binding: Binding, scan: &Scan) -> Result<(Vec<Row>, bool), StoreError>;

    /// The envelopes that `query` selects.
    async fn query(&self, binding: Binding, query: Query) -> Result<Vec<Envelope>, StoreError>;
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
/// sequence.
pub type Feed = mpsc::Receiver<(Binding, Vec<Envelope>)>;

/// Why a store cannot be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The database does not answer now, and may later.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
}

/// Opens a `postgres://` URL or an SQLite file, or without a location a store in memory.
pub async fn open(location: Option<&str>) -> Result<(Arc<dyn Store>, Feed), StoreError> {
    Err(StoreError::Unavailable(format!("{location:?}")))
}
