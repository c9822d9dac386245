//! A backend with one fault: the reference node, behind a server that changes what passes through.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt, future};
use lockstep_reference::wire::backend::configuration_service_client::ConfigurationServiceClient;
use lockstep_reference::wire::backend::configuration_service_server::*;
use lockstep_reference::wire::backend::publish_service_client::PublishServiceClient;
use lockstep_reference::wire::backend::publish_service_server::*;
use lockstep_reference::wire::backend::query_service_client::QueryServiceClient;
use lockstep_reference::wire::backend::query_service_server::*;
use lockstep_reference::wire::backend::subscription_service_client::SubscriptionServiceClient;
use lockstep_reference::wire::backend::subscription_service_server::*;
use lockstep_reference::wire::backend::*;
use tokio::net::TcpListener;
use tokio_stream::wrappers::TcpListenerStream;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status, Streaming};

pub(super) type Frame = subscribe_response::Response;
pub(super) type StaticFrame = subscribe_static_response::Response;
pub(super) type Ask = subscribe_request::Request;

#[derive(Clone, Copy)]
pub(super) enum Fault {
    /// No fault: it refuses every third call for the caller's rate.
    RateLimit,
    /// No fault: it refuses a read without a credential.
    AsksForCredential,
    Configuration(fn(&mut GetConfigurationResponse)),
    Envelopes(fn(&mut Vec<ClientEnvelope>)),
    /// It stores the envelopes one at a time, until one is refused.
    OneByOne,
    Metas(fn(&mut Vec<EnvelopeMeta>)),
    Query(fn(&mut QueryRequest)),
    Page(fn(&mut QueryResponse)),
    Newest(fn(&mut Vec<query_newest_response::Result>)),
    Request(fn(&mut Option<Ask>)),
    /// It keeps a stream open after a half-close.
    IgnoresHalfClose,
    /// Once any stream has removed a topic, no stream gets envelopes.
    SharedRegistrations,
    Frame(fn(Frame) -> Vec<Frame>),
    StaticFrame(fn(StaticFrame) -> Vec<StaticFrame>),
    /// It does not refuse where the node's refusal has these words.
    Accepts(&'static str),
    Status(fn(Status) -> Status),
}

#[derive(Clone)]
struct Proxy {
    node: Channel,
    fault: Fault,
    has_seen_remove: Arc<AtomicBool>,
}

/// Gives its URL.
pub(super) async fn start(node: Channel, fault: Fault) -> String {
    let proxy = Proxy { node, fault, has_seen_remove: Arc::default() };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let sockets =
        TcpListenerStream::new(listener).inspect_ok(|socket| socket.set_nodelay(true).unwrap());
    let server = Server::builder()
        .add_service(ConfigurationServiceServer::new(proxy.clone()))
        .add_service(PublishServiceServer::new(proxy.clone()).max_decoding_message_size(usize::MAX))
        .add_service(QueryServiceServer::new(proxy.clone()))
        .add_service(SubscriptionServiceServer::new(proxy));
    tokio::spawn(server.serve_with_incoming(sockets));
    url
}

type Reply<T> = Result<Response<T>, Status>;

impl Proxy {
    fn admit(&self) -> Result<(), Status> {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        match self.fault {
            Fault::RateLimit if CALLS.fetch_add(1, Ordering::Relaxed).is_multiple_of(3) => {
                Err(rate_limited(Duration::from_millis(1)))
            }
            _ => Ok(()),
        }
    }

    /// `None` if the refusal is not passed on.
    fn refusal(&self, status: Status) -> Option<Status> {
        match self.fault {
            Fault::Accepts(words) if status.message().contains(words) => None,
            Fault::Status(change) => Some(change(status)),
            _ => Some(status),
        }
    }

    fn reply<T: Default>(&self, reply: Reply<T>) -> Result<T, Status> {
        reply
            .map(Response::into_inner)
            .or_else(|status| self.refusal(status).map_or(Ok(T::default()), Err))
    }

