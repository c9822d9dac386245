//! The `connection` model: a client follows topics over a link that can stall, go silent or break.
//!
//! This file is the link and the node. The node replays topic by topic, in any order, as the v3 node
//! may, and does not read requests while it cannot write. [`Client`] is what an implementation does.
//!
//! Time passes in steps of one keepalive, and only while nothing else can move. That is the
//! assumption that a link which works is much faster than the timers.

mod client;
mod designs;
mod events;
mod link;
mod picture;
mod properties;

use crate::define::{List, Place, Protocol, Set, Story, Topic, View};
use crate::settings;
pub use client::{Client, Frame, Request, Told};
pub use designs::{Switches, connection};
pub use events::Event;
use link::LINK_CAPACITY;
pub use link::{Fault, Link, Timers};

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
    faults: u8,
    /// The ids that the caller has had.
    received: Set<u8>,
    seen: Offences,
}

/// What has gone wrong so far. Only properties read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Offences {
    gap: bool,
    repeat: bool,
    mutate_not_first: bool,
    untrue_open: bool,
    deaf_peer_kept: bool,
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
            seen: Offences::default(),
        }
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let start = actions.len();
        state.moves(actions);
        if actions.len() == start {
            actions.push(Action::Tick);
        }

        let late = Topic(self.bounds.topics);
        if self.bounds.add && !state.client.follows(late) {
            actions.push(Action::Add(late));
        }
        if state.log.len() < self.bounds.messages.into() {
            let topics = 0..self.bounds.topics + u8::from(self.bounds.add);
            actions.extend(topics.map(Topic).map(Action::Publish));
        }
        let Some(link) = &state.link else { return };
        actions.extend((link.fault == Some(Fault::Stalled)).then_some(Action::Recover));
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

impl Connection {
    /// Takes an action, and returns what the client does in it.
    pub fn step_and_tell(
        &self,
        state: &mut State,
        action: Action,
        story: &mut Story<Event>,
    ) -> Vec<Told> {
        let mut told = Vec::new();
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
            Action::Pull => told = self.pull(state, story),
            Action::Serve(topic) => state.serve(topic, story),
            Action::Complete(wave) => state.complete(wave, story),
            Action::Read => {
                let frame = state.link().frames.remove(0);
                told = state.client.read(self, frame, story);
            }
            Action::Tick => told = self.tick(state, story),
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
                told = state.client.call_ended(self, story);
            }
        }
        told.iter().for_each(|&told| state.observe(told));
        told
    }

    fn pull(&self, state: &mut State, story: &mut Story<Event>) -> Vec<Told> {
        let told = state.client.pull(self, story);
        let link = state.link();
        let Some(&Told::Sent(request)) = told.first() else { return told };
        if link.fault == Some(Fault::Silent) || link.timers == Timers::Reaped {
            story.tell(Event::RequestLost {});
            return told;
        }
        let before = link.timers;
        link.timers.hear(self, request == Request::Pong);
        if before == Timers::Pinged {
            story.tell(match link.timers {
                Timers::Idle => Event::DeadlineCleared {},
                _ => Event::DeadlineStands {},
            });
        }
        // The watchdog pings only a link that loses frames, so the node's Pong is left out.
        if let Request::Mutate { id, cursors } = request {
            for (slot, cursor) in link.topics.iter_mut().zip(cursors) {
                *slot = cursor.map(|floor| (floor, id)).or(*slot);
            }
        }
        told
    }

    fn tick(&self, state: &mut State, story: &mut Story<Event>) -> Vec<Told> {
        story.tell(Event::TimePasses {});
        let told = state.client.tick(self, story);
        let Some(link) = state.link.as_mut().filter(|_| told.is_empty()) else { return told };
        if link.timers == Timers::Reaped {
            return told;
        }
        link.timers.tick();
        if link.timers == Timers::Pinged {
            state.seen.deaf_peer_kept |= link.ping_lost;
            link.ping_lost = link.loses_frames();
            story.tell(Event::NodePings {});
            link.send(Frame::Ping, story);
            return told;
        }
        story.tell(Event::Reaps {});
        if link.loses_frames() { told } else { state.client.call_ended(self, story) }
    }
}

impl State {
    /// What the client and the node can do without time passing.
    fn moves(&self, actions: &mut Vec<Action>) {
        let Some(link) = &self.link else { return actions.push(Action::Dial) };
        if !link.frames.is_empty() && self.client.reads() {
            actions.push(Action::Read);
        }
        if link.frames.len() >= LINK_CAPACITY {
            return;
        }
        if self.client.has_request() && link.fault != Some(Fault::Stalled) {
            actions.push(Action::Pull);
        }
        if link.timers == Timers::Reaped {
            return;
        }
        let behind = |topic: &Topic| self.next_for(link, *topic).is_some();
        actions.extend(Topic::all().filter(behind).map(Action::Serve));
        let tag = |topic: Topic| link.topics[topic.index()].map_or(0, |(_, tag)| tag);
        let waves: Set<u8> = Topic::all().map(tag).filter(|&tag| tag != 0).collect();
        let done = |wave: &u8| !Topic::all().filter(behind).any(|topic| tag(topic) == *wave);
        actions.extend(waves.iter().filter(done).map(Action::Complete));
    }

    fn link(&mut self) -> &mut Link {
        self.link.as_mut().expect("only a call's actions need a link")
    }

    fn messages(&self) -> impl Iterator<Item = (u8, Topic)> {
        (1..).zip(self.log.iter().copied())
    }

    fn next_for(&self, link: &Link, topic: Topic) -> Option<u8> {
        let (floor, _) = link.topics[topic.index()]?;
        self.messages().find(|&(id, of)| of == topic && id > floor).map(|(id, _)| id)
    }

    fn serve(&mut self, topic: Topic, story: &mut Story<Event>) {
        let next = self.link.as_ref().and_then(|link| self.next_for(link, topic));
        let link = self.link();
        let (Some(id), Some((floor, tag))) = (next, &mut link.topics[topic.index()]) else {
            return;
        };
        *floor = id;
        let tag = *tag;
        story.tell(match tag {
            0 => Event::SendsLive { topic, id },
            _ => Event::Replays { topic, id, tag },
        });
        link.send(Frame::Message { tag, topic, id }, story);
    }

    fn complete(&mut self, wave: u8, story: &mut Story<Event>) {
        let link = self.link();
        link.topics
            .iter_mut()
            .flatten()
            .filter(|(_, tag)| *tag == wave)
            .for_each(|(_, tag)| *tag = 0);
        story.tell(Event::Completes { wave });
        link.send(Frame::CatchupComplete(wave), story);
    }

    /// Whether the caller lacks a message of `topic` at or below `cursor`.
    fn lacks(&self, topic: Topic, cursor: u8) -> bool {
        self.messages().any(|(id, of)| of == topic && id <= cursor && !self.received.contains(id))
    }

    fn observe(&mut self, told: Told) {
        match told {
            Told::Sent(request) => {
                let first = !std::mem::replace(&mut self.link().has_request, true);
                let Request::Mutate { cursors, .. } = request else {
                    return self.seen.mutate_not_first |= first;
                };
                let mut adds = Topic::all().zip(cursors);
                self.seen.gap |=
                    adds.any(|(topic, from)| from.is_some_and(|id| self.lacks(topic, id)));
            }
            Told::Connected => self.seen.untrue_open |= !self.link().has_request,
            Told::Message { topic, id } => {
                self.seen.repeat |= !self.received.insert(id);
                self.seen.gap |= self.lacks(topic, id);
            }
            Told::CaughtUp => {}
            Told::Disconnected => self.link = None,
        }
    }
}
