//! The reference subscription on random schedules far past the model's bounds.

use quickcheck::{Arbitrary, Gen, QuickCheck};

use super::format::{Command, Condition};
use super::*;
use crate::areas::subscribe::format::{Add, Binding, Ending, Envelope, Sequence};
use crate::harness::json::{Hex, Id};

#[derive(Clone, Debug)]
struct Schedule(Input);

fn pick<T: Clone>(g: &mut Gen, choices: &[T]) -> T {
    g.choose(choices).unwrap().clone()
}

impl Arbitrary for Schedule {
    fn arbitrary(g: &mut Gen) -> Self {
        let binding = pick(g, &[Binding::V3, Binding::D14n]);
        let sequences: &[u32] = if binding == Binding::V3 { &[0] } else { &[0, 100, 200] };
        let steps = (1..=g.size() as u64).map(|number| step(g, sequences, number)).collect();
        Self(Input { setup: Setup { binding, topics: Vec::new() }, keepalive_ms: 4_000, steps })
    }
}

fn step(g: &mut Gen, sequences: &[u32], number: u64) -> Step {
    let topic = Hex([0, pick(g, &[1, 2, 3, 4, 5])].into());
    let sequence = pick(g, sequences);
    let caller = |command| Step::Caller { command };
    match u32::arbitrary(g) % 41 {
        1..=6 => Step::Store {
            envelope: Envelope { topic, sequence, id: Id(number), size: 0, unusable: false },
        },
        7..=9 => {
            let cursor = [(Sequence(sequence), Id(pick(g, &[0, number / 2, number])))].into();
            caller(Command::Add(vec![Add { topic, cursor }]))
        }
        10 => caller(Command::Remove(vec![topic])),
        11 => caller(pick(g, &[Command::Wake, Command::Blocked(true)])),
        12 | 13 => caller(Command::Blocked(false)),
        14..=18 => Step::Pull {},
        19..=24 => Step::Serve { topic },
        25 | 26 => Step::Complete { wave: Id(pick(g, &[1, 2, 3, 4])) },
        27..=32 => Step::Read {},
        33 => pick(g, &[Step::Ping {}, Step::Junk {}]),
        34 => Step::End { status: pick(g, &[Ending::Ok, Ending::Unavailable, Ending::Aborted]) },
        35 => Step::Wait { ms: pick(g, &[300, 5_000, 13_000]) },
        36 => Step::Sync {},
        _ => Step::AwaitDial {},
    }
}

#[test]
fn nothing_is_lost_or_repeated_on_long_random_schedules() {
    fn conforms(Schedule(mut input): Schedule, dies: bool) -> Judged {
        // A link that has lost a frame cannot heal, so this comes last.
        input.steps.extend(dies.then_some(Step::Link { condition: Condition::Silent }));
        Connection::play(&input, &Expect::default(), Level::Hardened, Reference::default())
    }
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(600, 83))
        .tests(200)
        .quickcheck(conforms as fn(_, _) -> _);
}
