//! Judges a history against the requirements, and accepts every choice that they leave open.

mod calls;
#[cfg(feature = "models")]
mod every;
mod membership;
mod reports;
mod stays;
mod streams;

use serde_json::{Value, json};

use super::history::{Account, Call, History};
use crate::areas::client_protocol::{Action, View};
use crate::harness::{Judged, Level, Stop};

pub(super) use self::calls::{ATTEMPTS, WINDOW};
#[cfg(feature = "models")]
pub(super) use self::every::every_stop;
pub(super) use self::streams::{check_requests, watchdog, watchdog_limit};

/// A breach of a core rule comes first, and a doubt last, so that the milder never hides the graver.
pub(super) fn judge(history: &History, level: Level) -> Judged {
    core_rules(history)?;
    if level == Level::Hardened {
        each_member(history, membership::judge_hardened)?;
        each_call(history, membership::waits_for_its_welcomes)?;
        each_call(history, calls::judge_hardened)?;
        each_member(history, calls::finished_by_removal)?;
        each_member(history, streams::repeats_nothing)?;
    }
    each_call(history, calls::decided)
}

/// A fork comes first, because it is the cause of whatever else is wrong.
fn core_rules(history: &History) -> Judged {
    for member in history.members.iter().filter(|member| history.has_stayed(member)) {
        if let Err(fork) = agreement(history, member, "INT-5") {
            return Err(explain(history, fork).during(history.name(history.probed)));
        }
    }
    each_member(history, membership::judge).map_err(|stop| with_steps(history, stop))?;
    each_call(history, calls::judge)?;
    each_member(history, calls::finished)?;
    each_member(history, reports::judge)?;
    each_member(history, streams::judge)
}

fn each_call(history: &History, rule: fn(&History, &Call) -> Judged) -> Judged {
    for call in &history.calls {
        rule(history, call).map_err(|stop| stop.during(history.name(call.step)))?;
    }
    Ok(())
}

fn each_member(history: &History, rule: fn(&History, &Account) -> Judged) -> Judged {
    for member in history.everyone() {
        rule(history, member).map_err(|stop| stop.during(history.name(history.probed)))?;
    }
    Ok(())
}

/// Equal epochs and values prove nothing, so messages must also cross, in both directions.
fn agreement(history: &History, member: &Account, requirement: &'static str) -> Judged {
    let witness = &history.witness.view;
    let expected = group_state(history, witness);
    let actual = group_state(history, &member.view);
    if expected == actual && witness.members == member.view.members {
        return Ok(());
    }
    let message = format!("{} has forked from a member that read the same log", member.who);
    Err(differs(requirement, message, expected, actual))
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
fn explain(history: &History, fork: Stop) -> Stop {
    let mut fork = with_steps(history, fork);
    let mut earlier = history.calls.iter().filter(|call| call.step < history.probed);
    if let Some(Stop { failure, .. }) = earlier.find_map(|call| calls::judge(history, call).err()) {
        let broken = failure.broken.unwrap_or_default();
        fork.failure.message += &format!(". It breaks {broken} too: {}", failure.message);
    }
    fork
}

fn with_steps(history: &History, mut stop: Stop) -> Stop {
    let steps: Vec<_> = (1..history.probed).map(|step| history.name(step)).collect();
    stop.failure.message += &format!(", after {}", steps.join("; "));
    stop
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

/// What a case comes to if it needs a field that the adapter never gives.
pub(super) fn left_out(field: &str) -> Stop {
    Stop::inconclusive(format!("the case needs `{field}`, which the answers to `read` leave out"))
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
