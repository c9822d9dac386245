//! An Envelopes frame that shares its payloads, so that a thousand streams need not copy them.

use bytes::{Bytes, BytesMut};
use prost::encoding::{WireType, encode_key, encode_varint, uint64};

use super::topic::GROUP;
use crate::cores::subscribe::{Binding, Envelope};

/// The pieces that, joined, are what [`encode_frame`](super::encode_frame) gives.
pub(crate) fn frame_pieces(binding: Binding, tag: u64, mut envelopes: Vec<Envelope>) -> Vec<Bytes> {
    envelopes.sort_by_key(|envelope| field(binding, envelope));
    let mut buffer = BytesMut::with_capacity(4 * envelopes.len() + 24);
    let mut pieces = Vec::with_capacity(2 * envelopes.len() + 4);
    for envelope in envelopes {
        pieces.push(header(field(binding, &envelope), envelope.payload.len(), &mut buffer));
        pieces.push(envelope.payload);
    }
    if tag != 0 {
        let mutate_id = if binding == Binding::V3 { 3 } else { 2 };
        uint64::encode(mutate_id, &tag, &mut buffer);
        pieces.push(buffer.split().freeze());
    }
    // The delivery is field 1 of version 1, which is field 1 of the response.
    for _ in 0..2 {
        let length = pieces.iter().map(Bytes::len).sum();
        pieces.insert(0, header(1, length, &mut buffer));
    }
    pieces
}

/// The pieces of a message whose field `number` has the envelopes, each as field 1.
pub(super) fn list_pieces(number: u32, envelopes: Vec<Envelope>) -> Vec<Bytes> {
    let mut buffer = BytesMut::with_capacity(4 * envelopes.len() + 8);
    let mut pieces = Vec::with_capacity(2 * envelopes.len() + 2);
    for envelope in envelopes {
        pieces.push(header(1, envelope.payload.len(), &mut buffer));
        pieces.push(envelope.payload);
    }
    let length = pieces.iter().map(Bytes::len).sum();
    pieces.insert(0, header(number, length, &mut buffer));
    pieces
}

/// On v3, welcomes have a field of their own.
fn field(binding: Binding, envelope: &Envelope) -> u32 {
    match (binding, envelope.topic.as_bytes()) {
        (Binding::D14n, _) | (Binding::V3, [GROUP, ..]) => 1,
        (Binding::V3, _) => 2,
    }
}

fn header(field: u32, length: usize, buffer: &mut BytesMut) -> Bytes {
    encode_key(field, WireType::LengthDelimited, buffer);
    encode_varint(length as u64, buffer);
    buffer.split().freeze()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cores::subscribe::{Frame, Position, Topic};
    use crate::shells::wire::encode_frame;

    #[test]
    fn the_pieces_join_to_the_frame() {
        let envelopes = [(1, 0), (0, 127), (1, 128), (0, 20_000)].map(|(kind, size)| Envelope {
            topic: Topic::new(vec![kind, 7]),
            position: Position { sequence: kind.into(), id: 1 },
            payload: vec![kind; size].into(),
        });
        for binding in [Binding::V3, Binding::D14n] {
            for tag in [0, 1, u64::MAX] {
                let frame = Frame::Envelopes { tag, envelopes: envelopes.to_vec() };
                let pieces = frame_pieces(binding, tag, envelopes.to_vec());
                assert_eq!(pieces.concat(), encode_frame(binding, &frame));
            }
        }
    }
}
