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
mod reference;
#[cfg(feature = "live")]
mod seen;
mod store;
#[cfg(feature = "live")]
mod trace;
mod validate;
mod validity;
#[cfg(feature = "live")]
pub(crate) mod wire;

use crate::harness::{Family, Judged, Level, Stop, Subject, Suite, one_of, same};
pub(crate) use driver::Driver;
use format::{Answer, Expect, Frame, Input, Op, Setup, Step};
#[cfg(feature = "live")]
pub(crate) use observer::{Observer, Timing, slack};
pub(crate) use reference::Reference;
pub(crate) use store::Store;
#[cfg(feature = "live")]
pub(crate) use trace::TRACE_FORMAT;
pub(crate) use validate::{StoreCheck, check_wait};

pub(crate) struct Subscribe;

impl Suite for Subscribe {
    const NAME: &'static str = "subscribe";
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

    fn validate(Input { setup, page, queue, steps }: &Input, _: &Expect) -> Result<(), String> {
        if setup.keepalive_ms < 4 || *page == Some(0) || *queue == Some(0) {
            return Err(
                "input: keepalive_ms must be at least 4, and page and queue at least 1".into()
            );
        }
        let publishes = steps.iter().any(|step| matches!(step, Step::Publish { .. }));
        let mut store = StoreCheck::new(setup.binding);
        for (index, step) in steps.iter().enumerate() {
            let checked = match step {
                Step::Store { .. } if publishes => {
                    Err("a case uses `store` or `publish`, not both")
                }
                Step::Store { envelope } => store.admit(envelope),
                Step::Publish { topic, sequence } => store.check_sequence(topic, *sequence),
                Step::Wait { ms } => check_wait(*ms, setup.keepalive_ms),
                _ => Ok(()),
            };
            checked.map_err(|problem| format!("input.steps[{index}]: {problem}"))?;
        }
        Ok(())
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

        // A node's own limits may cut a large case short, and it passes as far as it went.
        if level == Level::Core && driver.is_cut_short() {
            return Ok(());
        }
        one_of("the ending", &expect.ending, &driver.ended())?;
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
        let times = |list: &[_], position| list.iter().filter(|&other| other == position).count();
        if expect.delivered.iter().any(|at| times(&delivered, at) < times(&expect.delivered, at)) {
            return Err(Stop::mismatch("what was delivered", &expect.delivered, &delivered));
        }
        Ok(())
    }
}
