//! What the random questions reach, and which answers count as right.

use std::collections::BTreeSet;

use lockstep_reference::components::Error;
use serde_json::{Value, json};

use super::format::{CommitInput, Outcome, Stage};
use super::*;
use crate::harness::json::{parse, to_value};
use crate::harness::random::rng_for;
use crate::harness::{Error as RunError, Greeting, Link};

/// An adapter that is one function from a case's input to its answer.
struct Answering<F>(F);

impl<F: FnMut(&Value) -> Value> Link for Answering<F> {
    fn greet(&mut self) -> Result<Judged<Greeting>, RunError> {
        unreachable!("a case begins after the greeting")
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        Ok(self.0(&line["input"]))
    }
}

fn play<Q: Question>(input: &Value, level: Level, answer: impl FnMut(&Value) -> Value) -> Judged {
    let input = parse("input", input).unwrap();
    let link: &mut dyn Link = &mut Answering(answer);
    <Q as Suite>::play(&input, &Q::answer(&input), level, link)
}

fn accepts<Q: Question>(input: &Value, level: Level, answer: Value) -> bool {
    play::<Q>(input, level, |_| answer.clone()).is_ok()
}

fn draw<Q: Question>(name: &str) -> impl Iterator<Item = Q::Input> {
    let family = Q::FAMILIES.iter().find(|family| family.name == name).unwrap();
    (1..=family.schedules).map(|number| (family.draw)(&mut rng_for(&number.to_string())))
}

/// A group of one super admin, who may write the name and nothing else.
fn commit(proposals: &[(&str, &str, &str)]) -> Value {
    let inbox = "11".repeat(32);
    let mut input = json!({
        "client_version": "2.0.0",
        "dictionary": {
            "8000": "1580008004100802120c0a020804120208041a020804",
            "8001": format!("2100{inbox}"),
            "8003": format!("2600{inbox}040a020801"),
            "800a": hex::encode("2.0.0"),
            "bffe": format!("00{inbox}"),
            "bfff": "00000001",
        },
    });
    let proposals = proposals.iter().map(|(component, payload, by)| {
        json!({ "proposer": inbox, "component": component, "payload": payload, "by": by })
    });
    input["proposals"] = proposals.collect();
    input
}

#[test]
fn an_empty_value_may_be_left_out_and_an_empty_error_is_none() {
    let input = json!({ "shape": "set_bytes", "bytes": "00" });
    for answer in [
        json!({}),
        json!({ "ok": null, "error": null }),
        json!({ "ok": [], "error": "", "stage": "", "detail": "none" }),
    ] {
        assert!(accepts::<Decode>(&input, Level::Core, answer));
    }
    assert!(!accepts::<Decode>(&input, Level::Core, json!({ "ok": [""] })));
    assert!(!accepts::<Decode>(&input, Level::Core, json!({ "ok": [], "error": "Malformed" })));

    let too_long = commit(&[("8004", &"61".repeat(101), "value")]);
    let refusal = json!({ "ok": "", "error": "TooManyCharacters" });
    assert!(accepts::<Batch>(&too_long, Level::Core, refusal));
    assert!(!accepts::<Batch>(&commit(&[("8004", "61", "value")]), Level::Core, json!({})));
}

#[test]
fn a_remove_leaves_null_and_not_an_empty_value() {
    let input = json!({ "component": "8001", "registry": "00", "prior": "00", "payload": null });
    let refused = "InsufficientPermissions";
    let validate = json!({ "member": refused, "admin": refused, "super_admin": "allow" });
    for (apply, is_right) in
        [(json!(null), true), (json!({ "ok": null }), true), (json!({ "ok": "" }), false)]
    {
        let answer = json!({ "validate": validate, "apply": apply });
        assert_eq!(accepts::<Proposal>(&input, Level::Core, answer), is_right, "{apply}");
    }
}

