//! XMTP's formats, and the rules by which libxmtp judges a group. Nothing here stores or sends.
//!
//! A member forks if it skips a commit that the others apply, or applies one that they skip. So each
//! check has three answers: the commit is good, libxmtp refuses it too, or this client cannot tell and
//! must stop ([`Objection`]).

pub(super) mod bootstrap;
mod commit;
pub(super) mod content;
mod identity_log;
pub(super) mod identity_update;
mod legacy;
pub(super) mod listing;
mod objection;
mod owner;
mod plan;
mod proto;
mod settings;
#[cfg(test)]
mod tests;
pub(super) mod wrapper;

pub(super) use commit::{Commit, Move};
pub(super) use identity_log::{IdentityLog, Logs};
pub(super) use legacy::{Legacy, SEEDED};
pub(super) use listing::{Leaf, Listing, credential_of, inbox_of_credential};
pub(super) use objection::Objection;
pub use objection::Obstacle;
pub use owner::Owner;
pub(super) use plan::Planner;
pub(super) use settings::Settings;

use crate::cores::components::Version;

/// The version of libxmtp whose rules these are. A group with a higher floor is paused.
pub(super) const VERSION: Version = Version::new(1, 12, 0);

/// An installation's signature key.
pub(super) type Installation = [u8; 32];
