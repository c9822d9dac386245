//! `replay`, `compare`, `simulate`, `explore`, `report`, `completions`, and the limits of a search.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::{lockstep, words};

#[test]
fn a_saved_trace_replays_and_becomes_vectors_that_expose_its_design() {
    let directory = tempfile::tempdir().unwrap();
    let [trace, vectors] = ["a b.itf.json", "v.jsonl"].map(|name| directory.path().join(name));
    let (file, cases) = (trace.to_str().unwrap(), vectors.to_str().unwrap());
    for (model, design) in [
        ("intents", "forget-on-send-error"),
        ("seam", "unsorted-fold"),
        ("connection", "no-watchdog"),
        ("callbacks", "nested-reorder"),
        ("registry", "committer-authority"),
    ] {
        let ran = lockstep(&[
            "check",
            model,
            "--design",
            design,
            "--max-states",
            "100000",
            "--trace-out",
            file,
        ]);
        assert_eq!(ran.code, 1, "{design}: {}", ran.stderr);
        assert_eq!(lockstep(&["replay", file, "--vector-out", cases]).code, 1);
        assert_eq!(lockstep(&["replay", file, "--design", "reference"]).code, 0);
        assert_eq!(lockstep(&["conform", "--level", "hardened", "--vectors", cases]).code, 0);

        let cases = lockstep_conformance::Vectors::read(&vectors).unwrap();
        let mut faulty = lockstep_conformance::Adapter::model(model, design).unwrap();
        assert!(
            lockstep_conformance::run(&cases, &mut faulty, |_| {}).unwrap().counts.failed > 0,
            "{design}"
        );
    }
}

#[test]
fn a_mixed_group_says_who_ran_what_and_its_trace_replays_and_becomes_vectors() {
    let directory = tempfile::tempdir().unwrap();
    let trace = directory.path().join("fork.itf.json");
    let trace = trace.to_str().unwrap();
    let vectors = directory.path().join("fork.jsonl");
    let vectors = vectors.to_str().unwrap();
    let line = "check intents --member alice=shipped --member bob=reference --property agreement \
                --max-states 5000 --json --trace-out";
    let mut args: Vec<_> = line.split(' ').collect();
    args.push(trace);
    let ran = lockstep(&args);
    assert_eq!(ran.code, 1, "{}", ran.stderr);
    let report = ran.json();
    assert_eq!(report["design"], "mixed");
    assert_eq!(report["members"][0]["design"], "shipped");
    let bob = json!({ "member": "Bob", "design": "reference", "switches_off": [] });
    assert_eq!(report["members"][1], bob);
    assert_eq!(report["violations"][0]["concerns"], json!(["Alice"]));

    let ran = lockstep(&["replay", trace, "--vector-out", vectors]);
    assert_eq!(ran.code, 1, "{}", ran.stderr);
    for said in ["mixed group\nAlice runs shipped", "Bob runs reference.", "concerns Alice."] {
        assert!(ran.stdout.contains(said), "{}", ran.stdout);
    }
    assert_eq!(lockstep(&["replay", trace, "--member", "alice=reference"]).code, 0);
    assert_eq!(lockstep(&["conform", "--level", "hardened", "--vectors", vectors]).code, 0);
}

#[test]
fn without_a_violation_or_a_witness_no_trace_is_written() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("none.svg");
    let ran = lockstep(&[
        "check",
        "guard",
        "--set",
        "scenario=garbage",
        "--trace-out",
        path.to_str().unwrap(),
    ]);
    assert_eq!((ran.code, path.exists(), ran.stderr.contains("not written")), (0, false, true));
}

#[test]
fn compare_names_the_switch_the_step_and_the_repair() {
    let ran = words("compare seam reference reference,sorted_fold=off --set scenario=d14n-fold");
    assert_eq!(ran.code, 0);
    for part in [
        "Merge the fold",
        "Violated: wave-order",
        "first differ at step 9",
        "wave-order      sorted_fold",
    ] {
        assert!(ran.stdout.contains(part), "no `{part}` in {}", ran.stdout);
    }
}

#[test]
fn a_comparison_in_json_names_each_of_its_parts() {
    let comparison = words("compare guard reference unguarded --set scenario=aba --json").json();
    let about = "Guard a write with the value that its caller expects (GRD-1)";
    let switch = json!({ "key": "guard_writes", "about": about, "values": ["on", "off"] });
    assert_eq!(comparison["switches"], json!([switch]));
    assert_eq!(comparison["violation"]["property"], "no-lost-update");
    assert_eq!(comparison["violated_in"], 1);
}

#[test]
fn simulate_is_violated_or_incomplete() {
    let found = words("simulate guard --design unguarded --seed 1 --time 60s --json");
    assert_eq!(
        (found.code, &found.json()["violations"][0]["property"]),
        (1, &json!("no-lost-update"))
    );
    let nothing = words("simulate guard --seed 1 --time 100ms --json");
    assert_eq!((nothing.code, &nothing.json()["verdict"]), (3, &json!("incomplete")));
}

