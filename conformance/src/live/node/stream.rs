//! One Subscribe call of a case. A task reads it into the journal, and answers its Pings.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use lockstep_reference::subscribe::{Frame, Mutate, Request};
use lockstep_reference::wire::{self as codec, RawCodec};
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;
use tonic::client::Grpc;

use super::fixture::Fixture;
use super::journal::{Event, MessageId};
use super::target::describe;
use crate::areas::subscribe::wire::{self, Received};
use crate::harness::{Judged, Stop};

/// A node that works sends no more frames and envelopes than this for each Mutate.
const ITEMS_PER_MUTATE: usize = 250_000;

/// What the tester keeps of one stream at most.
const MOST_ITEMS: usize = 2_000_000;

/// Dropping it cancels the call.
pub(super) struct Stream {
    line: Arc<Line>,
    seen: watch::Receiver<Seen>,
    reader: AbortHandle,
}

/// What has come so far.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) frames: usize,
    pub(super) keepalive: Option<Duration>,
    /// Each delivery, with its tag.
    pub(super) delivered: Vec<(u64, MessageId)>,
    /// Each CatchupComplete and each Pong, with how many deliveries came before it.
    pub(super) completed: Vec<(u64, usize)>,
    pub(super) pongs: Vec<(u64, usize)>,
    pub(super) pings: usize,
    first_nonce: Option<u64>,
    topics_live: usize,
    pub(super) ended: Option<Status>,
}

/// How the reader answers Pings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PongPolicy {
    Answer,
    Ignore,
    WrongNonce,
    /// Every Pong has the nonce of the first Ping.
    FirstNonce,
}

/// What a case and its reader share.
struct Line {
    fixture: Fixture,
    number: usize,
    /// `None` after the half-close.
    requests: Mutex<Option<mpsc::UnboundedSender<Vec<Bytes>>>>,
    /// How many of each were sent.
    mutates: AtomicUsize,
    pings: AtomicUsize,
    pong_policy: Mutex<PongPolicy>,
}

