//! Which of its kept welcomes a member joins by: the table "Joining" of spec/membership.md.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Admission, GRACE, Introduction, Roster, Standing};
use crate::cores::intents::Landmark;

/// What a valid welcome says of its group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome<M> {
    /// Who made the commit, as MLS authenticated it.
    pub author: M,
    /// The epoch that the commit began.
    pub epoch: u64,
    /// Who has a leaf in that epoch.
    pub members: Vec<M>,
    /// The commit's place in the group's log, if the author has said.
    pub anchor: Option<Landmark>,
    /// Those that came with it and whose signatures are true, oldest first.
    pub introductions: Vec<Introduction<M>>,
}

/// The group that a member holds under a welcome's id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held<M> {
    /// The member's standing in it.
    pub standing: Standing,
    /// The epoch that the member is in, or at which it stopped.
    pub epoch: u64,
    /// Who has a leaf in that epoch.
    pub roster: Roster<M>,
    /// The position of the last envelope that the member has processed.
    pub cursor: u64,
    /// How the member came into it.
    pub admission: Admission<M>,
}

/// What a member does with a kept welcome. Reading the group's log further may change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Drop it. Its stay is the member's own, or has ended (MEM-13).
    Old,
    /// Show it to the caller, and join by it only if the caller says so. Nothing shows that it
    /// continues the group that the member holds (MEM-17).
    Foreign,
    /// Keep it, and read on. The messages before the removal need the old keys (MEM-15).
    Early,
    /// Join by it once [`choose`] says so (MEM-14, MEM-25).
    Joinable,
}

impl<M: Ord> Welcome<M> {
    /// What to do with this welcome, for a member that has `held` its group, or does not.
    pub fn verdict(&self, held: Option<&Held<M>>) -> Verdict {
        let Some(held) = held else { return Verdict::Joinable };
        if self.epoch <= held.epoch {
            return if self.may_be_the_true_group(held) { Verdict::Foreign } else { Verdict::Old };
        }
        if !self.is_vouched_for(held) {
            return Verdict::Foreign;
        }
        // The member has read that envelope itself, and was not added by it.
        if self.anchor.is_some_and(|anchor| anchor.position() <= held.cursor) {
            return Verdict::Foreign;
        }
        match held.standing {
            Standing::Active => Verdict::Early,
            Standing::Removed | Standing::Forked => Verdict::Joinable,
        }
    }

    /// Whether the author is a member of the held state, or was brought in by those members since.
    pub(super) fn is_vouched_for(&self, held: &Held<M>) -> bool {
        let mut trusted: BTreeSet<_> = held.roster.iter().collect();
        for introduction in &self.introductions {
            // An earlier one does not count, since its newcomer may have been removed again.
            if introduction.epoch > held.epoch && trusted.contains(&introduction.sponsor) {
                trusted.extend(&introduction.newcomers);
            }
        }
        trusted.contains(&self.author)
    }

    /// Whether a stranger may have reached the member first, with a group of its own under this id.
    /// The epochs of two groups say nothing about each other, so this welcome need not be old.
    fn may_be_the_true_group(&self, held: &Held<M>) -> bool {
        // In one group, the Add of an earlier epoch comes earlier in the log.
        let is_out_of_order =
            self.anchor.is_some_and(|anchor| anchor.position() > held.admission.position);
        held.admission.is_on_trust && (is_out_of_order || !self.is_vouched_for(held))
    }
}

impl Verdict {
    /// Whether the member drops a welcome that it has kept for so long. One that only waits for the
    /// log, or for an upgrade, never expires (MEM-15, MEM-17).
    pub fn drops_after(self, kept_for: Duration) -> bool {
        match self {
            Self::Old => true,
            Self::Foreign => kept_for >= GRACE,
            Self::Early | Self::Joinable => false,
        }
    }

    /// Whether the member joins by the welcome if its caller says so.
    pub fn may_be_accepted(self) -> bool {
        self != Self::Old
    }
}

/// The index of the welcome to join by now, among those that are `kept` for one group, in the order
/// of the welcome log. Take in all the welcomes of an answer from the node first (MEM-16).
///
/// `log_shows` says whether the node has shown an anchor. A welcome whose anchor it has not shown
/// stays kept, and holds up no other (MEM-17).
pub fn choose<M: Ord>(
    held: Option<&Held<M>>,
    kept: &[Welcome<M>],
    log_shows: impl Fn(&Landmark) -> bool,
) -> Option<usize> {
    let mut candidates = Vec::new();
    for (index, welcome) in kept.iter().enumerate() {
        if welcome.verdict(held) == Verdict::Joinable
            && welcome.anchor.as_ref().is_none_or(&log_shows)
        {
            candidates.push(index);
        }
    }
    if held.is_none() {
        // The first welcome stands for the group, so that no stranger gets ahead with a low epoch.
        let first = *candidates.first()?;
        let members = &kept[first].members;
        candidates.retain(|&index| index == first || members.contains(&kept[index].author));
    }
    // A member can never go back to an earlier stay, and would miss its messages.
    candidates.into_iter().min_by_key(|&index| kept[index].epoch)
}
