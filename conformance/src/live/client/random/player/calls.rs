//! The steps that make calls.

use std::time::Duration;

use super::Player;
use crate::areas::client_protocol::{Action, Guard, Outcome};
use crate::harness::{Judged, Level, Stop, require};
use crate::live::client::group::BOB;
use crate::live::client::history::{Look, Who};
use crate::live::client::network::Scope;
use crate::live::client::rest::LAST_WORD;
use crate::live::client::trial::charge_to;

/// How long a schedule waits for a call that no rule of its level says must end.
const MOMENT: Duration = Duration::from_secs(2);

/// How the texts of a burst begin.
const BURST: &str = "burst of step";

impl Player<'_, '_> {
    /// Makes a call, unless an earlier one has had its text or its key. The monitor knows a call by those.
    pub(super) fn say(&mut self, who: Who, action: Action) -> Judged {
        let text = text_of(&action).unwrap_or_default();
        let is_reserved =
            text.starts_with(LAST_WORD) || text.starts_with(BURST) || is_of_a_setup(text);
        // A report cannot tell an empty value from an absent one.
        let is_unreportable = self.stage.members[BOB].host.is_some()
            && matches!(&action, Action::Write { value, .. } if value.is_empty());
        let is_taken = self.stage.calls.iter().map(|tracked| &tracked.call).any(|other| {
            let is_own = other.who == who && other.group == self.stage.group;
            text_of(&other.action) == Some(text)
                || (is_own && action.key().is_some() && other.action.key() == action.key())
        });
        if is_reserved || is_unreportable || is_taken {
            return Ok(());
        }
        self.call(who, action)
    }

    pub(super) fn again(&mut self, who: Who) -> Judged {
        let first = self.stage.groups[self.stage.group_number() - 1].first_judged_call;
        let mut calls = self.stage.calls[first..].iter().map(|tracked| &tracked.call);
        let last = calls.rfind(|call| {
            call.who == who && call.group == self.stage.group && call.action.message().is_some()
        });
        match last.map(|call| call.action.clone()) {
            // An adapter that has only the text to go by could confuse two such calls that overlap.
            Some(action) if self.becomes_idle(who)? => self.call(who, action),
            _ => Ok(()),
        }
    }

    pub(super) fn burst(&mut self, who: Who, count: u8) -> Judged {
        if !self.is_free(who)? {
            return Ok(());
        }
        let can_queue = self.supports("queue");
        let verb = if can_queue { "queues" } else { "sends" };
        let step = self.stage.step(format!("{who} {verb} {count} messages{}", self.stage.place()));
        for number in 1..=count {
            let text = format!("{BURST} {step}, number {number}");
            let action = if can_queue { Action::queue(text) } else { Action::send(text) };
            self.owe_to_streams(who)?;
            self.stage.run_during(step, who, action)?;
        }
        Ok(())
    }

    pub(super) fn swap(&mut self, who: Who, value: String, expected: Option<String>) -> Judged {
        let expected = match expected {
            None if self.is_free(who)? => self.stage.read(who)?.value,
            given => given,
        };
        let Some(expected) = expected else { return Ok(()) };
        self.say(who, Action::Write { value, guard: Some(Guard::Equals(expected)) })
    }

    /// Makes a call in the present group, and waits for it as far as the schedule lets it end.
    pub(super) fn call(&mut self, who: Who, action: Action) -> Judged {
        if !self.holds(who)? {
            return Ok(());
        }
        let is_to_hold = !self.held.contains_key(who) && self.to_hold.remove(who);
        if is_to_hold {
            self.end_outages(who);
            self.becomes_idle(who)?;
        }
        if action.message().is_some() {
            self.owe_to_streams(who)?;
        }
        if is_to_hold {
            if let Some(held) = self.stage.try_to_hold(who, action)? {
                self.held.insert(who, (held, self.stage.group.clone()));
            }
            return Ok(());
        }
        if self.held.contains_key(who) {
            return self.call_beside_a_held_one(who, action);
        }
        if self.to_overlap.remove(who) {
            return self.stage.begin(who, action).map(drop);
        }
        self.call_and_look(who, action)
    }

