//! Tests a live client (docs/live-clients.md). The runner is its node, and decides the schedule.
//!
//! A written case (`cases`) or a `random` schedule makes members act on a `stage`, whose `network`
//! can hold, split and lose their requests. Then the faults stop (`group`), and the `monitor` judges
//! the `history`. `trial` puts these steps together, and `suite` runs the cases in turn.

mod calls;
mod cases;
mod following;
mod group;
mod history;
mod log;
mod monitor;
mod network;
mod random;
mod requests;
mod stage;
mod suite;
#[cfg(test)]
mod tests;
mod trial;

pub use suite::ClientSuite;
