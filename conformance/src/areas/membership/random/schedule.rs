//! A schedule that is being drawn, and the single moves that it is made of.
//!
//! It knows exactly which of its peers have a leaf, since only they add and remove each other. Of
//! everyone else it has only a guess, and a step that guesses wrong does nothing.

use fastrand::Rng;

use crate::areas::membership::format::{Addressee, Delivery, Flaw, Input, Numbering, Step};
use crate::areas::membership::protocol::{Change, Kind, Setup};
use crate::harness::random::{names, one_in, pick, weighted};

pub(super) struct Schedule<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) input: Input,
    /// The adapter's member that the present episode is about.
    pub(super) member: String,
    /// The peers that have a leaf. There is always one.
    pub(super) peers: Vec<String>,
    /// Those that have had one.
    pub(super) former_peers: Vec<String>,
    /// Those whom the adapter's members add and remove, besides each other.
    pub(super) guests: Vec<String>,
    /// The adapter's members that are thought to be outside the group.
    pub(super) outside: Vec<String>,
    /// The welcomes that the peers have not sent yet, and those that they have.
    pub(super) unsent: Vec<(String, String)>,
    pub(super) sent: Vec<(String, String)>,
    /// The intents of the adapter's members, and the messages of the others, oldest first.
    pub(super) own_intents: Vec<String>,
    pub(super) peer_messages: Vec<String>,
    /// A stray move comes once in this many chances.
    calm: u32,
    /// The last number that a name has taken.
    count: u32,
}

impl<'a> Schedule<'a> {
    /// The first `founders` of the adapter's `members` begin in the group.
    pub(super) fn new(rng: &'a mut Rng, members: usize, founders: usize) -> Self {
        // Names that a comparison by prefix, or without case or accents, would confuse.
        const ALIKE: [&str; 9] =
            ["al", "alice", "Al", "\u{e1}l", "a", "al ", "ali", "alice2", "AL"];
        let mut all = names(rng, ALIKE.len());
        if one_in(rng, 2) {
            all = ALIKE.map(String::from).into();
            all.rotate_left(rng.u32(..9) as usize);
        }
        let mut guests = all.split_off(members);
        let peers = guests.split_off(guests.len() - pick(rng, &[1, 2, 2]));
        guests.truncate(3);
        let setup = Setup {
            founders: all[..founders].iter().chain(&peers).cloned().collect(),
            members: all.clone(),
            epoch: near_an_edge(rng),
            window: pick(rng, &[0, 1, 2, 3, 3, 3, 5]),
            grace: pick(rng, &[2, 10, 100, 86_400, 2_592_000]),
        };
        let numbering = Numbering { after: near_an_edge(rng), gap: pick(rng, &[0, 0, 0, 1, 6]) };
        Self {
            input: Input { setup, numbering, steps: Vec::new() },
            member: all[0].clone(),
            peers,
            former_peers: Vec::new(),
            guests,
            outside: all[founders..].into(),
            unsent: Vec::new(),
            sent: Vec::new(),
            own_intents: Vec::new(),
            peer_messages: Vec::new(),
            calm: pick(rng, &[3, 5, 12]),
            count: 0,
            rng,
        }
    }

    pub(super) fn push(&mut self, step: Step) {
        self.input.steps.push(step);
    }

    pub(super) fn one_in(&mut self, times: u32) -> bool {
        one_in(self.rng, times)
    }

    pub(super) fn fresh_name(&mut self, stem: &str) -> String {
        self.count += 1;
        format!("{stem}{}", self.count)
    }

