//! Rendering, replay, simulation and comparison.

use std::sync::Arc;

use lockstep_model::{Format, Model, Progress, Query, SavedTrace, TraceError, UsageError};
use lockstep_model::{Verdict, Violation, models};
use serde_json::Value;

fn known(model: &Model, design: &str) -> Violation {
    model.check(&Query::new(design).first_violation()).unwrap().violations.remove(0)
}

fn faulty() -> impl Iterator<Item = (Model, &'static str, &'static str)> {
    models().into_iter().flat_map(|model| {
        let designs = model.info().designs.into_iter();
        designs.filter_map(move |design| Some((model.clone(), design.name, design.breaks?)))
    })
}

#[test]
fn every_counterexample_replays_on_its_design_and_not_on_the_reference() {
    for (model, design, property) in faulty() {
        let violation = known(&model, design);
        let itf = violation.render(Format::Itf);
        let saved = SavedTrace::parse(&itf).unwrap();
        let own = model.replay(&saved, &saved.query()).unwrap();
        assert_eq!(own.violations.first().map(|v| v.property), Some(property), "{design}");
        assert_eq!(own.trace.steps, violation.trace.steps);
        let repaired = model.replay(&saved, &saved.query_on("reference")).unwrap();
        assert!(repaired.violations.is_empty(), "{design}");

        let itf: Value = serde_json::from_str(&itf).unwrap();
        let (vars, states) = (itf["vars"].as_array().unwrap(), itf["states"].as_array().unwrap());
        assert_eq!(states.len(), violation.trace.steps.len() + 1);
        for state in states {
            let is_plain =
                |value: &Value| !value.is_number() && value.get("#unserializable").is_none();
            assert_eq!(state.as_object().unwrap().len(), vars.len() + 1);
            assert!(
                vars.iter().all(|name| state.get(name.as_str().unwrap()).is_some_and(is_plain))
            );
        }
        assert_eq!(itf["loop"].as_u64().map(|at| at as usize), violation.trace.repeats_from);
    }
}

/// Each was written by the first release, and must replay in every later one.
#[test]
fn traces_of_version_1_still_violate() {
    for model in models() {
        let path = format!("{}/tests/traces/{}.itf.json", env!("CARGO_MANIFEST_DIR"), model.name());
        let saved = SavedTrace::parse(&std::fs::read_to_string(path).unwrap()).unwrap();
        let replay = model.replay(&saved, &saved.query()).unwrap();
        assert_eq!(replay.violations[0].property, saved.property());
    }
}

