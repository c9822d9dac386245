//! The moves that make groups, and change who is in them.

use super::calls::PAGE;
use super::{Drawing, EVERYONE, Group, Move};
use crate::harness::random::{one_in, pick};
use crate::live::client::history::in_group;
use crate::live::client::random::steps::{Act, Fault, MOST_FAULTS, Member};

/// Each costs a setup, and syncs at the end.
const GROUPS: usize = 3;

const WELCOME_FAULTS: [Fault; 3] =
    [Fault::FailedWelcome, Fault::LostWelcomeReply, Fault::RefusedWelcome];

impl Drawing<'_> {
    pub(super) fn create(&mut self) {
        let who = pick(self.rng, &EVERYONE);
        let with = self.all_but(who);
        self.create_with(who, with);
    }

    /// One or two of the others.
    fn all_but(&mut self, who: Member) -> Vec<Member> {
        let mut others = EVERYONE.to_vec();
        others.retain(|&other| other != who);
        for _ in 0..self.rng.u32(1..=2) {
            others.remove(self.rng.u32(..others.len() as u32) as usize);
        }
        others
    }

    /// Turns to the new group, and says whether there was room for one.
    pub(super) fn create_with(&mut self, who: Member, with: Vec<Member>) -> bool {
        if self.groups.len() == GROUPS {
            return false;
        }
        let members = [&[who], &with[..]].concat();
        for &member in &members {
            self.release(member);
        }
        self.group = self.groups.len();
        let values = vec![format!("s{}", in_group(self.group))];
        self.groups.push(Group { creator: who, listed: members.clone(), holders: members, values });
        let migrated = self.rng.bool();
        self.push(Act::Create { who, with, migrated });
        true
    }

    pub(super) fn change_members(&mut self) {
        let whom = self.movable_member();
        if self.groups[self.group].listed.contains(&whom) {
            return self.remove(whom);
        }
        let who = self.prepare_add();
        match self.rng.u32(..8) {
            0 => self.hold(who),
            1 => self.send_fault(who),
            2..4 => {
                self.delaying.push(who);
                self.push_general(Act::Fault { who, fault: Fault::DelayedWelcome, times: 1 });
            }
            4..6 => {
                let fault = pick(self.rng, &WELCOME_FAULTS);
                let times = pick(self.rng, &[1, 2, MOST_FAULTS]);
                self.push_general(Act::Fault { who, fault, times });
            }
            _ => {}
        }
        self.add(who, whom);
        self.make(Move::Send);
        if self.rng.bool() {
            self.join(whom);
        }
    }

    pub(super) fn rejoin(&mut self) {
        let group = &self.groups[self.group];
        let mut listed = group.listed.clone();
        listed.retain(|&member| self.is_movable(member));
        if listed.is_empty() {
            return self.change_members();
        }
        let whom = pick(self.rng, &listed);
        self.remove(whom);
        self.make(Move::Send);
        match self.rng.u32(..4) {
            0 => self.call(whom),
            1 => self.push(Act::Sync { who: whom }),
            _ => {}
        }
        let who = self.prepare_add();
        self.add(who, whom);
        self.send(who);
        if self.rng.bool() {
            self.join(whom);
        }
    }

    pub(super) fn owe_welcome(&mut self) {
        let whom = self.movable_member();
        if self.groups[self.group].listed.contains(&whom) {
            self.remove(whom);
        }
        let who = self.prepare_add();
        let fault = pick(self.rng, &WELCOME_FAULTS);
        self.push_general(Act::Outage { who, fault });
        self.add(who, whom);
        match self.rng.u32(..4) {
            0 => self.call(who),
            1 => self.elsewhere(who, Self::change_members),
            _ => {}
        }
        if !one_in(self.rng, 3) {
            self.kill();
        }
        self.push_general(Act::Recover { who });
    }

    pub(super) fn read_welcomes(&mut self) {
        if let Some(who) = self.delaying.pop() {
            self.push_general(Act::Deliver { who });
        }
        let who = self.movable_member();
        if one_in(self.rng, 3) {
            let faults =
                [Fault::FailedWelcomeQuery, Fault::LaggingWelcomeQuery, Fault::LaggingQuery];
            let fault = pick(self.rng, &faults);
            let times = self.rng.u8(1..=4);
            self.push_general(Act::Fault { who, fault, times });
        }
        self.join(who);
    }

    /// Chooses an adder. A change does nothing unless its author has read the one before.
    pub(super) fn prepare_add(&mut self) -> Member {
        let Group { creator, listed, holders, .. } = &self.groups[self.group];
        let mut adders = vec![*creator];
        adders.extend(listed.iter().filter(|member| holders.contains(member)));
        let who = pick(self.rng, &adders);
        let creator = *creator;
        self.release(creator);
        self.release(who);
        self.push(Act::Sync { who });
        who
    }

    pub(super) fn add(&mut self, who: Member, whom: Member) {
        if one_in(self.rng, 8) && !std::mem::replace(&mut self.has_backlog, true) {
            // The welcome is the last of a page, or among the first of the next.
            let count = PAGE + 1 - self.rng.u8(0..=2);
            self.push_general(Act::GarbageWelcomes { who: whom, count });
        }
        let listed = &mut self.groups[self.group].listed;
        listed.push(whom);
        let mut also = EVERYONE.to_vec();
        also.retain(|other| !listed.contains(other) && one_in(self.rng, 3));
        listed.extend(&also);
        self.push(Act::Add { who, whom, also });
    }

    fn remove(&mut self, whom: Member) {
        let who = self.groups[self.group].creator;
        self.groups[self.group].listed.retain(|&member| member != whom);
        self.release(who);
        self.push(Act::Sync { who });
        match self.rng.u32(..8) {
            0 => self.hold(who),
            1 => self.send_fault(who),
            _ => {}
        }
        self.push(Act::Remove { whom });
    }

    fn join(&mut self, who: Member) {
        for group in &mut self.groups {
            if group.listed.contains(&who) && !group.holders.contains(&who) {
                group.holders.push(who);
            }
        }
        self.push_general(Act::Join { who });
    }

    fn movable_member(&mut self) -> Member {
        let mut members = EVERYONE.to_vec();
        members.retain(|&member| self.is_movable(member));
        pick(self.rng, &members)
    }

    fn is_movable(&self, member: Member) -> bool {
        member != self.groups[self.group].creator && (member != Member::Bob || self.group > 0)
    }
}
