//! The component codecs, against the plain way to apply a delta, and a group whose stored state is
//! anything. The input is a component's low byte, a length, a stored value of that length, and a payload.

#![no_main]

use lockstep_reference::components::*;

#[path = "../../reference/tests/components/plain.rs"]
mod plain;

const SHAPES: [Shape; 5] =
    [Shape::ByteMap, Shape::InboxMap, Shape::ByteSet, Shape::InboxSet, Shape::Registry];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [id, high, low, rest @ ..] = data else { return };
    let length = u16::from_be_bytes([*high, *low]).into();
    let Some((prior, payload)) = rest.split_at_checked(length) else { return };
    let id = ComponentId(0x8000 + u16::from(*id));

    _ = (ComponentId::decode(payload), InboxId::decode(payload));
    if let Ok(entry) = Entry::decode(id, payload) {
        assert_eq!(Entry::decode(id, &entry.encode()), Ok(entry));
    }
    for shape in SHAPES {
        let applied = shape.apply(Some(prior), payload);
        let Ok(mutations) = shape.decode_delta(payload) else { continue };
        assert_eq!(shape.encode_delta(&mutations).as_deref(), Ok(payload));
        // The plain way does not look into entries, and tls_codec asserts on damaged snapshots.
        if shape.decode(prior).is_ok() && (shape != Shape::Registry || applied.is_ok()) {
            assert_eq!(applied, plain::apply(shape, prior, &mutations));
        }
    }

    let owner = InboxId([1; 32]);
    let mut dictionary = Dictionary::default_preset(owner, [(owner, 1)]).unwrap();
    dictionary.merge([(id, Some(prior.into()))].into());
    for hardened_floor in [None, Some(Version::new(0, 0, 0))] {
        let mut client = Client::new(Version::new(2, 0, 0));
        client.hardened_floor = hardened_floor;
        if let Ok(group) = Group::open(&dictionary, &client) {
            let proposed = Proposal::update(id, payload).by(owner);
            _ = (group.admit(proposed), group.plan(&[proposed], &[]));
        }
    }
});
