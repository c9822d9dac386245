//! The guarantees, which speak of a time when nothing is left to do.

use std::collections::BTreeSet;

use super::welcomes::is_old;
use super::{Member, Monitor, Rules};
use crate::areas::membership::node::{GROUP, Node};
use crate::areas::membership::protocol::{Envelope, Kind};
use crate::harness::{Judged, Stop, require};

impl Monitor {
    pub(in crate::areas::membership) fn judge_end(&self, node: &Node) -> Judged {
        if self.is_over {
            return Ok(());
        }
        let members = self.members.values().filter(|member| !member.is_misled);
        for member in members.clone() {
            member.check_welcomes_have_arrived(node, self.rules)?;
        }
        for member in members {
            let stays = member.stays_within_reach(node);
            member.check_standing(node, &stays)?;
            member.check_messages(node, &stays)?;
        }
        for member in self.members.values() {
            // At level core, a member that has stopped may be keeping it for its next stay.
            if let Some(intent) = member.view.open_intents().next()
                && member.view.is_active()
            {
                return Err(Stop::breach("INT-16", format!("{intent} is still unknown")));
            }
        }
        Ok(())
    }
}

impl Member {
    fn check_welcomes_have_arrived(&self, node: &Node, rules: Rules) -> Judged {
        for (_, stored) in node.after(0).filter(|(_, stored)| stored.takes_effect) {
            let commit = &*stored.envelope;
            let epoch = commit.epoch + 1;
            // It owes nothing for an Add that it has lost, or that lies beyond its fork.
            let is_beyond_it = self.saved.has_forked_before(commit);
            if !self.saved.attempts.contains_key(commit) || is_beyond_it {
                continue;
            }
            let has_adder_stopped =
                !node.leaves().has_sender(commit) || self.saved.has_forked_in(commit.epoch);
            for to in &commit.add {
                let has_outlasted_a_stay =
                    has_adder_stopped || node.leaves().since(to) != Some(epoch);
                if has_outlasted_a_stay && !rules.is_hardened {
                    continue;
                }
                let mut welcomes = node.welcomes(to).filter_map(|(_, welcome)| welcome);
                require!(
                    welcomes.any(|welcome| welcome.lineage == GROUP && welcome.epoch == epoch),
                    if has_outlasted_a_stay { "MEM-8" } else { "MEM-2" },
                    "{} added {to} by {}, and the node has no welcome for that",
                    self.name,
                    commit.intent
                );
            }
        }
        Ok(())
    }

    /// The first epoch of each stay that it has joined or should have, and has not forked in.
    fn stays_within_reach(&self, node: &Node) -> BTreeSet<u64> {
        let mut stays: BTreeSet<_> = self.saved.stays.keys().copied().collect();
        for (position, welcome) in node.welcomes(&self.name) {
            let Some(welcome) = welcome.filter(|welcome| welcome.lineage == GROUP) else {
                continue;
            };
            let is_barred = self.view.kept.contains(&position)
                && !is_old(&self.view, welcome)
                && self.may_be_barred(&self.view, welcome);
            if !is_barred && !self.saved.inbox.excused.contains(&position) {
                stays.insert(welcome.epoch);
            }
        }
        stays.retain(|first_epoch| self.saved.stays.get(first_epoch) != Some(&true));
        stays
    }

    fn check_standing(&self, node: &Node, stays: &BTreeSet<u64>) -> Judged {
        let name = &self.name;
        let Some(since) = node.leaves().since(name) else {
            require!(!self.view.is_active(), "MEM-1", "{name} is active, and has no leaf");
            return Ok(());
        };
        require!(
            self.view.is_active() || !stays.contains(&since),
            "MEM-1",
            "{name} has had a leaf since epoch {since}, and is not active"
        );
        Ok(())
    }

    /// Each step has shown that it shows no other message, and none twice.
    fn check_messages(&self, node: &Node, stays: &BTreeSet<u64>) -> Judged {
        let shown: BTreeSet<_> = self.view.shown.iter().collect();
        let mut since = node.first_leaves().since(&self.name);
        for (_, stored) in node.after(0).filter(|(_, stored)| stored.takes_effect) {
            let Envelope { kind, sender, intent, epoch, add, remove, .. } = &*stored.envelope;
            if add.contains(&self.name) {
                since = Some(epoch + 1);
            } else if remove.contains(&self.name) {
                since = None;
            } else if *kind == Kind::Message && *sender != self.name {
                let is_due = since.is_some_and(|since| since <= *epoch && stays.contains(&since));
                require!(
                    !is_due || shown.contains(intent),
                    "MEM-3",
                    "{} has not shown {intent}, a message of one of its stays",
                    self.name
                );
            }
        }
        Ok(())
    }
}

impl super::Saved {
    /// Whether the member forked in the stay of its own `commit`, and had not applied that.
    fn has_forked_before(&self, commit: &Envelope) -> bool {
        let is_applied = self.owed.keys().any(|(epoch, _)| *epoch == commit.epoch + 1);
        self.has_forked_in(commit.epoch) && !is_applied
    }

    /// Whether the member forked in the stay to which `epoch` belongs.
    fn has_forked_in(&self, epoch: u64) -> bool {
        self.stays.range(..=epoch).next_back().is_some_and(|(_, has_forked)| *has_forked)
    }
}
