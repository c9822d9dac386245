//! What one host is owed, from the messages and the reports alone.
//!
//! A property sees one state, and some claims are about the past. The observer keeps as much of the
//! past as they need. It reads no switch, and no transition depends on it.

use super::{Output, Report, Value, properties};
use crate::define::List;

/// The account of one replica's changes and reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    /// The changes that have not been reported or excused, oldest first.
    pub(super) owed: List<Report, 12>,
    /// How many of them have been handed over by a round.
    handed_over: u8,
    /// How many of them a later change has passed. One that is never reported is lost, not late.
    pub(super) passed: u8,
    /// The value of the last report, unless that was cut short.
    pub(super) latest: Option<Value>,
    pub(super) violations: Violations,
}

/// Whether any report so far has failed a test in `properties.rs`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Violations {
    /// One failed [`properties::is_real`].
    pub(super) unreal_report: bool,
    /// One failed [`properties::is_in_order`].
    pub(super) late_report: bool,
}

impl Observer {
    /// A host that has been told nothing takes the field to be absent.
    pub(super) fn new() -> Self {
        Self { latest: Some(Value::absent()), ..Self::default() }
    }

    /// The field went from `old` to `new`.
    pub(super) fn change(&mut self, old: Value, new: Value) {
        if old != new {
            self.owed.push(Report { old: Some(old), new });
        }
    }

    /// A round hands over every change so far.
    pub(super) fn round_ends(&mut self) {
        self.handed_over = self.owed.len() as u8;
    }

    /// The reporter did something while the field held `present`.
    pub(super) fn observe(&mut self, output: Output, present: Value) {
        match output {
            Output::Call(report) => {
                self.violations.unreal_report |= !properties::is_real(report, self, present);
                self.violations.late_report |= !properties::is_in_order(report, self);
                self.latest = Some(report.new);
                self.strike_off(report);
            }
            Output::Expired => self.excuse_handed_over(),
            Output::Unlock | Output::Done | Output::Drained => {}
        }
    }

    /// A crash excuses every change that is owed, and cuts a running report short.
    pub(super) fn crash(&mut self, was_running: bool) {
        self.owed.clear();
        self.handed_over = 0;
        self.passed = 0;
        if was_running {
            self.latest = None;
        }
    }

    /// How many older changes are owed, if `report` is owed itself.
    pub(super) fn place_of(&self, report: Report) -> Option<u8> {
        self.owed.iter().position(|&owed| owed == report).map(|place| place as u8)
    }

    /// A change that has been reported is no longer owed, and has passed all those before it.
    fn strike_off(&mut self, report: Report) {
        let Some(place) = self.place_of(report) else { return };
        self.owed.remove(place.into());
        self.handed_over = self.handed_over.saturating_sub(1);
        if place < self.passed {
            self.passed -= 1;
        } else {
            self.passed = place;
        }
    }

    /// A timeout excuses the changes that rounds have handed over, but no later ones (CBK-6).
    fn excuse_handed_over(&mut self) {
        self.owed.drain(..usize::from(self.handed_over));
        self.passed = self.passed.saturating_sub(self.handed_over);
        self.handed_over = 0;
        self.latest = None;
    }
}
