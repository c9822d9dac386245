//! Questions of the kinds `commit`, `batch` and `select`.

use fastrand::Rng;

use super::collections::{Collection, Mutation, key_of};
use super::draft::{Draft, inbox};
use super::group::{self, CONVERSATION_TYPE, CREATOR, DM_MEMBERS, Group, ONESHOT_MESSAGE};
use super::scalars::{self, ADMINS, FLOOR, LIMITS, MEMBERSHIP, REGISTRY, SUPER_ADMINS};
use super::{below, entries, family, shuffle};
use crate::areas::components::format::{By, CommitInput, Inbox, Shape};
use crate::harness::Family;
use crate::harness::random::{one_in, pick};

pub(crate) const COMMIT: &[Family<CommitInput>] = &[
    family("mixed", &["REG-18", "REG-21", "REG-22"], 200, |rng| mixed(rng, false).commit(rng)),
    family("rights", &["REG-22", "REG-26"], 120, |rng| rights(rng, false).commit(rng)),
    family("floors", &["REG-19", "REG-25"], 150, |rng| floors(rng, false).commit(rng)),
    family("state", &["REG-23"], 120, |rng| state(rng).commit(rng)),
    family("membership", &["REG-24"], 120, |rng| membership(rng, false).commit(rng)),
    family("moves", &["REG-24"], 50, moves),
    family("large", &["REG-21", "REG-22"], 8, large),
    family("gated", &["REG-28", "REG-31", "REG-32"], 150, |rng| any(rng, true).commit(rng)),
    family("lookahead", &["REG-33", "REG-34"], 80, |rng| lookahead(rng, true).commit(rng)),
];

pub(crate) const BATCH: &[Family<CommitInput>] = &[
    family("limits", &["REG-27"], 80, limits),
    family("plans", &["REG-35", "REG-36"], 120, plans),
];

pub(crate) const SELECT: &[Family<CommitInput>] =
    &[family("conflicts", &["REG-36"], 80, conflicts)];

/// A few components, so that proposals meet.
fn focus(rng: &mut Rng, count: usize) -> Vec<u16> {
    let mut ids = Vec::new();
    for _ in 0..count {
        ids.push(match rng.u32(..16) {
            0..7 => pick(rng, scalars::MUTABLE),
            7 => pick(rng, scalars::IMMUTABLE),
            8 => pick(rng, &[DM_MEMBERS, ONESHOT_MESSAGE, CREATOR, 0x7FFF, 0xFF00]),
            _ => rng.u16(0x8000..=0x800B),
        });
    }
    ids
}

fn any(rng: &mut Rng, is_gated: bool) -> Draft {
    pick(rng, &[mixed, mixed, rights, floors, membership, lookahead, super_admins])(rng, is_gated)
}

/// Sound proposals, often with one or two among them that may not be.
fn mixed(rng: &mut Rng, is_gated: bool) -> Draft {
    let count = pick(rng, &[1, 2, 3, 5]);
    let focus = focus(rng, count);
    let group = Group::draw(rng, &focus);
    let mut draft = Draft::new(rng, group, is_gated);
    for _ in 0..pick(rng, &[1, 2, 3, 6]) {
        draft.add_sound(rng, &focus);
    }
    for _ in 0..pick(rng, &[0, 0, 1, 1, 2]) {
        draft.add_doubtful(rng, &focus);
    }
    draft
}

/// A super admin changes a role or an entry, in the commit in which someone relies on it.
fn rights(rng: &mut Rng, is_gated: bool) -> Draft {
    let id = if one_in(rng, 3) { 0x8004 } else { pick(rng, scalars::MUTABLE) };
    let mut group = Group::draw(rng, &[id, ADMINS]);
    let governed = pick(rng, &[REGISTRY, REGISTRY, SUPER_ADMINS, ADMINS]);
    let writer = pick(rng, &group.members[1..]);
    let mut target = if governed == REGISTRY { key_of(id) } else { writer.clone() };
    if governed != REGISTRY {
        let needed = if governed == ADMINS { 3 } else { 4 };
        group.register(
            id,
            Some(entries::entry(group.type_number(id), [needed; 3].map(entries::base))),
        );
    } else if one_in(rng, 8) {
        target = key_of(ADMINS);
    }
    let mut draft = Draft::new(rng, group, is_gated);
    let mut list = draft.group.collections[&governed].clone();
    list.keys = vec![target];
    let count = pick(rng, &[1, 1, 2]);
    let mutations = list.mutate(rng, count);
    draft.add(&draft.super_admin(), governed, Some(list.delta(&mutations)));
    let payload = draft.group.payload(rng, id);
    draft.add(&writer, id, payload);
    draft.shuffle(rng);
    draft
}

