//! The live feed.
//!
//! A commit only wakes the feeder, which then reads from what it has fed up to the ceiling. So
//! wake-ups may be merged or needless, and a backlog waits in the database instead of in memory.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::page::{PAGE_BYTES, Page};
use super::tables::{Span, Tables};
use super::{Feed, StoreError};
use crate::subscribe::{Binding, Cursor, Envelope};

const PAGE_ROWS: usize = 512;
const QUEUED_PAGES: usize = 4;
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// Starts a feed of all that is stored from now on. `grown` must be notified after every commit.
pub(super) async fn start(
    tables: Arc<dyn Tables>,
    grown: Arc<Notify>,
) -> Result<(Feed, AbortOnDropHandle<()>), StoreError> {
    let (sender, feed) = mpsc::channel(QUEUED_PAGES);
    let v3 = Follower::new(&*tables, Binding::V3).await?;
    let d14n = Follower::new(&*tables, Binding::D14n).await?;
    let feeder = tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            () = run(&*tables, &grown, [v3, d14n], &sender) => {}
        }
    });
    Ok((feed, AbortOnDropHandle::new(feeder)))
}

type Sender = mpsc::Sender<(Binding, Vec<Envelope>)>;

async fn run(tables: &dyn Tables, grown: &Notify, followers: [Follower; 2], sender: &Sender) {
    let [mut v3, mut d14n] = followers;
    loop {
        grown.notified().await;
        let outcomes = tokio::join!(v3.advance(tables, sender), d14n.advance(tables, sender));
        match outcomes {
            (Ok(Progress::CaughtUp), Ok(Progress::CaughtUp)) => continue,
            (Ok(_), Ok(_)) => {}
            (Err(error), _) | (_, Err(error)) => {
                tracing::warn!(%error, "the live feed cannot read the store, and will try again");
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
        grown.notify_one();
    }
}

/// How far one binding has been fed.
struct Follower {
    binding: Binding,
    fed: Cursor,
}

enum Progress {
    CaughtUp,
    Behind,
}

impl Follower {
    async fn new(tables: &dyn Tables, binding: Binding) -> Result<Self, StoreError> {
        Ok(Self { binding, fed: tables.ceiling(binding).await? })
    }

    /// Feeds one page of each sequence that has grown, so that a busy one cannot starve the rest.
    async fn advance(
        &mut self,
        tables: &dyn Tables,
        sender: &Sender,
    ) -> Result<Progress, StoreError> {
        let mut progress = Progress::CaughtUp;
        let ceiling = tables.ceiling(self.binding).await?;
        for (sequence, span) in Span::between(self.binding, &self.fed, &ceiling) {
            let mut page = Page::new(tables, PAGE_ROWS, PAGE_BYTES);
            page.add_span(sequence, span).await?;
            if page.is_full() {
                progress = Progress::Behind;
            }
            let envelopes = page.into_envelopes();
            if let Some(last) = envelopes.last() {
                self.fed = self.fed.iter().chain([last.position]).collect();
                // This fails only once the feed is dropped, which ends the feeder too.
                let _ = sender.send((self.binding, envelopes)).await;
            }
        }
        Ok(progress)
    }
}
