//! The conversation with an implementation: the runner says one line of JSON, and gets one back.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Error, Judged, Stop, json};

/// The newest version of the adapter protocol.
pub(crate) const PROTOCOL_VERSION: u64 = 1;

/// An implementation that can be talked to.
pub struct Adapter(Box<dyn Link>);

impl Adapter {
    pub(crate) fn new(link: impl Link + 'static) -> Self {
        Self(Box::new(link))
    }

    pub(crate) fn link(&mut self) -> &mut dyn Link {
        self.0.as_mut()
    }

    pub(crate) fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        self.0.greet()
    }
}

/// The adapter's end of a conversation: answers the lines of one kind of case.
pub(crate) trait Handler: FnMut(&Value) -> Judged<Value> {}

impl<F: FnMut(&Value) -> Judged<Value>> Handler for F {}

/// Each kind of case that an implementation can play, by name.
pub(crate) type Handlers = Vec<(&'static str, Box<dyn Handler>)>;

/// The runner's end of a conversation.
pub(crate) trait Link {
    /// Says hello.
    fn greet(&mut self) -> Result<Judged<Greeting>, Error>;

    fn exchange(&mut self, line: Value) -> Judged<Value>;

    /// Gives up on a conversation that is out of step. The next line begins a new one.
    fn reset(&mut self) {}
}

/// Sends `line`, and reads the answer as an `A`, unless it fails or skips the case.
pub(crate) fn ask<A: DeserializeOwned>(link: &mut dyn Link, line: Value) -> Judged<A> {
    let answer = link.exchange(line)?;
    let given = |field: &str| answer.get(field).filter(|value| !value.is_null());
    if let Some(why) = given("failed") {
        let why = json::excerpt(&why.to_string());
        return Err(Stop::failed(format!("the adapter failed: {why}")));
    }
    if let Some(why) = given("unsupported") {
        let why = why.as_str().map_or_else(|| why.to_string(), str::to_owned);
        return Err(Stop::skipped(json::excerpt(&why)));
    }
    parse_answer(&answer).map_err(|problem| {
        // It may be a stray line, and then every later answer would be one behind.
        link.reset();
        let line = json::excerpt(&answer.to_string());
        Stop::failed(format!("the adapter's answer is malformed ({problem}): {line}"))
    })
}

/// Serde alone would take an array for a struct's fields, in order.
fn parse_answer<A: DeserializeOwned>(answer: &Value) -> Result<A, String> {
    if !answer.is_object() {
        return Err("an answer is a JSON object".into());
    }
    json::parse("answer", answer)
}

/// An adapter's answer to hello.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub(crate) version: u64,
    pub(crate) name: String,
    pub(crate) supports: Vec<String>,
}

impl Greeting {
    pub(crate) fn hello() -> Value {
        json!({ "op": "hello", "version": PROTOCOL_VERSION })
    }

    /// Skips a case that needs what the adapter lacks.
    pub(crate) fn check_supports<'a>(&self, needs: impl IntoIterator<Item = &'a str>) -> Judged {
        match needs.into_iter().find(|&need| !self.supports.iter().any(|has| has == need)) {
            Some(need) => Err(Stop::skipped(format!("the adapter does not support `{need}`"))),
            None => Ok(()),
        }
    }

    pub(crate) fn parse(answer: &Value) -> Judged<Self> {
        let mut greeting: Self = parse_answer(answer).map_err(|problem| {
            Stop::failed(format!("the adapter's answer to hello is malformed ({problem})"))
        })?;
        greeting.name = json::excerpt(&greeting.name);
        match greeting.version {
            PROTOCOL_VERSION => Ok(greeting),
            other => Err(Stop::failed(format!(
                "the adapter speaks version {other} of the protocol, and this runner {PROTOCOL_VERSION}"
            ))),
        }
    }
}
