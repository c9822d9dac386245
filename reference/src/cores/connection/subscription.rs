//! Topics that are followed from call to call, without gap or repeat.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::backoff::Backoff;
use super::{Closed, Connection, Ending, Event, Notice, Outgoing, size};
use crate::cores::subscribe::{Add, Cursor, Frame, Mutate, Request, Topic};

/// A million topics then take 100 waves, and stay inside every limit of SUB-29.
const TOPICS_PER_MUTATE: usize = 10_000;
const WAKE_PROBE: Duration = Duration::from_secs(5);
/// A change that finds this much waiting in Mutates that remove topics replaces the call (CON-21).
/// Every other add that waits is of a followed topic, so this bounds the whole queue.
const MAX_REMOVAL_BYTES: usize = 16 << 20;

/// A set of topics, and the [`Connection`] that currently carries them.
///
/// After each call of a method, carry out every [`next_order`](Self::next_order) and take every
/// [`next_notice`](Self::next_notice). Call [`tick`](Self::tick) at the
/// [`deadline`](Self::deadline).
///
/// It takes the node's log to be the same on every call. `client::Subscriber` checks that.
#[derive(Clone, Debug)]
pub struct Subscription {
    topics: BTreeMap<Topic, Followed>,
    link: Link,
    closing: bool,
    blocked: bool,
    backoff: Backoff,
    orders: VecDeque<Order>,
    notices: VecDeque<Notice>,
}

#[derive(Clone, Debug)]
struct Followed {
    /// The last envelopes given to the caller. A new call resumes from here (CON-12).
    cursor: Cursor,
    /// The Mutate that added it on this call.
    added_by: u64,
}

#[derive(Clone, Debug)]
enum Link {
    Calling(Box<Call>),
    WaitingUntil(Duration),
    Finished,
}

#[derive(Clone, Debug)]
struct Call {
    connection: Connection,
    dialled: Duration,
    last_id: u64,
    /// The Mutates that await their CatchupComplete.
    open: BTreeSet<u64>,
    /// The size of the unsent Mutates that remove topics.
    removal_bytes: usize,
    /// Whether too many changes wait, so that the next tick ends the call.
    overrun: bool,
}

/// What a subscription asks of its transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Start a call.
    Dial,
    /// Cancel the call, and pass on nothing more from it.
    HangUp,
}

impl Subscription {
    /// Dials for `topics`. Give each client its own `seed`, which spreads out its retries.
    pub fn new(topics: Vec<Add>, seed: u64, now: Duration) -> Self {
        let topics =
            topics.into_iter().map(|add| (add.topic, Followed { cursor: add.cursor, added_by: 0 }));
        let mut subscription = Self {
            topics: topics.collect(),
            link: Link::WaitingUntil(now),
            closing: false,
            blocked: false,
            backoff: Backoff::new(seed),
            orders: VecDeque::new(),
            notices: VecDeque::new(),
        };
        subscription.dial(now);
        subscription
    }

    /// Follows each topic from its cursor. One that is followed already starts over from there.
    pub fn add(&mut self, adds: Vec<Add>) -> Result<(), Closed> {
        self.accepts()?;
        self.check_backlog();
        // The last cursor given for a topic counts, on either binding.
        let distinct: BTreeMap<_, _> =
            adds.into_iter().map(|add| (add.topic, add.cursor)).collect();
        let adds: Vec<_> =
            distinct.into_iter().map(|(topic, cursor)| Add { topic, cursor }).collect();
        for adds in adds.chunks(TOPICS_PER_MUTATE) {
            // Only a remove in the same Mutate restarts a topic on both bindings (SUB-8).
            let named = adds.iter().map(|add| &add.topic);
            let removes = named.filter(|topic| self.topics.contains_key(topic)).cloned().collect();
            let added_by = self.send(Mutate { adds: adds.into(), removes, ..Mutate::default() });
            for Add { topic, cursor } in adds.iter().cloned() {
                self.topics.insert(topic, Followed { cursor, added_by });
            }
        }
        Ok(())
    }

    /// Stops following `topics`.
    pub fn remove(&mut self, mut topics: Vec<Topic>) -> Result<(), Closed> {
        self.accepts()?;
        self.check_backlog();
        topics.retain(|topic| self.topics.remove(topic).is_some());
        for removes in topics.chunks(TOPICS_PER_MUTATE) {
            self.send(Mutate { removes: removes.into(), ..Mutate::default() });
        }
        Ok(())
    }

    /// Half-closes the call, lets its waves finish, and starts no other.
    pub fn close(&mut self) {
        self.closing = true;
        match &mut self.link {
            Link::Calling(call) => call.connection.half_close(),
            Link::WaitingUntil(_) => self.finish(Ending::Abandoned),
            Link::Finished => {}
        }
    }

    /// Reports a return from suspension (CON-15).
    pub fn wake(&mut self, now: Duration) {
        self.backoff.reset();
        match self.link {
            Link::WaitingUntil(_) => self.dial(now),
            // A call that is closing is not replaced, so it needs no probe.
            _ => self.with_connection(now, |connection| _ = connection.probe(now, WAKE_PROBE)),
        }
    }

    /// See [`Connection::set_blocked`].
    pub fn set_blocked(&mut self, now: Duration, blocked: bool) {
        self.blocked = blocked;
        self.with_connection(now, |connection| connection.set_blocked(now, blocked));
    }

    /// See [`Connection::receive`].
    pub fn receive(&mut self, now: Duration, frame: Option<Frame>) {
        self.with_connection(now, |connection| connection.receive(now, frame));
    }

    /// Reports that the call has ended, or could not be started.
    pub fn call_ended(&mut self, now: Duration, ending: Ending) {
        self.with_connection(now, |connection| connection.end(ending));
    }

