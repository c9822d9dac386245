//! Snapshots and deltas over so few keys that they meet.

use std::collections::BTreeMap;

use lockstep_reference::components::*;
use quickcheck::{Arbitrary, Gen};

use crate::oracle;

pub(crate) const SHAPES: [Shape; 5] =
    [Shape::ByteMap, Shape::InboxMap, Shape::ByteSet, Shape::InboxSet, Shape::Registry];

/// A well-formed snapshot and delta. Most of the mutations apply.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) shape: Shape,
    pub(crate) prior: Vec<u8>,
    pub(crate) delta: Vec<u8>,
}

impl Arbitrary for Change {
    fn arbitrary(g: &mut Gen) -> Self {
        let shape = pick(g, &SHAPES);
        let keys: Vec<_> = (0..8).map(|n| key(shape, n)).collect();
        let hashes: BTreeMap<_, _> = keys.iter().map(|&key| (key, oracle::hash(key))).collect();
        let values: Vec<_> = (0..4).map(|n| value(shape, n)).collect();
        let pair = |g: &mut Gen| (pick(g, &keys), &values[below(g, 4)][..]);

        let mut map: BTreeMap<_, _> = (0..below(g, 10)).map(|_| pair(g)).collect();
        let prior = oracle::encode(shape, &map);
        let mut mutations = Vec::new();
        for _ in 0..below(g, 8) {
            let (key, value) = pair(g);
            let present = map.remove(&key).is_some() != (below(g, 12) == 0);
            let mutation = match (present, bool::arbitrary(g), shape.is_set()) {
                (false, ..) => Mutation::Insert(key, value),
                (true, true, _) => Mutation::Delete(key),
                (true, false, true) => Mutation::DeleteByHash(&hashes[&key]),
                (true, false, false) => Mutation::Update(key, value),
            };
            if matches!(mutation, Mutation::Insert(..) | Mutation::Update(..)) {
                map.insert(key, value);
            }
            mutations.push(mutation);
        }
        Self { shape, prior, delta: shape.encode_delta(&mutations).unwrap() }
    }
}

fn key(shape: Shape, n: u8) -> Key<'static> {
    const BYTES: [&[u8]; 8] = [b"", b"\0", b"a", b"aa", &[b'a'; 64], b"ab", b"b", b"\xff"];
    match shape {
        Shape::ByteMap | Shape::ByteSet => Key::Bytes(BYTES[usize::from(n)]),
        Shape::Registry => Key::Component(ComponentId(0xC000 + u16::from(n))),
        _ => Key::Inbox(InboxId([n; 32])),
    }
}

fn value(shape: Shape, n: usize) -> Vec<u8> {
    match shape {
        Shape::Registry => {
            let nested = Policy::Any(vec![Policy::And(vec![Policy::ADMIN; n])]);
            Entry::new(ComponentType::String, [Policy::ALLOW, nested, Policy::DENY]).encode()
        }
        _ if shape.is_set() => Vec::new(),
        _ => vec![7; [0, 1, 63, 64][n]],
    }
}

/// One thing that goes wrong with bytes.
#[derive(Clone, Debug)]
pub(crate) struct Damage {
    at: usize,
    removed: usize,
    inserted: Vec<u8>,
}

impl Arbitrary for Damage {
    fn arbitrary(g: &mut Gen) -> Self {
        let inserted = match below(g, 5) {
            0 => Vec::new(),
            1 => vec![u8::arbitrary(g)],
            // Lengths of a gigabyte, as a TLS vector and as a protobuf field.
            2 => vec![0xBF, 0xFF, 0xFF, 0xFF],
            3 => vec![0x0A, 0xFF, 0xFF, 0xFF, 0xFF, 0x03],
            _ => Vec::arbitrary(g),
        };
        let anywhere = usize::arbitrary(g);
        Self { at: pick(g, &[0, 1, anywhere]), removed: pick(g, &[0, 1, 1, 4, 999]), inserted }
    }
}

impl Damage {
    pub(crate) fn to(&self, bytes: &[u8]) -> Vec<u8> {
        let (before, rest) = bytes.split_at(self.at % (bytes.len() + 1));
        [before, &self.inserted, rest.get(self.removed..).unwrap_or_default()].concat()
    }

    /// The same inside a vector, whose own length stays right.
    pub(crate) fn within(&self, vec: &[u8]) -> Vec<u8> {
        oracle::vec(&self.to(&vec[1 << (vec[0] >> 6)..]))
    }
}

pub(crate) fn pick<T: Clone>(g: &mut Gen, choices: &[T]) -> T {
    g.choose(choices).unwrap().clone()
}

fn below(g: &mut Gen, bound: usize) -> usize {
    pick(g, &Vec::from_iter(0..bound))
}