#[test]
fn a_commit_that_fails_reference_and_apply_may_give_either_error() {
    let input = commit(&[("c000", "61", "reference")]);
    for (error, stage, is_right) in [
        ("MissingProposal", "reference", true),
        ("UnknownComponent", "apply", true),
        ("UnknownComponent", "reference", false),
        ("InsufficientPermissions", "validate", false),
    ] {
        let commit = json!({ "error": error, "stage": stage });
        let answer = json!({ "arrival": ["InsufficientPermissions"], "commit": commit });
        assert_eq!(accepts::<Commit>(&input, Level::Core, answer), is_right, "{commit}");
    }
}

#[test]
fn at_core_a_sender_need_only_keep_to_the_size_limits() {
    let forbidden = commit(&[("8005", "61", "value")]);
    assert!(accepts::<Batch>(&forbidden, Level::Core, json!({ "ok": "by_value" })));
    assert!(!accepts::<Batch>(&forbidden, Level::Hardened, json!({ "ok": "by_value" })));
    let stop = play::<Batch>(&forbidden, Level::Core, |_| json!({ "error": "TooManyCharacters" }));
    assert_eq!(stop.unwrap_err().failure.broken, Some("REG-27"));
}

#[test]
fn a_gated_question_fails_at_core_only_for_a_core_mistake() {
    fn ignore_the_gate(input: &Value) -> Value {
        let input = CommitInput { hardened_floor: None, ..parse("input", input).unwrap() };
        to_value(&Commit::answer(&input))
    }
    fn refuse_all(_: &Value) -> Value {
        let commit = json!({ "error": "TooManyCharacters", "stage": "validate" });
        json!({ "arrival": ["allow"], "commit": commit })
    }
    let mut input = commit(&[("8004", &"61".repeat(101), "value")]);
    input["hardened_floor"] = "2.0.0".into();

    assert!(play::<Commit>(&input, Level::Hardened, ignore_the_gate).is_err());
    assert_eq!(play::<Commit>(&input, Level::Core, ignore_the_gate), Ok(()));
    let stop = play::<Commit>(&input, Level::Core, refuse_all).unwrap_err();
    assert_eq!(stop.failure.broken, Some("REG-22"));
}

#[test]
fn only_commits_with_adds_or_removes_need_that_name() {
    let mut results = BTreeSet::new();
    for input in draw::<Commit>("moves").filter(|input| !input.removes.is_empty()) {
        assert_eq!(<Commit as Suite>::needs(&input), [ADDS_AND_REMOVES]);
        results.insert(Commit::answer(&input).commit.error);
    }
    assert_eq!(Vec::from_iter(results), ["", "InsufficientPermissions", "ProposerNotFound"]);
    assert!(draw::<Commit>("membership").all(|input| <Commit as Suite>::needs(&input).is_empty()));
}

#[test]
fn gated_commits_are_refused_at_every_stage_after_the_floor_and_many_are_not() {
    let results = draw::<Commit>("gated").map(|input| Commit::answer(&input).commit);
    let (refused, accepted): (Vec<_>, Vec<_>) = results.partition(Outcome::is_refused);
    assert!(accepted.len() > refused.len() / 3);
    assert!(refused.iter().any(|outcome| outcome.is(Error::LastSuperAdmin)));
    for stage in [Stage::Reference, Stage::Apply, Stage::Order, Stage::Validate] {
        assert!(refused.iter().any(|outcome| outcome.stage == Some(stage)), "{stage:?}");
    }
}

#[test]
fn deltas_leave_snapshots_on_both_sides_of_each_width_of_a_varint() {
    let snapshots = draw::<Delta>("sizes").filter_map(|input| Delta::answer(&input).ok);
    let lengths: BTreeSet<_> = snapshots.map(|snapshot| snapshot.len()).collect();
    for length in [1 + 63, 2 + 64, 2 + 16_383, 4 + 16_384] {
        assert!(lengths.contains(&length), "{length}");
    }
}
