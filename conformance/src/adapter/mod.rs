//! The adapter protocol: the runner writes one line of JSON, and the adapter answers with one.

#[cfg(feature = "live")]
mod mixed;
mod process;
#[cfg(feature = "live")]
mod reference_client;
mod server;
#[cfg(test)]
mod tests;

use std::time::Duration;

use crate::harness::Adapter;
use process::Process;
use server::Server;
pub use server::serve_reference;
#[cfg(feature = "live")]
pub use server::serve_xmtp_reference;

impl Adapter {
    /// The reference implementation, in this process.
    pub fn reference() -> Self {
        Self::new(Server::reference())
    }

    /// The reference's MLS client with XMTP identities, in this process.
    #[cfg(feature = "live")]
    pub fn xmtp_reference() -> Self {
        Self::new(Server::xmtp_reference())
    }

    /// Several client adapters as one. Each case's members are dealt to them in turn, in the order in
    /// which they open, and it supports only what all of them do.
    #[cfg(feature = "live")]
    pub fn mixed(adapters: Vec<Self>) -> Self {
        Self::new(mixed::Mixed::new(adapters))
    }

    /// A program that the shell starts from `command`, and that has `timeout` for each answer.
    /// After a crash, a hang or a stray line it is killed and started again.
    pub fn command(command: impl Into<String>, timeout: Duration) -> Self {
        Self::new(Process::new(command.into(), timeout))
    }

    /// A design of a model, in this process. A faulty one shows which vectors catch its mistake.
    #[cfg(feature = "models")]
    pub fn model(model: &str, design: &str) -> Result<Self, lockstep_model::UsageError> {
        let model = crate::areas::model_named(model)?;
        let name = format!("model {}, design {design}", model.name());
        Ok(Self::new(Server::new(name, model.handlers(design)?)))
    }
}
