//! Judges one group's reports against spec/callbacks.md.

use std::collections::BTreeSet;

use super::format::{Call, Event, Fault, Op, Output, Setup};
use super::ledger::{Batch, Demand, Ledger, Misfit, Value};
use crate::harness::{Judged, Level, Stop, require};

#[derive(Clone)]
pub(super) struct Monitor {
    level: Level,
    registered: bool,
    timeout: u64,
    value: Value,
    ledger: Ledger,
    /// Values that a known mistake would report, each with the rule against it. They only choose
    /// the rule that a failure cites.
    suspects: Vec<(Value, &'static str)>,
    pub(super) running: Option<Running>,
    /// The abandoned reports that have not returned.
    abandoned: BTreeSet<u32>,
    /// The round that waits, and its batch.
    waiting: Option<(u32, Batch)>,
    latest: Latest,
    /// The field at the end of each round since the last moment with no report running. A catch-up
    /// that one of them has queued gives that value.
    ended_with: BTreeSet<Value>,
    /// Each round's end and each restart may make one catch-up that the host does not need.
    spare_catch_ups: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Running {
    pub(super) call: u32,
    pub(super) deadline: u64,
}

/// The last report that was started, with its value.
#[derive(Clone)]
enum Latest {
    /// It is running, or has returned. A new member has seen an absent field.
    Seen(Value),
    Abandoned(u32, Value),
    /// It has returned after it was abandoned, which CBK-13 lets count as a return or not.
    ReturnedLate(Value),
    Crashed,
}

/// Judges the answer to `start`, before which nothing has happened.
pub(super) fn check_start(setup: &Setup, outputs: &[Output]) -> Judged {
    for output in outputs {
        match output {
            Output::Read => check_read(setup.registered)?,
            Output::Unlock => {}
            Output::Call(_) => return Err(Stop::breach("CBK-2", "a report precedes any change")),
            Output::Expired(_) => return Err(Stop::breach("CBK-6", "no report is running")),
            Output::Done(_) => return Err(Stop::breach("CBK-7", "no round has ended")),
        }
    }
    Ok(())
}

fn check_read(registered: bool) -> Judged {
    require!(registered, "CBK-10", "it reads the field with no callback registered");
    Ok(())
}

impl Monitor {
    pub(super) fn new(setup: &Setup, level: Level) -> Self {
        Self {
            level,
            registered: setup.registered,
            timeout: setup.timeout().into(),
            value: None,
            ledger: Ledger::new(),
            suspects: Vec::new(),
            running: None,
            abandoned: BTreeSet::new(),
            waiting: None,
            latest: Latest::Seen(None),
            ended_with: BTreeSet::new(),
            spare_catch_ups: 0,
        }
    }

    /// Judges the answer to one op.
    pub(super) fn observe(&mut self, op: &Op, outputs: &[Output]) -> Judged {
        let mut locked = matches!(op.event, Event::End { .. });
        // A round that ends during a report may have been started by that report. It must return at
        // once, since waiting would be a deadlock (CBK-7). Any other round waits for its batch.
        let mut nested = match op.event {
            Event::End { round } if self.running.is_some() => Some(round),
            _ => None,
        };
        self.note(&op.event);

        let mut returned = None;
        for output in outputs {
            match output {
                Output::Read => check_read(self.registered)?,
                Output::Unlock if locked => {
                    locked = false;
                    self.ledger.unlock();
                }
                // No round is ending, so it frees nothing.
                Output::Unlock => {}
                Output::Call(call) => {
                    require!(!locked, "CBK-3", "a report starts before the locks are freed");
                    self.call(call, op.now_ms)?;
                }
                Output::Expired(call) => self.expire(*call, op.now_ms)?,
                Output::Done(round) if nested == Some(*round) => nested = None,
                Output::Done(round) => {
                    returned = self.waiting.take_if(|(waiting, _)| waiting == round);
                    require!(returned.is_some(), "CBK-7", "round {round} returns, but none waits");
                }
            }
        }
        require!(nested.is_none(), "CBK-7", "a round waits for a report that may be its caller");
        // The outputs of one answer happen at one time, so `done` may have any place among them.
        if let Some((round, batch)) = returned
            && self.running.is_some()
        {
            let is_through = self.ledger.finish_batch(batch);
            require!(is_through, "CBK-7", "round {round} returns before its batch");
        }
        self.check_progress(op)?;
        self.check_hardened_rules(op)
    }

    /// Only a running report excuses a delay, and only until its timeout.
    fn check_progress(&mut self, op: &Op) -> Judged {
        if let Some(Running { call, deadline }) = self.running {
            let excess = op.now_ms.saturating_sub(deadline);
            require!(excess == 0, "CBK-6", "report {call} is awaited {excess} ms past its timeout");
            return Ok(());
        }
        require!(self.waiting.is_none(), "CBK-7", "a round waits although no report is running");
        self.ended_with.clear();
        self.ledger.finish_all()
    }

    fn check_hardened_rules(&self, op: &Op) -> Judged {
        if self.level < Level::Hardened || !self.registered {
            return Ok(());
        }
        if let Some(rule) = self.ledger.hardened_breach() {
            return Err(Stop::breach(rule, "a change is not reported in its turn"));
        }
        // Whatever was dropped on the way, the end of a round brings the host up to date.
        if matches!(op.event, Event::End { .. }) && self.running.is_none() {
            let is_told = match &self.latest {
                Latest::Seen(value) | Latest::ReturnedLate(value) => *value == self.value,
                Latest::Abandoned(..) | Latest::Crashed => false,
            };
            require!(is_told, "CBK-13", "the host is not told of the value {:?}", self.value);
        }
        Ok(())
    }

    /// Takes in the op itself.
    fn note(&mut self, event: &Event) {
        match event {
            Event::Join { value } => self.change(value, self.if_hardened("CBK-11")),
            Event::Message { value, fault } => self.message(value, *fault),
            Event::End { round } => {
                let batch = self.ledger.close_batch();
                if self.running.is_none() {
                    self.waiting = Some((*round, batch));
                }
                self.ended_with.insert(self.value.clone());
                self.spare_catch_ups += 1;
            }
            Event::Returned { call } => self.returned(*call),
            Event::Tick => {}
            Event::Crash => self.crash(),
        }
    }

    fn message(&mut self, value: &Value, fault: Option<Fault>) {
        match fault {
            None => self.change(value, Demand::Core("CBK-1")),
            Some(Fault::OtherMalformed) => self.change(value, Demand::Core("CBK-9")),
            Some(Fault::AfterCommit) => self.change(value, self.if_hardened("CBK-12")),
            Some(Fault::Rollback) => self.suspects.push((value.clone(), "CBK-2")),
            // Without both values there is no change to report (CBK-8).
            Some(Fault::ReadBefore | Fault::ReadAfter) => {
                self.value = value.clone();
                self.suspects.extend([(None, "CBK-8"), (value.clone(), "CBK-8")]);
            }
        }
    }

    fn if_hardened(&self, rule: &'static str) -> Demand {
        if self.level == Level::Hardened { Demand::Hardened(rule) } else { Demand::Optional }
    }

    fn change(&mut self, new: &Value, demand: Demand) {
        let old = std::mem::replace(&mut self.value, new.clone());
        if old != *new && self.registered {
            self.ledger.record(old, new.clone(), demand);
        }
    }

    fn returned(&mut self, call: u32) {
        if self.running.take_if(|running| running.call == call).is_some() {
            self.ledger.returned();
        }
        self.abandoned.remove(&call);
        if let Latest::Abandoned(last, value) = &self.latest
            && *last == call
        {
            self.latest = Latest::ReturnedLate(value.clone());
        }
    }

    fn crash(&mut self) {
        self.ledger.crash();
        if self.running.take().is_some() {
            self.latest = Latest::Crashed;
        }
        self.abandoned.clear();
        self.waiting = None;
        self.spare_catch_ups += 1;
    }

    fn call(&mut self, Call { call, old, new, catch_up }: &Call, now: u64) -> Judged {
        require!(self.registered, "CBK-10", "it reports the field with no callback registered");
        require!(self.running.is_none(), "CBK-4", "a report starts while another is running");
        require!(
            !self.abandoned.contains(call),
            "CBK-4",
            "report {call} has the number of an abandoned one, whose return would end it"
        );
        if *catch_up {
            self.catch_up(old, new)?;
        } else {
            self.ledger.report(old, new).map_err(|misfit| self.blame(misfit, old, new))?;
        }
        self.running = Some(Running { call: *call, deadline: now.saturating_add(self.timeout) });
        self.latest = Latest::Seen(new.clone());
        Ok(())
    }

    fn blame(&self, misfit: Misfit, old: &Value, new: &Value) -> Stop {
        let change = format!("change from {old:?} to {new:?}");
        match misfit {
            Misfit::NoSuchChange => {
                let suspect = self.suspects.iter().rfind(|(value, _)| value == new);
                let rule = suspect.map_or("CBK-2", |&(_, rule)| rule);
                Stop::breach(rule, format!("no {change} awaits its report"))
            }
            Misfit::Locked => Stop::breach(
                "CBK-3",
                format!("the {change} is reported before a round has ended and freed its locks"),
            ),
            Misfit::OutOfTurn => {
                Stop::breach("CBK-5", format!("the {change} is reported ahead of an earlier one"))
            }
        }
    }

    /// A catch-up may come when none is due. One with a value that is not the field's is no catch-up,
    /// and so breaks CBK-2.
    fn catch_up(&mut self, old: &Value, new: &Value) -> Judged {
        let is_present = *new == self.value;
        require!(
            is_present || self.ended_with.contains(new),
            "CBK-2",
            "a catch-up gives {new:?}, and the field holds {:?}",
            self.value
        );
        let is_needless = matches!(&self.latest, Latest::Seen(seen) if seen == new);
        if is_needless || !is_present {
            require!(self.spare_catch_ups > 0, "CBK-2", "the catch-ups do not end");
            self.spare_catch_ups -= 1;
        }
        if self.level == Level::Hardened {
            require!(is_present, "CBK-13", "a catch-up gives {new:?}, which is out of date");
            require!(old.is_none(), "CBK-13", "a catch-up has the old value {old:?}");
        }
        Ok(())
    }

    fn expire(&mut self, call: u32, now: u64) -> Judged {
        let Some(Running { deadline, .. }) = self.running.take_if(|running| running.call == call)
        else {
            return Err(Stop::breach(
                "CBK-6",
                format!("report {call} expires, but is not running"),
            ));
        };
        require!(now >= deadline, "CBK-6", "report {call} expires {} ms early", deadline - now);
        for dropped in self.ledger.expire() {
            self.suspects.push((dropped, "CBK-6"));
        }
        self.abandoned.insert(call);
        if let Latest::Seen(value) = &self.latest {
            self.latest = Latest::Abandoned(call, value.clone());
        }
        Ok(())
    }
}
