//! One member's port. It passes calls on to the node, unless the case has other plans for them.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use lockstep_reference::wire::RawCodec;
use lockstep_reference::wire::identity::identity_api_client::IdentityApiClient;
use lockstep_reference::wire::identity::identity_api_server::{IdentityApi, IdentityApiServer};
use lockstep_reference::wire::identity::{GetIdentityUpdatesRequest, GetIdentityUpdatesResponse};
use lockstep_reference::wire::v3::mls_api_client::MlsApiClient;
use lockstep_reference::wire::v3::mls_api_server::{MlsApi, MlsApiServer};
use lockstep_reference::wire::v3::{self, group_message};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::Grpc;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};

use super::data;
use super::plan::Fate;
use super::state::{State, group_of};

const MLS_API: &str = "/xmtp.mls.api.v1.MlsApi/";

const GET_IDENTITY_UPDATES: &str = "/xmtp.identity.api.v1.IdentityApi/GetIdentityUpdates";

/// The calls of that API that a gate records, or a plan can change. Any other goes to the node as
/// it is.
const PLANNED_METHODS: [&str; 5] = [
    "SendGroupMessages",
    "SendWelcomeMessages",
    "QueryGroupMessages",
    "QueryWelcomeMessages",
    "UploadKeyPackage",
];

#[derive(Clone)]
pub(in crate::live::client) struct Gate {
    pub(in crate::live::client) url: String,
    /// The node's unary calls, which cost half as much without a second socket.
    node: Routes,
    /// For Subscribe.
    pub(super) channel: Channel,
    /// K, as the member is told it.
    pub(super) keepalive: Duration,
    state: Arc<Mutex<State>>,
}

/// A request that waits for its reply. Dropping it gives the client a transport error.
pub(in crate::live::client) struct Parked {
    /// Those that have not been stored.
    pub(in crate::live::client) envelopes: Vec<v3::GroupMessageInput>,
    pub(in crate::live::client) reply: oneshot::Sender<Result<(), Status>>,
}

/// Counts a timeout if it is dropped before its request has been answered.
struct Unanswered {
    gate: Option<Gate>,
    crashes: usize,
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        let Some(gate) = &self.gate else { return };
        let mut state = gate.state();
        // A crash ends every request, and has been counted.
        if state.crashes == self.crashes {
            state.faults += 1;
            state.timeouts += 1;
        }
    }
}

impl Gate {
    pub(super) async fn open(
        node: Routes,
        channel: Channel,
        keepalive: Duration,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let gate = Self { url, node, channel, keepalive, state: Arc::default() };
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        tokio::spawn(Server::builder().serve_with_incoming(gate.clone(), incoming));
        Ok(gate)
    }

    pub(in crate::live::client) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn client(&self) -> MlsApiClient<Routes> {
        MlsApiClient::new(self.node.clone())
    }
}

pub(super) fn lost() -> Status {
    Status::unavailable("the runner lost this on purpose")
}

impl Parked {
    pub(in crate::live::client) fn refusal() -> Status {
        Status::invalid_argument("the runner refused this on purpose")
    }
}

#[tonic::async_trait]
impl MlsApi for Gate {
    async fn send_group_messages(
        &self,
        request: Request<v3::SendGroupMessagesRequest>,
    ) -> Result<Response<()>, Status> {
        let request = request.into_inner();
        let envelopes: Vec<_> = request.messages.iter().filter_map(data).collect();
        let group = group_of(&envelopes);
        let (reply, replied) = oneshot::channel();
        let fate = {
            // Under one lock, so that a case finds either its plan or the request that met it.
            let mut state = self.state();
            let fate = state.fate(envelopes);
            if fate == Some(Fate::Held) {
                state.parked = Some(Parked { envelopes: request.messages.clone(), reply });
            }
            fate
        };
        match fate {
            None => self.client().send_group_messages(request).await,
            Some(Fate::ReplyLost) => {
                self.client().send_group_messages(request).await.and(Err(lost()))
            }
            Some(Fate::RequestLost) => Err(lost()),
            Some(Fate::Refused) => Err(Parked::refusal()),
            Some(Fate::Forgotten) => Ok(Response::new(())),
            Some(Fate::Held) => {
                let reply = replied.await.unwrap_or(Err(lost()));
                if reply.is_err() {
                    self.state().count_fault_in(&group);
                }
                reply.map(Response::new)
            }
        }
    }

    async fn send_welcome_messages(
        &self,
        request: Request<v3::SendWelcomeMessagesRequest>,
    ) -> Result<Response<()>, Status> {
        self.send_welcomes(request.into_inner()).await.map(Response::new)
    }

