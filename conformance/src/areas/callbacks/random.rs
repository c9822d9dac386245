//! Random schedules for the kinds `callbacks` and `host`.

use fastrand::Rng;

use super::format::{Fault, Input, Setup, Step};
use super::host::{HostReport, Reports};
use super::ledger::Value;
use super::{Driver, Reference};
use crate::harness::random::{names, near, one_in, pick, text, weighted};
use crate::harness::{Family, Level};

pub(super) const FAMILIES: &[Family<Input>] = &[
    Family {
        name: "races",
        requirements: &["CBK-1", "CBK-2", "CBK-7"],
        schedules: 160,
        draw: races,
    },
    Family { name: "timeouts", requirements: &["CBK-4", "CBK-6"], schedules: 60, draw: timeouts },
    Family { name: "groups", requirements: &["CBK-1", "CBK-4"], schedules: 6, draw: groups },
    Family { name: "backlog", requirements: &["CBK-1", "CBK-5"], schedules: 12, draw: backlog },
    Family { name: "long", requirements: &["CBK-1", "CBK-4"], schedules: 4, draw: long },
    Family { name: "unregistered", requirements: &["CBK-10"], schedules: 8, draw: unregistered },
    Family { name: "catch-ups", requirements: &["CBK-13"], schedules: 30, draw: catch_ups },
];

pub(super) const HOST_FAMILIES: &[Family<Reports>] =
    &[Family { name: "letters", requirements: &["CBK-14"], schedules: 40, draw: letters }];

const FAULTS: [Fault; 5] = [
    Fault::ReadBefore,
    Fault::ReadAfter,
    Fault::OtherMalformed,
    Fault::Rollback,
    Fault::AfterCommit,
];

/// The most bytes that the field can hold.
const LONGEST_VALUE: usize = 8_192;

#[derive(Clone, Copy)]
enum Move {
    Message,
    Faulty(Fault),
    End,
    Return,
    ReturnLate,
    /// Lets time pass, at most to just before the timeout.
    Dawdle,
    /// Lets time pass to the timeout, or beyond.
    Overrun,
    Crash,
}

/// A schedule in the making. The reference plays along, so that waits can aim at its timeouts.
struct Draft<'a> {
    rng: &'a mut Rng,
    input: Input,
    reference: Driver<Reference>,
    /// The field takes few values, so it often returns to an earlier one.
    values: Vec<Value>,
}

/// Few groups, and any steps.
fn races(rng: &mut Rng) -> Input {
    let groups = pick(rng, &[1, 1, 2, 3]);
    let mix = swarm(rng);
    let steps = rng.u32(10..60);
    Draft::new(rng, groups, true).mix(&mix, steps).input
}

/// Several timeouts, whose callbacks return late and in any order.
fn timeouts(rng: &mut Rng) -> Input {
    use Move::*;
    let groups = pick(rng, &[1, 1, 2]);
    let mut mix = vec![(8, Message), (5, End), (3, Return), (4, Dawdle), (3, Overrun)];
    if one_in(rng, 4) {
        mix.push((1, Crash));
    }
    let draft = Draft::new(rng, groups, true).mix(&mix, 30);
    mix.push((4, ReturnLate));
    draft.mix(&mix, 40).input
}

/// Many groups, all of which have a report running at one time.
fn groups(rng: &mut Rng) -> Input {
    let count = pick(rng, &[17, 70, 130, 260]);
    let mix = swarm(rng);
    let mut draft = Draft::new(rng, count, true);
    for group in draft.input.setup.groups.clone() {
        draft.write(&group, Some(group.clone()));
        draft.play(Move::End, &group);
    }
    draft.mix(&mix, 300).input
}

