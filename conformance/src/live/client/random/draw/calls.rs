//! The moves that send and write, and their texts.

use super::Drawing;
use crate::areas::intents::MAX_WRITE_BYTES;
use crate::harness::random::{near, one_in, pick, text, weighted};
use crate::live::client::random::steps::{Act, Member};

/// XMTP's SDK takes names of up to 100 bytes.
const LONGEST_NAME: usize = 90;

/// The envelopes or welcomes in one of the node's answers.
pub(super) const PAGE: u8 = 100;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Send,
    Queue,
    Write,
    Swap,
    Rename,
}

pub(super) const KINDS: [(u32, Kind); 5] =
    [(4, Kind::Send), (1, Kind::Queue), (4, Kind::Write), (3, Kind::Swap), (2, Kind::Rename)];

impl Drawing<'_> {
    pub(super) fn call(&mut self, who: Member) {
        let kind = weighted(self.rng, &self.kinds);
        self.call_of(kind, who);
    }

    pub(super) fn send(&mut self, who: Member) {
        self.call_of(Kind::Send, who);
    }

    /// A call that begins an epoch.
    pub(super) fn commit(&mut self, who: Member) {
        let kind = pick(self.rng, &[Kind::Write, Kind::Write, Kind::Rename]);
        self.call_of(kind, who);
    }

    pub(super) fn batch(&mut self, who: Member) {
        for _ in 0..self.rng.u32(2..=4) {
            self.call_of(Kind::Queue, who);
            match self.rng.u32(..6) {
                0 => self.push(Act::Again { who }),
                1 | 2 => self.elsewhere(who, |drawing| drawing.call_of(Kind::Queue, who)),
                _ => {}
            }
        }
        match self.rng.u32(..6) {
            0 => self.kill(),
            1 | 2 => self.send_fault(who),
            3 => return self.hold_while_others_act(who),
            _ => {}
        }
        self.call(who);
    }

    pub(super) fn again(&mut self, who: Member) {
        if one_in(self.rng, 3) {
            self.send_fault(who);
        }
        self.send(who);
        match self.rng.u32(..4) {
            0 => self.kill(),
            1 => self.commit(who),
            _ => {}
        }
        self.push(Act::Again { who });
    }

    pub(super) fn overlap(&mut self, who: Member) {
        let peer = self.peer_of(who);
        self.call(peer);
        self.push_general(Act::Overlap { who });
        self.call(who);
        match self.rng.u32(..4) {
            0 => self.push(Act::Sync { who }),
            1 => self.elsewhere(who, |drawing| drawing.call(who)),
            2 => self.call(peer),
            _ => self.call(who),
        }
    }

    /// Real messages lie on both sides of the end of a page. Garbage is the cheap way to fill one.
    pub(super) fn backlog(&mut self, who: Member) {
        if std::mem::replace(&mut self.has_backlog, true) {
            return self.batch(who);
        }
        let reader = self.peer_of(who);
        self.push(Act::Sync { who: reader });
        if one_in(self.rng, 4) {
            self.push(Act::Burst { who, count: PAGE + 3 });
        } else {
            let count = PAGE - self.rng.u8(3..=5);
            self.push(Act::Garbage { count });
            self.push(Act::Burst { who, count: 8 });
        }
        self.push(Act::Sync { who });
        self.push(Act::Sync { who: reader });
    }

    fn call_of(&mut self, kind: Kind, who: Member) {
        let act = match kind {
            Kind::Send => Act::Send { who, text: self.text(), key: self.key(who) },
            Kind::Queue => Act::Queue { who, text: self.text(), key: self.key(who) },
            Kind::Write => Act::Write { who, value: self.value() },
            Kind::Swap => {
                let values = &self.groups[self.group].values;
                let expected = one_in(self.rng, 4).then(|| pick(self.rng, values));
                Act::Swap { who, value: self.value(), expected }
            }
            Kind::Rename => {
                let name = text(self.rng);
                let name = if name.len() > LONGEST_NAME { "n".repeat(LONGEST_NAME) } else { name };
                Act::Rename { who, name: self.unused(name) }
            }
        };
        self.push(act);
    }

    /// Each member counts its keys in each group, so that they are equal where that must not matter.
    fn key(&self, member: Member) -> Option<String> {
        let earlier = self.steps.iter().filter(|step| {
            usize::from(step.group()) == self.group + 1
                && matches!(step.act, Act::Send { who, .. } | Act::Queue { who, .. } if who == member)
        });
        self.has_keys.then(|| format!("k{}", earlier.count()))
    }

    fn text(&mut self) -> String {
        let text = if one_in(self.rng, 16) { "\u{6f22}".repeat(7_000) } else { text(self.rng) };
        self.unused(text)
    }

    fn value(&mut self) -> String {
        let value = match self.rng.u32(..16) {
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
        self.groups[self.group].values.push(value.clone());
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
