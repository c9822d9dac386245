//! Random schedules.

use fastrand::Rng;

use super::format::{Input, Limits, Mark, Request, Setup, Step, Update};
use crate::harness::Family;
use crate::harness::json::{Hex, Id};
use crate::harness::random::{Ids, near, one_in, pick, weighted};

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
    Family { name: "stale", requirements: &["BKD-24", "BKD-40"], schedules: 60, draw: stale },
];

/// More envelopes than any schedule stores.
const MOST_STORED: u64 = 20_000;

#[derive(Clone, Copy)]
enum Move {
    Store,
    /// Two envelopes on different topics become visible out of the order of their ids.
    StoreOutOfOrder,
    Backlog,
    Dispatch,
    Update,
    Heads,
    Page,
    Ping,
    Pong,
    Wait,
    Settle,
    /// The stream ends, and another is opened.
    Fault,
}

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

struct Drawing<'a> {
    rng: &'a mut Rng,
    input: Input,
    topics: Vec<Hex>,
    ids: Ids,
    stored: Vec<Mark>,
    updates: Ids,
    /// How many of the newest envelopes a read may lack.
    lag: usize,
    /// What a wait may last.
    waits: Vec<u32>,
}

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
    let mut drawing = Drawing::new(rng, &[3, 4, 8, 8, 70, 300], Setup::default());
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
    let topic = drawing.topic();
    let add = drawing.cursor(topic.clone());
    let mut update = Update { id: Id(drawing.updates.next(drawing.rng)), ..Update::default() };
    match drawing.rng.u32(..10) {
        0 => update.id = Id(0),
        1 => update.id = last.unwrap_or_default(),
        2 => update.id = Id(last.unwrap_or_default().0.saturating_sub(1)),
        3 => update.adds = vec![add, drawing.cursor(topic)],
        4 => update.removes = vec![topic.clone(), topic],
        5 => update = Update { adds: vec![add], removes: vec![topic], ..update },
        6 => update.adds = vec![drawing.spoil(add)],
        7 => update.removes = vec![drawing.spoil(add).topic],
        8 => update.id = Id(u64::MAX),
        _ => drawing.request(Request::Unset),
    }
    drawing.request(Request::Update(update));
    drawing.input
}

