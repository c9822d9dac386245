//! Random schedules: how they are drawn, and what they make of steps that do not apply.

use serde_json::{Value, json};

use super::liar;
use crate::ClientSuite;
use crate::harness::json::to_value;
use crate::harness::random::rng_for;
use crate::harness::{Interrupt, Judged, Level, Link, Stop};
use crate::live::client::monitor::ATTEMPTS;
use crate::live::client::random::{self, FAMILIES, FEATURES, Schedule};
use crate::live::client::stage::Limits;
use crate::live::client::trial::Trial;

pub(super) fn play(steps: Value, features: &[&str], link: &mut dyn Link) -> Judged {
    let schedule = Schedule::parse(&json!({ "migrated": true, "steps": steps })).unwrap();
    let trial = Trial {
        setup: random::setup(&schedule, features),
        script: &|stage| random::play(stage, &schedule, features, Level::Hardened),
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
        (json!({ "do": "sync", "who": "bob", "group": 0 }), "`group` is from 1 to 4"),
        (json!({ "do": "outage", "who": "bob", "fault": "lagging_query" }), "cannot be an outage"),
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
        { "do": "send", "group": 2, "who": "alice", "text": "bob is here in another" },
        { "do": "again", "who": "bob" },
        { "do": "arrive", "who": "bob" },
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
fn a_schedule_without_groups_is_saved_as_it_was_read() {
    let input = json!({ "migrated": true, "steps": [
        { "do": "hold", "who": "bob" },
        { "do": "send", "who": "bob", "text": "m" },
        { "do": "add", "who": "alice", "whom": "dave" },
        { "do": "fault", "who": "bob", "fault": "lost_reply", "times": 7 },
        { "do": "kill" },
    ]});
    assert_eq!(to_value(&Schedule::parse(&input).unwrap()), input);
}

#[test]
fn a_fork_is_reported_although_a_step_has_broken_another_rule_first() {
    let steps = json!([{ "do": "stream", "who": "bob" }]);
    let mut forked = liar(|line, link| {
        if line["op"] == "stream" {
            return Err(Stop::breach("CON-1", "it never dials"));
        }
        let is_bobs = line["op"] == "read" && line["member"] == "bob";
        let mut answer = link.exchange(line)?;
        if is_bobs {
            answer["authenticator"] = "00".into();
        }
        Ok(answer)
    });
    let stop = play(steps, &FEATURES, &mut forked).unwrap_err();
    assert_eq!(stop.failure.broken, Some("INT-5"), "{stop:?}");
}

#[test]
fn a_group_that_is_starved_by_another_is_found_and_drawn() {
    let steps = json!([
        { "do": "create", "group": 2, "who": "bob" },
        { "do": "outage", "group": 2, "who": "bob", "fault": "lost_reply" },
        { "do": "write", "group": 2, "who": "bob", "value": "v" },
        { "do": "send", "who": "bob", "text": "m" },
    ]);
    // From that message on, Bob only queues, and does not sync until the faults stop.
    let mut idle_syncs = 0;
    let mut starved = liar(|mut line, link| {
        if line["action"]["text"] == "m" {
            line["action"]["do"] = "queue".into();
            idle_syncs = ATTEMPTS;
        } else if line["action"]["do"] == "sync" && idle_syncs > 0 {
            idle_syncs -= 1;
            line["member"] = "alice".into();
        }
        link.exchange(line)
    });
    let failure = play(steps, &FEATURES, &mut starved).unwrap_err().failure;
    assert_eq!(failure.broken, Some("INT-32"), "{failure:?}");
    let diagram = failure.diagram.unwrap().to_string();
    for line in [
        "alice  bob  carol node\n",
        "  |     o     |     |      1. bob sets up group 2 with nobody\n",
        "  |     x-----------o         proposal and commit of epoch 2 in group 2: stored, and the reply is lost\n",
        "  |     o     |     |   !     BREAKS INT-32: bob publishes nothing",
    ] {
        assert!(diagram.contains(line), "{diagram}");
    }
}

/// Whether some steps have, in this order, the fields of each of `wanted`.
fn has_in_order(steps: &[Value], wanted: &[Value]) -> bool {
    let mut rest = steps.iter();
    wanted.iter().all(|fields| {
        rest.any(|step| fields.as_object().unwrap().iter().all(|(key, value)| step[key] == *value))
    })
}

#[test]
fn thirty_schedules_of_any_seed_have_second_welcomes_and_kills_while_one_is_owed() {
    for seed in 0..30 {
        let mut rejoins = 0;
        let mut kills = 0;
        for id in ClientSuite::built_in().with_schedules(seed, Some(30)).ids() {
            let Some(family) =
                FAMILIES.iter().find(|it| id.contains(&format!("random-{}-", it.name)))
            else {
                continue;
            };
            let input = to_value(&(family.draw)(&mut rng_for(id)));
            let steps = input["steps"].as_array().unwrap();
            let rejoin =
                ["remove", "add"].map(|verb| json!({ "do": verb, "whom": "carol", "group": null }));
            rejoins += usize::from(has_in_order(steps, &rejoin));
            kills += steps
                .split(|step| step["do"] == "recover")
                .filter(|steps| {
                    ["failed_welcome", "refused_welcome"].iter().any(|fault| {
                        let outage = json!({ "do": "outage", "fault": fault });
                        has_in_order(
                            steps,
                            &[outage, json!({ "do": "add" }), json!({ "do": "kill" })],
                        )
                    })
                })
                .count();
        }
        assert!(rejoins >= 2 && kills >= 2, "seed {seed}: {rejoins} and {kills}");
    }
}
