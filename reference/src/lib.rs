//! A reference implementation of the parts of XMTP where races lose data.
//!
//! Each module is a pure core for one page of the specification. A step takes an input, time
//! included, and returns outputs. No core owns a socket, a clock, a thread or randomness.

pub mod callbacks;
pub mod components;
pub mod connection;
pub mod intents;
pub mod subscribe;

#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "node")]
pub mod node;
#[cfg(feature = "wire")]
pub mod wire;