    /// A call in the held request's group may wait for that. One in another may not (INT-32).
    fn call_beside_a_held_one(&mut self, who: Who, action: Action) -> Judged {
        let (held, group) = &self.held[who];
        let is_apart = *group != self.stage.group && !held.is_abandoned();
        let call = self.stage.begin(who, action)?;
        if !is_apart {
            return Ok(());
        }
        if self.level == Level::Core {
            return self.stage.within(MOMENT, |stage| stage.poll(call)).map(drop);
        }
        self.stage.finish(call).map_err(|stop| charge_to("INT-32", stop))?;
        if self.held[who].0.is_abandoned() {
            let message =
                format!("{who}'s call has waited until another group's request timed out");
            return self.stage.by_the_clock(Err(Stop::breach("INT-32", message)));
        }
        Ok(())
    }

    fn call_and_look(&mut self, who: Who, action: Action) -> Judged {
        let is_sync = action == Action::Sync;
        let is_queued = matches!(action, Action::Queue { .. });
        let gate = self.stage.gate(who).clone();
        let lags = gate.state().plan.lag.as_ref().is_some_and(|lag| lag.queries > 0);
        let earlier_faults = gate.state().faults;
        let begun_at = self.stage.end_of_log()?;
        let call = self.stage.begin(who, action)?;
        let step = self.stage.calls[call].call.step;
        if !self.becomes_idle(who)? || is_queued {
            return Ok(());
        }
        self.poll_calls_of(who)?;
        if !lags && !is_sync {
            self.is_not_starved(call, begun_at)?;
        }

        let has_synced = is_sync && self.stage.calls[call].outcome() == Outcome::Applied;
        let is_unhindered = !lags && gate.state().faults == earlier_faults;
        let view = self.stage.read(who)?;
        let look = Look {
            who,
            step,
            view,
            at: self.stage.end_of_log()?,
            synced_at: Some(begun_at).filter(|_| has_synced && is_unhindered),
            is_still: !self.due.contains_key(who),
        };
        let index = self.stage.group_number() - 1;
        self.stage.groups[index].looks.push(look);
        Ok(())
    }

    /// An outage of another group does not keep a call from being published (INT-32).
    fn is_not_starved(&mut self, call: usize, begun_at: u64) -> Judged {
        let who = self.stage.calls[call].call.who;
        let gate = self.stage.gate(who).clone();
        let group = self.stage.group.clone();
        let is_elsewhere = {
            let plan = &gate.state().plan;
            plan.broken_group.as_ref().is_some_and(|other| *other != group)
                || matches!(&plan.sends, Some((_, Scope::AllIn(other))) if *other != group)
        };
        let may_have_stopped = self.stage.removals_of(who).next().is_some();
        if self.level == Level::Core || !is_elsewhere || may_have_stopped {
            return Ok(());
        }
        let is_open = self.stage.pursue(call)? == Outcome::Unknown;
        let has_met_a_fault =
            gate.state().faults_for(&group) > self.stage.calls[call].call.earlier_faults;
        require!(
            !is_open || has_met_a_fault || self.stage.end_of_log()? > begun_at,
            "INT-32",
            "{who} publishes nothing in this group while another has an outage"
        );
        Ok(())
    }

    /// Only a prompt look shows an outcome that is told too early, or that changes later.
    pub(super) fn poll_calls_of(&mut self, who: Who) -> Judged {
        for call in self.stage.open_calls() {
            if self.stage.calls[call].call.who == who {
                self.stage.poll(call)?;
            }
        }
        Ok(())
    }
}

/// Whether the setup of a later group may write or send it.
fn is_of_a_setup(text: &str) -> bool {
    text.split_once(" in group ")
        .is_some_and(|(start, _)| start == "s" || start.ends_with(" is here"))
}

fn text_of(action: &Action) -> Option<&str> {
    match action {
        Action::Send { text, .. } | Action::Queue { text, .. } => Some(text),
        Action::Write { value, .. } => Some(value),
        Action::Rename { name } => Some(name),
        _ => None,
    }
}
