//! What callers were told, against what happened (spec/intents.md and spec/guard.md).

use lockstep_reference::wire::ContentType;

use super::{differs, left_out};
use crate::areas::client_protocol::{Action, Guard, Outcome, View};
use crate::areas::intents::MAX_WRITE_BYTES;
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop, require};
use crate::live::client::history::{Account, Call, Entry, Epoch, History, Who};
use crate::live::client::trial::charge_to;

/// XMTP's value of the parameter `attempts`.
pub(in crate::live::client) const ATTEMPTS: usize = 3;

/// XMTP's value of the parameter `window`.
pub(in crate::live::client) const WINDOW: usize = 3;

/// Whether a call took effect.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    No,
    /// It may have, without a change that anyone could see.
    Perhaps,
    Yes,
}

pub(super) fn judge(history: &History, call: &Call) -> Judged {
    if !may_follow_its_removal(history, call) {
        return judge_result(history, call);
    }
    if reader_of(history, call).is_some() { truthful(call, Effect::Yes) } else { Ok(()) }
}

fn judge_result(history: &History, call: &Call) -> Judged {
    let Some(effect) = effect(history, call)? else { return Ok(()) };
    truthful(call, effect)?;
    sized(history, call)?;
    justified(history, call, effect)
}

/// Once the faults stop, syncing brings every intent to an end (INT-16).
pub(super) fn finished(history: &History, member: &Account) -> Judged {
    if history.was_removed(member.who) { Ok(()) } else { has_none_pending(member, "INT-16") }
}

/// Only a hardened rule says what becomes of the intents of a member that was removed.
pub(super) fn finished_by_removal(_: &History, member: &Account) -> Judged {
    has_none_pending(member, "MEM-19")
}

fn has_none_pending(Account { who, view, .. }: &Account, requirement: &'static str) -> Judged {
    if view.pending != 0 {
        let message = format!("{who} has intents that further syncs do not finish");
        return Err(differs(requirement, message, 0, view.pending));
    }
    Ok(())
}

pub(super) fn judge_hardened(history: &History, call: &Call) -> Judged {
    let who = call.who;
    if may_follow_its_removal(history, call) {
        if let Some(reader) = reader_of(history, call) {
            let message = format!("{reader} shows a message that was stored after {who}'s removal");
            return Err(Stop::breach("MEM-20", message));
        }
        truthful(call, Effect::No).map_err(|stop| charge_to("MEM-20", stop))?;
    }
    if history.was_removed(who) && !call.is_orphan && is_unaccounted_for(history, call)? {
        let message = format!("{who} was removed, and is still told unknown");
        return Err(differs("MEM-19", message, "failed", describe_result(call)));
    }
    if let (Outcome::Superseded, Some(found)) = (call.result.outcome, &call.result.found) {
        // Go writes an absent value as an empty one.
        let mut values = mismatches(history, call).map(Option::unwrap_or_default);
        require!(
            found.is_empty() || values.any(|value| value == found),
            "GRD-15",
            "{who} was told of {:?}, which is not a value that failed the guard",
            excerpt(found)
        );
    }
    require!(
        call.result.outcome != Outcome::Abandoned || history.was_restored(who),
        "MEM-24",
        "{who} abandoned a call, and has lost no state"
    );
    Ok(())
}

/// Whether it is a message that did not take effect in time, of a member that has one in the log
/// after a removal. Only MEM-20 says whether such a message is shown.
fn may_follow_its_removal(history: &History, call: &Call) -> bool {
    let Some(text) = call.action.message() else { return false };
    let shown = history.messages.iter().find(|message| message.text == *text);
    history.has_a_late_message(call.who) && shown.is_none_or(|message| history.is_late(message))
}

/// Another member that shows the call's message.
fn reader_of(history: &History, call: &Call) -> Option<Who> {
    let text = call.action.message()?;
    let mut others = history.everyone().filter(|member| member.who != call.who);
    let reader = others
        .find(|Account { view, .. }| view.messages.contains(text) || view.streamed.contains(text));
    reader.map(|member| member.who)
}

