//! Whether the members that have read the whole log agree (INT-5, MEM-4).

use serde_json::{Value, json};

use super::{calls, differs, membership};
use crate::areas::client_protocol::View;
use crate::harness::{Judged, Stop};
use crate::live::client::history::{Account, History, Who};

pub(in crate::live::client) fn is_fork(stop: &Stop) -> bool {
    matches!(stop.failure.broken, Some("INT-5" | "MEM-4"))
}

pub(super) fn of_founders(history: &History) -> Judged {
    for member in history.members.iter().filter(|member| history.has_stayed(member)) {
        agreement(history, member, "INT-5")?;
    }
    Ok(())
}

pub(super) fn of_newcomers(history: &History) -> Judged {
    for member in history.members.iter().filter(|it| membership::has_joined(history, it)) {
        agreement(history, member, "MEM-4")?;
    }
    Ok(())
}

/// Equal epochs and values prove nothing, so messages must also cross, in both directions.
pub(super) fn agreement(history: &History, member: &Account, requirement: &'static str) -> Judged {
    let witness = &history.witness.view;
    let expected = group_state(history, witness);
    let actual = group_state(history, &member.view);
    let agrees = match history.restless_after {
        // Members that still publish have not read the same log, but all have had the last messages.
        Some(_) => heard(history, witness) == heard(history, &member.view),
        None => expected == actual && witness.members == member.view.members,
    };
    if agrees {
        return Ok(());
    }
    let mut message = format!("{} has forked from a member that read the same log", member.who);
    let mut earlier = history.calls.iter().filter(|call| call.step < history.probed);
    if let Some(Stop { failure, .. }) = earlier.find_map(|call| calls::judge(history, call).err()) {
        let broken = failure.broken.unwrap_or_default();
        message += &format!(". It breaks {broken} too: {}", failure.message);
    }
    Err(differs(requirement, message, expected, actual).during(history.name(history.probed)))
}

/// What members must agree on.
fn group_state(history: &History, view: &View) -> Value {
    let mut state = json!({
        "epoch": view.epoch,
        "value": view.value,
        "name": view.name,
        "members": view.members.len(),
        "reads": heard(history, view),
    });
    if let Some(authenticator) = &view.authenticator {
        state["authenticator"] = authenticator.as_str().into();
    }
    state
}

/// Those whose last messages it shows.
fn heard(history: &History, view: &View) -> Vec<Who> {
    let mut senders = Vec::new();
    for call in history.calls.iter().filter(|call| call.step == history.probed) {
        if call.action.message().is_some_and(|text| view.messages.contains(text)) {
            senders.push(call.who);
        }
    }
    senders
}
