//! A node that a test speaks for, over in-memory connections, so that the clock can be paused.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use hyper_util::rt::TokioIo;
use lockstep_reference::subscribe::{Binding, Envelope, Frame, Mutate, Request};
use lockstep_reference::wire::{self, v3};
use prost::Message;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codegen::http;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Response, Status, Streaming};
use tower::service_fn;

const QUERY_GROUP: &str = "/xmtp.mls.api.v1.MlsApi/QueryGroupMessages";

pub(crate) struct Mock {
    connections: mpsc::UnboundedSender<io::Result<tokio::io::DuplexStream>>,
    calls: mpsc::UnboundedReceiver<Call>,
    queries: mpsc::UnboundedReceiver<Query>,
    /// The requests to a path that it does not serve.
    unimplemented: Arc<AtomicUsize>,
    silent: watch::Sender<bool>,
}

/// A query for group messages on v3.
pub(crate) struct Query {
    pub(crate) request: v3::QueryGroupMessagesRequest,
    reply: oneshot::Sender<Result<Bytes, Status>>,
}

/// The node's end of one call. Dropping it ends the call with OK.
pub(crate) struct Call {
    binding: Binding,
    requests: Streaming<Bytes>,
    frames: mpsc::UnboundedSender<Result<Bytes, Status>>,
    sent: Arc<AtomicUsize>,
}

impl Mock {
    /// Serves Subscribe on `binding` alone.
    pub(crate) fn start(binding: Binding) -> Self {
        Self::serve(binding, false)
    }

    /// Serves Subscribe and QueryGroupMessages on v3.
    pub(crate) fn with_queries() -> Self {
        Self::serve(Binding::V3, true)
    }

    fn serve(binding: Binding, has_queries: bool) -> Self {
        let (connections, incoming) = mpsc::unbounded_channel();
        let (accepted, calls) = mpsc::unbounded_channel();
        let subscribe = service_fn(move |request: tonic::Request<Streaming<Bytes>>| {
            let (frames, outbound) = mpsc::unbounded_channel();
            let sent = Arc::new(AtomicUsize::new(0));
            let requests = request.into_inner();
            accepted.send(Call { binding, requests, frames, sent: Arc::clone(&sent) }).ok();
            let outbound = UnboundedReceiverStream::new(outbound).map(move |frame| {
                sent.fetch_add(1, Ordering::SeqCst);
                frame
            });
            async { Ok::<_, Status>(Response::new(outbound)) }
        });
        let (asked, queries) = mpsc::unbounded_channel();
        let query = service_fn(move |request: tonic::Request<Bytes>| {
            let (reply, response) = oneshot::channel();
            let request = Message::decode(request.into_inner()).unwrap();
            asked.send(Query { request, reply }).ok();
            async { response.await.map_err(|_| Status::cancelled("dropped"))?.map(Response::new) }
        });
        let unimplemented = Arc::new(AtomicUsize::new(0));
        let refused = Arc::clone(&unimplemented);
        let service = service_fn(move |request: http::Request<tonic::body::Body>| {
            let subscribe = subscribe.clone();
            let query = query.clone();
            let refused = Arc::clone(&refused);
            async move {
                let mut grpc = tonic::server::Grpc::new(wire::RawCodec);
                if has_queries && request.uri().path() == QUERY_GROUP {
                    return Ok(grpc.unary(query, request).await);
                }
                if request.uri().path() != wire::subscribe_path(binding).path() {
                    refused.fetch_add(1, Ordering::SeqCst);
                    return Ok(Status::unimplemented("the other binding").into_http());
                }
                Ok::<_, Infallible>(grpc.streaming(subscribe, request).await)
            }
        });
        tokio::spawn(
            Server::builder().serve_with_incoming(service, UnboundedReceiverStream::new(incoming)),
        );
        Self { connections, calls, queries, unimplemented, silent: watch::Sender::new(false) }
    }

    pub(crate) fn dialer(&self) -> impl FnMut() -> Channel + Send + use<> {
        let connections = self.connections.clone();
        let silent = self.silent.clone();
        move || {
            let connections = connections.clone();
            let silent = silent.clone();
            Endpoint::from_static("http://mock").connect_with_connector_lazy(service_fn(
                move |_| {
                    let (client, near) = tokio::io::duplex(1 << 16);
                    let (far, server) = tokio::io::duplex(1 << 16);
                    tokio::spawn(relay(near, far, silent.clone()));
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

    pub(crate) async fn query(&mut self) -> Query {
        self.queries.recv().await.unwrap()
    }

    pub(crate) fn has_query(&self) -> bool {
        !self.queries.is_empty()
    }

    pub(crate) fn unimplemented(&self) -> usize {
        self.unimplemented.load(Ordering::SeqCst)
    }

    /// From now on no link carries a byte, and none is closed.
    pub(crate) fn go_silent(&self) {
        self.silent.send_replace(true);
    }
}

async fn relay(
    mut near: tokio::io::DuplexStream,
    mut far: tokio::io::DuplexStream,
    silent: watch::Sender<bool>,
) {
    let mut silent = silent.subscribe();
    tokio::select! {
        biased;
        Ok(_) = silent.wait_for(|silent| *silent) => {}
        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => return,
    }
    std::future::pending().await
}

impl Query {
    pub(crate) fn answer(self, envelopes: &[Envelope]) {
        let payloads = envelopes.iter().map(|envelope| envelope.payload.clone());
        let messages = payloads.map(|payload| Message::decode(payload).unwrap()).collect();
        let response = v3::QueryGroupMessagesResponse { messages, paging_info: None };
        self.reply.send(Ok(response.encode_to_vec().into())).ok();
    }

    pub(crate) fn fail(self, status: Status) {
        self.reply.send(Err(status)).ok();
    }
}

impl Call {
    /// The next request, or `None` once the request stream has ended in any way.
    pub(crate) async fn request(&mut self) -> Option<Request> {
        let bytes = self.requests.message().await.ok()??;
        Some(wire::decode_request(self.binding, bytes).unwrap())
    }

    /// The next request, which must be a Mutate.
    pub(crate) async fn mutate(&mut self) -> Mutate {
        match self.request().await {
            Some(Request::Mutate(mutate)) => mutate,
            other => panic!("{other:?} is no Mutate"),
        }
    }

    /// Sends a whole wave.
    pub(crate) fn replay(&self, tag: u64, envelopes: &[Envelope]) {
        if !envelopes.is_empty() {
            self.send(Frame::Envelopes { tag, envelopes: envelopes.to_vec() });
        }
        self.send(Frame::CatchupComplete(tag));
    }

    /// How many frames the transport has taken.
    pub(crate) fn frames_taken(&self) -> usize {
        self.sent.load(Ordering::SeqCst)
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
