//! Schedules for what only a hardened node must withstand.

use fastrand::Rng;

use super::schedule::Schedule;
use super::small::swarm;
use super::swarm::Move;
use crate::areas::subscribe::format::{Add, Binding, Cursor, Envelope, Input, Limit, Request};
use crate::areas::subscribe::format::{Signal, Step};
use crate::harness::json::Hex;
use crate::harness::random::{near, one_in, pick};

/// Envelopes around the sizes of a frame and of a message, rows that cannot be parsed, and pages
/// without a row.
pub(super) fn rows(rng: &mut Rng) -> Input {
    let mut swarm = swarm(rng, 3, 2);
    swarm.shape = if swarm.schedule.rng.bool() { make_large } else { make_unusable };
    if swarm.schedule.rng.bool() {
        swarm.mix.push((6, Move::EmptyPage));
    }
    for _ in 0..6 {
        swarm.make(Move::Store);
    }
    swarm.make(Move::Add);
    swarm.run(24);
    swarm.schedule.input
}

fn make_large(schedule: &mut Schedule, envelope: &mut Envelope) {
    let size = pick(schedule.rng, &[1, 700_000, 1 << 20, 1 << 20, 1 << 20, 2 << 20]);
    envelope.size = near(schedule.rng, size);
}

fn make_unusable(schedule: &mut Schedule, envelope: &mut Envelope) {
    match schedule.rng.u32(..12) {
        0..5 => envelope.unusable = true,
        5 => envelope.size = near(schedule.rng, 25 << 20),
        _ => {}
    }
}

/// One low limit, which the stream comes up to, falls back from, and may pass.
pub(super) fn limits(rng: &mut Rng) -> Input {
    let mut swarm = swarm(rng, 6, 3);
    let rng = &mut *swarm.schedule.rng;
    let weight = swarm.schedule.topics[0].len() as u32 + 48;
    let (limit, most) = match rng.u32(..10) {
        0 => (Limit::Adds, rng.u32(2..4)),
        1 => (Limit::CursorEntries, rng.u32(2..6)),
        2 => (Limit::Topics, rng.u32(2..5)),
        3..5 => (Limit::TopicBytes, weight * rng.u32(4..9)),
        5 => (Limit::Waves, rng.u32(1..4)),
        6..8 => (Limit::GatedBytes, pick(rng, &[300, 301, 600, 601, 900])),
        8 => (Limit::MutatesPerSecond, rng.u32(2..6)),
        _ => (Limit::PingsPerSecond, rng.u32(1..4)),
    };
    swarm.schedule.input.setup.limits.insert(limit, most as usize);
    if !matches!(limit, Limit::MutatesPerSecond | Limit::PingsPerSecond) {
        swarm.run(40);
        return swarm.schedule.input;
    }
    let schedule = &mut swarm.schedule;
    for _ in 0..6 {
        for _ in 0..schedule.rng.u32(1..=most) {
            // Each rate has a count of its own.
            schedule.remove(&[]);
            schedule.ping();
        }
        let ms = pick(schedule.rng, &[1, 500, 999, 1_000, 1_000, 1_000, 1_001, 1_500]);
        schedule.push(Step::Idle { ms });
    }
    swarm.schedule.input
}

/// Reaches a default limit, shows that the stream still works, and then passes the limit.
pub(super) fn defaults(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 257, 1, 300);
    let topics = schedule.topics.clone();
    match schedule.rng.u32(..4) {
        0 => {
            schedule.store_many(&topics, 257, None);
            for topic in topics.chunks(1) {
                schedule.add(topic);
            }
        }
        1 => {
            for _ in 0..=1_000 {
                schedule.remove(&[]);
            }
        }
        2 => {
            for _ in 0..=1_000 {
                schedule.ping();
            }
        }
        _ => {
            schedule.store(&topics[0]);
            schedule.add(&topics[..2]);
            for size in [16 << 20, 16 << 20, 16 << 20, 16 << 20, 1] {
                let topic = pick(schedule.rng, &topics[..2]);
                let envelope = Envelope { size, ..schedule.envelope(&topic) };
                schedule.push(Step::Store { envelope });
                schedule.push(Step::Flush {});
            }
        }
    }
    schedule.input
}

/// A client that stops reading for a while, and then one of the endings that XIP-83 does not have.
pub(super) fn stalls(rng: &mut Rng) -> Input {
    let mut swarm = swarm(rng, 3, 2);
    let keepalive = swarm.schedule.keepalive();
    for _ in 0..2 {
        swarm.make(Move::Add);
        swarm.run(4);
        swarm.schedule.signal(Signal::Stalled);
        // A node that keeps its blocked frames to itself would seem to send them after a Mutate.
        for _ in 0..3 {
            let choice = pick(swarm.schedule.rng, &[Move::Reply, Move::Reply, Move::Publish]);
            swarm.make(choice);
        }
        let ms = pick(swarm.schedule.rng, &[0, keepalive / 2, keepalive - 1]);
        swarm.schedule.push(Step::Idle { ms });
        swarm.schedule.signal(Signal::Drained);
    }
    match swarm.schedule.rng.u32(..8) {
        0 => swarm.schedule.signal(Signal::Shutdown),
        1 => swarm.schedule.signal(Signal::RequestsBroke),
        2..4 => malformed_mutate(&mut swarm.schedule),
        _ => {
            while let Some(wave) = swarm.open_wave().filter(|_| !one_in(swarm.schedule.rng, 4)) {
                swarm.schedule.push(Step::Finish { wave });
            }
            swarm.schedule.signal(Signal::Stalled);
            if !one_in(swarm.schedule.rng, 3) {
                swarm.schedule.signal(Signal::HalfClose);
            }
            for _ in 0..pick(swarm.schedule.rng, &[1, 5]) {
                swarm.make(Move::Publish);
                swarm.schedule.push(Step::Idle { ms: keepalive / 2 });
            }
        }
    }
    swarm.schedule.input
}

fn malformed_mutate(schedule: &mut Schedule) {
    let topic = schedule.topic();
    let unserved = if schedule.input.setup.binding == Binding::V3 { 2 } else { 255 };
    let malformed = Hex::from(pick(schedule.rng, &[vec![], vec![0], vec![1], vec![unserved, 7]]));
    let mut mutate = schedule.adding(std::slice::from_ref(&topic));
    mutate.removes.push(topic);
    if schedule.rng.bool() {
        mutate.removes.push(malformed);
    } else {
        mutate.adds.push(Add { topic: malformed, cursor: Cursor::new() });
    }
    schedule.send(Request::Mutate(mutate));
}

/// Publishers whose transactions commit in any order that the node allows.
pub(super) fn writes(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 3, 3, 0);
    let topics = schedule.topics.clone();
    let wave = schedule.add(&topics);
    let mut published = 0;
    for _ in 0..40 {
        match schedule.rng.u32(..10) {
            0 => schedule.push(Step::Answer { wave }),
            1 => schedule.push(Step::Flush {}),
            2..6 if published > 0 => {
                let write = schedule.rng.u32(1..=published);
                schedule.push(Step::Commit { write });
            }
            _ => {
                let topic = schedule.topic();
                let sequence = schedule.sequence_of(&topic);
                schedule.push(Step::Publish { topic, sequence });
                published += 1;
            }
        }
    }
    for write in (1..=published).rev() {
        schedule.push(Step::Commit { write });
    }
    schedule.input
}
