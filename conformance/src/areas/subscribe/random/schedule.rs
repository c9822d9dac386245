//! A schedule under construction, and the topics, ids and cursors that it draws from.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::areas::subscribe::format::{Add, Binding, Cursor, Envelope, Input, Mutate, Request};
use crate::areas::subscribe::format::{Sequence, Setup, Signal, Step, StoreMany};
use crate::harness::json::{Hex, Id};
use crate::harness::random::{Ids, one_in, pick};

/// The Mutates and Pings that go out before a second must pass, so that the stream stays slow.
const BURST: u32 = 8;

pub(super) struct Schedule<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) input: Input,
    pub(super) topics: Vec<Hex>,
    sequences: BTreeMap<u32, Series>,
    next_mutate_id: u64,
    /// What lies between one `mutate_id` and the next. Ids 2^32 apart are equal in 32 bits.
    mutate_id_step: u64,
    requests_in_burst: u32,
}

#[derive(Clone)]
struct Series {
    ids: Ids,
    /// Its ids so far. Of many that were stored in one step, only the last.
    stored: Vec<u64>,
}

impl<'a> Schedule<'a> {
    /// An empty schedule over so many topics and originators, with room for `envelopes`. Only d14n
    /// has use for more than ten originators.
    pub(super) fn new(rng: &'a mut Rng, topics: u32, originators: u32, envelopes: u64) -> Self {
        let has_many = originators > 10;
        let binding =
            if has_many { Binding::D14n } else { pick(rng, &[Binding::V3, Binding::D14n]) };
        let keepalive_ms = pick(rng, &[30_000, 30_000, 5_000, 7_001, 45_000, 120_000]);
        let numbers = match binding {
            Binding::V3 => vec![0, 1],
            Binding::D14n if has_many => Vec::from_iter((1..=originators).map(|node| 100 * node)),
            Binding::D14n => Vec::from_iter((0..originators).map(|_| originator(rng))),
        };
        // Sequences that share their ids show an id that is taken without its sequence.
        let shared = Ids::new(rng, envelopes);
        let are_alike = rng.bool();
        let mut sequences = BTreeMap::new();
        for number in numbers {
            let ids = if are_alike { shared.clone() } else { Ids::new(rng, envelopes) };
            sequences.insert(number, Series { ids, stored: Vec::new() });
        }
        let setup = Setup { binding, keepalive_ms, limits: BTreeMap::new() };
        Self {
            input: Input { setup, page: None, queue: None, steps: Vec::new() },
            topics: similar_topics(rng, topics),
            sequences,
            next_mutate_id: if rng.bool() { 1 } else { number(rng) },
            mutate_id_step: pick(rng, &[1, 1, 1, u64::MAX, 256, 1 << 32]),
            requests_in_burst: 0,
            rng,
        }
    }

    pub(super) fn keepalive(&self) -> u32 {
        self.input.setup.keepalive_ms
    }

    pub(super) fn push(&mut self, step: Step) {
        self.input.steps.push(step);
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        self.push(Step::Signal { signal });
    }

    /// Sends a request at once, however many have just gone.
    pub(super) fn send(&mut self, request: Request) {
        self.push(Step::Request { request });
    }

    /// Makes room for one more Mutate or Ping in a slow stream.
    pub(super) fn pace(&mut self) {
        if self.requests_in_burst == BURST {
            self.push(Step::Idle { ms: 1_000 });
            self.requests_in_burst = 0;
        }
        self.requests_in_burst += 1;
    }

    pub(super) fn ping(&mut self) {
        let nonce = Id(number(self.rng));
        self.send(Request::Ping(nonce));
    }

    /// Adds `topics` from their beginnings, and returns the id of the wave.
    pub(super) fn add(&mut self, topics: &[Hex]) -> Id {
        let mutate = self.adding(topics);
        let wave = mutate.mutate_id;
        self.send(Request::Mutate(mutate));
        wave
    }

    pub(super) fn adding(&mut self, topics: &[Hex]) -> Mutate {
        let adds = topics.iter().map(|topic| Add { topic: topic.clone(), cursor: Cursor::new() });
        Mutate { mutate_id: self.mutate_id(), adds: adds.collect(), ..Mutate::default() }
    }

    pub(super) fn remove(&mut self, topics: &[Hex]) {
        let mutate_id = if self.rng.bool() { Id(0) } else { self.mutate_id() };
        self.send(Request::Mutate(Mutate {
            mutate_id,
            removes: topics.into(),
            ..Mutate::default()
        }));
    }

    /// One that is not 0, and that the stream has not had.
    pub(super) fn mutate_id(&mut self) -> Id {
        let id = self.next_mutate_id;
        self.next_mutate_id = id.wrapping_add(self.mutate_id_step);
        if id == 0 { self.mutate_id() } else { Id(id) }
    }

    pub(super) fn topic(&mut self) -> Hex {
        pick(self.rng, &self.topics)
    }

