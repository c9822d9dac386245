//! Applies a delta to an encoded snapshot (REG-3, REG-4).
//!
//! A delta touches few keys of what may be a large snapshot. So the snapshot is never decoded into
//! a collection: one walk finds where those keys lie, and the bytes between them are copied.

use std::collections::BTreeMap;
use std::ops::Range;

use sha2::{Digest, Sha256};

use super::codec::{self, Reader};
use super::{Error, Key, Mutation, Shape};

/// A key that the delta touches.
struct Slot<'a> {
    key: Key<'a>,
    /// Its element's place among the prior's elements. Empty, at the right place, if it has none.
    place: Range<usize>,
    /// Its value after the mutations so far.
    value: Option<&'a [u8]>,
}

/// A mutation whose key is known.
struct Edit<'a> {
    key: Key<'a>,
    inserts: bool,
    value: Option<&'a [u8]>,
}

pub(super) fn apply(shape: Shape, prior: &[u8], mutations: &[Mutation]) -> Result<Vec<u8>, Error> {
    let edits = resolve(shape, prior, mutations)?;
    let mut slots = locate(shape, prior, &edits)?;
    for Edit { key, inserts, value } in edits {
        let index = slots.partition_point(|slot| slot.key < key);
        let slot = &mut slots[index];
        match (inserts, slot.value) {
            (true, Some(_)) => return Err(Error::KeyExists),
            (false, None) => return Err(Error::KeyNotFound),
            _ => slot.value = value,
        }
    }

    let elements = Reader::inside_vec(prior)?.rest();
    let mut added = Vec::new();
    let mut pieces = Vec::with_capacity(slots.len());
    for Slot { key, place, value } in slots {
        value.map_or(Ok(()), |value| shape.put_element(&mut added, key, value))?;
        pieces.push((place, added.len()));
    }
    // The length comes first, and knowing it saves copying the whole snapshot a second time.
    let length =
        elements.len() + added.len() - pieces.iter().map(|(place, _)| place.len()).sum::<usize>();
    let (mut spliced, mut copied, mut taken) = (Vec::with_capacity(4 + length), 0, 0);
    codec::put_varint(&mut spliced, length)?;
    for (place, end) in pieces {
        spliced.extend_from_slice(&elements[copied..place.start]);
        spliced.extend_from_slice(&added[taken..end]);
        (copied, taken) = (place.end, end);
    }
    spliced.extend_from_slice(&elements[copied..]);
    Ok(spliced)
}

/// Replaces each hash by the key of `prior` that it stands for (REG-4).
fn resolve<'a>(
    shape: Shape,
    prior: &'a [u8],
    mutations: &[Mutation<'a>],
) -> Result<Vec<Edit<'a>>, Error> {
    let mut keys = BTreeMap::<[u8; 32], Key>::new();
    if has_hashes(mutations) {
        shape.walk(prior, |element| {
            keys.insert(Sha256::digest(element.encoded).into(), element.key);
        })?;
    }
    let edit = |mutation: &Mutation<'a>| {
        let (key, inserts, value) = match *mutation {
            Mutation::Insert(key, value) => (key, true, Some(value)),
            Mutation::Update(key, value) => (key, false, Some(value)),
            Mutation::Delete(key) => (key, false, None),
            Mutation::DeleteByHash(hash) => {
                (*keys.get(hash).ok_or(Error::KeyNotFound)?, false, None)
            }
        };
        Ok(Edit { key, inserts, value })
    };
    mutations.iter().map(edit).collect()
}

pub(super) fn has_hashes(mutations: &[Mutation]) -> bool {
    mutations.iter().any(|mutation| matches!(mutation, Mutation::DeleteByHash(_)))
}

/// One slot for each key of `edits`, in key order. All of `prior` is checked on the way.
fn locate<'a>(shape: Shape, prior: &'a [u8], edits: &[Edit<'a>]) -> Result<Vec<Slot<'a>>, Error> {
    let mut keys: Vec<_> = edits.iter().map(|edit| edit.key).collect();
    keys.sort_unstable();
    keys.dedup();

    let mut slots = Vec::with_capacity(keys.len());
    let mut keys = keys.into_iter().peekable();
    let mut offset = 0;
    shape.walk(prior, |element| {
        let end = offset + element.encoded.len();
        while let Some(&key) = keys.peek().filter(|&key| *key <= element.key) {
            slots.push(match key == element.key {
                true => Slot { key, place: offset..end, value: Some(element.value) },
                false => Slot { key, place: offset..offset, value: None },
            });
            keys.next();
        }
        offset = end;
    })?;
    slots.extend(keys.map(|key| Slot { key, place: offset..offset, value: None }));
    Ok(slots)
}
