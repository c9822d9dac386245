//! The monitor on short intent logs: what it leaves open at each level, and what it does not.

use serde_json::{Value, json};

use super::trace::TRACE_FORMAT;
use super::*;
use crate::harness::{Status, json};
use lockstep_reference::subscribe::Binding;

/// The intent log of one member, alice, in a migrated group whose field holds `s`.
#[derive(Clone)]
struct Recording(Vec<Value>);

/// The requirement that is broken at level core, and the one at level hardened.
type Verdicts = [Option<&'static str>; 2];

const LEGAL: Verdicts = [None, None];

fn only_hardened(rule: &'static str) -> Verdicts {
    [None, Some(rule)]
}

fn breaks(rule: &'static str) -> Verdicts {
    [Some(rule); 2]
}

fn envelope(sender: &str, kind: &str, intent: &str, epoch: u32, change: Value) -> Value {
    json!({
        "kind": kind, "sender": sender, "intent": intent, "build": 1, "epoch": epoch, "change": change,
    })
}

fn message(intent: &str, epoch: u32) -> Value {
    envelope("alice", "message", intent, epoch, json!("message"))
}

fn rotate(sender: &str, intent: &str, epoch: u32) -> Value {
    envelope(sender, "commit", intent, epoch, json!("rotate"))
}

fn write(sender: &str, kind: &str, intent: &str, value: &str) -> Value {
    envelope(sender, kind, intent, 0, json!({ "write": value }))
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

fn state(intent: &str, state: &str) -> Value {
    json!({ "intents": { intent: state } })
}

impl Recording {
    /// A group with two `attempts` and a `window` of one.
    fn new() -> Self {
        let setup = json!({ "members": ["alice"], "attempts": 2, "window": 1, "migrated": true, "value": "s" });
        Self(vec![json!({ "setup": setup })])
    }

    fn then(&self, line: Value) -> Self {
        Self([self.0.as_slice(), &[line]].concat())
    }

    fn op(&self, op: Value, answer: Value) -> Self {
        self.then(with(with(op, "member", json!("alice")), "answer", answer))
    }

    fn call(&self, intent: &str, change: Value) -> Self {
        self.op(
            json!({ "op": "call", "intent": intent, "change": change }),
            state(intent, "to_publish"),
        )
    }

    /// Calls `i1`, which writes `a` and expects `s`.
    fn swap(&self) -> Self {
        let call = json!({ "op": "call", "intent": "i1", "change": { "write": "a" } });
        self.op(with(call, "guard", json!({ "equals": "s" })), state("i1", "to_publish"))
    }

    fn publish(&self, answer: Value) -> Self {
        self.op(json!({ "op": "publish" }), answer)
    }

    fn fail_build(&self, answer: Value) -> Self {
        self.op(json!({ "op": "publish", "fault": "build" }), answer)
    }

    fn send(&self, envelopes: &[Value]) -> Self {
        let mut answer = json!({ "send": envelopes });
        for envelope in envelopes {
            answer["intents"][envelope["intent"].as_str().unwrap()] = json!("published");
        }
        self.publish(answer)
    }

    fn reply(&self, outcome: &str, answer: Value) -> Self {
        self.op(json!({ "op": "reply", "outcome": outcome }), answer)
    }

    /// Calls for the change of `envelope`, sends it and gets an ok reply.
    fn publish_new(&self, envelope: &Value) -> Self {
        let called = self.call(envelope["intent"].as_str().unwrap(), envelope["change"].clone());
        called.send(std::slice::from_ref(envelope)).reply("ok", json!({}))
    }

    fn store(&self, envelope: Value) -> Self {
        self.then(json!({ "op": "store", "envelope": envelope }))
    }

    /// Stores `envelope`, and has alice receive it.
    fn meet(&self, envelope: Value, answer: Value) -> Self {
        let position = self.0.iter().filter(|line| line["op"] == "store").count() + 1;
        let receive = json!({ "op": "receive", "position": position });
        self.store(envelope).op(receive, with(answer, "cursor", json!(position)))
    }

    fn judge(&self, level: Level) -> Result<Judged, String> {
        let mut judge = (TRACE_FORMAT.judge)(Binding::V3, level);
        for line in &self.0 {
            if let Err(stop) = judge.line(0, line)? {
                return Ok(Err(stop));
            }
        }
        Ok(judge.finish())
    }

    fn verdicts(&self) -> Verdicts {
        [Level::Core, Level::Hardened]
            .map(|level| Some(self.judge(level).unwrap().err()?.failure.broken.unwrap()))
    }
}

#[test]
fn a_commit_is_requeued_once_it_has_lost_and_no_sooner() {
    let own = rotate("alice", "i1", 0);
    let sent = Recording::new().publish_new(&own);
    let rival = rotate("bob", "b1", 0);
    let requeued = state("i1", "to_publish");
    let lost = sent.meet(rival.clone(), json!({ "applied": [1] }));
    assert_eq!(lost.meet(own.clone(), requeued.clone()).verdicts(), LEGAL);
    assert_eq!(lost.meet(own.clone(), json!({})).verdicts(), breaks("INT-7"));
    assert_eq!(lost.meet(own.clone(), state("i1", "error")).verdicts(), breaks("INT-14"));

    let early = sent.meet(rival, with(requeued.clone(), "applied", json!([1])));
    assert_eq!(early.verdicts(), only_hardened("INT-29"));
    let rebuilt = with(rotate("alice", "i1", 1), "build", json!(2));
    assert_eq!(lost.send(&[rebuilt]).verdicts(), only_hardened("INT-23"));
    assert_eq!(sent.send(&[with(own, "build", json!(2))]).verdicts(), breaks("INT-18"));
    assert_eq!(sent.op(json!({ "op": "crash" }), requeued).verdicts(), breaks("INT-4"));
}

#[test]
fn intents_leave_in_the_order_of_their_calls_and_not_of_their_names() {
    let queued = Recording::new().call("i9", json!("message")).call("i10", json!("message"));
    let both = [message("i9", 0), message("i10", 0)];
    assert_eq!(queued.send(&both[..1]).verdicts(), LEGAL);
    assert_eq!(queued.send(&both).verdicts(), only_hardened("INT-29"));
    assert_eq!(queued.send(&both[1..]).verdicts(), breaks("INT-3"));
    assert_eq!(queued.send(&[message("i10", 0), message("i9", 0)]).verdicts(), breaks("INT-3"));
}

#[test]
fn a_member_waits_only_for_what_it_has_in_flight() {
    let idle = Recording::new().call("i1", json!("message"));
    assert_eq!(idle.publish(json!({})).verdicts(), breaks("INT-16"));
    let behind_message =
        Recording::new().publish_new(&message("i1", 0)).call("i2", json!("message"));
    assert_eq!(behind_message.publish(json!({})).verdicts(), only_hardened("INT-29"));

    let aged = behind_message.meet(rotate("bob", "b1", 0), json!({ "applied": [1] }));
    assert_eq!(aged.publish(json!({})).verdicts(), LEGAL);
    assert_eq!(aged.send(&[message("i2", 1)]).verdicts(), only_hardened("INT-33"));
}

#[test]
fn the_limit_is_met_exactly_unless_a_reply_leaves_the_count_open() {
    let queued = Recording::new().call("i1", json!("message"));
    let error = state("i1", "error");
    assert_eq!(queued.fail_build(error.clone()).verdicts(), breaks("INT-14"));
    let once = queued.fail_build(json!({})).op(json!({ "op": "crash" }), json!({}));
    assert_eq!(once.fail_build(error.clone()).verdicts(), LEGAL);
    assert_eq!(once.fail_build(json!({})).verdicts(), breaks("INT-14"));

    let sent = once.send(&[message("i1", 0)]);
    assert_eq!(sent.reply("refused", error.clone()).verdicts(), LEGAL);
    assert_eq!(sent.reply("refused", json!({})).verdicts(), breaks("INT-14"));
    let resent = sent.reply("unknown", json!({})).send(&[message("i1", 0)]);
    assert_eq!(resent.reply("refused", json!({})).verdicts(), LEGAL);
    assert_eq!(resent.reply("refused", error.clone()).verdicts(), only_hardened("INT-22"));

    let given_up = sent.reply("unknown", error);
    assert_eq!(given_up.verdicts(), only_hardened("INT-21"));
    assert_eq!(given_up.store(message("i1", 0)).verdicts()[0], Some("INT-11"));
}

#[test]
fn a_failed_build_counts_against_one_intent() {
    let queued = Recording::new().call("i1", json!("rotate")).call("i2", json!("rotate"));
    let both = json!({ "intents": { "i1": "error", "i2": "error" } });
    assert_eq!(queued.fail_build(json!({})).fail_build(both).verdicts(), breaks("INT-14"));
}

#[test]
fn a_message_is_committed_by_its_echo_and_may_be_resent_at_the_edge() {
    let own = message("i1", 0);
    let sent = Recording::new().call("i1", json!("message")).send(std::slice::from_ref(&own));
    let committed = state("i1", "committed");
    let requeued = state("i1", "to_publish");
    assert_eq!(sent.store(own.clone()).reply("ok", committed.clone()).verdicts(), breaks("INT-9"));
    let stored = sent.reply("ok", json!({}));
    assert_eq!(stored.meet(own.clone(), state("i1", "processed")).verdicts(), LEGAL);
    assert_eq!(stored.meet(own.clone(), requeued.clone()).verdicts(), breaks("INT-9"));

    let at_edge = stored.meet(rotate("bob", "b1", 0), json!({ "applied": [1] }));
    assert_eq!(at_edge.meet(own.clone(), committed.clone()).verdicts(), LEGAL);
    assert_eq!(at_edge.meet(own.clone(), requeued.clone()).verdicts(), only_hardened("INT-27"));
    let past_edge = at_edge.meet(rotate("bob", "b2", 1), json!({ "applied": [2] }));
    assert_eq!(past_edge.meet(own.clone(), requeued).verdicts(), LEGAL);
    assert_eq!(past_edge.meet(own, committed).verdicts(), breaks("INT-11"));
}

#[test]
fn a_streamed_message_may_be_shown_at_once_if_it_can_be_read() {
    let stream = json!({ "op": "stream", "position": 2 });
    for (epoch, verdicts) in [(0, only_hardened("INT-28")), (2, breaks("INT-9"))] {
        let streamed = envelope("bob", "message", "b2", epoch, json!("message"));
        let stored = Recording::new().store(rotate("bob", "b1", 0)).store(streamed);
        assert_eq!(stored.op(stream.clone(), json!({ "shown": ["b2"] })).verdicts(), verdicts);
    }
}

#[test]
fn a_member_may_sweep_what_it_holds_even_in_a_commit_of_no_call() {
    let holding = Recording::new().meet(write("bob", "proposal", "b1", "x"), json!({}));
    let sweep = with(rotate("alice", "i1", 0), "references", json!([1]));
    assert_eq!(holding.publish_new(&sweep).verdicts(), only_hardened("INT-26"));
    assert_eq!(holding.publish(json!({ "send": [sweep] })).verdicts(), only_hardened("INT-26"));
    assert_eq!(Recording::new().publish_new(&sweep).verdicts(), breaks("INT-8"));
}

#[test]
fn a_write_takes_either_form_and_a_swept_one_may_wait_for_its_echo() {
    let pair = [write("alice", "proposal", "i1", "a"), write("alice", "commit", "i1", "a")];
    assert_eq!(Recording::new().publish_new(&pair[1]).verdicts(), only_hardened("INT-29"));
    assert_eq!(Recording::new().swap().send(&pair).verdicts(), only_hardened("GRD-14"));

    let sent = Recording::new().call("i1", json!({ "write": "a" })).send(&pair);
    let held = sent.reply("ok", json!({})).meet(pair[0].clone(), json!({}));
    let sweep = with(rotate("bob", "b1", 0), "references", json!([1]));
    let swept = held.meet(sweep, json!({ "applied": [2], "value": "a" }));
    let credited = swept.meet(pair[1].clone(), state("i1", "committed"));
    assert_eq!(credited.verdicts(), only_hardened("INT-25"));
}

#[test]
fn a_commit_that_references_a_forbidden_proposal_is_skipped() {
    let proposal = envelope("bob", "proposal", "b1", 0, json!("forbidden"));
    let sweep = with(rotate("bob", "b2", 0), "references", json!([1]));
    assert_eq!(Recording::new().meet(proposal, json!({})).meet(sweep, json!({})).verdicts(), LEGAL);
}

#[test]
fn a_guard_is_checked_at_the_build_and_only_hardened_reports_what_it_found() {
    let rival = write("bob", "commit", "b1", "b");
    let applied = json!({ "applied": [1], "value": "b" });
    let superseded = state("i1", "superseded");
    let queued = Recording::new().swap();
    assert_eq!(queued.publish(superseded.clone()).verdicts(), breaks("GRD-8"));
    let eager = with(applied.clone(), "intents", json!({ "i1": "superseded" }));
    assert_eq!(queued.meet(rival.clone(), eager).verdicts(), breaks("GRD-10"));

    let stale = queued.meet(rival, applied);
    assert_eq!(stale.publish(superseded.clone()).verdicts(), only_hardened("GRD-15"));
    assert_eq!(stale.publish(with(superseded, "found", json!({ "i1": "b" }))).verdicts(), LEGAL);
}

#[test]
fn an_empty_value_may_be_left_out_of_an_answer_and_is_still_no_absent_one() {
    let emptied =
        Recording::new().meet(write("bob", "commit", "b1", ""), json!({ "applied": [1] }));
    assert_eq!(emptied.verdicts(), LEGAL);
    let call =
        json!({ "op": "call", "intent": "i1", "change": { "write": "a" }, "guard": "absent" });
    assert_eq!(emptied.op(call.clone(), json!({ "refused": "superseded" })).verdicts(), LEGAL);
    assert_eq!(emptied.op(call, state("i1", "to_publish")).verdicts(), breaks("GRD-2"));
}

#[test]
fn a_log_without_a_step_decides_nothing() {
    let stop = Recording::new().store(rotate("bob", "b1", 0)).judge(Level::Core).unwrap();
    assert_eq!(stop.unwrap_err().status, Status::Inconclusive);
}

#[test]
fn a_misspelt_field_of_an_envelope_is_an_error() {
    let log = Recording::new().store(with(rotate("bob", "b1", 0), "epoc", json!(1)));
    assert_eq!(log.judge(Level::Core), Err("envelope: unknown field `epoc`".into()));
}

#[test]
fn a_failure_quotes_no_control_character() {
    let setup = json!({ "members": ["a\u{1b}[2J"], "attempts": 1, "window": 1, "migrated": false });
    let crash = json!({ "op": "crash", "member": "a\u{1b}[2J", "answer": { "cursor": 1 } });
    let log = Recording(vec![json!({ "setup": setup }), crash]);
    let failure = log.judge(Level::Core).unwrap().unwrap_err().failure;
    assert_eq!(failure.message, r"a\u{1b}[2J's cursor is 1, and must be 0");
    assert_eq!(failure.step.unwrap(), "\"crash\" of a\u{fffd}[2J");
}

#[test]
fn the_node_may_store_a_request_late_unless_it_has_refused_it() {
    for (end, stored) in [("unknown", 1), ("refused", 0)] {
        let steps = json!([
            { "do": "call", "member": "alice", "intent": "i1", "change": "message" },
            { "do": "publish", "member": "alice" },
            { "do": "reply", "member": "alice", "outcome": end },
            { "do": "store", "member": "alice", "late": true },
        ]);
        let setup = json::parse("setup", &Recording::new().0[0]["setup"]).unwrap();
        let mut driver = Driver::start(&setup, Level::Hardened, Reference::default()).unwrap();
        for step in json::parse::<Vec<Step>>("steps", &steps).unwrap() {
            driver.take(&step).unwrap();
        }
        assert_eq!(driver.log().end(), stored);
    }
}

#[test]
fn the_reference_passes_every_family_at_level_hardened() {
    for family in Intents::FAMILIES {
        for seed in 0..family.schedules.div_ceil(4) {
            let input = (family.draw)(&mut fastrand::Rng::with_seed(seed.into()));
            let expect = Intents::expect(&input);
            assert_eq!(Intents::validate(&input, &expect), Ok(()), "{} {seed}", family.name);
            let judged = Intents::play(&input, &expect, Level::Hardened, Reference::default());
            assert_eq!(judged, Ok(()), "{} {seed}", family.name);
        }
    }
}