impl Stream {
    pub(super) fn open(fixture: Fixture, number: usize) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let line = Arc::new(Line {
            fixture,
            number,
            requests: Mutex::new(Some(sender)),
            mutates: AtomicUsize::new(0),
            pings: AtomicUsize::new(0),
            pong_policy: Mutex::new(PongPolicy::Answer),
        });
        let (teller, seen) = watch::channel(Seen::default());
        let shared = Arc::clone(&line);
        let reader = tokio::spawn(async move {
            let status =
                shared.read(requests, &teller).await.err().unwrap_or_else(|| Status::ok(""));
            shared.note(Event::Ended(status.clone()));
            teller.send_modify(|seen| seen.ended = Some(status));
        });
        Self { line, seen, reader: reader.abort_handle() }
    }

    /// Sends these back to back.
    pub(super) fn send(&self, requests: impl IntoIterator<Item = Request>) {
        self.line.send(requests);
    }

    /// Sends what is no request at all.
    pub(super) fn send_undecodable(&self) {
        // Version 1, with a length that runs past the end.
        self.line.write(vec![Bytes::from_static(&[0x0a, 0x7f, 0x00])]);
    }

    pub(super) fn start(&self, mutates: impl IntoIterator<Item = Mutate>) {
        self.send(mutates.into_iter().map(Request::Mutate));
    }

    /// Sends a Mutate, and waits until it is acknowledged.
    pub(super) async fn run(&self, mutate: Mutate) -> Judged {
        self.start([mutate]);
        self.settle().await
    }

    pub(super) fn half_close(&self) {
        let mut requests = self.line.requests.lock().expect("no holder panics");
        self.line.note(Event::HalfClose);
        *requests = None;
    }

    pub(super) fn set_pong_policy(&self, pong_policy: PongPolicy) {
        *self.line.pong_policy.lock().expect("no holder panics") = pong_policy;
    }

    /// Leaves the status with which the stream ends to the case.
    pub(super) fn expect_limit(&self) {
        self.line.note(Event::LimitExpected);
    }

    /// Tells the monitors that every live topic must have all its messages by now.
    pub(super) fn note_caught_up(&self) {
        self.line.note(Event::CaughtUp);
    }

    pub(super) fn seen<T>(&self, look: impl FnOnce(&Seen) -> T) -> T {
        look(&self.seen.borrow())
    }

    /// Waits until every Mutate is acknowledged.
    pub(super) async fn settle(&self) -> Judged {
        self.settle_within(self.line.fixture.patience()).await
    }

    pub(super) async fn settle_within(&self, patience: Duration) -> Judged {
        let sent = self.line.mutates.load(Ordering::Relaxed);
        let what = "the CatchupComplete of a Mutate";
        self.within(patience, "SUB-5", what, |seen| seen.completed.len() >= sent).await
    }

    /// The same, but says whether the stream ended instead. The monitors judge that ending.
    pub(super) async fn is_refused(&self) -> Judged<bool> {
        let settled = self.settle().await;
        if self.seen(|seen| seen.ended.is_some()) { Ok(true) } else { settled.map(|()| false) }
    }

    pub(super) async fn gets(&self, message_ids: &[MessageId]) -> Judged {
        let mut missing = BTreeSet::from_iter(message_ids);
        let mut looked_at = 0;
        self.until("SUB-9", "a published message", |seen| {
            for (_, message_id) in &seen.delivered[looked_at..] {
                missing.remove(message_id);
            }
            looked_at = seen.delivered.len();
            missing.is_empty()
        })
        .await
    }

    /// A round trip, after which the node has handled every earlier request.
    pub(super) async fn ping(&self, nonce: u64) -> Judged {
        self.send([Request::Ping(nonce)]);
        let sent = self.line.pings.load(Ordering::Relaxed);
        self.until("SUB-24", "the Pong for a Ping", |seen| seen.pongs.len() >= sent).await
    }

    /// The monitors judge the status.
    pub(super) async fn ends(&self, rule: &'static str) -> Judged {
        self.until(rule, "the end of the stream", |seen| seen.ended.is_some()).await
    }

    /// Waits for something that is due at once. Each delivery or answer restarts the clock.
    pub(super) async fn until(
        &self,
        rule: &'static str,
        what: &str,
        done: impl FnMut(&Seen) -> bool,
    ) -> Judged {
        self.within(self.line.fixture.patience(), rule, what, done).await
    }

    pub(super) async fn within(
        &self,
        patience: Duration,
        rule: &'static str,
        what: &str,
        mut done: impl FnMut(&Seen) -> bool,
    ) -> Judged {
        loop {
            let progress = self.seen(Seen::progress);
            let mut is_done = false;
            let news = self.wait(|seen| {
                is_done = done(seen);
                is_done || seen.progress() > progress
            });
            let has_news = tokio::select! {
                biased;
                has_news = news => has_news,
                () = self.line.fixture.outwait(patience) => false,
            };
            if is_done {
                return Ok(());
            } else if !has_news {
                break;
            }
        }
        let stop = match self.seen(|seen| seen.ended.as_ref().map(describe)) {
            // Whether the node may end it is for the monitors to say.
            Some(status) => {
                Stop::inconclusive(format!("the stream ends with {status}, before {what}"))
            }
            None => Stop::breach(rule, format!("{what} does not come"))
                .showing(&what, &format!("nothing in {patience:?}")),
        };
        Err(stop.during(format!("stream {}, waiting", self.line.number + 1)))
    }

    /// Waits without a deadline, and returns false if the stream ends first.
    pub(super) async fn wait(&self, mut done: impl FnMut(&Seen) -> bool) -> bool {
        let mut is_done = false;
        let mut watcher = self.seen.clone();
        let over = watcher.wait_for(|seen| {
            is_done = done(seen);
            is_done || seen.ended.is_some()
        });
        over.await.ok();
        is_done
    }
}

impl Seen {
    fn progress(&self) -> usize {
        self.delivered.len() + self.completed.len() + self.pongs.len() + self.topics_live
    }

