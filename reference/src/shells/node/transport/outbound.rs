//! The responses of one call, and what becomes of them if its client does not read (SUB-38).

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tonic::body::Body;
use tonic::codegen::http::HeaderMap;
use tonic::{Code, Status};

use super::PREFIX_BYTES;
use super::body::{Message, ResponseBody, Shared, State};
use super::connection::{Connection, OpenCall};
use super::pace::Pace;
use crate::shells::node::budget::Lease;
use crate::shells::node::hub::Hub;
use crate::shells::node::lock;

/// A call is blocked once this much is queued, in more than one message.
const BLOCKED_BYTES: usize = 32 << 10;
/// What a queued piece takes beside the bytes that it shares.
const PIECE_BYTES: usize = 64;
/// How often a call that was given up looks whether its connection can be closed.
const CLOSE_INTERVAL: Duration = Duration::from_secs(1);

pub(in crate::shells::node) struct Outbound {
    shared: Arc<Shared>,
    call: Option<OpenCall>,
    patience: Duration,
}

/// What [`Outbound::event`] waits for.
pub(in crate::shells::node) enum Event {
    Unblocked,
    /// The client has cancelled the call, or its connection has closed.
    Gone,
    /// The client has stalled, and others need the memory that waits for it.
    Evicted,
}

impl Outbound {
    /// `lease` is kept until nothing is left of the call.
    pub(in crate::shells::node) fn new(
        hub: &Hub,
        connection: Arc<Connection>,
        lease: Lease,
    ) -> Self {
        let shared = Shared {
            state: Mutex::new(State::new()),
            changed: Notify::new(),
            budget: Arc::clone(&hub.budget),
            _lease: lease,
        };
        let call = Some(OpenCall::new(connection));
        Self { shared: Arc::new(shared), call, patience: hub.config.patience() }
    }

    /// The body of the call's response. A call has only one.
    pub(in crate::shells::node) fn body(&self) -> Body {
        Body::new(ResponseBody(Arc::clone(&self.shared)))
    }

    /// Queues the message that these pieces make up. Large ones must carry their own leases.
    pub(in crate::shells::node) fn send(&self, pieces: Vec<Bytes>) {
        let length: usize = pieces.iter().map(Bytes::len).sum();
        let mut prefix = Vec::with_capacity(PREFIX_BYTES);
        prefix.put_u8(0);
        prefix.put_u32(length as u32);
        let mut pieces = VecDeque::from(pieces);
        pieces.reserve_exact(1);
        pieces.push_front(prefix.into());
        self.push(pieces);
    }

    /// Queues whole messages that have gRPC's prefix already.
    pub(in crate::shells::node) fn send_framed(&self, framed: Bytes) {
        let framed = self.shared.budget.charge(framed.len()).attach(framed);
        self.push([framed].into());
    }

    pub(in crate::shells::node) fn queued_bytes(&self) -> usize {
        self.state().queued_bytes
    }

    pub(in crate::shells::node) fn is_blocked(&self) -> bool {
        is_blocked(&self.state())
    }

    /// Gives `Unblocked` only if the caller believes that it is `blocked`. It is safe to cancel.
    pub(in crate::shells::node) async fn event(&self, blocked: bool) -> Event {
        loop {
            if self.state().body_dropped {
                return Event::Gone;
            }
            if blocked && !self.is_blocked() {
                return Event::Unblocked;
            }
            tokio::select! {
                () = self.shared.changed.notified() => {}
                () = self.evicted() => return Event::Evicted,
            }
        }
    }

    /// Ends a stream. OK follows every message. An error discards those that are blocked, and the
    /// client resumes from those that it got.
    pub(in crate::shells::node) async fn end_stream(self, result: Result<(), Status>) {
        if result.is_err() {
            let mut state = self.state();
            while is_blocked(&state)
                && let Some(message) = state.queue.pop_back()
            {
                state.queued_bytes -= message.size;
            }
        }
        let status = result.err().unwrap_or_else(|| Status::ok(""));
        self.end(trailers(&status), Code::Unavailable).await;
    }

    /// Sends `trailers` after the queue, and waits until all is written. If the client stops
    /// reading first, the call ends with the code `unread` instead.
    pub(in crate::shells::node) async fn end(mut self, trailers: HeaderMap, unread: Code) {
        let ended = Instant::now();
        self.set_ending(Ok(trailers));
        loop {
            let deadline = self.state().pace.last_moved().max(ended) + self.patience;
            if self.state().is_done() {
                return;
            }
            if deadline <= Instant::now() {
                break;
            }
            tokio::select! {
                () = self.shared.changed.notified() => {}
                () = sleep_until(deadline) => {}
                () = self.evicted() => self.discard(unread),
            }
        }

        self.discard(unread);
        let Some(connection) = self.call.take().map(OpenCall::give_up) else { return };
        while !self.state().is_done() {
            connection.close_if_unused();
            tokio::select! {
                () = self.shared.changed.notified() => {}
                () = sleep(CLOSE_INTERVAL) => {}
            }
        }
    }

    /// Drops the queue, and ends the call with `code` if that loses anything.
    fn discard(&self, code: Code) {
        let mut state = self.state();
        let Some(first) = state.queue.front() else { return };
        let mut status = Status::new(code, "the client stopped reading");
        state.ending = Some(if first.begun {
            // Trailers cannot follow half a message, but gRPC reads a code from a reset too.
            let reason = match code {
                Code::ResourceExhausted => h2::Reason::ENHANCE_YOUR_CALM,
                _ => h2::Reason::REFUSED_STREAM,
            };
            status.set_source(Arc::new(h2::Error::from(reason)));
            Err(status)
        } else {
            Ok(trailers(&status))
        });
        state.clear();
        state.wake_body();
    }

    /// Returns when memory is short while messages wait for a client that has stalled.
    async fn evicted(&self) {
        // Only this side fills the queue, so an empty one stays empty during the wait.
        while !self.state().queue.is_empty() {
            self.shared.budget.pressure().await;
            let state = self.state();
            if !state.queue.is_empty() && state.pace.is_stalled() {
                return;
            }
        }
        std::future::pending().await
    }

    fn push(&self, pieces: VecDeque<Bytes>) {
        let overhead = PIECE_BYTES * (pieces.len() + 2);
        let size = overhead + pieces.iter().map(Bytes::len).sum::<usize>();
        let lease = self.shared.budget.charge(overhead);
        let mut state = self.state();
        if state.body_dropped {
            return;
        }
        if state.queue.is_empty() && state.chunks == 0 {
            state.pace = Pace::start();
        }
        state.queued_bytes += size;
        state.queue.push_back(Message { pieces, size, begun: false, _lease: lease });
        state.wake_body();
    }

    fn set_ending(&self, ending: Result<HeaderMap, Status>) {
        let mut state = self.state();
        state.ending = Some(ending);
        state.wake_body();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.state)
    }
}

/// A call whose task has panicked must not leave its client waiting.
impl Drop for Outbound {
    fn drop(&mut self) {
        if self.state().ending.is_none() {
            self.set_ending(Ok(trailers(&Status::internal("the call's task died"))));
        }
    }
}

fn is_blocked(state: &State) -> bool {
    state.queue.len() > 1 && state.queued_bytes > BLOCKED_BYTES
}

pub(in crate::shells::node) fn trailers(status: &Status) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    if let Err(error) = status.add_header(&mut trailers) {
        tracing::error!(%error, "a status cannot be sent");
    }
    trailers
}
