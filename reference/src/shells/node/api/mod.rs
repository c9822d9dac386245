//! The unary calls.

mod backend;
mod backend_rules;
mod d14n;
mod d14n_rules;
mod identity;
mod v3;
mod v3_rules;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use prost::Message;
use tonic::{Response, Status};

use super::front::RequestLease;
use super::hub::Hub;
use super::refusal::Refusal;
use super::store::{Draft, Filter};
use super::writer::MAX_BATCH;
use crate::cores::subscribe::{Binding, Cursor, Envelope, Position, Topic};
use crate::shells::wire::MAX_MESSAGE_BYTES;

/// The most that storing and framing add to what was published: ids, times, a signature, lengths.
const WRAPPING_BYTES: usize = 192;

type Reply<T> = Result<Response<T>, Status>;

/// Implements every service.
#[derive(Clone)]
pub(super) struct Api(pub(super) Arc<Hub>);

/// Access to the v3 sequences, each of which is numbered like the kind of its topics.
impl Api {
    async fn append(
        &self,
        kind: u8,
        drafts: Vec<Draft>,
        lease: Option<RequestLease>,
    ) -> Result<(), Refusal> {
        self.0.side(Binding::V3).writer.append(kind.into(), drafts, lease).await.map(drop)
    }

    /// The topic's envelopes above `id`, oldest first.
    async fn after(
        &self,
        kind: u8,
        topic: Topic,
        id: u64,
        limit: usize,
    ) -> Result<Vec<Envelope>, Refusal> {
        let cursor = Cursor::from_iter([Position { sequence: kind.into(), id }]);
        self.0.query(Binding::V3, Filter::Topics(vec![topic], cursor), limit).await
    }

    /// The topic's envelopes below `id`, newest first.
    async fn before(
        &self,
        kind: u8,
        topic: Topic,
        id: u64,
        limit: usize,
    ) -> Result<Vec<Envelope>, Refusal> {
        let position = Position { sequence: kind.into(), id };
        self.0.query(Binding::V3, Filter::Before(topic, position), limit).await
    }

    async fn newest(&self, kind: u8, topic: Topic) -> Result<Option<Bytes>, Refusal> {
        Ok(self.before(kind, topic, u64::MAX, 1).await?.pop().map(|envelope| envelope.payload))
    }
}

/// The entries of a response, which must fit in one message.
struct Entries<T> {
    list: Vec<T>,
    bytes: usize,
}

impl<T: Message> Entries<T> {
    fn new() -> Self {
        // Room for the paging information.
        Self { list: Vec::new(), bytes: 32 }
    }

    fn push(&mut self, entry: T) -> Result<(), Refusal> {
        let length = entry.encoded_len();
        self.bytes += 1 + prost::length_delimiter_len(length) + length;
        if self.bytes > MAX_MESSAGE_BYTES {
            return Err(Refusal::ResponseTooLarge);
        }
        self.list.push(entry);
        Ok(())
    }
}

/// Decodes a payload that this node encoded.
fn stored<T: Message + Default>(payload: Bytes) -> Result<T, Refusal> {
    T::decode(payload).map_err(|error| {
        tracing::error!(%error, "a stored row is damaged");
        Refusal::StoreFailed
    })
}

fn check_batch<T>(batch: &[T]) -> Result<(), Refusal> {
    match batch.len() {
        0 => Err(Refusal::Missing("the batch")),
        1..=MAX_BATCH => Ok(()),
        _ => Err(Refusal::TooManyEnvelopes(MAX_BATCH)),
    }
}

/// Checks that envelopes of these sizes, once stored, can be sent together. One that cannot be sent
/// would be acknowledged and then skipped by every stream (SUB-31).
fn check_frameable(sizes: impl IntoIterator<Item = usize>) -> Result<(), Refusal> {
    let total: usize = sizes.into_iter().map(|size| size + WRAPPING_BYTES).sum();
    if total > MAX_MESSAGE_BYTES { Err(Refusal::Unframeable) } else { Ok(()) }
}

fn require(field: &'static str, value: &[u8]) -> Result<(), Refusal> {
    if value.is_empty() { Err(Refusal::Missing(field)) } else { Ok(()) }
}

fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn unix_ns() -> u64 {
    unix_time().as_nanos().try_into().unwrap_or(u64::MAX)
}
