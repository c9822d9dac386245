//! A node on loopback, and a Subscribe stream that does only what the test tells it to.
//!
//! Scenarios write a topic as a letter: lower case for a group, upper case for welcomes. A message's
//! body begins with its topic's letter, as in `a1`. A delivery is shown one envelope at a time as
//! `tag:body`, so that no test depends on framing.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use lockstep_reference::node::{Config, Node};
pub(crate) use lockstep_reference::subscribe::{
    Add, Binding, Cursor, Envelope, Frame, Mutate, Position, Request, Topic,
};
use lockstep_reference::wire::{self, MAX_MESSAGE_BYTES, Publisher, RawCodec};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};
pub(crate) use tonic::{Code, Status};

use crate::rigged::Rigged;

pub(crate) const BINDINGS: [Binding; 2] = [Binding::V3, Binding::D14n];
pub(crate) const K: Duration = Duration::from_secs(30);
pub(crate) const MIB: usize = 1 << 20;
/// How long a test waits for what it expects before it fails.
const PATIENCE: Duration = Duration::from_secs(120);

/// Runs a scenario on each binding, with a fresh node.
pub(crate) async fn on_both(scenario: impl AsyncFn(Peer)) {
    on_both_with(|_| {}, scenario).await;
}

pub(crate) async fn on_both_with(configure: impl Fn(&mut Config), scenario: impl AsyncFn(Peer)) {
    for binding in BINDINGS {
        println!("on {binding:?}");
        scenario(Peer::with(binding, &configure).await).await;
    }
}

pub(crate) struct Peer {
    pub(crate) binding: Binding,
    pub(crate) node: Node,
    pub(crate) store: Arc<Rigged>,
    pub(crate) channel: Channel,
    pub(crate) publisher: Publisher,
}

impl Peer {
    pub(crate) async fn new(binding: Binding) -> Self {
        Self::with(binding, |_| {}).await
    }

    pub(crate) async fn with(binding: Binding, configure: impl Fn(&mut Config)) -> Self {
        let mut config = config();
        configure(&mut config);
        let (store, feed) = Rigged::open().await;
        let node = Node::with_store(config, store.clone(), feed).await.unwrap();
        let channel = connect(node.address()).await;
        let publisher = Publisher::new(channel.clone(), binding, 100);
        Self { binding, node, store, channel, publisher }
    }

    /// Publishes each word, one call at a time.
    pub(crate) async fn publish(&self, bodies: &str) {
        for body in bodies.split_whitespace() {
            self.publish_padded(body, body.len()).await.unwrap();
        }
    }

    pub(crate) async fn publish_padded(&self, body: &str, size: usize) -> Result<(), Status> {
        let mut padded = body.as_bytes().to_vec();
        padded.resize(size, b' ');
        soon(self.publisher.publish(&topic(body.chars().next().unwrap()), &padded)).await
    }

    pub(crate) async fn open(&self) -> Stream {
        Stream::open(self.node.address(), self.binding).await
    }

    /// A stream on which these topics, which have no history, are live.
    pub(crate) async fn follow(&self, topics: &str) -> Stream {
        let mut stream = self.open().await;
        stream.mutate(add(1, topics));
        stream.expect(&format!("Live({topics}) Complete(1)")).await;
        stream
    }
}

/// A stream on a connection of its own.
pub(crate) struct Stream {
    binding: Binding,
    requests: Option<mpsc::UnboundedSender<Bytes>>,
    responses: tonic::Streaming<Bytes>,
    words: VecDeque<String>,
    pub(crate) headers: tonic::metadata::MetadataMap,
    /// Every envelope that [`word`](Self::word) has read.
    pub(crate) received: Vec<Envelope>,
}

impl Stream {
    /// Opens a stream, and reads Started without sending anything (SUB-1).
    pub(crate) async fn open(address: SocketAddr, binding: Binding) -> Self {
        let mut stream = Self::dial(address, binding).await;
        assert_eq!(stream.frame().await.unwrap(), Some(Frame::Started { keepalive: K }));
        stream
    }

    pub(crate) async fn dial(address: SocketAddr, binding: Binding) -> Self {
        let (requests, outbound) = mpsc::unbounded_channel();
        let mut grpc = tonic::client::Grpc::new(connect(address).await)
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.unwrap();
        let request = tonic::Request::new(UnboundedReceiverStream::new(outbound));
        let call = grpc.streaming(request, wire::subscribe_path(binding), RawCodec);
        let (headers, responses, _) = soon(call).await.unwrap().into_parts();
        let (words, received) = Default::default();
        Self { binding, requests: Some(requests), responses, words, headers, received }
    }

