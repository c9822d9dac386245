//! Crashes, backups and restores. One process runs all members, so each of these ends them all.

use lockstep_model::models::intents::Position;

use super::requests::Request;
use super::{Player, cannot};
use crate::areas::client_protocol::Action;
use crate::harness::Judged;
use crate::live::client::history::{Call, Who};

impl Player<'_, '_> {
    pub(super) fn crash(&mut self, step: usize, who: Who) -> Judged {
        let _unanswered = self.before_kill(step, who)?;
        self.stage.crash()?;
        self.note(step, "the adapter is killed, and every member opens again");
        Ok(())
    }

    pub(super) fn back_up(&mut self, step: usize, who: Who) -> Judged {
        let _unanswered = self.before_kill(step, who)?;
        self.backup = Some(self.stage.back_up(who)?);
        self.note(
            step,
            format!("the adapter is killed, {who}'s files are copied, and all open again"),
        );
        Ok(())
    }

    pub(super) fn restore(&mut self, step: usize, who: Who, cursor: Position) -> Judged {
        let _unanswered = self.before_kill(step, who)?;
        let backup = self.backup.take().ok_or_else(|| cannot("no copy has been made"))?;
        self.actor(who).cursor = cursor;
        self.show_log(who);
        self.stage.restore(backup, "MEM-23")?;
        self.stage.gate(who).state().read_up_to = 0;
        self.note(
            step,
            format!("the adapter is killed, {who}'s copy is put back, and all open again"),
        );
        Ok(())
    }

    /// Repeats each call that a kill has cut off, if it has a key. The repeat has the first's outcome.
    pub(super) fn ask_again(&mut self) -> Judged {
        for &(number, _) in self.calls.values() {
            let Call { who, action, is_orphan, .. } = self.stage.calls[number].call.clone();
            let has_key = matches!(
                action,
                Action::Send { key: Some(_), .. } | Action::Queue { key: Some(_), .. }
            );
            if is_orphan && has_key {
                self.stage.run(who, action)?;
            }
        }
        Ok(())
    }

    /// The others get the replies that they are due, so that the kill takes as little as can be from them.
    fn before_kill(&mut self, step: usize, victim: Who) -> Judged<Vec<Request>> {
        self.catch_up(victim)?;
        self.take_due_welcomes(victim)?;
        for &who in self.script.members.iter().filter(|&&who| who != victim) {
            if self.actor(who).due_reply.is_some() {
                self.catch_up(who)?;
            }
            if self.actor(who).requests.is_open() {
                let why = format!("the kill also ends {who}'s request, which the trace answers");
                self.record.unstaged.get_or_insert((step, why));
            }
        }
        // These are answered only once their client has gone, or it would take that for an error.
        let mut ended = Vec::from_iter(self.end_request(victim));
        for &who in &self.script.members {
            ended.extend(self.take_request(who));
        }
        Ok(ended)
    }
}
