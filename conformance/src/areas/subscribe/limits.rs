//! How much a stream uses of what a node may limit.
//!
//! XIP-83 lets a node choose its limits, so a stream that is large or fast may end with any error.
//! A hardened node has the limits of SUB-29, or those of a case's setup, exactly.

use std::collections::{BTreeMap, BTreeSet};

use super::format::{Binding, Cursor, Envelope, Limit, Mutate, Request};
use super::ledger::Ledger;
use super::store::is_deliverable;
use crate::harness::json::{Hex, Id};

/// The most removes in a Mutate, and envelopes in a batch or held, of a small stream.
const FEW: usize = 64;

/// How a stream stands to the node's limits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Load {
    /// No node that serves real clients has a limit this low.
    Small,
    /// It is within the limits of a hardened node.
    Large,
    /// Whether it passes one depends on how the node counts, or on limits that are not known.
    Unsure,
    Excessive,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Usage {
    /// The limits that differ from the defaults, if the node's limits are known.
    limits: Option<BTreeMap<Limit, usize>>,
    mutates: Second,
    pings: Second,
    /// What the feed has given for topics that are still gated.
    held: Vec<Envelope>,
    held_bytes: usize,
    /// What the adds of each topic and of each wave count, if the setup limits `topic_bytes`.
    topic_weights: BTreeMap<Hex, Amount>,
    wave_weights: BTreeMap<Id, Amount>,
}

/// The requests in a second that starts with the first of them.
#[derive(Clone, Default, PartialEq)]
struct Second {
    start: u64,
    requests: usize,
}

/// A quantity that nodes may count in more than one way.
#[derive(Clone, Copy, Default, PartialEq)]
struct Amount {
    least: usize,
    most: usize,
}

impl Usage {
    pub(super) fn with_limits(limits: BTreeMap<Limit, usize>) -> Self {
        Self { limits: Some(limits), ..Self::default() }
    }

    pub(super) fn has_own_limits(&self) -> bool {
        self.limits.as_ref().is_some_and(|limits| !limits.is_empty())
    }

    /// Counts a request towards its rate, and weighs it by itself.
    pub(super) fn request(&mut self, request: &Request, binding: Binding, now: u64) -> Load {
        match request {
            Request::Ping(_) => {
                let pings = self.pings.count(now);
                self.load(Limit::PingsPerSecond, Amount::exactly(pings))
            }
            Request::Mutate(Mutate { adds, removes, .. }) => {
                let mutates = self.mutates.count(now);
                let mut all_entries = Amount::default();
                for add in adds {
                    all_entries.add(entries(&add.cursor, binding));
                }
                self.load(Limit::MutatesPerSecond, Amount::exactly(mutates))
                    .max(self.load(Limit::Adds, Amount::exactly(adds.len())))
                    .max(self.load(Limit::CursorEntries, all_entries))
                    .max(self.load_of_count(removes.len()))
            }
            Request::Pong(_) | Request::Unknown | Request::UnknownVersion => Load::Small,
        }
    }

    /// Weighs the stream once `ledger` has applied `mutate`.
    pub(super) fn mutate(&mut self, mutate: &Mutate, starts_wave: bool, ledger: &Ledger) -> Load {
        if !self.held.is_empty() {
            let removed: BTreeSet<_> = mutate.removes.iter().collect();
            self.release(|topic| removed.contains(topic));
        }
        if !starts_wave {
            return Load::Small;
        }
        let registered = ledger.topics.len();
        let topics = Amount { least: registered, most: registered + ledger.lingering.len() };
        let mut load = self
            .load(Limit::Topics, topics)
            .max(self.load(Limit::Waves, Amount::exactly(ledger.waves.len())));
        if self.limits.as_ref().is_some_and(|limits| limits.contains_key(&Limit::TopicBytes)) {
            let bytes = self.topic_bytes(mutate.mutate_id, ledger);
            load = load.max(self.load(Limit::TopicBytes, bytes));
        }
        load
    }

    /// Weighs the stream once the live feed has given it `envelopes`.
    pub(super) fn feed(&mut self, envelopes: &[Envelope], ledger: &Ledger) -> Load {
        let before = self.held.len();
        for envelope in envelopes.iter().filter(|envelope| ledger.is_gated(&envelope.topic)) {
            self.held_bytes += envelope.size as usize;
            self.held.push(envelope.clone());
        }
        if self.held.len() == before {
            return Load::Small;
        }
        let mut bytes = Amount { least: 0, most: self.held_bytes };
        if self.load(Limit::GatedBytes, bytes) == Load::Unsure {
            // A node need not hold what it has sent, or what its scan is sure to find.
            let needed = self.held.iter().filter(|e| is_deliverable(e) && ledger.is_news(e));
            bytes.least = needed.map(|envelope| envelope.size as usize).sum();
        }
        self.load(Limit::GatedBytes, bytes).max(self.load_of_count(self.held.len()))
    }

