//! Judges one stream against spec/subscribe.md, and accepts every choice that it leaves open.
//!
//! It must be told each request at the point where the node handles it.

use std::collections::{BTreeSet, VecDeque};

use super::format::{Binding, Cursor, Ending, Frame, Mutate, Request, Signal};
use super::keepalive::Keepalive;
use super::ledger::{Ledger, Validity};
use super::store::Store;
use crate::harness::json::{Hex, Id};
use crate::harness::{Judged, Level, Stop, require};

const MAX_FRAME_BYTES: u64 = 2 << 20;

#[derive(Clone, PartialEq)]
pub(crate) struct Monitor {
    level: Level,
    pub(super) ledger: Ledger,
    pub(super) keepalive: Keepalive,
    pub(super) started: bool,
    /// The CatchupCompletes and Pongs that are due at once, in request order.
    replies: VecDeque<Frame>,
    /// The waves whose latest read failed.
    failed: BTreeSet<Id>,
    /// How the stream must end now, and by which requirement.
    pub(super) doomed: Option<(Ending, &'static str)>,
    /// How it may end, besides by its timers.
    allowed: Vec<Ending>,
    /// The Mutate in progress, if it may be refused.
    refusable: Option<Id>,
    pub(super) ended: Option<Ending>,
}

impl Monitor {
    pub(crate) fn new(binding: Binding, keepalive_ms: u32, level: Level) -> Self {
        Self {
            level,
            ledger: Ledger::new(binding, level),
            keepalive: Keepalive::new(keepalive_ms.into()),
            started: false,
            replies: VecDeque::new(),
            failed: BTreeSet::new(),
            doomed: None,
            allowed: Vec::new(),
            refusable: None,
            ended: None,
        }
    }

    pub(crate) fn allow(&mut self, ending: Ending) {
        self.allowed.push(ending);
    }

    /// `stored` covers what a topic held before the request.
    pub(crate) fn request(&mut self, request: &Request, stored: impl Fn(&Hex) -> Cursor) {
        match request {
            Request::Mutate(mutate) => self.mutate(mutate, stored),
            Request::Ping(nonce) => self.replies.push_back(Frame::Pong(*nonce)),
            Request::Pong(nonce) => self.keepalive.ponged(*nonce),
            Request::Unknown => {}
            Request::UnknownVersion => self.doomed = Some((Ending::InvalidArgument, "SUB-2")),
        }
    }

    fn mutate(&mut self, mutate: &Mutate, stored: impl Fn(&Hex) -> Cursor) {
        match self.ledger.validity(mutate) {
            Validity::Invalid(rule) => {
                self.doomed = Some((Ending::InvalidArgument, rule));
                // A node may apply the removes before it refuses the rest, and so end an older wave.
                self.ledger.remove(&mutate.removes);
                return;
            }
            Validity::Open => self.refusable = Some(mutate.mutate_id),
            Validity::Valid => self.refusable = None,
        }
        let starts_wave = self.ledger.mutate(mutate, stored);
        // With nothing to replay, the acknowledgement is due at once (SUB-5).
        if !starts_wave {
            self.replies.push_back(Frame::CatchupComplete(mutate.mutate_id));
        }
    }

    pub(crate) fn signal(&mut self, signal: Signal, now: u64) {
        match signal {
            Signal::HalfClose => self.keepalive.half_close(),
            Signal::RequestsBroke | Signal::Shutdown => {
                self.doomed = Some((Ending::Unavailable, "SUB-34"));
            }
            Signal::Overflow => self.doomed = Some((Ending::Aborted, "SUB-28")),
            Signal::Stalled => {
                self.keepalive.stalled_since.get_or_insert(now);
            }
            Signal::Drained => self.keepalive.stalled_since = None,
        }
    }

    /// Notes how a read of `wave` went.
    pub(super) fn read(&mut self, wave: Id, succeeded: bool) {
        if succeeded {
            self.failed.remove(&wave);
        } else {
            self.failed.insert(wave);
        }
    }

    pub(crate) fn frame(&mut self, frame: &Frame, now: u64, store: &Store) -> Judged {
        require!(self.ended.is_none(), "SUB-26", "a frame follows the end of the stream");
        let first = !std::mem::replace(&mut self.started, true);
        require!(
            first == matches!(frame, Frame::Started { .. }),
            "SUB-1",
            "Started must come first and once"
        );
        match frame {
            Frame::Started { keepalive_ms } => {
                let due = self.keepalive.interval;
                require!(u64::from(*keepalive_ms) == due, "SUB-1", "Started must give {due} ms");
            }
            Frame::Envelopes { tag, envelopes } => {
                require!(!envelopes.is_empty(), "SUB-14", "a frame holds no envelope");
                let bytes: u64 = envelopes.iter().map(|envelope| u64::from(envelope.size)).sum();
                let fits =
                    bytes <= MAX_FRAME_BYTES || envelopes.len() == 1 || self.level == Level::Core;
                require!(fits, "SUB-30", "a frame holds {bytes} bytes");
                for envelope in envelopes {
                    self.ledger.envelope(*tag, envelope, store)?;
                }
            }
            Frame::TopicsLive(topics) => {
                for topic in topics {
                    self.ledger.topic_live(topic)?;
                }
            }
            Frame::Ping(nonce) => self.keepalive.pinged(*nonce, now)?,
            Frame::Pong(nonce) => {
                let was_due = self.take_reply(frame);
                require!(was_due, "SUB-24", "Pong {nonce} answers no Ping");
            }
            Frame::CatchupComplete(id) => {
                let was_due = self.take_reply(frame);
                if !was_due {
                    self.complete_wave(*id, store)?;
                }
            }
        }
        self.refusable.take_if(|id| *frame == Frame::CatchupComplete(*id));
        self.keepalive.frame(now);
        Ok(())
    }

