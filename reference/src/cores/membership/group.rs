//! What a membership needs from an MLS library, and whom a commit adds or removes.

use std::collections::BTreeSet;

use crate::cores::intents;

/// One member's copy of a group, with what it knows of the members.
pub trait Group: intents::Group<Envelope: Clone + PartialEq> {
    /// Names a member.
    type Member: Clone + Ord;
    /// A welcome, with all that travels beside it.
    type Welcome;

    /// The member whose copy this is.
    fn own_member(&self) -> Self::Member;

    /// Who has a leaf in the current epoch.
    fn roster(&self) -> Roster<Self::Member>;

    /// The author of a message, as MLS authenticated it.
    fn sender(&self, message: &Self::Message) -> Self::Member;

    /// The newcomers and the welcome of the own commit that has just been applied, if it adds
    /// anyone. The welcome carries the anchor (MEM-10), and the introductions that
    /// [`Admission::introduce`](super::Admission::introduce) gives.
    fn take_welcome(&mut self) -> Option<(Vec<Self::Member>, Self::Welcome)>;

    /// A change that does nothing but begin an epoch.
    fn renewal(&self) -> Self::Change;

    /// Stores that `envelope` has been read as the echo of an attempt.
    fn note_echo(&mut self, envelope: &Self::Envelope) -> Result<(), Self::Error>;

    /// Whether [`note_echo`](Self::note_echo) has stored an equal envelope.
    fn has_echoed(&self, envelope: &Self::Envelope) -> Result<bool, Self::Error>;
}

/// The members that have a leaf in one epoch.
///
/// Each build of an Add or a Remove asks it whom to take. So the loser of a race to make one change
/// finds nobody left, and has nothing to do (MEM-9).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roster<M>(BTreeSet<M>);

impl<M: Ord> Roster<M> {
    /// Whether `member` has a leaf.
    pub fn contains(&self, member: &M) -> bool {
        self.0.contains(member)
    }

    /// Those of `asked` that an Add which is built now adds.
    pub fn to_add(&self, asked: impl IntoIterator<Item = M>) -> BTreeSet<M> {
        asked.into_iter().filter(|member| !self.contains(member)).collect()
    }

    /// Those of `asked` that a Remove which is built now removes.
    pub fn to_remove(&self, asked: impl IntoIterator<Item = M>) -> BTreeSet<M> {
        asked.into_iter().filter(|member| self.contains(member)).collect()
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = &M> {
        self.0.iter()
    }
}

impl<M: Ord> FromIterator<M> for Roster<M> {
    fn from_iter<I: IntoIterator<Item = M>>(members: I) -> Self {
        Self(members.into_iter().collect())
    }
}
