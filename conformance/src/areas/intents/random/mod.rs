//! The random schedules of the kind `intents`.
//!
//! A short schedule draws its own mix of [moves](Move) from those of its family. The long ones are
//! built to a plan, because every answer repeats a member's history and so they must be few.

mod long;
mod moves;

use fastrand::Rng;

use super::format::{Input, Setup};
use crate::harness::Family;
use crate::harness::random::{names, one_in, pick, text};
use moves::{Move, Schedule};

pub(super) const FAMILIES: &[Family<Input>] = &[
    Family {
        name: "races",
        requirements: &["INT-5", "INT-11", "INT-16"],
        schedules: 50,
        draw: races,
    },
    Family { name: "failures", requirements: &["INT-14"], schedules: 40, draw: failures },
    Family { name: "window", requirements: &["INT-9", "INT-10"], schedules: 40, draw: window },
    Family {
        name: "guards",
        requirements: &["GRD-2", "GRD-3", "GRD-4"],
        schedules: 60,
        draw: guards,
    },
    Family { name: "sizes", requirements: &["GRD-1", "GRD-11"], schedules: 10, draw: sizes },
    Family {
        name: "proposals",
        requirements: &["INT-8", "INT-20"],
        schedules: 44,
        draw: proposals,
    },
    Family { name: "echoes", requirements: &["INT-7", "INT-16"], schedules: 16, draw: echoes },
    Family { name: "crowd", requirements: &["INT-5", "INT-7"], schedules: 4, draw: crowd },
    Family { name: "backlog", requirements: &["INT-3"], schedules: 1, draw: long::backlog },
    Family { name: "epochs", requirements: &["INT-8", "INT-9"], schedules: 1, draw: long::epochs },
    Family { name: "inbox", requirements: &["INT-9", "INT-10"], schedules: 1, draw: long::inbox },
    Family { name: "pending", requirements: &["INT-8"], schedules: 1, draw: long::pending },
    Family { name: "retries", requirements: &["INT-14"], schedules: 1, draw: long::retries },
    Family { name: "unreadable", requirements: &["GRD-13"], schedules: 14, draw: unreadable },
    Family { name: "absent", requirements: &["GRD-12"], schedules: 10, draw: absent },
];

/// What happens in any group, with the weight of each.
const EVERYDAY: &[(u32, Move)] = &[
    (3, Move::Message),
    (3, Move::Write),
    (2, Move::OtherCall),
    (5, Move::Publish),
    (2, Move::Reply),
    (1, Move::FailBuild),
    (1, Move::Refuse),
    (2, Move::CutShort),
    (1, Move::StoreLate),
    (4, Move::Receive),
    (3, Move::CatchUp),
    (1, Move::Busy),
    (1, Move::Replay),
    (1, Move::Stream),
    (1, Move::FollowUp),
    (2, Move::Crash),
    (2, Move::Sync),
    (2, Move::PeerCommit),
    (1, Move::PeerMessage),
    (1, Move::PeerJunk),
];

const GUARDED: &[(u32, Move)] = &[(12, Move::GuardedWrite), (4, Move::Overtake), (2, Move::Aba)];

const MIGRATED: &[(u32, Move)] = &[(5, Move::PeerProposal), (5, Move::Split), (4, Move::PeerSweep)];

/// Needs no feature.
fn races(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 2, 2, 3]);
    let setup = setup(rng, members);
    Schedule::new(rng, setup).draw(&[(3, Move::Write), (2, Move::OtherCall), (2, Move::Overtake)])
}

/// Few replies are unknown here, so the number of failures is mostly certain.
fn failures(rng: &mut Rng) -> Input {
    let mut setup = setup(rng, 1);
    setup.attempts = pick(rng, &[1, 2, 2, 3, 3, 4, 5]);
    Schedule::new(rng, setup).draw(&[
        (5, Move::Write),
        (3, Move::Message),
        (4, Move::OtherCall),
        (12, Move::FailBuild),
        (12, Move::Refuse),
        (4, Move::Crash),
        (5, Move::Overtake),
        (2, Move::Age),
        (5, Move::CatchUp),
    ])
}

fn window(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 2, 2]);
    let setup = setup(rng, members);
    Schedule::new(rng, setup).draw(&[
        (10, Move::Message),
        (8, Move::Age),
        (8, Move::PeerMessage),
        (3, Move::Stream),
        (3, Move::Refuse),
    ])
}

/// Needs only `guard`.
fn guards(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 1, 2, 2, 3]);
    let setup = setup(rng, members);
    Schedule::new(rng, setup).draw(GUARDED)
}

fn sizes(rng: &mut Rng) -> Input {
    let setup = setup(rng, 1);
    Schedule::new(rng, setup).draw(&[
        (20, Move::LargeWrite),
        (6, Move::GuardedWrite),
        (8, Move::Sync),
    ])
}

/// Needs `migrated`, and one time in three `guard` too.
fn proposals(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 2, 2]);
    let setup = Setup { migrated: true, ..setup(rng, members) };
    let guarded = if one_in(rng, 3) { GUARDED } else { &[] };
    Schedule::new(rng, setup).draw(&[MIGRATED, guarded].concat())
}

/// Needs `early-echo`.
fn echoes(rng: &mut Rng) -> Input {
    let setup = setup(rng, 1);
    Schedule::new(rng, setup).draw(&[(20, Move::EarlyEcho), (6, Move::CatchUp)])
}

fn crowd(rng: &mut Rng) -> Input {
    let members = pick(rng, &[6, 7, 11]);
    let setup = setup(rng, members);
    Schedule::new(rng, setup).draw(&[(4, Move::Message), (4, Move::Write)])
}

fn unreadable(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 2]);
    let setup = setup(rng, members);
    Schedule::new(rng, setup).draw(&[GUARDED, &[(12, Move::Unreadable)]].concat())
}

fn absent(rng: &mut Rng) -> Input {
    let value = pick(rng, &[None, None, None, Some(String::new())]);
    let setup = Setup { value, ..setup(rng, 2) };
    Schedule::new(rng, setup).draw(&[GUARDED, &[(12, Move::FirstWrite)]].concat())
}

fn setup(rng: &mut Rng, members: usize) -> Setup {
    // Names that a comparison by prefix, or without case or accents, would confuse.
    const ALIKE: &[&str] = &["al", "alice", "Al", "peer2", "\u{e1}l", "pee"];
    let members = if members <= ALIKE.len() && one_in(rng, 2) {
        let first = rng.u32(..ALIKE.len() as u32) as usize;
        ALIKE.iter().cycle().skip(first).take(members).map(|&name| name.into()).collect()
    } else {
        names(rng, members)
    };
    Setup {
        members,
        attempts: pick(rng, &[1, 2, 3, 3, 5]),
        window: pick(rng, &[0, 1, 1, 2, 3, 3, 5]),
        migrated: false,
        value: if one_in(rng, 5) { None } else { Some(text(rng)) },
    }
}
