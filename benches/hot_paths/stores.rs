//! A whole wave's scan. PostgreSQL is included if LOCKSTEP_TEST_POSTGRES names a throwaway database.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use lockstep_reference::node::store::{self, Draft, Store};
use lockstep_reference::subscribe::{
    Add, Binding, Config, Cursor, Input, Mutate, Output, Request, Session,
};

use crate::sizes;
use crate::subscribe::topic;

pub(crate) fn all(criterion: &mut Criterion) {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime starts");
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    let file = directory.path().join("node.db").display().to_string();
    let postgres = std::env::var("LOCKSTEP_TEST_POSTGRES").ok();

    let mut group = criterion.benchmark_group("scan");
    for (name, location) in [("sqlite", Some(file)), ("postgres", postgres)] {
        let Some(location) = location else { continue };
        let store =
            LazyCell::new(|| runtime.block_on(store::open(Some(&location))).expect("it opens").0);
        let shapes = |rows| [("20 topics", rows, 20), ("10 rows a topic", rows, rows / 10)];
        for (shape, rows, topics) in sizes([1_000, 10_000, 100_000]).flat_map(shapes) {
            // Fresh topics, after whatever the store holds already.
            let first = fastrand::usize(..usize::MAX / 2);
            let start = LazyCell::new(|| runtime.block_on(fill(&**store, first, topics, rows)));
            group.throughput(Throughput::Elements(rows as u64));
            group.bench_function(BenchmarkId::new(format!("{name}, {shape}"), rows), |bencher| {
                let start = LazyCell::force(&start);
                let add = |number| Add { topic: topic(number), cursor: start.clone() };
                let adds: Vec<_> = (first..first + topics).map(add).collect();
                bencher.iter(|| {
                    assert_eq!(runtime.block_on(replay(&**store, Binding::V3, adds.clone())), rows)
                });
            });
        }
    }
}

/// Deals envelopes of 1 KiB to the topics in turn, and returns the cursor before the first.
async fn fill(store: &dyn Store, first: usize, topics: usize, rows: usize) -> Cursor {
    let start = store.ceiling(Binding::V3).await.expect("it reads");
    for batch in (0..rows).step_by(1_000) {
        let draft = |n| Draft {
            topic: topic(first + n % topics),
            digest: None,
            seal: Box::new(|_| vec![7; 1024].into()),
        };
        let drafts = (batch..batch + 1_000).map(draft).collect();
        store.append(Binding::V3, 0, drafts).await.expect("it appends");
    }
    start
}

/// Answers a session's reads for one wave, and returns how many rows they gave.
pub(crate) async fn replay(store: &dyn Store, binding: Binding, adds: Vec<Add>) -> usize {
    let (mut session, _) = Session::open(Config::new(binding), Duration::ZERO);
    let mut input =
        Input::Request(Request::Mutate(Mutate { adds, mutate_id: 1, ..Mutate::default() }));
    let mut count = 0;
    loop {
        input = match session.step(Duration::ZERO, input).pop() {
            Some(Output::ReadCeiling(read)) => {
                Input::Ceiling { read, ceiling: store.ceiling(binding).await.expect("it reads") }
            }
            Some(Output::Scan { read, scan }) => {
                let (rows, more) = store.scan(binding, &scan).await.expect("it reads");
                count += rows.len();
                Input::Page { read, rows, more }
            }
            _ => return count,
        };
    }
}
