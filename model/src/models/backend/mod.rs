//! The `backend` model: publishes commit out of order, and one stream must still get each topic whole.
//!
//! # The protocol
//!
//! All topics share one sequence of ids. A publish locks its topics, draws its ids, and then commits or
//! aborts. Publishes on different topics do not wait for each other, so a reader can see 2 while 1 is
//! still open. It cannot tell that *hole* from the id of a publish that has aborted.
//!
//! 1. **The boundary** tells it. It moves to the last id that was drawn, at a moment when no publish is
//!    open, so an empty hole at or below it stays empty.
//! 2. **The tailer** polls a replica. It probes its holes, reads on past its mark, and *dispatches* what
//!    it has found to the streams.
//! 3. **A stream** registers a topic, and then reads its head. The registration *catches up* by fetching
//!    pages, while a dispatch only tells it how far it must go. Once it has got there it is *current*, and
//!    is sent what is dispatched.
//!
//! # The model
//!
//! There is one tailer, and one client with one stream, which sends an Update when the last one is
//! applied. A replica is a past state of the primary, and catches up at any time. If there are two, the
//! tailer keeps to the first, and each read of the stream goes to either. A publish can abort, and the
//! tailer can fail. There are no clocks, sizes, duplicates or invalid requests.
//!
//! This file gives the bounds, the state, the actions and the transitions. Read on in this order:
//!
//! | File | Holds |
//! |---|---|
//! | `terms.rs` | Topics, rows and frames |
//! | `store.rs` | Publishing, the boundary and the replicas |
//! | `tailer.rs` | The poll, and recovery |
//! | `session.rs` | What the backend does for one stream |
//! | `client.rs`, `properties/` | What the client asks for and has seen, and the claims |
//! | `mistakes.rs`, `designs.rs` | What can go wrong, and the designs and scenarios that show it |
//! | `events.rs`, `picture.rs` | The words and the diagrams of a trace |
//!
//! A branch that asks `switches` a question is a mistake or a dropped assumption, and the reference design
//! takes none. Skip those branches, and what remains is the protocol.

mod client;
mod designs;
mod events;
mod mistakes;
mod picture;
mod properties;
mod session;
mod store;
mod tailer;
mod terms;

use crate::define::{Place, Protocol, Story, View};
use crate::{choices, settings};
use client::Client;
pub use designs::backend;
pub use events::Event;
pub use mistakes::Switches;
pub use session::{Fetch, Session};
pub use store::{Snapshot, Store};
use tailer::{Stage, Tailer};
pub use terms::{Entry, Fate, Frame, Head, Id, PerTopic, Row, Server, Topic, Update};

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// What is published, in the order in which the publishes begin
        publishes: Vec<Publish> [1..=5],
        /// What the client asks for, in order
        updates: Vec<Wish> [1..=4],
        /// Servers behind the replica's address; with none, everything reads the primary
        replicas: u8 [0..=2],
        /// The most rows that one read gives
        page: u8 [1..=4],
        /// Publishes that abort
        aborts: u8 [0..=3],
        /// Failures of the tailer, each of which ends the stream
        outages: u8 [0..=2],
    }
}

choices! {
    /// What one request publishes.
    pub enum Publish {
        /// An envelope on the topic a
        A,
        /// An envelope on b
        B,
        /// An envelope on c
        C,
        /// An envelope on a or on b
        Either,
        /// An envelope on any of the three topics
        Any,
        /// An envelope on a and one on b
        Pair,
    }
}

choices! {
    /// What one Update asks for.
    pub enum Wish {
        /// Add the topic a, from its start
        AddA,
        /// Add b, from its start
        AddB,
        /// Add all three topics, from their start
        AddAll,
        /// Add a from its newest envelope, which the client has had by a query
        ResumeA,
        /// Remove a
        RemoveA,
    }
}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The primary and its replicas.
    pub store: Store,
    tailer: Tailer,
    /// The backend's side of the stream, while there is one.
    session: Option<Session>,
    client: Client,
    /// How many times the tailer has failed.
    outages: u8,
    /// What was read before the topics were registered. Only a mistake does that.
    early_read: Option<(Snapshot, PerTopic<Id>)>,
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The next publish locks this topic and the barrier, and draws its id.
    Draw(Topic),
    /// The next publish, which has two topics, locks the first.
    LockFirst,
    /// The publish with this number locks its second topic and the barrier, and draws its ids.
    DrawPair(u8),
    /// The publish with this number commits.
    Commit(u8),
    /// It aborts. A fault.
    Abort(u8),
    /// The boundary is moved.
    Close,
    /// A replica catches up with the primary.
    Replicate(Server),
    /// The tailer reads.
    Poll,
    /// It hands what it has read to the stream.
    Dispatch,
    /// It fails. A fault.
    Fail,
    /// After a failure, a new boundary is drawn.
    Recover,
    /// The tailer starts again, and streams are admitted.
    Resume,
    /// The client sends its next Update.
    Update,
    /// The client opens a new stream, and adds its topics from where it has got to.
    Reopen,
    /// This server answers the stream's read of the heads.
    ReadHeads(Server),
    /// This server answers the stream's fetch.
    ReadPage(Server),
    /// A registration turns current, some time after its check. Only a mistake has this step.
    Switch(Topic),
    /// The primary is replaced by a copy that lacks its newest commit. A fault, which is assumed not to happen.
    Failover,
    /// The oldest envelope of a topic is deleted. This is assumed not to happen.
    Prune(Topic),
}

