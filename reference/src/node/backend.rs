//! What all the calls to one node share.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Config;
use super::live::Router;
use super::record::Recorder;
use super::store::{Filter, Query, Store, StoreError};
use super::writer::Writer;
use crate::subscribe::{Binding, Cursor, Envelope, Row, Scan};
use crate::wire::MAX_MESSAGE_BYTES;
use crate::wire::signature::Key;

/// Six retries, over three to six seconds.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_times(6)
    .with_jitter();

pub(super) struct Backend {
    pub(super) config: Config,
    /// Signs as the d14n originator. It follows from the node id, so it is no secret.
    pub(super) key: Key,
    /// Cancelled when the node can no longer serve streams.
    pub(super) closing: CancellationToken,
    /// The tasks that a shutdown waits for.
    pub(super) tasks: TaskTracker,
    pub(super) recorder: Recorder,
    store: Arc<dyn Store>,
    v3: Side,
    d14n: Side,
}

/// The bindings share no topics and no sequences.
pub(super) struct Side {
    pub(super) writer: Arc<Writer>,
    pub(super) router: Arc<Router>,
}

impl Backend {
    pub(super) fn new(
        config: Config,
        store: Arc<dyn Store>,
        recorder: Recorder,
        closing: CancellationToken,
        tasks: TaskTracker,
    ) -> Self {
        let [v3, d14n] = [Binding::V3, Binding::D14n].map(|binding| Side {
            writer: Arc::new(Writer::new(binding, Arc::clone(&store), tasks.clone())),
            router: Arc::default(),
        });
        let key = Key::from_seed(format!("lockstep node {}", config.node_id).as_bytes());
        Self { config, key, closing, tasks, recorder, store, v3, d14n }
    }

    pub(super) fn side(&self, binding: Binding) -> &Side {
        match binding {
            Binding::V3 => &self.v3,
            Binding::D14n => &self.d14n,
        }
    }

    pub(super) async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError> {
        retry(|| self.store.ceiling(binding)).await
    }

    pub(super) async fn scan(
        &self,
        binding: Binding,
        scan: &Scan,
    ) -> Result<(Vec<Row>, bool), StoreError> {
        retry(|| self.store.scan(binding, scan)).await
    }

    /// Stops short of `limit` only at the end, or with more than one response can hold.
    pub(super) async fn query(
        &self,
        binding: Binding,
        filter: Filter,
        limit: usize,
    ) -> Result<Vec<Envelope>, StoreError> {
        let query = Query { filter, limit, bytes: MAX_MESSAGE_BYTES };
        retry(|| self.store.query(binding, query.clone())).await
    }
}

async fn retry<T, F>(read: impl FnMut() -> F) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    read.retry(BACKOFF)
        .when(StoreError::is_passing)
        .notify(|error, delay| tracing::debug!(%error, ?delay, "retrying a read"))
        .await
        .inspect_err(|error| tracing::error!(%error, "a read failed"))
}
