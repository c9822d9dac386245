//! The live feed.
//!
//! A commit only wakes the feeder, which then reads from what it has fed up to the ceiling. So
//! wake-ups may be merged or needless, and a backlog waits in the database instead of in memory.
//!
//! A database that fails, or is restored from a backup, wakes nobody. So the feeder also checks once
//! a second that the newest envelopes that it has fed are still there (SUB-39).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::page::{PAGE_BYTES, Page};
use super::tables::{SAMPLE_BYTES, Sequence, Span, Tables};
use super::{Feed, FeedHealth, StoreError};
use crate::cores::subscribe::{Binding, Cursor, Envelope};

const PAGE_ROWS: usize = 512;
const QUEUED_PAGES: usize = 1;
const RETRY_AFTER: Duration = Duration::from_millis(250);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A fault that might pass counts as a lasting one after this long.
const LASTING_AFTER: Duration = Duration::from_secs(5);

/// The task that fills a [`Feed`]. Dropping it ends the feed.
pub(super) struct Feeder {
    pub(super) health: FeedHealth,
    _task: AbortOnDropHandle<()>,
}

/// Starts a feed of all that is stored from now on. `grown` must be notified after every commit.
pub(super) async fn start(
    tables: Arc<dyn Tables>,
    grown: Arc<Notify>,
) -> Result<(Feed, Feeder), StoreError> {
    let (sender, feed) = mpsc::channel(QUEUED_PAGES);
    let (health_sender, health) = watch::channel(Ok(()));
    let followers = Follower::of_both(&*tables).await?;
    let mut task = Task { tables, followers, sender: sender.clone(), health: health_sender };
    let task = tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            () = task.run(&grown) => {}
        }
    });
    Ok((feed, Feeder { health, _task: AbortOnDropHandle::new(task) }))
}

type Sender = mpsc::Sender<(Binding, Vec<Envelope>)>;

struct Task {
    tables: Arc<dyn Tables>,
    followers: [Follower; 2],
    sender: Sender,
    health: watch::Sender<Result<(), StoreError>>,
}

impl Task {
    async fn run(&mut self, grown: &Notify) {
        let mut next_check = Instant::now() + CHECK_INTERVAL;
        let mut failing_since = None;
        loop {
            timeout_at(next_check, grown.notified()).await.ok();
            let began = Instant::now();
            // Only a full check can show that a fault has passed.
            let check_all = next_check <= began || failing_since.is_some();
            if check_all {
                next_check = began + CHECK_INTERVAL;
            }

            match self.advance(check_all).await {
                Ok(progress) => {
                    failing_since = None;
                    self.report_recovery();
                    if progress == Progress::CaughtUp {
                        continue;
                    }
                }
                Err(error) => {
                    let since = *failing_since.get_or_insert(began);
                    self.report_failure(error, since);
                    sleep(RETRY_AFTER).await;
                }
            }
            grown.notify_one();
        }
    }

    async fn advance(&mut self, check_all: bool) -> Result<Progress, StoreError> {
        let [v3, d14n] = &mut self.followers;
        let (v3, d14n) = tokio::join!(
            v3.advance(&*self.tables, &self.sender, check_all),
            d14n.advance(&*self.tables, &self.sender, check_all),
        );
        let progress = v3?.max(d14n?);
        if progress == Progress::Lost {
            tracing::error!("the store has lost envelopes, so the live feed starts again");
            self.followers = Follower::of_both(&*self.tables).await?;
            // No page of the old log may reach a stream that opens after the interruption.
            self.sender.reserve_many(QUEUED_PAGES).await.ok();
            self.health.send_modify(|_| {});
        }
        Ok(progress)
    }

    fn report_failure(&self, error: StoreError, since: Instant) {
        if self.health.borrow().is_err() {
            tracing::debug!(%error, "the live feed still cannot read the store");
        } else if error.is_passing() && since.elapsed() < LASTING_AFTER {
            tracing::warn!(%error, "the live feed cannot read the store, and will try again");
        } else {
            tracing::error!(%error, "the live feed is down until it can read the store");
            self.health.send_modify(|health| *health = Err(error));
        }
    }

    fn report_recovery(&self) {
        if self.health.borrow().is_err() {
            tracing::info!("the live feed can read the store again");
            self.health.send_modify(|health| *health = Ok(()));
        }
    }
}

/// How far one binding has been fed.
struct Follower {
    binding: Binding,
    fed: Cursor,
    /// By sequence, how the envelope at `fed` begins.
    samples: BTreeMap<u32, Option<Vec<u8>>>,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    CaughtUp,
    Behind,
    /// The store no longer has all that was fed.
    Lost,
}

impl Follower {
    async fn of_both(tables: &dyn Tables) -> Result<[Self; 2], StoreError> {
        Ok([Self::new(tables, Binding::V3).await?, Self::new(tables, Binding::D14n).await?])
    }

    async fn new(tables: &dyn Tables, binding: Binding) -> Result<Self, StoreError> {
        let fed = tables.ceiling(binding).await?;
        let mut samples = BTreeMap::new();
        for position in fed.iter() {
            let sequence = Sequence { binding, number: position.sequence };
            samples.insert(position.sequence, tables.sample(sequence, position.id).await?);
        }
        Ok(Self { binding, fed, samples })
    }

    /// Feeds one page of each sequence that has grown, so that a busy one cannot starve the rest.
    async fn advance(
        &mut self,
        tables: &dyn Tables,
        sender: &Sender,
        check_all: bool,
    ) -> Result<Progress, StoreError> {
        let ceiling = tables.ceiling(self.binding).await?;
        for fed in self.fed.iter() {
            if ceiling.id(fed.sequence) < fed.id
                || check_all && self.is_lost(tables, fed.sequence).await?
            {
                return Ok(Progress::Lost);
            }
        }

        let mut progress = Progress::CaughtUp;
        for (sequence, span) in Span::between(self.binding, &self.fed, &ceiling) {
            let mut page = Page::new(tables, PAGE_ROWS, PAGE_BYTES);
            page.add_span(sequence, span).await?;
            // After the read, so that a page that passes is known to continue what was fed.
            if self.is_lost(tables, sequence.number).await? {
                return Ok(Progress::Lost);
            }
            if page.is_full() {
                progress = Progress::Behind;
            }
            let envelopes = page.into_envelopes();
            if let Some(last) = envelopes.last() {
                self.fed.raise(last.position);
                let sample = &last.payload[..last.payload.len().min(SAMPLE_BYTES as usize)];
                self.samples.insert(sequence.number, Some(sample.to_vec()));
                // This fails only once the feed is dropped, which ends the feeder too.
                let _ = sender.send((self.binding, envelopes)).await;
            }
        }
        Ok(progress)
    }

    /// Whether the last envelope that was fed of a sequence is gone, or another has its id.
    async fn is_lost(&self, tables: &dyn Tables, number: u32) -> Result<bool, StoreError> {
        let Some(sample) = self.samples.get(&number) else { return Ok(false) };
        let sequence = Sequence { binding: self.binding, number };
        Ok(tables.sample(sequence, self.fed.id(number)).await? != *sample)
    }
}
