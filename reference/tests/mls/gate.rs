//! A proxy on loopback that fails, holds or changes a member's calls, and can change its node.

use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use lockstep_reference::mls::{Client, GroupId, Options};
use lockstep_reference::wire::{RawCodec, v3};
use prost::Message;
use tokio::net::TcpListener;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status};
use tower::{ServiceExt, service_fn};

pub(crate) struct Call {
    pub(crate) method: String,
    /// Empty for Subscribe.
    pub(crate) request: Bytes,
}

pub(crate) enum Fate {
    Pass,
    Fail(Code),
    /// It never gets an answer.
    Hang,
    /// The node never sees it, and the member is told that all went well.
    Swallow,
    /// The first welcome of the answer is of an unknown version.
    HideFirstVersion,
}

type Rule = Box<dyn FnMut(&Call) -> Fate + Send>;

#[derive(Clone)]
pub(crate) struct Gate {
    endpoint: Endpoint,
    node: Arc<Mutex<Channel>>,
    rule: Arc<Mutex<Rule>>,
    /// If set, envelopes end here and not at the node, and follow the node's in every answer.
    apart: Arc<Mutex<Option<Vec<Bytes>>>>,
}

impl Call {
    pub(crate) fn is_send(&self) -> bool {
        self.method == "SendGroupMessages"
    }

    pub(crate) fn queries(&self, group: GroupId) -> bool {
        self.method == "QueryGroupMessages" && self.request.windows(16).any(|id| id == group.0)
    }
}

impl Gate {
    pub(crate) async fn open(node: &Endpoint) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let gate = Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()).try_into().unwrap(),
            node: Arc::new(Mutex::new(node.connect_lazy())),
            rule: Arc::new(Mutex::new(Box::new(|_| Fate::Pass))),
            apart: Arc::default(),
        };
        let serving = gate.clone();
        let service = service_fn(move |request| serving.clone().serve(request));
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        gate
    }

    pub(crate) fn member(&self, options: Options) -> Client {
        Client::open(self.endpoint.clone(), options).unwrap()
    }

    pub(crate) fn rule(&self, rule: impl FnMut(&Call) -> Fate + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    pub(crate) fn fail(&self, method: &'static str, code: Code) {
        self.rule(move |call| if call.method == method { Fate::Fail(code) } else { Fate::Pass });
    }

    pub(crate) fn heal(&self) {
        self.rule(|_| Fate::Pass);
    }

    pub(crate) fn lead_to(&self, node: &Endpoint) {
        *self.node.lock().unwrap() = node.connect_lazy();
    }

    /// Forks the log of the member's only group. Its welcomes still reach the node.
    pub(crate) fn keep_sends_apart(&self) {
        *self.apart.lock().unwrap() = Some(Vec::new());
    }

    async fn serve(self, request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
        let path = request.uri().path().to_owned();
        if !path.ends_with("/Subscribe") {
            let unary = service_fn(move |request: Request<Bytes>| {
                self.clone().unary(path.clone(), request.into_inner())
            });
            return Ok(tonic::server::Grpc::new(RawCodec).unary(unary, request).await);
        }
        if let Fate::Fail(code) = self.fate(&path, Bytes::new()) {
            return Ok(Status::new(code, "by the gate").into_http());
        }
        let response = self.node().oneshot(request).await;
        Ok(response.unwrap_or_else(|_| Status::unavailable("the node is down").into_http()))
    }

    async fn unary(self, path: String, request: Bytes) -> Result<Response<Bytes>, Status> {
        let fate = self.fate(&path, request.clone());
        match fate {
            Fate::Fail(code) => return Err(Status::new(code, "by the gate")),
            Fate::Hang => pending().await,
            Fate::Swallow => return Ok(Response::new(Bytes::new())),
            Fate::Pass | Fate::HideFirstVersion => {}
        }
        if path.ends_with("/SendGroupMessages")
            && let Some(apart) = &mut *self.apart.lock().unwrap()
        {
            for input in v3::SendGroupMessagesRequest::decode(request).unwrap().messages {
                let v3::group_message_input::Version::V1(input) = input.version.unwrap();
                apart.push(input.data);
            }
            return Ok(Response::new(Bytes::new()));
        }
        let mut node = tonic::client::Grpc::new(self.node());
        node.ready().await.map_err(|_| Status::unavailable("the node is down"))?;
        let mut answer =
            node.unary(Request::new(request), path.parse().unwrap(), RawCodec).await?.into_inner();
        if matches!(fate, Fate::HideFirstVersion) {
            let mut page = v3::QueryWelcomeMessagesResponse::decode(answer).unwrap();
            if let [first, _, ..] = &mut page.messages[..] {
                first.version = None;
            }
            answer = page.encode_to_vec().into();
        }
        if path.ends_with("/QueryGroupMessages")
            && let Some(apart) = &*self.apart.lock().unwrap()
        {
            let mut page = v3::QueryGroupMessagesResponse::decode(answer).unwrap();
            for (data, id) in apart.iter().cloned().zip(1 << 60..) {
                let v1 = v3::group_message::V1 { id, data, ..Default::default() };
                page.messages
                    .push(v3::GroupMessage { version: Some(v3::group_message::Version::V1(v1)) });
            }
            answer = page.encode_to_vec().into();
        }
        Ok(Response::new(answer))
    }

    fn node(&self) -> Channel {
        self.node.lock().unwrap().clone()
    }

    fn fate(&self, path: &str, request: Bytes) -> Fate {
        let method = path.rsplit('/').next().unwrap().into();
        self.rule.lock().unwrap()(&Call { method, request })
    }
}
