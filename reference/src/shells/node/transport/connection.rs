//! What the calls on one connection share.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::shells::node::budget::Lease;
use crate::shells::node::lock;

/// The end of a call that has just finished may still be on its way.
const QUIET: Duration = Duration::from_secs(1);

pub(in crate::shells::node) struct Connection {
    pub(in crate::shells::node) peer: Option<SocketAddr>,
    /// Cancelling it closes the socket.
    cut: CancellationToken,
    calls: Mutex<Calls>,
    _lease: Lease,
}

#[derive(Default)]
struct Calls {
    /// Those that have neither finished nor been given up.
    open: usize,
    last_finished: Option<Instant>,
    closed_unread: bool,
}

impl Connection {
    pub(super) fn new(peer: Option<SocketAddr>, cut: CancellationToken, lease: Lease) -> Self {
        Self { peer, cut, calls: Mutex::default(), _lease: lease }
    }

    /// Closes a connection that has an unread call, unless other calls are using it (SUB-38).
    pub(super) fn close_if_unused(&self) {
        let mut calls = lock(&self.calls);
        if calls.open == 0 && calls.last_finished.is_none_or(|last| last.elapsed() >= QUIET) {
            calls.closed_unread = true;
            self.cut.cancel();
        }
    }

    pub(super) fn was_closed_unread(&self) -> bool {
        lock(&self.calls).closed_unread
    }
}

/// Keeps its connection open for as long as it lives.
pub(super) struct OpenCall {
    connection: Arc<Connection>,
    given_up: bool,
}

impl OpenCall {
    pub(super) fn new(connection: Arc<Connection>) -> Self {
        lock(&connection.calls).open += 1;
        Self { connection, given_up: false }
    }

    /// Ends a call whose client does not read.
    pub(super) fn give_up(mut self) -> Arc<Connection> {
        self.given_up = true;
        Arc::clone(&self.connection)
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let mut calls = lock(&self.connection.calls);
        calls.open -= 1;
        if !self.given_up {
            calls.last_finished = Some(Instant::now());
        }
    }
}
