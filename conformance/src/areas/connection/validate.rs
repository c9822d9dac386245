//! Limits on a case, so that it makes sense, and playing it takes bounded time and memory.

use std::collections::BTreeSet;

use super::format::{Command, Input, Step};
use super::monitor::keepalive;
use crate::areas::subscribe::StoreCheck;
use crate::areas::subscribe::format::{Binding, Envelope};
use crate::harness::json::Id;

const MAX_ENVELOPES: u64 = 100_000;
const MAX_BYTES: u64 = 1 << 30;

type Checked = Result<(), &'static str>;

pub(super) fn check(input: &Input) -> Result<(), String> {
    if input.by_topic && input.setup.binding != Binding::V3 {
        return Err("input.by_topic: only the v3 node replays topic by topic".into());
    }
    let mut world = World {
        store: StoreCheck::new(input.setup.binding),
        keepalive_ms: input.keepalive_ms,
        envelopes: 0,
        bytes: 0,
    };
    for (index, step) in input.steps.iter().enumerate() {
        world.admit(step).map_err(|problem| format!("input.steps[{index}]: {problem}"))?;
    }
    Ok(())
}

/// What the steps so far have made.
struct World {
    store: StoreCheck,
    keepalive_ms: u32,
    envelopes: u64,
    bytes: u64,
}

impl World {
    fn admit(&mut self, step: &Step) -> Checked {
        match step {
            Step::Store { envelope, more } => self.store(envelope, (*more).into())?,
            Step::Keepalive { ms } => self.keepalive_ms = *ms,
            Step::Wait { ms } if u64::from(*ms) / keepalive(self.keepalive_ms) > 1_000 => {
                return Err("the wait is longer than 1,000 keepalives");
            }
            _ => {}
        }
        Ok(())
    }

    fn store(&mut self, first: &Envelope, more: u64) -> Checked {
        self.store.admit(first)?;
        if more == 0 {
            return Ok(());
        }
        self.envelopes += 1 + more;
        self.bytes += (1 + more) * u64::from(first.size);
        if self.envelopes > MAX_ENVELOPES || self.bytes > MAX_BYTES {
            return Err("the steps with `more` store at most 100,000 envelopes and 1 GiB");
        }
        let last = first.id.0.checked_add(more).ok_or("the last id is over 64 bits")?;
        self.store.admit(&Envelope { id: Id(last), ..first.clone() })
    }
}

/// Nothing says which of two cursors in one list would count.
pub(super) fn adds_a_topic_twice(input: &Input) -> bool {
    let mut lists = vec![&input.setup.topics];
    for step in &input.steps {
        if let Step::Caller { command: Command::Add(adds) } = step {
            lists.push(adds);
        }
    }
    lists
        .iter()
        .any(|adds| BTreeSet::from_iter(adds.iter().map(|add| &add.topic)).len() < adds.len())
}
