//! Well-formed envelopes for fresh topics.

use bytes::Bytes;
use lockstep_reference::backend::{Kind, Mark};
use lockstep_reference::subscribe::Topic;
use lockstep_reference::wire::backend::client_envelope::Payload;
use lockstep_reference::wire::backend::welcome_message::{self, Version};
use lockstep_reference::wire::backend::{ClientEnvelope, GroupKey, GroupMessage, WelcomeMessage};
use lockstep_reference::wire::{ContentType, private_message};
use prost::Message;

/// Bytes that nothing else has. Real payloads are ciphertext, so a store must not gain by compressing these.
pub(super) fn noise(length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::fill(&mut bytes);
    bytes.into()
}

pub(super) fn identifier() -> [u8; 32] {
    std::array::from_fn(|_| fastrand::u8(..))
}

/// A group that nobody has published to.
#[derive(Clone)]
pub(in crate::live) struct Group {
    pub(super) key: GroupKey,
    pub(in crate::live) topic: Topic,
}

impl Group {
    pub(in crate::live) fn fresh() -> Self {
        let key = GroupKey::from_seed(identifier());
        Self { topic: Kind::Group.topic(&key.id()), key }
    }

    pub(in crate::live) fn above(&self, id: u64) -> Mark {
        Mark { topic: self.topic.clone(), id }
    }

    /// A signed message with a body of this length.
    pub(super) fn signed(&self, content: ContentType, length: usize) -> GroupMessage {
        self.key.message(private_message(&self.key.id(), 0, content, &noise(length)))
    }

    pub(in crate::live) fn message_of(&self, length: usize) -> ClientEnvelope {
        self.signed(ContentType::Application, length.max(16)).into_envelope()
    }

    pub(super) fn message(&self) -> ClientEnvelope {
        self.message_of(16)
    }

    pub(super) fn messages(&self, count: usize) -> Vec<ClientEnvelope> {
        (0..count).map(|_| self.message()).collect()
    }

    /// An entry of the commit log that has the group's key.
    pub(super) fn log_entry(&self) -> ClientEnvelope {
        self.key.entry(noise(12), noise(16)).into_envelope()
    }
}

pub(super) fn groups<const N: usize>() -> [Group; N] {
    std::array::from_fn(|_| Group::fresh())
}

/// Topics of welcomes, which cost no key to make.
pub(super) fn fresh_topics(count: usize) -> Vec<Topic> {
    (0..count).map(|_| Kind::Welcome.topic(&identifier())).collect()
}

pub(super) fn from_start(topics: &[Topic]) -> Vec<Mark> {
    topics.iter().map(|topic| Mark { topic: topic.clone(), id: 0 }).collect()
}

pub(super) fn welcome(installation_key: &[u8]) -> ClientEnvelope {
    welcome_with(installation_key, noise(16))
}

fn welcome_with(installation_key: &[u8], data: Bytes) -> ClientEnvelope {
    of_welcome(Some(Version::V1(welcome_message::V1 {
        installation_key: Bytes::copy_from_slice(installation_key),
        data,
        hpke_public_key: noise(32),
        wrapper_algorithm: 1,
        welcome_metadata: noise(8),
    })))
}

pub(super) fn welcome_pointer(installation_key: &[u8]) -> ClientEnvelope {
    of_welcome(Some(Version::WelcomePointer(welcome_message::WelcomePointer {
        installation_key: Bytes::copy_from_slice(installation_key),
        welcome_pointer: noise(16),
        hpke_public_key: noise(32),
        wrapper_algorithm: 2,
    })))
}

pub(super) fn of_welcome(version: Option<Version>) -> ClientEnvelope {
    ClientEnvelope { payload: Some(Payload::WelcomeMessage(WelcomeMessage { version })) }
}

/// A welcome whose encoding has `length` bytes. A few lengths are skipped where a length field grows, and for
/// those it has the next that is shorter.
pub(super) fn welcome_of_length(installation_key: &[u8], length: usize) -> ClientEnvelope {
    let data = noise(length);
    let mut kept =
        length.saturating_sub(welcome_with(installation_key, Bytes::new()).encoded_len());
    loop {
        let envelope = welcome_with(installation_key, data.slice(..kept));
        if envelope.encoded_len() <= length || kept == 0 {
            return envelope;
        }
        kept -= 1;
    }
}
