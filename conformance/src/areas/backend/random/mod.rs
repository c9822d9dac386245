//! The families of random schedules.

mod drawing;

use fastrand::Rng;

use self::drawing::{Drawing, Move};
use super::format::{Input, Limits, Mark, Request, Setup, Step, Update};
use crate::harness::Family;
use crate::harness::json::Id;
use crate::harness::random::{near, pick};

pub(super) const FAMILIES: &[Family<Input>] = &[
    Family {
        name: "seam",
        requirements: &["BKD-22", "BKD-23", "BKD-24"],
        schedules: 120,
        draw: seam,
    },
    Family { name: "turns", requirements: &["BKD-24", "BKD-31"], schedules: 30, draw: turns },
    Family {
        name: "static",
        requirements: &["BKD-24", "BKD-25", "BKD-30"],
        schedules: 30,
        draw: static_stream,
    },
    Family {
        name: "refusals",
        requirements: &["BKD-13", "BKD-19", "BKD-21"],
        schedules: 80,
        draw: refusals,
    },
    Family {
        name: "timers",
        requirements: &["BKD-25", "BKD-26", "BKD-27"],
        schedules: 50,
        draw: timers,
    },
    Family { name: "rates", requirements: &["BKD-28"], schedules: 40, draw: rates },
    Family {
        name: "large",
        requirements: &["BKD-22", "BKD-24", "BKD-28"],
        schedules: 12,
        draw: large,
    },
    Family { name: "stale", requirements: &["BKD-24", "BKD-40"], schedules: 60, draw: stale },
];

const RACES: &[(u32, Move)] = &[
    (12, Move::Store),
    (2, Move::StoreOutOfOrder),
    (1, Move::Backlog),
    (8, Move::Dispatch),
    (8, Move::Update),
    (6, Move::Heads),
    (10, Move::Page),
    (1, Move::Ping),
    (1, Move::Settle),
];

fn seam(rng: &mut Rng) -> Input {
    let mut drawing = Drawing::new(rng, &[1, 2, 3, 5], Setup::default());
    drawing.moves(&[RACES, &[(1, Move::Fault)]].concat(), 60);
    drawing.input
}

fn stale(rng: &mut Rng) -> Input {
    let mut drawing = Drawing::new(rng, &[1, 2, 3], Setup::default());
    drawing.lag = 4;
    drawing.moves(RACES, 50);
    drawing.input
}

/// Many topics have history, and some more than one fetch is likely to cover.
fn turns(rng: &mut Rng) -> Input {
    let mut drawing = Drawing::new(rng, &[3, 4, 4, 8, 8, 70, 300], Setup::default());
    for topic in drawing.topics.clone() {
        for _ in 0..drawing.rng.u32(..5) {
            drawing.store(topic.clone());
        }
    }
    let adds =
        drawing.topics[1..].iter().map(|topic| Mark { topic: topic.clone(), id: Id(0) }).collect();
    drawing.update(adds, Vec::new());
    drawing.input.steps.push(Step::Heads { hidden: Vec::new() });
    let moves = [
        (12, Move::Page),
        (2, Move::Update),
        (2, Move::RemoveOne),
        (2, Move::Heads),
        (2, Move::Store),
        (2, Move::Dispatch),
    ];
    drawing.moves(&moves, 50);
    drawing.input
}

fn static_stream(rng: &mut Rng) -> Input {
    let setup = timed_setup(rng);
    let mut drawing = Drawing::new(rng, &[1, 2, 3, 5], setup);
    drawing.moves(&[(1, Move::Store)], 6);
    let mut topics: Vec<_> =
        drawing.topics.clone().into_iter().map(|topic| drawing.cursor(topic)).collect();
    drawing.rng.shuffle(&mut topics);
    match drawing.rng.u32(..12) {
        0 => topics.clear(),
        1 => topics.push(topics[0].clone()),
        2 => topics[0] = drawing.spoil(topics[0].clone()),
        3..6 => {
            drawing.input.setup.limits.max_static_topics =
                near(drawing.rng, topics.len() as u32).max(1)
        }
        // The limits of the other call do not apply to this one.
        _ => {
            drawing.input.setup.limits =
                Limits { max_update_adds: 1, max_stream_topics: 1, ..Limits::default() }
        }
    }
    drawing.input.setup.static_topics = Some(topics);
    drawing.moves(&[RACES, &[(4, Move::Wait)]].concat(), 40);
    drawing.input
}

