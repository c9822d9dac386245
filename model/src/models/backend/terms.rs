//! The terms of spec/backend.md as types.

use std::fmt;
use std::ops::{Index, IndexMut};

use crate::define::{List, Set};
use crate::small_id;

/// An envelope's place in the one sequence, counted from 1.
pub type Id = u8;

small_id! {
    /// One of the three topics.
    Topic
}

impl Topic {
    pub(super) const A: Self = Self(0);
    pub(super) const B: Self = Self(1);
    pub(super) const C: Self = Self(2);
    /// Every topic, in sorted order.
    pub const ALL: [Self; 3] = [Self::A, Self::B, Self::C];
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}", char::from(b'a' + self.0))
    }
}

/// One value for each topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PerTopic<T>([T; 3]);

impl<T> PerTopic<T> {
    /// Asks for each topic's value.
    pub fn from_fn(value: impl FnMut(Topic) -> T) -> Self {
        Self(Topic::ALL.map(value))
    }
}

impl<T> Index<Topic> for PerTopic<T> {
    type Output = T;

    fn index(&self, topic: Topic) -> &T {
        &self.0[topic.index()]
    }
}

impl<T> IndexMut<Topic> for PerTopic<T> {
    fn index_mut(&mut self, topic: Topic) -> &mut T {
        &mut self.0[topic.index()]
    }
}

/// A server behind the replica's address, or the primary if there is no replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Server(pub u8);

impl Server {
    /// The one that the tailer reads.
    pub const FIRST: Self = Self(0);
}

/// One envelope, from the moment when it has an id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Row {
    /// Its id.
    pub id: Id,
    /// Its topic.
    pub topic: Topic,
    /// The number of its publish, counted from 0.
    pub publish: u8,
    /// What has become of it.
    pub fate: Fate,
}

/// What has become of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    /// Its publish has not ended, and holds the topic's lock and the barrier.
    #[default]
    Open,
    /// It is visible on the primary.
    Committed,
    /// It never will be.
    Aborted,
    /// It was visible, and a failover has lost it.
    Lost,
    /// It was visible, and has been deleted.
    Pruned,
}

/// An envelope as a read gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Entry {
    /// Its topic.
    pub topic: Topic,
    /// Its id.
    pub id: Id,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.id, self.topic)
    }
}

/// What a new registration learns of its topic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Head {
    /// The highest id that the read has found.
    pub stored: Id,
    /// The highest id that the tailer has dispatched.
    pub dispatched: Id,
}

/// What a client asks of its stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Update {
    /// Each topic, with its cursor as the id.
    pub adds: List<Entry, 3>,
    /// The topics to remove.
    pub removes: Set<Topic>,
}

/// What the client is sent.
#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    /// The Update has taken effect. Each new topic has its target as the id.
    Applied(Vec<Entry>),
    /// Envelopes.
    Messages(Vec<Entry>),
    /// The envelopes of this topic up to this id are gone. XMTP's API has no such frame (BKD-41).
    Pruned(Entry),
}
