//! The conversation with an implementation: the runner says one line of JSON, and gets one back.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Error, Interrupt, Judged, Mishap, Stop, json};

/// The newest version of the adapter protocol.
pub(crate) const PROTOCOL_VERSION: u64 = 1;

/// An implementation that can be talked to.
pub struct Adapter {
    link: Box<dyn Link>,
    interrupt: Interrupt,
}

impl Adapter {
    pub(crate) fn new(link: impl Link + 'static) -> Self {
        Self { link: Box::new(link), interrupt: Interrupt::default() }
    }

    /// Ends any run on this adapter, and the adapter's process, when `interrupt` is requested.
    pub fn until(mut self, interrupt: Interrupt) -> Self {
        self.link.heed(interrupt.clone());
        self.interrupt = interrupt;
        self
    }

    pub(crate) fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    pub(crate) fn link(&mut self) -> &mut dyn Link {
        self.link.as_mut()
    }

    pub(crate) fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        self.link.greet()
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

    /// Stops waiting for any answer once `interrupt` is requested.
    fn heed(&mut self, _interrupt: Interrupt) {}
}

/// Sends `line`, and reads the answer as an `A`, unless it fails or skips the case. A null field
/// counts as left out, except inside the fields that `maps` names.
pub(crate) fn ask<A: DeserializeOwned>(
    link: &mut dyn Link,
    line: Value,
    maps: &[&str],
) -> Judged<A> {
    let mut answer = link.exchange(line)?;
    json::drop_nulls(&mut answer, maps);
    // Go writes a string that it has not set as an empty one.
    let given = |field: &str| answer.get(field).filter(|&why| why != "");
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
        let message = format!("the adapter's answer is malformed ({problem}): {line}");
        Stop::after_mishap(Mishap::Broke, message)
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
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default)]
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
        let mut answer = answer.clone();
        json::drop_nulls(&mut answer, &[]);
        let mut greeting: Self = parse_answer(&answer).map_err(|problem| {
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
