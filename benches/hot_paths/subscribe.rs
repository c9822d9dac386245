//! Routing, the session core, and frames.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use futures_util::FutureExt;
use lockstep_reference::node::live::{Router, Watcher};
use lockstep_reference::subscribe::*;
use lockstep_reference::wire::{self, v3};
use prost::Message;

use crate::sizes;

const NOW: Duration = Duration::ZERO;

pub(crate) fn all(criterion: &mut Criterion) {
    routing(criterion);
    mutate(criterion);
    fold(criterion);
    frames(criterion);
}

pub(crate) fn topic(number: usize) -> Topic {
    Topic::new([&[0], &(number as u128).to_be_bytes()[..]].concat())
}

/// A v3 group message with `size` bytes of data.
pub(crate) fn envelope(topic: Topic, id: u64, size: usize) -> Envelope {
    let group_id = Bytes::copy_from_slice(&topic.as_bytes()[1..]);
    let message =
        v3::group_message::V1 { id, group_id, data: vec![7; size].into(), ..Default::default() };
    let message = v3::GroupMessage { version: Some(v3::group_message::Version::V1(message)) };
    Envelope {
        topic,
        position: Position { sequence: 0, id },
        payload: message.encode_to_vec().into(),
    }
}

/// Adds these topics from their start, as one wave.
pub(crate) fn adding(mutate_id: u64, topics: impl Iterator<Item = usize>) -> Request {
    let adds =
        topics.map(|number| Add { topic: topic(number), cursor: Cursor::default() }).collect();
    Request::Mutate(Mutate { adds, mutate_id, ..Mutate::default() })
}

/// Handles a Mutate and the answer to its ceiling, and returns the wave's first scan.
fn begin_wave(session: &mut Session, mutate: Request, newest: u64) -> (ReadId, Scan) {
    let Some(Output::ReadCeiling(read)) = session.step(NOW, Input::Request(mutate)).pop() else {
        panic!("no wave")
    };
    let ceiling = Cursor::from_iter([Position { sequence: 0, id: newest }]);
    match session.step(NOW, Input::Ceiling { read, ceiling }).pop() {
        Some(Output::Scan { read, scan }) => (read, scan),
        other => panic!("no scan: {other:?}"),
    }
}

fn session() -> Session {
    Session::open(Config::new(Binding::V3), NOW).0
}

/// A session on which the first `topics` topics are live.
fn following(topics: usize) -> Session {
    let mut session = session();
    for first in (0..topics).step_by(100_000) {
        let (read, _) = begin_wave(&mut session, adding(1, first..topics.min(first + 100_000)), 1);
        session.step(NOW, Input::Page { read, rows: Vec::new(), more: false });
    }
    session
}

/// One envelope from the feed to a frame of the one stream that wants it.
fn routing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("route");
    group.throughput(Throughput::Elements(1));
    let by_topics = sizes([100, 10_000, 1_000_000]).map(|n| ("topics", n, [n, 0, 1024]));
    let by_streams = sizes([100, 10_000]).map(|n| ("other streams", n, [100, n, 1024]));
    let by_bytes = sizes([64, 1 << 20]).map(|n| ("bytes", n, [100, 0, n]));
    for (name, parameter, [topics, others, bytes]) in by_topics.chain(by_streams).chain(by_bytes) {
        let mut scene = LazyCell::new(|| {
            let router = Arc::new(Router::default());
            let watcher = |watched: Vec<_>| {
                let mut watcher = Watcher::new(Arc::clone(&router));
                watcher.watch(watched);
                watcher
            };
            let others: Vec<_> = (0..others).map(|n| watcher(vec![topic(topics + n)])).collect();
            (watcher((0..topics).map(topic).collect()), following(topics), others, router)
        });
        let mut live = [envelope(topic(7), 1, bytes)];
        group.bench_function(BenchmarkId::new(name, parameter), |bencher| {
            let (watcher, session, _, router) = &mut *scene;
            bencher.iter(|| {
                live[0].position.id += 1;
                router.route(&live);
                let outputs =
                    session.step(NOW, watcher.next(true).now_or_never().expect("it is queued"));
                let [Output::Send(Frame::Envelopes { envelopes, .. })] = &outputs[..] else {
                    panic!("no frame")
                };
                assert_eq!(envelopes[0].payload.as_ptr(), live[0].payload.as_ptr(), "a copy");
            });
        });
    }
}

/// From Mutates of new topics, with no history, to their CatchupCompletes.
fn mutate(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("mutate");
    for topics in sizes([100, 10_000, 100_000, 1_000_000]) {
        group.throughput(Throughput::Elements(topics as u64));
        group.bench_function(BenchmarkId::from_parameter(topics), |bencher| {
            bencher.iter_batched(|| (), |()| following(topics), BatchSize::PerIteration);
        });
    }
}

/// The last step of a wave of 100 topics that holds these many envelopes.
fn fold(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fold");
    for held in sizes([100, 1_000, 10_000]) {
        let live: Vec<_> =
            (0..held).map(|n| envelope(topic(n % 100), n as u64 + 2, 1024)).collect();
        let gated = || {
            let mut session = session();
            let (read, _) = begin_wave(&mut session, adding(1, 0..100), 1);
            session.step(NOW, Input::Live(live.clone()));
            (session, read)
        };
        let last_page = |(session, read): &mut (Session, ReadId)| {
            session.step(NOW, Input::Page { read: *read, rows: Vec::new(), more: false })
        };
        group.throughput(Throughput::Elements(held as u64));
        group.bench_function(BenchmarkId::from_parameter(held), |bencher| {
            bencher.iter_batched_ref(gated, last_page, BatchSize::LargeInput);
        });
    }
}

/// Frames of these many envelopes of 1 KiB.
fn frames(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("frame");
    for count in sizes([1, 100, 1_000]) {
        let envelopes = (0..count).map(|n| envelope(topic(n), n as u64 + 1, 1024)).collect();
        let frame = Frame::Envelopes { tag: 1, envelopes };
        let bytes = wire::encode_frame(Binding::V3, &frame);
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        group.bench_function(BenchmarkId::new("encode", count), |bencher| {
            bencher.iter(|| wire::encode_frame(Binding::V3, &frame));
        });
        group.bench_function(BenchmarkId::new("decode", count), |bencher| {
            bencher.iter(|| wire::decode_frame(Binding::V3, bytes.clone()).expect("it is a frame"));
        });
    }
}
