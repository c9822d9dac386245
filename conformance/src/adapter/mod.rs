//! The adapter protocol: the runner writes one line of JSON, and the adapter answers with one.

mod process;
#[cfg(feature = "live")]
mod reference_client;
mod server;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::harness::{Error, Judged, Stop, json};
use process::Process;
pub use server::serve_reference;
pub(crate) use server::{Handler, Server};

/// The newest version of the adapter protocol.
const VERSION: u64 = 1;

/// An implementation that can be talked to.
pub struct Adapter(Box<dyn Link>);

impl Adapter {
    /// The reference implementation, in this process.
    pub fn reference() -> Self {
        Self(Box::new(Server::reference()))
    }

    /// A program that the shell starts from `command`, and that has `timeout` for each answer.
    /// After a crash, a hang or a stray line it is killed and started again.
    pub fn command(command: impl Into<String>, timeout: Duration) -> Self {
        Self(Box::new(Process::new(command.into(), timeout)))
    }

    /// A design of a model, in this process. A faulty one shows which vectors catch its mistake.
    #[cfg(feature = "models")]
    pub fn model(model: &str, design: &str) -> Result<Self, lockstep_model::UsageError> {
        Ok(Self(Box::new(crate::harness::bridge::server(model, design)?)))
    }

    pub(crate) fn link(&mut self) -> &mut dyn Link {
        self.0.as_mut()
    }

    pub(crate) fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        self.0.greet()
    }
}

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
    version: u64,
    pub(crate) name: String,
    pub(crate) supports: Vec<String>,
}

impl Greeting {
    fn hello() -> Value {
        json!({ "op": "hello", "version": VERSION })
    }

    /// Skips a case that needs what the adapter lacks.
    pub(crate) fn check_supports<'a>(&self, needs: impl IntoIterator<Item = &'a str>) -> Judged {
        match needs.into_iter().find(|&need| !self.supports.iter().any(|has| has == need)) {
            Some(need) => Err(Stop::skipped(format!("the adapter does not support `{need}`"))),
            None => Ok(()),
        }
    }

    fn parse(answer: &Value) -> Judged<Self> {
        let mut greeting: Self = parse_answer(answer).map_err(|problem| {
            Stop::failed(format!("the adapter's answer to hello is malformed ({problem})"))
        })?;
        greeting.name = json::excerpt(&greeting.name);
        match greeting.version {
            VERSION => Ok(greeting),
            other => Err(Stop::failed(format!(
                "the adapter speaks version {other} of the protocol, and this runner {VERSION}"
            ))),
        }
    }
}
