//! Reads the wire for a judge. A client skips what it cannot read, and a judge must not.

use bytes::Bytes;
use lockstep_reference::{subscribe as core, wire};
use prost::Message;
use tonic::Code;

use super::format::{Binding, Ending, Frame, Request};
use crate::harness::json::to_value;
use crate::harness::{Judged, Stop, require};

/// What a message from the node is.
pub(crate) enum Received {
    Frame(core::Frame),
    Unknown(UnknownFrame),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnknownFrame {
    /// It has version 1, and a kind that XIP-83 does not define yet.
    Kind,
    /// It has another version, or none.
    Version,
}

pub(crate) fn frame(binding: Binding, bytes: Bytes) -> Judged<Received> {
    let frame = wire::decode_frame(binding.into(), bytes.clone()).map_err(malformed)?;
    let Some(v1) = Versioned::decode(bytes).map_err(malformed)?.0 else {
        return Ok(Received::Unknown(UnknownFrame::Version));
    };
    let Some((tag, sent)) = delivery(binding, v1).map_err(malformed)? else {
        return Ok(frame.map_or(Received::Unknown(UnknownFrame::Kind), Received::Frame));
    };
    let envelopes = match frame {
        Some(core::Frame::Envelopes { envelopes, .. }) => envelopes,
        _ => Vec::new(),
    };
    let read = envelopes.len();
    require!(read == sent, "SUB-10", "only {read} of a frame's {sent} envelopes can be read");
    Ok(Received::Frame(core::Frame::Envelopes { tag, envelopes }))
}

/// Gives `None` for one that cannot be decoded.
pub(crate) fn request(binding: Binding, bytes: Bytes) -> Option<Request> {
    Some(match wire::decode_request(binding.into(), bytes).ok()? {
        core::Request::Unknown => Request::Unknown,
        request => request.try_into().unwrap_or(Request::UnknownVersion),
    })
}

pub(crate) fn ending(code: Code) -> Ending {
    match code {
        Code::Ok => Ending::Ok,
        Code::Cancelled => Ending::Cancelled,
        Code::Unknown => Ending::Unknown,
        Code::InvalidArgument => Ending::InvalidArgument,
        Code::DeadlineExceeded => Ending::DeadlineExceeded,
        Code::NotFound => Ending::NotFound,
        Code::AlreadyExists => Ending::AlreadyExists,
        Code::PermissionDenied => Ending::PermissionDenied,
        Code::ResourceExhausted => Ending::ResourceExhausted,
        Code::FailedPrecondition => Ending::FailedPrecondition,
        Code::Aborted => Ending::Aborted,
        Code::OutOfRange => Ending::OutOfRange,
        Code::Unimplemented => Ending::Unimplemented,
        Code::Internal => Ending::Internal,
        Code::Unavailable => Ending::Unavailable,
        Code::DataLoss => Ending::DataLoss,
        Code::Unauthenticated => Ending::Unauthenticated,
    }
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

fn malformed(error: impl std::fmt::Display) -> Stop {
    Stop::breach("SUB-10", format!("a frame is malformed: {error}"))
}

/// The tag and the number of envelopes, if this frame of version 1 is a delivery.
fn delivery(binding: Binding, v1: Bytes) -> Result<Option<(u64, usize)>, prost::DecodeError> {
    Ok(match binding {
        Binding::V3 => V1::<V3Delivery>::decode(v1)?.0.map(|delivery| {
            (delivery.tag, delivery.group_messages.len() + delivery.welcomes.len())
        }),
        Binding::D14n => V1::<D14nDelivery>::decode(v1)?
            .0
            .map(|delivery| (delivery.tag, delivery.envelopes.len())),
    })
}

/// Version 1 is the first field of a frame.
#[derive(Message)]
struct Versioned(#[prost(bytes = "bytes", optional, tag = "1")] Option<Bytes>);

/// A delivery is the first field of that.
#[derive(Message)]
#[prost(skip_debug)]
struct V1<D: Message + Default>(#[prost(message, optional, tag = "1")] Option<D>);

#[derive(Message)]
struct V3Delivery {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    group_messages: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    welcomes: Vec<Bytes>,
    #[prost(uint64, tag = "3")]
    tag: u64,
}

#[derive(Message)]
struct D14nDelivery {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    envelopes: Vec<Bytes>,
    #[prost(uint64, tag = "2")]
    tag: u64,
}
