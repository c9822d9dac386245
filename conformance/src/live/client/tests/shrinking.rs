//! How a schedule is cut down, with a rule in place of a client.

use serde_json::{Value, json};

use crate::harness::json::to_value;
use crate::harness::random::rng_for;
use crate::live::client::random::{FAMILIES, Schedule, shrink};

/// A drawn schedule, and then a text that is sent before a kill.
fn failing() -> Schedule {
    let mut input = to_value(&(FAMILIES[0].draw)(&mut rng_for("1")));
    let steps = input["steps"].as_array_mut().unwrap();
    steps.push(json!({ "do": "send", "who": "dave", "text": "x".repeat(999), "key": "needed" }));
    steps.push(json!({ "do": "kill" }));
    Schedule::parse(&input).unwrap()
}

fn fails(schedule: &Schedule) -> bool {
    to_value(schedule)
        .to_string()
        .split_once("needed")
        .is_some_and(|(_, rest)| rest.contains("kill"))
}

fn kinds(input: &Value) -> Vec<&str> {
    input["steps"].as_array().unwrap().iter().map(|step| step["do"].as_str().unwrap()).collect()
}

#[test]
fn only_what_the_failure_needs_is_left() {
    let smallest = to_value(&shrink(failing(), |schedule| Some(fails(schedule))));
    assert_eq!(kinds(&smallest), ["send", "kill"]);
    assert!(smallest.to_string().len() < 100, "{smallest}");
    assert_eq!(smallest.as_object().unwrap().len(), 1, "{smallest}");
}

#[test]
fn a_failure_that_needs_luck_is_shrunk_too_and_asks_for_more_plays() {
    let mut plays = 0;
    let smallest = to_value(&shrink(failing(), |schedule| {
        plays += 1;
        Some(plays % 2 == 0 && fails(schedule))
    }));
    assert_eq!(kinds(&smallest), ["send", "kill"]);
    assert_eq!(smallest["plays"], 10);
}

#[test]
fn a_spent_budget_leaves_a_schedule_that_fails() {
    let mut trials = 0..4;
    let smallest = shrink(failing(), |schedule| trials.next().map(|_| fails(schedule)));
    assert!(fails(&smallest));
    assert!(kinds(&to_value(&smallest)).len() > 2);
}
