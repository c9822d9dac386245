//! The encryption round a welcome, which hides from the node that several newcomers share it.
//!
//! This is the X25519 form. A key package that advertises no other gets no other, and no pointer.

use hpke_rs::{Hpke, HpkeError, Mode};
use hpke_rs_crypto::types::{AeadAlgorithm, KdfAlgorithm, KemAlgorithm};
use hpke_rs_rust_crypto::HpkeRustCrypto;
use openmls::prelude::HpkeCiphertext;
use openmls::prelude::tls_codec::{Deserialize as _, Serialize as _};
use prost::Message;

use super::proto::WelcomeMetadata;

/// An MLS `EncryptContext` of the label `MLS_WELCOME`, with an empty context.
const INFO: &[u8] = b"\x13MLS 1.0 MLS_WELCOME\x00";

/// A welcome, and what travels beside it.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::shells::mls) struct Unwrapped {
    pub(in crate::shells::mls) welcome: Vec<u8>,
    /// The position of the adding commit, or 0.
    pub(in crate::shells::mls) anchor: u64,
    /// Empty, unless the adder is a Lockstep client.
    pub(in crate::shells::mls) provenance: Vec<u8>,
}

/// The `data` and the `welcome_metadata` for the newcomer with this init key. They are the first and
/// the second message of one HPKE context.
pub(in crate::shells::mls) fn wrap(
    init_key: &[u8],
    unwrapped: &Unwrapped,
) -> Result<(Vec<u8>, Vec<u8>), HpkeError> {
    let (kem_output, mut context) =
        hpke().setup_sender(&init_key.into(), INFO, None, None, None)?;
    let ciphertext = context.seal(&[], &unwrapped.welcome)?;
    let data = HpkeCiphertext { kem_output: kem_output.into(), ciphertext: ciphertext.into() };
    let data = data.tls_serialize_detached().map_err(|_| HpkeError::InvalidInput)?;
    let metadata = WelcomeMetadata {
        message_cursor: unwrapped.anchor,
        provenance: unwrapped.provenance.clone(),
    };
    Ok((data, context.seal(&[], &metadata.encode_to_vec())?))
}

/// Metadata that cannot be read says nothing, and the welcome is good without it.
pub(in crate::shells::mls) fn unwrap(
    private_key: &[u8],
    data: &[u8],
    metadata: &[u8],
) -> Option<Unwrapped> {
    let HpkeCiphertext { kem_output, ciphertext } =
        HpkeCiphertext::tls_deserialize_exact(data).ok()?;
    let mut context = hpke()
        .setup_receiver(kem_output.as_slice(), &private_key.into(), INFO, None, None, None)
        .ok()?;
    let welcome = context.open(&[], ciphertext.as_slice()).ok()?;
    let metadata = context.open(&[], metadata).unwrap_or_default();
    let metadata = WelcomeMetadata::decode(&metadata[..]).unwrap_or_default();
    Some(Unwrapped { welcome, anchor: metadata.message_cursor, provenance: metadata.provenance })
}

fn hpke() -> Hpke<HpkeRustCrypto> {
    let aead = AeadAlgorithm::ChaCha20Poly1305;
    Hpke::new(Mode::Base, KemAlgorithm::DhKem25519, KdfAlgorithm::HkdfSha256, aead)
}
