//! Recognising and creating the schema `lockstep`.

use deadpool_postgres::{Client, Transaction};

use crate::shells::node::store::StoreError;
use crate::shells::node::store::tables::{SCHEMA_VERSION, is_old};

/// Nodes that start together take turns under this advisory lock.
const SETUP_LOCK: i64 = i64::from_be_bytes(*b"Lockstep");

/// Gives no row if the schema is missing.
const INSPECT: &str = "
    SELECT
        NOT EXISTS (
            SELECT FROM pg_depend WHERE refclassid = schema.tableoid AND refobjid = schema.oid
                AND deptype = 'n'
        ) AS is_empty,
        EXISTS (
            SELECT FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
            WHERE relnamespace = schema.oid AND relname = 'store_version'
                AND attname = 'lockstep_version' AND atttypid = 'integer'::regtype
        ) AS is_marked
    FROM pg_namespace AS schema WHERE nspname = 'lockstep'";

/// Creates the store if the schema is missing or empty, and migrates one of an earlier version. A
/// refusal writes nothing.
pub(super) async fn prepare(client: &mut Client) -> Result<(), StoreError> {
    let transaction = client.transaction().await?;
    transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&SETUP_LOCK]).await?;

    match transaction.query_opt(INSPECT, &[]).await? {
        None => transaction.batch_execute("CREATE SCHEMA lockstep").await?,
        Some(schema) if schema.try_get("is_empty")? => {}
        Some(schema) if schema.try_get("is_marked")? => {
            let read = "SELECT coalesce(max(lockstep_version), 0) FROM lockstep.store_version";
            let version = transaction.query_one(read, &[]).await?.try_get(0)?;
            return if is_old(version)? { migrate(transaction).await } else { Ok(()) };
        }
        Some(_) => return Err(StoreError::Foreign),
    }

    transaction.batch_execute(include_str!("schema.sql")).await?;
    migrate(transaction).await
}

/// Takes the tables of version 1 to the present one, and commits.
async fn migrate(transaction: Transaction<'_>) -> Result<(), StoreError> {
    transaction.batch_execute(include_str!("receipts.sql")).await?;
    transaction.execute("DELETE FROM lockstep.store_version", &[]).await?;
    let mark = "INSERT INTO lockstep.store_version VALUES ($1)";
    transaction.execute(mark, &[&SCHEMA_VERSION]).await?;
    Ok(transaction.commit().await?)
}
