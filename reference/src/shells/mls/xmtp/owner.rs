//! The Ethereum key that owns an inbox, and its signatures (ERC-191).

use std::fmt;

use k256::ecdsa::{RecoveryId, Signature, SigningKey, VerifyingKey};
use k256::elliptic_curve::rand_core::OsRng;
use sha2::Sha256;
use sha3::{Digest, Keccak256};

use crate::cores::components::InboxId;

/// XMTP's SDKs use this nonce, so one key has the same inbox there and here.
pub(super) const NONCE: u64 = 1;

/// Ethereum counts recovery ids from here. libxmtp also takes them from 0.
const FIRST_RECOVERY_ID: u8 = 27;

/// The secret secp256k1 key that owns an XMTP inbox. It grants and revokes the inbox's installations.
///
/// A client's file does not hold it, so keep it somewhere else.
#[derive(Clone)]
pub struct Owner(SigningKey);

impl Owner {
    /// A new random key.
    pub fn generate() -> Self {
        Self(SigningKey::random(&mut OsRng))
    }

    /// The key with this big-endian value, unless that is zero or outside the curve's order.
    pub fn from_bytes(bytes: &[u8; 32]) -> Option<Self> {
        SigningKey::from_bytes(bytes.into()).ok().map(Self)
    }

    /// The secret.
    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes().into()
    }

    /// Its Ethereum address, as `0x` and 40 lowercase hex digits.
    pub fn address(&self) -> String {
        address_of(self.0.verifying_key())
    }

    /// The inbox that it owns.
    pub fn inbox(&self) -> InboxId {
        inbox_of(&self.address(), NONCE)
    }

    /// The same text always gives the same bytes.
    pub(super) fn sign(&self, text: &str) -> Vec<u8> {
        let (signature, recovery_id) = self
            .0
            .sign_digest_recoverable(digest(text))
            .expect("signing fails only if a hash makes r or s zero, which nobody can arrange");
        [&signature.to_bytes()[..], &[FIRST_RECOVERY_ID + recovery_id.to_byte()]].concat()
    }
}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Owner").field(&self.address()).finish()
    }
}

pub(super) fn inbox_of(address: &str, nonce: u64) -> InboxId {
    InboxId(Sha256::digest(format!("{address}{nonce}")).into())
}

/// The address that has signed `text`, and the signature in the one form that all its spellings share.
pub(super) fn recover(text: &str, signature: &[u8]) -> Option<(String, Vec<u8>)> {
    let (&last, scalars) = signature.split_last()?;
    let signature = Signature::from_slice(scalars).ok()?;
    let signature = signature.normalize_s().unwrap_or(signature);
    let is_odd = match last.checked_sub(FIRST_RECOVERY_ID).unwrap_or(last) {
        0 => false,
        1 => true,
        _ => return None,
    };
    let key =
        VerifyingKey::recover_from_digest(digest(text), &signature, RecoveryId::new(is_odd, false));
    Some((address_of(&key.ok()?), signature.to_vec()))
}

fn digest(text: &str) -> Keccak256 {
    Keccak256::new_with_prefix(format!("\x19Ethereum Signed Message:\n{}{text}", text.len()))
}

/// The last 20 bytes of the hash of the point's coordinates.
fn address_of(key: &VerifyingKey) -> String {
    let point = key.to_encoded_point(false);
    hex::encode_prefixed(&Keccak256::digest(&point.as_bytes()[1..])[12..])
}
