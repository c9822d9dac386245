//! The tables in PostgreSQL, which several nodes may share.

mod append;
mod connect;
mod listen;
mod schema;

use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::{Client, Pool};
use futures_util::TryStreamExt;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;
use tokio_util::task::AbortOnDropHandle;

use super::seen::Seen;
use super::tables::{
    Found, Key, SAMPLE_BYTES, SHORT_TOPIC, Sequence, Span, Tables, Walked, binding_column, signed,
};
use super::{Draft, StoreError};
use crate::cores::subscribe::{Binding, Cursor, Envelope, Position, Topic};

const CEILING: &str = "SELECT sequence, last_id FROM lockstep.sequences WHERE binding = $1";

const WALK: &str = "
    SELECT id, CASE WHEN length(payload) <= $6 THEN payload END,
        CASE WHEN length(topic) <= $5 THEN topic END
    FROM lockstep.envelopes
    WHERE binding = $1 AND sequence = $2 AND id > $3 AND id <= $4 ORDER BY id";

const SEEK: &str = "
    SELECT id FROM unnest($1::bytea[], $2::bigint[], $3::bigint[]) AS wanted (key, after, last),
    LATERAL (
        SELECT id FROM lockstep.envelopes
        WHERE topic_key = key AND id > after AND id <= last ORDER BY id LIMIT $4
    ) AS found
    ORDER BY id LIMIT $4";

/// It has no order, because sorting would copy every payload once more.
const SEEK_EACH: &str = "
    SELECT id, CASE WHEN length(payload) <= $5 THEN payload END, place
    FROM unnest($1::bytea[], $2::bigint[], $3::bigint[]) WITH ORDINALITY AS wanted (key, after, last, place),
    LATERAL (
        SELECT id, payload FROM lockstep.envelopes
        WHERE topic_key = key AND id > after AND id <= last ORDER BY id LIMIT $4
    ) AS found";

const HEADS: &str = "
    SELECT (SELECT coalesce(max(id), 0) FROM lockstep.envelopes WHERE topic_key = key)
    FROM unnest($1::bytea[]) WITH ORDINALITY AS wanted (key, place) ORDER BY place";

const RECEIPTS: &str = "
    SELECT id FROM unnest($1::bytea[]) WITH ORDINALITY AS wanted (key, place)
    JOIN lockstep.receipts ON repeat_key = key ORDER BY place";

const SEEK_BACK: &str = "
    SELECT id FROM lockstep.envelopes WHERE topic_key = $1 AND id <= $2 ORDER BY id DESC LIMIT $3";

const SAMPLE: &str = "
    SELECT substring(payload FROM 1 FOR $4) FROM lockstep.envelopes
    WHERE binding = $1 AND sequence = $2 AND id = $3";

/// `LIMIT 1` keeps the join a lookup for each id. `length` does not load a large payload, and one
/// that is larger than `$5` is left out.
const FETCH: &str = "
    SELECT id, topic, CASE WHEN length(payload) <= $5 THEN payload END FROM (
        SELECT *, sum(length(payload)) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) AS total
        FROM unnest($3::bigint[]) WITH ORDINALITY AS wanted (id, place),
        LATERAL (
            SELECT topic, payload FROM lockstep.envelopes
            WHERE binding = $1 AND sequence = $2 AND id = wanted.id LIMIT 1
        ) AS found
    ) AS page
    WHERE total - length(payload) < $4 ORDER BY place";

const FETCH_LARGE: &str =
    "SELECT payload FROM lockstep.envelopes WHERE binding = $1 AND sequence = $2 AND id = $3";

/// A connection keeps a buffer of the size of its largest message. So one that has carried more than
/// this is closed.
const LARGE_BYTES: usize = 4 << 20;
/// A large payload is in memory several times while it is read.
const LARGE_READS: usize = 2;

