//! Measures any node through its public API, as a well-behaved client. docs/performance.md has the
//! method of each figure.

mod backend;
mod catch_up;
mod live;

use std::time::Duration;

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;
use lockstep_reference::subscribe::{Add, Cursor, Position, Topic};
use lockstep_reference::wire::Publisher;
use serde::Serialize;
use tonic::transport::Endpoint;

pub use self::backend::BackendLoad;
use crate::harness::Error;
use crate::live::node::NodeTester;
use crate::live::node::target::{describe, endpoints};

/// How long anything may take.
const PATIENCE: Duration = Duration::from_secs(120);

/// One thing that was measured.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Figure {
    /// What it is, with its unit: `envelopes_per_second`, `publish_p99_ms`.
    pub name: &'static str,
    /// Its value.
    pub value: f64,
}

/// A node to put under load. It publishes to fresh topics, and what it publishes stays there.
pub struct Load {
    settings: NodeTester,
    /// The node itself, and then any other originators. Publishes go to the last.
    endpoints: Vec<(u32, Endpoint)>,
}

impl Load {
    /// Takes the node, its binding, its id and its certificate from `settings`, and publishes through
    /// the last of its other originators if it has any.
    pub async fn connect(settings: NodeTester) -> Result<Self, Error> {
        Ok(Self { endpoints: endpoints(&settings).await?, settings })
    }

    fn publisher(&self) -> Publisher {
        let (id, endpoint) = &self.endpoints[self.endpoints.len() - 1];
        Publisher::new(endpoint.connect_lazy(), self.settings.binding, *id)
    }

    fn add(&self, topic: &Topic) -> Add {
        let starts = self.endpoints.iter().map(|&(sequence, _)| Position { sequence, id: 0 });
        Add { topic: topic.clone(), cursor: Cursor::from_iter(starts) }
    }

    /// The next notice of a subscription that has not failed.
    async fn next(&self, subscriber: &mut Subscriber) -> Result<Notice, Error> {
        match tokio::time::timeout(PATIENCE, subscriber.next()).await {
            Ok(Some(Notice::Disconnected(ending) | Notice::Ended(ending))) => {
                Err(self.problem(format!("a stream ended: {ending}")))
            }
            Ok(Some(notice)) => Ok(notice),
            _ => Err(self.problem(format!("nothing came in {PATIENCE:?}"))),
        }
    }

    async fn published(
        &self,
        call: impl Future<Output = Result<(), tonic::Status>>,
    ) -> Result<(), Error> {
        match tokio::time::timeout(PATIENCE, call).await {
            Ok(answer) => answer.map_err(|status| {
                self.problem(format!("a publish fails with {}", describe(&status)))
            }),
            Err(_) => Err(self.problem("a publish gets no answer".into())),
        }
    }

    fn problem(&self, problem: String) -> Error {
        Error::Node { url: self.settings.url.clone(), problem }
    }
}

fn fresh_topics(count: usize) -> Vec<Topic> {
    let topic = |_| Topic::new([&[0], &fastrand::u128(..).to_be_bytes()[..]].concat());
    (0..count).map(topic).collect()
}

/// Distinct for each number, since a v3 node drops a repeat.
fn body(number: usize, bytes: usize) -> bytes::Bytes {
    // Real payloads are ciphertext, so a store must not gain by compressing these.
    let mut body = vec![0; bytes.max(8)];
    fastrand::fill(&mut body);
    body[..8].copy_from_slice(&(number as u64).to_be_bytes());
    body.into()
}
