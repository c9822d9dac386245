//! How the violation of each property shows from outside a client.
//!
//! A property speaks of a member's state, and the monitor only of what an API shows. So a violation may
//! show as the breach of a further requirement, or by a rule that only a replay has, or not at all.

use lockstep_reference::wire::{self, ContentType};

use super::player::{Record, marker};
use super::script::{Cue, Script};
use crate::areas::client_protocol::{Action, Outcome, Standing};
use crate::harness::Stop;
use crate::live::client::history::{Call, Entry, History, Who};
use crate::live::client::monitor::WINDOW;
use crate::live::client::stage::Stage;

/// The requirements, besides its own, whose breach is what a violation of `property` comes to.
pub(super) fn symptoms(property: &str) -> &'static [&'static str] {
    match property {
        // Whoever applies the wrong commit, or skips the right one, has forked.
        "follows-the-log" => &["INT-5"],
        "active-members-agree" => &["INT-5", "MEM-24"],
        "cursor-advances" => &["INT-5", "INT-9", "INT-16"],
        // An intent that is lost or passed over never ends.
        "queue-survives" | "publishes-in-order" | "resent-for-cause" => &["INT-16"],
        "effect-reported" => &["INT-10", "INT-11", "INT-21"],
        "rebuilt-for-cause" => &["INT-21", "INT-27"],
        "legal-transitions" => &["INT-11"],
        "refused-for-cause" => &["INT-14", "GRD-8"],
        "ends-for-cause" => &["INT-11", "INT-14"],
        // A member that lacks a welcome is not active in its stay.
        "no-welcome-lost" | "every-listed-member-joins" | "keys-kept" => &["MEM-1"],
        "ends-active-with-leaf" => &["MEM-4"],
        "forked-member-returns" => &["MEM-1", "MEM-4"],
        _ => &[],
    }
}

/// Why a run that shows no breach leaves `property` open, if it does.
pub(super) fn why_hidden(
    property: &str,
    script: &Script,
    record: &Record,
    history: &History,
) -> Option<&'static str> {
    let mut calls = history.calls.iter().filter(|call| script.members.contains(&call.who));
    match property {
        // A client may also send again what the node has acknowledged and does not show (INT-31).
        "resent-for-cause"
            if !script.cues.iter().any(|(_, cue)| matches!(cue, Cue::Crash { .. })) =>
        {
            Some("a client does not say why it sends an attempt again")
        }
        "faults-cost-attempts" | "publishes-in-order" => {
            Some("a client does not show its queue and its count of failures")
        }
        "message-order" if record.has_racing_calls => {
            Some("two calls of one member ran at once, so their order is unknown")
        }
        "keys-kept" | "spent-keys-erased" => Some("a client does not show which keys it holds"),
        "fork-reported" | "no-false-fork"
            if history.members.iter().all(|member| member.view.standing.is_none()) =>
        {
            Some("the answers to `read` give no `standing`")
        }
        _ if is_about_results(property) && calls.any(|call| is_cut_off(history, call)) => {
            Some("a kill has cut off a caller, so nobody can ask how its intent ended")
        }
        _ => None,
    }
}

/// Whether `property` speaks of what callers are told.
pub(super) fn is_about_results(property: &str) -> bool {
    matches!(property, "truthful-result" | "ends-for-cause" | "only-faults-cost-attempts")
}

fn is_cut_off(history: &History, call: &Call) -> bool {
    let mut alike =
        history.calls.iter().filter(|it| it.who == call.who && it.action == call.action);
    is_intent(call) && alike.all(|it| it.is_orphan && !it.result.outcome.is_final())
}

fn is_intent(call: &Call) -> bool {
    !matches!(call.action, Action::Sync | Action::Join)
}

