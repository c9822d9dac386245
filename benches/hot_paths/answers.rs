//! How long a designer waits, on every core.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use lockstep_model::{Model, Progress, Query};

pub(crate) fn all(criterion: &mut Criterion) {
    let intents = Model::named("intents").expect("it is built in");
    let mut group = criterion.benchmark_group("answers");
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("check", |bencher| {
        bencher.iter(|| intents.check(&query("reference")).expect("it is valid"));
    });
    group.bench_function("first counterexample", |bencher| {
        bencher.iter_custom(|rounds| (0..rounds).map(|_| time_to_first(&intents)).sum());
    });
    group.bench_function("compare", |bencher| {
        bencher
            .iter(|| intents.compare(&query("shipped"), &query("reference")).expect("it is valid"));
    });
}

/// `cargo test` runs each benchmark once, and must not wait for it.
fn query(design: &str) -> Query {
    let query = Query::new(design);
    if cfg!(debug_assertions) { query.set("scenario", "race").max_states(1_000) } else { query }
}

fn time_to_first(model: &Model) -> Duration {
    let progress = Arc::new(Progress::default());
    let query = query("forget-on-send-error").progress(Arc::clone(&progress));
    let started = Instant::now();
    let waited = OnceLock::new();
    let on_first = |_| {
        waited.get_or_init(|| started.elapsed());
        progress.stop("the rest is not timed");
    };
    model.check_with_first(&query, on_first).expect("it is valid");
    *waited.get().expect("the design has a counterexample")
}
