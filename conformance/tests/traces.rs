//! `Validator` on the SDK's capture, on spoilt copies of it, and on intent logs.

use lockstep_conformance::{Error, Level, Status, Validation, Validator};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Frame, Mutate, Request, Topic};
use lockstep_reference::wire;
use serde_json::{Value, json};

const CAPTURE: &str = include_str!("../../reference/tests/data/sdk-subscribe-capture.jsonl");
const LOST_ACK: &str = include_str!("../examples/lost-ack.jsonl");

fn validate(text: &str) -> Result<Validation, Error> {
    Validator::default().validate("trace".as_ref(), text.as_bytes())
}

/// The line and the requirement of the first violation.
fn verdict(text: &str) -> Option<(usize, &'static str)> {
    let violation = validate(text).unwrap().violation?;
    Some((violation.line, violation.failure.broken.unwrap()))
}

fn edited(text: &str, edit: impl FnOnce(&mut Vec<String>)) -> String {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    edit(&mut lines);
    lines.join("\n")
}

#[test]
fn the_capture_passes_however_it_is_saved() {
    let shouted = |line: &str| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        line["hex"] = line["hex"].as_str().unwrap().to_uppercase().into();
        format!("{line}\r\n\r\n")
    };
    let saved = format!("\u{feff}{}", CAPTURE.lines().map(shouted).collect::<String>().trim_end());
    for text in [CAPTURE, &saved] {
        let validation = validate(text).unwrap();
        assert_eq!((validation.status, validation.lines), (Status::Passed, 32));
    }
}

#[test]
fn a_spoilt_capture_fails_at_its_first_wrong_line() {
    let without = |line: usize| verdict(&edited(CAPTURE, |lines| _ = lines.remove(line - 1)));
    assert_eq!(without(1), Some((2, "SUB-1")));
    assert_eq!(without(2), Some((2, "SUB-16")));
    assert_eq!(without(3), Some((3, "SUB-16")));
    assert_eq!(without(4), Some((4, "SUB-15")));
    // Only the last stream's replay shows that the first one had a gap.
    assert_eq!(without(5), Some((27, "SUB-9")));

    let twice = |n: usize| verdict(&edited(CAPTURE, |lines| lines.insert(n, lines[n - 1].clone())));
    assert_eq!(twice(4), Some((5, "SUB-5")));
    assert_eq!(twice(5), Some((6, "SUB-10")));
    let reordered = edited(CAPTURE, |lines| {
        lines.swap(4, 5);
        lines[5] = lines[5].replacen("4029", "4050", 1);
    });
    assert_eq!(verdict(&reordered), Some((6, "SUB-9")));

    let replaced = |line: usize, from: &str, to: &str| {
        verdict(&edited(CAPTURE, |lines| lines[line - 1] = lines[line - 1].replacen(from, to, 1)))
    };
    assert_eq!(replaced(28, "a085b226", "a085b227"), Some((28, "SUB-10")));
    assert_eq!(replaced(12, "6688", "4700"), Some((12, "SUB-22")));
    let late = edited(CAPTURE, |lines| {
        lines[11] = lines[11].replacen("6688", "16688", 1);
        lines[12] = lines[12].replacen("6693", "16693", 1);
    });
    assert_eq!(verdict(&late), Some((12, "SUB-22")));
}

/// The capture, with `edit` done to each line, which it is given with its number.
fn recorded(edit: impl Fn(usize, &mut Value)) -> String {
    let mut text = String::new();
    for (number, line) in (1..).zip(CAPTURE.lines()) {
        let mut line = serde_json::from_str(line).unwrap();
        edit(number, &mut line);
        text += &format!("{line}\n");
    }
    text
}

fn with_time(number: usize, t_ms: Value) -> String {
    recorded(|other, line| {
        if other == number {
            line["t_ms"] = t_ms.clone();
        }
    })
}

fn with_prefix(line: &mut Value) {
    let hex = line["hex"].as_str().unwrap();
    line["hex"] = format!("00{:08x}{hex}", hex.len() / 2).into();
}

