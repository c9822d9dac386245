//! The order in which messages are shown.

use super::streams::has_a_message_past_the_window;
use super::{differs, is_subsequence};
use crate::harness::Judged;
use crate::harness::json::excerpt;
use crate::live::client::history::{Account, Call, History};

/// A member processes the log in order (INT-12). Where it shows its own messages is left to it.
pub(super) fn is_the_logs(history: &History, member: &Account) -> Judged {
    // A message with two readable attempts may be shown at either.
    if !history.has_stayed(member) || has_a_message_past_the_window(history) {
        return Ok(());
    }
    let log = &history.witness.view.messages;
    let mut shown = member.view.messages.clone();
    shown.retain(|text| {
        let mut others = history.calls.iter().filter(|call| call.who != member.who);
        log.contains(text) && others.any(|call| call.action.message() == Some(text))
    });
    if is_subsequence(&shown, log) {
        return Ok(());
    }
    let message = format!("{} shows messages in another order than the log's", member.who);
    Err(differs("INT-12", message, log.clone(), shown))
}

/// A message does not overtake one that its sender had queued before (INT-33).
pub(super) fn is_the_senders(history: &History, call: &Call) -> Judged {
    // Calls that run side by side have no order.
    if call.overlaps || history.was_restored(call.who) {
        return Ok(());
    }
    let Some((place, text)) = place_of(history, call) else { return Ok(()) };
    let earlier = history.calls.iter().take_while(|other| !std::ptr::eq(*other, call));
    for other in earlier.filter(|other| other.who == call.who && !other.may_be_unaccepted) {
        if let Some((_, overtaken)) = place_of(history, other).filter(|&(at, _)| at > place) {
            // A repeat under a key is as old as its first call.
            let is_repeat = history.calls.iter().filter(|it| it.action == call.action).count() > 1;
            if !is_repeat {
                let message = format!("{}'s messages took effect in another order", call.who);
                let queued = [excerpt(overtaken), excerpt(text)];
                return Err(differs(
                    "INT-33",
                    message,
                    &queued[..],
                    vec![excerpt(text), excerpt(overtaken)],
                ));
            }
        }
    }
    Ok(())
}

/// Where the witness shows the call's message, and its text.
fn place_of<'a>(history: &History, call: &'a Call) -> Option<(usize, &'a str)> {
    let text = call.action.message()?;
    Some((history.witness.view.messages.iter().position(|shown| shown == text)?, text))
}
