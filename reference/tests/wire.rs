//! The wire layer against captured frames, the generated messages, and random bytes.
#![cfg(feature = "wire")]

use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::*;
use lockstep_reference::wire::{self, ContentType, MlsError, d14n, envelopes, v3};
use prost::Message;
use quickcheck::{Gen, QuickCheck};

const BINDINGS: [Binding; 2] = [Binding::V3, Binding::D14n];

#[test]
fn captured_frames_decode_and_encode_to_the_same_bytes() {
    let captured = captured();
    assert_eq!(captured.len(), 32);
    for (is_request, bytes) in captured {
        if is_request {
            let request = wire::decode_request(Binding::V3, bytes.clone()).unwrap();
            assert_eq!(wire::encode_request(Binding::V3, &request), bytes);
            assert_eq!(v3::SubscribeRequest::decode(&bytes[..]).unwrap().encode_to_vec(), bytes);
        } else {
            let frame = wire::decode_frame(Binding::V3, bytes.clone()).unwrap().unwrap();
            let encoded = wire::encode_frame(Binding::V3, &frame);
            if matches!(frame, Frame::Envelopes { tag: 0, .. }) {
                // The mock spelled out the tag 0, which proto3 omits. That changes the two lengths
                // in the first six bytes too.
                assert_eq!(Some(&encoded[6..]), bytes[6..].strip_suffix(&[0x18, 0]));
            } else {
                assert_eq!(encoded, bytes);
            }
            assert_eq!(
                v3::SubscribeResponse::decode(encoded),
                v3::SubscribeResponse::decode(bytes)
            );
        }
    }
}

#[test]
fn d14n_requests_agree_with_the_generated_messages() {
    let cursor = Cursor::from_iter([0, 100].map(|sequence| Position { sequence, id: 7 }));
    let adds = vec![Add { topic: Topic::new(vec![0, 1]), cursor }];
    let removes = vec![Topic::new(vec![1, 2])];
    let mutate = Mutate { adds, removes, history_only: true, mutate_id: 3 };
    let others = [Request::Ping(1), Request::Pong(2), Request::Unknown, Request::UnknownVersion];
    for request in others.into_iter().chain([Request::Mutate(mutate)]) {
        let bytes = wire::encode_request(Binding::D14n, &request);
        assert_eq!(d14n::SubscribeRequest::decode(&bytes[..]).unwrap().encode_to_vec(), bytes);
        assert_eq!(wire::decode_request(Binding::D14n, bytes), Ok(request));
    }
}

#[test]
fn d14n_frames_agree_with_the_generated_messages() {
    for frame in [
        Frame::Started { keepalive: Duration::from_secs(30) },
        Frame::Envelopes { tag: 9, envelopes: vec![originated(1), originated(2)] },
        Frame::TopicsLive(vec![Topic::new(vec![0, 1])]),
        Frame::CatchupComplete(9),
        Frame::Ping(1),
        Frame::Pong(2),
    ] {
        let bytes = wire::encode_frame(Binding::D14n, &frame);
        assert_eq!(d14n::SubscribeResponse::decode(&bytes[..]).unwrap().encode_to_vec(), bytes);
        assert_eq!(wire::decode_frame(Binding::D14n, bytes), Ok(Some(frame)));
    }
}

#[test]
fn an_unknown_version_or_arm_is_no_frame() {
    for binding in BINDINGS {
        for bytes in [&[][..], &[0x12, 0], &[0x0a, 0], &[0x0a, 2, 0x3a, 0]] {
            assert_eq!(wire::decode_frame(binding, bytes.into()), Ok(None));
        }
        assert!(wire::decode_frame(binding, vec![0x0a, 5].into()).is_err());
    }
}

#[test]
fn an_unreadable_envelope_is_skipped_by_itself() {
    for (binding, good) in [(Binding::V3, group_message(1)), (Binding::D14n, originated(1))] {
        for payload in [&[][..], &[0xff], &[0x0a, 0]] {
            let bad = Envelope { payload: payload.into(), ..good.clone() };
            assert_eq!(sent(binding, &[bad.clone(), good.clone()]), Some(vec![good.clone()]));
            assert_eq!(sent(binding, &[bad]), None);
        }
    }
}

#[test]
fn group_messages_precede_welcomes() {
    let v1 = v3::welcome_message::V1 { id: 1, installation_key: "k".into(), ..Default::default() };
    let message = v3::WelcomeMessage { version: Some(v3::welcome_message::Version::V1(v1)) };
    let welcome = envelope("\x01k", 1, 1, &message);
    let received = sent(Binding::V3, &[welcome.clone(), group_message(2)]);
    assert_eq!(received, Some(vec![group_message(2), welcome]));
}

#[test]
fn a_private_message_has_the_layout_of_rfc_9420() {
    let message = wire::private_message(b"id", 5, ContentType::Commit, b"hi");
    assert_eq!(hex::encode(message), "000100020269640000000000000005030000026869");
    for length in [0, 63, 64, 16_383, 16_384] {
        let group_id = vec![7; length];
        let message = wire::private_message(&group_id, 5, ContentType::Proposal, b"");
        let header = wire::mls_header(&message).unwrap();
        assert_eq!(header.group_id, group_id);
        assert_eq!((header.epoch, header.content_type), (5, ContentType::Proposal));
    }
}

