//! Benchmarks of the hot paths. Where a path has a baseline, the two share a group, so that one run
//! gives their ratio. docs/performance.md holds the figures.

mod answers;
mod catch_up;
mod client;
mod components;
mod intents;
mod models;
mod monitors;
mod stores;
mod subscribe;
mod write;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for add in [
        subscribe::all,
        stores::all,
        catch_up::all,
        intents::all,
        components::all,
        write::all,
        client::all,
        monitors::all,
        models::all,
        answers::all,
    ] {
        add(&mut criterion);
    }
    criterion.final_summary();
}

/// The sizes to try. `cargo test` runs each benchmark once, unoptimised, and takes only the first.
fn sizes<const N: usize>(sizes: [usize; N]) -> impl Iterator<Item = usize> + Clone {
    sizes.into_iter().take(if cfg!(debug_assertions) { 1 } else { N })
}
