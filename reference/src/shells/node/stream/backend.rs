//! One Subscribe or SubscribeStatic call of `xmtp.backend.v1`.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use prost::Message;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{next_request, requests_of, until};
use crate::cores::backend::{BackendError, Config, Fetch, Frame, Head, Input, Output, Session};
use crate::cores::subscribe::{self, Topic};
use crate::shells::node::budget::{Lease, Share};
use crate::shells::node::hub::Hub;
use crate::shells::node::live::Watcher;
use crate::shells::node::refusal::Refusal;
use crate::shells::node::transport::{Event, Inbound, Outbound, Received};
use crate::shells::wire::backend::{SubscribeRequest, SubscribeStaticRequest, frame_pieces};

/// The pause before a page is read again that has lacked an envelope.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// A read runs as a task, so that a stalled stream never holds on to a database connection.
type Read = Option<AbortOnDropHandle<Result<Input, Refusal>>>;

/// Starts a stream, unless the live feed is down.
pub(in crate::shells::node) fn open(
    hub: Arc<Hub>,
    is_static: bool,
    inbound: Inbound,
    outbound: Outbound,
) -> Result<(), Refusal> {
    hub.backend_log()?;
    let interrupted = hub.interruption();
    if interrupted.is_cancelled() {
        return Err(Refusal::FeedInterrupted);
    }
    let tasks = hub.tasks.clone();
    let mut shell = Shell {
        is_static,
        requests: None,
        request_leases: None,
        outbound,
        interrupted,
        topics: hub.budget.empty(Share::Topics),
        watcher: Watcher::new(Arc::clone(&hub.backend_router)),
        heads: None,
        page: None,
        hub,
    };
    let stream = async move {
        let result = shell.run(inbound).await.map_err(Refusal::on_backend);
        if let Err(status) = &result {
            tracing::info!(code = ?status.code(), "stream ended: {}", status.message());
        }
        shell.into_outbound().end_stream(result).await;
    };
    tasks.spawn(stream.in_current_span());
    Ok(())
}

/// Dropping it abandons the stream's reads and leaves the live feed.
struct Shell {
    hub: Arc<Hub>,
    is_static: bool,
    /// A static stream has none.
    requests: Option<BoxStream<'static, Result<Received, Refusal>>>,
    /// Those of the request that the session is handling.
    request_leases: Option<[Lease; 2]>,
    outbound: Outbound,
    interrupted: CancellationToken,
    /// Covers what the session and the router keep for the stream.
    topics: Lease,
    watcher: Watcher,
    heads: Read,
    page: Read,
}

impl Shell {
    /// Frees all but the frames that are still to be sent.
    fn into_outbound(self) -> Outbound {
        self.outbound
    }

    async fn run(&mut self, inbound: Inbound) -> Result<(), Refusal> {
        let mut config = Config::default();
        config.keepalive = self.hub.config.keepalive;
        config.pong_wait = self.hub.config.pong_wait();
        config.limits = self.hub.config.backend_limits.clone();

        let origin = Instant::now();
        let (mut session, mut outputs) = if self.is_static {
            let request = SubscribeStaticRequest::decode(self.hold(inbound.only().await?))?;
            Session::open_static(
                config,
                request.topics.into_iter().map(Into::into).collect(),
                origin.elapsed(),
            )
        } else {
            self.requests = Some(requests_of(inbound));
            Session::open(config, origin.elapsed())
        };
        loop {
            // Before the outputs, so that an Update that does not fit is never acknowledged.
            self.request_leases = None;
            self.topics.try_resize(session.memory())?;
            for output in outputs {
                match output {
                    Output::Send(frame) => self.send(frame),
                    Output::Watch(topics) => self.watcher.watch(topics),
                    Output::Unwatch(topics) => self.watcher.unwatch(topics),
                    Output::ReadHeads(topics) => {
                        self.heads = start(read_heads(Arc::clone(&self.hub), topics))
                    }
                    Output::Fetch(fetch) => {
                        self.page = start(read_page(Arc::clone(&self.hub), fetch))
                    }
                    Output::End(result) => return Ok(result?),
                }
            }
            let input = self.next_input(session.deadline().map(|after| origin + after)).await?;
            outputs = session.step(origin.elapsed(), input);
        }
    }

    fn send(&self, frame: Frame) {
        let has_leases = matches!(frame, Frame::Messages(_));
        let mut pieces = frame_pieces(frame, self.is_static);
        if !has_leases {
            pieces = pieces
                .into_iter()
                .map(|piece| self.hub.budget.charge(piece.len()).attach(piece))
                .collect();
        }
        self.outbound.send(pieces);
    }

    /// While frames are blocked, the answers to reads and the live envelopes wait where they are bounded.
    async fn next_input(&mut self, deadline: Option<Instant>) -> Result<Input, Refusal> {
        let is_blocked = self.outbound.is_blocked();
        let input = tokio::select! {
            request = next_request(&mut self.requests) => match request.transpose()? {
                Some(received) => Input::Request(SubscribeRequest::decode(self.hold(received))?.into()),
                None => Input::HalfClose,
            },
            event = self.outbound.event(is_blocked) => match event {
                Event::Unblocked => Input::Tick,
                Event::Gone => return Err(Refusal::RequestBroke),
                Event::Evicted => Input::Overflow,
            },
            input = self.watcher.next(!is_blocked) => match input {
                subscribe::Input::Live(envelopes) => Input::Live(envelopes),
                _ => Input::Overflow,
            },
            input = finish(&mut self.heads), if !is_blocked => input?,
            input = finish(&mut self.page), if !is_blocked => input?,
            () = until(deadline) => Input::Tick,
            () = self.interrupted.cancelled() => Input::Interrupted,
            () = self.hub.closing.cancelled() => Input::Interrupted,
        };
        // What the feed carries after an interruption may follow a gap.
        if self.interrupted.is_cancelled() {
            return Err(BackendError::Interrupted.into());
        }
        Ok(input)
    }

    /// Keeps a request's memory until the session has handled it.
    fn hold(&mut self, received: Received) -> Bytes {
        let message = received.message();
        self.request_leases = Some(received.leases);
        message
    }
}

fn start(read: impl Future<Output = Result<Input, Refusal>> + Send + 'static) -> Read {
    Some(AbortOnDropHandle::new(tokio::spawn(read.in_current_span())))
}

/// Waits for the answer to a read, if one is open. It is safe to cancel.
async fn finish(read: &mut Read) -> Result<Input, Refusal> {
    let Some(task) = read else { return pending().await };
    let answer = task.await;
    *read = None;
    match answer {
        Ok(Ok(input)) => Ok(input),
        Ok(Err(Refusal::OutOfMemory)) => Err(Refusal::OutOfMemory),
        Ok(Err(_)) | Err(_) => Ok(Input::ReadFailed),
    }
}

/// A read of this store sees all that has been fed, so it need not be told what was dispatched (BKD-40).
async fn read_heads(hub: Arc<Hub>, topics: Vec<Topic>) -> Result<Input, Refusal> {
    let ids = hub.read_backend(|log| log.heads(&topics)).await?;
    Ok(Input::Heads(ids.into_iter().map(|stored| Head { stored, dispatched: 0 }).collect()))
}

async fn read_page(hub: Arc<Hub>, fetch: Fetch) -> Result<Input, Refusal> {
    if fetch.is_retry {
        sleep(RETRY_AFTER).await;
    }
    Ok(Input::Page(hub.backend_page(&fetch.ranges).await?))
}
