//! The monitors, against a reference whose answers are tampered with: every rule that they cite
//! can fail, and no answer makes them panic.

use std::collections::BTreeSet;

use quickcheck::{Arbitrary, Gen};
use serde_json::{Value, json};

use crate::harness::{Adapter, Error, Greeting, Judged, Link, Requirement};
use crate::vectors::{Vector, Vectors};

/// Mistakes that a small random change does not make: a case, and text to replace in its answers.
const AIMED: &[(&str, &[(&str, &str)])] = &[
    (
        "guard-same-value-is-published",
        &[(r#""intents":{"i1":"to_publish"}"#, r#""refused":"superseded""#)],
    ),
    ("guard-size-past-limit", &[("too_long", "superseded")]),
    (
        "intents-nothing-holds-nothing-up",
        &[(r#""intent":"i2""#, r#""intent":"i1""#), ("processed", "published")],
    ),
    ("subscribe-v3-unknown-version", &[("INVALID_ARGUMENT", "ABORTED")]),
    ("subscribe-v3-id-in-use", &[("INVALID_ARGUMENT", "ABORTED")]),
    (
        "subscribe-v3-wave-order",
        &[(
            r#"{"topic":"00bb","sequence":0,"id":"1"},{"topic":"00aa","sequence":0,"id":"2"}"#,
            r#"{"topic":"00aa","sequence":0,"id":"2"},{"topic":"00bb","sequence":0,"id":"1"}"#,
        )],
    ),
    (
        "subscribe-v3-frames-split",
        &[(r#"]}}},{"send":{"envelopes":{"tag":"1","envelopes":["#, ",")],
    ),
    ("subscribe-v3-oversized", &[(r#""id":"2","size":26214400"#, r#""id":"1","size":26214401"#)]),
    ("subscribe-v3-add-during-history", &[("INVALID_ARGUMENT", "ABORTED")]),
    (
        "connection-v3-wire-order",
        &[(
            r#"{"envelope":{"topic":"00bb","sequence":0,"id":"1"}},{"envelope":{"topic":"00aa","sequence":0,"id":"2"}}"#,
            r#"{"envelope":{"topic":"00aa","sequence":0,"id":"2"}},{"envelope":{"topic":"00bb","sequence":0,"id":"1"}}"#,
        )],
    ),
    ("connection-v3-junk-is-skipped", &[("[]", r#"[{"disconnected":"junk"}]"#)]),
    ("connection-v3-half-close-flushes", &[(r#""half_close""#, "")]),
    ("connection-v3-pong-goes-first", &[(r#"{"pong":"1"}"#, r#"{"mutate":{}}"#)]),
    ("connection-v3-wake-replaces-a-dead-call", &[(r#"{"disconnected":"silent"}"#, "")]),
    ("callbacks-same-value", &[(r#"{"call":{"call":1,"old":null,"new":"a"}}"#, r#"{"done":1}"#)]),
    (
        "callbacks-other-component-malformed",
        &[(r#"{"call":{"call":1,"old":null,"new":"a"}}"#, r#"{"done":1}"#)],
    ),
    ("callbacks-unregistered", &[("[]", r#"["read"]"#)]),
    ("subscribe-v3-shutdown", &[("UNAVAILABLE", "ABORTED")]),
    ("subscribe-v3-short-topic", &[("INVALID_ARGUMENT", "ABORTED")]),
    ("subscribe-v3-silent-client-is-reaped", &[(r#"{"end":"DEADLINE_EXCEEDED"}"#, "")]),
    ("subscribe-v3-stalled-reader", &[(r#"{"end":"UNAVAILABLE"}"#, "")]),
];

/// The reference, and what is done to each of its answers.
struct Tamperer<F>(Adapter, F);

/// The requirement that the monitor sees broken when `tamper` spoils the answers to `vector`.
fn breach(vector: &Vector, tamper: impl FnMut(&mut Value)) -> Option<&'static str> {
    vector
        .case
        .play(vector.level(), &mut Tamperer(Adapter::reference(), tamper))
        .err()?
        .failure
        .broken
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

#[test]
fn every_rule_of_the_monitors_can_fail() {
    let mut broken = BTreeSet::new();
    let mut g = Gen::from_size_and_seed(4, 83);
    let vectors = Vectors::built_in();
    for (id, _) in AIMED {
        assert!(vectors.iter().any(|vector| vector.id() == *id), "there is no case {id}");
    }
    for vector in vectors.iter() {
        for victim in 0..12 {
            let mut answers = 0..;
            broken.extend(breach(vector, |answer| {
                if answers.next() == Some(victim) {
                    spoil(answer, &mut g);
                }
            }));
        }
        for (id, edits) in AIMED.iter().filter(|(id, _)| *id == vector.id()) {
            let edit = |answer: &mut Value| {
                let text = edits
                    .iter()
                    .fold(answer.to_string(), |text, (old, new)| text.replace(old, new));
                *answer = serde_json::from_str(&text).unwrap();
            };
            broken.insert(breach(vector, edit).expect(id));
        }
    }
    // Some mistakes take more than one spoilt answer.
    for model in lockstep_model::models() {
        let vectors = Vectors::built_in().only(&format!("{}-*", model.name())).unwrap();
        for design in model.info().designs {
            let mut adapter = Adapter::model(model.name(), design.name).unwrap();
            let report = crate::vectors::run(&vectors, &mut adapter, |_| {}).unwrap();
            broken.extend(report.cases.iter().filter_map(|case| case.failure.as_ref()?.broken));
        }
    }

    let monitors = [
        include_str!("../areas/callbacks/monitor.rs"),
        include_str!("../areas/connection/monitor.rs"),
        include_str!("../areas/connection/node.rs"),
        include_str!("../areas/connection/timing.rs"),
        include_str!("../areas/connection/driver.rs"),
        include_str!("../areas/intents/monitor.rs"),
        include_str!("../areas/intents/driver.rs"),
        include_str!("../areas/subscribe/keepalive.rs"),
        include_str!("../areas/subscribe/ledger.rs"),
        include_str!("../areas/subscribe/monitor.rs"),
        include_str!("../areas/subscribe/driver.rs"),
    ];
    let cited = |id: &&str| monitors.iter().any(|source| source.contains(&format!("\"{id}\"")));
    let ids = Requirement::all().iter().map(|requirement| requirement.id.as_str());
    assert_eq!(ids.filter(cited).filter(|id| !broken.contains(id)).collect::<Vec<_>>(), [""; 0]);
}
