//! Writes the layouts of REG-1, whole or with one thing damaged.

use fastrand::Rng;

use super::below;
use crate::harness::random::pick;

/// A part of a `vec`'s contents, which knows how it can be wrong.
#[derive(Clone)]
pub(super) enum Piece {
    Length(usize),
    ComponentId(u16),
    Tag(u8),
    InboxVersion,
    Bytes(Vec<u8>),
}

impl Piece {
    fn whole(&self) -> Vec<u8> {
        match self {
            Self::Length(length) => varint(*length),
            Self::ComponentId(id) => varint((*id).into()),
            Self::Tag(tag) => vec![*tag],
            Self::InboxVersion => vec![0],
            Self::Bytes(bytes) => bytes.clone(),
        }
    }

    fn damaged(&self, rng: &mut Rng) -> Vec<u8> {
        match *self {
            Self::Length(length) if rng.bool() => padded(rng, length),
            // No input is as long as these, which cut to 16 or 24 bits are right.
            Self::Length(length) => varint(length + pick(rng, &[1 << 20, 1 << 24, 1 << 29])),
            Self::ComponentId(id) if rng.bool() => padded(rng, id.into()),
            Self::ComponentId(id) => varint(usize::from(id) + pick(rng, &[1 << 16, 1 << 29])),
            Self::Tag(tag) => vec![pick(rng, &[3, 3, tag + 4, tag + 0x80, 0xff])],
            Self::InboxVersion => pick(rng, &[&[1][..], &[0x3f], &[0xff], &[0x40, 0]]).to_vec(),
            Self::Bytes(ref bytes) => bytes.clone(),
        }
    }
}

pub(super) fn varint(value: usize) -> Vec<u8> {
    match value {
        ..0x40 => vec![value as u8],
        0x40..0x4000 => (value as u16 | 0x4000).to_be_bytes().into(),
        _ => (value as u32 | 0x8000_0000).to_be_bytes().into(),
    }
}

/// A varint that is wider than it needs to be.
fn padded(rng: &mut Rng, value: usize) -> Vec<u8> {
    match rng.u32(..4) {
        0 | 1 if value < 0x40 => vec![0x40, value as u8],
        0..3 if value < 0x4000 => (value as u32 | 0x8000_0000).to_be_bytes().into(),
        _ => (value as u64 | 0xC0 << 56).to_be_bytes().into(),
    }
}

/// The pieces end to end, with no length before them.
pub(super) fn bare(pieces: &[Piece]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for piece in pieces {
        bytes.extend_from_slice(&piece.whole());
    }
    bytes
}

pub(super) fn vec(pieces: &[Piece]) -> Vec<u8> {
    with_length(&bare(pieces))
}

fn with_length(contents: &[u8]) -> Vec<u8> {
    [&varint(contents.len()), contents].concat()
}

/// As [`bare`], with one piece damaged, the end cut off, or a byte too many.
pub(super) fn bare_damaged(rng: &mut Rng, pieces: &[Piece]) -> Vec<u8> {
    let mut pieces = pieces.to_vec();
    let mut targets: Vec<_> = pieces.iter_mut().filter(|p| !matches!(p, Piece::Bytes(_))).collect();
    if !targets.is_empty() && rng.u32(..4) > 0 {
        let target = targets.swap_remove(below(rng, targets.len()));
        *target = Piece::Bytes(target.damaged(rng));
        return bare(&pieces);
    }
    let mut bytes = bare(&pieces);
    if rng.bool() || bytes.pop().is_none() {
        bytes.push(pick(rng, &[0, 1, 2, 0x40, 0x80]));
    }
    bytes
}

/// As [`vec`], with one thing damaged in its contents or around them.
pub(super) fn vec_damaged(rng: &mut Rng, pieces: &[Piece]) -> Vec<u8> {
    let contents = bare(pieces);
    let whole = with_length(&contents);
    match rng.u32(..20) {
        0..3 => [Piece::Length(contents.len()).damaged(rng), contents].concat(),
        3 => [varint(contents.len() + 1), contents].concat(),
        4 => [varint(contents.len().abs_diff(1)), contents].concat(),
        5 | 6 => [whole, vec![pick(rng, &[0, 0xff])]].concat(),
        7 => whole[..below(rng, whole.len())].to_vec(),
        8 => Vec::new(),
        _ => with_length(&bare_damaged(rng, pieces)),
    }
}
