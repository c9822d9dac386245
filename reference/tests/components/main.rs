//! What vectors cannot show about the components core. Seeds are fixed.

mod decoders;
mod deltas;
mod generators;
mod groups;
mod oracle;

use quickcheck::{Gen, QuickCheck, Testable};

fn check(runs: u64, property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(40, 81)).tests(runs).quickcheck(property);
}
