//! The seam: takes each topic from history to live traffic, with no gap and no repeat.
//!
//! A wave gates its topics before it reads its ceiling. So an envelope is at most at the ceiling,
//! and the scan finds it, or it is dispatched after the gate, and the feed carries it (SUB-9). It
//! may be both, and then the topic's floor drops the second copy (SUB-10).

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::outbox::Outbox;
use super::plan::Plan;
use super::registration::{Registration, State, weight};
use super::wave::Wave;
use super::{
    Config, Cursor, Envelope, Frame, Mutate, Output, ReadId, Row, Scan, SubscribeError, Topic,
};

/// The tag of the live lane.
const LIVE: u64 = 0;

/// A stream's topics and waves. Every wave owns a topic, and every owner is in `waves`.
#[derive(Clone, Debug, Default)]
pub(super) struct Delivery {
    /// Clients choose the keys, so the hasher must stay a keyed one.
    topics: IndexMap<Topic, Registration>,
    /// The total weight of `topics`.
    registered_weight: usize,
    /// The unfinished waves by `mutate_id`, oldest first.
    waves: IndexMap<u64, Wave>,
    /// The waves whose next read has not started. Every other wave has one outstanding.
    due: BTreeSet<ReadId>,
    waves_started: u64,
    /// The size of all that the waves hold.
    gated_bytes: usize,
}

impl Delivery {
    /// Applies a Mutate. If that starts a wave, its topics are gated from here on.
    pub(super) fn mutate(
        &mut self,
        mutate: Mutate,
        config: &Config,
        out: &mut Outbox,
    ) -> Result<(), SubscribeError> {
        let Plan { mutate_id, ends, begins, state } =
            Plan::new(mutate, config, &self.topics, &self.waves, self.registered_weight)?;

        // A watched topic that ends and begins again stays in the feed throughout.
        let mut unwatch = IndexSet::new();
        let mut watch = Vec::with_capacity(begins.len());
        for topic in ends {
            if self.unregister(&topic).is_some_and(State::is_watched) {
                unwatch.insert(topic);
            }
        }
        self.topics.reserve(begins.len());
        for (topic, cursor) in &begins {
            let weight = weight((topic, cursor));
            self.registered_weight += weight;
            self.topics
                .insert(topic.clone(), Registration { state, floor: cursor.clone(), weight });
            if state.is_watched() && !unwatch.swap_remove(topic) {
                watch.push(topic.clone());
            }
        }
        if !unwatch.is_empty() {
            out.push(Output::Unwatch(unwatch.into_iter().collect()));
        }
        if !watch.is_empty() {
            out.push(Output::Watch(watch));
        }

        self.shrink();
        self.end_emptied_waves(out);
        if begins.is_empty() {
            out.send(Frame::CatchupComplete(mutate_id));
        } else {
            self.waves_started += 1;
            let read = ReadId { serial: self.waves_started, mutate_id };
            self.waves.insert(mutate_id, Wave::new(read, begins));
            self.due.insert(read);
        }
        Ok(())
    }

    /// Sends the envelopes of live topics, and holds those of gated ones (SUB-15, SUB-17).
    pub(super) fn live(
        &mut self,
        envelopes: Vec<Envelope>,
        config: &Config,
        out: &mut Outbox,
    ) -> Result<(), SubscribeError> {
        let mut live = Vec::new();
        for envelope in envelopes.into_iter().filter(|envelope| fits(envelope, config)) {
            // The feed lags, so it may carry a topic that has been removed since (SUB-4).
            let Some(registration) = self.topics.get_mut(&envelope.topic) else { continue };
            match registration.state {
                State::Live if registration.floor.raise(envelope.position) => live.push(envelope),
                State::Gated(wave) => self.hold(wave, envelope, config.limits.gated_bytes)?,
                State::Live | State::History(_) => {}
            }
        }
        out.send_envelopes(LIVE, live);
        Ok(())
    }

    /// Pins the upper bound of a wave's scan.
    pub(super) fn ceiling(&mut self, read: ReadId, ceiling: Cursor, config: &Config) {
        let Some(wave @ Wave { scan: None, .. }) = self.awaiting(read) else { return };
        let topics = Arc::clone(&wave.topics);
        wave.scan = Some(Scan { topics, ceiling, after: None, limit: config.page_rows.max(1) });
        self.due.insert(read);
    }

    /// Sends a page of a wave's scan, and ends the wave if it is the last.
    pub(super) fn page(
        &mut self,
        read: ReadId,
        rows: Vec<Row>,
        more: bool,
        config: &Config,
        out: &mut Outbox,
    ) {
        let Some(Wave { scan: Some(scan), .. }) = self.awaiting(read) else { return };
        scan.after = rows.last().map(Row::position).or(scan.after);

        let envelopes = rows.into_iter().filter_map(Row::into_envelope);
        self.replay(read.mutate_id, envelopes.filter(|e| fits(e, config)).collect(), out);
        if more {
            self.due.insert(read);
        } else {
            self.fold_and_open(read.mutate_id, out);
        }
    }

    /// A wave that cannot read is never acknowledged (SUB-27).
    pub(super) fn read_failed(&mut self, read: ReadId) -> Result<(), SubscribeError> {
        match self.awaiting(read) {
            Some(_) => Err(SubscribeError::ReadFailed(read.mutate_id)),
            None => Ok(()),
        }
    }

