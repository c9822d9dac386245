//! Limits on a case, so that it makes sense, and playing it takes bounded time and memory.

use std::collections::BTreeMap;

use super::format::{Binding, Envelope, Input, Step, StoreMany};
use crate::harness::json::{Hex, Id};

pub(super) const MAX_SIZE: u32 = 65 << 20;

/// The most envelopes that the `store_many` steps of one case stand for.
const MAX_MANY: u64 = 200_000;

type Checked = Result<(), &'static str>;

pub(super) fn check_input(Input { setup, page, queue, steps }: &Input) -> Result<(), String> {
    if setup.keepalive_ms < 4 || *page == Some(0) || *queue == Some(0) {
        return Err("input: keepalive_ms must be at least 4, and page and queue at least 1".into());
    }
    let publishes = steps.iter().any(|step| matches!(step, Step::Publish { .. }));
    let mut store = StoreCheck::new(setup.binding);
    for (index, step) in steps.iter().enumerate() {
        let checked = match step {
            Step::Store { .. } | Step::StoreMany(_) | Step::Meanwhile { .. } if publishes => {
                Err("a case uses `store` or `publish`, not both")
            }
            Step::Store { envelope } => store.admit(envelope),
            Step::StoreMany(many) => store.admit_many(many),
            Step::Meanwhile { envelopes } => store.admit_all(envelopes.iter().cloned()),
            Step::Publish { topic, sequence } => store.check_sequence(topic, *sequence),
            Step::Wait { ms } | Step::Idle { ms } => check_wait(*ms, setup.keepalive_ms),
            _ => Ok(()),
        };
        checked.map_err(|problem| format!("input.steps[{index}]: {problem}"))?;
    }
    Ok(())
}

/// Checks the envelopes of a case, in the order in which it stores them.
pub(crate) struct StoreCheck {
    binding: Binding,
    newest: BTreeMap<u32, Id>,
    many: u64,
}

impl StoreCheck {
    pub(crate) fn new(binding: Binding) -> Self {
        Self { binding, newest: BTreeMap::new(), many: 0 }
    }

    pub(crate) fn admit(&mut self, envelope: &Envelope) -> Checked {
        self.check_sequence(&envelope.topic, envelope.sequence)?;
        if self.newest.insert(envelope.sequence, envelope.id).unwrap_or_default() >= envelope.id {
            return Err("the ids of a sequence must ascend from 1");
        }
        if envelope.size > MAX_SIZE { Err("the size is over 65 MiB") } else { Ok(()) }
    }

    fn admit_many(&mut self, many: &StoreMany) -> Checked {
        self.many += u64::from(many.count);
        if self.many > MAX_MANY {
            return Err("`store_many` stores more than 200,000 envelopes in all");
        }
        self.admit_all(many.envelopes())
    }

    fn admit_all(&mut self, envelopes: impl Iterator<Item = Envelope>) -> Checked {
        for envelope in envelopes {
            self.admit(&envelope)?;
        }
        Ok(())
    }

    fn check_sequence(&self, topic: &Hex, sequence: u32) -> Checked {
        let fits = self.binding != Binding::V3
            || topic.0.first().map(|&kind| kind.into()) == Some(sequence);
        if fits { Ok(()) } else { Err("on v3 the sequence is the topic's kind") }
    }
}

fn check_wait(ms: u32, keepalive_ms: u32) -> Checked {
    if ms / keepalive_ms > 1_000 { Err("the wait is longer than 1,000 keepalives") } else { Ok(()) }
}