pub(super) struct Postgres {
    /// Apart from the readers, so that appends that queue for a sequence cannot starve the feed.
    writers: Pool,
    readers: Pool,
    large_reads: Semaphore,
    seen: Seen,
    _listener: AbortOnDropHandle<()>,
}

impl Postgres {
    pub(super) async fn open(url: &str, grown: Arc<Notify>) -> Result<Self, StoreError> {
        let config = connect::configure(url)?;
        let writers = connect::pool(&config)?;
        let readers = connect::pool(&config)?;
        schema::prepare(&mut writers.get().await?).await?;
        let listener = tokio::spawn(listen::listen(config, grown));
        Ok(Self {
            writers,
            readers,
            large_reads: Semaphore::new(LARGE_READS),
            seen: Seen::default(),
            _listener: AbortOnDropHandle::new(listener),
        })
    }

    async fn read<T>(
        &self,
        sql: &str,
        values: &[&(dyn ToSql + Sync)],
        parse: impl Fn(&Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        in_time(async {
            let client = self.readers.get().await?;
            let statement = client.prepare_cached(sql).await?;
            // Each row is read while the server looks for the next.
            let mut rows = pin!(client.query_raw(&statement, values.iter().copied()).await?);
            let mut parsed = Vec::new();
            while let Some(row) = rows.try_next().await? {
                parsed.push(parse(&row)?);
            }
            Ok(parsed)
        })
        .await
    }

    async fn large_payload(&self, sequence: Sequence, id: u64) -> Result<Vec<u8>, StoreError> {
        let _turn = self.large_reads.acquire().await;
        let (binding, number) = sequence.columns();
        in_time(async {
            let client = Client::take(self.readers.get().await?);
            let row = client.query_one(FETCH_LARGE, &[&binding, &number, &signed(id)]).await?;
            Ok(row.try_get(0)?)
        })
        .await
    }
}

#[async_trait]
impl Tables for Postgres {
    fn base(&self) -> u64 {
        0
    }