#[test]
fn a_report_that_is_cut_off_is_written_and_exits_3() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("report.html");
    let ran = lockstep(&["report", "guard", "--max-states", "10", "--out", path.to_str().unwrap()]);
    assert_eq!((ran.code, path.exists()), (3, true), "{}", ran.stderr);
    assert!(ran.stdout.contains("its searches were cut off"), "{}", ran.stdout);
}

#[test]
fn a_report_is_on_the_design_and_the_bounds_that_were_asked_for() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("report.html");
    let line = "report seam seam --design no-gate --set scenario=commits --out";
    let mut args: Vec<_> = line.split(' ').collect();
    args.push(path.to_str().unwrap());
    assert_eq!(lockstep(&args).code, 0);
    let page = std::fs::read_to_string(path).unwrap();
    assert_eq!(page.matches("Model seam, design no-gate: ").count(), 1);
    assert!(
        page.contains("scenario=commits") && !page.contains("d14n-fold") && !page.contains("INT-")
    );
}

#[test]
fn find_exits_0_with_a_run_that_is_drawn_and_1_without() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("run.svg");
    let find = |expression| {
        let bounds = ["check", "guard", "--set", "scenario=aba"];
        lockstep(
            &[&bounds[..], &["--find", expression, "--trace-out", path.to_str().unwrap()]].concat(),
        )
    };
    assert_eq!((find("alice.epoch == 9").code, path.exists()), (1, false));
    let misspelt = find("alice.epcoh == 1");
    assert_eq!((misspelt.code, misspelt.stderr.contains("cursor, epoch")), (2, true));

    let found = find("alice.value == 'a' && bob.epoch < 1");
    assert_eq!((found.code, path.exists()), (0, true));
    let command = found.stdout.lines().find_map(|line| line.split_once(": lockstep ")).unwrap().1;
    let again =
        lockstep(&shlex::split(command).unwrap().iter().map(String::as_str).collect::<Vec<_>>());
    assert!(again.code == 0 && again.stdout.contains(command), "{}", again.stderr);
}

#[test]
fn an_audit_of_the_v3_binding_needs_every_switch_but_that_of_originators() {
    let ran = words("audit seam --set binding=v3 --set sequences=1 --json");
    let audit = ran.json();
    assert_eq!(ran.code, 0);
    for switch in audit["switches"].as_array().unwrap() {
        let is_needed = switch["name"] != "fresh_originators";
        assert_eq!(switch["verdict"], if is_needed { "needed" } else { "unexercised" }, "{switch}");
        assert_eq!(switch["property"].is_string() && switch["trace"].is_array(), is_needed);
    }
}

#[test]
fn a_memory_cap_stops_a_search() {
    let ran = words("check intents --set scenario=wide --max-memory 100MiB --json");
    assert_eq!((ran.code, &ran.json()["cut_off"]), (3, &json!("the memory cap was reached")));
}

#[test]
fn the_first_counterexample_comes_while_the_search_goes_on() {
    // These bounds have no end, so the search is still running whenever the test has read this far.
    let arguments = "check intents --design forget-on-send-error --set faults=6 --set members=4 --max-states 999999999";
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstep"));
    let mut child = command.args(arguments.split(' ')).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first: Vec<_> = lines.take_while(|line| !line.starts_with("The search goes on")).collect();
    assert!(child.try_wait().unwrap().is_none());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(first.contains(&"Violated: agreement (INT-5)".into()), "{first:?}");

    let whole =
        words("check intents --design forget-on-send-error --set scenario=race --max-states 5000")
            .stdout;
    assert_eq!(whole.matches("Violated: agreement").count(), 1);
    assert!(whole.contains("Violated: truthful-result"), "{whole}");
}

#[test]
fn shards_divide_the_searches_between_them() {
    let searches = |shard: &str| {
        let ran = words(&format!("verify --deep --max-states 10 --json --shard {shard}"));
        assert_eq!(ran.code, 3);
        let models = ran.json()["models"].as_array().unwrap().clone();
        let designs = models.iter().flat_map(|model| model["designs"].as_array().unwrap());
        designs
            .map(|d| format!("{} {} {}", d["model"], d["design"], d["bounds"]))
            .collect::<Vec<_>>()
    };
    let (all, parts) = (searches("1/1"), ["1/3", "2/3", "3/3"].map(searches));
    assert_eq!(parts.concat().len(), all.len());
    assert_eq!(BTreeSet::from_iter(parts.concat()), BTreeSet::from_iter(all));
    assert_eq!(searches("0/3"), parts[2]);
}

#[test]
fn a_busy_port_is_a_clear_error() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ran = words(&format!("explore guard --listen {}", taken.local_addr().unwrap()));
    assert_eq!((ran.code, ran.stderr.contains("cannot listen on 127.0.0.1")), (2, true));
}

#[test]
fn completions_know_commands_models_and_designs() {
    let script = words("completions bash").stdout;
    assert!(
        ["simulate", "registry", "unsorted-fold", "--trace-out"]
            .iter()
            .all(|word| script.contains(word))
    );
}