#[test]
fn a_bad_recording_is_an_error_that_names_its_cause() {
    let swapped = recorded(|_, line| {
        let is_request = line["direction"] == "client_to_node";
        line["direction"] = if is_request { "node_to_client" } else { "client_to_node" }.into();
    });
    let prefixed_requests = recorded(|_, line| {
        if line["direction"] == "client_to_node" {
            with_prefix(line);
        }
    });
    let first: Value = serde_json::from_str(CAPTURE.lines().next().unwrap()).unwrap();
    for (text, line, cause) in [
        (with_time(12, json!(4_600)), 12, "runs backwards"),
        // The Ping looks late, until the next line shows that its time was wrong.
        (with_time(12, json!(16_688)), 13, "runs backwards"),
        (recorded(|_, line| with_prefix(line)), 1, "5-byte prefix"),
        (prefixed_requests, 2, "5-byte prefix"),
        (swapped, 2, "swapped"),
        (recorded(|_, line| line["binding"] = "d14n".into()), 2, "--binding v3"),
        (format!("{first:#}"), 1, "pretty-printed"),
    ] {
        let error = validate(&text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("trace:{line}: ")) && error.contains(cause), "{error}");
    }
}

#[test]
fn times_that_a_sound_recorder_writes_pass() {
    let own_origins = recorded(|_, line| {
        let origin = 100_000 * line["stream"].as_i64().unwrap();
        line["t_ms"] = (line["t_ms"].as_i64().unwrap() - origin).into();
    });
    let restarted = format!("{CAPTURE}\n{}\n{CAPTURE}", json!({ "event": "start" }));
    let stamped_by_another_thread = with_time(13, json!(6_680));
    for text in [own_origins, restarted, stamped_by_another_thread, with_time(12, Value::Null)] {
        assert_eq!(validate(&text).unwrap().status, Status::Passed);
    }
}

#[test]
fn a_trace_that_tests_nothing_is_not_decided() {
    let requests: Vec<_> = CAPTURE.lines().filter(|line| line.contains("client_to_node")).collect();
    let aborted = json!({ "stream": 1, "event": "end", "status": "ABORTED" });
    for (text, reason) in [
        (recorded(|_, line| line["hex"] = "".into()), "`hex` is empty"),
        (requests.join("\n"), "says nothing"),
        (json!({ "event": "start" }).to_string(), "says nothing"),
        (after_started([add(1, 1)]), "answers no request"),
        (after_started([aborted]), "only ends streams"),
    ] {
        let validation = validate(&text).unwrap();
        let message = validation.violation.unwrap().failure.message;
        assert!(validation.status == Status::Inconclusive && message.contains(reason), "{message}");
    }
}

#[test]
fn a_hardened_breach_counts_only_at_its_level_and_hides_no_core_one() {
    let live = frame(Frame::TopicsLive(vec![topic(1)]));
    let done = frame(Frame::CatchupComplete(1));
    let mut lines = vec![add(1, 1), live.clone(), live, done.clone()];
    let mut validator = Validator::default();
    validator.level = Level::Hardened;
    for (at_core, at_hardened) in [(None, (4, "SUB-44")), (Some((6, "SUB-5")), (6, "SUB-5"))] {
        let text = after_started(lines.clone());
        assert_eq!(verdict(&text), at_core);
        let found =
            validator.validate("trace".as_ref(), text.as_bytes()).unwrap().violation.unwrap();
        assert_eq!((found.line, found.failure.broken.unwrap()), at_hardened);
        lines.push(done.clone());
    }
}

#[test]
fn a_gap_is_found_however_late_the_missing_envelope_turns_up() {
    let stored = |topic: &str, sequence: u32, id: u64| {
        format!(
            "{}\n",
            json!({ "event": "stored", "topic": topic, "sequence": sequence, "id": id })
        )
    };
    let lines: Vec<_> = CAPTURE.lines().collect();
    let mut text = format!("{}\n{}\n", lines[..4].join("\n"), lines[5]);
    text.extend((1..=100_001).map(|id| stored("01aa", 1, id)));
    text += &stored("00e9fdedf06d2b683bf3ca0ff1df793568", 0, 7);
    assert_eq!(verdict(&text), Some((100_007, "SUB-9")));
}