    async fn query_welcome_messages(
        &self,
        request: Request<v3::QueryWelcomeMessagesRequest>,
    ) -> Result<Response<v3::QueryWelcomeMessagesResponse>, Status> {
        self.query_welcomes(request.into_inner()).await.map(Response::new)
    }

    async fn upload_key_package(
        &self,
        request: Request<v3::UploadKeyPackageRequest>,
    ) -> Result<Response<()>, Status> {
        let request = request.into_inner();
        let gate = self.clone();
        // In a task of its own, so that a crash of the client cannot leave a stored one unrecorded.
        let upload = tokio::spawn(async move {
            let response = gate.client().upload_key_package(request.clone()).await?;
            gate.state().uploads.push(request);
            Ok(response)
        });
        upload.await.unwrap_or(Err(lost()))
    }

    async fn query_group_messages(
        &self,
        request: Request<v3::QueryGroupMessagesRequest>,
    ) -> Result<Response<v3::QueryGroupMessagesResponse>, Status> {
        let mut request = request.into_inner();
        let (horizon, loss) = {
            let mut state = self.state();
            if state.plan.broken_group.as_ref() == Some(&request.group_id) {
                state.count_fault_in(&request.group_id);
                state.failed_queries += 1;
                let what = format!("query{}", state.name_of(&request.group_id));
                state.draw_request(&what, Some(Fate::RequestLost));
                return Err(Status::internal("the runner fails every query for this group"));
            }
            if let Err(status) = state.spend("query", |plan| &mut plan.failing_queries) {
                state.failed_queries += 1;
                return Err(status);
            }
            if std::mem::take(&mut state.plan.rewind) {
                request.paging_info.get_or_insert_default().id_cursor = 0;
            }
            let lasting = state.horizons.get(&request.group_id).copied().unwrap_or(u64::MAX);
            (state.plan.next_horizon().min(lasting), state.plan.loss)
        };
        if let (Some(loss), Some(paging)) = (loss, &mut request.paging_info) {
            paging.id_cursor = loss.real_cursor(paging.id_cursor);
        }
        let cursor = request.paging_info.as_ref().map_or(0, |paging| paging.id_cursor);
        let mut page = self.client().query_group_messages(request).await?.into_inner();
        if let Some(loss) = loss {
            loss.hide_in(&mut page);
        }
        let length = page.messages.len();
        page.messages.retain(|message| {
            message.version.as_ref().is_some_and(|group_message::Version::V1(v1)| v1.id <= horizon)
        });
        if page.messages.len() < length {
            page.paging_info.get_or_insert_default().id_cursor = 0;
        }
        let given = page.messages.iter().filter_map(|message| message.version.as_ref());
        let reached = given.map(|group_message::Version::V1(v1)| v1.id).fold(cursor, u64::max);
        let held = self.state().hold_query_reply();
        if let Some(released) = held {
            released.await.ok();
        }
        let read_up_to = &mut self.state().read_up_to;
        *read_up_to = reached.max(*read_up_to);
        Ok(Response::new(page))
    }
}

#[tonic::async_trait]
impl IdentityApi for Gate {
    async fn get_identity_updates(
        &self,
        request: Request<GetIdentityUpdatesRequest>,
    ) -> Result<Response<GetIdentityUpdatesResponse>, Status> {
        let request = request.into_inner();
        {
            let mut state = self.state();
            let broken = state.plan.broken_inbox.as_ref();
            if request.requests.iter().any(|query| Some(&query.inbox_id) == broken) {
                state.faults += 1;
                return Err(lost());
            }
        }
        IdentityApiClient::new(self.node.clone()).get_identity_updates(request).await
    }
}

impl Service<http::Request<Body>> for Gate {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let gate = self.clone();
        if request.uri().path().strip_prefix(MLS_API) == Some("Subscribe") {
            return Box::pin(async move { Ok(Grpc::new(RawCodec).streaming(gate, request).await) });
        }
        Box::pin(async move {
            let crashes = gate.state().crashes;
            let mut unanswered = Unanswered { gate: Some(gate.clone()), crashes };
            let response = answer(gate, request).await;
            unanswered.gate.take();
            response
        })
    }
}

async fn answer(
    mut gate: Gate,
    request: http::Request<Body>,
) -> Result<http::Response<Body>, Infallible> {
    let method = request.uri().path().strip_prefix(MLS_API);
    if method.is_some_and(|method| PLANNED_METHODS.contains(&method)) {
        return MlsApiServer::new(gate).call(request).await;
    }
    if request.uri().path() == GET_IDENTITY_UPDATES {
        return IdentityApiServer::new(gate).call(request).await;
    }
    gate.node.call(request).await
}
