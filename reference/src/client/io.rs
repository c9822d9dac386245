//! Everything that a client's task waits for.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::mpsc;

use super::call::{Call, Heard};
use super::clock::Clock;

/// The events that may wait for the caller before the task stops reading frames.
const EVENT_BUFFER: usize = 1024;

/// The task's ends of the call and of the caller's channels, for commands `C` and events `E`.
pub(super) struct Io<C, E> {
    pub(super) call: Option<Call>,
    pub(super) clock: Clock,
    commands: mpsc::UnboundedReceiver<C>,
    events: mpsc::Sender<E>,
    /// Events that found the buffer full.
    overflow: VecDeque<E>,
}

pub(super) enum Happening<C> {
    Command(C),
    /// The request stream has room.
    Room,
    Heard(Heard),
    /// A deadline has come, or the caller has taken an event.
    Tick,
}

impl<C, E> Io<C, E> {
    pub(super) fn new() -> (Self, mpsc::UnboundedSender<C>, mpsc::Receiver<E>) {
        let (commander, commands) = mpsc::unbounded_channel();
        let (events, receiver) = mpsc::channel(EVENT_BUFFER);
        let io =
            Self { call: None, clock: Clock::start(), commands, events, overflow: VecDeque::new() };
        (io, commander, receiver)
    }

    pub(super) fn emit(&mut self, event: E) {
        self.overflow.push_back(event);
        self.move_overflow();
    }

    /// Whether the caller keeps the task from reading. It still sends, and takes commands.
    pub(super) fn is_blocked(&self) -> bool {
        !self.overflow.is_empty()
    }

    /// The next thing to handle, or `None` once the caller has dropped its end.
    pub(super) async fn next(
        &mut self,
        deadline: Option<Duration>,
        has_request: bool,
    ) -> Option<Happening<C>> {
        let blocked = self.is_blocked();
        let timer = deadline.map(|at| tokio::time::sleep(at.saturating_sub(self.clock.now())));
        let (up, down) = self.call.as_mut().map(|call| (&mut call.up, &mut call.down)).unzip();
        let happening = tokio::select! {
            () = self.events.closed() => return None,
            Some(command) = self.commands.recv() => Happening::Command(command),
            Some(()) = OptionFuture::from(up.map(|up| up.room())), if has_request => Happening::Room,
            Some(heard) = OptionFuture::from(down.map(|down| down.next())), if !blocked => Happening::Heard(heard),
            Some(()) = OptionFuture::from(timer) => Happening::Tick,
            Ok(_) = self.events.reserve(), if blocked => Happening::Tick,
        };
        self.move_overflow();
        Some(happening)
    }

    /// Cancels the call, and hands over the last events as the caller takes them.
    pub(super) async fn finish(self) {
        let Self { call, commands, events, overflow, .. } = self;
        drop((call, commands));
        for event in overflow {
            events.send(event).await.ok();
        }
    }

    fn move_overflow(&mut self) {
        while let Ok(permit) = self.events.try_reserve()
            && let Some(event) = self.overflow.pop_front()
        {
            permit.send(event);
        }
    }
}
