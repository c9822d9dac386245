//! SQLite connections, used off the async threads.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::file::{self, StoreFile};
use crate::shells::node::store::StoreError;

const READERS: usize = 4;

pub(super) struct Pool {
    writer: Shared,
    /// Never empty.
    readers: Vec<Shared>,
    turn: AtomicUsize,
}

impl Pool {
    pub(super) async fn open(path: PathBuf) -> Result<Self, StoreError> {
        spawn_blocking(move || {
            let file = Arc::new(StoreFile::claim(&path)?);
            let connect = || file.connect().map(|new| Shared::new(new, Some(file.clone())));
            let readers = (0..READERS).map(|_| connect()).collect::<Result<_, _>>()?;
            Ok(Self { writer: connect()?, readers, turn: AtomicUsize::new(0) })
        })
        .await?
    }

    /// A database in memory belongs to one connection, which both reads and writes.
    pub(super) async fn in_memory() -> Result<Self, StoreError> {
        spawn_blocking(|| {
            let mut connection = Connection::open_in_memory()?;
            file::create(&mut connection)?;
            let writer = Shared::new(connection, None);
            Ok(Self { readers: vec![writer.clone()], writer, turn: AtomicUsize::new(0) })
        })
        .await?
    }

    pub(super) fn writer(&self) -> &Shared {
        &self.writer
    }

    pub(super) fn reader(&self) -> &Shared {
        &self.readers[self.turn.fetch_add(1, Ordering::Relaxed) % self.readers.len()]
    }
}

/// A connection that callers take in turns. It keeps its file locked until it has closed.
#[derive(Clone)]
pub(super) struct Shared(Arc<Mutex<(Connection, Option<Arc<StoreFile>>)>>);

impl Shared {
    fn new(connection: Connection, file: Option<Arc<StoreFile>>) -> Self {
        Self(Arc::new(Mutex::new((connection, file))))
    }

    /// Once `work` has begun it runs to its end, even if the caller is cancelled.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut turn = self.0.clone().lock_owned().await;
        spawn_blocking(move || {
            let (connection, file) = &mut *turn;
            if let Some(file) = file {
                file.check_in_place()?;
            }
            Ok(work(connection)?)
        })
        .await?
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            Some(
                ErrorCode::DatabaseBusy
                | ErrorCode::DatabaseLocked
                | ErrorCode::DiskFull
                | ErrorCode::OutOfMemory
                | ErrorCode::SystemIoFailure,
            ) => Self::Unavailable(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
