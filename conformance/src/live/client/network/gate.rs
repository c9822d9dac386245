//! One member's port. It passes calls on to the node, unless the case has other plans for them.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use bytes::Bytes;
use lockstep_reference::wire::RawCodec;
use lockstep_reference::wire::v3::mls_api_client::MlsApiClient;
use lockstep_reference::wire::v3::mls_api_server::{MlsApi, MlsApiServer};
use lockstep_reference::wire::v3::{self, group_message};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};

use super::data;
use super::relay::Streams;

#[derive(Clone)]
pub(in crate::live::client) struct Gate {
    pub(in crate::live::client) url: String,
    pub(super) node: Channel,
    state: Arc<Mutex<State>>,
}

/// What the case has planned, and what the gate has seen.
#[derive(Default)]
pub(in crate::live::client) struct State {
    pub(in crate::live::client) plan: Plan,
    pub(in crate::live::client) streams: Streams,
    /// The request that [`Fate::Held`] has caught.
    pub(in crate::live::client) parked: Option<Parked>,
    /// The envelopes of each request to publish.
    pub(in crate::live::client) sent: Vec<Vec<Bytes>>,
    /// The requests that it has made fail.
    pub(in crate::live::client) faults: usize,
}

/// The default is a healthy node.
#[derive(Default)]
pub(in crate::live::client) struct Plan {
    pub(in crate::live::client) sends: Option<(Fate, Scope)>,
    /// So many queries of the log fail.
    pub(in crate::live::client) failing_queries: usize,
    /// So many requests to send welcomes fail.
    pub(in crate::live::client) failing_welcomes: usize,
    /// The next query gets the log from its start.
    pub(in crate::live::client) rewind: bool,
    /// Queries see the log only up to this position.
    pub(in crate::live::client) horizon: Option<u64>,
    /// Every welcome appears to be of an unknown version.
    pub(in crate::live::client) unknown_welcomes: bool,
    /// Every query for this group fails with INTERNAL.
    pub(in crate::live::client) broken_group: Option<Bytes>,
    /// Queries do not see this part of the log.
    pub(in crate::live::client) loss: Option<Loss>,
}

/// Envelopes that the node has lost, as when it is restored from a backup.
#[derive(Clone, Copy, Debug)]
pub(in crate::live::client) struct Loss {
    /// The last position that it has kept.
    pub(in crate::live::client) kept: u64,
    /// The last position that it had.
    pub(in crate::live::client) had: u64,
    /// Whether it hands out the lost positions again.
    pub(in crate::live::client) reuses_positions: bool,
}

/// What happens to a request to publish.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::live::client) enum Fate {
    /// It waits for the case.
    Held,
    /// Nothing is stored, and the client sees a transport error.
    RequestLost,
    /// Everything is stored, and the client sees a transport error.
    ReplyLost,
    /// Nothing is stored, and the node says so.
    Refused,
    /// The node says that all is stored, and then has lost it.
    Forgotten,
}

/// The requests that meet a fate.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::live::client) enum Scope {
    Next,
    /// The next, and every resend of it.
    NextAttempt,
    /// Those with these envelopes.
    Attempt(Vec<Bytes>),
    All,
}

/// A request that waits for its reply. Dropping it gives the client a transport error.
pub(in crate::live::client) struct Parked {
    /// Those that have not been stored.
    pub(in crate::live::client) envelopes: Vec<v3::GroupMessageInput>,
    pub(in crate::live::client) reply: oneshot::Sender<Result<(), Status>>,
}

impl Gate {
    pub(super) async fn open(node: Channel) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let gate = Self { url, node, state: Arc::default() };
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        tokio::spawn(Server::builder().serve_with_incoming(gate.clone(), incoming));
        Ok(gate)
    }

    pub(in crate::live::client) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn client(&self) -> MlsApiClient<Channel> {
        MlsApiClient::new(self.node.clone())
    }
}

impl State {
    fn fate(&mut self, envelopes: Vec<Bytes>) -> Option<Fate> {
        self.sent.push(envelopes.clone());
        let (fate, scope) = self.plan.sends.take()?;
        let scope = match scope {
            Scope::Next => None,
            Scope::NextAttempt => Some(Scope::Attempt(envelopes)),
            Scope::Attempt(doomed) if doomed != envelopes => return None,
            lasting => Some(lasting),
        };
        self.plan.sends = scope.map(|scope| (fate, scope));
        self.faults += usize::from(fate != Fate::Held);
        Some(fate)
    }

