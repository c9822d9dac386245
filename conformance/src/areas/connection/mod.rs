//! Cases of the kind `connection`, for spec/connection.md. The adapter plays a subscription, and the
//! runner plays its caller, the link, the node and the clock.

#[cfg(feature = "models")]
mod bridge;
mod driver;
pub(crate) mod format;
#[cfg(feature = "models")]
mod model_subject;
mod monitor;
mod node;
mod reference;
#[cfg(test)]
mod tests;
mod timing;

use crate::areas::subscribe::{StoreCheck, check_wait};
use crate::harness::{Family, Judged, Level, Subject, Suite, same};
pub(crate) use driver::Driver;
use format::{Answer, Expect, Input, Op, Output, Setup, Step};
pub(crate) use reference::Reference;

pub(crate) struct Connection;

impl Suite for Connection {
    const NAME: &'static str = "connection";
    type Input = Input;
    type Expect = Expect;
    type Setup = Setup;
    type Op = Op;
    type Answer = Answer;
    type Reference = Reference;

    const FAMILIES: &'static [Family<Input>] = &[];

    fn expect(_: &Input) -> Expect {
        Expect::default()
    }

    fn validate(input: &Input, _: &Expect) -> Result<(), String> {
        let mut store = StoreCheck::new(input.setup.binding);
        for (index, step) in input.steps.iter().enumerate() {
            let checked = match step {
                Step::Store { envelope } => store.admit(envelope),
                Step::Wait { ms } => check_wait(*ms, timing::keepalive(input.keepalive_ms)),
                _ => Ok(()),
            };
            checked.map_err(|problem| format!("input.steps[{index}]: {problem}"))?;
        }
        Ok(())
    }

    fn needs(input: &Input) -> Vec<&'static str> {
        vec![input.setup.binding.into()]
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        let (mut driver, mut outputs) = Driver::start(input, level, subject)?;
        for (index, step) in input.steps.iter().enumerate() {
            outputs.extend(driver.take(step).map_err(|stop| stop.at(index, step))?);
        }
        outputs
            .extend(driver.settle().map_err(|stop| stop.during("settling, after the last step"))?);

        let calls = outputs.iter().filter(|output| matches!(output, Output::Dial)).count();
        let envelopes =
            outputs.iter().filter(|output| matches!(output, Output::Envelope(_))).count();
        same("the number of calls", &expect.calls.unwrap_or(calls), &calls)?;
        same("the number of envelopes", &expect.envelopes.unwrap_or(envelopes), &envelopes)
    }
}
