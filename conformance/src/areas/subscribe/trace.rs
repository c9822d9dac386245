//! Judges the node's side of a Subscribe trace.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hasher};

use bytes::Bytes;
use lockstep_reference::subscribe as core;
use serde::Deserialize;
use serde_json::Value;
use tonic::Code;

use super::format::{Binding, Ending, Envelope, Frame, Sequence};
use super::seen::SeenEnvelopes;
use super::{Observer, wire};
use crate::harness::json::{self, Hex, Id};
use crate::harness::{Judge, Judged, Level, Stop, TraceFormat};

pub(crate) const TRACE_FORMAT: TraceFormat = TraceFormat {
    kind: "subscribe",
    marked_by: &[],
    judge: |binding, level| Box::new(SubscribeTrace::new(binding.into(), level)),
};

/// A trace does not show a failed read, a full queue, a limit or a client that stops reading.
const UNEXPLAINED: [Ending; 4] =
    [Ending::Unavailable, Ending::Aborted, Ending::ResourceExhausted, Ending::DeadlineExceeded];

/// The fields that any line may have. Others, such as `decoded`, are not read.
#[derive(Deserialize)]
struct Common {
    t_ms: Option<f64>,
    stream: Option<Value>,
    binding: Option<Binding>,
}

#[derive(Deserialize)]
struct Message {
    direction: Direction,
    hex: Hex,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Direction {
    ClientToNode,
    NodeToClient,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Start,
    Stored { topic: Hex, sequence: u32, id: Id },
    Open,
    HalfClose,
    End { status: String },
}

struct SubscribeTrace {
    binding: Binding,
    level: Level,
    /// An ended stream keeps only its name.
    streams: HashMap<String, Option<Stream>>,
    /// By binding.
    stores: [SeenEnvelopes; 2],
}

struct Stream {
    binding: Binding,
    observer: Observer,
    now: u64,
}

impl Judge for SubscribeTrace {
    fn line(&mut self, number: usize, line: &Value) -> Result<Judged, String> {
        let common: Common = json::parse("line", line)?;
        let event = line.get("event").map(|_| json::parse("line", line)).transpose()?;
        let binding = common.binding.unwrap_or(self.binding);
        match event {
            Some(Event::Start) => {
                *self = Self::new(self.binding, self.level);
                return Ok(Ok(()));
            }
            Some(Event::Stored { topic, sequence, id }) => {
                let envelope = Envelope { topic, sequence, id, size: 0, unusable: false };
                let seen = &mut self.stores[binding as usize];
                seen.forget_oldest();
                return Ok(seen.learn(envelope, None));
            }
            _ => {}
        }

        let name = common.stream.ok_or("line: missing field `stream`")?.to_string();
        let during = |stop: Stop| stop.during(format!("stream {}", json::excerpt(&name)));
        let open = || Some(Stream::new(binding, self.level, common.t_ms.is_some()));
        if matches!(event, Some(Event::Open)) {
            self.streams.remove(&name);
        }
        let slot = self.streams.entry(name.clone()).or_insert_with(open);
        let message: Option<Message> =
            event.is_none().then(|| json::parse("line", line)).transpose()?;
        let Some(stream) = slot else {
            return Ok(match message.map(|message| message.direction) {
                Some(Direction::NodeToClient) => {
                    Err(during(Stop::breach("SUB-26", "a frame follows the end of the stream")))
                }
                _ => Ok(()),
            });
        };
        // The two directions may be stamped by different threads.
        stream.now = stream.now.max(common.t_ms.unwrap_or(0.0).min(1e15) as u64);
        let seen = &mut self.stores[stream.binding as usize];

        let mut judged = Ok(());
        match (message, event) {
            (Some(Message { direction: Direction::ClientToNode, hex }), _) => {
                let request = wire::request(stream.binding, Bytes::from_owner(hex.0));
                stream.observer.request(request, stream.now, &seen.store);
            }
            (Some(Message { hex, .. }), _) => {
                judged = stream.frame(Bytes::from_owner(hex.0), number, seen);
            }
            (_, Some(Event::HalfClose)) => stream.observer.half_close(stream.now),
            (_, Some(Event::End { status })) => {
                let code = status_code(&status)?;
                // A client that leaves says nothing of the node.
                if code != Code::Cancelled {
                    judged =
                        wire::ending(code).and_then(|end| stream.observer.end(end, stream.now));
                }
                *slot = None;
            }
            _ => {}
        }
        Ok(judged.map_err(during))
    }
}

impl SubscribeTrace {
    fn new(binding: Binding, level: Level) -> Self {
        Self { binding, level, streams: HashMap::new(), stores: Default::default() }
    }
}

impl Stream {
    fn new(binding: Binding, level: Level, timed: bool) -> Self {
        let mut observer = Observer::new(binding, level, timed);
        for ending in UNEXPLAINED {
            observer.allow(ending);
        }
        Self { binding, observer, now: 0 }
    }

    fn frame(&mut self, bytes: Bytes, line: usize, seen: &mut SeenEnvelopes) -> Judged {
        let Some(frame) = wire::frame(self.binding, bytes)? else {
            self.observer.unknown_frame(self.now);
            return Ok(());
        };
        seen.forget_oldest();
        if let core::Frame::Envelopes { envelopes, .. } = &frame {
            for envelope in envelopes {
                seen.learn(Envelope::from(envelope), digest(self.binding, envelope))?;
            }
        }
        let frame = Frame::try_from(frame)?;
        if let Frame::Envelopes { tag, envelopes } = &frame {
            let mut last = BTreeMap::new();
            for envelope @ Envelope { topic, sequence, id, .. } in envelopes {
                let Some(floor) = self.observer.floor(topic, *tag) else { continue };
                let floor = floor.get(&Sequence(*sequence)).copied().unwrap_or(Id(0));
                let from = last.insert((topic, sequence), *id).unwrap_or(floor);
                seen.note_step(from, envelope.position(), line);
            }
        }
        self.observer.frame(&frame, self.now, &seen.store)
    }
}

fn status_code(status: &str) -> Result<Code, String> {
    let code = (0..=16).map(Code::from_i32).find(|&code| wire::name(code) == status);
    code.ok_or_else(|| format!("line.status: `{}` is no gRPC status", json::excerpt(status)))
}

fn digest(binding: Binding, envelope: &core::Envelope) -> Option<u64> {
    let mut bytes = Vec::new();
    lockstep_reference::wire::published(binding.into(), envelope)?.encode(&mut bytes);
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    Some(hasher.finish())
}
