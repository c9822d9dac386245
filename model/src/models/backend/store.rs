//! The database: how publishes take their ids, when the boundary moves, and what a replica shows.

use super::{Entry, Event, Fate, Id, Row, Server, Switches, Topic};
use crate::define::{List, Set, Story};

/// The primary and its replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    /// In the order in which their ids were drawn. A row's index here is called its slot.
    pub rows: List<Row, 10>,
    /// The last id that was drawn.
    pub(super) last_id: Id,
    /// The boundary, as the primary has it.
    pub(super) boundary: Id,
    /// How many publishes have begun.
    pub(super) begun: u8,
    /// The publishes with two topics that have locked only one.
    pub(super) half_locked: List<HalfLocked, 5>,
    pub(super) replicas: List<Snapshot, 2>,
}

/// What one server shows at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Snapshot {
    /// The slots of the rows that are visible.
    pub visible: Set<u8>,
    pub(super) boundary: Id,
}

/// A publish on the topics a and b that holds one of their locks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct HalfLocked {
    pub(super) publish: u8,
    pub(super) held: Topic,
}

impl HalfLocked {
    pub(super) fn wanted(self) -> Topic {
        if self.held == Topic::A { Topic::B } else { Topic::A }
    }
}

/// Publishing.
impl Store {
    pub(super) fn new(replicas: u8) -> Self {
        Self {
            rows: List::new(),
            last_id: 0,
            boundary: 0,
            begun: 0,
            half_locked: List::new(),
            replicas: (0..replicas).map(|_| Snapshot::default()).collect(),
        }
    }

    /// A publish keeps its topics locked until it ends, so each topic commits in id order (BKD-34).
    pub(super) fn can_lock(&self, topic: Topic, switches: &Switches) -> bool {
        if switches.skips_topic_locks() {
            // Mistake: a sequence is taken to give the order of the commits.
            return true;
        }
        !self.rows.iter().any(|row| row.topic == topic && row.fate == Fate::Open)
            && !self.half_locked.iter().any(|pair| pair.held == topic)
    }

    /// Locks are taken in sorted order, so no two publishes wait for each other (BKD-34).
    pub(super) fn first_lock(&self, switches: &Switches) -> Topic {
        if switches.locks_in_request_order() && self.begun % 2 == 1 {
            // Mistake: the order is the request's, and every second request names b first.
            return Topic::B;
        }
        Topic::A
    }

    pub(super) fn lock_first(&mut self, switches: &Switches, story: &mut Story<Event>) {
        let held = self.first_lock(switches);
        self.half_locked.push(HalfLocked { publish: self.begun, held });
        self.begun += 1;
        story.tell(Event::Locks { publish: self.begun, topic: held });
    }

    pub(super) fn draw(&mut self, topic: Topic, story: &mut Story<Event>) {
        self.add_row(self.begun, topic, story);
        self.begun += 1;
    }

    pub(super) fn draw_pair(&mut self, publish: u8, story: &mut Story<Event>) {
        self.half_locked.retain(|pair| pair.publish != publish);
        self.add_row(publish, Topic::A, story);
        self.add_row(publish, Topic::B, story);
    }

    fn add_row(&mut self, publish: u8, topic: Topic, story: &mut Story<Event>) {
        self.last_id += 1;
        let id = self.last_id;
        self.rows.push(Row { id, topic, publish, fate: Fate::Open });
        story.tell(Event::Draws { publish: publish + 1, entry: Entry { topic, id } });
    }

    /// All the rows of a publish share its fate (BKD-7). Its ids are spent either way.
    pub(super) fn end(&mut self, publish: u8, fate: Fate, story: &mut Story<Event>) {
        let mut ids = Set::default();
        for row in self.rows.iter_mut().filter(|row| row.publish == publish) {
            row.fate = fate;
            ids.insert(row.id);
        }
        if fate == Fate::Committed {
            story.tell(Event::Commits { publish: publish + 1, ids });
        } else {
            story.tell(Event::Aborts { publish: publish + 1 });
        }
    }

    pub(super) fn publishes_that_are(&self, fate: Fate) -> Set<u8> {
        self.rows.iter().filter(|row| row.fate == fate).map(|row| row.publish).collect()
    }

    /// The boundary needs the barrier to itself, and every open publish holds it (BKD-35).
    pub(super) fn can_close(&self, switches: &Switches) -> bool {
        if switches.skips_barrier() {
            // Mistake: an id that has been drawn is taken to be finished.
            return true;
        }
        self.publishes_that_are(Fate::Open).is_empty()
    }

    pub(super) fn close(&mut self, story: &mut Story<Event>) {
        self.boundary = self.last_id;
        story.tell(Event::BoundaryMoves { id: self.boundary });
    }
}

/// Reading.
impl Store {
    /// What the primary shows.
    pub fn primary(&self) -> Snapshot {
        let committed = (0..).zip(&self.rows).filter(|(_, row)| row.fate == Fate::Committed);
        Snapshot { visible: committed.map(|(slot, _)| slot).collect(), boundary: self.boundary }
    }

    /// What a read sees that this server answers.
    pub fn snapshot(&self, server: Server) -> Snapshot {
        self.replicas.get(usize::from(server.0)).copied().unwrap_or_else(|| self.primary())
    }

    /// The visible rows, by ascending id.
    pub fn read(&self, snapshot: Snapshot) -> impl Iterator<Item = Entry> + Clone {
        let rows = snapshot.visible.iter().map(|slot| self.rows[usize::from(slot)]);
        rows.map(|row| Entry { topic: row.topic, id: row.id })
    }

    pub(super) fn head(&self, snapshot: Snapshot, topic: Topic) -> Id {
        let entries = self.read(snapshot).filter(|entry| entry.topic == topic);
        entries.map(|entry| entry.id).max().unwrap_or(0)
    }

    /// The highest id that was pruned from `topic`, or 0.
    pub(super) fn pruned_through(&self, topic: Topic) -> Id {
        let pruned = self.rows.iter().filter(|row| row.topic == topic && row.fate == Fate::Pruned);
        pruned.map(|row| row.id).max().unwrap_or(0)
    }

    pub(super) fn servers(&self) -> impl Iterator<Item = Server> + use<> {
        (0..self.replicas.len().max(1) as u8).map(Server)
    }

    pub(super) fn name(&self, server: Server) -> &'static str {
        match (self.replicas.len(), server) {
            (0, _) => "the primary",
            (1, _) => "the replica",
            (_, Server::FIRST) => "the first replica",
            _ => "the second replica",
        }
    }

    pub(super) fn lags(&self, server: Server) -> bool {
        self.snapshot(server) != self.primary()
    }

    pub(super) fn replicate(&mut self, server: Server, story: &mut Story<Event>) {
        self.replicas[usize::from(server.0)] = self.primary();
        story.tell(Event::Replicates { server: self.name(server) });
    }
}
