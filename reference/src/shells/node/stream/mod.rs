//! One Subscribe call of `v3` or `d14n`: a task that gives a [`Session`] its inputs and carries out its outputs.

pub(super) mod backend;
mod reads;

use std::future::pending;
use std::ops::ControlFlow;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use tracing::Instrument;

use self::reads::Reads;
use super::budget::{Lease, Share};
use super::hub::Hub;
use super::live::Watcher;
use super::record::Tape;
use super::refusal::Refusal;
use super::transport::{Event, Inbound, Outbound, Received};
use crate::cores::subscribe::{
    self, Binding, Config, Frame, Input, Output, Session, SubscribeError,
};
use crate::shells::wire::{self, MAX_MESSAGE_BYTES};

/// The most that a frame adds to one envelope: three nested lengths and a tag.
const FRAMING_BYTES: usize = 32;

/// Starts a stream, unless the live feed is down.
pub(super) fn open(
    hub: Arc<Hub>,
    binding: Binding,
    inbound: Inbound,
    outbound: Outbound,
) -> Result<(), Refusal> {
    let interrupted = hub.interruption();
    if interrupted.is_cancelled() {
        return Err(Refusal::FeedInterrupted);
    }
    let mut config = Config::new(binding);
    config.keepalive = hub.config.keepalive;
    config.limits = hub.config.limits.clone();
    config.message_bytes = MAX_MESSAGE_BYTES - FRAMING_BYTES;

    let tasks = hub.tasks.clone();
    let shell = Shell {
        binding,
        requests: Some(requests_of(inbound)),
        request_leases: None,
        outbound,
        stalled: false,
        interrupted,
        topics: hub.budget.empty(Share::Topics),
        tape: hub.recorder.stream(binding),
        watcher: Watcher::new(Arc::clone(&hub.side(binding).router)),
        reads: Reads::new(Arc::clone(&hub), binding),
        hub,
    };
    let stream = async move {
        let (outbound, result) = shell.serve(config).await;
        outbound.end_stream(result).await;
    };
    tasks.spawn(stream.in_current_span());
    Ok(())
}

/// Dropping it abandons the stream's reads and leaves the live feed.
struct Shell {
    hub: Arc<Hub>,
    binding: Binding,
    /// `None` after a half-close.
    requests: Option<BoxStream<'static, Result<Received, Refusal>>>,
    /// Those of the request that the session is handling.
    request_leases: Option<[Lease; 2]>,
    outbound: Outbound,
    /// Whether the session was last told that its frames are blocked (SUB-33).
    stalled: bool,
    interrupted: CancellationToken,
    /// Covers what the session and the router keep for the stream.
    topics: Lease,
    tape: Tape,
    watcher: Watcher,
    reads: Reads,
}

impl Shell {
    /// Frees all but the frames that are still to be sent.
    async fn serve(mut self, config: Config) -> (Outbound, Result<(), Status>) {
        tracing::debug!("stream opened");
        let result = self.run(config).await;
        match &result {
            Ok(()) => tracing::debug!("stream ended"),
            Err(status) => {
                tracing::info!(code = ?status.code(), "stream ended: {}", status.message())
            }
        }
        self.tape.end(&result);
        (self.outbound, result)
    }

    async fn run(&mut self, config: Config) -> Result<(), Status> {
        let origin = Instant::now();
        let (mut session, mut outputs) = Session::open(config, origin.elapsed());
        loop {
            if let ControlFlow::Break(result) = self.carry_out(outputs) {
                return result.map_err(status);
            }
            let input = self.next_input(session.deadline().map(|after| origin + after)).await?;
            outputs = session.step(origin.elapsed(), input);
            // Before the outputs, so that a Mutate that does not fit is never acknowledged (SUB-26).
            self.request_leases = None;
            self.topics.try_resize(session.memory())?;
        }
    }

