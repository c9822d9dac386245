//! Admits each call within the memory budget, and takes it to its service.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use http_body_util::{BodyExt, Full};
use tonic::body::Body;
use tonic::codegen::http::header::CONTENT_TYPE;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request, Response};
use tonic::codegen::{BoxFuture, Service};
use tonic::service::Routes;
use tonic::{Code, Status};

use super::budget::{Lease, Share};
use super::entries::Shape;
use super::hub::Hub;
use super::refusal::Refusal;
use super::stream;
use super::transport::{Connection, Inbound, Outbound, trailers};
use crate::cores::subscribe::Binding;
use crate::shells::wire;

/// What a call takes beside its messages and topics: its tasks, its headers and two small chunks.
const CALL_BYTES: usize = 16 << 10;
/// The most that health and reflection may queue for a client that asks faster than it reads.
const MAX_QUEUED_BYTES: usize = 1 << 20;

/// The memory of a unary request. Work that outlasts its call keeps a clone.
#[derive(Clone)]
pub(super) struct RequestLease {
    _leases: Arc<[Lease; 2]>,
}

impl RequestLease {
    pub(super) fn of<T>(request: &tonic::Request<T>) -> Option<Self> {
        request.extensions().get().cloned()
    }
}

#[derive(Clone)]
pub(super) struct Front {
    pub(super) hub: Arc<Hub>,
    pub(super) routes: Routes,
}

impl Service<Request<Body>> for Front {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let front = self.clone();
        let path = request.uri().path();
        let binding = [Binding::V3, Binding::D14n]
            .into_iter()
            .find(|&binding| wire::subscribe_path(binding) == path);
        let backend_method = path.strip_prefix(wire::backend::PATH_PREFIX);
        let status_of = if backend_method.is_some() { Refusal::on_backend } else { Status::from };
        let call = match (binding, backend_method) {
            (Some(binding), _) => Some(Streaming::Waves(binding)),
            (_, Some("SubscriptionService/Subscribe")) => Some(Streaming::Backend),
            (_, Some("SubscriptionService/SubscribeStatic")) => Some(Streaming::BackendStatic),
            _ => None,
        };
        Box::pin(async move {
            let response = match call {
                Some(call) => front.subscribe(call, request),
                None => front.forward(request).await,
            };
            Ok(response.unwrap_or_else(|refusal| status_of(refusal).into_http()))
        })
    }
}

/// The calls that run a session.
#[derive(Clone, Copy, PartialEq)]
enum Streaming {
    Waves(Binding),
    Backend,
    BackendStatic,
}

impl Front {
    /// Subscribe bypasses the generated servers, which would decode and encode every payload.
    fn subscribe(self, call: Streaming, request: Request<Body>) -> Result<Response<Body>, Refusal> {
        let outbound = self.admit(&request, Share::Streams)?;
        let shape = match call {
            Streaming::Waves(binding) => Shape::of_subscribe(binding),
            Streaming::Backend => Shape::BACKEND_SUBSCRIBE,
            Streaming::BackendStatic => Shape::BACKEND_LIST,
        };
        let inbound = Inbound::new(Arc::clone(&self.hub), shape, request.into_body());
        let mut response = Response::new(outbound.body());
        match call {
            Streaming::Waves(binding) => stream::open(self.hub, binding, inbound, outbound)?,
            _ => stream::backend::open(
                self.hub,
                call == Streaming::BackendStatic,
                inbound,
                outbound,
            )?,
        }

        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        if call == Streaming::Waves(Binding::V3) {
            response.headers_mut().insert("subscribed", HeaderValue::from_static("true"));
        }
        Ok(response)
    }

    /// Passes a call to the generated servers.
    async fn forward(mut self, mut request: Request<Body>) -> Result<Response<Body>, Refusal> {
        let outbound = self.admit(&request, Share::Calls)?;
        // Health and reflection read their own requests, which are small.
        if let Some(shape) = request.uri().path().rsplit('/').next().and_then(Shape::of_method) {
            let body = std::mem::take(request.body_mut());
            let received = Inbound::new(Arc::clone(&self.hub), shape, body).only().await?;
            *request.body_mut() = Body::new(Full::new(received.framed));
            request.extensions_mut().insert(RequestLease { _leases: Arc::new(received.leases) });
        }
        let lease: Option<RequestLease> = request.extensions().get().cloned();

        let Ok(response) = self.routes.call(request).await;
        // A refusal is all in its headers.
        if response.headers().contains_key("grpc-status") {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let response = Response::from_parts(head, outbound.body());
        tokio::spawn(async move {
            let trailers = relay(body, &outbound).await.unwrap_or_else(|error| trailers(&error));
            drop(lease);
            outbound.end(trailers, Code::ResourceExhausted).await;
        });
        Ok(response)
    }

    fn admit(&self, request: &Request<Body>, share: Share) -> Result<Outbound, Refusal> {
        if request.headers().get("grpc-encoding").is_some_and(|encoding| encoding != "identity") {
            return Err(Refusal::Compressed);
        }
        let connection: &Arc<Connection> =
            request.extensions().get().ok_or(Refusal::Interrupted)?;
        let lease = self.hub.budget.take(share, CALL_BYTES)?;
        Ok(Outbound::new(&self.hub, Arc::clone(connection), lease))
    }
}

/// Queues what a generated server sends, and returns its trailers.
async fn relay(mut body: Body, outbound: &Outbound) -> Result<HeaderMap, Status> {
    loop {
        let frame = tokio::select! {
            biased;
            frame = body.frame() => frame.ok_or(Refusal::Interrupted)??,
            // The client has gone, or must give way.
            _ = outbound.event(false) => return Err(Refusal::OutOfMemory.into()),
        };
        match frame.into_data() {
            Ok(_) if outbound.queued_bytes() > MAX_QUEUED_BYTES => {
                return Err(Refusal::OutOfMemory.into());
            }
            Ok(data) => outbound.send_framed(data),
            Err(last) => return Ok(last.into_trailers().unwrap_or_default()),
        }
    }
}
