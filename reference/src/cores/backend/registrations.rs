//! A stream's topics, and how each goes from catching up to current (BKD-39).
//!
//! What is dispatched for a topic that catches up is not kept. Its id is enough, because the envelope can
//! be fetched. So a slow catch-up holds no memory, and nothing has to be merged at its end.

use std::collections::{HashMap, VecDeque};

use super::{Head, Mark, Range};
use crate::cores::subscribe::{Envelope, Topic};

/// The most topics in one fetch.
const FETCH_TOPICS: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Registrations {
    by_topic: HashMap<Topic, Registration>,
    /// Those that catch up, in the order of their turns. One that has been removed is passed over.
    turns: VecDeque<Turn>,
    /// Those that the open fetch is for. They still count as the front of `turns`.
    fetching: Vec<Turn>,
    /// How many registrations there have been.
    generations: u64,
}

#[derive(Clone, Debug)]
struct Registration {
    /// Tells it from an earlier registration of the same topic.
    generation: u64,
    /// Its cursor, or the last id that it was sent.
    floor: u64,
    /// The id that the floor must reach before it is current.
    needed: u64,
    is_current: bool,
}

#[derive(Clone, Debug)]
struct Turn {
    topic: Topic,
    generation: u64,
}

/// What a page has brought.
pub(super) struct Progress {
    /// The envelopes to send, with one list for each topic that has had its turn.
    pub(super) runs: Vec<Vec<Envelope>>,
    /// Whether a range was empty, although its last id is that of an envelope.
    pub(super) lags: bool,
}

impl Registrations {
    pub(super) fn len(&self) -> usize {
        self.by_topic.len()
    }

    /// Its entries, of all kinds.
    pub(super) fn entries(&self) -> usize {
        self.by_topic.capacity().max(self.turns.capacity())
    }

    /// Registers a topic, and says whether that is new. A repeated add changes nothing (BKD-23).
    pub(super) fn add(&mut self, Mark { topic, id: cursor }: &Mark) -> bool {
        if self.by_topic.contains_key(topic) {
            return false;
        }
        self.generations += 1;
        let registration = Registration {
            generation: self.generations,
            floor: *cursor,
            needed: *cursor,
            is_current: false,
        };
        self.by_topic.insert(topic.clone(), registration);
        true
    }

    /// Says whether the topic was registered.
    pub(super) fn remove(&mut self, topic: &Topic) -> bool {
        self.by_topic.remove(topic).is_some()
    }

    /// Frees what removals have left behind, once that is most of it.
    pub(super) fn compact(&mut self) {
        if self.turns.len() > 2 * self.by_topic.len() {
            let by_topic = &self.by_topic;
            self.turns.retain(|turn| by_topic.get(&turn.topic).is_some_and(|it| turn.is_of(it)));
        }
        if self.by_topic.len() < self.by_topic.capacity() / 8 {
            self.by_topic.shrink_to_fit();
            self.turns.shrink_to_fit();
        }
    }

    /// Lets a registration begin. It needs what the read has found, and also what was dispatched before it
    /// was registered, which a stale read does not find (BKD-40).
    pub(super) fn begin(&mut self, topic: &Topic, head: Head) {
        let Some(registration) = self.by_topic.get_mut(topic) else { return };
        registration.needed = registration.needed.max(head.stored).max(head.dispatched);
        let turn = Turn { topic: topic.clone(), generation: registration.generation };
        self.schedule(turn);
    }

    /// A registration that has all it needs is current. Any other goes behind all that wait (BKD-31).
    fn schedule(&mut self, turn: Turn) {
        let Some(registration) = self.of(&turn) else { return };
        if registration.floor >= registration.needed {
            registration.is_current = true;
        } else {
            self.turns.push_back(turn);
        }
    }

    /// The ranges of the next fetch, unless one is open or nobody waits.
    pub(super) fn start_fetch(&mut self) -> Option<Vec<Range>> {
        if !self.fetching.is_empty() {
            return None;
        }
        let mut ranges = Vec::new();
        while ranges.len() < FETCH_TOPICS
            && let Some(turn) = self.turns.pop_front()
        {
            if let Some(&mut Registration { floor, needed, .. }) = self.of(&turn) {
                ranges.push(Range { topic: turn.topic.clone(), after: floor, through: needed });
                self.fetching.push(turn);
            }
        }
        if ranges.is_empty() { None } else { Some(ranges) }
    }

    /// Takes the answer to the fetch. A turn is one frame, so each topic gets no more than `frame_bytes`.
    pub(super) fn take_page(&mut self, page: Vec<Vec<Envelope>>, frame_bytes: usize) -> Progress {
        let mut progress = Progress { runs: Vec::new(), lags: false };
        let mut unserved = VecDeque::from(std::mem::take(&mut self.fetching));
        for mut run in page {
            let Some(turn) = unserved.pop_front() else { break };
            // The page of a removed registration may begin above the cursor of a new one.
            let Some(registration) = self.of(&turn) else { continue };
            run.truncate(fitting(&run, frame_bytes));
            let Some(last) = run.last() else {
                // To serve those behind it would give them a second turn before its first.
                unserved.push_front(turn);
                progress.lags = true;
                break;
            };
            registration.floor = last.position.id;
            progress.runs.push(run);
            self.schedule(turn);
        }
        for turn in unserved.into_iter().rev() {
            self.turns.push_front(turn);
        }
        progress
    }

    /// Takes a dispatched envelope, and says whether to send it.
    pub(super) fn take_live(&mut self, envelope: &Envelope) -> bool {
        let Some(registration) = self.by_topic.get_mut(&envelope.topic) else { return false };
        let id = envelope.position.id;
        if !registration.is_current {
            registration.needed = registration.needed.max(id);
            return false;
        }
        // The feed may lag behind a fetch, or behind the client's cursor.
        if id <= registration.floor {
            return false;
        }
        registration.floor = id;
        true
    }

    fn of(&mut self, turn: &Turn) -> Option<&mut Registration> {
        self.by_topic.get_mut(&turn.topic).filter(|registration| turn.is_of(registration))
    }
}

impl Turn {
    fn is_of(&self, registration: &Registration) -> bool {
        self.generation == registration.generation
    }
}

/// How many of the first envelopes fit in a frame. The first always does.
fn fitting(envelopes: &[Envelope], frame_bytes: usize) -> usize {
    let mut bytes = 0;
    let too_many = envelopes.iter().position(|envelope| {
        bytes += envelope.payload.len();
        bytes > frame_bytes
    });
    too_many.unwrap_or(envelopes.len()).max(1)
}
