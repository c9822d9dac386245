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
use super::store::{BackendLog, Filter, PAGE_BYTES, Query, Store, StoreError};
use super::transport::MAX_UNREAD_CALLS;
use super::writer::Writer;
use super::{Config, lock};
use crate::cores::backend::Range;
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

pub(super) struct Hub {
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
    /// That of `xmtp.backend.v1`, whose appends go through the writer of `v3`.
    pub(super) backend_router: Arc<Router>,
    backend_log: Option<BackendLog>,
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

impl Hub {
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
            backend_router: Arc::new(Router::new(Arc::clone(&budget))),
            backend_log: store.backend(),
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

    /// The next page of a wave.
    pub(super) async fn scan(
        &self,
        binding: Binding,
        scan: &Scan,
    ) -> Result<(Vec<Row>, bool), Refusal> {
        self.page(|bytes| self.store.scan_within(binding, scan, bytes), |(rows, _)| usable(rows))
            .await
    }

    /// Stops short of `limit` only at the end, or with more than one response can hold.
    pub(super) async fn query(
        &self,
        binding: Binding,
        filter: Filter,
        limit: usize,
    ) -> Result<Vec<Envelope>, Refusal> {
        self.reply(limit, |bytes| {
            self.store.query(binding, Query { filter: filter.clone(), limit, bytes })
        })
        .await
    }

    pub(super) fn backend_log(&self) -> Result<&BackendLog, Refusal> {
        self.backend_log.as_ref().ok_or(Refusal::NoBackend)
    }

    /// A read of `xmtp.backend.v1` that gives no payloads.
    pub(super) async fn read_backend<'a, T, F>(
        &'a self,
        read: impl Fn(&'a BackendLog) -> F,
    ) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let log = self.backend_log()?;
        Ok(retry(|| self.in_turn(read(log))).await?.0)
    }

    /// The answer to the fetch of a stream of `xmtp.backend.v1`.
    pub(super) async fn backend_page(
        &self,
        ranges: &[Range],
    ) -> Result<Vec<Vec<Envelope>>, Refusal> {
        let log = self.backend_log()?;
        self.page(|bytes| log.page(ranges, bytes), |runs| runs.iter_mut().flatten().collect()).await
    }

    /// The first envelopes with these ids. It stops short only with more than one response can hold.
    pub(super) async fn backend_envelopes(&self, ids: &[u64]) -> Result<Vec<Envelope>, Refusal> {
        let log = self.backend_log()?;
        self.reply(ids.len(), |bytes| log.envelopes(ids, bytes)).await
    }

    /// Reads a page for a stream, of the size that `read` is given. Its payloads carry their leases.
    async fn page<T, F>(
        &self,
        read: impl Fn(usize) -> F,
        envelopes_of: fn(&mut T) -> Vec<&mut Envelope>,
    ) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let mut lease = self.budget.empty(Share::Messages);
        loop {
            // The size is chosen when the turn has come, since memory may have run short by then.
            let (mut page, turn) =
                retry(|| self.in_turn(async { read(self.page_bytes()).await })).await?;
            let envelopes = envelopes_of(&mut page);
            let bytes = envelopes.iter().map(|envelope| cost(envelope)).sum();
            if lease.try_resize(bytes).is_ok() {
                for envelope in envelopes {
                    lease.cover(envelope, 1);
                }
                return Ok(page);
            }
            // Nothing is held during the wait, so the page is read again after it.
            drop((page, turn, lease));
            lease = self.budget.claim(bytes, self.config.patience()).await?;
        }
    }

    /// Reads up to `limit` envelopes for a response, within the size that `read` is given. Their payloads carry
    /// their leases.
    async fn reply<F>(
        &self,
        limit: usize,
        read: impl Fn(usize) -> F,
    ) -> Result<Vec<Envelope>, Refusal>
    where
        F: Future<Output = Result<Vec<Envelope>, StoreError>>,
    {
        let (rows, turn) = retry(|| self.in_turn(read(SMALL_QUERY_BYTES))).await?;
        let payload_bytes: usize = rows.iter().map(|row| row.payload.len()).sum();
        let is_whole = rows.len() == limit || payload_bytes < SMALL_QUERY_BYTES;
        let needed = if is_whole { reply_cost(&rows) } else { REPLY_COPIES * MAX_MESSAGE_BYTES };
        if is_whole && let Ok(lease) = self.budget.take(Share::Messages, needed) {
            return Ok(covered(rows, lease));
        }

        drop((rows, turn));
        let lease = self.budget.claim(needed, WAIT).await?;
        let (rows, _turn) = retry(|| self.in_turn(read(MAX_MESSAGE_BYTES))).await?;
        Ok(covered(rows, lease))
    }

    fn page_bytes(&self) -> usize {
        if self.budget.is_tight() { SMALL_PAGE_BYTES } else { PAGE_BYTES }
    }

    /// Waits for a turn to read. The caller keeps it until a lease covers what was read.
    async fn in_turn<T>(
        &self,
        read: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<(T, SemaphorePermit<'_>), StoreError> {
        let turn = self.reads.acquire().await.expect("the semaphore is never closed");
        Ok((read.await?, turn))
    }
}

fn usable(rows: &mut [Row]) -> Vec<&mut Envelope> {
    let envelopes = rows.iter_mut().filter_map(|row| match row {
        Row::Envelope(envelope) => Some(envelope),
        Row::Unusable(_) => None,
    });
    envelopes.collect()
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
