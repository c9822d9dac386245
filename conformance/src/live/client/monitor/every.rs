//! Every breach in a history, for whoever looks for one in particular.

use super::forks::agreement;
use super::{calls, comes_to_rest, membership, order, origins, reports, streams, timing};
use crate::harness::{Judged, Stop};
use crate::live::client::history::{Account, Call, History, Who};

const OF_MEMBERS: [fn(&History, &Account) -> Judged; 10] = [
    agrees_as_a_newcomer,
    membership::judge,
    origins::of_messages,
    order::is_the_logs,
    calls::finished,
    reports::judge,
    streams::judge,
    membership::judge_hardened,
    calls::finished_by_removal,
    streams::repeats_nothing,
];

const OF_CALLS: [fn(&History, &Call) -> Judged; 6] = [
    calls::judge,
    timing::is_not_told_early,
    membership::waits_for_its_welcomes,
    calls::judge_hardened,
    order::is_the_senders,
    calls::decided,
];

/// What each rule, of any level, has against each member and each call, doubts included.
pub(in crate::live::client) fn every_stop(history: &History) -> Vec<(Who, Stop)> {
    let mut stops = Vec::new();
    for member in history.members.iter().filter(|member| history.has_stayed(member)) {
        stops.extend(agreement(history, member, "INT-5").err().map(|stop| (member.who, stop)));
    }
    // A fork stops the last messages, so that what their callers are told is only a sign of it.
    let has_fork = !stops.is_empty();
    for stop in
        [comes_to_rest(history), origins::of_changes(history)].into_iter().filter_map(Result::err)
    {
        stops.extend(history.members.iter().map(|member| (member.who, stop.clone())));
    }
    for rule in OF_MEMBERS {
        for member in history.everyone() {
            let Err(stop) = rule(history, member) else { continue };
            // A fork breaks the rules for intents and for members alike.
            if stops.iter().all(|(_, known)| known.failure.message != stop.failure.message) {
                stops.push((member.who, stop));
            }
        }
    }
    for rule in OF_CALLS {
        for call in history.calls.iter().filter(|call| !has_fork || call.step < history.probed) {
            let stop = rule(history, call).err();
            stops.extend(
                stop.map(|stop| (call.who, stop.during(format!("{} {}", call.who, call.action)))),
            );
        }
    }
    stops
}

fn agrees_as_a_newcomer(history: &History, member: &Account) -> Judged {
    if membership::has_joined(history, member) {
        agreement(history, member, "MEM-4")
    } else {
        Ok(())
    }
}
