//! The welcomes that an adder may and must send.

use super::{Member, Saved, Seen};
use crate::areas::membership::protocol::{Answer, Envelope, Introduction, Welcome};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop, require};

/// The welcome for one newcomer of an Add that the member has applied.
#[derive(Clone)]
pub(super) struct Owed {
    pub(super) intent: String,
    welcome: Welcome,
    /// Whether the node has said ok. The member may repeat it all the same.
    is_acknowledged: bool,
}

impl Saved {
    /// The member has applied `commit`, and holds `view`. If that is its own Add, it owes welcomes.
    pub(super) fn owe_welcomes(&mut self, commit: &Envelope, anchor: u64, view: &Answer) {
        let Some(attempt) = self.attempts.get(commit) else { return };
        let mut introductions = self.stay.introductions.clone();
        let adder = commit.sender.clone();
        introductions.push(Introduction { adder, added: commit.add.clone(), epoch: view.epoch });
        for (to, &package) in &attempt.packages {
            let welcome = Welcome {
                version: 0,
                to: to.clone(),
                package,
                author: commit.sender.clone(),
                lineage: view.lineage.clone(),
                epoch: view.epoch,
                members: view.members.clone(),
                anchor,
                introductions: introductions.clone(),
            };
            let owed = Owed { intent: commit.intent.clone(), welcome, is_acknowledged: false };
            self.owed.insert((view.epoch, to.clone()), owed);
        }
    }

    pub(super) fn acknowledge(&mut self, welcome: &Welcome) {
        if let Some(owed) = self.owed.get_mut(&(welcome.epoch, welcome.to.clone())) {
            owed.is_acknowledged = true;
        }
    }

    /// The welcomes for which the node has not said ok.
    pub(super) fn unsent(&self) -> impl Iterator<Item = &Owed> {
        self.owed.values().filter(|owed| !owed.is_acknowledged)
    }
}

impl Member {
    pub(super) fn observe_sent_welcomes(&self, seen: &Seen) -> Judged {
        // The newcomers that are sent a welcome which the node may lack.
        let mut served = Vec::new();
        for sent in &seen.after.welcomes {
            let Some(owed) = self.saved.owed.get(&(sent.epoch, sent.to.clone())) else {
                let to = excerpt(&sent.to);
                let message = format!(
                    "{} welcomes {to} to epoch {}, and has applied no such Add of its own",
                    self.name, sent.epoch
                );
                return Err(Stop::breach("MEM-5", message));
            };
            check_is_as_owed(seen, sent, &owed.welcome)?;
            if !owed.is_acknowledged {
                served.push(&sent.to);
            }
        }

        for Owed { welcome, .. } in self.saved.unsent() {
            let stay = &self.saved.stay;
            let has_outlasted_a_stay = !seen.before.is_active()
                || welcome.epoch <= stay.first_epoch
                || stay.leaves.since(&welcome.to) != Some(welcome.epoch);
            let is_plain = served.is_empty() && !has_outlasted_a_stay;
            require!(
                served.contains(&&welcome.to) || !(is_plain || seen.rules.is_hardened),
                if is_plain { "MEM-6" } else { "MEM-8" },
                "{} does not send the welcome to epoch {} that it owes {}",
                self.name,
                welcome.epoch,
                welcome.to
            );
        }
        Ok(())
    }
}

fn check_is_as_owed(seen: &Seen, sent: &Welcome, owed: &Welcome) -> Judged {
    require!(
        sent.package == owed.package,
        "MEM-5",
        [owed, sent],
        "the welcome is not for the key package that the applied commit took"
    );
    require!(sent.anchor == owed.anchor, "MEM-10", [owed, sent], "the welcome's anchor is wrong");
    require!(
        *sent == Welcome { introductions: sent.introductions.clone(), ..owed.clone() },
        "MEM-2",
        [owed, sent],
        "the welcome does not describe the group after the Add"
    );
    let mut rest = sent.introductions.iter();
    let has_all_in_order = owed.introductions.iter().all(|link| rest.any(|other| other == link));
    require!(
        has_all_in_order || !seen.rules.is_hardened,
        "MEM-17",
        [owed.introductions, sent.introductions],
        "the welcome lacks the adder's introduction, after those that the adder was sent"
    );
    Ok(())
}
