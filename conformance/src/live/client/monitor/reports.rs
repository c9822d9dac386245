//! What a callback was told, against the changes that the witness saw (spec/callbacks.md).

use serde_json::json;

use super::{differs, is_subsequence};
use crate::harness::{Judged, require};
use crate::live::client::history::{Account, History};

pub(super) fn judge(history: &History, Account { who, view, host, .. }: &Account) -> Judged {
    let Some(host) = host else { return Ok(()) };
    let values = || history.epochs.iter().map(|epoch| &epoch.view.value);
    let changes: Vec<_> = values().zip(values().skip(1)).filter(|(old, new)| old != new).collect();
    let reports = view.reports.iter().filter(|report| !report.catch_up);
    let mut reported: Vec<_> = reports.map(|report| (&report.old, &report.new)).collect();
    // Joining may count as a change (CBK-11).
    let first = &history.epochs[0].view.value;
    if first.is_some() && reported.first() == Some(&(&None, first)) {
        reported.remove(0);
    }

    let times = |list: &[_], change| list.iter().filter(|&other| other == change).count();
    // After a timeout, changes are dropped and the abandoned callback runs on (CBK-6).
    let stalls = host.stall.is_some();
    let (requirement, wrong) =
        if reported.iter().any(|it| times(&reported, it) > times(&changes, it)) {
            ("CBK-2", "was told of a change that did not happen, or twice of one")
        } else if !is_subsequence(&reported, &changes) {
            ("CBK-5", "was told of changes out of order")
        } else if reported.len() < changes.len() && !stalls {
            ("CBK-1", "was not told of a change")
        } else {
            let overlaps = view.reports.iter().any(|report| report.overlaps);
            require!(stalls || !overlaps, "CBK-4", "two of {who}'s reports ran at once");
            return Ok(());
        };
    Err(differs(requirement, format!("{who}'s callback {wrong}"), json!(changes), json!(reported)))
}
