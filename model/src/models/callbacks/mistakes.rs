//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table names a safeguard, which `--set` can turn off, and then the mistake that a
//! client or its host makes without it. A transition asks for the mistake by name, in a branch of
//! its own. If that branch needs more than a line or two, its body is one of the functions below.

use super::reporter::Reports;
use super::{Client, Event, Report, Reporter, Value};
use crate::define::Story;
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
    /// Start no report while another of its group is running (CBK-4)
    one_at_a_time => overlaps_reports,
    /// Return from a round only when its batch has been reported (CBK-7)
    wait_for_batch => returns_before_batch,
    /// Give each report the whole timeout (CBK-6)
    timer_per_report => times_out_early,
    /// Abandon a callback that takes too long (CBK-6)
    timeout => waits_for_ever,
    /// Report the present value to a host that has missed it (CBK-13)
    catch_up => skips_catch_up,
    /// Keep every change that waits; off, the queue is bounded and says `lagged` when it is full (CBK-1)
    unbounded_queue => drops_when_full,
    /// Tell the host when a bounded queue has dropped a change (CBK-13)
    report_lag => drops_silently,
    /// In the host, guard the write that an abandoned callback may still make (CBK-14)
    guard_late_writes => writes_late_unguarded,
    /// In the host, merge so that merging twice changes nothing more
    idempotent_merge => toggles_own_letter,
    /// In the host, merge so that the order of the two values does not matter
    commutative_merge => insists_on_own_value,
}

impl Client<'_> {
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

/// How many events a bounded queue holds. XMTP's holds 1,024, which no search could fill.
const QUEUED_EVENTS: usize = 1;

/// Adds to a bounded queue, which drops what does not fit. A host answers `lagged` by reading the field,
/// so that stands here as a report of the last value that was dropped.
pub(super) fn enqueue(
    waiting: &mut Reports,
    batch: Reports,
    client: Client,
    story: &mut Story<Event>,
) {
    for report in batch {
        if waiting.len() < QUEUED_EVENTS {
            waiting.push(report);
            continue;
        }
        story.tell(Event::QueueFull {});
        if !client.switches.drops_silently() {
            waiting.truncate(QUEUED_EVENTS);
            waiting.push(Report { old: None, new: report.new });
        }
    }
}

/// Sets the running report aside, so that a round with a batch starts a second one and waits for
/// it. The model has room for two, and for the second only within the bound `overlap`.
pub(super) fn interrupt(reporter: &mut Reporter, client: Client, story: &mut Story<Event>) {
    let has_room = client.bounds.overlap && reporter.interrupted.is_none();
    if has_room && reporter.running.is_some() && !reporter.recorded.is_empty() {
        reporter.interrupted = reporter.running.take();
        story.tell(Event::Overlaps {});
    }
}

/// Takes up the report that was set aside, if there is one. When it returns, the host has seen the
/// newer report too, unless that was abandoned.
pub(super) fn resume(reporter: &mut Reporter) {
    if let Some(value) = reporter.interrupted.take() {
        reporter.running = Some(reporter.seen.take().unwrap_or(value));
    }
}

/// A merge that is not idempotent. Its result always differs from `value`, so the host answers the
/// report of its own write with another write.
pub(super) fn toggle(letter: u8, mut value: Value) -> Value {
    if value.0.contains(letter) {
        value.0.remove(letter);
    } else {
        value.0.insert(letter);
    }
    value
}
