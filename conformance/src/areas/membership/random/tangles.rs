//! Tangles: schedules in which rare events meet, repeat, and fall on either side of a stay's end.
//!
//! Each stay draws from only a few hazards. So those few meet often and in every order, and no other
//! hides what they do: a true lost message would excuse a member that takes a copy for one.

use fastrand::Rng;

use super::schedule::{Schedule, shuffle};
use crate::areas::membership::format::{Delivery, Flaw, Input, Step};
use crate::areas::membership::protocol::{Change, Kind};
use crate::harness::random::pick;

#[derive(Clone, Copy)]
enum Hazard {
    LostMessages,
    Requeue,
    LostRace,
    Echo,
    Copy,
    Restart,
    Rebuild,
    OwedWelcome,
    LateMessage,
    MissingKeys,
    NextVersion,
    Package,
    Grace,
    /// Needs `restore`.
    Relapse,
}

/// What makes a member doubt its own past, and what must not.
const OF_LOSS: &[Hazard] = &[
    Hazard::LostMessages,
    Hazard::Requeue,
    Hazard::LostRace,
    Hazard::Echo,
    Hazard::Copy,
    Hazard::Restart,
];

const OF_OTHERS: &[Hazard] = &[Hazard::Rebuild, Hazard::OwedWelcome, Hazard::LateMessage];

const OF_KEYS: &[Hazard] =
    &[Hazard::MissingKeys, Hazard::NextVersion, Hazard::Package, Hazard::Grace];

pub(super) fn losses(rng: &mut Rng) -> Input {
    Schedule::new(rng, 1, 1).tangle(OF_LOSS, &[])
}

pub(super) fn all(rng: &mut Rng) -> Input {
    Schedule::new(rng, 1, 1).tangle(&[OF_LOSS, OF_OTHERS, OF_OTHERS, OF_KEYS].concat(), &[])
}

/// Needs `restore`.
pub(super) fn relapses(rng: &mut Rng) -> Input {
    Schedule::new(rng, 1, 1).tangle(&[OF_LOSS, OF_OTHERS, OF_KEYS].concat(), &[Hazard::Relapse])
}

/// Several key packages, with any mix of uploads, waits and welcomes, in any standing.
pub(super) fn packages(rng: &mut Rng) -> Input {
    let founders = pick(rng, &[0, 1, 1, 1]);
    let mut schedule = Schedule::new(rng, 1, founders);
    if !schedule.one_in(3) {
        schedule.stop();
        schedule.catch_up();
    }
    let mut hazards = [Hazard::Package, Hazard::Grace].repeat(3);
    hazards.push(pick(schedule.rng, &[Hazard::MissingKeys, Hazard::NextVersion]));
    hazards.push(pick(schedule.rng, &[Hazard::MissingKeys, Hazard::Restart]));
    for _ in 0..schedule.rng.u32(14..20) {
        schedule.meet_one(&hazards);
        match schedule.rng.u32(..16) {
            0 => schedule.begin_a_stay(),
            1 => schedule.deliver(),
            2 => schedule.repeat_a_welcome(),
            3 => schedule.sync(),
            _ => {}
        }
    }
    schedule.input
}

