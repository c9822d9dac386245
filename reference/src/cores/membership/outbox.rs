//! The welcomes that an adder owes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Membership;
use crate::cores::intents::IntentId;

/// The welcome of an Add that has taken effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owed<M, W> {
    /// The Add.
    pub intent: IntentId,
    /// What to send.
    pub welcome: W,
    /// The newcomers for whom the node has not said ok yet.
    pub to: Vec<M>,
    /// Those for whom it has, since the last envelope that the member read.
    pub sent_to: Vec<M>,
}

impl<M: Clone + Ord, W> Membership<M, W> {
    /// The welcomes to send, each to every newcomer in its `to`, whatever the member's standing and
    /// whether or not the newcomer still has a leaf. None may wait for another (MEM-6, MEM-8).
    pub fn owed(&self) -> impl Iterator<Item = &Owed<M, W>> {
        self.outbox.iter().filter(|owed| !owed.to.is_empty())
    }

    /// The owed welcomes, and those that the node has taken but might still lose unnoticed.
    pub fn outbox(&self) -> &[Owed<M, W>] {
        &self.outbox
    }

    pub(super) fn owes_welcome_of(&self, intent: IntentId) -> bool {
        self.owed().any(|owed| owed.intent == intent)
    }

    pub(super) fn welcomed(&mut self, intent: IntentId, newcomers: &[M]) {
        let newcomers: BTreeSet<_> = newcomers.iter().collect();
        // Renewals share one number, and each may have added someone.
        for owed in self.outbox.iter_mut().filter(|owed| owed.intent == intent) {
            owed.sent_to.extend(owed.to.extract_if(.., |newcomer| newcomers.contains(newcomer)));
        }
        self.syncs = 0;
    }

    /// Counts a sync, and says whether it should repeat the welcomes that were sent.
    ///
    /// A node that is restored to just before a welcome still has every envelope that the member has
    /// read, so nothing would show the loss (MEM-8). The intervals double, so that a quiet group costs
    /// next to nothing.
    pub(super) fn count_sync(&mut self) -> bool {
        self.syncs += 1;
        self.syncs.is_power_of_two() && self.outbox.iter().any(|owed| !owed.sent_to.is_empty())
    }

    /// Ends the repeats, because the member has read a later envelope. A node that loses the welcomes
    /// now loses that envelope too, which the member notices (INT-31).
    pub(super) fn forget_sent_welcomes(&mut self) {
        for owed in &mut self.outbox {
            owed.sent_to.clear();
        }
        self.outbox.retain(|owed| !owed.to.is_empty());
    }
}
