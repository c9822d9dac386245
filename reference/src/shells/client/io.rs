//! Everything that a client's task waits for.

use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::sync::mpsc;

use super::call::{Call, Inbound, Interest};
use super::clock::Clock;
use super::queue;

/// The task's ends of the call and of the caller's channels, for commands `C` and events `E`.
pub(super) struct Io<C, E> {
    pub(super) call: Option<Call>,
    pub(super) clock: Clock,
    /// The task takes each command at once, also while it does not read, so few ever wait here.
    pub(super) commands: mpsc::UnboundedReceiver<C>,
    pub(super) events: queue::Sender<E>,
    was_reading: bool,
}

pub(super) enum Event<C> {
    Command(C),
    Inbound(Inbound),
    /// A deadline has come, or the caller has made room.
    Tick,
}

impl<C, E> Io<C, E> {
    pub(super) fn new() -> (Self, mpsc::UnboundedSender<C>, queue::Receiver<E>) {
        let (commander, commands) = mpsc::unbounded_channel();
        let (events, receiver) = queue::new();
        let io = Self { call: None, clock: Clock::start(), commands, events, was_reading: true };
        (io, commander, receiver)
    }

    /// The next thing to handle, or `None` once the caller has dropped its end. It is cancel safe.
    pub(super) async fn next(
        &mut self,
        deadline: Option<Duration>,
        interest: Interest,
    ) -> Option<Event<C>> {
        if self.events.is_closed() {
            return None;
        }
        if !self.was_reading
            && let Some(call) = &mut self.call
        {
            call.restart_watch(self.clock.now());
        }
        self.was_reading = interest.read;

        let timer = OptionFuture::from(deadline.map(|at| self.clock.sleep_until(at)));
        let call = self.call.as_mut().map(|call| call.next(interest, &mut self.clock));
        Some(tokio::select! {
            Some(command) = self.commands.recv() => Event::Command(command),
            Some(inbound) = OptionFuture::from(call) => Event::Inbound(inbound),
            Some(()) = timer => Event::Tick,
            () = self.events.changed() => Event::Tick,
        })
    }
}
