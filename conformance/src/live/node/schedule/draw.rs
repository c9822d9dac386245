//! The families of random schedules.

use fastrand::Rng;

use super::{Add, Differ, KIND, Mutate, Schedule, Step, Topics};
use crate::harness::Family;
use crate::harness::json::Id;
use crate::harness::random::{self, near, one_in, pick};

const FAMILIES: &[Family<Schedule>] = &[
    Family {
        name: "races",
        requirements: &["SUB-3", "SUB-4", "SUB-5", "SUB-9", "SUB-10", "SUB-11", "SUB-14", "SUB-15"],
        schedules: 10,
        draw: races,
    },
    Family {
        name: "cursors",
        requirements: &["SUB-4", "SUB-7", "SUB-8", "SUB-9", "SUB-10"],
        schedules: 6,
        draw: cursors,
    },
    Family {
        name: "requests",
        requirements: &["SUB-2", "SUB-5", "SUB-6", "SUB-24"],
        schedules: 2,
        draw: requests,
    },
    Family {
        name: "backlog",
        requirements: &["SUB-9", "SUB-10", "SUB-11", "SUB-18"],
        schedules: 3,
        draw: backlog,
    },
    Family {
        name: "topics",
        requirements: &["SUB-4", "SUB-9", "SUB-16"],
        schedules: 3,
        draw: topics,
    },
];

/// Numbers that outgrow a common type, and that differ only in the bits which it would lose.
const EDGES: &[u64] = &[1 << 31, 1 << 32, 1 << 53, 1 << 62];

/// A random schedule, which is drawn when it is played.
#[derive(Clone)]
pub(in crate::live::node) struct Drawn {
    pub(in crate::live::node) id: String,
    pub(in crate::live::node) family: &'static Family<Schedule>,
    pub(in crate::live::node) number: u32,
}

impl Drawn {
    pub(in crate::live::node) fn schedule(&self) -> Schedule {
        (self.family.draw)(&mut random::rng_for(&self.id))
    }
}

/// `count` schedules of this seed, from all families.
pub(in crate::live::node) fn random(seed: u64, count: u32) -> Vec<Drawn> {
    let weights: Vec<_> = FAMILIES.iter().map(|family| family.schedules).collect();
    let mut drawn = Vec::new();
    for (family, count) in FAMILIES.iter().zip(random::deal(count, &weights)) {
        for number in 1..=count {
            drawn.push(Drawn { id: random::id(KIND, family.name, seed, number), family, number });
        }
    }
    drawn
}

/// Writes one schedule, with its own mix of what a Mutate can hold.
struct Writer<'a> {
    rng: &'a mut Rng,
    steps: Vec<Step>,
    /// The Mutates' ids and the nonces go from `base` in steps of `stride`, and repeat after `cycle`.
    base: u64,
    stride: u64,
    cycle: u64,
    numbers: u64,
    has_removes: bool,
    has_history_only: bool,
    has_high_cursors: bool,
}

impl<'a> Writer<'a> {
    fn new(rng: &'a mut Rng) -> Self {
        Self {
            steps: Vec::new(),
            base: pick(rng, &[0, 0, 250, (1 << 31) - 3, 1 << 53, (1 << 63) - 3, u64::MAX - 600]),
            stride: pick(rng, &[1, 1, 1, 256, 1 << 32]),
            cycle: pick(rng, &[5, 600, 600]),
            numbers: 0,
            has_removes: !one_in(rng, 5),
            has_history_only: rng.bool(),
            has_high_cursors: one_in(rng, 4),
            rng,
        }
    }

    fn number(&mut self) -> Id {
        self.numbers += 1;
        Id(self.base.wrapping_add((self.numbers % self.cycle + 1) * self.stride).max(1))
    }

    fn publish(&mut self, to: &[Topics], rounds: u16) {
        let via = if one_in(self.rng, 3) { self.rng.u8(1..3) } else { 0 };
        let size = pick(self.rng, &[0, 0, 0, 300]);
        self.steps.push(Step::Publish { to: to.into(), rounds, size, via });
    }

