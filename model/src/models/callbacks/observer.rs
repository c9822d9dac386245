//! What one host is owed, from the messages and the reports alone. It reads no switch.

use super::{Report, Told, Value};
use crate::define::List;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    /// The changes that have not been reported or excused, oldest first.
    pub(super) owed: List<Report, 12>,
    /// How many of them have been handed over by a round.
    pub(super) handed_over: u8,
    /// How many of them a later change has passed. One that is never reported is lost, not late.
    pub(super) passed: u8,
    /// The value of the last report, unless that was cut short.
    pub(super) latest: Option<Value>,
    pub(super) unreal: bool,
    pub(super) out_of_order: bool,
}

impl Observer {
    pub(super) fn change(&mut self, old: Value, new: Value) {
        self.owed.extend((old != new).then_some(Report { old: Some(old), new }));
    }

    pub(super) fn round_ends(&mut self) {
        self.handed_over = self.owed.len() as u8;
    }

    /// `value` is what the field holds.
    pub(super) fn hear(&mut self, told: Told, value: Value) {
        match told {
            Told::Call(report @ Report { old, new }) => {
                self.latest = Some(new);
                match self.owed.iter().position(|&owed| owed == report) {
                    Some(place) => {
                        let late = (place as u8) < self.passed;
                        self.out_of_order |= late;
                        self.passed = if late { self.passed - 1 } else { place as u8 };
                        self.owed.remove(place);
                        self.handed_over = self.handed_over.saturating_sub(1);
                    }
                    None => self.unreal |= old.is_some() || new != value,
                }
            }
            Told::Expired => {
                self.passed = self.passed.saturating_sub(self.handed_over);
                self.owed.drain(..usize::from(std::mem::take(&mut self.handed_over)));
                self.latest = None;
            }
            Told::Unlock | Told::Done | Told::Drained => {}
        }
    }

    pub(super) fn crash(&mut self, was_running: bool) {
        (self.owed, self.handed_over, self.passed) = (List::new(), 0, 0);
        self.latest = self.latest.filter(|_| !was_running);
    }
}
