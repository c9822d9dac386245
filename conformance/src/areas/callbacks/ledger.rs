//! One group's changes, and which of them have been reported.
//!
//! A report names no message. When the field returns to an earlier value and some changes may be
//! dropped, one report fits several changes. So the ledger keeps every reading of the reports that
//! is still legal, and blames an implementation only when none is left.

use std::collections::VecDeque;
use std::ops::Range;

use crate::harness::{Judged, Stop};

/// What the field holds. `None` is an absent field.
pub(super) type Value = Option<String>;

/// The requirement that demands the report of a change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Demand {
    Core(&'static str),
    Hardened(&'static str),
    Optional,
}

/// Batches are numbered in the order of their changes.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Batch(u32);

#[derive(Clone)]
pub(super) struct Ledger {
    /// Changes are numbered from the start of the case, and the first here has the number `first`.
    changes: VecDeque<Change>,
    first: usize,
    /// A crash or a timeout has allowed the changes below this number to be dropped.
    excused: usize,
    /// The batch that new changes join.
    open: Batch,
    /// The rounds of the batches below this one have freed their locks.
    unlocked: Batch,
    /// By ascending `next`, and never empty.
    readings: Vec<Reading>,
}

#[derive(Clone)]
struct Change {
    old: Value,
    new: Value,
    batch: Batch,
    demand: Demand,
}

/// One way to match the reports so far with changes.
#[derive(Clone, Copy, Default)]
struct Reading {
    /// The first change that is neither reported nor dropped.
    next: usize,
    /// The batch of the change before `next`, while the report of that change is running.
    running: Option<Batch>,
    /// A hardened requirement that it breaks. It stays, so that no core rule is blamed for that.
    breaks: Option<&'static str>,
}

/// Why a report fits no change.
pub(super) enum Misfit {
    NoSuchChange,
    /// The change's round has not ended and freed its locks.
    Locked,
    /// An earlier change must be reported first.
    OutOfTurn,
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self {
            changes: VecDeque::new(),
            first: 0,
            excused: 0,
            open: Batch::default(),
            unlocked: Batch::default(),
            readings: vec![Reading::default()],
        }
    }

    pub(super) fn record(&mut self, old: Value, new: Value, demand: Demand) {
        self.changes.push_back(Change { old, new, batch: self.open, demand });
    }

    /// Hands over the changes that are in no batch yet.
    pub(super) fn close_batch(&mut self) -> Batch {
        let closed = self.open;
        self.open.0 += 1;
        closed
    }

    pub(super) fn unlock(&mut self) {
        self.unlocked = self.open;
    }

    /// Takes in the start of a report that is no catch-up.
    pub(super) fn report(&mut self, old: &Value, new: &Value) -> Result<(), Misfit> {
        let mut fits = Vec::new();
        let mut readings = self.readings.iter().peekable();
        // The best reading that can drop its way to the change at hand.
        let mut best: Option<Reading> = None;
        for number in self.readings[0].next..self.start_of(self.unlocked) {
            while let Some(&reading) = readings.next_if(|reading| reading.next == number) {
                if best.is_none() || reading.breaks.is_none() {
                    best = Some(reading);
                }
            }
            let Some(reading) = &mut best else {
                if readings.peek().is_none() {
                    break;
                }
                continue;
            };
            let change = self.change(number);
            if change.old == *old && change.new == *new {
                fits.push(Reading { next: number + 1, running: Some(change.batch), ..*reading });
            }
            match self.demand(number) {
                Demand::Core(_) => best = None,
                Demand::Hardened(rule) => reading.breaks = Some(rule),
                Demand::Optional => {}
            }
        }
        if fits.is_empty() {
            return Err(self.misfit(old, new));
        }
        self.readings = fits;
        // The reported change stays, because a crash can bring it back.
        while self.first + 1 < self.readings[0].next {
            self.changes.pop_front();
            self.first += 1;
        }
        Ok(())
    }

    fn misfit(&self, old: &Value, new: &Value) -> Misfit {
        let mut awaited = self.changes.range(self.readings[0].next - self.first..);
        match awaited.find(|change| change.old == *old && change.new == *new) {
            None => Misfit::NoSuchChange,
            Some(change) if change.batch >= self.unlocked => Misfit::Locked,
            Some(_) => Misfit::OutOfTurn,
        }
    }

    pub(super) fn returned(&mut self) {
        for reading in &mut self.readings {
            reading.running = None;
        }
    }

    /// The rest of the running report's batch is dropped, and the batches that wait may be. Gives
    /// the new values of that rest.
    pub(super) fn expire(&mut self) -> Vec<Value> {
        let before = self.readings[0].next;
        for index in 0..self.readings.len() {
            if let Some(Batch(batch)) = self.readings[index].running.take() {
                self.readings[index].next = self.start_of(Batch(batch + 1));
            }
        }
        self.excused = self.start_of(self.open);
        (before..self.readings[0].next).map(|number| self.change(number).new.clone()).collect()
    }

    /// Each change that a crash interrupts, the running one too, may be dropped or reported later.
    pub(super) fn crash(&mut self) {
        for reading in &mut self.readings {
            if reading.running.take().is_some() {
                reading.next -= 1;
            }
        }
        self.close_batch();
        self.excused = self.start_of(self.open);
    }

    /// Whether some reading is through with `batch`. Only those that are stay.
    pub(super) fn finish_batch(&mut self, batch: Batch) -> bool {
        self.readings.retain(|reading| reading.running != Some(batch));
        let numbers = self.start_of(batch)..self.start_of(Batch(batch.0 + 1));
        !self.readings.is_empty() && self.finish(numbers).is_ok()
    }

    /// Fails unless every change that was handed over is reported, or may be dropped.
    pub(super) fn finish_all(&mut self) -> Judged {
        self.finish(self.first..self.start_of(self.open))
    }

    /// Keeps the readings in which none of these changes is still due by a core rule.
    fn finish(&mut self, numbers: Range<usize>) -> Judged {
        let furthest = self.readings.last().map_or(0, |reading| reading.next);
        let mut missed = None;
        for number in numbers.start.max(self.excused).max(self.readings[0].next)..numbers.end {
            match self.demand(number) {
                Demand::Core(rule) if number >= furthest => {
                    let Change { old, new, .. } = self.change(number);
                    let message = format!("the change from {old:?} to {new:?} is not reported");
                    return Err(Stop::breach(rule, message));
                }
                Demand::Core(_) => missed = Some(number),
                Demand::Hardened(rule) => {
                    for reading in self.readings.iter_mut().take_while(|r| r.next <= number) {
                        reading.breaks = Some(rule);
                    }
                }
                Demand::Optional => {}
            }
        }
        self.readings.retain(|reading| missed < Some(reading.next));
        Ok(())
    }

    /// A hardened requirement, if every reading breaks one.
    pub(super) fn hardened_breach(&self) -> Option<&'static str> {
        let all_break = self.readings.iter().all(|reading| reading.breaks.is_some());
        self.readings.last()?.breaks.filter(|_| all_break)
    }

    fn change(&self, number: usize) -> &Change {
        &self.changes[number - self.first]
    }

    fn demand(&self, number: usize) -> Demand {
        if number < self.excused { Demand::Optional } else { self.change(number).demand }
    }

    /// The number of the first change that is in `batch` or a later one.
    fn start_of(&self, batch: Batch) -> usize {
        self.first + self.changes.partition_point(|change| change.batch < batch)
    }
}
