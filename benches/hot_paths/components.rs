//! Map deltas beside the plain way of applying them, and commit validation.

#[path = "../../reference/tests/components/plain.rs"]
mod plain;

use criterion::{BenchmarkId, Criterion, Throughput};
use lockstep_reference::components::*;

use crate::sizes;

pub(crate) fn all(criterion: &mut Criterion) {
    deltas(criterion);
    commits(criterion);
}

fn inboxes(rng: &mut fastrand::Rng, count: usize) -> Vec<InboxId> {
    (0..count).map(|_| InboxId(std::array::from_fn(|_| rng.u8(..)))).collect()
}

/// The membership map's shape: keys and values of 32 bytes.
fn deltas(criterion: &mut Criterion) {
    let (shape, mut rng) = (Shape::InboxMap, fastrand::Rng::with_seed(1));
    let mut inserts = |count| {
        let insert = |inbox| Mutation::Insert(Key::Inbox(inbox), &[7; 32]);
        let mutations: Vec<_> = inboxes(&mut rng, count).into_iter().map(insert).collect();
        shape.encode_delta(&mutations).expect("they fit the shape")
    };
    let mut group = criterion.benchmark_group("delta");
    for entries in sizes([100, 1_000, 10_000]) {
        let prior = shape.apply(None, &inserts(entries)).expect("the keys are distinct");
        group.throughput(Throughput::Bytes(prior.len() as u64));
        for count in [1, 1_000] {
            let delta = inserts(count);
            let ours = || shape.apply(Some(&prior), &delta);
            let baseline = || plain::apply(shape, &prior, &shape.decode_delta(&delta)?);
            assert_eq!(ours(), baseline());
            let id = |name| BenchmarkId::new(format!("{count} inserts, {name}"), entries);
            group.bench_function(id("lockstep"), |bencher| bencher.iter(ours));
            group.bench_function(id("tls_codec"), |bencher| bencher.iter(baseline));
        }
    }
}

/// A commit that writes the app data, in a group of these many members.
fn commits(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("commit");
    group.throughput(Throughput::Elements(1));
    for size in sizes([10, 250, 10_000]) {
        let members = inboxes(&mut fastrand::Rng::with_seed(2), size);
        let dictionary =
            Dictionary::default_preset(members[0], members.iter().map(|&inbox| (inbox, 1)));
        let (dictionary, client) =
            (dictionary.expect("they are distinct"), Client::new(Version::new(2, 0, 0)));
        let write = Proposal::update(ComponentId::APP_DATA, b"value");
        let judge = || {
            let group = Group::open(&dictionary, &client)?;
            group.validate(&[write.by(members[1])], &[], &group.apply([write])?)
        };
        group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
            bencher.iter(|| judge().expect("it is valid"));
        });
    }
}