/// Applies the rule for `property` that the monitor lacks, if there is one.
pub(super) fn own_breaches(
    property: &str,
    script: &Script,
    record: &Record,
    stage: &Stage,
    history: &History,
) -> Vec<Stop> {
    let mut members = script.members.iter();
    let breach = match property {
        "message-order" if !record.has_racing_calls => {
            members.find_map(|who| overtaking(record, history, who))
        }
        "effect-reported" | "rebuilt-for-cause" => {
            members.find_map(|who| needless_build(record, stage, history, who))
        }
        "acceptable-to-shipped" => swept_peer(script, history),
        "no-lost-update" => swept_and_overwritten(history),
        "active-only-with-leaf" => false_standing(record, history),
        "stays-in-order" => missed_stay(script, history, "MEM-16"),
        "no-welcome-lost" => missed_stay(script, history, "MEM-11"),
        _ => None,
    };
    Vec::from_iter(breach)
}

/// Every reader shows one sender's messages in the order of their calls (INT-33).
fn overtaking(record: &Record, history: &History, sender: Who) -> Option<Stop> {
    let calls = history.calls.iter().filter(|call| call.who == sender);
    let sent: Vec<_> = calls.filter_map(|call| call.action.message()).collect();
    for reader in history.members.iter().filter(|reader| reader.who != sender) {
        // A list may be sorted, although the application was given the later message first.
        let in_turn =
            [&record.shown.get(reader.who).cloned().unwrap_or_default()[..], &reader.view.messages]
                .concat();
        for shown in [&reader.view.messages, &reader.view.streamed, &in_turn] {
            let mut places = Vec::new();
            for text in shown {
                let place = sent.iter().position(|sent| *sent == text);
                places.extend(place.filter(|place| !places.contains(place)));
            }
            if !places.is_sorted() {
                let message = format!("{} shows {sender}'s messages out of order", reader.who);
                return Some(Stop::breach("INT-33", message).showing(&sent, shown));
            }
        }
    }
    None
}

/// A call is built once, and again only after a lost race, a message that is too old, or a refusal
/// that proves that nothing is stored.
fn needless_build(record: &Record, stage: &Stage, history: &History, who: Who) -> Option<Stop> {
    let mut builds = stage.gate(who).state().sent[record.earlier_requests[who]..].to_vec();
    builds.sort();
    builds.dedup();
    let calls = history.calls.iter().filter(|call| call.who == who && is_intent(call)).count();
    let headers = builds.iter().filter_map(|build| wire::mls_header(build.last()?).ok());
    let lost_races = headers.filter(|header| {
        let mut winners = history.epochs.iter().filter_map(|epoch| epoch.commit.as_ref());
        header.content_type == ContentType::Commit
            && winners.any(|winner| winner.epoch == header.epoch && winner.sender != Some(who))
    });
    let mut ages = Vec::new();
    for entry in &history.log {
        if entry.sender == Some(who) && entry.kind == ContentType::Application {
            ages.push(age(history, entry));
        }
    }
    let too_old = ages.iter().filter(|&&age| age > WINDOW).count();
    let spare = record.spare_builds.get(who).copied().unwrap_or_default();
    let allowed = calls + lost_races.count() + too_old + spare;
    if builds.len() <= allowed {
        return None;
    }
    let requirement = if ages.contains(&WINDOW) { "INT-27" } else { "INT-21" };
    let message = format!("{who} builds an intent again whose attempt could still take effect");
    Some(Stop::breach(requirement, message).showing(&allowed, &builds.len()))
}

/// How many epochs began between a message's build and its place in the log.
fn age(history: &History, message: &Entry) -> usize {
    let commits = history.epochs.iter().filter_map(|epoch| epoch.commit.as_ref());
    commits.filter(|it| it.epoch >= message.epoch && it.position < message.position).count()
}

/// No member's commit takes a peer's proposal along (INT-26).
fn swept_peer(script: &Script, history: &History) -> Option<Stop> {
    let mut of_peers = history.calls.iter().filter(|call| !script.members.contains(&call.who));
    of_peers.find_map(|call| {
        let sweeper = sweeper_of(history, call).filter(|who| script.members.contains(who))?;
        Some(Stop::breach(
            "INT-26",
            format!("{sweeper}'s commit takes {}'s proposal along", call.who),
        ))
    })
}