    /// The sequences in which `topic` may have envelopes.
    fn sequences_of(&self, topic: &Hex) -> Vec<u32> {
        match self.input.setup.binding {
            Binding::V3 => vec![topic[0].into()],
            Binding::D14n => self.sequences.keys().copied().collect(),
        }
    }

    pub(super) fn sequence_of(&mut self, topic: &Hex) -> u32 {
        let sequences = self.sequences_of(topic);
        pick(self.rng, &sequences)
    }

    /// The next envelope of `topic`, which the caller must store.
    pub(super) fn envelope(&mut self, topic: &Hex) -> Envelope {
        let sequence = self.sequence_of(topic);
        let series = self.sequences.get_mut(&sequence).expect("every topic has a sequence");
        let id = series.ids.next(self.rng);
        series.stored.push(id);
        let size = pick(self.rng, &[0, 0, 1, 300]);
        Envelope { size, ..Envelope::new(topic.clone(), sequence, Id(id)) }
    }

    pub(super) fn store(&mut self, topic: &Hex) {
        let envelope = self.envelope(topic);
        self.push(Step::Store { envelope });
    }

    /// Stores `count` envelopes in one sequence, for those of `topics` that it can hold.
    pub(super) fn store_many(&mut self, topics: &[Hex], count: u32, past_limit: Option<i8>) {
        let sequence = self.sequence_of(&topics[0]);
        let mut topics = topics.to_vec();
        topics.retain(|topic| self.sequences_of(topic).contains(&sequence));
        let series = self.sequences.get_mut(&sequence).expect("every topic has a sequence");
        let after = Id(series.ids.next(self.rng));
        for _ in 0..count {
            series.ids.next(self.rng);
        }
        series.stored.push(after.0 + u64::from(count));
        self.push(Step::StoreMany(StoreMany { topics, sequence, after, count, past_limit }));
    }

    /// Covers every envelope of `topic` so far.
    pub(super) fn newest(&self, topic: &Hex) -> Cursor {
        let mut cursor = Cursor::new();
        for sequence in self.sequences_of(topic) {
            if let Some(&id) = self.sequences[&sequence].stored.last() {
                cursor.insert(Sequence(sequence), Id(id));
            }
        }
        cursor
    }

    /// A cursor that is empty, lacks a sequence, or stands at, beside or beyond what is stored.
    pub(super) fn cursor(&mut self, topic: &Hex) -> Cursor {
        let mut cursor = Cursor::new();
        if one_in(self.rng, 3) {
            return cursor;
        }
        for sequence in self.sequences_of(topic) {
            let Series { ids, stored } = &self.sequences[&sequence];
            let next = ids.clone().next(self.rng);
            let known = if stored.is_empty() { next } else { pick(self.rng, stored) };
            let id = match self.rng.u32(..12) {
                0..2 => continue,
                2 => 0,
                3..7 => known,
                7 => known - 1,
                8 => known + 1,
                9 => next - 1,
                10 => next,
                _ => next + 2,
            };
            cursor.insert(Sequence(sequence), Id(id.min(i64::MAX as u64)));
        }
        if self.input.setup.binding == Binding::D14n && one_in(self.rng, 8) {
            cursor.entry(Sequence(originator(self.rng))).or_insert(Id(7));
        }
        cursor
    }
}

/// A `mutate_id` or a nonce, which may take all 64 bits.
pub(super) fn number(rng: &mut Rng) -> u64 {
    let edge: u64 = pick(rng, &[0, 2, 10, 256, 1 << 31, 1 << 32, 1 << 53, 1 << 63]);
    edge.wrapping_add_signed(rng.i64(-2..=1))
}

fn originator(rng: &mut Rng) -> u32 {
    pick(rng, &[0, 1, 9, 10, 100, 100, 200, 356, 65_636, (1 << 31) - 2, (1 << 31) - 1])
}

/// Distinct topics of the kinds 0 and 1. Each differs from another only in its kind, in one byte, or
/// by a byte at its end.
fn similar_topics(rng: &mut Rng, count: u32) -> Vec<Hex> {
    let length = pick(rng, &[2, 16, 16, 32, 32]);
    let mut first = vec![rng.u8(..2)];
    first.extend((0..length).map(|_| rng.u8(..)));
    let has_both_kinds = !one_in(rng, 3);

    let mut known = BTreeSet::from([first.clone()]);
    let mut topics = vec![first];
    while topics.len() < count as usize {
        let mut topic = pick(rng, &topics);
        let last = topic.len() as u32 - 1;
        match rng.u32(..8) {
            0..3 if has_both_kinds => topic[0] ^= 1,
            3 if last <= length => topic.push(pick(rng, &[0, 0xff])),
            4 if last >= length => topic.truncate(last as usize),
            5 => topic[last as usize] = rng.u8(..),
            6 => topic[1] = rng.u8(..),
            _ => topic[rng.u32(1..=last) as usize] ^= pick(rng, &[0x01, 0x20, 0x80]),
        }
        if known.insert(topic.clone()) {
            topics.push(topic);
        }
    }
    topics.into_iter().map(Hex::from).collect()
}
