//! The events that wait for the caller, bounded by count and by bytes (CON-21).

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

/// At either of these the task stops reading. What is left of the last frame still goes in.
const MAX_EVENTS: usize = 1024;
const MAX_BYTES: usize = 8 << 20;

/// The task's end.
#[derive(Debug)]
pub(super) struct Sender<E>(Arc<Shared<E>>);

/// The caller's end.
#[derive(Debug)]
pub(super) struct Receiver<E>(Arc<Shared<E>>);

#[derive(Debug)]
struct Shared<E> {
    state: Mutex<State<E>>,
    wake_sender: Notify,
    wake_receiver: Notify,
}

#[derive(Debug)]
struct State<E> {
    /// Each with the bytes that it holds.
    events: VecDeque<(E, usize)>,
    bytes: usize,
    /// Whether either end has been dropped.
    closed: bool,
}

pub(super) fn new<E>() -> (Sender<E>, Receiver<E>) {
    let shared = Arc::new(Shared {
        state: Mutex::new(State { events: VecDeque::new(), bytes: 0, closed: false }),
        wake_sender: Notify::new(),
        wake_receiver: Notify::new(),
    });
    (Sender(Arc::clone(&shared)), Receiver(shared))
}

impl<E> Sender<E> {
    /// Never refuses, so nothing that was read is lost. Stop reading when it is full.
    pub(super) fn push(&self, event: E, bytes: usize) {
        let mut state = self.0.lock();
        state.events.push_back((event, bytes));
        state.bytes += bytes;
        self.0.wake_receiver.notify_one();
    }

    pub(super) fn retain(&self, keep: impl Fn(&E) -> bool) {
        let mut state = self.0.lock();
        state.events.retain(|(event, _)| keep(event));
        state.bytes = state.events.iter().map(|(_, bytes)| bytes).sum();
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.lock().is_full()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.lock().closed
    }

    /// Waits until the caller has made room in a full queue, or has gone. It may return early.
    pub(super) async fn changed(&self) {
        self.0.wake_sender.notified().await;
    }
}

impl<E> Receiver<E> {
    /// The oldest event, or `None` after the task's last. It is cancel safe.
    pub(super) async fn next(&mut self) -> Option<E> {
        loop {
            {
                let mut state = self.0.lock();
                let was_full = state.is_full();
                if let Some((event, bytes)) = state.events.pop_front() {
                    state.bytes -= bytes;
                    if was_full && !state.is_full() {
                        self.0.wake_sender.notify_one();
                    }
                    return Some(event);
                }
                if state.closed {
                    return None;
                }
            }
            self.0.wake_receiver.notified().await;
        }
    }
}

impl<E> Drop for Sender<E> {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.wake_receiver.notify_one();
    }
}

impl<E> Drop for Receiver<E> {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.wake_sender.notify_one();
    }
}

impl<E> Shared<E> {
    fn lock(&self) -> MutexGuard<'_, State<E>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<E> State<E> {
    fn is_full(&self) -> bool {
        self.events.len() >= MAX_EVENTS || self.bytes >= MAX_BYTES
    }
}
