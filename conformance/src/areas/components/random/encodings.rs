//! Questions of the kinds `decode`, `delta` and `mls_encode`.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::collections::{self, Collection, Mutation, SHAPES};
use super::{component, entries, family, scalars, shuffle, wire};
use crate::areas::components::format::{
    DecodeInput, Decoded, DeltaInput, Layout, Listing, MlsEncodeInput, Shape,
};
use crate::harness::Family;
use crate::harness::random::{near, one_in, pick};

pub(crate) const DECODE: &[Family<DecodeInput>] = &[
    family("ids", &["REG-1"], 60, decode_id),
    family("whole", &["REG-1", "REG-2"], 120, decode_whole),
    family("damaged", &["REG-1", "REG-2"], 400, decode_damaged),
    family("sizes", &["REG-1"], 70, decode_sized),
];

pub(crate) const DELTA: &[Family<DeltaInput>] = &[
    family("fitting", &["REG-3"], 150, delta_fitting),
    family("misfit", &["REG-3", "REG-4"], 150, delta_misfit),
    family("damaged", &["REG-1", "REG-3"], 120, delta_damaged),
    family("registry", &["REG-10", "REG-11"], 120, delta_of_registry),
    family("sizes", &["REG-3"], 60, delta_sized),
];

pub(crate) const MLS_ENCODE: &[Family<MlsEncodeInput>] = &[
    family("proposals", &["REG-5"], 50, encode_proposal),
    family("dictionaries", &["REG-5"], 50, encode_dictionary),
    family("deltas", &["REG-1"], 60, encode_delta),
];

/// A length at or beside one where a varint, or a machine's integer, needs another byte.
fn edge(rng: &mut Rng) -> usize {
    let edge = if one_in(rng, 20) { 65_536 } else { pick(rng, &[64, 64, 256, 16_384, 16_384]) };
    near(rng, edge) as usize
}

/// A number of elements just past a likely limit. 497 inbox ids are the fewest that fill 16,384 bytes.
fn crowd(rng: &mut Rng) -> u16 {
    pick(rng, &[257, 496, 497, 1_025, 1_025])
}

fn small(rng: &mut Rng) -> Collection {
    let shape = pick(rng, &SHAPES);
    let count = pick(rng, &[1, 3, 6, 12]);
    Collection::draw(rng, shape, count)
}

fn layout(shape: Shape, is_delta: bool) -> Layout {
    let (snapshot, delta) = match shape {
        Shape::MapBytes => (Layout::MapBytes, Layout::MapBytesDelta),
        Shape::MapInbox => (Layout::MapInbox, Layout::MapInboxDelta),
        Shape::SetBytes => (Layout::SetBytes, Layout::SetBytesDelta),
        Shape::SetInbox => (Layout::SetInbox, Layout::SetInboxDelta),
        Shape::Registry => (Layout::Registry, Layout::RegistryDelta),
    };
    if is_delta { delta } else { snapshot }
}

fn decode_id(rng: &mut Rng) -> DecodeInput {
    let (shape, pieces) = if one_in(rng, 3) {
        (
            Layout::InboxId,
            vec![wire::Piece::InboxVersion, wire::Piece::Bytes(scalars::bytes(rng, 32))],
        )
    } else {
        let id = if rng.bool() { pick(rng, scalars::UNREGISTRABLE) } else { scalars::any_id(rng) };
        (Layout::ComponentId, vec![wire::Piece::ComponentId(id)])
    };
    let bytes = if rng.bool() { wire::bare(&pieces) } else { wire::bare_damaged(rng, &pieces) };
    DecodeInput { shape, bytes: bytes.into() }
}

/// `decode` does not look into entries, so a registry may hold any id with any bytes.
fn loose(rng: &mut Rng) -> Collection {
    let mut collection = small(rng);
    if collection.shape == Shape::Registry {
        for _ in 0..3 {
            let key = collections::key_of(scalars::any_id(rng));
            collection.elements.insert(key.clone(), scalars::short_bytes(rng));
            collection.keys.push(key);
        }
    }
    collection
}

/// Mutations in any order, which need not fit the collection.
fn loose_mutations(rng: &mut Rng, collection: &mut Collection) -> Vec<Mutation> {
    let count = pick(rng, &[0, 1, 2, 5, 9]);
    let mut mutations = collection.mutate(rng, count);
    if one_in(rng, 3) {
        mutations.extend(mutations.last().cloned());
    }
    shuffle(rng, &mut mutations);
    mutations
}

