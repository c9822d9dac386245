//! A migrated group, and proposals for it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::collections::{self, Collection, Key, Mutation, key_of};
use super::protobuf::Writer;
use super::scalars::{
    self, ADMINS, FLOOR, LIMITS, MEMBERSHIP, REGISTRY, SUPER_ADMINS, VersionIndex,
};
use super::{below, entries, shuffle, wire};
use crate::areas::components::format::Shape;
use crate::harness::random::{one_in, pick};

pub(super) const ONESHOT_MESSAGE: u16 = 0xBFFC;
pub(super) const DM_MEMBERS: u16 = 0xBFFD;
pub(super) const CREATOR: u16 = 0xBFFE;
pub(super) const CONVERSATION_TYPE: u16 = 0xBFFF;

#[derive(Clone, Copy)]
enum Type {
    Bytes,
    String,
    Fixed(usize),
    Collection(Shape),
}

#[derive(Clone)]
pub(super) struct Group {
    /// The first is a super admin, the second an admin, and the third neither.
    pub(super) members: Vec<Key>,
    pub(super) outsiders: Vec<Key>,
    /// The stored values.
    pub(super) dictionary: BTreeMap<u16, Vec<u8>>,
    /// The stored floor, or where it would be.
    pub(super) floor: VersionIndex,
    /// The type that an entry gives each id, or would give it.
    types: BTreeMap<u16, i32>,
    /// What the proposals so far have made of each collection.
    pub(super) collections: BTreeMap<u16, Collection>,
    sequence_ids: BTreeMap<Key, u64>,
}

impl Group {
    /// The components of `focus` mostly have an entry and a value. Few others do.
    pub(super) fn draw(rng: &mut Rng, focus: &[u16]) -> Self {
        let mut inboxes = BTreeSet::new();
        while inboxes.len() < 7 {
            inboxes = BTreeSet::from_iter(collections::keys(rng, Shape::SetInbox, 10));
        }
        let mut members = Vec::from_iter(inboxes);
        shuffle(rng, &mut members);
        let outsiders = members.split_off(members.len() - 2);
        members.truncate(pick(rng, &[3, 4, 5]));
        let mut group = Self {
            members,
            outsiders,
            dictionary: BTreeMap::new(),
            floor: VersionIndex::draw(rng),
            types: BTreeMap::new(),
            collections: BTreeMap::new(),
            sequence_ids: BTreeMap::new(),
        };
        group.draw_registry(rng, focus);
        for &id in focus {
            group.draw_value(rng, id);
        }
        group.draw_members(rng);
        if !one_in(rng, 8) {
            group.dictionary.insert(FLOOR, group.floor.text().into());
        }
        group
    }

    fn draw_registry(&mut self, rng: &mut Rng, focus: &[u16]) {
        let mut registry = Collection::empty(Shape::Registry, Vec::new());
        for &id in focus.iter().chain(&[pick(rng, scalars::MUTABLE)]) {
            // A built-in type holds whatever the entry says, so any will do for those too.
            let number = if one_in(rng, 20) { pick(rng, &[0, 7, 257]) } else { rng.i32(1..=6) };
            let number = *self.types.entry(id).or_insert(number);
            let is_registrable = (ADMINS..0xFF00).contains(&id);
            if is_registrable {
                registry.keys.push(key_of(id));
            }
            let entry = match rng.u32(..16) {
                0 => entries::invalid(rng, id),
                1 | 2 => continue,
                3.. if !is_registrable && rng.bool() => continue,
                _ => entries::valid(rng, id, number),
            };
            registry.elements.insert(key_of(id), entry);
        }
        self.store(REGISTRY, registry);
    }

    fn draw_value(&mut self, rng: &mut Rng, id: u16) {
        if matches!(id, REGISTRY..=MEMBERSHIP | FLOOR) {
            return;
        }
        let is_absent = one_in(rng, 3);
        if let Type::Collection(shape) = self.type_of(id) {
            let mut collection = Collection::draw(rng, shape, 4);
            if is_absent {
                collection.elements.clear();
            } else if id == DM_MEMBERS {
                collection.elements = keys_alone(&self.members[..2]);
            }
            self.store(id, collection);
        } else if id == ONESHOT_MESSAGE {
            self.dictionary.insert(id, pick(rng, &[&b""[..], b"\x0a\x03\x0a\x01g"]).into());
        } else {
            let value = self.scalar(rng, id);
            self.dictionary.insert(id, value);
        }
        if is_absent {
            self.dictionary.remove(&id);
        }
    }

