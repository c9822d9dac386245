//! The mistakes of whoever recorded a trace, which would otherwise be taken for the node's.

use bytes::Bytes;
use lockstep_reference::subscribe::{self as core, Frame};

use super::super::format::{Binding, Request};
use super::super::wire::{self, Received};
use super::format::{Event, StreamLine};

/// How far a line may be behind an earlier one that another thread may have stamped. It is too
/// little to make a timer look early or late.
const SKEW_MS: f64 = 250.0;

/// Keeps sums of times far from overflow.
const LONGEST_MS: f64 = 1e15;

/// The highest kind of topic that XMTP has defined. No envelope begins with so low a byte.
const LAST_KIND: u8 = 5;

/// The times of one stream. Nothing compares two streams' times, so each may have its own origin.
#[derive(Default)]
pub(super) struct Clock {
    first: Option<f64>,
    newest: Option<f64>,
    newest_frame: Option<f64>,
}

impl Clock {
    pub(super) fn advance(&mut self, line: &StreamLine) -> Result<(), String> {
        let Some(t_ms) = line.t_ms else { return Ok(()) };
        let mut ahead = self.newest.filter(|&newest| t_ms < newest - SKEW_MS);
        // One thread reads or writes a stream's frames, so they have no skew among themselves.
        if let Event::Frame(_) = line.event {
            ahead = self.newest_frame.replace(t_ms).filter(|&newest| t_ms < newest).or(ahead);
        }
        if let Some(ahead) = ahead {
            return Err(format!(
                "`t_ms` runs backwards on this stream, from {ahead} to {t_ms}; record with a \
                 monotonic clock and keep the lines in order, or leave `t_ms` out"
            ));
        }
        self.first.get_or_insert(t_ms);
        self.newest = Some(self.newest.unwrap_or(t_ms).max(t_ms));
        Ok(())
    }

    /// The milliseconds since the stream's first line.
    pub(super) fn now(&self) -> u64 {
        let elapsed = self.newest.unwrap_or_default() - self.first.unwrap_or_default();
        elapsed.min(LONGEST_MS) as u64
    }
}

/// The mistake of a recorder that would explain a message which makes no sense as it stands.
pub(super) fn mistake(binding: Binding, event: &Event) -> Option<String> {
    let other = match binding {
        Binding::V3 => Binding::D14n,
        Binding::D14n => Binding::V3,
    };
    let (bytes, is_of_other_binding, is_swapped) = match event {
        Event::Request(bytes) => match wire::request(binding, bytes.clone()) {
            None => (bytes, is_mutate(other, bytes), is_from_node(binding, bytes)),
            Some(Request::Unknown) => (bytes, false, is_from_node(binding, bytes)),
            Some(_) => return None,
        },
        Event::Frame(bytes) if wire::frame(binding, bytes.clone()).is_err() => (
            bytes,
            is_from_node(other, bytes),
            is_mutate(binding, bytes) || is_mutate(other, bytes),
        ),
        _ => return None,
    };
    if has_grpc_prefix(bytes) {
        Some("`hex` begins with gRPC's 5-byte prefix; record the message without it".into())
    } else if is_of_other_binding {
        let read = core::Binding::from(binding);
        let written = core::Binding::from(other);
        Some(format!(
            "this is a {written} message, and its stream is read as {read}; give `--binding \
             {written}`, or that `binding` on the stream's first line"
        ))
    } else if is_swapped {
        Some(
            "this message comes from the other end than its `direction` says; are the \
              directions swapped?"
                .into(),
        )
    } else {
        None
    }
}

/// A flag for compression and a length. No protobuf message begins with that flag.
fn has_grpc_prefix(bytes: &[u8]) -> bool {
    match *bytes {
        [0 | 1, a, b, c, d, ref rest @ ..] => {
            u32::from_be_bytes([a, b, c, d]) as usize <= rest.len()
        }
        _ => false,
    }
}

/// Whether it is a Mutate of real topics. Protobuf reads much else as a Mutate of nonsense.
fn is_mutate(binding: Binding, bytes: &Bytes) -> bool {
    let Some(Request::Mutate(mutate)) = wire::request(binding, bytes.clone()) else { return false };
    let mut topics = mutate.removes.iter().chain(mutate.adds.iter().map(|add| &add.topic));
    topics.all(|topic| matches!(**topic, [0..=LAST_KIND, _, ..]))
}

/// Whether it is a frame that is not also a request, as Started is a Ping and a Ping a Pong.
fn is_from_node(binding: Binding, bytes: &Bytes) -> bool {
    match wire::frame(binding, bytes.clone()) {
        Ok(Received::Frame(Frame::Envelopes { envelopes, .. })) => !envelopes.is_empty(),
        Ok(Received::Frame(Frame::TopicsLive(_) | Frame::CatchupComplete(_) | Frame::Pong(_))) => {
            true
        }
        _ => false,
    }
}