/// Many changes wait, in one batch or in many, and then are reported or cut short.
fn backlog(rng: &mut Rng) -> Input {
    let count = pick(rng, &[34, 130, 260, 1_030, 1_030]);
    let batch_size = pick(rng, &[1, 7, count, count]);
    let mut draft = Draft::new(rng, 1, true);
    let group = draft.input.setup.groups[0].clone();
    let distinct = pick(draft.rng, &[2, 3, count]);
    for number in 1..=count {
        draft.write(&group, Some((number % distinct).to_string()));
        if number % batch_size == 0 {
            draft.play(Move::End, &group);
        }
    }
    if one_in(draft.rng, 4) {
        let cut = pick(draft.rng, &[Move::Overrun, Move::Crash]);
        draft = draft.mix(&[(1, Move::Return)], count / 2).mix(&[(1, cut)], 1);
    }
    draft.input
}

/// Hundreds of reports, during which the first few stay abandoned.
fn long(rng: &mut Rng) -> Input {
    use Move::*;
    let mut draft = Draft::new(rng, 1, true);
    let group = draft.input.setup.groups[0].clone();
    for number in 0..near(draft.rng, 300) {
        draft.write(&group, Some(number.to_string()));
        draft.play(End, &group);
        if number < 3 {
            draft.push(Step::Wait { ms: draft.input.setup.timeout(), group: group.clone() });
            draft.push(Step::Wait { ms: 1, group: group.clone() });
        } else if one_in(draft.rng, 8) {
            draft.play(Dawdle, &group);
        }
        draft.play(Return, &group);
    }
    draft.mix(&[(4, Message), (2, End), (1, ReturnLate), (1, Return)], 30).input
}

fn unregistered(rng: &mut Rng) -> Input {
    let mut mix = swarm(rng);
    mix.extend([(2, Move::Crash), (1, Move::Dawdle)]);
    Draft::new(rng, 2, false).mix(&mix, 30).input
}

/// Changes are lost in every way, and rounds often end with nothing to report.
fn catch_ups(rng: &mut Rng) -> Input {
    use Move::*;
    let mut mix = vec![(4, Message), (8, End), (6, Return), (2, Overrun), (2, Crash)];
    mix.push((1, ReturnLate));
    mix.extend(FAULTS.map(|fault| (1, Faulty(fault))));
    let groups = pick(rng, &[1, 1, 2]);
    Draft::new(rng, groups, true).mix(&mix, 60).input
}

/// Reports of fields that are absent, empty, or hold few or many letters.
fn letters(rng: &mut Rng) -> Reports {
    // In each, the order of the alphabet is also that of code points, of UTF-8 and of UTF-16.
    let alphabets = ["abc", "abcdefghijklmnopqrstuvwxyz", "az\u{3b1}\u{3b2}\u{3c9}\u{6f22}"];
    let letters = Vec::from_iter(pick(rng, &alphabets).chars());
    let mut reports = Vec::new();
    for _ in 0..pick(rng, &[1, 5, 20, 20, 130]) {
        let eighths = pick(rng, &[0, 1, 4, 7]);
        let field = letters.iter().filter(|_| rng.u32(..8) < eighths).collect();
        let new = if one_in(rng, 6) { None } else { Some(field) };
        reports.push(HostReport { wants: pick(rng, &letters), new });
    }
    Reports { reports }
}

/// The weights of the moves. Each schedule leaves some out, so that the others come thick.
fn swarm(rng: &mut Rng) -> Vec<(u32, Move)> {
    use Move::*;
    let mut mix = vec![(rng.u32(4..16), Message), (rng.u32(2..10), End), (rng.u32(2..10), Return)];
    for extra in [ReturnLate, Dawdle, Overrun, Crash].into_iter().chain(FAULTS.map(Faulty)) {
        mix.push((pick(rng, &[0, 0, 1, 2]), extra));
    }
    mix
}

