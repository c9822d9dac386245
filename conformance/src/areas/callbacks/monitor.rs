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

    pub(super) fn observe(&mut self, op: &Op, outputs: &[Output]) -> Judged {
        let now = op.now_ms;
        let mut ending = if let Event::End { round } = op.event { Some(round) } else { None };
        let (nested, mut locked) = (self.running.is_some(), ending.is_some());
        self.note(&op.event);
        if !nested {
            self.waiting = ending.take().or(self.waiting);
        }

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
                Output::Done(round) if ending.take_if(|ending| ending == round).is_some() => {}
                Output::Done(round) => {
                    let own = |batch| batch == Some(*round);
                    let early = self.running.is_some_and(|running| own(running.batch))
                        || self.running.is_some()
                            && self.owed.iter().any(|owed| own(owed.batch) && owed.by.is_some());
                    let waited = self.waiting.take_if(|waiting| waiting == round).is_some();
                    require!(
                        waited && !early,
                        "CBK-7",
                        "round {round} returns before its batch, or twice"
                    );
                }
            }
        }

        require!(
            ending.is_none(),
            "CBK-7",
            "a round waits for a report that may be its own caller"
        );
        if let Some(Running { since, .. }) = self.running {
            let late = matches!(op.event, Event::Tick) && now - since > self.timeout;
            require!(!late, "CBK-6", "a report is still awaited after {} ms", now - since);
            return Ok(());
        }
        require!(
            self.waiting.is_none(),
            "CBK-7",
            "a round does not return although no report is running"
        );
        if let Some(Owed { old, new, by: Some(rule), .. }) =
            self.owed.iter().find(|o| o.batch.and(o.by).is_some())
        {
            return Err(Stop::breach(
                rule,
                format!("the change from {old:?} to {new:?} is not reported"),
            ));
        }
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

    fn note(&mut self, event: &Event) {
        let hardened = |rule| (self.level == Level::Hardened).then_some(rule);
        let (new, by) = match event {
            Event::Join { value } => (value, hardened("CBK-11")),
            Event::Message { value, fault } => match fault {
                None => (value, Some("CBK-1")),
                Some(Fault::OtherMalformed) => (value, Some("CBK-9")),
                Some(Fault::AfterCommit) => (value, hardened("CBK-12")),
                Some(Fault::Rollback) => return,
                Some(Fault::ReadBefore | Fault::ReadAfter) => {
                    (self.value, self.misread) = (value.clone(), true);
                    return;
                }
            },
            Event::End { round } => {
                return self.owed.iter_mut().for_each(|owed| _ = owed.batch.get_or_insert(*round));
            }
            Event::Returned { call } => {
                self.running.take_if(|running| running.call == *call);
                return;
            }
            Event::Tick => return,
            Event::Crash => {
                self.owed.iter_mut().for_each(|owed| owed.by = None);
                self.latest = self.latest.take().filter(|_| self.running.is_none());
                (self.running, self.abandoned, self.waiting) = (None, None, None);
                return;
            }
        };
        let old = std::mem::replace(&mut self.value, new.clone());
        if old != *new && self.registered {
            self.owed.push_back(Owed { old, new: new.clone(), batch: None, by });
        }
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
            let same = |owed: &Owed| (&owed.old, &owed.new) == (old, new);
            // Where a change could be either of two, take the one that is demanded first.
            let first_due = self.owed.iter().position(|owed| owed.by.is_some());
            let place =
                first_due.filter(|&due| same(&self.owed[due])).or(self.owed.iter().position(same));
            let Some(place) = place else {
                let rule = if self.misread { "CBK-8" } else { "CBK-2" };
                return Err(Stop::breach(
                    rule,
                    format!("no change from {old:?} to {new:?} awaits its report"),
                ));
            };
            require!(
                first_due.is_none_or(|due| due >= place),
                "CBK-5",
                "{new:?} is reported ahead of an earlier change"
            );
            let batch = self.owed.drain(..=place).next_back().and_then(|owed| owed.batch);
            require!(batch.is_some(), "CBK-3", "{new:?} is reported before its round has ended");
            batch
        };
        (self.running, self.latest) =
            (Some(Running { call: *call, since: now, batch }), Some(new.clone()));
        Ok(())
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
        self.owed.retain(|owed| batch.is_none() || owed.batch != batch);
        self.owed.iter_mut().filter(|owed| owed.batch.is_some()).for_each(|owed| owed.by = None);
        (self.abandoned, self.latest) = (Some(call), None);
        Ok(())
    }
}