fn request(request: Request) -> Value {
    let hex = hex::encode(wire::encode_request(Binding::V3, &request));
    json!({ "stream": 1, "direction": "client_to_node", "hex": hex })
}

fn frame(frame: Frame) -> Value {
    let hex = hex::encode(wire::encode_frame(Binding::V3, &frame));
    json!({ "stream": 1, "direction": "node_to_client", "hex": hex })
}

fn topic(number: u64) -> Topic {
    Topic::new([&[0], &number.to_be_bytes()[..]].concat())
}

fn add(mutate_id: u64, number: u64) -> Value {
    let adds = vec![Add { topic: topic(number), cursor: Cursor::default() }];
    request(Request::Mutate(Mutate { mutate_id, adds, ..Mutate::default() }))
}

fn after_started(lines: impl IntoIterator<Item = Value>) -> String {
    let started = frame(Frame::Started { keepalive: std::time::Duration::from_secs(1) });
    [started].into_iter().chain(lines).map(|line| format!("{line}\n")).collect()
}

fn stream(lines: impl IntoIterator<Item = Value>) -> Option<(usize, &'static str)> {
    verdict(&after_started(lines))
}

#[test]
fn a_request_counts_from_wherever_the_node_can_have_handled_it() {
    let live = |n| frame(Frame::TopicsLive(vec![topic(n)]));
    let done = |id| frame(Frame::CatchupComplete(id));
    let end = |status| json!({ "stream": 1, "event": "end", "status": status });
    // One id twice: legal if the first wave ended in between, and to be refused if not.
    assert_eq!(stream([add(1, 1), add(1, 2), live(1), done(1), live(2), done(1)]), None);
    assert_eq!(stream([add(1, 1), add(1, 2), live(1), end("INVALID_ARGUMENT")]), None);
    assert_eq!(stream([add(1, 1), add(1, 2), live(1), live(2)]), Some((5, "SUB-6")));
    assert_eq!(
        stream([add(1, 1), live(1), done(1), add(1, 2), end("INVALID_ARGUMENT")]),
        Some((6, "SUB-26"))
    );
    assert_eq!(stream([end("OK")]), Some((2, "SUB-26")));
    assert_eq!(stream([end("INTERNAL")]), Some((2, "SUB-26")));
    // A read may have failed, and XIP-83 gives that no status.
    assert_eq!(stream([add(1, 1), live(1), end("INTERNAL")]), None);
    assert_eq!(stream([add(0, 1), end("INTERNAL")]), Some((3, "SUB-6")));
    let raw = |direction, hex| json!({ "stream": 1, "direction": direction, "hex": hex });
    assert_eq!(stream([add(1, 1), live(1), raw("client_to_node", "0a7f"), end("INTERNAL")]), None);
    assert_eq!(stream([raw("node_to_client", "0a027a00")]), None);
    assert_eq!(stream([raw("node_to_client", "1200")]), Some((2, "SUB-42")));
    assert_eq!(stream([end("UNAVAILABLE"), done(1)]), Some((3, "SUB-26")));
    assert_eq!(stream([add(1, 1), live(1), end("CANCELLED")]), None);

    let stored = json!({ "event": "stored", "topic": topic(1).to_string(), "sequence": 0, "id": "4", "binding": "v3" });
    assert_eq!(stream([stored.clone(), add(1, 1), live(1), done(1)]), Some((5, "SUB-9")));
    assert_eq!(stream([add(1, 1), stored, live(1), done(1)]), None);

    let many = 1..=300;
    let answers = many.clone().rev().flat_map(|n| [live(n), done(n)]);
    assert_eq!(stream(many.map(|n| add(n, n)).chain(answers)), None);
}