impl Schedule<'_> {
    /// Three stays, each with two or three hazards of the `pool`, and those that it has `always`.
    fn tangle(mut self, pool: &[Hazard], always: &[Hazard]) -> Input {
        for stay in 0..3 {
            let mut hazards = pool.to_vec();
            shuffle(self.rng, &mut hazards);
            hazards.truncate(self.rng.u32(2..4) as usize);
            hazards.extend(always);
            if stay > 0 {
                self.come_back(&hazards);
            }
            for _ in 0..self.rng.u32(2..6) {
                self.meet_one(&hazards);
            }
            self.end_the_stay(&hazards);
        }
        self.input
    }

    /// The results of the intents that are open here show what the member has made of the stay.
    fn end_the_stay(&mut self, hazards: &[Hazard]) {
        if self.one_in(3) {
            self.catch_up();
            self.call(Change::Message);
            self.publish_badly();
        }
        if self.one_in(3) {
            for intent in self.own_intents.clone().into_iter().rev().take(6) {
                self.push(Step::Copy { intent });
            }
        }
        self.call_anything();
        if self.one_in(2) {
            self.restart();
            self.call(Change::Message);
        }
        self.stop();
        self.perhaps_meet_one(hazards);
        self.catch_up();
        if self.one_in(2) {
            self.upload_badly();
        }
        if self.one_in(2) {
            self.meet_one(hazards);
        }
    }

    /// The log gets the member's removal, or the proof of its fork.
    fn stop(&mut self) {
        match self.rng.u32(..5) {
            0 => self.lose(Kind::Commit, 0),
            1 => self.lose(Kind::Proposal, 0),
            _ => self.kick(),
        }
    }

    fn come_back(&mut self, hazards: &[Hazard]) {
        self.begin_a_stay();
        self.perhaps_meet_one(hazards);
        if self.one_in(8) {
            self.deliver_one(Some(Flaw::NextVersion));
            self.read();
            self.upgrade();
        } else if self.one_in(8) {
            self.deliver_one(Some(Flaw::NoAnchor));
        }
        self.deliver();
        self.read();
        self.perhaps_meet_one(hazards);
        self.catch_up();
        self.join();
    }

    fn perhaps_meet_one(&mut self, hazards: &[Hazard]) {
        if self.one_in(4) {
            self.meet_one(hazards);
        }
    }

    fn meet_one(&mut self, hazards: &[Hazard]) {
        match pick(self.rng, hazards) {
            Hazard::LostMessages => self.lose_messages(),
            Hazard::Requeue => self.requeue(),
            Hazard::LostRace => self.lose_a_race(),
            Hazard::Echo => self.echo(),
            Hazard::Copy => self.copy(),
            Hazard::Restart => self.restart(),
            Hazard::Rebuild => {
                self.rebuild_a_message();
                self.peer_message();
            }
            Hazard::OwedWelcome => self.owe_a_welcome(),
            Hazard::LateMessage => self.late_message(),
            Hazard::MissingKeys => self.miss_keys(),
            Hazard::NextVersion => self.miss_keys_of_the_next_version(),
            Hazard::Package => self.replace_the_package(),
            Hazard::Grace => self.let_time_pass(),
            Hazard::Relapse => self.relapse(hazards),
        }
    }

    /// A crash or an upgrade, which may fall between the steps of the hazard before.
    fn restart(&mut self) {
        let member = self.member.clone();
        let step = if self.one_in(3) { Step::Upgrade { member } } else { Step::Crash { member } };
        let back = pick(self.rng, &[0, 0, 1, 2, 3]);
        self.input.steps.insert(self.input.steps.len().saturating_sub(back), step);
    }

    /// Lost messages of this epoch and of earlier ones, in any order.
    fn lose_messages(&mut self) {
        if self.one_in(2) {
            self.commit(Vec::new(), Vec::new());
        }
        for _ in 0..self.rng.u32(1..4) {
            let age = pick(self.rng, &[0, 0, 1, 1, 2, 4]);
            self.lose(Kind::Message, age);
        }
        if self.one_in(2) {
            self.catch_up();
            self.call(Change::Message);
            self.publish();
        }
    }

    /// An echo follows a lost message of its epoch (MEM-27), and the member may begin to mend that.
    fn requeue(&mut self) {
        self.commit(Vec::new(), Vec::new());
        self.catch_up();
        self.lose(Kind::Message, 0);
        let is_overtaken = self.one_in(3);
        if is_overtaken {
            self.commit(Vec::new(), Vec::new());
        }
        if self.one_in(3) {
            let age = if is_overtaken { 0 } else { 1 };
            self.lose(Kind::Message, age);
        }
        for _ in 0..pick(self.rng, &[1, 1, 2]) {
            self.call(Change::Message);
            self.publish();
        }
        self.catch_up();
        for _ in 0..pick(self.rng, &[0, 0, 1, 2]) {
            self.catch_up();
            self.publish_badly();
        }
    }

    /// An own envelope, which the member may have lost, is stored some epochs late.
    fn lose_a_race(&mut self) {
        self.catch_up();
        if self.one_in(3) {
            self.leave_the_window();
        } else {
            self.commit(Vec::new(), Vec::new());
        }
        if self.one_in(3) {
            let kind = pick(self.rng, &[Kind::Commit, Kind::Proposal]);
            self.lose(kind, 1);
            return;
        }
        self.call_anything();
        self.publish();
        self.catch_up();
        if self.one_in(2) {
            self.publish_badly();
        }
    }

    fn echo(&mut self) {
        self.call(Change::Message);
        self.publish_badly();
        self.push(Step::StoreDelayed {});
        self.catch_up();
    }

    /// Copies one of the member's latest envelopes, and perhaps any other of anyone's.
    fn copy(&mut self) {
        if self.own_intents.is_empty() || self.one_in(3) {
            self.echo();
        }
        if self.one_in(3) {
            self.leave_the_window();
        }
        let latest = &self.own_intents[self.own_intents.len().saturating_sub(3)..];
        let intent = pick(self.rng, latest);
        self.push(Step::Copy { intent });
        if self.one_in(2) {
            let intent = pick(self.rng, &[&self.own_intents[..], &self.peer_messages].concat());
            self.push(Step::Copy { intent });
        }
    }

    fn owe_a_welcome(&mut self) {
        let guest = pick(self.rng, &self.guests);
        self.commit(Vec::new(), vec![guest.clone()]);
        self.commit_as_member(Change::Add([guest.clone()].into()));
        if self.one_in(2) {
            self.send_welcomes_badly(&[guest]);
        }
    }

    /// The member or a peer removes a guest, and either may add it again before its message comes.
    fn late_message(&mut self) {
        let guest = pick(self.rng, &self.guests);
        self.commit(vec![guest.clone()], Vec::new());
        let changes = self.rng.u32(1..4);
        for number in 0..changes {
            let names = [guest.clone()];
            match (number % 2 == 0, self.one_in(2)) {
                (true, true) => self.commit_as_member(Change::Remove(names.into())),
                (true, false) => self.commit(Vec::new(), names.into()),
                (false, true) => self.commit_as_member(Change::Add(names.into())),
                (false, false) => self.commit(names.into(), Vec::new()),
            }
        }
        for age in 0..=changes {
            self.send_as(guest.clone(), Kind::Message, age);
        }
    }

    fn commit_as_member(&mut self, change: Change) {
        self.catch_up();
        self.call(change);
        self.publish();
        self.catch_up();
    }

    fn miss_keys(&mut self) {
        for _ in 0..self.rng.u32(1..3) {
            self.misaddress(false);
            if self.one_in(4) {
                self.read_badly();
            } else {
                self.read();
            }
            if self.one_in(4) {
                self.crash();
            }
            // The upload may be left due, for the next hazard to meet.
            match self.rng.u32(..4) {
                0 => {}
                1 => self.upload_badly(),
                _ => self.upload(),
            }
        }
    }

    fn miss_keys_of_the_next_version(&mut self) {
        self.misaddress(true);
        self.read();
        self.upload();
        if self.one_in(2) {
            self.upgrade();
            self.read();
            self.upload_badly();
        }
    }

    /// A new package, whose upload is acknowledged, fails in some way, or is not even tried.
    fn replace_the_package(&mut self) {
        use Delivery::{Crash, Ok, Refused, ReplyLost, RequestLost};
        for _ in 0..pick(self.rng, &[0, 1, 1, 1, 1, 2]) {
            self.new_package();
        }
        let delivery = pick(self.rng, &[Ok, Ok, Ok, Ok, ReplyLost, RequestLost, Refused, Crash]);
        self.push(Step::Upload { member: self.member.clone(), delivery });
    }

    /// Mostly a part of `grace`, so that several packages are at different points of theirs.
    fn let_time_pass(&mut self) {
        let grace = self.input.setup.grace;
        let seconds = pick(self.rng, &[1, grace / 2, grace / 2 + 1, grace - 1, grace + 1]);
        self.push(Step::Wait { seconds });
        match self.rng.u32(..8) {
            0 => return,
            1 => self.read_badly(),
            _ => self.read(),
        }
        self.erase_keys();
    }

    /// The member forgets some hazards, or now and then all since an earlier copy.
    fn relapse(&mut self, hazards: &[Hazard]) {
        let member = self.member.clone();
        if !self.one_in(4) {
            self.push(Step::Backup { member: member.clone() });
        }
        let others: Vec<_> =
            hazards.iter().copied().filter(|hazard| !matches!(hazard, Hazard::Relapse)).collect();
        self.meet_one(&others);
        if self.one_in(2) {
            self.echo();
        }
        self.push(Step::Restore { member });
    }
}
