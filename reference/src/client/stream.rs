//! One call, owned by one task.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tonic::transport::Channel;

use super::call::{Call, Heard};
use super::io::{Happening, Io};
use crate::connection::{Closed, Connection, Ending, Event, Outgoing};
use crate::subscribe::{Binding, Frame, Mutate, Request};

/// One Subscribe call. Its task answers Pings and runs the watchdog, whether or not anyone awaits
/// [`next`](Self::next). Dropping it ends the task and cancels the call.
#[derive(Debug)]
pub struct Stream {
    handle: StreamHandle,
    frames: mpsc::Receiver<Result<Frame, Ending>>,
    ending: Option<Ending>,
}

/// Sends on a [`Stream`], from any task.
#[derive(Clone, Debug)]
pub struct StreamHandle(mpsc::UnboundedSender<Command>);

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
    Mutate(Mutate, oneshot::Sender<()>),
    Probe(Duration, oneshot::Sender<bool>),
    HalfClose,
}

impl Stream {
    /// Starts a call whose first request is `initial`. It succeeds only once the transport has
    /// taken that Mutate and the node has accepted the call.
    pub async fn open(channel: Channel, binding: Binding, initial: Mutate) -> Result<Self, Ending> {
        let (mut io, commands, frames) = Io::new();
        io.call = Some(Call::dial(channel, binding));
        let (sent, is_sent) = oneshot::channel();
        let (accepted, is_accepted) = oneshot::channel();
        let connection = Connection::new(initial, io.clock.now());
        let (mutates, probes) = ([sent].into(), HashMap::new());
        tokio::spawn(Task { io, connection, accepted: Some(accepted), mutates, probes }.run());

        let mut stream = Self { handle: StreamHandle(commands), frames, ending: None };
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
        match self.frames.recv().await {
            Some(Ok(frame)) => Ok(frame),
            Some(Err(ending)) => Err(self.ending.insert(ending).clone()),
            None => Err(self.ending.clone().unwrap_or(Ending::Abandoned)),
        }
    }

    /// A handle that does not keep the call alive.
    pub fn handle(&self) -> StreamHandle {
        self.handle.clone()
    }
}

impl StreamHandle {
    /// Changes the topics, and waits until the transport has taken the request.
    pub async fn mutate(&self, mutate: Mutate) -> Result<(), Closed> {
        let (sent, is_sent) = oneshot::channel();
        self.0.send(Command::Mutate(mutate, sent)).map_err(|_| Closed)?;
        is_sent.await.map_err(|_| Closed)
    }

    /// Sends a Ping, and waits at most `timeout` for its Pong.
    pub async fn probe(&self, timeout: Duration) -> Result<(), ProbeError> {
        let (result, answered) = oneshot::channel();
        self.0.send(Command::Probe(timeout, result)).map_err(|_| Closed)?;
        if answered.await.map_err(|_| Closed)? { Ok(()) } else { Err(ProbeError::TimedOut) }
    }

    /// Ends the request stream after the Mutates so far. The node then finishes its waves, and the
    /// stream ends with [`Ending::Finished`].
    pub fn half_close(&self) {
        self.0.send(Command::HalfClose).ok();
    }
}

struct Task {
    io: Io<Command, Result<Frame, Ending>>,
    connection: Connection,
    accepted: Option<oneshot::Sender<()>>,
    /// Who waits for each queued Mutate, in order, and for each probe.
    mutates: VecDeque<oneshot::Sender<()>>,
    probes: HashMap<u64, oneshot::Sender<bool>>,
}

impl Task {
    async fn run(mut self) {
        while let Some(happening) =
            self.io.next(self.connection.deadline(), self.connection.has_request()).await
        {
            let now = self.io.clock.now();
            self.handle(now, happening);
            while let Some(event) = self.connection.next_event() {
                match event {
                    Event::Opened => {}
                    Event::Frame(frame) => self.io.emit(Ok(frame)),
                    Event::Probed { nonce, answered } => {
                        self.probes.remove(&nonce).map(|result| result.send(answered));
                    }
                    Event::Ended(ending) => {
                        tracing::debug!(%ending, "the stream has ended");
                        self.io.emit(Err(ending));
                        drop((self.accepted, self.mutates, self.probes));
                        return self.io.finish().await;
                    }
                }
            }
            self.connection.set_blocked(now, self.io.is_blocked());
        }
    }

    fn handle(&mut self, now: Duration, happening: Happening<Command>) {
        let connection = &mut self.connection;
        match happening {
            Happening::Command(Command::Mutate(mutate, sent)) => {
                self.mutates.extend(connection.mutate(mutate).ok().map(|()| sent));
            }
            Happening::Command(Command::Probe(timeout, result)) => {
                self.probes
                    .extend(connection.probe(now, timeout).ok().map(|nonce| (nonce, result)));
            }
            Happening::Command(Command::HalfClose) => connection.half_close(),
            Happening::Room => {
                let Some((call, outgoing)) = self.io.call.as_mut().zip(connection.next_request())
                else {
                    return;
                };
                let taken = call.up.give(&outgoing);
                if let Outgoing::Request(Request::Mutate(_)) = outgoing {
                    self.mutates.pop_front().filter(|_| taken).map(|sent| sent.send(()));
                }
            }
            Happening::Heard(Heard::Accepted) => {
                _ = self.accepted.take().map(|accepted| accepted.send(()))
            }
            Happening::Heard(Heard::Frame(frame)) => connection.receive(now, frame),
            Happening::Heard(Heard::Ended(ending)) => connection.end(ending),
            Happening::Tick => connection.tick(now),
        }
    }
}
