//! The commands that need the feature `live`. Without it, `absent.rs` stands in for this module.

mod adapter;
mod conform_client;
mod conform_node;
mod demo;
mod load;
mod node;
mod replay_client;
mod validate;

pub(crate) use self::conform_client::test_client;
pub(crate) use self::conform_node::test_node;
pub(crate) use adapter::run as xmtp_adapter;
pub(crate) use demo::run as demo;
pub(crate) use load::{Args as LoadArgs, run as load};
pub(crate) use node::{Args as NodeArgs, run as node};
pub(crate) use replay_client::replay_on_client;
pub(crate) use validate::{Args as ValidateArgs, run as validate};
