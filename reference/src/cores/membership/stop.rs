//! How the open intents end when a stay does, or when the member has lost state.
//!
//! An intent fails only if the member knows that it never takes effect (INT-11). Any other is
//! abandoned.

use super::{Group, Membership, Queue, Standing};
use crate::cores::intents::{self, Intent, IntentId, State};

impl<M: Clone + Ord, W> Membership<M, W> {
    pub(super) fn end_open_intents<G: Group>(&self, queue: &mut Queue<G>) -> Result<(), G::Error> {
        let mut abandoned = Vec::new();
        for intent in queue.intents() {
            if self.may_have_taken_effect(intent) {
                abandoned.push(intent.id());
            }
        }
        for id in abandoned {
            queue.step::<G>(intents::Input::Abandon(id))?;
        }
        queue.step::<G>(match self.standing() {
            Standing::Forked => intents::Input::Forked,
            Standing::Active | Standing::Removed => intents::Input::Removed,
        })?;
        Ok(())
    }

    /// Whether `intent` is open, and the log may have it where the member cannot see that.
    fn may_have_taken_effect<C, E>(&self, intent: &Intent<C, E>) -> bool {
        let is_published = match intent.state() {
            State::ToPublish => false,
            State::Published => true,
            State::Committed | State::Processed | State::Superseded | State::Error => return false,
        };
        let may_be_a_lost_message = self.may_be_a_lost_message(intent.id());
        match self.standing() {
            // The member has read all that precedes its removal, and nothing of it takes effect
            // afterwards (MEM-19). It only could not tell what a lost message said (MEM-26).
            Standing::Removed => may_be_a_lost_message,
            // It cannot read on, to an echo or to whatever else it did in the lost time (MEM-24).
            Standing::Forked => is_published || !self.is_accounted_for(intent.id()),
            // Its caller has accepted a welcome in place of the group, so no echo will be read.
            Standing::Active => is_published || may_be_a_lost_message,
        }
    }

    /// The open intents that may be a message which the member has met, and has no record of.
    pub(super) fn possible_lost_messages<C, E>(&self, intents: &[Intent<C, E>]) -> Vec<IntentId> {
        let open = intents.iter().filter(|intent| intent.is_open()).map(Intent::id);
        open.filter(|&id| self.may_be_a_lost_message(id)).collect()
    }

    fn may_be_a_lost_message(&self, intent: IntentId) -> bool {
        !self.stay.lost_epochs.is_empty() && !self.is_accounted_for(intent)
    }

    /// Whether the member knows of every envelope of `intent` that the log can hold.
    fn is_accounted_for(&self, intent: IntentId) -> bool {
        self.first_accounted_for.is_some_and(|first| first <= intent)
    }
}

/// Refusals and failed builds show only that the new attempts of an intent came to nothing. One of the
/// `doubtful` may have had an earlier attempt that everyone has read (MEM-26).
pub(super) fn abandon_if_failed<G: Group>(
    queue: &mut Queue<G>,
    doubtful: &[IntentId],
) -> Result<(), G::Error> {
    let mut failed = Vec::new();
    for intent in queue.intents() {
        if intent.state() == State::Error && doubtful.binary_search(&intent.id()).is_ok() {
            failed.push(intent.id());
        }
    }
    for id in failed {
        queue.step::<G>(intents::Input::Abandon(id))?;
    }
    Ok(())
}
