//! The way from a session to its client, and whether it is blocked (SUB-33).

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::subscribe::{Binding, Frame, Input};
use crate::wire;

/// The frames that may wait for the transport before the stream counts as stalled.
const DEPTH: usize = 4;

/// Encoded frames, and then the error if the stream ends with one.
pub(in crate::node) type Responses = BoxStream<'static, Result<Bytes, Status>>;

/// The last frames, and the error if there is one.
type Ending = Vec<Result<Frame, Status>>;

pub(super) struct Outbound {
    transport: mpsc::Sender<Frame>,
    /// Apart from the frames, so that a stream can end while they are blocked.
    ending: oneshot::Sender<Ending>,
    /// The frames that the transport had no room for.
    blocked: VecDeque<Frame>,
    /// What the session was last told.
    stalled: bool,
}

impl Outbound {
    /// A frame is encoded as the transport takes it. Until then it only shares its payloads.
    pub(super) fn new(binding: Binding) -> (Self, Responses) {
        let (transport, frames) = mpsc::channel(DEPTH);
        let (ending, last) = oneshot::channel::<Ending>();
        let died = |_| vec![Err(Status::internal("the stream's task died"))];
        let last = stream::once(last).flat_map(move |last| stream::iter(last.unwrap_or_else(died)));
        let frames = ReceiverStream::new(frames).map(Ok).chain(last);
        let responses = frames.map_ok(move |frame| wire::encode_frame(binding, &frame));
        let outbound = Self { transport, ending, blocked: VecDeque::new(), stalled: false };
        (outbound, responses.boxed())
    }

    pub(super) fn send(&mut self, frame: Frame) {
        if self.blocked.is_empty()
            && let Ok(room) = self.transport.try_reserve()
        {
            room.send(frame);
        } else {
            self.blocked.push_back(frame);
        }
    }

    /// True once for each stall.
    pub(super) fn has_just_stalled(&mut self) -> bool {
        let begins = !self.stalled && !self.blocked.is_empty();
        self.stalled |= begins;
        begins
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.stalled
    }

    /// Passes on blocked frames, until a stall ends or the client has gone. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Input {
        while self.stalled
            && let Ok(room) = self.transport.reserve().await
        {
            let Some(frame) = self.blocked.pop_front() else {
                self.stalled = false;
                return Input::Drained;
            };
            room.send(frame);
        }
        self.transport.closed().await;
        Input::RequestsBroke
    }

    /// OK follows every frame (SUB-21). An error discards the blocked ones, and the client resumes
    /// from those that it got.
    pub(super) fn end(self, result: Result<(), Status>) {
        let last = match result {
            Ok(()) => self.blocked.into_iter().map(Ok).collect(),
            Err(status) => vec![Err(status)],
        };
        self.ending.send(last).ok();
    }
}