    /// Fills in the roles, the membership, the creator and the conversation type.
    fn draw_members(&mut self, rng: &mut Rng) {
        let mut super_admins = Collection::empty(Shape::SetInbox, self.members.clone());
        let mut admins = super_admins.clone();
        super_admins.elements = keys_alone(&self.members[..1]);
        admins.elements = keys_alone(&self.members[below(rng, 2)..2]);
        for member in &self.members[3..] {
            for list in [&mut super_admins, &mut admins] {
                if one_in(rng, 3) {
                    list.elements.insert(member.clone(), Vec::new());
                }
            }
        }
        self.store(SUPER_ADMINS, super_admins);
        self.store(ADMINS, admins);

        let mut membership = Collection::empty(Shape::MapInbox, self.members.clone());
        for member in &self.members {
            let edge = pick(rng, &[1, 10, 128, 1 << 31, 1 << 32, (1 << 53) + 1, 1 << 63]);
            let sequence_id = edge - rng.u64(..2);
            self.sequence_ids.insert(member.clone(), sequence_id);
            membership.elements.insert(member.clone(), member_value(rng, sequence_id));
        }
        self.store(MEMBERSHIP, membership);
        self.dictionary.insert(CREATOR, [&[0], &self.members[0][..]].concat());
        self.dictionary.insert(CONVERSATION_TYPE, vec![0, 0, 0, rng.u8(1..=4)]);
    }

    pub(super) fn store(&mut self, id: u16, collection: Collection) {
        self.dictionary.insert(id, collection.snapshot());
        self.collections.insert(id, collection);
    }

    /// Gives `id` a new stored entry, or none.
    pub(super) fn register(&mut self, id: u16, entry: Option<Vec<u8>>) {
        let mut registry = self.collections[&REGISTRY].clone();
        registry.elements.remove(&key_of(id));
        registry.elements.extend(entry.map(|entry| (key_of(id), entry)));
        self.store(REGISTRY, registry);
    }

    /// An entry that gives `id` the type of its value and of its payloads.
    pub(super) fn entry(&self, rng: &mut Rng, id: u16) -> Vec<u8> {
        entries::valid(rng, id, self.type_number(id))
    }

    pub(super) fn type_number(&self, id: u16) -> i32 {
        self.types.get(&id).copied().unwrap_or(1)
    }

    fn type_of(&self, id: u16) -> Type {
        match (id, self.types.get(&id)) {
            (REGISTRY, _) => Type::Collection(Shape::Registry),
            (SUPER_ADMINS | ADMINS | DM_MEMBERS, _) => Type::Collection(Shape::SetInbox),
            (MEMBERSHIP, _) => Type::Collection(Shape::MapInbox),
            (0x8004..=0x8006 | 0x8009 | FLOOR, _) => Type::String,
            (0x8007 | 0x8008, _) => Type::Fixed(8),
            (0x800B, _) => Type::Fixed(32),
            (ONESHOT_MESSAGE | CREATOR | CONVERSATION_TYPE, _) => Type::Bytes,
            (_, Some(2)) => Type::String,
            (_, Some(3)) => Type::Collection(Shape::MapBytes),
            (_, Some(4)) => Type::Collection(Shape::MapInbox),
            (_, Some(5)) => Type::Collection(Shape::SetBytes),
            (_, Some(6)) => Type::Collection(Shape::SetInbox),
            _ => Type::Bytes,
        }
    }

    fn scalar(&self, rng: &mut Rng, id: u16) -> Vec<u8> {
        let limit = LIMITS.iter().find(|(limited, _)| *limited == id);
        match (self.type_of(id), limit) {
            _ if id == FLOOR => self.floor.step(rng, &[0, 1, 1, 2, 3]).text().into(),
            (_, Some(&(_, limit))) if one_in(rng, 5) => scalars::string_near(rng, limit),
            (Type::String, _) => scalars::string(rng),
            (Type::Fixed(length), _) => scalars::bytes(rng, length),
            _ => scalars::short_bytes(rng),
        }
    }

