//! Cases of the kind `subscribe`, for spec/subscribe.md. The adapter plays the node's side of one
//! stream, and the runner plays client, store, live feed and clock.

#[cfg(feature = "models")]
mod bridge;
mod cause;
mod convert;
mod driver;
pub(crate) mod format;
mod keepalive;
mod ledger;
mod limits;
#[cfg(feature = "models")]
mod model_subject;
mod monitor;
#[cfg(feature = "live")]
mod observer;
mod random;
mod reference;
#[cfg(feature = "live")]
mod seen;
mod store;
#[cfg(test)]
mod tests;
#[cfg(feature = "live")]
mod trace;
mod validate;
mod validity;
#[cfg(feature = "live")]
pub(crate) mod wire;

use std::collections::BTreeMap;

use crate::harness::{Family, Judged, Level, Stop, Subject, Suite, one_of, same};
pub(crate) use driver::Driver;
use format::{Answer, Expect, Frame, Input, Op, Setup, Step};
#[cfg(feature = "live")]
pub(crate) use observer::{Observer, Timing, slack};
pub(crate) use reference::Reference;
#[cfg(any(feature = "live", test))]
pub(crate) use store::Store;
#[cfg(feature = "live")]
pub(crate) use trace::TRACE_FORMAT;
pub(crate) use validate::StoreCheck;

pub(crate) struct Subscribe;

impl Suite for Subscribe {
    const NAME: &'static str = "subscribe";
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

    fn validate(input: &Input, _: &Expect) -> Result<(), String> {
        validate::check_input(input)
    }

    fn needs(Input { setup, steps, .. }: &Input) -> Vec<&'static str> {
        let mut needs = vec![setup.binding.into()];
        if !setup.limits.is_empty() {
            needs.push("limits");
        }
        if steps.iter().any(|step| matches!(step, Step::Publish { .. })) {
            needs.push("writes");
        }
        needs
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        let mut driver = Driver::start(input, level, subject)?;
        let mut frames = Vec::new();
        for (index, step) in input.steps.iter().enumerate() {
            frames.extend(driver.take(step).map_err(|stop| stop.at(index, step))?);
        }
        frames
            .extend(driver.settle().map_err(|stop| stop.during("settling, after the last step"))?);

        // It passes as far as it went.
        if driver.is_cut_short() {
            return Ok(());
        }
        if level == Level::Hardened || expect.ending.iter().flatten().all(|end| end.is_core()) {
            one_of("the ending", &expect.ending, &driver.ended())?;
        }
        check_frames(expect, frames)
    }
}

fn check_frames(expect: &Expect, frames: Vec<Frame>) -> Judged {
    let mut completed = Vec::new();
    let mut delivered = Vec::new();
    for frame in frames {
        match frame {
            Frame::CatchupComplete(id) => completed.push(id),
            Frame::Envelopes { envelopes, .. } => {
                delivered.extend(envelopes.iter().map(format::Envelope::position));
            }
            _ => {}
        }
    }
    completed.sort();
    if let Some(expected) = &expect.completed {
        same("the list of acknowledged Mutates", expected, &completed)?;
    }
    let mut surplus: BTreeMap<_, i64> = BTreeMap::new();
    for position in &delivered {
        *surplus.entry(position).or_default() += 1;
    }
    for position in &expect.delivered {
        *surplus.entry(position).or_default() -= 1;
    }
    if surplus.values().any(|&times| times < 0) {
        return Err(Stop::mismatch("what was delivered", &expect.delivered, &delivered));
    }
    Ok(())
}
