//! The built-in vectors: complete, well formed, passed by what is right and failed by what is not.

use std::collections::BTreeSet;
use std::fs;

use lockstep_conformance::{Adapter, Report, Requirement, Status, Vectors, export, run, walk};
use lockstep_model::models;
use serde_json::{Value, json};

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
        for design in model.info().designs.iter().filter(|design| design.breaks.is_none()) {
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
        for design in model.info().designs.iter().filter(|design| design.breaks.is_some()) {
            let pattern = format!("{}-design-{}*", model.name(), design.name);
            let vectors = Vectors::built_in().only(&pattern).unwrap();
            let report = play(&vectors, Adapter::model(model.name(), design.name).unwrap());
            let mut failures = report.cases.iter().filter(|case| case.status == Status::Failed);
            let visible = failures.any(|case| {
                case.failure
                    .as_ref()
                    .is_some_and(|why| why.broken.is_some() || why.expected.is_some())
            });
            assert!(visible, "{}: {:#?}", design.name, report.cases);
        }
    }
}

#[test]
fn every_must_has_a_vector() {
    let vectors = Vectors::built_in();
    let covered: BTreeSet<_> = vectors.iter().flat_map(|vector| vector.requirements()).collect();
    let musts = Requirement::all().iter().filter(|requirement| requirement.text.contains("MUST"));
    let missing: Vec<_> = musts.map(|r| &r.id).filter(|id| !covered.contains(id)).collect();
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
fn an_export_is_small_fits_its_schema_and_reads_back() {
    let directory = tempfile::tempdir().unwrap();
    let files = export(directory.path()).unwrap();
    let schema = fs::read_to_string(directory.path().join("vector.schema.json")).unwrap();
    let validator = jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap();

    let vector_files = files.iter().filter(|file| file.extension().unwrap() == "jsonl");
    let text: String = vector_files.map(|file| fs::read_to_string(file).unwrap()).collect();
    assert!(text.len() < 5_000_000);
    for line in text.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        assert!(validator.is_valid(&case), "{}: {:?}", case["id"], validator.validate(&case));
        assert!(survives_javascript(&case), "{}", case["id"]);
    }
    assert!(
        !validator.is_valid(&json!({ "id": "x", "kind": "intents", "input": {}, "expect": {} }))
    );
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
