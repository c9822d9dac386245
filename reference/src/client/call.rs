//! One gRPC call. Dropping it cancels the call.

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::connection::{Ending, Outgoing};
use crate::subscribe::{Binding, Frame};
use crate::wire;

pub(super) struct Call {
    pub(super) up: Up,
    pub(super) down: Down,
}

/// The request stream. It has no buffer: the transport asks for each request when it has room, so
/// a request counts as taken only on a link that is up (CON-2), and a Pong can overtake (CON-10).
pub(super) struct Up {
    binding: Binding,
    asks: mpsc::Receiver<oneshot::Sender<Bytes>>,
    ask: Option<oneshot::Sender<Bytes>>,
}

pub(super) struct Down {
    binding: Binding,
    /// `None` comes first, for the response's headers.
    messages: BoxStream<'static, Result<Option<Bytes>, Status>>,
}

/// What comes down a call.
pub(super) enum Heard {
    /// The node has accepted the call.
    Accepted,
    Frame(Option<Frame>),
    Ended(Ending),
}

impl Call {
    /// Nothing happens until [`Down::next`] is awaited.
    pub(super) fn dial(channel: Channel, binding: Binding) -> Self {
        let (asker, asks) = mpsc::channel(1);
        let requests = stream::unfold(asker, |asker| async {
            let (ask, answer) = oneshot::channel();
            asker.send(ask).await.ok()?;
            Some((answer.await.ok()?, asker))
        });
        let response = async move {
            let mut grpc = Grpc::new(channel).max_decoding_message_size(wire::MAX_MESSAGE_BYTES);
            grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
            let path = wire::subscribe_path(binding);
            let frames = grpc.streaming(Request::new(requests), path, wire::RawCodec).await?;
            Ok::<_, Status>(stream::iter([Ok(None)]).chain(frames.into_inner().map_ok(Some)))
        };
        Self {
            up: Up { binding, asks, ask: None },
            down: Down { binding, messages: stream::once(response).try_flatten().boxed() },
        }
    }
}

impl Up {
    /// Waits until the transport has room, which may be never.
    pub(super) async fn room(&mut self) {
        if self.ask.is_none() {
            self.ask = self.asks.recv().await;
        }
        if self.ask.is_none() {
            std::future::pending().await
        }
    }

    /// Uses that room, and says whether the transport still wanted a request.
    pub(super) fn give(&mut self, outgoing: &Outgoing) -> bool {
        match (self.ask.take(), outgoing) {
            (Some(ask), Outgoing::Request(request)) => {
                ask.send(wire::encode_request(self.binding, request)).is_ok()
            }
            // An ask that is dropped ends the request stream.
            _ => false,
        }
    }
}

impl Down {
    pub(super) async fn next(&mut self) -> Heard {
        let status = match self.messages.next().await {
            None => return Heard::Ended(Ending::Finished),
            Some(Ok(None)) => return Heard::Accepted,
            Some(Ok(Some(bytes))) => match wire::decode_frame(self.binding, bytes) {
                Ok(frame) => return Heard::Frame(frame),
                // It may have held envelopes, so skipping it could leave a gap.
                Err(error) => Status::internal(format!("a frame is malformed: {error}")),
            },
            Some(Err(status)) => status,
        };
        Heard::Ended(Ending::Status {
            code: status.code().into(),
            message: status.message().into(),
        })
    }
}
