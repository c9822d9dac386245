//! The lines of a Subscribe trace. docs/traces.md explains each field.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use tonic::Code;

use super::super::format::{Binding, Ending, Envelope};
use super::super::wire;
use crate::harness::json::{self, Hex, Id};

pub(super) enum Line {
    Start,
    Stored(Option<Binding>, Envelope),
    Stream(StreamLine),
}

pub(super) struct StreamLine {
    pub(super) name: String,
    pub(super) binding: Option<Binding>,
    pub(super) t_ms: Option<f64>,
    pub(super) event: Event,
}

/// What happens on a stream.
#[derive(PartialEq)]
pub(super) enum Event {
    Open,
    Request(Bytes),
    Frame(Bytes),
    HalfClose,
    End(Ending),
}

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
enum Named {
    Start,
    Stored { topic: Hex, sequence: u32, id: Id },
    Open,
    HalfClose,
    End { status: String },
}

impl Line {
    pub(super) fn parse(line: &Value) -> Result<Self, String> {
        let Common { t_ms, stream, binding } = json::parse("line", line)?;
        let named = match &line["event"] {
            Value::Null => None,
            _ => Some(json::parse("line", line)?),
        };
        let event = match named {
            Some(Named::Start) => return Ok(Self::Start),
            Some(Named::Stored { topic, sequence, id }) => {
                let envelope = Envelope { topic, sequence, id, size: 0, unusable: false };
                return Ok(Self::Stored(binding, envelope));
            }
            Some(Named::Open) => Event::Open,
            Some(Named::HalfClose) => Event::HalfClose,
            Some(Named::End { status }) => Event::End(ending(&status)?),
            None => {
                let Message { direction, hex } = json::parse("line", line)?;
                match direction {
                    Direction::ClientToNode => Event::Request(Bytes::from_owner(hex.0)),
                    Direction::NodeToClient => Event::Frame(Bytes::from_owner(hex.0)),
                }
            }
        };
        let name = stream.ok_or("line: missing field `stream`")?.to_string();
        Ok(Self::Stream(StreamLine { name, binding, t_ms, event }))
    }
}

fn ending(status: &str) -> Result<Ending, String> {
    match (0..=16).map(Code::from_i32).find(|&code| wire::name(code) == status) {
        Some(code) => Ok(wire::ending(code)),
        None => Err(format!("line.status: `{}` is no gRPC status", json::excerpt(status))),
    }
}