/// The transition system.
#[derive(Clone)]
pub struct Backend {
    /// Its bounds.
    pub bounds: Bounds,
    switches: Switches,
}

impl Protocol for Backend {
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
            store: Store::new(self.bounds.replicas),
            tailer: Tailer::default(),
            session: Some(Session::default()),
            client: Client::default(),
            outages: 0,
            early_read: None,
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        self.store_actions(&state.store, actions);
        self.tailer_actions(state, actions);
        self.stream_actions(state, actions);
        self.unassumed_actions(state, actions);
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        self.step_and_tell(state, action, story);
    }

    fn has_room(&self, state: &State) -> bool {
        state.client.has_room()
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(state, view);
    }

    fn place(&self, _: &State, action: Action, event: &Event) -> Place {
        picture::place(action, event)
    }
}

impl Backend {
    /// Takes an action, and returns the frames that the client gets in it.
    pub fn step_and_tell(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        let switches = &self.switches;
        let mut frames = Vec::new();
        match action {
            Action::Draw(topic) => state.store.draw(topic, story),
            Action::LockFirst => state.store.lock_first(switches, story),
            Action::DrawPair(publish) => state.store.draw_pair(publish, story),
            Action::Commit(publish) => state.store.end(publish, Fate::Committed, story),
            Action::Abort(publish) => state.store.end(publish, Fate::Aborted, story),
            Action::Close => state.store.close(story),
            Action::Replicate(server) => state.store.replicate(server, story),
            Action::Poll => state.tailer.poll(self, &state.store, story),
            Action::Dispatch => {
                let entries = state.tailer.dispatch(story);
                if let Some(session) = &mut state.session {
                    frames = session.dispatched(switches, &entries, story);
                }
            }
            Action::Fail => state.fail(story),
            Action::Recover => {
                state.store.close(story);
                state.tailer.stage = Stage::Waiting(state.store.boundary);
            }
            Action::Resume => state.tailer.resume(switches, &state.store, story),
            Action::Update | Action::Reopen => frames = self.send_update(state, action, story),
            Action::ReadHeads(server) => {
                let heads = self.heads(state, server);
                state.early_read = None;
                story.tell(Event::HeadsRead { server: state.store.name(server) });
                if let Some(session) = &mut state.session {
                    frames = session.heads(switches, heads, story);
                }
            }
            Action::ReadPage(server) => frames = self.read_page(state, server, story),
            Action::Switch(topic) => {
                if let Some(session) = &mut state.session {
                    session.switch(topic, story);
                }
            }
            Action::Failover => {
                mistakes::fail_over(&mut state.store, switches, story);
                state.fail(story);
            }
            Action::Prune(topic) => mistakes::prune(&mut state.store, topic, story),
        }
        for frame in &frames {
            state.client.receive(frame, &state.store);
        }
        frames
    }

    /// The Update that the client sends if it takes this action now.
    pub fn update(&self, state: &State, action: Action) -> Update {
        if action == Action::Reopen {
            return state.client.resumption();
        }
        client::update_for(self.bounds.updates[usize::from(state.client.updates)], &state.store)
    }

    /// What the stream's read of the heads sees, if this server answers it now.
    pub fn snapshot_for_heads(&self, state: &State, server: Server) -> Snapshot {
        state.early_read.map_or(state.store.snapshot(server), |(snapshot, _)| snapshot)
    }

