//! One stream, from Started to its end.

use std::time::Duration;

use super::delivery::Delivery;
use super::liveness::{Liveness, Timer};
use super::outbox::Outbox;
use super::rate::RateWindow;
use super::{Config, Frame, Input, Output, Request, SubscribeError};

/// The node's side of one Subscribe stream.
///
/// Time is a [`Duration`] since any fixed origin. One that runs backwards counts as standing still.
#[derive(Clone, Debug)]
pub struct Session {
    config: Config,
    now: Duration,
    phase: Phase,
    delivery: Delivery,
    liveness: Liveness,
    mutates: RateWindow,
    pings: RateWindow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Open,
    HalfClosed,
    Ended,
}

impl Session {
    /// Opens a stream, and sends Started (SUB-1).
    pub fn open(config: Config, now: Duration) -> (Self, Vec<Output>) {
        let keepalive = config.keepalive;
        let session = Self {
            config,
            now,
            phase: Phase::Open,
            delivery: Delivery::default(),
            liveness: Liveness::new(keepalive, now),
            mutates: RateWindow::default(),
            pings: RateWindow::default(),
        };
        (session, vec![Output::Send(Frame::Started { keepalive })])
    }

    /// Handles `input`, and then the timer that is due, if any. So a busy stream cannot starve its
    /// timers, and a Pong that was waiting for a busy node still counts.
    pub fn step(&mut self, now: Duration, input: Input) -> Vec<Output> {
        if self.phase == Phase::Ended {
            return Vec::new();
        }
        self.now = self.now.max(now);

        let mut out = Outbox::new(self.config.frame_bytes);
        match self.handle(input, &mut out).and_then(|()| self.run_timers(&mut out)) {
            Err(error) => self.end(Err(error), &mut out),
            // Reads and the closing flush both wait for the client (SUB-33).
            Ok(()) if self.liveness.is_stalled() => {}
            Ok(()) if self.only_flush_remains() => self.end(Ok(()), &mut out),
            Ok(()) => self.delivery.start_reads(&mut out),
        }
        out.into_outputs()
    }

    /// When to step with [`Input::Tick`], unless another input comes first. Any step may change it.
    pub fn deadline(&self) -> Option<Duration> {
        if self.phase == Phase::Ended {
            return None;
        }
        let (deadline, _) = self.liveness.next_timer()?;
        Some(deadline)
    }

    /// About how many bytes the stream's topics and waves take, beside the payloads that they hold.
    #[cfg(feature = "node")]
    pub(crate) fn memory(&self) -> usize {
        self.delivery.memory()
    }

    fn handle(&mut self, input: Input, out: &mut Outbox) -> Result<(), SubscribeError> {
        match input {
            Input::Request(_) if self.phase == Phase::HalfClosed => {}
            Input::Request(request) => self.handle_request(request, out)?,
            Input::HalfClose => {
                self.phase = Phase::HalfClosed;
                self.liveness.stop_pinging();
            }
            // Live delivery stops with the last wave, or the flush might never finish (SUB-21).
            Input::Live(_) if self.only_flush_remains() => {}
            Input::Live(envelopes) => self.delivery.live(envelopes, &self.config, out)?,
            Input::Ceiling { read, ceiling } => self.delivery.ceiling(read, ceiling, &self.config),
            Input::Page { read, rows, more } => {
                self.delivery.page(read, rows, more, &self.config, out);
            }
            Input::ReadFailed { read } => self.delivery.read_failed(read)?,
            Input::Stalled => self.liveness.stall(self.now),
            Input::Drained => self.liveness.drain(),
            Input::Tick => {}
            Input::Overflow => return Err(SubscribeError::FeedOverflow),
            Input::RequestsBroke => return Err(SubscribeError::RequestsBroke),
            Input::Shutdown => return Err(SubscribeError::Shutdown),
        }
        Ok(())
    }

    fn handle_request(&mut self, request: Request, out: &mut Outbox) -> Result<(), SubscribeError> {
        let limits = &self.config.limits;
        match request {
            Request::Mutate(mutate) => {
                if self.mutates.count(self.now) > limits.mutates_per_second {
                    return Err(SubscribeError::TooManyMutates(limits.mutates_per_second));
                }
                self.delivery.mutate(mutate, &self.config, out)?;
            }
            Request::Ping(nonce) => {
                if self.pings.count(self.now) > limits.pings_per_second {
                    return Err(SubscribeError::TooManyPings(limits.pings_per_second));
                }
                out.send(Frame::Pong(nonce));
            }
            Request::Pong(nonce) => self.liveness.pong(nonce),
            Request::Unknown => {}
            Request::UnknownVersion => return Err(SubscribeError::UnknownVersion),
        }
        Ok(())
    }

    fn run_timers(&mut self, out: &mut Outbox) -> Result<(), SubscribeError> {
        if out.has_frames() {
            self.liveness.frame_sent(self.now);
        }
        let expired = self.liveness.next_timer().filter(|&(deadline, _)| deadline <= self.now);
        let Some((_, timer)) = expired else { return Ok(()) };
        match timer {
            Timer::Stall if self.only_flush_remains() => Err(SubscribeError::FlushOverdue),
            Timer::Stall => Err(SubscribeError::ClientStalled),
            Timer::Pong(nonce) => Err(SubscribeError::PongOverdue(nonce)),
            Timer::Idle => {
                out.send(Frame::Ping(self.liveness.ping(self.now)));
                Ok(())
            }
        }
    }

    fn only_flush_remains(&self) -> bool {
        self.phase == Phase::HalfClosed && !self.delivery.has_waves()
    }

    fn end(&mut self, result: Result<(), SubscribeError>, out: &mut Outbox) {
        self.phase = Phase::Ended;
        out.push(Output::End(result));
    }
}
