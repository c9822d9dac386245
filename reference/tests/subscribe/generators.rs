//! Random events and inputs for the properties.

use lockstep_reference::subscribe::*;
use quickcheck::{Arbitrary, Gen};

use crate::harness::*;

const LETTERS: &str = "abcdefghijklmnopABCDEFGH";
const ORIGINATORS: [u32; 4] = [0, 1, 100, 200];
pub(crate) const MESSAGE_BYTES: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) binding: Binding,
    pub(crate) page_rows: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    Store { topic: Topic, originator: u32, size: Option<usize> },
    Poll(usize),
    Dequeue(usize),
    CatchUp,
    Answer { which: usize, most: usize },
    AnswerCancelled,
    Blocked(bool),
    Mutate(Change),
}

/// A Mutate that has no id yet.
#[derive(Clone, Debug)]
pub(crate) struct Change(pub(crate) Mutate);

impl Arbitrary for Setup {
    fn arbitrary(g: &mut Gen) -> Self {
        Self { binding: pick(g, &BINDINGS), page_rows: pick(g, &[1, 4, 16, 500]) }
    }
}

impl Arbitrary for Event {
    fn arbitrary(g: &mut Gen) -> Self {
        match below(g, 100) {
            0..40 => Self::Store {
                topic: any_topic(g),
                originator: pick(g, &ORIGINATORS),
                size: below(g, MESSAGE_BYTES + 3).checked_sub(1),
            },
            40..50 => Self::Poll(below(g, 10)),
            50..59 => Self::Dequeue(below(g, 8)),
            59 => Self::CatchUp,
            60..88 => Self::Answer { which: below(g, 16), most: pick(g, &[0, 1, 3, 500, 500]) },
            88..90 => Self::AnswerCancelled,
            90..93 => Self::Blocked(below(g, 4) == 0),
            _ => Self::Mutate(Change::arbitrary(g)),
        }
    }
}

impl Arbitrary for Change {
    fn arbitrary(g: &mut Gen) -> Self {
        let adds = some(g, 8, |g| {
            let highest = pick(g, &[1, 20, 300]);
            let at = |g: &mut Gen| (pick(g, &ORIGINATORS), below(g, highest) as u64);
            Add { topic: any_topic(g), cursor: cursor(&some(g, 5, at)) }
        });
        let mut removes = some(g, 3, any_topic);
        removes.extend(adds.iter().filter(|_| below(g, 4) == 0).map(|add| add.topic.clone()));
        Self(Mutate { adds, removes, history_only: below(g, 6) == 0, mutate_id: 0 })
    }
}

/// Draws from few values, so that they collide, and from the edges of their types.
pub(crate) fn any_input(g: &mut Gen, reads: &[ReadId]) -> Input {
    let number = |g: &mut Gen| pick(g, &[0, 1, 2, 3, 4, 5, u64::MAX]);
    let topic = |g: &mut Gen| match below(g, 50) {
        0 => Topic::new(Vec::<u8>::arbitrary(g)),
        _ => topic(pick(g, &['a', 'b', 'c', 'A'])),
    };
    let position = |g: &mut Gen| Position { sequence: pick(g, &[0, 1, u32::MAX]), id: number(g) };
    let cursor = |g: &mut Gen| Cursor::from_iter(some(g, 3, position));
    let envelope = |g: &mut Gen| Envelope {
        topic: topic(g),
        position: position(g),
        payload: Vec::<u8>::arbitrary(g).into(),
    };
    let row = |g: &mut Gen| match below(g, 4) {
        0 => Row::Unusable(position(g)),
        _ => Row::Envelope(envelope(g)),
    };
    match (below(g, 100), g.choose(reads).copied()) {
        (0..20, Some(read)) => Input::Ceiling { read, ceiling: cursor(g) },
        (20..40, Some(read)) => {
            Input::Page { read, rows: some(g, 4, row), more: bool::arbitrary(g) }
        }
        (40, Some(read)) => Input::ReadFailed { read },
        (41..65, _) => Input::Live(some(g, 4, envelope)),
        (65..68, _) => Input::Request(Request::Ping(number(g))),
        (68..71, _) => Input::Request(Request::Pong(number(g))),
        (71..80, _) => pick(g, &[Input::Stalled, Input::Drained, Input::Drained, Input::Tick]),
        (80, _) => pick(g, &[Input::HalfClose, Input::Overflow, Input::Shutdown]),
        _ => Input::Request(Request::Mutate(Mutate {
            adds: some(g, 3, |g| Add { topic: topic(g), cursor: cursor(g) }),
            removes: some(g, 3, topic),
            history_only: below(g, 8) == 0,
            mutate_id: number(g),
        })),
    }
}

fn any_topic(g: &mut Gen) -> Topic {
    topic(pick(g, LETTERS.as_bytes()).into())
}

/// Fewer than `bound` items.
fn some<T>(g: &mut Gen, bound: usize, item: impl Fn(&mut Gen) -> T) -> Vec<T> {
    (0..below(g, bound)).map(|_| item(g)).collect()
}

pub(crate) fn pick<T: Clone>(g: &mut Gen, choices: &[T]) -> T {
    g.choose(choices).unwrap().clone()
}

/// Uniform, unlike quickcheck's integers, which favour their extremes.
pub(crate) fn below(g: &mut Gen, bound: usize) -> usize {
    pick(g, &Vec::from_iter(0..bound))
}
