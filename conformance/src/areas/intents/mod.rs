//! Cases of the kind `intents`, for spec/intents.md and spec/guard.md. The adapter plays every
//! member of one group, and the runner plays the node.

#[cfg(feature = "models")]
mod bridge;
mod changes;
mod driver;
pub(crate) mod format;
mod log;
#[cfg(feature = "models")]
mod model_subject;
mod monitor;
mod random;
mod reference;
#[cfg(all(test, feature = "live"))]
mod tests;
#[cfg(feature = "live")]
mod trace;

use std::collections::BTreeSet;

use crate::harness::{Family, Judged, Level, Subject, Suite, one_of, same};
pub(crate) use driver::{Driver, PEER};
use format::{Answer, Change, Expect, Guard, Input, Kind, Op, Setup, Step};
pub(crate) use reference::Reference;
#[cfg(feature = "live")]
pub(crate) use trace::TRACE_FORMAT;

/// The longest value that a write may carry. A longer one is refused at the call (GRD-11).
pub(crate) const MAX_WRITE_BYTES: usize = 8192;

pub(crate) struct Intents;

impl Suite for Intents {
    const NAME: &'static str = "intents";
    type Input = Input;
    type Expect = Expect;
    type Setup = Setup;
    type Op = Op;
    type Answer = Answer;
    type Reference = Reference;

    const FAMILIES: &'static [Family<Input>] = random::FAMILIES;
    const MAPS_WITH_NULLS: &'static [&'static str] = &["found"];

    fn expect(_: &Input) -> Expect {
        Expect::default()
    }

    fn validate(Input { setup, steps }: &Input, expect: &Expect) -> Result<(), String> {
        let members = setup.checked_members().map_err(|problem| format!("input.{problem}"))?;
        let mut intents = BTreeSet::new();
        // The peer may send a message again under the same name.
        let mut repeatable = BTreeSet::new();
        for (index, step) in steps.iter().enumerate() {
            let problem = match step {
                _ if step.member().is_some_and(|name| !members.contains(name)) => {
                    "its member is not in input.setup.members"
                }
                Step::Peer { intent, kind: Kind::Message, .. } if !repeatable.insert(intent) => {
                    continue;
                }
                Step::Call { intent, .. } | Step::Peer { intent, .. }
                    if !intents.insert(intent) =>
                {
                    "the intent's name is taken"
                }
                Step::Call { guard: Some(_), change, .. }
                    if !matches!(change, Change::Write(_)) =>
                {
                    "only a write has a guard"
                }
                Step::Peer { kind: Kind::Proposal, change, .. }
                    if !matches!(change, Change::Write(_)) =>
                {
                    "only a write can be proposed"
                }
                _ => continue,
            };
            return Err(format!("input.steps[{index}]: {problem}"));
        }
        if let Some(unknown) = expect.intents.keys().find(|name| !intents.contains(name)) {
            return Err(format!("expect.intents: no step calls `{unknown}`"));
        }
        if !expect.answers.is_empty() && expect.answers.len() != steps.len() {
            return Err("expect.answers: give one list for each step".into());
        }
        Ok(())
    }

    fn needs(Input { setup, steps }: &Input) -> Vec<&'static str> {
        let mut needs = Vec::new();
        for step in steps {
            match step {
                Step::Call { guard: Some(Guard::Absent), .. } => {
                    needs.extend(["guard", "expect-absent"])
                }
                Step::Call { guard: Some(_), .. } => needs.push("guard"),
                Step::Receive { early: true, .. } => needs.push("early-echo"),
                // The limit is a rule of the guard's page.
                Step::Call { change: Change::Write(value), .. }
                    if value.len() > MAX_WRITE_BYTES =>
                {
                    needs.push("guard")
                }
                _ => {}
            }
        }
        if setup.migrated {
            needs.push("migrated");
        }
        needs
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        let mut driver = Driver::start(&input.setup, level, subject)?;
        for (index, step) in input.steps.iter().enumerate() {
            let judged = match expect.answers.get(index) {
                Some(expected) => driver
                    .answers_to(step)
                    .and_then(|answers| same("the answer", expected, &answers)),
                None => driver.take(step),
            };
            judged.map_err(|stop| stop.at(index, step))?;
        }
        driver.settle().map_err(|stop| stop.during("settling, after the last step"))?;

        for (intent, allowed) in &expect.intents {
            let state = driver.views().find_map(|view| view.intents.get(intent).copied());
            one_of(&format!("the last state of {intent}"), allowed, &state)?;
        }
        // The monitor has seen every member agree with the log.
        let log = driver.log();
        one_of("the last value", &expect.value, &log.value_in(log.epoch()).map(String::from))
    }
}

impl Setup {
    fn checked_members(&self) -> Result<BTreeSet<&str>, String> {
        let members: BTreeSet<_> = self.members.iter().map(String::as_str).collect();
        if members.is_empty() || members.len() < self.members.len() || members.contains(PEER) {
            return Err(format!("setup.members: give distinct names other than `{PEER}`"));
        }
        if self.attempts == 0 {
            return Err("setup.attempts: must be at least 1".into());
        }
        Ok(members)
    }
}

impl Step {
    fn member(&self) -> Option<&str> {
        match self {
            Self::Call { member, .. }
            | Self::Publish { member, .. }
            | Self::Store { member, .. }
            | Self::Reply { member, .. }
            | Self::Receive { member, .. }
            | Self::Stream { member }
            | Self::FollowUp { member }
            | Self::Crash { member }
            | Self::Sync { member } => Some(member),
            Self::Peer { .. } => None,
        }
    }
}
