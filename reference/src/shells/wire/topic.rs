//! Topics and cursors, as the wire has them.

use bytes::Bytes;

use super::envelopes;
use crate::cores::subscribe::{Cursor, Position, Topic};

/// The kind of a topic whose identifier is a group id.
pub(crate) const GROUP: u8 = 0;
/// The kind of a topic whose identifier is an installation key.
pub(crate) const WELCOME: u8 = 1;
/// The kind of a topic whose identifier is an inbox id.
#[cfg(feature = "node")]
pub(crate) const IDENTITY: u8 = 2;
/// The kind of a topic that holds an installation's key packages.
#[cfg(feature = "node")]
pub(crate) const KEY_PACKAGE: u8 = 3;

pub(crate) fn topic(kind: u8, identifier: &[u8]) -> Topic {
    Topic::new([&[kind], identifier].concat())
}

pub(super) fn topic_bytes(topic: &Topic) -> Bytes {
    Bytes::copy_from_slice(topic.as_bytes())
}

impl From<envelopes::Cursor> for Cursor {
    fn from(cursor: envelopes::Cursor) -> Self {
        let entries = cursor.node_id_to_sequence_id.into_iter();
        entries.map(|(sequence, id)| Position { sequence, id }).collect()
    }
}

impl From<&Cursor> for envelopes::Cursor {
    fn from(cursor: &Cursor) -> Self {
        let entries = cursor.iter().map(|entry| (entry.sequence, entry.id));
        Self { node_id_to_sequence_id: entries.collect() }
    }
}
