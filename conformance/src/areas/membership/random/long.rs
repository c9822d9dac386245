//! Long schedules. Each takes one count past the limits that an implementation is likely to have.

use fastrand::Rng;

use super::schedule::Schedule;
use crate::areas::membership::format::{Anchor, Delivery, Forgery, Input, Step};
use crate::areas::membership::protocol::{Change, Kind};

/// Over a hundred stays in turn, and then some of their welcomes again.
pub(super) fn stays(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    for stay in 0..schedule.rng.u32(101..104) {
        schedule.kick();
        schedule.admit();
        if stay % 10 == 0 {
            schedule.peer_message();
        }
        schedule.enter();
    }
    schedule.kick();
    for _ in 0..5 {
        schedule.repeat_a_welcome();
    }
    schedule.input
}

/// The welcomes of dozens of stays wait at once, in any order, and each stay has a message.
pub(super) fn backlog(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    for _ in 0..schedule.rng.u32(34..37) {
        schedule.kick();
        schedule.admit();
        let peer = schedule.any_peer();
        schedule.send_as(peer, Kind::Message, 0);
    }
    schedule.deliver();
    schedule.read();
    schedule.join();
    schedule.crash();
    schedule.input
}

/// Hundreds of bad welcomes come before a true one that is early, and hundreds after it.
pub(super) fn flood(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    schedule.kick();
    schedule.admit();
    schedule.peer_message();
    for _ in 0..2 {
        for number in 0..schedule.rng.u32(390..400) {
            let to = schedule.member.clone();
            if number % 3 == 0 {
                schedule.push(Step::Garbage { to });
                continue;
            }
            schedule.push(Step::Forge(Forgery {
                to,
                author: "mallory".into(),
                lead: 2,
                anchor: Anchor::Last,
                others: Vec::new(),
                introductions: Vec::new(),
            }));
        }
        schedule.deliver();
        schedule.read();
    }
    schedule.input
}

/// One welcome fails over a hundred times. Then many Adds wait at once, one with many newcomers.
pub(super) fn outbox(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    add(&mut schedule, 1);
    for _ in 0..schedule.rng.u32(101..104) {
        fail_to_send(&mut schedule);
    }
    for newcomers in [1; 17].into_iter().chain([52]) {
        add(&mut schedule, newcomers);
    }
    schedule.crash();
    schedule.input
}

fn add(schedule: &mut Schedule, newcomers: u32) {
    let names = (0..newcomers).map(|_| schedule.fresh_name("g")).collect();
    schedule.call(Change::Add(names));
    schedule.publish();
    schedule.catch_up();
}

fn fail_to_send(schedule: &mut Schedule) {
    let delivery = if schedule.one_in(2) { Delivery::Refused } else { Delivery::RequestLost };
    let member = schedule.member.clone();
    schedule.push(Step::SendWelcomes { member, delivery, except: Vec::new() });
}

/// A chain of over a hundred introductions leads to the adder, and the member passes it on.
pub(super) fn chain(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    schedule.kick();
    let mut adder = schedule.any_peer();
    for _ in 0..schedule.rng.u32(101..104) {
        adder = schedule.add_peer(adder);
    }
    schedule.admit_by(adder);
    schedule.enter();
    schedule.crash();
    add(&mut schedule, 1);
    schedule.input
}

/// Dozens of key packages come within one `grace`, and then a welcome for the first.
pub(super) fn keyring(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 0);
    let member = schedule.member.clone();
    schedule.admit();
    for _ in 0..schedule.rng.u32(34..37) {
        schedule.push(Step::NewPackage { member: member.clone() });
        schedule.push(Step::Upload { member: member.clone(), delivery: Delivery::Ok });
    }
    for seconds in [schedule.input.setup.grace - 1, 2] {
        schedule.push(Step::Wait { seconds });
        schedule.read();
        schedule.push(Step::EraseKeys { member: member.clone() });
        schedule.deliver();
    }
    schedule.input
}
