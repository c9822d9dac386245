//! What `conform` gives an implementer's CI: replay commands, JUnit and known failures.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Ran, edited, lockstep, words};

/// It fails both cases of `libxmtp-3292`, with markup in the message.
const BROKEN: &str = r#"read line; echo '{"version":1,"name":"<b>&","supports":["intents","guard","migrated"]}'
    while read line; do echo '{"failed":"<x> ]]> \u0001"}'; done"#;

fn conform(adapter: Option<&str>, known: &str, more: &[&str]) -> Ran {
    let list = tempfile::NamedTempFile::new().unwrap();
    fs::write(&list, known).unwrap();
    let mut args = vec!["conform", "--only", "libxmtp-3292", "--level=hardened"];
    args.extend(["--known-failing", list.path().to_str().unwrap()]);
    args.extend(adapter.iter().flat_map(|&adapter| ["--adapter", adapter]));
    lockstep(&[&args, more].concat())
}

#[test]
fn a_failure_gives_a_command_that_replays_just_that_case() {
    let report = conform(Some(BROKEN), "", &["--json"]).json();
    let case = &report["cases"][0];
    let replay = case["replay"].as_str().unwrap();
    let again = Command::new("sh").args(["-c", &format!("{replay} --json")]).output().unwrap();
    assert_eq!(again.status.code(), Some(1));
    let again: Value = serde_json::from_slice(&again.stdout).unwrap();
    assert_eq!(again["cases"], json!([case]));
    assert!(conform(Some(BROKEN), "", &[]).stdout.contains(replay));
}

#[test]
fn known_failures_are_excused_until_the_list_is_stale() {
    let list = "\u{feff}# Both of them.\r\n\r\n*libxmtp-3292*  # why\r\np-0001";
    assert_eq!(conform(Some(BROKEN), "", &[]).code, 1);
    let excused = conform(Some(BROKEN), list, &[]);
    assert_eq!((excused.code, excused.stdout.contains("Known failures: 2")), (0, true));

    let passed = conform(None, list, &[]);
    assert_eq!((passed.code, passed.stdout.matches(":3: report-libxmtp-3292").count()), (1, 2));
    let unmatched = conform(Some(BROKEN), &format!("{list}\ngone"), &[]);
    assert_eq!(
        (unmatched.code, unmatched.stdout.contains(":5: `gone` matches no case")),
        (1, true)
    );
}

#[test]
fn junit_agrees_with_the_exit_code_and_keeps_text_as_text() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("reports/junit.xml");
    for (adapter, known, failures) in
        [(Some(BROKEN), "", 2), (Some(BROKEN), "*", 0), (None, "*", 1), (None, "", 0)]
    {
        let ran = conform(adapter, known, &["--junit", path.to_str().unwrap()]);
        let xml = fs::read_to_string(&path).unwrap();
        assert_eq!((ran.code, xml.matches("<failure").count()), (failures.min(1) as i32, failures));
        assert!(!xml.contains("<x>") && !xml.contains("<b>") && !xml.contains("]]>"), "{xml}");
        assert_eq!(xml.contains("&lt;x&gt;"), adapter.is_some());
    }
}

#[test]
fn coverage_gives_the_fate_of_every_requirement() {
    // It has one binding, and answers a Ping with the wrong nonce.
    let adapter = edited(r#"1s/"d14n",//; s/"pong":"[0-9]*"/"pong":"424242"/"#);
    let args = ["conform", "--adapter", &adapter, "--only", "subscribe-*", "--coverage"];
    let report = lockstep(&[&args[..], &["--schedules", "0", "--json"]].concat()).json();
    let coverage = report["coverage"].as_array().unwrap();
    assert_eq!(coverage.len(), lockstep_conformance::Requirement::all().len());
    for (id, fate) in [
        ("SUB-6", "exercised"),
        ("SUB-24", "failed"),
        ("SUB-12", "skipped"),
        ("INT-5", "never_tested"),
    ] {
        let row = coverage.iter().find(|row| row["id"] == id).unwrap();
        assert_eq!(row["status"], fate, "{row}");
    }
    assert!(words("conform --only report- --coverage").stdout.contains("never tested"));
}

#[test]
fn the_digest_follows_the_suite_and_not_the_selection() {
    let suite = |flags: &str| words(&format!("conform --json {flags}")).json()["suite"].clone();
    let usual = suite("--only p-0001");
    assert_eq!(usual["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(usual, suite("--kind host"));
    assert_ne!(usual, suite("--only p-0001 --seed 1"));
}

#[test]
fn no_control_character_of_a_file_reaches_the_terminal() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let case = r#"{"id":"x","kind":"subscribe","input":{"setup":{"binding":"\u001b[2J\u009b"}},"expect":{}}"#;
    fs::write(&file, case).unwrap();
    let ran = lockstep(&["conform", "--vectors", file.path().to_str().unwrap()]);
    assert_eq!(ran.code, 2);
    assert!(ran.stderr.contains(r"unknown variant `\u{1b}[2J\u{9b}`"), "{}", ran.stderr);
}
