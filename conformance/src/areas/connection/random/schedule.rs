//! A schedule that is being drawn, and the data that it draws from.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::super::format::{Command, Input, Markers, Setup, Step};
use super::super::monitor::keepalive;
use crate::areas::subscribe::format::{Add, Binding, Cursor, Ending, Envelope, Sequence};
use crate::harness::json::{Hex, Id};
use crate::harness::random::{Ids, one_in, pick};

/// No schedule stores more envelopes in one sequence.
const MOST_IDS: u64 = 20_000;

const KEEPALIVES: &[u32] = &[0, 1_000, 1_500, 4_000, 10_000, 30_000, 30_000, 70_000, 120_000];

/// The endings after which a new call may succeed.
const PASSING_FAULTS: &[Ending] = &[
    Ending::Unavailable,
    Ending::Unavailable,
    Ending::Aborted,
    Ending::DeadlineExceeded,
    Ending::ResourceExhausted,
    Ending::Ok,
];

pub(super) struct Schedule<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) input: Input,
    /// The topics that it names, followed or not.
    pub(super) topics: Vec<Hex>,
    pub(super) followed: BTreeSet<Hex>,
    /// K, on a call that is dialled from now on.
    pub(super) keepalive: u32,
    sequences: BTreeMap<u32, Series>,
}

/// The ids of one sequence.
#[derive(Clone)]
struct Series {
    ids: Ids,
    /// Added to each, to reach the ids that only an unsigned type holds.
    lift: u64,
    stored: Vec<u64>,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(rng: &'a mut Rng, topics: u32) -> Self {
        let binding = pick(rng, &[Binding::V3, Binding::D14n]);
        Self::on(binding, rng, topics)
    }

    pub(super) fn on(binding: Binding, rng: &'a mut Rng, topics: u32) -> Self {
        let keepalive_ms = pick(rng, KEEPALIVES);
        let input = Input {
            setup: Setup { binding, topics: Vec::new() },
            keepalive_ms,
            late_started: one_in(rng, 4),
            by_topic: false,
            steps: Vec::new(),
        };
        Self {
            input,
            topics: if topics < 50 { alike_topics(rng, topics) } else { many_topics(rng, topics) },
            followed: BTreeSet::new(),
            keepalive: keepalive(keepalive_ms) as u32,
            sequences: sequences(rng, binding),
            rng,
        }
    }

    /// Gives a d14n schedule that has stored nothing yet this many originators.
    pub(super) fn use_originators(&mut self, count: u32) {
        self.sequences = (1..=count).map(|node| (100 * node, series(self.rng))).collect();
    }

    /// Starts the subscription with the first `count` topics.
    pub(super) fn start_with(&mut self, count: u32) {
        let first = self.topics[..count as usize].to_vec();
        for topic in first {
            let add = self.add_of(topic);
            self.input.setup.topics.push(add);
        }
    }

    pub(super) fn push(&mut self, step: Step) {
        self.input.steps.push(step);
    }

    pub(super) fn command(&mut self, command: Command) {
        self.push(Step::Caller { command });
    }

    pub(super) fn any_topic(&mut self) -> Hex {
        pick(self.rng, &self.topics)
    }

    /// Nearly always a topic that is followed, if there is one.
    pub(super) fn topic(&mut self) -> Hex {
        for _ in 0..4 {
            let topic = self.any_topic();
            if self.followed.contains(&topic) {
                return topic;
            }
        }
        self.any_topic()
    }

    pub(super) fn store(&mut self, topic: Hex, more: u32) {
        let size = pick(self.rng, &[0, 0, 0, 1, 700]);
        self.store_sized(topic, more, size);
    }

    pub(super) fn store_sized(&mut self, topic: Hex, more: u32, size: u32) {
        let sequence = pick(self.rng, &self.sequences_of(&topic));
        let series = self.sequences.get_mut(&sequence).expect("it is one of the keys");
        let id = series.ids.next(self.rng).wrapping_add(series.lift);
        for _ in 0..more {
            series.ids.next(self.rng);
        }
        series.stored.push(id);
        let envelope = Envelope { topic, sequence, id: Id(id), size, unusable: false };
        self.push(Step::Store { envelope, more });
    }

    /// Stores up to `most` envelopes of any topics.
    pub(super) fn store_some(&mut self, most: u32) {
        for _ in 0..self.rng.u32(1..=most) {
            let topic = self.any_topic();
            self.store(topic, 0);
        }
    }

    pub(super) fn add(&mut self, topics: impl IntoIterator<Item = Hex>) {
        let adds = topics.into_iter().map(|topic| self.add_of(topic)).collect();
        self.command(Command::Add(adds));
    }

    pub(super) fn remove(&mut self, topics: Vec<Hex>) {
        for topic in &topics {
            self.followed.remove(topic);
        }
        self.command(Command::Remove(topics));
    }

    /// The node sends a frame in the lane of `topic`, and the client reads a frame.
    pub(super) fn bring(&mut self, topic: Hex, count: u32) {
        self.push(Step::Send { topic, count });
        self.push(Step::Read {});
    }

    pub(super) fn finish(&mut self, topic: Hex) {
        let all = [Markers::Together, Markers::Together, Markers::Apart, Markers::Twice];
        let markers = pick(self.rng, &all);
        self.push(Step::Finish { topic, markers });
    }

