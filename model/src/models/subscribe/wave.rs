//! A wave, in the five steps of spec/subscribe.md: gate, ceiling, scan, fold and open.
//!
//! A Mutate takes the first step. The store's answers drive the second and the third, and anything
//! may happen between them. The last page of the scan brings the fourth and the fifth with it.

use super::session::{Registration, Step};
use super::terms::PerTopic;
use super::{Cursor, Envelope, Envelopes, Event, Frame, Topic, mistakes};
use crate::define::Set;

/// The catch-up that one Mutate started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wave {
    /// The Mutate's id.
    pub id: u8,
    /// The cursor of each topic that it started with.
    pub plan: PerTopic<Option<Cursor>>,
    /// Where its scan stops. It is read first.
    pub ceiling: Option<Cursor>,
    /// The last row scanned.
    pub after: Option<Envelope>,
}

impl Wave {
    /// Whether the rest of the scan includes `row`.
    pub(super) fn selects(&self, row: Envelope) -> bool {
        self.plan[row.topic.index()].is_some_and(|cursor| !cursor.covers(row))
            && self.ceiling.is_some_and(|ceiling| ceiling.covers(row))
            && self.after.is_none_or(|last| row > last)
    }
}

impl Step<'_> {
    /// Step 1, gate. Registers a topic with the live feed. Because the wave owns it, whatever
    /// arrives for it from now on is held. A `history_only` topic has no use for the feed.
    pub(super) fn gate(&mut self, wave: u8, topic: Topic, floor: Cursor, history_only: bool) {
        let mut watched = !history_only;
        if self.switches.gates_after_ceiling() {
            // Mistake: the feed is not asked until the scan.
            watched = false;
        }
        let registration = Registration { floor, owner: Some(wave), history_only, watched };
        self.session.topics[topic.index()] = Some(registration);
    }

    /// Step 2, ceiling. Pins the newest stored id of every sequence. The gate is in place already,
    /// so the feed will bring everything above the ceiling, and the scan finds the rest (SUB-9).
    pub(super) fn pin_ceiling(&mut self, wave: u8, mut ceiling: Cursor) {
        if self.switches.caches_originators() {
            // Mistake: a new originator's history is left out.
            mistakes::omit_uncached_originators(self, wave, &mut ceiling);
        }
        self.session.wave(wave).ceiling = Some(ceiling);
        self.story.tell(Event::Pinned { wave, ceiling });
    }

    /// Step 3, scan. Sends one page of the rows between the topics' cursors and the ceiling.
    pub(super) fn scan(&mut self, wave: u8, rows: Envelopes, more: bool) {
        self.story.tell(if more { Event::Scans { wave } } else { Event::ScansLast { wave } });
        if self.switches.gates_after_ceiling() {
            // Mistake: what the feed has passed since the ceiling is lost.
            mistakes::watch_late(self, wave);
        }
        self.session.wave(wave).after = rows.last().copied();
        self.send_owned_rows(wave, rows);
        if !more {
            self.finish(wave);
        }
    }

    /// A later Mutate may have removed a topic since the read began, or given it to another wave.
    /// Its rows are then no longer this wave's to send (SUB-14).
    fn send_owned_rows(&mut self, wave: u8, rows: Envelopes) {
        if self.switches.sends_lost_topics() {
            // Mistake: every row that was read goes out.
            self.send(wave, rows);
            return;
        }
        let mut owned = Envelopes::new();
        for envelope in rows {
            if self.session.owner(envelope.topic) == Some(wave) {
                owned.push(envelope);
            } else {
                self.story.tell(Event::Disowned { envelope });
            }
        }
        self.send(wave, owned);
    }

    /// Folds and opens the topics that the wave still owns. The two are one atomic step, or an
    /// envelope that arrived between them would stay held for ever.
    pub(super) fn finish(&mut self, wave: u8) {
        let mut topics = self.session.owned_by(wave);
        if self.switches.opens_lost_topics() {
            // Mistake: it also opens topics whose history a newer wave has yet to send.
            topics = mistakes::planned_topics(self, wave);
        }
        if self.switches.folds_as_live() {
            // Mistake: held envelopes follow newer ones of other topics in the live lane.
            mistakes::open_then_send_live(self, wave, topics);
            return;
        }
        self.fold(wave, topics);
        self.open(wave, topics);
    }

    /// Step 4, fold. Sends what the gate held. It goes under the wave's tag, because the live lane
    /// may have passed those ids already (SUB-11).
    fn fold(&mut self, wave: u8, topics: Set<Topic>) {
        let held = self.take_fold(topics);
        if held.is_empty() {
            return;
        }
        self.story.tell(Event::Folds {});
        if self.switches.repeats_in_fold() {
            // Mistake: an envelope that was both scanned and held goes out twice.
            mistakes::send_ignoring_floors(self, wave, held);
            return;
        }
        self.send(wave, held);
    }

    /// Takes what is held for `topics`, in order of sequence and id across all of them (SUB-12).
    pub(super) fn take_fold(&mut self, topics: Set<Topic>) -> Envelopes {
        let mut held = self.session.take_held(topics);
        if self.switches.folds_topic_by_topic() {
            // Mistake: ids ascend only within each topic.
            held.sort_by_key(|envelope| envelope.topic);
        }
        held
    }

    /// Step 5, open. Sends TopicsLive and then CatchupComplete (SUB-16). The topics are now live,
    /// except that a `history_only` wave leaves nothing registered (SUB-19).
    pub(super) fn open(&mut self, wave: u8, topics: Set<Topic>) {
        if self.switches.keeps_history_topics() {
            // Mistake: a `history_only` topic goes live like any other.
            mistakes::watch_history_topics(self, topics);
        }
        for topic in topics.iter() {
            let slot = &mut self.session.topics[topic.index()];
            match slot {
                Some(registration) if !registration.history_only => registration.owner = None,
                _ => *slot = None,
            }
        }
        self.session.waves.retain(|other| other.id != wave);
        if !topics.is_empty() {
            self.frames.push(Frame::TopicsLive(topics));
            self.story.tell(Event::Opens { topics });
        }
        self.complete(wave);
    }
}
