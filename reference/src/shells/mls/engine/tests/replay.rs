//! The counterexamples of the `intents` and `guard` models, and the public bug reports, replayed on
//! real MLS groups. Faults inside a member are left out, as a real field cannot be made unreadable.

use std::collections::VecDeque;

use serde_json::Value;

use super::*;
use crate::cores::intents::Form;

fn replay(case: &Value) {
    let id = &case["id"];
    let setup = &case["input"]["setup"];
    let names: Vec<_> =
        setup["members"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
    let mut table = Table::new(&names);
    if let Some(value) = setup["value"].as_str() {
        table.sweep(vec![write(value)]);
        table.settle();
    }
    let group = table.group;
    let first_epoch = table.values.len() - 1;

    let mut calls = Vec::new();
    let mut requests = BTreeMap::<&str, VecDeque<Blob>>::new();
    for step in case["input"]["steps"].as_array().unwrap() {
        let name = step["member"].as_str().unwrap_or(PEER);
        let body = step["intent"].as_str().unwrap_or_default().as_bytes();
        let updates = Vec::from_iter(step["change"]["write"].as_str().map(write));
        match step["do"].as_str().unwrap() {
            "call" => {
                let change = match step["change"].as_str() {
                    Some("message") => table.member(name).message(body).unwrap(),
                    Some(_) => Change::RotateKeys,
                    None => Change::Write(updates[0].clone()),
                };
                let guard = step.get("guard").map(|guard| {
                    guard["equals"].as_str().map_or(Guard::Absent, |v| Guard::Equals(v.into()))
                });
                calls.push((name, step, table.call(name, change, guard)));
            }
            "publish" => {
                let request = table.member(name).next_request(group).unwrap();
                requests.insert(name, request.unwrap_or_default().into());
            }
            "store" => {
                if let Some(next) = requests.entry(name).or_default().pop_front() {
                    table.store(next);
                }
            }
            "reply" => {
                let left = requests.remove(name).unwrap_or_default();
                let reply = match step["outcome"].as_str().unwrap() {
                    "unknown" => Reply::Unknown,
                    "refused" if !left.is_empty() => Reply::Refused("by the schedule".into()),
                    _ => Reply::Ok,
                };
                if reply == Reply::Ok {
                    for next in left {
                        table.store(next);
                    }
                }
                table.member(name).answer(group, reply);
            }
            "receive" => _ = table.receive(name).unwrap(),
            "sync" => {
                table.publish(name);
                table.catch_up(name);
            }
            "crash" => {
                requests.remove(name);
                table.restart(name);
            }
            "follow_up" => table.member(name).follow_up(group),
            // A stream only wakes a sync.
            "stream" => {}
            "peer" => match step["kind"].as_str().unwrap() {
                "commit" => table.sweep(updates),
                "proposal" => table.as_peer(|group| group.propose(&updates[0]).ok().unwrap()),
                "message" => {
                    let message = table.member(PEER).message(body).unwrap();
                    table.as_peer(|group| {
                        group.try_build(&message, Form::Single, &[]).ok().unwrap().remove(0)
                    });
                }
                _ => table.store(Blob(body.into())),
            },
            other => panic!("{id}: {other}"),
        }
    }
    table.settle();

    // The peer is the witness of what took effect.
    let messages = table.members[PEER].messages(group).unwrap();
    let changes: Vec<_> =
        table.values[first_epoch..].windows(2).filter(|pair| pair[0] != pair[1]).collect();
    for (name, step, queued) in calls {
        let applied = usize::from(table.outcome(name, &queued) == Outcome::Applied);
        if step["change"] == "message" {
            let shown = messages
                .iter()
                .filter(|message| step["intent"] == str::from_utf8(&message.body).unwrap());
            assert_eq!(shown.count(), applied, "{id}: {step}");
        } else if let Some(value) = step["change"]["write"].as_str() {
            let landed: Vec<_> =
                changes.iter().filter(|pair| pair[1].as_deref() == Some(value)).collect();
            assert_eq!(landed.len(), applied, "{id}: {step}");
            let replaced_as_meant = |guard: &Value| {
                landed.iter().all(|pair| pair[0].as_deref() == guard["equals"].as_str())
            };
            assert!(step.get("guard").is_none_or(replaced_as_meant), "{id}: a lost update");
        }
    }
}

/// Replays the chosen cases of a file of vectors, and returns their ids.
fn replay_all(file: &str, chosen: impl Fn(&str) -> bool) -> Vec<String> {
    let path = format!("{}/../conformance/vectors/{file}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let cases = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let cases =
        cases.filter(|case| case["kind"] == "intents" && chosen(case["id"].as_str().unwrap()));
    cases.inspect(replay).map(|case| case["id"].as_str().unwrap().into()).collect()
}

fn is_counterexample(id: &str) -> bool {
    id.contains("-design-") && !id.ends_with("-exact")
}

#[test]
fn the_intents_counterexamples_leave_the_client_unforked_and_truthful() {
    let ids = replay_all("generated/intents.jsonl", is_counterexample);
    for fork_of_the_sdk in ["forget-on-send-error", "drop-own-proposals"] {
        assert!(ids.contains(&format!("intents-design-{fork_of_the_sdk}")));
    }
}

#[test]
fn the_guard_counterexamples_lose_no_update() {
    assert!(replay_all("generated/guard.jsonl", is_counterexample).len() >= 7);
}

#[test]
fn the_public_reports_do_not_recur() {
    assert!(replay_all("reports.jsonl", |_| true).len() >= 10);
}
