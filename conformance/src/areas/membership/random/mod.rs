//! The random schedules of the kind `membership`.
//!
//! A short schedule is a run of [episodes](episodes), each of which steers a member into one kind
//! of race, with single [moves](schedule) between and within them. In a [tangle](tangles), the rare
//! events meet each other. The long ones are built to a plan.

mod episodes;
mod long;
mod schedule;
mod tangles;

use fastrand::Rng;

use super::format::Input;
use crate::harness::Family;
use crate::harness::random::pick;
use episodes::Episode;
use schedule::Schedule;

pub(super) const FAMILIES: &[Family<Input>] = &[
    Family { name: "joins", requirements: &["MEM-10", "MEM-11"], schedules: 24, draw: joins },
    Family { name: "rejoins", requirements: &["MEM-3", "MEM-14"], schedules: 30, draw: rejoins },
    Family { name: "adders", requirements: &["MEM-2", "MEM-6"], schedules: 30, draw: adders },
    Family { name: "removals", requirements: &["MEM-3", "MEM-18"], schedules: 20, draw: removals },
    Family { name: "crowd", requirements: &["MEM-1", "MEM-4"], schedules: 8, draw: crowd },
    Family { name: "forgeries", requirements: &["MEM-17"], schedules: 50, draw: forgeries },
    Family { name: "keys", requirements: &["MEM-22"], schedules: 16, draw: keys },
    Family { name: "versions", requirements: &["MEM-12"], schedules: 10, draw: versions },
    Family { name: "forks", requirements: &["MEM-23", "MEM-24"], schedules: 20, draw: forks },
    Family { name: "restores", requirements: &["MEM-23", "MEM-25"], schedules: 10, draw: restores },
    Family { name: "mixtures", requirements: &["MEM-15", "MEM-25"], schedules: 10, draw: mixtures },
    Family {
        name: "losses",
        requirements: &["MEM-26", "MEM-27"],
        schedules: 48,
        draw: tangles::losses,
    },
    Family {
        name: "packages",
        requirements: &["MEM-22", "MEM-25"],
        schedules: 24,
        draw: tangles::packages,
    },
    Family {
        name: "tangles",
        requirements: &["MEM-19", "MEM-24"],
        schedules: 16,
        draw: tangles::all,
    },
    Family {
        name: "relapses",
        requirements: &["MEM-25", "MEM-26"],
        schedules: 12,
        draw: tangles::relapses,
    },
    Family { name: "stays", requirements: &["MEM-14"], schedules: 1, draw: long::stays },
    Family { name: "backlog", requirements: &["MEM-16"], schedules: 1, draw: long::backlog },
    Family { name: "flood", requirements: &["MEM-11", "MEM-17"], schedules: 1, draw: long::flood },
    Family { name: "outbox", requirements: &["MEM-6"], schedules: 1, draw: long::outbox },
    Family { name: "chain", requirements: &["MEM-17"], schedules: 1, draw: long::chain },
    Family { name: "keyring", requirements: &["MEM-22"], schedules: 1, draw: long::keyring },
    Family { name: "unknowns", requirements: &["MEM-12"], schedules: 1, draw: long::unknowns },
    Family { name: "history", requirements: &["MEM-3"], schedules: 1, draw: long::history },
    Family { name: "echoes", requirements: &["MEM-23"], schedules: 1, draw: long::echoes },
    Family {
        name: "window",
        requirements: &["MEM-20", "MEM-27"],
        schedules: 1,
        draw: long::window,
    },
];

fn joins(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 0);
    schedule.play(Episode::FirstJoin);
    schedule.draw(2, &[(2, Episode::Rejoin), (1, Episode::Add), (2, Episode::Messages)])
}

fn rejoins(rng: &mut Rng) -> Input {
    alone(rng).draw(
        3,
        &[(3, Episode::Rejoin), (3, Episode::Stays), (2, Episode::Chain), (2, Episode::OldWelcome)],
    )
}

fn adders(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 1, 2]);
    let founders = rng.u32(..=1) as usize;
    let episodes = [(6, Episode::Add), (2, Episode::Remove), (1, Episode::Chain)];
    Schedule::new(rng, members, founders).draw(3, &episodes)
}

fn removals(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 1, 2]);
    let episodes = [(3, Episode::Removal), (4, Episode::Messages), (1, Episode::Remove)];
    Schedule::new(rng, members, members).draw(3, &episodes)
}

fn crowd(rng: &mut Rng) -> Input {
    let members = pick(rng, &[3, 4]);
    Schedule::new(rng, members, 2).draw(4, &[(1, Episode::Churn)])
}

fn forgeries(rng: &mut Rng) -> Input {
    alone(rng).draw(2, &[(8, Episode::Forgery), (1, Episode::Chain), (1, Episode::Rejoin)])
}

fn keys(rng: &mut Rng) -> Input {
    alone(rng).draw(3, &[(6, Episode::Keys), (1, Episode::Rejoin)])
}

fn versions(rng: &mut Rng) -> Input {
    alone(rng).draw(2, &[(4, Episode::Version), (1, Episode::Keys)])
}

fn forks(rng: &mut Rng) -> Input {
    let episodes = [(4, Episode::Fork), (4, Episode::LostMessage), (1, Episode::Removal)];
    alone(rng).draw(3, &episodes)
}

/// Needs `restore`.
fn restores(rng: &mut Rng) -> Input {
    let members = pick(rng, &[1, 1, 2]);
    Schedule::new(rng, members, 1).draw(2, &[(1, Episode::Restore)])
}

fn mixtures(rng: &mut Rng) -> Input {
    use Episode::{Add, Chain, Forgery, Fork, Keys, LostMessage, Removal, Stays, Version};
    let episodes = [Add, Chain, Forgery, Fork, Keys, LostMessage, Removal, Stays, Version];
    let first = pick(rng, &episodes);
    let second = pick(rng, &episodes);
    let mut schedule = Schedule::new(rng, 1, 1);
    schedule.interleave(first, second);
    schedule.input
}

/// One member, which may or may not be a founder.
fn alone(rng: &mut Rng) -> Schedule<'_> {
    let founders = rng.u32(..=1) as usize;
    Schedule::new(rng, 1, founders)
}
