//! `check` and `list`.

use serde_json::json;

use crate::words;

#[test]
fn a_violation_is_told_in_plain_words_and_exits_1() {
    let ran =
        words("check intents --design forget-on-send-error --set scenario=race --set intents=1");
    assert_eq!(ran.code, 1);
    assert!(ran.stdout.contains("3. Alice's commit is stored as #1."), "{}", ran.stdout);
    assert!(ran.stdout.contains("4. The reply to Alice is lost; the attempt is erased"));
}

#[test]
fn a_switch_has_the_effect_of_its_design() {
    let report = words("check guard --set scenario=aba --set guard_on_publish=off --json").json();
    assert_eq!((&report["design"], &report["verdict"]), (&json!("reference"), &json!("violated")));
    assert_eq!(report["bounds"][0]["members"], 2);
    let violation = &report["violations"][0];
    assert_eq!(
        (&violation["property"], &violation["requirements"]),
        (&json!("no-lost-update"), &json!(["GRD-4"]))
    );
    assert_eq!(violation["trace"].as_array().unwrap().len(), 7);
}

#[test]
fn a_search_that_is_cut_off_is_incomplete_and_exits_3() {
    for limit in ["--max-states 100", "--time 1ms"] {
        let ran = words(&format!("check seam {limit} --json"));
        assert_eq!((ran.code, &ran.json()["verdict"]), (3, &json!("incomplete")));
    }
}

#[test]
fn a_search_that_ends_holds_and_exits_0() {
    let ran = words("check guard --set scenario=aba --json");
    assert_eq!(
        (ran.code, &ran.json()["verdict"], &ran.json()["states"]),
        (0, &json!("holds"), &json!(1261))
    );
}

#[test]
fn a_switch_that_never_acts_exits_3_and_names_the_bound_that_it_needs() {
    let ran = words("check guard --set scenario=aba --set save_bytes=off");
    assert_eq!(ran.code, 3);
    for part in ["Branches never taken: ", "changed no step: save_bytes.", "add --set faults="] {
        assert!(ran.stdout.contains(part), "no `{part}` in {}", ran.stdout);
    }
    let report = words("check guard --set scenario=aba --set save_bytes=off --json").json();
    assert_eq!(report["unused_switches"], json!(["save_bytes"]));
    assert!(report["never_taken"].as_array().unwrap().contains(&json!("Crashed")));
}

#[test]
fn bounds_that_contradict_each_other_exit_2() {
    let ran = words("check guard --set calls=swap,write --set intents=1");
    assert_eq!((ran.code, ran.stderr.contains("set intents=2")), (2, true), "{}", ran.stderr);
}

#[test]
fn list_explains_every_part_of_a_model() {
    let text = words("list seam").stdout;
    for part in [
        "unsorted-fold",
        "sorted_fold",
        "wave-order",
        "envelopes",
        "d14n-overlap",
        "assuming that",
        "Remove and add one topic",
        "client.still_owed",
        "--find",
    ] {
        assert!(text.contains(part), "{part}");
    }
}