    /// Weighs a page of the store, or a batch of the feed, by itself.
    pub(super) fn batch(&self, envelopes: &[Envelope]) -> Load {
        let bytes: usize = envelopes.iter().map(|envelope| envelope.size as usize).sum();
        if bytes > small(Limit::GatedBytes) {
            return self.large();
        }
        self.load_of_count(envelopes.len())
    }

    /// Forgets what was held for these topics.
    pub(super) fn release(&mut self, is_released: impl Fn(&Hex) -> bool) {
        self.held.retain(|envelope| !is_released(&envelope.topic));
        self.held_bytes = self.held.iter().map(|envelope| envelope.size as usize).sum();
    }

    fn topic_bytes(&mut self, new_wave: Id, ledger: &Ledger) -> Amount {
        let mut added = Amount::default();
        for topic in &ledger.waves[&new_wave].topics {
            let Amount { least, most } = entries(&ledger.topics[topic].floor, ledger.binding);
            let fixed = topic.len() + 32;
            let weight = Amount { least: fixed + 16 * least, most: fixed + 16 * most };
            self.topic_weights.insert(topic.clone(), weight);
            added.add(weight);
        }
        self.wave_weights.insert(new_wave, added);

        let mut total = Amount::default();
        for topic in ledger.topics.keys() {
            total.add(self.topic_weights[topic]);
        }
        for topic in ledger.lingering.keys() {
            total.most += self.topic_weights[topic].most;
        }
        for (id, wave) in &ledger.waves {
            let weight = self.wave_weights[id];
            // A wave that has lost all its topics may have ended before the node counts.
            total.add(if wave.topics.is_empty() { Amount { least: 0, ..weight } } else { weight });
        }
        total
    }

    fn load(&self, limit: Limit, Amount { least, most }: Amount) -> Load {
        if let Some(limits) = &self.limits {
            let allowed = limits.get(&limit).copied().unwrap_or(default(limit));
            if least > allowed {
                return Load::Excessive;
            }
            if most > allowed {
                return Load::Unsure;
            }
            // A node that misses a limit of its setup by a little has broken only SUB-29.
            if limits.contains_key(&limit) {
                return Load::Large;
            }
        }
        if most > small(limit) { self.large() } else { Load::Small }
    }

    fn load_of_count(&self, count: usize) -> Load {
        if count > FEW { self.large() } else { Load::Small }
    }

    fn large(&self) -> Load {
        if self.limits.is_some() { Load::Large } else { Load::Unsure }
    }
}

/// The limit of a hardened node.
fn default(limit: Limit) -> usize {
    match limit {
        Limit::Adds => 100_000,
        Limit::CursorEntries | Limit::Topics => 1_000_000,
        Limit::TopicBytes => 256 << 20,
        Limit::Waves => 256,
        Limit::GatedBytes => 64 << 20,
        Limit::MutatesPerSecond | Limit::PingsPerSecond => 1_000,
    }
}

/// The most that a small and slow stream uses.
fn small(limit: Limit) -> usize {
    match limit {
        Limit::Adds | Limit::CursorEntries | Limit::Topics => FEW,
        Limit::TopicBytes | Limit::GatedBytes => 1 << 20,
        Limit::Waves => 8,
        Limit::MutatesPerSecond | Limit::PingsPerSecond => 10,
    }
}

/// An entry of 0 says nothing, and on v3 a cursor is one number even if it is empty.
fn entries(cursor: &Cursor, binding: Binding) -> Amount {
    let telling = cursor.values().filter(|&&id| id != Id(0)).count();
    match binding {
        Binding::V3 => Amount {
            least: usize::from(cursor.len() == 1 && telling == 1),
            most: cursor.len().max(1),
        },
        Binding::D14n => Amount { least: telling, most: cursor.len() },
    }
}

impl Second {
    /// Counts a request, and returns how many its second now holds.
    fn count(&mut self, now: u64) -> usize {
        if self.requests == 0 || now.saturating_sub(self.start) >= 1_000 {
            *self = Self { start: now, requests: 0 };
        }
        self.requests += 1;
        self.requests
    }
}

impl Amount {
    fn exactly(count: usize) -> Self {
        Self { least: count, most: count }
    }

    fn add(&mut self, other: Self) {
        self.least += other.least;
        self.most += other.most;
    }
}
