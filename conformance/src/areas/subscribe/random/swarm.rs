//! Draws steps one at a time, from a mix of moves that each schedule chooses for itself.
//!
//! It plays them to the reference as it goes, to know which topics and ids are in use. Another
//! implementation may be elsewhere by then, and the monitor judges it by where it is.

use super::schedule::Schedule;
use crate::areas::subscribe::format::{Add, Envelope, Mutate, Reply, Request, Step};
use crate::areas::subscribe::ledger::Ledger;
use crate::areas::subscribe::{Driver, Reference};
use crate::harness::Level;
use crate::harness::json::{Hex, Id};
use crate::harness::random::{one_in, pick, weighted};

/// The most waves that are open at once, so that the stream stays small.
const MOST_WAVES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Move {
    Add,
    History,
    Remove,
    /// Removes all that a wave owns.
    EmptyWave,
    Reset,
    Mixed,
    Store,
    /// Stores an envelope, and lets the feed come up to it.
    Publish,
    Dispatch,
    Deliver,
    Batch,
    Flush,
    RunReads,
    Reply,
    EmptyPage,
    LateReply,
    Finish,
    Fail,
    Chatter,
    Idle,
}

/// Each move's weight, and once in how many schedules it is left out. With 0 it never is.
const MOVES: &[(Move, u32, u32)] = &[
    (Move::Add, 6, 0),
    (Move::Store, 6, 0),
    (Move::Reply, 10, 0),
    (Move::History, 2, 2),
    (Move::Remove, 2, 3),
    (Move::EmptyWave, 2, 2),
    (Move::Reset, 2, 2),
    (Move::Mixed, 2, 2),
    (Move::Publish, 6, 4),
    (Move::Dispatch, 3, 3),
    (Move::Deliver, 2, 2),
    (Move::Batch, 2, 2),
    (Move::Flush, 2, 2),
    (Move::RunReads, 2, 2),
    (Move::LateReply, 3, 4),
    (Move::Finish, 2, 3),
    (Move::Chatter, 1, 2),
    (Move::Idle, 1, 2),
];

pub(super) struct Swarm<'a> {
    pub(super) schedule: Schedule<'a>,
    pub(super) mix: Vec<(u32, Move)>,
    /// Changes each envelope before it is stored.
    pub(super) shape: fn(&mut Schedule, &mut Envelope),
    reference: Driver<Reference>,
    /// The steps that the reference has had.
    played: usize,
    /// The `mutate_id`s so far.
    used: Vec<Id>,
    reuses_ids: bool,
    has_races: bool,
}

impl<'a> Swarm<'a> {
    /// The reference plays without the limits and the queue that `schedule` is given later.
    pub(super) fn new(schedule: Schedule<'a>) -> Self {
        let mut mix = Vec::new();
        for &(choice, weight, left_out) in MOVES {
            if left_out == 0 || !one_in(schedule.rng, left_out) {
                mix.push((weight * pick(schedule.rng, &[1, 1, 2]), choice));
            }
        }
        let reference = Driver::start(&schedule.input, Level::Core, Reference::default());
        Self {
            mix,
            shape: |_, _| {},
            reference: reference.expect("the reference sends Started"),
            played: 0,
            used: Vec::new(),
            reuses_ids: schedule.rng.bool(),
            has_races: schedule.rng.bool(),
            schedule,
        }
    }

    pub(super) fn run(&mut self, moves: u32) {
        for _ in 0..moves {
            let choice = weighted(self.schedule.rng, &self.mix);
            self.make(choice);
        }
    }

    /// What is registered after the steps so far.
    pub(super) fn ledger(&mut self) -> &Ledger {
        for step in &self.schedule.input.steps[self.played..] {
            // The schedule goes on for a node that retries.
            let is_failure = matches!(step, Step::Reply(Reply { fails: true, .. }));
            // A fault of the reference shows when the schedule is played in earnest.
            if !is_failure && self.reference.take(step).is_err() {
                break;
            }
        }
        self.played = self.schedule.input.steps.len();
        self.reference.ledger()
    }

    pub(super) fn open_wave(&mut self) -> Option<Id> {
        let waves = Vec::from_iter(self.ledger().waves.keys().copied());
        if waves.is_empty() { None } else { Some(pick(self.schedule.rng, &waves)) }
    }

    pub(super) fn make(&mut self, choice: Move) {
        let rng = &mut *self.schedule.rng;
        match choice {
            Move::Add | Move::History => self.mutate(Vec::new(), Vec::new(), choice),
            Move::Remove | Move::Mixed => {
                let removes = self.some_topics();
                self.mutate(removes, Vec::new(), choice);
            }
            Move::Reset => {
                let topics = self.some_topics();
                self.mutate(topics.clone(), topics, choice);
            }
            Move::EmptyWave => self.empty_wave(),
            Move::Store => {
                self.store();
            }
            Move::Publish => {
                for _ in 0..rng.u32(1..=3) {
                    self.store();
                }
                self.schedule.push(Step::Batch { count: 100 });
            }
            Move::Dispatch => {
                let times = rng.u32(1..=3);
                let topic = self.schedule.topic();
                let sequence = self.schedule.sequence_of(&topic);
                for _ in 0..times {
                    self.schedule.push(Step::Dispatch { sequence });
                }
            }
            Move::Deliver => self.schedule.push(Step::Deliver {}),
            Move::Batch => {
                let count = rng.u32(..6);
                self.schedule.push(Step::Batch { count });
            }
            Move::Flush => self.schedule.push(Step::Flush {}),
            Move::RunReads => self.schedule.push(Step::RunReads {}),
            Move::Reply | Move::EmptyPage | Move::LateReply | Move::Fail => self.reply(choice),
            Move::Finish => {
                if let Some(wave) = self.open_wave() {
                    self.race(&[]);
                    self.schedule.push(Step::Finish { wave });
                }
            }
            Move::Chatter => match rng.u32(..3) {
                0 => self.schedule.send(Request::Unknown),
                1 => self.schedule.push(Step::StrayPong { offset: Id(0) }),
                _ => {
                    self.schedule.pace();
                    self.schedule.ping();
                }
            },
            Move::Idle => {
                let ms = rng.u32(1..=self.schedule.input.setup.keepalive_ms * 5 / 4);
                self.schedule.push(Step::Idle { ms });
            }
        }
    }