/// A guarded write does not replace a value that its own commit has swept (GRD-4).
fn swept_and_overwritten(history: &History) -> Option<Stop> {
    history.calls.iter().find_map(|swept| {
        let sweeper =
            sweeper_of(history, swept).filter(|_| first_commit(history, swept).is_none())?;
        let mut writes = history.calls.iter().filter(|call| call.who == sweeper);
        if !writes.any(|call| matches!(call.action, Action::Write { guard: Some(_), .. })) {
            return None;
        }
        let message =
            format!("{sweeper}'s guarded write replaces {}'s, which it never saw", swept.who);
        Some(Stop::breach("GRD-4", message))
    })
}

/// The other member whose commit has carried this write. If the group never held the value although the
/// write was applied, that is whoever won the epoch of its proposal.
fn sweeper_of(history: &History, write: &Call) -> Option<Who> {
    let Action::Write { value, .. } = &write.action else { return None };
    if let Some(commit) = first_commit(history, write) {
        return commit.sender.filter(|&sender| sender != write.who);
    }
    if write.result.outcome != Outcome::Applied
        || history.epochs[0].view.value.as_ref() == Some(value)
    {
        return None;
    }
    let mut commits = history.epochs.iter().filter_map(|epoch| epoch.commit.as_ref());
    let commit = commits.find(|commit| {
        commit.sender != Some(write.who)
            && history.log.iter().any(|entry| {
                entry.kind == ContentType::Proposal
                    && entry.sender == Some(write.who)
                    && entry.epoch == commit.epoch
                    && entry.position < commit.position
            })
    });
    commit?.sender
}

/// The commit after which the group first held the value of this write.
fn first_commit<'a>(history: &'a History, write: &Call) -> Option<&'a Entry> {
    let Action::Write { value, .. } = &write.action else { return None };
    history.epochs.iter().find(|epoch| epoch.view.value.as_ref() == Some(value))?.commit.as_ref()
}

/// A member stops at its removal and at no other commit (MEM-18), whatever it says in the end.
fn false_standing(record: &Record, history: &History) -> Option<Stop> {
    record.standings.iter().find_map(|&(who, position, standing)| {
        let member = history.members.iter().find(|member| member.who == who)?;
        let mut epochs = history.epochs.iter();
        let epoch =
            epochs.rfind(|it| it.commit.as_ref().is_none_or(|it| it.position <= position))?;
        let has_leaf = epoch.view.members.contains(&member.inbox);
        let message = match standing {
            // A member that has lost state may be unable to read its removal.
            Standing::Active if !has_leaf && member.restore.is_none() => {
                format!("{who} has read its removal, and is active")
            }
            Standing::Removed if has_leaf && is_first_stay(history, &member.inbox, position) => {
                format!("{who} says that it is removed, and no commit has removed it")
            }
            _ => return None,
        };
        Some(Stop::breach("MEM-18", message))
    })
}

/// Whether no commit up to `position` has removed this inbox.
fn is_first_stay(history: &History, inbox: &String, position: u64) -> bool {
    !history.epochs.iter().zip(&history.epochs[1..]).any(|(before, after)| {
        before.view.members.contains(inbox)
            && !after.view.members.contains(inbox)
            && after.commit.as_ref().is_some_and(|commit| commit.position <= position)
    })
}

/// A member that has been given a welcome begins that stay, and so shows its message.
fn missed_stay(script: &Script, history: &History, requirement: &'static str) -> Option<Stop> {
    script.lost_stays.iter().find_map(|&(who, anchor)| {
        let member = history.members.iter().find(|member| member.who == who)?;
        let text = marker(anchor);
        if member.view.messages.contains(&text) || !history.witness.view.messages.contains(&text) {
            return None;
        }
        let message =
            format!("{who} was given the welcome of {anchor}, and never begins that stay");
        Some(Stop::breach(requirement, message))
    })
}
