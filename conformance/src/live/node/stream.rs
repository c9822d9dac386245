//! One Subscribe call of a case. A task reads it into the journal, and answers its Pings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use lockstep_reference::subscribe::{Frame, Mutate, Request};
use lockstep_reference::wire::{self as codec, RawCodec};
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;
use tonic::client::Grpc;

use super::fixture::Fixture;
use super::journal::{Event, MessageId};
use super::target::describe;
use crate::areas::subscribe::format::Ending;
use crate::areas::subscribe::wire;
use crate::harness::{Judged, Stop};

/// No case draws nearly this many frames and envelopes from a node that works.
const MAX_ITEMS: usize = 250_000;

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
    pub(super) ended: Option<Status>,
}

/// How the reader answers Pings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PongPolicy {
    Answer,
    Ignore,
    WrongNonce,
}

/// What a case and its reader share.
struct Line {
    fixture: Fixture,
    number: usize,
    /// `None` after the half-close.
    requests: Mutex<Option<mpsc::UnboundedSender<Vec<Bytes>>>>,
    /// How many Mutates were sent with each id.
    mutates: Mutex<BTreeMap<u64, usize>>,
    pong_policy: Mutex<PongPolicy>,
}

impl Stream {
    pub(super) fn open(fixture: Fixture, number: usize) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let line = Arc::new(Line {
            fixture,
            number,
            requests: Mutex::new(Some(sender)),
            mutates: Mutex::default(),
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

    pub(super) fn allow(&self, ending: Ending) {
        self.line.note(Event::Allow(ending));
    }

    pub(super) fn seen<T>(&self, look: impl FnOnce(&Seen) -> T) -> T {
        look(&self.seen.borrow())
    }

    /// Waits until every Mutate is acknowledged.
    pub(super) async fn settle(&self) -> Judged {
        let mutates = self.line.mutates.lock().expect("no holder panics").clone();
        for (id, sent) in mutates {
            let done = |seen: &Seen| seen.completed.iter().filter(|c| c.0 == id).count() >= sent;
            self.until("SUB-5", &format!("CatchupComplete {id}"), done).await?;
        }
        Ok(())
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
        let before = self.seen(|seen| seen.pongs.len());
        self.send([Request::Ping(nonce)]);
        let answered = |seen: &Seen| seen.pongs[before..].iter().any(|pong| pong.0 == nonce);
        self.until("SUB-24", &format!("Pong {nonce}"), answered).await
    }

    /// The monitors judge the status.
    pub(super) async fn ends(&self, rule: &'static str) -> Judged {
        self.until(rule, "the end of the stream", |seen| seen.ended.is_some()).await
    }

    /// Waits for something that is due at once. Each delivery restarts the clock.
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
        let mut watcher = self.seen.clone();
        let mut progress = None;
        let mut deadline = Instant::now();
        let actual = loop {
            {
                let seen = watcher.borrow_and_update();
                if done(&seen) {
                    return Ok(());
                } else if let Some(status) = &seen.ended {
                    break format!("the stream ends with {}", describe(status));
                }
                let now = Some(seen.delivered.len() + seen.completed.len());
                if progress != now {
                    progress = now;
                    deadline = Instant::now() + patience;
                }
            }
            let changed = timeout_at(deadline, watcher.changed()).await;
            if !matches!(changed, Ok(Ok(()))) || Instant::now() > deadline + patience {
                break format!("nothing in {patience:?}");
            }
        };
        let stop = Stop::breach(rule, format!("{what} does not come")).showing(&what, &actual);
        Err(stop.during(format!("stream {}, waiting", self.line.number + 1)))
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

    /// The lock keeps the journal in the order of the wire.
    fn send(&self, requests: impl IntoIterator<Item = Request>) {
        let sender = self.requests.lock().expect("no holder panics");
        let Some(sender) = sender.as_ref() else { return };
        let binding = self.fixture.binding();
        let mut batch = Vec::new();
        for request in requests {
            if let Request::Mutate(Mutate { mutate_id, .. }) = request {
                *self.mutates.lock().expect("no holder panics").entry(mutate_id).or_default() += 1;
            }
            let bytes = codec::encode_request(binding, &request);
            self.note(Event::Request(wire::request(binding.into(), bytes.clone())));
            batch.push(bytes);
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
            if let Err(stop) = judged {
                self.note(Event::Broken(stop));
                return Err(Status::cancelled("the tester has stopped reading"));
            }
        }
    }

    fn observe(&self, bytes: Bytes, seen: &mut Seen) -> Judged {
        seen.frames += 1;
        if seen.frames + seen.delivered.len() > MAX_ITEMS {
            return Err(Stop::failed("the node sends without end"));
        }
        let Some(frame) = wire::frame(self.fixture.binding().into(), bytes)? else {
            self.note(Event::UnknownFrame);
            return Ok(());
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
            Frame::CatchupComplete(id) => seen.completed.push((*id, seen.delivered.len())),
            Frame::Pong(nonce) => seen.pongs.push((*nonce, seen.delivered.len())),
            Frame::Ping(nonce) => {
                seen.pings += 1;
                pong = match *self.pong_policy.lock().expect("no holder panics") {
                    PongPolicy::Answer => Some(*nonce),
                    PongPolicy::WrongNonce => Some(nonce.wrapping_add(1 << 40)),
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
