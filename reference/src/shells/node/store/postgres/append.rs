//! The transaction that appends a batch.
//!
//! It claims its repeat keys in order, and then takes its ids. Every append locks in this order,
//! so none can deadlock. Taking ids locks the sequence's row until the commit is visible, so ids
//! become visible in order, whichever nodes append (SUB-32).

use std::collections::HashSet;

use deadpool_postgres::{Client, Transaction};
use tokio::task::spawn_blocking;

use super::{LARGE_BYTES, unsigned};
use crate::cores::subscribe::Envelope;
use crate::shells::node::store::batch::Batch;
use crate::shells::node::store::tables::{Key, Sequence, signed};
use crate::shells::node::store::{Draft, StoreError};

const CLAIM_KEYS: &str = "
    INSERT INTO lockstep.digests SELECT unnest($1::bytea[])
    ON CONFLICT DO NOTHING RETURNING repeat_key";

/// The notification is sent by the commit, and only then.
const TAKE_IDS: &str = "
    INSERT INTO lockstep.sequences VALUES ($1, $2, $4::bigint + $3::bigint)
    ON CONFLICT (binding, sequence) DO UPDATE SET last_id = greatest(sequences.last_id, $4) + $3
    RETURNING last_id - $3, pg_notify('lockstep', '')";

const INSERT: &str = "
    INSERT INTO lockstep.envelopes
    SELECT $1, $2, * FROM unnest($3::bigint[], $4::bytea[], $5::bytea[], $6::bytea[])";

const INSERT_RECEIPTS: &str =
    "INSERT INTO lockstep.receipts SELECT * FROM unnest($1::bytea[], $2::bigint[])";

/// Takes ids above both the sequence's newest and `seen`.
pub(super) async fn append(
    mut client: Client,
    sequence: Sequence,
    seen: u64,
    drafts: Vec<Draft>,
) -> Result<Vec<Option<Envelope>>, StoreError> {
    let mut batch = Batch::new(sequence, drafts);
    let transaction = client.transaction().await?;
    let new = claim(&transaction, batch.repeat_keys().into_iter().collect()).await?;
    batch.drop_repeats(new);
    if batch.count() == 0 {
        return Ok(batch.seal(0));
    }

    let after = take_ids(&transaction, sequence, seen, batch.count()).await?;
    insert_receipts(&transaction, batch.receipts(after)).await?;
    // Sealing may sign every envelope, which is too slow for an async thread.
    let envelopes = spawn_blocking(move || batch.seal(after)).await?;
    insert(&transaction, sequence, &envelopes).await?;
    transaction.commit().await?;

    let bytes: usize = envelopes.iter().flatten().map(|envelope| envelope.payload.len()).sum();
    if bytes > LARGE_BYTES {
        drop(Client::take(client));
    }
    Ok(envelopes)
}

/// Returns the keys that are new. Waits for any other transaction that has claimed one.
async fn claim(transaction: &Transaction<'_>, keys: Vec<Key>) -> Result<HashSet<Key>, StoreError> {
    if keys.is_empty() {
        return Ok(HashSet::new());
    }
    let statement = transaction.prepare_cached(CLAIM_KEYS).await?;
    let rows = transaction.query(&statement, &[&slices(&keys)]).await?;
    let new: HashSet<&[u8]> = rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?;
    Ok(keys.into_iter().filter(|key| new.contains(&key[..])).collect())
}

/// Returns the id before the first one taken.
async fn take_ids(
    transaction: &Transaction<'_>,
    sequence: Sequence,
    seen: u64,
    count: usize,
) -> Result<u64, StoreError> {
    let (binding, number) = sequence.columns();
    let statement = transaction.prepare_cached(TAKE_IDS).await?;
    let row = transaction
        .query_one(&statement, &[&binding, &number, &signed(count), &signed(seen)])
        .await?;
    unsigned(&row, 0)
}

async fn insert(
    transaction: &Transaction<'_>,
    sequence: Sequence,
    envelopes: &[Option<Envelope>],
) -> Result<(), StoreError> {
    let (binding, number) = sequence.columns();
    let rows: Vec<_> = envelopes.iter().flatten().collect();
    let ids: Vec<_> = rows.iter().map(|row| signed(row.position.id)).collect();
    let keys: Vec<_> = rows.iter().map(|row| sequence.topic_key(&row.topic)).collect();
    let keys = slices(&keys);
    let topics: Vec<_> = rows.iter().map(|row| row.topic.as_bytes()).collect();
    let payloads: Vec<_> = rows.iter().map(|row| &row.payload[..]).collect();

    let statement = transaction.prepare_cached(INSERT).await?;
    transaction.execute(&statement, &[&binding, &number, &ids, &keys, &topics, &payloads]).await?;
    Ok(())
}

async fn insert_receipts(
    transaction: &Transaction<'_>,
    receipts: Vec<(Key, u64)>,
) -> Result<(), StoreError> {
    if receipts.is_empty() {
        return Ok(());
    }
    let keys: Vec<_> = receipts.iter().map(|(key, _)| &key[..]).collect();
    let ids: Vec<_> = receipts.iter().map(|&(_, id)| signed(id)).collect();
    let statement = transaction.prepare_cached(INSERT_RECEIPTS).await?;
    transaction.execute(&statement, &[&keys, &ids]).await?;
    Ok(())
}

pub(super) fn slices(keys: &[Key]) -> Vec<&[u8]> {
    keys.iter().map(|key| &key[..]).collect()
}