    /// A payload that fits what the proposals so far have left, or `None` for a Remove.
    pub(super) fn payload(&mut self, rng: &mut Rng, id: u16) -> Option<Vec<u8>> {
        if one_in(rng, 8) {
            if let Some(collection) = self.collections.get_mut(&id) {
                collection.elements.clear();
            }
            return None;
        }
        if id == MEMBERSHIP {
            let update = self.sequence_update(rng, &[0, 1, 1, 1 << 32]);
            return Some(self.collections[&id].delta(&[update]));
        }
        let Some(collection) = self.collections.get_mut(&id) else {
            return Some(self.scalar(rng, id));
        };
        let count = pick(rng, &[0, 1, 1, 1, 1, 2, 2, 4]);
        let mutations = collection.mutate(rng, count);
        Some(collection.delta(&mutations))
    }

    /// Moves a member's sequence id from the stored one by one of `steps`.
    pub(super) fn sequence_update(&self, rng: &mut Rng, steps: &[i64]) -> Mutation {
        let member = pick(rng, &self.members);
        let sequence_id = self.sequence_ids[&member].saturating_add_signed(pick(rng, steps));
        Mutation::Update(member, member_value(rng, sequence_id))
    }

    /// A payload with one thing wrong, if its component can have such a one.
    pub(super) fn flawed_payload(&self, rng: &mut Rng, id: u16) -> Vec<u8> {
        if let Some(collection) = self.collections.get(&id) {
            let mut collection = collection.clone();
            let count = if id == MEMBERSHIP { 0 } else { below(rng, 2) };
            let mut mutations = collection.mutate(rng, count);
            match rng.u32(..5) {
                0 => return wire::vec_damaged(rng, &collection.delta_pieces(&mutations)),
                _ if id == MEMBERSHIP => mutations.push(self.membership_flaw(rng)),
                1 | 2 if id == REGISTRY => mutations.push(collections::doubtful_registration(rng)),
                _ => mutations.push(collection.misfit(rng)),
            }
            return collection.delta(&mutations);
        }
        match self.type_of(id) {
            _ if id == FLOOR && rng.bool() => scalars::not_a_version(rng),
            _ if id == FLOOR => self.floor.step(rng, &[-1, -1, -2, -4]).text().into(),
            Type::Fixed(length) => {
                let length = pick(rng, &[0, length - 1, length + 1, 40 - length]);
                scalars::bytes(rng, length)
            }
            _ => scalars::not_utf8(rng),
        }
    }

    fn membership_flaw(&self, rng: &mut Rng) -> Mutation {
        match rng.u32(..6) {
            0 => Mutation::Insert(pick(rng, &self.outsiders), member_value(rng, 1)),
            1 => Mutation::Delete(pick(rng, &self.members)),
            2 => Mutation::Update(pick(rng, &self.members), not_a_member_value(rng)),
            _ => self.sequence_update(rng, &[-1, -1, -1, -1 << 32, i64::MIN]),
        }
    }
}

pub(super) fn keys_alone(keys: &[Key]) -> BTreeMap<Key, Vec<u8>> {
    keys.iter().map(|key| (key.clone(), Vec::new())).collect()
}

pub(super) fn member_value(rng: &mut Rng, sequence_id: u64) -> Vec<u8> {
    let failed_installations = pick(rng, &[0, 0, 0, 2]);
    let mut writer = Writer(if one_in(rng, 4) { Some(rng) } else { None });
    let mut fields = vec![writer.nested(2, &[0xff; 4]); failed_installations];
    if sequence_id != 0 {
        fields.insert(0, writer.number(1, sequence_id));
    }
    let contents = writer.in_any_order(fields);
    writer.nested(1, &contents)
}

/// It lacks field 1, or is cut short outside or inside that.
pub(super) fn not_a_member_value(rng: &mut Rng) -> Vec<u8> {
    pick(rng, &[&b""[..], b"\x12\x00", b"\xff", b"\x0a\x02\x08", b"\x0a\x01\x08"]).into()
}
