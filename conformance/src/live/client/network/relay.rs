//! Subscribe calls on their way through a gate.

use bytes::Bytes;
use lockstep_reference::subscribe::{Binding, Envelope, Frame};
use lockstep_reference::wire::v3::{self, group_message};
use lockstep_reference::wire::{self, RawCodec};
use prost::Message;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::codegen::BoxFuture;
use tonic::server::StreamingService;
use tonic::{Request, Response, Status, Streaming};

use super::gate::{Gate, lost};
use crate::live::client::history::{Ending, Stream};

/// What the case has planned for a member's calls, and what they have carried.
#[derive(Default)]
pub(in crate::live::client) struct Streams {
    /// So many new calls fail at once.
    pub(in crate::live::client) failing_dials: usize,
    /// The call that has carried so many more envelopes breaks.
    pub(in crate::live::client) break_after: Option<usize>,
    /// Commits and proposals are left out, so that messages arrive ahead of their turn.
    pub(in crate::live::client) hide_commits: bool,
    /// If given, the frames with envelopes end up here, and not at the client.
    pub(in crate::live::client) withheld: Option<Vec<Frame>>,
    pub(in crate::live::client) calls: Vec<Stream>,
    orders: Vec<UnboundedSender<Order>>,
}

/// Something to do to a call that is open.
#[derive(Clone)]
pub(in crate::live::client) enum Order {
    /// Send these bytes as a frame.
    Inject(Bytes),
    /// End it with UNAVAILABLE.
    Break,
    /// Let nothing more through, either way, and never end it.
    Silence,
}

impl Streams {
    /// Applies to every call that is open.
    pub(in crate::live::client) fn order(&self, order: &Order) {
        for call in &self.orders {
            // A call that has ended takes no orders.
            call.send(order.clone()).ok();
        }
    }

    /// Breaks every call that is open. They count as ended at once, before their relays get to it.
    pub(in crate::live::client) fn break_all(&mut self) {
        self.order(&Order::Break);
        for call in &mut self.calls {
            call.ending.get_or_insert(Ending::ByNode);
        }
    }
}

type Frames = UnboundedReceiverStream<Result<Bytes, Status>>;

impl StreamingService<Bytes> for Gate {
    type Response = Bytes;
    type ResponseStream = Frames;
    type Future = BoxFuture<Response<Frames>, Status>;

    fn call(&mut self, request: Request<Streaming<Bytes>>) -> Self::Future {
        Box::pin(accept(self.clone(), request.into_inner()))
    }
}

async fn accept(gate: Gate, requests: Streaming<Bytes>) -> Result<Response<Frames>, Status> {
    {
        let left = &mut gate.state().streams.failing_dials;
        if let Some(less) = left.checked_sub(1) {
            *left = less;
            return Err(lost());
        }
    }
    let (to_node, upward) = unbounded_channel();
    let mut node = tonic::client::Grpc::new(gate.channel.clone());
    node.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let upward = Request::new(UnboundedReceiverStream::new(upward));
    let opened = node.streaming(upward, wire::subscribe_path(Binding::V3), RawCodec).await?;
    let (metadata, frames, extensions) = opened.into_parts();

    let (to_client, downward) = unbounded_channel();
    let (order, orders) = unbounded_channel();
    let index = {
        let streams = &mut gate.state().streams;
        streams.orders.push(order);
        streams.calls.push(Stream::default());
        streams.calls.len() - 1
    };
    let relay =
        Relay { gate, index, to_node: Some(to_node), to_client, last: Instant::now(), pings: None };
    tokio::spawn(relay.run(requests, frames, orders));
    Ok(Response::from_parts(metadata, UnboundedReceiverStream::new(downward), extensions))
}

struct Relay {
    gate: Gate,
    index: usize,
    /// Until the client half-closes.
    to_node: Option<UnboundedSender<Bytes>>,
    to_client: UnboundedSender<Result<Bytes, Status>>,
    /// When the last frame left. The client cannot have had it earlier.
    last: Instant,
    /// How many Pings it has sent, once Started has passed.
    pings: Option<u64>,
}

