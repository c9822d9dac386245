//! When each welcome reaches the node, and when its newcomer sees it.

use lockstep_model::models::intents::Position;

use super::{MOMENT, Player, cannot, describe, have_returned};
use crate::areas::client_protocol::{Action, Standing, View};
use crate::harness::{Judged, Stop};
use crate::live::client::history::Who;
use crate::live::client::monitor::ATTEMPTS;
use crate::live::client::network::{Lag, WelcomeFate, WelcomeFault};
use crate::live::client::stage::broken;
use crate::live::client::welcomes::ALWAYS;

impl Player<'_, '_> {
    /// From now on the node stores a welcome of the member, and shows it one, only on a cue.
    pub(super) fn control_welcomes(&mut self, who: Who) -> Judged {
        self.set_fate(who, WelcomeFate::Delayed);
        self.show_welcomes(who, self.end_of_welcomes(who)?);
        Ok(())
    }

    fn set_fate(&mut self, who: Who, fate: WelcomeFate) {
        let fault = WelcomeFault { fate, times: ALWAYS, to: None, among: None };
        self.stage.gate(who).state().plan.welcomes = Some(fault);
    }

    fn show_welcomes(&mut self, who: Who, horizon: u64) {
        self.stage.gate(who).state().plan.welcome_lag = Some(Lag { horizon, queries: ALWAYS });
    }

    fn end_of_welcomes(&self, who: Who) -> Judged<u64> {
        self.stage.network.end_of_welcomes(self.stage.key_of(who)?).map_err(broken)
    }

    pub(super) fn route_welcomes(&mut self, step: usize, who: Who, to: Who, fate: WelcomeFate) {
        self.set_fate(who, fate);
        if fate == WelcomeFate::RequestLost {
            self.note(step, format!("{who}'s welcome for {to} is lost until the trace sends it"));
        }
    }

    /// A `fate` of [`WelcomeFate::Delayed`] stands for a request that succeeds.
    pub(super) fn send_welcome(
        &mut self,
        step: usize,
        who: Who,
        to: Who,
        anchor: Position,
        fate: WelcomeFate,
    ) -> Judged {
        // The due steps may end with the welcome, but they may also be those that put it at risk.
        self.catch_up(who)?;
        let earlier_faults = self.stage.gate(who).state().faults;
        let has_failed_before = self.welcome_of(who, to, anchor, false)?.is_some();
        self.set_fate(who, fate);
        let is_done = match fate {
            WelcomeFate::RequestLost => has_failed_before,
            _ => self.welcome_of(who, to, anchor, true)?.is_some(),
        };
        if !is_done {
            self.run_to_end(step, who, Action::Sync)?;
        }

        let has_failed = self.stage.gate(who).state().faults > earlier_faults;
        let what = match (fate, self.welcome_of(who, to, anchor, true)?) {
            (WelcomeFate::Delayed, Some(index)) => {
                let gate = self.stage.gate(who);
                self.stage.network.store_sent_welcome(gate, index).map_err(broken)?;
                format!("the node stores {who}'s welcome for {to}")
            }
            (WelcomeFate::RequestLost, _) if has_failed || has_failed_before => {
                format!("every request with {who}'s welcome for {to} is lost")
            }
            (WelcomeFate::ReplyLost, _) if has_failed => {
                format!("the node stores {who}'s welcome for {to}, and its replies are lost")
            }
            _ => {
                self.has_declined = true;
                format!("{who} sends {to} no welcome")
            }
        };
        if fate == WelcomeFate::ReplyLost {
            self.set_fate(who, WelcomeFate::RequestLost);
        }
        self.note(step, what);
        self.note_results(step, who)
    }

    /// The first welcome of `who` for `to` since the Add at `anchor` that is not stored, and that the
    /// node has or has not acknowledged.
    fn welcome_of(
        &self,
        who: Who,
        to: Who,
        anchor: Position,
        is_acknowledged: bool,
    ) -> Judged<Option<usize>> {
        let key = self.stage.key_of(to)?;
        let before_add = self.positions[anchor.index() - 1];
        Ok(self.stage.gate(who).state().welcomes.iter().position(|welcome| {
            welcome.recipient() == Some(&key)
                && welcome.asked_at > before_add
                && welcome.stored_at.is_none()
                && welcome.is_acknowledged == is_acknowledged
        }))
    }