/// A member that was removed, or has lost state, may end a call without any fault.
fn may_have_stopped(history: &History, call: &Call) -> bool {
    history.was_removed(call.who) || history.was_restored(call.who)
}

/// A call that broke no rule may still have left open whether it kept one.
pub(super) fn decided(history: &History, call: &Call) -> Judged {
    if is_hidden_rename(history, call) {
        return Err(left_out("name"));
    }
    if !may_have_stopped(history, call) && !call.is_orphan && is_unaccounted_for(history, call)? {
        return Err(Stop::inconclusive(format!(
            "{} is still told unknown after {} faults and the call never took effect, so either its \
             intent has not ended (INT-16), or `poll` does not say that it failed",
            call.who,
            faults_since(history, call)
        )));
    }
    Ok(())
}

/// Nothing, for a call that makes no intent.
fn effect(history: &History, call: &Call) -> Judged<Option<Effect>> {
    Ok(Some(match &call.action {
        Action::Join | Action::Sync | Action::Migrate => return Ok(None),
        Action::Promote { .. } | Action::Demote { .. } => Effect::Perhaps,
        Action::Send { text, .. } | Action::Queue { text, .. } => message(history, call, text)?,
        Action::Write { value, .. } => write(history, call, value, |view| view.value.as_deref())?,
        Action::Rename { .. } if is_hidden_rename(history, call) => Effect::Perhaps,
        // A group's first name is absent in some clients, and empty in others.
        Action::Rename { name } => {
            write(history, call, name, |view| view.name.as_deref().or(Some("")))?
        }
        Action::Add { inboxes } => moved(history, call, inboxes, true),
        Action::Remove { inboxes } => moved(history, call, inboxes, false),
    }))
}

/// Whether it is a rename that was applied, by a member that has committed, and no name is shown.
fn is_hidden_rename(history: &History, call: &Call) -> bool {
    let mut commits = history.epochs.iter().filter_map(|epoch| epoch.commit.as_ref());
    matches!(&call.action, Action::Rename { name } if !name.is_empty())
        && call.result.outcome == Outcome::Applied
        && history.epochs.iter().all(|epoch| epoch.view.name.is_none())
        && commits.any(|commit| commit.sender == Some(call.who))
}

fn message(history: &History, call: &Call, text: &String) -> Judged<Effect> {
    let times = |member: &Account| member.view.messages.iter().filter(|it| *it == text).count();
    for member in history.everyone() {
        if times(member) > 1 {
            let message = format!("{} shows {:?} more than once", member.who, excerpt(text));
            return Err(differs("INT-10", message, 1, times(member)));
        }
    }
    let sender = history.members.iter().find(|member| member.who == call.who);
    if reader_of(history, call).is_none() {
        require!(
            call.result.outcome != Outcome::Failed || sender.is_none_or(|it| times(it) == 0),
            "INT-11",
            "{} was told failed, and shows the message as delivered",
            call.who
        );
        return Ok(Effect::No);
    }
    truthful(call, Effect::Yes)?;
    // MEM-3 says what those show who were not in the group throughout.
    let mut readers = history.everyone().filter(|member| history.has_stayed(member));
    match readers.find(|member| times(member) == 0) {
        Some(Account { who, view, .. }) => {
            let message = format!("{who} does not show a message that another member has read");
            Err(differs("INT-9", message, text.as_str(), view.messages.clone()))
        }
        None => Ok(Effect::Yes),
    }
}

