//! Entries of the registry, and questions of the kinds `entry_encode` and `entry_validate`.

use fastrand::Rng;

use super::protobuf::Writer;
use super::scalars::{self, ADMINS};
use super::{below, component, family};
use crate::areas::components::format::{
    ByOperation, EntryEncodeInput, EntryValidateInput, Metadata, Policy,
};
use crate::harness::Family;
use crate::harness::random::{near, one_in, pick};

pub(crate) const ENTRY_ENCODE: &[Family<EntryEncodeInput>] =
    &[family("policies", &["REG-8"], 120, encode)];

pub(crate) const ENTRY_VALIDATE: &[Family<EntryValidateInput>] = &[
    family("checks", &["REG-9"], 200, validate_checks),
    family("protobuf", &["REG-8"], 120, validate_protobuf),
    family("depth", &["REG-8"], 16, validate_depth),
];

/// The most conditions that can be inside each other (REG-8).
const DEEPEST: u32 = 49;

/// Numbers that are no type and no base, although a few of their bits are one.
const UNKNOWN: &[i32] = &[0, 0, 7, 127, 128, 129, 257, 16_384, 65_537, i32::MAX, -1, i32::MIN];

type Policies = ByOperation<Option<Policy>>;

pub(super) fn base(number: i32) -> Policy {
    Policy { base: Some(number), ..Policy::default() }
}

fn condition(is_and: bool, policies: Vec<Policy>) -> Policy {
    let none = Policy::default();
    if is_and {
        Policy { and: Some(policies), ..none }
    } else {
        Policy { any: Some(policies), ..none }
    }
}

/// Any policy, with at most `depth` conditions inside each other.
pub(super) fn policy(rng: &mut Rng, depth: u32) -> Policy {
    match rng.u32(..24) {
        0 => Policy::default(),
        1 => base(5),
        2 => base(pick(rng, UNKNOWN)),
        3..14 if depth > 0 => {
            let width = pick(rng, &[0, 1, 2, 2, 2, 3, 3, 4]);
            condition(rng.bool(), (0..width).map(|_| policy(rng, depth - 1)).collect())
        }
        _ => base(rng.i32(1..=4)),
    }
}

/// A policy inside exactly `depth` conditions.
fn deep(rng: &mut Rng, depth: u32) -> Policy {
    let mut policy = base(rng.i32(1..=4));
    for _ in 0..depth {
        policy = condition(rng.bool(), vec![policy]);
    }
    policy
}

/// A condition that only its last policy decides. With 32 or 4,096, its length needs another byte.
fn wide(rng: &mut Rng) -> Policy {
    let is_and = rng.bool();
    let width = if one_in(rng, 6) { 4_096 } else { pick(rng, &[32, 32, 64, 257]) };
    let mut policies = vec![base(if is_and { 1 } else { 2 }); near(rng, width) as usize - 1];
    policies.push(base(rng.i32(3..=4)));
    condition(is_and, policies)
}

/// Three policies, of which one may be very deep or very wide.
pub(super) fn policies(rng: &mut Rng) -> [Policy; 3] {
    let mut policies = [0; 3].map(|_| policy(rng, 3));
    match rng.u32(..12) {
        0 => {
            let depth = pick(rng, &[11, 33, DEEPEST]);
            policies[below(rng, 3)] = deep(rng, depth);
        }
        1 => policies[below(rng, 3)] = wide(rng),
        _ => {}
    }
    policies
}

fn permissions([insert, update, delete]: [Option<Policy>; 3]) -> Option<Policies> {
    Some(ByOperation { insert, update, delete })
}

