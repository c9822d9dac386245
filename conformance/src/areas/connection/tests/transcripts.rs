//! The monitor alone, on conversations that are written out.

use serde_json::{Value, from_value, json};

use super::super::format::{Answer, Op};
use super::super::log::Log;
use super::super::monitor::Monitor;
use super::{PASSES, Verdicts, core, hardened, verdicts};

const A: &str = "00aa";
const B: &str = "00bb";

/// A time, an op and the outputs that answer it.
type Line = (u64, Value, Value);

/// The caller follows A. The log has 1 and 2 of A, and 3 and 4 of B.
fn judge(parts: &[&[Line]]) -> Verdicts {
    let mut log = Log::default();
    for (topic, id) in [(A, 1), (A, 2), (B, 3), (B, 4)] {
        log.push(from_value(envelope(topic, id)).unwrap());
    }
    verdicts(|level| {
        let mut monitor = Monitor::new(&[from_value(json!({ "topic": A })).unwrap()], level);
        for (now_ms, event, outputs) in parts.concat() {
            let op = Op { event: from_value(event).unwrap(), now_ms };
            let answer: Answer = from_value(json!({ "outputs": outputs })).unwrap();
            monitor.observe(&op, &answer.outputs, &log)?;
        }
        Ok(())
    })
}

fn envelope(topic: &str, id: u64) -> Value {
    json!({ "topic": topic, "sequence": 0, "id": id })
}

fn tick(at: u64, outputs: Value) -> Line {
    (at, json!({ "op": "tick" }), outputs)
}

fn pull(at: u64, outputs: Value) -> Line {
    (at, json!({ "op": "pull" }), outputs)
}

fn frame(at: u64, frame: Value, outputs: Value) -> Line {
    (at, json!({ "op": "frame", "frame": frame }), outputs)
}

fn caller(at: u64, command: Value, outputs: Value) -> Line {
    (at, json!({ "op": "caller", "command": command }), outputs)
}

fn ended(at: u64, status: &str, outputs: Value) -> Line {
    (at, json!({ "op": "ended", "status": status }), outputs)
}

fn adds(at: u64, id: u64, topic: &str) -> Line {
    pull(at, json!([{ "send": { "mutate": { "mutate_id": id, "adds": [{ "topic": topic }] } } }]))
}

/// A frame with one envelope, which the caller gets.
fn passes_on(at: u64, tag: u64, topic: &str, id: u64) -> Line {
    let envelopes = json!({ "envelopes": { "tag": tag, "envelopes": [envelope(topic, id)] } });
    frame(at, envelopes, json!([{ "envelope": envelope(topic, id) }]))
}

/// A call with a keepalive of 1 s, which adds A from its start.
fn open(at: u64) -> [Line; 3] {
    let started = json!({ "started": { "keepalive_ms": 1_000 } });
    [tick(at, json!(["dial"])), frame(at, started, json!([])), adds(at, 1, A)]
}

fn silent() -> Value {
    json!([{ "disconnected": "silent" }])
}

fn fails(at: u64) -> Line {
    ended(at, "ABORTED", json!([{ "disconnected": "ABORTED" }]))
}

#[test]
fn a_watchdog_is_held_to_one_keepalive_at_core_and_to_two_or_three_when_hardened() {
    assert_eq!(judge(&[&open(0), &[tick(999, silent())]]), core("CON-24"));
    assert_eq!(judge(&[&open(0), &[tick(1_000, silent())]]), hardened("CON-8"));
    assert_eq!(judge(&[&open(0), &[tick(2_000, silent())]]), PASSES);
    assert_eq!(judge(&[&open(0), &[tick(3_000, json!([]))]]), PASSES);
    assert_eq!(judge(&[&open(0), &[tick(3_001, json!([]))]]), hardened("CON-8"));
}

