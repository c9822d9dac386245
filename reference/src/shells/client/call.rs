//! One gRPC call. Dropping it cancels the call.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{BoxFuture, FutureExt, OptionFuture};
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Request, Status};

use super::clock::Clock;
use super::query;
use crate::cores::connection::{Ending, LinkOrder, LinkWatch, Outgoing};
use crate::cores::subscribe::{Binding, Frame};
use crate::shells::wire;

pub(super) struct Call {
    pub(super) channel: Channel,
    requests: Requests,
    responses: Responses,
    /// Runs from the half-close on. It needs no setting of the channel, which the caller may own.
    watch: Option<LinkWatch>,
    probe: Option<BoxFuture<'static, ()>>,
}

/// The request stream. It has no buffer: the transport asks for each request when it has room, so
/// a request counts as taken only on a link that is up (CON-2), and a Pong can overtake (CON-10).
struct Requests {
    binding: Binding,
    asks: mpsc::Receiver<oneshot::Sender<Bytes>>,
    ask: Option<oneshot::Sender<Bytes>>,
}

struct Responses {
    binding: Binding,
    /// `None` comes first, for the response's headers.
    messages: BoxStream<'static, Result<Option<Bytes>, Status>>,
}

/// What a call reports.
pub(super) enum Inbound {
    /// The request stream has room.
    Room,
    /// The node has accepted the call.
    Accepted,
    Frame {
        frame: Option<Frame>,
        /// The envelopes that were left out of it.
        unreadable: usize,
    },
    Ended(Ending),
}

/// What a task is ready for.
#[derive(Clone, Copy)]
pub(super) struct Interest {
    pub(super) send: bool,
    pub(super) read: bool,
}

impl Call {
    /// Nothing happens until [`next`](Self::next) is awaited for reading.
    pub(super) fn dial(channel: Channel, binding: Binding) -> Self {
        let (asker, asks) = mpsc::channel(1);
        let requests = stream::unfold(asker, |asker| async {
            let (ask, answer) = oneshot::channel();
            asker.send(ask).await.ok()?;
            Some((answer.await.ok()?, asker))
        });
        let mut grpc =
            Grpc::new(channel.clone()).max_decoding_message_size(wire::MAX_MESSAGE_BYTES);
        let response = async move {
            grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
            let path = wire::subscribe_path(binding);
            let frames = grpc.streaming(Request::new(requests), path, wire::RawCodec).await?;
            Ok::<_, Status>(stream::iter([Ok(None)]).chain(frames.into_inner().map_ok(Some)))
        };
        let messages = stream::once(response).try_flatten().boxed();
        Self {
            channel,
            requests: Requests { binding, asks, ask: None },
            responses: Responses { binding, messages },
            watch: None,
            probe: None,
        }
    }

    /// Waits for something of interest, which may never come. It is cancel safe.
    pub(super) async fn next(&mut self, interest: Interest, clock: &mut Clock) -> Inbound {
        loop {
            let deadline = self.watch.map(|watch| watch.deadline());
            let timer = OptionFuture::from(deadline.map(|at| clock.sleep_until(at)));
            let probe = OptionFuture::from(self.probe.as_mut());
            tokio::select! {
                // What has arrived comes before the timer, so a busy task is not a silent link.
                biased;
                () = self.requests.room(), if interest.send => return Inbound::Room,
                inbound = self.responses.next(), if interest.read => {
                    self.restart_watch(clock.now());
                    return inbound;
                }
                Some(()) = probe, if interest.read => self.restart_watch(clock.now()),
                Some(()) = timer, if interest.read => {
                    match self.watch.as_mut().and_then(|watch| watch.tick(clock.now())) {
                        Some(LinkOrder::Probe) => {
                            self.probe = Some(query::probe(self.channel.clone()).boxed());
                        }
                        Some(LinkOrder::GiveUp) => return Inbound::Ended(Ending::Silent),
                        None => {}
                    }
                }
                else => std::future::pending().await,
            }
        }
    }

    /// Uses the room that was reported, and says whether the transport still wanted a request.
    pub(super) fn give(&mut self, now: Duration, outgoing: &Outgoing) -> bool {
        // An ask that is dropped ends the request stream.
        let ask = self.requests.ask.take();
        match outgoing {
            Outgoing::Request(request) => {
                let Some(ask) = ask else { return false };
                ask.send(wire::encode_request(self.requests.binding, request)).is_ok()
            }
            Outgoing::HalfClose => {
                self.watch = Some(LinkWatch::start(now));
                false
            }
        }
    }

    /// Says that the time until `now` was not silence.
    pub(super) fn restart_watch(&mut self, now: Duration) {
        self.probe = None;
        if let Some(watch) = &mut self.watch {
            *watch = LinkWatch::start(now);
        }
    }
}

impl Requests {
    /// Waits until the transport has room, which may be never.
    async fn room(&mut self) {
        if self.ask.is_none() {
            self.ask = self.asks.recv().await;
        }
        if self.ask.is_none() {
            std::future::pending().await
        }
    }
}

impl Responses {
    async fn next(&mut self) -> Inbound {
        let status = match self.messages.next().await {
            None => return Inbound::Ended(Ending::Finished),
            Some(Ok(None)) => return Inbound::Accepted,
            Some(Ok(Some(bytes))) => match wire::decode_frame_counting(self.binding, bytes) {
                Ok((mut frame, unreadable)) => {
                    detach_payloads(&mut frame);
                    return Inbound::Frame { frame, unreadable };
                }
                // It may have held envelopes, so skipping it could leave a gap.
                Err(error) => Status::internal(format!("a frame is malformed: {error}")),
            },
            Some(Err(status)) => status,
        };
        Inbound::Ended(Ending::Status {
            code: status.code().into(),
            message: status.message().into(),
        })
    }
}

/// A slice keeps its whole frame in memory, and so would hold more than the queue counts.
fn detach_payloads(frame: &mut Option<Frame>) {
    if let Some(Frame::Envelopes { envelopes, .. }) = frame {
        for envelope in envelopes {
            envelope.payload = Bytes::copy_from_slice(&envelope.payload);
        }
    }
}
