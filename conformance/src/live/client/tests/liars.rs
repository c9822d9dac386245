//! What single cases check, on adapters that wrap the reference and lie, drop or repeat.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::naive_stream::{Habit, NaiveStream};
use super::{PATIENCE, answering, asking, liar, trial};
use crate::harness::{Judged, Link, Stop};

/// For what will never happen. Everything else in these cases takes a fraction of a second.
const SHORT: Duration = Duration::from_secs(10);

fn stop(
    id: &str,
    patience: Duration,
    lie: impl FnMut(Value, &mut dyn Link) -> Judged<Value>,
) -> Stop {
    trial(id, patience).play(&mut liar(lie), 1).judged.expect_err(id)
}

pub(super) fn breaks(
    id: &str,
    requirement: &str,
    lie: impl FnMut(Value, &mut dyn Link) -> Judged<Value>,
) {
    let stop = stop(id, PATIENCE, lie);
    assert_eq!(stop.failure.broken, Some(requirement), "{id}: {stop:?}");
}

fn drop_guard(line: &mut Value) {
    line.pointer_mut("/action/guard").map(Value::take);
}

#[test]
fn a_guard_that_is_ignored_or_too_strict_fails() {
    breaks("guard-is-stale-at-the-call", "GRD-2", asking(drop_guard));
    breaks("guard-loses-a-race", "GRD-3", asking(drop_guard));
    breaks("guard-travels-alone", "GRD-14", asking(drop_guard));
    let skip = |line: &mut Value| {
        if line.pointer("/action/guard").is_some() {
            line["action"] = json!({ "do": "sync" });
        }
    };
    breaks("guard-passes-an-equal-value", "GRD-1", asking(skip));
    let empty_is_absent = |line: &mut Value| {
        if let Some(guard) = line.pointer_mut("/action/guard") {
            *guard = "absent".into();
        }
    };
    breaks("guard-passes-an-empty-value", "GRD-1", asking(empty_is_absent));

    let mut guarded = None;
    breaks("guard-compares-values", "GRD-10", |line, link| {
        if line.pointer("/action/guard").is_some() {
            guarded = Some(line["call"].clone());
        }
        let is_guarded = guarded.as_ref() == Some(&line["call"]);
        let answer = link.exchange(line)?;
        let lies = is_guarded && answer["outcome"] == "applied";
        Ok(if lies { json!({ "outcome": "superseded" }) } else { answer })
    });
}

#[test]
fn stale_or_disordered_state_fails() {
    let stale = || answering("read", |view| view["value"] = "s".into());
    breaks("writes-in-turn", "INT-8", stale());
    breaks("race-write-and-rename", "INT-3", stale());
    breaks("callback-writes-to-its-group", "CBK-3", stale());
    let reverse = |view: &mut Value| view["messages"].as_array_mut().unwrap().reverse();
    breaks("queue-keeps-its-order", "INT-3", answering("read", reverse));
}

#[test]
fn a_callback_that_is_not_called_fails() {
    for (id, requirement) in [
        ("callback-runs-before-the-sync-returns", "CBK-7"),
        ("callback-times-out", "CBK-6"),
        ("callback-catches-up", "CBK-13"),
        ("callback-hears-of-joining", "CBK-11"),
    ] {
        breaks(id, requirement, answering("read", |view| view["reports"] = json!([])));
    }
}

#[test]
fn a_client_that_forgets_in_a_crash_fails() {
    let mut dropped = None;
    breaks("crash-after-queueing", "INT-16", |line, link| match line["op"].as_str() {
        Some("call") if line["action"]["do"] == "queue" => {
            dropped = Some(line["call"].clone());
            Ok(json!({}))
        }
        Some("poll") if dropped.as_ref() == Some(&line["call"]) => {
            Ok(json!({ "outcome": "unknown" }))
        }
        _ => link.exchange(line),
    });
}

/// Answers each poll of the calls whose action `is_meant` with `told`, once they have returned.
pub(super) fn telling(
    is_meant: fn(&Value) -> bool,
    told: Value,
) -> impl FnMut(Value, &mut dyn Link) -> Judged<Value> {
    let mut calls = Vec::new();
    move |line, link| {
        if line["op"] == "call" && is_meant(&line["action"]) {
            calls.push(line["call"].clone());
        }
        let lies = line["op"] == "poll" && calls.contains(&line["call"]);
        let answer = link.exchange(line)?;
        Ok(if lies && answer["outcome"] != "running" { told.clone() } else { answer })
    }
}

