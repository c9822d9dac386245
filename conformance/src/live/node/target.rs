//! The node under test: how to reach it, and what it says of itself.

use std::sync::{self, Arc};
use std::time::Duration;

use lockstep_reference::subscribe::{Binding, Request};
use tokio::sync::{Mutex, RwLock};
use tokio::time::timeout;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};

use super::NodeTester;
use super::fixture::Fixture;
use super::pulse::{MOST_STRETCH, Pulse};
use crate::areas::subscribe::wire;
use crate::harness::Error;
use crate::harness::json::excerpt;

/// The node, and what the cases of a run share.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) settings: NodeTester,
    /// Each originator's id and endpoint. The node itself comes first.
    pub(super) originators: Vec<(u32, Endpoint)>,
    pub(super) keepalive: Duration,
    pub(super) pulse: Pulse,
    /// Who may publish. On v3 one case does at a time, so that a node that mishandles concurrent
    /// writes fails the case about them (SUB-32), and not a different one on each run.
    pub(super) turn: Arc<Mutex<()>>,
    /// Each case holds it while it plays. One that must have the node to itself holds it alone.
    pub(super) floor: Arc<RwLock<()>>,
    /// The broken requirement of each failure that has been shrunk.
    pub(super) shrunk: Arc<sync::Mutex<Vec<Option<&'static str>>>>,
}

impl Target {
    /// Checks that the cases can run at all, and learns K.
    pub(super) async fn probe(settings: &NodeTester) -> Result<Self, Error> {
        let mut target = Self {
            settings: settings.clone(),
            originators: endpoints(settings).await?,
            keepalive: Duration::from_secs(30),
            pulse: Pulse::default(),
            turn: Arc::default(),
            floor: Arc::default(),
            shrunk: Arc::default(),
        };
        let unusable = |problem| Error::Node { url: settings.url.clone(), problem };
        let fixture = Fixture::new(Arc::new(target.clone()));
        if let Err(stop) = fixture.publish(&fixture.topic(), 1).await {
            return Err(unusable(stop.failure.message));
        }
        // With a request, in case the node waits for one.
        let stream = fixture.stream();
        stream.send([Request::Ping(1)]);
        stream.until("SUB-1", "any frame", |seen| seen.frames > 0).await.ok();
        let (advertised, ended) = stream.seen(|seen| (seen.keepalive, seen.ended.clone()));
        if let Some(status) = ended.filter(|status| status.code() == Code::Unimplemented) {
            return Err(unusable(format!("it has no Subscribe: {}", describe(&status))));
        }
        target.keepalive = advertised.filter(|k| !k.is_zero()).unwrap_or(target.keepalive);
        Ok(target)
    }
}

/// Each originator's id and endpoint, the node itself first, once each has taken a connection.
pub(crate) async fn endpoints(settings: &NodeTester) -> Result<Vec<(u32, Endpoint)>, Error> {
    let mut originators = Vec::new();
    for (id, url) in [(settings.node_id, settings.url.clone())].iter().chain(&settings.originators)
    {
        let unusable = |problem| Error::Node { url: url.clone(), problem };
        if !originators.is_empty() && settings.binding == Binding::V3 {
            return Err(unusable("only d14n has further originators".into()));
        }
        if originators.iter().any(|(other, _)| other == id) {
            return Err(unusable(format!("the originator id {id} is given twice")));
        }
        let endpoint = endpoint(url, tls(settings)?).map_err(unusable)?;
        // No pulse runs yet that could tell a stall from an address that does not answer.
        let patience = settings.timeout.saturating_mul(MOST_STRETCH);
        match timeout(patience, endpoint.connect()).await {
            Ok(Ok(_)) => originators.push((*id, endpoint)),
            Ok(Err(error)) => {
                return Err(unusable(format!("no connection: {}", cause(&error))));
            }
            Err(_) => return Err(unusable(format!("no connection in {patience:?}"))),
        }
    }
    Ok(originators)
}

fn tls(settings: &NodeTester) -> Result<ClientTlsConfig, Error> {
    let tls = ClientTlsConfig::new().with_native_roots();
    let Some(path) = &settings.ca_cert else { return Ok(tls) };
    let pem = std::fs::read(path).map_err(Error::io(path))?;
    if !String::from_utf8_lossy(&pem).contains("-----BEGIN CERTIFICATE-----") {
        return Err(Error::io(path)(std::io::Error::other("it holds no PEM certificate")));
    }
    Ok(tls.ca_certificate(Certificate::from_pem(pem)))
}

fn endpoint(url: &str, tls: ClientTlsConfig) -> Result<Endpoint, String> {
    let url = if url.contains("://") { url.into() } else { format!("http://{url}") };
    let endpoint = Endpoint::from_shared(url).map_err(|_| "this is no URL")?;
    match endpoint.uri().scheme_str() {
        Some("http") => Ok(endpoint),
        Some("https") => endpoint.tls_config(tls).map_err(|error| cause(&error)),
        _ => Err("the URL must start with http:// or https://".into()),
    }
}

/// The innermost error, since the outer ones say only "transport error".
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

pub(crate) fn describe(status: &Status) -> String {
    let message = std::error::Error::source(status).map_or(status.message().into(), cause);
    let name = wire::name(status.code());
    if message.is_empty() { name } else { format!("{name} ({})", excerpt(&message)) }
}
