//! Long schedules. Each takes one count past 9, 99 and 255, and checks the rules on both sides.

use fastrand::Rng;

use crate::areas::intents::format::{Change, Fault, Input, Kind, Outcome, Setup, Step};
use crate::harness::random::{one_in, pick};

const MEMBER: &str = "alice";

/// Hundreds of intents wait at once, and must leave in the order of their calls. Most have nothing
/// to send, which keeps the case quick.
pub(super) fn backlog(rng: &mut Rng) -> Input {
    let mut plan = Plan::new(3, 3, false);
    for number in 1..=rng.u32(258..262) {
        let change = match number {
            9 | 100 | 257 => Change::Write(number.to_string()),
            10 | 99 | 101 | 128 | 255.. => Change::Message,
            _ => Change::Nothing,
        };
        plan.call(change);
    }
    plan.crash();
    plan.input
}

/// Messages and commits meet the window's edge while the epoch gains a digit or a byte.
pub(super) fn epochs(rng: &mut Rng) -> Input {
    let window = rng.u32(2..5);
    let mut plan = Plan::new(1, window, false);
    let mut epoch = 0;
    for edge in [10, 100, 128, 256] {
        while epoch < edge - 2 {
            plan.peer(Kind::Commit, Change::Write(epoch.to_string()), None, None);
            epoch += 1;
        }
        plan.sync();
        plan.call(Change::Message);
        plan.publish(None);
        for _ in 0..window + rng.u32(..2) {
            plan.peer(Kind::Commit, Change::Rotate, None, None);
            epoch += 1;
        }
        for age in [0, window, window + 1, edge] {
            plan.peer(Kind::Message, Change::Message, Some(epoch - age), None);
        }
        plan.peer(Kind::Commit, Change::Write("stale".into()), Some(epoch - edge), None);
        plan.reply(Outcome::Ok);
        plan.sync();
        plan.crash();
        plan.sync();
        plan.call(Change::Write("own".into()));
        plan.sync();
        epoch += 1;
        plan.replay(9);
    }
    plan.input
}

/// Hundreds of messages are shown, and then some of the first arrive in another attempt.
pub(super) fn inbox(rng: &mut Rng) -> Input {
    let mut plan = Plan::new(3, 3, false);
    let count = rng.u32(258..262);
    for _ in 0..count {
        plan.peer(Kind::Message, Change::Message, None, None);
    }
    plan.sync();
    plan.peer(Kind::Commit, Change::Rotate, None, None);
    for number in [1, 2, rng.u32(3..count), count] {
        let intent = format!("i{number}");
        let change = Change::Message;
        plan.push(Step::Peer {
            intent,
            kind: Kind::Message,
            change,
            epoch: None,
            references: None,
        });
        plan.sync();
        plan.replay(number);
        if one_in(rng, 2) {
            plan.crash();
        }
    }
    plan.input
}

/// A thousand proposals are held at once, and a commit references them from the last to the first.
pub(super) fn pending(rng: &mut Rng) -> Input {
    let mut plan = Plan::new(3, 3, true);
    let count = rng.u32(1026..1030);
    for number in 1..=count {
        plan.peer(Kind::Proposal, Change::Write(number.to_string()), None, None);
    }
    plan.sync();
    plan.crash();
    plan.replay(999);
    plan.peer(Kind::Commit, Change::Rotate, None, Some((1..=count).rev().collect()));
    plan.peer(Kind::Commit, Change::Rotate, None, Some(vec![count]));
    plan.call(Change::Write("own".into()));
    plan.input
}

/// One intent loses many races and replies and still lands. The next fails hundreds of times.
pub(super) fn retries(rng: &mut Rng) -> Input {
    let attempts = rng.u32(258..262);
    let mut plan = Plan::new(attempts, 3, false);
    plan.call(Change::Write("a".into()));
    for _ in 0..rng.u32(101..104) {
        plan.peer(Kind::Commit, Change::Rotate, None, None);
        plan.sync();
    }
    for _ in 0..rng.u32(17..20) {
        plan.publish(None);
        plan.reply(Outcome::Unknown);
    }
    for _ in 0..3 {
        plan.sync();
    }
    plan.call(pick(rng, &[Change::Message, Change::Rotate]));
    for _ in 0..attempts {
        if one_in(rng, 4) {
            plan.publish(None);
            plan.reply(Outcome::Refused);
        } else {
            plan.publish(Some(Fault::Build));
        }
    }
    plan.input
}

/// The steps of one member and the peer. Intents are named i1, i2 and so on.
struct Plan {
    input: Input,
    intents: u32,
}

impl Plan {
    fn new(attempts: u32, window: u32, migrated: bool) -> Self {
        let setup = Setup { members: vec![MEMBER.into()], attempts, window, migrated, value: None };
        Self { input: Input { setup, steps: Vec::new() }, intents: 0 }
    }

    fn push(&mut self, step: Step) {
        self.input.steps.push(step);
    }

    fn name(&mut self) -> String {
        self.intents += 1;
        format!("i{}", self.intents)
    }

    fn call(&mut self, change: Change) {
        let intent = self.name();
        self.push(Step::Call { member: MEMBER.into(), intent, change, guard: None, fault: None });
    }

    fn peer(
        &mut self,
        kind: Kind,
        change: Change,
        epoch: Option<u32>,
        references: Option<Vec<u32>>,
    ) {
        let intent = self.name();
        self.push(Step::Peer { intent, kind, change, epoch, references });
    }

    fn publish(&mut self, fault: Option<Fault>) {
        self.push(Step::Publish { member: MEMBER.into(), fault });
    }

    fn reply(&mut self, outcome: Outcome) {
        self.push(Step::Reply { member: MEMBER.into(), outcome });
    }

    fn replay(&mut self, position: u32) {
        self.push(Step::Receive {
            member: MEMBER.into(),
            again: Some(position),
            early: false,
            fault: None,
        });
    }

    fn crash(&mut self) {
        self.push(Step::Crash { member: MEMBER.into() });
    }

    fn sync(&mut self) {
        self.push(Step::Sync { member: MEMBER.into() });
    }
}