/// Components are registered and written in one commit, in any order.
fn lookahead(rng: &mut Rng, is_gated: bool) -> Draft {
    let ids = [pick(rng, scalars::MUTABLE), pick(rng, &[0x8004, 0xC002, 0xBE00, 0xFD00])];
    let mut group = Group::draw(rng, &ids);
    for id in ids {
        let stored = if one_in(rng, 8) { Some(entries::invalid(rng, id)) } else { None };
        group.register(id, stored);
    }
    let mut draft = Draft::new(rng, group, is_gated);
    let registry = draft.group.collections[&REGISTRY].clone();
    for &id in &ids[..pick(rng, &[1, 1, 2])] {
        let mut mutations = Vec::new();
        if registry.elements.contains_key(&key_of(id)) {
            mutations.push(Mutation::Delete(key_of(id)));
        }
        mutations.push(Mutation::Insert(key_of(id), draft.group.entry(rng, id)));
        let later = entries::valid(rng, id, 1);
        match rng.u32(..8) {
            0 => mutations.push(Mutation::Update(key_of(id), later)),
            1 => mutations.push(Mutation::Delete(key_of(id))),
            2 => mutations
                .extend([Mutation::Delete(key_of(id)), Mutation::Insert(key_of(id), later)]),
            _ => {}
        }
        for part in mutations.chunks(pick(rng, &[1, 9])) {
            draft.add(&draft.super_admin(), REGISTRY, Some(registry.delta(part)));
        }
        let writer = if rng.bool() { draft.super_admin() } else { pick(rng, &draft.group.members) };
        let payload = draft.group.payload(rng, id);
        draft.add(&writer, id, payload);
    }
    if one_in(rng, 3) {
        draft.shuffle(rng);
    }
    draft
}

/// The stored floor, the proposed ones and the client's version are close together.
fn floors(rng: &mut Rng, is_gated: bool) -> Draft {
    let focus = [FLOOR, pick(rng, scalars::MUTABLE)];
    let mut group = Group::draw(rng, &focus);
    group.register(FLOOR, Some(entries::entry(2, [4; 3].map(entries::base))));
    match rng.u32(..8) {
        0 => group.dictionary.insert(FLOOR, scalars::not_a_version(rng)),
        1 => group.dictionary.remove(&FLOOR),
        _ => None,
    };
    let mut draft = Draft::new(rng, group, is_gated);
    let client = draft.group.floor.step(rng, &[-1, -1, 0, 0, 1, 1, 2, 2, 3, 3]);
    draft.input.client_version = client.version();
    for _ in 0..pick(rng, &[0, 1, 1, 2, 2, 3]) {
        let payload = if one_in(rng, 3) {
            Some(draft.group.flawed_payload(rng, FLOOR))
        } else {
            draft.group.payload(rng, FLOOR)
        };
        draft.add(&draft.super_admin(), FLOOR, payload);
    }
    if one_in(rng, 3) {
        draft.add_doubtful(rng, &focus);
    }
    draft
}

