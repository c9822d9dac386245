//! The terms of spec/callbacks.md as types.

use std::fmt;

use crate::define::{MemberId, Set};

/// A field holds a set of letters. The empty set is an absent field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value(pub Set<u8>);

impl Value {
    pub(super) fn absent() -> Self {
        Self::default()
    }

    /// This value, and `letter` too. Letters are numbered from a, which is 0.
    pub(super) fn with(mut self, letter: u8) -> Self {
        self.0.insert(letter);
        self
    }

    /// Its letters, unless it is absent.
    pub fn text(self) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        Some(self.0.iter().map(|letter| char::from(b'a' + letter)).collect())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            Some(letters) => write!(f, "\"{letters}\""),
            None => f.write_str("no value"),
        }
    }
}

/// The name of one member's copy of one group.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ReplicaId {
    /// The member.
    pub member: MemberId,
    /// The group, counted from 0.
    pub group: u8,
}

impl ReplicaId {
    /// The letter that this member's host wants in the field: x for Alice, y for Bob.
    pub fn letter(self) -> u8 {
        b'x' - b'a' + self.member.0
    }
}

/// Saved traces name each action by its `Debug` text, so this spelling must not change.
impl fmt::Debug for ReplicaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Seat").field("member", &self.member).field("group", &self.group).finish()
    }
}

impl fmt::Display for ReplicaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in group {}", self.member, self.group + 1)
    }
}

/// What a callback is told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Report {
    /// The field before the message. A catch-up has none.
    pub old: Option<Value>,
    /// The field after it.
    pub new: Value,
}

/// What goes wrong with one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The field cannot be read afterwards.
    Unreadable,
    /// The transaction rolls back, and the message is tried again.
    Rollback,
    /// Something fails after the transaction has committed.
    AfterCommit,
}
