//! The shipped SDK's requests get the answers that it was seen to accept.

use std::collections::BTreeMap;
use std::time::Duration;

use lockstep_reference::subscribe::*;
use serde_json::Value;

use crate::harness::*;

const CAPTURE: &str = include_str!("../data/sdk-subscribe-capture.jsonl");

#[test]
fn the_sdks_requests_get_the_captured_answers() {
    let lines: Vec<Value> = CAPTURE.lines().map(|line| line.parse().unwrap()).collect();
    let mut compared = Vec::new();
    for stream in 1..=4 {
        let lines: Vec<_> = lines.iter().filter(|line| line["stream"] == stream).collect();
        let (answers, mut expected) = replay(&lines);
        if stream == 2 {
            // The mock went silent to provoke the SDK's watchdog, whose Ping a node must answer.
            expected.push(Frame::Pong(u64::MAX));
        }
        assert_eq!(answers, expected, "stream {stream}");
        compared.push(answers.len());
    }
    assert_eq!(compared, [8, 5, 4, 3]);
}

/// Returns the session's frames and the mock's, less Started and the Pings of the mock's own timer.
///
/// The store holds the history that the mock replayed, and its live envelopes arrive when they did.
fn replay(lines: &[&Value]) -> (Vec<Frame>, Vec<Frame>) {
    let mut s = Stream::new(Binding::V3);
    let mut expected = Vec::new();
    for line in lines {
        s.now = Duration::from_millis(line["t_ms"].as_u64().unwrap());
        let (name, body) = line["decoded"]["v1"].as_object().unwrap().iter().next().unwrap();
        match (line["direction"].as_str().unwrap(), name.as_str()) {
            ("client_to_node", "mutate") => s.mutate(mutate(body)),
            ("client_to_node", "ping") => s.request(Request::Ping(number(&body["nonce"]))),
            ("client_to_node", "pong") => s.request(Request::Pong(number(&body["nonce"]))),
            ("node_to_client", "started" | "ping") => {}
            ("node_to_client", "messages") => {
                let (tag, envelopes) = (number(&body["mutate_id"]), envelopes(body));
                match tag {
                    0 => s.step(Input::Live(envelopes.clone())),
                    _ => s.stored.append(&mut rows(&envelopes)),
                }
                expected.push(Frame::Envelopes { tag, envelopes });
            }
            ("node_to_client", "topics_live") => {
                expected.push(Frame::TopicsLive(list(&body["topics"]).map(hex_topic).collect()));
            }
            ("node_to_client", "catchup_complete") => {
                let mutate_id = number(&body["mutate_id"]);
                if !s.reads.is_empty() {
                    s.finish(mutate_id);
                }
                expected.push(Frame::CatchupComplete(mutate_id));
            }
            other => panic!("unexpected frame {other:?}"),
        }
    }
    let answers = s.take().into_iter().filter_map(|output| match output {
        Output::Send(frame) => Some(frame),
        Output::End(result) => panic!("the stream ended with {result:?}"),
        _ => None,
    });
    (answers.collect(), expected)
}

fn mutate(body: &Value) -> Mutate {
    let adds = list(&body["adds"]).map(|add| {
        let topic = hex_topic(&add["topic"]);
        Add { cursor: cursor(&[(kind(&topic), number(&add["id_cursor"]))]), topic }
    });
    Mutate {
        adds: adds.collect(),
        removes: list(&body["removes"]).map(hex_topic).collect(),
        history_only: body["history_only"].as_bool().unwrap(),
        mutate_id: number(&body["mutate_id"]),
    }
}

fn envelopes(body: &Value) -> Vec<Envelope> {
    let kinds = [(0, "group_messages", "group_id"), (1, "welcome_messages", "installation_key")];
    let mut envelopes = Vec::new();
    for (kind, field, identifier) in kinds {
        envelopes.extend(list(&body[field]).map(|message| Envelope {
            topic: Topic::new([vec![kind], bytes(&message["v1"][identifier])].concat()),
            position: Position { sequence: kind.into(), id: number(&message["v1"]["id"]) },
            payload: bytes(&message["v1"]["data"]).into(),
        }));
    }
    envelopes
}

fn rows(envelopes: &[Envelope]) -> BTreeMap<Position, (Topic, Row)> {
    envelopes.iter().map(|e| (e.position, (e.topic.clone(), Row::Envelope(e.clone())))).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn number(value: &Value) -> u64 {
    value.as_str().unwrap().parse().unwrap()
}

fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(value.as_str().unwrap()).unwrap()
}

fn hex_topic(value: &Value) -> Topic {
    Topic::new(bytes(value))
}
