//! A whole replay, from the store alone and over gRPC on loopback, beside a binary COPY of the same rows.
//! PostgreSQL is included if LOCKSTEP_TEST_POSTGRES names a throwaway server.

use std::cell::LazyCell;
use std::pin::pin;
use std::sync::Arc;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, Throughput};
use futures_util::{StreamExt, stream};
use lockstep_reference::backend::{Kind, Mark, Range, Request, Update};
use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;
use lockstep_reference::node::store::{self, Store};
use lockstep_reference::node::{Config, Node};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Position, Topic};
use lockstep_reference::wire::backend::publish_service_client::PublishServiceClient;
use lockstep_reference::wire::backend::subscribe_response::Response;
use lockstep_reference::wire::backend::subscription_service_client::SubscriptionServiceClient;
use lockstep_reference::wire::backend::{GroupKey, PublishRequest, SubscribeRequest};
use lockstep_reference::wire::{ContentType, MAX_MESSAGE_BYTES, Publisher, private_message};
use tokio::runtime::Runtime;
use tokio_postgres::NoTls;
use tonic::transport::Endpoint;

use crate::stores::replay;

const ENVELOPES: usize = if cfg!(debug_assertions) { BATCH } else { 100_000 };
const BATCH: usize = 500;
const TOPICS: usize = 100;
const BODY_BYTES: usize = 1024;
/// As in a node that has memory to spare.
const PAGE_BYTES: usize = 4 << 20;

/// The binding `backend` is none of `Binding`'s.
const APIS: [(&str, Option<Binding>); 3] =
    [("v3", Some(Binding::V3)), ("d14n", Some(Binding::D14n)), ("backend", None)];

pub(crate) fn all(criterion: &mut Criterion) {
    let runtime = Runtime::new().expect("a runtime starts");
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    let server = std::env::var("LOCKSTEP_TEST_POSTGRES").ok();

    let mut group = criterion.benchmark_group("catch-up");
    group.throughput(Throughput::Elements(ENVELOPES as u64));
    for (api, binding) in APIS {
        let file = directory.path().join(api).display().to_string();
        let in_sqlite = LazyCell::new(|| runtime.block_on(History::new(&file, binding)));
        add_replays(&mut group, &runtime, ["sqlite", api], || &in_sqlite);

        let Some(server) = &server else { continue };
        let url = LazyCell::new(|| runtime.block_on(create_database(server)));
        let in_postgres = LazyCell::new(|| {
            let url = LazyCell::force(&url);
            runtime.block_on(History::new(url, binding))
        });
        add_replays(&mut group, &runtime, ["postgres", api], || &in_postgres);
        group.bench_function(BenchmarkId::new("postgres, copy", api), |bencher| {
            LazyCell::force(&in_postgres);
            let client = runtime.block_on(connect(&url));
            bencher.iter(|| runtime.block_on(copy(&client)));
        });
    }
}

fn add_replays<'a>(
    group: &mut BenchmarkGroup<WallTime>,
    runtime: &Runtime,
    [database, api]: [&str; 2],
    history: impl Fn() -> &'a History,
) {
    group.bench_function(BenchmarkId::new(format!("{database}, store"), api), |bencher| {
        let history = history();
        bencher.iter(|| assert_eq!(runtime.block_on(history.scan()), ENVELOPES));
    });
    group.bench_function(BenchmarkId::new(format!("{database}, grpc"), api), |bencher| {
        let history = history();
        bencher.iter(|| runtime.block_on(history.replay()));
    });
}

/// Without a database, its store is in memory.
pub(crate) async fn start_node(db: Option<&str>) -> (Node, Endpoint, Arc<dyn Store>) {
    let mut config = Config::default();
    config.listen = ([127, 0, 0, 1], 0).into();
    let (store, feed) = store::open(db).await.expect("the store opens");
    let node = Node::with_store(config, Arc::clone(&store), feed).await.expect("the node starts");
    let url = format!("http://{}", node.address());
    (node, Endpoint::from_shared(url).expect("it is a URL"), store)
}

/// A node with nothing but envelopes that were dealt to the groups in turn.
struct History {
    _node: Node,
    endpoint: Endpoint,
    store: Arc<dyn Store>,
    binding: Option<Binding>,
    groups: Vec<GroupKey>,
}

impl History {
    async fn new(db: &str, binding: Option<Binding>) -> Self {
        let (node, endpoint, store) = start_node(Some(db)).await;
        let group = |_| GroupKey::from_seed(std::array::from_fn(|_| fastrand::u8(..)));
        let groups = (0..TOPICS).map(group).collect();
        let history = Self { _node: node, endpoint, store, binding, groups };
        for first in (0..ENVELOPES).step_by(BATCH) {
            history.publish((first..first + BATCH).map(|n| &history.groups[n % TOPICS])).await;
        }
        history
    }

