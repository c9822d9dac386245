//! A guarded write, from the call to its outcome, beside bare openmls. Both keep a group of one in a
//! file with the client's SQLite settings, and neither has a network.

use std::cell::LazyCell;

use criterion::{BenchmarkId, Criterion, Throughput};
use lockstep_reference::mls::{Bare, Offline};

use crate::sizes;

pub(crate) fn all(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("write");
    group.throughput(Throughput::Elements(1));
    for bytes in sizes([16, 8_192]) {
        let directory = tempfile::tempdir().expect("there is a temporary directory");
        let path = |name| directory.path().join(name);
        let mut values = ["a", "b"].map(|letter| letter.repeat(bytes)).into_iter().cycle();
        let mut next = || values.next().unwrap_or_default();

        let mut ours = LazyCell::new(|| Offline::open(&path("ours")).expect("it opens"));
        group.bench_function(BenchmarkId::new("lockstep", bytes), |bencher| {
            let ours = &mut *ours;
            bencher.iter(|| ours.guarded_write(&next()).expect("it is applied"));
        });
        for (name, transactions) in [("openmls", false), ("openmls in two transactions", true)] {
            let mut bare = LazyCell::new(|| Bare::open(&path(name)).expect("it opens"));
            group.bench_function(BenchmarkId::new(name, bytes), |bencher| {
                let bare = &mut *bare;
                bencher.iter(|| bare.write(&next(), transactions).expect("it is merged"));
            });
        }
    }
}
