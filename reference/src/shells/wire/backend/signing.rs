//! The signatures that let an envelope onto a group's topic or a commit log's (BKD-12).

use bytes::Bytes;
use ed25519_dalek::{Signer, SigningKey};

use super::{GroupMessage, SealedCommitLogEntry};
use crate::cores::backend::Kind;
use crate::shells::wire::mls::put_vector;

/// The key pair whose public half names a group, or a commit log.
#[derive(Clone, Debug)]
pub struct GroupKey(SigningKey);

impl GroupKey {
    /// Whoever knows `seed` can publish to the key's topics.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// The identifier of the group, or of the commit log.
    pub fn id(&self) -> [u8; 32] {
        self.0.verifying_key().to_bytes()
    }

    /// A signed group message with this MLS message, and nothing else set.
    pub fn message(&self, data: Bytes) -> GroupMessage {
        self.sign(GroupMessage { data, ..GroupMessage::default() })
    }

    /// Gives `message` its signature, for this key's group.
    pub fn sign(&self, message: GroupMessage) -> GroupMessage {
        GroupMessage { signature: self.signature(&of_message(&self.id(), &message)), ..message }
    }

    /// A signed entry of this key's commit log.
    pub fn entry(&self, nonce: Bytes, ciphertext: Bytes) -> SealedCommitLogEntry {
        let commit_log_id = self.id().to_vec().into();
        let entry =
            SealedCommitLogEntry { commit_log_id, nonce, ciphertext, signature: Bytes::new() };
        SealedCommitLogEntry { signature: self.signature(&of_entry(&self.id(), &entry)), ..entry }
    }

    fn signature(&self, signed: &[u8]) -> Bytes {
        self.0.sign(signed).to_vec().into()
    }
}

#[cfg(feature = "node")]
pub(crate) fn is_signed_message(group: &[u8; 32], message: &GroupMessage) -> bool {
    verifies(group, &of_message(group, message), &message.signature)
}

#[cfg(feature = "node")]
pub(crate) fn is_signed_entry(log: &[u8; 32], entry: &SealedCommitLogEntry) -> bool {
    verifies(log, &of_entry(log, entry), &entry.signature)
}

/// The strict check takes a key in any encoding, and a second encoding would name a second topic.
#[cfg(feature = "node")]
fn verifies(id: &[u8; 32], signed: &[u8], signature: &[u8]) -> bool {
    use ed25519_dalek::{Signature, VerifyingKey};

    let (Ok(key), Ok(signature)) = (VerifyingKey::from_bytes(id), Signature::from_slice(signature))
    else {
        return false;
    };
    key.to_edwards().compress().as_bytes() == id && key.verify_strict(signed, &signature).is_ok()
}

fn of_message(group: &[u8; 32], message: &GroupMessage) -> Vec<u8> {
    let topic = Kind::Group.topic(group);
    let mut signed =
        vectors([b"xmtp group message", topic.as_bytes(), &message.data, &message.sender_hmac]);
    signed.push(message.should_push.into());
    signed
}

fn of_entry(log: &[u8; 32], entry: &SealedCommitLogEntry) -> Vec<u8> {
    let topic = Kind::CommitLog.topic(log);
    vectors([b"xmtp commit log entry", topic.as_bytes(), &entry.nonce, &entry.ciphertext])
}

fn vectors(fields: [&[u8]; 4]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in fields {
        put_vector(&mut bytes, field);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Signer and verifier share these bytes, so only spelling them out holds them to the specification.
    #[test]
    fn the_signed_bytes_are_as_specified() {
        let message = GroupMessage {
            data: "da".into(),
            sender_hmac: "h".into(),
            should_push: true,
            signature: "x".into(),
        };
        let expected =
            [b"\x12xmtp group message\x21\x00", &[7; 32][..], b"\x02da\x01h\x01"].concat();
        assert_eq!(of_message(&[7; 32], &message), expected);

        let entry = SealedCommitLogEntry {
            nonce: "n".into(),
            ciphertext: vec![9; 64].into(),
            ..Default::default()
        };
        let expected =
            [b"\x15xmtp commit log entry\x21\x04", &[7; 32][..], b"\x01n\x40\x40", &[9; 64]]
                .concat();
        assert_eq!(of_entry(&[7; 32], &entry), expected);
    }
}
