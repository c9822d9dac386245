//! Short schedules, drawn a move at a time while the reference plays along to show what applies.

use fastrand::Rng;

use super::EVERYDAY;
use crate::areas::intents::format::{Change, Fault, Guard, Input, Kind, Outcome, Setup, Step};
use crate::areas::intents::{Driver, MAX_WRITE_BYTES, Reference};
use crate::harness::Level;
use crate::harness::random::{names, near, one_in, pick, text, weighted};

/// One step, or a few that belong together.
#[derive(Clone, Copy)]
pub(super) enum Move {
    Message,
    Write,
    /// A call for `rotate`, `nothing` or `forbidden`.
    OtherCall,
    GuardedWrite,
    /// A write that expects the field to be absent.
    FirstWrite,
    /// A write at or around the size limit.
    LargeWrite,
    Publish,
    Reply,
    FailBuild,
    /// A call or a publishing step that cannot read the field.
    Unreadable,
    /// A request that is refused, perhaps part-way.
    Refuse,
    /// A request that an unknown reply or a crash ends, perhaps part-way.
    CutShort,
    StoreLate,
    /// The peer commits while a request is on its way.
    Overtake,
    /// The member reads the log, and perhaps its own echo, before the reply to its request.
    EarlyEcho,
    /// The peer commits about `window` times while a message is on its way.
    Age,
    /// The peer writes another value, and then the first again.
    Aba,
    /// The peer sweeps between the two envelopes of a write.
    Split,
    Receive,
    CatchUp,
    Busy,
    Replay,
    Stream,
    FollowUp,
    Crash,
    Sync,
    PeerCommit,
    PeerMessage,
    PeerProposal,
    /// A commit with references of its own choice, which may be wrong.
    PeerSweep,
    /// An envelope that everyone must skip.
    PeerJunk,
}

