//! The `seam` model: one Subscribe stream, where a topic's history meets its live traffic.
//!
//! A client adds a topic with a cursor, and must get every later envelope of it exactly once and in
//! order. The node has two sources. The store has everything, but a read of it takes time. The live
//! feed brings new envelopes, but lags behind the store, and carries only the topics that the
//! stream watches. Going from one to the other can lose an envelope, or send it twice.
//!
//! So each Mutate that adds topics starts a *wave*. The wave *gates* its topics: it watches them,
//! and holds what arrives. Only then does it read the *ceiling*, the newest stored id of every
//! sequence. It *scans* the store up to that ceiling, *folds* in what it held, and *opens* the
//! topics to live traffic. An envelope that was stored before the ceiling is scanned, and a later
//! one comes through the feed. Some do both, so each topic has a *floor*, at or below which nothing
//! is sent.
//!
//! The model lets publishers, the feed, the store's answers and the client's requests take turns in
//! every order. Frames reach the client at once, and keepalive belongs to the `connection` model.
//!
//! This file gives the bounds, the state, the actions and the world around the stream. Read on in
//! `wave.rs` for the five steps, `session.rs` for the rest of what a node does, and `properties/`
//! for the claims. A branch that asks `switches` a question is a mistake that some design makes.
//! Skip those branches to read the protocol.

mod bounds;
mod designs;
mod events;
mod mistakes;
mod observer;
mod picture;
mod properties;
mod session;
mod symmetry;
mod terms;
mod wave;

pub use crate::define::Topic;
use crate::define::{List, Place, Protocol, Story, View};
use crate::{choices, settings};
pub use designs::seam;
pub use events::Event;
pub use mistakes::Switches;
use observer::Observer;
use properties::Violations;
pub use session::{Input, Session};
pub use terms::{Cursor, Ending, Envelope, Envelopes, Frame, Mutate, Sequence};
pub use wave::Wave;

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// The API that the stream uses
        binding: Binding,
        /// Topics
        topics: u8 [1..=3],
        /// Originators on d14n; topic kinds on v3, where there are at most two
        sequences: u8 [1..=3],
        /// Envelopes, each published at any time to any topic
        envelopes: u8 [0..=6],
        /// The client's requests in order, each on any topic
        moves: Vec<Move> [1..=4],
        /// Rows in one page of a scan
        page: u8 [1..=6],
        /// Envelopes that the stream's live queue holds
        queue: u8 [1..=6],
        /// Whether a read of the store can fail
        read_failures: bool,
        /// Whether taking an id and committing are separate steps
        slow_commits: bool,
    }
}

choices! {
    /// The two APIs that carry Subscribe.
    pub enum Binding {
        /// The centralised node, whose cursor is one id
        V3,
        /// The decentralised node, whose cursor has an id for each originator
        D14n,
    }
}

choices! {
    /// A request of the client.
    pub enum Move {
        /// Add every topic from the start
        All,
        /// Add one topic from the start
        Add,
        /// Add one topic from id 1, which may lie in the future
        Resume,
        /// Remove one topic
        Remove,
        /// Remove and add one topic
        Reset,
        /// Add one topic as `history_only`
        History,
        /// Remove one topic and add it as `history_only`
        Snapshot,
        /// Close the request side of the call
        Close,
        /// Any of the others
        Any,
    }
}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The node's side of the stream.
    pub session: Session,
    /// What reads can see, sorted.
    stored: Envelopes,
    /// What has an id and is not visible yet, sorted.
    uncommitted: Envelopes,
    /// How far the live feed has come.
    dispatched: Cursor,
    /// How far the replica has come, in a design that reads from one.
    replicated: Cursor,
    /// What the feed has handed to this stream, oldest first.
    queue: Envelopes,
    /// How far the client is through its requests.
    moves: u8,
    /// What the client knows. It serves the properties, and no action depends on it.
    observer: Observer,
    violations: Violations,
}

impl State {
    /// Every envelope that has an id, visible or not.
    fn published(&self) -> impl Iterator<Item = Envelope> {
        self.stored.iter().chain(&self.uncommitted).copied()
    }

    /// The next visible envelope of `sequence` that the feed has not passed.
    fn undispatched(&self, sequence: Sequence) -> Option<Envelope> {
        self.next_above(self.dispatched, sequence)
    }

    fn next_above(&self, cursor: Cursor, sequence: Sequence) -> Option<Envelope> {
        let mut stored = self.stored.iter().copied();
        stored.find(|&envelope| envelope.sequence == sequence && !cursor.covers(envelope))
    }
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// An envelope takes the next id of its sequence. Without slow commits it is stored too.
    Publish(Envelope),
    /// An envelope becomes visible.
    Commit(Envelope),
    /// The live feed passes the next visible envelope of a sequence.
    Dispatch(Sequence),
    /// The stream takes the oldest envelope from its live queue.
    Deliver,
    /// The client sends its next request.
    Request(Move, Topic),
    /// The store answers the read of the wave with this id.
    Answer(u8),
    /// That read fails.
    Fail(u8),
    /// The replica gets the next visible envelope of a sequence. Reads are assumed not to go to one.
    Replicate(Sequence),
}

