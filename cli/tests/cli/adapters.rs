//! `conform --adapter`, with adapters that behave and adapters that do not.

use serde_json::{Value, json};

use crate::{LOCKSTEP, Ran, lockstep};

const HELLO: &str = r#"read line; echo '{"version":1,"name":"shell","supports":["intents"]}'"#;

fn conform(adapter: &str, only: &str, more: &[&str]) -> Ran {
    lockstep(&[&["conform", "--json", "--adapter", adapter, "--only", only], more].concat())
}

fn statuses(report: &Value) -> Vec<&str> {
    report["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["status"].as_str().unwrap())
        .collect()
}

#[test]
fn the_reference_passes_over_pipes() {
    let ran = conform(&format!("'{LOCKSTEP}' adapter"), "*", &["--level", "hardened"]);
    let report = ran.json();
    assert_eq!((ran.code, &report["failed"], &report["skipped"]), (0, &json!(0), &json!(0)));
    assert!(report["passed"].as_u64() > Some(500));
}

#[test]
fn a_crash_a_hang_or_rubbish_fails_one_case_and_the_run_goes_on() {
    for (misbehaviour, message) in [
        ("exit 7", "exit status: 7"),
        ("sleep 600", "no answer in 1s"),
        ("echo starting up; sleep 600", "logs belong on standard error"),
        ("echo '{\"cursor\":\"x\"}'; sleep 600", "answer.cursor"),
        ("yes | tr -d '\\n'", "longer than 16 MiB"),
    ] {
        // It misbehaves the first time that it is started, and is the reference from then on.
        let directory = tempfile::tempdir().unwrap();
        let mark = directory.path().join("started");
        let adapter = format!(
            "test -e '{0}' && exec '{LOCKSTEP}' adapter; touch '{0}'; {HELLO}; read line; {misbehaviour}",
            mark.display()
        );
        let ran = conform(&adapter, "libxmtp-3292", &["--timeout", "1s"]);
        let report = ran.json();
        assert_eq!((ran.code, statuses(&report)), (1, vec!["failed", "passed"]), "{misbehaviour}");
        let said = report["cases"][0]["message"].as_str().unwrap();
        assert!(said.contains(message), "{said}");
    }
}

#[test]
fn an_adapter_that_never_says_hello_fails_every_case() {
    let ran = conform("true", "libxmtp-3292", &[]);
    assert_eq!((ran.code, statuses(&ran.json())), (1, vec!["failed", "failed"]));
}

#[test]
fn what_an_adapter_does_not_support_is_skipped() {
    let declines =
        format!(r#"{HELLO}; while read line; do echo '{{"unsupported":"not yet"}}'; done"#);
    let ran = conform(&declines, "report-*", &[]);
    let report = ran.json();
    assert_eq!((ran.code, &report["passed"], &report["failed"]), (0, &json!(0), &json!(0)));
    let reasons: Vec<_> =
        report["cases"].as_array().unwrap().iter().map(|case| &case["message"]).collect();
    for reason in [
        "not yet",
        "the adapter does not support `guard`",
        "the adapter does not support `subscribe`",
    ] {
        assert!(reasons.contains(&&json!(reason)), "{reason}");
    }
}

#[test]
fn a_hardened_failure_changes_the_exit_code_only_on_request() {
    let idle = format!("{HELLO}; while read line; do echo '{{}}'; done");
    let code = |level| conform(&idle, "report-libxmtp-3474", &["--level", level]).code;
    assert_eq!((code("core"), code("hardened")), (0, 1));
}
