//! What vectors cannot show about the components core. Seeds are fixed.

mod decoders;
mod deltas;
mod generators;
mod groups;
mod oracle;
mod plain;

use quickcheck::{Gen, QuickCheck, Testable};

fn check(runs: u64, property: impl Testable) {
    let runs = runs * std::env::var("LOCKSTEP_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    QuickCheck::new()
        .max_tests(runs)
        .rng(Gen::from_size_and_seed(40, 81))
        .tests(runs)
        .quickcheck(property);
}