    /// Now and then, a crash or any other move that the episode has not planned.
    pub(super) fn stray(&mut self) {
        if !self.one_in(self.calm) {
            return;
        }
        let member = self.member.clone();
        match self.rng.u32(..21) {
            0..7 => self.crash(),
            7 => self.push(Step::Receive { member, back: 0 }),
            8 => {
                let back = self.rng.u32(1..5);
                self.push(Step::Receive { member, back });
            }
            9 => self.read_badly(),
            10 => self.join(),
            11 => self.call(Change::Message),
            12 => self.publish_badly(),
            13 | 14 => self.peer_message(),
            15 => self.peer_churn(),
            16 => self.junk(),
            17 => self.push(Step::Garbage { to: member }),
            18 => self.push(Step::StoreDelayed {}),
            19 => self.rebuild_a_message(),
            _ => self.wait_about_grace(),
        }
    }

    pub(super) fn crash(&mut self) {
        self.push(Step::Crash { member: self.member.clone() });
    }

    pub(super) fn call(&mut self, change: Change) {
        let intent = self.fresh_name("i");
        self.own_intents.push(intent.clone());
        self.push(Step::Call { member: self.member.clone(), intent, change });
    }

    /// Some of the guests and of the adapter's other members.
    pub(super) fn some_others(&mut self) -> Vec<String> {
        let others = self.input.setup.members.iter().filter(|name| **name != self.member);
        let mut all: Vec<_> = others.chain(&self.guests).cloned().collect();
        let count = pick(self.rng, &[1, 1, 2, 3]);
        shuffle(self.rng, &mut all);
        all.truncate(count);
        all
    }

    pub(super) fn call_anything(&mut self) {
        let change = match self.rng.u32(..6) {
            0..3 => Change::Message,
            3 => Change::Rotate,
            4 => Change::Add(self.some_others().into_iter().collect()),
            _ => Change::Remove(self.some_others().into_iter().collect()),
        };
        self.call(change);
    }

    pub(super) fn publish(&mut self) {
        self.push(Step::Publish { member: self.member.clone(), delivery: Delivery::Ok });
    }

    pub(super) fn publish_badly(&mut self) {
        use Delivery::{Crash, Delayed, Ok, ReplyLost, RequestLost};
        let delivery = pick(self.rng, &[Ok, Ok, Ok, ReplyLost, RequestLost, Delayed, Crash]);
        self.push(Step::Publish { member: self.member.clone(), delivery });
    }

    pub(super) fn catch_up(&mut self) {
        self.push(Step::CatchUp { member: self.member.clone() });
    }

    pub(super) fn sync(&mut self) {
        self.push(Step::Sync { member: self.member.clone() });
    }

    /// How a welcome or an upload fares, which is badly more often than not.
    pub(super) fn delivery(&mut self) -> Delivery {
        use Delivery::{Crash, Ok, Refused, ReplyLost, RequestLost};
        pick(self.rng, &[Ok, Ok, Refused, ReplyLost, RequestLost, Crash])
    }

    /// Sends the owed welcomes so that all of them fail, or perhaps only that for one of `newcomers`.
    pub(super) fn send_welcomes_badly(&mut self, newcomers: &[String]) {
        let mut delivery = self.delivery();
        let mut except = Vec::new();
        if !newcomers.is_empty() && self.one_in(2) {
            except.push(Addressee { to: pick(self.rng, newcomers), epoch: None });
            delivery = Delivery::Ok;
        }
        self.push(Step::SendWelcomes { member: self.member.clone(), delivery, except });
    }

    pub(super) fn read(&mut self) {
        let member = self.member.clone();
        self.push(Step::ReadWelcomes { member, most: None, busy: None, again: false });
    }

    pub(super) fn read_badly(&mut self) {
        let most = pick(self.rng, &[None, None, None, Some(0), Some(1), Some(2)]);
        let busy = pick(self.rng, &[None, Some(0), Some(0), Some(1), Some(2)]);
        let again = self.one_in(4);
        self.push(Step::ReadWelcomes { member: self.member.clone(), most, busy, again });
    }

    pub(super) fn new_package(&mut self) {
        self.push(Step::NewPackage { member: self.member.clone() });
    }

    pub(super) fn upload(&mut self) {
        self.push(Step::Upload { member: self.member.clone(), delivery: Delivery::Ok });
    }