/// Small limits, and then one request that may be wrong.
fn refusals(rng: &mut Rng) -> Input {
    let mut setup = Setup::default();
    match rng.u32(..5) {
        0 => setup.limits.max_update_adds = rng.u32(1..=3),
        1 => setup.limits.max_update_removes = rng.u32(1..=2),
        2 => setup.limits.max_stream_topics = rng.u32(1..=4),
        _ => {}
    }
    let mut drawing = Drawing::new(rng, &[4, 5], setup);
    drawing.moves(&[RACES, &[(16, Move::Update)]].concat(), 16);

    let last = drawing.input.steps.iter().rev().find_map(|step| match step {
        Step::Request { request: Request::Update(update) } => Some(update.id),
        _ => None,
    });
    // What is wrong lies anywhere among valid entries, and is often about a topic that is registered.
    let mut topics = drawing.topics.clone();
    drawing.rng.shuffle(&mut topics);
    let topic = topics[0].clone();
    let add = drawing.cursor(topic.clone());
    let mut update = Update { id: Id(drawing.updates.next(drawing.rng)), ..Update::default() };
    match drawing.rng.u32(..12) {
        0 => update.id = Id(0),
        1 => update.id = last.unwrap_or_default(),
        2 => update.id = Id(last.unwrap_or_default().0.saturating_sub(1)),
        3 => update.adds = vec![add, drawing.cursor(topic)],
        4 => update.removes = vec![topic.clone(), topic],
        5 => update = Update { adds: vec![add], removes: vec![topic], ..update },
        6 => update.adds = vec![drawing.spoil(add)],
        7 => update.removes = vec![drawing.spoil(add).topic],
        8 | 9 => update.adds = vec![Mark { topic, id: Id(1 << 63) }],
        10 => update.id = Id(u64::MAX),
        _ => drawing.request(Request::Unset),
    }
    for topic in topics.drain(1..drawing.rng.u32(1..=3) as usize) {
        let place = drawing.rng.u32(..=update.adds.len() as u32) as usize;
        update.adds.insert(place, drawing.cursor(topic));
    }
    drawing.request(Request::Update(update));
    drawing.input
}

/// Whatever a stream may do in chunks or keep in a bounded queue comes in thousands: envelopes that are fetched
/// or dispatched, the topics of an Update, and a whole burst of requests behind one read.
fn large(rng: &mut Rng) -> Input {
    let mut drawing = Drawing::new(rng, &[2, 2, 1_100], Setup::default());
    let count = pick(drawing.rng, &[1_030, 2_060, 4_200]);
    drawing.store_many(count);
    let adds =
        drawing.topics.iter().map(|topic| Mark { topic: topic.clone(), id: Id(0) }).collect();
    drawing.update(adds, Vec::new());
    let limits = Limits::default();
    for _ in 1..limits.max_update_burst {
        drawing.update(Vec::new(), Vec::new());
    }
    for nonce in 0..limits.max_ping_burst {
        drawing.request(Request::Ping(Id(nonce.into())));
    }
    // One batch comes while the topics catch up, and one when they are current.
    for step in [Step::Heads { hidden: Vec::new() }, Step::Settle {}] {
        drawing.input.steps.push(step);
        drawing.store_many(count);
        drawing.input.steps.push(Step::Dispatch { ids: None });
    }
    drawing.input
}

fn timers(rng: &mut Rng) -> Input {
    let setup = timed_setup(rng);
    let mut drawing = Drawing::new(rng, &[1, 2], setup);
    let moves =
        [RACES, &[(40, Move::Wait), (20, Move::Pong), (4, Move::Ping), (16, Move::Unheard)]]
            .concat();
    drawing.moves(&moves, 40);
    drawing.input
}

fn timed_setup(rng: &mut Rng) -> Setup {
    let keepalive_ms = pick(rng, &[1_000, 7_000, 30_000]);
    let pong_wait_ms =
        pick(rng, &[keepalive_ms / 2, keepalive_ms, 3 * keepalive_ms, 3 * keepalive_ms]);
    Setup { keepalive_ms, pong_wait_ms, ..Setup::default() }
}

/// Waits are whole seconds, so it does not matter how finely a bucket is filled.
fn rates(rng: &mut Rng) -> Input {
    let mut setup = Setup::default();
    setup.limits.max_update_frames_per_second = rng.u32(1..=3);
    setup.limits.max_update_burst = rng.u32(2..=6);
    setup.limits.max_ping_frames_per_second = rng.u32(1..=3);
    setup.limits.max_ping_burst = rng.u32(2..=6);
    let mut drawing = Drawing::new(rng, &[2], setup);
    drawing.waits = vec![1_000, 1_000, 2_000, 10_000];
    let [updates, pings] = pick(drawing.rng, &[[8, 1], [1, 8], [5, 5]]);
    drawing.moves(
        &[(updates, Move::Update), (pings, Move::Ping), (3, Move::Pong), (3, Move::Wait)],
        40,
    );
    drawing.input
}
