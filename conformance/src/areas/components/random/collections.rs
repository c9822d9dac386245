//! Maps and sets, and deltas that fit them or just do not.

use std::collections::BTreeMap;

use fastrand::Rng;
use sha2::{Digest, Sha256};

use super::wire::{self, Piece};
use super::{below, entries, scalars};
use crate::areas::components::format::Shape;
use crate::harness::random::{one_in, pick};

/// A key without its prefix. A component id is two bytes, so all keys order as their bytes do.
pub(super) type Key = Vec<u8>;

pub(super) const SHAPES: [Shape; 5] =
    [Shape::MapBytes, Shape::MapInbox, Shape::SetBytes, Shape::SetInbox, Shape::Registry];

#[derive(Clone)]
pub(super) enum Mutation {
    Insert(Key, Vec<u8>),
    Update(Key, Vec<u8>),
    Delete(Key),
    DeleteByHash(Vec<u8>),
}

#[derive(Clone)]
pub(super) struct Collection {
    pub(super) shape: Shape,
    pub(super) elements: BTreeMap<Key, Vec<u8>>,
    /// The keys that its deltas draw from.
    pub(super) keys: Vec<Key>,
}

impl Collection {
    pub(super) fn empty(shape: Shape, keys: Vec<Key>) -> Self {
        Self { shape, elements: BTreeMap::new(), keys }
    }

    /// It holds about half of `count` keys that are easily confused.
    pub(super) fn draw(rng: &mut Rng, shape: Shape, count: usize) -> Self {
        let mut collection = Self::empty(shape, keys(rng, shape, count));
        for key in collection.keys.clone() {
            if rng.bool() {
                let value = collection.value(rng, &key);
                collection.elements.insert(key, value);
            }
        }
        collection
    }

    /// It holds exactly `count` keys.
    pub(super) fn large(rng: &mut Rng, shape: Shape, count: u16) -> Self {
        let mut collection = Self::empty(shape, Vec::new());
        for number in 0..count {
            let id = (0x8101 + 3 * number).to_be_bytes();
            let key = match shape {
                Shape::MapBytes | Shape::SetBytes => number.to_string().into(),
                Shape::MapInbox | Shape::SetInbox => [&[0x80; 30][..], &id].concat(),
                Shape::Registry => id.into(),
            };
            collection.elements.insert(key.clone(), vec![rng.u8(..)]);
            collection.keys.push(key);
        }
        collection
    }

    pub(super) fn is_set(&self) -> bool {
        matches!(self.shape, Shape::SetBytes | Shape::SetInbox)
    }

    fn value(&self, rng: &mut Rng, key: &Key) -> Vec<u8> {
        match self.shape {
            Shape::SetBytes | Shape::SetInbox => Vec::new(),
            Shape::MapBytes | Shape::MapInbox => scalars::short_bytes(rng),
            Shape::Registry => {
                let component_type = rng.i32(0..=7);
                entries::valid(rng, id_of(key), component_type)
            }
        }
    }

    /// An element that makes its contents `length` bytes long, if there is one.
    pub(super) fn filler(&self, length: usize) -> Option<(Key, Vec<u8>)> {
        let missing = length.checked_sub(wire::bare(&self.pieces()).len())?;
        let key = match self.shape {
            Shape::SetInbox => return None,
            Shape::SetBytes => Vec::new(),
            Shape::MapInbox => vec![0x70; 32],
            Shape::MapBytes | Shape::Registry => vec![0xC7, 0x70],
        };
        // The room for a `vec`, which an empty key or value takes one byte of.
        let room = (missing + 1).checked_sub(wire::bare(&self.element(&key, &[])).len())?;
        let size = (room.saturating_sub(4)..room).find(|&n| wire::varint(n).len() + n == room)?;
        Some(if self.is_set() { (vec![0x70; size], Vec::new()) } else { (key, vec![0x70; size]) })
    }

    pub(super) fn snapshot(&self) -> Vec<u8> {
        wire::vec(&self.pieces())
    }

    pub(super) fn pieces(&self) -> Vec<Piece> {
        self.elements.iter().flat_map(|(key, value)| self.element(key, value)).collect()
    }

    /// Its snapshot, with one thing damaged or its keys in a wrong order.
    pub(super) fn damaged(&self, rng: &mut Rng) -> Vec<u8> {
        if self.elements.len() < 2 || !one_in(rng, 3) {
            return wire::vec_damaged(rng, &self.pieces());
        }
        let mut pairs = Vec::from_iter(self.elements.clone());
        let place = below(rng, pairs.len() - 1);
        match rng.u32(..6) {
            0 | 1 => pairs.swap(place, place + 1),
            2 => pairs.insert(place, pairs[place].clone()),
            3 => pairs[place + 1].0 = pairs[place].0.clone(),
            4 => pairs.sort_by_key(|(key, _)| key.len()),
            _ => pairs.sort_by_key(|(key, _)| Vec::from_iter(key.iter().map(|&byte| byte as i8))),
        }
        wire::vec(&Vec::from_iter(pairs.iter().flat_map(|(key, value)| self.element(key, value))))
    }

    pub(super) fn key_pieces(&self, key: &Key) -> Vec<Piece> {
        let content = Piece::Bytes(key.clone());
        match self.shape {
            Shape::MapBytes | Shape::SetBytes => vec![Piece::Length(key.len()), content],
            Shape::MapInbox | Shape::SetInbox => vec![Piece::InboxVersion, content],
            Shape::Registry => vec![Piece::ComponentId(id_of(key))],
        }
    }