    /// Starts the next read of every wave that has none outstanding.
    pub(super) fn start_reads(&mut self, out: &mut Outbox) {
        while let Some(read) = self.due.pop_first() {
            out.push(self.waves[&read.mutate_id].next_read());
        }
    }

    #[cfg(feature = "node")]
    pub(super) fn memory(&self) -> usize {
        /// A topic's entries in the tables of the session and of a shell's live feed.
        const TABLE_BYTES: usize = 200;
        /// A held envelope, with the room that its list keeps to grow.
        const HELD_BYTES: usize = 2 * size_of::<Envelope>();

        let waves = self.waves.values().map(|wave| wave.weight + wave.held_count * HELD_BYTES);
        self.topics.len() * TABLE_BYTES + self.registered_weight + waves.sum::<usize>()
    }

    pub(super) fn has_waves(&self) -> bool {
        !self.waves.is_empty()
    }

    /// The wave for which `read` is outstanding, if any.
    fn awaiting(&mut self, read: ReadId) -> Option<&mut Wave> {
        let wave = self.waves.get_mut(&read.mutate_id)?;
        if wave.read != read || self.due.contains(&read) {
            return None;
        }
        Some(wave)
    }

    /// Discards a topic's floor and held envelopes (SUB-4), and returns its last state.
    fn unregister(&mut self, topic: &Topic) -> Option<State> {
        let Registration { state, weight, .. } = self.topics.swap_remove(topic)?;
        self.registered_weight -= weight;
        if let Some(wave) = state.owner() {
            self.gated_bytes -= size(&self.waves[&wave].disown(topic));
        }
        Some(state)
    }

    /// A wave that has lost all its topics ends at once (SUB-18).
    fn end_emptied_waves(&mut self, out: &mut Outbox) {
        for (mutate_id, wave) in self.waves.extract_if(.., |_, wave| wave.owns_nothing()) {
            if !self.due.remove(&wave.read) {
                out.push(Output::Cancel(wave.read));
            }
            out.send(Frame::CatchupComplete(mutate_id));
        }
    }

    fn hold(&mut self, wave: u64, envelope: Envelope, limit: usize) -> Result<(), SubscribeError> {
        let total = self.gated_bytes.checked_add(envelope.payload.len());
        self.gated_bytes = total
            .filter(|&total| total <= limit)
            .ok_or(SubscribeError::TooManyGatedBytes(limit))?;
        self.waves[&wave].hold(envelope);
        Ok(())
    }

    /// Sends in a wave's lane. A topic that has left the wave may have a new floor, which the wave
    /// must not raise, or the new registration would skip its history (SUB-9).
    fn replay(&mut self, wave: u64, mut envelopes: Vec<Envelope>, out: &mut Outbox) {
        envelopes.retain(|envelope| {
            self.owned(wave, &envelope.topic)
                .is_some_and(|registration| registration.floor.raise(envelope.position))
        });
        out.send_envelopes(wave, envelopes);
    }

    /// Ends a wave whose scan is done. This is one step, so no live envelope can fall in between.
    fn fold_and_open(&mut self, mutate_id: u64, out: &mut Outbox) {
        let Some(mut wave) = self.waves.shift_remove(&mutate_id) else { return };
        let held = wave.fold();
        self.gated_bytes -= size(&held);
        self.replay(mutate_id, held, out);

        let mut opened = Vec::with_capacity(wave.topics.len());
        let mut place = 0;
        for topic in wave.topics.keys() {
            let Some(found) = self.place_of(topic, place + 1) else { continue };
            place = found;
            let registration = &mut self.topics[place];
            if registration.state.owner() != Some(mutate_id) {
                continue;
            }
            if registration.state.is_watched() {
                registration.state = State::Live;
            } else {
                // A `history_only` wave leaves nothing registered (SUB-19).
                let weight = registration.weight;
                self.registered_weight -= weight;
                self.topics.swap_remove_index(place);
            }
            opened.push(topic.clone());
        }
        self.shrink();
        out.send_topics_live(opened);
        out.send(Frame::CatchupComplete(mutate_id));
    }

    /// A wave's topics were registered in a row, so each is nearly always right behind the one before. To
    /// look there first spares a large table a miss of the processor's cache for each.
    fn place_of(&self, topic: &Topic, likely: usize) -> Option<usize> {
        match self.topics.get_index(likely) {
            Some((there, _)) if there == topic => Some(likely),
            _ => self.topics.get_index_of(topic),
        }
    }

    /// Topics that have left must not keep their room.
    fn shrink(&mut self) {
        if self.topics.len() < self.topics.capacity() / 8 {
            self.topics.shrink_to_fit();
        }
    }

    /// The registration of `topic`, if `wave` still owns it.
    fn owned(&mut self, wave: u64, topic: &Topic) -> Option<&mut Registration> {
        self.topics.get_mut(topic).filter(|registration| registration.state.owner() == Some(wave))
    }
}

/// Whether any frame could carry the envelope (SUB-31).
fn fits(envelope: &Envelope, config: &Config) -> bool {
    envelope.payload.len() <= config.message_bytes
}

fn size(envelopes: &[Envelope]) -> usize {
    envelopes.iter().map(|envelope| envelope.payload.len()).sum()
}
