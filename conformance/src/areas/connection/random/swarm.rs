//! Small, dense schedules. Each draws its own mix of moves, and leaves some out.

use super::super::format::{Command, Condition, Step};
use super::schedule::Schedule;
use crate::harness::random::{one_in, pick, weighted};

/// One step, or a few that belong together.
#[derive(Clone, Copy)]
pub(super) enum Move {
    Store,
    Add,
    AddAgain,
    Remove,
    /// Removes a topic and adds it again, perhaps with one of its envelopes on the link.
    Restart,
    Pull,
    Send,
    Finish,
    Read,
    /// Stores envelopes, and brings some of a lane to the client.
    Flow,
    Ping,
    Junk,
    Sync,
    Settle,
    Break,
    Reconnect,
    Stall,
    Die,
    Pause,
    Block,
    Wake,
    Keepalive,
}

/// What moves envelopes and requests.
pub(super) const TRAFFIC: &[(u32, Move)] = &[
    (5, Move::Store),
    (6, Move::Pull),
    (4, Move::Send),
    (3, Move::Finish),
    (7, Move::Read),
    (4, Move::Flow),
    (1, Move::Sync),
];

pub(super) const CHANGES: &[(u32, Move)] =
    &[(3, Move::Add), (1, Move::AddAgain), (2, Move::Remove), (2, Move::Restart)];

pub(super) const FAULTS: &[(u32, Move)] = &[
    (2, Move::Ping),
    (1, Move::Junk),
    (1, Move::Settle),
    (1, Move::Break),
    (2, Move::Reconnect),
    (1, Move::Stall),
    (1, Move::Die),
    (1, Move::Pause),
    (1, Move::Block),
    (1, Move::Wake),
    (1, Move::Keepalive),
];

impl Schedule<'_> {
    /// Makes `count` moves: traffic, and about half of the kinds in `optional`.
    pub(super) fn swarm(&mut self, count: u32, optional: &[&[(u32, Move)]]) {
        let mut mix = TRAFFIC.to_vec();
        for &(weight, kind) in optional.iter().copied().flatten() {
            mix.push((weight * pick(self.rng, &[0, 0, 1, 2]), kind));
        }
        for _ in 0..count {
            let kind = weighted(self.rng, &mix);
            self.make(kind);
        }
    }

    pub(super) fn make(&mut self, kind: Move) {
        let topic = self.topic();
        match kind {
            Move::Store => self.store_some(3),
            Move::Add => {
                let most = pick(self.rng, &[1, 1, 3]);
                let others = self.topics.iter().filter(|&other| !self.followed.contains(other));
                let topics = Vec::from_iter(others.take(most).cloned());
                if !topics.is_empty() {
                    self.add(topics);
                }
            }
            Move::AddAgain => self.add([topic]),
            Move::Remove => {
                let mut topics = vec![topic.clone()];
                let other = self.any_topic();
                if other != topic && one_in(self.rng, 3) {
                    topics.push(other);
                }
                self.remove(topics);
            }
            Move::Restart => {
                if self.rng.bool() {
                    self.store(topic.clone(), 0);
                    self.push(Step::Serve { topic: topic.clone() });
                }
                self.remove(vec![topic.clone()]);
                self.add([topic]);
            }
            Move::Pull => self.push(Step::Pull {}),
            Move::Send => {
                let count = pick(self.rng, &[0, 1, 1, 1, 2, 3, 50]);
                self.push(Step::Send { topic, count });
            }
            Move::Finish => self.finish(topic),
            Move::Read => self.push(Step::Read {}),
            Move::Flow => {
                self.store_some(2);
                let count = self.rng.u32(1..=3);
                self.bring(topic, count);
            }
            Move::Ping => {
                for _ in 0..pick(self.rng, &[1, 1, 2, 3]) {
                    self.ping();
                    self.push(Step::Read {});
                }
            }
            Move::Junk => self.push(Step::Junk {}),
            Move::Sync => self.push(Step::Sync {}),
            Move::Settle => self.push(Step::Settle {}),
            Move::Break => {
                self.break_call();
                self.make_one_of(&[Move::Add, Move::Remove, Move::Restart, Move::Store]);
                self.push(Step::AwaitDial {});
            }
            Move::Reconnect => {
                self.break_call();
                self.await_call();
                self.push(Step::Pull {});
            }
            Move::Stall => {
                self.push(Step::Link { condition: Condition::Stalled });
                self.make_one_of(&[Move::Ping, Move::Add, Move::Remove]);
                self.make(Move::Flow);
                if self.rng.bool() {
                    self.push(Step::Link { condition: Condition::Healthy });
                }
            }
            Move::Die => {
                let condition = pick(self.rng, &[Condition::Deaf, Condition::Silent]);
                self.push(Step::Link { condition });
                self.make_one_of(&[Move::Flow, Move::Add, Move::Remove, Move::Wake]);
                self.push(Step::Settle {});
            }
            Move::Pause => {
                let k = self.keepalive;
                let ms = pick(self.rng, &[1, 99, 250, k / 2, k - 1, 2 * k - 1, 3 * k + 1, 5_001]);
                self.wait(ms);
            }
            Move::Block => {
                self.command(Command::Blocked(true));
                self.make_one_of(&[Move::Pause, Move::Pause, Move::Add, Move::Remove, Move::Break]);
                self.make_one_of(&[Move::Flow, Move::Pull, Move::Pause]);
                self.command(Command::Blocked(false));
            }
            Move::Wake => {
                let ms = pick(self.rng, &[1, 900, 20_000, 600_000]);
                self.push(Step::Suspend { ms });
                self.command(Command::Wake);
            }
            Move::Keepalive => self.change_keepalive(),
        }
    }

    pub(super) fn make_one_of(&mut self, kinds: &[Move]) {
        let kind = pick(self.rng, kinds);
        self.make(kind);
    }
}
