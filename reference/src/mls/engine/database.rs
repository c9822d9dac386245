//! The client's SQLite file, and openmls's view of it.

use std::fs::File;
use std::io;
use std::path::Path;

use openmls::prelude::OpenMlsProvider;
use openmls_rust_crypto::RustCrypto;
use openmls_sqlite_storage::{Codec, SqliteStorageProvider};
use rusqlite::{Connection, OpenFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::mls::Error;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"LkCl");
const VERSION: i32 = 1;

/// Opens the file, or a database in memory. It stays locked until the connection is dropped.
pub(super) fn open(path: Option<&Path>) -> Result<Connection, Error> {
    let mut connection = match path {
        None => Connection::open_in_memory()?,
        Some(path) => {
            create_private(path).map_err(Error::storage)?;
            // SQLite gives names like `:memory:` a meaning, and would create the target of a broken
            // link for everyone to read.
            let path = path.canonicalize().map_err(Error::storage)?;
            // A first look that cannot write, so that a stranger's file stays as it is.
            let bytes = path.metadata().map_or(0, |file| file.len());
            // SQLite would take a file of one byte for an empty one.
            if bytes == 1 {
                return Err(Error::Foreign);
            }
            if bytes > 0 {
                let look = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
                look.busy_timeout(Default::default())?;
                is_new(&look)?;
            }
            Connection::open(&path)?
        }
    };
    // A commit must be on the disk before its request leaves, or a key could be used twice.
    connection.busy_timeout(Default::default())?;
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;",
    )?;

    let transaction =
        connection.transaction_with_behavior(rusqlite::TransactionBehavior::Exclusive)?;
    if is_new(&transaction)? {
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    transaction.commit()?;
    SqliteStorageProvider::<Json, _>::new(&mut connection)
        .run_migrations()
        .map_err(Error::storage)?;
    Ok(connection)
}

/// The file holds private keys, so a new one is for its owner alone. SQLite gives the journal the
/// same mode. An existing file is not opened: closing it would drop this process's locks on it.
fn create_private(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn is_new(connection: &Connection) -> Result<bool, Error> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match connection.query_row(query, [], |row| <(i32, i32, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) if version > VERSION => Err(Error::Newer(version)),
        _ => Err(Error::Foreign),
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(Error::storage)
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(Error::storage)
}

#[derive(Default)]
pub(super) struct Json;

impl Codec for Json {
    type Error = serde_json::Error;

    fn to_vec<T: Serialize>(value: &T) -> Result<Vec<u8>, Self::Error> {
        serde_json::to_vec(value)
    }

    fn from_slice<T: DeserializeOwned>(slice: &[u8]) -> Result<T, Self::Error> {
        serde_json::from_slice(slice)
    }
}

/// Makes openmls write inside the transaction that `db` is in.
pub(super) struct Provider<'a> {
    pub(super) db: &'a Connection,
    crypto: &'a RustCrypto,
    storage: SqliteStorageProvider<Json, &'a Connection>,
}

impl<'a> Provider<'a> {
    pub(super) fn new(db: &'a Connection, crypto: &'a RustCrypto) -> Self {
        Self { db, crypto, storage: SqliteStorageProvider::new(db) }
    }
}

impl<'a> OpenMlsProvider for Provider<'a> {
    type CryptoProvider = RustCrypto;
    type RandProvider = RustCrypto;
    type StorageProvider = SqliteStorageProvider<Json, &'a Connection>;

    fn storage(&self) -> &Self::StorageProvider {
        &self.storage
    }

    fn crypto(&self) -> &RustCrypto {
        self.crypto
    }

    fn rand(&self) -> &RustCrypto {
        self.crypto
    }
}
