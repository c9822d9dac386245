//! Limits on a case, so that it makes sense, and playing it takes bounded time and memory.

use std::collections::BTreeMap;

use super::format::{Binding, Envelope};
use crate::harness::json::{Hex, Id};

pub(super) const MAX_SIZE: u32 = 65 << 20;

type Checked = Result<(), &'static str>;

/// Checks the envelopes of a case, in the order in which it stores them.
pub(crate) struct StoreCheck {
    binding: Binding,
    newest: BTreeMap<u32, Id>,
}

impl StoreCheck {
    pub(crate) fn new(binding: Binding) -> Self {
        Self { binding, newest: BTreeMap::new() }
    }

    pub(crate) fn admit(&mut self, envelope: &Envelope) -> Checked {
        self.check_sequence(&envelope.topic, envelope.sequence)?;
        if self.newest.insert(envelope.sequence, envelope.id).unwrap_or_default() >= envelope.id {
            return Err("the ids of a sequence must ascend from 1");
        }
        if envelope.size > MAX_SIZE { Err("the size is over 65 MiB") } else { Ok(()) }
    }

    pub(super) fn check_sequence(&self, topic: &Hex, sequence: u32) -> Checked {
        let fits = self.binding != Binding::V3
            || topic.0.first().map(|&kind| kind.into()) == Some(sequence);
        if fits { Ok(()) } else { Err("on v3 the sequence is the topic's kind") }
    }
}

pub(crate) fn check_wait(ms: u32, keepalive_ms: u32) -> Checked {
    if ms / keepalive_ms > 1_000 { Err("the wait is longer than 1,000 keepalives") } else { Ok(()) }
}
