//! A whole wave's scan. PostgreSQL is included if LOCKSTEP_TEST_POSTGRES names a throwaway database.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use lockstep_reference::node::store::{self, Draft, Store};
use lockstep_reference::subscribe::{Binding, Input, Output};

use crate::sizes;
use crate::subscribe::{adding, begin_wave, session, topic};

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
            let newest = LazyCell::new(|| runtime.block_on(fill(&**store, first, topics, rows)));
            group.throughput(Throughput::Elements(rows as u64));
            group.bench_function(BenchmarkId::new(format!("{name}, {shape}"), rows), |bencher| {
                let newest = *newest;
                bencher.iter(|| {
                    assert_eq!(runtime.block_on(replay(&**store, first, topics, newest)), rows)
                });
            });
        }
    }
}

/// Deals envelopes of 1 KiB to the topics in turn, and returns the last id.
async fn fill(store: &dyn Store, first: usize, topics: usize, rows: usize) -> u64 {
    let mut newest = 0;
    for batch in (0..rows).step_by(1_000) {
        let draft = |n| Draft {
            topic: topic(first + n % topics),
            digest: None,
            seal: Box::new(|_| vec![7; 1024].into()),
        };
        let stored =
            store.append(Binding::V3, 0, (batch..batch + 1_000).map(draft).collect()).await;
        newest = stored.expect("it appends").pop().flatten().expect("it is stored").position.id;
    }
    newest
}

async fn replay(store: &dyn Store, first: usize, topics: usize, newest: u64) -> usize {
    let (mut session, mut count) = (session(), 0);
    let (read, mut scan) = begin_wave(&mut session, adding(1, first..first + topics), newest);
    loop {
        let (rows, more) = store.scan(Binding::V3, &scan).await.expect("it reads");
        count += rows.len();
        match session.step(Duration::ZERO, Input::Page { read, rows, more }).pop() {
            Some(Output::Scan { scan: next, .. }) => scan = next,
            _ => return count,
        }
    }
}
