//! The runner's node, and the link to it, for one call.
//!
//! Each lane sends its envelopes in the order of storing, and a wave ends only when it has sent all
//! that is stored. So XIP-83's coarse marks are safe cursors (SUB-11, SUB-13, SUB-15).

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::format::{Condition, Markers};
use super::log::{Log, Row, id_in, raise};
use crate::areas::subscribe::format::{Add, Binding, Cursor, Ending, Frame, Mutate, Request};
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, require};

const LIVE: Id = Id(0);

/// The lanes in which one topic may overtake another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overtaking {
    Never,
    InWaves,
    /// The model's node keeps no order across topics.
    #[cfg_attr(not(feature = "models"), allow(dead_code))]
    Anywhere,
}

#[derive(Clone)]
pub(super) struct Node {
    binding: Binding,
    pub(super) overtaking: Overtaking,
    condition: Condition,
    /// On their way to the client.
    pub(super) link: VecDeque<Sent>,
    /// How the call has ended, until the client is told.
    pub(super) ending: Option<Ending>,
    pub(super) half_closed: bool,
    topics: BTreeMap<Hex, Registration>,
    /// The live lane, and that of each unfinished wave.
    lanes: BTreeMap<Id, Lane>,
    nonces: BTreeSet<Id>,
}

#[derive(Clone)]
pub(super) struct Sent {
    /// `None` is a frame of an unknown kind.
    pub(super) frame: Option<Frame>,
    /// Whether the client reads the next frame in the same step.
    pub(super) is_joined: bool,
}

#[derive(Clone)]
struct Registration {
    floor: Cursor,
    tag: Id,
}

#[derive(Clone, Default)]
struct Lane {
    topics: BTreeSet<Hex>,
    unsent: BTreeSet<Row>,
    history_only: bool,
}

impl Node {
    pub(super) fn new(binding: Binding, overtaking: Overtaking, keepalive_ms: u32) -> Self {
        let started = Sent { frame: Some(Frame::Started { keepalive_ms }), is_joined: false };
        Self {
            binding,
            overtaking,
            condition: Condition::Healthy,
            link: [started].into(),
            ending: None,
            half_closed: false,
            topics: BTreeMap::new(),
            lanes: [(LIVE, Lane::default())].into(),
            nonces: BTreeSet::new(),
        }
    }

    pub(super) fn loses_frames(&self) -> bool {
        matches!(self.condition, Condition::Deaf | Condition::Silent)
    }

    pub(super) fn takes_requests(&self) -> bool {
        self.condition != Condition::Stalled && !self.half_closed
    }

    /// No transport goes on after a frame that it has lost.
    pub(super) fn set_condition(&mut self, condition: Condition) {
        if !self.loses_frames() {
            self.condition = condition;
        }
        if self.loses_frames() {
            self.link.clear();
        }
    }

    pub(super) fn send(&mut self, frame: Option<Frame>) {
        if !self.loses_frames() {
            self.link.push_back(Sent { frame, is_joined: false });
        }
    }

    pub(super) fn ping(&mut self, nonce: Option<Id>) {
        let mut unused = (self.nonces.len() as u64 + 1..).map(Id);
        let nonce = nonce.or_else(|| unused.find(|nonce| !self.nonces.contains(nonce)));
        if let Some(nonce) = nonce
            && self.nonces.insert(nonce)
        {
            self.send(Some(Frame::Ping(nonce)));
        }
    }

    /// Takes note of an envelope that has just been stored.
    pub(super) fn stored(&mut self, row: Row, log: &Log) {
        let envelope = log.envelope(row);
        if let Some(Registration { floor, tag }) = self.topics.get(&envelope.topic)
            && let Some(lane) = self.lanes.get_mut(tag)
            && envelope.is_above(floor)
            && !lane.history_only
        {
            lane.unsent.insert(row);
        }
    }

    /// A request that a silent link loses is handled too, since the client cannot tell.
    pub(super) fn handle(&mut self, request: &Request, log: &Log) -> Judged {
        match request {
            Request::Mutate(mutate) => self.mutate(mutate, log)?,
            Request::Ping(nonce) => self.send(Some(Frame::Pong(*nonce))),
            _ => {}
        }
        Ok(())
    }

    fn mutate(&mut self, mutate: &Mutate, log: &Log) -> Judged {
        let id = mutate.mutate_id;
        require!(id != LIVE || mutate.adds.is_empty(), "CON-29", "a Mutate with adds has the id 0");
        let is_free = id == LIVE || !self.lanes.contains_key(&id);
        require!(is_free, "CON-29", "a Mutate has the id {id} of an unfinished wave");
        for topic in &mutate.removes {
            self.unregister(topic, log);
        }
        for Add { topic, cursor } in &mutate.adds {
            if !self.takes_effect(topic, cursor) {
                continue;
            }
            self.unregister(topic, log);
            self.topics.insert(topic.clone(), Registration { floor: cursor.clone(), tag: id });
            let lane = self.lanes.entry(id).or_default();
            lane.history_only = mutate.history_only;
            lane.topics.insert(topic.clone());
            lane.unsent.extend(log.above(topic, cursor).flatten());
        }
        if id == LIVE || !self.lanes.contains_key(&id) {
            self.send(Some(Frame::CatchupComplete(id)));
        }
        Ok(())
    }

