//! The faults and legal quirks that the proxy can give a node.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::subscribe::{Binding, Cursor, Envelope, Frame, Mutate, Request, Topic};
use lockstep_reference::wire;
use tonic::Status;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Twist {
    Plain,

    NoStarted,
    IgnoresUnknownVersion,
    RefusesUnknownRequest,
    IgnoresRemoves,
    AcksTwice,
    NeverAcksEmpty,
    AcceptsAnyId,
    WrongStatus,
    LastDuplicateWins,
    IgnoresCursors,
    IgnoresBadTopics,
    HistoryStaysLive,
    MistakesKinds,
    LosesReplayed,
    LosesLastReplayed,
    LosesLive,
    LosesAtSeam,
    Repeats,
    AltersBody,
    AltersHmac,
    ReversesLive,
    UntaggedReplay,
    TaggedLive,
    EmptyFrames,
    NoTopicsLive,
    EarlyTopicsLive,
    OneFramePerWave,
    NoPings,
    EagerPings,
    NeverReaps,
    AnyPongCounts,
    NoPongs,
    HalfCloseCutsWaves,
    IgnoresHalfClose,
    HoldsLiveDuringWaves,

    TopicByTopic,
    TinyFrames,
    LowLimit,
    LongKeepalive,
    UnknownFrames,
    OddNonces,
    OneMutateAtATime,
    LeftoversAfterRemove,
}

/// One stream's twist. What it wants sent collects in `up` and `down`.
pub(crate) struct Twister {
    binding: Binding,
    twist: Twist,
    pub(crate) up: Vec<Request>,
    pub(crate) down: Vec<Bytes>,
    /// The unacknowledged Mutates as the client sent them, by the id that the node knows.
    open: BTreeMap<u64, Mutate>,
    mutates: u64,
    held: Vec<(u64, Envelope)>,
    last_ack: u64,
    last_ping: u64,
    live_since_ack: usize,
}

const ODD: u64 = 0xfeed << 48;

impl Twister {
    pub(crate) fn new(binding: Binding, twist: Twist) -> Self {
        let (up, down, open, held) = Default::default();
        Self {
            binding,
            twist,
            up,
            down,
            open,
            mutates: 0,
            held,
            last_ack: 0,
            last_ping: 0,
            live_since_ack: 0,
        }
    }

    pub(crate) fn takes_requests(&self) -> bool {
        self.twist != Twist::OneMutateAtATime || self.open.is_empty()
    }

    pub(crate) fn status(&self, status: Status) -> Status {
        if self.twist == Twist::WrongStatus { Status::unavailable("") } else { status }
    }

    pub(crate) fn request(&mut self, request: Request) {
        let request = match (self.twist, request) {
            (_, Request::Mutate(mutate)) => Request::Mutate(self.mutate(mutate)),
            (Twist::IgnoresUnknownVersion, Request::UnknownVersion) => Request::Unknown,
            (Twist::RefusesUnknownRequest, Request::Unknown) => Request::UnknownVersion,
            (Twist::NoPongs, Request::Ping(_)) => Request::Unknown,
            (Twist::AnyPongCounts, Request::Pong(_)) => Request::Pong(self.last_ping),
            (Twist::OddNonces, Request::Pong(nonce)) => Request::Pong(nonce ^ ODD),
            (_, request) => request,
        };
        self.up.push(request);
    }

    fn mutate(&mut self, sent: Mutate) -> Mutate {
        let mut mutate = sent.clone();
        self.mutates += 1;
        match self.twist {
            Twist::IgnoresRemoves => mutate.removes.clear(),
            Twist::AcceptsAnyId => mutate.mutate_id = self.mutates,
            Twist::LastDuplicateWins => mutate.adds = mutate.adds.pop().into_iter().collect(),
            Twist::IgnoresCursors => {
                mutate.adds.iter_mut().for_each(|a| a.cursor = Cursor::default())
            }
            Twist::IgnoresBadTopics => mutate.adds.retain(|add| add.topic.as_bytes()[0] < 2),
            Twist::MistakesKinds => {
                let kind = if self.binding == Binding::V3 { 0 } else { 0xff };
                mutate.adds.iter_mut().for_each(|add| add.topic = Topic::new(vec![kind, 1]));
            }
            Twist::LowLimit if sent.adds.len() > 500 => {
                mutate.adds = vec![sent.adds[0].clone(); 100_001]
            }
            Twist::HistoryStaysLive => mutate.history_only = false,
            Twist::EarlyTopicsLive => {
                self.send(Frame::TopicsLive(sent.adds.iter().map(|a| a.topic.clone()).collect()));
            }
            _ => {}
        }
        self.open.insert(mutate.mutate_id, sent);
        mutate
    }

