//! Both ends of the line protocol.

use serde_json::{Value, json};

use super::serve_reference;
use crate::areas::intents::format::Answer;
use crate::harness::{Error, Greeting, Judged, Link, PROTOCOL_VERSION, Status, Stop, ask};

/// Gives one answer to everything.
struct Parrot(Value);

impl Link for Parrot {
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        Ok(Greeting::parse(&self.0))
    }

    fn exchange(&mut self, _: Value) -> Judged<Value> {
        Ok(self.0.clone())
    }
}

fn read_answer(answer: Value) -> Judged<Answer> {
    ask(&mut Parrot(answer), json!({}), &[])
}

#[test]
fn an_answer_fails_or_skips_its_case_only_with_a_reason() {
    assert_eq!(
        read_answer(json!({ "failed": "why" })),
        Err(Stop::failed("the adapter failed: \"why\""))
    );
    assert_eq!(read_answer(json!({ "unsupported": "why" })), Err(Stop::skipped("why")));
    assert_eq!(
        read_answer(json!({ "failed": null, "unsupported": null, "cursor": 2 })),
        Ok(Answer { cursor: 2, ..Answer::default() })
    );
}

#[test]
fn an_array_is_no_answer() {
    let hello = Parrot(json!([PROTOCOL_VERSION, "mine", ["intents"]])).greet().unwrap();
    for Stop { status, failure } in [read_answer(json!([])).unwrap_err(), hello.unwrap_err()] {
        assert_eq!(status, Status::Failed);
        assert!(failure.message.contains("malformed (an answer is a JSON object)"), "{failure:?}");
    }
}

#[test]
fn the_reference_answers_an_overlong_line_once() {
    let input = format!("{}\n{}\n", "x".repeat(17 << 20), Greeting::hello());
    let mut output = Vec::new();
    serve_reference(input.as_bytes(), &mut output).unwrap();
    let answers = serde_json::Deserializer::from_slice(&output).into_iter();
    let answers: Vec<Value> = answers.map(Result::unwrap).collect();
    assert_eq!(answers.len(), 2, "{answers:?}");
    assert_eq!(answers[0], json!({ "failed": "the line is longer than 16 MiB" }));
    assert_eq!(answers[1]["version"], PROTOCOL_VERSION);
}