    pub(super) fn upload_badly(&mut self) {
        let delivery = self.delivery();
        self.push(Step::Upload { member: self.member.clone(), delivery });
    }

    pub(super) fn erase_keys(&mut self) {
        self.push(Step::EraseKeys { member: self.member.clone() });
    }

    pub(super) fn upgrade(&mut self) {
        self.push(Step::Upgrade { member: self.member.clone() });
    }

    /// A welcome comes for one of two key packages that the member has never had.
    pub(super) fn misaddress(&mut self, next_version: bool) {
        let package = pick(self.rng, &[0, 0, 1]);
        self.push(Step::Misaddress { to: self.member.clone(), package, next_version });
    }

    pub(super) fn join(&mut self) {
        self.push(Step::Join { member: self.member.clone(), lag: 0 });
    }

    pub(super) fn join_with_lag(&mut self) {
        let lag = pick(self.rng, &[1, 2, 3, 1000]);
        self.push(Step::Join { member: self.member.clone(), lag });
    }

    pub(super) fn wait_about_grace(&mut self) {
        let grace = self.input.setup.grace;
        let seconds = pick(self.rng, &[1, grace / 2, grace - 1, grace - 1, grace + 1, grace * 40]);
        self.push(Step::Wait { seconds });
    }

    pub(super) fn any_peer(&mut self) -> String {
        pick(self.rng, &self.peers)
    }

    /// A message or a proposal, or a commit that changes no member.
    pub(super) fn send_as(&mut self, sender: String, kind: Kind, age: u32) {
        let intent = self.fresh_name("p");
        if kind == Kind::Message && sender != self.member {
            self.peer_messages.push(intent.clone());
        }
        self.push(Step::Peer { sender, intent, kind, add: Vec::new(), remove: Vec::new(), age });
    }

    /// The log gets an envelope of the member's that the member has no record of.
    pub(super) fn lose(&mut self, kind: Kind, age: u32) {
        self.send_as(self.member.clone(), kind, age);
    }

    /// A peer sends one of its messages again, which the member may or may not have shown.
    pub(super) fn rebuild_a_message(&mut self) {
        if !self.peer_messages.is_empty() {
            let intent = pick(self.rng, &self.peer_messages);
            self.push(Step::Rebuild { intent });
        }
    }

    pub(super) fn peer_message(&mut self) {
        let sender = self.any_peer();
        let age = weighted(self.rng, &[(6, 0), (2, 1), (1, 2), (1, 3)]);
        self.send_as(sender, Kind::Message, age);
    }

    /// A commit of the current epoch.
    pub(super) fn commit_as(&mut self, sender: String, add: Vec<String>, remove: Vec<String>) {
        let intent = self.fresh_name("p");
        for name in add.iter().filter(|name| self.input.setup.members.contains(name)) {
            self.unsent.push((intent.clone(), name.clone()));
        }
        self.outside.retain(|name| !add.contains(name));
        self.outside.extend(remove.iter().cloned());
        self.push(Step::Peer { sender, intent, kind: Kind::Commit, add, remove, age: 0 });
    }

    pub(super) fn commit(&mut self, add: Vec<String>, remove: Vec<String>) {
        let sender = self.any_peer();
        self.commit_as(sender, add, remove);
    }

    /// So many epochs pass that no message of the present one can be read.
    pub(super) fn leave_the_window(&mut self) {
        for _ in 0..=self.input.setup.window {
            self.commit(Vec::new(), Vec::new());
        }
    }

    /// `adder` brings in a new peer, sometimes beside a guest.
    pub(super) fn add_peer(&mut self, adder: String) -> String {
        let peer = self.fresh_name("n");
        let mut add = vec![peer.clone()];
        if self.one_in(3) {
            add.push(pick(self.rng, &self.guests));
        }
        self.commit_as(adder, add, Vec::new());
        self.peers.push(peer.clone());
        peer
    }

