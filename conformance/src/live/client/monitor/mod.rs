//! Judges a history against the core requirements, and accepts every choice that they leave open.

mod calls;
mod reports;
mod streams;

use serde_json::{Value, json};

use super::history::{Account, History};
use crate::areas::client_protocol::{Action, View};
use crate::harness::{Judged, Stop};

pub(super) use self::calls::ATTEMPTS;
pub(super) use self::streams::{WATCHDOG_SLACK, watchdog};

/// A fork comes first, because it is the cause of whatever else is wrong.
pub(super) fn judge(history: &History) -> Judged {
    let at_the_end = |stop: Stop| stop.during(history.name(history.probed));
    for member in &history.members {
        agreement(history, member).map_err(|fork| at_the_end(explain(history, fork)))?;
    }
    for call in &history.calls {
        calls::judge(history, call).map_err(|stop| stop.during(history.name(call.step)))?;
    }
    for member in history.everyone() {
        calls::finished(member).map_err(at_the_end)?;
        reports::judge(history, member).map_err(at_the_end)?;
        streams::judge(history, member).map_err(at_the_end)?;
    }
    Ok(())
}

/// INT-5. Equal epochs and values prove nothing, so messages must also cross, in both directions.
fn agreement(history: &History, member: &Account) -> Judged {
    let witness = &history.witness.view;
    let expected = group_state(history, witness);
    let actual = group_state(history, &member.view);
    if expected == actual && witness.members == member.view.members {
        return Ok(());
    }
    let message = format!("{} has forked from a member that read the same log", member.who);
    Err(differs("INT-5", message, expected, actual))
}

/// What members must agree on, which includes whose last messages they can read.
fn group_state(history: &History, view: &View) -> Value {
    let last_words = history.calls.iter().filter(|call| call.step == history.probed);
    let read = last_words.filter(|call| match &call.action {
        Action::Send { text, .. } => view.messages.contains(text),
        _ => false,
    });
    let mut state = json!({
        "epoch": view.epoch,
        "value": view.value,
        "name": view.name,
        "members": view.members.len(),
        "reads": read.map(|call| call.who).collect::<Vec<_>>(),
    });
    if let Some(authenticator) = &view.authenticator {
        state["authenticator"] = authenticator.as_str().into();
    }
    state
}

/// A fork shows only at the end. This adds the steps that led to it, and any caller that it misled.
fn explain(history: &History, mut fork: Stop) -> Stop {
    let steps: Vec<_> = (1..history.probed).map(|step| history.name(step)).collect();
    fork.failure.message += &format!(", after {}", steps.join("; "));
    let mut earlier = history.calls.iter().filter(|call| call.step < history.probed);
    if let Some(Stop { failure, .. }) = earlier.find_map(|call| calls::judge(history, call).err()) {
        let broken = failure.broken.unwrap_or_default();
        fork.failure.message += &format!(". It breaks {broken} too: {}", failure.message);
    }
    fork
}

/// A breach that shows both sides.
pub(super) fn differs(
    requirement: &'static str,
    message: String,
    expected: impl Into<Value>,
    actual: impl Into<Value>,
) -> Stop {
    let mut stop = Stop::breach(requirement, message);
    stop.failure.expected = Some(expected.into());
    stop.failure.actual = Some(actual.into());
    stop
}

impl History {
    fn everyone(&self) -> impl Iterator<Item = &Account> {
        self.members.iter().chain([&self.witness])
    }

    fn name(&self, step: usize) -> String {
        format!("{step}: {}", self.steps[step])
    }
}

fn is_subsequence<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|item| rest.any(|other| other == item))
}