    /// Runs the timers that are due.
    pub fn tick(&mut self, now: Duration) {
        match &self.link {
            Link::WaitingUntil(at) if *at <= now => self.dial(now),
            Link::Calling(call) if call.overrun => self.call_ended(now, Ending::Backlog),
            _ => self.with_connection(now, |connection| connection.tick(now)),
        }
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        match &self.link {
            Link::Calling(call) if call.overrun => Some(call.dialled),
            Link::Calling(call) => call.connection.deadline(),
            Link::WaitingUntil(at) => Some(*at),
            Link::Finished => None,
        }
    }

    /// See [`Connection::has_request`].
    pub fn has_request(&self) -> bool {
        matches!(&self.link, Link::Calling(call) if call.connection.has_request())
    }

    /// See [`Connection::next_request`].
    pub fn next_request(&mut self, now: Duration) -> Option<Outgoing> {
        let mut outgoing = None;
        self.with_connection(now, |connection| outgoing = connection.next_request());
        if let Link::Calling(call) = &mut self.link
            && let Some(Outgoing::Request(Request::Mutate(mutate))) = &outgoing
        {
            call.removal_bytes -= removal_bytes(mutate);
        }
        outgoing
    }

    /// The oldest order that the transport has not taken.
    pub fn next_order(&mut self) -> Option<Order> {
        self.orders.pop_front()
    }

    /// The oldest notice that the caller has not taken.
    pub fn next_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// Whether a call has been dialled, and has not ended.
    #[cfg(feature = "client")]
    pub(super) fn has_call(&self) -> bool {
        matches!(self.link, Link::Calling(_))
    }

    /// A new call names only the topics that are followed, and so replaces every waiting change.
    fn check_backlog(&mut self) {
        if let Link::Calling(call) = &mut self.link
            && call.removal_bytes > MAX_REMOVAL_BYTES
        {
            call.overrun = true;
        }
    }

    fn accepts(&self) -> Result<(), Closed> {
        if self.closing { Err(Closed) } else { Ok(()) }
    }

    fn dial(&mut self, now: Duration) {
        let mut mutates = vec![Mutate { mutate_id: 1, ..Mutate::default() }];
        for (index, (topic, followed)) in self.topics.iter_mut().enumerate() {
            let chunk = index / TOPICS_PER_MUTATE;
            followed.added_by = chunk as u64 + 1;
            mutates.resize_with(chunk + 1, Mutate::default);
            mutates[chunk].adds.push(Add { topic: topic.clone(), cursor: followed.cursor.clone() });
        }
        let mut connection = Connection::new(mutates.remove(0), now);
        connection.set_blocked(now, self.blocked);
        self.link = Link::Calling(Box::new(Call {
            connection,
            dialled: now,
            last_id: 1,
            open: [1].into(),
            removal_bytes: 0,
            overrun: false,
        }));
        for mutate in mutates {
            self.send(mutate);
        }
        self.orders.push_back(Order::Dial);
    }

    /// Numbers and queues a Mutate. Between calls it is dropped, as the next dial names every topic.
    fn send(&mut self, mutate: Mutate) -> u64 {
        let Link::Calling(call) = &mut self.link else { return 0 };
        call.last_id += 1;
        let bytes = removal_bytes(&mutate);
        if call.connection.mutate(Mutate { mutate_id: call.last_id, ..mutate }).is_ok() {
            call.open.insert(call.last_id);
            call.removal_bytes += bytes;
        }
        call.last_id
    }

    /// Acts on the connection, if there is one, and then on its events.
    fn with_connection(&mut self, now: Duration, act: impl FnOnce(&mut Connection)) {
        let Link::Calling(call) = &mut self.link else { return };
        act(&mut call.connection);
        while let Some(event) = call.connection.next_event() {
            match event {
                Event::Opened => self.notices.push_back(Notice::Connected),
                Event::Frame(Frame::Envelopes { tag, envelopes }) => {
                    for envelope in envelopes {
                        let Some(followed) = self.topics.get_mut(&envelope.topic) else { continue };
                        if call.lane_of(followed) == tag && followed.cursor.raise(envelope.position)
                        {
                            self.notices.push_back(Notice::Envelope(envelope));
                        }
                    }
                }
                Event::Frame(Frame::CatchupComplete(id)) => {
                    if call.open.remove(&id) && call.open.is_empty() {
                        self.notices.push_back(Notice::CaughtUp);
                    }
                }
                Event::Probed { answered: false, .. } => call.connection.end(Ending::Silent),
                Event::Frame(_) | Event::Probed { .. } => {}
                Event::Ended(ending) => {
                    let wait = self.backoff.after(now.saturating_sub(call.dialled));
                    self.orders.push_back(Order::HangUp);
                    if self.closing || ending.is_permanent() {
                        return self.finish(ending);
                    }
                    self.link = Link::WaitingUntil(now.saturating_add(wait));
                    return self.notices.push_back(Notice::Disconnected(ending));
                }
            }
        }
    }

    fn finish(&mut self, ending: Ending) {
        self.link = Link::Finished;
        self.closing = true;
        self.notices.push_back(Notice::Ended(ending));
    }
}

impl Call {
    /// The tag of a topic's envelopes. One with another tag was sent for an earlier registration,
    /// and would raise the cursor past this one's history.
    fn lane_of(&self, followed: &Followed) -> u64 {
        if self.open.contains(&followed.added_by) { followed.added_by } else { 0 }
    }
}

fn removal_bytes(mutate: &Mutate) -> usize {
    if mutate.removes.is_empty() { 0 } else { size::of_mutate(mutate) }
}
