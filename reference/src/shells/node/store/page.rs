//! Envelopes gathered up to a limit in rows and in bytes.

use super::StoreError;
use super::tables::{Sequence, Span, Tables};
use crate::cores::subscribe::Envelope;

/// The payload bytes at which a page of a scan or of the feed is full.
pub(in crate::shells::node) const PAGE_BYTES: usize = 4 << 20;

/// The most ids to fetch in one statement.
const FETCH_IDS: usize = 1024;

pub(super) struct Page<'a> {
    tables: &'a dyn Tables,
    envelopes: Vec<Envelope>,
    rows_left: usize,
    bytes_left: usize,
}

impl<'a> Page<'a> {
    /// The row that reaches `bytes` is included, so a page takes a first row of any size.
    pub(super) fn new(tables: &'a dyn Tables, rows: usize, bytes: usize) -> Self {
        Self { tables, envelopes: Vec::new(), rows_left: rows, bytes_left: bytes.max(1) }
    }

    /// The most rows that it may still take.
    pub(super) fn room(&self) -> usize {
        if self.bytes_left == 0 { 0 } else { self.rows_left }
    }

    pub(super) fn is_full(&self) -> bool {
        self.room() == 0
    }

    /// Adds the envelopes with these ids, in the order given, until it is full.
    pub(super) async fn add_ids(
        &mut self,
        sequence: Sequence,
        ids: impl IntoIterator<Item = u64>,
    ) -> Result<(), StoreError> {
        let mut ids = ids.into_iter();
        loop {
            let next: Vec<_> = ids.by_ref().take(self.room().min(FETCH_IDS)).collect();
            if next.is_empty() {
                return Ok(());
            }
            for envelope in self.tables.fetch(sequence, next, self.bytes_left).await? {
                self.rows_left = self.rows_left.saturating_sub(1);
                self.bytes_left = self.bytes_left.saturating_sub(envelope.payload.len());
                self.envelopes.push(envelope);
            }
        }
    }

    /// Adds the envelopes of a span until it is full. The span must end at or below the ceiling.
    pub(super) async fn add_span(
        &mut self,
        sequence: Sequence,
        span: Span,
    ) -> Result<(), StoreError> {
        let after = span.after.max(self.tables.base());
        self.add_ids(sequence, (after..span.last).map(|id| id + 1)).await
    }

    pub(super) fn into_envelopes(self) -> Vec<Envelope> {
        self.envelopes
    }
}
