//! A reference implementation of the parts of XMTP where races lose data.
//!
//! Two members race to write a group's app data, and the guard tells the loser the truth:
//!
//! ```
//! # #[cfg(all(feature = "mls", feature = "node"))]
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! use lockstep_reference::intents::Guard;
//! use lockstep_reference::mls::{Client, Options, Outcome, Request};
//! use lockstep_reference::node::{Config, Node};
//!
//! let mut config = Config::default();
//! config.listen.set_port(0);
//! let node = Node::start(config).await?;
//! let endpoint = tonic::transport::Endpoint::try_from(format!("http://{}", node.address()))?;
//!
//! let alice = Client::open(endpoint.clone(), Options::default())?.create_group()?;
//! let bob = Client::open(endpoint, Options::default())?;
//! bob.register().await?;
//! alice.run(Request::Add(vec![bob.inbox()])).await?;
//! bob.sync().await?;
//!
//! let first_write = |value| Request::app_data(value, Some(Guard::Absent));
//! assert_eq!(alice.run(first_write("a")).await?, Outcome::Applied);
//! let outcome = bob.group(alice.id())?.run(first_write("b")).await?;
//! assert!(matches!(outcome, Outcome::Superseded { .. }));
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each page of the specification has a pure core, which owns no socket, clock, thread or
//! randomness: [`intents`], [`membership`], [`callbacks`], [`components`], [`subscribe`],
//! [`connection`] and [`backend`]. The other modules are shells that run those cores, each behind the cargo feature
//! of its name: `wire`, `node`, `client` and `mls`. A shell gives a core's `step` one `Input` at a
//! time, and carries out each `Output` that comes back.

mod cores;
mod shells;

pub use cores::{backend, callbacks, components, connection, intents, membership, subscribe};
#[cfg(feature = "client")]
pub use shells::client;
#[cfg(feature = "mls")]
pub use shells::mls;
#[cfg(feature = "node")]
pub use shells::node;
#[cfg(feature = "wire")]
pub use shells::wire;
