//! One Subscribe call: a task that gives a [`Session`] its inputs and carries out its outputs.

mod outbound;
mod reads;

use std::future::pending;
use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use tokio::time::{Instant, sleep_until};
use tonic::{Code, Status, Streaming};
use tracing::Instrument;

use self::outbound::Outbound;
pub(super) use self::outbound::Responses;
use self::reads::Reads;
use super::backend::Backend;
use super::live::Watcher;
use super::record::Tape;
use crate::subscribe::{self, Binding, Config, Input, Output, Session, SubscribeError};
use crate::wire::{self, MAX_MESSAGE_BYTES};

/// The most that a frame adds to one envelope: three nested lengths and a tag.
const FRAMING_BYTES: usize = 32;

/// Starts a stream, and returns what it sends.
pub(super) fn open(
    backend: Arc<Backend>,
    binding: Binding,
    requests: Streaming<Bytes>,
) -> Responses {
    let mut config = Config::new(binding);
    config.keepalive = backend.config.keepalive;
    config.limits = backend.config.limits.clone();
    config.message_bytes = MAX_MESSAGE_BYTES - FRAMING_BYTES;

    let (outbound, responses) = Outbound::new(binding);
    let tasks = backend.tasks.clone();
    let mut shell = Shell {
        binding,
        requests: Some(requests),
        outbound,
        tape: backend.recorder.stream(binding),
        watcher: Watcher::new(Arc::clone(&backend.side(binding).router)),
        reads: Reads::new(Arc::clone(&backend), binding),
        backend,
    };
    let stream = async move {
        tracing::debug!("stream opened");
        let result = shell.run(config).await;
        match &result {
            Ok(()) => tracing::debug!("stream ended"),
            Err(status) => {
                tracing::info!(code = ?status.code(), "stream ended: {}", status.message())
            }
        }
        shell.tape.end(&result);
        shell.outbound.end(result);
    };
    tasks.spawn(stream.in_current_span());
    responses
}

/// Dropping it abandons the stream's reads and leaves the live feed.
struct Shell {
    backend: Arc<Backend>,
    binding: Binding,
    /// `None` after a half-close.
    requests: Option<Streaming<Bytes>>,
    outbound: Outbound,
    tape: Tape,
    watcher: Watcher,
    reads: Reads,
}

impl Shell {
    async fn run(&mut self, config: Config) -> Result<(), Status> {
        let origin = Instant::now();
        let (mut session, mut outputs) = Session::open(config, origin.elapsed());
        loop {
            if let ControlFlow::Break(result) = self.carry_out(outputs) {
                return result.map_err(status);
            }
            let input = self.next_input(session.deadline().map(|after| origin + after)).await?;
            outputs = session.step(origin.elapsed(), input);
        }
    }

    fn carry_out(&mut self, outputs: Vec<Output>) -> ControlFlow<Result<(), SubscribeError>> {
        for output in outputs {
            match output {
                Output::Send(frame) => {
                    self.tape.frame(&frame);
                    self.outbound.send(frame);
                }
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

    /// While frames are blocked, pages and live envelopes wait where they are bounded.
    async fn next_input(&mut self, deadline: Option<Instant>) -> Result<Input, Status> {
        if self.outbound.has_just_stalled() {
            return Ok(Input::Stalled);
        }
        let flowing = !self.outbound.is_stalled();
        Ok(tokio::select! {
            input = next_request(&mut self.requests, self.binding, &self.tape) => input?,
            input = self.outbound.next() => input,
            input = self.watcher.next(flowing) => input,
            input = self.reads.next(), if flowing => input,
            () = until(deadline) => Input::Tick,
            () = self.backend.closing.cancelled() => Input::Shutdown,
        })
    }
}

/// A message that is not a request at all never reaches the session.
async fn next_request(
    requests: &mut Option<Streaming<Bytes>>,
    binding: Binding,
    tape: &Tape,
) -> Result<Input, Status> {
    let Some(stream) = requests else { return pending().await };
    match stream.message().await {
        Ok(Some(bytes)) => {
            tape.request(&bytes);
            let request = wire::decode_request(binding, bytes);
            request.map(Input::Request).map_err(|error| Status::invalid_argument(error.to_string()))
        }
        Ok(None) => {
            tape.half_close();
            *requests = None;
            Ok(Input::HalfClose)
        }
        // This is how tonic reports a message that is too large.
        Err(status) if status.code() == Code::OutOfRange => {
            Err(Status::resource_exhausted(status.message()))
        }
        Err(_) => Ok(Input::RequestsBroke),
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
