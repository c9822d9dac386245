//! The faults and legal quirks that the proxy can give a node.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::{Binding, Cursor, Envelope, Frame, Mutate, Request, Topic};
use lockstep_reference::wire;
use tokio::time::Instant;
use tonic::Status;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Deviation {
    Plain,

    // Each breaks a core requirement.
    NoStarted,
    NoInterval,
    VersionTwoFrames,
    IgnoresUnknownVersion,
    RefusesUnknownRequest,
    IgnoresRemoves,
    AcksTwice,
    NeverAcksEmpty,
    AcceptsAnyId,
    WrongStatus,
    LastDuplicateWins,
    IgnoresCursors,
    CutsAddsAtAThousand,
    IgnoresBadTopics,
    HistoryStaysLive,
    HistoryChasesNews,
    MistakesKinds,
    OneIdentity,
    LosesReplayed,
    LosesLastReplayed,
    LosesLive,
    LosesAtSeam,
    Repeats,
    EmptyFramesAndRepeatsLive,
    AltersBody,
    AltersHmac,
    ReversesLive,
    TopicByTopic,
    UntaggedReplay,
    TaggedLive,
    HoldsLiveDuringWaves,
    NoTopicsLive,
    EarlyTopicsLive,
    NoPings,
    EagerPings,
    OneNonce,
    NeverReaps,
    AnyPongCounts,
    NoPongs,
    HalfCloseCutsWaves,
    IgnoresHalfClose,

    // Each breaks only a hardened one.
    EmptyFrames,
    RepeatsTopicsLive,
    OneFramePerWave,
    LeftoversAfterRemove,
    InternalForUndecodable,
    TwoKinds,
    QuickDeadline,
    SlowDeadline,

    // Each breaks none that shows.
    TinyFrames,
    UnknownFrames,
    Capabilities,
    OddNonces,
    SlowAnswers,
    OneMutateAtATime,
    LowLimit,
    LongKeepalive,
    Aborts,
}

/// The keepalive of the node behind the proxy.
pub(crate) const KEEPALIVE: Duration = Duration::from_secs(1);

/// One stream's deviation. What it wants sent collects in `up` and `down`.
pub(crate) struct Deviant {
    binding: Binding,
    deviation: Deviation,
    pub(crate) up: Vec<Request>,
    pub(crate) down: Vec<Bytes>,
    /// How the stream is to end now, and when it is to end for a missing Pong.
    pub(crate) ending: Option<Status>,
    pub(crate) deadline: Option<Instant>,
    /// The unacknowledged Mutates as the client sent them, by the id that the node knows.
    open: BTreeMap<u64, Mutate>,
    mutates: u64,
    identities: BTreeSet<Topic>,
    held: Vec<(u64, Envelope)>,
    /// The rest of a replay that has been paused.
    paused: Option<Vec<Frame>>,
    last_ack: u64,
    last_ping: u64,
    live_since_ack: usize,
}

const ODD: u64 = 0xfeed << 48;

impl Deviant {
    pub(crate) fn new(binding: Binding, deviation: Deviation) -> Self {
        Self {
            binding,
            deviation,
            up: Vec::new(),
            down: Vec::new(),
            ending: None,
            deadline: None,
            open: BTreeMap::new(),
            mutates: 0,
            identities: BTreeSet::new(),
            held: Vec::new(),
            paused: None,
            last_ack: 0,
            last_ping: 0,
            live_since_ack: 0,
        }
    }

    pub(crate) fn takes_requests(&self) -> bool {
        self.deviation != Deviation::OneMutateAtATime || self.open.is_empty()
    }

    pub(crate) fn status(&self, status: Status) -> Status {
        if self.deviation == Deviation::WrongStatus { Status::unavailable("") } else { status }
    }

