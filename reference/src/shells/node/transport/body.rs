//! What a call has yet to send, and the HTTP body that takes it a chunk at a time.
//!
//! HTTP/2 never holds more than [`MAX_CHUNKS`] small copies. Everything else stays here, where
//! streams share their payloads and the node can drop it.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http_body::Frame;
use tokio::sync::Notify;
use tonic::Status;
use tonic::codegen::http::HeaderMap;

use super::pace::Pace;
use crate::shells::node::budget::{Budget, Lease};
use crate::shells::node::lock;

const MAX_CHUNKS: usize = 2;
const CHUNK_BYTES: usize = 64 << 10;
/// For when memory is tight. A call's own lease covers chunks of this size.
const SMALL_CHUNK_BYTES: usize = 4 << 10;

pub(super) struct Shared {
    pub(super) state: Mutex<State>,
    /// Notified when a message leaves the queue, the body is dropped, or the call is done.
    pub(super) changed: Notify,
    pub(super) budget: Arc<Budget>,
    pub(super) _lease: Lease,
}

pub(super) struct State {
    pub(super) queue: VecDeque<Message>,
    /// The total `size` of the queue.
    pub(super) queued_bytes: usize,
    /// What follows the queue: trailers, or an error that resets the HTTP/2 stream.
    pub(super) ending: Option<Result<HeaderMap, Status>>,
    /// The chunks that HTTP/2 has taken and not yet written.
    pub(super) chunks: usize,
    pub(super) body_dropped: bool,
    pub(super) pace: Pace,
    pub(super) waker: Option<Waker>,
}

/// One or more whole gRPC messages, as the pieces that are left of them.
pub(super) struct Message {
    pub(super) pieces: VecDeque<Bytes>,
    pub(super) size: usize,
    pub(super) begun: bool,
    pub(super) _lease: Lease,
}

impl State {
    pub(super) fn new() -> Self {
        Self {
            queue: VecDeque::new(),
            queued_bytes: 0,
            ending: None,
            chunks: 0,
            body_dropped: false,
            pace: Pace::start(),
            waker: None,
        }
    }

    pub(super) fn wake_body(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.body_dropped && self.chunks == 0
    }

    pub(super) fn clear(&mut self) {
        self.queue = VecDeque::new();
        self.queued_bytes = 0;
    }

    /// Copies up to `limit` bytes out of the queue.
    fn take(&mut self, limit: usize) -> Vec<u8> {
        let mut chunk = Vec::with_capacity(limit.min(self.queued_bytes));
        while chunk.len() < limit
            && let Some(message) = self.queue.front_mut()
        {
            message.begun = true;
            if let Some(piece) = message.pieces.front_mut() {
                chunk.extend_from_slice(&piece.split_to(piece.len().min(limit - chunk.len())));
                if piece.is_empty() {
                    message.pieces.pop_front();
                }
            }
            if message.pieces.is_empty() {
                self.queued_bytes -= message.size;
                self.queue.pop_front();
            }
        }
        chunk
    }
}

pub(super) struct ResponseBody(pub(super) Arc<Shared>);

impl http_body::Body for ResponseBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let shared = &self.0;
        let mut state = lock(&shared.state);
        if state.queue.is_empty()
            && let Some(ending) = state.ending.take()
        {
            return Poll::Ready(Some(ending.map(Frame::trailers)));
        }
        if state.queue.is_empty() || state.chunks == MAX_CHUNKS {
            state.waker = Some(cx.waker().clone());
            return Poll::Pending;
        }

        let queued = state.queue.len();
        let bytes =
            state.take(if shared.budget.is_tight() { SMALL_CHUNK_BYTES } else { CHUNK_BYTES });
        if state.queue.len() < queued {
            shared.changed.notify_one();
        }
        state.chunks += 1;
        let lease = shared.budget.charge(bytes.len().saturating_sub(SMALL_CHUNK_BYTES));
        let chunk = Chunk { bytes, shared: Arc::clone(shared), _lease: lease };
        Poll::Ready(Some(Ok(Frame::data(Bytes::from_owner(chunk)))))
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.body_dropped = true;
        state.clear();
        self.0.changed.notify_one();
    }
}

/// HTTP/2 drops it once it is written, which is how the node learns that its client reads.
struct Chunk {
    bytes: Vec<u8>,
    shared: Arc<Shared>,
    _lease: Lease,
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.chunks -= 1;
        state.pace.moved(self.bytes.len());
        if !state.queue.is_empty() {
            state.wake_body();
        }
        if state.is_done() {
            self.shared.changed.notify_one();
        }
    }
}