    async fn publish(&self, groups: impl Iterator<Item = &GroupKey>) {
        let channel = self.endpoint.connect_lazy();
        let Some(binding) = self.binding else {
            let envelopes = groups.map(|key| {
                let data = private_message(&key.id(), 0, ContentType::Application, &body());
                key.message(data).into_envelope()
            });
            let request = PublishRequest { envelopes: envelopes.collect() };
            PublishServiceClient::new(channel).publish(request).await.expect("it is stored");
            return;
        };
        let messages: Vec<_> = groups.map(|key| (topic(key), body().into())).collect();
        let publisher = Publisher::new(channel, binding, Config::default().node_id);
        publisher.publish_all(&messages).await.expect("it is stored");
    }

    fn adds(&self) -> Vec<Add> {
        let start = Cursor::from_iter([Position { sequence: Config::default().node_id, id: 0 }]);
        self.groups.iter().map(|key| Add { topic: topic(key), cursor: start.clone() }).collect()
    }

    /// The reads of a replay, as a session asks for them. It returns how many envelopes they gave.
    async fn scan(&self) -> usize {
        let Some(binding) = self.binding else { return self.scan_backend().await };
        replay(&*self.store, binding, self.adds()).await
    }

    async fn scan_backend(&self) -> usize {
        let log = self.store.backend().expect("the store has that binding");
        let topics: Vec<_> = self.groups.iter().map(|key| Kind::Group.topic(&key.id())).collect();
        let heads = log.heads(&topics).await.expect("it reads");
        let whole = |(topic, through)| Range { topic, after: 0, through };
        let mut ranges: Vec<_> = topics.into_iter().zip(heads).map(whole).collect();
        let mut count = 0;
        while !ranges.is_empty() {
            let runs = log.page(&ranges, PAGE_BYTES).await.expect("it reads");
            for (range, run) in ranges.iter_mut().zip(runs) {
                range.after = run.last().map_or(range.after, |last| last.position.id);
                count += run.len();
            }
            ranges.retain(|range| range.after < range.through);
        }
        count
    }

    /// From opening a stream to its last envelope.
    async fn replay(&self) {
        let Some(binding) = self.binding else { return self.replay_backend().await };
        let mut subscriber = Subscriber::start(self.endpoint.clone(), binding, self.adds());
        let mut count = 0;
        loop {
            match subscriber.next().await.expect("the stream lasts") {
                Notice::Envelope(_) => count += 1,
                Notice::CaughtUp => return assert_eq!(count, ENVELOPES),
                _ => {}
            }
        }
    }

    async fn replay_backend(&self) {
        let adds =
            self.groups.iter().map(|key| Mark { topic: Kind::Group.topic(&key.id()), id: 0 });
        let update = Request::Update(Update { id: 1, adds: adds.collect(), removes: Vec::new() });
        let requests = stream::iter([SubscribeRequest::from(&update)]).chain(stream::pending());
        let mut client = SubscriptionServiceClient::new(self.endpoint.connect_lazy())
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        let mut frames = client.subscribe(requests).await.expect("it opens").into_inner();
        let mut count = 0;
        while count < ENVELOPES {
            let frame = frames.message().await.expect("it reads").expect("the stream lasts");
            if let Some(Response::Messages(messages)) = frame.response {
                count += messages.envelopes.len();
            }
        }
    }
}

/// A group's topic on v3 and d14n, whose ids have 16 bytes.
fn topic(key: &GroupKey) -> Topic {
    Topic::new([&[0], &key.id()[..16]].concat())
}

/// Real payloads are ciphertext, so a store must not gain by compressing these.
fn body() -> Vec<u8> {
    let mut body = vec![0; BODY_BYTES];
    fastrand::fill(&mut body);
    body
}

async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.expect("it connects");
    tokio::spawn(connection);
    client
}

/// The URL of a new database on the server, so that a COPY of its whole table has the same rows.
async fn create_database(server: &str) -> String {
    let name = format!("bench_{}", fastrand::u64(..));
    let create = format!("CREATE DATABASE {name}");
    connect(server).await.batch_execute(&create).await.expect("it is created");
    let (address, _) = server.rsplit_once('/').expect("the URL names a database");
    format!("{address}/{name}")
}

/// It reads the bytes, and parses nothing.
async fn copy(client: &tokio_postgres::Client) {
    let statement = "COPY lockstep.envelopes (id, topic, payload) TO STDOUT (FORMAT binary)";
    let mut chunks = pin!(client.copy_out(statement).await.expect("it starts"));
    let mut bytes = 0;
    while let Some(chunk) = chunks.next().await {
        bytes += chunk.expect("it reads").len();
    }
    assert!(bytes > ENVELOPES * BODY_BYTES);
}
