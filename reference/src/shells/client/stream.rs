//! One call, owned by one task.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tonic::transport::Channel;

use super::call::{Call, Inbound, Interest};
use super::io::{Event, Io};
use super::queue;
use crate::cores::connection::{
    Closed, Connection, ConnectionInput as Input, ConnectionOutput as Output, Ending, Outgoing,
    size,
};
use crate::cores::subscribe::{Binding, Frame, Mutate, Request};

/// The Mutates that may wait for the transport (CON-21). A larger one waits alone.
const MAX_MUTATE_BYTES: usize = 16 << 20;

/// One Subscribe call. Its task answers Pings and runs the watchdog, whether or not anyone awaits
/// [`next`](Self::next). Dropping it ends the task and cancels the call.
#[derive(Debug)]
pub struct Stream {
    handle: StreamHandle,
    deliveries: queue::Receiver<Delivery>,
    unreadable: usize,
    ending: Option<Ending>,
}

/// Sends on a [`Stream`], from any task.
#[derive(Clone, Debug)]
pub struct StreamHandle {
    commands: mpsc::UnboundedSender<Command>,
    /// A permit for each byte of the Mutates that may wait.
    room: Arc<Semaphore>,
    /// Keeps Mutates that get room at the same moment in the order of their calls (CON-6).
    turn: Arc<Mutex<()>>,
}

/// Why a probe did not prove the link alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProbeError {
    /// The Pong did not come in time. The call goes on.
    #[error("the probe was not answered in time")]
    TimedOut,
    /// The call ended first, or was half-closed.
    #[error(transparent)]
    Closed(#[from] Closed),
}

/// A reply channel that is dropped means [`Closed`].
#[derive(Debug)]
enum Command {
    Mutate(Mutate, Waiter),
    Probe(Duration, oneshot::Sender<bool>),
    HalfClose,
}

/// Who waits for a Mutate to be sent, and the room that it takes until then.
#[derive(Debug)]
struct Waiter {
    sent: oneshot::Sender<()>,
    _room: Option<OwnedSemaphorePermit>,
}

#[derive(Debug)]
enum Delivery {
    Frame(Frame),
    Unreadable(usize),
    Ended(Ending),
}

impl Stream {
    /// Starts a call whose first request is `initial`. It succeeds only once the transport has
    /// taken that Mutate and the node has accepted the call.
    pub async fn open(channel: Channel, binding: Binding, initial: Mutate) -> Result<Self, Ending> {
        let (mut io, commands, deliveries) = Io::new();
        io.call = Some(Call::dial(channel, binding));
        let (sent, is_sent) = oneshot::channel();
        let (accepted, is_accepted) = oneshot::channel();
        let connection = Connection::new(initial, io.clock.now());
        let mutates = [Waiter { sent, _room: None }].into();
        let probes = HashMap::new();
        let accepted = Some(accepted);
        tokio::spawn(Task { io, connection, accepted, mutates, probes, has_ended: false }.run());

        let room = Arc::new(Semaphore::new(MAX_MUTATE_BYTES));
        let handle = StreamHandle { commands, room, turn: Arc::default() };
        let mut stream = Self { handle, deliveries, unreadable: 0, ending: None };
        if is_accepted.await.is_ok() && is_sent.await.is_ok() {
            return Ok(stream);
        }
        loop {
            stream.next().await?;
        }
    }

    /// The next frame in wire order, Pings and Pongs left out. After the last, why the call ended.
    /// It is cancel safe.
    pub async fn next(&mut self) -> Result<Frame, Ending> {
        loop {
            match self.deliveries.next().await {
                Some(Delivery::Frame(frame)) => return Ok(frame),
                Some(Delivery::Unreadable(envelopes)) => self.unreadable += envelopes,
                Some(Delivery::Ended(ending)) => self.ending = Some(ending),
                None => return Err(self.ending.clone().unwrap_or(Ending::Abandoned)),
            }
        }
    }

    /// How many envelopes were left out of the frames so far, because their topic or position
    /// cannot be read (CON-22).
    pub fn unreadable(&self) -> usize {
        self.unreadable
    }

    /// A handle that does not keep the call alive.
    pub fn handle(&self) -> StreamHandle {
        self.handle.clone()
    }
}

