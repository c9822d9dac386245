//! Judges one group's reports against spec/callbacks.md.

use std::collections::VecDeque;

use super::format::{Call, Event, Fault, Op, Output, Setup};
use crate::harness::{Judged, Level, Stop, require};

const DEFAULT_TIMEOUT_MS: u32 = 10_000;

#[derive(Clone)]
pub(super) struct Monitor {
    level: Level,
    registered: bool,
    timeout: u64,
    value: Option<String>,
    /// The changes that may still be reported, oldest first.
    owed: VecDeque<Owed>,
    /// Whether a message has been processed with a failed read.
    misread: bool,
    pub(super) running: Option<Running>,
    pub(super) abandoned: Option<u32>,
    /// The round that waits for its batch.
    waiting: Option<u32>,
    /// The value of the last report, unless that was cut short.
    latest: Option<Option<String>>,
}

#[derive(Clone)]
struct Owed {
    old: Option<String>,
    new: Option<String>,
    /// The round that handed it over, if one has.
    batch: Option<u32>,
    /// The requirement that demands its report, unless it may be dropped.
    by: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) struct Running {
    pub(super) call: u32,
    since: u64,
    batch: Option<u32>,
}

impl Monitor {
    pub(super) fn new(setup: &Setup, level: Level) -> Self {
        Self {
            level,
            registered: setup.registered,
            timeout: setup.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS).into(),
            value: None,
            owed: VecDeque::new(),
            misread: false,
            running: None,
            abandoned: None,
            waiting: None,
            latest: Some(None),
        }
    }

    /// Judges the answer to one op.
    pub(super) fn observe(&mut self, op: &Op, outputs: &[Output]) -> Judged {
        let now = op.now_ms;
        let ended = if let Event::End { round } = op.event { Some(round) } else { None };
        let mut locked = ended.is_some();
        // A round that ends during a report may have been started by that report. It must return at
        // once, since waiting would be a deadlock (CBK-7). Any other round waits for its batch.
        let mut nested = None;
        if self.running.is_some() {
            nested = ended;
        } else if ended.is_some() {
            self.waiting = ended;
        }
        self.note(&op.event);
        let awaited = self.waiting;

        for output in outputs {
            match output {
                Output::Read => {
                    require!(
                        self.registered,
                        "CBK-10",
                        "it reads the field with no callback registered"
                    );
                }
                Output::Unlock => locked = false,
                Output::Call(call) => {
                    require!(
                        !locked,
                        "CBK-3",
                        "a report starts before the round has freed its locks"
                    );
                    self.call(call, now)?;
                }
                Output::Expired(call) => self.expire(*call, now)?,
                Output::Done(round) if nested == Some(*round) => nested = None,
                Output::Done(round) => self.round_returns(*round)?,
            }
        }
        require!(
            nested.is_none(),
            "CBK-7",
            "a round waits for a report that may be its own caller"
        );
        // A round's batch may also start later in the answer in which the round returns.
        if let Some(round) = awaited
            && self.waiting.is_none()
        {
            require!(!self.is_reporting(round), "CBK-7", "round {round} returns before its batch");
        }
        self.check_progress(op)
    }

    /// A round returns once, and only when its batch has been reported.
    fn round_returns(&mut self, round: u32) -> Judged {
        let early = self.is_reporting(round);
        let waited = self.waiting.take_if(|waiting| *waiting == round).is_some();
        require!(waited && !early, "CBK-7", "round {round} returns before its batch, or twice");
        Ok(())
    }

    /// Whether a report is running, and the batch of `round` is not through.
    fn is_reporting(&self, round: u32) -> bool {
        let batch = Some(round);
        self.running.is_some_and(|running| {
            running.batch == batch
                || self.owed.iter().any(|owed| owed.batch == batch && owed.by.is_some())
        })
    }

    /// Only a running report excuses a delay, and only until its timeout.
    fn check_progress(&self, op: &Op) -> Judged {
        if let Some(Running { since, .. }) = self.running {
            let now = op.now_ms;
            let late = matches!(op.event, Event::Tick) && now - since > self.timeout;
            require!(!late, "CBK-6", "a report is still awaited after {} ms", now - since);
            return Ok(());
        }
        require!(
            self.waiting.is_none(),
            "CBK-7",
            "a round does not return although no report is running"
        );
        for Owed { old, new, batch, by } in &self.owed {
            if let (Some(_), Some(rule)) = (batch, by) {
                let message = format!("the change from {old:?} to {new:?} is not reported");
                return Err(Stop::breach(rule, message));
            }
        }
        // Whatever was dropped on the way, the end of a round brings the host up to date.
        let due = self.registered
            && self.level == Level::Hardened
            && matches!(op.event, Event::End { .. });
        require!(
            !due || self.has_latest(),
            "CBK-13",
            "the host is not told of the value {:?}",
            self.value
        );
        Ok(())
    }

    fn has_latest(&self) -> bool {
        self.latest.as_ref() == Some(&self.value)
    }

    /// Takes in the op itself.
    fn note(&mut self, event: &Event) {
        match event {
            Event::Join { value } => self.change(value, self.if_hardened("CBK-11")),
            Event::Message { value, fault } => match fault {
                None => self.change(value, Some("CBK-1")),
                Some(Fault::OtherMalformed) => self.change(value, Some("CBK-9")),
                Some(Fault::AfterCommit) => self.change(value, self.if_hardened("CBK-12")),
                Some(Fault::Rollback) => {}
                // Without both values there is no change to report (CBK-8).
                Some(Fault::ReadBefore | Fault::ReadAfter) => {
                    self.value = value.clone();
                    self.misread = true;
                }
            },
            Event::End { round } => {
                for owed in &mut self.owed {
                    owed.batch.get_or_insert(*round);
                }
            }
            Event::Returned { call } => {
                self.running.take_if(|running| running.call == *call);
            }
            Event::Tick => {}
            Event::Crash => self.crash(),
        }
    }

    fn if_hardened(&self, rule: &'static str) -> Option<&'static str> {
        (self.level == Level::Hardened).then_some(rule)
    }

    /// The field takes the value `new`. `by` is the requirement that demands a report, if one does.
    fn change(&mut self, new: &Option<String>, by: Option<&'static str>) {
        let old = std::mem::replace(&mut self.value, new.clone());
        if old != *new && self.registered {
            self.owed.push_back(Owed { old, new: new.clone(), batch: None, by });
        }
    }

    /// A crash may lose every report that is owed, and cuts the running one short.
    fn crash(&mut self) {
        for owed in &mut self.owed {
            owed.by = None;
        }
        if self.running.is_some() {
            self.latest = None;
        }
        self.running = None;
        self.abandoned = None;
        self.waiting = None;
    }

    fn call(&mut self, Call { call, old, new, catch_up }: &Call, now: u64) -> Judged {
        require!(self.running.is_none(), "CBK-4", "a report starts while another is running");
        if self.abandoned == Some(*call) {
            return Err(Stop::failed(format!("report {call} has the number of an abandoned one")));
        }
        let batch = if *catch_up {
            let sound = self.registered && *new == self.value && !self.has_latest();
            require!(
                sound,
                "CBK-13",
                "a catch-up gives {new:?}, which the host has or the field has not"
            );
            None
        } else {
            Some(self.take_owed(old, new)?)
        };
        self.running = Some(Running { call: *call, since: now, batch });
        self.latest = Some(new.clone());
        Ok(())
    }

    /// Strikes off a reported change, with the optional ones before it, and returns its round.
    fn take_owed(&mut self, old: &Option<String>, new: &Option<String>) -> Judged<u32> {
        let same = |owed: &Owed| owed.old == *old && owed.new == *new;
        // Where a change could be either of two, take the one that is demanded first.
        let first_due = self.owed.iter().position(|owed| owed.by.is_some());
        let place =
            first_due.filter(|&due| same(&self.owed[due])).or(self.owed.iter().position(same));
        let Some(place) = place else {
            let rule = if self.misread { "CBK-8" } else { "CBK-2" };
            let message = format!("no change from {old:?} to {new:?} awaits its report");
            return Err(Stop::breach(rule, message));
        };
        require!(
            first_due.is_none_or(|due| due >= place),
            "CBK-5",
            "{new:?} is reported ahead of an earlier change"
        );
        let batch = self.owed[place].batch;
        self.owed.drain(..=place);
        batch.ok_or_else(|| {
            Stop::breach("CBK-3", format!("{new:?} is reported before its round has ended"))
        })
    }

    fn expire(&mut self, call: u32, now: u64) -> Judged {
        let overdue = self
            .running
            .take_if(|running| running.call == call && now - running.since >= self.timeout);
        let Some(Running { batch, .. }) = overdue else {
            return Err(Stop::breach(
                "CBK-6",
                format!("report {call} is abandoned before its time"),
            ));
        };
        // The rest of its batch is dropped, and the batches that wait behind it may be.
        self.owed.retain(|owed| batch.is_none() || owed.batch != batch);
        for owed in &mut self.owed {
            if owed.batch.is_some() {
                owed.by = None;
            }
        }
        self.abandoned = Some(call);
        self.latest = None;
        Ok(())
    }
}