fn complete(r#type: i32, policies: [Policy; 3]) -> Metadata {
    Metadata { r#type, permissions: permissions(policies.map(Some)), external: None }
}

/// The bytes of an entry with these policies for insert, update and delete.
pub(super) fn entry(component_type: i32, policies: [Policy; 3]) -> Vec<u8> {
    Writer(None).entry(&complete(component_type, policies))
}

/// A short entry that is valid for `id`, if any is. An encoder may not have written it so.
pub(super) fn valid(rng: &mut Rng, id: u16, component_type: i32) -> Vec<u8> {
    let policies = [0; 3].map(|_| match id {
        ADMINS => base(rng.i32(3..=4)),
        _ if one_in(rng, 5) => policy(rng, 1),
        _ => base(pick(rng, &[1, 1, 1, 2, 3, 3, 4])),
    });
    let is_odd = one_in(rng, 5);
    Writer(if is_odd { Some(rng) } else { None }).entry(&complete(component_type, policies))
}

/// An entry with one flaw, which would otherwise allow everything that it can.
pub(super) fn invalid(rng: &mut Rng, id: u16) -> Vec<u8> {
    let allow = base(if id == ADMINS { 3 } else { 1 });
    let mut policies = [0; 3].map(|_| Some(allow.clone()));
    let flawed = &mut policies[below(rng, 3)];
    match rng.u32(..7) {
        0..4 if id == ADMINS => {
            let loose = [base(1), base(2), base(0), base(5), condition(rng.bool(), vec![base(4)])];
            *flawed = Some(pick(rng, &loose));
        }
        0 => return Vec::new(),
        1 => {
            return Writer(None).entry(&Metadata {
                r#type: 1,
                permissions: None,
                external: permissions(policies),
            });
        }
        2 | 3 => return undecodable(rng, entry(1, [0; 3].map(|_| allow.clone()))),
        _ => *flawed = None,
    }
    Writer(None).entry(&Metadata { r#type: 1, permissions: permissions(policies), external: None })
}

/// What no decoder of protobuf takes.
fn undecodable(rng: &mut Rng, mut entry: Vec<u8>) -> Vec<u8> {
    const TAILS: &[&[u8]] = &[
        // A tag alone, a varint cut short, and one of eleven bytes.
        b"\x08",
        b"\x08\x80",
        b"\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01",
        // Field 0, and wire types 6 and 7.
        b"\x00\x00",
        b"\x26\x00",
        b"\x27\x00",
        // Unknown fields that are cut short.
        b"\x22\x02\x00",
        b"\x25\x00\x00\x00",
        b"\x21\x00\x00\x00\x00",
        // Permissions for external committers, with a policy that is cut short.
        b"\x1a\x03\x0a\x01\x08",
    ];
    if one_in(rng, 6) {
        entry.pop();
    } else {
        entry.extend(pick(rng, TAILS));
    }
    entry
}

/// Metadata that may lack anything.
fn metadata(rng: &mut Rng) -> Metadata {
    let r#type = if one_in(rng, 3) { pick(rng, UNKNOWN) } else { rng.i32(1..=6) };
    let mut metadata = Metadata { r#type, permissions: None, external: None };
    if !one_in(rng, 10) {
        metadata.permissions =
            permissions(policies(rng).map(|p| Some(p).filter(|_| !one_in(rng, 8))));
    }
    if one_in(rng, 3) {
        metadata.external =
            permissions([0; 3].map(|_| Some(policy(rng, 1)).filter(|_| rng.bool())));
    }
    metadata
}

fn encode(rng: &mut Rng) -> EntryEncodeInput {
    EntryEncodeInput { metadata: metadata(rng) }
}

/// An entry may have several flaws, because REG-9 puts all of them in order.
fn validate_checks(rng: &mut Rng) -> EntryValidateInput {
    let id = if one_in(rng, 4) { ADMINS } else { scalars::any_id(rng) };
    let entry = match rng.u32(..5) {
        0 | 1 => invalid(rng, id),
        2 => valid(rng, id, 6),
        _ if id == ADMINS => {
            let policies = [0; 3].map(|_| pick(rng, &[None, Some(1), Some(3), Some(4)]).map(base));
            let permissions = permissions(policies);
            Writer(None).entry(&Metadata { r#type: 6, permissions, external: None })
        }
        _ => Writer(None).entry(&metadata(rng)),
    };
    EntryValidateInput { component: component(id), entry: entry.into() }
}

fn validate_protobuf(rng: &mut Rng) -> EntryValidateInput {
    let mut metadata = complete(rng.i32(0..=6), [0; 3].map(|_| policy(rng, 2)));
    if rng.bool() {
        metadata.external = permissions([None, Some(policy(rng, 1)), None]);
    }
    let mut entry = Writer(Some(rng)).entry(&metadata);
    if one_in(rng, 3) {
        entry = undecodable(rng, entry);
    }
    EntryValidateInput { component: component(pick(rng, scalars::MUTABLE)), entry: entry.into() }
}

fn validate_depth(rng: &mut Rng) -> EntryValidateInput {
    let depth = pick(rng, &[DEEPEST - 1, DEEPEST, DEEPEST, DEEPEST + 1, DEEPEST + 1]);
    let mut policies = [1, 3, 4].map(base);
    let mut metadata = complete(1, policies.clone());
    policies[below(rng, 3)] = deep(rng, depth);
    let place = if one_in(rng, 3) { &mut metadata.external } else { &mut metadata.permissions };
    *place = permissions(policies.map(Some));
    EntryValidateInput { component: component(0xC000), entry: Writer(None).entry(&metadata).into() }
}
