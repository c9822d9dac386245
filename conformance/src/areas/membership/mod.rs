//! Cases of the kind `membership`, for spec/membership.md. The adapter plays some members of one
//! group. The runner plays the others, the node with its logs and key packages, and the clock.

#[cfg(feature = "models")]
mod bridge;
mod driver;
mod format;
#[cfg(feature = "models")]
mod model_subject;
mod monitor;
mod node;
mod protocol;
mod random;
mod reference;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use crate::harness::{Family, Judged, Level, Subject, Suite, one_of, same};
use driver::Driver;
use format::{Delivery, Expect, Flaw, Input, Step};
use protocol::{Answer, Change, Kind, Op, Setup};
use reference::Reference;

/// The feature of an adapter that can copy what a member has saved, and put the copy back.
pub(crate) const RESTORE: &str = "restore";

/// Epochs and positions start no higher, so that every number of a case stays exact in JavaScript.
const HIGHEST_START: u64 = 1 << 52;

const WIDEST_GAP: u32 = 1 << 20;

pub(crate) struct Membership;

impl Suite for Membership {
    const NAME: &'static str = "membership";
    type Input = Input;
    type Expect = Expect;
    type Setup = Setup;
    type Op = Op;
    type Answer = Answer;
    type Reference = Reference;

    const FAMILIES: &'static [Family<Input>] = random::FAMILIES;

    fn expect(_: &Input) -> Expect {
        Expect::default()
    }

    fn validate(Input { setup, numbering, steps }: &Input, expect: &Expect) -> Result<(), String> {
        let members: BTreeSet<_> = setup.members.iter().map(String::as_str).collect();
        if members.is_empty() || members.len() < setup.members.len() || members.contains("") {
            return Err("input.setup.members: give distinct names that are not empty".into());
        }
        if setup.founders.is_empty() {
            return Err("input.setup.founders: a group needs a member".into());
        }
        if setup.grace == 0 {
            return Err("input.setup.grace: must be at least 1".into());
        }
        if setup.epoch > HIGHEST_START || numbering.after > HIGHEST_START {
            return Err("input: epochs and positions start at 2^52 at most".into());
        }
        if numbering.gap > WIDEST_GAP {
            return Err("input.numbering.gap: must be 2^20 at most".into());
        }

        let mut intents = BTreeSet::new();
        for (index, step) in steps.iter().enumerate() {
            if let Some(problem) = problem_with(step, &members, &mut intents) {
                return Err(format!("input.steps[{index}]: {problem}"));
            }
        }
        if let Some(unknown) = expect.intents.keys().find(|name| !intents.contains(name.as_str())) {
            return Err(format!("expect.intents: no step calls `{unknown}`"));
        }
        let mut named = expect.standing.keys().chain(expect.shown.keys());
        match named.find(|name| !members.contains(name.as_str())) {
            Some(unknown) => Err(format!("expect: `{unknown}` is not in input.setup.members")),
            None => Ok(()),
        }
    }

    fn needs(input: &Input) -> Vec<&'static str> {
        let mut steps = input.steps.iter();
        if steps.any(|step| matches!(step, Step::Backup { .. } | Step::Restore { .. })) {
            return vec![RESTORE];
        }
        Vec::new()
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        let mut driver = Driver::start(&input.setup, input.numbering, level, subject)?;
        for (index, step) in input.steps.iter().enumerate() {
            driver.take(step).map_err(|stop| stop.at(index, step))?;
        }
        driver.settle().map_err(|stop| stop.during("settling, after the last step"))?;
        if driver.is_over() {
            return Ok(());
        }

        for (member, standing) in &expect.standing {
            let what = format!("the last standing of {member}");
            same(&what, standing, &driver.view(member).standing)?;
        }
        for (member, shown) in &expect.shown {
            same(&format!("what {member} has shown"), shown, &driver.view(member).shown)?;
        }
        for (intent, allowed) in &expect.intents {
            let mut views = input.setup.members.iter().map(|member| driver.view(member));
            let outcome = views.find_map(|view| view.intents.get(intent).copied());
            one_of(&format!("the result of {intent}"), allowed, &outcome)?;
        }
        Ok(())
    }
}

/// Why `step` is not valid, if it is not. `intents` gathers the names that are taken.
fn problem_with<'a>(
    step: &'a Step,
    members: &BTreeSet<&str>,
    intents: &mut BTreeSet<&'a str>,
) -> Option<&'static str> {
    Some(match step {
        _ if step.member().is_some_and(|name| !members.contains(name)) => {
            "its member is not in input.setup.members"
        }
        Step::Call { intent, .. } | Step::Peer { intent, .. }
            if intent.is_empty() || !intents.insert(intent) =>
        {
            "the intent's name is empty or taken"
        }
        Step::Call { member, change: Change::Remove(names), .. } if names.contains(member) => {
            "a member cannot commit its own removal"
        }
        Step::Peer { kind, add, remove, .. }
            if *kind != Kind::Commit && !(add.is_empty() && remove.is_empty()) =>
        {
            "only a commit adds or removes"
        }
        Step::Publish { delivery: Delivery::Refused, .. } => {
            "the kind `intents` has the refusals of envelopes"
        }
        Step::SendWelcomes { delivery: Delivery::Delayed, .. }
        | Step::Upload { delivery: Delivery::Delayed, .. } => "only an envelope can be delayed",
        Step::Welcome { to, flaw: Some(Flaw::NextVersion), .. }
            if !members.contains(to.as_str()) =>
        {
            "only a member in input.setup.members has a version"
        }
        _ => return None,
    })
}
