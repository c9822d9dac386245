//! The command as its users see it: output, JSON fields and exit codes.

#[cfg(unix)]
mod adapters;
#[cfg(all(unix, feature = "live"))]
mod clients;
mod models;
#[cfg(all(unix, feature = "live"))]
mod replays;
#[cfg(unix)]
mod reports;
#[cfg(unix)]
mod schedules;
mod workbench;

use std::process::Command;

use serde_json::Value;

const LOCKSTEP: &str = env!("CARGO_BIN_EXE_lockstep");

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }
}

fn lockstep(args: &[&str]) -> Ran {
    let output = Command::new(LOCKSTEP).args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// The reference adapter, with a `sed` script applied to each of its answers.
#[cfg(unix)]
fn edited(script: &str) -> String {
    let unbuffered = if cfg!(target_os = "linux") { "-u" } else { "-l" };
    format!("'{LOCKSTEP}' adapter | sed {unbuffered} '{script}'")
}

/// Runs a command line whose arguments hold no spaces.
fn words(line: &str) -> Ran {
    lockstep(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn bad_usage_exits_2_and_says_what_is_valid() {
    for (line, hint) in [
        ("check intent", "choose from: intents, guard, seam"),
        ("list intent", "choose from: intents, guard, seam"),
        ("check guard --design ungarded", "unguarded"),
        ("check guard --set member=3", "members"),
        ("check guard --set members=9", "from 2 to 4"),
        ("check guard --set scenario=x", "swap, absent"),
        ("check guard --set members", "KEY=VALUE"),
        ("check guard --member eve=shipped", "choose from: Alice, Bob, Carol, Dave"),
        ("check guard --member bob=shiped", "choose from: reference, unguarded"),
        ("check guard --member bob", "NAME=DESIGN"),
        ("check guard --member bob=", "NAME=DESIGN"),
        ("check guard --member bob=shipped --member BOB=reference", "Bob is given a design twice"),
        ("check guard --member carol=shipped", "Carol is in no scenario that is searched"),
        ("check seam --member alice=shipped", "`seam` has no members"),
        ("check guard --time 5", "unit"),
        ("check guard --max-memory 512", "unit"),
        ("check guard --always true --property aba", "cannot be used with"),
        ("audit guard --design ungarded", "unguarded"),
        ("report --design shiped", "shipped"),
        ("report seam guard --set topics=1", "unknown bound or switch `topics`"),
        ("check guard --property nope", "no-lost-update"),
        ("check guard --trace-out x.png", ".svg, .mmd, .html, .itf.json"),
        ("compare guard shipped referense", "reference"),
        ("compare guard shipped reference,faults=0", "unknown switch `faults`"),
        ("compare guard shipped reference,a\nb=on", r"unknown switch `a\nb`"),
        ("replay Cargo.toml", "Cargo.toml: this is no ITF trace"),
        ("verify --shard 4/3", "I/N"),
        ("conform --only no-such-case", "no case matches"),
        ("conform --vectors no-such-file", "no-such-file"),
        ("conform --kind intent", "choose from: intents, subscribe"),
        ("conform --level strict", "core, hardened"),
        ("conform --known-failing no-such-file", "no-such-file"),
        ("conform --binding v3", "--node"),
        ("conform --node http://127.0.0.1:0", "--binding"),
        ("conform --node http://127.0.0.1:0 --binding v4", "v3, d14n"),
        ("conform --node http://127.0.0.1:0 --binding v3", "no connection"),
        ("conform --node ftp://127.0.0.1:0 --binding v3", "http:// or https://"),
        ("validate no-such-file", "no-such-file"),
        ("conform --adapter no-such-command", "not found"),
    ] {
        let ran = words(line);
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{line}");
        assert!(ran.stderr.contains(hint), "{line}: {}", ran.stderr);
    }
}

#[test]
fn exported_vectors_can_be_run() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new dir");
    assert_eq!(lockstep(&["vectors", "export", path.to_str().unwrap()]).code, 0);
    let file = path.join("reports.jsonl");
    let ran = lockstep(&["conform", "--json", "--vectors", file.to_str().unwrap()]);
    let lines = std::fs::read_to_string(file).unwrap().lines().count();
    assert_eq!((ran.code, &ran.json()["passed"]), (0, &lines.into()));
}

#[test]
fn the_demo_loses_an_update_then_keeps_it_and_nobody_forks() {
    let ran = words("demo");
    assert_eq!(
        (ran.code, ran.stdout.matches("All three agree.").count()),
        (0, 3),
        "{}",
        ran.stderr
    );
    let mut rest = ran.stdout.as_str();
    for part in [
        "update is lost",
        "superseded",
        "into \"eggs milk tea\": applied",
        "update is kept",
        "reply is lost",
        "\"eggs milk rice tea\" is applied",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in {}", ran.stdout)).1;
    }
}
