//! The runner's part in a `callbacks` case: rounds, the host and each group's clock.

use std::collections::BTreeMap;

use super::Callbacks;
use super::format::{Event, Op, Output, Setup, Step};
use super::monitor::Monitor;
use crate::harness::{Judged, Level, Subject};

#[derive(Clone)]
pub(crate) struct Driver<S> {
    subject: S,
    /// Each group's monitor and time.
    groups: BTreeMap<String, (Monitor, u64)>,
    rounds: u32,
}

impl<S: Subject<Callbacks>> Driver<S> {
    pub(crate) fn start(setup: &Setup, level: Level, mut subject: S) -> Judged<Self> {
        subject.start(setup).map_err(|stop| stop.during("start"))?;
        let groups =
            setup.groups.iter().map(|name| (name.clone(), (Monitor::new(setup, level), 0)));
        Ok(Self { subject, groups: groups.collect(), rounds: 0 })
    }

    /// Takes one step, and returns the outputs that it drew.
    pub(crate) fn take(&mut self, step: &Step) -> Judged<Vec<Output>> {
        let group = step.group();
        let Some((monitor, now)) = self.groups.get_mut(group) else { return Ok(Vec::new()) };
        let event = match step.clone() {
            Step::Join { value, .. } => Some(Event::Join { value }),
            Step::Message { value, fault, .. } => Some(Event::Message { value, fault }),
            Step::End { .. } => {
                self.rounds += 1;
                Some(Event::End { round: self.rounds })
            }
            Step::Return { .. } => {
                monitor.running.map(|running| Event::Returned { call: running.call })
            }
            Step::ReturnLate { .. } => {
                monitor.abandoned.take().map(|call| Event::Returned { call })
            }
            Step::Wait { ms, .. } => {
                *now += u64::from(ms);
                Some(Event::Tick)
            }
            Step::Crash { .. } => Some(Event::Crash),
        };
        let Some(event) = event else { return Ok(Vec::new()) };
        let op = Op { event, group: group.clone(), now_ms: *now };
        let outputs = self.subject.apply(&op)?.outputs;
        monitor.observe(&op, &outputs)?;
        Ok(outputs)
    }

    /// Ends a round and lets every report return, twice, so that a catch-up has its turn. The
    /// monitor refuses any report that is not owed, so this ends.
    pub(crate) fn settle(&mut self) -> Judged<Vec<Output>> {
        let mut outputs = Vec::new();
        let groups: Vec<_> = self.groups.keys().cloned().collect();
        for group in groups.iter().chain(&groups) {
            outputs.extend(self.take(&Step::End { group: group.clone() })?);
            while self.groups[group].0.running.is_some() {
                outputs.extend(self.take(&Step::Return { group: group.clone() })?);
            }
        }
        Ok(outputs)
    }
}
