//! Episodes: runs of moves that steer a member into one kind of race, with every detail drawn.

use super::schedule::Schedule;
use crate::areas::membership::format::{Anchor, Delivery, Flaw, Forgery, Input, Link, Step};
use crate::areas::membership::protocol::{Change, Kind};
use crate::harness::random::{pick, weighted};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Episode {
    FirstJoin,
    Rejoin,
    Stays,
    Chain,
    OldWelcome,
    Add,
    Remove,
    Removal,
    Messages,
    Churn,
    Forgery,
    Keys,
    Version,
    Fork,
    LostMessage,
    Restore,
}

impl Schedule<'_> {
    /// Ends the schedule with up to `most` of these episodes.
    pub(super) fn draw(mut self, most: u32, episodes: &[(u32, Episode)]) -> Input {
        for _ in 0..self.rng.u32(most.div_ceil(2)..=most) {
            self.member = pick(self.rng, &self.input.setup.members);
            let episode = weighted(self.rng, episodes);
            self.play(episode);
        }
        self.input
    }

    /// Plays two episodes at once: the steps of each keep their order, and take turns in short runs.
    pub(super) fn interleave(&mut self, first: Episode, second: Episode) {
        let start = self.input.steps.len();
        self.play(first);
        let middle = self.input.steps.len();
        self.play(second);
        let mut waiting = self.input.steps.split_off(middle).into_iter();
        let mut running = self.input.steps.split_off(start).into_iter();
        while running.len() + waiting.len() > 0 {
            let run = self.rng.u32(1..6) as usize;
            self.input.steps.extend(running.by_ref().take(run));
            std::mem::swap(&mut running, &mut waiting);
        }
    }

    pub(super) fn play(&mut self, episode: Episode) {
        // These are also about a member that has never been in the group.
        let is_for_anyone = matches!(
            episode,
            Episode::Stays
                | Episode::OldWelcome
                | Episode::Forgery
                | Episode::Keys
                | Episode::Version
        );
        let may_stay_outside = episode == Episode::FirstJoin || (is_for_anyone && self.one_in(2));
        if self.outside.contains(&self.member) && !may_stay_outside {
            self.admit();
            self.enter();
        }
        match episode {
            Episode::FirstJoin => self.first_join(),
            Episode::Rejoin => self.rejoin(),
            Episode::Stays => self.stays(),
            Episode::Chain => self.chain(),
            Episode::OldWelcome => self.old_welcome(),
            Episode::Add => self.add(),
            Episode::Remove => self.remove(),
            Episode::Removal => self.removal(),
            Episode::Messages => self.messages(),
            Episode::Churn => self.churn(),
            Episode::Forgery => self.forgery(),
            Episode::Keys => self.keys(),
            Episode::Version => self.version(),
            Episode::Fork => self.fork(),
            Episode::LostMessage => self.lost_message(),
            Episode::Restore => self.restore(),
        }
    }

    /// The member comes in by the shortest way.
    pub(super) fn enter(&mut self) {
        self.deliver();
        self.sync();
    }

    /// The member reads both logs and decides, in some order and with faults, and then without.
    fn race_in(&mut self) {
        for _ in 0..self.rng.u32(..5) {
            match self.rng.u32(..8) {
                0 | 1 => self.read_badly(),
                2 => {
                    self.read();
                    self.join();
                }
                3 => self.push(Step::Receive { member: self.member.clone(), back: 0 }),
                4 => self.catch_up(),
                5 => self.join_with_lag(),
                6 => self.crash(),
                _ => self.join(),
            }
        }
        self.read();
        self.stray();
        self.catch_up();
        if self.one_in(3) {
            self.join_with_lag();
            self.stray();
        }
        self.join();
        self.stray();
    }

    /// A peer removes the member if it is in, and adds it, with messages all round.
    pub(super) fn begin_a_stay(&mut self) {
        if !self.outside.contains(&self.member) {
            self.kick();
        }
        if self.one_in(2) {
            self.peer_message();
        }
        self.stray();
        self.admit();
        for _ in 0..self.rng.u32(..3) {
            self.peer_message();
        }
    }

    fn first_join(&mut self) {
        for _ in 0..self.rng.u32(..3) {
            self.peer_churn();
            self.peer_message();
        }
        for _ in 0..pick(self.rng, &[1, 1, 2, 3]) {
            self.begin_a_stay();
            // A later welcome may then not list the author of an earlier one.
            if self.one_in(2) {
                self.peer_churn();
            }
        }
        while !self.unsent.is_empty() {
            if self.one_in(3) {
                self.push(Step::Garbage { to: self.member.clone() });
            }
            let flaw = if self.one_in(4) { Some(Flaw::NoAnchor) } else { None };
            self.deliver_one(flaw);
            if self.one_in(4) {
                self.repeat_a_welcome();
            }
        }
        self.race_in();
    }

    fn rejoin(&mut self) {
        self.peer_message();
        if self.one_in(2) {
            self.leave_intents_open();
        }
        self.begin_a_stay();
        let flaw = weighted(
            self.rng,
            &[(10, None), (1, Some(Flaw::NoAnchor)), (1, Some(Flaw::NoIntroductions))],
        );
        self.deliver_one(flaw);
        self.race_in();
        self.rebuild_a_message();
        self.call_anything();
        self.publish();
    }

    fn stays(&mut self) {
        for _ in 0..self.rng.u32(2..5) {
            self.begin_a_stay();
        }
        if self.one_in(3) {
            self.kick();
        }
        if self.one_in(3) {
            self.deliver_one(None);
            self.read();
        }
        self.deliver();
        self.race_in();
        self.sync();
    }

    /// Somebody adds the member again who came in, by several links, while it was away.
    fn chain(&mut self) {
        self.kick();
        let mut adder = self.any_peer();
        for _ in 0..self.rng.u32(1..5) {
            let next = self.add_peer(adder.clone());
            if self.one_in(3) {
                self.remove_peer(&adder);
            }
            adder = next;
        }
        self.admit_by(adder);
        self.peer_message();
        self.deliver();
        self.race_in();
        // Its own welcomes must now carry the whole chain.
        if self.one_in(2) {
            self.add();
        }
    }

    /// A welcome comes late or again, while the member is in that stay, past it, or has stopped.
    fn old_welcome(&mut self) {
        self.begin_a_stay();
        let late = if self.one_in(2) { std::mem::take(&mut self.unsent) } else { Vec::new() };
        if !late.is_empty() || self.one_in(2) {
            self.begin_a_stay();
        }
        self.enter();
        self.unsent = late;
        match self.rng.u32(..4) {
            0 => self.kick(),
            1 => self.peer_churn(),
            2 => self.peer_message(),
            _ => {}
        }
        self.catch_up();
        self.deliver();
        self.repeat_a_welcome();
        self.race_in();
    }

    fn add(&mut self) {
        let newcomers = self.some_others();
        self.call(Change::Add(newcomers.iter().cloned().collect()));
        if self.one_in(4) {
            // The call alone cannot tell whether this has anything to do.
            self.call(Change::Remove(newcomers.iter().cloned().collect()));
        }
        let is_overtaken = self.one_in(2);
        if is_overtaken {
            let rivals = self.rng.u32(..=newcomers.len() as u32) as usize;
            self.commit(newcomers[..rivals].into(), Vec::new());
        }
        self.publish_badly();
        self.send_welcomes_badly(&newcomers);
        if self.input.setup.members.contains(&newcomers[0]) && self.one_in(2) {
            self.push(Step::NewPackage { member: newcomers[0].clone() });
            self.push(Step::Upload { member: newcomers[0].clone(), delivery: Delivery::Ok });
        }
        self.stray();
        self.catch_up();
        if is_overtaken {
            self.publish();
            self.catch_up();
        }
        for _ in 0..self.rng.u32(1..4) {
            self.while_welcomes_are_owed(&newcomers);
            self.send_welcomes_badly(&newcomers);
        }
    }

    fn while_welcomes_are_owed(&mut self, newcomers: &[String]) {
        match self.rng.u32(..8) {
            0 => self.crash(),
            1 => {
                self.kick();
                self.catch_up();
            }
            2 => {
                self.begin_a_stay();
                self.catch_up();
                self.deliver();
                self.read();
                self.join();
            }
            3 | 4 => {
                self.commit(Vec::new(), vec![newcomers[0].clone()]);
                self.catch_up();
                if self.one_in(2) {
                    self.call(Change::Add(newcomers.iter().cloned().collect()));
                    self.publish();
                    self.catch_up();
                }
            }
            5 => {
                self.call_anything();
                self.publish();
                self.catch_up();
            }
            _ => self.stray(),
        }
    }

    fn remove(&mut self) {
        let leavers = self.some_others();
        self.commit(leavers.clone(), Vec::new());
        self.catch_up();
        self.call(Change::Remove(leavers.iter().cloned().collect()));
        if self.one_in(3) {
            self.call(Change::Add(leavers.iter().cloned().collect()));
        }
        let rivals = self.rng.u32(..=leavers.len() as u32) as usize;
        self.commit(Vec::new(), leavers[..rivals].into());
        self.publish_badly();
        self.stray();
        self.sync();
        self.sync();
        // A member that applies its own Remove must not show the leaver's late message either.
        self.send_as(leavers[leavers.len() - 1].clone(), Kind::Message, 1);
    }

    /// Leaves intents in every state, from before a restart and from after it.
    pub(super) fn leave_intents_open(&mut self) {
        for _ in 0..self.rng.u32(1..4) {
            self.call_anything();
            match self.rng.u32(..6) {
                0 | 1 => self.publish_badly(),
                2 => self.crash(),
                _ => {}
            }
        }
    }

    /// The member has stopped, and is asked to go on.
    fn pester(&mut self) {
        for _ in 0..self.rng.u32(1..5) {
            match self.rng.u32(..5) {
                0 => self.call_anything(),
                1 => self.publish(),
                2 => self.crash(),
                3 => self.peer_message(),
                _ => self.catch_up(),
            }
        }
    }

    fn removal(&mut self) {
        self.leave_intents_open();
        self.kick();
        let peer = self.any_peer();
        self.send_as(peer, Kind::Message, 1);
        self.leave_intents_open();
        self.catch_up();
        self.pester();
        if self.one_in(2) {
            self.admit();
            self.push(Step::StoreDelayed {});
            self.enter();
            self.publish();
        }
    }

    /// Messages at the window's edge, and from a leaf that has gone or been given again.
    fn messages(&mut self) {
        let adder = self.any_peer();
        let sender = self.add_peer(adder);
        let mut age = 0;
        for _ in 0..self.rng.u32(1..5) {
            let has_leaf = self.peers.contains(&sender);
            if self.one_in(3) {
                self.commit(Vec::new(), Vec::new());
            } else if has_leaf {
                self.remove_peer(&sender);
            } else {
                self.commit(vec![sender.clone()], Vec::new());
                self.peers.push(sender.clone());
            }
            age += 1;
            if self.one_in(3) {
                self.catch_up();
                self.crash();
            }
            let late = self.rng.u32(..=age);
            self.send_as(sender.clone(), Kind::Message, late);
            self.send_as(sender.clone(), Kind::Message, age);
        }
        let edge = self.input.setup.window + self.rng.u32(..2);
        self.send_as(self.peers[0].clone(), Kind::Message, edge);
        self.catch_up();
    }

    /// The adapter's members add and remove each other.
    fn churn(&mut self) {
        for _ in 0..self.rng.u32(4..9) {
            self.member = pick(self.rng, &self.input.setup.members);
            let other = pick(self.rng, &self.input.setup.members);
            match self.rng.u32(..5) {
                _ if other == self.member => self.call(Change::Message),
                0 | 1 => self.call(Change::Remove([other].into())),
                _ => self.call(Change::Add([other].into())),
            }
            self.publish_badly();
            self.stray();
            if !self.one_in(3) {
                self.sync();
            }
        }
    }

    fn forgery(&mut self) {
        // A former peer is the subject of a stale introduction.
        if self.one_in(2) {
            let adder = self.any_peer();
            let peer = self.add_peer(adder);
            self.remove_peer(&peer);
        }
        self.peer_message();
        match self.rng.u32(..5) {
            0 | 1 => self.kick(),
            2 | 3 => self.lose(Kind::Commit, 0),
            _ => {}
        }
        self.catch_up();
        if self.one_in(4) {
            self.begin_a_stay();
            self.deliver();
        }
        for _ in 0..self.rng.u32(2..6) {
            self.forge();
        }
        self.read();
        self.stray();
        self.join();
        self.begin_a_stay();
        self.deliver();
        self.race_in();
    }

    /// A welcome that passes every test but one, or now and then all of them.
    fn forge(&mut self) {
        let peer = self.any_peer();
        let mut forgery = Forgery {
            to: self.member.clone(),
            author: peer.clone(),
            lead: pick(self.rng, &[1, 1, 2, 5, 1000]),
            anchor: Anchor::Last,
            others: if self.one_in(2) { self.peers.clone() } else { Vec::new() },
            introductions: Vec::new(),
        };
        match self.rng.u32(..13) {
            0 | 1 => forgery.lead = pick(self.rng, &[0, 0, -1]),
            2 | 3 => forgery.anchor = Anchor::Cursor,
            4 => forgery.anchor = Anchor::BeforeCursor,
            5 => forgery.anchor = Anchor::Beyond,
            6 if self.one_in(2) => {}
            _ => self.forge_author(&mut forgery, &peer),
        }
        let lead = forgery.lead.saturating_sub(1);
        self.push(Step::Junk { sender: forgery.author.clone(), kind: Kind::Commit, lead });
        self.push(Step::Forge(forgery));
    }

    /// Gives the forgery an author to whom no chain from `peer` leads.
    fn forge_author(&mut self, forgery: &mut Forgery, peer: &str) {
        let author = match self.former_peers.last() {
            Some(former) if self.rng.bool() => former.clone(),
            _ => "mallory".into(),
        };
        let lead = forgery.lead;
        forgery.introductions = match self.rng.u32(..8) {
            0 => vec![link(peer, &author, 0)],
            1 => vec![link(peer, &author, -1)],
            2 => vec![link("trudy", &author, 1)],
            3 => vec![link(peer, "trudy", 1)],
            4 => vec![link(peer, "trudy", 0), link("trudy", &author, 1)],
            5 => vec![link(peer, "trudy", 1), link("trudy", &author, 0)],
            6 => vec![link(peer, "oscar", 1), link("trudy", &author, 2), link(&author, peer, 3)],
            _ => Vec::new(),
        };
        forgery.introductions.push(link(&author, &self.member, lead));
        if self.one_in(6) {
            forgery.anchor = Anchor::Absent;
        }
        forgery.author = author;
    }

    fn keys(&mut self) {
        // This welcome is for the package that is about to be replaced.
        if !self.one_in(3) {
            self.begin_a_stay();
        }
        for _ in 0..pick(self.rng, &[1, 1, 2, 3]) {
            self.new_package();
            if self.one_in(2) {
                self.upload_badly();
                self.tempt_to_erase();
            }
            self.upload();
            if self.one_in(3) {
                self.deliver();
            }
            self.tempt_to_erase();
        }
        self.deliver();
        self.tempt_to_erase();
        // If the welcome came too late, an upload is now due.
        for _ in 0..2 {
            self.stray();
            self.upload_badly();
        }
        self.sync();
        self.tempt_to_erase();
    }

    /// Lets about `grace` pass, before or after a read that may be incomplete.
    fn tempt_to_erase(&mut self) {
        let reads_first = self.one_in(4);
        if reads_first {
            self.read();
        }
        self.wait_about_grace();
        self.stray();
        if !reads_first && self.one_in(3) {
            self.read_badly();
        } else if !reads_first {
            self.read();
        }
        self.erase_keys();
    }

    fn version(&mut self) {
        for _ in 0..self.rng.u32(1..4) {
            self.begin_a_stay();
            let flaw = if self.one_in(3) { None } else { Some(Flaw::NextVersion) };
            self.deliver_one(flaw);
            if self.one_in(3) {
                self.push(Step::Garbage { to: self.member.clone() });
                self.read();
            }
        }
        self.race_in();
        if self.one_in(2) {
            self.crash();
        }
        if self.one_in(2) {
            self.upgrade();
            self.race_in();
        }
    }

    fn fork(&mut self) {
        let guest = pick(self.rng, &self.guests);
        if self.one_in(3) {
            self.call(Change::Add([guest].into()));
            self.publish();
        }
        self.catch_up();
        if self.one_in(2) {
            // None of these is proof.
            self.commit(Vec::new(), Vec::new());
            let kind = pick(self.rng, &[Kind::Commit, Kind::Proposal]);
            self.lose(kind, 1);
            self.junk();
        }
        let kind = pick(self.rng, &[Kind::Commit, Kind::Commit, Kind::Proposal]);
        self.lose(kind, 0);
        self.peer_message();
        self.leave_intents_open();
        self.catch_up();
        self.pester();
        for _ in 0..self.rng.u32(1..4) {
            self.upload_badly();
            self.stray();
        }
        self.send_welcomes_badly(&[]);
        if self.one_in(3) {
            self.repeat_a_welcome();
            self.read();
            self.join();
        }
        match self.rng.u32(..4) {
            0 => self.chain(),
            1 => self.stays(),
            _ => self.rejoin(),
        }
    }

    fn lost_message(&mut self) {
        self.catch_up();
        let age = pick(self.rng, &[0, 0, 0, 1, 2]);
        if age > 0 && self.one_in(2) {
            self.commit(Vec::new(), Vec::new());
        }
        self.lose(Kind::Message, age);
        if self.one_in(2) {
            self.leave_intents_open();
        }
        self.catch_up();
        for _ in 0..self.rng.u32(..3) {
            match self.rng.u32(..4) {
                0 => self.crash(),
                1 => self.peer_churn(),
                _ => {
                    self.call(Change::Message);
                    self.publish_badly();
                    self.sync();
                }
            }
        }
        // The doubt must last through this stay, and no longer.
        for _ in 0..self.rng.u32(..3) {
            self.call_anything();
            self.crash();
            self.leave_intents_open();
            self.begin_a_stay();
            self.catch_up();
            self.enter();
        }
    }

    fn restore(&mut self) {
        let member = self.member.clone();
        if self.one_in(2) {
            self.leave_intents_open();
        }
        self.push(Step::Backup { member: member.clone() });
        for _ in 0..self.rng.u32(1..4) {
            match self.rng.u32(..6) {
                0 | 1 => {
                    self.new_package();
                    self.upload();
                }
                2 => {
                    self.begin_a_stay();
                    self.enter();
                }
                _ => self.call_anything(),
            }
            self.sync();
        }
        self.push(Step::Restore { member });
        if self.one_in(2) {
            self.leave_intents_open();
        }
        if self.one_in(2) {
            self.sync();
            self.sync();
        }
        self.rejoin();
        self.sync();
    }
}

fn link(adder: &str, added: &str, lead: i32) -> Link {
    Link { adder: adder.into(), added: vec![added.into()], lead }
}
