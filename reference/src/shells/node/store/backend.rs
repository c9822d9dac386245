//! The envelopes of `xmtp.backend.v1`.
//!
//! They are one sequence of the binding `v3`, under a number that no kind of topic has. So appends, the feed
//! and the tables serve them unchanged, and only the reads are their own.

use std::collections::HashMap;
use std::sync::Arc;

use super::StoreError;
use super::page::{Hit, Page, small_payload};
use super::search::{Search, Wanted};
use super::tables::{BACKEND, Span, Tables};
use crate::cores::backend::Range;
use crate::cores::subscribe::{Envelope, Position, Topic};

/// About how many rows one fetch of a stream reads, over all its topics.
const FETCH_ROWS: usize = 2048;

/// The reads that `xmtp.backend.v1` needs. [`Store::backend`](super::Store::backend) gives one.
#[derive(Clone)]
pub struct BackendLog(pub(super) Arc<dyn Tables>);

impl BackendLog {
    /// The newest id of each topic, or 0.
    pub async fn heads(&self, topics: &[Topic]) -> Result<Vec<u64>, StoreError> {
        let mut heads = Vec::with_capacity(topics.len());
        // No statement may hold its connection for long.
        for topics in topics.chunks(FETCH_ROWS) {
            heads.extend(
                self.0.heads(topics.iter().map(|topic| BACKEND.topic_key(topic)).collect()).await?,
            );
        }
        Ok(heads)
    }

    /// The lowest `limit` ids that these topics have above their cursors, in order.
    pub async fn ids_above(
        &self,
        cursors: &HashMap<Topic, u64>,
        limit: usize,
    ) -> Result<Vec<u64>, StoreError> {
        let after = cursors.values().copied().min().unwrap_or(u64::MAX);
        let last = self.0.ceiling(BACKEND.binding).await?.id(BACKEND.number);
        let search = Search { tables: &*self.0, sequence: BACKEND, wanted: cursors };
        Ok(search.first(Span { after, last }, limit, 0).await?.iter().map(Hit::id).collect())
    }

    /// The id of the envelope that each of these drafts, given by topic and digest, is a repeat of.
    pub async fn receipts(&self, repeats: &[(Topic, [u8; 32])]) -> Result<Vec<u64>, StoreError> {
        let keys = repeats.iter().map(|(topic, digest)| BACKEND.key_of_digest(digest, topic));
        let ids = self.0.receipts(keys.collect()).await?;
        if ids.len() < repeats.len() {
            return Err(StoreError::Failed("an envelope has a digest and no receipt".into()));
        }
        Ok(ids)
    }

    /// The envelopes with these ids, in the order given, until their payloads total `bytes`.
    pub async fn envelopes(&self, ids: &[u64], bytes: usize) -> Result<Vec<Envelope>, StoreError> {
        let mut page = Page::new(&*self.0, ids.len(), bytes);
        page.add_ids(BACKEND, ids.iter().copied()).await?;
        Ok(page.into_envelopes())
    }

    /// The answer to a stream's fetch, as [`Input::Page`](crate::backend::Input::Page) takes it. It ends once
    /// its payloads total `bytes`.
    pub async fn page(
        &self,
        ranges: &[Range],
        bytes: usize,
    ) -> Result<Vec<Vec<Envelope>>, StoreError> {
        let spans = ranges.iter().map(|range| {
            (BACKEND.topic_key(&range.topic), Span { after: range.after, last: range.through })
        });
        let each = FETCH_ROWS.div_ceil(ranges.len().max(1));
        let small = small_payload(each * ranges.len(), bytes);
        let found = self.0.seek_each(spans.collect(), each, small).await?;

        let mut ids = Vec::new();
        let mut hits = Vec::new();
        for (range, rows) in ranges.iter().zip(found) {
            ids.push(Vec::from_iter(rows.iter().map(|row| row.id)));
            hits.extend(rows.into_iter().map(|row| Hit::new(BACKEND, range.topic.clone(), row)));
        }
        let mut page = Page::new(&*self.0, hits.len(), bytes);
        page.add_hits(BACKEND, hits).await?;
        let mut envelopes = page.into_envelopes().into_iter().peekable();

        let mut runs = Vec::new();
        for (range, ids) in ranges.iter().zip(ids) {
            if envelopes.peek().is_none() && !ids.is_empty() {
                break;
            }
            let run: Vec<_> = envelopes.by_ref().take(ids.len()).collect();
            // The two reads can differ only if the database was replaced between them.
            if run.iter().zip(&ids).any(|(it, &id)| it.position.id != id || it.topic != range.topic)
            {
                return Err(StoreError::Unavailable("the store has changed under a read".into()));
            }
            runs.push(run);
        }
        Ok(runs)
    }
}

impl Wanted for HashMap<Topic, u64> {
    fn floors(&self, _: u32) -> impl ExactSizeIterator<Item = (&Topic, u64)> + Send {
        self.iter().map(|(topic, &cursor)| (topic, cursor))
    }

    fn wants(&self, topic: &Topic, position: Position) -> bool {
        self.get(topic).is_some_and(|&cursor| position.id > cursor)
    }
}
