//! The reference node.

pub mod store;