    fn carry_out(&mut self, outputs: Vec<Output>) -> ControlFlow<Result<(), SubscribeError>> {
        for output in outputs {
            match output {
                Output::Send(frame) => self.send(frame),
                Output::Watch(topics) => self.watcher.watch(topics),
                Output::Unwatch(topics) => self.watcher.unwatch(topics),
                Output::ReadCeiling(read) => self.reads.push(read, None),
                Output::Scan { read, scan } => self.reads.push(read, Some(scan)),
                Output::Cancel(read) => self.reads.cancel(read),
                Output::End(result) => return ControlFlow::Break(result),
            }
        }
        ControlFlow::Continue(())
    }

    fn send(&self, frame: Frame) {
        self.tape.frame(&frame);
        let pieces = match frame {
            Frame::Envelopes { tag, envelopes } => wire::frame_pieces(self.binding, tag, envelopes),
            frame => {
                let bytes = wire::encode_frame(self.binding, &frame);
                vec![self.hub.budget.charge(bytes.len()).attach(bytes)]
            }
        };
        self.outbound.send(pieces);
    }

    /// While frames are blocked, pages and live envelopes wait where they are bounded.
    async fn next_input(&mut self, deadline: Option<Instant>) -> Result<Input, Status> {
        if !self.stalled && self.outbound.is_blocked() {
            self.stalled = true;
            return Ok(Input::Stalled);
        }
        let input = tokio::select! {
            request = next_request(&mut self.requests) => self.handle_request(request)?,
            event = self.outbound.event(self.stalled) => self.handle_event(event)?,
            input = self.watcher.next(!self.stalled) => input,
            input = self.reads.next(), if !self.stalled => input?,
            () = until(deadline) => Input::Tick,
            () = self.interrupted.cancelled() => Input::Tick,
            () = self.hub.closing.cancelled() => Input::Shutdown,
        };
        // What the feed carries after an interruption may follow a gap.
        if self.interrupted.is_cancelled() {
            return Err(Refusal::FeedInterrupted.into());
        }
        Ok(input)
    }

    /// A message that is not a request at all never reaches the session.
    fn handle_request(
        &mut self,
        request: Option<Result<Received, Refusal>>,
    ) -> Result<Input, Status> {
        match request {
            Some(Ok(received)) => {
                let bytes = received.message();
                self.request_leases = Some(received.leases);
                self.tape.request(&bytes);
                match wire::decode_request(self.binding, bytes) {
                    Ok(request) => Ok(Input::Request(request)),
                    Err(error) => Err(Status::invalid_argument(error.to_string())),
                }
            }
            Some(Err(Refusal::RequestBroke | Refusal::Compressed)) => Ok(Input::RequestsBroke),
            Some(Err(refusal)) => Err(refusal.into()),
            None => {
                self.tape.half_close();
                self.requests = None;
                Ok(Input::HalfClose)
            }
        }
    }

    fn handle_event(&mut self, event: Event) -> Result<Input, Status> {
        match event {
            Event::Unblocked => {
                self.stalled = false;
                Ok(Input::Drained)
            }
            Event::Gone => Ok(Input::RequestsBroke),
            Event::Evicted => Err(status(SubscribeError::ClientStalled)),
        }
    }
}

/// As a stream, a read keeps its progress when the wait for it is cancelled.
fn requests_of(inbound: Inbound) -> BoxStream<'static, Result<Received, Refusal>> {
    let requests = stream::try_unfold(inbound, |mut inbound| async {
        Ok(inbound.next().await?.map(|request| (request, inbound)))
    });
    requests.boxed()
}

async fn next_request<S: StreamExt + Unpin>(requests: &mut Option<S>) -> Option<S::Item> {
    match requests {
        Some(requests) => requests.next().await,
        None => pending().await,
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => pending().await,
    }
}

fn status(error: SubscribeError) -> Status {
    let code = match error.status() {
        subscribe::Status::InvalidArgument => Code::InvalidArgument,
        subscribe::Status::ResourceExhausted => Code::ResourceExhausted,
        subscribe::Status::DeadlineExceeded => Code::DeadlineExceeded,
        subscribe::Status::Aborted => Code::Aborted,
        subscribe::Status::Unavailable => Code::Unavailable,
    };
    Status::new(code, error.to_string())
}