    /// Another peer removes `peer`, if there is one.
    pub(super) fn remove_peer(&mut self, peer: &str) {
        if self.peers.len() > 1 {
            self.peers.retain(|other| other != peer);
            self.former_peers.push(peer.into());
            self.commit(Vec::new(), vec![peer.into()]);
        }
    }

    /// The peers do something that leaves the adapter's members where they are.
    pub(super) fn peer_churn(&mut self) {
        let peer = self.any_peer();
        match self.rng.u32(..6) {
            0 | 1 => self.send_as(peer, Kind::Commit, 0),
            2 => _ = self.add_peer(peer),
            3 => self.remove_peer(&peer),
            4 => self.send_as(peer, Kind::Proposal, 0),
            // This removal has lost its epoch.
            _ => {
                let intent = self.fresh_name("p");
                let remove = vec![self.member.clone()];
                let add = Vec::new();
                self.push(Step::Peer {
                    sender: peer,
                    intent,
                    kind: Kind::Commit,
                    add,
                    remove,
                    age: 1,
                });
            }
        }
    }

    /// Junk, often in the name of the member itself.
    pub(super) fn junk(&mut self) {
        let sender = if self.one_in(2) { self.member.clone() } else { self.any_peer() };
        let kind = pick(self.rng, &[Kind::Commit, Kind::Commit, Kind::Proposal, Kind::Message]);
        let lead = pick(self.rng, &[-1, 0, 0, 0, 1, 1, 2, 1000]);
        self.push(Step::Junk { sender, kind, lead });
    }

    /// A peer removes the member, sometimes with other changes in the same commit.
    pub(super) fn kick(&mut self) {
        let guest = pick(self.rng, &self.guests);
        let mut add = Vec::new();
        let mut remove = vec![self.member.clone()];
        match self.rng.u32(..6) {
            0 => add.push(guest),
            1 => remove.push(guest),
            _ => {}
        }
        self.commit(add, remove);
    }

    pub(super) fn admit(&mut self) {
        let adder = self.any_peer();
        self.admit_by(adder);
    }

    /// `adder` adds the member, and does not send the welcome yet.
    pub(super) fn admit_by(&mut self, adder: String) {
        let mut add = vec![self.member.clone()];
        if self.one_in(4) {
            add.push(pick(self.rng, &self.guests));
        }
        self.commit_as(adder, add, Vec::new());
    }

    /// Sends one of the unsent welcomes.
    pub(super) fn deliver_one(&mut self, flaw: Option<Flaw>) {
        if self.unsent.is_empty() {
            return;
        }
        let index = self.rng.u32(..self.unsent.len() as u32) as usize;
        let (intent, to) = self.unsent.remove(index);
        self.sent.push((intent.clone(), to.clone()));
        self.push(Step::Welcome { intent, to, flaw });
    }

    /// Sends them all, in any order.
    pub(super) fn deliver(&mut self) {
        while !self.unsent.is_empty() {
            self.deliver_one(None);
        }
    }

    pub(super) fn repeat_a_welcome(&mut self) {
        if !self.sent.is_empty() {
            let (intent, to) = pick(self.rng, &self.sent);
            let flaw = if self.one_in(4) { Some(Flaw::NoAnchor) } else { None };
            self.push(Step::Welcome { intent, to, flaw });
        }
    }
}

/// 0, or a number just below one at which numbers gain a digit or outgrow a common type.
fn near_an_edge(rng: &mut Rng) -> u64 {
    let edge: u64 = pick(rng, &[0, 0, 0, 10, 100, 256, 1 << 16, 1 << 31, 1 << 32, 1 << 52]);
    edge.saturating_sub(rng.u64(1..6))
}

/// The library's own shuffle would draw differently on a 32-bit machine.
pub(super) fn shuffle<T>(rng: &mut Rng, items: &mut [T]) {
    for index in 1..items.len() {
        items.swap(index, rng.u32(..=index as u32) as usize);
    }
}