    fn publish_to_some(&mut self, topics: &[Topics]) {
        let to: Vec<_> = (0..self.rng.u32(1..4)).map(|_| pick(self.rng, topics)).collect();
        self.publish(&to, 1);
    }

    fn mutate(&mut self, removes: &[Topics], adds: Vec<Add>, history_only: bool) {
        let has_id = !adds.is_empty() || !one_in(self.rng, 3);
        let mutate_id = if has_id { self.number() } else { Id(0) };
        let removes = removes.into();
        self.steps.push(Step::Mutate(Mutate { mutate_id, removes, adds, history_only }));
    }

    /// A Mutate of some of these topics, with cursors among their first `history` messages.
    fn mutate_some(&mut self, topics: &[Topics], history: u16) {
        let mut removes = Vec::new();
        let mut adds = Vec::new();
        for &topics in topics {
            if self.has_removes && one_in(self.rng, 3) {
                removes.push(topics);
            }
            for _ in 0..pick(self.rng, &[0, 0, 0, 0, 1, 1, 1, 2]) {
                let after = if self.rng.bool() { self.rng.u16(..=history) } else { 0 };
                let place = self.rng.u32(..=adds.len() as u32) as usize;
                adds.insert(place, Add { topics, after, plus: self.plus() });
            }
        }
        let history_only = self.has_history_only && one_in(self.rng, 4);
        self.mutate(&removes, adds, history_only);
    }

    fn plus(&mut self) -> Id {
        match self.rng.u32(..8) {
            0 => Id(self.rng.u64(1..4)),
            1 | 2 if self.has_high_cursors => Id(pick(self.rng, EDGES)),
            3 if self.has_high_cursors => Id(u64::MAX),
            _ => Id(0),
        }
    }

    fn ping(&mut self) {
        let nonce = if one_in(self.rng, 8) { Id(0) } else { self.number() };
        self.steps.push(Step::Ping { nonce });
    }

    fn finish(self) -> Schedule {
        let differ = pick(self.rng, &[Differ::First, Differ::Middle, Differ::Last]);
        Schedule { differ, steps: self.steps }
    }
}

/// Bursts of Mutates on a few topics, each just before a publish.
fn races(rng: &mut Rng) -> Schedule {
    let mut topics: Vec<_> = (0..rng.u16(1..5)).map(group).collect();
    if rng.bool() {
        topics.push(welcome(0));
    }
    let history = rng.u16(1..8);
    let reconnects = one_in(rng, 3);
    let mut writer = Writer::new(rng);
    writer.publish(&topics, history);
    for _ in 0..6 {
        for _ in 0..writer.rng.u32(2..5) {
            for _ in 0..writer.rng.u32(..3) {
                writer.mutate_some(&topics, history);
            }
            writer.publish_to_some(&topics);
        }
        let step = match writer.rng.u32(..6) {
            0 if reconnects => Step::Cancel {},
            1 if reconnects => Step::HalfClose {},
            2 => Step::CatchUp {},
            _ => Step::Settle {},
        };
        writer.steps.push(step);
    }
    writer.finish()
}

/// One Mutate at a time, on topics that differ in one byte or in their kind.
fn cursors(rng: &mut Rng) -> Schedule {
    let first = pick(rng, &[0, 9, 0x7f, 0xfe]);
    let topics = [group(first), group(first + 1), group(first + 256), welcome(first)];
    let mut writer = Writer::new(rng);
    writer.has_high_cursors = !one_in(writer.rng, 3);
    writer.publish(&topics, 3);
    for round in 0..6 {
        writer.mutate_some(&topics, 3 + round);
        writer.steps.push(Step::Settle {});
        writer.publish(&topics, 1);
        writer.steps.push(Step::CatchUp {});
    }
    writer.finish()
}

