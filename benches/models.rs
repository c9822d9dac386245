//! Unique states a second, for each model's first scenario.

use criterion::{Criterion, Throughput};
use lockstep_model::Query;

const STATES: usize = 20_000;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("models");
    group.sample_size(10);
    for model in lockstep_model::models() {
        let scenario = model.info().scenarios[0].name;
        let query = Query::new("reference").set("scenario", scenario).max_states(STATES);
        let search = || model.check(&query).expect("the query is valid").states;
        group.throughput(Throughput::Elements(search() as u64));
        group.bench_function(model.name(), |bencher| bencher.iter(search));
    }
    group.finish();
    criterion.final_summary();
}
