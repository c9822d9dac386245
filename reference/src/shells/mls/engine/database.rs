//! The client's SQLite file, and openmls's view of it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use openmls::prelude::OpenMlsProvider;
use openmls_rust_crypto::RustCrypto;
use openmls_sqlite_storage::{Codec, SqliteStorageProvider};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::migration;
use crate::shells::mls::Error;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"LkCl");
const VERSION: i32 = 4;

/// When a transaction must be on the disk. A crash of the process undoes none that has committed.
#[derive(Clone, Copy)]
pub(super) enum Durability {
    /// Before its commit returns. A request must be saved so before it leaves, or a key could be used
    /// twice.
    Now,
    /// With the next such transaction, or at the end of the sync. It is for a step that a later
    /// round takes again if a power loss undoes it.
    Later,
}

/// Opens the file, or a database in memory. It stays locked until the connection is dropped.
pub(super) fn open(path: Option<&Path>) -> Result<Connection, Error> {
    let mut connection = match path {
        Some(path) => open_file(path)?,
        None => Connection::open_in_memory()?,
    };
    connection.busy_timeout(Default::default())?;
    // Deleted keys are overwritten, and reach no temporary file. Without `fullfsync`, macOS reports
    // a write as done while it is still in the drive's cache.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;",
    )?;

    let transaction = connection.transaction_with_behavior(TransactionBehavior::Exclusive)?;
    let found = version(&transaction)?;
    if found == 0 {
        transaction.execute_batch(include_str!("schema/version-1.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", 1)?;
    }
    transaction.commit()?;
    if found == 1 {
        // Version 1 left what it deleted in the file's free pages.
        connection.execute_batch("VACUUM")?;
    }
    SqliteStorageProvider::<Json, _>::new(&mut connection)
        .run_migrations()
        .map_err(Error::storage)?;
    if found < VERSION {
        let transaction = connection.transaction()?;
        if found < 2 {
            migration::to_version_2(&transaction)?;
        }
        if found < 3 {
            migration::to_version_3(&transaction)?;
        }
        transaction.execute_batch(include_str!("schema/version-4.sql"))?;
        transaction.pragma_update(None, "user_version", VERSION)?;
        transaction.commit()?;
    }
    Ok(connection)
}

pub(super) fn begin(db: &Connection, durability: Durability) -> Result<Transaction<'_>, Error> {
    db.execute_batch(match durability {
        Durability::Now => "PRAGMA synchronous = FULL",
        Durability::Later => "PRAGMA synchronous = NORMAL",
    })?;
    Ok(db.unchecked_transaction()?)
}

fn open_file(path: &Path) -> Result<Connection, Error> {
    create_private(path).map_err(Error::storage)?;
    // SQLite gives names like `:memory:` a meaning, and would create the target of a broken link for
    // everyone to read.
    let path = path.canonicalize().map_err(Error::storage)?;
    match path.metadata().map_err(Error::storage)?.len() {
        0 => {}
        // SQLite would take a file of one byte for an empty one.
        1 => return Err(Error::Foreign),
        _ => {
            // A first look that cannot write, so that a stranger's file stays as it is.
            let look = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            look.busy_timeout(Default::default())?;
            version(&look)?;
        }
    }
    #[cfg(unix)]
    make_private(&path).map_err(Error::storage)?;
    Ok(Connection::open(&path)?)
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

/// A file that the user made, or copied, may be open to others. So may its journal.
#[cfg(unix)]
fn make_private(path: &Path) -> io::Result<()> {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::PermissionsExt;

    for suffix in ["", "-wal"] {
        let mut file = path.as_os_str().to_owned();
        file.push(suffix);
        if let Ok(metadata) = Path::new(&file).metadata()
            && metadata.is_file()
            && metadata.permissions().mode() & 0o077 != 0
        {
            set_permissions(file, Permissions::from_mode(metadata.permissions().mode() & 0o700))?;
        }
    }
    Ok(())
}

/// The version of a client's file, which is 0 while it is empty.
fn version(connection: &Connection) -> Result<i32, Error> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match connection.query_row(query, [], |row| <(i32, i32, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, version @ 1..=VERSION, _) => Ok(version),
        (APPLICATION_ID, version, _) if version > VERSION => Err(Error::Newer(version)),
        _ => Err(Error::Foreign),
    }
}

/// A time as the cores take it.
pub(super) fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// A time as the tables hold it.
pub(super) fn seconds(time: SystemTime) -> u64 {
    since_1970(time).as_secs()
}

/// A time as identity updates state it.
pub(super) fn nanoseconds(time: SystemTime) -> u64 {
    since_1970(time).as_nanos().try_into().unwrap_or(u64::MAX)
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
