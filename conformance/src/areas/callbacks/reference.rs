//! The reference reporter behind the adapter interface.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use lockstep_reference::callbacks::{self as core, CallId, Input, Mark, Reporter};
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
        if setup.registered {
            self.callbacks.app_data = Some(());
        }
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
        let reads = Cell::new(0);

        let mut decided = Vec::new();
        match event {
            Event::Join { value } => {
                field.clone_from(value);
                decided = reporter.step(now, Input::Joined(&|| read(field, false, &reads)));
            }
            Event::Message { value, fault } => {
                let fails = *fault == Some(Fault::ReadBefore);
                decided = reporter.step(now, Input::BeforeMessage(&|| read(field, fails, &reads)));
                if *fault != Some(Fault::Rollback) {
                    field.clone_from(value);
                    let fails = *fault == Some(Fault::ReadAfter);
                    decided.extend(
                        reporter.step(now, Input::AfterMessage(&|| read(field, fails, &reads))),
                    );
                    decided.extend(reporter.step(now, Input::Committed));
                }
                if let Some(Fault::Rollback | Fault::AfterCommit) = fault {
                    decided.extend(reporter.step(now, Input::Failed));
                }
            }
            Event::End { round } => {
                let round = (*round).into();
                decided = reporter
                    .step(now, Input::EndRound { round, read: &|| read(field, false, &reads) });
            }
            Event::Returned { call } => {
                decided = reporter.step(now, Input::Returned(CallId((*call).into())));
            }
            // A shell ticks only at the deadline.
            Event::Tick if reporter.deadline().is_none_or(|at| at > now) => {}
            Event::Tick => decided = reporter.step(now, Input::Tick),
            Event::Crash => *reporter = Reporter::new(&self.callbacks, saved.clone()),
        }

        let mut outputs = vec![Output::Read; reads.get()];
        for output in decided {
            match output {
                core::Output::Unlock => outputs.push(Output::Unlock),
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

/// Counts each read, because the answer lists them.
fn read(
    field: &Option<String>,
    fails: bool,
    reads: &Cell<usize>,
) -> Result<Option<Vec<u8>>, Unreadable> {
    reads.set(reads.get() + 1);
    if fails {
        return Err(Unreadable);
    }
    Ok(field.clone().map(String::into_bytes))
}

fn text(bytes: Option<Vec<u8>>) -> Option<String> {
    bytes.map(|bytes| String::from_utf8_lossy(&bytes).into())
}
