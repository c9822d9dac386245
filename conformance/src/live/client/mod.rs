//! Tests a live client (docs/live-clients.md). The runner is its node, and decides the schedule.
//!
//! A written case (`cases`) or a `random` schedule makes members act on a `stage`, whose `network`
//! can hold, split and lose their `requests` and `welcomes`. Then the faults stop (`rest`), the
//! `witness` reads the logs, and the `monitor` judges the `history` of each `group`. `trial` puts these
//! steps together, and draws a failure from the `timeline`. `suite` runs the cases.
//! `replay` puts a model's counterexample on the same stage.

mod backups;
mod calls;
mod cases;
mod following;
mod gather;
mod group;
mod history;
mod log;
mod monitor;
mod network;
mod queue;
mod random;
#[cfg(feature = "models")]
mod replay;
mod requests;
mod rest;
mod stage;
mod suite;
#[cfg(test)]
mod tests;
mod timeline;
mod trial;
mod welcomes;
mod witness;

#[cfg(feature = "models")]
pub use replay::{ClientReplay, PlayedStep, ReplayError, Sighting, replay_on_client};
pub use suite::ClientSuite;
