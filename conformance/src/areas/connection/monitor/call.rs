//! One call: what the client sends on it, and whether it has cause to end it.

use std::collections::{BTreeMap, BTreeSet};

use super::super::format::Event;
use super::backoff::Span;
use super::watchdog::Watchdog;
use crate::areas::subscribe::format::{Envelope, Frame, Request};
use crate::harness::json::Id;
use crate::harness::{Judged, Level, Stop, require};

#[derive(Clone)]
pub(super) struct Call {
    pub(super) watchdog: Watchdog,
    dialled: u64,
    /// When it had first both taken a Mutate and brought a frame.
    established: Option<u64>,
    has_heard: bool,
    /// How many Mutates the request stream has taken.
    pub(super) mutates: u64,
    /// The number of the first Mutate with each id that awaits its CatchupComplete.
    unacknowledged: BTreeMap<Id, u64>,
    pub(super) is_reported: bool,
    pub(super) is_half_closed: bool,
    /// The nonces of the Pings that await their Pong.
    pub(super) owed: BTreeSet<Id>,
    pub(super) change: Change,
    pub(super) held: Option<Held>,
}

/// What has become of the caller's last change of topics.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    None,
    Waiting,
    /// A Mutate has followed it, and more may.
    Sending,
}

/// An envelope that the client has read, and has not passed on.
#[derive(Clone)]
pub(super) struct Held {
    pub(super) envelope: Envelope,
    pub(super) is_live: bool,
    /// Whether a tick has not drawn it either.
    pub(super) is_overdue: bool,
}

/// How a client leaves a call.
#[derive(Clone, Copy)]
pub(super) enum Parting<'a> {
    /// It dials, or says nothing.
    Untold,
    Disconnected(&'a str),
    Ended(&'a str),
}

impl<'a> Parting<'a> {
    pub(super) fn reason(self) -> Option<&'a str> {
        match self {
            Self::Untold => None,
            Self::Disconnected(reason) | Self::Ended(reason) => Some(reason),
        }
    }
}

