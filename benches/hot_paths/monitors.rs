//! The monitors: on a trace, and with the runner and the reference on the built-in vectors.

use criterion::{BenchmarkId, Criterion, Throughput};
use lockstep_conformance::{Adapter, Status, Validator, Vectors};
use lockstep_reference::subscribe::{Binding, Frame};
use lockstep_reference::wire;

use crate::sizes;
use crate::subscribe::{adding, envelope, topic};

pub(crate) fn all(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("monitor");
    for envelopes in sizes([1_000, 100_000]) {
        let trace = trace(envelopes);
        group.throughput(Throughput::Elements(envelopes as u64));
        group.bench_function(BenchmarkId::new("trace", envelopes), |bencher| {
            let validate = || Validator::default().validate("trace".as_ref(), trace.as_bytes());
            bencher.iter(|| assert_eq!(validate().expect("it is a trace").status, Status::Passed));
        });
    }
    for model in ["intents", "seam", "connection", "callbacks"] {
        let vectors = Vectors::built_in().only(&format!("{model}-*")).expect("it has vectors");
        group.throughput(Throughput::Elements(vectors.iter().len() as u64));
        group.bench_function(BenchmarkId::new("vectors", model), |bencher| {
            let run = || lockstep_conformance::run(&vectors, &mut Adapter::reference(), |_| {});
            bencher.iter(|| assert_eq!(run().expect("the vectors run").counts.failed, 0));
        });
    }
}

/// One stream of 100 topics, with live frames of 10 small envelopes.
fn trace(envelopes: usize) -> String {
    let line = |direction, bytes| {
        format!(
            "{{\"stream\":1,\"direction\":\"{direction}\",\"hex\":\"{}\"}}\n",
            hex::encode(bytes)
        )
    };
    let live = |first| Frame::Envelopes {
        tag: 0,
        envelopes: (first..first + 10)
            .map(|n| envelope(topic(n % 100), n as u64 + 1, 64))
            .collect(),
    };
    let opening = [
        Frame::Started { keepalive: std::time::Duration::from_secs(30) },
        Frame::TopicsLive((0..100).map(topic).collect()),
        Frame::CatchupComplete(1),
    ];
    let frames = opening.into_iter().chain((0..envelopes).step_by(10).map(live));
    let frames =
        frames.map(|frame| line("node_to_client", wire::encode_frame(Binding::V3, &frame)));
    line("client_to_node", wire::encode_request(Binding::V3, &adding(1, 0..100)))
        + &frames.collect::<String>()
}
