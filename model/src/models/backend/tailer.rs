//! The tailer, which finds every new row and dispatches each topic's rows in order.
//!
//! A snapshot that shows a row shows every earlier row of its topic (BKD-3). Such a row is either behind
//! the mark and in a hole, or ahead of the mark. So the tailer keeps each topic's order if it takes all that
//! one snapshot has in the holes before it reads on.

use std::mem::take;

use super::{Backend, Entry, Event, Id, PerTopic, Server, Snapshot, Store, Switches};
use crate::define::{List, Set, Story};

/// The tailer of one instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Tailer {
    pub(super) stage: Stage,
    /// The highest id that it has read.
    pub(super) mark: Id,
    /// The ids below the mark that may still become visible.
    pub(super) holes: Set<Id>,
    /// What it has read, and has yet to dispatch.
    pub(super) found: List<Entry, 8>,
    /// The highest id that it has dispatched for each topic.
    pub(super) dispatched: PerTopic<Id>,
    /// Whether it has probed its holes in a snapshot of their own. Only a mistake does that.
    has_probed: bool,
}

/// Whether the tailer works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    #[default]
    Running,
    /// It has failed, and needs a new boundary.
    Down,
    /// It waits for its replica to show this boundary.
    Waiting(Id),
}

impl Tailer {
    pub(super) fn failed() -> Self {
        Self { stage: Stage::Down, ..Self::default() }
    }

    /// Probes the holes, and only if that has finished reads on, all in one snapshot (BKD-36).
    pub(super) fn poll(&mut self, model: &Backend, store: &Store, story: &mut Story<Event>) {
        let switches = &model.switches;
        let snapshot = store.snapshot(Server::FIRST);
        story.tell(Event::Polls {});
        if switches.reads_on_first() && store.read(snapshot).any(|entry| entry.id > self.mark) {
            // Mistake: the holes wait until there is nothing newer.
            return self.read_on(model, store, snapshot, story);
        }
        if switches.takes_two_snapshots() && !self.holes.is_empty() {
            // Mistake: a hole can be filled between the two reads.
            if take(&mut self.has_probed) {
                self.read_on(model, store, snapshot, story);
            } else {
                self.has_probed =
                    self.probe(model, store, snapshot, story) && !self.holes.is_empty();
            }
            return;
        }

        let has_finished = self.probe(model, store, snapshot, story);
        // Mistake: the tailer reads on, although a hole has a row that did not fit in the page.
        if has_finished || switches.leaves_holes_unread() {
            self.read_on(model, store, snapshot, story);
        }
    }

    /// Whether a poll would change anything. One that would not is left out, so that a run can come to rest.
    pub(super) fn has_news(&self, model: &Backend, store: &Store) -> bool {
        let mut polled = *self;
        polled.poll(model, store, &mut Story::muted());
        polled != *self
    }

    /// Takes the rows that have appeared in holes, lowest first, and says whether that was all of them.
    fn probe(
        &mut self,
        model: &Backend,
        store: &Store,
        snapshot: Snapshot,
        story: &mut Story<Event>,
    ) -> bool {
        for id in self.holes.iter() {
            match store.read(snapshot).find(|entry| entry.id == id) {
                Some(_) if self.found.len() == usize::from(model.bounds.page) => {
                    story.tell(Event::ProbeCut { id });
                    return false;
                }
                Some(entry) => {
                    self.holes.remove(id);
                    self.found.push(entry);
                    story.tell(Event::HoleFilled { entry });
                }
                // Only the boundary tells a publish that has aborted from one that is open (BKD-37).
                None if id <= snapshot.boundary => {
                    self.holes.remove(id);
                    story.tell(Event::HoleClosed { id });
                }
                None => story.tell(Event::HoleKept { id }),
            }
        }
        true
    }

    /// Takes a page of the rows above the mark. The ids that it passes over become holes.
    fn read_on(
        &mut self,
        model: &Backend,
        store: &Store,
        snapshot: Snapshot,
        story: &mut Story<Event>,
    ) {
        let mark = self.mark;
        let newer = store.read(snapshot).filter(|entry| entry.id > mark);
        for entry in newer.take(model.bounds.page.into()) {
            story.tell(Event::Found { entry });
            // Mistake: an id that is missing is taken to have aborted.
            if !model.switches.forgets_holes() {
                for id in self.mark + 1..entry.id {
                    self.holes.insert(id);
                    story.tell(Event::HoleNoted { id });
                }
            }
            self.mark = entry.id;
            self.found.push(entry);
        }
    }

    /// Gives up what it has found.
    pub(super) fn dispatch(&mut self, story: &mut Story<Event>) -> List<Entry, 8> {
        for entry in self.found {
            self.dispatched[entry.topic] = self.dispatched[entry.topic].max(entry.id);
        }
        story.tell(Event::Dispatches { ids: self.found.iter().map(|entry| entry.id).collect() });
        take(&mut self.found)
    }

    /// Without a new boundary, the hole of an aborted publish would be probed for ever (BKD-37).
    pub(super) fn wants_boundary(&self, switches: &Switches, store: &Store) -> bool {
        if switches.leaves_boundary_alone() {
            // Mistake: the holes pile up.
            return false;
        }
        self.holes.iter().any(|id| id > store.boundary)
    }

    /// The tailer will never dispatch a row at or below the new boundary, so a stream must be able to
    /// read all of those (BKD-38).
    pub(super) fn can_resume(&self, switches: &Switches, store: &Store) -> bool {
        let Stage::Waiting(boundary) = self.stage else { return false };
        // Mistake: the primary's boundary is taken for the replica's.
        store.snapshot(Server::FIRST).boundary >= boundary || switches.resumes_early()
    }

    pub(super) fn resume(&mut self, switches: &Switches, store: &Store, story: &mut Story<Event>) {
        let Stage::Waiting(mark) = self.stage else { return };
        *self = Self { mark, ..Self::default() };
        story.tell(Event::Resumes { mark });
        if switches.forgets_dispatched() {
            // Mistake: a stale read can hide what lies at or below the mark.
            return;
        }
        for entry in store.read(store.snapshot(Server::FIRST)).filter(|entry| entry.id <= mark) {
            self.dispatched[entry.topic] = entry.id;
        }
    }
}
