//! Vectors, traces, intent logs and saved schedules with parts swapped, dropped, repeated and made
//! extreme. Reading them may fail and so may judging them, but nothing panics or hangs.
//!
//! LOCKSTEP_FUZZ multiplies the number of rounds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use lockstep_conformance::{Adapter, Level, Validator, Vectors};
use lockstep_model::{Model, SavedTrace};
use serde_json::{Value, json};

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            for (n, item) in items.iter().enumerate() {
                pointers(item, format!("{at}/{n}"), all);
            }
        }
        Value::Object(fields) => {
            for (key, item) in fields {
                pointers(item, format!("{at}/{key}"), all);
            }
        }
        _ => {}
    }
    all.push(at);
}

fn damage(rng: &mut Rng, whole: &mut Value) {
    let mut all = Vec::new();
    pointers(whole, String::new(), &mut all);
    let [target, source] = [(); 2].map(|()| &all[rng.usize(..all.len())]);
    // A value from under the same key is the likeliest to get past the reader.
    let alike = all.iter().filter(|other| other.rsplit('/').next() == target.rsplit('/').next());
    let source =
        rng.choice(alike.collect::<Vec<_>>()).filter(|_| rng.u8(..4) > 0).unwrap_or(source);
    let donor = whole.pointer(source).cloned().unwrap_or_default();
    let Some(value) = whole.pointer_mut(target) else { return };
    let extreme = [0, 1, 2, 255, 65_536, u32::MAX.into(), 1 << 63, u64::MAX][rng.usize(..8)];
    match (&mut *value, rng.u8(..4)) {
        (Value::Array(items), 0) if !items.is_empty() => _ = items.remove(rng.usize(..items.len())),
        (Value::Array(items), 1) if !items.is_empty() => {
            let item = items[rng.usize(..items.len())].clone();
            items.insert(rng.usize(..=items.len()), item);
        }
        (Value::Array(items), 2) => rng.shuffle(items),
        (Value::Object(fields), 0) if !fields.is_empty() => {
            let key = fields.keys().nth(rng.usize(..fields.len())).cloned().unwrap();
            fields.remove(&key);
        }
        (Value::Number(_), 0..3) => *value = json!(extreme),
        (Value::Bool(flag), _) => *flag ^= true,
        (Value::String(text), 0) => *text = extreme.to_string(),
        (Value::String(text), 1) if text.is_ascii() => {
            text.truncate(rng.usize(..=text.len()) / 2 * 2)
        }
        (Value::String(text), 2) if text.is_ascii() && !text.is_empty() => {
            let at = rng.usize(..text.len());
            text.replace_range(at..=at, &rng.digit(16).to_string());
        }
        _ => *value = donor,
    }
}

/// `accepts` says whether the input got past the reader. Some must, and some must not.
fn fuzz(rounds: u64, samples: &[Value], accepts: impl Fn(&Value) -> bool) {
    let rounds =
        rounds * std::env::var("LOCKSTEP_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    let mut accepted = 0;
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let mut input = rng.choice(samples).unwrap().clone();
        for _ in 0..rng.u8(1..4) {
            damage(&mut rng, &mut input);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| accepts(&input)));
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}: {input}")));
    }
    assert!((rounds / 20..rounds).contains(&accepted), "{accepted} of {rounds}");
}

fn lines(path: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn vectors() {
    let files = [
        "reports",
        "intents-rules",
        "subscribe-rules",
        "connection-rules",
        "callbacks-rules",
        "components-rules",
        "membership-rules",
        "backend-rules",
    ];
    let samples: Vec<_> =
        files.iter().flat_map(|name| lines(&format!("vectors/{name}.jsonl"))).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz(3_000, &samples, |case| {
        std::fs::write(&file, case.to_string()).unwrap();
        let play = |vectors| {
            lockstep_conformance::run(&vectors, &mut Adapter::reference(), |_| {}).unwrap()
        };
        Vectors::read(file.path()).map(play).is_ok()
    });
}

#[test]
fn traces_and_intent_logs() {
    let mut capture = lines("../reference/tests/data/sdk-subscribe-capture.jsonl");
    for line in &mut capture {
        line.as_object_mut().unwrap().remove("decoded");
    }
    fuzz(1_000, &[capture.into(), lines("examples/lost-ack.jsonl").into()], |trace| {
        let text: String =
            trace.as_array().into_iter().flatten().map(|line| format!("{line}\n")).collect();
        let mut validator = Validator::default();
        validator.level = Level::Hardened;
        validator.validate("trace".as_ref(), text.as_bytes()).is_ok()
    });
}

#[test]
fn saved_schedules() {
    let read = |model: &Model| {
        let mut trace =
            lines(&format!("../model/tests/traces/{}.itf.json", model.name())).remove(0);
        let actions = trace["states"]
            .as_array()
            .unwrap()
            .iter()
            .map(|s| json!({ "mbt::actionTaken": s["mbt::actionTaken"] }));
        json!({ "states": actions.collect::<Vec<_>>(), "#meta": { "lockstep": trace["#meta"]["lockstep"].take() } })
    };
    fuzz(1_000, &lockstep_model::models().iter().map(read).collect::<Vec<_>>(), |trace| {
        let Ok(saved) = SavedTrace::parse(&trace.to_string()) else { return false };
        let Ok(model) = Model::named(saved.model()) else { return false };
        let replays = |query| {
            lockstep_conformance::vectors_of_trace(&saved, &query).ok();
            model.replay(&saved, &query).is_ok()
        };
        replays(saved.query_on("reference")) & replays(saved.query())
    });
}
