//! Each member's welcomes, standing and messages, against its stays (spec/membership.md).

use super::differs;
use super::stays::Stay;
use crate::areas::client_protocol::{Action, Outcome, Standing};
use crate::harness::json::excerpt;
use crate::harness::{Judged, Stop, require};
use crate::live::client::history::{Account, Call, Entry, History, Message, OtherAdd, Welcome};

pub(super) fn judge(history: &History, member: &Account) -> Judged {
    welcomes_follow_adds(history, member)?;
    for stay in history.stays(member) {
        if !may_go_unwelcomed(history, &stay) {
            has_welcome(history, member, &stay, "MEM-2")?;
        }
    }
    match history.present_stay(member) {
        Some(stay) if can_follow(history, member, &stay) => is_active(member, &stay)?,
        Some(_) => {}
        None => has_stopped(history, member)?,
    }
    shows_its_stays(history, member)?;
    shows_nothing_else(history, member)
}

pub(super) fn judge_hardened(history: &History, member: &Account) -> Judged {
    let stays = history.stays(member);
    for stay in &stays {
        has_welcome(history, member, stay, "MEM-8")?;
    }

    let Account { who, view, .. } = member;
    let Some(standing) = view.standing else { return Ok(()) };
    let lost_commit = stays.last().and_then(|stay| history.lost_commit(member, stay));
    if lost_commit.is_some() && standing != Standing::Forked {
        let message = format!("{who} cannot read an own commit, and does not say so");
        return Err(differs("MEM-24", message, "forked", standing.to_string()));
    }
    // One that cannot open its last welcome is still where it forked.
    let has_forked = stays.iter().any(|stay| history.lost_commit(member, stay).is_some());
    require!(
        standing != Standing::Forked || has_forked,
        "MEM-23",
        "{who} says that it has forked, and has lost no commit"
    );
    let is_back = history.present_stay(member).is_some_and(|it| can_follow(history, member, &it));
    require!(
        standing != Standing::Forked || !is_back,
        "MEM-25",
        "{who} was added again, and still says that it has forked"
    );
    Ok(())
}

/// An Add is not applied before the node has said ok to each of its welcomes (MEM-7).
///
/// A welcome does not show which Add it is of, so this counts. At no time may more of a member's Adds
/// of one newcomer be applied than it has oks for that newcomer, apart from those that added nobody.
pub(super) fn waits_for_its_welcomes(history: &History, call: &Call) -> Judged {
    if call.result.outcome != Outcome::Applied {
        return Ok(());
    }
    for newcomer in history.members.iter().filter(|member| adds(call, member)) {
        let mut calls: Vec<_> = history.calls.iter().collect();
        calls.retain(|other| other.who == call.who && adds(other, newcomer));
        let stays = history.stays(newcomer);
        let commits = stays.iter().filter_map(|stay| stay.add);
        let own_commits = commits.filter(|add| add.sender == Some(call.who));
        let without_effect = calls.len().saturating_sub(own_commits.count());

        let oks = oks_for(call, newcomer);
        let applied_by_then = calls.iter().filter(|other| {
            other.result.outcome == Outcome::Applied && oks_for(other, newcomer) <= oks
        });
        require!(
            applied_by_then.count() <= oks + without_effect,
            "MEM-7",
            "{} is told applied while a welcome for {} is owed",
            call.who,
            newcomer.who
        );
    }
    Ok(())
}

fn adds(call: &Call, member: &Account) -> bool {
    matches!(&call.action, Action::Add { inboxes } if inboxes.contains(&member.inbox))
}

fn oks_for(add: &Call, newcomer: &Account) -> usize {
    add.welcomed.iter().filter(|&&to| to == newcomer.who).count()
}

/// Only the author of an Add that took effect sends a welcome (MEM-2), and not before that (MEM-5).
fn welcomes_follow_adds(history: &History, member: &Account) -> Judged {
    let stays = history.stays(member);
    for Welcome { sender, to, asked_at, .. } in welcomes_for(history, member) {
        // A welcome does not show which group it is for, and may be sent again at any later time.
        if other_adds(history, member, sender).any(|other| other.during.start() <= asked_at) {
            continue;
        }
        let first_add = stays.iter().find_map(|stay| match stay.add {
            Some(add) => (add.sender == Some(sender)).then_some(add.position),
            None => (*sender == history.creator).then_some(0),
        });
        let Some(position) = first_add else {
            let message = format!("{sender} sent {to} a welcome, and no such Add took effect");
            return Err(Stop::breach("MEM-2", message));
        };
        require!(position <= *asked_at, "MEM-5", "{sender} sent {to} a welcome before the Add");
    }
    Ok(())
}

