//! The reference node: three bindings over gRPC, on one port. `docs/node.md` is its manual.
//!
//! It is a shell around the checked cores of [`subscribe`](crate::subscribe) and
//! [`backend`](crate::backend). A publish is checked
//! (`api`), waits for its turn (`writer`), and is appended to the [`store`]. The store's feed is
//! routed by topic (`live`) to the streams, each of which runs one session (`stream`).
//! Calls come in through `transport` and `front`, and all that they hold counts against one `budget`.
//!
//! ```
//! use lockstep_reference::node::{Config, Node, NodeError};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), NodeError> {
//! let mut config = Config::default();
//! config.listen.set_port(0);
//! let node = Node::start(config).await?;
//! println!("http://{}", node.address());
//! node.shutdown().await;
//! # Ok(())
//! # }
//! ```

mod api;
mod budget;
mod config;
mod entries;
mod feed;
mod front;
mod hub;
// For the benchmarks. It is not part of the stable interface.
#[doc(hidden)]
pub mod live;
mod private;
mod record;
mod refusal;
mod server;
pub mod store;
mod stream;
mod transport;
mod writer;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use self::config::{Config, NodeError};
use self::hub::Hub;
use self::record::Recording;
use self::store::{Feed, Store};

/// How long a shutdown waits for clients, and then for the store.
const GRACE: Duration = Duration::from_secs(1);

/// A running node. Dropping it cuts its connections at once, as a crash would.
#[derive(Debug)]
pub struct Node {
    address: SocketAddr,
    hub: Weak<Hub>,
    /// Ends the streams, and takes no further calls.
    stop: CancellationToken,
    /// Closes the sockets. It implies `stop`.
    cut: DropGuard,
    tasks: TaskTracker,
    recording: Recording,
}

impl Node {
    /// Opens the store, binds the address, and serves in the background.
    pub async fn start(config: Config) -> Result<Self, NodeError> {
        // Binding comes first, so that a node that cannot run creates no database.
        let listener = config.bind().await?;
        let (store, feed) = match &config.db {
            Some(location) => store::open(Some(location)).await?,
            None => store::open_from_clock().await?,
        };
        Self::serve(config, listener, store, feed)
    }

    /// Like [`start`](Self::start), but on this store. [`Config::db`] is ignored.
    pub async fn with_store(
        config: Config,
        store: Arc<dyn Store>,
        feed: Feed,
    ) -> Result<Self, NodeError> {
        let listener = config.bind().await?;
        Self::serve(config, listener, store, feed)
    }

    /// The address that the node bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// For the tester of clients: the unary calls of the v3 binding, without a socket and outside the
    /// memory budget. It is `None` once the node has stopped, and is not part of the stable interface.
    #[doc(hidden)]
    pub fn v3_in_process(&self) -> Option<tonic::service::Routes> {
        Some(server::v3_routes(api::Api(self.hub.upgrade()?)).prepare())
    }

    /// Ends every stream with UNAVAILABLE (SUB-34), and gives calls in progress a second to finish.
    pub async fn shutdown(self) {
        // The failure was logged when it happened.
        self.finish().await.ok();
    }

    /// Like [`shutdown`](Self::shutdown), but says whether the trace is whole.
    ///
    /// # Errors
    ///
    /// [`NodeError::Record`] if a write to [`Config::record`] failed, so that the trace ends early.
    pub async fn finish(self) -> Result<(), NodeError> {
        tracing::info!("shutting down");
        self.stop.cancel();
        self.tasks.close();
        timeout(GRACE, self.tasks.wait()).await.ok();
        drop(self.cut);
        timeout(GRACE, self.tasks.wait()).await.ok();
        self.recording.close()
    }

    fn serve(
        config: Config,
        listener: TcpListener,
        store: Arc<dyn Store>,
        feed: Feed,
    ) -> Result<Self, NodeError> {
        let address = listener.local_addr().map_err(|source| config.cannot_listen(source))?;
        let recording = Recording::open(config.record.as_deref())?;
        tracing::info!(%address, node_id = config.node_id, "listening");

        let cut = CancellationToken::new();
        let stop = cut.child_token();
        let tasks = TaskTracker::new();
        let feed_health = store.feed_health();
        let recorder = recording.recorder();
        let hub = Arc::new(Hub::new(config, store, recorder, stop.child_token(), tasks.clone()));
        let sockets = transport::accept(listener, Arc::clone(&hub), cut.clone());
        tasks.spawn(server::serve(Arc::clone(&hub), feed, feed_health, sockets, stop.clone()));
        let hub = Arc::downgrade(&hub);
        Ok(Self { address, hub, stop, cut: cut.drop_guard(), tasks, recording })
    }
}

/// A panic in one call must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