impl StreamHandle {
    /// Changes the topics, and waits until the transport has taken the request.
    ///
    /// # Errors
    ///
    /// [`Closed`] if the call ends first, or is half-closed before there is room for this Mutate.
    pub async fn mutate(&self, mutate: Mutate) -> Result<(), Closed> {
        let (sent, is_sent) = oneshot::channel();
        let bytes = size::of_mutate(&mutate).min(MAX_MUTATE_BYTES) as u32;
        let turn = self.turn.lock().await;
        let room = Arc::clone(&self.room).acquire_many_owned(bytes).await.map_err(|_| Closed)?;
        let waiter = Waiter { sent, _room: Some(room) };
        self.commands.send(Command::Mutate(mutate, waiter)).map_err(|_| Closed)?;
        drop(turn);
        is_sent.await.map_err(|_| Closed)
    }

    /// Sends a Ping, and waits at most `timeout` for its Pong.
    pub async fn probe(&self, timeout: Duration) -> Result<(), ProbeError> {
        let (result, answered) = oneshot::channel();
        self.commands.send(Command::Probe(timeout, result)).map_err(|_| Closed)?;
        if answered.await.map_err(|_| Closed)? { Ok(()) } else { Err(ProbeError::TimedOut) }
    }

    /// Ends the request stream after the Mutates so far. The node then finishes its waves, and the
    /// stream ends with [`Ending::Finished`], or with [`Ending::Silent`] if the link is dead.
    pub fn half_close(&self) {
        self.commands.send(Command::HalfClose).ok();
    }
}

struct Task {
    io: Io<Command, Delivery>,
    connection: Connection,
    accepted: Option<oneshot::Sender<()>>,
    /// Who waits for each queued Mutate, in order, and for each probe.
    mutates: VecDeque<Waiter>,
    probes: HashMap<u64, oneshot::Sender<bool>>,
    has_ended: bool,
}

impl Task {
    async fn run(mut self) {
        while !self.has_ended {
            let read = !self.io.events.is_full();
            let now = self.io.clock.now();
            self.step(now, Input::Blocked(!read));
            let interest = Interest { send: self.connection.has_request(), read };
            let Some(event) = self.io.next(self.connection.deadline(), interest).await else {
                return;
            };
            self.handle(event);
        }
    }

    fn handle(&mut self, event: Event<Command>) {
        let now = self.io.clock.now();
        match event {
            Event::Command(Command::Mutate(mutate, waiter)) => {
                // If the call is closed, dropping `waiter` tells the caller so.
                let outputs = self.connection.step(now, Input::Mutate(mutate));
                if !outputs.contains(&Output::Refused(Closed)) {
                    self.mutates.push_back(waiter);
                }
            }
            Event::Command(Command::Probe(timeout, result)) => {
                if let [Output::Probing(nonce)] =
                    self.connection.step(now, Input::Probe(timeout))[..]
                {
                    self.probes.insert(nonce, result);
                }
            }
            Event::Command(Command::HalfClose) => self.step(now, Input::HalfClose),
            Event::Inbound(Inbound::Room) => self.step(now, Input::Room),
            Event::Inbound(Inbound::Accepted) => {
                if let Some(accepted) = self.accepted.take() {
                    accepted.send(()).ok();
                }
            }
            Event::Inbound(Inbound::Frame { frame, unreadable }) => {
                if unreadable > 0 {
                    self.io.events.push(Delivery::Unreadable(unreadable), 0);
                }
                self.step(now, Input::Frame(frame));
            }
            Event::Inbound(Inbound::Ended(ending)) => self.step(now, Input::Ended(ending)),
            Event::Tick => self.step(now, Input::Tick),
        }
    }

    fn step(&mut self, now: Duration, input: Input) {
        for output in self.connection.step(now, input) {
            match output {
                Output::Send(outgoing) => self.send(now, outgoing),
                Output::Frame(frame) => {
                    let bytes = size::of_frame(&frame);
                    self.io.events.push(Delivery::Frame(frame), bytes);
                }
                Output::Probed { nonce, answered } => {
                    if let Some(result) = self.probes.remove(&nonce) {
                        result.send(answered).ok();
                    }
                }
                Output::Ended(ending) => {
                    tracing::debug!(%ending, "the stream has ended");
                    self.io.events.push(Delivery::Ended(ending), 0);
                    self.has_ended = true;
                }
                Output::Opened | Output::Refused(_) | Output::Probing(_) => {}
            }
        }
    }

    fn send(&mut self, now: Duration, outgoing: Outgoing) {
        let Some(call) = &mut self.io.call else { return };
        let taken = call.give(now, &outgoing);
        if let Outgoing::Request(Request::Mutate(_)) = outgoing
            && let Some(waiter) = self.mutates.pop_front()
            && taken
        {
            waiter.sent.send(()).ok();
        }
    }
}
