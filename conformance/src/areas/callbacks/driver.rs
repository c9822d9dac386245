//! The runner's part in a `callbacks` case: rounds, the host and each group's clock.

use std::collections::BTreeMap;

use super::Callbacks;
use super::format::{Event, Op, Output, Setup, Step};
use super::monitor::{self, Monitor};
use crate::harness::{Judged, Level, Subject};

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    groups: BTreeMap<String, Group>,
    rounds: u32,
}

#[derive(Clone)]
struct Group {
    monitor: Monitor,
    now_ms: u64,
    /// Whether a welcome or a message has been processed, after which no welcome can come.
    has_joined: bool,
    /// The abandoned callbacks that are still at work, oldest first.
    abandoned: Vec<u32>,
}

impl<S: Subject<Callbacks>> Driver<S> {
    pub(crate) fn start(setup: &Setup, level: Level, mut subject: S) -> Judged<Self> {
        subject
            .start(setup)
            .and_then(|answer| monitor::check_start(setup, &answer.outputs))
            .map_err(|stop| stop.during("start"))?;
        let monitor = Monitor::new(setup, level);
        let group = Group { monitor, now_ms: 0, has_joined: false, abandoned: Vec::new() };
        let groups = setup.groups.iter().map(|name| (name.clone(), group.clone()));
        Ok(Self { subject, groups: groups.collect(), rounds: 0 })
    }

    /// Takes one step, and returns the outputs that it drew.
    pub(crate) fn take(&mut self, step: &Step) -> Judged<Vec<Output>> {
        let Some(group) = self.groups.get_mut(step.group()) else { return Ok(Vec::new()) };
        let Some(event) = group.event(step, &mut self.rounds) else { return Ok(Vec::new()) };
        let op = Op { event, group: step.group().clone(), now_ms: group.now_ms };
        let outputs = self.subject.apply(&op)?.outputs;
        group.monitor.observe(&op, &outputs)?;
        for output in &outputs {
            if let Output::Expired(call) = output {
                group.abandoned.push(*call);
            }
        }
        Ok(outputs)
    }

    /// The time until the timeout of the group's running report, if it has one.
    pub(super) fn time_left(&self, group: &str) -> Option<u64> {
        let group = self.groups.get(group)?;
        Some(group.monitor.running?.deadline.saturating_sub(group.now_ms))
    }

    /// Ends a round and lets every report return, twice, so that a catch-up has its turn. The
    /// monitor refuses reports without end.
    pub(crate) fn settle(&mut self) -> Judged<Vec<Output>> {
        let mut outputs = Vec::new();
        let groups: Vec<_> = self.groups.keys().cloned().collect();
        for group in groups.iter().chain(&groups) {
            outputs.extend(self.take(&Step::End { group: group.clone() })?);
            while self.time_left(group).is_some() {
                outputs.extend(self.take(&Step::Return { group: group.clone() })?);
            }
        }
        Ok(outputs)
    }
}

impl Group {
    /// What the adapter is told for a step, unless the step does not apply.
    fn event(&mut self, step: &Step, rounds: &mut u32) -> Option<Event> {
        Some(match step {
            Step::Join { .. } if self.has_joined => return None,
            Step::Join { value, .. } => {
                self.has_joined = true;
                Event::Join { value: value.clone() }
            }
            Step::Message { value, fault, .. } => {
                self.has_joined = true;
                Event::Message { value: value.clone(), fault: *fault }
            }
            Step::End { .. } => {
                *rounds += 1;
                Event::End { round: *rounds }
            }
            Step::Return { .. } => Event::Returned { call: self.monitor.running?.call },
            Step::ReturnLate { skip, .. } => {
                let index = self.abandoned.len().checked_sub(1)?.saturating_sub(*skip as usize);
                Event::Returned { call: self.abandoned.remove(index) }
            }
            Step::Wait { ms, .. } => {
                self.now_ms += u64::from(*ms);
                Event::Tick
            }
            Step::Crash { .. } => {
                self.abandoned.clear();
                Event::Crash
            }
        })
    }
}