    /// Fails while a count of the plan lasts.
    fn spend(&mut self, count: fn(&mut Plan) -> &mut usize) -> Result<(), Status> {
        let left = count(&mut self.plan);
        let Some(less) = left.checked_sub(1) else { return Ok(()) };
        *left = less;
        self.faults += 1;
        Err(lost())
    }
}

impl Loss {
    /// How far the envelopes that came after the loss have moved down.
    fn shift(&self) -> u64 {
        if self.reuses_positions { self.had - self.kept } else { 0 }
    }

    fn real_cursor(&self, cursor: u64) -> u64 {
        if cursor > self.kept { cursor.saturating_add(self.shift()) } else { cursor }
    }

    /// The logs of these cases fit in one page.
    fn hide_in(&self, page: &mut v3::QueryGroupMessagesResponse) {
        page.messages.retain_mut(|message| {
            let Some(group_message::Version::V1(v1)) = &mut message.version else { return true };
            if v1.id <= self.had {
                return v1.id <= self.kept;
            }
            v1.id -= self.shift();
            true
        });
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
        let fate = self.state().fate(request.messages.iter().filter_map(data).collect());
        match fate {
            None => self.client().send_group_messages(request).await,
            Some(Fate::ReplyLost) => {
                self.client().send_group_messages(request).await.and(Err(lost()))
            }
            Some(Fate::RequestLost) => Err(lost()),
            Some(Fate::Refused) => Err(Parked::refusal()),
            Some(Fate::Forgotten) => Ok(Response::new(())),
            Some(Fate::Held) => {
                let (reply, replied) = oneshot::channel();
                self.state().parked = Some(Parked { envelopes: request.messages, reply });
                replied.await.unwrap_or(Err(lost())).map(Response::new)
            }
        }
    }

    async fn send_welcome_messages(
        &self,
        request: Request<v3::SendWelcomeMessagesRequest>,
    ) -> Result<Response<()>, Status> {
        self.state().spend(|plan| &mut plan.failing_welcomes)?;
        self.client().send_welcome_messages(request.into_inner()).await
    }

    async fn query_welcome_messages(
        &self,
        request: Request<v3::QueryWelcomeMessagesRequest>,
    ) -> Result<Response<v3::QueryWelcomeMessagesResponse>, Status> {
        let mut page =
            self.client().query_welcome_messages(request.into_inner()).await?.into_inner();
        if self.state().plan.unknown_welcomes {
            page.messages.fill(v3::WelcomeMessage { version: None });
        }
        Ok(Response::new(page))
    }

    async fn query_group_messages(
        &self,
        request: Request<v3::QueryGroupMessagesRequest>,
    ) -> Result<Response<v3::QueryGroupMessagesResponse>, Status> {
        let mut request = request.into_inner();
        let (horizon, loss) = {
            let mut state = self.state();
            if state.plan.broken_group.as_ref() == Some(&request.group_id) {
                state.faults += 1;
                return Err(Status::internal("the runner fails every query for this group"));
            }
            state.spend(|plan| &mut plan.failing_queries)?;
            if std::mem::take(&mut state.plan.rewind) {
                request.paging_info.get_or_insert_default().id_cursor = 0;
            }
            (state.plan.horizon.unwrap_or(u64::MAX), state.plan.loss)
        };
        if let (Some(loss), Some(paging)) = (loss, &mut request.paging_info) {
            paging.id_cursor = loss.real_cursor(paging.id_cursor);
        }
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
        Ok(Response::new(page))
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
        let mut gate = self.clone();
        match request.uri().path().strip_prefix("/xmtp.mls.api.v1.MlsApi/") {
            Some(
                "SendGroupMessages"
                | "SendWelcomeMessages"
                | "QueryGroupMessages"
                | "QueryWelcomeMessages",
            ) => MlsApiServer::new(gate).call(request),
            Some("Subscribe") => {
                Box::pin(async move { Ok(Grpc::new(RawCodec).streaming(gate, request).await) })
            }
            _ => Box::pin(async move {
                let passed = async {
                    poll_fn(|cx| gate.node.poll_ready(cx)).await?;
                    gate.node.call(request).await
                };
                Ok(passed
                    .await
                    .unwrap_or_else(|error| Status::from_error(error.into()).into_http()))
            }),
        }
    }
}
