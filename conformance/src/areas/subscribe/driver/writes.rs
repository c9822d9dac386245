//! The store's transactions, for a node that orders its own writes.

use std::collections::BTreeMap;

use super::Driver;
use crate::areas::subscribe::Subscribe;
use crate::areas::subscribe::format::{Envelope, Event};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, Subject, require};

#[derive(Clone, Default)]
pub(super) struct Writes {
    /// What publishers have handed over, by write number. An id of 0 is not assigned yet.
    envelopes: Vec<Envelope>,
    /// The last id that each sequence has given out.
    counters: BTreeMap<u32, u64>,
    /// The write numbers of each open transaction.
    transactions: Vec<Vec<u32>>,
}

impl Writes {
    /// Gives the writes of a new transaction the next ids of their sequences.
    pub(super) fn begin(&mut self, writes: Vec<u32>) -> Judged {
        for &write in &writes {
            let envelope = self.envelopes.get_mut((write as usize).wrapping_sub(1));
            let Some(envelope @ Envelope { id: Id(0), .. }) = envelope else {
                return Err(Stop::failed(format!("write {write} is not waiting to start")));
            };
            let counter = self.counters.entry(envelope.sequence).or_default();
            *counter += 1;
            envelope.id = Id(*counter);
        }
        if !writes.is_empty() {
            self.transactions.push(writes);
        }
        Ok(())
    }
}

impl<S: Subject<Subscribe>> Driver<S> {
    pub(super) fn publish(&mut self, topic: &Hex, sequence: u32) -> Judged {
        let envelopes = &mut self.writes.envelopes;
        envelopes.push(Envelope::new(topic.clone(), sequence, Id(0)));
        let write = envelopes.len() as u32;
        self.tell(Event::Publish { write, topic: topic.clone(), sequence })
    }

    pub(super) fn commit(&mut self, write: u32) -> Judged {
        let Writes { envelopes, transactions, .. } = &mut self.writes;
        let Some(index) = transactions.iter().position(|writes| writes.contains(&write)) else {
            return Ok(());
        };
        let writes = transactions.remove(index);
        // A reader that has seen a higher id would never come back for this one.
        let visible = self.store.ceiling();
        for envelope in writes.iter().map(|&write| &envelopes[write as usize - 1]) {
            if !envelope.is_above(&visible) {
                let is_core = self.level == Level::Core;
                require!(is_core, "SUB-32", "{envelope} appears after a higher id");
                // The core rules assume such a store.
                self.is_abandoned = true;
            }
            self.store.insert(envelope.clone());
        }
        let sequence = envelopes[write as usize - 1].sequence;
        self.tell(Event::Written { sequence, writes })
    }

    pub(super) fn commit_all(&mut self) -> Judged {
        while let Some(&write) = self.writes.transactions.first().and_then(|all| all.first()) {
            self.commit(write)?;
        }
        let waiting = self.writes.envelopes.iter().position(|envelope| envelope.id == Id(0));
        if let Some(index) = waiting {
            let is_excused = self.is_over() || self.level == Level::Core;
            require!(is_excused, "SUB-32", "write {} never gets its turn", index + 1);
        }
        Ok(())
    }
}
