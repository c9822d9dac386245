//! Draws schedules. Each has its own mix of moves, and a move is a few steps that belong together.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::steps::{Fault, MOST_FAULTS, Member, Schedule, Step};
use crate::areas::intents::MAX_WRITE_BYTES;
use crate::harness::Family;
use crate::harness::random::{near, one_in, pick, text, weighted};

pub(in crate::live::client) const FAMILIES: &[Family<Schedule>] = &[
    Family {
        name: "races",
        requirements: &["INT-5", "INT-7", "INT-10", "INT-11"],
        schedules: 2,
        draw: |rng| Drawing::new(rng).schedule(&[(4, Move::Hold), (3, Move::Decide)]),
    },
    Family {
        name: "faults",
        requirements: &["INT-5", "INT-10", "INT-11", "INT-16"],
        schedules: 2,
        draw: |rng| {
            Drawing::new(rng).schedule(&[
                (5, Move::SendFault),
                (2, Move::ReadFault),
                (1, Move::Kill),
            ])
        },
    },
    Family {
        name: "members",
        requirements: &["INT-5", "INT-11", "INT-15", "MEM-1", "MEM-2", "MEM-3", "MEM-4"],
        schedules: 1,
        draw: |rng| {
            let mut drawing = Drawing::new(rng);
            drawing.change_members();
            drawing.schedule(&[
                (10, Move::ChangeMembers),
                (4, Move::ReadWelcomes),
                (5, Move::Kill),
                (2, Move::Send),
                (1, Move::Hold),
                (2, Move::Decide),
            ])
        },
    },
    Family {
        name: "streams",
        // An adapter without streams plays the rest of such a schedule.
        requirements: &["INT-5", "INT-10", "INT-11"],
        schedules: 1,
        draw: |rng| {
            let mut drawing = Drawing::new(rng);
            drawing.follow();
            drawing.schedule(&[(5, Move::Follow), (3, Move::Send)])
        },
    },
];

/// XMTP's SDK takes names of up to 100 bytes.
const LONGEST_NAME: usize = 90;

#[derive(Clone, Copy)]
enum Move {
    Call,
    Send,
    Sync,
    /// A call whose request is held.
    Hold,
    /// The next thing that happens to a held request.
    Decide,
    /// A call whose requests fail.
    SendFault,
    ReadFault,
    Kill,
    /// An Add or a Remove, often with a fault.
    ChangeMembers,
    ReadWelcomes,
    Follow,
}

/// A schedule has each of these in its mix or not, besides those of its family.
const EXTRAS: [Move; 8] = [
    Move::Sync,
    Move::Hold,
    Move::Decide,
    Move::SendFault,
    Move::ReadFault,
    Move::Kill,
    Move::ChangeMembers,
    Move::Follow,
];

/// A schedule so far, and a guess at the state that it leads to.
struct Drawing<'a> {
    rng: &'a mut Rng,
    steps: Vec<Step>,
    members: Vec<Member>,
    holding: Vec<Member>,
    streaming: Vec<Member>,
    /// Those of Carol and Dave who have a leaf.
    listed: Vec<Member>,
    /// An adder for each welcome that is delayed.
    delaying: Vec<Member>,
    texts: BTreeSet<String>,
    values: Vec<String>,
}

impl<'a> Drawing<'a> {
    fn new(rng: &'a mut Rng) -> Self {
        Self {
            rng,
            steps: Vec::new(),
            members: vec![Member::Alice, Member::Bob, Member::Carol],
            holding: Vec::new(),
            streaming: Vec::new(),
            listed: vec![Member::Carol],
            delaying: Vec::new(),
            texts: BTreeSet::new(),
            values: vec!["s".into()],
        }
    }

