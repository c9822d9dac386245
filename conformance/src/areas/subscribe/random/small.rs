//! Small and slow streams, on which no node can meet a limit.

use fastrand::Rng;

use super::schedule::Schedule;
use super::swarm::{Move, Swarm};
use crate::areas::subscribe::format::{Add, Binding, Cursor, Input, Mutate, Request, Sequence};
use crate::areas::subscribe::format::{Signal, Step};
use crate::harness::json::{Hex, Id};
use crate::harness::random::{one_in, pick};

/// A swarm over up to so many topics and originators, whose store holds a little history.
pub(super) fn swarm(rng: &mut Rng, topics: u32, originators: u32) -> Swarm<'_> {
    let topics = rng.u32(topics / 2..=topics).max(1);
    let originators = rng.u32(1..=originators);
    let mut schedule = Schedule::new(rng, topics, originators, 600);
    schedule.input.page = pick(schedule.rng, &[None, None, Some(1), Some(2), Some(3)]);
    for _ in 0..schedule.rng.u32(..=2 * topics) {
        let topic = schedule.topic();
        schedule.store(&topic);
    }
    Swarm::new(schedule)
}

/// Few topics, so that nearly every step bears on the one before.
pub(super) fn races(rng: &mut Rng) -> Input {
    let moves = rng.u32(8..30);
    let mut swarm = swarm(rng, 3, 2);
    swarm.make(Move::Add);
    swarm.run(moves);
    publish_to_all(&mut swarm.schedule);
    swarm.schedule.input
}

/// Several waves at once, over several sequences.
pub(super) fn waves(rng: &mut Rng) -> Input {
    let moves = rng.u32(40..90);
    let mut swarm = swarm(rng, 10, 4);
    swarm.run(moves);
    publish_to_all(&mut swarm.schedule);
    swarm.schedule.input
}

/// Shows which topics the node still follows.
fn publish_to_all(schedule: &mut Schedule) {
    for topic in schedule.topics.clone() {
        schedule.store(&topic);
    }
}

/// Something that ends the stream, or may, in the middle of its work.
pub(super) fn endings(rng: &mut Rng) -> Input {
    let moves = rng.u32(..12);
    let mut swarm = swarm(rng, 4, 2);
    swarm.run(moves);
    match swarm.schedule.rng.u32(..19) {
        0..4 => {
            swarm.make(Move::Add);
            swarm.schedule.signal(Signal::HalfClose);
            swarm.run(12);
        }
        4..7 => {
            swarm.make(Move::Add);
            maybe_half_close(&mut swarm.schedule);
            swarm.mix.push((12, Move::Fail));
            swarm.mix.push((2, Move::Idle));
            swarm.run(16);
        }
        7..11 => {
            swarm.schedule.input.queue = Some(pick(swarm.schedule.rng, &[1, 2, 3]));
            swarm.make(Move::Add);
            maybe_half_close(&mut swarm.schedule);
            if swarm.schedule.rng.bool() {
                swarm.schedule.signal(Signal::Overflow);
            }
            swarm.mix.push((20, Move::Publish));
            swarm.run(8);
        }
        11 => swarm.schedule.send(Request::UnknownVersion),
        _ => {
            let mutate = doubtful_mutate(&mut swarm);
            swarm.schedule.pace();
            swarm.schedule.send(Request::Mutate(mutate));
            publish_to_all(&mut swarm.schedule);
        }
    }
    swarm.schedule.input
}

/// A fault counts just as much while the stream drains.
fn maybe_half_close(schedule: &mut Schedule) {
    if one_in(schedule.rng, 3) {
        schedule.signal(Signal::HalfClose);
    }
}

