//! What callers were told, against what happened (spec/intents.md and spec/guard.md).

use lockstep_reference::wire::ContentType;

use super::differs;
use crate::areas::client_protocol::{Action, Guard, Outcome, View};
use crate::areas::intents::MAX_WRITE_BYTES;
use crate::harness::json::excerpt;
use crate::harness::{Judged, require};
use crate::live::client::history::{Account, Call, Entry, Epoch, History, Who};

/// XMTP's value of the parameter `attempts`.
pub(in crate::live::client) const ATTEMPTS: usize = 3;

/// Whether a call took effect.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    No,
    /// It may have, without a change that anyone could see.
    Perhaps,
    Yes,
}

pub(super) fn judge(history: &History, call: &Call) -> Judged {
    let effect = match &call.action {
        Action::Join | Action::Sync | Action::Migrate => return Ok(()),
        Action::Send { text, .. } | Action::Queue { text, .. } => message(history, call, text)?,
        Action::Write { value, .. } => write(history, call, value, |view| view.value.as_deref())?,
        Action::Rename { name } => write(history, call, name, |view| view.name.as_deref())?,
        Action::Add { inboxes } => moved(history, inboxes, true),
        Action::Remove { inboxes } => moved(history, inboxes, false),
    };
    truthful(call, effect)?;
    justified(history, call, effect)
}

/// Once the faults stop, syncing brings every intent to an end (INT-16).
pub(super) fn finished(Account { who, view, .. }: &Account) -> Judged {
    if view.pending != 0 {
        let message = format!("{who} has intents that further syncs do not finish");
        return Err(differs("INT-16", message, 0, view.pending));
    }
    Ok(())
}

fn message(history: &History, call: &Call, text: &String) -> Judged<Effect> {
    let times = |member: &Account| member.view.messages.iter().filter(|it| *it == text).count();
    for member in history.everyone() {
        if times(member) > 1 {
            let message = format!("{} shows {text:?} more than once", member.who);
            return Err(differs("INT-10", message, 1, times(member)));
        }
    }
    let readers = || history.everyone().filter(|it| it.who != call.who && it.joined < call.step);
    if !readers().any(|member| times(member) > 0 || member.view.streamed.contains(text)) {
        return Ok(Effect::No);
    }
    truthful(call, Effect::Yes)?;
    match readers().find(|member| times(member) == 0) {
        Some(Account { who, view, .. }) => {
            let message = format!("{who} does not show a message that another member has read");
            Err(differs("INT-9", message, text.as_str(), view.messages.clone()))
        }
        None => Ok(Effect::Yes),
    }
}

/// Whether some commit left all of `inboxes` in the group, or all of them out, when they had not been.
/// If they were so all along, the call had nothing to do.
fn moved(history: &History, inboxes: &[String], are_in: bool) -> Effect {
    let mut is_so = history.epochs.iter().map(|Epoch { view, .. }| {
        inboxes.iter().all(|inbox| view.members.contains(inbox) == are_in)
    });
    let was_ever_not = is_so.any(|so| !so);
    if !was_ever_not || is_so.any(|so| so) { Effect::Yes } else { Effect::No }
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
    for (before, after) in commits() {
        let Some(commit) = &after.commit else { continue };
        let may_hide_it = if commit.sender == Some(call.who) {
            // The field held the value already.
            field(&after.view) == Some(value)
        } else {
            // A peer swept the write, and wrote over it in the same commit.
            field(&before.view) != field(&after.view) && could_sweep(history, commit, call.who)
        };
        if may_hide_it {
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

/// A call that had no effect needs a reason.
fn justified(history: &History, call: &Call, effect: Effect) -> Judged {
    let too_long =
        matches!(&call.action, Action::Write { value, .. } if value.len() > MAX_WRITE_BYTES);
    if too_long != (call.result.outcome == Outcome::TooLong) {
        let (message, expected) = if too_long {
            ("a write of more than 8,192 bytes was not refused as such", "too_long")
        } else {
            ("a call within the limit was refused as too long", "applied")
        };
        return Err(differs("GRD-11", message.into(), expected, describe_result(call)));
    }
    let faults = history.everyone().find(|it| it.who == call.who).map_or(0, |it| it.faults);
    let mismatch = guard(call).is_some_and(|guard| {
        history.epochs.iter().any(|epoch| epoch.view.value.as_deref() != guard.expected())
    });
    match call.result.outcome {
        Outcome::Superseded => {
            require!(guard(call).is_some(), "GRD-9", "a call without a guard was superseded");
            require!(mismatch, "GRD-8", "superseded, though the field only held what was expected");
        }
        Outcome::Failed if faults < ATTEMPTS && !history.removed.contains(&call.who) => {
            let message =
                format!("the call failed after {faults} faults, and {ATTEMPTS} are allowed");
            return Err(differs("INT-14", message, "applied or unknown", describe_result(call)));
        }
        // It may have ended in Error since, in a client that cannot say so.
        Outcome::Unknown if effect == Effect::No && faults < ATTEMPTS && !mismatch => {
            let message = "the call was accepted and never took effect, with nothing to stop it";
            return Err(differs("INT-16", message.into(), "it takes effect", "it is lost"));
        }
        _ => {}
    }
    Ok(())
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
