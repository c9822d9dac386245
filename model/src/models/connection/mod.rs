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
//! faces, and `properties.rs` for the claims. A branch that asks `switches` a question is a mistake
//! that some design makes. Skip those branches to read the protocol.

mod client;
mod designs;
mod events;
mod link;
mod mistakes;
mod node;
mod picture;
mod properties;
mod terms;

use crate::define::{List, Place, Protocol, Set, Story, Topic, View};
use crate::settings;
pub use client::Client;
pub use designs::connection;
pub use events::Event;
use link::LINK_CAPACITY;
pub use link::{Fault, Link};
pub use mistakes::Switches;
pub use node::Timers;
use properties::Violations;
use terms::{Cursors, LIVE};
pub use terms::{Frame, Output, Request};

settings! {
    /// How much one search covers.
    pub struct Bounds {
        /// Topics that the client follows from the start
        topics: u8 [1..=2],
        /// Whether the caller adds one more topic, at any time
        add: bool,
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
    /// The ids that the caller has had.
    received: Set<u8>,
    violations: Violations,
}

impl State {
    /// The id and the topic of each message.
    fn messages(&self) -> impl Iterator<Item = (u8, Topic)> {
        (1..).zip(self.log.iter().copied())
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
            received: Set::default(),
            violations: Violations::default(),
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        // The client and the node, or the clock if neither can move.
        let immediate = state.immediate_actions();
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
        }

        // The link.
        let Some(link) = &state.link else { return };
        if link.fault == Some(Fault::Stalled) {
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
    fn immediate_actions(&self) -> Vec<Action> {
        let Some(link) = &self.link else { return vec![Action::Dial] };
        let mut actions = Vec::new();
        if !link.frames.is_empty() && self.client.reads() {
            actions.push(Action::Read);
        }
        // A node whose writes are blocked takes no request either.
        if link.frames.len() >= LINK_CAPACITY {
            return actions;
        }
        if self.client.has_request() && link.fault != Some(Fault::Stalled) {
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
        actions.extend(link.finished_waves(&self.log).iter().map(Action::Complete));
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
        let mut outputs = Vec::new();
        match action {
            Action::Publish(topic) => {
                state.log.push(topic);
                story.tell(Event::Stored { topic, id: state.log.len() as u8 });
            }
            Action::Add(topic) => state.client.add(topic, story),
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
                outputs = state.client.call_ended(self, story);
            }
        }

        for &output in &outputs {
            properties::judge_output(state, output);
            match output {
                Output::Sent(_) => state.link().took_request = true,
                Output::Message { id, .. } => {
                    state.received.insert(id);
                }
                Output::Disconnected => state.link = None,
                Output::Connected | Output::CaughtUp => {}
            }
        }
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
        if !state.client.is_calling() || state.link().timers == Timers::Reaped {
            return outputs;
        }

        state.link().timers.tick();
        if state.link().timers == Timers::Pinged {
            properties::judge_ping(state);
            state.link().ping(story);
            return Vec::new();
        }
        story.tell(Event::Reaps {});
        if state.link().loses_frames() {
            // The ending is lost like any frame, so only the client's watchdog can notice.
            return Vec::new();
        }
        state.client.call_ended(self, story)
    }
}
