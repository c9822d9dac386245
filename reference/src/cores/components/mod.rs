//! App data components and their registry (spec/components.md).
//!
//! A [`Group`] judges proposals and commits against one epoch's [`Dictionary`]. It knows nothing of
//! MLS, and its methods are the points at which an MLS client calls it:
//!
//! | When | Call |
//! |---|---|
//! | Before reading any proposal or commit | [`Group::open`] |
//! | A standalone proposal arrives | [`Group::admit`] |
//! | A commit is about to be staged | [`Group::apply`] |
//! | It has been staged | [`Group::validate`] |
//! | The client is about to build a commit | [`Group::select`], then [`Group::plan`] |
//!
//! ```
//! use lockstep_reference::components::*;
//!
//! let alice = InboxId([1; 32]);
//! let bob = InboxId([2; 32]);
//! let mut dictionary = Dictionary::default_preset(alice, [(alice, 1), (bob, 1)])?;
//! let client = Client::new(Version::new(1, 12, 0));
//!
//! let rename = Proposal::update(ComponentId::NAME, b"Lunch");
//! let group = Group::open(&dictionary, &client)?;
//! let changes = group.apply([rename])?;
//! group.validate(&[rename.by(bob)], &[], &changes)?;
//!
//! dictionary.merge(changes);
//! assert_eq!(dictionary.get(ComponentId::NAME), Some(&b"Lunch"[..]));
//! # Ok::<(), Error>(())
//! ```

mod codec;
mod collection;
mod dictionary;
mod entry;
mod error;
mod floor;
mod group;
mod id;
mod membership;
mod policy;
mod preset;
mod proposal;
mod proto;
mod registry;
mod sender;
mod splice;
mod state;
mod types;

pub use collection::{Key, Mutation, Shape};
pub use dictionary::{Changes, Dictionary};
pub use entry::{Entry, Permissions};
pub use error::Error;
pub use floor::{Client, Rules};
pub use group::Group;
pub use id::{ComponentId, InboxId};
pub use policy::{Operation, Policy, Role};
pub use proposal::{Proposal, Proposed};
pub use registry::Registry;
pub use semver::Version;
pub use sender::Travel;
pub use types::ComponentType;