#[test]
fn a_trace_that_is_damaged_or_newer_is_refused() {
    let model = Model::named("intents").unwrap();
    let itf = known(&model, "forget-on-send-error").render(Format::Itf);
    let newer = SavedTrace::parse(&itf.replace("\"version\": 1", "\"version\": 2"));
    assert_eq!(newer.unwrap_err(), TraceError::Version("2".into()));
    assert_eq!(SavedTrace::parse(r#"{"vars":[],"states":[]}"#).unwrap_err(), TraceError::Foreign);
    assert!(matches!(SavedTrace::parse(&itf[..itf.len() / 2]), Err(TraceError::Malformed(_))));

    let saved = SavedTrace::parse(&itf.replace("Store(Alice)", "Store(Bob)")).unwrap();
    let impossible = UsageError::Impossible { step: 3, action: "Store(Bob)".into() };
    assert_eq!(model.replay(&saved, &saved.query()).unwrap_err(), impossible);
}

#[test]
fn a_step_shows_only_what_it_changed_and_a_loop_is_marked() {
    let fork = known(&Model::named("intents").unwrap(), "forget-on-send-error");
    assert_eq!(fork.trace.changes[4], ["Alice: cursor 0 → 1"]);

    let chase = known(&Model::named("callbacks").unwrap(), "non-idempotent-merge");
    assert!(chase.to_string().contains("repeat for ever"));
    assert!(chase.render(Format::Mermaid).contains("    loop for ever\n"));
    assert!(chase.render(Format::Svg).contains("stroke-dasharray=\"6 4\""));
    assert!(!fork.render(Format::Svg).contains("stroke-dasharray=\"6 4\""));
}

#[test]
fn text_stays_text_in_every_format() {
    let mut violation = known(&Model::named("guard").unwrap(), "unguarded");
    violation.about = "<script>alert(1)</script>; end #x";
    violation.rules = vec![violation.about.into()];
    violation.trace.outcome = violation.rules.clone();
    for format in [Format::Svg, Format::Html, Format::Mermaid] {
        let file = violation.render(format);
        assert!(!file.contains("<script") && file.contains("alert(1)"), "{format:?}");
    }
    assert!(violation.render(Format::Mermaid).contains("#59; end #35;x"));
}

#[test]
fn the_diagram_in_the_readme_is_current() {
    let svg = known(&Model::named("intents").unwrap(), "forget-on-send-error").render(Format::Svg);
    assert_eq!(svg, include_str!("../../docs/lost-ack.svg"));
}

#[test]
fn random_walks_find_and_shrink_faults_and_prove_nothing() {
    for (name, design, shortest) in
        [("intents", "forget-on-send-error", 6), ("guard", "unguarded", 7), ("seam", "no-gate", 4)]
    {
        let (model, query) =
            (Model::named(name).unwrap(), Query::new(design).max_states(1_000_000));
        let query = query.property(known(&model, design).property);
        let [first, again] =
            [1, 1].map(|seed| model.simulate(&query, seed).unwrap().violations.remove(0));
        assert_eq!(first.trace.steps, again.trace.steps);
        assert!((shortest..3 * shortest).contains(&first.trace.steps.len()), "{first}");
        let saved = SavedTrace::parse(&first.render(Format::Itf)).unwrap();
        assert!(!model.replay(&saved, &saved.query()).unwrap().violations.is_empty());
    }
    for model in models() {
        let report = model.simulate(&Query::new("reference").max_states(50_000), 1).unwrap();
        assert_eq!(report.verdict, Verdict::Incomplete, "{:?}", report.violations);
    }
}

#[test]
fn random_walks_after_a_witness_alone_say_why_they_are_incomplete() {
    let query = Query::new("reference").property("aba").max_states(1);
    let report = Model::named("guard").unwrap().simulate(&query, 1).unwrap();
    let reason = "random walks cannot show that a property holds";
    assert_eq!((report.verdict, report.cut_off), (Verdict::Incomplete, Some(reason)));
}

/// A fixed-size state must not overflow, whatever a design does at the largest bounds.
#[test]
fn every_design_can_be_walked_in_the_largest_scenarios() {
    for (model, design, _) in faulty() {
        let info = model.info();
        let harmless = info.properties.iter().rfind(|p| p.kind != "liveness").unwrap().name;
        for scenario in info.wide.iter().chain(&info.deep) {
            let query = Query::new(design).set("scenario", scenario.name).property(harmless);
            let report = model.simulate(&query.max_states(1), 1).unwrap();
            assert!(report.depth > 0, "{design} takes no step in {}", scenario.name);
        }
    }
}

#[test]
fn a_repair_holds_and_needs_each_of_its_switches() {
    let model = Model::named("guard").unwrap();
    let query = |design| Query::new(design).property("no-lost-update").after_violation(1);
    let narrow = |design| query(design).set("scenario", "absent").set("faults", "1");
    let comparison = model.compare(&narrow("shipped"), &narrow("reference")).unwrap();
    let repair = &comparison.repairs[0];
    assert_eq!((repair.side, &repair.properties[..]), (0, &["no-lost-update"][..]));
    assert!(repair.smallest && repair.switches.contains(&"expect_absent"), "{repair:?}");

    // It is held to wider bounds than those of its comparison, so that is where each switch is needed.
    let verdict = |left_out: Option<&str>| {
        let on = repair.switches.iter().filter(|&&key| Some(key) != left_out);
        let repaired = on.fold(query("shipped"), |query, key| query.set(key, "on"));
        model.check(&repaired).unwrap().verdict
    };
    assert_eq!(verdict(None), Verdict::Holds, "{repair:?}");
    for &key in &repair.switches {
        assert_eq!(verdict(Some(key)), Verdict::Violated, "{key} of {repair:?}");
    }
}

#[test]
fn check_does_not_refute_a_repair_that_compare_gives() {
    let model = Model::named("guard").unwrap();
    let query = |design| Query::new(design).property("no-lost-update");
    let comparison = model.compare(&query("shipped"), &query("reference")).unwrap();
    let switches = &comparison.repairs[0].switches;
    let repaired = switches.iter().fold(query("shipped"), |query, key| query.set(key, "on"));
    assert_eq!(model.check(&repaired).unwrap().verdict, Verdict::Holds, "{switches:?}");
}

#[test]
fn designs_that_both_hold_are_told_apart_by_what_they_do() {
    let (model, query) =
        (Model::named("registry").unwrap(), |d| Query::new(d).set("scenario", "raised"));
    let comparison = model.compare(&query("reference"), &query("lookahead-gated")).unwrap();
    assert!(comparison.violation.is_none() && comparison.repairs.is_empty());
    assert_eq!(comparison.violated_in, None);
    assert_eq!(comparison.difference.unwrap().shared.steps.len(), 2);
    assert!(model.compare(&query("reference"), &query("reference")).unwrap().difference.is_none());
}

#[test]
fn a_search_can_be_followed_and_stopped() {
    let progress = Arc::new(Progress::default());
    let query = Query::new("reference").set("scenario", "wide").progress(Arc::clone(&progress));
    let search =
        std::thread::spawn(move || Model::named("intents").unwrap().check(&query).unwrap());
    while progress.states() < 5_000 && !search.is_finished() {
        std::thread::yield_now();
    }
    progress.stop("enough");
    let report = search.join().unwrap();
    assert_eq!((report.verdict, report.cut_off), (Verdict::Incomplete, Some("enough")));
    assert!(report.states >= 5_000 && progress.depth() > 0);
}
