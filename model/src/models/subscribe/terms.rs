//! The terms of spec/subscribe.md as types.

use std::fmt;

use crate::define::{List, Set, Topic, in_words};
use crate::small_id;

const MAX_SEQUENCES: usize = 3;

/// The tag of live traffic. Any other tag is the id of a wave.
pub(super) const LIVE: u8 = 0;

/// One value for each topic.
pub(super) type PerTopic<T> = [T; Topic::COUNT];

small_id! {
    /// A series of ascending ids, written x, y or z.
    Sequence
}

impl Sequence {
    /// Every sequence that the model can represent.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..MAX_SEQUENCES as u8).map(Self)
    }
}

impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", char::from(b'x' + self.0))
    }
}

/// An envelope, written like `A:x1`. They sort by sequence, then id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Envelope {
    /// Its sequence.
    pub sequence: Sequence,
    /// Its id in that sequence, counted from 1.
    pub id: u8,
    /// Its topic.
    pub topic: Topic,
}

impl Envelope {
    /// Whether it has a lower id than `other`, in the same sequence.
    pub(super) fn precedes(self, other: Self) -> bool {
        self.sequence == other.sequence && self.id < other.id
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}{}", self.topic, self.sequence, self.id)
    }
}

/// Some envelopes.
pub type Envelopes = List<Envelope, 6>;

/// The last id seen in each sequence. Its order serves only for sorting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cursor(pub [u8; MAX_SEQUENCES]);

impl Cursor {
    /// The lowest cursor that covers all of `envelopes`.
    pub(super) fn past(envelopes: impl Iterator<Item = Envelope>) -> Self {
        let mut cursor = Self::default();
        for envelope in envelopes {
            cursor.raise(envelope);
        }
        cursor
    }

    /// The last id seen in `sequence`.
    pub fn id(self, sequence: Sequence) -> u8 {
        self.0[sequence.index()]
    }

    /// Whether `envelope` is at or below it.
    pub(super) fn covers(self, envelope: Envelope) -> bool {
        envelope.id <= self.id(envelope.sequence)
    }

    /// Whether it is below `other` in any sequence.
    pub(super) fn is_behind(self, other: Self) -> bool {
        Sequence::all().any(|sequence| self.id(sequence) < other.id(sequence))
    }

    /// Moves it up, if need be, to cover `envelope`.
    pub(super) fn raise(&mut self, envelope: Envelope) {
        let id = &mut self.0[envelope.sequence.index()];
        *id = envelope.id.max(*id);
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::default() {
            return f.write_str("the start");
        }
        let seen = Sequence::all().filter(|&sequence| self.id(sequence) > 0);
        f.write_str(&in_words(seen.map(|sequence| format!("{sequence}{}", self.id(sequence)))))
    }
}

/// A change to the stream's topics.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mutate {
    /// Its `mutate_id`.
    pub id: u8,
    /// The topics to remove first.
    pub removes: Set<Topic>,
    /// The cursor of each topic to add.
    pub adds: PerTopic<Option<Cursor>>,
    /// Whether the adds end with their wave.
    pub history_only: bool,
}

impl Mutate {
    /// The topics to add, with their cursors.
    pub fn added(&self) -> impl Iterator<Item = (Topic, Cursor)> {
        Topic::all().zip(self.adds).filter_map(|(topic, cursor)| Some((topic, cursor?)))
    }
}

impl fmt::Display for Mutate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let removes = self.removes.iter().map(|topic| format!("remove {topic}"));
        let what = if self.history_only { "only the history of " } else { "" };
        let adds = self.added().map(|(topic, cursor)| format!("add {what}{topic} from {cursor}"));
        write!(f, "Mutate {}: {}", self.id, removes.chain(adds).collect::<Vec<_>>().join(", "))
    }
}

/// What the node sends.
#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    /// Envelopes under a tag.
    Envelopes(u8, Envelopes),
    /// These topics have no more history.
    TopicsLive(Set<Topic>),
    /// The Mutate with this id is done.
    CatchupComplete(u8),
}

/// How a stream ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Ending {
    /// After a half-close.
    Ok,
    /// A Mutate was refused.
    InvalidArgument,
    /// The live queue overflowed.
    Aborted,
    /// A read failed.
    Unavailable,
}
