//! The commands that need the feature `live`. Without it, `absent.rs` stands in for this module.

mod conform;
mod demo;
mod load;
mod node;
mod validate;

pub(crate) use conform::{test_client, test_node};
pub(crate) use demo::run as demo;
pub(crate) use load::{Args as LoadArgs, run as load};
pub(crate) use node::{Args as NodeArgs, run as node};
pub(crate) use validate::{Args as ValidateArgs, run as validate};
