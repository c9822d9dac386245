//! A node that a test speaks for, over in-memory connections, so that the clock can be paused.

use std::convert::Infallible;
use std::io;

use bytes::Bytes;
use hyper_util::rt::TokioIo;
use lockstep_reference::subscribe::{Binding, Frame, Request};
use lockstep_reference::wire;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codegen::http;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Response, Status, Streaming};
use tower::service_fn;

pub(crate) struct Mock {
    connections: mpsc::UnboundedSender<io::Result<tokio::io::DuplexStream>>,
    calls: mpsc::UnboundedReceiver<Call>,
}

/// The node's end of one call. Dropping it ends the call with OK.
pub(crate) struct Call {
    binding: Binding,
    requests: Streaming<Bytes>,
    frames: mpsc::UnboundedSender<Result<Bytes, Status>>,
}

impl Mock {
    /// Serves Subscribe on `binding` alone.
    pub(crate) fn start(binding: Binding) -> Self {
        let (connections, incoming) = mpsc::unbounded_channel();
        let (accepted, calls) = mpsc::unbounded_channel();
        let subscribe = service_fn(move |request: tonic::Request<Streaming<Bytes>>| {
            let (frames, outbound) = mpsc::unbounded_channel();
            accepted.send(Call { binding, requests: request.into_inner(), frames }).ok();
            async { Ok::<_, Status>(Response::new(UnboundedReceiverStream::new(outbound))) }
        });
        let service = service_fn(move |request: http::Request<tonic::body::Body>| {
            let subscribe = subscribe.clone();
            async move {
                if request.uri().path() != wire::subscribe_path(binding).path() {
                    return Ok(Status::unimplemented("the other binding").into_http());
                }
                let mut grpc = tonic::server::Grpc::new(wire::RawCodec);
                Ok::<_, Infallible>(grpc.streaming(subscribe, request).await)
            }
        });
        tokio::spawn(
            Server::builder().serve_with_incoming(service, UnboundedReceiverStream::new(incoming)),
        );
        Self { connections, calls }
    }

    pub(crate) fn dialer(&self) -> impl FnMut() -> Channel + Send + use<> {
        let connections = self.connections.clone();
        move || {
            let connections = connections.clone();
            Endpoint::from_static("http://mock").connect_with_connector_lazy(service_fn(
                move |_| {
                    let (client, server) = tokio::io::duplex(1 << 16);
                    let accepted =
                        connections.send(Ok(server)).map_err(|_| io::Error::other("no mock"));
                    async { accepted.map(|()| TokioIo::new(client)) }
                },
            ))
        }
    }

    pub(crate) async fn accept(&mut self) -> Call {
        self.calls.recv().await.unwrap()
    }
}

impl Call {
    /// The next request, or `None` once the request stream has ended in any way.
    pub(crate) async fn request(&mut self) -> Option<Request> {
        let bytes = self.requests.message().await.ok()??;
        Some(wire::decode_request(self.binding, bytes).unwrap())
    }

    pub(crate) fn send(&self, frame: Frame) {
        self.send_raw(Ok(wire::encode_frame(self.binding, &frame)));
    }

    pub(crate) fn send_raw(&self, message: Result<Bytes, Status>) {
        self.frames.send(message).ok();
    }

    /// Waits until the client has cancelled the call.
    pub(crate) async fn cancelled(&self) {
        self.frames.closed().await;
    }
}
