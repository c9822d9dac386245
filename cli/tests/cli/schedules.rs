//! Random schedules: seeded, shrunk, replayed and saved.

use std::process::Command;

use serde_json::{Value, json};

use crate::{edited, lockstep, words};

/// Its Pongs lose digits, which only a large nonce shows.
fn rounding() -> String {
    edited(r#"s/\("pong":"[0-9]\{9\}\)[0-9][0-9]*"/\1"/"#)
}

#[test]
fn a_failing_schedule_is_shrunk_replayed_and_saved() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("saved.jsonl");
    let file = file.to_str().unwrap();
    let adapter = rounding();
    let random = ["--only", "subscribe-random", "--seed", "5", "--fail-fast", "--save", file];
    let ran = lockstep(&[&["conform", "--json", "--adapter", &adapter], &random[..]].concat());
    let report = ran.json();
    let case = report["cases"].as_array().unwrap().last().unwrap();
    assert_eq!((ran.code, &report["failed"], &case["broken"]), (1, &json!(1), &json!("SUB-24")));
    assert_eq!(case["vector"]["input"]["steps"].as_array().unwrap().len(), 1, "{case}");

    let replay = format!("{} --json", case["replay"].as_str().unwrap());
    let again = Command::new("sh").args(["-c", &replay]).output().unwrap();
    let again: Value = serde_json::from_slice(&again.stdout).unwrap();
    assert_eq!(again["cases"], json!([case]));

    let saved = lockstep(&["conform", "--json", "--adapter", &adapter, "--vectors", file]);
    assert_eq!((saved.code, &saved.json()["cases"][0]["broken"]), (1, &json!("SUB-24")));
    assert_eq!(lockstep(&["conform", "--vectors", file]).code, 0);
}

#[test]
fn every_kind_has_as_many_schedules_as_are_asked_for() {
    let report = words("conform --json --only *-random-* --schedules 3 --seed 9").json();
    let cases = report["cases"].as_array().unwrap();
    let kinds = cases.chunk_by(|a, b| a["kind"] == b["kind"]);
    assert_eq!(Vec::from_iter(kinds.map(<[Value]>::len)), [3; 17]);
    assert!(cases.iter().all(|case| case["id"].as_str().unwrap().contains("-9-")));
}
