//! The steps about streams, and the messages that each stream must yield.

use std::time::Duration;

use super::Player;
use crate::areas::client_protocol::{Action, Outcome, Standing};
use crate::harness::Judged;
use crate::live::client::history::{Call, Who};

/// No core rule makes a client reconnect, so after this long its stream is just not listened to.
const RECONNECT: Duration = Duration::from_secs(2);

impl Player<'_, '_> {
    pub(super) fn stream(&mut self, who: Who) -> Judged {
        if self.due.contains_key(who) || !self.is_free(who)? || self.may_have_left(who) {
            return Ok(());
        }
        // A client may give up at once if its stream cannot begin.
        self.end_outages(who);
        {
            let mut state = self.stage.gate(who).state();
            state.plan.failing_queries = 0;
            state.plan.failing_welcome_queries = 0;
            state.streams.failing_dials = 0;
        }
        self.due.insert(who, Vec::new());
        self.stage.stream(who)
    }

    pub(super) fn break_call(&mut self, who: Who) {
        if self.due.contains_key(who) {
            self.stage.step(format!("{who}'s Subscribe call breaks"));
            self.stage.gate(who).state().streams.break_all();
        }
    }

    pub(super) fn listen(&mut self, who: Who) -> Judged {
        if !self.due.contains_key(who) || !self.becomes_idle(who)? {
            return Ok(());
        }
        if self.stage.gate(who).state().plan.has_query_outage {
            return Ok(());
        }
        for id in self.stage.group_ids() {
            self.stage.group = id;
            let texts = self.due_texts(who);
            if texts.is_empty() || !self.can_have_joined(who)? {
                continue;
            }
            self.stage.step(format!("{who} waits for the stream{}", self.stage.place()));
            if !self.stage.within(RECONNECT, |stage| Ok(stage.has_live_call(who)))? {
                break;
            }
            let what = format!("{who}'s stream to join a new group");
            self.stage.eventually("CON-12", &what, |stage| stage.holds_group(who))?;
            self.stage.hears(who, &texts)?;
        }
        Ok(())
    }

    /// Notes the streams that must yield the message which `sender` is about to call for.
    pub(super) fn owe_to_streams(&mut self, sender: Who) -> Judged {
        let call = self.stage.calls.len();
        for reader in self.due.keys().copied().collect::<Vec<_>>() {
            if reader != sender && self.is_sure_to_reach(sender, reader)? {
                self.due.entry(reader).or_default().push(call);
            }
        }
        Ok(())
    }

    /// A Remove may take effect before any message that is still due to `who`, or from it.
    pub(super) fn excuse_from_streams(&mut self, who: Who) {
        for (&reader, due) in &mut self.due {
            due.retain(|&number| {
                let call = &self.stage.calls[number].call;
                call.group != self.stage.group || (reader != who && call.who != who)
            });
        }
    }

    /// A kill erases what the adapter has recorded.
    pub(super) fn remember_streams_and_reports(&mut self) -> Judged {
        for who in self.stage.actors() {
            let has_records = self.due.contains_key(who) || self.stage.members[who].host.is_some();
            if !has_records || !self.is_idle(who) {
                continue;
            }
            for id in self.stage.group_ids() {
                self.stage.group = id;
                if self.holds(who)? {
                    let view = self.stage.read(who)?;
                    self.stage.members.entry(who).and_modify(|it| it.before_crashes.push(view));
                    break;
                }
            }
        }
        Ok(())
    }

    fn may_have_left(&self, who: Who) -> bool {
        self.stage.removals_of(who).next().is_some()
    }

    /// Whether both have a leaf in the epoch of `sender`'s next message, and keep it until the next Remove.
    fn is_sure_to_reach(&mut self, sender: Who, reader: Who) -> Judged<bool> {
        let has_removals = self.may_have_left(sender) || self.may_have_left(reader);
        if !has_removals && self.stage.is_founder(reader) {
            return Ok(true);
        }
        if !self.is_idle(sender) {
            return Ok(false);
        }
        let view = self.stage.read(sender)?;
        let are_listed =
            self.stage.inboxes(&[sender, reader]).iter().all(|it| view.members.contains(it));
        if !has_removals || !are_listed {
            return Ok(are_listed);
        }
        // The creator makes every Remove, so it has read those that have ended.
        let creator = self.creator();
        let have_ended = [sender, reader]
            .iter()
            .all(|who| self.stage.removals_of(who).all(|call| call.result.outcome.is_final()));
        Ok(have_ended
            && view.standing != Some(Standing::Removed)
            && self.is_idle(creator)
            && self.stage.read(creator)?.epoch <= view.epoch)
    }

    /// In the present group.
    fn due_texts(&self, who: Who) -> Vec<String> {
        let mut calls: Vec<&Call> = Vec::new();
        for call in self.due[who].iter().map(|&number| &self.stage.calls[number].call) {
            if call.group == self.stage.group && call.result.outcome == Outcome::Applied {
                calls.push(call);
            }
        }
        // A repeat under a key is no message, and its first call may be older than the stream.
        calls.retain(|call| !self.repeats_a_key(call));
        calls.iter().filter_map(|call| call.action.message().cloned()).collect()
    }

    fn repeats_a_key(&self, call: &Call) -> bool {
        let mut calls = self.stage.calls.iter().map(|tracked| &tracked.call);
        call.action.key().is_some()
            && calls.any(|it| it.step < call.step && it.action == call.action)
    }

    /// Whether `who` is in its present stay, or the node has every welcome that it needs for that.
    fn can_have_joined(&mut self, who: Who) -> Judged<bool> {
        if !self.may_have_left(who) && self.holds(who)? {
            return Ok(true);
        }
        let inbox = &self.stage.members[who].inbox;
        let mut adds = self.stage.calls.iter().map(|tracked| &tracked.call).filter(|call| {
            call.group == self.stage.group
                && matches!(&call.action, Action::Add { inboxes } if inboxes.contains(inbox))
        });
        let mut welcomes = self.stage.welcomes();
        welcomes.retain(|welcome| welcome.to == who);
        Ok(welcomes.iter().all(|welcome| welcome.stored_at.is_some())
            && adds.all(|add| {
                add.result.outcome == Outcome::Applied
                    && welcomes.iter().any(|welcome| welcome.asked_at > add.begun_at)
            }))
    }
}