    fn schedule(mut self, family: &[(u32, Move)]) -> Schedule {
        let mut mix = [family, &[(4, Move::Call)]].concat();
        for extra in EXTRAS {
            if one_in(self.rng, 3) {
                mix.push((1, extra));
            }
        }
        for _ in 0..self.rng.u32(12..=20) {
            let next = weighted(self.rng, &mix);
            self.make(next);
        }
        Schedule { migrated: self.rng.bool(), steps: self.steps }
    }

    fn make(&mut self, next: Move) {
        let who = self.free_member();
        match next {
            Move::Call => {
                // A member whose request is held makes calls too.
                let who = if one_in(self.rng, 5) { pick(self.rng, &self.members) } else { who };
                self.call(who);
            }
            Move::Send => {
                let text = self.text();
                self.steps.push(Step::Send { who, text });
            }
            Move::Sync => self.steps.push(Step::Sync { who }),
            Move::Hold => {
                self.hold(who);
                self.call(who);
            }
            Move::Decide => self.decide(),
            Move::SendFault => {
                self.send_fault(who);
                self.call(who);
            }
            Move::ReadFault => {
                let fault = pick(self.rng, &[Fault::FailedQuery, Fault::LaggingQuery]);
                self.steps.push(Step::Fault { who, fault, times: self.rng.u8(1..=4) });
                self.call(who);
            }
            Move::Kill => self.kill(who),
            Move::ChangeMembers => self.change_members(),
            Move::ReadWelcomes => self.read_welcomes(),
            Move::Follow => self.follow(),
        }
    }

    /// One without a held request, if there is any.
    fn free_member(&mut self) -> Member {
        let mut free = self.members.clone();
        free.retain(|member| !self.holding.contains(member));
        pick(self.rng, if free.is_empty() { &self.members } else { &free })
    }

    fn call(&mut self, who: Member) {
        let step = match self.rng.u32(..12) {
            0..3 => Step::Send { who, text: self.text() },
            3 => Step::Queue { who, text: self.text() },
            4..7 => Step::Write { who, value: self.value() },
            7..10 => {
                let expected = one_in(self.rng, 3).then(|| pick(self.rng, &self.values));
                Step::Swap { who, value: self.value(), expected }
            }
            _ => {
                let name = text(self.rng);
                let name = if name.len() > LONGEST_NAME { "n".repeat(LONGEST_NAME) } else { name };
                Step::Rename { who, name: self.unused(name) }
            }
        };
        self.steps.push(step);
    }

    fn hold(&mut self, who: Member) {
        if !self.holding.contains(&who) {
            self.holding.push(who);
            self.steps.push(Step::Hold { who });
        }
    }

    fn decide(&mut self) {
        if self.holding.is_empty() {
            return;
        }
        let who = pick(self.rng, &self.holding);
        let choices = [
            (2, Step::Split { who }),
            (2, Step::Store { who }),
            (5, Step::Release { who }),
            (1, Step::Drop { who }),
        ];
        let step = weighted(self.rng, &choices);
        if matches!(step, Step::Release { .. } | Step::Drop { .. }) {
            self.holding.retain(|&member| member != who);
        }
        self.steps.push(step);
    }

    fn send_fault(&mut self, who: Member) {
        // An intent may fail at its third fault.
        let times = pick(self.rng, &[1, 1, 1, 2, 2, 3, 4, MOST_FAULTS]);
        let fault = pick(self.rng, &[Fault::LostRequest, Fault::LostReply, Fault::Refusal]);
        self.steps.push(Step::Fault { who, fault, times });
    }

    fn kill(&mut self, who: Member) {
        if self.rng.bool() {
            self.hold(who);
            self.call(who);
            self.decide();
        }
        self.steps.push(Step::Kill {});
        self.holding.clear();
        for &who in &self.streaming {
            self.steps.push(Step::Stream { who });
        }
    }

