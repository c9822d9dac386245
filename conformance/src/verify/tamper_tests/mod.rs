//! The monitors, against a reference whose answers are tampered with: every rule that they cite
//! can fail, and no answer makes them panic.

mod callbacks;
mod connection;
mod intents;
mod membership;
mod subscribe;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use quickcheck::{Arbitrary, Gen};
use serde_json::{Value, json};

use crate::harness::{Adapter, Error, Greeting, Judged, Level, Link, Requirement};
use crate::vectors::{Vector, Vectors};

/// A mistake that a small random change does not make: a case, and text to replace in its answers.
/// An id that ends in `#3` leaves the first three answers alone.
type Aimed = (&'static str, &'static [(&'static str, &'static str)]);

/// The reference, and what is done to each of its answers.
struct Tamperer<F>(Adapter, F);

/// The requirement that the monitor sees broken when `tamper` spoils the answers to `vector`.
fn breach(vector: &Vector, level: Level, tamper: impl FnMut(&mut Value)) -> Option<&'static str> {
    let mut link = Tamperer(Adapter::reference(), tamper);
    let stop = vector.case().unwrap().play(level, &mut link).err()?;
    // A hardened rule would end the case, and so hide the core rules that are broken after it.
    assert!(stop.level() <= Some(level), "{} at level {level}: {stop:?}", vector.id());
    stop.failure.broken
}

impl<F: FnMut(&mut Value)> Link for Tamperer<F> {
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        self.0.greet()
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        let mut answer = self.0.link().exchange(line)?;
        (self.1)(&mut answer);
        Ok(answer)
    }
}

fn below(g: &mut Gen, end: usize) -> usize {
    *g.choose(&Vec::from_iter(0..end.max(1))).unwrap()
}

/// Makes one small change somewhere in `value`.
fn spoil(value: &mut Value, g: &mut Gen) {
    let words =
        ["to_publish", "published", "committed", "superseded", "error", "commit", "0", "2", "b"];
    let strays = [
        json!({ "send": { "ping": "9" } }),
        json!({ "send": { "pong": "9" } }),
        json!({ "end": "OK" }),
        json!({ "end": "ABORTED" }),
        json!({ "write": [2] }),
        json!({ "read": { "read": "77", "wave": "1" } }),
    ];
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let key = fields.keys().nth(below(g, fields.len())).unwrap().clone();
            match below(g, 8) {
                0 => _ = fields.remove(&key),
                _ => spoil(&mut fields[&key], g),
            }
        }
        Value::Array(items) => match (below(g, 8), below(g, items.len())) {
            (0, _) | (_, 0) if items.is_empty() => items.push(g.choose(&strays).unwrap().clone()),
            (0, index) => items.insert(index, g.choose(&strays).unwrap().clone()),
            (1, index) => _ = items.remove(index),
            (2, index) => items.insert(index, items[index].clone()),
            (3, _) => items.reverse(),
            (_, index) => spoil(&mut items[index], g),
        },
        Value::String(_) => *value = json!(g.choose(&words)),
        Value::Number(_) => *value = json!(u32::arbitrary(g)),
        _ => *value = Value::Null,
    }
}

/// The area's folder has the name of its kind.
fn check_that_every_rule_can_fail(kind: &str, models: &[&str], aimed: &[Aimed]) {
    let mut broken = BTreeSet::new();
    let mut g = Gen::from_size_and_seed(4, 83);
    let vectors = Vectors::built_in().of_kinds(&[kind]).unwrap();
    // The generated cases are many and alike, so among many cases each has fewer answers spoilt.
    let stride = vectors.iter().len().div_ceil(800);
    for (index, vector) in vectors.iter().enumerate() {
        for victim in (index % stride..12).step_by(stride) {
            let level = if (victim + index / stride).is_multiple_of(2) {
                vector.level()
            } else {
                Level::Hardened
            };
            let mut answers = 0..;
            let mut is_spoilt = false;
            broken.extend(breach(vector, level, |answer| {
                if answers.next() == Some(victim) {
                    spoil(answer, &mut g);
                    is_spoilt = true;
                }
            }));
            if !is_spoilt {
                break;
            }
        }
    }
    for (id, edits) in aimed {
        let (id, spared) = id.split_once('#').unwrap_or((id, "0"));
        let vector = vectors.iter().find(|vector| vector.id() == id).expect(id);
        let mut spared: usize = spared.parse().unwrap();
        let edit = move |answer: &mut Value| {
            if spared > 0 {
                spared -= 1;
                return;
            }
            let mut text = answer.to_string();
            for (old, new) in *edits {
                text = text.replace(old, new);
            }
            *answer = serde_json::from_str(&text).unwrap();
        };
        broken.extend(breach(vector, Level::Core, edit));
        broken.insert(breach(vector, Level::Hardened, edit).expect(id));
    }
    // Some mistakes take more than one spoilt answer.
    for model in lockstep_model::models().iter().filter(|model| models.contains(&model.name())) {
        let vectors = Vectors::built_in().only(&format!("{}-design-*", model.name())).unwrap();
        for design in model.info().designs {
            let mut adapter = Adapter::model(model.name(), design.name).unwrap();
            let report = crate::vectors::run(&vectors, &mut adapter, |_| {}).unwrap();
            broken.extend(report.cases.iter().filter_map(|case| case.failure.as_ref()?.broken));
        }
    }

    let source =
        judging_source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/areas").join(kind));
    let ids = Requirement::all().iter().map(|requirement| requirement.id.as_str());
    let cited = ids.filter(|id| source.contains(&format!("\"{id}\"")));
    assert_eq!(cited.filter(|id| !broken.contains(id)).collect::<Vec<_>>(), [""; 0]);
}

/// The code under `path` that judges an adapter's answers.
fn judging_source(path: &Path) -> String {
    // These name requirements for other ends, or judge recordings, which have their own tests.
    const OTHERS: &[&str] = &["bridge", "model_subject", "random", "tests", "trace", "observer"];
    if OTHERS.iter().any(|name| path.file_stem().unwrap() == *name) {
        return String::new();
    }
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| judging_source(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}