    pub(crate) fn request(&mut self, bytes: Bytes) {
        let Ok(request) = wire::decode_request(self.binding, bytes) else {
            self.ending = Some(match self.deviation {
                Deviation::InternalForUndecodable => Status::internal(""),
                _ => Status::invalid_argument(""),
            });
            return;
        };
        if request == Request::Pong(self.last_ping) {
            self.deadline = None;
        }
        let request = match (self.deviation, request) {
            (_, Request::Mutate(mutate)) => Request::Mutate(self.mutate(mutate)),
            (Deviation::IgnoresUnknownVersion, Request::UnknownVersion) => Request::Unknown,
            (Deviation::RefusesUnknownRequest, Request::Unknown) => Request::UnknownVersion,
            (Deviation::NoPongs, Request::Ping(_)) => Request::Unknown,
            (Deviation::AnyPongCounts, Request::Pong(_)) => Request::Pong(self.last_ping),
            (Deviation::OneNonce, Request::Pong(_)) => Request::Pong(self.last_ping),
            (Deviation::OddNonces, Request::Pong(nonce)) => Request::Pong(nonce ^ ODD),
            (_, request) => request,
        };
        self.up.push(request);
    }

    fn mutate(&mut self, sent: Mutate) -> Mutate {
        let mut mutate = sent.clone();
        self.mutates += 1;
        match self.deviation {
            Deviation::IgnoresRemoves => mutate.removes.clear(),
            Deviation::AcceptsAnyId => mutate.mutate_id = self.mutates,
            Deviation::LastDuplicateWins => mutate.adds = mutate.adds.pop().into_iter().collect(),
            Deviation::IgnoresCursors => {
                for add in &mut mutate.adds {
                    add.cursor = Cursor::default();
                }
            }
            Deviation::IgnoresBadTopics => mutate.adds.retain(|add| add.topic.as_bytes()[0] < 2),
            Deviation::MistakesKinds => {
                let kind = if self.binding == Binding::V3 { 0 } else { 0xff };
                for add in &mut mutate.adds {
                    add.topic = Topic::new(vec![kind, 1]);
                }
            }
            Deviation::CutsAddsAtAThousand => mutate.adds.truncate(1_000),
            Deviation::LowLimit if sent.adds.len() > 500 => {
                self.ending = Some(Status::invalid_argument("too many adds"));
            }
            Deviation::Aborts => self.ending = Some(Status::aborted("")),
            Deviation::TwoKinds if sent.adds.iter().any(|add| add.topic.as_bytes()[0] > 1) => {
                self.ending = Some(Status::invalid_argument(""));
            }
            Deviation::OneIdentity => {
                let topics = sent.adds.iter().map(|add| add.topic.clone());
                self.identities.extend(topics.filter(|topic| topic.as_bytes()[0] == 1));
                if self.identities.len() > 1 {
                    self.ending = Some(Status::permission_denied(""));
                }
            }
            Deviation::HistoryChasesNews => {
                mutate.history_only = false;
                mutate.removes = sent.adds.iter().map(|add| add.topic.clone()).collect();
            }
            Deviation::HistoryStaysLive => mutate.history_only = false,
            Deviation::EarlyTopicsLive => {
                self.send(Frame::TopicsLive(sent.adds.iter().map(|a| a.topic.clone()).collect()));
            }
            _ => {}
        }
        self.open.insert(mutate.mutate_id, sent);
        mutate
    }

