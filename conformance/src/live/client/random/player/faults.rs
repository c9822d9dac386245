//! The steps that hold, lose and delay requests, or kill the adapter.

use super::Player;
use crate::harness::Judged;
use crate::live::client::history::Who;
use crate::live::client::network::{Fate, Lag, Plan, Scope, WelcomeFate};
use crate::live::client::random::steps::Fault;
use crate::live::client::stage::broken;
use crate::live::client::welcomes::ALWAYS;

/// More than this many faults in a plan are an outage.
const LASTING: usize = ALWAYS / 2;

impl Player<'_, '_> {
    pub(super) fn release(&mut self, who: Who) -> Judged {
        if !self.held.contains_key(who) {
            return Ok(());
        }
        self.poll_calls_of(who)?;
        if let Some((mut held, _)) = self.held.remove(who) {
            self.stage.store(&mut held)?;
            self.stage.step(format!("the node replies to {who}'s held request"));
            self.stage.acknowledge(held)?;
        }
        self.finish_calls_of(who)
    }

    pub(super) fn drop_request(&mut self, who: Who) -> Judged {
        let Some((held, _)) = self.held.remove(who) else { return Ok(()) };
        self.stage.step(format!("{who}'s held request ends in an error"));
        self.under_way.insert(who, held.into_rest());
        self.finish_calls_of(who)
    }

    pub(super) fn arrive(&mut self, who: Who) -> Judged {
        let envelopes = self.under_way.remove(who).unwrap_or_default();
        if envelopes.is_empty() {
            return Ok(());
        }
        self.stage.step(format!("the node stores {who}'s request that had no reply"));
        self.stage.network.store(envelopes).map_err(broken)
    }

    pub(super) fn deliver(&mut self, who: Who) -> Judged {
        if !self.is_open(who) {
            return Ok(());
        }
        match self.stage.delayed_welcomes(who).pop() {
            Some(welcome) => self.stage.deliver(welcome),
            None => Ok(()),
        }
    }

    pub(super) fn kill(&mut self) -> Judged {
        self.remember_streams_and_reports()?;
        self.stage.crash()?;
        for (who, (held, _)) in std::mem::take(&mut self.held) {
            self.under_way.insert(who, held.into_rest());
        }
        self.due.clear();
        Ok(())
    }

    pub(super) fn plan(&mut self, who: Who, fault: Fault, times: usize) -> Judged {
        if !self.is_open(who) || times == 0 {
            return Ok(());
        }
        let gate = self.stage.gate(who).clone();
        let scope = if times == ALWAYS { Scope::All } else { Scope::Times(times) };
        let queries =
            if times == ALWAYS { "queries".into() } else { format!("next {times} queries") };
        match fault {
            Fault::LostRequest => self.stage.doom(who, Fate::RequestLost, scope),
            Fault::LostReply => self.stage.doom(who, Fate::ReplyLost, scope),
            Fault::Refusal => self.stage.doom(who, Fate::Refused, scope),
            Fault::FailedQuery => {
                self.stage.step(format!("{who}'s {queries} fail"));
                gate.state().plan.failing_queries = times;
            }
            Fault::LaggingQuery => {
                self.stage.step(format!("{who}'s {queries} lag"));
                let horizon = self.stage.now()?;
                gate.state().plan.lag = Some(Lag { horizon, queries: times });
            }
            Fault::FailedWelcome => self.stage.doom_welcomes(who, WelcomeFate::RequestLost, times),
            Fault::LostWelcomeReply => self.stage.doom_welcomes(who, WelcomeFate::ReplyLost, times),
            Fault::RefusedWelcome => self.stage.doom_welcomes(who, WelcomeFate::Refused, times),
            Fault::DelayedWelcome => self.stage.doom_welcomes(who, WelcomeFate::Delayed, times),
            Fault::FailedWelcomeQuery => {
                self.stage.step(format!("{who}'s {queries} for welcomes fail"));
                gate.state().plan.failing_welcome_queries = times;
            }
            Fault::LaggingWelcomeQuery => self.stage.lag_welcomes(who, times)?,
            Fault::FailedDial => {
                self.stage.step(format!("{who}'s next {times} Subscribe calls fail"));
                gate.state().streams.failing_dials = times;
            }
        }
        Ok(())
    }

    /// A welcome does not show its group, so an outage of welcomes is always for all groups.
    pub(super) fn begin_outage(
        &mut self,
        who: Who,
        fault: Fault,
        is_for_one_group: bool,
    ) -> Judged {
        if !self.is_open(who) {
            return Ok(());
        }
        let gate = self.stage.gate(who).clone();
        let group = self.stage.group.clone();
        match fault {
            _ if !is_for_one_group => self.plan(who, fault, ALWAYS)?,
            Fault::LostRequest => self.stage.doom(who, Fate::RequestLost, Scope::AllIn(group)),
            Fault::LostReply => self.stage.doom(who, Fate::ReplyLost, Scope::AllIn(group)),
            Fault::Refusal => self.stage.doom(who, Fate::Refused, Scope::AllIn(group)),
            Fault::FailedQuery => {
                let number = self.stage.group_number();
                self.stage.step(format!("{who}'s queries for group {number} fail"));
                gate.state().plan.broken_group = Some(group);
            }
            _ => self.plan(who, fault, ALWAYS)?,
        }
        if matches!(fault, Fault::FailedQuery | Fault::FailedWelcomeQuery) {
            gate.state().plan.has_query_outage = true;
        }
        Ok(())
    }

    pub(super) fn recover(&mut self, who: Who) -> Judged {
        if !self.is_open(who) {
            return Ok(());
        }
        self.end_faults(who);
        self.becomes_idle(who).map(drop)
    }

    /// Leaves a plan alone if its faults end by themselves.
    pub(super) fn end_outages(&mut self, who: Who) {
        let has_outage = {
            let plan = &self.stage.gate(who).state().plan;
            plan.has_query_outage
                || matches!(plan.sends, Some((_, Scope::All | Scope::AllIn(_))))
                || plan.welcomes.as_ref().is_some_and(|fault| fault.times > LASTING)
        };
        if has_outage {
            self.end_faults(who);
        }
    }

    fn end_faults(&mut self, who: Who) {
        self.stage.step(format!("{who}'s faults end"));
        self.stage.gate(who).state().plan = Plan::default();
    }

    fn finish_calls_of(&mut self, who: Who) -> Judged {
        for call in self.stage.open_calls() {
            if self.stage.calls[call].call.who == who {
                self.stage.finish(call)?;
            }
        }
        Ok(())
    }
}
