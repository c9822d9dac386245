//! What a node is started with, and why it may not start.

use std::fmt;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use tokio::net::TcpListener;

use super::budget;
use super::store::StoreError;
use crate::cores::backend;
use crate::cores::subscribe::Limits;

const MIN_PATIENCE: Duration = Duration::from_secs(5);

/// The settings of a node.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Where to listen. 127.0.0.1:5556 by default, and port 0 picks a free one.
    pub listen: SocketAddr,
    /// An SQLite file or a `postgres://` URL. By default the store is in memory.
    pub db: Option<String>,
    /// K, the keepalive interval of every stream. 30 s by default.
    pub keepalive: Duration,
    /// The originator of what is published here on d14n. 100 by default.
    pub node_id: u32,
    /// What each stream of `v3` and `d14n` may ask for.
    pub limits: Limits,
    /// What each request of `xmtp.backend.v1` may ask for.
    pub backend_limits: backend::Limits,
    /// The bytes that all connections, calls and queues may hold together. 480 MiB by default.
    pub memory: usize,
    /// A file to append a trace of every stream of `v3` and `d14n` to, for `lockstep validate`.
    pub record: Option<PathBuf>,
}

/// Leaves out `db`, which may hold a password.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("listen", &self.listen)
            .field("keepalive", &self.keepalive)
            .field("node_id", &self.node_id)
            .field("limits", &self.limits)
            .field("backend_limits", &self.backend_limits)
            .field("memory", &self.memory)
            .field("record", &self.record)
            .finish_non_exhaustive()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 5556).into(),
            db: None,
            keepalive: Duration::from_secs(30),
            node_id: 100,
            limits: Limits::default(),
            backend_limits: backend::Limits::default(),
            memory: budget::DEFAULT_BYTES,
            record: None,
        }
    }
}

impl Config {
    /// Checks the settings, and binds the address.
    pub(super) async fn bind(&self) -> Result<TcpListener, NodeError> {
        // Started carries K as 32 bits of milliseconds, and clients read 0 as "not given".
        if !(1..=u32::MAX.into()).contains(&self.keepalive.as_millis()) {
            return Err(NodeError::Keepalive(self.keepalive));
        }
        TcpListener::bind(self.listen).await.map_err(|source| self.cannot_listen(source))
    }

    /// How long a client may leave a request unfinished, or a finished call unread.
    pub(super) fn patience(&self) -> Duration {
        self.keepalive.max(MIN_PATIENCE)
    }

    /// How long a Ping of `xmtp.backend.v1` may go unanswered. With the default K, that is XMTP's 90 s.
    pub(super) fn pong_wait(&self) -> Duration {
        (3 * self.keepalive).max(MIN_PATIENCE)
    }

    pub(super) fn cannot_listen(&self, source: io::Error) -> NodeError {
        NodeError::Listen { address: self.listen, source }
    }
}

/// Why a node cannot start, or did not record all of its trace.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NodeError {
    /// The keepalive interval is one that Started cannot carry.
    #[error("the keepalive interval must be between 1 ms and 49 days, not {0:?}")]
    Keepalive(Duration),
    /// The address cannot be bound.
    #[error("cannot listen on {address}: {source}")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the operating system said.
        source: io::Error,
    },
    /// The trace cannot be written, or another node is writing it.
    #[error("cannot record to {}: {source}", path.display())]
    Record {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The store cannot be opened.
    #[error(transparent)]
    Store(#[from] StoreError),
}
