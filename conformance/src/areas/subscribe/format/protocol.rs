//! The lines between the runner and an adapter.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{Add, Cursor, Ending, Envelope, Frame, Position, Request, Signal};
use crate::harness::json::{Hex, Id, is_default};

/// One line to the adapter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SubscribeOp")]
pub(crate) struct Op {
    #[serde(flatten)]
    pub(crate) event: Event,
    pub(crate) now_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub(crate) enum Event {
    Request { request: Request },
    Signal { signal: Signal },
    Live { envelopes: Vec<Envelope> },
    Ceiling { read: Id, ceiling: Cursor },
    Page { read: Id, rows: Vec<Envelope>, more: bool },
    ReadFailed { read: Id },
    Publish { write: u32, topic: Hex, sequence: u32 },
    Written { sequence: u32, writes: Vec<u32> },
    Tick,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SubscribeAnswer")]
pub(crate) struct Answer {
    #[serde(default, deserialize_with = "telling_outputs")]
    pub(crate) outputs: Vec<Output>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Output {
    Send(Frame),
    Watch(Vec<Hex>),
    Unwatch(Vec<Hex>),
    Read(Read),
    Cancel(Id),
    /// Starts one transaction, in which these writes take the next ids of their sequence.
    Write(Vec<u32>),
    End(Ending),
}

/// A read of the store.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Read {
    /// Any number that no other outstanding read has.
    #[serde(default)]
    pub(crate) read: Id,
    /// The `mutate_id` that it serves.
    #[serde(default)]
    pub(crate) wave: Id,
    /// The rows to read. Without it, the read is of the ceiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) scan: Option<Scan>,
}

/// The first `limit` rows above their topic's cursor, at most at the ceiling and after `after`, by
/// sequence and id.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Scan {
    #[serde(default)]
    pub(crate) topics: Vec<Add>,
    #[serde(default)]
    pub(crate) ceiling: Cursor,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) after: Option<Position>,
    /// With 0, the store chooses.
    #[serde(default)]
    pub(crate) limit: usize,
}

impl Scan {
    pub(crate) fn most_rows(&self) -> usize {
        if self.limit == 0 { usize::MAX } else { self.limit }
    }
}

/// Go leaves an empty list out, so that `{"watch":[]}` becomes `{}`, and a TopicsLive without topics
/// `{"send":{}}`. Neither says anything.
fn telling_outputs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Output>, D::Error> {
    let mut outputs = Vec::new();
    for (index, output) in Vec::<Value>::deserialize(deserializer)?.into_iter().enumerate() {
        let content = output.get("send").unwrap_or(&output);
        if !content.as_object().is_some_and(Map::is_empty) {
            let output = Output::deserialize(output);
            outputs
                .push(output.map_err(|e| D::Error::custom(format!("output {}: {e}", index + 1)))?);
        }
    }
    Ok(outputs)
}
