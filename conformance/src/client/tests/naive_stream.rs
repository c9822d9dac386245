//! A stream that sends one Mutate, and does nothing else that spec/connection.md asks for.

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Frame, Mutate, Request, Topic};
use lockstep_reference::wire::{self, RawCodec};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tonic::transport::Endpoint;

use crate::adapter::Link;
use crate::report::Judged;

pub(super) struct NaiveStream {
    /// It ends its call at the first Ping or Pong.
    hangs_up: bool,
    nodes: HashMap<Value, String>,
    group: Vec<u8>,
    runtime: Runtime,
}

impl NaiveStream {
    pub(super) fn new(hangs_up: bool) -> Self {
        Self {
            hangs_up,
            nodes: HashMap::new(),
            group: Vec::new(),
            runtime: Runtime::new().unwrap(),
        }
    }

    /// Takes `stream` away from the reference.
    pub(super) fn exchange(&mut self, line: Value, link: &mut dyn Link) -> Judged<Value> {
        if let Some(node) = line["node"].as_str() {
            self.nodes.insert(line["member"].clone(), node.into());
        }
        if let Some(group) = line["group"].as_str() {
            self.group = hex::decode(group).unwrap();
        }
        if line["op"] != "stream" {
            return link.exchange(line);
        }
        // Carol is not in the group yet, and follows another.
        let id = if line["member"] == "alice" { &self.group[..] } else { &[7; 16] };
        let topic = Topic::new([&[0], id].concat());
        self.runtime.spawn(follow(self.nodes[&line["member"]].clone(), topic, self.hangs_up));
        Ok(json!({}))
    }
}

async fn follow(node: String, topic: Topic, hangs_up: bool) {
    let adds = vec![Add { topic, cursor: Cursor::default() }];
    let mutate = Request::Mutate(Mutate { adds, mutate_id: 1, ..Mutate::default() });
    let (_keep_open, closed) = tokio::sync::oneshot::channel::<()>();
    let requests = stream::iter([wire::encode_request(Binding::V3, &mutate)])
        .chain(stream::pending())
        .take_until(closed);

    let channel = Endpoint::try_from(node).unwrap().connect().await.unwrap();
    let mut grpc = tonic::client::Grpc::new(channel);
    grpc.ready().await.unwrap();
    let path = wire::subscribe_path(Binding::V3);
    let call = grpc.streaming(tonic::Request::new(requests), path, RawCodec).await;
    let mut frames = call.unwrap().into_inner();
    while let Ok(Some(bytes)) = frames.message().await {
        let frame = wire::decode_frame(Binding::V3, bytes);
        if hangs_up && matches!(frame, Ok(Some(Frame::Ping(_) | Frame::Pong(_)))) {
            return;
        }
    }
}