    fn element(&self, key: &Key, value: &[u8]) -> Vec<Piece> {
        let mut pieces = self.key_pieces(key);
        if !self.is_set() {
            pieces.extend([Piece::Length(value.len()), Piece::Bytes(value.into())]);
        }
        pieces
    }

    pub(super) fn delta_pieces(&self, mutations: &[Mutation]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for mutation in mutations {
            let (tag, rest) = match mutation {
                Mutation::Insert(key, value) => (0, self.element(key, value)),
                Mutation::Update(key, value) => (1, self.element(key, value)),
                Mutation::Delete(key) if self.is_set() => (1, self.key_pieces(key)),
                Mutation::Delete(key) => (2, self.key_pieces(key)),
                Mutation::DeleteByHash(hash) => (2, vec![Piece::Bytes(hash.clone())]),
            };
            pieces.push(Piece::Tag(tag));
            pieces.extend(rest);
        }
        pieces
    }

    pub(super) fn delta(&self, mutations: &[Mutation]) -> Vec<u8> {
        wire::vec(&self.delta_pieces(mutations))
    }

    fn hash(&self, key: &Key) -> Vec<u8> {
        Sha256::digest(wire::bare(&self.key_pieces(key))).to_vec()
    }

    /// Draws mutations that fit its keys, and applies them.
    pub(super) fn mutate(&mut self, rng: &mut Rng, count: usize) -> Vec<Mutation> {
        let prior = self.elements.clone();
        let mut mutations = Vec::new();
        for _ in 0..count {
            let key = pick(rng, &self.keys);
            let value = self.value(rng, &key);
            let is_present = self.elements.insert(key.clone(), value.clone()).is_some();
            mutations.push(if !is_present {
                Mutation::Insert(key, value)
            } else if !self.is_set() && rng.bool() {
                Mutation::Update(key, value)
            } else {
                self.elements.remove(&key);
                if self.is_set() && prior.contains_key(&key) && rng.bool() {
                    Mutation::DeleteByHash(self.hash(&key))
                } else {
                    Mutation::Delete(key)
                }
            });
        }
        mutations
    }

    /// A mutation that fails on its keys as they are now.
    pub(super) fn misfit(&self, rng: &mut Rng) -> Mutation {
        let key = pick(rng, &self.keys);
        let value = self.value(rng, &key);
        let is_present = self.elements.contains_key(&key);
        match (rng.u32(..4), self.is_set()) {
            (0, true) if is_present => Mutation::DeleteByHash(Sha256::digest(key).to_vec()),
            _ if is_present => Mutation::Insert(key, value),
            (0 | 1, true) => Mutation::DeleteByHash(self.hash(&key)),
            (0 | 1, false) => Mutation::Update(key, value),
            _ => Mutation::Delete(key),
        }
    }

    /// A removal by the hash of any of its keys, which only a key of the prior set survives.
    pub(super) fn any_hash(&self, rng: &mut Rng) -> Mutation {
        Mutation::DeleteByHash(self.hash(&pick(rng, &self.keys)))
    }
}

/// A mutation of the registry that may fail REG-10.
pub(super) fn doubtful_registration(rng: &mut Rng) -> Mutation {
    let id = scalars::any_id(rng);
    let entry = if rng.bool() { entries::valid(rng, id, 1) } else { entries::invalid(rng, id) };
    match rng.u32(..3) {
        0 => Mutation::Insert(key_of(id), entry),
        1 => Mutation::Update(key_of(id), entry),
        _ => Mutation::Delete(key_of(id)),
    }
}

pub(super) fn key_of(id: u16) -> Key {
    id.to_be_bytes().into()
}

fn id_of(key: &Key) -> u16 {
    u16::from_be_bytes([key[0], key[1]])
}

/// Keys whose orders by bytes, by length, by signed bytes and by text differ. Some may repeat.
pub(super) fn keys(rng: &mut Rng, shape: Shape, count: usize) -> Vec<Key> {
    const TAILS: &[&[u8]] = &[
        b"\0",
        b"\0\0",
        b"\x01",
        b"B",
        b"a",
        b"b",
        b"\x7f",
        b"\x80",
        b"\xfe",
        b"\xff",
        "\u{fffd}".as_bytes(),
        "\u{1f600}".as_bytes(),
    ];
    let stem_length = pick(rng, &[0, 0, 0, 7, 8, 32, 62]);
    let stem = scalars::bytes(rng, stem_length);
    let inbox = scalars::bytes(rng, 32);
    let mut keys = Vec::new();
    for _ in 0..count {
        let mut key = stem.clone();
        match shape {
            Shape::MapBytes | Shape::SetBytes => {
                for _ in 0..pick(rng, &[0, 1, 1, 2, 2, 3]) {
                    key.extend(pick(rng, TAILS));
                }
            }
            Shape::MapInbox | Shape::SetInbox => {
                key = inbox.clone();
                key[pick(rng, &[0, 0, 7, 8, 20, 31, 31])] = pick(rng, TAILS)[0];
            }
            Shape::Registry if one_in(rng, 4) => key = key_of(rng.u16(0x8002..=0x800B)),
            Shape::Registry => key = key_of(pick(rng, scalars::MUTABLE)),
        }
        keys.push(key);
    }
    keys
}