    pub(crate) fn frame(&mut self, frame: Frame) {
        match (self.deviation, frame) {
            (Deviation::HoldsLiveDuringWaves, frame) => self.hold_live(frame),
            (Deviation::HistoryChasesNews, Frame::TopicsLive(_) | Frame::CatchupComplete(_)) => {}
            (Deviation::HistoryChasesNews, Frame::Envelopes { tag: 0, envelopes }) => {
                if let Some((tag, _)) = self.open.pop_first() {
                    let topic = envelopes[0].topic.clone();
                    self.send(Frame::Envelopes { tag, envelopes });
                    self.send(Frame::TopicsLive(vec![topic]));
                    self.send(Frame::CatchupComplete(tag));
                }
            }
            (_, Frame::Envelopes { tag, envelopes }) => self.envelopes(tag, envelopes),
            (_, Frame::CatchupComplete(id)) => self.acknowledge(id),
            (Deviation::NoStarted, Frame::Started { .. }) => {}
            (Deviation::NoInterval, Frame::Started { .. }) => {
                self.send(Frame::Started { keepalive: Duration::ZERO });
            }
            // K is 1,000 ms, and the capabilities are 7 and 9.
            (Deviation::Capabilities, Frame::Started { .. }) => {
                self.down.push(Bytes::from_static(&[0x0a, 9, 0x12, 7, 8, 0xe8, 7, 0x12, 2, 7, 9]));
            }
            (Deviation::RepeatsTopicsLive, frame @ Frame::TopicsLive(_)) => {
                self.send(frame.clone());
                self.send(frame);
            }
            (Deviation::LongKeepalive, Frame::Started { .. }) => {
                self.send(Frame::Started { keepalive: Duration::from_secs(86_400) });
            }
            (Deviation::NoTopicsLive | Deviation::EarlyTopicsLive, Frame::TopicsLive(_)) => {}
            (Deviation::MistakesKinds, Frame::TopicsLive(_)) => {
                let adds = self.open.values().flat_map(|mutate| &mutate.adds);
                self.send(Frame::TopicsLive(adds.map(|add| add.topic.clone()).collect()));
            }
            (Deviation::TinyFrames, Frame::TopicsLive(topics)) => {
                for topic in topics.into_iter().rev() {
                    self.send(Frame::TopicsLive(vec![topic]));
                }
            }
            (Deviation::OneFramePerWave, frame @ Frame::TopicsLive(_)) => {
                let (tags, envelopes): (Vec<_>, _) = self.held.drain(..).unzip();
                self.send(Frame::Envelopes { tag: tags[0], envelopes });
                self.send(frame);
            }
            (Deviation::NoPings, Frame::Ping(nonce)) => self.up.push(Request::Pong(nonce)),
            (Deviation::OddNonces, Frame::Ping(nonce)) => self.send(Frame::Ping(nonce ^ ODD)),
            (_, Frame::Ping(nonce)) => self.ping(nonce),
            (_, frame) => self.send(frame),
        }
    }

    /// So that waves are long, a replay also pauses after its first envelope, until a Pong 0.
    fn hold_live(&mut self, frame: Frame) {
        match (frame, &mut self.paused) {
            (Frame::Envelopes { tag: 0, mut envelopes }, paused) if !self.open.is_empty() => {
                // A slow node sends these before it has seen the reset, whose wave has them too. To
                // hold them would add a second fault, a repeat.
                if paused.is_none() {
                    let adds = || self.open.values().flat_map(|mutate| &mutate.adds);
                    envelopes.retain(|envelope| adds().all(|add| add.topic != envelope.topic));
                }
                self.held.extend(envelopes.into_iter().map(|envelope| (0, envelope)));
            }
            (Frame::Pong(0), _) => {
                self.send(Frame::Pong(0));
                for frame in self.paused.take().unwrap_or_default() {
                    self.hold_live(frame);
                }
            }
            (frame @ (Frame::Ping(_) | Frame::Pong(_)), _) => self.send(frame),
            (frame, Some(paused)) => paused.push(frame),
            (Frame::Envelopes { tag, mut envelopes }, _) if tag != 0 && tag != self.last_ack => {
                self.last_ack = tag;
                self.paused =
                    Some(vec![Frame::Envelopes { tag, envelopes: envelopes.split_off(1) }]);
                self.send(Frame::Envelopes { tag, envelopes });
            }
            (Frame::CatchupComplete(id), _) => self.acknowledge(id),
            (frame, _) => self.send(frame),
        }
    }

    fn ping(&mut self, nonce: u64) {
        let deadline = match self.deviation {
            Deviation::QuickDeadline => Some(KEEPALIVE / 4),
            Deviation::SlowDeadline => Some(3 * KEEPALIVE),
            _ => None,
        };
        if deadline.is_some() || self.deviation == Deviation::NeverReaps {
            self.up.push(Request::Pong(nonce));
        }
        if self.deadline.is_none() {
            self.deadline = deadline.map(|deadline| Instant::now() + deadline);
            self.last_ping = nonce;
            self.send(Frame::Ping(if self.deviation == Deviation::OneNonce { 1 } else { nonce }));
        }
    }

