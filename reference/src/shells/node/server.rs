//! The gRPC server: its services, its transport settings, and its life.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::Stream;
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic_health::ServingStatus;

use super::api::Api;
use super::feed;
use super::front::Front;
use super::hub::Hub;
use super::store::{Feed, FeedHealth};
use super::transport::{Connection, MAX_UNREAD_CALLS, STREAM_WINDOW, Socket};
use crate::shells::wire::backend::configuration_service_server::ConfigurationServiceServer;
use crate::shells::wire::backend::publish_service_server::PublishServiceServer;
use crate::shells::wire::backend::query_service_server::QueryServiceServer;
use crate::shells::wire::backend::subscription_service_server;
use crate::shells::wire::d14n::publish_api_server::PublishApiServer;
use crate::shells::wire::d14n::query_api_server::QueryApiServer;
use crate::shells::wire::d14n::replication_api_server::ReplicationApiServer;
use crate::shells::wire::identity::identity_api_server::IdentityApiServer;
use crate::shells::wire::metadata::metadata_api_server::MetadataApiServer;
use crate::shells::wire::v3::mls_api_server::MlsApiServer;
use crate::shells::wire::{self, MAX_MESSAGE_BYTES};

/// The calls that wait for memory cannot fill it, and so cannot hold up the others.
const CONNECTION_WINDOW: usize = (MAX_UNREAD_CALLS + 8) * STREAM_WINDOW;
/// More than the budget has room for. It bounds the refusals that wait for a client to read them.
const CALLS_PER_CONNECTION: u32 = 32_768;
/// The largest request to health and reflection, which take only names.
const NAME_BYTES: usize = 4 << 10;

/// The names that the health service knows. The empty one is the node as a whole.
pub(super) const SERVICES: [&str; 11] = [
    "",
    MlsApiServer::<Api>::NAME,
    IdentityApiServer::<Api>::NAME,
    QueryApiServer::<Api>::NAME,
    PublishApiServer::<Api>::NAME,
    ReplicationApiServer::<Api>::NAME,
    MetadataApiServer::<Api>::NAME,
    PublishServiceServer::<Api>::NAME,
    QueryServiceServer::<Api>::NAME,
    subscription_service_server::SERVICE_NAME,
    ConfigurationServiceServer::<Api>::NAME,
];

/// Serves until `stop`, and then until the last connection has closed.
pub(super) async fn serve(
    hub: Arc<Hub>,
    feed: Feed,
    feed_health: FeedHealth,
    sockets: impl Stream<Item = Result<Socket, Infallible>>,
    stop: CancellationToken,
) {
    let (health, health_service) = tonic_health::server::health_reporter();
    feed::report(&health, ServingStatus::Serving).await;
    hub.tasks.spawn(feed::follow(Arc::clone(&hub), feed, feed_health, health));

    let health_service = health_service.max_decoding_message_size(NAME_BYTES);
    let routes = routes(Api(Arc::clone(&hub))).add_service(health_service).prepare();
    let patience = hub.config.patience();
    let served = Server::builder()
        .initial_stream_window_size(STREAM_WINDOW as u32)
        .initial_connection_window_size(CONNECTION_WINDOW as u32)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        // This finds a client that has stopped reading when none of its calls is left to notice.
        .http2_keepalive_interval(Some(patience))
        .http2_keepalive_timeout(Some(2 * patience))
        .trace_fn(|request| {
            let connection: Option<&Arc<Connection>> = request.extensions().get();
            let peer = connection.and_then(|connection| connection.peer);
            let peer = peer.map(tracing::field::display);
            tracing::info_span!("call", path = request.uri().path(), peer)
        })
        .serve_with_incoming_shutdown(Front { hub, routes }, sockets, stop.cancelled());
    if let Err(error) = served.await {
        tracing::error!(%error, "the server failed");
    }
}

pub(super) fn v3_routes(api: Api) -> Routes {
    Routes::new(MlsApiServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(IdentityApiServer::new(api).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

fn routes(api: Api) -> Routes {
    let built_in = "the descriptors are compiled in";
    let limit = MAX_MESSAGE_BYTES;
    v3_routes(api.clone())
        .add_service(QueryApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(PublishApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(ReplicationApiServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(PublishServiceServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(QueryServiceServer::new(api.clone()).max_decoding_message_size(limit))
        .add_service(ConfigurationServiceServer::new(api.clone()))
        .add_service(MetadataApiServer::new(api))
        .add_service(reflection().build_v1().expect(built_in).max_decoding_message_size(NAME_BYTES))
        .add_service(
            reflection().build_v1alpha().expect(built_in).max_decoding_message_size(NAME_BYTES),
        )
}

fn reflection() -> tonic_reflection::server::Builder<'static> {
    tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(wire::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}
