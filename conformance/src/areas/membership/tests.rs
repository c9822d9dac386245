//! The monitor against legal members, and the reach of the random schedules.

use std::collections::BTreeSet;

use serde_json::json;

use super::format::{Expect, Input};
use super::protocol::{Action, Answer, Op, Outcome, Setup, Standing};
use super::{Membership, Reference, random};
use crate::harness::random::{one_in, rng_for};
use crate::harness::{Judged, Level, Subject, Suite, json};

/// The reference, and what is done with each op and its answer.
struct Watched<F>(Reference, F);

impl<F: FnMut(&Op, &mut Answer)> Subject<Membership> for Watched<F> {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        self.0.start(setup)
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let mut answer = self.0.apply(op)?;
        (self.1)(op, &mut answer);
        Ok(answer)
    }
}

/// Some schedules of each short family, which are not those of a default run.
fn schedules(count: u32) -> Vec<(String, Input)> {
    let mut schedules = Vec::new();
    for family in random::FAMILIES.iter().filter(|family| family.schedules > 1) {
        for number in 0..count {
            let id = format!("{}-{number}", family.name);
            let input = (family.draw)(&mut rng_for(&id));
            schedules.push((id, input));
        }
    }
    schedules
}

fn play(input: &Input, level: Level, watch: impl FnMut(&Op, &mut Answer)) -> Judged {
    Membership::play(input, &Expect::default(), level, Watched(Reference::default(), watch))
}

#[test]
fn the_reference_passes_schedules_with_any_steps_left_out() {
    for (id, mut input) in schedules(24) {
        let mut rng = rng_for(&id);
        let rarity = rng.u32(2..12);
        input.steps.retain(|_| !one_in(&mut rng, rarity));
        for level in [Level::Core, Level::Hardened] {
            assert_eq!(play(&input, level, |_, _| {}), Ok(()), "{id} at level {level}");
        }
    }
}

#[test]
fn what_only_hardened_rules_demand_is_not_demanded_at_level_core() {
    let mut broken = BTreeSet::new();
    let variants: [fn(&mut Answer); 3] = [
        |answer| answer.added_by.clear(),
        |answer| {
            for outcome in answer.intents.values_mut().filter(|it| **it == Outcome::Removed) {
                *outcome = Outcome::Failed;
            }
        },
        |answer| {
            for outcome in answer.intents.values_mut().filter(|it| **it == Outcome::Abandoned) {
                *outcome = Outcome::Failed;
            }
        },
    ];
    for (id, input) in schedules(4) {
        for vary in variants {
            assert_eq!(play(&input, Level::Core, |_, answer| vary(answer)), Ok(()), "{id}");
            let stop = play(&input, Level::Hardened, |_, answer| vary(answer)).err();
            broken.extend(stop.and_then(|stop| stop.failure.broken));
        }
    }
    assert!(broken.is_superset(&["MEM-17", "MEM-19", "MEM-24"].into()), "{broken:?}");
}

#[test]
fn the_schedules_reach_every_standing_result_and_kind_of_request() {
    let mut reached = BTreeSet::new();
    for (_, input) in schedules(10) {
        let mut last = Answer::default();
        let is_alone = input.setup.members.len() == 1;
        let played = play(&input, Level::Hardened, |op, answer| {
            reached.extend(answer.intents.values().map(Outcome::to_string));
            let joins = is_alone && answer.joined != last.joined;
            let facts = [
                ("a first join", joins && last.standing.is_none()),
                ("a rejoin", joins && last.standing == Some(Standing::Removed)),
                ("a healed fork", joins && last.standing == Some(Standing::Forked)),
                ("a join among several", joins && last.kept.len() > 2),
                ("a renewal", answer.send.iter().any(|envelope| envelope.intent.is_empty())),
                ("several welcomes", answer.welcomes.len() > 2),
                ("a welcome after a stop", !answer.welcomes.is_empty() && !answer.is_active()),
                ("erased keys", matches!(op.action, Action::EraseKeys) && last.keys != answer.keys),
            ];
            reached.extend(facts.iter().filter(|fact| fact.1).map(|fact| fact.0.to_owned()));
            last = answer.clone();
        });
        assert_eq!(played, Ok(()));
    }
    // Five results, and the eight facts.
    assert_eq!(reached.len(), 13, "{reached:?}");
}

#[test]
fn a_case_that_contradicts_itself_is_refused() {
    let cases = [
        (json!({ "do": "crash", "member": "bob" }), "its member is not in input.setup.members"),
        (
            json!({ "do": "call", "member": "al", "intent": "", "change": "message" }),
            "the intent's name is empty or taken",
        ),
        (
            json!({ "do": "call", "member": "al", "intent": "i", "change": { "remove": ["al"] } }),
            "a member cannot commit its own removal",
        ),
        (
            json!({ "do": "peer", "sender": "al", "intent": "i", "kind": "message", "add": ["x"] }),
            "only a commit adds or removes",
        ),
        (
            json!({ "do": "upload", "member": "al", "delivery": "delayed" }),
            "only an envelope can be delayed",
        ),
    ];
    for (step, problem) in cases {
        let setup =
            json!({ "members": ["al"], "founders": ["al"], "epoch": 0, "window": 3, "grace": 9 });
        let input = json::parse("input", &json!({ "setup": setup, "steps": [step] })).unwrap();
        let refusal = Membership::validate(&input, &Expect::default());
        assert_eq!(refusal, Err(format!("input.steps[0]: {problem}")));
    }
}
