//! The tables in SQLite. There is one writer, so ids become visible in order (SUB-32).

mod file;
mod pool;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};
use tokio::sync::Notify;

use self::pool::Pool;
use super::batch::Batch;
use super::seen::Seen;
use super::tables::{
    Found, Key, SAMPLE_BYTES, SHORT_TOPIC, Sequence, Span, Tables, Walked, binding_column, signed,
};
use super::{Draft, StoreError};
use crate::cores::subscribe::{Binding, Cursor, Envelope, Position, Topic};

const CLAIM_KEY: &str = "INSERT INTO digests VALUES (?1) ON CONFLICT DO NOTHING";

const TAKE_IDS: &str = "
    INSERT INTO sequences VALUES (?1, ?2, ?4 + ?3)
    ON CONFLICT DO UPDATE SET last_id = max(last_id, ?4) + ?3
    RETURNING last_id - ?3";

const INSERT: &str = "INSERT INTO envelopes VALUES (?1, ?2, ?3, ?4, ?5, ?6)";

const INSERT_RECEIPT: &str = "INSERT INTO receipts VALUES (?1, ?2)";

const RECEIPT: &str = "SELECT id FROM receipts WHERE repeat_key = ?1";

const HEAD: &str = "SELECT coalesce(max(id), 0) FROM envelopes WHERE topic_key = ?1";

const CEILING: &str = "SELECT sequence, last_id FROM sequences WHERE binding = ?1";

const WALK: &str = "
    SELECT id, CASE WHEN length(payload) <= ?6 THEN payload END,
        CASE WHEN length(topic) <= ?5 THEN topic END
    FROM envelopes
    WHERE binding = ?1 AND sequence = ?2 AND id > ?3 AND id <= ?4 ORDER BY id";

// These three are limited by reading no further: SQLite compiles a statement anew for a bound LIMIT.
const SEEK: &str =
    "SELECT id FROM envelopes WHERE topic_key = ?1 AND id > ?2 AND id <= ?3 ORDER BY id";

const SEEK_PAYLOADS: &str = "
    SELECT id, CASE WHEN length(payload) <= ?4 THEN payload END FROM envelopes
    WHERE topic_key = ?1 AND id > ?2 AND id <= ?3 ORDER BY id";

const SEEK_BACK: &str =
    "SELECT id FROM envelopes WHERE topic_key = ?1 AND id <= ?2 ORDER BY id DESC";

// Of an empty blob, `substr` gives NULL.
const SAMPLE: &str = "
    SELECT coalesce(substr(payload, 1, ?4), x'') FROM envelopes
    WHERE binding = ?1 AND sequence = ?2 AND id = ?3";

const FETCH: &str =
    "SELECT topic, payload FROM envelopes WHERE binding = ?1 AND sequence = ?2 AND id = ?3";

pub(super) struct Sqlite {
    pool: Pool,
    base: u64,
    seen: Seen,
    grown: Arc<Notify>,
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf, grown: Arc<Notify>) -> Result<Self, StoreError> {
        Ok(Self { pool: Pool::open(path).await?, base: 0, seen: Seen::default(), grown })
    }

    pub(super) async fn in_memory(base: u64, grown: Arc<Notify>) -> Result<Self, StoreError> {
        Ok(Self { pool: Pool::in_memory().await?, base, seen: Seen::default(), grown })
    }

    /// The id that `sql` gives for each key that it gives one for.
    async fn look_up(&self, sql: &'static str, keys: Vec<Key>) -> Result<Vec<u64>, StoreError> {
        self.read(move |connection| {
            let mut statement = connection.prepare_cached(sql)?;
            let ids =
                keys.iter().map(|key| statement.query_row([key], |row| row.get(0)).optional());
            ids.filter_map(Result::transpose).collect()
        })
        .await
    }

    /// Reads in a transaction, so that SQLite takes its locks once and not for every statement.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.pool.reader().run(|connection| work(&*connection.transaction()?)).await
    }
}

#[async_trait]
impl Tables for Sqlite {
    fn base(&self) -> u64 {
        self.base
    }

    async fn append(
        &self,
        sequence: Sequence,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Option<Envelope>>, StoreError> {
        let grown = self.grown.clone();
        let floor = self.seen.highest(sequence).max(self.base);
        let work = move |connection: &mut Connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let envelopes = insert(&transaction, sequence, floor, drafts)?;
            transaction.commit()?;
            // Here, because the caller may be gone by now.
            grown.notify_one();
            Ok(envelopes)
        };
        let envelopes = self.pool.writer().run(work).await?;
        let last = envelopes.iter().flatten().next_back();
        self.seen.note(sequence.binding, last.map(|last| last.position));
        Ok(envelopes)
    }

    async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError> {
        let ceiling: Cursor = self
            .read(move |connection| {
                connection
                    .prepare_cached(CEILING)?
                    .query_map([binding_column(binding)], |row| {
                        Ok(Position { sequence: row.get(0)?, id: row.get(1)? })
                    })?
                    .collect()
            })
            .await?;
        self.seen.note(binding, ceiling.iter());
        Ok(ceiling)
    }