/// One stored value is absent or damaged, which matters only for those that REG-23 and REG-24 name.
fn state(rng: &mut Rng) -> Draft {
    let written = pick(rng, scalars::MUTABLE);
    let mut group = Group::draw(rng, &[written]);
    let id = match rng.u32(..20) {
        0..11 => rng.u16(0x8000..=0x800B),
        11 => 0xC002,
        _ => rng.u16(ONESHOT_MESSAGE..=CONVERSATION_TYPE),
    };
    let creator = &group.dictionary[&CREATOR];
    let value = match id {
        CONVERSATION_TYPE => {
            let values: [&[u8]; 7] =
                [&[], &[1], &[0; 4], &[0, 0, 0, 5], &[1, 0, 0, 0], &[0, 0, 1, 1], &[0, 0, 0, 1, 0]];
            pick(rng, &values).into()
        }
        CREATOR => {
            let values =
                [&[], &creator[1..], &[&[1], &creator[1..]].concat(), &creator.repeat(2)[..34]];
            pick(rng, &values).into()
        }
        DM_MEMBERS => {
            let mut members = Collection::empty(Shape::SetInbox, Vec::new());
            members.elements = group::keys_alone(&group.members[..below(rng, 4)]);
            members.snapshot()
        }
        ONESHOT_MESSAGE => pick(rng, &[&b""[..], b"\xff", b"\x0a\x01"]).into(),
        MEMBERSHIP if rng.bool() => {
            let mut membership = group.collections[&id].clone();
            membership.elements.insert(pick(rng, &group.members), group::not_a_member_value(rng));
            membership.snapshot()
        }
        REGISTRY..=MEMBERSHIP => group.collections[&id].damaged(rng),
        _ => group.flawed_payload(rng, id),
    };
    group.dictionary.insert(id, value);
    if one_in(rng, 4) && matches!(id, REGISTRY..=MEMBERSHIP | CREATOR | CONVERSATION_TYPE) {
        group.dictionary.remove(&id);
    }
    let mut draft = Draft::new(rng, group, false);
    for _ in 0..pick(rng, &[0, 1, 1, 2]) {
        let proposer = pick(rng, &draft.group.members);
        let payload = draft.group.payload(rng, written);
        draft.add(&proposer, written, payload);
    }
    draft
}

fn with_open_membership(rng: &mut Rng) -> Group {
    let mut group = Group::draw(rng, &[MEMBERSHIP]);
    group.register(MEMBERSHIP, Some(entries::entry(4, [1, 1, 3].map(entries::base))));
    group
}

fn membership(rng: &mut Rng, is_gated: bool) -> Draft {
    let group = with_open_membership(rng);
    let mut draft = Draft::new(rng, group, is_gated);
    for _ in 0..pick(rng, &[1, 1, 2, 3]) {
        let payload = if rng.bool() {
            Some(draft.group.flawed_payload(rng, MEMBERSHIP))
        } else {
            draft.group.payload(rng, MEMBERSHIP)
        };
        draft.add(&draft.group.members[below(rng, 2)].clone(), MEMBERSHIP, payload);
    }
    draft
}

/// Inboxes enter and leave, mostly with their MLS Adds and Removes.
fn moves(rng: &mut Rng) -> CommitInput {
    let group = with_open_membership(rng);
    let mut draft = Draft::new(rng, group, false);
    let Group { members, outsiders, collections, .. } = draft.group.clone();
    let mut mutations = Vec::new();
    for outsider in outsiders {
        if rng.bool() {
            draft.input.adds.extend(named(rng, &outsider));
            mutations.push(Mutation::Insert(outsider, group::member_value(rng, 1)));
        }
    }
    // The admin proposes, and stays.
    for member in members.iter().filter(|&member| *member != members[1]) {
        if one_in(rng, 3) {
            draft.input.removes.extend(named(rng, member));
            mutations.push(Mutation::Delete(member.clone()));
        } else if one_in(rng, 4) {
            // A member that loses one of its installations stays.
            draft.input.removes.push(inbox(member));
        }
    }
    shuffle(rng, &mut mutations);
    for part in mutations.chunks(pick(rng, &[1, 9])) {
        draft.add(&members[1], MEMBERSHIP, Some(collections[&MEMBERSHIP].delta(part)));
    }
    if one_in(rng, 3) {
        // The stored list decides who may leave, whatever the commit makes of it.
        let mut list = collections[&SUPER_ADMINS].clone();
        let mutations = list.mutate(rng, 2);
        draft.add(&members[0], SUPER_ADMINS, Some(list.delta(&mutations)));
    }
    draft.commit(rng)
}