#[test]
fn a_header_is_read_or_refused_with_its_cause() {
    for (bytes, expected) in [
        ("0001 0001 0167 0000000000000001 01 00000009 01aa 03", Ok(ContentType::Commit)),
        ("0001 0001 0167 0000000000000001 04 00 02", Ok(ContentType::Proposal)),
        ("0001 0001 0167 0000000000000001 05", Err(MlsError::SenderType(5))),
        ("0001 0002 0167 0000000000000001 04", Err(MlsError::ContentType(4))),
        ("0001 0002 0167 0000000000000001", Err(MlsError::Truncated)),
        ("0001 0002 4001 67", Err(MlsError::Length)),
        ("0001 0002 c0", Err(MlsError::Length)),
        ("0001 0003", Err(MlsError::WireFormat(3))),
        ("0002", Err(MlsError::Version(2))),
    ] {
        let bytes = hex::decode(bytes.replace(' ', "")).unwrap();
        assert_eq!(wire::mls_header(&bytes).map(|header| header.content_type), expected);
    }
}

/// Random bytes seldom get past the first tag, so valid messages are damaged as well.
#[test]
fn no_decoder_panics() {
    fn property(noise: Vec<u8>, choice: usize, edits: [(usize, u8); 2], cut: Option<usize>) {
        let frame = Frame::Envelopes { tag: 1, envelopes: vec![originated(1)] };
        let mut samples: Vec<_> = captured().into_iter().map(|(_, bytes)| bytes).collect();
        for _ in 0..8 {
            samples.push(wire::encode_frame(Binding::D14n, &frame));
            samples.push(wire::private_message(b"g", 1, ContentType::Application, b"body"));
        }
        let mut damaged = samples[choice % samples.len()].to_vec();
        let length = damaged.len();
        for (index, byte) in edits {
            damaged[index % length.min(96)] = byte;
        }
        damaged.truncate(cut.map_or(length, |cut| cut % length));

        for bytes in [Bytes::from(noise), Bytes::from(damaged)] {
            wire::mls_header(&bytes).ok();
            for binding in BINDINGS {
                wire::decode_request(binding, bytes.clone()).ok();
                wire::body(binding, &Envelope { payload: bytes.clone(), ..group_message(1) });
                if let Ok(Some(Frame::Envelopes { envelopes, .. })) =
                    wire::decode_frame(binding, bytes.clone())
                {
                    envelopes.iter().for_each(|envelope| drop(wire::body(binding, envelope)));
                }
            }
        }
    }
    let runs = 3_000 * std::env::var("LOCKSTEP_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    let check = QuickCheck::new().rng(Gen::from_size_and_seed(64, 83));
    let mut check = check.max_tests(runs).tests(runs);
    check.quickcheck(property as fn(_, _, _, _));
}

/// Each captured message, and whether it is a request.
fn captured() -> Vec<(bool, Bytes)> {
    let parse = |line| {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        let bytes = hex::decode(line["hex"].as_str().unwrap()).unwrap();
        (line["direction"] == "client_to_node", bytes.into())
    };
    include_str!("data/sdk-subscribe-capture.jsonl").lines().map(parse).collect()
}

/// What a receiver makes of a delivery of these envelopes.
fn sent(binding: Binding, envelopes: &[Envelope]) -> Option<Vec<Envelope>> {
    let frame = Frame::Envelopes { tag: 0, envelopes: envelopes.to_vec() };
    match wire::decode_frame(binding, wire::encode_frame(binding, &frame)).unwrap()? {
        Frame::Envelopes { envelopes, .. } => Some(envelopes),
        other => panic!("{other:?}"),
    }
}

fn group_message(id: u64) -> Envelope {
    let v1 = v3::group_message::V1 { id, group_id: "g".into(), ..Default::default() };
    let message = v3::GroupMessage { version: Some(v3::group_message::Version::V1(v1)) };
    envelope("\0g", 0, id, &message)
}

fn originated(id: u64) -> Envelope {
    let aad = envelopes::AuthenticatedData { target_topic: "\0g".into(), depends_on: None };
    let client = envelopes::ClientEnvelope { aad: Some(aad), payload: None };
    let payer = envelopes::PayerEnvelope {
        unsigned_client_envelope: client.encode_to_vec().into(),
        ..Default::default()
    };
    let unsigned = envelopes::UnsignedOriginatorEnvelope {
        originator_node_id: 100,
        originator_sequence_id: id,
        payer_envelope_bytes: payer.encode_to_vec().into(),
        ..Default::default()
    };
    let unsigned_originator_envelope = unsigned.encode_to_vec().into();
    let outer = envelopes::OriginatorEnvelope { unsigned_originator_envelope, proof: None };
    envelope("\0g", 100, id, &outer)
}

fn envelope(topic: &'static str, sequence: u32, id: u64, message: &impl Message) -> Envelope {
    let payload = message.encode_to_vec().into();
    Envelope { topic: Topic::new(topic), position: Position { sequence, id }, payload }
}
