//! Pure state machines, one for each area of the specification. They hold all of its rules.

pub mod callbacks;
pub mod components;
pub mod connection;
pub mod intents;
pub mod subscribe;
