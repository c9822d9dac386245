//! A [`Store`] on the tables of either database.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;

use super::backend::BackendLog;
use super::feed::Feeder;
use super::page::{PAGE_BYTES, Page};
use super::search::{Search, Wanted};
use super::tables::{BACKEND, Sequence, Span, Tables};
use super::{Draft, FeedHealth, Filter, Query, Store, StoreError};
use crate::cores::subscribe::{Binding, Cursor, Envelope, Row, Scan};

pub(super) struct Log {
    tables: Arc<dyn Tables>,
    feeder: Feeder,
}

impl Log {
    pub(super) fn new(tables: Arc<dyn Tables>, feeder: Feeder) -> Self {
        Self { tables, feeder }
    }

    /// Fills `page` with the wanted rows of these spans.
    async fn search(
        &self,
        page: &mut Page<'_>,
        spans: Vec<(Sequence, Span)>,
        wanted: &impl Wanted,
    ) -> Result<(), StoreError> {
        for (sequence, span) in spans {
            if page.is_full() {
                break;
            }
            let search = Search { tables: &*self.tables, sequence, wanted };
            let hits = search.first(span, page.room(), page.bytes_left()).await?;
            page.add_hits(sequence, hits).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Store for Log {
    async fn append(
        &self,
        binding: Binding,
        sequence: u32,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Option<Envelope>>, StoreError> {
        self.tables.append(Sequence { binding, number: sequence }, drafts).await
    }

    async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError> {
        let ceiling = self.tables.ceiling(binding).await?;
        Ok(ceiling
            .iter()
            .filter(|it| Sequence { binding, number: it.sequence } != BACKEND)
            .collect())
    }

    async fn scan(&self, binding: Binding, scan: &Scan) -> Result<(Vec<Row>, bool), StoreError> {
        self.scan_within(binding, scan, PAGE_BYTES).await
    }

    async fn scan_within(
        &self,
        binding: Binding,
        scan: &Scan,
        bytes: usize,
    ) -> Result<(Vec<Row>, bool), StoreError> {
        // The pages so far have covered every sequence before the one that they ended in.
        let after = scan.after();
        let mut spans = Span::between(binding, &after.into_iter().collect(), scan.ceiling());
        spans.retain(|(sequence, _)| after.is_none_or(|after| after.sequence <= sequence.number));

        let mut page = Page::new(&*self.tables, scan.limit(), bytes);
        self.search(&mut page, spans, scan).await?;
        let more = page.is_full();
        Ok((page.into_envelopes().into_iter().map(Row::Envelope).collect(), more))
    }

    async fn query(&self, binding: Binding, query: Query) -> Result<Vec<Envelope>, StoreError> {
        let mut page = Page::new(&*self.tables, query.limit, query.bytes);
        match query.filter {
            Filter::Topics(topics, cursor) => {
                let spans = Span::between(binding, &cursor, &self.ceiling(binding).await?);
                self.search(&mut page, spans, &HashSet::from_iter(topics)).await?;
            }
            Filter::Sequences(numbers, cursor) => {
                let spans = Span::between(binding, &cursor, &self.ceiling(binding).await?);
                for (sequence, span) in spans {
                    if numbers.contains(&sequence.number) {
                        page.add_span(sequence, span).await?;
                    }
                }
            }
            Filter::Before(topic, before) => {
                let sequence = Sequence { binding, number: before.sequence };
                let key = sequence.topic_key(&topic);
                let last = before.id.saturating_sub(1);
                let ids = self.tables.seek_back(key, last, page.room()).await?;
                page.add_ids(sequence, ids).await?;
            }
        }
        Ok(page.into_envelopes())
    }

    fn backend(&self) -> Option<BackendLog> {
        Some(BackendLog(Arc::clone(&self.tables)))
    }

    fn feed_health(&self) -> FeedHealth {
        self.feeder.health.clone()
    }
}
