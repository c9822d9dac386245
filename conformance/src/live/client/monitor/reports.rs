//! What a callback was told, against the changes that the witness saw (spec/callbacks.md).

use serde_json::json;

use super::{differs, is_subsequence};
use crate::harness::{Judged, require};
use crate::live::client::history::{Account, History};

/// A change's old and new value.
type Change<'a> = (&'a Option<String>, &'a Option<String>);

pub(super) fn judge(history: &History, member: &Account) -> Judged {
    let Account { who, view, host: Some(host), .. } = member else { return Ok(()) };
    if !history.has_stayed(member) {
        return Ok(());
    }
    let reported = reported(history, member);
    let changes = changes_after(history, 0);
    // A crash drops the changes that wait (CBK-1).
    let owed = changes_after(history, member.crashed_at.unwrap_or(0));
    // After a timeout, changes are dropped and the abandoned callback runs on (CBK-6).
    let stalls = host.stall.is_some();
    let (requirement, wrong) =
        if reported.iter().any(|change| times(&reported, change) > times(&changes, change)) {
            ("CBK-2", "was told of a change that did not happen, or twice of one")
        } else if !is_subsequence(&reported, &changes) {
            ("CBK-5", "was told of changes out of order")
        } else if !is_subsequence(&owed, &reported) && !stalls {
            ("CBK-1", "was not told of a change")
        } else {
            // Reports of different groups may run at once, and the adapter does not tell them apart.
            let may_overlap = stalls || !history.other_adds.is_empty();
            let overlaps = view.reports.iter().any(|report| report.overlaps);
            require!(may_overlap || !overlaps, "CBK-4", "two of {who}'s reports ran at once");
            return Ok(());
        };
    Err(differs(requirement, format!("{who}'s callback {wrong}"), json!(changes), json!(reported)))
}

fn reported<'a>(history: &History, member: &'a Account) -> Vec<Change<'a>> {
    let reports = member.before_crashes.iter().chain([&member.view]).flat_map(|view| &view.reports);
    let reports = reports.filter(|report| !report.catch_up);
    let mut reported: Vec<_> = reports.map(|report| (&report.old, &report.new)).collect();
    // Joining may count as a change (CBK-11).
    let first = &history.epochs[0].view.value;
    if first.is_some() && reported.first() == Some(&(&None, first)) {
        reported.remove(0);
    }
    reported
}

fn changes_after(history: &History, time: u64) -> Vec<Change<'_>> {
    let mut changes = Vec::new();
    for (before, after) in history.epochs.iter().zip(&history.epochs[1..]) {
        let is_later = after.commit.as_ref().is_some_and(|commit| commit.position > time);
        if is_later && before.view.value != after.view.value {
            changes.push((&before.view.value, &after.view.value));
        }
    }
    changes
}

fn times(list: &[Change], change: &Change) -> usize {
    list.iter().filter(|&other| other == change).count()
}
