//! The MLS client's sync and Add, beside bare openmls on the same file with the same SQLite settings.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use lockstep_reference::mls::{Bare, Client, GroupId, Offline, Options, Outcome, Request};
use lockstep_reference::node::Node;
use lockstep_reference::wire::v3::mls_api_client::MlsApiClient;
use lockstep_reference::wire::v3::{self, group_message_input};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tonic::transport::Endpoint;

use crate::catch_up::start_node;
use crate::sizes;

const MESSAGES: usize = if cfg!(debug_assertions) { 10 } else { 10_000 };
const NEWCOMERS: usize = if cfg!(debug_assertions) { 2 } else { 100 };
const BODY: [u8; 100] = [b'a'; 100];

/// The client asks the node for so many envelopes at a time.
const PAGE: usize = 100;

pub(crate) fn all(criterion: &mut Criterion) {
    let runtime = Runtime::new().expect("a runtime starts");
    // A client must be opened inside a runtime.
    let _entered = runtime.enter();
    sync(criterion, &runtime);
    add(criterion);
    groups(criterion, &runtime);
}

/// The client reads from a node on loopback, and stores what it shows. openmls is handed the envelopes.
fn sync(criterion: &mut Criterion, runtime: &Runtime) {
    let mut group = criterion.benchmark_group("sync");
    group.throughput(Throughput::Elements(MESSAGES as u64));
    let backlog = LazyCell::new(|| runtime.block_on(Backlog::new(1, MESSAGES)));
    group.bench_function("lockstep", |bencher| backlog.time_syncs(bencher, runtime));
    for (name, batch) in [("openmls", 1), ("openmls in one transaction a page", PAGE)] {
        group.bench_function(name, |bencher| {
            let (id, envelopes) = &backlog.groups[0];
            let open = || backlog.copy(|path| Bare::of_client(path, *id).expect("it opens"));
            let decrypt = |(bare, _): &mut (Bare, TempDir)| {
                for envelopes in envelopes.chunks(batch) {
                    bare.decrypt(envelopes).expect("they decrypt");
                }
            };
            bencher.iter_batched_ref(open, decrypt, BatchSize::PerIteration);
        });
    }
}

/// Neither side has a network.
fn add(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("add");
    group.throughput(Throughput::Elements(NEWCOMERS as u64));
    let package = |_| Offline::new_key_package().expect("it is made");
    let packages = LazyCell::new(|| Vec::from_iter((0..NEWCOMERS).map(package)));
    group.bench_function("lockstep", |bencher| {
        let packages = &*packages;
        bencher.iter_batched_ref(
            || in_new_file(|path| Offline::open(path).expect("it opens")),
            |(ours, _)| ours.add(packages).expect("it is applied"),
            BatchSize::PerIteration,
        );
    });
    group.bench_function("openmls", |bencher| {
        let packages = &*packages;
        bencher.iter_batched_ref(
            || in_new_file(|path| Bare::open(path).expect("it opens")),
            |(bare, _)| bare.add(packages).expect("it is merged"),
            BatchSize::PerIteration,
        );
    });
}

/// A sync that finds one new message in each group.
fn groups(criterion: &mut Criterion, runtime: &Runtime) {
    let mut group = criterion.benchmark_group("groups");
    for count in sizes([10, 100, 1_000]) {
        let backlog = LazyCell::new(|| runtime.block_on(Backlog::new(count, 1)));
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::from_parameter(count), |bencher| {
            backlog.time_syncs(bencher, runtime);
        });
    }
}

/// A reader's file, and a node with messages that it has not read.
struct Backlog {
    _node: Node,
    endpoint: Endpoint,
    reader: PathBuf,
    groups: Vec<(GroupId, Vec<Vec<u8>>)>,
    _directory: TempDir,
}

impl Backlog {
    async fn new(groups: usize, messages_each: usize) -> Self {
        let (node, endpoint, _) = start_node(None).await;
        let directory = tempfile::tempdir().expect("there is a temporary directory");
        let sender = directory.path().join("sender");
        let reader = directory.path().join("reader");
        let ids = share_groups(open(&endpoint, &sender), open(&endpoint, &reader), groups).await;

        let mut api = MlsApiClient::new(endpoint.connect_lazy());
        let mut bare = Bare::of_client(&sender, ids[0]).expect("it opens");
        let mut groups = Vec::new();
        for id in ids {
            bare = bare.in_group(id).expect("it loads");
            let envelopes = bare.encrypt(&BODY, messages_each).expect("they encrypt");
            for page in envelopes.chunks(PAGE) {
                let messages = page.iter().map(|data| input(data)).collect();
                let request = v3::SendGroupMessagesRequest { messages };
                api.send_group_messages(request).await.expect("they are stored");
            }
            groups.push((id, envelopes));
        }
        Self { _node: node, endpoint, reader, groups, _directory: directory }
    }

    /// Opens a copy of the reader's file.
    fn copy<T>(&self, open: impl FnOnce(&Path) -> T) -> (T, TempDir) {
        in_new_file(|path| {
            std::fs::copy(&self.reader, path).expect("it is copied");
            open(path)
        })
    }

    fn time_syncs(&self, bencher: &mut criterion::Bencher, runtime: &Runtime) {
        let (last, envelopes) = &self.groups[self.groups.len() - 1];
        let sync = |(client, _): &mut (Client, TempDir)| {
            runtime.block_on(client.sync()).expect("it syncs");
            let shown = client.group(*last).and_then(|group| group.messages());
            assert_eq!(shown.expect("it reads").len(), envelopes.len());
        };
        let open = || self.copy(|path| open(&self.endpoint, path));
        bencher.iter_batched_ref(open, sync, BatchSize::PerIteration);
    }
}

/// Both clients are closed when it returns.
async fn share_groups(creator: Client, newcomer: Client, count: usize) -> Vec<GroupId> {
    newcomer.register().await.expect("it registers");
    let mut ids = Vec::new();
    for _ in 0..count {
        let group = creator.create_group().expect("it is created");
        let added = group.run(Request::Add(vec![newcomer.inbox()])).await;
        assert_eq!(added.expect("it is queued"), Outcome::Applied);
        ids.push(group.id());
    }
    newcomer.sync().await.expect("it joins");
    ids
}

fn open(node: &Endpoint, path: &Path) -> Client {
    let mut options = Options::default();
    options.database = Some(path.into());
    Client::open(node.clone(), options).expect("it opens")
}

/// The directory must outlive what is opened in it.
fn in_new_file<T>(open: impl FnOnce(&Path) -> T) -> (T, TempDir) {
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    (open(&directory.path().join("member")), directory)
}

fn input(envelope: &[u8]) -> v3::GroupMessageInput {
    let v1 = group_message_input::V1 { data: envelope.to_vec().into(), ..Default::default() };
    v3::GroupMessageInput { version: Some(group_message_input::Version::V1(v1)) }
}