/// Two values that a careless comparison takes for one.
fn lookalikes(rng: &mut Rng) -> [Value; 2] {
    let stem = "x".repeat(pick(rng, &[64, 1_024, LONGEST_VALUE - 1]));
    let pair = match rng.u32(..10) {
        0..3 => return [None, Some(String::new())],
        3 => ["a", "A"],
        4 => ["a", "a "],
        5 => ["\u{e9}", "e\u{301}"],
        6 => ["1", "01"],
        7 => ["a", "a\u{0}b"],
        _ => return [Some(format!("{stem}a")), Some(format!("{stem}b"))],
    };
    pair.map(|value| Some(value.into()))
}

impl<'a> Draft<'a> {
    /// Some of the groups have just been joined, and some have an old clock.
    fn new(rng: &'a mut Rng, groups: usize, registered: bool) -> Self {
        let timeouts = [1, 50, 999, 1_500, 9_999, 30_000, 70_000, 1 << 31, u32::MAX];
        let timeout_ms = if rng.bool() { Some(pick(rng, &timeouts)) } else { None };
        let setup = Setup { groups: names(rng, groups), registered, timeout_ms };
        let mut values = vec![None, Some(text(rng)), Some(text(rng))];
        if rng.bool() {
            values.truncate(2);
            values.extend(lookalikes(rng));
        }
        let reference = Driver::start(&setup, Level::Core, Reference::default())
            .expect("the reference takes any setup");
        let mut draft = Self { rng, input: Input { setup, steps: Vec::new() }, reference, values };
        for group in draft.input.setup.groups.clone() {
            if one_in(draft.rng, 3) {
                draft.age(&group);
            }
            if one_in(draft.rng, 3) {
                let value = pick(draft.rng, &draft.values);
                draft.push(Step::Join { value, group });
            }
        }
        draft
    }

    /// Sets a group's clock so that it passes 2^31 or 2^32 ms during its first reports.
    fn age(&mut self, group: &str) {
        let edge: u32 = pick(self.rng, &[1 << 31, u32::MAX, u32::MAX]);
        let ms = edge.saturating_sub(self.rng.u32(..self.input.setup.timeout()));
        self.push(Step::Wait { ms, group: group.into() });
    }

    fn mix(mut self, mix: &[(u32, Move)], steps: u32) -> Self {
        let mut group = pick(self.rng, &self.input.setup.groups);
        for _ in 0..steps {
            if one_in(self.rng, 3) {
                group = pick(self.rng, &self.input.setup.groups);
            }
            let next = weighted(self.rng, mix);
            self.play(next, &group);
        }
        self
    }

    fn play(&mut self, next: Move, group: &str) {
        let left = self.reference.time_left(group).and_then(|left| u32::try_from(left).ok());
        let left = left.unwrap_or(self.input.setup.timeout());
        let group = group.to_owned();
        let rng = &mut *self.rng;
        let step = match next {
            Move::Message => Step::Message { value: pick(rng, &self.values), fault: None, group },
            Move::Faulty(fault) => {
                Step::Message { value: pick(rng, &self.values), fault: Some(fault), group }
            }
            Move::End => Step::End { group },
            Move::Return => Step::Return { group },
            Move::ReturnLate => Step::ReturnLate { skip: pick(rng, &[0, 0, 1, 2, 9]), group },
            Move::Dawdle => {
                let most = left.saturating_sub(1);
                Step::Wait { ms: pick(rng, &[0, most / 2, most, most]), group }
            }
            Move::Overrun => {
                let excess = pick(rng, &[0, 1, 1, 1, 1_000, left, u32::MAX]);
                Step::Wait { ms: left.saturating_add(excess), group }
            }
            Move::Crash => Step::Crash { group },
        };
        self.push(step);
    }

    fn write(&mut self, group: &str, value: Value) {
        self.push(Step::Message { value, fault: None, group: group.into() });
    }

    fn push(&mut self, step: Step) {
        // If the reference fails, playing the schedule says so.
        _ = self.reference.take(&step);
        self.input.steps.push(step);
    }
}
