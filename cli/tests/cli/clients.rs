//! `conform --client`, on the reference's MLS client and on adapters that do not behave.

use std::fs;

use lockstep_conformance::ClientSuite;
use serde_json::{Value, json};

use crate::{LOCKSTEP, Ran, lockstep};

fn conform(client: &str, only: &str) -> Ran {
    let flags = ["--json", "--level", "hardened", "--timeout", "30s"];
    lockstep(&[&["conform", "--client", client, "--only", only], &flags[..]].concat())
}

fn reference() -> String {
    format!("'{LOCKSTEP}' adapter")
}

/// A shell script that says hello with these `supports`, and goes on with `rest`.
fn shell(supports: Value, rest: &str) -> String {
    let hello = json!({ "version": 1, "name": "shell", "supports": supports });
    format!("read line; echo '{hello}'; {rest}")
}

/// The cases mostly wait, so several run side by side.
#[test]
fn the_reference_passes_every_case() {
    let flags = ["--json", "--level", "hardened", "--jobs", "6"];
    let report = lockstep(&[&["conform", "--client", &reference()], &flags[..]].concat()).json();
    let cases = report["cases"].as_array().unwrap();
    for case in cases {
        assert_eq!(case["status"], "passed", "{case:#}");
    }
    let suite = ClientSuite::built_in().with_schedules(0, None);
    assert!(suite.ids().len() >= 140);
    assert!(cases.iter().map(|case| &case["id"]).eq(suite.ids()));
}

