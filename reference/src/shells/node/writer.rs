//! Runs the [`WriteQueue`] of one binding against the store.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_util::task::TaskTracker;

use super::front::RequestLease;
use super::lock;
use super::refusal::Refusal;
use super::store::{Draft, Store};
use crate::cores::subscribe::{Binding, Envelope, WriteQueue};

/// The most envelopes in one publish.
pub(super) const MAX_BATCH: usize = 100_000;
/// The most publishes in the queue. Further ones wait outside it, and end with their calls.
const MAX_QUEUED: usize = 1024;

pub(super) struct Writer {
    binding: Binding,
    store: Arc<dyn Store>,
    tasks: TaskTracker,
    queue: Mutex<WriteQueue<Publish>>,
    places: Arc<Semaphore>,
}

struct Publish {
    drafts: Vec<Draft>,
    reply: oneshot::Sender<Result<Vec<Envelope>, Refusal>>,
    _place: OwnedSemaphorePermit,
    /// Bounds the queue in bytes, also when the caller has hung up.
    _lease: Option<RequestLease>,
}

impl Writer {
    pub(super) fn new(binding: Binding, store: Arc<dyn Store>, tasks: TaskTracker) -> Self {
        let places = Arc::new(Semaphore::new(MAX_QUEUED));
        Self { binding, store, tasks, queue: Mutex::default(), places }
    }

    /// Stores all of `drafts` or none, and returns those that were not repeats.
    pub(super) async fn append(
        self: &Arc<Self>,
        sequence: u32,
        drafts: Vec<Draft>,
        lease: Option<RequestLease>,
    ) -> Result<Vec<Envelope>, Refusal> {
        let place = Arc::clone(&self.places).acquire_owned().await;
        let place = place.map_err(|_| Refusal::Interrupted)?;
        let (reply, result) = oneshot::channel();

        let publish = Publish { drafts, reply, _place: place, _lease: lease };
        let first = self.queue().push(sequence, publish);
        if let Some(first) = first {
            // In a task of its own, because the queue must move on even if this caller hangs up.
            self.tasks.spawn(Arc::clone(self).drain(sequence, first));
        }
        result.await.map_err(|_| Refusal::Interrupted)?
    }

    async fn drain(self: Arc<Self>, sequence: u32, first: Vec<Publish>) {
        let mut next = Some(first);
        while let Some(publishes) = next {
            self.write(sequence, publishes).await;
            next = self.queue().done(sequence);
        }
    }

    /// A failed write is not retried, because it may have committed.
    async fn write(&self, sequence: u32, mut publishes: Vec<Publish>) {
        let counts: Vec<_> = publishes.iter().map(|publish| publish.drafts.len()).collect();
        let drafts = publishes.iter_mut().flat_map(|publish| mem::take(&mut publish.drafts));
        let mut stored = match self.store.append(self.binding, sequence, drafts.collect()).await {
            Ok(envelopes) => Ok(envelopes.into_iter()),
            Err(error) => {
                tracing::error!(%error, "a write failed");
                Err(Refusal::from(error))
            }
        };
        for (publish, count) in publishes.into_iter().zip(counts) {
            let own = stored.as_mut().map(|stored| stored.take(count).flatten().collect());
            publish.reply.send(own.map_err(|refusal| refusal.clone())).ok();
        }
    }

    fn queue(&self) -> MutexGuard<'_, WriteQueue<Publish>> {
        lock(&self.queue)
    }
}
