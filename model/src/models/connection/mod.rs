//! The `connection` model: a client follows topics over a link that can stall, go silent or break.
//!
//! The caller must get every message of its topics once and in order, over as many calls as it
//! takes. So the client keeps a cursor for each topic, and opens each call with a Mutate that
//! resumes from those cursors. One mark for all topics would not do, because the node may replay
//! topic by topic, in any order, as the v3 node does.
//!
//! A link can die without telling either end, so both ends keep watch. The node sends a Ping, and
//! ends the call if no Pong answers it. The client ends the call after three keepalives without a
//! frame, and dials again. The link holds only a few frames, and a node that cannot write reads no
//! requests. So the client must keep reading even while it cannot send, or each would wait for the
//! other.
//!
//! Time passes in steps of one keepalive, and only while nothing else can move. That is the
//! assumption that a link which works is much faster than the timers.
//!
//! This file gives the bounds, the state, the actions and the transitions that join the parties.
//! Read on in `client.rs` for what an implementation does, `node.rs` and `link.rs` for what it
//! faces, and `properties` for the claims. A branch that asks `switches` a question is a mistake
//! that some design makes. Skip those branches to read the protocol.

mod bounds;
mod client;
mod designs;
mod events;
mod link;
mod mistakes;
mod node;
mod observer;
mod picture;
mod properties;
mod terms;

use crate::define::{List, Place, Protocol, Story, Topic, View};
use crate::settings;
pub use client::Client;
pub use designs::connection;
pub use events::Event;
use link::LINK_CAPACITY;
pub use link::{Fault, Link};
pub use mistakes::Switches;
pub use node::Timers;
use observer::Observer;
pub use terms::{Cause, Frame, Output, Request};
use terms::{Cursors, LIVE};

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// Topics that the client follows from the start
        topics: u8 [1..=2],
        /// Whether the caller adds one more topic, at any time
        add: bool,
        /// Whether the caller fetches the rest of topic A by a query, and adds it again from there
        add_again: bool,
        /// Messages, each published at any time to any topic
        messages: u8 [0..=6],
        /// Links that stall, go deaf, go silent or break, in all
        faults: u8 [0..=4],
    }
}

/// The whole world at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The client.
    pub client: Client,
    /// The call, as long as the client holds it.
    pub link: Option<Link>,
    /// The topic of each message. Ids count from 1.
    log: List<Topic, 6>,
    /// How many faults there have been.
    faults: u8,
    /// What the properties know of the past. No transition reads it.
    observer: Observer,
}

impl State {
    /// The id and the topic of each message.
    fn messages(&self) -> impl Iterator<Item = (u8, Topic)> {
        (1..).zip(self.log.iter().copied())
    }

    /// The id of the last message of `topic`, or 0.
    fn newest(&self, topic: Topic) -> u8 {
        self.messages().filter(|&(_, logged)| logged == topic).last().map_or(0, |(id, _)| id)
    }

    fn link(&mut self) -> &mut Link {
        self.link.as_mut().expect("only a call's actions need a link")
    }
}

/// One atomic step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A message is stored.
    Publish(Topic),
    /// The caller adds a topic.
    Add(Topic),
    /// The caller has fetched all of a topic by a query, and adds it again from its newest id.
    AddAgain(Topic),
    /// The client's backoff is over, and it starts a call.
    Dial,
    /// The request stream takes a request, and the node handles it.
    Pull,
    /// The node sends a topic's next message.
    Serve(Topic),
    /// The node acknowledges a wave whose topics have nothing more.
    Complete(u8),
    /// The client reads a frame.
    Read,
    /// One keepalive passes.
    Tick,
    /// The link starts to misbehave.
    Fail(Fault),
    /// A stalled link recovers.
    Recover,
    /// The link breaks, and both ends are told.
    Break,
}

/// The transition system.
#[derive(Clone)]
pub struct Connection {
    /// Its bounds.
    pub bounds: Bounds,
    switches: Switches,
}

impl Protocol for Connection {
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
            client: Client::new(self, (0..self.bounds.topics).map(Topic)),
            link: Some(Link::default()),
            log: List::new(),
            faults: 0,
            observer: Observer::new(&self.bounds),
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        // The client and the node, or the clock if neither can move.
        let immediate = state.immediate_actions(self);
        if immediate.is_empty() {
            actions.push(Action::Tick);
        }
        actions.extend(immediate);

        // The caller and the publishers.
        let extra_topic = Topic(self.bounds.topics);
        if self.bounds.add && !state.client.follows(extra_topic) {
            actions.push(Action::Add(extra_topic));
        }
        if state.log.len() < self.bounds.messages.into() {
            let topics = 0..self.bounds.topics + u8::from(self.bounds.add);
            actions.extend(topics.map(Topic).map(Action::Publish));
        } else if self.bounds.add_again {
            // The query comes after the last message. What becomes of a later one that the old
            // registration sends is left open: a client may pass it on, or await its replay.
            let topic = Topic(0);
            if state.client.is_live_below(topic, state.newest(topic)) {
                actions.push(Action::AddAgain(topic));
            }
        }

