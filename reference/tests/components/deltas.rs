//! Splicing against the plain version.

use lockstep_reference::components::*;

use crate::generators::{Change, Damage};
use crate::{check, oracle};

#[test]
fn splicing_equals_decoding_changing_and_encoding() {
    fn property(Change { shape, prior, delta }: Change, damage: Option<Damage>) {
        let prior = damage.map_or(prior.clone(), |damage| damage.within(&prior));
        assert_eq!(shape.apply(Some(&prior), &delta), oracle::apply(shape, &prior, &delta));
    }
    check(5_000, property as fn(_, _));
}

#[test]
fn whatever_decodes_has_one_encoding() {
    fn property(Change { shape, prior, delta }: Change, damage: Damage) {
        let (prior, delta) = (damage.within(&prior), damage.within(&delta));
        if let Ok(pairs) = shape.decode(&prior) {
            assert_eq!(oracle::encode(shape, &pairs.into_iter().collect()), prior);
        }
        if let Ok(mutations) = shape.decode_delta(&delta) {
            assert_eq!(shape.encode_delta(&mutations), Ok(delta.clone()));
        }
    }
    check(5_000, property as fn(_, _));
}

#[test]
fn one_mutation_allocates_as_often_in_a_large_map_as_in_a_small_one() {
    let allocations = |size: u32| {
        let keys: Vec<_> = (0..size).map(u32::to_be_bytes).collect();
        let map = keys.iter().map(|key| (Key::Bytes(key), &key[..])).collect();
        let prior = oracle::encode(Shape::ByteMap, &map);
        let delta = Shape::ByteMap.encode_delta(&[Mutation::Delete(Key::Bytes(&keys[5]))]).unwrap();
        let apply = || drop(Shape::ByteMap.apply(Some(&prior), &delta).unwrap());
        allocation_counter::measure(apply).count_total
    };
    assert_eq!(allocations(10_000), allocations(10));
}

#[test]
fn a_mutation_of_another_shape_is_not_encoded() {
    let key = Key::Bytes(b"k");
    for (shape, mutation) in [
        (Shape::InboxSet, Mutation::Delete(key)),
        (Shape::ByteSet, Mutation::Update(key, b"")),
        (Shape::ByteSet, Mutation::Insert(key, b"value")),
        (Shape::ByteMap, Mutation::DeleteByHash(&[31; 32])),
    ] {
        assert_eq!(shape.encode_delta(&[mutation]), Err(Error::Malformed), "{mutation:?}");
    }
}
