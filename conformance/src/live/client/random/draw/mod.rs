//! Draws schedules. A move is a few steps that belong together.
//!
//! Each schedule has its own mix of moves, calls and faults, and leaves the others out altogether
//! (swarm testing). So the few that it has come often enough to meet each other.

mod calls;
mod faults;
mod members;
mod streams;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::calls::Kind;
use super::steps::{Act, Fault, Member, Schedule, Step};
use crate::harness::Family;
use crate::harness::random::{one_in, pick, weighted};

pub(in crate::live::client) const FAMILIES: &[Family<Schedule>] = &[
    Family {
        name: "races",
        requirements: &["INT-5", "INT-7", "INT-10", "INT-11"],
        schedules: 2,
        draw: |rng| {
            Drawing::new(rng).schedule(&[
                (8, Move::Race),
                (2, Move::Outage),
                (1, Move::Hold),
                (2, Move::Decide),
            ])
        },
    },
    Family {
        name: "faults",
        requirements: &["INT-5", "INT-10", "INT-11", "INT-16"],
        schedules: 2,
        draw: |rng| {
            Drawing::new(rng).schedule(&[
                (6, Move::Outage),
                (4, Move::SendFault),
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
            drawing.rejoin();
            drawing.owe_welcome();
            drawing.schedule(&[
                (8, Move::ChangeMembers),
                (3, Move::OweWelcome),
                (3, Move::ReadWelcomes),
                (2, Move::Kill),
                (2, Move::Send),
                (1, Move::Decide),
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
            drawing.schedule(&[
                (6, Move::Follow),
                (2, Move::Invite),
                (2, Move::Send),
                (1, Move::Overlap),
            ])
        },
    },
    Family {
        name: "groups",
        requirements: &["INT-5", "INT-10", "INT-11", "MEM-1", "MEM-3"],
        schedules: 1,
        draw: |rng| {
            let mut drawing = Drawing::new(rng);
            drawing.create();
            drawing.schedule(&[
                (3, Move::Outage),
                (3, Move::Race),
                (2, Move::Batch),
                (2, Move::ChangeMembers),
                (2, Move::OweWelcome),
                (1, Move::Create),
                (1, Move::Kill),
            ])
        },
    },
];

#[derive(Clone, Copy)]
enum Move {
    Call,
    Send,
    Sync,
    /// Several messages are queued, and go out together.
    Batch,
    /// A message's call is made a second time.
    Again,
    /// Two calls of one member run side by side.
    Overlap,
    /// More than a page of envelopes or welcomes waits for its readers.
    Backlog,
    /// A call whose request is held.
    Hold,
    /// The next thing that happens to a held request.
    Decide,
    /// A request is held while others read and write.
    Race,
    /// A call whose next few requests fail.
    SendFault,
    /// Calls all of whose requests fail.
    Outage,
    ReadFault,
    Kill,
    Create,
    /// An Add or a Remove, often with a fault.
    ChangeMembers,
    /// A member is removed and added again.
    Rejoin,
    /// An Add whose welcome cannot be sent for a while.
    OweWelcome,
    ReadWelcomes,
    Follow,
    /// A member that streams is added to a group.
    Invite,
}

/// A schedule has each of these in its mix or not, besides those of its family.
const EXTRAS: [Move; 16] = [
    Move::Sync,
    Move::Batch,
    Move::Again,
    Move::Overlap,
    Move::Backlog,
    Move::Hold,
    Move::Race,
    Move::SendFault,
    Move::Outage,
    Move::ReadFault,
    Move::Kill,
    Move::Create,
    Move::ChangeMembers,
    Move::Rejoin,
    Move::OweWelcome,
    Move::Follow,
];

const EVERYONE: [Member; 4] = [Member::Alice, Member::Bob, Member::Carol, Member::Dave];

/// A schedule so far, and a guess at the state that it leads to.
struct Drawing<'a> {
    rng: &'a mut Rng,
    steps: Vec<Step>,
    groups: Vec<Group>,
    /// The index of the group that the next steps are for.
    group: usize,
    kinds: Vec<(u32, Kind)>,
    send_faults: Vec<(u32, Fault)>,
    has_keys: bool,
    /// Whether a member mostly syncs before a call that meets a fault. Otherwise its commit has
    /// often lost its epoch from the start, and what the fault does to a winner is never seen.
    keeps_up: bool,
    has_backlog: bool,
    holding: Vec<Member>,
    streaming: Vec<Member>,
    /// An adder for each welcome that is delayed.
    delaying: Vec<Member>,
    texts: BTreeSet<String>,
}

struct Group {
    creator: Member,
    /// Those who have a leaf.
    listed: Vec<Member>,
    /// Those who make calls. One that has been removed goes on, as if it had not heard of that.
    holders: Vec<Member>,
    values: Vec<String>,
}

impl<'a> Drawing<'a> {
    fn new(rng: &'a mut Rng) -> Self {
        let members = vec![Member::Alice, Member::Bob, Member::Carol];
        let first = Group {
            creator: Member::Alice,
            listed: members.clone(),
            holders: members,
            values: vec!["s".into()],
        };
        let mut drawing = Self {
            kinds: swarm(rng, &calls::KINDS),
            send_faults: swarm(rng, &faults::SEND_FAULTS),
            has_keys: one_in(rng, 3),
            keeps_up: !one_in(rng, 5),
            rng,
            steps: Vec::new(),
            groups: vec![first],
            group: 0,
            has_backlog: false,
            holding: Vec::new(),
            streaming: Vec::new(),
            delaying: Vec::new(),
            texts: BTreeSet::new(),
        };
        if one_in(drawing.rng, 3) {
            drawing.create();
        }
        drawing
    }

    fn schedule(mut self, family: &[(u32, Move)]) -> Schedule {
        let mut mix = [family, &[(2, Move::Call)]].concat();
        for extra in EXTRAS {
            if one_in(self.rng, 3) {
                mix.push((1, extra));
            }
        }
        for _ in 0..self.rng.u32(8..=12) {
            self.turn_to_any_group();
            let next = weighted(self.rng, &mix);
            self.make(next);
        }
        let migrated = !one_in(self.rng, 3);
        Schedule { migrated, callback: one_in(self.rng, 3), plays: None, steps: self.steps }
    }

    fn make(&mut self, next: Move) {
        let who = self.free_member();
        match next {
            Move::Call => {
                // A member whose request is held makes calls too.
                let holders = &self.groups[self.group].holders;
                let who = if one_in(self.rng, 5) { pick(self.rng, holders) } else { who };
                self.call(who);
            }
            Move::Send => self.send(who),
            Move::Sync => self.push(Act::Sync { who }),
            Move::Batch => self.batch(who),
            Move::Again => self.again(who),
            Move::Overlap => self.overlap(who),
            Move::Backlog => self.backlog(who),
            Move::Hold => {
                self.catch_up(who);
                self.hold(who);
                self.call(who);
            }
            Move::Decide => self.decide(),
            Move::Race => self.race(who),
            Move::SendFault => {
                self.catch_up(who);
                self.send_fault(who);
                self.call(who);
            }
            Move::Outage => self.outage(who),
            Move::ReadFault => self.read_fault(who),
            Move::Kill => self.kill_at_work(who),
            Move::Create => self.create(),
            Move::ChangeMembers => self.change_members(),
            Move::Rejoin => self.rejoin(),
            Move::OweWelcome => self.owe_welcome(),
            Move::ReadWelcomes => self.read_welcomes(),
            Move::Follow => self.follow(),
            Move::Invite => self.invite(),
        }
    }

    /// Adds a step in the present group.
    fn push(&mut self, act: Act) {
        let group = Some(self.group as u8 + 1).filter(|&number| number > 1);
        self.steps.push(Step { act, group });
    }

    /// Adds a step that is about no one group.
    fn push_general(&mut self, act: Act) {
        self.steps.push(Step { act, group: None });
    }

    fn turn_to_any_group(&mut self) {
        self.group = self.rng.u32(..self.groups.len() as u32) as usize;
    }

    /// Takes `steps` in another group of `who`'s, if there is one.
    fn elsewhere(&mut self, who: Member, steps: impl FnOnce(&mut Self)) {
        let own = self.group;
        let mut others: Vec<_> = (0..self.groups.len()).collect();
        others.retain(|&index| index != own && self.groups[index].holders.contains(&who));
        if !others.is_empty() {
            self.group = pick(self.rng, &others);
            steps(self);
            self.group = own;
        }
    }

    /// One without a held request, if there is any.
    fn free_member(&mut self) -> Member {
        let holders = &self.groups[self.group].holders;
        let mut free = holders.clone();
        free.retain(|member| !self.holding.contains(member));
        pick(self.rng, if free.is_empty() { holders } else { &free })
    }

    /// Like [`free_member`](Self::free_member), and not `who` if that can be helped.
    fn peer_of(&mut self, who: Member) -> Member {
        self.holding.push(who);
        let peer = self.free_member();
        self.holding.pop();
        peer
    }
}

/// Some of `choices`, and at least one.
fn swarm<T: Clone>(rng: &mut Rng, choices: &[(u32, T)]) -> Vec<(u32, T)> {
    let mut chosen = choices.to_vec();
    chosen.retain(|_| !one_in(rng, 4));
    if chosen.is_empty() { choices.to_vec() } else { chosen }
}
