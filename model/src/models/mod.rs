//! The built-in models, one folder for each area of the specification.
//!
//! Each uses only what [`define`](crate::define) offers to anyone. `membership` is built on the
//! member and the log of `intents`, and no other uses another.

pub mod backend;
pub mod callbacks;
pub mod components;
pub mod connection;
pub mod intents;
pub mod membership;
mod sources;
pub mod subscribe;