/// What an MLS Add or Remove names, unless the commit lacks it.
fn named(rng: &mut Rng, key: &[u8]) -> Option<Inbox> {
    if one_in(rng, 8) { None } else { Some(inbox(key)) }
}

/// Super admins come and go.
fn super_admins(rng: &mut Rng, is_gated: bool) -> Draft {
    let mut group = Group::draw(rng, &[SUPER_ADMINS]);
    let mut list = Collection::empty(Shape::SetInbox, group.members[..2].to_vec());
    list.elements = group::keys_alone(&group.members[..pick(rng, &[1, 2])]);
    group.store(SUPER_ADMINS, list);
    let mut draft = Draft::new(rng, group, is_gated);
    for _ in 0..pick(rng, &[1, 2, 3]) {
        let payload = draft.group.payload(rng, SUPER_ADMINS);
        draft.add(&draft.super_admin(), SUPER_ADMINS, payload);
    }
    draft
}

/// Many proposals for each of a few components, which only a stable sort keeps in body order. They
/// come by value, because a client may hold only a few.
fn large(rng: &mut Rng) -> CommitInput {
    let ids = [0xC001, 0x8009, 0x800C, 0xC000];
    let mut group = Group::draw(rng, &ids);
    for id in ids {
        group.register(id, Some(entries::entry(group.type_number(id), [1; 3].map(entries::base))));
    }
    let mut draft = Draft::new(rng, group, false);
    for number in 0..pick(rng, &[20, 40, 110, 270]) {
        draft.add_sound(rng, &[ids[0], ids[2], ids[3]]);
        if number % 4 == 0 {
            draft.add(&pick(rng, &draft.group.members), ids[1], Some(format!("{number}").into()));
        }
    }
    draft.all_by(By::Value)
}

/// Payloads at the size limits, at any place in a batch. One may be wrong in another way too.
fn limits(rng: &mut Rng) -> CommitInput {
    let mut group = Group::draw(rng, &[]);
    for (id, _) in LIMITS {
        let base = if one_in(rng, 8) { 2 } else { 1 };
        group.register(id, Some(entries::entry(2, [base; 3].map(entries::base))));
    }
    let mut draft = Draft::new(rng, group, false);
    let sender = pick(rng, &draft.group.members);
    let (id, limit) = pick(rng, &LIMITS);
    draft.add(&sender, id, Some(scalars::string_near(rng, limit)));
    for _ in 0..pick(rng, &[0, 0, 1, 3]) {
        let (id, limit) = pick(rng, &LIMITS);
        let payload = match rng.u32(..8) {
            0 => None,
            1 => Some(scalars::not_utf8(rng)),
            _ => Some(scalars::string_near(rng, limit * 2 / 3)),
        };
        draft.add(&sender, id, payload);
    }
    draft.shuffle(rng);
    draft.all_by(By::Value)
}

/// Any commit, with one sender for all of its proposals.
fn plans(rng: &mut Rng) -> CommitInput {
    let is_gated = !one_in(rng, 3);
    let mut draft = any(rng, is_gated);
    let sender = if one_in(rng, 4) { pick(rng, &draft.group.members) } else { draft.super_admin() };
    for proposal in &mut draft.input.proposals {
        proposal.proposer = inbox(&sender);
    }
    draft.all_by(By::Value)
}

/// Each held proposal has passed arrival, and fits the stored state but perhaps not the others.
fn conflicts(rng: &mut Rng) -> CommitInput {
    let focus = [pick(rng, scalars::MUTABLE), pick(rng, &[REGISTRY, SUPER_ADMINS, ADMINS])];
    let group = Group::draw(rng, &focus);
    let is_gated = rng.bool();
    let mut draft = Draft::new(rng, group.clone(), is_gated);
    for _ in 0..pick(rng, &[2, 4, 8]) {
        draft.add_sound(rng, &focus);
        draft.group = group.clone();
    }
    let held = draft.input.proposals.len();
    if rng.bool() {
        draft.add_sound(rng, &focus);
    }
    let mut input = draft.all_by(By::Value);
    for proposal in &mut input.proposals[..held] {
        proposal.by = Some(By::Reference);
    }
    input
}