#[test]
fn an_intent_log_fails_where_a_member_forks() {
    assert_eq!(verdict(LOST_ACK), Some((7, "INT-5")));
    let repaired = edited(LOST_ACK, |lines| {
        lines[4] = json!({ "op": "reply", "member": "alice", "outcome": "unknown" }).to_string();
        lines[6] =
            lines[5].replace("bob", "alice").replace("}}", r#","intents":{"i1":"processed"}}}"#);
    });
    assert_eq!(verdict(&repaired), None);

    // The write is reported as failed, and lands later.
    let late = edited(LOST_ACK, |lines| {
        lines[0] = lines[0].replace(r#""attempts":3"#, r#""attempts":1"#);
        lines[4] = lines[4].replace("to_publish", "error");
        lines.swap(3, 4);
    });
    assert_eq!(verdict(&late), Some((5, "INT-11")));
}

#[test]
fn a_line_that_the_format_does_not_allow_is_an_error_with_its_place() {
    let first = |text: &'static str| text.lines().next().unwrap();
    let trace = first(CAPTURE);
    let log = first(LOST_ACK);
    for (before, line, problem) in [
        (trace, "{", "not JSON"),
        (trace, "[]", "JSON object"),
        (trace, r#"{"version":2}"#, "version 2"),
        (trace, r#"{"direction":"node_to_client","hex":""}"#, "`stream`"),
        (trace, r#"{"stream":1,"direction":"\u001b[2J","hex":""}"#, r"`\u{1b}[2J`"),
        (trace, r#"{"stream":1,"direction":"up","hex":""}"#, "client_to_node"),
        (trace, r#"{"stream":1,"direction":"node_to_client","hex":"0g"}"#, "not hex"),
        (trace, r#"{"stream":1,"direction":"node_to_client","hex":"0x0a"}"#, "not hex"),
        (trace, r#"{"stream":1,"event":"end","status":"FINE"}"#, "no gRPC status"),
        (trace, &"[".repeat(200), "recursion limit"),
        (log, r#"{"op":"publish","member":"eve"}"#, "`eve`"),
        (log, r#"{"op":"receive","member":"bob","position":1}"#, "nothing is stored"),
        (log, r#"{"op":"publish","member":"bob","answer":{"cursr":1}}"#, "cursr"),
        (log, r#"{"op":"publish","member":"bob","answr":{}}"#, "answr"),
        ("", r#"{"op":"publish","member":"bob"}"#, "`setup`"),
    ] {
        let error = validate(&format!("{before}\n\n{line}")).unwrap_err().to_string();
        assert!(error.starts_with("trace:3: ") && error.contains(problem), "{error}");
    }
    assert_eq!(validate("\n").unwrap_err().to_string(), "trace is empty");
}

#[test]
fn a_request_is_handled_within_twice_the_keepalive() {
    let at = |t_ms: u64, mut line: Value| {
        line["t_ms"] = t_ms.into();
        line
    };
    let then_traffic = |lines: Vec<Value>| {
        let started = frame(Frame::Started { keepalive: std::time::Duration::from_secs(1) });
        let mut trace: Vec<_> =
            [started].into_iter().chain(lines).map(|line| at(0, line)).collect();
        for n in 1..=4 {
            trace.extend(
                [frame(Frame::Ping(n)), request(Request::Pong(n))].map(|line| at(n * 1_000, line)),
            );
        }
        verdict(&trace.iter().map(|line| format!("{line}\n")).collect::<String>()).map(|v| v.1)
    };
    let live = || {
        vec![add(1, 1), frame(Frame::TopicsLive(vec![topic(1)])), frame(Frame::CatchupComplete(1))]
    };
    assert_eq!(then_traffic(live()), None);
    assert_eq!(then_traffic([live(), vec![add(2, 1)]].concat()), Some("SUB-5"));
    assert_eq!(then_traffic(vec![add(0, 1)]), Some("SUB-6"));
    assert_eq!(then_traffic(vec![request(Request::UnknownVersion)]), Some("SUB-2"));
    assert_eq!(then_traffic(vec![request(Request::Ping(9))]), Some("SUB-24"));
    assert_eq!(then_traffic(vec![json!({ "stream": 1, "event": "half_close" })]), Some("SUB-21"));
}
