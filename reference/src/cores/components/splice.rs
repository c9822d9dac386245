//! Applies a delta to an encoded snapshot (REG-3, REG-4).
//!
//! A delta touches few keys of what may be a large snapshot. So the snapshot is never decoded into
//! a collection: one walk finds where those keys lie, and the bytes between them are copied.

use std::collections::BTreeMap;
use std::ops::Range;

use sha2::{Digest, Sha256};

use super::codec::{self, Reader};
use super::collection::Rank;
use super::{Error, Key, Mutation, Shape};

/// A mutation whose key is known.
struct Edit {
    inserts: bool,
    keeps: bool,
    /// Where its element lies among those of all edits.
    element: Range<usize>,
}

/// A key that the delta touches.
struct Slot<'a> {
    /// Its element's place among the prior's elements. Empty, at the right place, if it has none.
    place: Range<usize>,
    /// The numbers of its edits, in order, each with the key's rank.
    edits: &'a [(Rank<'a>, usize)],
}

pub(super) fn apply(shape: Shape, prior: &[u8], mutations: &[Mutation]) -> Result<Vec<u8>, Error> {
    let (edits, new) = resolve(shape, prior, mutations)?;
    let mut order = Vec::with_capacity(edits.len());
    for (number, edit) in edits.iter().enumerate() {
        let rank = shape.read_rank(&mut Reader::new(&new[edit.element.clone()]))?;
        order.push((rank, number));
    }
    order.sort_unstable();
    let slots = locate(shape, prior, &order)?;

    // The delta fails as its first bad mutation does.
    let failures = slots.iter().filter_map(|slot| first_failure(slot, &edits));
    if let Some(number) = failures.min() {
        return Err(if edits[number].inserts { Error::KeyExists } else { Error::KeyNotFound });
    }

    let elements = Reader::inside_vec(prior)?.rest();
    let mut length = elements.len();
    for slot in &slots {
        length += replacement(slot, &edits, &new).len();
        length -= slot.place.len();
    }
    let mut spliced = Vec::with_capacity(4 + length);
    let mut copied = 0;
    codec::put_varint(&mut spliced, length)?;
    for slot in &slots {
        spliced.extend_from_slice(&elements[copied..slot.place.start]);
        spliced.extend_from_slice(replacement(slot, &edits, &new));
        copied = slot.place.end;
    }
    spliced.extend_from_slice(&elements[copied..]);
    Ok(spliced)
}

/// What takes a key's place: the element of its last edit, or nothing if that deletes it.
fn replacement<'a>(slot: &Slot, edits: &[Edit], new: &'a [u8]) -> &'a [u8] {
    match slot.edits.last().map(|&(_, number)| &edits[number]) {
        Some(last) if last.keeps => &new[last.element.clone()],
        _ => &[],
    }
}

/// The first edit of a key that inserts it while it is present, or needs it while it is absent.
fn first_failure(slot: &Slot, edits: &[Edit]) -> Option<usize> {
    let mut present = !slot.place.is_empty();
    for &(_, number) in slot.edits {
        if edits[number].inserts == present {
            return Some(number);
        }
        present = edits[number].keeps;
    }
    None
}

/// The edits, and their elements end to end. A hash stands for a key of `prior` (REG-4).
fn resolve(
    shape: Shape,
    prior: &[u8],
    mutations: &[Mutation],
) -> Result<(Vec<Edit>, Vec<u8>), Error> {
    let mut keys = BTreeMap::<[u8; 32], Result<Key, Error>>::new();
    if has_hashes(mutations) {
        shape.walk(prior, |element| {
            keys.insert(Sha256::digest(element.encoded).into(), shape.key_of(&element));
        })?;
    }
    let mut edits = Vec::with_capacity(mutations.len());
    let mut elements = Vec::new();
    for mutation in mutations {
        let (key, value) = match *mutation {
            Mutation::Insert(key, value) | Mutation::Update(key, value) => (key, Some(value)),
            Mutation::Delete(key) => (key, None),
            Mutation::DeleteByHash(hash) => ((*keys.get(hash).ok_or(Error::KeyNotFound)?)?, None),
        };
        let start = elements.len();
        let inserts = matches!(mutation, Mutation::Insert(..));
        shape.put_element(&mut elements, key, value.unwrap_or_default())?;
        edits.push(Edit { inserts, keeps: value.is_some(), element: start..elements.len() });
    }
    Ok((edits, elements))
}

pub(super) fn has_hashes(mutations: &[Mutation]) -> bool {
    mutations.iter().any(|mutation| matches!(mutation, Mutation::DeleteByHash(_)))
}

/// One slot for each key of `order`, which is sorted. All of `prior` is checked on the way.
fn locate<'a>(
    shape: Shape,
    prior: &[u8],
    order: &'a [(Rank<'a>, usize)],
) -> Result<Vec<Slot<'a>>, Error> {
    let keys = order.chunk_by(|a, b| a.0 == b.0);
    let mut slots: Vec<_> = keys.map(|edits| Slot { place: 0..0, edits }).collect();
    let mut placed = 0;
    let mut offset = 0;
    shape.walk(prior, |element| {
        let end = offset + element.encoded.len();
        while let Some(slot) = slots.get_mut(placed).filter(|slot| slot.edits[0].0 <= element.rank)
        {
            slot.place = offset..if slot.edits[0].0 == element.rank { end } else { offset };
            placed += 1;
        }
        offset = end;
    })?;
    for slot in &mut slots[placed..] {
        slot.place = offset..offset;
    }
    Ok(slots)
}