    pub(super) fn count_welcome(&mut self, who: Who) -> Judged {
        let end = self.end_of_welcomes(who)?;
        self.actor(who).welcome_ends.push(end);
        Ok(())
    }

    /// A client reads its welcomes and joins in one call, so that waits for the trace to join.
    pub(super) fn give_welcomes(&mut self, step: usize, who: Who, only: Option<usize>) -> Judged {
        let end = match only {
            Some(count) => {
                self.note(
                    step,
                    format!("{who} is given the first {count} of its welcomes, and no more"),
                );
                self.actor(who).welcome_ends[count]
            }
            None => {
                self.note(step, format!("{who} is given the welcomes that the node has by now"));
                self.end_of_welcomes(who)?
            }
        };
        self.actor(who).due_welcomes = Some((step, end));
        Ok(())
    }

    /// Has the member read the welcomes that it has been given, where the trace does not join after that.
    pub(super) fn take_due_welcomes(&mut self, who: Who) -> Judged {
        match self.actor(who).due_welcomes {
            Some((step, _)) => self.join(step, who, Position(0)),
            None => Ok(()),
        }
    }

    pub(super) fn join(&mut self, step: usize, who: Who, cursor: Position) -> Judged {
        self.catch_up(who)?;
        let before = self.view(who)?;
        let actor = self.actor(who);
        actor.cursor = actor.cursor.max(cursor);
        self.show_log(who);
        let due = self.actor(who).due_welcomes.take();
        if let Some((_, horizon)) = due {
            self.show_welcomes(who, horizon);
        }

        self.run_to_end(step, who, Action::Join)?;
        let lag = self.stage.gate(who).state().plan.welcome_lag.as_ref().map(|lag| lag.queries);
        if due.is_some() && lag == Some(ALWAYS) {
            return Err(cannot(format!("{who} does not ask for its welcomes")));
        }
        let horizon = self.place(self.horizon(who))?;
        self.note(step, format!("{who} processes its welcomes, and may read as far as {horizon}"));
        let Some(after) = self.view(who)? else {
            if self.is_idle(who)? {
                self.note(step, format!("{who} does not join"));
            }
            return Ok(());
        };
        self.note(step, describe(who, &after));
        if let Some(before) = before {
            self.judge_join(who, &before, &after)?;
        }
        self.note_results(step, who)
    }

    /// A member may be at one with the others in the end, although a welcome has replaced good state.
    fn judge_join(&mut self, who: Who, before: &View, after: &View) -> Judged {
        let was_active = before.standing == Some(Standing::Active);
        let is_revived = before.standing.is_some_and(|standing| standing != Standing::Active)
            && after.standing == Some(Standing::Active);
        if after.epoch < before.epoch || (is_revived && after.epoch == before.epoch) {
            let message =
                format!("{who} held epoch {}, and has joined by an old welcome", before.epoch);
            self.record.breaches.push(Stop::breach("MEM-13", message));
        }
        let read_up_to = self.stage.gate(who).state().read_up_to;
        let reachable = self.epoch_at(read_up_to)?.max(before.epoch);
        if was_active && after.epoch > reachable && self.stage.members[who].restore.is_none() {
            let message = format!("{who} has joined by a welcome without reading its removal");
            self.record.breaches.push(Stop::breach("MEM-15", message));
        }
        Ok(())
    }

    /// Runs a call that may wait behind a request which the trace does not have.
    fn run_to_end(&mut self, step: usize, who: Who, action: Action) -> Judged {
        let is_blocked = self.has_request(who);
        self.stage.begin(who, action)?;
        self.run(who)?;
        // A request that the call has made itself, after its own work, is for the trace's next one.
        if !is_blocked {
            return Ok(());
        }
        for _ in 0..ATTEMPTS {
            if self.stage.within(MOMENT, |stage| have_returned(stage, who))? {
                break;
            }
            self.lose_early_request(step, who)?;
        }
        Ok(())
    }
}
