//! Cuts a schedule that fails down to the steps that its failure needs.
//!
//! Each trial sets up a group on a real client, so the cuts that are likely to go far come first.

use std::collections::HashMap;

use super::steps::{Act, MOST_GROUPS, Schedule, Step};
use crate::harness::Shrinker;
use crate::harness::json::to_value;

/// How often a schedule is tried if its failure does not come every time.
const TRIES: u8 = 3;

/// How often the result is then played. That is more, since a replay that passes misleads.
const PLAYS: u8 = 10;

/// Whole sorts of steps, which a failure often does not need at all.
const SORTS: [fn(&Act) -> bool; 6] = [
    |act| matches!(act, Act::Kill {}),
    |act| matches!(act, Act::Stream { .. } | Act::Break { .. } | Act::Listen { .. }),
    |act| matches!(act, Act::Add { .. } | Act::Remove { .. } | Act::Join { .. }),
    |act| matches!(act, Act::Fault { .. } | Act::Outage { .. } | Act::Recover { .. }),
    |act| {
        matches!(
            act,
            Act::Hold { .. }
                | Act::Split { .. }
                | Act::Store { .. }
                | Act::Release { .. }
                | Act::Drop { .. }
                | Act::Arrive { .. }
        )
    },
    |act| matches!(act, Act::Burst { .. } | Act::Garbage { .. } | Act::GarbageWelcomes { .. }),
];

/// `fails` plays a schedule once and says whether it fails in the same way, or nothing once the budget
/// is spent. The result is the last schedule that did.
pub(in crate::live::client) fn shrink(
    failing: Schedule,
    fails: impl FnMut(&Schedule) -> Option<bool>,
) -> Schedule {
    let mut shrinking = Shrinking { smallest: failing, tries: 1, fails };
    shrinking.run();
    if shrinking.tries > 1 {
        shrinking.smallest.plays = Some(PLAYS);
    }
    shrinking.smallest
}

struct Shrinking<F> {
    smallest: Schedule,
    tries: u8,
    fails: F,
}

impl<F: FnMut(&Schedule) -> Option<bool>> Shrinking<F> {
    fn run(&mut self) -> Option<()> {
        self.check_that_it_repeats()?;
        // Some clients fail whatever the schedule is.
        self.offer(Schedule::default())?;
        self.offer(with_plain_texts(&self.smallest))?;
        self.cut_groups()?;
        for is_of_sort in SORTS {
            self.offer(self.without(|step| is_of_sort(&step.act)))?;
        }
        self.cut_runs()?;
        self.cut_groups()?;
        self.offer(Schedule { callback: false, ..self.smallest.clone() })?;
        self.offer(Schedule { migrated: false, ..self.smallest.clone() })?;
        // A cut may have left a failure that needs luck.
        self.check_that_it_repeats()
    }

    fn check_that_it_repeats(&mut self) -> Option<()> {
        if self.tries == 1 && !(self.fails)(&self.smallest)? {
            self.tries = TRIES;
        }
        Some(())
    }

    fn cut_groups(&mut self) -> Option<()> {
        for number in 2..=MOST_GROUPS {
            self.offer(self.without(|step| step.group() == number))?;
        }
        if self.smallest.steps.iter().any(|step| step.group() > 1) {
            self.offer(self.without(|step| step.group() == 1 && is_a_call(&step.act)))?;
        }
        Some(())
    }

    fn cut_runs(&mut self) -> Option<()> {
        let mut shrinker = Shrinker::new(to_value(&self.smallest), usize::MAX);
        while let Some(candidate) = shrinker.candidate() {
            if let Ok(shorter) = Schedule::parse(&candidate)
                && self.offer(shorter)?
            {
                shrinker.keep(candidate);
            }
        }
        Some(())
    }

    fn without(&self, is_cut: impl Fn(&Step) -> bool) -> Schedule {
        let mut schedule = self.smallest.clone();
        schedule.steps.retain(|step| !is_cut(step));
        schedule
    }

    /// Keeps `candidate` if it fails, and says whether it does.
    fn offer(&mut self, candidate: Schedule) -> Option<bool> {
        if candidate == self.smallest {
            return Some(false);
        }
        for _ in 0..self.tries {
            if (self.fails)(&candidate)? {
                self.smallest = candidate;
                return Some(true);
            }
        }
        Some(false)
    }
}

fn is_a_call(act: &Act) -> bool {
    text_of(&mut act.clone()).is_some()
        || matches!(act, Act::Sync { .. } | Act::Add { .. } | Act::Remove { .. })
}

/// Equal texts stay equal. A value that is only expected is one of a setup, and stays as it is.
fn with_plain_texts(schedule: &Schedule) -> Schedule {
    let mut plain = schedule.clone();
    let mut names: HashMap<String, String> = HashMap::new();
    for step in &mut plain.steps {
        if let Act::Swap { expected: Some(expected), .. } = &mut step.act
            && let Some(name) = names.get(expected)
        {
            *expected = name.clone();
        }
        if let Some(text) = text_of(&mut step.act) {
            let name = format!("t{}", names.len() + 1);
            *text = names.entry(text.clone()).or_insert(name).clone();
        }
    }
    plain
}

fn text_of(act: &mut Act) -> Option<&mut String> {
    match act {
        Act::Send { text, .. } | Act::Queue { text, .. } => Some(text),
        Act::Write { value, .. } | Act::Swap { value, .. } => Some(value),
        Act::Rename { name, .. } => Some(name),
        _ => None,
    }
}
