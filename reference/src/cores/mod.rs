//! Pure state machines, one for each area of the specification. They hold all of its rules.
//!
//! Every core is driven in the same way. Its shell gives `step` one `Input`, with the time if the
//! core has timers, and carries out each `Output` that comes back, in order. A core with timers has
//! a `deadline`, at which the shell steps it with `Input::Tick`. Its other methods only read.
//! [`components`] has no state to drive, so it is a set of functions over a group's dictionary.

pub mod backend;
pub mod callbacks;
pub mod components;
pub mod connection;
pub mod intents;
pub mod membership;
pub mod subscribe;
