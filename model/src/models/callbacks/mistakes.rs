//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table names a safeguard, which `--set` can turn off, and then the mistake that a
//! client or its host makes without it. A transition asks for the mistake by name, in a branch of
//! its own. If that branch needs more than a line or two, its body is one of the functions below.

use super::reporter::Reports;
use super::{Callbacks, Value};
use crate::switches;

switches! {
    /// Free the round's lock before the first report (CBK-3)
    unlock_first => reports_under_lock,
    /// Record a change only once its transaction has committed (CBK-2)
    record_after_commit => records_before_commit,
    /// Record nothing unless both reads succeeded (CBK-8)
    need_both_reads => takes_failed_read_for_absent,
    /// Keep a change through a failure after its commit (CBK-12)
    survive_late_failure => loses_change_after_commit,
    /// Count joining as a change (CBK-11)
    report_welcome => joins_silently,
    /// Put every batch behind the changes that already wait (CBK-5)
    one_queue => lets_batch_overtake,
    /// Abandon a callback that takes too long (CBK-6)
    timeout => waits_for_ever,
    /// Report the present value to a host that has missed it (CBK-13)
    catch_up => skips_catch_up,
    /// In the host, guard the write that an abandoned callback may still make (CBK-14)
    guard_late_writes => writes_late_unguarded,
    /// In the host, merge so that merging twice changes nothing more
    idempotent_merge => toggles_own_letter,
    /// In the host, merge so that the order of the two values does not matter
    commutative_merge => insists_on_own_value,
}

impl Callbacks {
    /// Whether the host guards a write that may come late. It describes a design to the conformance
    /// suite, and no transition asks it.
    pub fn guards_late_writes(&self) -> bool {
        !self.switches.writes_late_unguarded()
    }
}

/// Puts a batch ahead of the older changes that wait. That is the order that results when each
/// round reports its own batch, and a callback's write starts a round inside another.
pub(super) fn overtake(waiting: &mut Reports, batch: Reports) {
    let older = std::mem::replace(waiting, batch);
    waiting.extend(older);
}

/// A merge that is not idempotent. Its result always differs from `value`, so the host answers the
/// report of its own write with another write.
pub(super) fn toggle(letter: u8, mut value: Value) -> Value {
    if value.has(letter) {
        value.0.remove(letter);
    } else {
        value.0.insert(letter);
    }
    value
}
