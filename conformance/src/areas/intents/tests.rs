//! The reference queue on random schedules far past the model's bounds, with the monitor as judge.

use quickcheck::{Arbitrary, Gen, QuickCheck};

use super::format::{Change, Fault, Guard, Kind, Outcome, Setup, Step};
use super::*;

#[derive(Clone, Debug)]
struct Schedule(Input);

fn pick<T: Clone>(g: &mut Gen, choices: &[T]) -> T {
    g.choose(choices).unwrap().clone()
}

impl Arbitrary for Schedule {
    fn arbitrary(g: &mut Gen) -> Self {
        let setup = Setup {
            members: (0..pick(g, &[2, 4, 7])).map(|number| format!("m{number}")).collect(),
            attempts: pick(g, &[1, 3]),
            window: pick(g, &[0, 1, 3]),
            migrated: bool::arbitrary(g),
            value: pick(g, &[None, Some("a".into())]),
        };
        let steps = (0..g.size()).map(|number| step(g, &setup, format!("i{number}"))).collect();
        Self(Input { setup, steps })
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let input = self.0.clone();
        Box::new((0..input.steps.len()).map(move |index| {
            let mut shorter = input.clone();
            shorter.steps.remove(index);
            Self(shorter)
        }))
    }
}

/// Few values, so that guards often pass and ABA often happens.
fn step(g: &mut Gen, setup: &Setup, intent: String) -> Step {
    let member = pick(g, &setup.members);
    let value = |g: &mut Gen| pick(g, &["a", "b"]).to_owned();
    let now_and_then = |g: &mut Gen, fault| (u8::arbitrary(g) % 8 == 1).then_some(fault);
    match u32::arbitrary(g) % 23 {
        1 | 2 => {
            let guards = [None, Some(Guard::Absent), Some(Guard::Equals(value(g)))];
            let change = Change::Write(value(g));
            let guard = pick(g, &guards);
            Step::Call { member, intent, change, guard, fault: now_and_then(g, Fault::Unreadable) }
        }
        3 => {
            let changes = [Change::Message, Change::Rotate, Change::Nothing, Change::Forbidden];
            Step::Call { member, intent, change: pick(g, &changes), guard: None, fault: None }
        }
        4..=7 => {
            let fault = pick(g, &[Fault::Build, Fault::Unreadable]);
            Step::Publish { member, fault: now_and_then(g, fault) }
        }
        8..=10 => Step::Store { member },
        11..=13 => Step::Reply {
            member,
            outcome: pick(g, &[Outcome::Ok, Outcome::Refused, Outcome::Unknown]),
        },
        14..=17 => Step::Receive { member, again: None, fault: now_and_then(g, Fault::Busy) },
        18 => Step::Crash { member },
        19 => Step::Stream { member },
        20 => {
            let write = Change::Write(value(g));
            let moves = [
                (Kind::Commit, Change::Rotate),
                (Kind::Proposal, write),
                (Kind::Garbage, Change::Nothing),
            ];
            let (kind, change) = pick(g, &moves);
            Step::Peer { intent, kind, change, epoch: None, references: None }
        }
        _ => Step::Sync { member },
    }
}

#[test]
fn every_guarantee_holds_on_long_random_schedules() {
    fn conforms(Schedule(input): Schedule) -> Judged {
        Intents::play(&input, &Expect::default(), Level::Hardened, Reference::default())
    }
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(400, 81))
        .tests(150)
        .quickcheck(conforms as fn(_) -> _);
}