fn decode_whole(rng: &mut Rng) -> DecodeInput {
    let mut collection = loose(rng);
    let is_delta = rng.bool();
    let mutations = loose_mutations(rng, &mut collection);
    let bytes = if is_delta { collection.delta(&mutations) } else { collection.snapshot() };
    DecodeInput { shape: layout(collection.shape, is_delta), bytes: bytes.into() }
}

fn decode_damaged(rng: &mut Rng) -> DecodeInput {
    let mut collection = loose(rng);
    let is_delta = rng.bool();
    let mutations = loose_mutations(rng, &mut collection);
    let bytes = if is_delta {
        wire::vec_damaged(rng, &collection.delta_pieces(&mutations))
    } else {
        collection.damaged(rng)
    };
    DecodeInput { shape: layout(collection.shape, is_delta), bytes: bytes.into() }
}

/// It has many elements, or a key or value whose length is at an edge.
fn sized(rng: &mut Rng) -> Collection {
    let shape = pick(rng, &SHAPES);
    if shape == Shape::SetInbox || one_in(rng, 4) {
        let count = crowd(rng);
        return Collection::large(rng, shape, count);
    }
    let mut collection = Collection::draw(rng, shape, 3);
    let length = edge(rng);
    let long = scalars::bytes(rng, length);
    if shape == Shape::SetBytes || (shape == Shape::MapBytes && rng.bool()) {
        collection.elements.insert(long, Vec::new());
    } else {
        collection.elements.insert(collection.keys[0].clone(), long);
    }
    collection
}

fn inserts(collection: &Collection) -> Vec<Mutation> {
    let elements = collection.elements.clone().into_iter().rev();
    elements.map(|(key, value)| Mutation::Insert(key, value)).collect()
}

fn decode_sized(rng: &mut Rng) -> DecodeInput {
    let collection = sized(rng);
    let is_delta = rng.bool();
    let pieces =
        if is_delta { collection.delta_pieces(&inserts(&collection)) } else { collection.pieces() };
    let bytes = if one_in(rng, 5) { wire::vec_damaged(rng, &pieces) } else { wire::vec(&pieces) };
    DecodeInput { shape: layout(collection.shape, is_delta), bytes: bytes.into() }
}

fn delta_input(rng: &mut Rng, prior: &Collection, mutations: &[Mutation]) -> DeltaInput {
    let is_absent = prior.elements.is_empty() && rng.bool();
    let snapshot = if is_absent { None } else { Some(prior.snapshot().into()) };
    DeltaInput { shape: prior.shape, prior: snapshot, delta: prior.delta(mutations).into() }
}

fn delta_fitting(rng: &mut Rng) -> DeltaInput {
    let prior = small(rng);
    let count = pick(rng, &[0, 1, 2, 4, 8, 20]);
    let mutations = prior.clone().mutate(rng, count);
    delta_input(rng, &prior, &mutations)
}

/// One mutation fails, or two, of which REG-3 and REG-4 say which gives the error.
fn delta_misfit(rng: &mut Rng) -> DeltaInput {
    let prior = small(rng);
    let mut collection = prior.clone();
    let mut mutations = Vec::new();
    for _ in 0..pick(rng, &[1, 1, 2]) {
        let count = pick(rng, &[0, 1, 3]);
        mutations.extend(collection.mutate(rng, count));
        let by_hash = collection.is_set() && one_in(rng, 3);
        mutations.push(if by_hash { collection.any_hash(rng) } else { collection.misfit(rng) });
    }
    let count = pick(rng, &[0, 2]);
    mutations.extend(collection.mutate(rng, count));
    delta_input(rng, &prior, &mutations)
}

fn delta_damaged(rng: &mut Rng) -> DeltaInput {
    let prior = small(rng);
    let count = pick(rng, &[0, 1, 3]);
    let mut mutations = prior.clone().mutate(rng, count);
    if one_in(rng, 4) {
        mutations.insert(0, prior.misfit(rng));
    }
    let mut input = delta_input(rng, &prior, &mutations);
    match rng.u32(..8) {
        0 => input.prior = Some(Vec::new().into()),
        1..4 => input.prior = Some(prior.damaged(rng).into()),
        _ => input.delta = wire::vec_damaged(rng, &prior.delta_pieces(&mutations)).into(),
    }
    input
}