/// Two processes, so that no member can lean on another's memory.
#[test]
fn members_with_xmtp_identities_are_dealt_to_two_adapters() {
    let directory = tempfile::tempdir().unwrap();
    let heard = directory.path().join("heard");
    let first = format!("{} --xmtp", reference());
    let second = format!("tee -a '{}' | {first}", heard.display());
    let clients = ["conform", "--client", &first, "--client", &second];
    let ran = lockstep(
        &[&clients[..], &["--level", "hardened", "--only", "swept-proposal", "--json"]].concat(),
    );
    assert_eq!((ran.code, &ran.json()["skipped"]), (0, &json!(0)), "{}", ran.stdout);
    let heard = fs::read_to_string(heard).unwrap();
    assert!(heard.contains(r#""member":"bob""#) && !heard.contains(r#""member":"alice""#));
}

#[test]
fn a_failure_shows_its_requirement_step_and_both_sides() {
    // Bob's write lands, and is reported as failed whenever the tester asks about that call.
    let lie = r#"call=none; while read -r line; do
        case $line in *'"value":"b"'*) call=${line#*'"call":'}; call=${call%%[!0-9]*} ;; esac
        printf '%s\n' "$line" >&3; read -r answer <&4
        case $line$answer in *'"call":'$call[!0-9]*applied*) answer='{"outcome":"failed"}' ;; esac
        printf '%s\n' "$answer"
    done"#;
    let directory = tempfile::tempdir().unwrap();
    let (path, adapter) = (directory.path().display(), reference());
    let client = format!("cd '{path}'; mkfifo in out; {adapter} <in >out & exec 3>in 4<out; {lie}");

    let ran = conform(&client, "client-writes-in-turn");
    let case = &ran.json()["cases"][0];
    assert_eq!((ran.code, &case["broken"]), (1, &json!("INT-11")), "{case}");
    assert_eq!(case["step"], r#"3: bob writes "b""#);
    assert_eq!(json!([case["expected"], case["actual"]]), json!(["applied or unknown", "failed"]));
    assert!(case["replay"].as_str().unwrap().ends_with("--only client-writes-in-turn"));
}

#[test]
fn a_schedule_that_fails_is_shrunk_drawn_and_saved_and_plays_again() {
    // Every member shows an intent that never ends.
    let client = format!(r#"{} | sed -u 's/"pending":0/"pending":1/'"#, reference());
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("saved.jsonl");
    let file = file.to_str().unwrap();
    let only = "client-random-races-5-1";
    let svg = directory.path().join("failure.svg");
    let svg = svg.to_str().unwrap();
    let flags = ["--seed", "5", "--only", only, "--save", file, "--trace-out", svg];
    let ran = lockstep(&[&["conform", "--client", &client], &flags[..]].concat());
    assert_eq!(ran.code, 1);
    assert!(ran.stdout.contains("!     BREAKS INT-16: alice has intents"), "{}", ran.stdout);
    assert!(fs::read_to_string(svg).unwrap().contains("Violated: INT-16"));

    let replay = ran.stdout.lines().find_map(|line| line.trim().strip_prefix("Replay")).unwrap();
    let words = shlex::split(replay).unwrap();
    assert_eq!(words[1..], ["conform", "--client", &client, "--play", r#"{"steps":[]}"#]);
    let replayed = lockstep(&words[1..].iter().map(String::as_str).collect::<Vec<_>>());
    assert!(replayed.code == 1 && replayed.stdout.contains("BREAKS INT-16"), "{}", replayed.stdout);

    let saved: Value = serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    assert_eq!(json!([saved["kind"], saved["input"]["steps"]]), json!(["client", []]));
    let again = lockstep(&["conform", "--client", &client, "--vectors", file, "--json"]);
    let cases = &again.json()["cases"];
    let expected = json!([format!("{only}-saved"), "INT-16", null]);
    assert_eq!((again.code, json!([cases[0]["id"], cases[0]["broken"], cases[1]])), (1, expected));
}

#[test]
fn what_an_adapter_lacks_is_skipped_and_that_alone_is_no_pass() {
    let declines = r#"while read line; do echo '{"unsupported":"not today"}'; done"#;
    for (client, why) in [
        (shell(json!(["intents"]), ""), "the adapter does not support `client`"),
        (shell(json!(["client"]), ""), "the adapter does not support `guard`"),
        (shell(json!(["client", "guard"]), declines), "not today"),
    ] {
        let ran = conform(&client, "client-guard-loses-a-race");
        let case = &ran.json()["cases"][0];
        assert_eq!(
            (ran.code, json!([case["status"], case["message"]])),
            (3, json!(["skipped", why]))
        );
    }
    let misspelt = conform(&shell(json!(["clients"]), ""), "*");
    assert_eq!(misspelt.code, 3);
    assert!(misspelt.json()["warnings"][0].as_str().unwrap().contains("`clients`"));
}

#[test]
fn an_adapter_that_exits_or_talks_nonsense_fails_each_case() {
    for (rest, why) in [
        ("exit 3", "ended without an answer"),
        ("while read line; do echo {}; done", "missing field `inbox`"),
        (r#"while read line; do echo '{"inbox":"i","group":"g"}'; done"#, "not hex"),
    ] {
        let ran = conform(&shell(json!(["client"]), rest), "client-race-t*");
        let report = ran.json();
        assert_eq!((ran.code, &report["failed"]), (1, &json!(3)), "{report}");
        assert!(report["cases"][2]["message"].as_str().unwrap().contains(why), "{report}");
    }
}

#[test]
fn bad_usage_exits_2() {
    for (ran, hint) in [
        (conform("no-such-command", "*"), "not found"),
        (conform(&reference(), "no-such-case"), "no case matches"),
        (lockstep(&["conform", "--client", "a", "--adapter", "b"]), "cannot be used with"),
        (lockstep(&["conform", "--client", "a", "--jobs", "0"]), "--jobs"),
        (lockstep(&["conform", "--adapter", "a", "--jobs", "2"]), "cannot be used with"),
        (lockstep(&["conform", "--client", "a", "--vectors", "no-such-file"]), "no-such-file"),
        (lockstep(&["conform", "--client", "a", "--play", "{"]), "the schedule is malformed"),
        (
            lockstep(&["conform", "--client", "a", "--trace-out", "a.itf.json"]),
            ".svg, .mmd or .html",
        ),
    ] {
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""));
        assert!(ran.stderr.contains(hint), "{}", ran.stderr);
    }
}
