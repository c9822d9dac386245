//! What a database must provide, and how values are kept in its columns.

use async_trait::async_trait;
use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{Draft, StoreError};
use crate::cores::subscribe::{Binding, Cursor, Envelope, Position, Topic};

pub(super) const SCHEMA_VERSION: i32 = 2;

/// The longest topic that [`Tables::walk`] returns. This bounds the memory of a walk.
pub(super) const SHORT_TOPIC: i32 = 1024;

/// How much of a payload tells it from any other with its id. The time of storing is in there.
pub(super) const SAMPLE_BYTES: i32 = 256;

/// The statements of one database.
///
/// Rows never change, and ids become visible in order (SUB-32). So reads at or below a ceiling
/// agree with each other without a transaction, and none holds its connection for long.
#[async_trait]
pub(super) trait Tables: Send + Sync + 'static {
    /// The id above which every sequence begins.
    fn base(&self) -> u64;

    /// As [`Store::append`](super::Store::append). Every commit must wake the feed.
    async fn append(
        &self,
        sequence: Sequence,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Option<Envelope>>, StoreError>;

    /// As [`Store::ceiling`](super::Store::ceiling).
    async fn ceiling(&self, binding: Binding) -> Result<Cursor, StoreError>;

    /// Every row of the span in order. A payload of up to `small` bytes comes with it.
    async fn walk(
        &self,
        sequence: Sequence,
        span: Span,
        small: usize,
    ) -> Result<Vec<Walked>, StoreError>;

    /// The lowest `limit` ids that these topics have, each within its own span, in order.
    async fn seek(&self, topics: Vec<(Key, Span)>, limit: usize) -> Result<Vec<u64>, StoreError>;

    /// For each of these topics, the first `limit` rows that it has within its span, in order. A payload of
    /// up to `small` bytes comes with its row.
    async fn seek_each(
        &self,
        topics: Vec<(Key, Span)>,
        limit: usize,
        small: usize,
    ) -> Result<Vec<Vec<Found>>, StoreError>;

    /// The highest id of each of these topics, or 0.
    async fn heads(&self, topics: Vec<Key>) -> Result<Vec<u64>, StoreError>;

    /// The ids that were given under these repeat keys, in order. A key without a receipt is left out.
    async fn receipts(&self, keys: Vec<Key>) -> Result<Vec<u64>, StoreError>;

    /// The highest `limit` ids that a topic has up to `last`, from the highest down.
    async fn seek_back(&self, topic: Key, last: u64, limit: usize) -> Result<Vec<u64>, StoreError>;

    /// The first [`SAMPLE_BYTES`] of an envelope's payload, if there is such an envelope.
    async fn sample(&self, sequence: Sequence, id: u64) -> Result<Option<Vec<u8>>, StoreError>;

    /// The envelopes with these ids, in the order given, until their payloads total `bytes`.
    async fn fetch(
        &self,
        sequence: Sequence,
        ids: Vec<u64>,
        bytes: usize,
    ) -> Result<Vec<Envelope>, StoreError>;
}

/// A row that a search has met.
pub(super) struct Found {
    pub(super) id: u64,
    /// To fetch it by id costs more than to read a small one in passing. A large one is left out, which
    /// bounds the memory of a search.
    pub(super) payload: Option<Bytes>,
}

/// A row of any topic.
pub(super) struct Walked {
    /// `None` if it is longer than [`SHORT_TOPIC`].
    pub(super) topic: Option<Topic>,
    pub(super) row: Found,
}

/// The number of the sequence of `v3` that holds the envelopes of `xmtp.backend.v1`. No kind of topic has it.
pub const BACKEND_SEQUENCE: u32 = u32::MAX;

pub(super) const BACKEND: Sequence = Sequence { binding: Binding::V3, number: BACKEND_SEQUENCE };

/// One sequence of one binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sequence {
    pub(super) binding: Binding,
    pub(super) number: u32,
}

impl Sequence {
    pub(super) fn at(self, id: u64) -> Position {
        Position { sequence: self.number, id }
    }

    /// The columns `binding` and `sequence`.
    pub(super) fn columns(self) -> (i16, i64) {
        (binding_column(self.binding), self.number.into())
    }

    /// Names the rows that `topic` has in this sequence.
    pub(super) fn topic_key(self, topic: &Topic) -> Key {
        key(binding_column(self.binding), &self.number.to_be_bytes(), topic)
    }

    /// Is the same for a draft and its repeats, in any sequence of the binding.
    pub(super) fn repeat_key(self, draft: &Draft) -> Option<Key> {
        draft.digest.map(|digest| self.key_of_digest(&digest, &draft.topic))
    }

    /// A client of `v3` chooses what is hashed there, so the backend's keys are made apart from that binding's.
    pub(super) fn key_of_digest(self, digest: &[u8; 32], topic: &Topic) -> Key {
        let column = if self.has_receipts() { BACKEND_KEYS } else { binding_column(self.binding) };
        key(column, digest, topic)
    }

    /// Whether a repeat must be able to find the envelope that it repeats.
    pub(super) fn has_receipts(self) -> bool {
        self == BACKEND
    }
}

/// The ids above `after`, up to and including `last`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) after: u64,
    pub(super) last: u64,
}

impl Span {
    /// The ids above `cursor` and up to `ceiling`, for each sequence that has any, in order.
    pub(super) fn between(
        binding: Binding,
        cursor: &Cursor,
        ceiling: &Cursor,
    ) -> Vec<(Sequence, Self)> {
        let spans = ceiling.iter().map(|Position { sequence: number, id: last }| {
            (Sequence { binding, number }, Self { after: cursor.id(number), last })
        });
        spans.filter(|(_, span)| !span.is_empty()).collect()
    }

    pub(super) fn is_empty(self) -> bool {
        self.after >= self.last
    }

    /// Removes the first `count` ids, or all that are left, and returns them.
    pub(super) fn split_off_front(&mut self, count: usize) -> Self {
        let last = self.after.saturating_add(count as u64).min(self.last);
        let front = Self { after: self.after, last };
        self.after = self.after.max(last);
        front
    }
}

/// A hash that stands for a topic in an index, since a topic may be longer than an index row.
pub(super) type Key = [u8; 32];

/// It stands in the place of a binding's column, and is that of none.
const BACKEND_KEYS: i16 = 8;

fn key(binding: i16, scope: &[u8], topic: &Topic) -> Key {
    Sha256::new()
        .chain_update(binding.to_be_bytes())
        .chain_update(scope)
        .chain_update(topic.as_bytes())
        .finalize()
        .into()
}

pub(super) fn binding_column(binding: Binding) -> i16 {
    match binding {
        Binding::V3 => 3,
        Binding::D14n => 4,
    }
}

/// Columns are signed. No id or count reaches `i64::MAX`, so as a bound it means the same as any
/// larger number.
pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Accepts the version that a store carries, and says whether it must be migrated.
pub(super) fn is_old(version: i32) -> Result<bool, StoreError> {
    match version {
        ..1 => Err(StoreError::Foreign),
        1..=SCHEMA_VERSION => Ok(version < SCHEMA_VERSION),
        _ => Err(StoreError::Newer(version)),
    }
}
