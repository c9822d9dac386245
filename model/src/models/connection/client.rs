//! The client: one call at a time, and a cursor for each topic.

use super::{Connection, Event};
use crate::define::{List, Set, Story, Topic, in_words, pop_front};

/// What the client sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Request {
    /// Adds topics.
    Mutate {
        /// Its `mutate_id`.
        id: u8,
        /// The cursor of each topic to add.
        cursors: [Option<u8>; 3],
    },
    /// The watchdog's.
    #[default]
    Ping,
    /// Answers the node's Ping.
    Pong,
}

/// What the node sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Frame {
    /// One message.
    Message {
        /// Its wave, or 0.
        tag: u8,
        /// Its topic.
        topic: Topic,
        /// Its id.
        id: u8,
    },
    /// The Mutate with this id is done.
    CatchupComplete(u8),
    /// Asks for a Pong.
    #[default]
    Ping,
}

/// What the client does that others can see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Told {
    /// It gives the request stream a request.
    Sent(Request),
    /// It tells the caller that the call is open.
    Connected,
    /// It gives the caller a message.
    Message {
        /// Its topic.
        topic: Topic,
        /// Its id.
        id: u8,
    },
    /// It tells the caller that every wave has ended.
    CaughtUp,
    /// It gives up the call, and tells the caller.
    Disconnected,
}

