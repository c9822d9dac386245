//! Tests of running nodes and clients, over real connections.

pub(crate) mod backend;
pub(crate) mod client;
pub(crate) mod load;
pub(crate) mod node;
