//! The adapter's end of the protocol, for implementations in this process.

use std::io::{self, BufRead, Write};

use serde_json::{Value, json};

#[cfg(feature = "live")]
use super::reference_client::{self, Identities};
use crate::areas;
use crate::harness::lines::{LineError, Lines};
use crate::harness::{
    Error, Greeting, Handlers, Judged, Link, PROTOCOL_VERSION, Status, Stop, json,
};

pub(super) struct Server {
    name: String,
    handlers: Handlers,
    features: Vec<&'static str>,
    /// The handler of the case in progress.
    current: Option<usize>,
}

impl Server {
    pub(super) fn new(name: String, handlers: Handlers) -> Self {
        Self { name, handlers, features: areas::features().collect(), current: None }
    }

    pub(super) fn reference() -> Self {
        let handlers = areas::kinds().map(|kind| (kind.name, (kind.reference)()));
        #[cfg(feature = "live")]
        let handlers = handlers
            .chain([(areas::client_protocol::KIND, reference_client::handler(Identities::Plain))]);
        Self::new(format!("lockstep-reference {}", env!("CARGO_PKG_VERSION")), handlers.collect())
    }

    #[cfg(feature = "live")]
    pub(super) fn xmtp_reference() -> Self {
        let mut server = Self::reference();
        server.name += " with XMTP identities";
        for (kind, handler) in &mut server.handlers {
            if *kind == areas::client_protocol::KIND {
                *handler = reference_client::handler(Identities::Xmtp);
            }
        }
        // A new XMTP group has empty app data, because the SDKs fail to read an absent one.
        server.features.retain(|&feature| feature != "expect-absent");
        server
    }

    fn greeting(&self) -> Greeting {
        let kinds = self.handlers.iter().map(|&(kind, _)| kind);
        let supports = kinds.chain(self.features.iter().copied()).map(String::from).collect();
        Greeting { version: PROTOCOL_VERSION, name: self.name.clone(), supports }
    }
}

impl Link for Server {
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        Ok(Ok(self.greeting()))
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        if line["op"] == "hello" {
            return Ok(json::to_value(&self.greeting()));
        }
        if line["op"] == "start" {
            self.current = self.handlers.iter().position(|(kind, _)| line["kind"] == *kind);
        }
        let current =
            self.current.ok_or_else(|| Stop::failed("no case of a known kind has started"))?;
        (self.handlers[current].1)(&line)
    }
}

/// Runs the reference implementation as an adapter, until `input` ends.
pub fn serve_reference(input: impl BufRead, output: impl Write) -> io::Result<()> {
    serve(Server::reference(), input, output)
}

/// Like [`serve_reference`], with members that have XMTP identities, and groups that admit XMTP's SDKs.
#[cfg(feature = "live")]
pub fn serve_xmtp_reference(input: impl BufRead, output: impl Write) -> io::Result<()> {
    serve(Server::xmtp_reference(), input, output)
}

fn serve(mut server: Server, input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    for (_, line) in Lines::new(input).json() {
        let answer = match line {
            Ok(line) => server.exchange(line),
            Err(LineError::Io(error)) => return Err(error),
            Err(error) => Err(Stop::failed(error.to_string())),
        };
        let answer = answer.unwrap_or_else(|Stop { status, failure }| match status {
            Status::Skipped => json!({ "unsupported": failure.message }),
            _ => json!({ "failed": failure.message }),
        });
        writeln!(output, "{answer}")?;
        output.flush()?;
    }
    Ok(())
}
