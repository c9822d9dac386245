//! What it takes to write a model.
//!
//! Implement [`Protocol`], with [`settings!`](crate::settings!), [`switches!`](crate::switches!) and
//! [`events!`](crate::events!) for its tables, and give a [`Definition`] to
//! [`Model::new`](crate::Model::new). `examples/key_package.rs` is a whole model, and the built-in ones
//! use nothing else either.

mod collections;
mod concern;
mod definition;
mod fitting;
mod members;
mod protocol;
mod settings;
mod story;
mod terms;
mod view;

pub use collections::{List, Set, in_words, pop_front};
pub use concern::{MemberPredicate, MemberStepPredicate};
pub use definition::Definition;
pub use fitting::Fitting;
pub use members::MemberSwitches;
pub use protocol::{Predicate, Property, Protocol, StepPredicate};
pub use settings::{Named, Setting, Settings};
pub use story::{Event, Story};
pub use terms::{MemberId, Topic};
pub use view::{Place, View};

// For the macros, which expand in other crates, and for the other crates of Lockstep.
#[doc(hidden)]
pub use {
    definition::{Design, Scenario},
    settings::{Limit, Parse, setting, setting_text},
    story::sentence,
};

pub(crate) use concern::{Concern, Focus};
pub(crate) use protocol::{Invariant, Rule};
pub(crate) use settings::by_key;
pub(crate) use view::{Datum, Variable};