/// Dozens of originators on one topic. The feed then brings again what the floor covers.
pub(super) fn originators(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 60, 300);
    schedule.input.page = Some(40);
    let topics = schedule.topics.clone();
    for _ in 0..150 {
        schedule.store(&topics[0]);
    }
    let mut mutate = schedule.adding(&topics);
    if schedule.rng.bool() {
        mutate.adds[0].cursor = schedule.newest(&topics[0]);
    }
    let wave = mutate.mutate_id;
    schedule.send(Request::Mutate(mutate));
    schedule.push(Step::Finish { wave });
    for _ in 0..30 {
        schedule.store(&topics[0]);
    }
    schedule.input
}

/// Live topics stay followed through days without an envelope.
pub(super) fn quiet(rng: &mut Rng) -> Input {
    const HOUR: u32 = 3_600_000;
    let mut schedule = Schedule::new(rng, 3, 2, 20);
    schedule.input.setup.keepalive_ms = HOUR;
    publish_to_all(&mut schedule);
    let topics = schedule.topics.clone();
    let wave = schedule.add(&topics);
    schedule.push(Step::Finish { wave });
    for hours in [2, 50] {
        schedule.push(Step::Idle { ms: hours * HOUR });
        schedule.push(Step::Flush {});
        publish_to_all(&mut schedule);
        schedule.push(Step::Flush {});
    }
    schedule.input
}

/// A Mutate that a node must or may refuse. Its fault may be anywhere in it.
fn doubtful_mutate(swarm: &mut Swarm) -> Mutate {
    let topics = swarm.some_topics();
    let mut mutate = swarm.schedule.adding(&topics);
    let place = swarm.schedule.rng.u32(..topics.len() as u32) as usize;
    let topic = topics[place].clone();
    let is_v3 = swarm.schedule.input.setup.binding == Binding::V3;
    match swarm.schedule.rng.u32(..12) {
        0..2 => {
            mutate.mutate_id = Id(0);
            mutate.history_only = one_in(swarm.schedule.rng, 3);
        }
        2..5 => {
            let start = pick(swarm.schedule.rng, &[Move::Add, Move::History]);
            swarm.make(start);
            mutate.mutate_id = swarm.open_wave().unwrap_or(mutate.mutate_id);
            if swarm.schedule.rng.bool() {
                mutate.adds.clear();
                mutate.removes = pick(swarm.schedule.rng, &[Vec::new(), topics]);
            }
        }
        5..7 => {
            let kinds: &[u8] = if is_v3 { &[2, 3, 0x80, 255] } else { &[255, 255, 2, 5, 6] };
            let mut bytes = topic.to_vec();
            bytes[0] = pick(swarm.schedule.rng, kinds);
            mutate.adds[place].topic = bytes.into();
        }
        7..11 => overlap(swarm, &mut mutate, place),
        _ => {
            let sequence = swarm.schedule.sequence_of(&topic);
            let (sequence, id) = match swarm.schedule.rng.u32(..3) {
                0 if !is_v3 => (sequence | 1 << 31, 1),
                1 => (sequence, 1 << 63),
                _ => (sequence, u64::MAX),
            };
            mutate.adds[place].cursor = Cursor::from([(Sequence(sequence), Id(id))]);
        }
    }
    mutate
}

/// Registers the topic of one add in a way that the add conflicts with (SUB-20).
fn overlap(swarm: &mut Swarm, mutate: &mut Mutate, place: usize) {
    let topic: Hex = mutate.adds[place].topic.clone();
    let schedule = &mut swarm.schedule;
    schedule.store(&topic);
    let mut first = schedule.adding(std::slice::from_ref(&topic));
    first.removes.push(topic.clone());
    first.history_only = schedule.rng.bool();
    mutate.history_only = !first.history_only || schedule.rng.bool();
    let wave = first.mutate_id;
    let is_followed = !first.history_only;
    schedule.pace();
    schedule.send(Request::Mutate(first));
    match schedule.rng.u32(..4) {
        0 if is_followed => schedule.push(Step::Finish { wave }),
        1 => schedule.push(Step::Answer { wave }),
        _ => {}
    }
    mutate.adds[place] = Add { cursor: schedule.cursor(&topic), topic };
}