#[test]
fn timers_may_run_before_or_after_an_op_with_the_same_time() {
    let ping = json!({ "ping": 1 });
    assert_eq!(judge(&[&open(0), &[frame(5_000, ping.clone(), silent())]]), PASSES);
    assert_eq!(
        judge(&[&open(0), &[frame(5_000, ping, json!([])), tick(5_000, json!([]))]]),
        PASSES
    );
    assert_eq!(judge(&[&open(0), &[ended(5_000, "ABORTED", silent())]]), PASSES);
    assert_eq!(judge(&[&open(0), &[ended(10, "ABORTED", silent())]]), hardened("CON-11"));
}

#[test]
fn blocking_may_pause_the_silence_or_restart_it() {
    let blocked = [
        caller(1_500, json!({ "blocked": true }), json!([])),
        caller(9_000, json!({ "blocked": false }), json!([])),
    ];
    assert_eq!(judge(&[&open(0), &blocked, &[tick(9_499, silent())]]), hardened("CON-8"));
    assert_eq!(judge(&[&open(0), &blocked, &[tick(9_500, silent())]]), PASSES);
    assert_eq!(judge(&[&open(0), &blocked, &[tick(12_000, json!([]))]]), PASSES);
}

#[test]
fn the_watchdog_stops_at_the_close_or_at_the_half_close() {
    let close = [caller(0, json!("close"), json!([]))];
    let gives_up = [tick(9_000, json!([{ "ended": "silent" }]))];
    assert_eq!(judge(&[&open(0), &close, &[tick(9_000, json!([]))]]), PASSES);
    assert_eq!(judge(&[&open(0), &close, &gives_up]), PASSES);
    let half_close = [pull(0, json!(["half_close"]))];
    assert_eq!(judge(&[&open(0), &close, &half_close, &gives_up]), core("CON-9"));
}

#[test]
fn a_close_between_calls_may_end_the_subscription_or_await_a_call() {
    let ends = [fails(0), caller(0, json!("close"), json!([{ "ended": "closed" }]))];
    assert_eq!(judge(&[&open(0), &ends]), PASSES);
    assert_eq!(judge(&[&open(0), &ends, &open(100)]), core("CON-9"));
    let waits = [fails(0), caller(0, json!("close"), json!([]))];
    let half_close = [pull(100, json!(["half_close"]))];
    assert_eq!(judge(&[&open(0), &waits, &open(100), &half_close]), PASSES);
    let again = [fails(100), tick(300, json!(["dial"]))];
    assert_eq!(judge(&[&open(0), &waits, &open(100), &half_close, &again]), core("CON-9"));
}

#[test]
fn only_a_lasting_refusal_ends_a_hardened_subscription() {
    let ok = [ended(0, "OK", json!([{ "ended": "OK" }]))];
    assert_eq!(judge(&[&open(0), &ok]), hardened("CON-14"));
    for status in ["INVALID_ARGUMENT", "UNIMPLEMENTED", "PERMISSION_DENIED", "UNAUTHENTICATED"] {
        assert_eq!(judge(&[&open(0), &[ended(0, status, json!([{ "ended": status }]))]]), PASSES);
        let retries = [ended(0, status, json!([{ "disconnected": status }]))];
        assert_eq!(judge(&[&open(0), &retries]), hardened("CON-23"));
    }
    assert_eq!(judge(&[&open(0), &[tick(1, json!([{ "ended": "bored" }]))]]), core("CON-12"));
}

#[test]
fn a_new_call_may_replace_a_mutate_and_junk_may_fail_a_call() {
    let add = caller(0, json!({ "add": [{ "topic": B }] }), json!(["dial"]));
    assert_eq!(judge(&[&open(0), &[add]]), hardened("CON-6"));
    assert_eq!(judge(&[&open(0), &[frame(0, Value::Null, silent())]]), hardened("CON-7"));
}

#[test]
fn only_what_the_coarse_marks_repeat_may_come_again() {
    let live = [frame(0, json!({ "topics_live": [A] }), json!([]))];
    let history = [passes_on(0, 1, A, 1)];
    let again = [&[fails(0)][..], &open(100), &[passes_on(100, 1, A, 1)]].concat();
    assert_eq!(judge(&[&open(0), &history, &live, &again]), hardened("CON-13"));
    assert_eq!(judge(&[&open(0), &history, &again]), core("CON-26"));
    let came_live = [passes_on(0, 0, A, 2)];
    assert_eq!(judge(&[&open(0), &history, &live, &came_live, &again]), core("CON-26"));
}

