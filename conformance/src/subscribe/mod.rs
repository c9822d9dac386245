//! Cases of the kind `subscribe`, for spec/subscribe.md. The adapter plays the node's side of one
//! stream, and the runner plays client, store, live feed and clock.

pub(crate) mod format;
mod keepalive;
mod ledger;
mod monitor;
mod reference;
mod store;
mod world;

use std::collections::BTreeMap;

use crate::Level;
use crate::kind::{Subject, Suite};
use crate::report::{Judged, Stop, one_of, same};
use format::{Answer, Binding, Ending, Expect, Frame, Input, Op, Setup, Step};
pub(crate) use reference::Reference;
pub(crate) use world::World;

/// Limits on a case, so that playing it takes bounded time and memory.
const MAX_SIZE: u32 = 65 << 20;
const MAX_WAIT_IN_KEEPALIVES: u32 = 1_000;

pub(crate) struct Subscribe;

impl Suite for Subscribe {
    const NAME: &'static str = "subscribe";
    type Input = Input;
    type Expect = Expect;
    type Setup = Setup;
    type Op = Op;
    type Answer = Answer;
    type Reference = Reference;

    fn validate(Input { setup, page, queue, steps }: &Input, _: &Expect) -> Result<(), String> {
        if setup.keepalive_ms < 4 || *page == Some(0) || *queue == Some(0) {
            return Err(
                "input: keepalive_ms must be at least 4, and page and queue at least 1".into()
            );
        }
        let publishes = steps.iter().any(|step| matches!(step, Step::Publish { .. }));
        let wrong_kind = |topic: &[u8], sequence| {
            setup.binding == Binding::V3 && topic.first().map(|&kind| kind.into()) != Some(sequence)
        };
        let mut newest = BTreeMap::new();
        for (index, step) in steps.iter().enumerate() {
            let problem = match step {
                Step::Store { .. } if publishes => "a case uses `store` or `publish`, not both",
                Step::Store { envelope } if envelope.size > MAX_SIZE => "the size is over 65 MiB",
                Step::Store { envelope: format::Envelope { topic, sequence, .. } }
                | Step::Publish { topic, sequence }
                    if wrong_kind(&topic.0, *sequence) =>
                {
                    "on v3 the sequence is the topic's kind"
                }
                Step::Store { envelope }
                    if newest.insert(envelope.sequence, envelope.id).unwrap_or_default()
                        >= envelope.id =>
                {
                    "the ids of a sequence must ascend from 1"
                }
                Step::Wait { ms } if ms / setup.keepalive_ms > MAX_WAIT_IN_KEEPALIVES => {
                    "the wait is longer than 1,000 keepalives"
                }
                _ => continue,
            };
            return Err(format!("input.steps[{index}]: {problem}"));
        }
        Ok(())
    }

    fn needs(Input { setup, steps, .. }: &Input) -> Vec<&'static str> {
        let binding = if setup.binding == Binding::V3 { "v3" } else { "d14n" };
        let limits = (!setup.limits.is_empty()).then_some("limits");
        let writes =
            steps.iter().any(|step| matches!(step, Step::Publish { .. })).then_some("writes");
        [Some(binding), limits, writes].into_iter().flatten().collect()
    }

    fn play(input: &Input, expect: &Expect, level: Level, subject: impl Subject<Self>) -> Judged {
        let mut world = World::start(input, level, subject)?;
        // Limits are the one cause of an ending that the monitor does not track.
        if expect.ending.contains(&Some(Ending::ResourceExhausted)) {
            world.allow(Ending::ResourceExhausted);
        }
        let mut frames = Vec::new();
        for (index, step) in input.steps.iter().enumerate() {
            frames.extend(world.take(step).map_err(|stop| stop.at(index, step))?);
        }
        frames.extend(world.settle().map_err(|stop| stop.during("settling, after the last step"))?);

        one_of("the ending", &expect.ending, &world.ended())?;
        let (mut completed, mut delivered) = (Vec::new(), Vec::new());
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
        match expect
            .delivered
            .iter()
            .all(|at| times(&delivered, at) >= times(&expect.delivered, at))
        {
            true => Ok(()),
            false => Err(Stop::mismatch("what was delivered", &expect.delivered, &delivered)),
        }
    }
}