    fn store(&mut self) {
        let topic = self.schedule.topic();
        let envelope = self.envelope(&topic);
        self.schedule.push(Step::Store { envelope });
    }

    fn envelope(&mut self, topic: &Hex) -> Envelope {
        let mut envelope = self.schedule.envelope(topic);
        (self.shape)(&mut self.schedule, &mut envelope);
        envelope
    }

    /// Perhaps lets envelopes arrive during the next step: of some of `topics`, or of any topic.
    fn race(&mut self, topics: &[Hex]) {
        if !self.has_races || self.schedule.rng.bool() {
            return;
        }
        let mut envelopes = Vec::new();
        for _ in 0..self.schedule.rng.u32(1..=2) {
            let topic = match topics {
                [] => self.schedule.topic(),
                _ => pick(self.schedule.rng, topics),
            };
            envelopes.push(self.envelope(&topic));
        }
        self.schedule.push(Step::Meanwhile { envelopes });
    }

    fn reply(&mut self, choice: Move) {
        let rng = &mut *self.schedule.rng;
        let rows = pick(rng, &[None, None, Some(1), Some(1), Some(2), Some(3)]);
        let reply = Reply {
            index: rng.u32(..6),
            rows: if choice == Move::EmptyPage { Some(0) } else { rows },
            more: one_in(rng, 6),
            fails: choice == Move::Fail || (choice == Move::LateReply && one_in(rng, 3)),
            cancelled: choice == Move::LateReply,
        };
        self.schedule.push(Step::Reply(reply));
    }

    /// The wave's id is free at once, if the node ends it at once. So is its topic.
    fn empty_wave(&mut self) {
        let Some(wave) = self.open_wave() else { return };
        let topics = Vec::from_iter(self.ledger().waves[&wave].topics.iter().cloned());
        self.mutate(topics.clone(), Vec::new(), Move::Remove);
        if self.schedule.rng.bool() {
            self.used = vec![wave];
            self.mutate(Vec::new(), topics, Move::Add);
            self.reply(Move::LateReply);
        }
    }

    /// A few, perhaps with a repeat.
    pub(super) fn some_topics(&mut self) -> Vec<Hex> {
        let count = pick(self.schedule.rng, &[1, 1, 2, 2, 3, 4]);
        (0..count).map(|_| self.schedule.topic()).collect()
    }

    /// Sends a Mutate that the reference accepts.
    fn mutate(&mut self, removes: Vec<Hex>, mut added: Vec<Hex>, choice: Move) {
        if added.is_empty() && choice != Move::Remove {
            added = self.some_topics();
        }
        let history_only = match choice {
            Move::History => true,
            Move::Reset | Move::Mixed => one_in(self.schedule.rng, 6),
            _ => false,
        };
        self.schedule.pace();
        let ledger = self.ledger();
        added.retain(|topic| match ledger.topics.get(topic) {
            Some(known) if !removes.contains(topic) => !known.history_only && !history_only,
            _ => true,
        });
        if ledger.waves.len() >= MOST_WAVES {
            added.clear();
        }
        let adds: Vec<_> = added.iter().map(|topic| self.add(topic)).collect();
        let mutate_id = self.mutate_id(adds.is_empty());
        self.race(&added);
        self.schedule.send(Request::Mutate(Mutate { mutate_id, removes, adds, history_only }));
    }

    /// A re-add often has a cursor at its topic's floor, or beside it.
    fn add(&mut self, topic: &Hex) -> Add {
        let mut cursor = self.schedule.cursor(topic);
        let floor = self.ledger().topics.get(topic).map(|known| known.floor.clone());
        if let Some(floor) = floor.filter(|_| self.schedule.rng.bool()) {
            cursor = floor;
            for id in cursor.values_mut() {
                let beside = id.0.saturating_add_signed(self.schedule.rng.i64(-1..=1));
                *id = Id(beside.min(i64::MAX as u64));
            }
        }
        Add { topic: topic.clone(), cursor }
    }

    fn mutate_id(&mut self, may_be_zero: bool) -> Id {
        if may_be_zero && self.schedule.rng.bool() {
            return Id(0);
        }
        if self.reuses_ids && !self.used.is_empty() && self.schedule.rng.bool() {
            let id = pick(self.schedule.rng, &self.used);
            if !self.ledger().waves.contains_key(&id) {
                return id;
            }
        }
        let id = self.schedule.mutate_id();
        self.used.push(id);
        id
    }
}
