//! The JSON of every kind of case, as other languages and careless hands write it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::areas;
use crate::harness::{Adapter, Error, Greeting, Judged, Level, Link, Status};
use crate::vectors::{Vectors, run};

/// The reference, with each answer rewritten.
struct Dialect(Adapter, fn(&mut Value));

impl Link for Dialect {
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        self.0.greet()
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        let mut answer = self.0.link().exchange(line)?;
        (self.1)(&mut answer);
        Ok(answer)
    }
}

/// Go has these as maps or pointers, whose zero values it does write.
const KEPT_WHOLE: &[&str] = &["found", "intents", "value", "old", "new", "change", "guard"];

fn is_zero(value: &Value) -> bool {
    [json!(null), json!(false), json!(0), json!(""), json!([])].contains(value)
}

/// Gives each struct in `value` to `edit`, innermost first.
fn for_each_struct(value: &mut Value, edit: fn(&mut serde_json::Map<String, Value>)) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                // The result of a commit maps component ids to values, or to null.
                let is_dictionary = name == "ok" && field.get("type").is_none();
                if !KEPT_WHOLE.contains(&name.as_str()) && !is_dictionary {
                    for_each_struct(field, edit);
                }
            }
            edit(fields);
        }
        Value::Array(items) => {
            for item in items {
                for_each_struct(item, edit);
            }
        }
        _ => {}
    }
}

/// As Go writes a struct whose fields are all `omitempty`.
fn omit_empty(answer: &mut Value) {
    for_each_struct(answer, |fields| {
        fields.retain(|name, field| {
            let is_pointer = KEPT_WHOLE.contains(&name.as_str()) || name == "base";
            let is_empty_map =
                ["ceiling", "cursor", "ok"].contains(&name.as_str()) && *field == json!({});
            if is_pointer { !field.is_null() } else { !is_zero(field) && !is_empty_map }
        });
    });
}

/// As Go writes a struct whose fields are not.
fn nil_as_null(answer: &mut Value) {
    for_each_struct(answer, |fields| {
        for field in fields.values_mut().filter(|field| **field == json!([])) {
            *field = Value::Null;
        }
    });
    answer["failed"] = json!("");
    answer["unsupported"] = Value::Null;
}

#[test]
fn answers_that_go_has_written_read_like_full_ones() {
    let vectors = Vectors::built_in().with_schedules(0, Some(8)).judged_at(Level::Hardened);
    let mut problems = BTreeSet::new();
    for rewrite in [omit_empty, nil_as_null] {
        let mut adapter = Adapter::new(Dialect(Adapter::reference(), rewrite));
        let mut kinds = BTreeSet::new();
        let report = run(&vectors, &mut adapter, |case| {
            if case.status != Status::Passed && kinds.insert(case.kind) {
                problems.insert(format!("{} {}: {:?}", case.kind, case.id, case.failure));
            }
        });
        problems.extend(report.unwrap().cut_off);
    }
    assert_eq!(problems, BTreeSet::new());
}

/// A pointer to each object in `value`, and what tells it from objects of other types.
fn objects(value: &Value, pointer: &str, sort: &str, found: &mut Vec<(String, String)>) {
    match value {
        Value::Object(fields) => {
            let sort = format!("{sort}{}", fields.get("do").unwrap_or(&Value::Null));
            found.push((pointer.into(), format!("{sort}{:?}", Vec::from_iter(fields.keys()))));
            for (name, field) in fields {
                objects(field, &format!("{pointer}/{name}"), &format!("{sort}.{name}"), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                objects(item, &format!("{pointer}/{index}"), sort, found);
            }
        }
        _ => {}
    }
}

#[test]
fn an_unknown_field_anywhere_in_a_case_is_an_error_that_names_it() {
    let mut sorts = BTreeSet::new();
    let mut problems = BTreeSet::new();
    for line in Vectors::built_in().iter().filter_map(|vector| vector.line()) {
        let kind = areas::kind_named(line["kind"].as_str().unwrap()).unwrap();
        let mut found = Vec::new();
        objects(&line["input"], "/input", kind.name, &mut found);
        objects(&line["expect"], "/expect", kind.name, &mut found);
        for (pointer, sort) in found {
            if !sorts.insert(sort) {
                continue;
            }
            let mut spoilt = line.clone();
            spoilt.pointer_mut(&pointer).unwrap()["stray"] = json!([7]);
            let problem = (kind.parse)(&spoilt["input"], &spoilt["expect"]).err();
            if !problem.as_ref().is_some_and(|problem| problem.contains("stray")) {
                let place = pointer.replace(char::is_numeric, "");
                problems.insert(format!("{} {place}: {problem:?}", kind.name));
            }
        }
    }
    assert!(sorts.len() > 100);
    assert_eq!(problems, BTreeSet::new());
}
