//! Topics that are followed from call to call, without gap or repeat.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::backoff::Backoff;
use super::{Closed, Connection, Ending, Notice, Outgoing, call, size};
use crate::cores::subscribe::{Add, Cursor, Envelope, Frame, Mutate, Request, Topic};

/// A million topics then take 100 waves, and stay inside every limit of SUB-29.
const TOPICS_PER_MUTATE: usize = 10_000;
const WAKE_PROBE: Duration = Duration::from_secs(5);
/// A change that finds this much waiting in Mutates that remove topics replaces the call (CON-21).
/// Every other add that waits is of a followed topic, so this bounds the whole queue.
const MAX_REMOVAL_BYTES: usize = 16 << 20;

/// A set of topics, and the [`Connection`] that currently carries them.
///
/// It takes the node's log to be the same on every call. `client::Subscriber` checks that.
#[derive(Clone, Debug)]
pub struct Subscription {
    topics: BTreeMap<Topic, Followed>,
    link: Link,
    closing: bool,
    blocked: bool,
    backoff: Backoff,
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

/// Something that happened to the current call, or that the caller wants.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// Follow each topic from its cursor. One that is followed already starts over from there.
    Add(Vec<Add>),
    /// Stop following these topics.
    Remove(Vec<Topic>),
    /// Half-close the call, let its waves finish, and start no other.
    Close,
    /// The device has returned from suspension, so the call may be dead (CON-15).
    Wake,
    /// Whether the caller keeps the client from reading, which is not silence (CON-8).
    Blocked(bool),
    /// The request stream has room for one request. See [`Subscription::has_request`].
    Room,
    /// The node's next frame. `None` stands for one of an unknown version or kind (CON-7).
    Frame(Option<Frame>),
    /// The call has ended, or could not be started.
    Ended(Ending),
    /// Time has passed. See [`Subscription::deadline`].
    Tick,
}

/// Something that the shell must do, after the outputs before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Start a call.
    Dial,
    /// Use the room that the request stream has for this.
    Send(Outgoing),
    /// Cancel the call, and pass on nothing more from it.
    HangUp,
    /// Tell the caller this.
    Notice(Notice),
    /// Tell the caller that its change of topics came after the subscription was closed.
    Refused(Closed),
}

impl Subscription {
    /// Dials for `topics`. Give each client its own `seed`, which spreads out its retries.
    pub fn open(topics: Vec<Add>, seed: u64, now: Duration) -> (Self, Vec<Output>) {
        let topics =
            topics.into_iter().map(|add| (add.topic, Followed { cursor: add.cursor, added_by: 0 }));
        let mut subscription = Self {
            topics: topics.collect(),
            link: Link::WaitingUntil(now),
            closing: false,
            blocked: false,
            backoff: Backoff::new(seed),
        };
        let mut out = Vec::new();
        subscription.dial(now, &mut out);
        (subscription, out)
    }

    /// Handles `input`. Time is a [`Duration`] since any fixed origin.
    pub fn step(&mut self, now: Duration, input: Input) -> Vec<Output> {
        let mut out = Vec::new();
        match input {
            Input::Add(_) | Input::Remove(_) if self.closing => out.push(Output::Refused(Closed)),
            Input::Add(adds) => self.add(now, adds),
            Input::Remove(topics) => self.remove(now, topics),
            Input::Close => self.close(now, &mut out),
            Input::Wake => self.wake(now, &mut out),
            Input::Blocked(blocked) => {
                self.blocked = blocked;
                self.step_call(now, call::Input::Blocked(blocked), &mut out);
            }
            Input::Room => self.step_call(now, call::Input::Room, &mut out),
            Input::Frame(frame) => self.step_call(now, call::Input::Frame(frame), &mut out),
            Input::Ended(ending) => self.step_call(now, call::Input::Ended(ending), &mut out),
            Input::Tick => self.tick(now, &mut out),
        }
        out
    }