    fn send_update(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Frame> {
        let update = self.update(state, action);
        if action == Action::Reopen {
            story.tell(Event::Reopens {});
        } else {
            state.client.updates += 1;
        }
        state.client.send(&update, story);

        let session = state.session.get_or_insert_default();
        let frames = session.update(&self.switches, &update, story);
        if self.switches.reads_head_first() && session.awaits_heads() {
            // Mistake: what is dispatched between this read and the registering is in neither.
            state.early_read = Some((state.store.snapshot(Server::FIRST), state.tailer.dispatched));
        }
        frames
    }

    fn heads(&self, state: &State, server: Server) -> PerTopic<Head> {
        let snapshot = self.snapshot_for_heads(state, server);
        let dispatched = state.early_read.map_or(state.tailer.dispatched, |(_, ids)| ids);
        PerTopic::from_fn(|topic| Head {
            stored: state.store.head(snapshot, topic),
            dispatched: dispatched[topic],
        })
    }

    fn read_page(&self, state: &mut State, server: Server, story: &mut Story<Event>) -> Vec<Frame> {
        let store = &state.store;
        let Some(session) = &mut state.session else { return Vec::new() };
        let Some(Fetch { topic, after, through, .. }) = session.fetch() else { return Vec::new() };
        story.tell(Event::PageRead { server: store.name(server), topic });

        let rows = store.read(store.snapshot(server)).filter(|row| row.topic == topic);
        let ids = rows.map(|row| row.id).filter(|&id| after < id && id <= through);
        let page: Vec<_> = ids.take(self.bounds.page.into()).collect();
        session.page(&self.switches, &page, store.pruned_through(topic), story)
    }

    /// Publishes begin in the order of the bounds, and end in any order.
    fn store_actions(&self, store: &Store, actions: &mut Vec<Action>) {
        let switches = &self.switches;
        let topics: &[Topic] = match self.bounds.publishes.get(usize::from(store.begun)) {
            None | Some(Publish::Pair) => &[],
            Some(Publish::A) => &[Topic::A],
            Some(Publish::B) => &[Topic::B],
            Some(Publish::C) => &[Topic::C],
            Some(Publish::Either) => &[Topic::A, Topic::B],
            Some(Publish::Any) => &Topic::ALL,
        };
        for &topic in topics.iter().filter(|&&topic| store.can_lock(topic, switches)) {
            actions.push(Action::Draw(topic));
        }
        if self.bounds.publishes.get(usize::from(store.begun)) == Some(&Publish::Pair)
            && store.can_lock(store.first_lock(switches), switches)
        {
            actions.push(Action::LockFirst);
        }
        for pair in store.half_locked.iter().filter(|pair| store.can_lock(pair.wanted(), switches))
        {
            actions.push(Action::DrawPair(pair.publish));
        }

        for publish in store.publishes_that_are(Fate::Open).iter() {
            actions.push(Action::Commit(publish));
            if store.publishes_that_are(Fate::Aborted).len() < self.bounds.aborts {
                actions.push(Action::Abort(publish));
            }
        }
        for server in store.servers().filter(|&server| store.lags(server)) {
            actions.push(Action::Replicate(server));
        }
    }

    fn tailer_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let State { store, tailer, .. } = state;
        match tailer.stage {
            Stage::Running => {
                if !tailer.found.is_empty() {
                    actions.push(Action::Dispatch);
                } else if tailer.has_news(self, store) {
                    actions.push(Action::Poll);
                }
                if tailer.wants_boundary(&self.switches, store) && store.can_close(&self.switches) {
                    actions.push(Action::Close);
                }
                if state.outages < self.bounds.outages {
                    actions.push(Action::Fail);
                }
            }
            Stage::Down if store.can_close(&self.switches) => actions.push(Action::Recover),
            Stage::Waiting(_) if tailer.can_resume(&self.switches, store) => {
                actions.push(Action::Resume);
            }
            Stage::Down | Stage::Waiting(_) => {}
        }
    }

    fn stream_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let Some(session) = &state.session else {
            if state.tailer.stage == Stage::Running {
                actions.push(Action::Reopen);
            }
            return;
        };
        if session.awaits_heads() {
            actions.extend(state.store.servers().map(Action::ReadHeads));
        } else if usize::from(state.client.updates) < self.bounds.updates.len() {
            actions.push(Action::Update);
        }
        if session.fetch().is_some() {
            actions.extend(state.store.servers().map(Action::ReadPage));
        }
        actions.extend(session.switching().iter().map(Action::Switch));
    }

    /// Dropped assumptions: commits can be lost, and history can be deleted.
    fn unassumed_actions(&self, state: &State, actions: &mut Vec<Action>) {
        let may_fail = state.tailer.stage == Stage::Running && state.outages < self.bounds.outages;
        if self.switches.loses_commits() && may_fail && mistakes::can_fail_over(&state.store) {
            actions.push(Action::Failover);
        }
        if self.switches.prunes_history() {
            let prunable = Topic::ALL.into_iter().filter(|&it| mistakes::can_prune(state, it));
            actions.extend(prunable.map(Action::Prune));
        }
    }
}

impl State {
    /// What the tailer has read, and will dispatch next.
    pub fn found(&self) -> &[Entry] {
        &self.tailer.found
    }

    /// How many of its Updates the client has sent.
    pub fn updates_sent(&self) -> u8 {
        self.client.updates
    }

    /// The highest id that the tailer has read or, after a failure, passed over.
    pub fn mark(&self) -> Id {
        self.tailer.mark
    }

    /// The tailer loses what it knew, so nothing could keep a stream whole (BKD-38).
    fn fail(&mut self, story: &mut Story<Event>) {
        self.outages += 1;
        self.tailer = Tailer::failed();
        self.session = None;
        self.early_read = None;
        self.client.lose_stream();
        story.tell(Event::TailerFails {});
    }
}