/// A subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Client {
    topics: [Option<Followed>; 3],
    call: Option<Call>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Followed {
    /// The last id given to the caller.
    cursor: u8,
    /// Its unfinished wave, or 0.
    wave: u8,
    /// Where the next call starts it.
    resume: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Call {
    mutates: List<Request, 2>,
    /// Pings and Pongs.
    urgent: List<Request, 4>,
    last_id: u8,
    opened: bool,
    /// Keepalives since the last frame.
    silence: u8,
    /// Whether it waits, without reading, for room to queue a Pong.
    blocked: bool,
}

impl Call {
    fn has_request(&self) -> bool {
        !self.mutates.is_empty() || !self.urgent.is_empty()
    }
}

impl Client {
    /// A client that has just dialled for `topics`.
    pub fn new(model: &Connection, topics: impl Iterator<Item = Topic>) -> Self {
        let mut client = Self { topics: [None; 3], call: None };
        topics.for_each(|topic| client.topics[topic.index()] = Some(Followed::default()));
        client.dial(model, &mut Story::muted());
        client
    }

    /// Whether the caller has added `topic`.
    pub fn follows(&self, topic: Topic) -> bool {
        self.topics[topic.index()].is_some()
    }

    /// Whether it would read a frame now (CON-5).
    pub fn reads(&self) -> bool {
        self.call.as_ref().is_some_and(|call| !call.blocked)
    }

    /// Whether it has a call.
    pub fn is_calling(&self) -> bool {
        self.call.is_some()
    }

    pub(super) fn has_request(&self) -> bool {
        self.call.as_ref().is_some_and(Call::has_request)
    }

    /// Starts a call for every topic (CON-12).
    pub fn dial(&mut self, model: &Connection, story: &mut Story<Event>) {
        self.call = Some(Call::default());
        if !model.switches.drop_repeats {
            self.topics.iter_mut().flatten().for_each(|followed| followed.resume = 0);
        }
        self.queue_mutate(Topic::all().filter(|&topic| self.follows(topic)).collect());
        story.tell(Event::Dials {});
    }

    /// Follows one more topic, from its start (CON-6).
    pub fn add(&mut self, topic: Topic, story: &mut Story<Event>) {
        self.topics[topic.index()] = Some(Followed::default());
        self.queue_mutate(Set::from_iter([topic]));
        story.tell(match self.call {
            Some(_) => Event::Adds { topic },
            None => Event::AddsBetweenCalls { topic },
        });
    }

    fn queue_mutate(&mut self, topics: Set<Topic>) {
        let Some(call) = &mut self.call else { return };
        call.last_id += 1;
        let mut cursors = [None; 3];
        for topic in topics.iter() {
            if let Some(followed) = &mut self.topics[topic.index()] {
                followed.wave = call.last_id;
                cursors[topic.index()] = Some(followed.resume);
            }
        }
        call.mutates.push(Request::Mutate { id: call.last_id, cursors });
    }

    /// Gives the request stream its next request (CON-1, CON-2, CON-10).
    pub fn pull(&mut self, model: &Connection, story: &mut Story<Event>) -> Vec<Told> {
        let Some(call) = &mut self.call else { return Vec::new() };
        let may_overtake = call.opened || !model.switches.mutate_first;
        let urgent = if may_overtake { pop_front(&mut call.urgent) } else { None };
        let Some(request) = urgent.or_else(|| pop_front(&mut call.mutates)) else {
            return Vec::new();
        };
        call.blocked = false;
        story.tell(match request {
            Request::Mutate { id, cursors } => {
                let adds = Topic::all()
                    .zip(cursors)
                    .filter_map(|(t, from)| Some(format!("{t} from {}", from?)));
                Event::SendsMutate { id, adds: in_words(adds) }
            }
            Request::Ping => Event::SendsPing {},
            Request::Pong if call.mutates.is_empty() => Event::SendsPong {},
            Request::Pong => Event::PongOvertakes {},
        });
        let mut told = vec![Told::Sent(request)];
        if matches!(request, Request::Mutate { .. }) && !std::mem::replace(&mut call.opened, true) {
            story.tell(Event::Opened {});
            told.push(Told::Connected);
        }
        told
    }

    /// Reads one frame.
    pub fn read(
        &mut self,
        model: &Connection,
        frame: Frame,
        story: &mut Story<Event>,
    ) -> Vec<Told> {
        let Some(call) = &mut self.call else { return Vec::new() };
        call.silence = 0;
        match frame {
            Frame::Message { tag, topic, id } => return self.message(model, tag, topic, id, story),
            Frame::CatchupComplete(wave) => {
                story.tell(Event::ReadsComplete { wave });
                self.topics
                    .iter_mut()
                    .flatten()
                    .filter(|f| f.wave == wave)
                    .for_each(|f| f.wave = 0);
                if self.topics.iter().flatten().all(|followed| followed.wave == 0) {
                    story.tell(Event::CaughtUp {});
                    return vec![Told::CaughtUp];
                }
            }
            // CON-4 and CON-5.
            Frame::Ping => {
                let full = call.has_request();
                call.urgent.push(Request::Pong);
                call.blocked = full && !model.switches.pong_never_blocks;
                story.tell(match (full, call.blocked) {
                    (false, _) => Event::ReadsPing {},
                    (true, false) => Event::ReadsPingWhileFull {},
                    (true, true) => Event::BlocksOnPong {},
                });
            }
        }
        Vec::new()
    }

    /// CON-12 and CON-13.
    fn message(
        &mut self,
        model: &Connection,
        tag: u8,
        topic: Topic,
        id: u8,
        story: &mut Story<Event>,
    ) -> Vec<Told> {
        let Some(followed) = &mut self.topics[topic.index()] else { return Vec::new() };
        if id <= followed.cursor && model.switches.drop_repeats {
            return Vec::new();
        }
        (followed.cursor, followed.resume) = (id, id);
        if !model.switches.cursor_per_topic {
            let wave =
                self.topics.iter_mut().flatten().filter(|other| tag != 0 && other.wave == tag);
            wave.for_each(|other| other.resume = other.resume.max(id));
        }
        story.tell(Event::Delivers { topic, id });
        vec![Told::Message { topic, id }]
    }

    /// One keepalive passes (CON-8).
    pub fn tick(&mut self, model: &Connection, story: &mut Story<Event>) -> Vec<Told> {
        let Some(call) = self.call.as_mut().filter(|_| model.switches.watchdog) else {
            return Vec::new();
        };
        call.silence += 1;
        if call.silence == 2 && !call.urgent.contains(&Request::Ping) {
            call.urgent.push(Request::Ping);
            story.tell(Event::WatchdogPings {});
        }
        if call.silence < 3 {
            return Vec::new();
        }
        story.tell(Event::WatchdogFires {});
        self.call_ended(model, story)
    }

    /// The call is over (CON-2, CON-14).
    pub fn call_ended(&mut self, model: &Connection, story: &mut Story<Event>) -> Vec<Told> {
        let opened = self.call.take().is_some_and(|call| call.opened);
        let mut told = Vec::new();
        if !opened && !model.switches.truthful_open {
            story.tell(Event::Opened {});
            told.push(Told::Connected);
        }
        story.tell(if opened { Event::Disconnected {} } else { Event::NeverOpened {} });
        told.push(Told::Disconnected);
        told
    }
}