    /// Only on v3 does an add restart a registered topic, and only from below its floor (SUB-8).
    fn takes_effect(&self, topic: &Hex, cursor: &Cursor) -> bool {
        let Some(Registration { floor, .. }) = self.topics.get(topic) else { return true };
        let kind = topic.first().copied().unwrap_or_default().into();
        self.binding == Binding::V3 && id_in(cursor, kind) < id_in(floor, kind)
    }

    fn unregister(&mut self, topic: &Hex, log: &Log) {
        let Some(Registration { floor, tag }) = self.topics.remove(topic) else { return };
        let Some(lane) = self.lanes.get_mut(&tag) else { return };
        lane.topics.remove(topic);
        for row in log.above(topic, &floor).flatten() {
            lane.unsent.remove(row);
        }
    }

    /// Sends the next envelope of `topic`, behind those that it may not overtake.
    pub(super) fn serve(&mut self, topic: &Hex, log: &Log) {
        let Some(Registration { floor, tag }) = self.topics.get(topic) else { return };
        let unsent = &self.lanes[tag].unsent;
        let Some(next) = log.next_rows(topic, floor).min().filter(|row| unsent.contains(row))
        else {
            return;
        };
        let first = if self.may_overtake(*tag) { next } else { 0 };
        self.send_rows(*tag, unsent.range(first..=next).copied().collect(), log);
    }

    /// Sends one frame in the lane of `topic`. It is empty only if `count` is 0.
    pub(super) fn send_envelopes(&mut self, topic: &Hex, count: usize, log: &Log) {
        let Some(Registration { floor, tag }) = self.topics.get(topic) else { return };
        let unsent = &self.lanes[tag].unsent;
        let rows: Vec<Row> = if self.may_overtake(*tag) {
            let own = log.above(topic, floor).flatten();
            own.filter(|row| unsent.contains(row)).take(count).copied().collect()
        } else {
            unsent.iter().take(count).copied().collect()
        };
        if count == 0 || !rows.is_empty() {
            self.send_rows(*tag, rows, log);
        }
    }

    /// Ends a wave, with its markers joined on the link.
    pub(super) fn complete(&mut self, wave: Id, log: &Log) {
        let earlier = self.link.len();
        self.end_wave(wave, Markers::Together, log);
        for sent in self.link.range_mut(earlier..) {
            sent.is_joined = matches!(sent.frame, Some(Frame::TopicsLive(_)));
        }
    }

    /// Ends the wave that owns `topic`.
    pub(super) fn finish(&mut self, topic: &Hex, markers: Markers, log: &Log) {
        if let Some(registration) = self.topics.get(topic) {
            self.end_wave(registration.tag, markers, log);
        }
    }

    /// Ends every wave, and sends every live envelope.
    pub(super) fn flush(&mut self, log: &Log) {
        for wave in Vec::from_iter(self.lanes.keys().copied()) {
            self.end_wave(wave, Markers::Together, log);
        }
        self.send_rest(LIVE, log);
    }

    fn end_wave(&mut self, wave: Id, markers: Markers, log: &Log) {
        if wave == LIVE {
            return;
        }
        self.send_rest(wave, log);
        let Some(Lane { topics, history_only, .. }) = self.lanes.remove(&wave) else { return };
        let topics = Vec::from_iter(topics);
        for topic in &topics {
            if history_only {
                self.topics.remove(topic);
            } else if let Some(registration) = self.topics.get_mut(topic) {
                registration.tag = LIVE;
            }
        }
        let frames = match markers {
            _ if topics.is_empty() => Vec::new(),
            Markers::Together => vec![topics],
            Markers::Apart => topics.into_iter().map(|topic| vec![topic]).collect(),
            Markers::Twice => vec![topics.clone(), topics],
        };
        for topics in frames {
            self.send(Some(Frame::TopicsLive(topics)));
        }
        self.send(Some(Frame::CatchupComplete(wave)));
    }

    fn send_rest(&mut self, tag: Id, log: &Log) {
        let Some(lane) = self.lanes.get(&tag) else { return };
        let mut rows = Vec::from_iter(lane.unsent.iter().copied());
        if self.may_overtake(tag) {
            rows.sort_by_key(|&row| &log.envelope(row).topic);
        }
        if !rows.is_empty() {
            self.send_rows(tag, rows, log);
        }
    }

    fn send_rows(&mut self, tag: Id, rows: Vec<Row>, log: &Log) {
        let mut envelopes = Vec::new();
        for row in rows {
            let envelope = log.envelope(row);
            if let Some(lane) = self.lanes.get_mut(&tag) {
                lane.unsent.remove(&row);
            }
            if let Some(registration) = self.topics.get_mut(&envelope.topic) {
                raise(&mut registration.floor, envelope.sequence, envelope.id);
            }
            envelopes.push(envelope.clone());
        }
        self.send(Some(Frame::Envelopes { tag, envelopes }));
    }

    fn may_overtake(&self, tag: Id) -> bool {
        match self.overtaking {
            Overtaking::Never => false,
            Overtaking::InWaves => tag != LIVE,
            Overtaking::Anywhere => true,
        }
    }
}