    pub(crate) fn frame(&mut self, frame: Frame) {
        match (self.twist, frame) {
            (_, Frame::Envelopes { tag, envelopes }) => self.envelopes(tag, envelopes),
            (_, Frame::CatchupComplete(id)) => self.acknowledge(id),
            (Twist::NoStarted, Frame::Started { .. }) => {}
            (Twist::LongKeepalive, Frame::Started { .. }) => {
                self.send(Frame::Started { keepalive: Duration::from_secs(86_400) });
            }
            (Twist::NoTopicsLive | Twist::EarlyTopicsLive, Frame::TopicsLive(_)) => {}
            (Twist::MistakesKinds, Frame::TopicsLive(_)) => {
                let adds = self.open.values().flat_map(|mutate| &mutate.adds);
                self.send(Frame::TopicsLive(adds.map(|add| add.topic.clone()).collect()));
            }
            (Twist::TinyFrames, Frame::TopicsLive(topics)) => {
                topics
                    .into_iter()
                    .rev()
                    .for_each(|topic| self.send(Frame::TopicsLive(vec![topic])));
            }
            (Twist::OneFramePerWave, frame @ Frame::TopicsLive(_)) => {
                let (tags, envelopes): (Vec<_>, _) = self.held.drain(..).unzip();
                self.send(Frame::Envelopes { tag: tags[0], envelopes });
                self.send(frame);
            }
            (Twist::NoPings, Frame::Ping(nonce)) => self.up.push(Request::Pong(nonce)),
            (Twist::OddNonces, Frame::Ping(nonce)) => self.send(Frame::Ping(nonce ^ ODD)),
            (twist, Frame::Ping(nonce)) => {
                self.last_ping = nonce;
                if twist == Twist::NeverReaps {
                    self.up.push(Request::Pong(nonce));
                }
                self.send(Frame::Ping(nonce));
            }
            (_, frame) => self.send(frame),
        }
    }

    fn acknowledge(&mut self, id: u64) {
        let sent = self.open.remove(&id).unwrap_or(Mutate { mutate_id: id, ..Mutate::default() });
        (self.last_ack, self.live_since_ack) = (id, 0);
        if self.twist != Twist::NeverAcksEmpty || !sent.adds.is_empty() {
            self.send(Frame::CatchupComplete(sent.mutate_id));
        }
        let released: Vec<_> = match self.twist {
            Twist::AcksTwice => return self.send(Frame::CatchupComplete(id)),
            Twist::HoldsLiveDuringWaves => self.held.drain(..).collect(),
            Twist::LeftoversAfterRemove if sent.adds.is_empty() && self.open.is_empty() => {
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
        match (self.twist, live) {
            (Twist::LosesReplayed, false) | (Twist::LosesLive, true) => _ = envelopes.remove(0),
            (Twist::LosesLastReplayed, false) => _ = envelopes.pop(),
            (Twist::LosesAtSeam, true) if self.live_since_ack == 1 => _ = envelopes.remove(0),
            (Twist::Repeats, _) => envelopes.push(envelopes[0].clone()),
            (Twist::AltersBody, _) => alter(&mut envelopes[0], b"lockstep "),
            (Twist::AltersHmac, _) => alter(&mut envelopes[0], &[2; 32]),
            (Twist::ReversesLive, true) | (Twist::TopicByTopic, false) => {
                envelopes.sort_by_key(|envelope| std::cmp::Reverse(envelope.topic.clone()));
            }
            (Twist::UntaggedReplay, false) => tag = 0,
            (Twist::TaggedLive, true) => tag = self.last_ack,
            (Twist::AcceptsAnyId, false) => tag = self.open[&tag].mutate_id,
            (Twist::EmptyFrames, _) => self.send(Frame::Envelopes { tag, envelopes: Vec::new() }),
            (Twist::EagerPings, true) => self.send(Frame::Ping(self.live_since_ack as u64)),
            (Twist::OneFramePerWave, false) => return self.held.extend(copies),
            (Twist::HoldsLiveDuringWaves, true) if !self.open.is_empty() => {
                return self.held.extend(copies);
            }
            (Twist::LeftoversAfterRemove, true) => self.held = copies,
            _ => {}
        }
        let most = if self.twist == Twist::TinyFrames { 1 } else { usize::MAX };
        for envelopes in envelopes.chunks(most) {
            self.send(Frame::Envelopes { tag, envelopes: envelopes.into() });
        }
    }

    fn send(&mut self, frame: Frame) {
        self.down.push(wire::encode_frame(self.binding, &frame));
        if self.twist == Twist::UnknownFrames {
            // An unknown kind of frame inside version 1, and a version 2.
            self.down.extend([&[0x0a, 2, 0x7a, 0][..], &[0x12, 0]].map(Bytes::from_static));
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
