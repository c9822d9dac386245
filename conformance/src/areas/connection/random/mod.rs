//! The random schedules of the kind `connection`. docs/kinds/connection.md describes each family.

mod large;
mod schedule;
mod swarm;

use fastrand::Rng;

use super::format::{Command, Condition, Input, Markers, Step};
use crate::areas::subscribe::format::{Binding, Ending};
use crate::harness::Family;
use crate::harness::random::{one_in, pick};
use schedule::Schedule;
use swarm::{CHANGES, FAULTS, Move};

pub(super) const FAMILIES: &[Family<Input>] = &[
    Family { name: "races", requirements: &["CON-3", "CON-12"], schedules: 120, draw: races },
    Family { name: "resume", requirements: &["CON-12", "CON-26"], schedules: 60, draw: resume },
    Family { name: "catch-up", requirements: &["CON-30"], schedules: 30, draw: catch_up },
    Family { name: "talk", requirements: &["CON-24"], schedules: 36, draw: talk },
    Family { name: "deadlines", requirements: &["CON-12"], schedules: 40, draw: deadlines },
    Family { name: "progress", requirements: &["CON-26"], schedules: 2, draw: large::progress },
    Family {
        name: "originators",
        requirements: &["CON-26"],
        schedules: 2,
        draw: large::originators,
    },
    Family { name: "close", requirements: &["CON-9"], schedules: 50, draw: close },
    Family { name: "topics", requirements: &["CON-12"], schedules: 4, draw: large::topics },
    Family {
        name: "ten-thousand",
        requirements: &["CON-12"],
        schedules: 1,
        draw: large::ten_thousand_topics,
    },
    Family { name: "backlog", requirements: &["CON-3"], schedules: 4, draw: large::backlog },
    Family { name: "mutates", requirements: &["CON-29"], schedules: 3, draw: large::mutates },
    Family { name: "queue", requirements: &["CON-12"], schedules: 2, draw: large::queue },
    Family { name: "bytes", requirements: &["CON-12"], schedules: 10, draw: large::bytes },
    Family { name: "pings", requirements: &["CON-4"], schedules: 3, draw: large::pings },
    Family { name: "outages", requirements: &["CON-12"], schedules: 2, draw: large::outages },
    Family { name: "timers", requirements: &["CON-8", "CON-16"], schedules: 40, draw: timers },
    Family { name: "by-topic", requirements: &["CON-32"], schedules: 10, draw: by_topic },
];

/// A few topics with some history, of which at least `least` are followed.
fn small(rng: &mut Rng, least: u32) -> Schedule<'_> {
    let topics = rng.u32(2..=5);
    let followed = rng.u32(least..=topics);
    let mut schedule = Schedule::new(rng, topics);
    schedule.store_some(6);
    schedule.start_with(followed);
    schedule
}

fn races(rng: &mut Rng) -> Input {
    let mut schedule = small(rng, 0);
    schedule.maybe_age_clock();
    let moves = schedule.rng.u32(10..40);
    schedule.swarm(moves, &[CHANGES, FAULTS]);
    schedule.store_some(3);
    schedule.input
}

/// Calls break in a wave, between its markers, or once live, and often with changes unsent.
fn resume(rng: &mut Rng) -> Input {
    let mut schedule = small(rng, 1);
    for _ in 0..schedule.rng.u32(1..=3) {
        let first = pick(schedule.rng, &[Step::Sync {}, Step::Pull {}]);
        schedule.push(first);
        for _ in 0..schedule.rng.u32(1..=3) {
            schedule.make(Move::Flow);
        }
        for _ in 0..schedule.rng.u32(..4) {
            let kinds =
                [Move::Add, Move::AddAgain, Move::Remove, Move::Restart, Move::Finish, Move::Ping];
            schedule.make_one_of(&kinds);
            schedule.make_one_of(&[Move::Pull, Move::Read, Move::Flow, Move::Send]);
        }
        schedule.make_one_of(&[Move::Reconnect, Move::Reconnect, Move::Break, Move::Die]);
        schedule.store_some(3);
    }
    schedule.push(Step::Settle {});
    schedule.store_some(3);
    schedule.input
}