/// Whether the caller's commit left all of `inboxes` in the group, or all of them out. If they were so
/// in any epoch that the caller may have been in, the call may have had nothing to do.
fn moved(history: &History, call: &Call, inboxes: &[String], are_in: bool) -> Effect {
    let mut epochs = Vec::new();
    for Epoch { commit, view } in history.epochs.iter().filter(|it| it.view.epoch >= call.epoch) {
        let is_so = inboxes.iter().all(|inbox| view.members.contains(inbox) == are_in);
        let is_own = commit.as_ref().is_some_and(|commit| commit.sender == Some(call.who));
        epochs.push((is_so, is_own));
    }
    let has_moved = epochs.windows(2).any(|pair| matches!(pair, [(false, _), (true, true)]));
    let rivals = history.calls.iter().filter(|other| {
        other.who == call.who
            && match (&other.action, are_in) {
                (Action::Add { inboxes: others }, true)
                | (Action::Remove { inboxes: others }, false) => {
                    others.iter().any(|inbox| inboxes.contains(inbox))
                }
                _ => false,
            }
    });
    if has_moved && rivals.count() == 1 {
        Effect::Yes
    } else if epochs.iter().any(|&(is_so, _)| is_so) {
        Effect::Perhaps
    } else {
        Effect::No
    }
}

fn write(
    history: &History,
    call: &Call,
    value: &str,
    field: fn(&View) -> Option<&str>,
) -> Judged<Effect> {
    let commits = || history.epochs.iter().zip(&history.epochs[1..]);
    let replaced: Vec<_> = commits()
        .map(|(before, after)| (field(&before.view), field(&after.view)))
        .filter_map(|(old, new)| (old != new && new == Some(value)).then_some(old))
        .collect();
    if replaced.len() > 1 {
        return Err(differs("INT-10", "the write took effect twice".into(), 1, replaced.len()));
    }
    if let (Some(guard), Some(&old)) = (guard(call), replaced.first())
        && guard.expected() != old
    {
        let message = "the write replaced a value that its guard did not expect".into();
        return Err(differs("GRD-4", message, guard.expected(), old));
    }
    if !replaced.is_empty() {
        return Ok(Effect::Yes);
    }
    // The field held the value already, so there may have been nothing to do.
    if field(&history.epochs[0].view) == Some(value) {
        return Ok(Effect::Perhaps);
    }
    for (before, after) in commits() {
        let Some(commit) = &after.commit else { continue };
        // A peer swept the write, and wrote over it in the same commit.
        if commit.sender != Some(call.who)
            && field(&before.view) != field(&after.view)
            && could_sweep(history, commit, call.who)
        {
            return Ok(Effect::Perhaps);
        }
    }
    Ok(Effect::No)
}

/// Whether a proposal of `who` was in the log, for the same epoch, before `commit`.
fn could_sweep(history: &History, commit: &Entry, who: Who) -> bool {
    history.log.iter().any(|entry| {
        entry.kind == ContentType::Proposal
            && entry.sender == Some(who)
            && entry.epoch == commit.epoch
            && entry.position < commit.position
    })
}

/// What a caller is told must agree with what happened, and `unknown` always does (INT-11).
fn truthful(call: &Call, effect: Effect) -> Judged {
    let (expected, happened) = match (call.result.outcome, effect) {
        (Outcome::Applied, Effect::No) => ("failed, superseded or unknown", "never took effect"),
        (Outcome::Failed | Outcome::Superseded | Outcome::TooLong, Effect::Yes) => {
            ("applied or unknown", "took effect")
        }
        _ => return Ok(()),
    };
    let message = format!("{} was told {}, but the call {happened}", call.who, call.result.outcome);
    Err(differs("INT-11", message, expected, describe_result(call)))
}

/// The limit on a write holds exactly (GRD-11).
fn sized(history: &History, call: &Call) -> Judged {
    let too_long =
        matches!(&call.action, Action::Write { value, .. } if value.len() > MAX_WRITE_BYTES);
    let is_told_so = call.result.outcome == Outcome::TooLong;
    let had_another_reason = call.may_be_unaccepted || may_have_stopped(history, call);
    let (message, expected) = if is_told_so && !too_long {
        ("a call within the limit was refused as too long", "applied")
    } else if too_long && !is_told_so && !had_another_reason {
        ("a write of more than 8,192 bytes was not refused as such", "too_long")
    } else {
        return Ok(());
    };
    Err(differs("GRD-11", message.into(), expected, describe_result(call)))
}