impl Call {
    pub(super) fn new(now: u64, watchdog: Watchdog) -> Self {
        Self {
            watchdog,
            dialled: now,
            established: None,
            has_heard: false,
            mutates: 0,
            unacknowledged: BTreeMap::new(),
            is_reported: false,
            is_half_closed: false,
            owed: BTreeSet::new(),
            change: Change::None,
            held: None,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.mutates > 0
    }

    /// Its age, if it ends within `at`.
    pub(super) fn age(&self, at: Span) -> Span {
        let low = self.established.map_or(0, |since| at.low.saturating_sub(since));
        Span { low, high: at.high - self.dialled }
    }

    /// The number of the Mutate that `event` acknowledges, or 0.
    pub(super) fn acknowledged_by(&self, event: &Event) -> u64 {
        let Event::Frame { frame: Some(Frame::CatchupComplete(id)) } = event else { return 0 };
        self.unacknowledged.get(id).copied().unwrap_or(0)
    }

    /// Takes in a frame once its answer is judged, because a timer may run ahead of it.
    pub(super) fn heard(&mut self, now: u64, frame: Option<&Frame>) {
        self.watchdog.frame(frame);
        self.has_heard = true;
        if self.is_open() {
            self.established.get_or_insert(now);
        }
        if let Some(Frame::CatchupComplete(id)) = frame {
            self.unacknowledged.remove(id);
        }
    }

    pub(super) fn send(&mut self, now: u64, request: &Request, pongs_go_first: bool) -> Judged {
        let is_mutate = matches!(request, Request::Mutate(_));
        require!(self.is_open() || is_mutate, "CON-1", "the first request is {request:?}");
        match request {
            Request::Mutate(mutate) => {
                if self.is_open() {
                    let jumps = pongs_go_first && !self.owed.is_empty();
                    require!(!jumps, "CON-10", "a Mutate goes ahead of a Pong");
                    if self.change == Change::Waiting {
                        self.change = Change::Sending;
                    }
                } else if self.has_heard {
                    self.established = Some(now);
                }
                self.mutates += 1;
                self.unacknowledged.entry(mutate.mutate_id).or_insert(self.mutates);
            }
            Request::Pong(nonce) => {
                require!(self.owed.remove(nonce), "CON-4", "Pong {nonce} answers no Ping");
            }
            Request::Ping(nonce) => self.watchdog.ping(now, *nonce),
            other => return Err(Stop::breach("CON-29", format!("it sends {other:?}"))),
        }
        Ok(())
    }

    /// The request stream had room, and the client had no use for it.
    pub(super) fn idle(&mut self, is_probe_demanded: bool) -> Judged {
        // No Pong may go ahead of the initial Mutate, which may wait for Started or for a topic.
        if let Some(nonce) = self.owed.first().filter(|_| self.is_open()) {
            return Err(Stop::breach("CON-4", format!("it has no Pong for Ping {nonce}")));
        }
        if self.change == Change::Sending {
            self.change = Change::None;
        }
        self.watchdog.idle(is_probe_demanded)
    }

    /// Fails unless the client has cause to leave a call that the node has not ended.
    pub(super) fn check_hang_up(
        &self,
        now: u64,
        event: &Event,
        parting: Parting,
        level: Level,
        is_closing: bool,
    ) -> Judged {
        // With several Pongs unsent, the request stream is stuck, and any reason will do.
        if self.owed.len() > 1 {
            return Ok(());
        }
        let is_junk = match event {
            Event::Frame { frame: None } => true,
            Event::Frame { frame: Some(Frame::Pong(nonce)) } => !self.watchdog.awaits(*nonce),
            _ => false,
        };
        if !is_junk {
            self.check_core_cause(now, event, parting, is_closing)?;
        }
        if level == Level::Core {
            return Ok(());
        }

        let rule = match parting {
            _ if is_junk => "CON-7",
            Parting::Untold => "CON-6",
            _ if matches!(event, Event::Caller { .. }) && self.change == Change::Waiting => "CON-6",
            _ if self.watchdog.is_woken() => "CON-15",
            _ => "CON-8",
        };
        let silence = self.watchdog.silence();
        let may_be_dead = self.watchdog.may_be_dead(now, level);
        require!(may_be_dead, rule, "it ends a healthy call, after {silence} ms of silence");
        check_reason(parting, "silent")
    }

    fn check_core_cause(
        &self,
        now: u64,
        event: &Event,
        parting: Parting,
        is_closing: bool,
    ) -> Judged {
        if self.is_half_closed {
            let has_cause = self.watchdog.may_have_failed_a_probe();
            require!(has_cause, "CON-9", "it does not read until the node ends the call");
        }
        if self.watchdog.may_be_dead(now, Level::Core) {
            return Ok(());
        }
        let is_final = matches!(parting, Parting::Ended(_));
        if self.change != Change::None && !is_final {
            return Ok(());
        }
        let silence = self.watchdog.silence();
        let is_silent = parting.reason() == Some("silent");
        require!(!is_silent, "CON-24", "it takes the call for silent after {silence} ms");
        let is_marker = matches!(event, Event::Frame { frame: Some(Frame::TopicsLive(_)) });
        require!(!is_marker, "CON-28", "it ends the call on a TopicsLive");
        let rule = if is_closing { "CON-9" } else { "CON-12" };
        require!(!is_final, rule, "it ends a healthy call for good");
        Ok(())
    }
}

pub(super) fn check_reason(parting: Parting, due: &str) -> Judged {
    match parting.reason() {
        Some(reason) if reason == due => Ok(()),
        Some(reason) => {
            Err(Stop::breach("CON-11", format!("the reason is `{reason}`, not `{due}`")))
        }
        None => Err(Stop::breach("CON-11", format!("the caller is not told of `{due}`"))),
    }
}
