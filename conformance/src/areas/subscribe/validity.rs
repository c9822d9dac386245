//! Whether a node must accept a Mutate, must refuse it, or may do either.

use std::collections::BTreeSet;

use super::format::{Add, Binding, Mutate};
use super::ledger::{LIVE, Ledger};
use crate::harness::json::Hex;

pub(super) enum Validity {
    Valid,
    /// It has a kind of topic that only a hardened node must serve.
    Uncommon,
    /// Any node may refuse it or not.
    Open,
    /// Only a hardened node must refuse it.
    Malformed,
    /// Every node must refuse it, by this requirement.
    Invalid(&'static str),
}

impl Validity {
    pub(super) fn of(mutate: &Mutate, ledger: &Ledger) -> Self {
        let Mutate { mutate_id, removes, adds, history_only } = mutate;
        // A topic's first byte is its kind. A node must serve some kinds, and may serve more.
        let (last_hardened, last_possible) = match ledger.binding {
            Binding::V3 => (1, 1),
            Binding::D14n => (5, 254),
        };
        let named = removes.iter().chain(adds.iter().map(|add| &add.topic));
        let highest_kind = named.clone().map(kind).max().unwrap_or(0);
        let removed: BTreeSet<_> = removes.iter().collect();
        let mut not_removed = adds.iter().filter(|add| !removed.contains(&add.topic));

        // The id tags the wave's frames, so it must differ from the live tag and from open waves'.
        if (*mutate_id == LIVE && !adds.is_empty()) || ledger.waves.contains_key(mutate_id) {
            Self::Invalid("SUB-6")
        } else if adds.iter().any(|add| kind(&add.topic) > last_possible) {
            Self::Invalid("SUB-25")
        } else if not_removed.any(|add| overlaps(add, *history_only, ledger)) {
            Self::Invalid("SUB-20")
        } else if highest_kind > last_possible || named.clone().any(|topic| topic.len() < 2) {
            Self::Malformed
        } else if highest_kind > last_hardened || adds.iter().any(|add| may_refuse(add, ledger)) {
            Self::Open
        } else if highest_kind > 1 {
            Self::Uncommon
        } else {
            Self::Valid
        }
    }
}

fn kind(topic: &Hex) -> u8 {
    topic.first().copied().unwrap_or(0)
}

/// Whether the add is `history_only` and its topic is followed, or its topic's `history_only` replay
/// is unfinished.
fn overlaps(add: &Add, history_only: bool, ledger: &Ledger) -> bool {
    match ledger.topics.get(&add.topic) {
        Some(registered) if registered.history_only => !registered.is_announced,
        Some(_) => history_only,
        None => false,
    }
}

/// Whether a replay of the topic may still be running, or the cursor overflows a signed integer.
fn may_refuse(add: &Add, ledger: &Ledger) -> bool {
    ledger.topics.get(&add.topic).is_some_and(|registration| registration.history_only)
        || ledger.lingering.contains_key(&add.topic)
        || add.cursor.iter().any(|(sequence, id)| sequence.0 >= 1 << 31 || id.0 >= 1 << 63)
}
