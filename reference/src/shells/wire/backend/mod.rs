//! `xmtp.backend.v1`: its messages, clients and servers, and their translation to the types of
//! [`backend`](crate::backend).
//!
//! An [`Envelope::payload`](crate::subscribe::Envelope::payload) is an encoded [`ServerEnvelope`].
//!
//! ```
//! use lockstep_reference::wire::backend::{GroupKey, client_envelope::Payload};
//! use lockstep_reference::wire::{ContentType, private_message};
//!
//! let key = GroupKey::from_seed([7; 32]);
//! let data = private_message(&key.id(), 0, ContentType::Application, b"hello");
//! let envelope = key.message(data).into_envelope();
//! assert!(matches!(envelope.payload, Some(Payload::GroupMessage(_))));
//! ```

mod details;
mod frames;
mod limits;
#[cfg(feature = "node")]
mod pieces;
mod signing;

use bytes::Bytes;

pub use self::details::{publish_error, rate_limited, retry_delay};
pub use self::signing::GroupKey;
#[cfg(feature = "node")]
pub(crate) use self::{
    details::refused_publish,
    pieces::frame_pieces,
    signing::{is_signed_entry, is_signed_message},
};
pub use super::packages::xmtp::backend::v1::*;
use crate::cores::backend::Mark;
use crate::cores::subscribe;

/// What the path of each of its methods begins with.
#[cfg(feature = "node")]
pub(crate) const PATH_PREFIX: &str = "/xmtp.backend.v1.";

impl From<&subscribe::Topic> for Topic {
    fn from(topic: &subscribe::Topic) -> Self {
        Self { topic: Bytes::copy_from_slice(topic.as_bytes()) }
    }
}

impl From<Topic> for subscribe::Topic {
    fn from(topic: Topic) -> Self {
        Self::new(topic.topic)
    }
}

impl From<&Mark> for TopicQuery {
    fn from(mark: &Mark) -> Self {
        Self { topic: Some((&mark.topic).into()), cursor: Some(Cursor { sequence_id: mark.id }) }
    }
}

/// A topic that is absent becomes an empty one, which no request may name.
impl From<TopicQuery> for Mark {
    fn from(query: TopicQuery) -> Self {
        Self {
            topic: query.topic.unwrap_or_default().into(),
            id: query.cursor.unwrap_or_default().sequence_id,
        }
    }
}

impl EnvelopeMeta {
    /// The envelope's topic and id.
    pub fn mark(&self) -> Mark {
        TopicQuery { topic: self.topic.clone(), cursor: self.cursor }.into()
    }
}

impl GroupMessage {
    /// The envelope that holds it.
    pub fn into_envelope(self) -> ClientEnvelope {
        ClientEnvelope { payload: Some(client_envelope::Payload::GroupMessage(self)) }
    }
}

impl SealedCommitLogEntry {
    /// The envelope that holds it.
    pub fn into_envelope(self) -> ClientEnvelope {
        ClientEnvelope { payload: Some(client_envelope::Payload::SealedCommitLogEntry(self)) }
    }
}