#[test]
fn a_client_that_goes_on_with_another_log_fails() {
    let applied = json!({ "outcome": "applied" });
    breaks("log-is-lost", "INT-31", telling(|action| action["value"] == "bob's", applied.clone()));
    breaks(
        "log-is-restored-and-grows",
        "INT-31",
        telling(|action| action["text"] == "alice's", applied),
    );
    let unknown = json!({ "outcome": "unknown" });
    breaks(
        "log-is-restored",
        "INT-31",
        telling(|action| action["do"] == "sync", json!({ "outcome": "applied" })),
    );
    breaks(
        "removal-ends-the-requests",
        "MEM-19",
        telling(|action| action["text"] == "queued", unknown),
    );
}

#[test]
fn a_key_that_is_ignored_fails() {
    let drop_key = |line: &mut Value| {
        line.pointer_mut("/action/key").map(Value::take);
    };
    for id in
        ["key-repeats-after-a-crash", "key-repeats-an-unsent-message", "key-repeats-a-failure"]
    {
        breaks(id, "INT-34", asking(drop_key));
    }
}

#[test]
fn a_client_that_loses_a_message_or_a_welcome_fails() {
    let hide =
        |view: &mut Value| view["messages"].as_array_mut().unwrap().retain(|text| text != "m");
    breaks("acknowledged-message-is-lost", "INT-31", answering("read", hide));
    let reverse = |view: &mut Value| view["messages"].as_array_mut().unwrap().reverse();
    breaks("messages-keep-their-order", "INT-33", answering("read", reverse));
    let skip =
        |view: &mut Value| view["streamed"].as_array_mut().unwrap().retain(|it| it != "meanwhile");
    breaks("stream-resumes-after-a-crash", "CON-26", answering("read", skip));
    for (id, requirement, deaf, joins) in [
        ("bad-group-stops-no-other", "INT-32", "bob", 2),
        ("unknown-welcome-is-read-again", "MEM-12", "bob", 2),
    ] {
        let mut seen = 0;
        breaks(id, requirement, |mut line, link| {
            if line["member"] == deaf && line.pointer("/action/do") == Some(&json!("join")) {
                seen += 1;
                if seen > joins {
                    line["action"] = json!({ "do": "sync" });
                }
            }
            link.exchange(line)
        });
    }
}

#[test]
fn a_client_that_never_comes_to_rest_fails() {
    let chatter = |line: &mut Value| {
        if line.pointer("/action/do") == Some(&json!("sync")) && line["member"] == "bob" {
            line["action"] = json!({ "do": "send", "text": "again" });
        }
    };
    breaks("messages-cross", "INT-16", asking(chatter));
}

/// These mostly wait, so they run side by side.
#[test]
fn what_never_happens_fails() {
    thread::scope(|scope| {
        for (id, requirement, habit) in [
            ("stream-answers-a-ping", "CON-4", Habit::Nothing),
            ("stream-keeps-the-order", "CON-12", Habit::Nothing),
            ("stream-takes-up-a-new-group", "CON-12", Habit::Nothing),
            ("stream-breaks-during-a-replay", "CON-14", Habit::Nothing),
            ("stream-leaves-a-silent-call", "CON-8", Habit::Nothing),
            ("stream-keeps-the-order", "CON-1", Habit::NeverDials),
            ("stream-keeps-the-order", "CON-29", Habit::NumbersNothing),
            ("stream-adds-a-group-in-place", "CON-6", Habit::Redials),
            ("stream-skips-unknown-frames", "CON-7", Habit::HangsUp),
            ("stream-keeps-an-idle-call", "CON-24", Habit::HangsUp),
        ] {
            scope.spawn(move || {
                let mut naive = NaiveStream::new(habit);
                let stop = stop(id, SHORT, |line, link| naive.exchange(line, link));
                assert_eq!(stop.failure.broken, Some(requirement), "{id}: {stop:?}");
            });
        }
        scope.spawn(|| {
            let no_timeout = |line: &mut Value| {
                if let Some(timeout) = line.pointer_mut("/host/timeout_ms") {
                    *timeout = 3_600_000.into();
                }
            };
            let stop = stop("callback-times-out", SHORT, asking(no_timeout));
            assert_eq!(stop.failure.broken, Some("CBK-6"), "{stop:?}");
        });
        let hang = answering("poll", |told| told["outcome"] = "running".into());
        assert_eq!(stop("messages-cross", SHORT, hang).failure.broken, Some("INT-16"));
    });
}