    pub(crate) fn send_bytes(&self, bytes: impl Into<Bytes>) {
        self.requests.as_ref().unwrap().send(bytes.into()).ok();
    }

    pub(crate) fn send(&self, request: Request) {
        self.send_bytes(wire::encode_request(self.binding, &request));
    }

    pub(crate) fn mutate(&self, mutate: Mutate) {
        self.send(Request::Mutate(mutate));
    }

    pub(crate) fn half_close(&mut self) {
        self.requests = None;
    }

    pub(crate) async fn frame(&mut self) -> Result<Option<Frame>, Status> {
        let bytes = soon(self.responses.message()).await?;
        Ok(bytes.map(|bytes| wire::decode_frame(self.binding, bytes).unwrap().unwrap()))
    }

    /// The next envelope or other frame, or the name of the stream's status.
    pub(crate) async fn word(&mut self) -> String {
        if let Some(word) = self.words.pop_front() {
            return word;
        }
        match self.frame().await {
            Ok(Some(Frame::Envelopes { tag, envelopes })) => {
                for envelope in envelopes {
                    let body = wire::body(self.binding, &envelope).unwrap();
                    let body = String::from_utf8_lossy(body.split(|&b| b == b' ').next().unwrap());
                    self.words.push_back(format!("{tag}:{body}"));
                    self.received.push(envelope);
                }
                self.words.pop_front().unwrap()
            }
            Ok(Some(Frame::TopicsLive(topics))) => {
                format!("Live({})", String::from_iter(topics.iter().map(letter)))
            }
            Ok(Some(Frame::CatchupComplete(id))) => format!("Complete({id})"),
            Ok(Some(frame)) => format!("{frame:?}"),
            Ok(None) => "Ok".to_owned(),
            Err(status) => format!("{:?}", status.code()),
        }
    }

    pub(crate) async fn expect(&mut self, words: &str) {
        for (index, expected) in words.split_whitespace().enumerate() {
            assert_eq!(self.word().await, expected, "word {index} of {words:.200}");
        }
    }

    /// Shows that the node has handled every request so far, and has sent nothing else.
    pub(crate) async fn sync(&mut self) {
        self.send(Request::Ping(77));
        self.expect("Pong(77)").await;
    }

    /// Skips to the end of a stream that must fail.
    pub(crate) async fn failure(&mut self) -> Status {
        loop {
            match self.frame().await {
                Ok(frame) => assert!(frame.is_some(), "the stream ended with OK"),
                Err(status) => return status,
            }
        }
    }
}

/// Stops tokio's clock, which then moves only by `advance` for as long as the result is kept.
///
/// A paused clock jumps ahead whenever the runtime is idle, even with bytes on their way through a
/// socket. It does not while a blocking task runs.
pub(crate) fn freeze_clock() -> impl Sized {
    tokio::time::pause();
    let (guard, dropped) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || dropped.recv_timeout(PATIENCE));
    guard
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("nothing happened")
}

pub(crate) fn config() -> Config {
    let mut config = Config::default();
    config.listen.set_port(0);
    config
}

pub(crate) async fn connect(address: SocketAddr) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap()
}

#[track_caller]
pub(crate) fn assert_refused<T: Debug>(result: Result<T, Status>, code: Code, cause: &str) {
    let status = result.expect_err(cause);
    assert!(status.code() == code && status.message().contains(cause), "{status:?}, not {cause}");
}

pub(crate) fn topic(letter: char) -> Topic {
    Topic::new(vec![letter.is_uppercase().into(), letter as u8])
}

fn letter(topic: &Topic) -> char {
    topic.as_bytes()[1].into()
}

pub(crate) fn add(mutate_id: u64, topics: &str) -> Mutate {
    let add = |letter| Add { topic: topic(letter), cursor: Cursor::default() };
    Mutate { adds: topics.chars().map(add).collect(), mutate_id, ..Mutate::default() }
}

pub(crate) fn remove(mutate_id: u64, topics: &str) -> Mutate {
    Mutate { removes: topics.chars().map(topic).collect(), mutate_id, ..Mutate::default() }
}
