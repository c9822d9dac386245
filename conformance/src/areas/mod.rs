//! The areas of the specification.

pub(crate) mod callbacks;
#[cfg(feature = "live")]
pub(crate) mod client_protocol;
pub(crate) mod components;
pub(crate) mod connection;
pub(crate) mod intents;
pub(crate) mod subscribe;
