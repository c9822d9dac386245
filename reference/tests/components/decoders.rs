//! No input makes a decoder panic, or take more memory than its own size accounts for.

use lockstep_reference::components::*;

use crate::check;
use crate::generators::{Change, Damage, SHAPES};
use crate::groups::{OWNER, client, dictionary};

/// One byte can be an element, and a vector of elements can be half empty and be moving.
const BYTES_PER_INPUT_BYTE: usize = 256;

fn assert_bounded(input: usize, run: impl FnOnce()) {
    let peak = allocation_counter::measure(run).bytes_max as usize;
    assert!(peak <= 1_024 + BYTES_PER_INPUT_BYTE * input, "{peak} bytes for {input}");
}

#[test]
fn collections() {
    fn property(Change { prior, delta, .. }: Change, damage: Damage) {
        for bytes in [&prior, &delta].into_iter().flat_map(|b| [damage.to(b), damage.within(b)]) {
            for shape in SHAPES {
                assert_bounded(bytes.len(), || drop(shape.decode(&bytes)));
                assert_bounded(bytes.len(), || drop(shape.decode_delta(&bytes)));
                assert_bounded(bytes.len() + prior.len(), || {
                    drop(shape.apply(Some(&prior), &bytes))
                });
                assert_bounded(bytes.len() + delta.len(), || {
                    drop(shape.apply(Some(&bytes), &delta))
                });
            }
            assert_bounded(0, || _ = (ComponentId::decode(&bytes), InboxId::decode(&bytes)));
        }
    }
    check(2_000, property as fn(_, _));
}

#[test]
fn entries() {
    fn property(depth: u8, damage: Damage) {
        let nested = (0..depth % 60).fold(Policy::ALLOW, |inner, _| Policy::And(vec![inner]));
        let entry = Entry::new(ComponentType::Bytes, [nested, Policy::ADMIN, Policy::DENY]);
        let bytes = damage.to(&entry.encode());
        assert_bounded(bytes.len(), || drop(Entry::decode(ComponentId(0xC000), &bytes)));
    }
    check(2_000, property as fn(_, _));
}

#[test]
fn stored_state_and_payloads() {
    fn property(stored: u8, written: u8, Change { delta, .. }: Change, damage: Damage) {
        let (mut dictionary, client) = (dictionary(stored >= 128), client());
        let ids: Vec<_> = dictionary.iter().map(|(id, _)| id).collect();
        let [stored, written] = [stored, written].map(|n| ids[usize::from(n) % ids.len()]);
        dictionary.merge([(stored, dictionary.get(stored).map(|value| damage.to(value)))].into());

        let size: usize = dictionary.iter().map(|(_, value)| value.len()).sum();
        let proposed = Proposal::update(written, &delta).by(OWNER);
        assert_bounded(size + delta.len(), || {
            if let Ok(group) = Group::open(&dictionary, &client) {
                _ = (group.admit(proposed), group.plan(&[proposed], &[]), group.plan(&[], &[]));
            }
        });
    }
    check(2_000, property as fn(_, _, _, _));
}
