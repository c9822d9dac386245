//! Who brought whom into a group, by which a member knows that group again (MEM-17).
//!
//! Anyone can make a group with any id, and MLS does not link a welcome to an earlier stay. So each
//! adder signs whom it adds, and passes on the signatures that led to its own place in the group.

use serde::{Deserialize, Serialize};

use super::{Held, Welcome};

/// An adder's signed word that it added certain members in a certain epoch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Introduction<M> {
    /// The adder.
    pub sponsor: M,
    /// The epoch that its commit began.
    pub epoch: u64,
    /// Those whom it added.
    pub newcomers: Vec<M>,
    /// The shell makes and verifies it. The core only passes it on.
    #[serde(with = "hex::serde::no_prefix")]
    pub signature: Vec<u8>,
}

/// How a member last came into a group. The default is for the group's creator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default = "Admission::default", bound(deserialize = "M: Deserialize<'de>"))]
pub struct Admission<M> {
    invited_by: Option<M>,
    /// The welcome's anchor, or 0 if it had none.
    pub(super) position: u64,
    /// Whether the member took the welcome on trust, with no earlier state that vouched for it.
    pub(super) is_on_trust: bool,
    /// The introductions that came with the welcome, oldest first.
    lineage: Vec<Introduction<M>>,
}

impl<M: Clone + Ord> Admission<M> {
    /// That of a member which joins by `welcome`, in place of what it has `held`.
    pub fn new(welcome: &Welcome<M>, held: Option<&Held<M>>) -> Self {
        Self {
            invited_by: Some(welcome.author.clone()),
            position: welcome.anchor.map_or(0, |anchor| anchor.position()),
            is_on_trust: !held.is_some_and(|held| welcome.is_vouched_for(held)),
            lineage: welcome.introductions.clone(),
        }
    }

    /// The author of the welcome that the member last joined by.
    pub fn invited_by(&self) -> Option<&M> {
        self.invited_by.as_ref()
    }

    /// What the member sends with a welcome: the introductions that it was sent, and then its `own`.
    pub fn introduce(&self, own: Introduction<M>) -> Vec<Introduction<M>> {
        let mut lineage = self.lineage.clone();
        lineage.push(own);
        lineage
    }
}

impl<M> Default for Admission<M> {
    fn default() -> Self {
        Self { invited_by: None, position: 0, is_on_trust: false, lineage: Vec::new() }
    }
}