    /// A stream whose refusal is not passed on stays open.
    fn relay<T: Send + 'static>(
        self,
        frames: Streaming<T>,
        change: impl Fn(T) -> Vec<T> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Status>> {
        let changed =
            frames.flat_map(move |frame| match frame.map_err(|status| self.refusal(status)) {
                Ok(frame) => stream::iter(change(frame)).map(Ok).boxed(),
                Err(Some(status)) => stream::iter([Err(status)]).boxed(),
                Err(None) => stream::pending().boxed(),
            });
        changed.boxed()
    }
}

#[tonic::async_trait]
impl ConfigurationService for Proxy {
    async fn get_configuration(
        &self,
        request: Request<GetConfigurationRequest>,
    ) -> Reply<GetConfigurationResponse> {
        self.admit()?;
        let mut node = ConfigurationServiceClient::new(self.node.clone());
        let mut response = self.reply(node.get_configuration(request.into_inner()).await)?;
        if let Fault::Configuration(change) = self.fault {
            change(&mut response);
        }
        Ok(response.into())
    }
}

#[tonic::async_trait]
impl PublishService for Proxy {
    async fn publish(&self, request: Request<PublishRequest>) -> Reply<PublishResponse> {
        self.admit()?;
        let mut node = PublishServiceClient::new(self.node.clone());
        let mut request = request.into_inner();
        match self.fault {
            Fault::Envelopes(change) => change(&mut request.envelopes),
            Fault::OneByOne => {
                for envelope in request.envelopes.clone() {
                    node.publish(PublishRequest { envelopes: vec![envelope] }).await?;
                }
            }
            _ => {}
        }
        let mut response = self.reply(node.publish(request).await)?;
        if let Fault::Metas(change) = self.fault {
            change(&mut response.envelope_metas);
        }
        Ok(response.into())
    }
}

#[tonic::async_trait]
impl QueryService for Proxy {
    async fn query(&self, request: Request<QueryRequest>) -> Reply<QueryResponse> {
        self.admit()?;
        let mut request = request.into_inner();
        if let Fault::Query(change) = self.fault {
            change(&mut request);
        }
        let mut response =
            self.reply(QueryServiceClient::new(self.node.clone()).query(request).await)?;
        if let Fault::Page(change) = self.fault {
            change(&mut response);
        }
        Ok(response.into())
    }

    async fn query_newest(
        &self,
        request: Request<QueryNewestRequest>,
    ) -> Reply<QueryNewestResponse> {
        self.admit()?;
        if let Fault::AsksForCredential = self.fault {
            return Err(Status::unauthenticated("no credential"));
        }
        let mut node = QueryServiceClient::new(self.node.clone());
        let mut response = self.reply(node.query_newest(request.into_inner()).await)?;
        if let Fault::Newest(change) = self.fault {
            change(&mut response.results);
        }
        Ok(response.into())
    }
}

#[tonic::async_trait]
impl SubscriptionService for Proxy {
    async fn subscribe(
        &self,
        request: Request<Streaming<SubscribeRequest>>,
    ) -> Reply<BoxStream<'static, Result<SubscribeResponse, Status>>> {
        self.admit()?;
        let fault = self.fault;
        let has_seen_remove = Arc::clone(&self.has_seen_remove);
        let requests = request.into_inner().filter_map(|request| future::ready(request.ok())).map(
            move |mut request| {
                if matches!(&request.request, Some(Ask::Update(update)) if !update.removes.is_empty()) {
                    has_seen_remove.store(true, Ordering::Relaxed);
                }
                if let Fault::Request(change) = fault {
                    change(&mut request.request);
                }
                request
            },
        );
        let tail = stream::pending().take(usize::from(matches!(fault, Fault::IgnoresHalfClose)));
        let mut node = SubscriptionServiceClient::new(self.node.clone());
        let has_seen_remove = Arc::clone(&self.has_seen_remove);
        let frames = node.subscribe(requests.chain(tail)).await?.into_inner();
        let changed = self.clone().relay(frames, move |frame| match (fault, frame.response) {
            (Fault::SharedRegistrations, Some(Frame::Messages(_)))
                if has_seen_remove.load(Ordering::Relaxed) =>
            {
                Vec::new()
            }
            (Fault::Frame(change), Some(frame)) => change(frame)
                .into_iter()
                .map(|frame| SubscribeResponse { response: Some(frame) })
                .collect(),
            (_, response) => vec![SubscribeResponse { response }],
        });
        Ok(changed.into())
    }

    async fn subscribe_static(
        &self,
        request: Request<SubscribeStaticRequest>,
    ) -> Reply<BoxStream<'static, Result<SubscribeStaticResponse, Status>>> {
        self.admit()?;
        let fault = self.fault;
        let mut node = SubscriptionServiceClient::new(self.node.clone());
        let frames = node.subscribe_static(request.into_inner()).await?.into_inner();
        let changed = self.clone().relay(frames, move |frame| match (fault, frame.response) {
            (Fault::StaticFrame(change), Some(frame)) => change(frame)
                .into_iter()
                .map(|frame| SubscribeStaticResponse { response: Some(frame) })
                .collect(),
            (_, response) => vec![SubscribeStaticResponse { response }],
        });
        Ok(changed.into())
    }
}
