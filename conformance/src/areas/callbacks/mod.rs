//! Cases of the kind `callbacks`, for spec/callbacks.md. The adapter decides what is reported and
//! when, and the runner plays the rounds, the host and the clock.

#[cfg(feature = "models")]
mod bridge;
mod driver;
pub(crate) mod format;
pub(crate) mod host;
mod ledger;
mod monitor;
mod random;
mod reference;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use crate::harness::{Family, Judged, Level, Stop, Subject, Suite, same};
pub(crate) use driver::Driver;
use format::{Answer, Call, Expect, Input, Op, Output, Setup};
pub(crate) use reference::Reference;

pub(crate) struct Callbacks;

impl Suite for Callbacks {
    const NAME: &'static str = "callbacks";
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

    fn validate(Input { setup, steps }: &Input, _: &Expect) -> Result<(), String> {
        let groups = BTreeSet::from_iter(&setup.groups);
        match steps.iter().position(|step| !groups.contains(step.group())) {
            Some(index) => {
                Err(format!("input.steps[{index}]: its group is not in input.setup.groups"))
            }
            None => Ok(()),
        }
    }

    fn needs(_: &Input) -> Vec<&'static str> {
        Vec::new()
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        if input.setup.timeout_ms == Some(0) {
            return Err(Stop::skipped("no rule says what a timeout of 0 means"));
        }
        let mut driver = Driver::start(&input.setup, level, subject)?;
        let mut outputs = Vec::new();
        for (index, step) in input.steps.iter().enumerate() {
            outputs.extend(driver.take(step).map_err(|stop| stop.at(index, step))?);
        }
        outputs
            .extend(driver.settle().map_err(|stop| stop.during("settling, after the last step"))?);

        let mut reported = Vec::new();
        for output in outputs {
            if let Output::Call(Call { new, catch_up: false, .. }) = output {
                reported.push(new);
            }
        }
        same("what is reported", expect.reported.as_ref().unwrap_or(&reported), &reported)
    }
}
