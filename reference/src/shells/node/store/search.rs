//! Finds the next rows of a set of topics in one sequence.
//!
//! There are two ways, and each is slow where the other is fast:
//!
//! | Way | Costs, for one page | Suits |
//! |---|---|---|
//! | Walk the sequence, and test each row | The rows passed | Topics that cover much of the log |
//! | Seek each topic in its index, and merge | The topics | A few topics in a long log |
//!
//! A search walks until it has spent what seeking would cost, and seeks from there, unless half of
//! the rows were wanted. So a page costs about twice the better way at worst, with no statistics
//! and no state between pages. And a whole wave is at worst linear in the history, since a seek is
//! paid for by rows that are walked once.
//!
//! While half of the rows are wanted, a walk also reads their payloads, which saves a lookup for each.

use std::collections::HashSet;

use super::StoreError;
use super::page::{Hit, small_payload};
use super::tables::{Sequence, Span, Tables, Walked};
use crate::cores::subscribe::{Position, Scan, Topic};

/// About how many rows can be walked in the time that it takes to seek one topic.
const ROWS_PER_SEEK: usize = 8;

/// The most rows to walk in one statement.
const WALK_ROWS: usize = 2048;

/// The rows that show whether most are wanted.
const SAMPLE_ROWS: usize = 16;

/// The most topics to seek in one statement.
const SEEK_TOPICS: usize = 1024;

/// The rows to search for.
pub(super) trait Wanted: Sync {
    /// Each topic once, with the id in `sequence` above which it is wanted.
    fn floors(&self, sequence: u32) -> impl ExactSizeIterator<Item = (&Topic, u64)> + Send;

    /// Whether a row is of one of those topics, and above its floor.
    fn wants(&self, topic: &Topic, position: Position) -> bool;
}

impl Wanted for Scan {
    fn floors(&self, sequence: u32) -> impl ExactSizeIterator<Item = (&Topic, u64)> + Send {
        self.topics().map(move |(topic, cursor)| (topic, cursor.id(sequence)))
    }

    fn wants(&self, topic: &Topic, position: Position) -> bool {
        self.selects(topic, position)
    }
}

impl Wanted for HashSet<Topic> {
    fn floors(&self, _: u32) -> impl ExactSizeIterator<Item = (&Topic, u64)> + Send {
        self.iter().map(|topic| (topic, 0))
    }

    fn wants(&self, topic: &Topic, _: Position) -> bool {
        self.contains(topic)
    }
}

pub(super) struct Search<'a, W> {
    pub(super) tables: &'a dyn Tables,
    pub(super) sequence: Sequence,
    pub(super) wanted: &'a W,
}

impl<W: Wanted> Search<'_, W> {
    /// The first `limit` wanted rows of the span, in order. They hold at most `bytes` of payloads.
    pub(super) async fn first(
        &self,
        mut span: Span,
        limit: usize,
        mut bytes: usize,
    ) -> Result<Vec<Hit>, StoreError> {
        span.after = span.after.max(self.tables.base());
        let topics = self.wanted.floors(self.sequence.number).len();
        let mut cost_of_seeking = topics.saturating_mul(ROWS_PER_SEEK);
        let mut hits = Vec::new();
        let mut rows = cost_of_seeking.min(SAMPLE_ROWS);
        let mut is_dense = true;
        while rows > 0 && hits.len() < limit && !span.is_empty() {
            let small = if is_dense { small_payload(rows, bytes) } else { 0 };
            let found = self.walk(span.split_off_front(rows), small).await?;
            is_dense = found.len() >= rows.div_ceil(2);
            bytes = bytes.saturating_sub(found.iter().map(Hit::bytes).sum());
            hits.extend(found);
            cost_of_seeking = cost_of_seeking.saturating_sub(rows);
            let lacking = limit.saturating_sub(hits.len());
            rows = if is_dense { lacking.max(SAMPLE_ROWS) } else { cost_of_seeking }.min(WALK_ROWS);
        }
        hits.truncate(limit);
        if hits.len() < limit && !span.is_empty() {
            hits.extend(self.seek(span, limit - hits.len()).await?.into_iter().map(Hit::Id));
        }
        Ok(hits)
    }

    async fn walk(&self, span: Span, small: usize) -> Result<Vec<Hit>, StoreError> {
        let mut hits = Vec::new();
        for Walked { topic, row } in self.tables.walk(self.sequence, span, small).await? {
            let topic = match topic {
                Some(topic) => Some(topic),
                None => self.long_topic(row.id).await?,
            };
            if let Some(topic) = topic
                && self.wanted.wants(&topic, self.sequence.at(row.id))
            {
                hits.push(Hit::new(self.sequence, topic, row));
            }
        }
        Ok(hits)
    }

    async fn long_topic(&self, id: u64) -> Result<Option<Topic>, StoreError> {
        let mut found = self.tables.fetch(self.sequence, vec![id], usize::MAX).await?;
        Ok(found.pop().map(|envelope| envelope.topic))
    }

    /// Once `limit` ids are known, later topics need only be read below the highest of them. The
    /// groups start small so that this bound comes early, or every topic would yield a full page.
    async fn seek(&self, mut span: Span, limit: usize) -> Result<Vec<u64>, StoreError> {
        let mut floors = self.wanted.floors(self.sequence.number);
        let mut group_size = 2;
        let mut ids = Vec::new();
        loop {
            let group: Vec<_> = floors
                .by_ref()
                .map(|(topic, floor)| (topic, Span { after: floor.max(span.after), ..span }))
                .filter(|(_, span)| !span.is_empty())
                .map(|(topic, span)| (self.sequence.topic_key(topic), span))
                .take(group_size)
                .collect();
            if group.is_empty() {
                return Ok(ids);
            }
            ids.extend(self.tables.seek(group, limit).await?);
            ids.sort();
            ids.truncate(limit);
            if let Some(&highest) = ids.get(limit - 1) {
                span.last = highest;
            }
            group_size = SEEK_TOPICS.min(group_size * 3);
        }
    }
}
