//! The calls of `xmtp.backend.v1`, made by a caller that waits when it is told that it goes too fast.

use std::time::Duration;

use bytes::Bytes;
use futures_util::Stream;
use lockstep_reference::backend::Mark;
use lockstep_reference::subscribe::Topic;
use lockstep_reference::wire::RawCodec;
use lockstep_reference::wire::backend::configuration_service_client::ConfigurationServiceClient;
use lockstep_reference::wire::backend::query_service_client::QueryServiceClient;
use lockstep_reference::wire::backend::subscription_service_client::SubscriptionServiceClient;
use lockstep_reference::wire::backend::{self as wire, retry_delay};
use prost::Message;
use tokio::time::{Instant, sleep, timeout};
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Response, Status, Streaming};

use crate::harness::{Judged, Stop};
use crate::live::node::target::describe;

const PUBLISH: PathAndQuery = PathAndQuery::from_static("/xmtp.backend.v1.PublishService/Publish");

/// XMTP's limits are by the minute, so this leaves room for a bucket to fill several times.
const LONGEST_LIMITED: Duration = Duration::from_secs(300);

/// A backend may name no delay at all.
pub(super) const LEAST_DELAY: Duration = Duration::from_millis(50);

/// What the backend has said. The outer error is that it has said nothing of use.
pub(in crate::live) type Answer<T> = Judged<Result<T, Status>>;

/// One connection.
#[derive(Clone)]
pub(in crate::live) struct Api {
    channel: Channel,
    pub(super) timeout: Duration,
}

impl Api {
    pub(in crate::live) fn new(endpoint: &Endpoint, timeout: Duration) -> Self {
        Self { channel: endpoint.connect_lazy(), timeout }
    }

    pub(super) async fn configuration(&self) -> Answer<wire::GetConfigurationResponse> {
        self.patiently("GetConfiguration", || async {
            let mut client = ConfigurationServiceClient::new(self.channel.clone());
            client.get_configuration(wire::GetConfigurationRequest {}).await
        })
        .await
    }

    pub(in crate::live) async fn publish(
        &self,
        envelopes: &[wire::ClientEnvelope],
    ) -> Answer<Vec<wire::EnvelopeMeta>> {
        self.publish_encoded(
            wire::PublishRequest { envelopes: envelopes.into() }.encode_to_vec().into(),
        )
        .await
    }

    pub(super) async fn publish_encoded(&self, request: Bytes) -> Answer<Vec<wire::EnvelopeMeta>> {
        let answer = self.patiently("Publish", || async {
            let mut client = Grpc::new(self.channel.clone());
            client.ready().await.map_err(|error| Status::from_error(error.into()))?;
            client.unary(Request::new(request.clone()), PUBLISH, RawCodec).await
        });
        Ok(match answer.await?.map(wire::PublishResponse::decode) {
            Ok(Ok(response)) => Ok(response.envelope_metas),
            Ok(Err(error)) => {
                return Err(Stop::breach("BKD-8", format!("the response is malformed: {error}")));
            }
            Err(status) => Err(status),
        })
    }

    pub(super) async fn query(&self, cursors: &[Mark], limit: u32) -> Answer<wire::QueryResponse> {
        self.patiently("Query", || async {
            let queries = queries(cursors);
            self.queries().query(wire::QueryRequest { queries, limit }).await
        })
        .await
    }

    pub(super) async fn newest(
        &self,
        topics: &[Topic],
        include_full_envelope: bool,
    ) -> Answer<wire::QueryNewestResponse> {
        self.patiently("QueryNewest", || async {
            let topics = topics.iter().map(Into::into).collect();
            self.queries()
                .query_newest(wire::QueryNewestRequest { topics, include_full_envelope })
                .await
        })
        .await
    }

    /// `requests` gives the requests of each try.
    pub(in crate::live) async fn subscribe<S>(
        &self,
        requests: impl Fn() -> S,
    ) -> Answer<Streaming<wire::SubscribeResponse>>
    where
        S: Stream<Item = wire::SubscribeRequest> + Send + 'static,
    {
        self.patiently("Subscribe", || async { self.streams().subscribe(requests()).await }).await
    }

    pub(super) async fn subscribe_static(
        &self,
        topics: &[Mark],
    ) -> Answer<Streaming<wire::SubscribeStaticResponse>> {
        self.patiently("SubscribeStatic", || async {
            let topics = queries(topics);
            self.streams().subscribe_static(wire::SubscribeStaticRequest { topics }).await
        })
        .await
    }

    fn queries(&self) -> QueryServiceClient<Channel> {
        QueryServiceClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }

    fn streams(&self) -> SubscriptionServiceClient<Channel> {
        SubscriptionServiceClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
    }

    /// Makes a call again for as long as it is refused for the caller's rate.
    async fn patiently<T, F>(&self, method: &str, call: impl Fn() -> F) -> Answer<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let began = Instant::now();
        loop {
            let Ok(answer) = timeout(self.timeout, call()).await else {
                return Err(Stop::failed(format!("{method} gets no answer in {:?}", self.timeout)));
            };
            let Some((status, delay)) =
                answer.as_ref().err().and_then(|it| Some((it, retry_delay(it)?)))
            else {
                return Ok(answer.map(Response::into_inner));
            };
            if began.elapsed().saturating_add(delay) > LONGEST_LIMITED {
                let status = describe(status);
                return Err(Stop::inconclusive(format!(
                    "the backend's rate limit does not let {method} through: {status}"
                )));
            }
            sleep(delay.max(LEAST_DELAY)).await;
        }
    }
}

/// A cursor of 0 can be given or left out, so every second one is left out.
fn queries(marks: &[Mark]) -> Vec<wire::TopicQuery> {
    let mut queries: Vec<wire::TopicQuery> = marks.iter().map(Into::into).collect();
    for query in queries.iter_mut().step_by(2) {
        query.cursor.take_if(|cursor| cursor.sequence_id == 0);
    }
    queries
}
