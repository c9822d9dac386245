//! Senders, presets and MLS Adds and Removes, which no kind of vector reaches in full.

use std::sync::LazyLock;

use lockstep_reference::components::*;
use quickcheck::{Arbitrary, Gen};

use crate::check;
use crate::generators::pick;

pub(crate) const OWNER: InboxId = InboxId([1; 32]);
const MEMBER: InboxId = InboxId([2; 32]);
const NEWCOMER: InboxId = InboxId([3; 32]);
const NEW: ComponentId = ComponentId(0xC000);

pub(crate) fn client() -> Client {
    let mut client = Client::new(Version::new(2, 0, 0));
    client.hardened_floor = Some(client.version.clone());
    client
}

pub(crate) fn dictionary(hardened: bool) -> Dictionary {
    let mut dictionary = Dictionary::default_preset(OWNER, [(OWNER, 1), (MEMBER, 1)]).unwrap();
    if hardened {
        dictionary.merge([(ComponentId::FLOOR, Some(b"2.0.0".into()))].into());
    }
    dictionary
}

/// Proposals that conflict with and depend on each other.
static POOL: LazyLock<Vec<(ComponentId, Option<Vec<u8>>)>> = LazyLock::new(|| {
    let entry = Entry::new(ComponentType::String, [Policy::ALLOW; 3]).encode();
    let register = Shape::Registry.encode_delta(&[Mutation::Insert(Key::Component(NEW), &entry)]);
    let mut pool = vec![
        (ComponentId::REGISTRY, register.ok()),
        (NEW, Some(b"x".into())),
        (ComponentId::NAME, Some(b"y".into())),
        (ComponentId::NAME, None),
        (ComponentId::MEMBERSHIP, None),
    ];
    for key in [OWNER, MEMBER].map(Key::Inbox) {
        for mutation in [Mutation::Insert(key, &[]), Mutation::Delete(key)] {
            pool.push((ComponentId::SUPER_ADMINS, Shape::InboxSet.encode_delta(&[mutation]).ok()));
        }
    }
    pool
});

#[derive(Clone, Debug)]
struct Batch(Vec<Proposed<'static>>);

impl Arbitrary for Batch {
    fn arbitrary(g: &mut Gen) -> Self {
        let length = pick(g, &[1, 2, 3, 6]);
        let one = |_| {
            let (component, payload) = g.choose(&POOL).unwrap();
            let proposal = Proposal { component: *component, payload: payload.as_deref() };
            proposal.by(pick(g, &[OWNER, OWNER, OWNER, MEMBER]))
        };
        Self((0..length).map(one).collect())
    }
}

fn receive(group: &Group, body: &[Proposed], moved: &[InboxId]) -> Result<Changes, Error> {
    let changes = group.apply(body.iter().map(|proposed| proposed.proposal))?;
    group.validate(body, moved, &changes).map(|()| changes)
}

#[test]
fn no_held_proposal_blocks_a_commit() {
    fn property(hardened: bool, Batch(held): Batch) {
        let (dictionary, client) = (dictionary(hardened), client());
        let group = Group::open(&dictionary, &client).unwrap();
        let own = Proposal::update(ComponentId::NAME, b"mine").by(MEMBER);
        let selected = group.select(&held, &[own], &[]);
        let body: Vec<_> = selected.iter().map(|&index| held[index]).chain([own]).collect();
        let changes = receive(&group, &body, &[]).unwrap();
        assert_eq!(changes[&ComponentId::NAME].as_deref(), own.proposal.payload);
        // The first that can go at all does go.
        let first = held.iter().position(|&one| receive(&group, &[one, own], &[]).is_ok());
        assert_eq!(selected.first().copied(), first);
    }
    check(500, property as fn(_, _));
}

#[test]
fn under_the_hardened_rules_what_is_held_can_be_committed() {
    let (dictionary, client) = (dictionary(true), client());
    let group = Group::open(&dictionary, &client).unwrap();
    for (component, payload) in &*POOL {
        let proposed = Proposal { component: *component, payload: payload.as_deref() }.by(OWNER);
        let committed = receive(&group, &[proposed], &[]);
        assert_eq!(group.admit(proposed).is_ok(), committed.is_ok(), "{proposed:?}");
    }
}

#[test]
fn apply_gives_the_same_in_body_order_and_in_id_order() {
    fn property(hardened: bool, Batch(body): Batch) {
        let (dictionary, client) = (dictionary(hardened), client());
        let group = Group::open(&dictionary, &client).unwrap();
        let mut proposals: Vec<_> = body.iter().map(|proposed| proposed.proposal).collect();
        let in_body_order = group.apply(proposals.clone());
        proposals.sort_by_key(|proposal| proposal.component);
        assert_eq!(group.apply(proposals), in_body_order);
    }
    check(500, property as fn(_, _));
}

#[test]
fn inboxes_move_with_their_adds_and_removes() {
    let (dictionary, client) = (dictionary(false), client());
    let group = Group::open(&dictionary, &client).unwrap();
    let commit = |mutation, moved| {
        let delta = Shape::InboxMap.encode_delta(&[mutation]).unwrap();
        let proposed = Proposal::update(ComponentId::MEMBERSHIP, &delta).by(OWNER);
        receive(&group, &[proposed], &[moved]).map(drop)
    };
    let enter = Mutation::Insert(Key::Inbox(NEWCOMER), &[0x0A, 0]);
    let leave = |inbox| Mutation::Delete(Key::Inbox(inbox));
    assert_eq!(commit(enter, NEWCOMER), Ok(()));
    assert_eq!(commit(enter, MEMBER), Err(Error::ProposerNotFound));
    assert_eq!(commit(leave(MEMBER), MEMBER), Ok(()));
    assert_eq!(commit(leave(OWNER), OWNER), Err(Error::InsufficientPermissions));
}

#[test]
fn the_default_preset_has_the_entries_of_libxmtp() {
    // The registry of the vector p-0170, without the entries for a DM and for a oneshot message.
    let libxmtp = "40fc\
        80008002100806120c0a020804120208041a020804 80008003100804120c0a020801120208011a020803
        80008004100802120c0a020801120208011a020804 80008005100802120c0a020801120208011a020804
        80008006100802120c0a020801120208011a020804 80008007100801120c0a020803120208031a020804
        80008008100801120c0a020803120208031a020804 80008009100802120c0a020801120208011a020804
        8000800a100802120c0a020804120208041a020804 8000800b100801120c0a020804120208041a020804
        8000bffe100801120c0a020804120208021a020802 8000bfff100801120c0a020804120208021a020802";
    let ours = hex::encode(dictionary(false).get(ComponentId::REGISTRY).unwrap());
    assert_eq!(ours, libxmtp.split_whitespace().collect::<String>());
}
