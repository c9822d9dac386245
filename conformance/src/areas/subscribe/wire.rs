//! Reads the wire for a judge. A client skips what it cannot read, and a judge must not.

use bytes::Bytes;
use lockstep_reference::{subscribe as core, wire};
use prost::Message;
use tonic::Code;

use super::format::{Binding, Ending, Frame, Request};
use crate::harness::json::to_value;
use crate::harness::{Judged, Stop, require};

/// Gives `None` for a frame of an unknown version or kind, which a node may send.
pub(crate) fn frame(binding: Binding, bytes: Bytes) -> Judged<Option<core::Frame>> {
    let malformed =
        |error: String| Stop::breach("SUB-10", format!("a frame is malformed: {error}"));
    let frame = wire::decode_frame(binding.into(), bytes.clone());
    let frame = frame.map_err(|error| malformed(error.to_string()))?;
    let count = |first: Vec<Bytes>, second: Vec<Bytes>| first.len() + second.len();
    let sent = match binding {
        Binding::V3 => delivery(bytes).map(|found| found.map(|V3(a, b)| count(a, b))),
        Binding::D14n => delivery(bytes).map(|found| found.map(|D14n(all)| all.len())),
    };
    if let Some(sent) = sent.map_err(|error| malformed(error.to_string()))? {
        let read = match &frame {
            Some(core::Frame::Envelopes { envelopes, .. }) => envelopes.len(),
            _ => 0,
        };
        require!(sent > 0, "SUB-14", "a frame holds no envelope");
        require!(read == sent, "SUB-10", "only {read} of a frame's {sent} envelopes can be read");
    }
    Ok(frame)
}

/// What cannot be decoded has the fate of an unknown version (SUB-2).
pub(crate) fn request(binding: Binding, bytes: Bytes) -> Request {
    match wire::decode_request(binding.into(), bytes) {
        Ok(core::Request::Unknown) => Request::Unknown,
        Ok(request) => request.try_into().unwrap_or(Request::UnknownVersion),
        Err(_) => Request::UnknownVersion,
    }
}

pub(crate) fn ending(code: Code) -> Judged<Ending> {
    Ok(match code {
        Code::Ok => Ending::Ok,
        Code::InvalidArgument => Ending::InvalidArgument,
        Code::DeadlineExceeded => Ending::DeadlineExceeded,
        Code::ResourceExhausted => Ending::ResourceExhausted,
        Code::Aborted => Ending::Aborted,
        Code::Unavailable => Ending::Unavailable,
        other => {
            let message = format!("the stream ends with {}, which no rule gives", name(other));
            return Err(Stop::breach("SUB-26", message));
        }
    })
}

/// As gRPC spells it.
pub(crate) fn name(code: Code) -> String {
    heck::AsShoutySnakeCase(format!("{code:?}")).to_string()
}

/// A frame in a few words.
pub(crate) fn summary(frame: &Frame) -> String {
    let Frame::Envelopes { tag, envelopes } = frame else {
        return crate::harness::json::excerpt(&to_value(frame).to_string());
    };
    let positions = envelopes.iter().take(8).map(|e| format!(" {}:{}", e.sequence, e.id));
    let more = if envelopes.len() > 8 { " …" } else { "" };
    format!("tag {tag}, envelopes{}{more}", positions.collect::<String>())
}

fn delivery<D: Message + Default>(bytes: Bytes) -> Result<Option<D>, prost::DecodeError> {
    Ok(First::<First<D>>::decode(bytes)?.0.and_then(|v1| v1.0))
}

/// Version 1 is the first field of a frame, and a delivery the first of that.
#[derive(Message)]
#[prost(skip_debug)]
struct First<T: Message + Default>(#[prost(message, optional, tag = "1")] Option<T>);

#[derive(Message)]
struct V3(
    #[prost(bytes = "bytes", repeated, tag = "1")] Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")] Vec<Bytes>,
);

#[derive(Message)]
struct D14n(#[prost(bytes = "bytes", repeated, tag = "1")] Vec<Bytes>);
