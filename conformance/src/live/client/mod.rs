//! Tests a live client (docs/live-clients.md). The runner is its node, and decides the schedule.
//!
//! A written case (`cases`) or a `random` schedule makes members act on a `stage`, whose `network`
//! can hold, split and lose their `requests` and `welcomes`. Then the faults stop (`group`), the
//! `witness` reads the log, and the `monitor` judges the `history`. `trial` puts these steps together,
//! and `suite` runs the cases. `replay` puts a model's counterexample on the same stage.

mod backups;
mod calls;
mod cases;
mod following;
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
mod stage;
mod suite;
#[cfg(test)]
mod tests;
mod trial;
mod welcomes;
mod witness;

#[cfg(feature = "models")]
pub use replay::{ClientReplay, PlayedStep, ReplayError, Sighting, replay_on_client};
pub use suite::ClientSuite;
