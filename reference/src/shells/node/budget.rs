//! The one memory budget of a node (SUB-36).
//!
//! Whatever holds memory for a client holds a [`Lease`] of that size. A claim that does not fit
//! signals *pressure*, at which the calls whose clients have stalled give up what they hold.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::lock;
use super::refusal::Refusal;
use crate::cores::subscribe::Envelope;

pub(super) const DEFAULT_BYTES: usize = 480 << 20;

/// How long a request or a reply waits for room. A stalled client gives way sooner.
pub(super) const WAIT: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_millis(20);
/// Pressure wakes every call that has something to send, so it is not signalled more often.
const PRESSURE_INTERVAL: Duration = Duration::from_millis(100);

/// What an envelope in memory takes beside its topic and payload.
const ENVELOPE_BYTES: usize = 256;

/// What memory is held for.
///
/// All but `Messages` draw on one total, each up to a higher mark than the one before. So topics
/// leave room for streams, and a node that is full of streams can still answer a new connection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Share {
    /// Requests, replies and envelopes, on their way in or out.
    Messages,
    Topics,
    Streams,
    Connections,
    /// Calls other than Subscribe.
    Calls,
}

pub(super) struct Budget {
    /// A thirtieth of the budget, which is 16 MiB by default.
    unit: usize,
    used: Mutex<Used>,
    pressure: Notify,
    last_pressure: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Used {
    messages: usize,
    others: usize,
}

impl Used {
    fn of(&mut self, share: Share) -> &mut usize {
        if share == Share::Messages { &mut self.messages } else { &mut self.others }
    }
}

impl Budget {
    pub(super) fn new(bytes: usize) -> Self {
        Self {
            unit: bytes / 30,
            used: Mutex::default(),
            pressure: Notify::new(),
            last_pressure: Mutex::default(),
        }
    }

    /// Leases `bytes` if they fit now.
    pub(super) fn take(self: &Arc<Self>, share: Share, bytes: usize) -> Result<Lease, Refusal> {
        let mut lease = self.empty(share);
        lease.try_resize(bytes)?;
        Ok(lease)
    }

    /// Leases `bytes` for messages, and waits for room for at most `wait`.
    pub(super) async fn claim(
        self: &Arc<Self>,
        bytes: usize,
        wait: Duration,
    ) -> Result<Lease, Refusal> {
        let deadline = Instant::now() + wait;
        loop {
            match self.take(Share::Messages, bytes) {
                Err(_) if Instant::now() < deadline => sleep(RETRY_AFTER).await,
                result => return result,
            }
        }
    }

    /// Counts a message that is in memory already, whether or not it fits.
    pub(super) fn charge(self: &Arc<Self>, bytes: usize) -> Lease {
        let mut lease = self.empty(Share::Messages);
        lease.resize(bytes);
        lease
    }

    pub(super) fn empty(self: &Arc<Self>, share: Share) -> Lease {
        Lease { budget: Arc::clone(self), share, bytes: 0 }
    }

    /// The bytes that messages may still take.
    pub(super) fn room(&self) -> usize {
        self.room_in(Share::Messages, &mut lock(&self.used))
    }

    /// Whether messages hold so much that each stream should read and send in small pieces.
    pub(super) fn is_tight(&self) -> bool {
        lock(&self.used).messages > 5 * self.unit
    }

    /// Returns the next time that something does not fit.
    pub(super) async fn pressure(&self) {
        self.pressure.notified().await;
    }

    pub(super) fn signal_pressure(&self) {
        let mut last = lock(&self.last_pressure);
        if last.is_none_or(|last| last.elapsed() >= PRESSURE_INTERVAL) {
            *last = Some(Instant::now());
            self.pressure.notify_waiters();
        }
    }

    fn room_in(&self, share: Share, used: &mut Used) -> usize {
        let units = match share {
            Share::Messages => 16,
            Share::Topics => 24,
            Share::Streams => 25,
            Share::Connections => 26,
            Share::Calls => 27,
        };
        let in_share = (units * self.unit).saturating_sub(*used.of(share));
        in_share.min((30 * self.unit).saturating_sub(used.messages + used.others))
    }

    /// A message must leave room in proportion to its size, so large ones never shut out small ones.
    fn margin(&self, share: Share, bytes: usize) -> usize {
        if share == Share::Messages { bytes.saturating_mul(4).min(3 * self.unit) } else { 0 }
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(DEFAULT_BYTES)
    }
}

/// A part of the budget, which returns to it when this is dropped.
pub(super) struct Lease {
    budget: Arc<Budget>,
    share: Share,
    bytes: usize,
}

impl Lease {
    /// Shrinking always succeeds. A failure changes nothing, and signals pressure.
    pub(super) fn try_resize(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes <= self.bytes {
            self.resize(bytes);
            return Ok(());
        }
        let growth = bytes - self.bytes;
        let mut used = lock(&self.budget.used);
        let room = self.budget.room_in(self.share, &mut used);
        if growth + self.budget.margin(self.share, growth) > room {
            drop(used);
            self.budget.signal_pressure();
            return Err(Refusal::OutOfMemory);
        }
        *used.of(self.share) += growth;
        self.bytes = bytes;
        Ok(())
    }

    /// Follows memory that is in use already, whether or not it fits.
    pub(super) fn resize(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let mut used = lock(&self.budget.used);
            let used = used.of(self.share);
            *used = *used - self.bytes + bytes;
            self.bytes = bytes;
        }
    }

    /// Moves a part of the lease to a new one.
    pub(super) fn split(&mut self, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Self { budget: Arc::clone(&self.budget), share: self.share, bytes }
    }

    /// Keeps the lease until the last clone or slice of the result is dropped. So a payload counts
    /// once, however many streams share it.
    pub(super) fn attach(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Leased { bytes, _lease: self })
    }

    /// Moves `copies` times the envelope's [`cost`] to its payload.
    pub(super) fn cover(&mut self, envelope: &mut Envelope, copies: usize) {
        let lease = self.split(copies * cost(envelope));
        envelope.payload = lease.attach(std::mem::take(&mut envelope.payload));
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// The memory that an envelope takes.
pub(super) fn cost(envelope: &Envelope) -> usize {
    ENVELOPE_BYTES + envelope.topic.as_bytes().len() + envelope.payload.len()
}

struct Leased {
    bytes: Bytes,
    _lease: Lease,
}

impl AsRef<[u8]> for Leased {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