    async fn append(
        &self,
        sequence: Sequence,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Option<Envelope>>, StoreError> {
        // In its own task, so that a caller who stops polling cannot keep the sequence locked.
        let client = self.writers.get().await?;
        let seen = self.seen.highest(sequence);
        let envelopes = tokio::spawn(append::append(client, sequence, seen, drafts)).await??;
        let last = envelopes.iter().flatten().next_back();
        self.seen.note(sequence.binding, last.map(|last| last.position));
        Ok(envelopes)
    }

    async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError> {
        let newest = self
            .read(CEILING, &[&binding_column(binding)], |row| {
                Ok(Position { sequence: unsigned(row, 0)?, id: unsigned(row, 1)? })
            })
            .await?;
        let ceiling = Cursor::from_iter(newest);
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
        let after = signed(span.after);
        let last = signed(span.last);
        let small = length(small);
        self.read(WALK, &[&binding, &number, &after, &last, &SHORT_TOPIC, &small], |row| {
            let topic: Option<&[u8]> = row.try_get(2)?;
            Ok(Walked { topic: topic.map(Topic::copy_of), row: found(row)? })
        })
        .await
    }

    async fn seek(&self, topics: Vec<(Key, Span)>, limit: usize) -> Result<Vec<u64>, StoreError> {
        let (keys, afters, lasts) = columns(&topics);
        self.read(SEEK, &[&keys, &afters, &lasts, &signed(limit)], |row| unsigned(row, 0)).await
    }

    async fn seek_each(
        &self,
        topics: Vec<(Key, Span)>,
        limit: usize,
        small: usize,
    ) -> Result<Vec<Vec<Found>>, StoreError> {
        let (keys, afters, lasts) = columns(&topics);
        let values: [&(dyn ToSql + Sync); _] =
            [&keys, &afters, &lasts, &signed(limit), &length(small)];
        let mut rows: Vec<(usize, Found)> =
            self.read(SEEK_EACH, &values, |row| Ok((unsigned(row, 2)?, found(row)?))).await?;
        rows.sort_by_key(|(place, row)| (*place, row.id));

        let mut lists = Vec::from_iter(topics.iter().map(|_| Vec::new()));
        for (place, row) in rows {
            lists[place - 1].push(row);
        }
        Ok(lists)
    }

    async fn heads(&self, topics: Vec<Key>) -> Result<Vec<u64>, StoreError> {
        self.read(HEADS, &[&append::slices(&topics)], |row| unsigned(row, 0)).await
    }

    async fn receipts(&self, keys: Vec<Key>) -> Result<Vec<u64>, StoreError> {
        self.read(RECEIPTS, &[&append::slices(&keys)], |row| unsigned(row, 0)).await
    }

    async fn seek_back(&self, topic: Key, last: u64, limit: usize) -> Result<Vec<u64>, StoreError> {
        let key = &topic[..];
        let last = signed(last);
        let limit = signed(limit);
        self.read(SEEK_BACK, &[&key, &last, &limit], |row| unsigned(row, 0)).await
    }

    async fn sample(&self, sequence: Sequence, id: u64) -> Result<Option<Vec<u8>>, StoreError> {
        let (binding, number) = sequence.columns();
        let id = signed(id);
        let mut found: Vec<Vec<u8>> = self
            .read(SAMPLE, &[&binding, &number, &id, &SAMPLE_BYTES], |row| Ok(row.try_get(0)?))
            .await?;
        Ok(found.pop())
    }

    async fn fetch(
        &self,
        sequence: Sequence,
        ids: Vec<u64>,
        bytes: usize,
    ) -> Result<Vec<Envelope>, StoreError> {
        let (binding, number) = sequence.columns();
        let ids: Vec<_> = ids.into_iter().map(signed).collect();
        let values: [&(dyn ToSql + Sync); _] =
            [&binding, &number, &ids, &signed(bytes), &(LARGE_BYTES as i32)];
        let rows: Vec<(u64, Vec<u8>, Option<Vec<u8>>)> = self
            .read(FETCH, &values, |row| Ok((unsigned(row, 0)?, row.try_get(1)?, row.try_get(2)?)))
            .await?;

        let mut envelopes = Vec::with_capacity(rows.len());
        for (id, topic, payload) in rows {
            let payload = match payload {
                Some(payload) => payload,
                None => self.large_payload(sequence, id).await?,
            };
            let topic = Topic::new(topic);
            envelopes.push(Envelope { topic, position: sequence.at(id), payload: payload.into() });
        }
        Ok(envelopes)
    }
}

/// A server that hangs, or a table that stays locked, fails like a broken connection.
async fn in_time<T>(read: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let result = timeout(connect::PATIENCE, read).await;
    result.map_err(|_| StoreError::Unavailable("a read took too long".into()))?
}

/// Topics and the two ends of their spans, as three arrays.
fn columns(topics: &[(Key, Span)]) -> (Vec<&[u8]>, Vec<i64>, Vec<i64>) {
    topics.iter().map(|(key, span)| (&key[..], signed(span.after), signed(span.last))).collect()
}

/// A bound on a `length`, which is an `integer`.
fn length(bytes: usize) -> i32 {
    bytes.try_into().unwrap_or(i32::MAX)
}

/// Reads a row that begins with an id and a payload.
fn found(row: &Row) -> Result<Found, StoreError> {
    let payload: Option<Vec<u8>> = row.try_get(1)?;
    Ok(Found { id: unsigned(row, 0)?, payload: payload.map(Into::into) })
}

/// Reads a `bigint` that the schema keeps in the range of `T`.
fn unsigned<T: TryFrom<i64>>(row: &Row, column: usize) -> Result<T, StoreError> {
    let number: i64 = row.try_get(column)?;
    T::try_from(number).map_err(|_| StoreError::Failed(format!("{number} is out of range")))
}
