//! Cases of the kind `connection`, for spec/connection.md. The adapter plays a subscription, and the
//! runner plays its caller, the link, the node and the clock.

#[cfg(feature = "models")]
mod bridge;
mod driver;
pub(crate) mod format;
mod log;
#[cfg(feature = "models")]
mod model_subject;
mod monitor;
mod node;
mod random;
mod reference;
mod settle;
#[cfg(test)]
mod tests;
mod validate;

use crate::areas::subscribe::format::Ending;
use crate::harness::{Family, Judged, Level, Stop, Subject, Suite, same};
pub(crate) use driver::Driver;
use format::{Answer, Expect, Input, Op, Output, Setup, Step};
pub(crate) use reference::Reference;

/// The statuses that every adapter knows. The others are for one that supports `statuses`.
const COMMON_STATUSES: &[Ending] = &[
    Ending::Ok,
    Ending::InvalidArgument,
    Ending::DeadlineExceeded,
    Ending::ResourceExhausted,
    Ending::Aborted,
    Ending::Unimplemented,
    Ending::Unavailable,
];

/// After these the same request would fail again (CON-23).
const LASTING_REFUSALS: [Ending; 4] = [
    Ending::InvalidArgument,
    Ending::Unimplemented,
    Ending::PermissionDenied,
    Ending::Unauthenticated,
];

pub(crate) struct Connection;

impl Suite for Connection {
    const NAME: &'static str = "connection";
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
        validate::check(input)
    }

    fn needs(input: &Input) -> Vec<&'static str> {
        let mut needs = vec![input.setup.binding.into()];
        let has_rare_status = input
            .steps
            .iter()
            .any(|step| matches!(step, Step::End { status } if !COMMON_STATUSES.contains(status)));
        if has_rare_status {
            needs.push("statuses");
        }
        needs
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        if validate::adds_a_topic_twice(input) {
            return Err(Stop::skipped("no rule says what a list that adds a topic twice means"));
        }
        let mut judged = play_steps(input, expect, level, subject);
        // Such a node breaks XIP-83, so it shows no breach of a core rule. A play at `Core` may.
        if let Err(stop) = &mut judged
            && input.replays_by_topic(level)
            && stop.level() == Some(Level::Core)
        {
            stop.failure.broken = Some("CON-32");
        }
        judged
    }
}

fn play_steps(
    input: &Input,
    expect: &Expect,
    level: Level,
    subject: impl Subject<Connection>,
) -> Judged {
    let (mut driver, mut outputs) = Driver::start(input, level, subject)?;
    for (index, step) in input.steps.iter().enumerate() {
        outputs.extend(driver.take(step).map_err(|stop| stop.at(index, step))?);
    }
    let settled = driver.take(&Step::Settle {});
    outputs.extend(settled.map_err(|stop| stop.during("settling, after the last step"))?);
    if let Some(reason) = driver.reason_for_giving_up() {
        return Err(Stop::skipped(format!(
            "the client gives up after a fault (`{reason}`), so its resuming is not tested"
        )));
    }

    let calls = outputs.iter().filter(|output| matches!(output, Output::Dial)).count();
    let envelopes = outputs.iter().filter(|output| matches!(output, Output::Envelope(_))).count();
    same("the number of calls", &expect.calls.unwrap_or(calls), &calls)?;
    same("the number of envelopes", &expect.envelopes.unwrap_or(envelopes), &envelopes)
}