        // The link.
        let Some(link) = &state.link else { return };
        if link.is_stalled() {
            actions.push(Action::Recover);
        }
        if state.faults < self.bounds.faults {
            actions.push(Action::Break);
            if link.fault.is_none() {
                actions.extend([Fault::Stalled, Fault::Deaf, Fault::Silent].map(Action::Fail));
            }
        }
    }

    fn step(&self, state: &mut State, action: Action, story: &mut Story<Event>) {
        self.step_and_tell(state, action, story);
    }

    fn has_room(&self, state: &State) -> bool {
        state.client.has_room() && state.link.as_ref().is_none_or(Link::has_room)
    }

    fn view(&self, state: &State, view: &mut View) {
        picture::view(state, view);
    }

    fn place(&self, _: &State, _: Action, event: &Event) -> Place {
        picture::place(event)
    }
}

/// What is enabled.
impl State {
    /// What the client and the node can do without time passing.
    fn immediate_actions(&self, model: &Connection) -> Vec<Action> {
        let mut actions = Vec::new();
        if self.client.would_dial(model) {
            actions.push(Action::Dial);
        }
        let Some(link) = &self.link else { return actions };
        if !link.frames.is_empty() && self.client.reads() {
            actions.push(Action::Read);
        }
        // A node whose writes are blocked takes no request either.
        if link.frames.len() >= LINK_CAPACITY {
            return actions;
        }
        if self.client.has_request() && !link.is_stalled() {
            actions.push(Action::Pull);
        }
        // The client may not know that the node has ended the call, but the node sends no more.
        if link.timers == Timers::Reaped {
            return actions;
        }
        for topic in Topic::all() {
            if link.next_message(&self.log, topic).is_some() {
                actions.push(Action::Serve(topic));
            }
        }
        actions.extend(link.finished_waves(&self.log).into_iter().map(Action::Complete));
        actions
    }
}

/// The transitions.
impl Connection {
    /// Takes an action, and returns what the client does in it.
    pub fn step_and_tell(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        let before = *state;
        let mut outputs = Vec::new();
        match action {
            Action::Publish(topic) => {
                state.log.push(topic);
                story.tell(Event::Stored { topic, id: state.log.len() as u8 });
            }
            Action::Add(topic) => state.client.add(self, topic, story),
            Action::AddAgain(topic) => state.client.add_again(topic, state.newest(topic), story),
            Action::Dial => {
                state.link = Some(Link::default());
                state.client.dial(self, story);
            }
            Action::Pull => outputs = self.pull(state, story),
            Action::Serve(topic) => {
                let log = state.log;
                state.link().serve(&log, topic, story);
            }
            Action::Complete(wave) => state.link().complete(wave, story),
            Action::Read => {
                let frame = state.link().frames.remove(0);
                outputs = state.client.read(self, frame, story);
            }
            Action::Tick => outputs = self.tick(state, story),
            Action::Fail(fault) => {
                state.faults += 1;
                state.link().fail(fault, story);
            }
            Action::Recover => {
                state.link().fault = None;
                story.tell(Event::Recovers {});
            }
            Action::Break => {
                state.faults += 1;
                story.tell(Event::Breaks {});
                outputs = state.client.call_ended(self, Cause::Broken, story);
            }
        }

        if outputs.iter().any(|output| matches!(output, Output::Disconnected(_))) {
            state.link = None;
        }
        state.observer.observe(&before, action, &outputs, state.link.as_ref());
        outputs
    }

    /// The request stream takes a request. If it reaches the node, it does so at once.
    fn pull(&self, state: &mut State, story: &mut Story<Event>) -> Vec<Output> {
        let outputs = state.client.pull(self, story);
        if let Some(&Output::Sent(request)) = outputs.first() {
            if state.link().loses_requests() {
                story.tell(Event::RequestLost {});
            } else {
                state.link().receive(self, request, story);
            }
        }
        outputs
    }

    /// One keepalive passes, first for the client and then, if the call is still there, for the
    /// node.
    fn tick(&self, state: &mut State, story: &mut Story<Event>) -> Vec<Output> {
        story.tell(Event::TimePasses {});
        let outputs = state.client.tick(self, story);
        let Some(link) = &mut state.link else { return outputs };
        if !state.client.is_calling() || link.timers == Timers::Reaped {
            return outputs;
        }

        link.tick(self, story);
        // The ending can be lost like any frame, and then only the client's watchdog notices.
        if link.timers == Timers::Reaped && !link.loses_frames() {
            return state.client.call_ended(self, Cause::Reaped, story);
        }
        outputs
    }
}
