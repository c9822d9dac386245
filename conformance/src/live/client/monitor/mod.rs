//! Judges a history against the requirements, and accepts every choice that they leave open.

mod calls;
#[cfg(feature = "models")]
mod every;
mod forks;
mod membership;
mod order;
mod origins;
mod repeats;
mod reports;
mod stays;
mod streams;
mod timing;

use serde_json::Value;

use super::history::{Account, Call, History};
use crate::harness::{Judged, Level, Stop};

pub(super) use self::calls::{ATTEMPTS, WINDOW};
#[cfg(feature = "models")]
pub(super) use self::every::every_stop;
pub(super) use self::forks::is_fork;
pub(super) use self::streams::{check_requests, watchdog, watchdog_limit};

/// Judges the histories of a run's groups. A fork in any of them comes first, because it is the cause of
/// whatever else is wrong. Then come the other core rules, and a doubt is last, so that the milder never
/// hides the graver.
pub(super) fn judge(histories: &[History], level: Level) -> Judged {
    let plain: Vec<_> = histories.iter().map(repeats::without_them).collect();
    each_group(&plain, forks::of_founders)?;
    each_group(&plain, forks::of_newcomers)?;
    each_group(&plain, core_rules)?;
    each_group(histories, |history| each_call(history, repeats::judge))?;
    if level == Level::Hardened {
        each_group(&plain, hardened_rules)?;
        each_group(histories, |history| each_call(history, repeats::judge_hardened))?;
    }
    each_group(&plain, |history| each_call(history, calls::decided))
}

fn core_rules(history: &History) -> Judged {
    comes_to_rest(history)?;
    each_member(history, membership::judge)?;
    each_member(history, origins::of_messages)?;
    each_call(history, calls::judge)?;
    each_member(history, calls::finished)?;
    origins::of_changes(history).map_err(|stop| stop.during(history.name(history.probed)))?;
    each_call(history, timing::is_not_told_early)?;
    for look in &history.looks {
        timing::judge_look(history, look).map_err(|stop| stop.during(history.name(look.step)))?;
    }
    each_member(history, order::is_the_logs)?;
    each_member(history, reports::judge)?;
    each_member(history, streams::judge)
}

fn hardened_rules(history: &History) -> Judged {
    each_member(history, membership::judge_hardened)?;
    each_call(history, membership::waits_for_its_welcomes)?;
    each_call(history, calls::judge_hardened)?;
    each_member(history, calls::finished_by_removal)?;
    each_call(history, order::is_the_senders)?;
    each_member(history, streams::repeats_nothing)
}

fn comes_to_rest(history: &History) -> Judged {
    let Some(rounds) = history.restless_after else { return Ok(()) };
    let message = format!("members still publish after {rounds} rounds of syncs");
    Err(Stop::breach("INT-16", message).during(history.name(history.probed)))
}

fn each_group(histories: &[History], rule: fn(&History) -> Judged) -> Judged {
    for (index, history) in histories.iter().enumerate() {
        if let Err(mut stop) = rule(history) {
            if histories.len() > 1 {
                stop.failure.message += &format!(" (group {})", index + 1);
            }
            return Err(stop);
        }
    }
    Ok(())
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
