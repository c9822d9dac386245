//! The moves that hold and lose requests, and that kill the adapter.

use super::Drawing;
use crate::harness::random::{one_in, pick, weighted};
use crate::live::client::monitor::WINDOW;
use crate::live::client::random::steps::{Act, Fault, MOST_FAULTS, Member, Step};

/// A lost reply leaves a client the most to get wrong.
pub(super) const SEND_FAULTS: [(u32, Fault); 3] =
    [(1, Fault::LostRequest), (2, Fault::LostReply), (1, Fault::Refusal)];

impl Drawing<'_> {
    pub(super) fn hold(&mut self, who: Member) {
        if !self.holding.contains(&who) {
            self.holding.push(who);
            self.push_general(Act::Hold { who });
        }
    }

    pub(super) fn release(&mut self, who: Member) {
        if self.holding.contains(&who) {
            self.holding.retain(|&member| member != who);
            self.push_general(Act::Release { who });
        }
    }

    pub(super) fn decide(&mut self) {
        if self.holding.is_empty() {
            return;
        }
        let who = pick(self.rng, &self.holding);
        match self.rng.u32(..5) {
            0 => self.push_general(Act::Split { who }),
            1 => self.push_general(Act::Store { who }),
            _ => self.end_hold(who),
        }
    }

    pub(super) fn catch_up(&mut self, who: Member) {
        if self.keeps_up && !one_in(self.rng, 6) {
            self.push(Act::Sync { who });
        }
    }

    pub(super) fn race(&mut self, who: Member) {
        self.catch_up(who);
        self.hold_while_others_act(who);
    }

    pub(super) fn hold_while_others_act(&mut self, who: Member) {
        self.hold(who);
        self.call_at_risk(who);
        match self.rng.u32(..6) {
            0..4 => self.push_general(Act::Split { who }),
            4 => self.push_general(Act::Store { who }),
            _ => {}
        }
        self.meanwhile(who);
        self.end_hold(who);
    }

    pub(super) fn send_fault(&mut self, who: Member) {
        // An intent may fail at its third fault.
        let times = if self.rng.bool() { self.rng.u8(1..=2) } else { self.rng.u8(3..=MOST_FAULTS) };
        let fault = weighted(self.rng, &self.send_faults);
        self.push_general(Act::Fault { who, fault, times });
    }

    pub(super) fn outage(&mut self, who: Member) {
        let fault = if one_in(self.rng, 6) {
            Fault::FailedQuery
        } else {
            weighted(self.rng, &self.send_faults)
        };
        let is_for_one_group = self.groups.len() > 1 && !one_in(self.rng, 3);
        let group = Some(self.group as u8 + 1).filter(|_| is_for_one_group);
        self.catch_up(who);
        self.steps.push(Step { act: Act::Outage { who, fault }, group });
        self.call_at_risk(who);
        if self.rng.bool() {
            self.meanwhile(who);
        }
        if one_in(self.rng, 6) {
            self.kill();
        }
        self.push_general(Act::Recover { who });
    }

    pub(super) fn read_fault(&mut self, who: Member) {
        let peer = self.peer_of(who);
        let fault = pick(self.rng, &[Fault::FailedQuery, Fault::LaggingQuery]);
        let times = self.rng.u8(1..=4);
        self.push_general(Act::Fault { who, fault, times });
        if self.rng.bool() {
            self.call(peer);
        }
        self.call(who);
    }

    /// Often while a request is held, or a call is running.
    pub(super) fn kill_at_work(&mut self, who: Member) {
        match self.rng.u32(..4) {
            0 => {}
            1 => {
                self.push_general(Act::Overlap { who });
                self.call(who);
            }
            _ => {
                self.hold(who);
                self.call(who);
                if self.rng.bool() {
                    self.push_general(Act::Store { who });
                }
            }
        }
        self.kill();
    }

    pub(super) fn kill(&mut self) {
        self.push_general(Act::Kill {});
        for who in std::mem::take(&mut self.holding) {
            self.maybe_arrive(who);
        }
        for who in std::mem::take(&mut self.streaming) {
            self.open_stream(who);
        }
    }

    /// A commit has the most to lose, so it is drawn more often here.
    fn call_at_risk(&mut self, who: Member) {
        if one_in(self.rng, 3) { self.commit(who) } else { self.call(who) }
    }

    /// What happens while a request of `who` is in doubt.
    fn meanwhile(&mut self, who: Member) {
        let peer = self.peer_of(who);
        if !one_in(self.rng, 4) {
            self.push(Act::Sync { who: peer });
        }
        if one_in(self.rng, 4) {
            // Round about the age at which a message can no longer be read.
            for _ in 0..self.rng.u32(WINDOW as u32 - 1..=WINDOW as u32 + 1) {
                self.commit(peer);
            }
        } else {
            self.call(peer);
        }
        if one_in(self.rng, 3) {
            self.call(who);
        }
        if !one_in(self.rng, 3) {
            self.elsewhere(who, |drawing| drawing.call(who));
        }
    }

    fn end_hold(&mut self, who: Member) {
        match self.rng.u32(..12) {
            0 => self.kill(),
            1..4 => {
                // The resends may fail too.
                if self.rng.bool() {
                    self.send_fault(who);
                }
                self.holding.retain(|&member| member != who);
                self.push_general(Act::Drop { who });
                self.maybe_arrive(who);
            }
            _ => self.release(who),
        }
    }

    fn maybe_arrive(&mut self, who: Member) {
        if self.rng.bool() {
            if self.rng.bool() {
                self.call(who);
            }
            self.push_general(Act::Arrive { who });
        }
    }
}
