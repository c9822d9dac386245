//! What callers were told and members showed in the middle of a run, against the log at that time.

use std::collections::BTreeSet;

use super::differs;
use super::origins::is_same_state;
use crate::areas::client_protocol::{Action, Outcome, Standing, View};
use crate::harness::json::excerpt;
use crate::harness::{Judged, require};
use crate::live::client::history::{Account, Call, Epoch, History, Look};

impl History {
    /// The epochs from `first` on that the log had reached at that time.
    pub(super) fn epochs_between(&self, first: u64, time: u64) -> impl Iterator<Item = &Epoch> {
        self.epochs.iter().filter(move |epoch| {
            epoch.view.epoch >= first && epoch.commit.as_ref().is_none_or(|it| it.position <= time)
        })
    }
}

/// A call that is told applied has taken effect by then, and not only later (INT-11).
pub(super) fn is_not_told_early(history: &History, call: &Call) -> Judged {
    let Some(time) = applied_at(call) else { return Ok(()) };
    let has_happened = match &call.action {
        Action::Send { .. } | Action::Queue { .. } => has_envelopes_enough(history, call, time),
        Action::Write { .. }
        | Action::Rename { .. }
        | Action::Add { .. }
        | Action::Remove { .. } => {
            let mut by_then = history.epochs_between(0, time);
            // One that is never seen is left to the rules for swept and hidden writes.
            by_then.any(|epoch| shows_effect(&epoch.view, &call.action))
                || !history.epochs.iter().any(|epoch| shows_effect(&epoch.view, &call.action))
        }
        _ => true,
    };
    require!(has_happened, "INT-11", "{} was told applied before the call took effect", call.who);
    Ok(())
}

/// What a member shows at an epoch is that epoch's state, and a sync reads the log to its end.
pub(super) fn judge_look(history: &History, look: &Look) -> Judged {
    let Some(member) = history.members.iter().find(|member| member.who == look.who) else {
        return Ok(());
    };
    if let Some(time) = look.synced_at.filter(|_| history.has_stayed(member)) {
        has_read_all(history, member, look, time)?;
    }
    let Look { who, view, .. } = look;
    let is_active = view.standing.is_none_or(|standing| standing == Standing::Active);
    if !look.is_still || !is_active || view.epoch < history.epochs[0].view.epoch {
        return Ok(());
    }
    let mut by_then = history.epochs_between(view.epoch, look.at);
    let Some(epoch) = by_then.next() else {
        let message = format!("{who} is in an epoch that the log has not reached");
        return Err(differs("INT-6", message, last_epoch(history, look.at), view.epoch));
    };
    require!(
        !epoch.view.members.contains(&member.inbox) || is_same_state(view, &epoch.view),
        "INT-8",
        [summary(&epoch.view), summary(view)],
        "{who} shows another state than the group had in epoch {}",
        view.epoch
    );
    Ok(())
}

fn has_read_all(history: &History, member: &Account, look: &Look, time: u64) -> Judged {
    let Look { who, view, .. } = look;
    let epoch = last_epoch(history, time);
    if view.epoch < epoch {
        let message = format!("{who} has synced, and has not applied every commit");
        return Err(differs("INT-8", message, epoch, view.epoch));
    }
    for call in history.calls.iter().filter(|call| applied_at(call).is_some_and(|at| at <= time)) {
        let Some(text) = call.action.message() else { continue };
        require!(
            view.messages.contains(text) || !member.view.messages.contains(text),
            "INT-9",
            "{who} has synced, and does not show {:?} yet",
            excerpt(text)
        );
    }
    Ok(())
}

/// An envelope does not show its text, but each applied message needs one of its own.
fn has_envelopes_enough(history: &History, call: &Call, time: u64) -> bool {
    let own = history.calls.iter().filter(|other| other.who == call.who);
    let applied = own.filter(|other| applied_at(other).is_some_and(|at| at <= time));
    let texts: BTreeSet<_> = applied.filter_map(|other| other.action.message()).collect();
    let envelopes = history.envelopes_of(call.who);
    let stored = envelopes.filter(|it| history.end_of_setup < it.position && it.position <= time);
    stored.count() >= texts.len()
}

fn shows_effect(view: &View, action: &Action) -> bool {
    match action {
        Action::Write { value, .. } => view.value.as_deref().unwrap_or_default() == value,
        Action::Rename { name } => view.name.as_deref().unwrap_or_default() == name,
        Action::Add { inboxes } => inboxes.iter().all(|inbox| view.members.contains(inbox)),
        Action::Remove { inboxes } => !inboxes.iter().any(|inbox| view.members.contains(inbox)),
        _ => false,
    }
}

fn applied_at(call: &Call) -> Option<u64> {
    call.end.filter(|_| call.result.outcome == Outcome::Applied).map(|end| end.at)
}

fn last_epoch(history: &History, time: u64) -> u64 {
    history.epochs_between(0, time).last().map_or(0, |epoch| epoch.view.epoch)
}

fn summary(view: &View) -> serde_json::Value {
    serde_json::json!({
        "value": view.value,
        "name": view.name,
        "members": view.members.len(),
        "authenticator": view.authenticator,
    })
}