impl Relay {
    async fn run(
        mut self,
        mut requests: Streaming<Bytes>,
        mut frames: Streaming<Bytes>,
        mut orders: UnboundedReceiver<Order>,
    ) {
        let mut silenced = false;
        let ended = loop {
            // At twice the promised rate, so that even the shortest legal watchdog never fires.
            let next_ping = self.last + self.gate.keepalive / 2;
            let may_ping = self.pings.is_some() && self.to_node.is_some() && !silenced;
            tokio::select! {
                // An order holds for everything that the case does after giving it.
                biased;
                Some(order) = orders.recv() => match order {
                    Order::Inject(bytes) => self.send(bytes),
                    Order::Break => break Err(lost()),
                    Order::Silence => {
                        silenced = true;
                        self.record(|call| call.silenced = true);
                    }
                },
                () = self.to_client.closed() => return self.end(Ending::ByClient(self.last.elapsed())),
                request = requests.message(), if self.to_node.is_some() => match request {
                    Ok(Some(request)) => self.pass_up(request, silenced),
                    Ok(None) | Err(_) => {
                        self.end(Ending::ByClient(self.last.elapsed()));
                        self.to_node = None;
                    }
                },
                frame = frames.message(), if !silenced => match frame {
                    Ok(Some(frame)) => if let Err(status) = self.pass_down(frame) {
                        break Err(status);
                    },
                    other => break other.map(drop),
                },
                () = sleep_until(next_ping), if may_ping => self.ping(),
            }
        };
        self.end(Ending::ByNode);
        if let Err(status) = ended {
            self.to_client.send(Err(status)).ok();
        }
    }

    fn pass_up(&self, request: Bytes, silenced: bool) {
        self.record(|call| {
            call.requests.extend(wire::decode_request(Binding::V3, request.clone()))
        });
        if let (Some(to_node), false) = (&self.to_node, silenced) {
            to_node.send(request).ok();
        }
    }

    /// Envelopes go one to a frame, so that a call can break between any two.
    fn pass_down(&mut self, frame: Bytes) -> Result<(), Status> {
        let (tag, envelopes) = match wire::decode_frame(Binding::V3, frame.clone()) {
            Ok(Some(Frame::Envelopes { tag, envelopes })) => (tag, envelopes),
            Ok(Some(Frame::Started { .. })) => {
                let started = Frame::Started { keepalive: self.gate.keepalive };
                self.send(wire::encode_frame(Binding::V3, &started));
                self.pings = Some(0);
                return Ok(());
            }
            _ => {
                self.send(frame);
                return Ok(());
            }
        };
        for envelope in envelopes {
            if self.gate.state().streams.hide_commits && is_handshake(&envelope) {
                continue;
            }
            let frame = Frame::Envelopes { tag, envelopes: vec![envelope] };
            if let Some(withheld) = &mut self.gate.state().streams.withheld {
                withheld.push(frame);
                continue;
            }
            self.send(wire::encode_frame(Binding::V3, &frame));
            let left = &mut self.gate.state().streams.break_after;
            *left = left.map(|left| left.saturating_sub(1));
            if left.take_if(|left| *left == 0).is_some() {
                return Err(lost());
            }
        }
        Ok(())
    }

    fn ping(&mut self) {
        let nonce = self.pings.unwrap_or_default() + 1;
        self.pings = Some(nonce);
        self.send(wire::encode_frame(Binding::V3, &Frame::Ping(nonce)));
    }

    fn send(&mut self, bytes: Bytes) {
        let frame = wire::decode_frame(Binding::V3, bytes.clone()).ok().flatten();
        self.last = Instant::now();
        // First, so that no answer is ever on record before the frame that it answers.
        self.record(|call| call.frames.extend(frame));
        self.to_client.send(Ok(bytes)).ok();
    }

    fn end(&self, ending: Ending) {
        self.record(|call| _ = call.ending.get_or_insert(ending));
    }

    fn record(&self, change: impl FnOnce(&mut Stream)) {
        change(&mut self.gate.state().streams.calls[self.index]);
    }
}

fn is_handshake(envelope: &Envelope) -> bool {
    let [0, ..] = envelope.topic.as_bytes() else { return false };
    let message = v3::GroupMessage::decode(envelope.payload.clone()).ok();
    message.and_then(|it| it.version).is_some_and(|group_message::Version::V1(v1)| v1.is_commit)
}
