//! Rounds without faults, and the last of them, after which the guarantees must hold.

use super::Driver;
use crate::areas::membership::Membership;
use crate::areas::membership::format::Delivery;
use crate::areas::membership::protocol::{Action, Answer};
use crate::harness::{Judged, Subject};

/// Settling gives up after this many rounds in a row in which no intent ends, and no welcome is
/// delivered, passed or joined by.
const MOST_IDLE_ROUNDS: u32 = 24;

impl<S: Subject<Membership>> Driver<S> {
    /// Does each thing once, unless the member has no cause to. That keeps a run short.
    pub(super) fn sync(&mut self, member: &str) -> Judged {
        if self.monitor.owes_upload(member) {
            self.upload(member, Delivery::Ok)?;
        }
        if self.view(member).open_intents().next().is_some() {
            self.publish(member, Delivery::Ok)?;
        }
        self.catch_up(member)?;
        if self.monitor.welcomes_owed(member) > 0
            || self.view(member).open_intents().next().is_some()
        {
            self.send_welcomes(member, Delivery::Ok, &[])?;
        }
        if self.view(member).welcome_cursor < self.node.welcome_end(member) {
            self.read_welcomes(member, None, None, false)?;
        }
        if !self.view(member).kept.is_empty() {
            self.join(member, 0)?;
        }
        Ok(())
    }

    pub(in crate::areas::membership) fn settle(&mut self) -> Judged {
        while let Some(envelope) = self.delayed.pop_front() {
            self.store(envelope)?;
        }
        self.send_peer_welcomes();
        self.sync_until_quiet()?;

        // A welcome of the next version must have held nothing up, and must not be lost either.
        for member in self.members.clone() {
            if self.node.welcomes(&member).any(|(_, entry)| entry.is_some_and(|w| w.version > 0)) {
                self.ask(&member, Action::Upgrade)?;
                self.read_welcomes(&member, None, None, false)?;
                self.sync_until_quiet()?;
            }
        }
        for member in self.members.clone() {
            if self.view(&member).keys.len() > 1 {
                self.read_welcomes(&member, None, None, false)?;
                self.ask(&member, Action::EraseKeys)?;
            }
        }
        self.monitor.judge_end(&self.node)
    }

    fn sync_until_quiet(&mut self) -> Judged {
        let mut idle_rounds = 0;
        while idle_rounds < MOST_IDLE_ROUNDS && !self.is_over() {
            let before = self.snapshot();
            for member in self.members.clone() {
                self.sync(&member)?;
            }
            let after = self.snapshot();
            // A member may back off, so a quiet round ends nothing while there is work to do.
            if before == after && !self.has_work() {
                break;
            }
            let mut pairs = before.views.iter().zip(&after.views);
            let has_advanced = pairs.any(|(old, new)| {
                old.joined != new.joined
                    || old.intents != new.intents
                    || (old.welcome_cursor < new.welcome_cursor && before.ends == after.ends)
            });
            idle_rounds =
                if has_advanced || after.owed < before.owed { 0 } else { idle_rounds + 1 };
        }
        Ok(())
    }

    fn has_work(&self) -> bool {
        self.members.iter().any(|member| {
            self.view(member).open_intents().next().is_some()
                || self.monitor.welcomes_owed(member) > 0
        })
    }

    fn snapshot(&self) -> Snapshot {
        let mut ends = vec![self.node.end()];
        ends.extend(self.members.iter().map(|member| self.node.welcome_end(member)));
        let views = self.members.iter().map(|member| self.view(member).clone()).collect();
        let owed = self.members.iter().map(|member| self.monitor.welcomes_owed(member)).sum();
        Snapshot { ends, views, owed }
    }
}

/// What a round can change.
#[derive(PartialEq)]
struct Snapshot {
    /// Of the group's log, and of each welcome log.
    ends: Vec<u64>,
    views: Vec<Answer>,
    /// The welcomes that are owed.
    owed: usize,
}
