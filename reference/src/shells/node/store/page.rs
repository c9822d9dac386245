//! Envelopes gathered up to a limit in rows and in bytes.

use super::StoreError;
use super::tables::{Found, Sequence, Span, Tables};
use crate::cores::subscribe::{Envelope, Topic};

/// The payload bytes at which a page of a scan or of the feed is full.
pub(in crate::shells::node) const PAGE_BYTES: usize = 4 << 20;

/// The most ids to fetch in one statement.
const FETCH_IDS: usize = 1024;

/// The largest payload that a search reads in passing.
const SMALL_PAYLOAD: usize = 8 << 10;

/// The largest payload that a statement for these many rows may bring along, if all must fit into `bytes`.
pub(super) fn small_payload(rows: usize, bytes: usize) -> usize {
    SMALL_PAYLOAD.min(bytes / rows.max(1))
}

/// A row that a search wants.
pub(super) enum Hit {
    Whole(Envelope),
    /// It has yet to be fetched.
    Id(u64),
}

impl Hit {
    pub(super) fn new(sequence: Sequence, topic: Topic, Found { id, payload }: Found) -> Self {
        match payload {
            Some(payload) => Self::Whole(Envelope { topic, position: sequence.at(id), payload }),
            None => Self::Id(id),
        }
    }

    pub(super) fn id(&self) -> u64 {
        match self {
            Self::Whole(envelope) => envelope.position.id,
            Self::Id(id) => *id,
        }
    }

    /// The payload bytes that it holds.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Whole(envelope) => envelope.payload.len(),
            Self::Id(_) => 0,
        }
    }
}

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

    /// The payload bytes that it may still take.
    pub(super) fn bytes_left(&self) -> usize {
        self.bytes_left
    }

    /// Adds these rows, in the order given, until it is full.
    pub(super) async fn add_hits(
        &mut self,
        sequence: Sequence,
        hits: Vec<Hit>,
    ) -> Result<(), StoreError> {
        // One statement for all that are missing, however they alternate with the others.
        let missing = hits.iter().filter(|hit| matches!(hit, Hit::Id(_))).map(Hit::id);
        let mut fetched = Self::new(self.tables, self.room(), self.bytes_left);
        fetched.add_ids(sequence, missing.collect::<Vec<_>>()).await?;
        let mut fetched = fetched.envelopes.into_iter().peekable();

        self.envelopes.reserve(hits.len());
        for hit in hits {
            if self.is_full() {
                break;
            }
            match hit {
                Hit::Whole(envelope) => self.push(envelope),
                Hit::Id(id) => {
                    if let Some(envelope) = fetched.next_if(|next| next.position.id == id) {
                        self.push(envelope);
                    }
                }
            }
        }
        Ok(())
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
                self.push(envelope);
            }
        }
    }

    fn push(&mut self, envelope: Envelope) {
        self.rows_left = self.rows_left.saturating_sub(1);
        self.bytes_left = self.bytes_left.saturating_sub(envelope.payload.len());
        self.envelopes.push(envelope);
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
