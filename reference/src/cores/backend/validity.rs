//! What makes a request invalid, whatever the state of the stream.

use std::collections::HashSet;

use super::{BackendError, Limits, Mark, Update};
use crate::cores::subscribe::Topic;

/// What a topic is for. Its number is the topic's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum Kind {
    /// A group's messages.
    Group = 0,
    /// An installation's welcomes.
    Welcome = 1,
    /// An inbox's identity updates.
    Identity = 2,
    /// An installation's key packages.
    KeyPackage = 3,
    /// A group's commit log.
    CommitLog = 4,
}

impl Kind {
    /// The kind of a topic, if that is well formed (BKD-19).
    pub fn of(topic: &Topic) -> Result<Self, BackendError> {
        match topic.as_bytes() {
            [kind, identifier @ ..] if identifier.len() == 32 => {
                Self::from_repr(*kind).ok_or(BackendError::MalformedTopic)
            }
            _ => Err(BackendError::MalformedTopic),
        }
    }

    /// The topic of this kind for an identifier.
    pub fn topic(self, identifier: &[u8; 32]) -> Topic {
        Topic::new([&[self as u8], &identifier[..]].concat())
    }
}

/// Checks a topic and its cursor (BKD-19), and gives the topic's kind.
pub fn check_mark(mark: &Mark) -> Result<Kind, BackendError> {
    if i64::try_from(mark.id).is_err() {
        return Err(BackendError::Cursor(mark.id));
    }
    Kind::of(&mark.topic)
}

/// Checks a count against its limit (BKD-13).
pub fn check_count(count: usize, limit: usize, what: &'static str) -> Result<(), BackendError> {
    if count > limit { Err(BackendError::TooMany { what, limit }) } else { Ok(()) }
}

/// `last` is the id of the Update before (BKD-21).
pub(super) fn check_update(
    update: &Update,
    last: u64,
    limits: &Limits,
) -> Result<(), BackendError> {
    if update.id <= last {
        return Err(BackendError::UpdateId { id: update.id, last });
    }
    check_count(update.adds.len(), limits.update_adds, "adds in one Update")?;
    check_count(update.removes.len(), limits.update_removes, "removes in one Update")?;
    check_topics(&update.adds, &update.removes)
}

pub(super) fn check_static(topics: &[Mark], limits: &Limits) -> Result<(), BackendError> {
    if topics.is_empty() {
        return Err(BackendError::NoTopics);
    }
    check_count(topics.len(), limits.static_topics, "topics on a static stream")?;
    check_topics(topics, &[])
}

fn check_topics(adds: &[Mark], removes: &[Topic]) -> Result<(), BackendError> {
    for add in adds {
        check_mark(add)?;
    }
    for topic in removes {
        Kind::of(topic)?;
    }
    let mut seen = HashSet::new();
    let mut topics = adds.iter().map(|add| &add.topic).chain(removes);
    match topics.find(|&topic| !seen.insert(topic)) {
        Some(topic) => Err(BackendError::RepeatedTopic(topic.clone())),
        None => Ok(()),
    }
}
