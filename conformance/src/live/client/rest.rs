//! What every case ends with: the faults stop, and every group comes to rest.

use bytes::Bytes;

use super::history::{History, Who};
use super::stage::Stage;
use super::witness::WITNESS;
use crate::areas::client_protocol::{Action, View};
use crate::harness::Judged;

/// How the message begins that each member sends at the end.
pub(super) const LAST_WORD: &str = "last word of";

/// The rounds of syncs that the groups have to come to rest, and one more for each call that is open.
const ROUNDS: usize = 12;

/// How the run came to rest, which is the same for all its groups. [`History`] explains the fields.
pub(super) struct Rest {
    pub(super) restless_after: Option<usize>,
    pub(super) rested_at: u64,
    pub(super) probed: usize,
}

impl Stage<'_> {
    /// Stops the faults, lets the groups come to rest, and gathers the history of each.
    pub(super) fn settle(&mut self) -> Judged<Vec<History>> {
        let step = self.heal()?;
        let restless_after = self.come_to_rest(step, 2)?;
        let rested_at = self.now()?;

        // Those who have been removed try too, which shows whether they have stopped.
        let probed = self.step("every member sends a last message, and syncs");
        self.timeline.pause();
        for who in self.actors() {
            self.in_each_group_of(who, |stage| {
                let text = format!("{LAST_WORD} {who}{}", stage.place());
                stage.run_during(probed, who, Action::send(text))
            })?;
        }
        // The groups were at rest, so a last message that has ended has only to be read.
        let has_open_call = self.open_calls().iter().any(|&it| self.calls[it].call.step == probed);
        let quiet_rounds = if has_open_call { 2 } else { 1 };
        let restless_after = restless_after.or(self.come_to_rest(probed, quiet_rounds)?);
        self.finish_open_calls()?;
        self.poll_final_calls()?;

        let rest = Rest { restless_after, rested_at, probed };
        let mut histories = Vec::new();
        for (index, id) in self.group_ids().iter().enumerate() {
            histories.push(self.in_group(id, |stage| stage.history(index, &rest))?);
        }
        Ok(histories)
    }

    /// Every member but the witness.
    pub(super) fn actors(&self) -> Vec<Who> {
        self.members.keys().copied().filter(|&who| who != WITNESS).collect()
    }

    /// What `who` shows of the present group, which is nothing if it does not hold that.
    pub(super) fn view(&mut self, who: Who) -> Judged<View> {
        if self.holds_group(who)? { self.read(who) } else { Ok(View::default()) }
    }

    pub(super) fn holds_group(&mut self, who: Who) -> Judged<bool> {
        Ok(self.is_founder(who) || self.is_in_group(who)?)
    }

    /// Stops the faults, and waits for the calls that they have held up.
    fn heal(&mut self) -> Judged<usize> {
        if !std::mem::take(&mut self.restarting).is_empty() {
            self.restart_if_idle()?;
        }
        for sender in self.members.keys().copied().collect::<Vec<_>>() {
            for welcome in self.delayed_welcomes(sender) {
                self.deliver(welcome)?;
            }
        }
        let step = self.step("the faults stop, and every member syncs");
        for member in self.members.values() {
            let mut state = member.gate.state();
            state.plan = Default::default();
            state.parked = None;
            state.parked_welcome_requests.clear();
            state.streams.failing_dials = 0;
            state.streams.break_after = None;
            state.streams.hide_commits = false;
        }
        self.finish_open_calls()?;
        Ok(step)
    }

    fn finish_open_calls(&mut self) -> Judged {
        for call in self.open_calls() {
            self.finish(call)?;
        }
        Ok(())
    }

    /// Syncs until nothing has happened for so many rounds, since one sync may only requeue an intent.
    /// Gives the number of rounds if that never came.
    fn come_to_rest(&mut self, step: usize, quiet_rounds: usize) -> Judged<Option<usize>> {
        let mut states = vec![self.progress()?];
        let rounds = ROUNDS + self.open_calls().len();
        for _ in 0..rounds {
            for who in self.actors() {
                if self.may_have_to_join(who) {
                    self.run_during(step, who, Action::Join)?;
                }
                self.in_each_group_of(who, |stage| stage.run_during(step, who, Action::Sync))?;
            }
            states.push(self.progress()?);
            if states.iter().nth_back(quiet_rounds) == states.last() {
                return Ok(None);
            }
        }
        Ok(Some(rounds))
    }

    /// What changes until the groups are at rest. A member that has several stays to go through
    /// publishes nothing meanwhile, so its epochs count too.
    fn progress(&mut self) -> Judged<Vec<u64>> {
        let mut progress = vec![self.now()?];
        for who in self.actors() {
            if self.may_have_to_join(who) {
                self.in_each_group_of(who, |stage| {
                    progress.push(stage.read(who)?.epoch);
                    Ok(())
                })?;
            }
        }
        Ok(progress)
    }

    /// The welcomes of a setup have been acted on.
    fn may_have_to_join(&self, who: Who) -> bool {
        let inbox = &self.members[who].inbox;
        let is_added = self.calls.iter().enumerate().any(|(number, tracked)| {
            matches!(&tracked.call.action, Action::Add { inboxes } if inboxes.contains(inbox))
                && self.setup_of(number).is_none()
        });
        is_added && self.is_welcomed(who)
    }

    fn in_each_group_of(&mut self, who: Who, mut steps: impl FnMut(&mut Self) -> Judged) -> Judged {
        for id in self.group_ids() {
            if self.in_group(&id, |stage| stage.holds_group(who))? {
                self.in_group(&id, &mut steps)?;
            }
        }
        Ok(())
    }

    pub(super) fn group_ids(&self) -> Vec<Bytes> {
        self.groups.iter().map(|group| group.id.clone()).collect()
    }
}
