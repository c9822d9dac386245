//! Long schedules. Each takes one count past the limits that an implementation is likely to have.

use fastrand::Rng;

use super::schedule::Schedule;
use crate::areas::membership::format::{Anchor, Delivery, Flaw, Forgery, Input, Step};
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

/// Hundreds of key packages come within one `grace`, and then a welcome for the first. Some are
/// never acknowledged, and dozens of welcomes for other keys ask for an upload in between.
pub(super) fn keyring(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 0);
    schedule.admit();
    for number in 0..hundreds(&mut schedule) {
        schedule.new_package();
        if number % 4 == 0 {
            schedule.upload();
        }
        if number % 8 == 0 {
            schedule.misaddress(false);
            schedule.read();
            schedule.upload();
        }
    }
    schedule.upload();
    for seconds in [schedule.input.setup.grace - 1, 2] {
        schedule.push(Step::Wait { seconds });
        schedule.read();
        schedule.erase_keys();
        schedule.deliver();
    }
    schedule.input
}

/// Hundreds of welcomes of the next version lie on each side of a true one.
pub(super) fn unknowns(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 0);
    schedule.admit();
    for _ in 0..2 {
        for _ in 0..hundreds(&mut schedule) {
            schedule.misaddress(true);
        }
        schedule.deliver_one(Some(Flaw::NextVersion));
        schedule.read();
    }
    schedule.input
}

/// The member shows hundreds of messages. Some come again, in that stay and in the next.
pub(super) fn history(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    let peer = schedule.any_peer();
    for _ in 0..hundreds(&mut schedule) {
        schedule.send_as(peer.clone(), Kind::Message, 0);
    }
    for index in 0..2 {
        grow_old(&mut schedule);
        schedule.push(Step::Rebuild { intent: schedule.peer_messages[index].clone() });
        schedule.rebuild_a_message();
        schedule.kick();
        schedule.admit();
        schedule.enter();
    }
    schedule.input
}

/// The member reads hundreds of echoes, and much later copies of some. Its removal then shows whether
/// it has taken one for a lost message.
pub(super) fn echoes(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    // The first echo comes too late to be read, so that this message has two attempts.
    schedule.call(Change::Message);
    schedule.leave_the_window();
    for _ in 0..2 {
        schedule.publish();
        schedule.catch_up();
    }
    for _ in 0..hundreds(&mut schedule) {
        schedule.call(Change::Message);
        schedule.publish();
        schedule.catch_up();
    }
    grow_old(&mut schedule);
    for intent in schedule.own_intents.clone().into_iter().step_by(64) {
        schedule.push(Step::Copy { intent });
    }
    schedule.call(Change::Message);
    schedule.crash();
    schedule.kick();
    schedule.admit();
    schedule.input
}

/// One window holds hundreds of epochs, each with a departure and a lost message. Then come the late
/// messages of those who left first, and an echo from the first epoch.
pub(super) fn window(rng: &mut Rng) -> Input {
    let mut schedule = Schedule::new(rng, 1, 1);
    let epochs = hundreds(&mut schedule);
    schedule.input.setup.window = epochs + 10;
    schedule.lose(Kind::Message, 0);
    schedule.call(Change::Message);
    let member = schedule.member.clone();
    schedule.push(Step::Publish { member, delivery: Delivery::Delayed });
    for number in 1..=epochs {
        schedule.commit(vec![format!("g{number}")], vec![format!("g{}", number - 1)]);
        schedule.lose(Kind::Message, 0);
    }
    schedule.commit(vec!["g1".into()], Vec::new());
    schedule.catch_up();
    schedule.crash();
    for number in [1, 2, epochs / 2] {
        schedule.send_as(format!("g{number}"), Kind::Message, epochs + 1 - number);
    }
    schedule.push(Step::StoreDelayed {});
    schedule.catch_up();
    schedule.input
}

/// A count just past 256.
fn hundreds(schedule: &mut Schedule) -> u32 {
    schedule.rng.u32(258..262)
}

/// Epochs and time pass, and the member restarts, so that whatever it prunes by those is gone.
fn grow_old(schedule: &mut Schedule) {
    schedule.leave_the_window();
    schedule.push(Step::Wait { seconds: schedule.input.setup.grace * 40 });
    schedule.catch_up();
    schedule.crash();
}