    /// When to step with [`Input::Tick`], unless another input comes first. Any step may change it.
    pub fn deadline(&self) -> Option<Duration> {
        match &self.link {
            Link::Calling(call) if call.overrun => Some(call.dialled),
            Link::Calling(call) => call.connection.deadline(),
            Link::WaitingUntil(at) => Some(*at),
            Link::Finished => None,
        }
    }

    /// Whether [`Input::Room`] would give something to send.
    pub fn has_request(&self) -> bool {
        matches!(&self.link, Link::Calling(call) if call.connection.has_request())
    }

    /// Whether a call has been dialled, and has not ended.
    #[cfg(feature = "client")]
    pub(super) fn has_call(&self) -> bool {
        matches!(self.link, Link::Calling(_))
    }

    fn add(&mut self, now: Duration, adds: Vec<Add>) {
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
            let mutate = Mutate { adds: adds.into(), removes, ..Mutate::default() };
            let added_by = self.send(now, mutate);
            for Add { topic, cursor } in adds.iter().cloned() {
                self.topics.insert(topic, Followed { cursor, added_by });
            }
        }
    }

    fn remove(&mut self, now: Duration, mut topics: Vec<Topic>) {
        self.check_backlog();
        topics.retain(|topic| self.topics.remove(topic).is_some());
        for removes in topics.chunks(TOPICS_PER_MUTATE) {
            self.send(now, Mutate { removes: removes.into(), ..Mutate::default() });
        }
    }

    fn close(&mut self, now: Duration, out: &mut Vec<Output>) {
        self.closing = true;
        match self.link {
            Link::Calling(_) => self.step_call(now, call::Input::HalfClose, out),
            Link::WaitingUntil(_) => self.finish(Ending::Abandoned, out),
            Link::Finished => {}
        }
    }

    fn wake(&mut self, now: Duration, out: &mut Vec<Output>) {
        self.backoff.reset();
        match self.link {
            Link::WaitingUntil(_) => self.dial(now, out),
            // A call that is closing refuses the probe. It is not replaced, so it needs none.
            _ => self.step_call(now, call::Input::Probe(WAKE_PROBE), out),
        }
    }

    fn tick(&mut self, now: Duration, out: &mut Vec<Output>) {
        match &self.link {
            Link::WaitingUntil(at) if *at <= now => self.dial(now, out),
            Link::Calling(call) if call.overrun => self.hang_up(now, Ending::Backlog, out),
            _ => self.step_call(now, call::Input::Tick, out),
        }
    }

    /// A new call names only the topics that are followed, and so replaces every waiting change.
    fn check_backlog(&mut self) {
        if let Link::Calling(call) = &mut self.link
            && call.removal_bytes > MAX_REMOVAL_BYTES
        {
            call.overrun = true;
        }
    }

    fn dial(&mut self, now: Duration, out: &mut Vec<Output>) {
        let mut mutates = vec![Mutate { mutate_id: 1, ..Mutate::default() }];
        for (index, (topic, followed)) in self.topics.iter_mut().enumerate() {
            let chunk = index / TOPICS_PER_MUTATE;
            followed.added_by = chunk as u64 + 1;
            mutates.resize_with(chunk + 1, Mutate::default);
            mutates[chunk].adds.push(Add { topic: topic.clone(), cursor: followed.cursor.clone() });
        }
        let mut connection = Connection::new(mutates.remove(0), now);
        connection.step(now, call::Input::Blocked(self.blocked));
        self.link = Link::Calling(Box::new(Call {
            connection,
            dialled: now,
            last_id: 1,
            open: [1].into(),
            removal_bytes: 0,
            overrun: false,
        }));
        for mutate in mutates {
            self.send(now, mutate);
        }
        out.push(Output::Dial);
    }

    /// Numbers and queues a Mutate. Between calls it is dropped, as the next dial names every topic.
    fn send(&mut self, now: Duration, mutate: Mutate) -> u64 {
        let Link::Calling(call) = &mut self.link else { return 0 };
        call.last_id += 1;
        let bytes = removal_bytes(&mutate);
        let mutate = Mutate { mutate_id: call.last_id, ..mutate };
        let outputs = call.connection.step(now, call::Input::Mutate(mutate));
        if !outputs.contains(&call::Output::Refused(Closed)) {
            call.open.insert(call.last_id);
            call.removal_bytes += bytes;
        }
        call.last_id
    }

    /// Steps the connection, if there is one, and acts on its outputs.
    fn step_call(&mut self, now: Duration, input: call::Input, out: &mut Vec<Output>) {
        let Link::Calling(call) = &mut self.link else { return };
        let mut ending = None;
        for output in call.connection.step(now, input) {
            match output {
                call::Output::Send(outgoing) => {
                    if let Outgoing::Request(Request::Mutate(mutate)) = &outgoing {
                        call.removal_bytes -= removal_bytes(mutate);
                    }
                    out.push(Output::Send(outgoing));
                }
                call::Output::Opened => out.push(Output::Notice(Notice::Connected)),
                call::Output::Frame(Frame::Envelopes { tag, envelopes }) => {
                    call.deliver(&mut self.topics, tag, envelopes, out);
                }
                call::Output::Frame(Frame::CatchupComplete(id)) => {
                    let was_open = call.open.remove(&id);
                    if was_open && call.open.is_empty() {
                        out.push(Output::Notice(Notice::CaughtUp));
                    }
                }
                // Only a wake probes, and a link that fails that probe is dead (CON-15).
                call::Output::Probed { answered: false, .. } => ending = Some(Ending::Silent),
                call::Output::Ended(cause) => ending = Some(cause),
                call::Output::Frame(_)
                | call::Output::Refused(_)
                | call::Output::Probing(_)
                | call::Output::Probed { .. } => {}
            }
        }
        if let Some(ending) = ending {
            self.hang_up(now, ending, out);
        }
    }

    /// Ends the call. Another follows, unless the caller has closed or it would fail too.
    fn hang_up(&mut self, now: Duration, ending: Ending, out: &mut Vec<Output>) {
        let Link::Calling(call) = &self.link else { return };
        let wait = self.backoff.after(now.saturating_sub(call.dialled));
        out.push(Output::HangUp);
        if self.closing || ending.is_permanent() {
            self.finish(ending, out);
        } else {
            self.link = Link::WaitingUntil(now.saturating_add(wait));
            out.push(Output::Notice(Notice::Disconnected(ending)));
        }
    }

    fn finish(&mut self, ending: Ending, out: &mut Vec<Output>) {
        self.link = Link::Finished;
        self.closing = true;
        out.push(Output::Notice(Notice::Ended(ending)));
    }
}

impl Call {
    /// Passes on each envelope that is above its topic's cursor, so that the caller gets none twice.
    fn deliver(
        &self,
        topics: &mut BTreeMap<Topic, Followed>,
        tag: u64,
        envelopes: Vec<Envelope>,
        out: &mut Vec<Output>,
    ) {
        out.reserve(envelopes.len());
        for envelope in envelopes {
            let Some(followed) = topics.get_mut(&envelope.topic) else { continue };
            if self.lane_of(followed) == tag && followed.cursor.raise(envelope.position) {
                out.push(Output::Notice(Notice::Envelope(envelope)));
            }
        }
    }

    /// The tag of a topic's envelopes. One with another tag was sent for an earlier registration,
    /// and would raise the cursor past this one's history.
    fn lane_of(&self, followed: &Followed) -> u64 {
        if self.open.contains(&followed.added_by) { followed.added_by } else { 0 }
    }
}

fn removal_bytes(mutate: &Mutate) -> usize {
    if mutate.removes.is_empty() { 0 } else { size::of_mutate(mutate) }
}
