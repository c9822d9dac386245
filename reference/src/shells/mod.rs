//! What gives the cores their sockets, files, clocks and keys.

#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "mls")]
pub mod mls;
#[cfg(feature = "node")]
pub mod node;
#[cfg(feature = "wire")]
pub mod wire;