#[test]
fn a_topic_that_is_added_again_may_start_over_or_go_on() {
    let again = [passes_on(0, 1, A, 1), caller(0, json!({ "add": [{ "topic": A }] }), json!([]))];
    assert_eq!(judge(&[&open(0), &again, &[passes_on(0, 2, A, 1)]]), PASSES);
    assert_eq!(judge(&[&open(0), &again, &[passes_on(0, 1, A, 2)]]), PASSES);
}

#[test]
fn a_client_that_asks_for_a_lower_cursor_has_chosen_to_start_over() {
    let add = json!({ "topic": B, "cursor": { "0": "3" } });
    let lowered = [
        caller(0, json!({ "add": [add] }), json!([])),
        pull(0, json!([{ "send": { "mutate": { "mutate_id": 2, "adds": [add] } } }])),
        caller(0, json!({ "add": [{ "topic": B }] }), json!([])),
    ];
    let next = [passes_on(0, 2, B, 4)];
    assert_eq!(judge(&[&open(0), &lowered, &next]), PASSES);
    assert_eq!(judge(&[&open(0), &lowered, &[adds(0, 3, B)], &next]), core("CON-12"));
}

#[test]
fn caught_up_covers_the_first_topics_and_those_of_earlier_mutates() {
    let add = [caller(0, json!({ "add": [{ "topic": B }] }), json!([])), adds(0, 2, B)];
    let history = [passes_on(0, 1, A, 1), passes_on(0, 1, A, 2)];
    let [first, second, third] =
        [1, 2, 3].map(|id| [frame(0, json!({ "catchup_complete": id }), json!(["caught_up"]))]);
    assert_eq!(judge(&[&open(0), &add, &history, &first]), PASSES);
    assert_eq!(judge(&[&open(0), &add, &[passes_on(0, 2, B, 3)], &second]), core("CON-30"));
    let later = [caller(0, json!({ "add": [{ "topic": "00cc" }] }), json!([])), adds(0, 3, "00cc")];
    assert_eq!(judge(&[&open(0), &history, &add, &later, &third]), core("CON-30"));
    let removed = caller(0, json!({ "remove": [A] }), json!(["caught_up"]));
    assert_eq!(judge(&[&open(0), &[removed]]), PASSES);
}

#[test]
fn pongs_may_go_in_any_order_but_none_may_be_left_out() {
    let pings = [0, 7].map(|nonce| frame(0, json!({ "ping": nonce }), json!([])));
    let last = [pull(0, json!([{ "send": { "pong": 7 } }]))];
    let zero_left_out = [pull(0, json!([{}, { "send": {} }]))];
    let idle = [pull(0, json!([]))];
    assert_eq!(judge(&[&open(0), &pings, &last, &zero_left_out, &idle]), PASSES);
    assert_eq!(judge(&[&open(0), &pings, &last, &idle]), core("CON-4"));
}

#[test]
fn a_probe_has_five_seconds_from_waking_or_from_its_ping() {
    let started = frame(0, json!({ "started": { "keepalive_ms": 0 } }), json!([]));
    let woken = [
        tick(0, json!(["dial"])),
        started,
        adds(0, 1, A),
        caller(0, json!("wake"), json!([])),
        pull(1_000, json!([{ "send": { "ping": 1 } }])),
    ];
    assert_eq!(judge(&[&woken, &[tick(4_999, silent())]]), hardened("CON-15"));
    assert_eq!(judge(&[&woken, &[tick(5_000, silent())]]), PASSES);
    assert_eq!(judge(&[&woken, &[tick(6_000, json!([]))]]), PASSES);
    assert_eq!(judge(&[&woken, &[tick(6_001, json!([]))]]), hardened("CON-15"));
}
