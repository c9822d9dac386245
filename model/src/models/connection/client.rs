//! The client: one call at a time, and a cursor for each topic.

use super::{Cause, Connection, Cursors, Event, Frame, LIVE, Output, Request, Switches, mistakes};
use crate::define::{List, Set, Story, Topic, in_words, pop_front};

/// The keepalives of silence after which the watchdog sends a Ping.
const PING_AFTER: u8 = 2;
/// The keepalives of silence after which it ends the call.
const GIVE_UP_AFTER: u8 = 3;

/// A subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Client {
    pub(super) topics: [Option<Followed>; Topic::COUNT],
    call: Option<Call>,
}

/// A topic that the caller has added. It outlives every call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Followed {
    /// The last id that the caller has had.
    pub(super) cursor: u8,
    /// Its unfinished wave, or `LIVE`.
    pub(super) tag: u8,
    /// The highest id of its wave. Only the mistake `resumes_from_wave_mark` sets this.
    pub(super) wave_mark: u8,
}

/// The client's side of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Call {
    /// The Mutates that wait for the request stream.
    mutates: List<Request, 5>,
    /// The Pings and Pongs that wait for it.
    urgent: List<Request, 6>,
    last_mutate_id: u8,
    /// Whether the request stream has taken the initial Mutate.
    opened: bool,
    /// Keepalives since the last frame.
    silence: u8,
    /// Whether it has stopped reading. Only the mistake `blocks_on_pong` sets this.
    blocked: bool,
}

impl Client {
    /// A client that has just dialled for `topics`.
    pub fn new(model: &Connection, topics: impl Iterator<Item = Topic>) -> Self {
        let mut client = Self { topics: [None; Topic::COUNT], call: None };
        for topic in topics {
            client.topics[topic.index()] = Some(Followed::default());
        }
        client.dial(model, &mut Story::muted());
        client
    }

    /// Whether the caller has added `topic`.
    pub fn follows(&self, topic: Topic) -> bool {
        self.topics[topic.index()].is_some()
    }

    /// Whether `topic` has caught up, and its cursor is below `id`.
    pub fn is_live_below(&self, topic: Topic, id: u8) -> bool {
        self.topics[topic.index()].is_some_and(|topic| topic.tag == LIVE && topic.cursor < id)
    }

    /// Whether it would start a call now. A correct client without one always would (CON-14).
    pub fn would_dial(&self, model: &Connection) -> bool {
        if model.switches.gives_up() {
            // Mistake: the subscription ends with its first call.
            return false;
        }
        self.call.is_none()
    }

    /// Whether it would read a frame now. A correct client with a call always would (CON-5).
    pub fn reads(&self) -> bool {
        self.call.as_ref().is_some_and(|call| !call.blocked)
    }

    /// Whether it has a call.
    pub fn is_calling(&self) -> bool {
        self.call.is_some()
    }

    /// Whether a request waits for the request stream.
    pub(super) fn has_request(&self) -> bool {
        self.call.as_ref().is_some_and(Call::has_request)
    }

    /// Only a faulty design fills a queue or runs a counter up. Its search must then stop.
    pub(super) fn has_room(&self) -> bool {
        let Some(call) = &self.call else { return true };
        call.mutates.len() + 2 <= call.mutates.capacity()
            && call.urgent.len() + 2 <= call.urgent.capacity()
            && call.last_mutate_id < u8::MAX - 1
            && call.silence < 4 * GIVE_UP_AFTER
    }

    /// Starts a call, whose initial Mutate resumes each topic after its own last message (CON-12).
    pub fn dial(&mut self, model: &Connection, story: &mut Story<Event>) {
        if model.switches.forgets_deliveries() {
            // Mistake: the node is asked for everything again.
            mistakes::rewind_topics(self);
        }
        if model.switches.resumes_from_wave_mark() {
            // Mistake: each topic resumes from the highest id that its wave brought.
            mistakes::skip_to_wave_marks(self);
        }
        self.call = Some(Call::default());
        self.queue_mutate(Topic::all().filter(|&topic| self.follows(topic)).collect());
        story.tell(Event::Dials {});
    }