    /// How many deliveries came before the CatchupComplete with this id, if that has come.
    pub(super) fn completion(&self, id: u64) -> Option<usize> {
        self.completed.iter().rfind(|(other, _)| *other == id).map(|&(_, before)| before)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

impl Line {
    fn note(&self, event: Event) {
        self.fixture.journal().note(self.number, event);
    }

    fn send(&self, requests: impl IntoIterator<Item = Request>) {
        let mut batch = Vec::new();
        for request in requests {
            match request {
                Request::Mutate(_) => _ = self.mutates.fetch_add(1, Ordering::Relaxed),
                Request::Ping(_) => _ = self.pings.fetch_add(1, Ordering::Relaxed),
                _ => {}
            }
            batch.push(codec::encode_request(self.fixture.binding(), &request));
        }
        self.write(batch);
    }

    /// The lock keeps the journal in the order of the wire.
    fn write(&self, batch: Vec<Bytes>) {
        let binding = self.fixture.binding().into();
        let requests: Vec<_> =
            batch.iter().map(|bytes| wire::request(binding, bytes.clone())).collect();
        let sender = self.requests.lock().expect("no holder panics");
        let Some(sender) = sender.as_ref() else { return };
        for request in requests {
            self.note(Event::Request(request));
        }
        // If the call has ended, the reader says so.
        sender.send(batch).ok();
    }

    async fn read(
        &self,
        requests: mpsc::UnboundedReceiver<Vec<Bytes>>,
        seen: &watch::Sender<Seen>,
    ) -> Result<(), Status> {
        let requests = UnboundedReceiverStream::new(requests).flat_map(futures_util::stream::iter);
        let path = codec::subscribe_path(self.fixture.binding());
        let mut grpc =
            Grpc::new(self.fixture.channel()).max_decoding_message_size(codec::MAX_MESSAGE_BYTES);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let response = grpc.streaming(tonic::Request::new(requests), path, RawCodec).await?;
        let mut frames = response.into_inner();
        loop {
            let Some(bytes) = frames.message().await? else { return Ok(()) };
            let mut judged = Ok(());
            seen.send_modify(|seen| judged = self.observe(bytes, seen));
            // A long run of frames must not keep a thread from the streams that owe a Pong.
            tokio::task::consume_budget().await;
            if let Err(stop) = judged {
                self.note(Event::Broken(stop));
                return Err(Status::cancelled("the tester has stopped reading"));
            }
        }
    }

    fn observe(&self, bytes: Bytes, seen: &mut Seen) -> Judged {
        seen.frames += 1;
        let mutates = self.mutates.load(Ordering::Relaxed);
        if seen.frames + seen.delivered.len() > MOST_ITEMS.min(ITEMS_PER_MUTATE * mutates.max(1)) {
            return Err(Stop::failed("the node sends without end"));
        }
        let frame = match wire::frame(self.fixture.binding().into(), bytes)? {
            Received::Frame(frame) => frame,
            Received::Unknown(unknown) => {
                self.note(Event::UnknownFrame(unknown));
                return Ok(());
            }
        };
        let mut pong = None;
        match &frame {
            Frame::Started { keepalive } => seen.keepalive = Some(*keepalive),
            Frame::Envelopes { tag, envelopes } => {
                let mut journal = self.fixture.journal();
                for envelope in envelopes {
                    seen.delivered.push((*tag, journal.identify(envelope)?));
                }
            }
            Frame::TopicsLive(topics) => seen.topics_live += topics.len(),
            Frame::CatchupComplete(id) => seen.completed.push((*id, seen.delivered.len())),
            Frame::Pong(nonce) => seen.pongs.push((*nonce, seen.delivered.len())),
            Frame::Ping(nonce) => {
                seen.pings += 1;
                pong = match *self.pong_policy.lock().expect("no holder panics") {
                    PongPolicy::Answer => Some(*nonce),
                    PongPolicy::WrongNonce => Some(nonce.wrapping_add(1 << 40)),
                    PongPolicy::FirstNonce => Some(*seen.first_nonce.get_or_insert(*nonce)),
                    PongPolicy::Ignore => None,
                };
            }
            _ => {}
        }
        self.note(Event::Frame(frame.try_into()?));
        if let Some(nonce) = pong {
            self.send([Request::Pong(nonce)]);
        }
        Ok(())
    }
}