/// Only MEM-8 says that a welcome stays owed when its adder or its newcomer is removed.
fn may_go_unwelcomed(history: &History, stay: &Stay) -> bool {
    let adder = stay.add.and_then(|add| add.sender);
    stay.removal.is_some()
        || adder.is_some_and(|adder| history.was_removed(adder) || history.was_restored(adder))
}

fn has_welcome(
    history: &History,
    member: &Account,
    stay: &Stay,
    requirement: &'static str,
) -> Judged {
    require!(
        is_welcomed(history, member, stay),
        requirement,
        "{} was added in epoch {}, and the node has no welcome for that",
        member.who,
        stay.first_epoch
    );
    Ok(())
}

/// A welcome does not show which Add it is of. But from an Add on, its author has to send one for it,
/// and for each later Add of the same member.
fn is_welcomed(history: &History, member: &Account, stay: &Stay) -> bool {
    let Some(add) = stay.add else { return true };
    let stays = history.stays(member);
    let adds = stays.iter().filter_map(|stay| stay.add);
    let owed = adds.filter(|other| other.sender == add.sender && other.position >= add.position);
    let sent = welcomes_of(history, member, add).filter(|welcome| welcome.stored_at.is_some());
    sent.count() >= owed.count()
}

/// Whether the member has what it takes to read `stay` to its end.
fn can_follow(history: &History, member: &Account, stay: &Stay) -> bool {
    can_join(history, member, stay) && history.lost_commit(member, stay).is_none()
}

/// A restored file may lack the keys for a welcome that was made after the copy.
fn can_join(history: &History, member: &Account, stay: &Stay) -> bool {
    let may_lack_keys =
        member.restore.zip(stay.add).is_some_and(|(restore, add)| restore.has_lost(add.position));
    let is_in_doubt = may_go_unwelcomed(history, stay) && may_be_confused(history, member, stay);
    is_welcomed(history, member, stay) && !may_lack_keys && !is_in_doubt
}

/// Whether a welcome to another group could be taken for that of `stay`.
fn may_be_confused(history: &History, member: &Account, stay: &Stay) -> bool {
    let Some(&Entry { sender: Some(adder), position, .. }) = stay.add else { return false };
    other_adds(history, member, adder).any(|other| position <= *other.during.end())
}

fn other_adds<'a>(
    history: &'a History,
    member: &Account,
    adder: &str,
) -> impl Iterator<Item = &'a OtherAdd> {
    history.other_adds.iter().filter(move |add| add.adder == adder && add.newcomer == member.who)
}

/// Whether it has joined its present stay, and so must hold the group's state (MEM-4).
pub(super) fn has_joined(history: &History, member: &Account) -> bool {
    let stay = history.present_stay(member);
    stay.is_some_and(|stay| can_follow(history, member, &stay) && is_in(member, &stay))
}

fn is_in(Account { view, .. }: &Account, stay: &Stay) -> bool {
    view.epoch >= stay.first_epoch && view.standing != Some(Standing::Removed)
}

/// A member with a leaf is active (MEM-1).
fn is_active(member: &Account, stay: &Stay) -> Judged {
    let who = member.who;
    require!(
        is_in(member, stay),
        "MEM-1",
        "{who} has had a leaf since epoch {}, and is not active in that stay",
        stay.first_epoch
    );
    Ok(())
}

/// A member without a leaf is not active (MEM-1), whether or not its adapter gives a standing.
fn has_stopped(history: &History, Account { who, view, .. }: &Account) -> Judged {
    require!(view.standing != Some(Standing::Active), "MEM-1", "{who} has no leaf, and is active");
    let mut last_words = history.calls.iter().filter(|call| call.step == history.probed);
    let is_told_applied = last_words.any(|call| {
        call.who == *who
            && call.action.message().is_some()
            && call.result.outcome == Outcome::Applied
    });
    require!(
        !is_told_applied,
        "MEM-18",
        "{who} has no leaf, and is told that a message is applied"
    );
    let mut newest = history.log.iter().filter(|entry| entry.position > history.rested_at);
    let has_published = newest.any(|entry| entry.sender == Some(who));
    require!(!has_published, "MEM-18", "{who} has no leaf, and still publishes");
    Ok(())
}