    /// Follows one more topic, from its start. It joins the present call (CON-6), or else the next.
    pub fn add(&mut self, model: &Connection, topic: Topic, story: &mut Story<Event>) {
        story.tell(match self.call {
            Some(_) => Event::Adds { topic },
            None => Event::AddsBetweenCalls { topic },
        });
        self.topics[topic.index()] = Some(Followed::default());
        if model.switches.defers_adds() {
            // Mistake: the topic waits for the next call.
            return;
        }
        self.queue_mutate(Set::from_iter([topic]));
    }

    /// Starts a followed topic over from `cursor`. The node goes on sending from the old cursor until
    /// it has the Mutate, so messages that the caller has had may still come.
    pub fn add_again(&mut self, topic: Topic, cursor: u8, story: &mut Story<Event>) {
        story.tell(Event::AddsAgain { topic, cursor });
        self.topics[topic.index()] = Some(Followed { cursor, ..Followed::default() });
        self.queue_mutate(Set::from_iter([topic]));
    }

    fn queue_mutate(&mut self, topics: Set<Topic>) {
        let Some(call) = &mut self.call else { return };
        call.last_mutate_id += 1;
        let id = call.last_mutate_id;
        let mut cursors = Cursors::default();
        for topic in topics.iter() {
            if let Some(followed) = &mut self.topics[topic.index()] {
                followed.tag = id;
                cursors[topic.index()] = Some(followed.cursor);
            }
        }
        call.mutates.push(Request::Mutate { id, cursors });
    }

    /// Gives the request stream its next request. The call counts as open only once the stream has
    /// taken the initial Mutate, because until then the node knows nothing of its topics (CON-2).
    pub fn pull(&mut self, model: &Connection, story: &mut Story<Event>) -> Vec<Output> {
        let Some(call) = &mut self.call else { return Vec::new() };
        let Some(request) = call.take_request(&model.switches) else { return Vec::new() };
        if model.switches.blocks_on_pong() {
            // Mistake: only now that there is room does it read again.
            call.blocked = false;
        }
        story.tell(match request {
            Request::Mutate { id, cursors } => Event::SendsMutate { id, adds: describe(cursors) },
            Request::Ping => Event::SendsPing {},
            Request::Pong if call.mutates.is_empty() => Event::SendsPong {},
            Request::Pong => Event::PongOvertakes {},
        });

        let mut outputs = vec![Output::Sent(request)];
        if !call.opened && matches!(request, Request::Mutate { .. }) {
            call.opened = true;
            story.tell(Event::Opened {});
            outputs.push(Output::Connected);
        }
        outputs
    }

    /// Reads one frame. A frame of any kind shows the watchdog that the link is alive (CON-8).
    pub fn read(
        &mut self,
        model: &Connection,
        frame: Frame,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        let Some(call) = &mut self.call else { return Vec::new() };
        if model.switches.counts_pings_as_silence() && frame == Frame::Ping {
            // Mistake: the Ping is answered before the watchdog can see it.
            call.queue_pong(&model.switches, story);
            return Vec::new();
        }
        call.silence = 0;
        match frame {
            Frame::Message { tag, topic, id } => self.deliver(model, tag, topic, id, story),
            Frame::CatchupComplete(wave) => self.end_wave(wave, story),
            Frame::Ping => {
                call.queue_pong(&model.switches, story);
                Vec::new()
            }
        }
    }

    /// Gives the caller a message that it has not had (CON-13), and moves the cursor of that topic
    /// alone. The node may not have replayed the wave's other topics so far yet (CON-12).
    fn deliver(
        &mut self,
        model: &Connection,
        tag: u8,
        topic: Topic,
        id: u8,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        if self.is_repeat(&model.switches, topic, id) {
            story.tell(Event::DropsRepeat { topic, id });
            return Vec::new();
        }
        let Some(followed) = &mut self.topics[topic.index()] else { return Vec::new() };
        followed.cursor = id;
        if model.switches.resumes_from_wave_mark() {
            // Mistake: the id is noted for the wave's other topics too.
            mistakes::raise_wave_mark(self, tag, id);
        }
        story.tell(Event::Delivers { topic, id });
        vec![Output::Message { topic, id }]
    }

    fn is_repeat(&self, switches: &Switches, topic: Topic, id: u8) -> bool {
        if switches.passes_everything_on() {
            // Mistake: whatever the node sends is taken to be new.
            return false;
        }
        if switches.filters_by_highest_cursor() {
            // Mistake: ids are taken to ascend across topics.
            return id <= mistakes::highest_cursor(self);
        }
        self.topics[topic.index()].is_some_and(|followed| id <= followed.cursor)
    }

