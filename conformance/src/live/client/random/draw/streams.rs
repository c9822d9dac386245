//! The moves that open streams, break them and listen to them.

use super::{Drawing, EVERYONE};
use crate::harness::random::{one_in, pick};
use crate::live::client::random::steps::{Act, Fault, Member, Step};

impl Drawing<'_> {
    pub(super) fn follow(&mut self) {
        if self.streaming.is_empty() || one_in(self.rng, 5) {
            let who = self.free_member();
            self.open_stream(who);
        }
        if self.streaming.is_empty() {
            return;
        }
        let who = pick(self.rng, &self.streaming);
        if self.rng.bool() {
            if one_in(self.rng, 3) {
                self.push_general(Act::Fault { who, fault: Fault::FailedDial, times: 1 });
            }
            self.push_general(Act::Break { who });
        }
        let sender = self.peer_of(who);
        if one_in(self.rng, 3) {
            self.commit(sender);
        }
        self.send(sender);
        self.elsewhere(who, |drawing| {
            let sender = drawing.peer_of(who);
            drawing.send(sender);
        });
        // The stream races with the member's own reading.
        match self.rng.u32(..6) {
            0 => self.push(Act::Sync { who }),
            1 => self.call(who),
            _ => {}
        }
        self.push_general(Act::Listen { who });
    }

    pub(super) fn invite(&mut self) {
        if self.streaming.is_empty() {
            return self.follow();
        }
        let whom = pick(self.rng, &self.streaming);
        if self.groups[self.group].listed.contains(&whom) {
            let mut others = EVERYONE.to_vec();
            others.retain(|&other| other != whom);
            let creator = pick(self.rng, &others);
            let with = if self.rng.bool() { vec![whom] } else { Vec::new() };
            if !self.create_with(creator, with) {
                self.rejoin();
            }
        }
        if !self.groups[self.group].listed.contains(&whom) {
            let who = self.prepare_add();
            if one_in(self.rng, 3) {
                self.push_general(Act::Break { who: whom });
            }
            self.add(who, whom);
        }
        let sender = self.peer_of(whom);
        self.send(sender);
        self.push_general(Act::Listen { who: whom });
    }

    /// The step names a group that `who` is in.
    pub(super) fn open_stream(&mut self, who: Member) {
        let index = self
            .groups
            .iter()
            .position(|group| group.listed.contains(&who) && group.holders.contains(&who));
        if let Some(index) = index.filter(|_| !self.streaming.contains(&who)) {
            self.streaming.push(who);
            let group = Some(index as u8 + 1).filter(|&number| number > 1);
            self.steps.push(Step { act: Act::Stream { who }, group });
        }
    }
}
