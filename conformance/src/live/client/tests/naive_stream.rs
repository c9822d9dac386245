//! A stream that sends one Mutate, and does nothing else that spec/connection.md asks for.

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use lockstep_reference::subscribe::{Add, Binding, Cursor, Frame, Mutate, Request, Topic};
use lockstep_reference::wire::{self, RawCodec};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tonic::transport::Endpoint;

use crate::harness::{Judged, Link};

/// What it does besides.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Habit {
    Nothing,
    /// It does not even open a call.
    NeverDials,
    /// It ends its call at the first Ping or Pong.
    HangsUp,
    /// It opens a second call for the group, beside the reference's own stream.
    Redials,
    /// Its Mutate has the id 0.
    NumbersNothing,
}

pub(super) struct NaiveStream {
    habit: Habit,
    nodes: HashMap<Value, String>,
    /// The node of the member that streams.
    node: Option<String>,
    group: Vec<u8>,
    runtime: Runtime,
}

impl NaiveStream {
    pub(super) fn new(habit: Habit) -> Self {
        let runtime = Runtime::new().unwrap();
        Self { habit, nodes: HashMap::new(), node: None, group: Vec::new(), runtime }
    }

    /// Takes `stream` away from the reference.
    pub(super) fn exchange(&mut self, line: Value, link: &mut dyn Link) -> Judged<Value> {
        if let Some(node) = line["node"].as_str() {
            self.nodes.insert(line["member"].clone(), node.into());
        }
        if let Some(group) = line["group"].as_str() {
            self.group = hex::decode(group).unwrap();
        }
        if self.habit == Habit::Redials && line["action"]["do"] == "add" {
            self.dial(&self.group);
        }
        if line["op"] != "stream" {
            return link.exchange(line);
        }
        self.node = Some(self.nodes[&line["member"]].clone());
        if self.habit == Habit::Redials {
            return link.exchange(line);
        }
        // Carol is not in the group yet, and follows another.
        self.dial(if line["member"] == "alice" { &self.group } else { &[7; 16] });
        Ok(json!({}))
    }

    fn dial(&self, group: &[u8]) {
        if let Some(node) = self.node.clone().filter(|_| self.habit != Habit::NeverDials) {
            let topic = Topic::new([&[0], group].concat());
            self.runtime.spawn(follow(node, topic, self.habit));
        }
    }
}

async fn follow(node: String, topic: Topic, habit: Habit) {
    let adds = vec![Add { topic, cursor: Cursor::default() }];
    let mutate_id = u64::from(habit != Habit::NumbersNothing);
    let mutate = Request::Mutate(Mutate { adds, mutate_id, ..Mutate::default() });
    let (_keep_open, closed) = tokio::sync::oneshot::channel::<()>();
    let requests = stream::iter([wire::encode_request(Binding::V3, &mutate)])
        .chain(stream::pending())
        .take_until(closed);

    let channel = Endpoint::try_from(node).unwrap().connect().await.unwrap();
    let mut grpc = tonic::client::Grpc::new(channel);
    grpc.ready().await.unwrap();
    let path = wire::subscribe_path(Binding::V3);
    let call = grpc.streaming(tonic::Request::new(requests), path, RawCodec).await;
    let Ok(mut frames) = call.map(tonic::Response::into_inner) else { return };
    while let Ok(Some(bytes)) = frames.message().await {
        let frame = wire::decode_frame(Binding::V3, bytes);
        if habit == Habit::HangsUp && matches!(frame, Ok(Some(Frame::Ping(_) | Frame::Pong(_)))) {
            return;
        }
    }
}
