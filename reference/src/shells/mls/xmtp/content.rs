//! The plaintext of an application message.

use prost::Message;
use sha2::{Digest, Sha256};

use super::proto::{ContentType, EncodedContent, Plaintext, PlaintextV1};

const ENCODING: &str = "encoding";
const UTF_8: &str = "UTF-8";

/// A message as a member shows it.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::shells::mls) struct Content {
    /// It covers the idempotency key and the content. Two messages with one id are shown once.
    pub(in crate::shells::mls) id: [u8; 32],
    pub(in crate::shells::mls) body: Vec<u8>,
    /// Whether `body` is an `EncodedContent` that is not plain text.
    pub(in crate::shells::mls) is_encoded: bool,
}

/// The `EncodedContent` of a text.
pub(in crate::shells::mls) fn text(text: &str) -> Vec<u8> {
    let content = EncodedContent {
        content_type: Some(text_type()),
        parameters: [(ENCODING.into(), UTF_8.into())].into(),
        content: text.into(),
        compression: None,
    };
    content.encode_to_vec()
}

/// All attempts of one message must have the same `key`, and other messages another.
pub(in crate::shells::mls) fn encode(content: Vec<u8>, key: &[u8]) -> Vec<u8> {
    Plaintext { v1: Some(PlaintextV1 { content, idempotency_key: hex::encode(key) }) }
        .encode_to_vec()
}

/// `None` for what libxmtp does not show either.
pub(in crate::shells::mls) fn decode(group: &[u8], plaintext: &[u8]) -> Option<Content> {
    let PlaintextV1 { content, idempotency_key } = Plaintext::decode(plaintext).ok()?.v1?;
    let id = Sha256::digest([group, idempotency_key.as_bytes(), &content].join(&b'\t')).into();
    Some(match text_of(&content) {
        Some(text) => Content { id, body: text.into(), is_encoded: false },
        None => Content { id, body: content, is_encoded: true },
    })
}

fn text_of(content: &[u8]) -> Option<String> {
    let content = EncodedContent::decode(content).ok()?;
    let is_plain_text = content.content_type == Some(text_type())
        && content.compression.is_none()
        && content.parameters.get(ENCODING).is_none_or(|encoding| encoding == UTF_8);
    if !is_plain_text {
        return None;
    }
    String::from_utf8(content.content).ok()
}

fn text_type() -> ContentType {
    ContentType { authority: "xmtp.org".into(), name: "text".into(), major_version: 1 }
}
