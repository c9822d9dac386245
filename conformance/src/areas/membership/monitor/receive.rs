//! What an envelope of the log must do to a member.

use std::collections::BTreeSet;

use super::{Member, Seen, state};
use crate::areas::membership::node::Leaves;
use crate::areas::membership::protocol::{
    Action, Answer, Envelope, Introduction, Kind, Outcome, Standing,
};
use crate::harness::{Judged, require};

/// What a member knows of one stay, beyond what its answers show.
#[derive(Clone, Default)]
pub(super) struct Stay {
    pub(super) first_epoch: u64,
    pub(super) leaves: Leaves,
    /// Those that came with its welcome.
    pub(super) introductions: Vec<Introduction>,
    /// Its cursor when it was removed or forked. A removed member may read on.
    pub(super) stopped_at: Option<u64>,
    /// The epochs of the own messages that it has read and had not built (MEM-26, MEM-27).
    pub(super) lost_epochs: BTreeSet<u64>,
}

impl Stay {
    pub(super) fn new(first_epoch: u64, leaves: Leaves) -> Self {
        Self { first_epoch, leaves, ..Self::default() }
    }
}

impl Member {
    /// Whether it misses the proof of a fork, or reads or publishes after it has seen that.
    pub(super) fn goes_on_after_a_fork(&self, seen: &Seen) -> bool {
        let Seen { before, after, .. } = seen;
        if before.standing == Some(Standing::Forked) {
            return !after.send.is_empty() || (after.cursor != before.cursor && !seen.has_joined());
        }
        let Action::Receive { position, envelope } = &seen.op.action else { return false };
        let is_proof = *position > before.cursor && self.proves_a_fork(before, envelope);
        is_proof && after.standing != Some(Standing::Forked)
    }

    fn proves_a_fork(&self, view: &Answer, envelope: &Envelope) -> bool {
        view.is_active()
            && self.is_own(view, envelope)
            && envelope.kind != Kind::Message
            && envelope.epoch == view.epoch
            && !self.saved.attempts.contains_key(envelope)
    }

    /// Anyone can name a sender, but only the member can mark an envelope of its lineage.
    fn is_own(&self, view: &Answer, envelope: &Envelope) -> bool {
        envelope.sender == self.name && envelope.lineage == view.lineage
    }

    /// Judges the receipt of the envelope after the cursor.
    pub(super) fn observe_receive(
        &mut self,
        seen: &Seen,
        position: u64,
        envelope: &Envelope,
    ) -> Judged {
        let Seen { before, after, .. } = *seen;
        let mut expected = Answer { cursor: position, ..before.clone() };
        if before.standing == Some(Standing::Forked) {
            return seen.check_group_is(before);
        }
        if before.standing == Some(Standing::Removed) {
            return seen.check_group_is(if after.cursor == position { &expected } else { before });
        }

        if self.proves_a_fork(before, envelope) {
            expected.standing = Some(Standing::Forked);
            // It cannot apply the envelope, so its cursor may as well stay before it.
            if after.cursor == before.cursor {
                expected.cursor = before.cursor;
            }
            self.has_lost_state = true;
            self.saved.stays.insert(self.saved.stay.first_epoch, true);
            self.saved.keys.must_upload = true;
        } else if envelope.lineage == before.lineage {
            match envelope.kind {
                Kind::Message => self.read_message(seen, envelope, &mut expected)?,
                Kind::Commit => self.read_commit(seen, position, envelope, &mut expected),
                Kind::Proposal => {}
            }
        }
        if !expected.is_active() {
            self.saved.stay.stopped_at = Some(expected.cursor);
        }
        seen.check_group_is(&expected)
    }

    fn read_message(&mut self, seen: &Seen, message: &Envelope, expected: &mut Answer) -> Judged {
        let Seen { before, after, rules, .. } = *seen;
        let Envelope { sender, intent, epoch, .. } = message;
        let age = before.epoch.checked_sub(*epoch);
        let is_readable =
            *epoch >= self.saved.stay.first_epoch && age.is_some_and(|age| age <= rules.window);

        if *sender == self.name {
            return self.read_own_message(seen, message, is_readable);
        }
        if !is_readable || before.shown.contains(intent) {
            return Ok(());
        }
        let is_late = !self.saved.stay.leaves.has_sender(message);
        let is_shown = after.shown.last() == Some(intent);
        require!(
            !(is_late && is_shown && rules.is_hardened),
            "MEM-20",
            "{} shows {intent}, which was stored after the removal of {sender}",
            self.name
        );
        if !is_late || is_shown {
            expected.shown.push(intent.clone());
        }
        Ok(())
    }

    fn read_own_message(&mut self, seen: &Seen, message: &Envelope, is_readable: bool) -> Judged {
        let saved = &mut self.saved;
        if let Some(attempt) = saved.attempts.get(message) {
            if attempt.is_echoed {
                return seen.check_copy_is_ignored(message);
            }
            // After a lost message of its epoch, its readers may have lacked the key (MEM-27).
            let may_be_unread = saved.stay.lost_epochs.contains(&message.epoch);
            let outcome = seen.after.intents.get(&message.intent);
            let is_built_again = may_be_unread && outcome != Some(&Outcome::Applied);
            require!(
                is_built_again || !may_be_unread || !seen.rules.is_hardened,
                "MEM-27",
                "{} is applied, although a lost message of its epoch came first",
                message.intent
            );
            saved.echo(message, is_readable && !is_built_again);
            if is_built_again {
                saved.lose_track_up_to(&message.intent);
            }
            return Ok(());
        }
        require!(
            seen.after.is_active() || !seen.rules.is_hardened,
            "MEM-26",
            "{} has stopped at an own message, although it can still read the log",
            self.name
        );
        self.has_lost_state = true;
        if message.epoch >= saved.stay.first_epoch {
            saved.stay.lost_epochs.insert(message.epoch);
        }
        Ok(())
    }

    fn read_commit(
        &mut self,
        seen: &Seen,
        position: u64,
        commit: &Envelope,
        expected: &mut Answer,
    ) {
        let Seen { before, after, .. } = *seen;
        let applies = commit.epoch == before.epoch && self.saved.stay.leaves.has_sender(commit);
        self.saved.echo(commit, applies);
        if !applies {
            return;
        }
        if commit.remove.contains(&self.name) {
            expected.standing = Some(Standing::Removed);
            // An MLS library may or may not merge the commit that removes it.
            if state(after) == state(before) {
                return;
            }
        }
        self.saved.stay.leaves.apply(commit);
        expected.epoch += 1;
        expected.members = self.saved.stay.leaves.names();
        self.saved.owe_welcomes(commit, position, expected);
    }
}

impl Seen<'_> {
    fn check_copy_is_ignored(&self, copy: &Envelope) -> Judged {
        let intent = &copy.intent;
        let was_applied = self.before.intents.get(intent) == Some(&Outcome::Applied);
        let is_applied = self.after.intents.get(intent) == Some(&Outcome::Applied);
        require!(
            (self.after.is_active() && is_applied == was_applied) || !self.rules.is_hardened,
            "MEM-23",
            "{} acts on a copy of {intent}, whose echo it has read",
            self.op.member
        );
        Ok(())
    }
}