pub(super) struct Schedule<'a> {
    rng: &'a mut Rng,
    input: Input,
    driver: Driver<Reference>,
    /// The index of the member that acts.
    actor: usize,
    /// The values that it writes. They are few, so that guards often pass.
    values: Vec<String>,
    names: Vec<String>,
    names_taken: usize,
    peer_messages: Vec<String>,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(rng: &'a mut Rng, setup: Setup) -> Self {
        let driver = Driver::start(&setup, Level::Core, Reference::default());
        let first = setup.value.clone().unwrap_or_default();
        let values = vec![lookalike(rng, &first), text(rng), pick(rng, &["", "a"]).into(), first];
        let names = if one_in(rng, 2) { names(rng, 16) } else { Vec::new() };
        Self {
            rng,
            input: Input { setup, steps: Vec::new() },
            driver: driver.expect("the reference starts with any setup"),
            actor: 0,
            values,
            names,
            names_taken: 0,
            peer_messages: Vec::new(),
        }
    }

    /// Mixes the family's `own` moves with some of the everyday ones.
    pub(super) fn draw(mut self, own: &[(u32, Move)]) -> Input {
        let mut mix = own.to_vec();
        for &(weight, everyday) in EVERYDAY {
            if !one_in(self.rng, 3) {
                mix.push((weight, everyday));
            }
        }
        let length = pick(self.rng, &[20, 35, 50]);
        self.play(own[0].1);
        while self.input.steps.len() < length {
            if one_in(self.rng, 3) {
                self.actor = self.rng.u32(..self.input.setup.members.len() as u32) as usize;
            }
            let next = weighted(self.rng, &mix);
            self.play(next);
        }
        self.input
    }

    fn play(&mut self, next: Move) {
        let member = self.input.setup.members[self.actor].clone();
        match next {
            // With no window, a member that resends a message at the window's edge never finishes.
            Move::Message if self.input.setup.window == 0 => self.play(Move::PeerMessage),
            Move::Message => self.call(Change::Message, None, None),
            Move::Write => {
                let write = self.write();
                self.call(write, None, None);
            }
            Move::OtherCall => {
                let change = pick(self.rng, &[Change::Rotate, Change::Nothing, Change::Forbidden]);
                self.call(change, None, None);
            }
            Move::GuardedWrite => {
                let write = self.write();
                let guard = self.guard();
                self.call(write, Some(guard), None);
            }
            Move::FirstWrite => {
                let write = self.write();
                self.call(write, Some(Guard::Absent), None);
            }
            Move::LargeWrite => {
                let write = Change::Write(near_the_limit(self.rng));
                let guard = if one_in(self.rng, 2) { Some(self.guard()) } else { None };
                self.call(write, guard, None);
            }
            Move::Publish => self.push(Step::Publish { member, fault: None }),
            Move::Reply => {
                let outcome = pick(self.rng, &[Outcome::Ok, Outcome::Refused, Outcome::Unknown]);
                self.push(Step::Reply { member, outcome });
            }
            Move::FailBuild => self.push(Step::Publish { member, fault: Some(Fault::Build) }),
            Move::Unreadable if one_in(self.rng, 3) => {
                let write = self.write();
                let guard = if one_in(self.rng, 4) { None } else { Some(self.guard()) };
                self.call(write, guard, Some(Fault::Unreadable));
            }
            Move::Unreadable => self.push(Step::Publish { member, fault: Some(Fault::Unreadable) }),
            Move::Refuse => {
                self.play(Move::Publish);
                if self.input.setup.migrated && one_in(self.rng, 2) {
                    self.push(Step::Store { member: member.clone(), late: false });
                }
                self.push(Step::Reply { member, outcome: Outcome::Refused });
            }
            Move::CutShort => {
                self.play(Move::Publish);
                for _ in 0..pick(self.rng, &[0, 0, 1, 1, 2]) {
                    self.push(Step::Store { member: member.clone(), late: false });
                }
                if one_in(self.rng, 2) {
                    self.push(Step::Reply { member, outcome: Outcome::Unknown });
                } else {
                    self.push(Step::Crash { member });
                }
                self.maybe(&[Move::Refuse, Move::CutShort, Move::StoreLate, Move::CatchUp]);
            }
            Move::StoreLate => self.push(Step::Store { member, late: true }),
            Move::Overtake => {
                self.play(Move::Publish);
                self.play(Move::PeerCommit);
                self.maybe(&[Move::CatchUp, Move::Receive, Move::Reply]);
            }
            Move::EarlyEcho => {
                self.maybe(&[Move::Message, Move::Write]);
                self.play(Move::Publish);
                self.maybe(&[Move::PeerCommit]);
                if !one_in(self.rng, 5) {
                    self.push(Step::Store { member: member.clone(), late: false });
                }
                for _ in 0..self.rng.u32(1..=5) {
                    let member = member.clone();
                    self.push(Step::Receive { member, again: None, early: true, fault: None });
                }
                self.maybe(&[Move::FollowUp]);
                self.play(Move::Reply);
            }
            Move::Age => {
                self.maybe(&[Move::Message]);
                self.play(Move::Publish);
                for _ in 0..near(self.rng, self.input.setup.window) {
                    self.peer(Kind::Commit, Change::Rotate, None, None);
                }
                self.push(Step::Reply { member, outcome: Outcome::Ok });
                self.maybe(&[Move::CatchUp, Move::Receive]);
            }
            Move::Aba => {
                let log = self.driver.log();
                let first = log.value_in(log.epoch()).unwrap_or_default().to_owned();
                self.play(Move::PeerCommit);
                self.peer(Kind::Commit, Change::Write(first), None, None);
                self.play(Move::CatchUp);
            }
            Move::Split => {
                self.maybe(&[Move::Write]);
                self.play(Move::Publish);
                self.push(Step::Store { member: member.clone(), late: false });
                if one_in(self.rng, 2) {
                    self.push(Step::Reply { member, outcome: Outcome::Refused });
                }
                self.maybe(&[Move::Reply, Move::Crash]);
                self.maybe(&[Move::Receive, Move::Crash]);
                self.play(Move::PeerCommit);
            }
            Move::Receive => {
                self.push(Step::Receive { member, again: None, early: false, fault: None })
            }
            Move::CatchUp => {
                self.push(Step::Reply { member, outcome: Outcome::Ok });
                for _ in self.cursor()..self.driver.log().end() {
                    if one_in(self.rng, 4) {
                        self.maybe(&[Move::Busy, Move::Crash, Move::Replay]);
                    }
                    self.play(Move::Receive);
                }
            }
            Move::Busy => self.push(Step::Receive {
                member,
                again: None,
                early: false,
                fault: Some(Fault::Busy),
            }),
            Move::Replay => {
                let cursor = self.cursor().max(1);
                let again = if one_in(self.rng, 2) { cursor } else { self.rng.u32(1..=cursor) };
                self.push(Step::Receive { member, again: Some(again), early: false, fault: None });
            }
            Move::Stream => {
                self.maybe(&[Move::PeerCommit, Move::PeerMessage]);
                self.push(Step::Stream { member });
            }
            Move::FollowUp => self.push(Step::FollowUp { member }),
            Move::Crash => self.push(Step::Crash { member }),
            Move::Sync => self.push(Step::Sync { member }),
            Move::PeerCommit => {
                let change = if one_in(self.rng, 3) { Change::Rotate } else { self.write() };
                self.peer(Kind::Commit, change, None, None);
            }
            Move::PeerMessage => self.peer_message(),
            Move::PeerProposal => {
                let write = self.write();
                let epoch = if one_in(self.rng, 5) { Some(self.wrong_epoch()) } else { None };
                self.peer(Kind::Proposal, write, epoch, None);
                self.maybe(&[Move::PeerProposal, Move::CatchUp]);
            }
            Move::PeerSweep => self.peer_sweep(),
            Move::PeerJunk => {
                let write = self.write();
                let epoch = self.wrong_epoch();
                match self.rng.u32(..4) {
                    0 => self.peer(Kind::Garbage, Change::Nothing, None, None),
                    1 => self.peer(Kind::Garbage, write, None, None),
                    2 => self.peer(Kind::Commit, Change::Forbidden, None, None),
                    _ => self.peer(Kind::Commit, write, Some(epoch), None),
                }
            }
        }
    }

    /// Plays one of `moves`, half of the time.
    fn maybe(&mut self, moves: &[Move]) {
        if one_in(self.rng, 2) {
            let next = pick(self.rng, moves);
            self.play(next);
        }
    }

    fn push(&mut self, step: Step) {
        // If the reference breaks a rule here, it does so again when the case is played.
        _ = self.driver.take(&step);
        self.input.steps.push(step);
    }

    fn call(&mut self, change: Change, guard: Option<Guard>, fault: Option<Fault>) {
        let member = self.input.setup.members[self.actor].clone();
        let intent = self.name();
        self.push(Step::Call { member, intent, change, guard, fault });
    }

    fn peer(
        &mut self,
        kind: Kind,
        change: Change,
        epoch: Option<u32>,
        references: Option<Vec<u32>>,
    ) {
        let intent = self.name();
        self.push(Step::Peer { intent, kind, change, epoch, references });
    }

    /// A new message or another attempt of an old one, often from around the window's edge.
    fn peer_message(&mut self) {
        let intent = if !self.peer_messages.is_empty() && one_in(self.rng, 3) {
            pick(self.rng, &self.peer_messages)
        } else {
            self.name()
        };
        self.peer_messages.push(intent.clone());
        let age = near(self.rng, self.input.setup.window);
        let epoch = match self.rng.u32(..6) {
            0..3 => self.driver.log().epoch().checked_sub(age),
            3 => Some(self.wrong_epoch()),
            _ => None,
        };
        let change = Change::Message;
        self.push(Step::Peer { intent, kind: Kind::Message, change, epoch, references: None });
    }

    fn peer_sweep(&mut self) {
        let log = self.driver.log();
        let mut references = Vec::new();
        for &at in log.proposals() {
            if !one_in(self.rng, 4) {
                references.insert(self.rng.u32(..=references.len() as u32) as usize, at);
            }
        }
        // A recent position often holds a proposal of the epoch before.
        let stray = self.rng.u32(log.end().saturating_sub(3).max(1)..=log.end() + 1);
        if one_in(self.rng, 2) && !references.contains(&stray) {
            references.push(stray);
        }
        let write = self.write();
        let change = weighted(self.rng, &[(4, Change::Rotate), (1, write), (1, Change::Forbidden)]);
        self.peer(Kind::Commit, change, None, Some(references));
    }

    /// Counted names start at i8, so that the text order of the first few is not their order.
    fn name(&mut self) -> String {
        self.names_taken += 1;
        match self.names.pop() {
            Some(name) => name,
            None if self.names_taken > 16 => format!("n{}", self.names_taken + 81),
            None => format!("i{}", self.names_taken + 7),
        }
    }

    fn write(&mut self) -> Change {
        Change::Write(pick(self.rng, &self.values))
    }

    /// Mostly one that passes for now.
    fn guard(&mut self) -> Guard {
        let log = self.driver.log();
        let epoch = log.commits_up_to(self.cursor()).len() as u32;
        let value = log.value_in(epoch).unwrap_or_default();
        Guard::Equals(match self.rng.u32(..8) {
            0 => pick(self.rng, &self.values),
            1 => lookalike(self.rng, value),
            _ => value.into(),
        })
    }

    /// One that is off by a little, or by what a narrow counter would miss.
    fn wrong_epoch(&mut self) -> u32 {
        let epoch = self.driver.log().epoch();
        let offset = pick(self.rng, &[-2, -1, -1, 1, 1, 2, 256, 65_536]);
        epoch.checked_add_signed(offset).unwrap_or(epoch + 1)
    }

    fn cursor(&self) -> u32 {
        self.driver.views().nth(self.actor).map_or(0, |view| view.cursor)
    }
}

/// A text that a careless comparison takes for `value`.
fn lookalike(rng: &mut Rng, value: &str) -> String {
    let mut shorter = value.to_owned();
    shorter.pop();
    match rng.u32(..7) {
        0 => value.to_uppercase(),
        1 => format!("{value} "),
        2 => format!("{value}\0"),
        3 => format!("0{value}"),
        4 => value.replace('\u{e9}', "e\u{301}"),
        5 => shorter + "?",
        _ => shorter,
    }
}

/// A value with one byte less or more than the limit, or exactly as many, in letters of any width.
fn near_the_limit(rng: &mut Rng) -> String {
    let bytes = near(rng, MAX_WRITE_BYTES as u32) as usize;
    let letter = pick(rng, &["x", "\u{e9}", "\u{6f22}", "\u{1f600}"]);
    letter.repeat(bytes / letter.len()) + &"y".repeat(bytes % letter.len())
}
