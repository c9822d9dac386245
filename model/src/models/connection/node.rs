//! The node's side of one call: its keepalive timers, and the topics that it serves.
//!
//! The `seam` model shows how a node joins history to live traffic. This node simply gets it right.

use std::collections::BTreeSet;

use super::{Connection, Cursors, Event, Frame, LIVE, Link, Request};
use crate::define::{Story, Topic};

/// The node's timers for one call. It pings after one keepalive (SUB-22), and ends the call if the
/// Pong has not come after another (SUB-23).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Timers {
    /// The next keepalive brings a Ping.
    #[default]
    Idle,
    /// A Ping is unanswered.
    Pinged,
    /// The node has ended the call.
    Reaped,
}

impl Timers {
    /// One keepalive passes.
    pub fn tick(&mut self, model: &Connection) {
        if model.switches.never_pings() {
            // Mistake: an idle call is left alone.
            return;
        }
        *self = match self {
            Self::Idle => Self::Pinged,
            Self::Pinged | Self::Reaped => Self::Reaped,
        };
    }

    /// A request arrives. Only a Pong clears the deadline, because no other request shows that the
    /// client still gets the node's frames (SUB-23).
    pub fn hear(&mut self, model: &Connection, is_pong: bool) {
        if *self != Self::Pinged {
            return;
        }
        if model.switches.takes_any_request_for_pong() {
            // Mistake: a deaf client keeps its call for as long as it talks.
            *self = Self::Idle;
            return;
        }
        if model.switches.keeps_deadline_after_pong() {
            // Mistake: the timer of an answered Ping runs on.
            return;
        }
        if is_pong {
            *self = Self::Idle;
        }
    }
}

/// A topic that the node serves on this call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Registration {
    /// The cursor that it was added with, raised by each message sent.
    floor: u8,
    /// The wave that owns it, or `LIVE`.
    tag: u8,
}

impl Link {
    /// The node handles a request.
    pub(super) fn receive(
        &mut self,
        model: &Connection,
        request: Request,
        story: &mut Story<Event>,
    ) {
        let awaited_pong = self.timers == Timers::Pinged;
        self.timers.hear(model, request == Request::Pong);
        if awaited_pong {
            story.tell(match self.timers {
                Timers::Idle => Event::DeadlineCleared {},
                _ => Event::DeadlineStands {},
            });
        }
        match request {
            Request::Mutate { id, cursors } if model.switches.node_skips_first_message() => {
                // Dropped assumption: no replay begins below the second id.
                self.register(id, cursors.map(|cursor| cursor.map(|floor| floor.max(1))));
            }
            Request::Mutate { id, cursors } => self.register(id, cursors),
            // The watchdog pings only a link that loses frames, so the node's Pong is left out.
            Request::Ping | Request::Pong => {}
        }
    }

    /// A topic that is served already starts over, as if the Mutate removed it too (SUB-3).
    fn register(&mut self, wave: u8, cursors: Cursors) {
        for (slot, cursor) in self.topics.iter_mut().zip(cursors) {
            if let Some(floor) = cursor {
                *slot = Some(Registration { floor, tag: wave });
            }
        }
    }

    /// One keepalive passes. Nothing moves meanwhile, so the node has sent no frame for that long.
    pub(super) fn tick(&mut self, model: &Connection, story: &mut Story<Event>) {
        self.timers.tick(model);
        match self.timers {
            Timers::Idle => {}
            Timers::Pinged => {
                story.tell(Event::NodePings {});
                self.send(Frame::Ping, story);
            }
            Timers::Reaped => story.tell(Event::Reaps {}),
        }
    }

    /// The id of the next message in `log` that the node has to send for `topic`.
    pub(super) fn next_message(&self, log: &[Topic], topic: Topic) -> Option<u8> {
        let floor = self.topics[topic.index()]?.floor;
        let (id, _) = (1..).zip(log).find(|&(id, &logged)| logged == topic && id > floor)?;
        Some(id)
    }

    /// The node sends the next message of `topic`.
    pub(super) fn serve(&mut self, log: &[Topic], topic: Topic, story: &mut Story<Event>) {
        let Some(id) = self.next_message(log, topic) else { return };
        let Some(registration) = &mut self.topics[topic.index()] else { return };
        registration.floor = id;
        let tag = registration.tag;
        story.tell(match tag {
            LIVE => Event::SendsLive { topic, id },
            _ => Event::Replays { topic, id, tag },
        });
        self.send(Frame::Message { tag, topic, id }, story);
    }

    /// The open waves none of whose topics has a message left to send.
    pub(super) fn finished_waves(&self, log: &[Topic]) -> BTreeSet<u8> {
        let mut waves: BTreeSet<u8> = self.topics.iter().flatten().map(|topic| topic.tag).collect();
        waves.remove(&LIVE);
        for topic in Topic::all() {
            if let Some(registration) = self.topics[topic.index()]
                && self.next_message(log, topic).is_some()
            {
                waves.remove(&registration.tag);
            }
        }
        waves
    }

    /// The node acknowledges a wave, whose topics are live from now on.
    pub(super) fn complete(&mut self, wave: u8, story: &mut Story<Event>) {
        for registration in self.topics.iter_mut().flatten() {
            if registration.tag == wave {
                registration.tag = LIVE;
            }
        }
        story.tell(Event::Completes { wave });
        self.send(Frame::CatchupComplete(wave), story);
    }
}