    /// The wave's topics are live. The caller has caught up once all of its topics are.
    fn end_wave(&mut self, wave: u8, story: &mut Story<Event>) -> Vec<Output> {
        story.tell(Event::ReadsComplete { wave });
        for followed in self.topics.iter_mut().flatten() {
            if followed.tag == wave {
                followed.tag = LIVE;
            }
        }
        if self.topics.iter().flatten().any(|followed| followed.tag != LIVE) {
            return Vec::new();
        }
        story.tell(Event::CaughtUp {});
        vec![Output::CaughtUp]
    }

    /// One keepalive passes. A node pings an idle call, so a long silence means that the link is
    /// dead, and nothing but this watchdog would ever notice (CON-8).
    pub fn tick(&mut self, model: &Connection, story: &mut Story<Event>) -> Vec<Output> {
        if model.switches.waits_for_ever() {
            // Mistake: there is no watchdog.
            return Vec::new();
        }
        let Some(call) = &mut self.call else { return Vec::new() };
        call.silence += 1;
        if call.silence == PING_AFTER && !call.urgent.contains(&Request::Ping) {
            call.urgent.push(Request::Ping);
            story.tell(Event::WatchdogPings {});
        }
        if call.silence < GIVE_UP_AFTER {
            return Vec::new();
        }
        story.tell(Event::WatchdogFires {});
        self.call_ended(model, Cause::Silence, story)
    }

    /// The call is over, and the caller is told why (CON-11). The cursors stay, so that the next call
    /// can resume from them (CON-14).
    pub fn call_ended(
        &mut self,
        model: &Connection,
        cause: Cause,
        story: &mut Story<Event>,
    ) -> Vec<Output> {
        let opened = self.call.is_some_and(|call| call.opened);
        self.call = None;
        if model.switches.reports_failed_call_as_open() && !opened {
            // Mistake: the caller believes in a Mutate that was never taken.
            return mistakes::open_then_fail(cause, story);
        }
        story.tell(if opened { Event::Disconnected {} } else { Event::NeverOpened {} });
        vec![Output::Disconnected(cause)]
    }
}

impl Call {
    fn has_request(&self) -> bool {
        !self.mutates.is_empty() || !self.urgent.is_empty()
    }

    /// The initial Mutate goes first (CON-1). After it, Pings and Pongs overtake Mutates, so that a
    /// long queue does not get a healthy client reaped (CON-10).
    fn take_request(&mut self, switches: &Switches) -> Option<Request> {
        if switches.overtakes_first_mutate() && !self.urgent.is_empty() {
            // Mistake: they overtake the initial Mutate too.
            return pop_front(&mut self.urgent);
        }
        if switches.sends_mutates_before_pongs() && !self.mutates.is_empty() {
            // Mistake: they wait until every Mutate has gone.
            return pop_front(&mut self.mutates);
        }
        if self.opened && !self.urgent.is_empty() {
            pop_front(&mut self.urgent)
        } else {
            pop_front(&mut self.mutates)
        }
    }

    /// Answers a Ping (CON-4). The client reads on while the Pong waits, because the node may take
    /// no request until its own writes have been read (CON-5).
    fn queue_pong(&mut self, switches: &Switches, story: &mut Story<Event>) {
        if switches.ignores_pings() {
            // Mistake: a Ping is skipped like an unknown frame.
            story.tell(Event::IgnoresPing {});
            return;
        }
        let must_wait = self.has_request();
        self.urgent.push(Request::Pong);
        if switches.blocks_on_pong() && must_wait {
            // Mistake: it stops reading until there is room for the Pong.
            self.blocked = true;
            story.tell(Event::BlocksOnPong {});
            return;
        }
        story.tell(if must_wait { Event::ReadsPingWhileFull {} } else { Event::ReadsPing {} });
    }
}

/// The adds of a Mutate in words, such as "A from 2 and B from 0".
fn describe(cursors: Cursors) -> String {
    let adds = Topic::all().zip(cursors);
    in_words(adds.filter_map(|(topic, cursor)| Some(format!("{topic} from {}", cursor?))))
}
