//! What the codecs are held to: the plain way to apply a delta, and an encoder of its own.

use std::collections::BTreeMap;

use lockstep_reference::components::{Error, Key, Shape};
use sha2::{Digest, Sha256};

pub(crate) fn apply(shape: Shape, prior: &[u8], delta: &[u8]) -> Result<Vec<u8>, Error> {
    let mutations = shape.decode_delta(delta)?;
    // tls_codec has debug assertions that damaged input trips.
    shape.decode(prior)?;
    crate::plain::apply(shape, prior, &mutations)
}

pub(crate) fn encode(shape: Shape, map: &BTreeMap<Key, &[u8]>) -> Vec<u8> {
    let element = |(&key, value): (&Key, &&[u8])| match shape.is_set() {
        true => encode_key(key),
        false => [encode_key(key), vec(value)].concat(),
    };
    vec(&map.iter().flat_map(element).collect::<Vec<_>>())
}

pub(crate) fn hash(key: Key) -> [u8; 32] {
    Sha256::digest(encode_key(key)).into()
}

fn encode_key(key: Key) -> Vec<u8> {
    match key {
        Key::Bytes(bytes) => vec(bytes),
        Key::Inbox(inbox) => [&[0][..], &inbox.0].concat(),
        Key::Component(id) => varint(id.0.into()),
    }
}

pub(crate) fn vec(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len() as u32), bytes].concat()
}

fn varint(value: u32) -> Vec<u8> {
    match value {
        0..64 => vec![value as u8],
        64..16_384 => (0x4000 + value).to_be_bytes()[2..].into(),
        _ => (0x8000_0000 + value).to_be_bytes().into(),
    }
}
