//! The calls that members make on a stage, and what their callers are told.

use std::time::Instant;

use super::history::{Call, End, Who};
use super::monitor::ATTEMPTS;
use super::stage::{PATIENCE, Stage, broken};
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

    fn makes_an_intent(&self) -> bool {
        !matches!(self.call.action, Action::Join | Action::Sync | Action::Migrate)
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
        let step = self.step(self.in_words(who, &action));
        self.begin_during(step, who, action)
    }

    pub(super) fn in_words(&self, who: Who, action: &Action) -> String {
        let (verb, inboxes) = match action {
            Action::Join => return format!("{who} {action}"),
            Action::Add { inboxes } => ("adds", inboxes),
            Action::Remove { inboxes } => ("removes", inboxes),
            _ => return format!("{who} {action}{}", self.place()),
        };
        let named = self.members.iter().filter(|(_, member)| inboxes.contains(&member.inbox));
        let names: Vec<_> = named.map(|(&name, _)| name).collect();
        format!("{who} {verb} {}{}", names.join(" and "), self.place())
    }

    pub(super) fn begin_during(&mut self, step: usize, who: Who, action: Action) -> Judged<usize> {
        if self.restarting.contains(&who) {
            self.restart_if_idle()?;
        }
        let epoch = match action {
            Action::Add { .. } | Action::Remove { .. } | Action::Write { guard: Some(_), .. } => {
                self.known_epoch(who)?
            }
            _ => 0,
        };
        let begun_at = if let Action::Add { .. } = action { self.now()? } else { 0 };
        let earlier_faults = self.gate(who).state().faults_for(&self.group);
        let call = Call {
            who,
            group: self.group.clone(),
            action: action.clone(),
            result: Outcome::Running.into(),
            step,
            epoch,
            begun_at,
            overlaps: !self.running_calls(who).is_empty(),
            earlier_faults,
            end: None,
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
        if !self.running_calls(who).is_empty() {
            return Ok(0);
        }
        Ok(self.read(who)?.epoch)
    }

    /// The calls of `who` that have not been seen to return.
    pub(super) fn running_calls(&self, who: Who) -> Vec<usize> {
        let mut numbers = self.open_calls();
        numbers.retain(|&number| {
            self.calls[number].call.who == who && self.calls[number].outcome() == Outcome::Running
        });
        numbers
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
        let outcome = result.outcome;
        call.result = result;
        if outcome != before {
            self.note_outcome(number)?;
        }
        Ok(outcome != Outcome::Running)
    }

    fn note_outcome(&mut self, number: usize) -> Judged {
        let tracked = &self.calls[number];
        let Call { who, group, step, .. } = &tracked.call;
        let outcome = tracked.outcome();
        if tracked.makes_an_intent() || outcome != Outcome::Applied {
            let is_earlier = step + 1 < self.steps.len();
            let of = if is_earlier { format!(" of step {step}") } else { String::new() };
            self.timeline.note(who, format!("{who} is told {outcome}{of}"));
        }
        if tracked.makes_an_intent() && outcome.is_final() {
            let at = self.network.end_of_logs(std::slice::from_ref(group)).map_err(broken)?;
            let faults = self.gate(who).state().faults_for(group);
            self.calls[number].call.end = Some(End { at, faults });
        }
        Ok(())
    }

    /// Asks once more about each call that has ended in this process, which must not have changed.
    pub(super) fn poll_final_calls(&mut self) -> Judged {
        for number in self.first_call_of_process..self.calls.len() {
            if self.calls[number].makes_an_intent() && self.calls[number].outcome().is_final() {
                self.poll(number)?;
            }
        }
        Ok(())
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
        let long_enough = Instant::now() + PATIENCE / 2;
        let mut has_ended = false;
        while !has_ended {
            let faults = gate.state().faults;
            self.eventually("INT-16", &format!("a result when {who} {action}"), |stage| {
                has_ended = stage.poll(number)?;
                let state = gate.state();
                let plan = &state.plan;
                let is_failing =
                    plan.sends.is_some() || plan.welcomes.is_some() || plan.has_query_outage;
                let enough = if Instant::now() < long_enough { ENDURANCE } else { 1 };
                has_ended |= is_failing && state.faults >= earlier_faults + enough;
                // The wait begins anew with each planned fault.
                Ok(has_ended || (is_failing && state.faults > faults))
            })?;
        }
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
        self.first_call_of_process = self.calls.len();
        Ok(())
    }
}
