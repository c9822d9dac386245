//! The monitor, against reporters that differ from the reference in legal and in faulty ways.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::{Value, json};

use super::format::{Event, Fault};
use super::*;
use crate::harness::random::rng_for;

/// How a [`Reporter`] departs from the least that the core rules ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Deviation {
    // These are legal.
    None,
    KeepsLaterBatches,
    SavesItsQueue,
    SavesTheRunningChange,
    CatchesUpAtEveryEnd,
    // These are not.
    NumbersWrapAt256,
    ClockHas32Bits,
    QueueHolds1000,
    ForgetsAllButTheLastAbandoned,
    NestedRoundKeepsItsLocks,
    CatchesUpForEver,
}

/// It reports no join, loses a change to a failure after the commit, and makes no catch-up.
struct Reporter {
    deviation: Deviation,
    setup: Option<Setup>,
    groups: BTreeMap<String, Group>,
}

#[derive(Default)]
struct Group {
    value: Option<String>,
    /// Each change has the number of its batch.
    queue: VecDeque<(u32, Call)>,
    open_batch: u32,
    running: Option<(u32, Call, u64)>,
    waiting: Option<u32>,
    calls: u32,
    last_abandoned: u32,
}

impl Subject<Callbacks> for Reporter {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        self.setup = Some(setup.clone());
        Ok(Answer::default())
    }

    fn apply(&mut self, op: &Op) -> Judged<Answer> {
        let group = self.groups.entry(op.group.clone()).or_default();
        let setup = self.setup.as_ref().unwrap();
        let mut outputs = group.handle(op, setup, self.deviation);
        if !setup.registered {
            group.queue.clear();
        }
        if group.running.is_none() && !matches!(op.event, Event::Crash) {
            outputs
                .extend(group.start_next(op.now_ms + u64::from(setup.timeout()), self.deviation));
        }
        Ok(Answer { outputs })
    }
}

impl Group {
    fn handle(&mut self, op: &Op, setup: &Setup, deviation: Deviation) -> Vec<Output> {
        use Deviation as D;
        let catch_up = Call { new: self.value.clone(), catch_up: true, ..Call::default() };
        match &op.event {
            Event::Message { fault: Some(Fault::Rollback), .. } => {}
            Event::Message { value, fault: None | Some(Fault::OtherMalformed) } => {
                let old = std::mem::replace(&mut self.value, value.clone());
                if old != *value && (deviation != D::QueueHolds1000 || self.queue.len() < 1_000) {
                    let change = Call { old, new: value.clone(), ..Call::default() };
                    self.queue.push_back((self.open_batch, change));
                }
            }
            Event::Message { value, .. } | Event::Join { value } => self.value = value.clone(),
            Event::End { round } => {
                if deviation == D::CatchesUpAtEveryEnd {
                    self.queue.push_back((self.open_batch, catch_up));
                }
                self.open_batch += 1;
                if self.running.is_none() {
                    self.waiting = Some(*round);
                    return vec![Output::Unlock];
                } else if deviation == D::NestedRoundKeepsItsLocks {
                    return vec![Output::Done(*round)];
                }
                return vec![Output::Done(*round), Output::Unlock];
            }
            Event::Returned { call } => {
                let forgets = deviation == D::ForgetsAllButTheLastAbandoned;
                if *call == self.calls || (forgets && *call != self.last_abandoned) {
                    self.running = None;
                }
                if deviation == D::CatchesUpForEver && self.queue.is_empty() {
                    self.queue.push_back((0, catch_up));
                }
            }
            Event::Tick => return self.tick(op.now_ms, setup, deviation),
            Event::Crash => {
                self.waiting = None;
                let running = self.running.take();
                if deviation == D::SavesTheRunningChange {
                    self.queue =
                        running.map(|(batch, call, _)| (batch, call)).into_iter().collect();
                } else if deviation != D::SavesItsQueue {
                    self.queue.clear();
                }
            }
        }
        Vec::new()
    }

    fn tick(&mut self, now: u64, setup: &Setup, deviation: Deviation) -> Vec<Output> {
        let has_32_bits = deviation == Deviation::ClockHas32Bits && setup.timeout_ms.is_none();
        let now = if has_32_bits { now % (1 << 32) } else { now };
        let Some((batch, ..)) = self.running.take_if(|(.., deadline)| *deadline < now) else {
            return Vec::new();
        };
        let keeps = matches!(deviation, Deviation::KeepsLaterBatches | Deviation::SavesItsQueue);
        let first_kept = if keeps { batch + 1 } else { self.open_batch };
        self.queue.retain(|(batch, _)| *batch >= first_kept);
        self.last_abandoned = self.calls;
        vec![Output::Expired(self.calls)]
    }

    fn start_next(&mut self, deadline: u64, deviation: Deviation) -> Option<Output> {
        if self.queue.front().is_none_or(|(batch, _)| *batch == self.open_batch) {
            return self.waiting.take().map(Output::Done);
        }
        let (batch, change) = self.queue.pop_front()?;
        self.calls += 1;
        if deviation == Deviation::NumbersWrapAt256 {
            self.calls %= 256;
        }
        let call = Call { call: self.calls, ..change };
        self.running = Some((batch, call.clone(), deadline));
        Some(Output::Call(call))
    }
}

