//! `conform --adapter`, with adapters that behave and adapters that do not.

use serde_json::{Value, json};

use crate::{LOCKSTEP, Ran, edited, lockstep};

const HELLO: &str = r#"read line; echo '{"version":1,"name":"shell","supports":["intents"]}'"#;

/// Every case of this kind needs nothing more, so none of them is skipped.
const HELLO_DECODE: &str = r#"read line; echo '{"version":1,"supports":["decode"]}'"#;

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
    let ran = conform(
        &format!("'{LOCKSTEP}' adapter"),
        // This is a sample with every kind of case in it. Other tests play all of them, without pipes.
        "*1",
        &["--level", "hardened", "--schedules", "2"],
    );
    let report = ran.json();
    assert_eq!((ran.code, &report["failed"], &report["skipped"]), (0, &json!(0), &json!(0)));
    assert!(report["passed"].as_u64() > Some(200));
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
fn what_an_adapter_does_not_support_is_skipped_and_is_no_pass() {
    let declines =
        format!(r#"{HELLO}; while read line; do echo '{{"unsupported":"not yet"}}'; done"#);
    let ran = conform(&declines, "report-*", &[]);
    let report = ran.json();
    assert_eq!((ran.code, &report["passed"], &report["failed"]), (3, &json!(0), &json!(0)));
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
fn a_failure_has_the_level_of_the_rule_that_it_breaks() {
    let case = "subscribe-v3-shutdown";
    let wrong_status = edited("s/UNAVAILABLE/ABORTED/");
    let ran = conform(&wrong_status, case, &[]);
    assert_eq!((ran.code, &ran.json()["cases"][0]["level"]), (0, &json!("hardened")));
    assert_eq!(conform(&wrong_status, case, &["--level", "hardened"]).code, 1);

    let never_started = edited(r#"s/{"send":{"started":{[^}]*}}}//"#);
    let ran = conform(&never_started, case, &[]);
    let case = &ran.json()["cases"][0];
    assert_eq!((ran.code, json!([case["level"], case["broken"]])), (1, json!(["core", "SUB-1"])));
}

#[test]
fn a_kind_that_is_claimed_or_asked_for_must_be_decided() {
    let misspelt = edited(r#"1s/"supports":.*/"supports":["intent"]}/"#);
    let ran = conform(&misspelt, "report-*", &[]);
    let report = ran.json();
    assert_eq!((ran.code, &report["verdict"]), (3, &json!("incomplete")));
    assert_eq!(report["undecided"], json!(["no case was decided, so nothing was tested"]));
    let warning = report["warnings"][0].as_str().unwrap();
    assert!(warning.contains("`intent`, which no case needs; choose from: intents"), "{warning}");

    let open = json!(["no case of the kind `subscribe` was decided"]);
    let no_binding = edited(r#"1s/"supports":.*/"supports":["intents","subscribe"]}/"#);
    let ran = conform(&no_binding, "report-*", &[]);
    assert_eq!((ran.code, &ran.json()["undecided"]), (3, &open));

    let one_kind = edited(r#"1s/"supports":.*/"supports":["intents"]}/"#);
    assert_eq!(conform(&one_kind, "report-*", &[]).code, 0);
    let ran = conform(&one_kind, "report-*", &["--kind", "intents", "--kind", "subscribe"]);
    assert_eq!((ran.code, &ran.json()["undecided"]), (3, &open));
}

#[test]
fn a_run_gives_up_on_an_adapter_that_keeps_hanging_or_crashing() {
    let ran = conform(
        &format!("{HELLO_DECODE}; sleep 600"),
        "p-*",
        &["--kind", "decode", "--timeout", "1s"],
    );
    let report = ran.json();
    assert_eq!((ran.code, statuses(&report)), (1, vec!["failed"; 3]));
    let why = report["cut_off"].as_str().unwrap();
    assert!(why.starts_with("the adapter gave no answer in 3 cases in a row, after 3 of"), "{why}");
    assert_eq!(ran.stderr.matches("; no answer in p-").count(), 3, "{}", ran.stderr);

    let report = conform(&format!("{HELLO_DECODE}; exit 1"), "*", &["--kind", "decode"]).json();
    assert_eq!(report["failed"], 25);
    assert!(report["cut_off"].as_str().unwrap().contains("restarted in 25 cases in a row"));
}

#[test]
fn a_signal_ends_the_adapter_and_keeps_the_report() {
    for signal in ["INT", "TERM", "HUP"] {
        let directory = tempfile::tempdir().unwrap();
        let junit = directory.path().join("junit.xml");
        // It declines one case, signals the runner in the next, and would then never end. Its child
        // holds standard error open, so `conform` returns only if that child is ended too.
        let adapter = format!(
            r#"{HELLO_DECODE}; read line; echo '{{"unsupported":"no"}}'; read line
            sleep 3600 & kill -s {signal} $PPID; wait"#
        );
        let more = ["--kind", "decode", "--timeout", "1h", "--junit", junit.to_str().unwrap()];
        let ran = conform(&adapter, "*", &more);
        let report = ran.json();
        assert_eq!((ran.code, statuses(&report)), (3, vec!["skipped"]), "{signal}");
        assert!(report["cut_off"].as_str().unwrap().starts_with("the run was stopped, after 1 of"));
        assert!(std::fs::read_to_string(junit).unwrap().contains("<error message=\"the run was"));
    }
}
