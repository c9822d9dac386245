//! An MLS group client on openmls, SQLite and a node's v3 binding. It runs the cores of
//! [`intents`](crate::intents), [`callbacks`](crate::callbacks) and [`components`](crate::components).
//!
//! Credentials are plain MLS credentials, and a member's [`InboxId`](crate::components::InboxId) is
//! its signature key. So this client does not join libxmtp's groups.

mod api;
mod backoff;
mod client;
mod engine;
mod error;
mod group;
mod outbox;
pub mod refusal;
mod report;
mod request;
mod round;
mod snapshot;
mod stream;
mod types;
mod welcomes;
mod worker;

pub use client::{Client, Handler, Options};
// For the benchmarks. They are not part of the stable interface.
#[doc(hidden)]
pub use engine::offline::{Bare, Offline};
pub use error::Error;
pub use group::Group;
pub use request::{Request, Update};
pub use stream::Messages;
pub use types::{GroupId, GroupState, Invitation, Message, Outcome, Stall, Ticket};

pub use crate::cores::membership::Standing;
