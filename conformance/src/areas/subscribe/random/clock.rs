//! Pings, Pongs and their deadlines.

use fastrand::Rng;

use super::schedule::{Schedule, number};
use crate::areas::subscribe::format::{Input, Reply, Request, Signal, Step};
use crate::harness::json::Id;
use crate::harness::random::{one_in, pick};

/// What a stream does again and again while a timer runs.
#[derive(Clone, Copy)]
enum Traffic {
    Nothing,
    Unknown,
    /// A Pong whose nonce is so far from the right one.
    StrayPong(u64),
    /// An envelope of a topic that a wave holds, which draws no frame.
    Held,
    Ping,
    Mutate,
    Live,
    Page,
}

/// The first topic is live, and the second is in a wave with a long history.
pub(super) fn clock(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 2, 1, 400);
    let keepalive = schedule.keepalive();
    let topics = schedule.topics.clone();
    if !one_in(schedule.rng, 6) {
        let wave = schedule.add(&topics[..1]);
        schedule.push(Step::Finish { wave });
    }
    if !one_in(schedule.rng, 3) {
        schedule.store_many(&topics[1..], 30, None);
        schedule.add(&topics[1..]);
    }
    for _ in 0..schedule.rng.u32(..3) {
        answer_a_ping(&mut schedule);
    }

    let traffic = traffic(schedule.rng);
    match schedule.rng.u32(..8) {
        // Outbound frames postpone the Ping, and inbound ones do not.
        0..3 => {
            for _ in 0..12 {
                schedule.push(Step::Idle { ms: keepalive / 4 });
                make(&mut schedule, traffic);
            }
        }
        // Nothing but its Pong meets the deadline of a Ping.
        3..7 => {
            schedule.push(Step::Wait { ms: keepalive + 3 });
            for _ in 0..21 {
                make(&mut schedule, traffic);
                schedule.push(Step::Wait { ms: keepalive / 2 });
            }
        }
        _ => {
            let ms = pick(schedule.rng, &[0, keepalive / 2, keepalive + 3]);
            schedule.push(Step::Wait { ms });
            schedule.signal(Signal::HalfClose);
            let ms = keepalive * pick(schedule.rng, &[3, 11]);
            schedule.push(Step::Wait { ms });
            make(&mut schedule, Traffic::Live);
        }
    }
    schedule.input
}

/// The Pong comes at once, or after a part of the keepalive.
fn answer_a_ping(schedule: &mut Schedule) {
    let keepalive = schedule.keepalive();
    let ms = pick(schedule.rng, &[0, 1, keepalive / 12, keepalive * 2 / 5, keepalive - 1]);
    schedule.push(Step::Wait { ms: keepalive });
    schedule.push(Step::Wait { ms });
    schedule.push(Step::Pong {});
    if one_in(schedule.rng, 3) {
        // A Pong that is repeated, or that comes before its Ping, answers nothing.
        let offset = Id(schedule.rng.u64(..2));
        schedule.push(Step::StrayPong { offset });
    }
}

fn traffic(rng: &mut Rng) -> Traffic {
    let far = number(rng).max(1);
    pick(
        rng,
        &[
            Traffic::Nothing,
            Traffic::Unknown,
            Traffic::StrayPong(u64::MAX),
            Traffic::StrayPong(1),
            Traffic::StrayPong(1 << 32),
            Traffic::StrayPong(far),
            Traffic::Held,
            Traffic::Ping,
            Traffic::Mutate,
            Traffic::Live,
            Traffic::Page,
        ],
    )
}

fn make(schedule: &mut Schedule, traffic: Traffic) {
    match traffic {
        Traffic::Nothing => {}
        Traffic::Unknown => schedule.send(Request::Unknown),
        Traffic::StrayPong(offset) => schedule.push(Step::StrayPong { offset: Id(offset) }),
        // The node's own nonces are likely to be small too.
        Traffic::Ping => {
            let nonce = Id(schedule.rng.u64(..4));
            schedule.send(Request::Ping(nonce));
        }
        Traffic::Mutate => schedule.remove(&[]),
        Traffic::Live | Traffic::Held => {
            let topic = schedule.topics[usize::from(matches!(traffic, Traffic::Held))].clone();
            schedule.store(&topic);
            schedule.push(Step::Batch { count: 100 });
        }
        Traffic::Page => schedule.push(Step::Reply(Reply { rows: Some(1), ..Reply::default() })),
    }
}
