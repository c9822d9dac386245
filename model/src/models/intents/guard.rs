//! The guard, which makes a write a compare-and-swap.
//!
//! A write that loses its epoch is built again, and would then overwrite a value that its caller
//! never saw. So each build first compares the field with what the caller expects. The guard never
//! travels, and does not need to: a commit applies only in the epoch in which it was built, and the
//! field cannot change within an epoch.

use super::{Event, Intent, Operation, Status, Switches, Value, mistakes};
use crate::define::Story;

/// What a guard makes of one build.
pub(super) enum GuardCheck {
    /// The write may be built.
    Pass,
    /// The write must never be built.
    Supersede,
    /// This build fails, and a later one may pass.
    Fail,
}

/// The guard that a call gets: the value that its caller means to replace (GRD-1), which may be
/// the absent one (GRD-12).
pub(super) fn guard_for(operation: Operation, switches: &Switches) -> Option<Value> {
    if switches.drops_every_guard() {
        // Mistake: the last writer always wins.
        return None;
    }
    if switches.guards_on_empty_string() && operation.replaces == Some(Value::ABSENT) {
        // Mistake: the caller was shown the empty string, and expects that.
        return Some(Value::EMPTY);
    }
    if switches.drops_guard_on_absent_field() && operation.replaces == Some(Value::ABSENT) {
        // Mistake: "expect nothing there" is taken for "no expectation".
        return None;
    }
    operation.replaces
}

impl Intent {
    /// Compares the field with the guard, as every build must (GRD-3). `reading` is `None` if the
    /// field cannot be read.
    pub(super) fn check_guard(
        &self,
        reading: Option<Value>,
        switches: &Switches,
        story: &mut Story<Event>,
    ) -> GuardCheck {
        if switches.checks_guard_only_on_call() {
            // Mistake: the field may have changed since the call.
            return GuardCheck::Pass;
        }
        let Some(expected) = self.guard else {
            return GuardCheck::Pass;
        };
        match reading {
            Some(found) if found == expected => {
                story.tell(Event::GuardPasses { found });
                GuardCheck::Pass
            }
            Some(found) => {
                story.tell(Event::GuardFails { found });
                on_mismatch(switches)
            }
            None => {
                story.tell(Event::GuardUnreadable {});
                on_unreadable(switches)
            }
        }
    }

    /// Ends a write for good, even if the field later holds the expected value again (GRD-5). The
    /// caller is given the reading that failed the comparison (GRD-15).
    pub(super) fn supersede(
        &mut self,
        reading: Option<Value>,
        switches: &Switches,
        story: &mut Story<Event>,
    ) {
        self.found = reading;
        self.move_to(Status::Superseded);
        story.tell(Event::Superseded { intent: self.id() });

        if switches.overwrites_superseded() {
            // Mistake: nothing was sent, so the intent counts as done.
            mistakes::overwrite_superseded(self, story);
        }
    }
}

/// A mismatch is an answer and not a fault, so it costs no attempt (GRD-6).
fn on_mismatch(switches: &Switches) -> GuardCheck {
    if switches.counts_mismatch_as_failure() {
        // Mistake: the write is retried until it runs out of attempts.
        return GuardCheck::Fail;
    }
    GuardCheck::Supersede
}

/// A field that cannot be read may hold anything, so it neither passes nor mismatches (GRD-13).
fn on_unreadable(switches: &Switches) -> GuardCheck {
    if switches.passes_unreadable_field() {
        // Mistake: the write goes out unchecked.
        return GuardCheck::Pass;
    }
    if switches.takes_unreadable_for_mismatch() {
        // Mistake: the caller is told of a rival write that nobody saw.
        return GuardCheck::Supersede;
    }
    GuardCheck::Fail
}