    fn acknowledge(&mut self, id: u64) {
        let sent = self.open.remove(&id).unwrap_or(Mutate { mutate_id: id, ..Mutate::default() });
        self.last_ack = id;
        self.live_since_ack = 0;
        if self.deviation != Deviation::NeverAcksEmpty || !sent.adds.is_empty() {
            self.send(Frame::CatchupComplete(sent.mutate_id));
        }
        let released: Vec<_> = match self.deviation {
            Deviation::AcksTwice => return self.send(Frame::CatchupComplete(id)),
            Deviation::HoldsLiveDuringWaves => self.held.drain(..).collect(),
            Deviation::LeftoversAfterRemove if sent.adds.is_empty() && self.open.is_empty() => {
                self.held.extract_if(.., |(_, e)| sent.removes.contains(&e.topic)).collect()
            }
            _ => return,
        };
        for (tag, envelope) in released {
            self.send(Frame::Envelopes { tag, envelopes: vec![envelope] });
        }
    }

    fn envelopes(&mut self, mut tag: u64, mut envelopes: Vec<Envelope>) {
        let live = tag == 0;
        self.live_since_ack += usize::from(live);
        let copies: Vec<_> = envelopes.iter().map(|envelope| (tag, envelope.clone())).collect();
        match (self.deviation, live) {
            (Deviation::LosesReplayed, false) | (Deviation::LosesLive, true) => {
                _ = envelopes.remove(0)
            }
            (Deviation::LosesLastReplayed, false) => _ = envelopes.pop(),
            (Deviation::LosesAtSeam, true) if self.live_since_ack == 1 => _ = envelopes.remove(0),
            (Deviation::Repeats, _) | (Deviation::EmptyFramesAndRepeatsLive, true) => {
                envelopes.push(envelopes[0].clone())
            }
            (Deviation::AltersBody, _) => alter(&mut envelopes[0], b"lockstep "),
            (Deviation::AltersHmac, _) => alter(&mut envelopes[0], &[2; 32]),
            (Deviation::ReversesLive, true) | (Deviation::TopicByTopic, false) => {
                envelopes.sort_by_key(|envelope| std::cmp::Reverse(envelope.topic.clone()));
            }
            (Deviation::UntaggedReplay, false) => tag = 0,
            (Deviation::TaggedLive, true) => tag = self.last_ack,
            (Deviation::AcceptsAnyId, false) => tag = self.open[&tag].mutate_id,
            (Deviation::EmptyFrames | Deviation::EmptyFramesAndRepeatsLive, _) => {
                self.send(Frame::Envelopes { tag, envelopes: Vec::new() })
            }
            (Deviation::EagerPings, true) => self.send(Frame::Ping(self.live_since_ack as u64)),
            (Deviation::OneFramePerWave, false) => return self.held.extend(copies),
            (Deviation::LeftoversAfterRemove, true) => self.held = copies,
            _ => {}
        }
        let most = if self.deviation == Deviation::TinyFrames { 1 } else { usize::MAX };
        for envelopes in envelopes.chunks(most) {
            self.send(Frame::Envelopes { tag, envelopes: envelopes.into() });
        }
    }

    fn send(&mut self, frame: Frame) {
        self.down.push(wire::encode_frame(self.binding, &frame));
        match self.deviation {
            // An unknown kind of frame inside version 1.
            Deviation::UnknownFrames => self.down.push(Bytes::from_static(&[0x0a, 2, 0x7a, 0])),
            Deviation::VersionTwoFrames => self.down.push(Bytes::from_static(&[0x12, 0])),
            _ => {}
        }
    }
}

/// Flips a bit of `part`, where the payload has it.
fn alter(envelope: &mut Envelope, part: &[u8]) {
    let mut payload = envelope.payload.to_vec();
    if let Some(at) = payload.windows(part.len()).position(|window| window == part) {
        payload[at + 1] ^= 1;
    }
    envelope.payload = payload.into();
}
