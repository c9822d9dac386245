//! All that a group shows was asked for in that group. So nothing crosses from another.

use super::differs;
use crate::areas::client_protocol::{Action, View};
use crate::harness::json::excerpt;
use crate::harness::{Judged, require};
use crate::live::client::history::{Account, History};

pub(super) fn of_messages(history: &History, Account { who, view, .. }: &Account) -> Judged {
    let of_setup = &history.epochs[0].view.messages;
    for text in &view.messages {
        if history.calls.iter().any(|call| call.action.message() == Some(text)) {
            continue;
        }
        let shown = excerpt(text);
        require!(
            of_setup.contains(text),
            "MEM-3",
            "{who} shows {shown:?}, which nobody sent in this group"
        );
        let times = view.messages.iter().filter(|&other| other == text).count();
        if times > 1 {
            return Err(differs(
                "INT-10",
                format!("{who} shows {shown:?} more than once"),
                1,
                times,
            ));
        }
    }
    Ok(())
}

/// A commit carries what an intent asks for (INT-2), and each intent takes effect once (INT-10).
pub(super) fn of_changes(history: &History) -> Judged {
    let views = || history.epochs.iter().map(|epoch| &epoch.view);
    for (before, after) in views().zip(views().skip(1)) {
        if let Some(value) = changed(&before.value, &after.value) {
            let value_shown = excerpt(value);
            require!(
                is_written(history, value),
                "INT-2",
                "nobody wrote {value_shown:?} in this group"
            );
        }
        if let Some(name) = changed(&before.name, &after.name) {
            let rename = Action::Rename { name: name.into() };
            let is_called = history.calls.iter().any(|call| call.action == rename);
            require!(is_called, "INT-2", "nobody named this group {:?}", excerpt(name));
        }
    }
    for member in history.everyone() {
        has_moved_as_asked(history, member)?;
    }
    Ok(())
}

fn has_moved_as_asked(history: &History, member: &Account) -> Judged {
    let mut adds = 0;
    let mut removes = 0;
    for call in &history.calls {
        match &call.action {
            Action::Add { inboxes } if inboxes.contains(&member.inbox) => adds += 1,
            Action::Remove { inboxes } if inboxes.contains(&member.inbox) => removes += 1,
            _ => {}
        }
    }
    let stays = history.stays(member);
    let added = stays.iter().filter(|stay| stay.add.is_some()).count();
    let removed = stays.iter().filter(|stay| stay.removal.is_some()).count();
    for (verb, calls, times) in [("added", adds, added), ("removed", removes, removed)] {
        if times > calls {
            let message = format!("{} was {verb} more often than anyone asked for", member.who);
            return Err(differs(
                if calls == 0 { "INT-2" } else { "INT-10" },
                message,
                calls,
                times,
            ));
        }
    }
    Ok(())
}

fn is_written(history: &History, value: &str) -> bool {
    let mut answers = history.members.iter().filter_map(|it| it.host.as_ref()?.answer.as_ref());
    let mut actions = history.calls.iter().map(|call| &call.action);
    answers.any(|(_, answer)| answer == value)
        || actions.any(|it| matches!(it, Action::Write { value: written, .. } if written == value))
}

/// The new text, if it differs. Some adapters give an empty one as absent.
fn changed<'a>(old: &Option<String>, new: &'a Option<String>) -> Option<&'a str> {
    let new = new.as_deref().unwrap_or_default();
    Some(new).filter(|&new| new != old.as_deref().unwrap_or_default())
}

/// Whether two members' views of one epoch agree.
pub(super) fn is_same_state(one: &View, other: &View) -> bool {
    changed(&one.value, &other.value).is_none()
        && changed(&one.name, &other.name).is_none()
        && one.members == other.members
        && one.authenticator == other.authenticator
}
