//! What one host is owed, from the messages and the reports alone.
//!
//! Some claims are about the past, and the observer keeps as much of it as they need. No transition
//! tells it anything, or reads it. It compares the states before and after each step, and looks at
//! neither the reporter nor a switch.

mod step;

use super::{Action, Report, State, Value};
use crate::define::{List, pop_front};
pub(super) use step::{Ending, Step};

/// The account of one replica's changes and reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    /// The values that the group's field has taken, and the member's copy has yet to take.
    unread: List<Value, 4>,
    /// The changes that have not been reported, oldest first.
    changes: List<Change, 12>,
    /// The value of the last report, unless that was cut short.
    pub(super) latest: Option<Value>,
}

/// A change whose transaction has committed, and whose values could be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Change {
    pub(super) report: Report,
    pub(super) duty: Duty,
    /// Whether a round has ended after it.
    pub(super) is_handed_over: bool,
    /// Whether it is the first that its round handed over.
    opens_batch: bool,
    /// Whether the host has been told of a later value. A change that then comes is late, and one
    /// that never comes is lost.
    pub(super) is_passed: bool,
}

/// What the specification asks for one change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Duty {
    /// It must be reported.
    #[default]
    Owed,
    /// It may be reported or not, after a crash or the timeout of an earlier batch.
    Excused,
    /// It must not be reported, because a report of its batch timed out.
    Dropped,
}

/// Brings each replica's account up to date with a step that has been taken.
pub(super) fn observe(before: &State, action: Action, after: &mut State) {
    for (index, replica) in before.replicas.iter().enumerate() {
        let step = Step { before: replica, action, after: &after.replicas[index] };
        let mut observer = Observer::ahead_of_reports(step);
        for callback in step.started() {
            observer.strike_off(callback.report);
        }
        let group = usize::from(replica.id.group);
        if after.fields[group] != before.fields[group] {
            observer.unread.push(after.fields[group]);
        }
        after.replicas[index].observer = observer;
    }
}

impl Observer {
    /// A host that has been told nothing takes the field to be absent.
    pub(super) fn new() -> Self {
        Self { latest: Some(Value::default()), ..Self::default() }
    }

    /// The account by which the reports that start in `step` are judged: it has all the rest of
    /// that step.
    pub(super) fn ahead_of_reports(step: Step) -> Self {
        let mut observer = step.before.observer;
        if step.joins() {
            observer.owe(Value::default(), step.after.value);
        }
        if step.after.value != step.before.value
            && let Some(new) = pop_front(&mut observer.unread)
            && !step.fails_to_read()
        {
            observer.owe(step.before.value, new);
        }
        if step.ends_round() {
            observer.hand_over();
        }
        match step.ending() {
            Some(Ending::Timeout) => observer.time_out(),
            Some(Ending::Crash) => observer.crash(!step.before.callbacks.is_empty()),
            Some(Ending::Return) | None => {}
        }
        observer
    }

    /// The changes that must still be reported.
    pub(super) fn owed(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.duty == Duty::Owed)
    }

    /// The change that `report` gives, unless there was none or it has been reported.
    pub(super) fn change_of(&self, report: Report) -> Option<Change> {
        self.place_of(report).map(|place| self.changes[place])
    }

    /// How many changes of the running report's batch have not started.
    pub(super) fn rest_of_batch(&self) -> usize {
        self.changes
            .iter()
            .take_while(|change| change.is_handed_over && !change.opens_batch)
            .count()
    }

    pub(super) fn has_room(&self) -> bool {
        !self.unread.is_full() && !self.changes.is_full()
    }

    /// A field can make the same change twice. A report is then taken for the one that is due.
    fn place_of(&self, report: Report) -> Option<usize> {
        let due = self.changes.iter().position(|change| {
            change.report == report && change.duty == Duty::Owed && !change.is_passed
        });
        due.or_else(|| self.changes.iter().position(|change| change.report == report))
    }

    fn owe(&mut self, old: Value, new: Value) {
        if old != new {
            let report = Report { old: Some(old), new };
            self.changes.push(Change { report, ..Change::default() });
        }
    }

    /// A round hands over, as one batch, every change that no earlier round has.
    fn hand_over(&mut self) {
        let batch = self.changes.iter_mut().filter(|change| !change.is_handed_over);
        for (place, change) in batch.enumerate() {
            change.is_handed_over = true;
            change.opens_batch = place == 0;
        }
    }

    /// A timeout drops the rest of its batch, and excuses the batches that wait. A change whose
    /// round has not ended is still owed (CBK-6).
    fn time_out(&mut self) {
        let rest = self.rest_of_batch();
        for (place, change) in self.changes.iter_mut().enumerate() {
            if place < rest {
                change.duty = Duty::Dropped;
            } else if change.is_handed_over {
                change.duty = Duty::Excused;
            }
        }
        self.latest = None;
    }

    /// A crash excuses every change that is owed, and cuts a running report short.
    fn crash(&mut self, was_running: bool) {
        for change in &mut self.changes {
            if change.duty == Duty::Owed {
                change.duty = Duty::Excused;
            }
        }
        if was_running {
            self.latest = None;
        }
    }

    /// A report passes the changes before its own, and a catch-up all that wait. Those that were
    /// not owed have then missed their turn, and are forgotten.
    fn strike_off(&mut self, report: Report) {
        self.latest = Some(report.new);
        let mut passed = 0;
        if report.old.is_none() {
            passed = self.changes.iter().filter(|change| change.is_handed_over).count();
        } else if let Some(due) = self.place_of(report) {
            // An excused change that looks the same may be the one that was reported. Nobody can
            // tell, so the later one may now come or not.
            let excused = self.changes[..due]
                .iter()
                .position(|change| change.report == report && change.duty == Duty::Excused);
            let place = excused.unwrap_or(due);
            self.changes[due].duty = Duty::Excused;
            self.changes.remove(place);
            passed = place;
        }
        for change in &mut self.changes[..passed] {
            change.is_passed = true;
        }
        self.changes.retain(|change| change.duty == Duty::Owed || !change.is_passed);
    }
}
