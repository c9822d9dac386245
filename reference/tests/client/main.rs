//! The tokio client. Timer tests run against a mock on a paused clock, the rest against the node.

#![cfg(all(feature = "client", feature = "node"))]

mod limits;
mod lost_log;
mod mock;
mod real_log;
mod silence;
mod stream;
mod subscriber;

use std::time::Duration;

use lockstep_reference::client::Subscriber;
use lockstep_reference::connection::Notice;
use lockstep_reference::subscribe::{Add, Binding, Cursor, Envelope, Mutate, Position, Topic};
use lockstep_reference::wire::v3;
use prost::Message;

const BINDINGS: [Binding; 2] = [Binding::V3, Binding::D14n];
const K: Duration = Duration::from_secs(4);

fn topic(number: u8) -> Topic {
    Topic::new([vec![0], vec![number; 16]].concat())
}

fn from_start(number: u8) -> Add {
    Add { topic: topic(number), cursor: Cursor::default() }
}

/// A position in the sequence of v3's group messages.
fn at(id: u64) -> Position {
    Position { sequence: 0, id }
}

fn from_id(number: u8, id: u64) -> Add {
    Add { topic: topic(number), cursor: Cursor::from_iter([at(id)]) }
}

/// A group message on v3.
fn envelope(number: u8, id: u64, data: &[u8]) -> Envelope {
    let message = v3::group_message::V1 {
        id,
        group_id: vec![number; 16].into(),
        data: data.to_vec().into(),
        ..Default::default()
    };
    let message = v3::GroupMessage { version: Some(v3::group_message::Version::V1(message)) };
    Envelope { topic: topic(number), position: at(id), payload: message.encode_to_vec().into() }
}

/// The notices up to the next `CaughtUp` or `Ended`, without those that only tell of calls.
async fn catch_up(subscriber: &mut Subscriber) -> Vec<Notice> {
    let mut notices = Vec::new();
    while !matches!(notices.last(), Some(Notice::CaughtUp | Notice::Ended(_))) {
        match subscriber.next().await.unwrap() {
            Notice::Connected | Notice::Disconnected(_) => {}
            notice => notices.push(notice),
        }
    }
    notices
}

/// A Mutate that is the same after a trip over either binding.
fn removal(mutate_id: u64) -> Mutate {
    Mutate { mutate_id, removes: vec![topic(1)], ..Mutate::default() }
}