    pub(super) fn ping(&mut self) {
        let edge: u64 = pick(self.rng, &[0, 10, 1 << 31, 1 << 32, 1 << 53, 1 << 63, u64::MAX]);
        let nonce = match self.rng.u32(..4) {
            0 => None,
            1 => Some(Id(self.rng.u64(..))),
            _ => Some(Id(edge.saturating_add_signed(self.rng.i64(-1..=2)))),
        };
        self.push(Step::Ping { nonce });
    }

    pub(super) fn break_call(&mut self) {
        let status = pick(self.rng, PASSING_FAULTS);
        self.push(Step::End { status });
    }

    /// Waits for a call, and gives the client its Started if that is late.
    pub(super) fn await_call(&mut self) {
        self.push(Step::AwaitDial {});
        if self.input.late_started {
            let ms = pick(self.rng, &[1, 250, 900]);
            self.wait(ms);
            self.push(Step::Read {});
        }
    }

    pub(super) fn change_keepalive(&mut self) {
        let ms = pick(self.rng, KEEPALIVES);
        self.keepalive = keepalive(ms) as u32;
        self.push(Step::Keepalive { ms });
    }

    /// Lets time pass, with few ticks however short K is.
    pub(super) fn wait(&mut self, ms: u32) {
        let ticked = ms.min(4 * self.keepalive);
        if ticked < ms {
            self.push(Step::Suspend { ms: ms - ticked });
        }
        self.push(Step::Wait { ms: ticked });
    }

    /// Sometimes moves the clock to where it soon outgrows 31 or 32 bits.
    pub(super) fn maybe_age_clock(&mut self) {
        if one_in(self.rng, 5) {
            let edge = pick(self.rng, &[u32::MAX / 2, u32::MAX]);
            let ms = edge - self.rng.u32(..3 * self.keepalive);
            self.break_call();
            self.push(Step::Suspend { ms });
            self.await_call();
        }
    }

    fn add_of(&mut self, topic: Hex) -> Add {
        let mut cursor = Cursor::new();
        let is_from_start = self.rng.bool();
        for sequence in self.sequences_of(&topic) {
            let stored = &self.sequences[&sequence].stored;
            if is_from_start || stored.is_empty() || one_in(self.rng, 4) {
                continue;
            }
            // A cursor may name an id of another topic, or one that is still to come.
            let id =
                pick(self.rng, stored).saturating_add_signed(pick(self.rng, &[0, 0, 0, -1, 1]));
            cursor.insert(Sequence(sequence), Id(id));
        }
        self.followed.insert(topic.clone());
        Add { topic, cursor }
    }

    fn sequences_of(&self, topic: &Hex) -> Vec<u32> {
        match self.input.setup.binding {
            Binding::V3 => vec![topic[0].into()],
            Binding::D14n => self.sequences.keys().copied().collect(),
        }
    }
}

fn sequences(rng: &mut Rng, binding: Binding) -> BTreeMap<u32, Series> {
    const ORIGINATORS: &[u32] = &[0, 1, 2, 10, 100, 200, 256, 356, 65_636, i32::MAX as u32];
    let numbers = match binding {
        Binding::V3 => vec![0, 1],
        Binding::D14n if one_in(rng, 8) => (1..=40).map(|node| 100 * node).collect(),
        Binding::D14n => (0..rng.u32(1..=4)).map(|_| pick(rng, ORIGINATORS)).collect(),
    };
    // Sequences that start alike give one id to different envelopes.
    let shared = if rng.bool() { Some(series(rng)) } else { None };
    let mut sequences = BTreeMap::new();
    for number in numbers {
        sequences.insert(number, shared.clone().unwrap_or_else(|| series(rng)));
    }
    sequences
}

fn series(rng: &mut Rng) -> Series {
    let mut ids = Ids::new(rng, MOST_IDS);
    let start = ids.next(rng);
    let lifted = match rng.u32(..12) {
        0 => (1 << 63) - 3,
        1 => u64::MAX - 1_000 * MOST_IDS,
        _ => start,
    };
    Series { ids, lift: lifted.wrapping_sub(start), stored: Vec::new() }
}

/// Topics that differ only in their kind, in one byte, or in their length.
fn alike_topics(rng: &mut Rng, count: u32) -> Vec<Hex> {
    let length = pick(rng, &[1, 2, 16, 16, 32, 32, 70]);
    let mut first = vec![rng.u8(..2)];
    first.extend((0..length).map(|_| pick(rng, &[0, 0x0a, 0x41, 0x61, 0x80, 0xc3, 0xff])));
    let mut topics = vec![Hex::from(first)];
    while topics.len() < count as usize {
        let mut bytes = pick(rng, &topics).to_vec();
        let last = bytes.len() - 1;
        match rng.u32(..7) {
            0 | 1 => bytes[0] ^= 1,
            2 | 3 => bytes[last] ^= pick(rng, &[1, 0x20, 0x80]),
            4 => bytes[rng.u32(1..=last as u32) as usize] ^= 1,
            5 => bytes.push(0),
            _ => bytes.insert(1, 0),
        }
        let topic = Hex::from(bytes);
        if !topics.contains(&topic) {
            topics.push(topic);
        }
    }
    topics
}

/// Short topics in no order, in pairs that differ only in their kind.
fn many_topics(rng: &mut Rng, count: u32) -> Vec<Hex> {
    let stride = 2 * rng.u16(1..1_000) + 1;
    let mut topics = Vec::new();
    for number in 0..count {
        let [high, low] = ((number / 2) as u16).wrapping_mul(stride).to_be_bytes();
        topics.push(vec![(number % 2) as u8, high, low].into());
    }
    topics
}