/// The transition system.
#[derive(Clone)]
pub struct Seam {
    /// Its bounds.
    pub bounds: Bounds,
    switches: Switches,
}

impl Protocol for Seam {
    type Bounds = Bounds;
    type Switches = Switches;
    type State = State;
    type Action = Action;
    type Event = Event;

    const PARTIES: &[&str] = picture::PARTIES;

    fn new(bounds: Bounds, switches: Switches) -> Self {
        Self { bounds, switches }
    }

    fn initial(&self) -> State {
        State {
            session: Session::default(),
            stored: List::new(),
            uncommitted: List::new(),
            dispatched: Cursor::default(),
            replicated: Cursor::default(),
            queue: List::new(),
            moves: 0,
            observer: Observer::default(),
            violations: Violations::default(),
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.session.ended.is_some() {
            return;
        }

        // The publishers.
        if state.published().count() < self.bounds.envelopes.into() {
            let newest = Cursor::past(state.published());
            for topic in self.topics() {
                for sequence in self.sequences_of(topic) {
                    let id = newest.id(sequence) + 1;
                    actions.push(Action::Publish(Envelope { sequence, id, topic }));
                }
            }
        }
        for &envelope in &state.uncommitted {
            if self.may_commit(envelope, &state.uncommitted) {
                actions.push(Action::Commit(envelope));
            }
        }

        // The live feed.
        for sequence in Sequence::all() {
            if state.undispatched(sequence).is_some() {
                actions.push(Action::Dispatch(sequence));
            }
        }
        if !state.queue.is_empty() {
            actions.push(Action::Deliver);
        }

        // The store, which owes each wave one answer.
        for wave in &state.session.waves {
            actions.push(Action::Answer(wave.id));
            if self.bounds.read_failures {
                actions.push(Action::Fail(wave.id));
            }
        }

        if self.switches.reads_lagging_replica() {
            // Dropped assumption: an envelope becomes readable in a step of its own.
            let behind =
                Sequence::all().filter(|&it| state.next_above(state.replicated, it).is_some());
            actions.extend(behind.map(Action::Replicate));
        }

        // The client.
        if let Some(&next) = self.bounds.moves.get(usize::from(state.moves)) {
            self.offer_requests(next, actions);
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        self.step_with_frames(state, action, story);
    }

    /// A transition that repeats something would overfill a list. The search stops short of that,
    /// so that it can report the property that was broken on the way.
    fn has_room(&self, state: &State) -> bool {
        let State { session, stored, uncommitted, queue, .. } = state;
        let envelopes = (stored.len() + uncommitted.len()).max(queue.len()).max(session.held.len());
        envelopes <= self.bounds.envelopes.into() && session.waves.len() <= self.bounds.moves.len()
    }

    fn canonicalize(&self, state: &mut State) {
        symmetry::canonicalize(self, state);
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(self, state, view);
    }

    fn place(&self, _: &State, _: Action, event: &Event) -> Place {
        picture::place(event)
    }
}

/// What is enabled.
impl Seam {
    fn topics(&self) -> impl Iterator<Item = Topic> {
        (0..self.bounds.topics).map(Topic)
    }

    /// The sequences that can hold a topic's envelopes: on v3, only that of its kind.
    pub fn sequences_of(&self, topic: Topic) -> impl Iterator<Item = Sequence> + use<> {
        let kind = topic.0 % self.bounds.sequences.min(2);
        let numbers = match self.bounds.binding {
            Binding::V3 => kind..kind + 1,
            Binding::D14n => 0..self.bounds.sequences,
        };
        numbers.map(Sequence)
    }

    /// Whether `envelope` may become visible. It waits for every lower id of its sequence, because
    /// the feed never goes back for an id that it has passed (SUB-32).
    pub fn may_commit(&self, envelope: Envelope, uncommitted: &[Envelope]) -> bool {
        if self.switches.commits_out_of_order() {
            // Mistake: it can overtake the writes of other topics.
            return mistakes::is_first_of_its_topic(envelope, uncommitted);
        }
        !uncommitted.iter().any(|other| other.precedes(envelope))
    }

    /// Appends every way in which the client can make the move `next`.
    fn offer_requests(&self, next: Move, actions: &mut Vec<Action>) {
        use Move::*;
        match next {
            Any => {
                for choice in [All, Add, Resume, Remove, Reset, History, Snapshot, Close] {
                    self.offer_requests(choice, actions);
                }
            }
            // These name no topic, so one action stands for all.
            All | Close => actions.push(Action::Request(next, Topic(0))),
            _ => actions.extend(self.topics().map(|topic| Action::Request(next, topic))),
        }
    }
}

/// The transitions.
impl Seam {
    /// Takes an action, and returns the frames that the node sends in it.
    pub fn step_with_frames(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        let before = *state;
        let frames = match self.step_world(state, action, story) {
            Some(input) => state.session.step(self, input, story),
            None => Vec::new(),
        };
        properties::observe(self, &before, action, &frames, state);
        frames
    }

    /// Moves everything but the session, and returns what reaches the session, if anything does.
    fn step_world(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Option<Input> {
        match action {
            Action::Publish(envelope) if self.bounds.slow_commits => {
                state.uncommitted.push(envelope);
                state.uncommitted.sort();
                story.tell(Event::Numbered { envelope });
                None
            }
            Action::Publish(envelope) | Action::Commit(envelope) => {
                state.uncommitted.retain(|other| *other != envelope);
                state.stored.push(envelope);
                state.stored.sort();
                story.tell(Event::Stored { envelope });
                None
            }
            Action::Dispatch(sequence) => self.dispatch(state, sequence, story),
            Action::Deliver => {
                let oldest = state.queue.remove(0);
                Some(Input::Live(oldest))
            }
            Action::Request(Move::Close, _) => {
                // No request can follow a half-close.
                state.moves = self.bounds.moves.len() as u8;
                Some(Input::HalfClose)
            }
            Action::Request(request, topic) => {
                let mutate = self.mutate(state, request, topic);
                state.moves += 1;
                Some(Input::Mutate(mutate))
            }
            Action::Answer(id) => {
                let wave = state.session.waves.iter().find(|wave| wave.id == id)?;
                Some(self.answer(wave, &self.readable(state)))
            }
            Action::Fail(id) => Some(Input::ReadFailed(id)),
            Action::Replicate(sequence) => {
                let envelope = state.next_above(state.replicated, sequence)?;
                state.replicated.raise(envelope);
                story.tell(Event::Replicated { envelope });
                None
            }
        }
    }

    /// The feed passes one envelope, and queues it if the stream watches its topic at this moment.
    fn dispatch(
        &self,
        state: &mut State,
        sequence: Sequence,
        story: &mut Story<Event>,
    ) -> Option<Input> {
        let envelope = state.undispatched(sequence)?;
        state.dispatched.raise(envelope);
        if self.switches.feed_skips_sequence() && sequence.0 + 1 == self.bounds.sequences {
            // Dropped assumption: nothing of this sequence reaches a stream.
            story.tell(Event::NotFollowed { envelope });
            return None;
        }
        if !state.session.watches(envelope.topic) {
            story.tell(Event::PassedBy { envelope });
            return None;
        }
        if state.queue.len() >= self.bounds.queue.into() {
            story.tell(Event::Overflowed { envelope });
            return Some(Input::Overflow);
        }
        state.queue.push(envelope);
        story.tell(Event::Queued { envelope });
        None
    }

    /// Whether its store and feed do all that spec/subscribe.md assumes.
    pub fn has_assumed_store(&self) -> bool {
        self.switches.feed_covers_all && self.switches.fresh_reads && self.switches.keep_history
    }

    /// What a read can see: all that is stored.
    fn readable(&self, state: &State) -> Envelopes {
        let mut rows = state.stored;
        if self.switches.reads_lagging_replica() {
            // Dropped assumption: the feed can be ahead of the reads.
            rows.retain(|&row| state.replicated.covers(row));
        }
        if self.switches.prunes_history() {
            // Dropped assumption: old envelopes are gone.
            mistakes::prune(&mut rows);
        }
        rows
    }

    /// The store's answer to a wave's read: first its ceiling, and then one page at a time.
    fn answer(&self, wave: &Wave, stored: &[Envelope]) -> Input {
        if wave.ceiling.is_none() {
            return Input::Ceiling(wave.id, Cursor::past(stored.iter().copied()));
        }
        let mut rows: Envelopes = stored.iter().copied().filter(|&row| wave.selects(row)).collect();
        let page = usize::from(self.bounds.page);
        let more = rows.len() > page;
        rows.truncate(page);
        Input::Page { wave: wave.id, rows, more }
    }

    /// The Mutate that this move sends, if it is made now.
    pub fn mutate(&self, state: &State, request: Move, topic: Topic) -> Mutate {
        let mut mutate = Mutate {
            id: state.moves + 1,
            history_only: matches!(request, Move::History | Move::Snapshot),
            ..Mutate::default()
        };
        if matches!(request, Move::Remove | Move::Reset | Move::Snapshot) {
            mutate.removes.insert(topic);
        }
        let start = Cursor::default();
        match request {
            Move::Remove => {}
            Move::All => {
                for topic in self.topics() {
                    mutate.adds[topic.index()] = Some(start);
                }
            }
            Move::Resume => {
                let sequence = self.sequences_of(topic).next().expect("every topic has a sequence");
                let mut cursor = start;
                cursor.raise(Envelope { sequence, id: 1, topic });
                mutate.adds[topic.index()] = Some(cursor);
            }
            _ => mutate.adds[topic.index()] = Some(start),
        }
        mutate
    }
}
