//! The gRPC server: its services, its transport settings, and its life.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::Stream;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::{Grpc, NamedService, StreamingService};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpConnectInfo;
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::api::Api;
use super::backend::Backend;
use super::socket::Socket;
use super::store::Feed;
use super::stream::{self, Responses};
use crate::subscribe::Binding;
use crate::wire::d14n::publish_api_server::PublishApiServer;
use crate::wire::d14n::query_api_server::QueryApiServer;
use crate::wire::d14n::replication_api_server::ReplicationApiServer;
use crate::wire::identity::identity_api_server::IdentityApiServer;
use crate::wire::metadata::metadata_api_server::MetadataApiServer;
use crate::wire::v3::mls_api_server::MlsApiServer;
use crate::wire::{self, MAX_MESSAGE_BYTES, RawCodec};

/// HTTP/2 receive windows. One call's unread requests cannot fill its connection's.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 8 << 20;

/// The names that the health service knows. The empty one is the node as a whole.
const SERVICES: [&str; 7] = [
    "",
    MlsApiServer::<Api>::NAME,
    IdentityApiServer::<Api>::NAME,
    QueryApiServer::<Api>::NAME,
    PublishApiServer::<Api>::NAME,
    ReplicationApiServer::<Api>::NAME,
    MetadataApiServer::<Api>::NAME,
];

/// Serves until `stop`, and then until the last connection has closed.
pub(super) async fn serve(
    backend: Arc<Backend>,
    feed: Feed,
    sockets: impl Stream<Item = Result<Socket, Infallible>>,
    stop: CancellationToken,
) {
    let (health, health_service) = tonic_health::server::health_reporter();
    report(&health, ServingStatus::Serving).await;
    backend.tasks.spawn(route_live(Arc::clone(&backend), feed, health));

    let routes = routes(Api(Arc::clone(&backend))).add_service(health_service).prepare();
    let served = Server::builder()
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .trace_fn(|request| {
            let peer = request.extensions().get().and_then(TcpConnectInfo::remote_addr);
            let peer = peer.map(tracing::field::display);
            tracing::info_span!("call", path = request.uri().path(), peer)
        })
        .serve_with_incoming_shutdown(Front { backend, routes }, sockets, stop.cancelled());
    if let Err(error) = served.await {
        tracing::error!(%error, "the server failed");
    }
}

/// Without the feed, a stream would look healthy and miss envelopes. So its end is theirs too.
async fn route_live(backend: Arc<Backend>, mut feed: Feed, health: HealthReporter) {
    let routing = async {
        while let Some((binding, envelopes)) = feed.recv().await {
            backend.recorder.stored(binding, &envelopes);
            backend.side(binding).router.route(&envelopes);
        }
        tracing::error!("the store's feed ended");
    };
    backend.closing.run_until_cancelled(routing).await;
    report(&health, ServingStatus::NotServing).await;
    backend.closing.cancel();
}

async fn report(health: &HealthReporter, status: ServingStatus) {
    for service in SERVICES {
        health.set_service_status(service, status).await;
    }
}

fn routes(api: Api) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(wire::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let built_in = "the descriptors are compiled in";
    let limit = MAX_MESSAGE_BYTES;
    Routes::new(MlsApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(IdentityApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(QueryApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(PublishApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(ReplicationApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(MetadataApiServer::new(api))
        .add_service(reflection().build_v1().expect(built_in))
        .add_service(reflection().build_v1alpha().expect(built_in))
}

/// Takes Subscribe away from the generated servers, which would decode and encode every payload.
#[derive(Clone)]
struct Front {
    backend: Arc<Backend>,
    routes: Routes,
}

impl Service<http::Request<Body>> for Front {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let called = |&binding: &Binding| wire::subscribe_path(binding) == request.uri().path();
        let Some(binding) = [Binding::V3, Binding::D14n].into_iter().find(called) else {
            let response = self.routes.call(request);
            return Box::pin(async { response.await.map(with_standard_status) });
        };
        let subscribe = Subscribe { backend: Arc::clone(&self.backend), binding };
        let mut grpc = Grpc::new(RawCodec).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Box::pin(async move { Ok(grpc.streaming(subscribe, request).await) })
    }
}

/// tonic refuses a message that is too large with OUT_OF_RANGE, where gRPC's standard and XMTP's
/// nodes say RESOURCE_EXHAUSTED. Nothing else here uses that code.
fn with_standard_status(mut response: http::Response<Body>) -> http::Response<Body> {
    if let Some(status) = response.headers_mut().get_mut("grpc-status")
        && Code::from_bytes(status.as_bytes()) == Code::OutOfRange
    {
        *status = i32::from(Code::ResourceExhausted).into();
    }
    response
}

struct Subscribe {
    backend: Arc<Backend>,
    binding: Binding,
}

impl StreamingService<Bytes> for Subscribe {
    type Response = Bytes;
    type ResponseStream = Responses;
    type Future = Ready<Result<Response<Responses>, Status>>;

    fn call(&mut self, request: Request<Streaming<Bytes>>) -> Self::Future {
        let responses = stream::open(Arc::clone(&self.backend), self.binding, request.into_inner());
        let mut response = Response::new(responses);
        if self.binding == Binding::V3 {
            let yes = tonic::metadata::MetadataValue::from_static("true");
            response.metadata_mut().insert("subscribed", yes);
        }
        ready(Ok(response))
    }
}
