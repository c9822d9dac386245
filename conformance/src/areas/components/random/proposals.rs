//! Questions of the kinds `policy` and `proposal`.

use fastrand::Rng;

use super::collections::{Collection, key_of};
use super::group::Group;
use super::scalars::{self, FLOOR, LIMITS, REGISTRY};
use super::{component, entries, family};
use crate::areas::components::format::{PolicyInput, ProposalInput, Shape};
use crate::harness::Family;
use crate::harness::random::{one_in, pick};

pub(crate) const POLICY: &[Family<PolicyInput>] = &[
    family("conditions", &["REG-12", "REG-13"], 150, conditions),
    family("ids", &["REG-11", "REG-12"], 150, ids),
];

pub(crate) const PROPOSAL: &[Family<ProposalInput>] = &[
    family("sound", &["REG-14", "REG-17"], 250, sound),
    family("flawed", &["REG-7", "REG-14", "REG-17"], 250, flawed),
    family("floors", &["REG-15"], 250, floors),
    family("gated", &["REG-28", "REG-29", "REG-30"], 120, gated),
];

/// A registry with entries that `id` could be taken for: many, or its neighbours'.
fn registry_around(rng: &mut Rng, id: u16) -> Collection {
    if one_in(rng, 20) {
        let count = pick(rng, &[300, 1_100]);
        return Collection::large(rng, Shape::Registry, count);
    }
    let mut registry = Collection::empty(Shape::Registry, Vec::new());
    for other in [id.wrapping_sub(1), id.wrapping_add(1), id ^ 0x4000, id.swap_bytes()] {
        if other != id && rng.bool() {
            let is_valid = !one_in(rng, 4);
            let entry =
                if is_valid { entries::valid(rng, other, 1) } else { entries::invalid(rng, other) };
            registry.elements.insert(key_of(other), entry);
        }
    }
    registry
}

fn conditions(rng: &mut Rng) -> PolicyInput {
    let id = pick(rng, scalars::MUTABLE);
    let mut registry = registry_around(rng, id);
    registry.elements.insert(key_of(id), entries::entry(rng.i32(0..=7), entries::policies(rng)));
    PolicyInput { component: component(id), registry: registry.snapshot().into() }
}

fn ids(rng: &mut Rng) -> PolicyInput {
    let id = if one_in(rng, 10) { scalars::ADMINS } else { scalars::any_id(rng) };
    let mut registry = registry_around(rng, id);
    let entry = match rng.u32(..6) {
        0 => None,
        1 | 2 => Some(entries::invalid(rng, id)),
        _ => Some(entries::valid(rng, id, 1)),
    };
    registry.elements.extend(entry.map(|entry| (key_of(id), entry)));
    PolicyInput { component: component(id), registry: registry.snapshot().into() }
}

fn question(group: &Group, id: u16, payload: Option<Vec<u8>>) -> ProposalInput {
    ProposalInput {
        component: component(id),
        registry: group.dictionary[&REGISTRY].clone().into(),
        prior: group.dictionary.get(&id).map(|prior| prior.clone().into()),
        payload: payload.map(Into::into),
        hardened_floor: None,
        floor: None,
    }
}

fn draw_id(rng: &mut Rng) -> u16 {
    match rng.u32(..12) {
        0 => REGISTRY,
        1..4 => pick(rng, scalars::MUTABLE),
        _ => scalars::any_id(rng),
    }
}

fn sound(rng: &mut Rng) -> ProposalInput {
    let id = draw_id(rng);
    let mut group = Group::draw(rng, &[id]);
    let payload = group.payload(rng, id);
    question(&group, id, payload)
}

/// Either the payload or the stored value is wrong.
fn flawed(rng: &mut Rng) -> ProposalInput {
    let id = draw_id(rng);
    let mut group = Group::draw(rng, &[id]);
    if id == REGISTRY || !one_in(rng, 4) {
        return question(&group, id, Some(group.flawed_payload(rng, id)));
    }
    let prior = match group.collections.get(&id) {
        Some(collection) if !one_in(rng, 4) => collection.damaged(rng),
        _ => pick(rng, &[vec![], vec![0xff]]),
    };
    group.dictionary.insert(id, prior);
    let payload = group.payload(rng, id);
    question(&group, id, payload)
}

fn floors(rng: &mut Rng) -> ProposalInput {
    let mut group = Group::draw(rng, &[FLOOR]);
    let mut stored = group.floor.text().to_owned();
    let mut proposed = group.floor.step(rng, &[-3, -1, -1, -1, 0, 1, 1, 1, 3]).text().to_owned();
    if one_in(rng, 5) {
        // The order of two different builds is left open.
        let build = pick(rng, &["+0", "+01", "+a-b.c"]);
        stored += pick(rng, &["", build]);
        proposed = group.floor.step(rng, &[-1, 0, 0, 0, 1]).text().to_owned();
        proposed += pick(rng, &["", build]);
    }
    let stored = if one_in(rng, 8) { scalars::not_a_version(rng) } else { stored.into() };
    group.dictionary.entry(FLOOR).and_modify(|floor| *floor = stored);
    let payload = match rng.u32(..20) {
        0 => None,
        1..7 => Some(scalars::not_a_version(rng)),
        _ => Some(proposed.into()),
    };
    question(&group, FLOOR, payload)
}

/// An empty delta or a long payload, with a floor at or beside the gate.
fn gated(rng: &mut Rng) -> ProposalInput {
    let (limited, limit) = pick(rng, &LIMITS);
    let id = if one_in(rng, 3) { limited } else { draw_id(rng) };
    let mut group = Group::draw(rng, &[id]);
    let payload = match group.collections.get(&id) {
        Some(collection) if !one_in(rng, 4) => Some(collection.delta(&[])),
        None if id == limited => Some(scalars::string_near(rng, limit)),
        _ => group.payload(rng, id),
    };
    let mut input = question(&group, id, payload);
    let gate = group.floor.step(rng, &[-2, -1, 0, 0, 1, 1]);
    input.hardened_floor = Some(gate.version());
    input.floor = match rng.u32(..8) {
        _ if id == FLOOR => None,
        0 => None,
        1 => Some("12.0".into()),
        _ => Some(group.floor.text().into()),
    };
    input
}
