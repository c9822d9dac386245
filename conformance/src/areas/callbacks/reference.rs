//! The reference reporter behind the adapter interface.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use lockstep_reference::callbacks::{self as core, CallId, Mark, Reporter};
use lockstep_reference::intents::Unreadable;

use super::Callbacks;
use super::format::{Answer, Call, Event, Fault, Op, Output, Setup};
use crate::harness::{Judged, Stop, Subject};

#[derive(Clone, Default)]
pub(crate) struct Reference {
    callbacks: core::Callbacks<()>,
    groups: BTreeMap<String, Group>,
}

#[derive(Clone)]
struct Group {
    reporter: Reporter,
    field: Option<String>,
    saved: Mark,
}

impl Subject<Callbacks> for Reference {
    fn start(&mut self, setup: &Setup) -> Judged<Answer> {
        *self = Self::default();
        self.callbacks.app_data = setup.registered.then_some(());
        if let Some(ms) = setup.timeout_ms {
            self.callbacks.app_data_timeout = Duration::from_millis(ms.into());
        }
        let saved = Mark::Seen(None);
        let group =
            Group { reporter: Reporter::new(&self.callbacks, saved.clone()), field: None, saved };
        self.groups = setup.groups.iter().map(|name| (name.clone(), group.clone())).collect();
        Ok(Answer::default())
    }

    fn apply(&mut self, Op { event, group, now_ms }: &Op) -> Judged<Answer> {
        let Group { reporter, field, saved } =
            self.groups.get_mut(group).ok_or_else(|| Stop::failed("unknown group"))?;
        let now = Duration::from_millis(*now_ms);
        let fault = if let Event::Message { fault, .. } = event { *fault } else { None };
        let reads = Cell::new(0);
        let read = |field: &Option<String>| match (reads.replace(reads.get() + 1), fault) {
            (0, Some(Fault::ReadBefore)) | (1, Some(Fault::ReadAfter)) => Err(Unreadable),
            _ => Ok(field.clone().map(String::into_bytes)),
        };

        let mut decided = Vec::new();
        match event {
            Event::Join { value } => {
                *field = value.clone();
                reporter.joined(|| read(field));
            }
            Event::Message { value, .. } => {
                let commits = fault != Some(Fault::Rollback);
                let process =
                    |field: &mut Option<String>| commits.then(|| *field = value.clone()).ok_or(());
                if let Ok(((), change)) = reporter.watch(field, read, process) {
                    reporter.record(change);
                }
            }
            Event::End { round } => {
                decided = reporter.end_round(now, (*round).into(), || read(field))
            }
            Event::Returned { call } => decided = reporter.returned(now, CallId((*call).into())),
            // A shell ticks only at the deadline.
            Event::Tick if reporter.deadline().is_none_or(|at| at > now) => {}
            Event::Tick => decided = reporter.tick(now),
            Event::Crash => *reporter = Reporter::new(&self.callbacks, saved.clone()),
        }

        let mut outputs = vec![Output::Read; reads.get()];
        outputs.extend(matches!(event, Event::End { .. }).then_some(Output::Unlock));
        let text =
            |bytes: Option<Vec<u8>>| bytes.map(|bytes| String::from_utf8_lossy(&bytes).into());
        for output in decided {
            match output {
                core::Output::Save(mark) => *saved = mark,
                core::Output::Call(call, core::Change { old, new, catch_up, .. }) => {
                    outputs.push(Output::Call(Call {
                        call: call.0 as u32,
                        old: text(old),
                        new: text(new),
                        catch_up,
                    }));
                }
                core::Output::Expired { call, .. } => outputs.push(Output::Expired(call.0 as u32)),
                core::Output::Done(round) => outputs.push(Output::Done(round as u32)),
                other => {
                    return Err(Stop::failed(format!("the protocol has no word for {other:?}")));
                }
            }
        }
        Ok(Answer { outputs })
    }
}
