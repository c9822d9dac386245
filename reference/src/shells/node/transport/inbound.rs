//! The requests of one call. Each is given its memory before it is read.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::time::{sleep_until, timeout};
use tonic::body::Body;

use super::PREFIX_BYTES;
use super::pace::Pace;
use crate::shells::node::budget::{Lease, Share, WAIT};
use crate::shells::node::entries::Shape;
use crate::shells::node::hub::Hub;
use crate::shells::node::refusal::Refusal;
use crate::shells::wire::MAX_MESSAGE_BYTES;

/// HTTP/2's receive window, and so the most that a call can send while it is not being read.
pub(in crate::shells::node) const STREAM_WINDOW: usize = 1 << 20;
/// The most calls that may wait for memory in the middle of a request.
pub(in crate::shells::node) const MAX_UNREAD_CALLS: usize = 32;

/// A request is held as it came, as it is stored, and as the store or the reply copies it.
const COPIES: usize = 3;

pub(in crate::shells::node) struct Inbound {
    hub: Arc<Hub>,
    shape: Shape,
    body: Body,
    /// What is left of the body's latest frame.
    unread: Bytes,
}

/// A request that is within the limits, and not yet decoded.
pub(in crate::shells::node) struct Received {
    /// With gRPC's prefix.
    pub(in crate::shells::node) framed: Bytes,
    /// Covers its copies, and what decoding it builds.
    pub(in crate::shells::node) leases: [Lease; 2],
}

impl Received {
    pub(in crate::shells::node) fn message(&self) -> Bytes {
        self.framed.slice(PREFIX_BYTES..)
    }
}

impl Inbound {
    pub(in crate::shells::node) fn new(hub: Arc<Hub>, shape: Shape, body: Body) -> Self {
        Self { hub, shape, body, unread: Bytes::new() }
    }

    /// The one request of a unary call. Anything after it is discarded unread.
    pub(in crate::shells::node) async fn only(mut self) -> Result<Received, Refusal> {
        let patience = self.hub.config.patience();
        timeout(patience, self.has_more()).await.map_err(|_| Refusal::RequestStalled)??;
        let request = self.next().await?.ok_or(Refusal::RequestBroke)?;
        // A reply that overtakes the end of its request would reset the HTTP/2 stream.
        self.has_more_at(&mut Pace::start()).await?;
        Ok(request)
    }

    /// The next request, or `None` after the last. It is not safe to cancel.
    pub(in crate::shells::node) async fn next(&mut self) -> Result<Option<Received>, Refusal> {
        if !self.has_more().await? {
            return Ok(None);
        }
        let mut framed = Vec::new();
        self.fill(&mut framed, PREFIX_BYTES).await?;
        let [0, a, b, c, d] = framed[..] else { return Err(Refusal::Compressed) };
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(Refusal::RequestTooLarge);
        }

        let copies = self.claim(COPIES * length).await?;
        self.fill(&mut framed, PREFIX_BYTES + length).await?;
        let entries = self.shape.measure(&framed[PREFIX_BYTES..], &self.hub.config.limits)?;
        let entries = self.claim(entries).await?;
        Ok(Some(Received { framed: framed.into(), leases: [copies, entries] }))
    }

    /// HTTP/2 goes on receiving for a call that waits, so only so many may.
    async fn claim(&mut self, bytes: usize) -> Result<Lease, Refusal> {
        let Hub { budget, unread_calls, .. } = &*self.hub;
        if let Ok(lease) = budget.take(Share::Messages, bytes) {
            return Ok(lease);
        }
        let _place = unread_calls.try_acquire().map_err(|_| Refusal::OutOfMemory)?;
        budget.claim(bytes, WAIT).await
    }

    /// Reads until `buffer` has `length` bytes.
    async fn fill(&mut self, buffer: &mut Vec<u8>, length: usize) -> Result<(), Refusal> {
        buffer.reserve_exact(length - buffer.len());
        let mut pace = Pace::start();
        while buffer.len() < length {
            if !self.has_more_at(&mut pace).await? {
                return Err(Refusal::RequestBroke);
            }
            let count = self.unread.len().min(length - buffer.len());
            buffer.extend_from_slice(&self.unread.split_to(count));
        }
        Ok(())
    }

    /// Like [`has_more`](Self::has_more), for a client that must not keep the node waiting.
    async fn has_more_at(&mut self, pace: &mut Pace) -> Result<bool, Refusal> {
        let hub = Arc::clone(&self.hub);
        while self.unread.is_empty() {
            tokio::select! {
                biased;
                more = self.has_more() => {
                    if !more? {
                        return Ok(false);
                    }
                    pace.moved(self.unread.len());
                }
                () = sleep_until(pace.last_moved() + hub.config.patience()) => {
                    return Err(Refusal::RequestStalled);
                }
                () = hub.budget.pressure() => {
                    if pace.is_stalled() {
                        return Err(Refusal::OutOfMemory);
                    }
                }
            }
        }
        Ok(true)
    }

    /// Waits until there is something in `unread`, or the body has ended.
    async fn has_more(&mut self) -> Result<bool, Refusal> {
        while self.unread.is_empty() {
            let Some(frame) = self.body.frame().await else { return Ok(false) };
            self.unread = frame.map_err(|_| Refusal::RequestBroke)?.into_data().unwrap_or_default();
        }
        Ok(true)
    }
}
