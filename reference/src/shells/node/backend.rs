//! What all the calls to one node share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::budget::{Budget, Lease, Share, WAIT, cost};
use super::live::Router;
use super::record::Recorder;
use super::refusal::Refusal;
use super::store::{Filter, PAGE_BYTES, Query, Store, StoreError};
use super::transport::MAX_UNREAD_CALLS;
use super::writer::Writer;
use super::{Config, lock};
use crate::cores::subscribe::{Binding, Cursor, Envelope, Row, Scan};
use crate::shells::wire::MAX_MESSAGE_BYTES;
use crate::shells::wire::signature::Key;

/// A read's size is known only afterwards, so this bounds the rows that no lease covers yet.
const CONCURRENT_READS: usize = 8;
/// A query that reads more than this gets its memory first.
const SMALL_QUERY_BYTES: usize = 1 << 20;
/// The size of a wave's pages while memory is tight.
const SMALL_PAGE_BYTES: usize = 32 << 10;
/// A reply is held as rows, and once more while it is encoded.
const REPLY_COPIES: usize = 2;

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
    pub(super) budget: Arc<Budget>,
    /// Places for the calls that wait for memory in the middle of a request.
    pub(super) unread_calls: Semaphore,
    reads: Semaphore,
    /// Cancelled to end the open streams. No stream opens until it is replaced.
    interrupted: Mutex<CancellationToken>,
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
        let budget = Arc::new(Budget::new(config.memory));
        let [v3, d14n] = [Binding::V3, Binding::D14n].map(|binding| Side {
            writer: Arc::new(Writer::new(binding, Arc::clone(&store), tasks.clone())),
            router: Arc::new(Router::new(Arc::clone(&budget))),
        });
        let key = Key::from_seed(format!("lockstep node {}", config.node_id).as_bytes());
        Self {
            config,
            key,
            closing,
            tasks,
            recorder,
            budget,
            unread_calls: Semaphore::new(MAX_UNREAD_CALLS),
            reads: Semaphore::new(CONCURRENT_READS),
            interrupted: Mutex::default(),
            store,
            v3,
            d14n,
        }
    }

    /// Ends the open streams, and refuses new ones until [`admit_streams`](Self::admit_streams).
    pub(super) fn end_streams(&self) {
        lock(&self.interrupted).cancel();
    }

    pub(super) fn admit_streams(&self) {
        *lock(&self.interrupted) = CancellationToken::new();
    }

    /// What ends a stream that opens now.
    pub(super) fn interruption(&self) -> CancellationToken {
        lock(&self.interrupted).clone()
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

    /// The next page of a wave, whose payloads carry their leases.
    pub(super) async fn scan(
        &self,
        binding: Binding,
        scan: &Scan,
    ) -> Result<(Vec<Row>, bool), Refusal> {
        let mut lease = self.budget.empty(Share::Messages);
        loop {
            let ((mut rows, more), turn) = retry(|| self.scan_in_turn(binding, scan)).await?;
            let bytes = envelopes(&mut rows).map(|envelope| cost(envelope)).sum();
            if lease.try_resize(bytes).is_ok() {
                for envelope in envelopes(&mut rows) {
                    lease.cover(envelope, 1);
                }
                return Ok((rows, more));
            }
            // Nothing is held during the wait, so the page is read again after it.
            drop((rows, turn, lease));
            lease = self.budget.claim(bytes, self.config.patience()).await?;
        }
    }

    /// Stops short of `limit` only at the end, or with more than one response can hold. The payloads
    /// carry their leases.
    pub(super) async fn query(
        &self,
        binding: Binding,
        filter: Filter,
        limit: usize,
    ) -> Result<Vec<Envelope>, Refusal> {
        let mut query = Query { filter, limit, bytes: SMALL_QUERY_BYTES };
        let (rows, turn) = retry(|| self.query_in_turn(binding, &query)).await?;
        let payload_bytes: usize = rows.iter().map(|row| row.payload.len()).sum();
        let is_whole = rows.len() == limit || payload_bytes < SMALL_QUERY_BYTES;
        let needed = if is_whole { reply_cost(&rows) } else { REPLY_COPIES * MAX_MESSAGE_BYTES };
        if is_whole && let Ok(lease) = self.budget.take(Share::Messages, needed) {
            return Ok(covered(rows, lease));
        }

        drop((rows, turn));
        let lease = self.budget.claim(needed, WAIT).await?;
        query.bytes = MAX_MESSAGE_BYTES;
        let (rows, _turn) = retry(|| self.query_in_turn(binding, &query)).await?;
        Ok(covered(rows, lease))
    }

    async fn scan_in_turn(
        &self,
        binding: Binding,
        scan: &Scan,
    ) -> Result<((Vec<Row>, bool), SemaphorePermit<'_>), StoreError> {
        let turn = self.turn().await;
        let bytes = if self.budget.is_tight() { SMALL_PAGE_BYTES } else { PAGE_BYTES };
        Ok((self.store.scan_within(binding, scan, bytes).await?, turn))
    }

    async fn query_in_turn(
        &self,
        binding: Binding,
        query: &Query,
    ) -> Result<(Vec<Envelope>, SemaphorePermit<'_>), StoreError> {
        let turn = self.turn().await;
        Ok((self.store.query(binding, query.clone()).await?, turn))
    }

    async fn turn(&self) -> SemaphorePermit<'_> {
        self.reads.acquire().await.expect("the semaphore is never closed")
    }
}

fn envelopes(rows: &mut [Row]) -> impl Iterator<Item = &mut Envelope> {
    rows.iter_mut().filter_map(|row| match row {
        Row::Envelope(envelope) => Some(envelope),
        Row::Unusable(_) => None,
    })
}

fn reply_cost(rows: &[Envelope]) -> usize {
    REPLY_COPIES * rows.iter().map(cost).sum::<usize>()
}

fn covered(mut rows: Vec<Envelope>, mut lease: Lease) -> Vec<Envelope> {
    lease.resize(reply_cost(&rows));
    for row in &mut rows {
        lease.cover(row, REPLY_COPIES);
    }
    rows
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
