//! What a case comes to when its client cannot be judged, breaks two rules, or is only slow.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};

use super::{PATIENCE, answering, asking, liar, trial};
use crate::harness::{Judged, Link, Status};

fn verdict(judged: Judged) -> (Status, Option<&'static str>) {
    judged.map_or_else(|stop| (stop.status, stop.failure.broken), |()| (Status::Passed, None))
}

#[test]
fn a_failure_that_is_never_told_is_no_pass() {
    let mut silent = liar(answering("poll", |told| {
        if told["outcome"] == "failed" {
            told["outcome"] = "unknown".into();
        }
    }));
    let play = trial("message-always-refused", PATIENCE).play(&mut silent, 1);
    assert!(!play.deserves_another);
    assert_eq!(verdict(play.judged), (Status::Inconclusive, None));
}

#[test]
fn a_field_that_read_leaves_out_decides_nothing() {
    let changes: [(_, _, fn(&mut Value)); 4] = [
        ("messages-cross", Status::Inconclusive, |view| view["messages"] = Value::Null),
        ("writes-in-turn", Status::Inconclusive, |view| view["value"] = Value::Null),
        ("newer-member-adds-one-back", Status::Inconclusive, |view| view["invited_by"] = "".into()),
        ("messages-cross", Status::Failed, |view| *view = json!({})),
    ];
    for (id, status, change) in changes {
        let play = trial(id, PATIENCE).play(&mut liar(answering("read", change)), 1);
        assert_eq!(verdict(play.judged), (status, None), "{id}");
    }
}

#[test]
fn a_hardened_breach_hides_no_core_one() {
    let mut careless = liar(|mut line, link| {
        line.pointer_mut("/action/guard").map(Value::take);
        let is_read = line["op"] == "read";
        let mut answer = link.exchange(line)?;
        if is_read {
            answer["pending"] = 1.into();
        }
        Ok(answer)
    });
    let play = trial("guard-travels-alone", PATIENCE).play(&mut careless, 1);
    assert_eq!(verdict(play.judged), (Status::Failed, Some("INT-16")));
}

#[test]
fn a_node_that_loses_what_it_acknowledged_blames_no_core_rule() {
    let mut stuck = liar(answering("read", |view| view["pending"] = 1.into()));
    let play = trial("acknowledged-message-is-lost", PATIENCE).play(&mut stuck, 1);
    assert_eq!(verdict(play.judged), (Status::Failed, Some("INT-31")));
}

#[test]
fn a_race_that_did_not_happen_is_played_again() {
    // In the first play, Alice's write is said to be done, and only begins when she next syncs.
    let mut plays = 0;
    let mut late: Option<Value> = None;
    let mut slow = liar(|mut line, link: &mut dyn Link| {
        plays += usize::from(line["op"] == "start");
        if plays == 1 && line["action"]["value"] == "a" {
            late = Some(line);
            return Ok(json!({}));
        }
        if line["op"] == "poll" && late.as_ref().is_some_and(|it| it["call"] == line["call"]) {
            return Ok(json!({ "outcome": "applied" }));
        }
        if let Some(write) = late.take_if(|_| line["action"]["do"] == "sync") {
            line["action"] = write["action"].clone();
        }
        link.exchange(line)
    });
    assert_eq!(trial("race-two-writes", PATIENCE).judge(&mut slow), Ok(()));
    drop(slow);
    assert_eq!(plays, 2);
}

#[test]
fn a_write_in_one_envelope_is_legal() {
    let mut guarding = liar(asking(|line| {
        if line["action"]["value"] == "a" {
            line["action"]["guard"] = json!({ "equals": "s" });
        }
    }));
    let judged = trial("swept-proposal-by-a-write", PATIENCE).judge(&mut guarding);
    assert_eq!(verdict(judged), (Status::Skipped, None));
}

#[test]
fn an_interrupt_ends_a_wait_and_leaves_no_directory() {
    let trial = trial("stream-keeps-the-order", PATIENCE);
    let mut directory = PathBuf::new();
    // The wait for a Subscribe call asks the adapter nothing.
    let mut deaf = liar(|line, link| {
        if let Some(path) = line["directory"].as_str() {
            directory = path.into();
        }
        if line["op"] == "stream" {
            trial.limits.interrupt.request();
            return Ok(json!({}));
        }
        link.exchange(line)
    });
    let started = Instant::now();
    assert_eq!(trial.judge(&mut deaf).unwrap_err().failure.message, "the run was stopped");
    assert!(started.elapsed() < PATIENCE);
    drop(deaf);
    assert!(!directory.parent().unwrap().exists());
}
