//! The calls that members make on a stage, and what their callers are told.

use std::time::Instant;

use super::history::{Call, Who};
use super::monitor::ATTEMPTS;
use super::stage::Stage;
use crate::areas::client_protocol::{Action, CallResult, Done, Op, Outcome};
use crate::harness::{Judged, require};

/// A client that resends for as long as its caller waits is left to it after so many failures.
const ENDURANCE: usize = 24;

/// A call, and what the stage needs in order to follow it.
pub(super) struct Tracked {
    pub(super) call: Call,
    /// Its member's failed queries and timeouts before it began.
    earlier_setbacks: usize,
    /// Whether a request has been seen that can only be its own.
    pub(super) has_published: bool,
    /// The sync that publishes it, if it returned without doing so.
    pub(super) carrier: Option<usize>,
}

impl Tracked {
    pub(super) fn outcome(&self) -> Outcome {
        self.call.result.outcome
    }

    fn is_open_add(&self) -> bool {
        matches!(self.call.action, Action::Add { .. }) && !self.outcome().is_final()
    }

    pub(super) fn writes_an_empty_value(&self) -> bool {
        matches!(&self.call.action, Action::Write { value, .. } if value.is_empty())
    }
}

impl Stage<'_> {
    pub(super) fn begin(&mut self, who: Who, action: Action) -> Judged<usize> {
        let step = self.step(format!("{who} {action}"));
        self.begin_during(step, who, action)
    }

    pub(super) fn begin_during(&mut self, step: usize, who: Who, action: Action) -> Judged<usize> {
        if self.restarting.contains(&who) {
            self.restart_if_idle()?;
        }
        let epoch = match action {
            Action::Add { .. } | Action::Remove { .. } => self.known_epoch(who)?,
            _ => 0,
        };
        let earlier_faults = self.gate(who).state().faults;
        let call = Call {
            who,
            group: self.group.clone(),
            action: action.clone(),
            result: Outcome::Running.into(),
            step,
            epoch,
            earlier_faults,
            may_be_unaccepted: false,
            is_orphan: false,
            welcomed: Vec::new(),
        };
        let number = self.calls.len();
        let earlier_setbacks = self.setbacks(who);
        self.calls.push(Tracked { call, earlier_setbacks, has_published: false, carrier: None });
        let group = hex::encode(&self.group);
        self.ask::<Done>(Op::Call { call: number, member: who.into(), group, action })?;
        Ok(number)
    }

    /// A member whose call is still running may not answer a `read`, and then this is 0.
    fn known_epoch(&mut self, who: Who) -> Judged<u64> {
        let mut own = self.calls.iter().filter(|tracked| tracked.call.who == who);
        if own.any(|tracked| tracked.outcome() == Outcome::Running) {
            return Ok(0);
        }
        Ok(self.read(who)?.epoch)
    }

    /// What can end a call before its member has accepted it.
    fn setbacks(&self, who: Who) -> usize {
        let state = self.gate(who).state();
        state.failed_queries + state.timeouts
    }

    /// Says whether the call has returned.
    pub(super) fn poll(&mut self, number: usize) -> Judged<bool> {
        if self.calls[number].call.is_orphan {
            return Ok(true);
        }
        let result: CallResult = self.ask(Op::Poll { call: number })?;
        if result.outcome == Outcome::Applied && self.calls[number].is_open_add() {
            self.calls[number].call.welcomed = self.welcomed_by(self.calls[number].call.who);
        }
        let setbacks = self.setbacks(self.calls[number].call.who);
        let Tracked { call, earlier_setbacks, has_published, .. } = &mut self.calls[number];
        let before = call.result.outcome;
        require!(
            !before.is_final() || result.outcome == before,
            "INT-1",
            [before, result.outcome],
            "a final outcome has changed, where {} {}",
            call.who,
            call.action
        );
        if before == Outcome::Running {
            call.may_be_unaccepted = !*has_published && setbacks > *earlier_setbacks;
        }
        call.result = result;
        Ok(call.result.outcome != Outcome::Running)
    }

    /// Waits until the call returns, unless it outlasts the faults that keep it from doing so.
    pub(super) fn finish(&mut self, number: usize) -> Judged<CallResult> {
        if let Some(sync) = self.calls[number].carrier.take() {
            self.finish(sync)?;
        }
        let Call { who, action, .. } = self.calls[number].call.clone();
        let gate = self.gate(who).clone();
        let earlier_faults = gate.state().faults;
        // A client may pause for long between its tries, and owes no result while they all fail.
        let long_enough = Instant::now() + self.limits.patience / 2;
        self.eventually("INT-16", &format!("a result when {who} {action}"), |stage| {
            let outlasts = {
                let state = gate.state();
                let enough = if Instant::now() < long_enough { ENDURANCE } else { 1 };
                (state.plan.sends.is_some() || state.plan.welcomes.is_some())
                    && state.faults >= earlier_faults + enough
            };
            Ok(stage.poll(number)? || outlasts)
        })?;
        self.poll_unknown_adds()?;
        Ok(self.calls[number].call.result.clone())
    }

    /// Any call may end an earlier Add, and only a prompt look shows that it was too soon (MEM-7).
    fn poll_unknown_adds(&mut self) -> Judged {
        for number in self.open_calls() {
            let tracked = &self.calls[number];
            if tracked.is_open_add() && tracked.outcome() == Outcome::Unknown {
                self.poll(number)?;
            }
        }
        Ok(())
    }

    /// Like [`finish`](Self::finish), and then syncs a few times while the outcome is unknown.
    pub(super) fn pursue(&mut self, number: usize) -> Judged<Outcome> {
        self.finish(number)?;
        for _ in 0..ATTEMPTS {
            if self.calls[number].outcome() != Outcome::Unknown {
                break;
            }
            self.sync(self.calls[number].call.who)?;
            self.poll(number)?;
        }
        Ok(self.calls[number].outcome())
    }

    pub(super) fn run(&mut self, who: Who, action: Action) -> Judged<CallResult> {
        let call = self.begin(who, action)?;
        self.finish(call)
    }

    pub(super) fn run_during(&mut self, step: usize, who: Who, action: Action) -> Judged {
        let call = self.begin_during(step, who, action)?;
        self.finish(call).map(drop)
    }

    /// Runs an action that nothing stands in the way of, so that it is in the log afterwards.
    pub(super) fn apply(&mut self, who: Who, action: Action) -> Judged {
        let call = self.begin(who, action)?;
        self.pursue(call).map(drop)
    }

    pub(super) fn sync(&mut self, who: Who) -> Judged {
        self.run(who, Action::Sync).map(drop)
    }

    /// The calls whose outcome may still change.
    pub(super) fn open_calls(&self) -> Vec<usize> {
        let mut numbers = Vec::new();
        for (number, tracked) in self.calls.iter().enumerate() {
            if !tracked.call.is_orphan && !tracked.outcome().is_final() {
                numbers.push(number);
            }
        }
        numbers
    }

    /// Asks a last time about the calls of a process that is about to be killed.
    pub(super) fn orphan_calls(&mut self) -> Judged {
        for number in self.open_calls() {
            let has_returned = self.poll(number)?;
            let Tracked { call, has_published, .. } = &mut self.calls[number];
            call.is_orphan = true;
            if !has_returned {
                call.result = Outcome::Unknown.into();
                call.may_be_unaccepted = !*has_published;
            }
        }
        Ok(())
    }
}
