//! What a d14n publish must satisfy, and what is stored for it. One bad envelope refuses them all.

use bytes::Bytes;
use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use prost::Message;
use sha3::{Digest, Keccak256};

use super::{check_batch, check_frameable, unix_time, v3_rules};
use crate::cores::subscribe::{Cursor, Position, Topic};
use crate::shells::node::refusal::Refusal;
use crate::shells::node::store::Draft;
use crate::shells::wire::envelopes::client_envelope::Payload;
use crate::shells::wire::envelopes::originator_envelope::Proof;
use crate::shells::wire::envelopes::{
    ClientEnvelope, OriginatorEnvelope, PayerEnvelope, UnsignedOriginatorEnvelope,
};
use crate::shells::wire::signature::{Key, payer_digest};
use crate::shells::wire::topic::{GROUP, IDENTITY, KEY_PACKAGE, WELCOME};
use crate::shells::wire::v3::{UploadKeyPackageRequest, group_message_input};
use crate::shells::wire::{ContentType, mls_header};

/// Lower originator ids stand for the chain and for what was migrated from v3.
const FIRST_NODE: u32 = 100;
const PAYER_REPORT: u8 = 4;
const PAYER_REPORT_ATTESTATION: u8 = 5;
const SECONDS_A_DAY: u64 = 24 * 60 * 60;

/// A publish that is valid if the store has reached `depends_on`.
pub(super) struct Batch {
    pub(super) drafts: Vec<Draft>,
    pub(super) depends_on: Cursor,
}

/// `key` is the node's own, with which the drafts will be signed.
pub(super) fn check(
    envelopes: Vec<PayerEnvelope>,
    node_id: u32,
    key: &Key,
) -> Result<Batch, Refusal> {
    check_batch(&envelopes)?;
    // The response holds them all.
    check_frameable(envelopes.iter().map(Message::encoded_len))?;

    let mut drafts = Vec::new();
    let mut depends_on = Vec::new();
    let mut first_payer = None;
    for envelope in envelopes {
        let client = ClientEnvelope::decode(envelope.unsigned_client_envelope.clone())?;
        let aad = client.aad.ok_or(Refusal::Missing("aad"))?;
        let [kind, _, ..] = aad.target_topic[..] else { return Err(Refusal::TopicTooShort) };
        check_payload(kind, client.payload.ok_or(Refusal::Missing("the payload"))?)?;

        if envelope.target_originator != node_id {
            return Err(Refusal::WrongOriginator { target: envelope.target_originator, node_id });
        }
        if !matches!(envelope.message_retention_days, 2..=365 | u32::MAX) {
            return Err(Refusal::Retention(envelope.message_retention_days));
        }
        let payer = payer(&envelope).ok_or(Refusal::BadSignature)?;
        if *first_payer.get_or_insert(payer) != payer {
            return Err(Refusal::SeveralPayers);
        }

        depends_on.extend(Cursor::from(aad.depends_on.unwrap_or_default()).iter());
        let key = key.clone();
        let seal = Box::new(move |position| originate(&envelope, position, &key));
        drafts.push(Draft { topic: Topic::new(aad.target_topic), digest: None, seal });
    }
    Ok(Batch { drafts, depends_on: depends_on.into_iter().collect() })
}

/// An originator that has stored nothing is unknown, so not even its id 0 has been reached.
pub(super) fn check_reached(depends_on: &Cursor, ceiling: &Cursor) -> Result<(), Refusal> {
    for needed in depends_on.iter() {
        if needed.sequence >= FIRST_NODE {
            return Err(Refusal::DependsOnNode(needed.sequence));
        }
        if ceiling.id(needed.sequence) < needed.id.max(1) {
            return Err(Refusal::DependsOnUnseen(needed));
        }
    }
    Ok(())
}

/// The topic's identifier is never compared with the payload.
fn check_payload(kind: u8, payload: Payload) -> Result<(), Refusal> {
    match (kind, payload) {
        (GROUP, Payload::GroupMessage(input)) => {
            let version = input.version.ok_or(Refusal::Missing("v1"))?;
            let group_message_input::Version::V1(message) = version;
            match mls_header(&message.data)?.content_type {
                ContentType::Application => Ok(()),
                ContentType::Proposal | ContentType::Commit => Err(Refusal::BelongsOnChain),
            }
        }
        (WELCOME, Payload::WelcomeMessage(_)) => Ok(()),
        (KEY_PACKAGE, Payload::UploadKeyPackage(request)) => {
            v3_rules::key_package(UploadKeyPackageRequest::decode(request)?).map(drop)
        }
        (IDENTITY, Payload::IdentityUpdate(_)) => Err(Refusal::BelongsOnChain),
        (PAYER_REPORT | PAYER_REPORT_ATTESTATION, _) => Err(Refusal::Reserved),
        _ => Err(Refusal::WrongTopicKind(kind)),
    }
}

/// Whichever key the signature yields is the payer.
fn payer(envelope: &PayerEnvelope) -> Option<VerifyingKey> {
    let (&recovery_id, signature) = envelope.payer_signature.as_ref()?.bytes.split_last()?;
    let signature = Signature::from_slice(signature).ok()?;
    // Ethereum's recovery takes a high s. k256 takes only its twin, which has the other parity.
    let (signature, recovery_id) = match signature.normalize_s() {
        Some(low) => (low, recovery_id ^ 1),
        None => (signature, recovery_id),
    };
    let recovery_id = RecoveryId::from_byte(recovery_id)?;
    VerifyingKey::recover_from_digest(payer_digest(envelope), &signature, recovery_id).ok()
}

/// Gives the envelope its position, and signs it as its originator. No fee is charged.
fn originate(envelope: &PayerEnvelope, position: Position, key: &Key) -> Bytes {
    let now = unix_time();
    let unsigned = UnsignedOriginatorEnvelope {
        originator_node_id: position.sequence,
        originator_sequence_id: position.id,
        originator_ns: now.as_nanos().try_into().unwrap_or(i64::MAX),
        payer_envelope_bytes: envelope.encode_to_vec().into(),
        base_fee_picodollars: 0,
        congestion_fee_picodollars: 0,
        expiry_unixtime: now.as_secs() + u64::from(envelope.message_retention_days) * SECONDS_A_DAY,
    };
    let unsigned = unsigned.encode_to_vec();
    let signature = key.sign(Keccak256::new_with_prefix("originator|").chain_update(&unsigned));
    let signed = OriginatorEnvelope {
        unsigned_originator_envelope: unsigned.into(),
        proof: Some(Proof::OriginatorSignature(signature)),
    };
    signed.encode_to_vec().into()
}
