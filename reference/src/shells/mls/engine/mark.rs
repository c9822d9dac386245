//! The mark by which a member knows its own envelopes without their attempts (MEM-23).
//!
//! It is a MAC of the group's id and the envelope, and travels as the envelope's `sender_hmac`. Its
//! key comes from the signing key alone, so that every copy of the member's file has it.

use openmls::prelude::{OpenMlsCrypto, SecretVLBytes};
use openmls_traits::signatures::Signer;

use super::Engine;
use super::identity::{CIPHERSUITE, Identity};
use crate::shells::mls::request::Blob;
use crate::shells::mls::{Error, GroupId};

/// Nothing that the member publishes is signed over this text.
const KEY_LABEL: &[u8] = b"lockstep mark key";

/// openmls does not give out the signing key. Ed25519 is deterministic, so a signature that never
/// leaves the client is as secret and as lasting as that key.
pub(super) fn key(crypto: &impl OpenMlsCrypto, of: &Identity) -> Result<SecretVLBytes, Error> {
    let secret = of.signer.sign(KEY_LABEL).map_err(|error| Error::mls(format!("{error:?}")))?;
    crypto.hkdf_extract(CIPHERSUITE.hash_algorithm(), KEY_LABEL, &secret).map_err(Error::mls)
}

impl Engine {
    pub(in crate::shells::mls) fn mark(&self, id: GroupId, envelope: &Blob) -> Result<Blob, Error> {
        let text = [&id.0[..], &envelope.0].concat();
        let mark = self.crypto.hmac(CIPHERSUITE.hash_algorithm(), self.mark_key.as_slice(), &text);
        Ok(Blob(mark.map_err(Error::mls)?.as_slice().into()))
    }
}