/// A call that had no effect needs a reason.
fn justified(history: &History, call: &Call, effect: Effect) -> Judged {
    if call.result.outcome == Outcome::Superseded {
        require!(guard(call).is_some(), "GRD-9", "a call without a guard was superseded");
        let mismatch = may_have_mismatched(history, call);
        require!(mismatch, "GRD-8", "superseded, though the field only held what was expected");
    }
    let faults = faults_since(history, call);
    if faults >= ATTEMPTS || call.may_be_unaccepted || may_have_stopped(history, call) {
        return Ok(());
    }
    // No rule says that a client must accept an empty message.
    let is_empty = call.action.message().is_some_and(String::is_empty);
    if call.result.outcome == Outcome::Failed && !is_empty && !repeats_a_failure(history, call) {
        let message = format!("the call failed after {faults} faults, and {ATTEMPTS} are allowed");
        return Err(differs("INT-14", message, "applied or unknown", describe_result(call)));
    }
    if effect == Effect::No && is_unaccounted_for(history, call)? {
        let message = "the call was accepted and never took effect, with nothing to stop it";
        return Err(differs("INT-16", message.into(), "it takes effect", "it is lost"));
    }
    Ok(())
}

/// Whether its caller was told no result, and it has had no effect, and may not have been declined or superseded.
fn is_unaccounted_for(history: &History, call: &Call) -> Judged<bool> {
    Ok((!call.result.outcome.is_final() || call.result.outcome == Outcome::Abandoned)
        && !call.may_be_unaccepted
        && !may_have_mismatched(history, call)
        && effect(history, call)? == Some(Effect::No))
}

/// A call under an earlier call's idempotency key has that call's outcome (INT-34).
fn repeats_a_failure(history: &History, call: &Call) -> bool {
    let mut earlier = history.calls.iter().filter(|other| other.step < call.step);
    earlier.any(|other| other.action == call.action && other.result.outcome == Outcome::Failed)
}

/// The calls of its member with the same action, which share one intent if they have a key.
fn alike<'a>(history: &'a History, call: &Call) -> impl Iterator<Item = &'a Call> {
    history.calls.iter().filter(|other| other.who == call.who && other.action == call.action)
}

/// The faults that may have counted against it (INT-14).
fn faults_since(history: &History, call: &Call) -> usize {
    let first = alike(history, call).next().filter(|_| call.action.key().is_some()).unwrap_or(call);
    let member = history.everyone().find(|member| member.who == call.who);
    let in_the_end = member.map_or(0, |member| member.faults);
    call.end.map_or(in_the_end, |end| end.faults).saturating_sub(first.earlier_faults)
}

/// Whether its message must have taken effect, by what its caller was told and what it has met.
pub(super) fn is_owed(history: &History, call: &Call) -> bool {
    let had_no_reason = faults_since(history, call) < ATTEMPTS && !call.may_be_unaccepted;
    let is_empty = call.action.message().is_some_and(String::is_empty);
    !may_have_stopped(history, call)
        && (call.result.outcome == Outcome::Applied || (had_no_reason && !is_empty))
}

fn may_have_mismatched(history: &History, call: &Call) -> bool {
    mismatches(history, call).next().is_some()
}

/// The values that fail its guard, of those that its member can have seen while it was open.
fn mismatches<'a>(history: &'a History, call: &Call) -> impl Iterator<Item = Option<&'a str>> {
    let epochs = history.epochs_between(call.epoch, call.end.map_or(u64::MAX, |end| end.at));
    let values = epochs.map(|epoch| epoch.view.value.as_deref());
    values.filter(|&value| guard(call).is_some_and(|guard| guard.expected() != value))
}

fn guard(call: &Call) -> Option<&Guard> {
    if let Action::Write { guard, .. } = &call.action { guard.as_ref() } else { None }
}

fn describe_result(Call { result, .. }: &Call) -> String {
    match result.detail.as_str() {
        "" => result.outcome.to_string(),
        detail => format!("{}: {}", result.outcome, excerpt(detail)),
    }
}
