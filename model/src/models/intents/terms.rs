//! The terms of spec/intents.md as types.

use std::fmt;
use std::ops::Index;

use super::{Event, Rejection};
use crate::define::{List, MemberId, Set, Story};
use crate::small_id;

small_id! {
    /// One call, and the intent that it makes. Unique in the group.
    IntentId
}

impl IntentId {
    /// Six of the members', then four of the peer's.
    pub(super) const COUNT: usize = 10;

    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    /// The intent behind the peer's move with this number.
    pub(super) fn of_peer(step: u8) -> Self {
        Self(6 + step)
    }
}

impl fmt::Display for IntentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "intent {}", self.0 + 1)
    }
}

small_id! {
    /// A place in the log, counted from 1.
    Position
}

impl Position {
    /// The place after this one.
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// What the guarded field holds: one letter, or nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value(u8);

impl Value {
    /// The field has never been written.
    pub const ABSENT: Self = Self(0);
    /// What a client shows in place of an absent field. No write has it.
    pub(super) const EMPTY: Self = Self(b' ');
    /// What the field starts with, unless it starts absent.
    pub(super) const FIRST: Self = Self(b's');

    /// Each intent writes a letter of its own, so a value shows who wrote it.
    pub(super) fn written_by(intent: IntentId) -> Self {
        Self(b'a' + intent.0)
    }

    /// The value that is this letter.
    pub fn of(letter: u8) -> Self {
        Self(letter)
    }

    /// Its letter, unless it is absent.
    pub fn letter(self) -> Option<char> {
        if self == Self::ABSENT { None } else { Some(self.0.into()) }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.letter() {
            Some(' ') => f.write_str("\"\""),
            Some(letter) => write!(f, "\"{letter}\""),
            None => f.write_str("no value"),
        }
    }
}

/// What an intent asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Change {
    /// An application message.
    Message,
    /// A commit that leaves the field alone.
    Rotate,
    /// A commit that writes the field.
    Write(Value),
    /// Something that needs no commit after all.
    #[default]
    Nothing,
    /// A commit that fails validation.
    Forbidden,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message => f.write_str("a message"),
            Self::Rotate => f.write_str("a key update"),
            Self::Write(value) => write!(f, "a write of {value}"),
            Self::Nothing => f.write_str("an empty change"),
            Self::Forbidden => f.write_str("a forbidden change"),
        }
    }
}

/// What an envelope holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// An application message.
    Message,
    /// A change that waits for a commit to reference it.
    Proposal,
    /// A change that starts a new epoch.
    Commit,
    /// Bytes that nobody can read.
    #[default]
    Garbage,
}

/// One entry of the log. Equal envelopes stand for equal bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Envelope {
    /// What it holds.
    pub kind: Kind,
    /// Who built it.
    pub sender: MemberId,
    /// The intent that it serves.
    pub intent: IntentId,
    /// Which build of that intent it is, counted from 1.
    pub build: u8,
    /// The epoch that it was built in.
    pub epoch: u8,
    /// The change that it carries by value.
    pub change: Change,
    /// The proposals that a commit carries by reference.
    pub references: Set<Position>,
}

/// The group's envelopes in the node's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Log(List<Envelope, { MAX_LOG + 1 }>);

/// A log of this length is full. It has one place more, since a step may store two envelopes.
const MAX_LOG: usize = 24;

impl Log {
    /// The newest position, or 0.
    pub fn end(&self) -> Position {
        Position(self.0.len() as u8)
    }

    /// Whether no further envelope fits.
    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_LOG
    }

    /// Every envelope with its position.
    pub fn iter(&self) -> impl Iterator<Item = (Position, &Envelope)> {
        (1..).map(Position).zip(self.envelopes())
    }

    /// Every envelope, oldest first.
    pub(super) fn envelopes(&self) -> impl Iterator<Item = &Envelope> {
        self.0.iter()
    }

    pub(super) fn envelopes_mut(&mut self) -> impl Iterator<Item = &mut Envelope> {
        self.0.iter_mut()
    }

    /// Takes these envelopes out, which no node does. The later ones move up.
    pub(super) fn remove(&mut self, positions: Set<Position>) {
        let mut places = (1..).map(Position);
        self.0.retain(|_| !places.next().is_some_and(|at| positions.contains(at)));
    }

    /// Appends `envelope`, unless the node has these bytes already. Losing and invalid
    /// envelopes are stored like any other.
    pub fn store(&mut self, envelope: Envelope, story: &mut Story<Event>) {
        if self.0.contains(&envelope) {
            story.tell(Event::StoredBefore { sender: envelope.sender, kind: envelope.kind });
        } else {
            self.append(envelope, story);
        }
    }

    pub(super) fn append(&mut self, envelope: Envelope, story: &mut Story<Event>) {
        let Envelope { sender, kind, references, .. } = envelope;
        self.0.push(envelope);
        story.tell(Event::Stored { sender, kind, at: self.end() });
        if !references.is_empty() {
            story.tell(Event::Sweeps { references });
        }
    }

    /// Those of `positions` that `member` did not send. MLS names a proposal by its hash, so a copy of
    /// one is not another.
    pub(super) fn of_others(&self, positions: Set<Position>, member: MemberId) -> Set<Position> {
        let originals =
            positions.iter().filter(|&at| !self.0[..at.index() - 1].contains(&self[at]));
        originals.filter(|&at| self[at].sender != member).collect()
    }

    /// Those of the `pending` proposals that are left once `commit` has been rejected in its epoch.
    pub(super) fn left_by(
        &self,
        commit: Envelope,
        pending: Set<Position>,
        rejection: Rejection,
    ) -> Set<Position> {
        let evicts = match rejection {
            Rejection::Whole | Rejection::Kept => false,
            Rejection::Evicted => commit.change == Change::Forbidden,
            Rejection::AllEvicted => true,
        };
        let is_carried = |at: Position| {
            commit.references.contains(at)
                || (self[at].intent, self[at].build) == (commit.intent, commit.build)
        };
        pending.iter().filter(|&at| !(evicts && is_carried(at))).collect()
    }

    /// What a commit applies, in order: the proposals that it references, then itself.
    pub(super) fn carried_by(&self, commit: Envelope) -> impl Iterator<Item = Envelope> {
        commit.references.iter().map(|at| self[at]).chain([commit])
    }
}

impl Index<Position> for Log {
    type Output = Envelope;

    fn index(&self, at: Position) -> &Envelope {
        &self.0[at.index() - 1]
    }
}
