//! The moves that schedules are made of.

use fastrand::Rng;

use crate::areas::backend::format::{Input, Mark, Request, Setup, Step, Update};
use crate::harness::json::{Hex, Id};
use crate::harness::random::{Ids, one_in, pick, weighted};

/// More envelopes than any schedule stores.
const MOST_STORED: u64 = 20_000;

#[derive(Clone, Copy)]
pub(super) enum Move {
    Store,
    /// Two envelopes on different topics become visible out of the order of their ids.
    StoreOutOfOrder,
    Backlog,
    Dispatch,
    Update,
    RemoveOne,
    Heads,
    Page,
    Ping,
    Pong,
    /// Something happens, halfway through a wait, that must draw no frame and so move no timer.
    Unheard,
    Wait,
    Settle,
    /// The stream ends, and another is opened.
    Fault,
}

pub(super) struct Drawing<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) input: Input,
    pub(super) topics: Vec<Hex>,
    ids: Ids,
    stored: Vec<Mark>,
    pub(super) updates: Ids,
    /// How many of the newest envelopes a read may lack.
    pub(super) lag: usize,
    /// What a wait may last.
    pub(super) waits: Vec<u32>,
}

impl<'a> Drawing<'a> {
    /// It has one of these numbers of topics. They are much alike, and some differ only in their kind.
    pub(super) fn new(rng: &'a mut Rng, counts: &[u16], setup: Setup) -> Self {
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
    pub(super) fn moves(&mut self, moves: &[(u32, Move)], most: u32) {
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
            Move::RemoveOne => {
                let topic = self.topic();
                self.update(Vec::new(), vec![topic]);
            }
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
            // It answers a Ping that has not come yet, one that has had its answer, or none.
            Move::Pong if one_in(self.rng, 3) => {
                let nonce = Id(pick(self.rng, &[0, 1, 2, 3, 0x5eed_5eed_5eed]));
                let steps =
                    [Step::Request { request: Request::Pong(nonce) }, Step::Pong { again: true }];
                self.input.steps.push(pick(self.rng, &steps));
            }
            Move::Pong => self.input.steps.push(Step::Pong { again: false }),
            Move::Unheard => {
                let ahead = Mark { topic: vec![4; 33].into(), id: Id((1 << 63) - 1) };
                self.update(vec![ahead.clone()], Vec::new());
                let ms = self.input.setup.keepalive_ms / 2;
                self.input.steps.extend([
                    Step::Settle {},
                    Step::Pong { again: false },
                    Step::Wait { ms },
                ]);
                self.store(ahead.topic);
                self.input.steps.extend([
                    Step::Dispatch { ids: None },
                    Step::Pong { again: true },
                    Step::Wait { ms },
                ]);
            }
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

    pub(super) fn store(&mut self, topic: Hex) {
        let id = Id(self.ids.next(self.rng));
        self.stored.push(Mark { topic: topic.clone(), id });
        self.input.steps.push(Step::Store { topic, id, more: 0 });
    }

    /// Most go to the first topic, and one to each of the others.
    pub(super) fn store_many(&mut self, more: u32) {
        for topic in self.topics.clone().into_iter().skip(1) {
            self.store(topic);
        }
        let id = Id(self.ids.next(self.rng));
        self.input.steps.push(Step::Store { topic: self.topics[0].clone(), id, more });
        for _ in 0..more {
            self.ids.next(self.rng);
        }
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
    pub(super) fn cursor(&mut self, topic: Hex) -> Mark {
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

    pub(super) fn update(&mut self, adds: Vec<Mark>, removes: Vec<Hex>) {
        let id = Id(self.updates.next(self.rng));
        self.request(Request::Update(Update { id, adds, removes }));
    }

    pub(super) fn request(&mut self, request: Request) {
        self.input.steps.push(Step::Request { request });
    }

    /// Gives it a topic of another length or kind, or a cursor that is too high.
    pub(super) fn spoil(&mut self, Mark { topic, mut id }: Mark) -> Mark {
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