    async fn walk(
        &self,
        sequence: Sequence,
        span: Span,
        small: usize,
    ) -> Result<Vec<Walked>, StoreError> {
        let (binding, number) = sequence.columns();
        let values =
            (binding, number, signed(span.after), signed(span.last), SHORT_TOPIC, signed(small));
        self.read(move |connection| {
            connection
                .prepare_cached(WALK)?
                .query_map(values, |row| {
                    let topic = row.get_ref(2)?.as_blob_or_null()?.map(Topic::copy_of);
                    Ok(Walked { topic, row: found(row)? })
                })?
                .collect()
        })
        .await
    }

    async fn seek(&self, topics: Vec<(Key, Span)>, limit: usize) -> Result<Vec<u64>, StoreError> {
        self.read(move |connection| {
            let mut seek = connection.prepare_cached(SEEK)?;
            let mut ids = Vec::new();
            for (key, span) in topics {
                let values = (key, signed(span.after), signed(span.last));
                for id in seek.query_map(values, |row| row.get(0))?.take(limit) {
                    ids.push(id?);
                }
            }
            ids.sort_unstable();
            ids.truncate(limit);
            Ok(ids)
        })
        .await
    }

    async fn seek_each(
        &self,
        topics: Vec<(Key, Span)>,
        limit: usize,
        small: usize,
    ) -> Result<Vec<Vec<Found>>, StoreError> {
        self.read(move |connection| {
            let mut seek = connection.prepare_cached(SEEK_PAYLOADS)?;
            let mut lists = Vec::with_capacity(topics.len());
            for (key, span) in topics {
                let values = (key, signed(span.after), signed(span.last), signed(small));
                lists.push(seek.query_map(values, found)?.take(limit).collect::<Result<_, _>>()?);
            }
            Ok(lists)
        })
        .await
    }

    async fn heads(&self, topics: Vec<Key>) -> Result<Vec<u64>, StoreError> {
        self.look_up(HEAD, topics).await
    }

    async fn receipts(&self, keys: Vec<Key>) -> Result<Vec<u64>, StoreError> {
        self.look_up(RECEIPT, keys).await
    }

    async fn seek_back(&self, topic: Key, last: u64, limit: usize) -> Result<Vec<u64>, StoreError> {
        self.read(move |connection| {
            let mut seek = connection.prepare_cached(SEEK_BACK)?;
            seek.query_map((topic, signed(last)), |row| row.get(0))?.take(limit).collect()
        })
        .await
    }

    async fn sample(&self, sequence: Sequence, id: u64) -> Result<Option<Vec<u8>>, StoreError> {
        let (binding, number) = sequence.columns();
        let values = (binding, number, signed(id), SAMPLE_BYTES);
        self.read(move |connection| {
            connection.prepare_cached(SAMPLE)?.query_row(values, |row| row.get(0)).optional()
        })
        .await
    }

    async fn fetch(
        &self,
        sequence: Sequence,
        ids: Vec<u64>,
        bytes: usize,
    ) -> Result<Vec<Envelope>, StoreError> {
        let (binding, number) = sequence.columns();
        self.read(move |connection| {
            let mut fetch = connection.prepare_cached(FETCH)?;
            let mut envelopes = Vec::with_capacity(ids.len());
            let mut total = 0;
            for id in ids {
                let row = fetch.query_row((binding, number, signed(id)), |row| row.try_into());
                let Some::<(Vec<u8>, Vec<u8>)>((topic, payload)) = row.optional()? else {
                    continue;
                };
                total += payload.len();
                let topic = Topic::new(topic);
                let payload = payload.into();
                envelopes.push(Envelope { topic, position: sequence.at(id), payload });
                if total >= bytes {
                    break;
                }
            }
            Ok(envelopes)
        })
        .await
    }
}

/// Reads a row that begins with an id and a payload.
fn found(row: &Row) -> rusqlite::Result<Found> {
    let payload: Option<Vec<u8>> = row.get(1)?;
    Ok(Found { id: row.get(0)?, payload: payload.map(Into::into) })
}

/// Takes ids above both the sequence's newest and `floor`.
fn insert(
    transaction: &Connection,
    sequence: Sequence,
    floor: u64,
    drafts: Vec<Draft>,
) -> rusqlite::Result<Vec<Option<Envelope>>> {
    let mut batch = Batch::new(sequence, drafts);
    let mut new = HashSet::new();
    for key in batch.repeat_keys() {
        if transaction.prepare_cached(CLAIM_KEY)?.execute([key])? == 1 {
            new.insert(key);
        }
    }
    batch.drop_repeats(new);
    if batch.count() == 0 {
        return Ok(batch.seal(0));
    }

    let (binding, number) = sequence.columns();
    let mut take_ids = transaction.prepare_cached(TAKE_IDS)?;
    let after = take_ids.query_row((binding, number, batch.count(), floor), |row| row.get(0))?;
    for receipt in batch.receipts(after) {
        transaction.prepare_cached(INSERT_RECEIPT)?.execute(receipt)?;
    }
    let envelopes = batch.seal(after);

    let mut insert = transaction.prepare_cached(INSERT)?;
    for Envelope { topic, position, payload } in envelopes.iter().flatten() {
        let key = sequence.topic_key(topic);
        insert.execute((binding, number, position.id, key, topic.as_bytes(), &payload[..]))?;
    }
    Ok(envelopes)
}
