//! `replay --client`, on traces that earlier releases saved.

use serde_json::json;

use crate::{LOCKSTEP, Ran, lockstep};

fn replay(model: &str, client: &str, flags: &[&str]) -> Ran {
    let file = format!("../model/tests/traces/{model}.itf.json");
    lockstep(&[&["replay", &file, "--client", client], flags].concat())
}

#[test]
fn the_reference_passes_and_each_step_says_what_happened() {
    let ran = replay("intents", &format!("'{LOCKSTEP}' adapter"), &[]);
    assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    for words in ["  1. Alice is asked", "> alice sends", "does not appear in 3 plays"] {
        assert!(ran.stdout.contains(words), "no `{words}` in {}", ran.stdout);
    }
}

#[test]
fn a_client_without_the_feature_is_no_pass() {
    let hello = json!({ "version": 1, "name": "shell", "supports": ["client", "migrated"] });
    let ran = replay("guard", &format!("read line; echo '{hello}'; cat >/dev/null"), &["--json"]);
    let report = ran.json();
    assert_eq!((ran.code, &report["verdict"]), (3, &json!("not_staged")));
    assert_eq!(report["unstaged_step"], 1);
    assert_eq!(report["reason"], "the adapter does not support `guard`");
}

#[test]
fn an_adapter_that_does_not_answer_leaves_the_run_undecided() {
    let ran = replay("intents", "cat >/dev/null", &["--json", "--timeout", "50ms"]);
    assert_eq!((ran.code, &ran.json()["verdict"]), (3, &json!("undecided")));
}

#[test]
fn bad_input_exits_2() {
    for (ran, hint) in [
        (replay("seam", "true", &[]), "these models can: intents, guard, membership"),
        (replay("intents", "no-such-command", &[]), "not found"),
        (replay("intents", "true", &["--design", "reference"]), "cannot be used with"),
    ] {
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""));
        assert!(ran.stderr.contains(hint), "{}", ran.stderr);
    }
}
