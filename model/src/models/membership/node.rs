//! What the node stores: the group's log, the welcomes, and a key package for each member.

use std::fmt;
use std::ops::Index;

use super::{Event, MAX_MEMBERS, MemberId, Position};
use crate::define::{List, Set, Story};
use crate::models::intents::{Envelope, Log};
use crate::small_id;

small_id! {
    /// A welcome's place among those that the node has stored, counted from 1.
    WelcomeId
}

impl fmt::Display for WelcomeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "welcome {}", self.0)
    }
}

small_id! {
    /// One of a member's key packages. Each member begins with the first.
    Package
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "key package {}", self.0 + 1)
    }
}

/// The group's state after an Add, for one newcomer. Equal welcomes stand for equal bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Welcome {
    /// The newcomer, in whose welcome log it is stored.
    pub to: MemberId,
    /// The key package that it is encrypted to.
    pub package: Package,
    /// Who made it.
    pub author: MemberId,
    /// The position of the commit that added the newcomer.
    pub anchor: Position,
    /// The commits that led to its state. Their number is its epoch.
    pub commits: Set<Position>,
    /// Where it comes from.
    pub origin: Origin,
}

/// Where a welcome comes from. Its reader can tell only whether it is garbage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A member made it for an Add.
    Add,
    /// It is valid, but describes another group under this one's id.
    Forged,
    /// Nobody can open it.
    #[default]
    Garbage,
}

impl Welcome {
    /// The epoch in which the newcomer would join.
    pub fn epoch(&self) -> u8 {
        self.commits.len()
    }
}

/// The node. It judges nothing, and ignores bytes that it already has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// The group's log.
    pub log: Log,
    /// For each envelope, the commit that began the epoch whose keys sealed it. Two members can be in
    /// epochs of one number with different keys, so the number does not say who can read it.
    sealed_in: List<Position, 24>,
    /// Every member's welcomes.
    welcomes: List<Welcome, 12>,
    /// The key package that it hands out for each member.
    pub packages: [Package; MAX_MEMBERS],
}

impl Node {
    /// The commit that began the epoch in which the envelope at `at` was built, or 0 for the first epoch.
    pub fn sealed_in(&self, at: Position) -> Position {
        self.sealed_in[at.index() - 1]
    }

    /// Every welcome with its place, oldest first.
    pub fn welcomes(&self) -> impl Iterator<Item = (WelcomeId, &Welcome)> {
        (1..).map(WelcomeId).zip(&self.welcomes)
    }

    /// Whether one of its logs has no room left.
    pub fn is_full(&self) -> bool {
        self.log.is_full() || self.welcomes.is_full()
    }

    /// Appends an envelope to the group's log, unless it is there, and gives its position.
    pub fn store(
        &mut self,
        envelope: Envelope,
        sealed_in: Position,
        story: &mut Story<Event>,
    ) -> Position {
        let known = self.log.iter().find(|&(_, &stored)| stored == envelope).map(|(at, _)| at);
        story.retell(Event::of_queue, |story| self.log.store(envelope, story));
        if let Some(at) = known {
            return at;
        }
        self.sealed_in.push(sealed_in);
        self.log.end()
    }

    /// Appends a welcome to its newcomer's log, unless it is there, and gives its place.
    pub fn store_welcome(&mut self, welcome: Welcome) -> WelcomeId {
        if let Some((id, _)) = self.welcomes().find(|&(_, stored)| *stored == welcome) {
            return id;
        }
        self.welcomes.push(welcome);
        WelcomeId(self.welcomes.len() as u8)
    }
}

impl Index<WelcomeId> for Node {
    type Output = Welcome;

    fn index(&self, id: WelcomeId) -> &Welcome {
        &self.welcomes[id.index() - 1]
    }
}
