//! Groups whose members run different designs.

use crate::define::MemberId;

/// The switches of each member of a group.
///
/// A model keeps one in place of its plain switches, and each transition asks it for those of the
/// member that acts. See [`Protocol::members`](super::Protocol::members).
#[derive(Clone, Debug)]
pub struct MemberSwitches<S> {
    common: S,
    /// By member. It is empty unless the group is mixed.
    own: Vec<S>,
}

impl<S: Clone> MemberSwitches<S> {
    /// Every member runs `common`.
    pub fn new(common: S) -> Self {
        Self { common, own: Vec::new() }
    }

    /// What `member` runs.
    pub fn of(&self, member: MemberId) -> &S {
        self.own.get(member.index()).unwrap_or(&self.common)
    }

    /// What the members run that were given nothing else. A party that is no member, such as the
    /// node, runs these too.
    pub fn common(&self) -> &S {
        &self.common
    }

    /// Gives `member` switches of its own.
    pub fn set(&mut self, member: MemberId, switches: S) {
        if self.own.len() <= member.index() {
            self.own.resize(member.index() + 1, self.common.clone());
        }
        self.own[member.index()] = switches;
    }
}
