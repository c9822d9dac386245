//! The `seam` model: one Subscribe stream, where a topic's history meets its live traffic.
//!
//! This file is the world around the stream: publishers, the store, a live feed that lags behind
//! it, and a client that follows a script. [`Session`] is what a node does. An observer reads the
//! requests and the frames, and properties ask it what it saw.
//!
//! Frames reach the client at once. Keepalive belongs to the `connection` model.

mod designs;
mod events;
mod observer;
mod picture;
mod properties;
mod session;
mod symmetry;
mod terms;

use strum::{Display, EnumString, VariantNames};

pub use crate::define::Topic;
use crate::define::{List, Named, Place, Protocol, Set, Story, View};
use crate::settings;
pub use designs::{Switches, seam};
pub use events::Event;
use observer::Observer;
pub use session::{Input, Session, Wave};
pub use terms::{Cursor, Ending, Envelope, Envelopes, Frame, Mutate, Sequence};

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

/// The two APIs that carry Subscribe.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Binding {
    /// Scalar cursors.
    V3,
    /// Vector cursors.
    D14n,
}

impl Named for Binding {}

/// A request of the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Move {
    /// Add every topic from the start.
    All,
    /// Add one topic from the start.
    Add,
    /// Add one topic from id 1, which may lie in the future.
    Resume,
    /// Remove one topic.
    Remove,
    /// Remove and add one topic.
    Reset,
    /// Add one topic as `history_only`.
    History,
    /// Remove one topic and add it as `history_only`.
    Snapshot,
    /// Half-close.
    Close,
    /// Any of the others.
    Any,
}

impl Named for Move {}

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
    /// What the feed has handed to this stream, oldest first.
    queue: Envelopes,
    moves: u8,
    observer: Observer,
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
            queue: List::new(),
            moves: 0,
            observer: Observer::default(),
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.session.ended.is_some() {
            return;
        }
        if state.published().count() < self.bounds.envelopes.into() {
            for topic in self.topics() {
                actions.extend(self.sequences_of(topic).map(|sequence| {
                    let id = Cursor::past(state.published()).id(sequence) + 1;
                    Action::Publish(Envelope { sequence, id, topic })
                }));
            }
        }
        for &envelope in &state.uncommitted {
            if self.may_commit(envelope, &state.uncommitted) {
                actions.push(Action::Commit(envelope));
            }
        }
        let lagging = Sequence::all().filter(|&sequence| state.undispatched(sequence).is_some());
        actions.extend(lagging.map(Action::Dispatch));
        if !state.queue.is_empty() {
            actions.push(Action::Deliver);
        }
        for wave in &state.session.waves {
            actions.push(Action::Answer(wave.id));
            actions.extend(self.bounds.read_failures.then_some(Action::Fail(wave.id)));
        }
        if let Some(&next) = self.bounds.moves.get(usize::from(state.moves)) {
            self.requests(next, actions);
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        self.step_with_frames(state, action, story);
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

impl Seam {
    /// Takes an action, and returns the frames that the node sends in it.
    pub fn step_with_frames(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        let Some(input) = self.surroundings(state, action, story) else { return Vec::new() };
        if let Input::Mutate(mutate) = &input {
            state.observer.request(self, mutate, &state.stored);
        }
        let frames = state.session.step(self, input, story);
        let published = state.published().collect();
        frames.iter().for_each(|frame| state.observer.frame(frame, &published));
        frames
    }

    /// Moves everything but the session, and says what the session gets to hear.
    fn surroundings(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Option<Input> {
        match action {
            Action::Publish(envelope) if self.bounds.slow_commits => {
                story.tell(Event::Numbered { envelope });
                state.uncommitted.push(envelope);
                state.uncommitted.sort();
                None
            }
            Action::Publish(envelope) | Action::Commit(envelope) => {
                story.tell(Event::Stored { envelope });
                state.uncommitted.retain(|other| *other != envelope);
                state.stored.push(envelope);
                state.stored.sort();
                None
            }
            Action::Dispatch(sequence) => {
                let envelope = state.undispatched(sequence)?;
                state.dispatched.raise(envelope);
                if !state.session.watches(envelope.topic) {
                    story.tell(Event::PassedBy { envelope });
                } else if state.queue.len() < self.bounds.queue.into() {
                    story.tell(Event::Queued { envelope });
                    state.queue.push(envelope);
                } else {
                    story.tell(Event::Overflowed { envelope });
                    return Some(Input::Overflow);
                }
                None
            }
            Action::Deliver => Some(Input::Live(state.queue.remove(0))),
            Action::Request(Move::Close, _) => {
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
                if wave.ceiling.is_none() {
                    return Some(Input::Ceiling(id, Cursor::past(state.stored.iter().copied())));
                }
                let mut selected = state.stored.iter().copied().filter(|&row| wave.selects(row));
                let rows = selected.by_ref().take(self.bounds.page.into()).collect();
                Some(Input::Page { wave: id, rows, more: selected.next().is_some() })
            }
            Action::Fail(id) => Some(Input::ReadFailed(id)),
        }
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
        let (added, cursor): (Set<Topic>, _) = match request {
            Move::All => (self.topics().collect(), Cursor::default()),
            Move::Remove => (Set::default(), Cursor::default()),
            Move::Resume => {
                let first =
                    self.sequences_of(topic).map(|sequence| Envelope { sequence, id: 1, topic });
                (Set::from_iter([topic]), Cursor::past(first.take(1)))
            }
            _ => (Set::from_iter([topic]), Cursor::default()),
        };
        added.iter().for_each(|topic| mutate.adds[topic.index()] = Some(cursor));
        mutate
    }

    /// SUB-32: one write at a time per sequence, so none overtakes another. Without that, the writes of
    /// one topic still wait for each other.
    pub fn may_commit(&self, envelope: Envelope, uncommitted: &[Envelope]) -> bool {
        let earlier =
            |other: &Envelope| other.sequence == envelope.sequence && other.id < envelope.id;
        let blocks =
            |other: &Envelope| self.switches.ordered_commits || other.topic == envelope.topic;
        !uncommitted.iter().any(|other| earlier(other) && blocks(other))
    }

    fn requests(&self, next: Move, actions: &mut Vec<Action>) {
        use Move::*;
        match next {
            Any => {
                let moves = [All, Add, Resume, Remove, Reset, History, Snapshot, Close];
                moves.into_iter().for_each(|next| self.requests(next, actions));
            }
            All | Close => actions.push(Action::Request(next, Topic(0))),
            _ => actions.extend(self.topics().map(|topic| Action::Request(next, topic))),
        }
    }

    fn topics(&self) -> impl Iterator<Item = Topic> {
        (0..self.bounds.topics).map(Topic)
    }

    /// The sequences that can hold a topic's envelopes: on v3, only that of its kind.
    pub fn sequences_of(&self, topic: Topic) -> impl Iterator<Item = Sequence> + use<> {
        let kind = topic.0 % self.bounds.sequences.min(2);
        match self.bounds.binding {
            Binding::V3 => kind..kind + 1,
            Binding::D14n => 0..self.bounds.sequences,
        }
        .map(Sequence)
    }
}

impl State {
    fn published(&self) -> impl Iterator<Item = Envelope> {
        self.stored.iter().chain(&self.uncommitted).copied()
    }

    fn undispatched(&self, sequence: Sequence) -> Option<Envelope> {
        let mut stored = self.stored.iter().copied();
        stored.find(|&envelope| envelope.sequence == sequence && !self.dispatched.covers(envelope))
    }
}
