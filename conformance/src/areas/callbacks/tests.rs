//! The reference reporter on random schedules far past the model's bounds.

use quickcheck::{Arbitrary, Gen, QuickCheck};

use super::format::{Fault, Step};
use super::*;

const GROUPS: [&str; 3] = ["one", "two", "three"];

impl Arbitrary for Step {
    /// Few values, so that the field often returns to an earlier one.
    fn arbitrary(g: &mut Gen) -> Self {
        use Fault::*;
        let value = g.choose(&[None, Some(""), Some("a"), Some("b")]).unwrap().map(String::from);
        let fault =
            g.choose(&[ReadBefore, ReadAfter, OtherMalformed, Rollback, AfterCommit]).copied();
        let roll = u32::arbitrary(g) % 19;
        let group = g.choose(&GROUPS).unwrap().to_string();
        match roll {
            1..=6 => Self::Message { value, fault: None, group },
            7 => Self::Message { value, fault, group },
            8..=10 => Self::End { group },
            11 => Self::ReturnLate { group },
            12 | 13 => Self::Wait { ms: 6_000, group },
            14 => Self::Crash { group },
            _ => Self::Return { group },
        }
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
