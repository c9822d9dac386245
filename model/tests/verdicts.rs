//! A verdict says what its bounds never reached, and is no pass where that leaves the question open.

use lockstep_model::{Model, Query, Report, SavedTrace, UsageError, Verdict};

/// `settings` are as on the command line, with spaces between them.
fn query(design: &str, settings: &str) -> Query {
    let mut query = Query::new(design);
    for setting in settings.split_whitespace() {
        let (key, value) = setting.split_once('=').unwrap();
        query = query.set(key, value);
    }
    query
}

fn check(model: &str, query: &Query) -> Report {
    Model::named(model).unwrap().check(query).unwrap()
}

#[test]
fn a_design_whose_mistake_is_out_of_reach_says_so() {
    let report = check("intents", &query("trust-stale-echo", "scenario=race calls=write faults=0"));
    assert_eq!(report.verdict, Verdict::Holds);
    assert_eq!(report.unused_switches, ["check_message_window"]);
    assert!(report.never_taken.contains(&"MessageTooOld"));
    assert!(!report.never_taken.contains(&"RaceLost"));
    assert_eq!(report.needs[0].switch, "check_message_window");
}

#[test]
fn a_switch_that_was_turned_off_and_never_acted_leaves_the_question_open() {
    let settings = "scenario=v3-overlap envelopes=2 ordered_commits=off fail_on_overflow=off \
                    fail_on_read_error=off";
    let report = check("seam", &query("reference", settings));
    assert_eq!((report.verdict, report.exhaustive), (Verdict::Incomplete, true));
    let needs: Vec<_> = report.needs.iter().map(|need| (need.switch, need.set.join(" "))).collect();
    assert_eq!(
        needs,
        [
            ("ordered_commits", "slow_commits=on".into()),
            ("fail_on_overflow", "queue=1".into()),
            ("fail_on_read_error", "read_failures=on".into())
        ]
    );
}

#[test]
fn the_settings_that_a_switch_is_said_to_need_make_it_act() {
    for switch in ["check_message_window", "dedupe_stream", "expect_absent", "save_bytes"] {
        let settings = format!("scenario=three intents=2 {switch}=off");
        let report = check("intents", &query("reference", &settings));
        assert_eq!(
            (report.verdict, &report.unused_switches[..]),
            (Verdict::Incomplete, &[switch][..])
        );

        let settings = format!("{settings} {}", report.needs[0].set.join(" "));
        let again = check("intents", &query("reference", &settings).max_states(100_000));
        assert!(!again.unused_switches.contains(&switch), "{settings}");
    }
}

#[test]
fn a_switch_that_acts_and_breaks_nothing_holds() {
    let report =
        check("intents", &query("reference", "scenario=race faults=0 one_commit_in_flight=off"));
    assert_eq!((report.verdict, report.unused_switches.len()), (Verdict::Holds, 0));
}

#[test]
fn a_violation_stands_beside_an_unused_switch() {
    let settings = "scenario=aba guard_on_publish=off save_bytes=off";
    let report = check("guard", &query("reference", settings));
    assert_eq!((report.verdict, report.unused_switches), (Verdict::Violated, vec!["save_bytes"]));
}

#[test]
fn a_property_that_is_asked_for_needs_its_witness() {
    for (scenario, property, verdict) in [
        ("aba", "aba", Verdict::Holds),
        ("absent", "aba", Verdict::Incomplete),
        ("aba", "message-order", Verdict::Incomplete),
    ] {
        let query = Query::new("reference").set("scenario", scenario).property(property);
        assert_eq!(check("guard", &query).verdict, verdict, "{property} in {scenario}");
    }
}

#[test]
fn no_call_is_dropped_in_silence() {
    let error =
        Model::named("guard").unwrap().check(&query("reference", "calls=swap,write intents=1"));
    assert!(matches!(error, Err(UsageError::Conflict(why)) if why.contains("intents=2")));

    let longer =
        check("guard", &query("reference", "scenario=migrated faults=0 calls=swap,swap,write"));
    assert_eq!(longer.bounds[0]["intents"], 3);
    assert_eq!(longer.notes, ["In migrated, intents=3 follows from the bounds that were set."]);

    let fewer = check("guard", &query("reference", "scenario=aba intents=1"));
    assert_eq!(fewer.notes, ["In aba, calls=swap follows from the bounds that were set."]);
}

#[test]
fn the_faults_of_a_message_are_found_with_xmtps_own_numbers() {
    for (design, settings) in [
        ("trust-stale-echo", "window=3"),
        ("resend-readable-message", "window=3 attempts=3"),
        ("message-overtakes", "window=3"),
    ] {
        let report = check("intents", &query(design, settings).first_violation());
        assert_eq!(report.verdict, Verdict::Violated, "{design}");
    }
}

#[test]
fn bounds_that_cannot_follow_each_other_are_named() {
    let settings = "scenario=window window=3 peer= attempts=3 faults=0";
    let notes = check("intents", &query("reference", settings)).notes.join("\n");
    assert!(notes.contains("takes faults=3") && notes.contains("takes 4 commits"), "{notes}");
}

#[test]
fn a_repair_is_not_fitted_to_narrow_bounds() {
    // Nothing can fail within these, so they alone would call for no rule about faults.
    let narrow = "scenario=migrated calls=write,write faults=0";
    let [shipped, reference] =
        ["shipped", "reference"].map(|design| query(design, narrow).property("agreement"));
    let comparison = Model::named("guard").unwrap().compare(&shipped, &reference).unwrap();
    let repair = &comparison.repairs[0];
    assert_eq!(repair.switches, ["keep_attempt", "doubt_refusals", "keep_own_proposals"]);
    assert!(repair.wider_bounds.iter().any(|bounds| bounds["scenario"] == "wide"));
}

/// The first release had no rule for the order of messages, and its bounds could leave out a call.
#[test]
fn a_trace_from_before_a_safeguard_replays_without_it() {
    let saved = SavedTrace::parse(include_str!("traces/intents-overtaking.itf.json")).unwrap();
    let replay = Model::named("intents").unwrap().replay(&saved, &saved.query()).unwrap();
    assert_eq!((replay.violations[0].property, replay.skipped.len()), (saved.property(), 0));
    assert!(replay.trace.steps.iter().any(|step| step.contains("leaves as a message in epoch 1")));
}
