//! The names that several models share.

use std::fmt;

use crate::small_id;

static NAMES: [&str; 5] = ["Alice", "Bob", "Carol", "Dave", "the peer"];

small_id! {
    /// A member of the group.
    MemberId
}

impl MemberId {
    /// The member that runs shipped code. Only what it publishes is modelled.
    pub const PEER: Self = Self(4);

    /// The names of a group of `count` members, which is at most four.
    pub fn names(count: u8) -> &'static [&'static str] {
        &NAMES[..count.into()]
    }
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[self.index()])
    }
}

small_id! {
    /// A topic, written A, B or C.
    Topic
}

impl Topic {
    /// How many a model can represent.
    pub const COUNT: usize = 3;

    /// Every topic that a model can represent.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", char::from(b'A' + self.0))
    }
}