/// MEM-3, as to what a member must show.
fn shows_its_stays(history: &History, member: &Account) -> Judged {
    let stays = history.stays(member);
    let mut are_welcomes_in_order = true;
    for (index, stay) in stays.iter().enumerate() {
        let next = stays.get(index + 1).and_then(|next| next.add);
        if let (Some(add), Some(next)) = (stay.add, next) {
            // A welcome that was not acknowledged may come again, and look like the next one.
            are_welcomes_in_order &= !may_be_confused(history, member, stay);
            are_welcomes_in_order &= welcomes_of(history, member, add).any(|welcome| {
                welcome.is_acknowledged && welcome.stored_at.is_some_and(|at| at < next.position)
            });
        }
        let owed = messages_of(history, member, stay);
        let may_be_missed = next.is_some() && !are_welcomes_in_order;
        let is_missed = !owed.iter().any(|text| member.view.messages.contains(text));
        if !can_join(history, member, stay) || (may_be_missed && is_missed) {
            continue;
        }
        if let Some(text) = owed.iter().find(|text| !member.view.messages.contains(text)) {
            let message = format!("{} does not show {:?}, of its stay", member.who, excerpt(text));
            return Err(differs("MEM-3", message, owed.clone(), member.view.messages.clone()));
        }
    }
    Ok(())
}

/// The texts of the others that were built and took effect in `stay`, before any fork.
fn messages_of(history: &History, member: &Account, stay: &Stay) -> Vec<String> {
    let last_epoch = history.lost_commit(member, stay).map_or(u64::MAX, |commit| commit.epoch);
    let owed = history.messages.iter().filter(|message| {
        stay.covers(message.built_in)
            && stay.covers(message.stored_in)
            && message.stored_in <= last_epoch
            && history.sender_of(message) != Some(member.who)
            && !history.is_late(message)
    });
    owed.map(|message| message.text.clone()).collect()
}

/// MEM-3, as to what a member must not show.
fn shows_nothing_else(history: &History, member: &Account) -> Judged {
    let Account { who, view, .. } = member;
    let stays = history.stays(member);
    for message in &history.messages {
        let Message { text, built_in, stored_in } = message;
        let is_shown = view.messages.contains(text) || view.streamed.contains(text);
        let may_be_shown = history.sender_of(message) == Some(who)
            || stays.iter().any(|stay| stay.covers(*built_in) && stay.covers(*stored_in))
            || may_have_come_again(history, message, &stays);
        require!(
            may_be_shown || !is_shown,
            "MEM-3",
            "{who} shows {:?}, which is of none of its stays",
            excerpt(text)
        );
    }
    Ok(())
}

/// The witness shows a message at its first attempt, and a newcomer at a later one.
fn may_have_come_again(history: &History, message: &Message, stays: &[Stay]) -> bool {
    let Some(sender) = history.sender_of(message) else { return false };
    let texts = history.messages.iter().filter(|other| history.sender_of(other) == Some(sender));
    let mut envelopes: Vec<_> = history.envelopes_of(sender).collect();
    envelopes.retain(|entry| entry.position > history.end_of_setup);
    envelopes.len() > texts.count()
        && envelopes.iter().any(|entry| {
            entry.epoch > message.built_in && stays.iter().any(|stay| stay.covers(entry.epoch))
        })
}

fn welcomes_for<'a>(history: &'a History, member: &Account) -> impl Iterator<Item = &'a Welcome> {
    history.welcomes.iter().filter(|welcome| welcome.to == member.who)
}

/// The welcomes that may be those of `add`.
fn welcomes_of<'a>(
    history: &'a History,
    member: &Account,
    add: &Entry,
) -> impl Iterator<Item = &'a Welcome> {
    welcomes_for(history, member)
        .filter(|welcome| Some(welcome.sender) == add.sender && welcome.asked_at >= add.position)
}