/// At most one mutation fails REG-10, whose error comes before those of the prior and its keys.
fn delta_of_registry(rng: &mut Rng) -> DeltaInput {
    let mut prior = Collection::draw(rng, Shape::Registry, 4);
    for _ in 0..rng.u32(..3) {
        let id = scalars::any_id(rng);
        prior.elements.insert(collections::key_of(id), entries::invalid(rng, id));
    }
    let count = pick(rng, &[0, 1, 3]);
    let mut mutations = prior.clone().mutate(rng, count);
    if one_in(rng, 6) {
        mutations.insert(0, prior.misfit(rng));
    }
    let place = super::below(rng, mutations.len() + 1);
    mutations.insert(place, collections::doubtful_registration(rng));
    let mut input = delta_input(rng, &prior, &mutations);
    if one_in(rng, 10) {
        input.prior = Some(prior.damaged(rng).into());
    }
    input
}

/// The result is exactly as long as an edge, or the prior or the delta has many elements.
fn delta_sized(rng: &mut Rng) -> DeltaInput {
    let shape = pick(rng, &SHAPES);
    if shape == Shape::SetInbox || one_in(rng, 4) {
        let count = crowd(rng);
        let prior = Collection::large(rng, shape, count);
        let count = if shape == Shape::Registry { 3 } else { pick(rng, &[1, 3, count.into()]) };
        let mutations = prior.clone().mutate(rng, count);
        return delta_input(rng, &prior, &mutations);
    }
    let mut prior = Collection::draw(rng, shape, 1);
    let mut result = prior.clone();
    let mutations = result.mutate(rng, 1);
    prior.elements.extend(result.filler(edge(rng)));
    delta_input(rng, &prior, &mutations)
}

fn encode_proposal(rng: &mut Rng) -> MlsEncodeInput {
    let length = if one_in(rng, 3) { pick(rng, &[0, 0, 1]) } else { edge(rng) };
    let payload = if one_in(rng, 6) { None } else { Some(scalars::bytes(rng, length).into()) };
    MlsEncodeInput::Proposal { component: component(scalars::any_id(rng)), payload }
}

fn encode_dictionary(rng: &mut Rng) -> MlsEncodeInput {
    let mut values = BTreeMap::new();
    let count = pick(rng, &[0, 1, 1, 1, 2, 5, 12, 12, 300]);
    while values.len() < count {
        // A lone value of an edge's length, less that of its id and prefix, puts the whole there.
        let value = if count == 1 || one_in(rng, 2 * count as u32) {
            let length = edge(rng) - pick(rng, &[0, 3, 4]);
            scalars::bytes(rng, length)
        } else {
            scalars::short_bytes(rng)
        };
        values.insert(component(scalars::any_id(rng)), value.into());
    }
    let mut listing = Vec::from_iter(values);
    shuffle(rng, &mut listing);
    MlsEncodeInput::Dictionary { dictionary: Listing(listing) }
}

fn encode_delta(rng: &mut Rng) -> MlsEncodeInput {
    let is_sized = one_in(rng, 3);
    let mut collection = if is_sized { sized(rng) } else { loose(rng) };
    let mutations =
        if is_sized { inserts(&collection) } else { loose_mutations(rng, &mut collection) };
    let is_set = collection.is_set();
    let mutations = mutations.into_iter().map(|mutation| listed(mutation, is_set)).collect();
    MlsEncodeInput::Delta { of: collection.shape, mutations }
}

/// A mutation as `decode` gives it.
fn listed(mutation: Mutation, is_set: bool) -> Vec<Decoded> {
    let (name, parts) = match mutation {
        Mutation::Insert(key, _) if is_set => ("insert", vec![key]),
        Mutation::Insert(key, value) => ("insert", vec![key, value]),
        Mutation::Update(key, value) => ("update", vec![key, value]),
        Mutation::Delete(key) if is_set => ("remove", vec![key]),
        Mutation::Delete(key) => ("delete", vec![key]),
        Mutation::DeleteByHash(hash) => ("remove_by_hash", vec![hash]),
    };
    let mut listed = vec![Decoded::Operation(name.into())];
    listed.extend(parts.into_iter().map(|part| Decoded::Bytes(part.into())));
    listed
}