/// Waves with history end in any order, among the acknowledgements of removes.
fn catch_up(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 6);
    let followed = schedule.rng.u32(1..=3);
    schedule.start_with(followed);
    match schedule.rng.u32(..3) {
        0 => schedule.push(Step::Sync {}),
        1 => {
            schedule.push(Step::Sync {});
            schedule.break_call();
        }
        _ => {}
    }
    for topic in schedule.topics.clone() {
        schedule.store(topic, 1);
    }
    schedule.await_call();
    schedule.push(Step::Pull {});
    for _ in 0..schedule.rng.u32(1..=3) {
        schedule.make_one_of(&[Move::Add, Move::Add, Move::Remove]);
        schedule.push(Step::Pull {});
    }
    for _ in 0..3 {
        schedule.make(Move::Finish);
        for _ in 0..4 {
            schedule.push(Step::Read {});
        }
    }
    schedule.input
}

/// The only sort of frame on a call.
#[derive(Clone, Copy, PartialEq)]
enum Talk {
    Pings,
    Envelopes,
    Discarded,
    Empty,
    Junk,
    TopicsLive,
    Acknowledgements,
}

/// For over 3K, frames of one sort come a little less than K apart. The request stream mostly takes
/// nothing, because the Pong for a watchdog's Ping would hide that they went unnoticed.
fn talk(rng: &mut Rng) -> Input {
    use Talk::*;
    let sort = pick(rng, &[Pings, Envelopes, Discarded, Empty, Junk, TopicsLive, Acknowledgements]);
    let mut schedule = Schedule::new(rng, 6);
    let topics = schedule.topics.clone();
    schedule.start_with(if sort == TopicsLive { 1 } else { 6 });
    schedule.maybe_age_clock();
    if one_in(schedule.rng, 3) || schedule.keepalive > 30_000 {
        schedule.push(Step::Sync {});
        schedule.change_keepalive();
        schedule.make(Move::Reconnect);
    }
    schedule.push(Step::Sync {});
    if one_in(schedule.rng, 3) {
        schedule.command(Command::Wake);
        schedule.push(Step::Sync {});
    }
    fill_link(&mut schedule, sort);

    let gap = schedule.keepalive.min(30_000) / 10 * 9;
    for round in 0..4 {
        schedule.wait(gap);
        match sort {
            Pings => schedule.push(Step::Ping { nonce: None }),
            Envelopes => {
                schedule.store(topics[0].clone(), 0);
                schedule.push(Step::Send { topic: topics[0].clone(), count: 9 });
            }
            Empty => schedule.push(Step::Send { topic: topics[0].clone(), count: 0 }),
            Junk => schedule.push(Step::Junk {}),
            Discarded | TopicsLive | Acknowledgements => {}
        }
        schedule.push(Step::Read {});
        if sort == Pings && round < 2 {
            schedule.push(Step::Pull {});
        }
    }
    schedule.input
}

/// Puts those frames on the link that only a change of topics draws.
fn fill_link(schedule: &mut Schedule, sort: Talk) {
    let others = schedule.topics[1..].to_vec();
    match sort {
        Talk::Discarded => {
            for topic in &others {
                schedule.store(topic.clone(), 0);
                schedule.push(Step::Serve { topic: topic.clone() });
            }
            schedule.remove(others);
        }
        Talk::TopicsLive => {
            schedule.add(others.clone());
            schedule.push(Step::Pull {});
            schedule.push(Step::Finish { topic: others[0].clone(), markers: Markers::Apart });
        }
        Talk::Acknowledgements => {
            for topic in others {
                schedule.remove(vec![topic]);
                schedule.push(Step::Pull {});
            }
        }
        _ => return,
    }
    schedule.push(Step::Pull {});
    schedule.push(Step::Pull {});
}

/// The caller blocks or wakes just when a timer runs: that of a Ping on a dead link, or a backoff.
fn deadlines(rng: &mut Rng) -> Input {
    let mut schedule = small(rng, 1);
    schedule.push(Step::Sync {});
    let k = schedule.keepalive;
    if schedule.rng.bool() {
        schedule.push(Step::Link { condition: Condition::Silent });
        let ms = pick(schedule.rng, &[k / 2, k + 1, 2 * k + 1, 2 * k + 1]);
        schedule.wait(ms);
        schedule.push(Step::Pull {});
    }
    for _ in 0..schedule.rng.u32(1..=3) {
        match schedule.rng.u32(..3) {
            0 => {
                schedule.command(Command::Blocked(true));
                schedule.wait(4 * k);
                schedule.command(Command::Blocked(false));
            }
            1 => {
                schedule.command(Command::Wake);
                schedule.break_call();
                schedule.command(Command::Wake);
            }
            _ => schedule.make_one_of(&[Move::Wake, Move::Pull, Move::Pause]),
        }
    }
    schedule.store_some(3);
    schedule.input
}