    /// Strikes `frame` off the replies that are due, and says whether it was the next of its kind. So a
    /// Pong may overtake a CatchupComplete, but not another Pong.
    fn take_reply(&mut self, frame: &Frame) -> bool {
        let kind = std::mem::discriminant(frame);
        let oldest = self.replies.iter().position(|due| std::mem::discriminant(due) == kind);
        match oldest {
            Some(index) if self.replies[index] == *frame => {
                self.replies.remove(index);
                true
            }
            _ => false,
        }
    }

    /// After a failed read, an acknowledgement would pass off a gap as the whole history (SUB-27).
    fn complete_wave(&mut self, id: Id, store: &Store) -> Judged {
        let read_failed = self.failed.remove(&id);
        let unread = read_failed && self.ledger.has_topics(id);
        require!(!unread, "SUB-27", "wave {id} is acknowledged although its read failed");
        self.ledger.complete(id, store)
    }

    pub(crate) fn end(&mut self, ending: Ending, now: u64) -> Judged {
        let earlier = self.ended.replace(ending);
        require!(earlier.is_none(), "SUB-26", "the stream ends twice");
        self.may_end(ending, now)
    }

    /// Fails unless something that has happened gives the node cause for this ending.
    pub(super) fn may_end(&self, ending: Ending, now: u64) -> Judged {
        if let Some((due, rule)) = self.doomed {
            let fits = ending == due || self.allowed.contains(&ending);
            require!(
                fits,
                rule,
                [due, ending],
                "the stream ends with {ending}, and must end with {due}"
            );
            return Ok(());
        }
        let stalled = self.keepalive.stall_is_overdue(now);
        let caused = match ending {
            Ending::Ok => {
                let done = self.keepalive.half_closed && !self.owes_markers();
                require!(done, "SUB-21", "the stream ends with OK while the client awaits more");
                true
            }
            Ending::InvalidArgument => self.refusable.is_some(),
            Ending::DeadlineExceeded => stalled || self.keepalive.pong_is_overdue(now),
            Ending::Unavailable => stalled || !self.failed.is_empty(),
            _ => false,
        };
        let caused = caused || self.allowed.contains(&ending);
        let reaped = self.keepalive.half_closed && ending == Ending::DeadlineExceeded;
        let rule = if reaped { "SUB-21" } else { "SUB-26" };
        require!(
            caused,
            rule,
            ["an open stream", ending],
            "the stream ends with {ending}, without a cause"
        );
        Ok(())
    }

    /// Fails if something that is due at once, or by `now`, has not happened.
    pub(crate) fn check(&mut self, now: u64) -> Judged {
        self.refusable = None;
        if self.ended.is_some() {
            return Ok(());
        }
        require!(self.started, "SUB-1", "Started is not sent");
        if let Some((due, rule)) = self.doomed {
            return Err(Stop::breach(rule, format!("the stream goes on, and must end with {due}")));
        }
        if !self.is_stalled() {
            match self.replies.front() {
                Some(Frame::CatchupComplete(id)) => {
                    return Err(Stop::breach("SUB-5", format!("Mutate {id} is not acknowledged")));
                }
                Some(_) => return Err(Stop::breach("SUB-24", "a Ping is not answered")),
                None => {}
            }
            let finished = self.keepalive.half_closed && !self.owes_markers();
            require!(!finished, "SUB-21", "the stream outlives its half-close and its last wave");
        }
        self.keepalive.check(now)
    }

    /// Fails if a live topic lacks an envelope. Call it when the feed has nothing more to give.
    pub(crate) fn check_delivered(&self, store: &Store) -> Judged {
        if self.ended.is_some() || self.is_stalled() {
            return Ok(());
        }
        let Some(missing) = self.ledger.owed(store) else { return Ok(()) };
        // With a wave open, the likely fault is that the replay holds up live traffic.
        let rule = if self.open_waves().next().is_some() { "SUB-17" } else { "SUB-9" };
        Err(Stop::breach(rule, format!("{missing} is not delivered, although its topic is live")))
    }

    pub(crate) fn open_waves(&self) -> impl Iterator<Item = Id> {
        self.ledger.open_waves()
    }

    pub(super) fn awaited_ping(&self) -> Option<Id> {
        self.keepalive.ping.map(|(nonce, _)| nonce)
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.keepalive.stalled_since.is_some()
    }

    pub(super) fn is_half_closed(&self) -> bool {
        self.keepalive.half_closed
    }

    fn owes_markers(&self) -> bool {
        self.open_waves().next().is_some() || !self.replies.is_empty()
    }
}