    fn change_members(&mut self) {
        let whom = pick(self.rng, &[Member::Carol, Member::Dave]);
        if self.listed.contains(&whom) {
            // The member goes on making calls, as one does that has not heard of its removal.
            self.listed.retain(|&member| member != whom);
            self.prepare_change(Member::Alice);
            self.steps.push(Step::Remove { whom });
            return;
        }
        let mut adders = vec![Member::Alice, Member::Alice, Member::Bob];
        adders.extend(self.listed.iter().filter(|member| self.members.contains(member)));
        let who = pick(self.rng, &adders);
        self.prepare_change(who);
        if self.rng.bool() {
            self.welcome_fault(who);
        }
        self.listed.push(whom);
        self.steps.push(Step::Add { who, whom });
        self.make(Move::Send);
        if self.rng.bool() {
            self.join(whom);
        }
    }

    /// A change does nothing unless its author has read the one before.
    fn prepare_change(&mut self, who: Member) {
        if self.holding.contains(&who) {
            self.holding.retain(|&member| member != who);
            self.steps.push(Step::Release { who });
        }
        self.steps.push(Step::Sync { who });
        match self.rng.u32(..8) {
            0 => self.hold(who),
            1 => self.send_fault(who),
            _ => {}
        }
    }

    fn welcome_fault(&mut self, who: Member) {
        if self.rng.bool() {
            self.delaying.push(who);
            self.steps.push(Step::Fault { who, fault: Fault::DelayedWelcome, times: 1 });
            return;
        }
        let faults = [Fault::FailedWelcome, Fault::LostWelcomeReply, Fault::RefusedWelcome];
        let fault = pick(self.rng, &faults);
        self.steps.push(Step::Fault { who, fault, times: pick(self.rng, &[1, 2, MOST_FAULTS]) });
    }

    fn read_welcomes(&mut self) {
        if let Some(who) = self.delaying.pop() {
            self.steps.push(Step::Deliver { who });
        }
        let who = pick(self.rng, &[Member::Carol, Member::Dave]);
        if one_in(self.rng, 3) {
            let faults =
                [Fault::FailedWelcomeQuery, Fault::LaggingWelcomeQuery, Fault::LaggingQuery];
            let fault = pick(self.rng, &faults);
            self.steps.push(Step::Fault { who, fault, times: self.rng.u8(1..=4) });
        }
        self.join(who);
    }

    fn join(&mut self, who: Member) {
        if self.listed.contains(&who) && !self.members.contains(&who) {
            self.members.push(who);
        }
        self.steps.push(Step::Join { who });
    }

    fn follow(&mut self) {
        if self.streaming.is_empty() || one_in(self.rng, 5) {
            let who = self.free_member();
            if !self.streaming.contains(&who) {
                self.streaming.push(who);
                self.steps.push(Step::Stream { who });
                return;
            }
        }
        let who = pick(self.rng, &self.streaming);
        if self.rng.bool() {
            if one_in(self.rng, 3) {
                self.steps.push(Step::Fault { who, fault: Fault::FailedDial, times: 1 });
            }
            self.steps.push(Step::Break { who });
        }
        self.make(Move::Send);
        self.steps.push(Step::Listen { who });
    }

    fn text(&mut self) -> String {
        let text = if one_in(self.rng, 12) { "\u{6f22}".repeat(7_000) } else { text(self.rng) };
        self.unused(text)
    }

    fn value(&mut self) -> String {
        let value = match self.rng.u32(..10) {
            0 => {
                // Its letters have two bytes, and its end tells it from the others.
                let bytes = near(self.rng, MAX_WRITE_BYTES as u32) as usize;
                let end = format!("{:0width$}", self.steps.len(), width = 4 + bytes % 2);
                "\u{e9}".repeat((bytes - end.len()) / 2) + &end
            }
            1 => String::new(),
            _ => text(self.rng),
        };
        let value = self.unused(value);
        self.values.push(value.clone());
        value
    }

    /// The monitor knows a call by its text, so no two may have the same.
    fn unused(&mut self, mut text: String) -> String {
        while !self.texts.insert(text.clone()) {
            text += &self.steps.len().to_string();
        }
        text
    }
}