/// More Mutates and more Pings on one stream than a byte can count.
fn requests(rng: &mut Rng) -> Schedule {
    let mut writer = Writer::new(rng);
    writer.publish(&[Topics { count: 4, ..group(0) }], 2);
    for number in 0..writer.rng.u16(260..300) {
        let recent = group(writer.rng.u16(number.saturating_sub(3)..=number));
        match writer.rng.u32(..8) {
            0 => writer.mutate(&[], Vec::new(), false),
            1 => writer.mutate(&[recent], Vec::new(), false),
            2 => writer.mutate_some(&[recent], 2),
            _ => writer.mutate(&[], vec![from_start(group(number))], false),
        }
        writer.ping();
        if one_in(writer.rng, 20) {
            writer.publish(&[recent], 1);
        }
    }
    writer.finish()
}

/// Replays and a live burst that fill a common size of page, or just miss that.
fn backlog(rng: &mut Rng) -> Schedule {
    const PAGES: &[u32] = &[10, 16, 20, 32, 50, 64, 100, 128, 200, 256, 300];
    let topics = Topics { count: rng.u16(1..4), ..group(0) };
    let rounds = (pick(rng, &PAGES[6..]) as u16 + 1).div_ceil(topics.count);
    let mut writer = Writer::new(rng);
    writer.publish(&[topics], rounds);
    for _ in 0..5 {
        // The first topics have one message more to replay than the others.
        let page = pick(writer.rng, PAGES);
        let owed = near(writer.rng, page) as u16;
        let mut adds = Vec::new();
        for number in 0..topics.count {
            let share = (owed + topics.count - 1 - number) / topics.count;
            adds.push(Add { after: rounds.saturating_sub(share), ..from_start(group(number)) });
        }
        let history_only = writer.has_history_only && writer.rng.bool();
        writer.mutate(&[topics], adds, history_only);
        writer.steps.push(Step::Settle {});
    }
    writer.mutate(&[topics], vec![from_start(topics)], false);
    let burst = pick(writer.rng, &[17, 65, 129]);
    writer.publish(&[topics], burst / topics.count + 1);
    writer.finish()
}

/// Adds and removes of hundreds or thousands of topics, with messages on those at the edges.
fn topics(rng: &mut Rng) -> Schedule {
    let count = pick(rng, &[257, 513, 1_001, 1_025, 1_025, 2_049]) + rng.u16(..3);
    let all = Topics { count, ..group(0) };
    let edges = [0, 99, 100, 127, 128, 255, 256, 499, 500, 999, 1_000, 1_023, 1_024, count - 1];
    let mut used: Vec<_> = edges.into_iter().filter(|&number| number < count).map(group).collect();
    used.extend((0..6).map(|_| group(rng.u16(..count))));
    let most = Topics { first: rng.u16(..3), count: count - rng.u16(..3), welcome: false };
    let per_mutate = pick(rng, &[count, count, 100, 500]);

    let mut writer = Writer::new(rng);
    writer.publish(&used, 1);
    for first in (0..count).step_by(per_mutate.into()) {
        let some = Topics { first, count: per_mutate.min(count - first), welcome: false };
        writer.mutate(&[], vec![from_start(some)], false);
    }
    for (removes, adds) in [(&[most][..], vec![]), (&[], vec![Add { after: 2, ..from_start(all) }])]
    {
        writer.steps.push(Step::Settle {});
        writer.publish(&used, 1);
        writer.steps.push(Step::CatchUp {});
        writer.mutate(removes, adds, false);
    }
    writer.publish(&used, 1);
    writer.finish()
}

fn group(number: u16) -> Topics {
    Topics { first: number, count: 1, welcome: false }
}

fn welcome(number: u16) -> Topics {
    Topics { welcome: true, ..group(number) }
}

fn from_start(topics: Topics) -> Add {
    Add { topics, after: 0, plus: Id(0) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::json;

    #[test]
    fn every_random_schedule_can_be_saved_and_read_again() {
        for drawn in random(7, 120) {
            let schedule = drawn.schedule();
            assert_eq!(Schedule::parse(&json::to_value(&schedule)), Ok(schedule), "{}", drawn.id);
        }
    }
}
