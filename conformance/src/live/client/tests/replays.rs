//! Counterexamples on the reference, and on adapters that wrap it and make the design's mistake.

use lockstep_model::{Format, Model, Query, SavedTrace};
use serde_json::{Value, json};

use super::{PATIENCE, answering, asking, liar};
use crate::harness::{Adapter, Interrupt, Link};
use crate::live::client::replay::{ClientReplay, Replayer, Sighting};
use crate::live::client::stage::Limits;

fn trace(model: &str, design: &str, property: &str, scenario: &str) -> SavedTrace {
    let query = Query::new(design).property(property).set("scenario", scenario).first_violation();
    let report = Model::named(model).unwrap().check(&query).unwrap();
    SavedTrace::parse(&report.violations[0].render(Format::Itf)).unwrap()
}

fn play(saved: &SavedTrace, link: &mut dyn Link, plays: usize) -> ClientReplay {
    let limits = Limits { patience: PATIENCE, interrupt: Interrupt::default() };
    Replayer::new(saved).unwrap().run(link, &limits, plays).unwrap()
}

fn on_reference(saved: &SavedTrace) -> ClientReplay {
    play(saved, Adapter::reference().link(), 1)
}

#[track_caller]
fn assert_passes_saying(replay: &ClientReplay, step: usize, words: &str) {
    assert_eq!(replay.verdict, Sighting::DoesNotAppear, "{replay:#?}");
    assert!(replay.steps.iter().all(|step| !step.real.is_empty()), "{replay:#?}");
    assert!(replay.steps[step - 1].real.iter().any(|line| line.contains(words)), "{replay:#?}");
}

#[track_caller]
fn assert_appears_as(replay: &ClientReplay, requirement: &str) {
    assert_eq!(replay.verdict, Sighting::Appears, "{replay:#?}");
    assert_eq!(replay.violation.as_ref().unwrap().broken, Some(requirement), "{replay:#?}");
}

fn drop_guard(line: &mut Value) {
    line.pointer_mut("/action/guard").map(Value::take);
}

#[test]
fn a_client_that_resends_where_the_design_builds_again_passes() {
    let replay = on_reference(&trace("intents", "trust-refusal", "at-most-once", "peer"));
    assert_passes_saying(&replay, 5, "unlike the design, alice sends the same bytes again");
    assert!(replay.caveats[0].contains("swept no proposal"), "{replay:#?}");
}

#[test]
fn a_message_at_the_edge_of_a_short_window_is_at_the_edge_of_the_real_one() {
    let saved = trace("intents", "resend-readable-message", "truthful-result", "window");
    let replay = on_reference(&saved);
    assert_passes_saying(&replay, 3, "peer goes on to epoch 5");
    assert_passes_saying(&replay, 5, "bob sends a message in epoch 2");
    assert_passes_saying(&replay, 10, "bob has nothing to build");
}

#[test]
fn a_lost_update_appears_without_the_guard_and_only_then() {
    let saved = trace("guard", "unguarded", "no-lost-update", "aba");
    assert_passes_saying(&on_reference(&saved), 6, "superseded");
    assert_appears_as(&play(&saved, &mut liar(asking(drop_guard)), 1), "GRD-4");
}

#[test]
fn a_violation_that_comes_only_in_the_second_play_appears() {
    let mut plays = 0;
    let mut client = liar(|mut line, link| {
        plays += usize::from(line["op"] == "start");
        if plays == 2 {
            drop_guard(&mut line);
        }
        link.exchange(line)
    });
    let replay = play(&trace("guard", "unguarded", "no-lost-update", "aba"), &mut client, 3);
    assert_appears_as(&replay, "GRD-4");
    assert_eq!(replay.plays, 2);
}

#[test]
fn the_breach_of_another_requirement_is_neither_the_violation_nor_a_pass() {
    let saved = trace("intents", "forget-on-send-error", "agreement", "race");
    let replay = play(&saved, &mut liar(answering("read", |view| view["pending"] = 1.into())), 1);
    assert_eq!(replay.verdict, Sighting::OtherViolation, "{replay:#?}");
    assert_eq!(replay.other_violations[0].broken, Some("INT-16"));
}

#[test]
fn a_proposal_of_a_guarded_write_and_a_write_that_it_swallows_appear() {
    let saved = trace("guard", "shipped", "sends-what-was-asked", "migrated");
    assert_appears_as(&play(&saved, &mut liar(asking(drop_guard)), 1), "GRD-14");

    // The peer is told applied, and the group never holds its value.
    let swallow = answering("read", |view| {
        if view["value"] == "g" {
            view["value"] = "s".into();
        }
    });
    let saved = trace("guard", "sweep-past-guard", "no-lost-update", "peer");
    assert_appears_as(&play(&saved, &mut liar(swallow), 1), "GRD-4");
}

#[test]
fn a_kept_welcome_must_outlast_a_crash() {
    let saved = trace("membership", "kept-welcome-lost-in-crash", "no-welcome-lost", "join");
    assert_passes_saying(&on_reference(&saved), 5, "carol does not join");

    let mut client = liar(|line: Value, link: &mut dyn Link| {
        let is_carols = line["op"] == "read" && line["member"] == "carol";
        let mut answer = link.exchange(line)?;
        if is_carols && answer["messages"].is_array() {
            answer["messages"] = json!([]);
        }
        Ok(answer)
    });
    assert_appears_as(&play(&saved, &mut client, 1), "MEM-11");
}

#[test]
fn a_step_inside_the_client_or_a_forgery_is_named_and_not_played() {
    for (saved, step, why) in [
        (trace("guard", "unreadable-passes", "no-lost-update", "migrated"), 6, "inside the client"),
        (trace("membership", "fork-on-suspicion", "no-false-fork", "insider"), 2, "forges no"),
    ] {
        let replay = on_reference(&saved);
        assert_eq!(replay.verdict, Sighting::NotStaged);
        assert_eq!((replay.unstaged_step, replay.plays), (Some(step), 0));
        assert!(replay.reason.unwrap().contains(why));
    }
}

#[test]
fn a_client_that_does_not_read_when_it_should_is_no_pass() {
    let saved = trace("intents", "forget-on-send-error", "agreement", "race");
    // After Alice's write, the syncs that Bob is asked for are hers.
    let mut skipped = None;
    let mut client = liar(|mut line: Value, link: &mut dyn Link| {
        if line["action"]["value"] == "a" {
            skipped = Some(0);
        }
        let is_bobs_sync = line["member"] == "bob" && line["action"]["do"] == "sync";
        if let Some(count @ ..5) = skipped.as_mut().filter(|_| is_bobs_sync) {
            *count += 1;
            line["member"] = "alice".into();
        }
        link.exchange(line)
    });
    let replay = play(&saved, &mut client, 1);
    assert_eq!(
        (replay.verdict, replay.unstaged_step),
        (Sighting::NotStaged, Some(6)),
        "{replay:#?}"
    );
}

#[test]
fn a_claim_about_keys_is_never_passed() {
    let replay =
        on_reference(&trace("membership", "single-use-key-package", "keys-kept", "packages"));
    assert_eq!(replay.verdict, Sighting::Undecided, "{replay:#?}");
}