fn schedules(families: &[&str]) -> Vec<Input> {
    let mut schedules = Vec::new();
    for family in Callbacks::FAMILIES.iter().filter(|family| families.contains(&family.name)) {
        for number in 1..=family.schedules {
            schedules.push((family.draw)(&mut rng_for(&format!("{}-{number}", family.name))));
        }
    }
    schedules
}

/// The rules that `schedules` see broken.
fn broken(schedules: &[Input], level: Level, deviation: Deviation) -> Vec<&'static str> {
    let mut broken = BTreeSet::new();
    for input in schedules {
        let reporter = Reporter { deviation, setup: None, groups: BTreeMap::new() };
        if let Err(stop) = Callbacks::play(input, &Expect::default(), level, reporter) {
            broken.insert(stop.failure.broken.unwrap());
        }
    }
    Vec::from_iter(broken)
}

#[test]
fn a_legal_reporter_breaks_no_core_rule_at_either_level() {
    use Deviation::*;
    let schedules = schedules(&["races", "timeouts", "unregistered", "catch-ups"]);
    for legal in
        [None, KeepsLaterBatches, SavesItsQueue, SavesTheRunningChange, CatchesUpAtEveryEnd]
    {
        assert_eq!(broken(&schedules, Level::Core, legal), [""; 0], "{legal:?}");
        let hardened = broken(&schedules, Level::Hardened, legal);
        assert_eq!(hardened, ["CBK-11", "CBK-12", "CBK-13"], "{legal:?}");
    }
}

#[test]
fn the_random_schedules_reach_what_needs_size_or_time() {
    use Deviation::*;
    for (family, bug, rule) in [
        ("long", NumbersWrapAt256, "CBK-4"),
        ("timeouts", ClockHas32Bits, "CBK-6"),
        ("backlog", QueueHolds1000, "CBK-1"),
        ("timeouts", ForgetsAllButTheLastAbandoned, "CBK-4"),
        ("timeouts", NestedRoundKeepsItsLocks, "CBK-3"),
        ("timeouts", CatchesUpForEver, "CBK-2"),
    ] {
        let broken = broken(&schedules(&[family]), Level::Core, bug);
        assert!(broken.contains(&rule), "{bug:?} breaks {broken:?}");
    }
}

/// Answers each op of one group with the outputs beside it.
fn judge(level: Level, script: Value) -> Result<(), &'static str> {
    let setup = Setup { groups: vec!["g".into()], registered: true, timeout_ms: Some(10) };
    let mut monitor = monitor::Monitor::new(&setup, level);
    for (event, now_ms, outputs) in
        serde_json::from_value::<Vec<(Event, u64, Value)>>(script).unwrap()
    {
        let answer: Answer = serde_json::from_value(json!({ "outputs": outputs })).unwrap();
        let op = Op { event, group: "g".into(), now_ms };
        monitor.observe(&op, &answer.outputs).map_err(|stop| stop.failure.broken.unwrap())?;
    }
    Ok(())
}

#[test]
fn a_late_return_of_the_last_report_may_count_as_a_return_or_not() {
    let catch_up = json!({ "call": { "call": 2, "new": "a", "catch_up": true } });
    for outcome in [json!({ "done": 2 }), catch_up] {
        let script = json!([
            [{ "op": "message", "value": "a" }, 0, []],
            [{ "op": "end", "round": 1 }, 0, ["unlock", { "call": { "call": 1, "new": "a" } }]],
            [{ "op": "tick" }, 11, [{ "done": 1 }, { "expired": 1 }]],
            [{ "op": "returned", "call": 1 }, 11, []],
            [{ "op": "end", "round": 2 }, 11, ["unlock", outcome]],
        ]);
        assert_eq!(judge(Level::Hardened, script), Ok(()));
    }
}

#[test]
fn a_catch_up_of_a_value_that_the_field_has_lost_breaks_a_core_rule() {
    let stale = json!({ "call": { "call": 1, "new": "a", "catch_up": true } });
    let script = json!([
        [{ "op": "message", "value": "a", "fault": "read_after" }, 0, []],
        [{ "op": "message", "value": "b", "fault": "read_after" }, 0, []],
        [{ "op": "end", "round": 1 }, 0, ["unlock", stale]],
    ]);
    assert_eq!(judge(Level::Core, script), Err("CBK-2"));
}

#[test]
fn an_output_may_have_the_zero_values_of_the_other_variants() {
    let outputs = json!([{}, { "expired": 0, "done": 3 }, { "expired": 0, "done": 0 }]);
    let answer: Answer = serde_json::from_value(json!({ "outputs": outputs })).unwrap();
    assert_eq!(answer.outputs, [Output::Done(3), Output::Expired(0)]);
}
