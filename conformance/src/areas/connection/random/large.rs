//! Schedules that pass the sizes at which a list is cut, or a counter wraps.

use fastrand::Rng;

use super::super::format::{Command, Condition, Input, Step};
use super::schedule::Schedule;
use super::swarm::Move;
use crate::areas::subscribe::format::Binding;
use crate::harness::random::{near, pick};

pub(super) fn topics(rng: &mut Rng) -> Input {
    let count = pick(rng, &[101, 257, 501, 1_001, 1_025, 2_049]);
    let mut schedule = Schedule::new(rng, count);
    let all = schedule.topics.clone();
    schedule.store_some(20);
    if schedule.rng.bool() {
        schedule.start_with(count);
    } else {
        schedule.start_with(1);
        schedule.push(Step::Sync {});
        schedule.add(all[1..].to_vec());
    }
    schedule.push(Step::Settle {});
    schedule.make(Move::Flow);
    schedule.make(Move::Reconnect);
    schedule.store_some(20);
    schedule.push(Step::Settle {});
    schedule.remove(all[2..].to_vec());
    schedule.store_some(20);
    schedule.input
}

/// Every one of many topics has progress to resume from.
pub(super) fn progress(rng: &mut Rng) -> Input {
    let count = pick(rng, &[1_030, 2_060]);
    let mut schedule = Schedule::new(rng, count);
    schedule.start_with(count);
    schedule.push(Step::Settle {});
    for topic in schedule.topics.clone() {
        schedule.store(topic, 0);
    }
    schedule.push(Step::Settle {});
    schedule.make(Move::Reconnect);
    schedule.store_some(20);
    schedule.input
}

/// So has nearly every one of many originators.
pub(super) fn originators(rng: &mut Rng) -> Input {
    let count = pick(rng, &[60, 300]);
    let mut schedule = Schedule::on(Binding::D14n, rng, 1);
    schedule.use_originators(count);
    schedule.start_with(1);
    schedule.push(Step::Settle {});
    for _ in 0..3 * count {
        schedule.store_some(1);
    }
    schedule.push(Step::Settle {});
    schedule.make(Move::Reconnect);
    schedule.store_some(20);
    schedule.input
}

/// The reference implementation splits its Mutates there.
pub(super) fn ten_thousand_topics(rng: &mut Rng) -> Input {
    let count = rng.u32(10_001..10_010);
    let mut schedule = Schedule::new(rng, count);
    schedule.start_with(count);
    schedule.store_some(60);
    for index in [0, count - 1] {
        schedule.store(schedule.topics[index as usize].clone(), 0);
    }
    schedule.input
}

pub(super) fn backlog(rng: &mut Rng) -> Input {
    let size = pick(rng, &[100, 256, 500, 1_024, 1_024]);
    let mut schedule = Schedule::new(rng, 3);
    schedule.start_with(3);
    if schedule.rng.bool() {
        schedule.push(Step::Sync {});
    }
    for _ in 0..2 {
        let topic = schedule.topic();
        schedule.store(topic, size * 2 / 3);
    }
    schedule.push(Step::Pull {});
    let topic = schedule.topic();
    let count = size + schedule.rng.u32(1..=2);
    schedule.bring(topic, count);
    schedule.make_one_of(&[Move::Reconnect, Move::Restart, Move::Flow]);
    schedule.input
}

/// The first wave stays open throughout, so an id that wraps meets it.
pub(super) fn mutates(rng: &mut Rng) -> Input {
    let count = near(rng, 270);
    let mut schedule = Schedule::new(rng, count);
    schedule.store_some(30);
    schedule.start_with(1);
    schedule.push(Step::Pull {});
    let others = schedule.topics[1..].to_vec();
    for topic in others {
        schedule.add([topic.clone()]);
        schedule.push(Step::Pull {});
        if schedule.rng.u32(..4) == 0 {
            schedule.finish(topic);
            schedule.push(Step::Read {});
        }
    }
    schedule.store_some(30);
    schedule.input
}

/// Over a thousand changes wait for a request stream that takes nothing.
pub(super) fn queue(rng: &mut Rng) -> Input {
    let count = near(rng, 1_040);
    let mut schedule = Schedule::new(rng, count);
    schedule.start_with(3);
    schedule.push(Step::Sync {});
    let topics = schedule.topics.clone();
    for topic in &topics[3..] {
        schedule.add([topic.clone()]);
    }
    schedule.remove(vec![topics[0].clone()]);
    for index in [0, 3, count - 1] {
        schedule.store(topics[index as usize].clone(), 0);
    }
    if schedule.rng.bool() {
        schedule.command(Command::Close);
    }
    schedule.input
}

/// Frames of up to 25 MiB, in a wave and then live.
pub(super) fn bytes(rng: &mut Rng) -> Input {
    const MIB: u32 = 1 << 20;
    let mut schedule = Schedule::new(rng, 2);
    schedule.start_with(2);
    for _ in 0..2 {
        let sizes = [MIB / 16, MIB, 2 * MIB, 4 * MIB, 8 * MIB, 24 * MIB];
        let size = pick(schedule.rng, &sizes) + schedule.rng.u32(..2);
        let count = (24 * MIB / size).clamp(1, 40);
        let topic = schedule.topic();
        schedule.store_sized(topic, count - 1, size);
        schedule.store_some(2);
        schedule.push(Step::Sync {});
    }
    schedule.make(Move::Reconnect);
    schedule.input
}

pub(super) fn pings(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 2);
    schedule.start_with(2);
    schedule.push(Step::Sync {});
    let burst = pick(schedule.rng, &[9, 17, 33, 65, 101, 127, 140]);
    schedule.push(Step::Link { condition: Condition::Stalled });
    for _ in 0..burst {
        schedule.ping();
        schedule.push(Step::Read {});
    }
    schedule.make(Move::Flow);
    schedule.push(Step::Settle {});
    for _ in burst..280 {
        schedule.push(Step::Ping { nonce: None });
    }
    schedule.input
}

/// Some calls last, so that a backoff without a ceiling starts over.
pub(super) fn outages(rng: &mut Rng) -> Input {
    let calls = pick(rng, &[70, 270]);
    let mut schedule = Schedule::new(rng, 3);
    schedule.start_with(3);
    for number in 0..calls {
        schedule.make(Move::Reconnect);
        if number % 8 == 0 {
            schedule.make(Move::Flow);
        }
        if calls > 100 && number % 12 == 0 {
            schedule.push(Step::Suspend { ms: 10_000 });
        }
    }
    schedule.input
}
