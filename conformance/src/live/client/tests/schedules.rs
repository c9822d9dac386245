//! Random schedules: how they are drawn, and what they make of steps that do not apply.

use serde_json::{Value, json};

use super::{answering, liar};
use crate::harness::json::to_value;
use crate::harness::random::rng_for;
use crate::harness::{Adapter, Interrupt, Judged, Level, Link};
use crate::live::client::random::{self, FAMILIES, FEATURES, Schedule};
use crate::live::client::stage::Limits;
use crate::live::client::trial::Trial;

fn play(steps: Value, features: &[&str], link: &mut dyn Link) -> Judged {
    let schedule = Schedule::parse(&json!({ "migrated": true, "steps": steps })).unwrap();
    let trial = Trial {
        setup: random::setup(&schedule, features),
        script: &|stage| random::play(stage, &schedule, features),
        level: Level::Hardened,
        limits: Limits::until(Interrupt::default()),
    };
    trial.judge(link)
}

#[test]
fn every_drawn_schedule_can_be_saved_and_read() {
    for family in FAMILIES {
        for number in 0..100 {
            let schedule = (family.draw)(&mut rng_for(&number.to_string()));
            assert_eq!(Schedule::parse(&to_value(&schedule)), Ok(schedule));
        }
    }
}

#[test]
fn a_mistake_in_a_schedule_is_named() {
    for (step, words) in [
        (json!({ "do": "kill", "whom": "bob" }), "unknown field `whom`"),
        (json!({ "do": "sync", "who": "eve" }), "unknown variant `eve`"),
        (json!({ "do": "fault", "who": "bob", "fault": "refusal", "times": 8 }), "at most 7"),
    ] {
        let problem = Schedule::parse(&json!({ "steps": [step] })).unwrap_err();
        assert!(problem.contains(words), "{problem}");
    }
}

#[test]
fn a_step_that_does_not_apply_or_is_not_supported_does_nothing() {
    let steps = json!([
        { "do": "release", "who": "bob" },
        { "do": "join" },
        { "do": "send", "who": "dave", "text": "m" },
        { "do": "remove", "whom": "alice" },
        { "do": "listen", "who": "alice" },
        { "do": "send", "who": "alice", "text": "bob is here" },
        { "do": "queue", "who": "bob", "text": "q" },
        { "do": "swap", "who": "bob", "value": "v" },
        { "do": "stream", "who": "bob" },
        { "do": "kill" },
    ]);
    let mut said = Vec::new();
    let mut listener = liar(|line, link| {
        said.push(line.to_string());
        link.exchange(line)
    });
    assert_eq!(play(steps, &[], &mut listener), Ok(()));
    drop(listener);
    let words = ["dave", "remove", "queue", "guard", "stream", "migrate", "start", "bob is here"];
    let counts = words.map(|word| said.iter().filter(|line| line.contains(word)).count());
    assert_eq!(counts, [0, 0, 0, 0, 0, 0, 1, 1]);
}

#[test]
fn a_guard_that_fails_on_what_its_member_shows_is_found() {
    let steps = json!([
        { "do": "write", "who": "bob", "value": "\u{e9}" },
        { "do": "swap", "who": "bob", "value": "b" },
    ]);
    assert_eq!(play(steps.clone(), &FEATURES, Adapter::reference().link()), Ok(()));
    let mut stale = liar(answering("read", |view| view["value"] = "s".into()));
    let stop = play(steps, &FEATURES, &mut stale).unwrap_err();
    assert_eq!(stop.failure.broken, Some("GRD-8"), "{stop:?}");
}
