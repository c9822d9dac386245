//! What somebody who watches the caller, the link and the clock knows of the past.
//!
//! It is built from the actions, the frames on the link and the client's outputs. It takes nothing
//! from the client's own cursors, queues and counters, so a client that gets those wrong cannot
//! mislead a property.

use super::properties::{self, Violations};
use super::{Action, Bounds, Cause, Fault, Frame, Link, Output, Request, State, Timers};
use crate::define::{List, Set, Topic};

/// Counts stop here, which keeps the states of a faulty design finite. No claim needs more.
const MANY: u8 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    /// The topics that the caller has asked for.
    pub(super) topics: Set<Topic>,
    /// The ids that the caller has had, from the client or by a query.
    pub(super) received: Set<u8>,
    /// It is blank between calls.
    pub(super) call: Call,
    /// The endings that the caller has been told of since the last dial.
    pub(super) endings: List<Cause, 2>,
    /// The keepalives that have passed since the last call, while there is no other.
    pub(super) waited: u8,
    pub(super) violations: Violations,
}

/// What has happened on the present call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Call {
    /// Whether the request stream has taken a request.
    pub(super) took_request: bool,
    /// The topics that its Mutates have added.
    pub(super) requested: Set<Topic>,
    /// The topics that the caller has added since the dial, and no Mutate has yet.
    pub(super) late_topics: Set<Topic>,
    /// For each topic, the id of the Mutate that added it, until the client reads its CatchupComplete.
    pub(super) waves: [Option<u8>; Topic::COUNT],
    /// Whether the caller has been told that the call is open.
    pub(super) told_open: bool,
    /// Whether it has been told that it has caught up, since the last add or Mutate.
    pub(super) told_caught_up: bool,
    /// The Pings that the client has read and not answered.
    pub(super) pongs_owed: u8,
    /// The keepalives since the client last read a frame.
    pub(super) silence: u8,
    pub(super) last_ping: Ping,
    /// Whether the client has read that Ping, while it is not settled.
    pub(super) heard_ping: bool,
}

/// What has become of the node's last Ping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Ping {
    /// Its Pong has reached the node, or there has been no Ping.
    #[default]
    Settled,
    /// Its Pong has not, and still may.
    Outstanding,
    /// A keepalive has passed without its Pong.
    Overdue,
}

impl Observer {
    pub(super) fn new(bounds: &Bounds) -> Self {
        Self { topics: (0..bounds.topics).map(Topic).collect(), ..Self::default() }
    }

    /// Whether the Mutates of this call have added every topic of the caller.
    pub(super) fn has_requested_all(&self) -> bool {
        self.topics.is_subset(self.call.requested)
    }

    /// Takes in one step. `link` is the call as the step has left it.
    pub(super) fn observe(
        &mut self,
        before: &State,
        action: Action,
        outputs: &[Output],
        link: Option<&Link>,
    ) {
        self.note_action(before, action, link);
        for &output in outputs {
            self.violations = properties::judge_output(self, &before.log, output);
            self.note_output(before, output);
        }
        match link {
            Some(_) => self.waited = 0,
            None => self.call = Call::default(),
        }
    }

    fn note_action(&mut self, before: &State, action: Action, link: Option<&Link>) {
        match (action, &before.link) {
            (Action::Add(topic), _) => {
                self.topics.insert(topic);
                self.call.late_topics.insert(topic);
                self.call.told_caught_up = false;
            }
            (Action::AddAgain(topic), _) => {
                for id in properties::ids_of(&before.log, topic) {
                    self.received.insert(id);
                }
            }
            (Action::Dial, _) => {
                self.call = Call::default();
                self.endings.clear();
            }
            (Action::Read, Some(link)) => {
                if let Some(&frame) = link.frames.first() {
                    self.call.note_frame(frame);
                }
            }
            (Action::Tick, Some(_)) => self.call.note_keepalive(link),
            (Action::Tick, None) => self.waited = one_more(self.waited),
            _ => {}
        }
    }

    fn note_output(&mut self, before: &State, output: Output) {
        match output {
            Output::Sent(request) => {
                let arrives = before.link.is_some_and(|link| link.fault != Some(Fault::Silent));
                self.call.note_request(request, arrives);
            }
            Output::Connected => self.call.told_open = true,
            Output::Message { id, .. } => {
                self.received.insert(id);
            }
            Output::CaughtUp => self.call.told_caught_up = true,
            Output::Disconnected(cause) => {
                // Two are one too many already.
                self.endings.try_push(cause);
            }
        }
    }
}

impl Call {
    fn note_frame(&mut self, frame: Frame) {
        self.silence = 0;
        match frame {
            Frame::Message { .. } => {}
            Frame::CatchupComplete(id) => {
                self.waves = self.waves.map(|wave| wave.filter(|&wave| wave != id));
            }
            Frame::Ping => {
                self.heard_ping = true;
                self.pongs_owed = one_more(self.pongs_owed);
            }
        }
    }

    fn note_request(&mut self, request: Request, arrives: bool) {
        self.took_request = true;
        match request {
            Request::Mutate { id, cursors } => {
                self.told_caught_up = false;
                for topic in properties::added_by(cursors).iter() {
                    self.requested.insert(topic);
                    self.late_topics.remove(topic);
                    self.waves[topic.index()] = Some(id);
                }
            }
            Request::Ping => {}
            Request::Pong => {
                self.pongs_owed = self.pongs_owed.saturating_sub(1);
                if arrives && self.last_ping == Ping::Outstanding {
                    self.last_ping = Ping::Settled;
                    self.heard_ping = false;
                }
            }
        }
    }

    fn note_keepalive(&mut self, link: Option<&Link>) {
        self.silence = one_more(self.silence);
        // A Ping that the link has lost shows only in the node's timers.
        let has_pinged = link.is_some_and(|link| {
            link.frames.contains(&Frame::Ping) || link.timers == Timers::Pinged
        });
        self.last_ping = match self.last_ping {
            Ping::Settled if has_pinged => Ping::Outstanding,
            Ping::Settled => Ping::Settled,
            Ping::Outstanding | Ping::Overdue => Ping::Overdue,
        };
    }
}

fn one_more(count: u8) -> u8 {
    MANY.min(count + 1)
}
