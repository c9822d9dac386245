//! The tokio client. Timer tests run against a mock on a paused clock, the rest against the node.

#![cfg(all(feature = "client", feature = "node"))]

mod mock;
mod stream;
mod subscriber;

use std::time::Duration;

use lockstep_reference::subscribe::{Add, Binding, Cursor, Mutate, Topic};

const BINDINGS: [Binding; 2] = [Binding::V3, Binding::D14n];
const K: Duration = Duration::from_secs(4);

fn topic(number: u8) -> Topic {
    Topic::new([vec![0], vec![number; 16]].concat())
}

fn from_start(number: u8) -> Add {
    Add { topic: topic(number), cursor: Cursor::default() }
}

/// A Mutate that is the same after a trip over either binding.
fn removal(mutate_id: u64) -> Mutate {
    Mutate { mutate_id, removes: vec![topic(1)], ..Mutate::default() }
}
