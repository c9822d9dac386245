//! The signatures of d14n: recoverable secp256k1 ECDSA, over Keccak-256.

use k256::ecdsa::SigningKey;
use prost::Message;
use sha3::{Digest, Keccak256};

use super::associations::RecoverableEcdsaSignature;
use super::envelopes::{ClientEnvelope, PayerEnvelope};

/// Signs envelopes so that a d14n node accepts them.
#[derive(Clone, Debug)]
pub struct Payer(Key);

impl Payer {
    /// A payer for tests. Whoever knows `seed` has its key.
    pub fn from_seed(seed: &[u8]) -> Self {
        Self(Key::from_seed(seed))
    }

    /// Signs `envelope` for the node with this id, and asks it for 60 days of retention.
    pub fn sign(&self, envelope: &ClientEnvelope, node_id: u32) -> PayerEnvelope {
        let mut signed = PayerEnvelope {
            unsigned_client_envelope: envelope.encode_to_vec().into(),
            payer_signature: None,
            target_originator: node_id,
            message_retention_days: 60,
        };
        signed.payer_signature = Some(self.0.sign(payer_digest(&signed)));
        signed
    }
}

/// What a payer signs. The retention is not part of it.
pub(crate) fn payer_digest(envelope: &PayerEnvelope) -> Keccak256 {
    Keccak256::new_with_prefix("target|")
        .chain_update(envelope.target_originator.to_be_bytes())
        .chain_update("payer|")
        .chain_update(&envelope.unsigned_client_envelope)
}

/// The secret key of a payer or an originator.
#[derive(Clone, Debug)]
pub(crate) struct Key(SigningKey);

impl Key {
    pub(crate) fn from_seed(seed: &[u8]) -> Self {
        // About one hash in 2^128 is not a valid key.
        let hash = Keccak256::digest(seed);
        SigningKey::from_bytes(&hash).map_or_else(|_| Self::from_seed(&hash), Self)
    }

    pub(crate) fn sign(&self, digest: Keccak256) -> RecoverableEcdsaSignature {
        let (signature, recovery_id) = self
            .0
            .sign_digest_recoverable(digest)
            .expect("signing fails only if a hash makes r or s zero, which nobody can arrange");
        let bytes = [&signature.to_bytes()[..], &[recovery_id.to_byte()]].concat();
        RecoverableEcdsaSignature { bytes: bytes.into() }
    }
}