fn timers(rng: &mut Rng) -> Input {
    let setup = timed_setup(rng);
    let mut drawing = Drawing::new(rng, &[1, 2], setup);
    let moves = [RACES, &[(40, Move::Wait), (20, Move::Pong), (4, Move::Ping)]].concat();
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

impl<'a> Drawing<'a> {
    /// It has one of these numbers of topics. They are much alike, and some differ only in their kind.
    fn new(rng: &'a mut Rng, counts: &[u16], setup: Setup) -> Self {
        let first_kind = rng.u16(..5);
        let topics = (first_kind..first_kind + pick(rng, counts)).map(|number| {
            [&[(number % 5) as u8][..], &[0x5a; 30], &(number / 3).to_be_bytes()].concat().into()
        });
        let [keepalive, pong_wait] = [setup.keepalive_ms, setup.pong_wait_ms];
        Self {
            topics: topics.collect(),
            ids: Ids::new(rng, MOST_STORED),
            updates: Ids::new(rng, 100),
            waits: vec![
                1,
                keepalive / 2,
                keepalive - 1,
                keepalive,
                keepalive,
                pong_wait - 1,
                pong_wait,
            ],
            input: Input { setup, steps: Vec::new() },
            stored: Vec::new(),
            lag: 0,
            rng,
        }
    }

    /// Makes up to `most` moves.
    fn moves(&mut self, moves: &[(u32, Move)], most: u32) {
        for _ in 0..self.rng.u32(most / 3..=most) {
            let chosen = weighted(self.rng, moves);
            self.make(chosen);
        }
    }

    fn make(&mut self, chosen: Move) {
        match chosen {
            Move::Store => {
                let topic = self.topic();
                self.store(topic);
            }
            Move::StoreOutOfOrder if self.topics.len() > 1 => {
                self.store(self.topics[0].clone());
                let earlier = self.input.steps.pop();
                self.store(self.topics[1].clone());
                let between =
                    pick(self.rng, &[Move::Dispatch, Move::Heads, Move::Update, Move::Page]);
                self.make(between);
                self.input.steps.extend(earlier);
            }
            Move::StoreOutOfOrder => {}
            Move::Backlog => {
                let topic = self.topic();
                for _ in 0..pick(self.rng, &[5, 5, 5, 130]) {
                    self.store(topic.clone());
                }
            }
            Move::Dispatch => {
                let ids = if self.rng.bool() { Some(self.recent(4)) } else { None };
                self.input.steps.push(Step::Dispatch { ids });
            }
            Move::Update => self.any_update(),
            Move::Heads => {
                let hidden = self.hidden();
                self.input.steps.push(Step::Heads { hidden });
            }
            Move::Page => {
                let hidden = self.hidden();
                let ranges = pick(self.rng, &[None, None, Some(1), Some(2)]);
                let rows = pick(self.rng, &[None, Some(1), Some(1), Some(2)]);
                self.input.steps.push(Step::Page { hidden, ranges, rows });
            }
            Move::Ping => {
                let nonce = pick(self.rng, &[0, 1, 1, 2, 1 << 32, u64::MAX]);
                self.request(Request::Ping(Id(nonce)));
            }
            // Few streams will have used this nonce.
            Move::Pong if one_in(self.rng, 4) => self.request(Request::Pong(Id(0x5eed_5eed_5eed))),
            Move::Pong => self.input.steps.push(Step::Pong {}),
            Move::Wait => {
                let ms = pick(self.rng, &self.waits);
                self.input.steps.push(Step::Wait { ms });
            }
            Move::Settle => self.input.steps.push(Step::Settle {}),
            Move::Fault => {
                let faults = [
                    Step::FailRead {},
                    Step::FailRead {},
                    Step::Interrupt {},
                    Step::Overflow {},
                    Step::HalfClose {},
                ];
                let fault = pick(self.rng, &faults);
                self.input.steps.extend([fault, Step::Reopen {}]);
            }
        }
    }

    fn topic(&mut self) -> Hex {
        pick(self.rng, &self.topics)
    }

    fn store(&mut self, topic: Hex) {
        let id = Id(self.ids.next(self.rng));
        self.stored.push(Mark { topic: topic.clone(), id });
        self.input.steps.push(Step::Store { topic, id, more: 0 });
    }

    /// Some of the newest `count` ids.
    fn recent(&mut self, count: usize) -> Vec<Id> {
        let newest = self.stored.iter().rev().take(count);
        newest.filter(|_| self.rng.bool()).map(|mark| mark.id).collect()
    }

    /// Without a lag, a read may still have begun before the envelopes that were stored since the last step
    /// that could make them known.
    fn hidden(&mut self) -> Vec<Id> {
        let steps = self.input.steps.iter().rev();
        let unknown = steps.take_while(|step| matches!(step, Step::Store { .. })).count();
        self.recent(self.lag.max(unknown.min(4)))
    }

    /// At the start, at or beside any envelope, or ahead of them all.
    fn cursor(&mut self, topic: Hex) -> Mark {
        let some = if self.stored.is_empty() { 0 } else { pick(self.rng, &self.stored).id.0 };
        let ahead = self.ids.clone().next(self.rng);
        let id = weighted(
            self.rng,
            &[(10, 0), (4, some), (2, some.saturating_sub(1)), (2, ahead), (1, (1 << 63) - 1)],
        );
        Mark { topic, id: Id(id) }
    }

    fn any_update(&mut self) {
        let mut topics = self.topics.clone();
        self.rng.shuffle(&mut topics);
        topics.truncate(pick(self.rng, &[0, 1, 1, 1, 2, 2, 3, 4]));
        let mut adds = Vec::new();
        let mut removes = Vec::new();
        for topic in topics {
            if one_in(self.rng, 3) {
                removes.push(topic);
            } else {
                adds.push(self.cursor(topic));
            }
        }
        let is_reset = !removes.is_empty() && self.rng.bool();
        self.update(adds, removes.clone());
        if is_reset {
            let adds = removes.into_iter().map(|topic| self.cursor(topic)).collect();
            self.update(adds, Vec::new());
        }
    }

    fn update(&mut self, adds: Vec<Mark>, removes: Vec<Hex>) {
        let id = Id(self.updates.next(self.rng));
        self.request(Request::Update(Update { id, adds, removes }));
    }

    fn request(&mut self, request: Request) {
        self.input.steps.push(Step::Request { request });
    }

    /// Gives it a topic of another length or kind, or a cursor that is too high.
    fn spoil(&mut self, Mark { topic, mut id }: Mark) -> Mark {
        let mut bytes = topic.to_vec();
        match self.rng.u32(..5) {
            0 => bytes.truncate(pick(self.rng, &[0, 1, 17, 32])),
            1 => bytes.push(0),
            2 | 3 => bytes[0] = pick(self.rng, &[5, 5, 128, 255]),
            _ => id = Id(pick(self.rng, &[1 << 63, u64::MAX])),
        }
        Mark { topic: bytes.into(), id }
    }
}
