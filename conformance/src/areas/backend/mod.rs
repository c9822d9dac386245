//! Cases of the kind `backend`, for the streams of spec/backend.md. The adapter plays the server side of one
//! stream, and the runner plays the client, the store, the tailer and the clock.

#[cfg(feature = "models")]
mod bridge;
mod clock;
mod driver;
pub(crate) mod format;
mod log;
#[cfg(feature = "models")]
mod model_subject;
mod monitor;
mod random;
mod reads;
mod reference;
mod requests;
#[cfg(test)]
mod tests;

use crate::harness::{Family, Judged, Level, Subject, Suite, same};
use driver::Driver;
use format::{Answer, Expect, Input, Op, Setup, Step};
pub(crate) use log::Log;
pub(crate) use monitor::Monitor;
use reference::Reference;

/// The feature of an adapter that can play a SubscribeStatic call.
pub(super) const STATIC: &str = "static";

/// The most envelopes that a case may store.
const MOST_ENVELOPES: u64 = 100_000;

pub(crate) struct Backend;

impl Suite for Backend {
    const NAME: &'static str = "backend";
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
        if setup.keepalive_ms == 0 || setup.pong_wait_ms == 0 {
            return Err("input.setup: keepalive_ms and pong_wait_ms must be above 0".into());
        }
        let stored = steps.iter().map(|step| match step {
            Step::Store { more, .. } => 1 + u64::from(*more),
            _ => 0,
        });
        if stored.sum::<u64>() > MOST_ENVELOPES {
            return Err(format!(
                "input.steps: a case may store at most {MOST_ENVELOPES} envelopes"
            ));
        }
        Ok(())
    }

    fn needs(input: &Input) -> Vec<&'static str> {
        if input.setup.static_topics.is_some() { vec![STATIC] } else { Vec::new() }
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        let mut driver = Driver::start(&input.setup, level, subject)?;
        let mut judged = play_steps(&mut driver, input, expect);
        // XMTP's backend assumes that no read is so stale, so this shows no breach of a core rule. A play at
        // `Core` may.
        if let Err(stop) = &mut judged
            && driver.has_read_stale()
            && stop.level() == Some(Level::Core)
        {
            stop.failure.broken = Some("BKD-40");
        }
        judged
    }
}

fn play_steps(
    driver: &mut Driver<impl Subject<Backend>>,
    input: &Input,
    expect: &Expect,
) -> Judged {
    for (index, step) in input.steps.iter().enumerate() {
        driver.take(step).map_err(|stop| stop.at(index, step))?;
    }
    driver.take(&Step::Settle {}).map_err(|stop| stop.during("settling, after the last step"))?;
    match expect.ending {
        Some(ending) => same("the stream's status", &Some(ending), &driver.ending()),
        None => Ok(()),
    }
}
