//! The reference node behind a proxy that gives its Subscribe one deviation.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::node::{Config, Node};
use lockstep_reference::subscribe::Binding;
use lockstep_reference::wire::{self, MAX_MESSAGE_BYTES, RawCodec};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{ReceiverStream, TcpListenerStream, UnboundedReceiverStream};
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::StreamingService;
use tonic::transport::{Channel, Endpoint, Server, ServerTlsConfig};
use tonic::{Request, Response, Status, Streaming};

use crate::deviations::{Deviant, Deviation, KEEPALIVE};

#[derive(Clone)]
struct Proxy {
    node: Channel,
    binding: Binding,
    deviation: Deviation,
}

/// Returns the proxy's port. It runs until the runtime ends.
pub(crate) async fn start(
    binding: Binding,
    deviation: Deviation,
    tls: Option<ServerTlsConfig>,
) -> u16 {
    let mut config = Config::default();
    config.listen.set_port(0);
    config.keepalive = KEEPALIVE;
    let node = Node::start(config).await.unwrap();
    let channel = Endpoint::from_shared(format!("http://{}", node.address())).unwrap();
    let proxy = Proxy { node: channel.connect_lazy(), binding, deviation };

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let sockets = TcpListenerStream::new(listener)
        .map(|socket| socket.inspect(|socket| socket.set_nodelay(true).unwrap()));
    let server = match tls {
        Some(tls) => Server::builder().tls_config(tls).unwrap(),
        None => Server::builder(),
    };
    tokio::spawn(async move {
        server.serve_with_incoming(proxy, sockets).await.unwrap();
        drop(node);
    });
    port
}

impl Service<http::Request<Body>> for Proxy {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let mut proxy = self.clone();
        Box::pin(async move {
            if wire::subscribe_path(proxy.binding) == request.uri().path() {
                let grpc = tonic::server::Grpc::new(RawCodec);
                let mut grpc = grpc.max_decoding_message_size(MAX_MESSAGE_BYTES);
                return Ok(grpc.streaming(proxy, request).await);
            }
            std::future::poll_fn(|context| proxy.node.poll_ready(context)).await.unwrap();
            Ok(proxy.node.call(request).await.unwrap())
        })
    }
}

impl StreamingService<Bytes> for Proxy {
    type Response = Bytes;
    type ResponseStream = ReceiverStream<Result<Bytes, Status>>;
    type Future = Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Streaming<Bytes>>) -> Self::Future {
        let (down, responses) = mpsc::channel(64);
        let proxy = self.clone();
        tokio::spawn(async move {
            if let Err(status) = proxy.pump(request.into_inner(), &down).await {
                down.send(Err(status)).await.ok();
            }
        });
        ready(Ok(Response::new(ReceiverStream::new(responses))))
    }
}

impl Proxy {
    async fn pump(
        self,
        mut requests: Streaming<Bytes>,
        down: &mpsc::Sender<Result<Bytes, Status>>,
    ) -> Result<(), Status> {
        let Self { node, binding, deviation } = self;
        let (up, upward) = mpsc::unbounded_channel();
        let mut grpc = tonic::client::Grpc::new(node).max_decoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.unwrap();
        let upward = Request::new(UnboundedReceiverStream::new(upward));
        let mut frames =
            grpc.streaming(upward, wire::subscribe_path(binding), RawCodec).await?.into_inner();

        let mut deviant = Deviant::new(binding, deviation);
        let mut up = Some(up);
        let mut reading = true;
        loop {
            tokio::select! {
                biased;
                request = requests.message(), if reading && deviant.takes_requests() => match request? {
                    Some(bytes) => deviant.request(bytes),
                    None if deviation == Deviation::HalfCloseCutsWaves => return Ok(()),
                    None => {
                        reading = false;
                        deviant.deadline = None;
                        up = up.filter(|_| deviation == Deviation::IgnoresHalfClose);
                    }
                },
                frame = frames.message() => match frame.map_err(|status| deviant.status(status))? {
                    Some(bytes) => deviant.frame(wire::decode_frame(binding, bytes).unwrap().unwrap()),
                    None => return Ok(()),
                },
                () = sleep_until(deviant.deadline.unwrap_or(Instant::now())), if deviant.deadline.is_some() => {
                    return if deviation == Deviation::QuickDeadline { Ok(()) } else { Err(Status::internal("")) };
                }
            }
            if let Some(status) = deviant.ending.take() {
                return Err(status);
            }
            if deviation == Deviation::SlowAnswers {
                sleep(Duration::from_millis(10)).await;
            }
            for request in deviant.up.drain(..) {
                if let Some(up) = &up {
                    up.send(wire::encode_request(binding, &request)).ok();
                }
            }
            for bytes in std::mem::take(&mut deviant.down) {
                down.send(Ok(bytes)).await.map_err(|_| Status::cancelled(""))?;
            }
        }
    }
}
