//! The kinds that ask about the encodings of ids, collections, proposals and dictionaries.

use lockstep_reference::components::{
    ComponentId, Dictionary, Error, InboxId, Key, Mutation, Proposal, Shape,
};

use super::format::{self, Component, Decoded, Inbox, Layout, Outcome};
use super::{Question, random};
use crate::harness::Family;
use crate::harness::json::Hex;

pub(crate) struct Decode;

impl Question for Decode {
    const NAME: &'static str = "decode";
    type Input = format::DecodeInput;
    type Answer = Outcome<Decoded>;

    const FAMILIES: &'static [Family<Self::Input>] = random::DECODE;

    fn answer(format::DecodeInput { shape, bytes }: &Self::Input) -> Self::Answer {
        Outcome::from(match shape {
            Layout::ComponentId => ComponentId::decode(bytes).map(Key::Component).map(key),
            Layout::InboxId => InboxId::decode(bytes).map(Key::Inbox).map(key),
            Layout::MapBytes => snapshot(Shape::ByteMap, bytes),
            Layout::MapInbox => snapshot(Shape::InboxMap, bytes),
            Layout::SetBytes => snapshot(Shape::ByteSet, bytes),
            Layout::SetInbox => snapshot(Shape::InboxSet, bytes),
            Layout::Registry => snapshot(Shape::Registry, bytes),
            Layout::MapBytesDelta => delta(Shape::ByteMap, bytes),
            Layout::MapInboxDelta => delta(Shape::InboxMap, bytes),
            Layout::SetBytesDelta => delta(Shape::ByteSet, bytes),
            Layout::SetInboxDelta => delta(Shape::InboxSet, bytes),
            Layout::RegistryDelta => delta(Shape::Registry, bytes),
        })
    }

    fn normalize(_: &Self::Input, answer: &mut Self::Answer) {
        answer.normalize();
    }
}

fn snapshot(shape: Shape, bytes: &[u8]) -> Result<Decoded, Error> {
    let element =
        |(k, value)| if shape.is_set() { key(k) } else { Decoded::List(vec![key(k), hex(value)]) };
    Ok(Decoded::List(shape.decode(bytes)?.into_iter().map(element).collect()))
}

fn delta(shape: Shape, bytes: &[u8]) -> Result<Decoded, Error> {
    let name = |name: &str| Decoded::Operation(name.into());
    let mutation = |mutation| match mutation {
        Mutation::Insert(k, _) if shape.is_set() => vec![name("insert"), key(k)],
        Mutation::Insert(k, value) => vec![name("insert"), key(k), hex(value)],
        Mutation::Update(k, value) => vec![name("update"), key(k), hex(value)],
        Mutation::Delete(k) if shape.is_set() => vec![name("remove"), key(k)],
        Mutation::Delete(k) => vec![name("delete"), key(k)],
        Mutation::DeleteByHash(hash) => vec![name("remove_by_hash"), hex(hash)],
    };
    let mutations = shape.decode_delta(bytes)?.into_iter().map(mutation);
    Ok(Decoded::List(mutations.map(Decoded::List).collect()))
}

fn key(key: Key) -> Decoded {
    Decoded::Bytes(match key {
        Key::Bytes(bytes) => bytes.into(),
        Key::Inbox(inbox) => Inbox(inbox).into(),
        Key::Component(id) => Component(id).into(),
    })
}

fn hex(bytes: &[u8]) -> Decoded {
    Decoded::Bytes(bytes.into())
}

pub(crate) struct Delta;

impl Question for Delta {
    const NAME: &'static str = "delta";
    type Input = format::DeltaInput;
    type Answer = Outcome<Hex>;

    const FAMILIES: &'static [Family<Self::Input>] = random::DELTA;

    fn answer(input: &Self::Input) -> Self::Answer {
        shape(&input.shape).apply(input.prior.as_deref(), &input.delta).map(Hex::from).into()
    }

    fn normalize(_: &Self::Input, answer: &mut Self::Answer) {
        answer.normalize();
    }
}

fn shape(shape: &format::Shape) -> Shape {
    match shape {
        format::Shape::MapBytes => Shape::ByteMap,
        format::Shape::MapInbox => Shape::InboxMap,
        format::Shape::SetBytes => Shape::ByteSet,
        format::Shape::SetInbox => Shape::InboxSet,
        format::Shape::Registry => Shape::Registry,
    }
}

pub(crate) struct MlsEncode;

impl Question for MlsEncode {
    const NAME: &'static str = "mls_encode";
    type Input = format::MlsEncodeInput;
    type Answer = Outcome<Hex>;

    const FAMILIES: &'static [Family<Self::Input>] = random::MLS_ENCODE;

    fn answer(input: &Self::Input) -> Self::Answer {
        let bytes = match input {
            format::MlsEncodeInput::Proposal { component, payload } => {
                Proposal { component: component.0, payload: payload.as_deref() }.encode()
            }
            format::MlsEncodeInput::Dictionary { dictionary } => {
                Dictionary::from_iter(dictionary.0.iter().map(|(id, v)| (id.0, v.to_vec())))
                    .encode()
            }
            format::MlsEncodeInput::Delta { of, mutations } => {
                let read = mutations.iter().map(|parts| mutation(shape(of), parts));
                let read = read.collect::<Option<Vec<_>>>().ok_or(Error::Malformed);
                read.and_then(|mutations| shape(of).encode_delta(&mutations))
            }
        };
        bytes.map(Hex::from).into()
    }

    fn normalize(_: &Self::Input, answer: &mut Self::Answer) {
        answer.normalize();
    }

    fn left_open(input: &Self::Input) -> Option<&'static str> {
        let format::MlsEncodeInput::Delta { of, mutations } = input else { return None };
        if mutations.iter().any(|parts| mutation(shape(of), parts).is_none()) {
            return Some("no rule says how to encode what is no mutation of this shape");
        }
        None
    }
}

/// Reads what [`delta`] writes.
fn mutation(shape: Shape, parts: &[Decoded]) -> Option<Mutation<'_>> {
    let [Decoded::Operation(name), Decoded::Bytes(named), rest @ ..] = parts else { return None };
    let key = || match shape {
        Shape::InboxMap | Shape::InboxSet => Some(Key::Inbox(InboxId(named[..].try_into().ok()?))),
        Shape::Registry => {
            Some(Key::Component(ComponentId(u16::from_be_bytes(named[..].try_into().ok()?))))
        }
        _ => Some(Key::Bytes(named)),
    };
    Some(match (name.as_str(), rest, shape.is_set()) {
        ("insert", [], true) => Mutation::Insert(key()?, &[]),
        ("insert", [Decoded::Bytes(value)], false) => Mutation::Insert(key()?, value),
        ("update", [Decoded::Bytes(value)], false) => Mutation::Update(key()?, value),
        ("remove", [], true) | ("delete", [], false) => Mutation::Delete(key()?),
        ("remove_by_hash", [], true) => Mutation::DeleteByHash(named[..].try_into().ok()?),
        _ => return None,
    })
}