/// The caller closes at any point, and the drain may be slow or fail.
fn close(rng: &mut Rng) -> Input {
    let mut schedule = small(rng, 1);
    let moves = schedule.rng.u32(..12);
    schedule.swarm(moves, &[CHANGES, &[(2, Move::Ping), (1, Move::Reconnect)]]);
    for _ in 0..schedule.rng.u32(..3) {
        schedule.make_one_of(&[Move::Add, Move::Add, Move::Remove, Move::Restart, Move::Ping]);
    }
    if one_in(schedule.rng, 8) {
        schedule.break_call();
    }
    schedule.command(Command::Close);
    for _ in 0..pick(schedule.rng, &[0, 1, 8, 8, 8]) {
        schedule.push(Step::Pull {});
    }
    for _ in 0..schedule.rng.u32(..6) {
        match schedule.rng.u32(..8) {
            0..3 => schedule.wait(100_000.max(5 * schedule.keepalive)),
            3 => schedule.make_one_of(&[Move::Reconnect, Move::Block]),
            _ => schedule.make_one_of(&[Move::Flow, Move::Flow, Move::Finish, Move::Read]),
        }
    }
    schedule.input
}

/// Silences, probes and waits that end just before and just after their limits.
fn timers(rng: &mut Rng) -> Input {
    let mut schedule = small(rng, 1);
    schedule.maybe_age_clock();
    for _ in 0..schedule.rng.u32(2..=5) {
        if !one_in(schedule.rng, 4) {
            schedule.push(Step::Sync {});
        }
        let k = schedule.keepalive;
        match schedule.rng.u32(..7) {
            0 => schedule.make(Move::Die),
            1 => {
                let ms = pick(schedule.rng, &[k, 2 * k - 1, 9_999, 10_000]);
                schedule.wait(ms);
                schedule.make_one_of(&[Move::Ping, Move::Flow, Move::Reconnect, Move::Die]);
            }
            2 => {
                schedule.wait(k);
                schedule.command(Command::Blocked(true));
                schedule.wait(4 * k);
                schedule.command(Command::Blocked(false));
                schedule.make_one_of(&[Move::Pause, Move::Die]);
            }
            3 | 4 => probe(&mut schedule),
            5 => {
                schedule.change_keepalive();
                schedule.break_call();
                schedule.push(Step::AwaitDial {});
                schedule.make_one_of(&[Move::Pause, Move::Die]);
            }
            _ => {
                for _ in 0..pick(schedule.rng, &[2, 4, 12]) {
                    schedule.make(Move::Reconnect);
                }
                schedule.break_call();
                schedule.make_one_of(&[Move::Wake, Move::Add, Move::Store]);
            }
        }
        schedule.push(Step::AwaitDial {});
    }
    if one_in(schedule.rng, 4) {
        let status = pick(schedule.rng, &[Ending::InvalidArgument, Ending::Unimplemented]);
        schedule.push(Step::End { status });
    }
    schedule.input
}

/// Other frames may come ahead of the probe's Pong, or in its place.
fn probe(schedule: &mut Schedule) {
    schedule.push(Step::Junk {});
    schedule.command(Command::Wake);
    schedule.push(Step::Pull {});
    match schedule.rng.u32(..3) {
        0 => schedule.push(Step::Link { condition: Condition::Deaf }),
        1 => schedule.push(Step::Sync {}),
        _ => {
            schedule.push(Step::Read {});
            schedule.push(Step::Read {});
        }
    }
    schedule.wait(4_999);
    if one_in(schedule.rng, 3) {
        schedule.command(Command::Wake);
    }
    schedule.wait(2);
}

fn by_topic(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::on(Binding::V3, rng, 4);
    schedule.input.by_topic = true;
    schedule.start_with(4);
    schedule.await_call();
    schedule.push(Step::Pull {});
    for _ in 0..3 {
        schedule.store_some(12);
        schedule.make(Move::Flow);
        schedule.make(Move::Flow);
        schedule.make(Move::Reconnect);
    }
    schedule.input
}
