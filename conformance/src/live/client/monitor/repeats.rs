//! Messages with equal texts. The other rules know a message by its text, so these are only counted.

use std::collections::BTreeSet;

use super::calls::{self, is_owed};
use super::differs;
use crate::areas::client_protocol::{Outcome, View};
use crate::harness::Judged;
use crate::harness::json::excerpt;
use crate::live::client::history::{Call, History};
use crate::live::client::trial::charge_to;

/// The history as if no text had been sent twice.
pub(super) fn without_them(history: &History) -> History {
    let texts = history.calls.iter().filter_map(|call| call.action.message());
    let repeated: BTreeSet<_> = texts.filter(|text| senders(history, text).count() > 1).collect();
    let mut plain = history.clone();
    plain.calls.retain(|call| call.action.message().is_none_or(|text| !repeated.contains(text)));
    plain.messages.retain(|message| !repeated.contains(&message.text));
    for member in plain.members.iter_mut().chain([&mut plain.witness]) {
        for View { messages, streamed, .. } in
            member.before_crashes.iter_mut().chain([&mut member.view])
        {
            messages.retain(|text| !repeated.contains(text));
            streamed.retain(|text| !repeated.contains(text));
        }
    }
    plain
}

/// Each call without a key is a message of its own (INT-9), and no call is more than one (INT-10).
pub(super) fn judge(history: &History, call: &Call) -> Judged {
    let Some(text) = call.action.message() else { return Ok(()) };
    let calls: Vec<_> = senders(history, text).collect();
    if calls.len() < 2 || !std::ptr::eq(calls[calls.len() - 1], call) {
        return Ok(());
    }
    let most = calls.iter().filter(|call| call.result.outcome != Outcome::Failed).count();
    let owed = calls.iter().filter(|call| is_owed(history, call)).count();
    let owed = if call.action.key().is_some() { owed.min(1) } else { owed };
    let least = owed.max(times(&history.witness.view, text));
    let shown = excerpt(text);
    for member in history.everyone() {
        let who = member.who;
        let times = times(&member.view, text);
        if times > most {
            let message = format!("{who} shows {shown:?} more often than it was sent");
            return Err(differs("INT-10", message, most, times));
        }
        if times < least && history.has_stayed(member) {
            let message = format!("{who} shows {shown:?} less often than it was sent");
            return Err(differs("INT-9", message, least, times));
        }
    }
    Ok(())
}

/// Calls under one key are one message, with one outcome (INT-34).
pub(super) fn judge_hardened(history: &History, call: &Call) -> Judged {
    let is_repeated = call.action.message().is_some_and(|text| senders(history, text).count() > 1);
    if call.action.key().is_none() || !is_repeated {
        return Ok(());
    }
    calls::judge(history, call).map_err(|stop| charge_to("INT-34", stop))
}

fn times(view: &View, text: &String) -> usize {
    view.messages.iter().filter(|&shown| shown == text).count()
}

fn senders<'a>(history: &'a History, text: &String) -> impl Iterator<Item = &'a Call> {
    history.calls.iter().filter(move |call| call.action.message() == Some(text))
}
