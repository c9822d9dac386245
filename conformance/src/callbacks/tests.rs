//! The reference reporter on random schedules far past the model's bounds.

use quickcheck::{Arbitrary, Gen, QuickCheck};

use super::format::{Fault, Move, Step};
use super::*;

const GROUPS: [&str; 3] = ["one", "two", "three"];

impl Arbitrary for Step {
    /// Few values, so that the field often returns to an earlier one.
    fn arbitrary(g: &mut Gen) -> Self {
        use Fault::*;
        let value = g.choose(&[None, Some(""), Some("a"), Some("b")]).unwrap().map(String::from);
        let fault =
            g.choose(&[ReadBefore, ReadAfter, OtherMalformed, Rollback, AfterCommit]).copied();
        let what = match u32::arbitrary(g) % 19 {
            1..=6 => Move::Message { value, fault: None },
            7 => Move::Message { value, fault },
            8..=10 => Move::End,
            11 => Move::ReturnLate,
            12 | 13 => Move::Wait { ms: 6_000 },
            14 => Move::Crash,
            _ => Move::Return,
        };
        Self { what, group: g.choose(&GROUPS).unwrap().to_string() }
    }
}

#[test]
fn the_contract_holds_on_long_random_schedules() {
    fn conforms(steps: Vec<Step>) -> Judged {
        let setup =
            Setup { groups: GROUPS.map(String::from).into(), registered: true, timeout_ms: None };
        Callbacks::play(
            &Input { setup, steps },
            &Expect::default(),
            Level::Hardened,
            Reference::default(),
        )
    }
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(1_000, 4011))
        .tests(300)
        .quickcheck(conforms as fn(_) -> _);
}
