//! Recognising, locking and creating an SQLite store. Everything here blocks.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use rusqlite::{Connection, OpenFlags, Transaction};

use crate::shells::node::private;
use crate::shells::node::store::StoreError;
use crate::shells::node::store::tables::{SCHEMA_VERSION, is_old};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"LkSt");

/// The smallest page, and so the smallest database file that is not empty.
const SMALLEST_FILE: u64 = 512;

/// A store that is closing holds its lock a moment longer, so the next one waits up to a second.
const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// A file that holds a store, and that no other store can open while this lives.
pub(super) struct StoreFile {
    path: PathBuf,
    identity: (u64, u64),
    _lock: File,
}

impl StoreFile {
    /// Creates the store if the file is missing or empty, and migrates one of an earlier version.
    pub(super) fn claim(path: &Path) -> Result<Self, StoreError> {
        if !path.try_exists()? {
            private::open(path)?;
        }
        // Links must lead to the same lock, and SQLite gives names like `:memory:` a meaning.
        let path = path.canonicalize()?;

        // The first look leaves no lock file beside a stranger. Only the second cannot be stale.
        inspect(&path)?;
        let file = Self { _lock: lock(&path)?, identity: identity(&path)?, path };
        let contents = inspect(&file.path)?;
        // Earlier releases left these open to others. SQLite gives new ones the database's mode.
        for suffix in ["", "-wal", "-shm", "-lock"] {
            private::restrict(&beside(&file.path, suffix))?;
        }
        match contents {
            Contents::Nothing => create(&mut file.connect()?)?,
            Contents::OldStore => {
                let mut connection = file.connect()?;
                migrate(connection.transaction()?)?;
            }
            Contents::Store => {}
        }
        Ok(file)
    }

    /// SQLite would go on using a file that was deleted or replaced, and acknowledge writes to it.
    pub(super) fn check_in_place(&self) -> Result<(), StoreError> {
        if identity(&self.path).ok() != Some(self.identity) {
            return Err(StoreError::Failed("the file was deleted or replaced".into()));
        }
        Ok(())
    }

    /// With a write-ahead log, reads do not block writes. A commit returns once it is on the disk.
    pub(super) fn connect(&self) -> Result<Connection, StoreError> {
        let connection = Connection::open(&self.path)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;",
        )?;
        Ok(connection)
    }
}

pub(super) fn create(connection: &mut Connection) -> Result<(), StoreError> {
    let transaction = connection.transaction()?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    migrate(transaction)
}

/// Takes the tables of version 1 to the present one, and commits.
fn migrate(transaction: Transaction) -> Result<(), StoreError> {
    transaction.execute_batch(include_str!("receipts.sql"))?;
    transaction.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    Ok(transaction.commit()?)
}

enum Contents {
    Nothing,
    OldStore,
    Store,
}

/// Opens the file read-only, because even closing a connection that may write can change it.
fn inspect(path: &Path) -> Result<Contents, StoreError> {
    // SQLite would take a file of one byte for an empty one.
    if (1..SMALLEST_FILE).contains(&path.metadata()?.len()) {
        return Err(StoreError::Foreign);
    }
    let marks = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| <(i32, i32, i64)>::try_from(row),
    )?;
    match marks {
        (0, 0, 0) => Ok(Contents::Nothing),
        (APPLICATION_ID, version, _) if is_old(version)? => Ok(Contents::OldStore),
        (APPLICATION_ID, ..) => Ok(Contents::Store),
        _ => Err(StoreError::Foreign),
    }
}

/// Locks a file beside the database, since a lock on the database would disturb SQLite's own.
fn lock(database: &Path) -> Result<File, StoreError> {
    let file = private::open(&beside(database, "-lock"))?;
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    Err(StoreError::InUse)
}

/// A file's device and inode.
#[cfg(unix)]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;

    let metadata = path.metadata()?;
    Ok((metadata.dev(), metadata.ino()))
}

/// Windows does not let a file that SQLite has open be deleted or replaced.
#[cfg(not(unix))]
fn identity(_: &Path) -> io::Result<(u64, u64)> {
    Ok((0, 0))
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
