//! The built-in vectors: complete, well formed, passed by what is right and failed by what is not.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use lockstep_conformance::{Adapter, Report, Requirement, Status, Vectors, export, run, walk};
use lockstep_model::models;
use serde_json::Value;

fn play(vectors: &Vectors, mut adapter: Adapter) -> Report {
    run(vectors, &mut adapter, |_| {}).unwrap()
}

#[test]
fn the_reference_walks_in_lockstep_with_every_model() {
    for model in models() {
        let walk = walk(&model);
        assert!(walk.divergence.is_none() && walk.transitions > 1_000, "{walk:#?}");
    }
}

#[test]
fn a_sound_design_fails_no_vector() {
    let vectors = Vectors::built_in();
    for model in models() {
        for design in model.info().designs.iter().filter(|it| it.breaks.is_none() && it.has_vector)
        {
            let report = play(&vectors, Adapter::model(model.name(), design.name).unwrap());
            let failed: Vec<_> =
                report.cases.iter().filter(|case| case.status == Status::Failed).collect();
            assert!(
                failed.is_empty() && report.counts.passed > 50,
                "{}: {failed:#?}",
                model.name()
            );
        }
    }
}

#[test]
fn every_faulty_design_fails_its_vector_on_a_visible_result() {
    for model in models() {
        let vectors = Vectors::built_in().only(&format!("{}-design-*", model.name())).unwrap();
        for design in model.info().designs.iter().filter(|it| it.breaks.is_some() && it.has_vector)
        {
            let own = format!("{}-design-{}", model.name(), design.name);
            let report = play(&vectors, Adapter::model(model.name(), design.name).unwrap());
            let mut failures = report
                .cases
                .iter()
                .filter(|case| case.id.starts_with(&own) && case.status == Status::Failed);
            let visible = failures.any(|case| {
                case.failure
                    .as_ref()
                    .is_some_and(|why| why.broken.is_some() || why.expected.is_some())
            });
            assert!(visible, "{}: {:#?}", design.name, report.cases);
        }
    }
}

/// The rules about what lies outside a core's steps, such as sockets, files and keys. No vector can show
/// them, so each is named by a file of live cases or of the reference's tests.
const BEYOND_VECTORS: &[&str] = &[
    "src/live/backend/cases",
    "src/live/client/cases",
    "src/live/node/cases",
    "../reference/tests",
    "../reference/src/shells/mls/engine/tests",
    "../cli/tests/node",
];

/// The first such rule of each page. Those before it all have vectors.
const FIRST_BEYOND_VECTORS: &[(&str, u32)] = &[("INT", 30), ("CON", 17), ("SUB", 35)];

/// The backend's other rules are about its store and its unary calls.
const STREAMS_OF_THE_BACKEND: RangeInclusive<u32> = 19..=32;

fn sources(directory: &Path) -> String {
    let mut text = String::new();
    for entry in directory.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            text += &sources(&path);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            text += &fs::read_to_string(path).unwrap();
        }
    }
    text
}

#[test]
fn every_must_has_a_vector_or_a_live_test() {
    let vectors = Vectors::built_in();
    let covered: BTreeSet<_> = vectors.iter().flat_map(|vector| vector.requirements()).collect();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tests: String =
        BEYOND_VECTORS.iter().map(|directory| sources(&root.join(directory))).collect();
    let named: BTreeSet<_> =
        tests.split(|c: char| c != '-' && !c.is_ascii_alphanumeric()).collect();

    let mut missing = Vec::new();
    for Requirement { id, text, .. } in Requirement::all() {
        let (page, number) = id.split_once('-').unwrap();
        let number: u32 = number.parse().unwrap();
        let is_beyond =
            FIRST_BEYOND_VECTORS.iter().any(|&(of, first)| of == page && number >= first)
                || page == "BKD" && !STREAMS_OF_THE_BACKEND.contains(&number);
        let is_tested = covered.contains(id) || (is_beyond && named.contains(id.as_str()));
        if text.contains("MUST") && !is_tested {
            missing.push(id.as_str());
        }
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_property_names_known_requirements() {
    for property in models().iter().flat_map(|model| model.info().properties) {
        assert!(!property.requirements.is_empty(), "{}", property.name);
        for id in property.requirements {
            assert!(Requirement::named(id).is_some(), "{id}");
        }
    }
}

#[test]
fn an_export_is_small_and_reads_back() {
    let directory = tempfile::tempdir().unwrap();
    let files = export(directory.path()).unwrap();
    let vector_files = files.iter().filter(|file| file.extension().unwrap() == "jsonl");
    let text: String = vector_files.map(|file| fs::read_to_string(file).unwrap()).collect();
    assert!(text.len() < 8_000_000);
    for line in text.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        assert!(survives_javascript(&case), "{}", case["id"]);
    }
    assert_eq!(
        Vectors::read(directory.path()).unwrap().iter().len(),
        Vectors::built_in().iter().len()
    );
}

fn survives_javascript(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_i64().is_some_and(|n| n.unsigned_abs() < 1 << 53),
        Value::Array(items) => items.iter().all(survives_javascript),
        Value::Object(fields) => fields.values().all(survives_javascript),
        _ => true,
    }
}
