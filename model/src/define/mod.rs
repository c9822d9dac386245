//! What it takes to write a model.
//!
//! Implement [`Protocol`], with [`settings!`](crate::settings!), [`choices!`](crate::choices!),
//! [`switches!`](crate::switches!) and [`events!`](crate::events!) for its tables, and give a [`Definition`] to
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
mod values;
mod view;

pub use collections::{List, Set, in_words, pop_front};
pub use concern::{MemberPredicate, MemberStepPredicate};
pub use definition::{Definition, Sighting};
pub use fitting::Fitting;
pub use members::MemberSwitches;
pub use protocol::{Predicate, Property, Protocol, StepPredicate};
pub use settings::{Setting, Settings};
pub use story::{Event, Story};
pub use terms::{MemberId, Topic};
pub use values::{Meaning, Named};
pub use view::{Place, Table, View};

// For the macros, which expand in other crates, and for the other crates of Lockstep.
#[doc(hidden)]
pub use {
    definition::{Design, Scenario},
    settings::{setting, setting_text},
    story::sentence,
    values::{Item, Limit, Parse, variant_name},
};

pub(crate) use concern::{Concern, Focus};
pub(crate) use protocol::{Expression, Invariant, Rule};
pub(crate) use settings::by_key;
pub(crate) use view::{Column, Datum, Variable, identifier};
