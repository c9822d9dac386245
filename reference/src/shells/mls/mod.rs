//! An MLS group client on openmls, SQLite and a node's v3 binding. It runs the cores of
//! [`intents`](crate::intents), [`callbacks`](crate::callbacks) and [`components`](crate::components).
//!
//! A member that is opened with an [`Owner`] is an installation of an XMTP inbox, and shares groups with
//! XMTP's SDKs. Any other has a plain identity: its [`InboxId`](crate::components::InboxId) is its
//! signature key, and its groups can have the hardened rules. The two kinds share no group.

mod api;
mod backoff;
mod client;
mod engine;
mod error;
mod group;
mod identities;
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
mod xmtp;

pub use client::{Client, Handler, Options};
// For the benchmarks. They are not part of the stable interface.
#[doc(hidden)]
pub use engine::offline::{Bare, Offline};
pub use error::Error;
pub use group::Group;
pub use request::{Request, Update};
pub use stream::Messages;
pub use types::{GroupId, GroupState, InstallationId, Invitation, Message, Outcome, Stall, Ticket};
pub use xmtp::{Obstacle, Owner};

pub use crate::cores::membership::Standing;
